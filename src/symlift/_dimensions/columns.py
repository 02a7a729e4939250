"""Taking arrays, data frames and Pint quantities to SI numbers."""

import difflib
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from symlift._core.containers import native
from symlift._core.errors import InputError
from symlift._core.numeric import split_unit
from symlift._dimensions.analysis import check_count
from symlift._dimensions.dimension import Dimension, Unit
from symlift._dimensions.parsing import parse_unit

_LONGEST_HEADER = 500
# A derivative, or a short name over a letter that is more often a quantity than a unit.
_RATIO = re.compile(r"d\w{1,3}/d\w|\w{1,2}/[^\WmsgKAVNJW]")
_FULL_WIDTH = str.maketrans("（）［］", "()[]")


def split_header(header: Hashable, *, bare: bool = True) -> tuple[Hashable, str | None]:
    """``speed [m/s]`` and ``speed (m/s)`` as a name and a unit; anything else has no unit.

    With ``bare``, so are ``mass/kg``, ``speed/(m/s)`` and ``mass, kg``, if they end in a unit.
    """
    if not isinstance(header, str) or len(header) > _LONGEST_HEADER:
        return header, None
    text = header.strip().translate(_FULL_WIDTH)
    opening, depth = {"]": "[", ")": "("}.get(text[-1:]), 0
    bracketed: tuple[Hashable, str | None] = header, None
    for start in range(len(text) - 1, 0, -1) if opening else ():
        depth += (text[start] == text[-1]) - (text[start] == opening)
        if not depth:
            bracketed = text[:start].rstrip(), text[start + 1 : -1].strip() or "-"
            break
    if bare and (bracketed[1] is None or str(bracketed[0]).endswith(("/", ","))):
        return _split_bare(text) or bracketed
    return bracketed


def _split_bare(text: str) -> tuple[str, str] | None:
    """A unit after a comma or a slash, unless the header is likelier a ratio, as ``L/d`` is."""
    name, mark, unit = text.rpartition(",") if "," in text else text.partition("/")
    name, unit = name.strip(), unit.strip()
    if not (name and re.search(r"[^\d\s.]", unit)):
        return None
    if mark == "/" and _RATIO.fullmatch(f"{name}/{unit}"):
        return None
    return (name, unit) if is_unit(unit) else None


def did_you_mean(name: object, names: Sequence[Hashable]) -> str:
    close = difflib.get_close_matches(str(name)[:100], [str(other)[:100] for other in names], n=1)
    shown = ", ".join(repr(other)[:60] for other in names[:12]) + ", …" * (len(names) > 12)
    return f"Did you mean {close[0]!r}?" if close else f"The columns are {shown}."


@dataclass(frozen=True)
class Columns:
    """The inputs of a model: their names, and the unit that plain numbers are taken to be in."""

    names: tuple[Hashable, ...]
    units: tuple[Unit, ...]

    @property
    def dimensions(self) -> dict[Hashable, Dimension]:
        return {name: unit.dimension for name, unit in zip(self.names, self.units, strict=True)}

    @classmethod
    def declared(cls, X: Any, units: Any) -> "Columns":
        """From ``units``, or else from the quantities or the headers of ``X``."""
        table, labelled = _by_label(X)
        check_count(len(table))
        if isinstance(units, Mapping):
            if not labelled and set(units) != set(table):
                table = _relabelled(table, list(units))
        elif units is None or isinstance(units, str):
            units = dict.fromkeys(table, units) if units else {}
        elif isinstance(units, list | tuple | np.ndarray):
            units = dict(zip(table, _counted(units, table), strict=True))
        else:
            raise InputError("`units` must map each column to its unit, as in {'speed': 'm/s'}.")

        found: dict[Hashable, Any] = {}
        for label, values in table.items():
            name, written = (label, None) if label in units else split_header(label)
            if name in found:
                raise InputError(f"Two columns are called {name!r}. Rename one of them.")
            found[name] = units.get(name, _quantity_unit(values, name) or written)
        if strays := [name for name in units if name not in found]:
            hint = did_you_mean(strays[0], list(found))
            raise InputError(f"`units` names {strays[0]!r}, which is not a column. {hint}")
        if bare := [name for name, text in found.items() if text is None]:
            raise InputError(
                f"Column {bare[0]!r} has no unit. Add it to `units`, with '-' for a pure number, "
                "or leave the column out."
            )
        return cls(tuple(found), tuple(parse_unit(text, name) for name, text in found.items()))

    def to_si(self, X: Any, owner: str) -> np.ndarray:
        """``(n, columns)``. Labelled columns are matched by name, and others by position."""
        table, labelled = _by_label(X)
        if not labelled or not any(isinstance(name, str) for name in self.names):
            if len(table) != len(self.names):
                raise InputError(
                    f"X has {len(table)} features, but {owner} is expecting {len(self.names)} "
                    f"features as input: {', '.join(map(str, self.names))}."
                )
            if set(table) != set(self.names):
                table = dict(zip(self.names, table.values(), strict=True))
        columns = []
        for name, unit in zip(self.names, self.units, strict=True):
            label, written = find_column(name, list(table))
            columns.append(column_to_si(table[label], name, unit, written))
        if len(lengths := {len(column) for column in columns} - {1}) > 1:
            raise InputError(f"The columns differ in length: {sorted(lengths)}.")
        if 0 in lengths:
            raise InputError("X has no rows.")
        return np.column_stack(np.broadcast_arrays(*columns))


