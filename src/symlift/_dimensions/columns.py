"""Taking arrays, data frames and Pint quantities to SI numbers."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from symlift._core.data.containers import native
from symlift._core.data.numeric import check_measured, split_unit
from symlift._core.errors import InputError
from symlift._dimensions.analysis import check_count, read_constants
from symlift._dimensions.dimension import Dimension, Unit
from symlift._dimensions.headers import did_you_mean, error_bars, find_column, is_unit, split_header
from symlift._dimensions.parsing import parse_unit
from symlift._dimensions.quantities import reconciled

_SAME_CONSTANT = 1e-3  # 9.81, 9.80665 and 32.2 ft/s² are all one constant, in other roundings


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

    def to_si(self, X: Any, owner: str, typical: Any = None) -> np.ndarray:
        """``(n, columns)``. Labelled columns are matched by name, and others by position.

        ``typical`` holds the size of each column's training values in SI.
        """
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
        for j, (name, unit) in enumerate(zip(self.names, self.units, strict=True)):
            label, written = find_column(name, list(table))
            size = None if typical is None else typical[j]
            columns.append(column_to_si(table[label], name, unit, written, size))
            check_measured(native(split_unit(table[label], name)[0]), name)
        if len(lengths := {len(column) for column in columns} - {1}) > 1:
            raise InputError(f"The columns differ in length: {sorted(lengths)}.")
        if 0 in lengths:
            raise InputError("X has no rows.")
        return np.column_stack(np.broadcast_arrays(*columns))


def without_error_bars(X: Any, units: Any, target: str, unit: Unit) -> tuple[Any, Any]:
    """``X`` and ``units``, less the columns that are ``error_bars``."""
    table, labelled = _by_label(X)
    if not labelled:
        return X, units
    if isinstance(units, list | tuple | np.ndarray):
        units = dict(zip(table, _counted(units, table), strict=True))
    declared = units if isinstance(units, Mapping) else {}
    labels = {}
    written: dict[Any, Any] = {target: str(unit)}
    for label, values in table.items():
        name, text = split_header(label)
        name, text = (name, text) if is_unit(text) else (label, None)
        labels[name] = label
        text = _quantity_unit(values, name) or text or (units if isinstance(units, str) else None)
        written[name] = declared.get(label, declared.get(name, text))
    if target == "y" and target not in labels:  # a target without a name: `h_err` names it
        stems = (re.fullmatch(r"(.+)_(?:err|unc)", str(name)) for name in labels)
        written = {stem[1]: str(unit) for stem in stems if stem} | written
    if not (errors := set(error_bars(written, target))):
        return X, units
    errors |= {labels[name] for name in errors}
    kept = [label for label in table if label not in errors]
    if isinstance(units, Mapping):
        units = {name: text for name, text in units.items() if name not in errors}
    return X[kept] if isinstance(X, pd.DataFrame) else {label: X[label] for label in kept}, units


def check_constants(X: Any, constants: Any) -> None:
    """Refuse a column that gives one of a model's known ``constants`` another value."""
    table = _by_label(X)[0] if constants else {}
    for label, values in table.items():
        name, written = (label, None) if label in constants else split_header(label)
        if name not in constants:
            continue
        number, unit = read_constants({name: constants[name]}, ())[str(name)]
        found = column_to_si(values, name, unit, written)
        if (other := np.flatnonzero(abs(found / unit.to_si(number) - 1) > _SAME_CONSTANT)).size:
            raise InputError(
                f"The model was fitted with the constant {name} = {number:g} {unit}, but the "
                f"column {label!r} gives it as {unit.from_si(found[other[0]]):g} {unit}. To "
                f"predict for other values, fit the model with {name!r} as a column."
            )


def remember_features(estimator: Any, X: Any, columns: Columns) -> None:
    """Set the attributes by which scikit-learn knows an estimator's inputs."""
    estimator.n_features_in_ = len(columns.names)
    vars(estimator).pop("feature_names_in_", None)
    if isinstance(X, pd.DataFrame) and all(isinstance(label, str) for label in X.columns):
        estimator.feature_names_in_ = np.array(X.columns, object)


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
    """A header is converted only if no unit was declared, since a name outlives arithmetic."""
    y = native(y)
    if _quantity_unit(y, name) is None and not isinstance(y, pd.Series):
        y = column_or_1d(y, warn=True)
    written = split_header(y.name)[1] if isinstance(y, pd.Series) else None
    if not read_header and is_unit(written) and _quantity_unit(y, name) is None:
        own = parse_unit(written)
        if own.dimension == unit.dimension and reconciled(own, unit, name) != unit:
            raise InputError(
                f"The target is named {y.name!r}, but `target_units` is {str(unit)!r}. If its "
                "numbers are in that unit, pass y.to_numpy(); otherwise convert them first."
            )
    return column_to_si(y, name, unit, written if read_header else None)


def column_to_si(
    values: Any, name: Hashable, unit: Unit, written: Any = None, typical: float | None = None
) -> np.ndarray:
    """One column, which is in ``unit`` unless it is a quantity or its header says otherwise."""
    values, own = split_unit(values, f"Column {name!r}")
    cells = np.atleast_1d(native(values))
    if cells.ndim != 1 or cells.dtype.kind in "cmM":
        raise InputError(f"Column {name!r} must hold one real number in each row.")
    numbers = np.asarray(pd.to_numeric(cells, errors="coerce"), float)
    if own := own or written:
        unit = reconciled(parse_unit(own, name), unit, name, numbers, typical)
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