def remember_features(estimator: Any, X: Any, columns: Columns) -> None:
    """Set the attributes by which scikit-learn knows an estimator's inputs."""
    estimator.n_features_in_ = len(columns.names)
    vars(estimator).pop("feature_names_in_", None)
    if isinstance(X, pd.DataFrame) and all(isinstance(label, str) for label in X.columns):
        estimator.feature_names_in_ = np.array(X.columns, object)


def find_column(name: Hashable, labels: Sequence[Hashable]) -> tuple[Hashable, str | None]:
    """The label that stands for ``name``, and the unit that it adds to the name."""
    if name in labels:
        return name, None
    matches = [label for label in labels if split_header(label)[0] == name]
    if not matches:
        raise InputError(f"There is no column {name!r}. {did_you_mean(name, labels)}")
    if len(matches) > 1:
        raise InputError(f"Both {matches[0]!r} and {matches[1]!r} are {name!r}. Keep one of them.")
    return matches[0], split_header(matches[0])[1]


def declared_target(y: Any, target_units: Any) -> tuple[str, Unit]:
    """The target's name, and its unit: as given, or else from its quantity or its header."""
    label = getattr(y, "name", None) if isinstance(y, pd.Series) else None
    name, written = (
        split_header(label, bare=target_units is None) if isinstance(label, str) else ("y", None)
    )
    if target_units is None:
        target_units = _quantity_unit(y, name) or written
    if target_units is None:
        raise InputError("The target has no unit. Set `target_units`, to '-' for a pure number.")
    return str(name), parse_unit(target_units, name)


def target_to_si(y: Any, name: str, unit: Unit, *, read_header: bool = False) -> np.ndarray:
    """Heed a header only if no unit was declared: a series keeps its name through arithmetic."""
    y = native(y)
    if _quantity_unit(y, name) is None and not isinstance(y, pd.Series):
        y = column_or_1d(y, warn=True)
    written = split_header(y.name)[1] if read_header and isinstance(y, pd.Series) else None
    return column_to_si(y, name, unit, written)


def is_unit(text: str | None) -> bool:
    """Whether brackets hold a unit, unlike those of a name such as ``depth (mean)``."""
    try:
        parse_unit(text)
    except InputError:
        return False
    return True


def column_to_si(values: Any, name: Hashable, unit: Unit, written: Any = None) -> np.ndarray:
    """One column, which is in ``unit`` unless it is a quantity or its header says otherwise."""
    values, own = split_unit(values, f"Column {name!r}")
    if own := own or written:
        expected, unit = unit, parse_unit(own, name)
        if unit.dimension != expected.dimension:
            raise InputError(
                f"Column {name!r} is in {str(unit)!r} ({unit.dimension}), but the model needs "
                f"{str(expected)!r} ({expected.dimension}) or a unit that converts to it."
            )
    cells = np.atleast_1d(native(values))
    if cells.ndim != 1 or cells.dtype.kind in "cmM":
        raise InputError(f"Column {name!r} must hold one real number in each row.")
    numbers = np.asarray(pd.to_numeric(cells, errors="coerce"), float)
    with np.errstate(over="ignore"):
        numbers = unit.to_si(numbers)
    if (bad := np.flatnonzero(~np.isfinite(numbers))).size:
        cell = cells[bad[:1]].tolist()[0]
        problem = "a missing value (NaN)" if pd.isna(cell) else f"{cell!r:.40}, not a finite number"
        raise InputError(
            f"Column {name!r}, row {bad[0]} (counting from 0), holds {problem}. "
            f"Correct or drop such rows: there are {bad.size}."
        )
    return numbers


def _by_label(X: Any) -> tuple[dict[Hashable, Any], bool]:
    """The columns of ``X``, and whether they have names of their own."""
    X = native(X)
    if isinstance(X, pd.DataFrame) and X.columns.has_duplicates:
        twice = X.columns[X.columns.duplicated()][0]
        raise InputError(f"Two columns are called {twice!r}. Rename one of them.")
    if isinstance(X, pd.DataFrame | Mapping):
        table = dict(X.items())
        if not table:
            raise InputError("X has no columns.")
        return table, any(isinstance(label, str) for label in table)
    array = check_array(getattr(X, "magnitude", X), ensure_all_finite=False, input_name="X")
    return dict(enumerate(X.T if hasattr(X, "magnitude") else array.T)), False


def _relabelled(table: dict[Hashable, Any], names: list[Hashable]) -> dict[Hashable, Any]:
    return dict(zip(_counted(names, table), table.values(), strict=True))


def _counted(entries: Any, table: dict[Hashable, Any]) -> Any:
    if len(entries) != len(table):
        raise InputError(
            f"X has {len(table)} columns, but `units` has {len(entries)} entries. "
            "Give one unit for each column, in order."
        )
    return entries


def _quantity_unit(values: Any, name: Hashable) -> str | None:
    return split_unit(values, f"Column {name!r}")[1]
