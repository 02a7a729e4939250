"""How a table writes down the world, and the changes between such encodings.

Villar, Hogg, Yao, Kevrekidis and Schölkopf,
"The passive symmetries of machine learning", section 4.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from symlift._core.data.containers import as_array, native
from symlift._core.errors import InputError
from symlift._dimensions.dimension import DIMENSIONLESS, Unit
from symlift._dimensions.headers import find_column
from symlift._dimensions.parsing import parse_unit
from symlift._dimensions.quantities import measured, reconciled
from symlift._equivariant.common.signature import common_dimension

_Groups = tuple[tuple[Hashable, ...], ...]
_Declared = Iterable[Sequence[Hashable]] | None
PURE = Unit(DIMENSIONLESS)
FAMILIES = ("vectors", "tensors", "positions", "particles", "pseudovectors")


@dataclass(frozen=True, init=False, repr=False)
class Encoding:
    """The units of a table's columns, and the objects that they are components of.

    Columns are labels of a data frame, or indices into an array. Those that are not mentioned are
    never touched.

    Each method gives a :class:`Change` that starts from this encoding. An encoding records units
    and objects, but not which axes are in use, so the rotations of one table always compose.

    Parameters
    ----------
    units : mapping from column to unit, optional
        A column that is given none holds pure numbers.
    vectors : list of tuples of ``dim`` columns, optional
        The components of each vector. They may differ in unit, but not in dimension.
    tensors : list of tuples of ``dim**2`` columns, optional
        The components of each tensor of rank two, row by row.
    positions : list of tuples of ``dim`` columns, optional
        Vectors that are measured from an arbitrary origin.
    particles : list of tuples of columns, optional
        All the columns of each interchangeable particle, in matching order.
    pseudovectors : list of tuples of ``dim`` columns, optional
        Vectors that gain a further sign in a mirror, such as a torque or a magnetic field.
    pseudoscalars : list of columns, optional
        Numbers that change sign in a mirror, such as a triple product.

    Examples
    --------
    >>> from symlift.encodings import Encoding
    >>> encoding = Encoding({0: "m", 1: "m"}, vectors=[(0, 1)])
    >>> encoding.rotate([[0, 1], [-1, 0]]).apply([[3.0, 4.0]])
    array([[ 4., -3.]])
    """

    columns: tuple[Hashable, ...]
    vectors: _Groups
    tensors: _Groups
    positions: _Groups
    particles: _Groups
    pseudovectors: _Groups
    pseudoscalars: tuple[Hashable, ...]
    _units: tuple[Unit, ...]

    def __init__(
        self,
        units: Mapping[Any, Any] | None = None,
        *,
        vectors: _Declared = (),
        tensors: _Declared = (),
        positions: _Declared = (),
        particles: _Declared = (),
        pseudovectors: _Declared = (),
        pseudoscalars: Iterable[Hashable] | None = (),
    ) -> None:
        if not isinstance(units, Mapping | None):
            raise InputError("units must map each column to its unit, as in {'speed': 'm/s'}.")
        places = column_groups(positions, "positions")
        axial, odd = column_groups(pseudovectors, "pseudovectors"), column_list(pseudoscalars)
        groups = {
            "vectors": tuple(dict.fromkeys(column_groups(vectors, "vectors") + places + axial)),
            "tensors": column_groups(tensors, "tensors"),
            "positions": places,
            "particles": column_groups(particles, "particles"),
            "pseudovectors": axial,
        }
        known = {c: PURE for family in groups.values() for group in family for c in group}
        known |= dict.fromkeys(odd, PURE)
        known |= {column: as_unit(unit, column) for column, unit in (units or {}).items()}
        columns = tuple(sorted(known, key=repr))
        vars(self).update(groups, pseudoscalars=odd, columns=columns)
        vars(self).update(_units=tuple(known[c] for c in columns))
        self._check_objects()
        self._check_particles()

    @property
    def units(self) -> dict[Hashable, Unit]:
        """The unit of each column; one that was given none holds pure numbers."""
        return dict(zip(self.columns, self._units, strict=True))

    @property
    def dim(self) -> int:
        """The dimension of space, or 0 if there is no vector or tensor."""
        if self.vectors:
            return len(self.vectors[0])
        return round(len(self.tensors[0]) ** 0.5) if self.tensors else 0

    def convert(self, units: Mapping[Any, Any]) -> "Change":
        """Write the named columns in other units."""
        new = self.units
        for column, text in units.items():
            if column not in new:
                raise InputError(f"Column {column!r} has no unit in this encoding to convert from.")
            if (unit := as_unit(text, column)).dimension != new[column].dimension:
                raise InputError(
                    f"Column {column!r} is in {new[column]}, which does not convert to {unit}."
                )
            if unit.text and new[column].text and reconciled(unit, new[column], column) != unit:
                raise InputError(
                    f"Column {column!r} is in {new[column]}, and {unit} differs from that by 2π "
                    "as well as in size. Keep to cycles, as in 'Hz', or to angles, as in 'rpm'."
                )
            new[column] = unit
        return Change(self, Encoding(new, **self._structure()), *self._affine())

    def rotate(self, matrix: Any) -> "Change":
        """Take new axes, the rows of an orthogonal ``matrix`` Q: v becomes Qv, and T QTQᵀ.

        Pseudovectors and pseudoscalars are also multiplied by the determinant of Q.
        """
        q = self._spatial(matrix, "matrix", 2)
        if not np.allclose(q @ q.T, np.eye(len(q)), rtol=0, atol=1e-9):
            raise InputError("The matrix must be orthogonal: its rows are the new unit axes.")
        sign = np.sign(np.linalg.det(q))
        blocks = [(v, v, sign * q if v in self.pseudovectors else q) for v in self.vectors]
        blocks += [(t, t, np.kron(q, q)) for t in self.tensors]
        blocks += [((c,), (c,), sign * np.eye(1)) for c in self.pseudoscalars]
        return Change(self, self, *self._affine(blocks))

    def reflect(self, normal: Any) -> "Change":
        """Mirror the axes in the plane through the origin that is perpendicular to ``normal``."""
        if not (n := self._spatial(normal, "normal", 1)).any():
            raise InputError("The normal of a mirror cannot be zero.")
        return self.rotate(np.eye(len(n)) - 2 * np.outer(n, n) / (n @ n))

    def shift_origin(self, origin: Any) -> "Change":
        """Measure positions from ``origin``, which is in the units of the first position."""
        if not self.positions:
            raise InputError("This encoding has no positions, so it has no origin to move.")
        units, (matrix, shift) = self.units, self._affine()
        origin = measured(origin, "origin", str(units[self.positions[0][0]]))[0]
        step = self._spatial(origin, "origin", 1) * [units[c].scale for c in self.positions[0]]
        for position in self.positions:
            shift[[self.columns.index(c) for c in position]] = -step
        return Change(self, self, matrix, shift)

    def relabel(self, order: Sequence[int]) -> "Change":
        """Renumber the particles, so that the new particle i is the old particle ``order[i]``."""
        if not self.particles or sorted(order) != list(range(len(self.particles))):
            raise InputError(
                f"order must rearrange the numbers of the {len(self.particles)} declared "
                f"particles, counted from 0; got {order!r}."
            )
        pairs = zip(self.particles, order, strict=True)
        blocks = [(new, self.particles[old], np.eye(len(new))) for new, old in pairs]
        return Change(self, self, *self._affine(blocks))

    def __repr__(self) -> str:
        groups = [f"{name}={list(found)}" for name, found in self._structure().items() if found]
        units = {column: str(unit) for column, unit in self.units.items()}
        return f"Encoding({', '.join([repr(units), *groups])})"

    def _structure(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*FAMILIES, "pseudoscalars")}

    def _affine(self, blocks: Iterable[tuple[Any, Any, np.ndarray]] = ()) -> tuple[Any, np.ndarray]:
        """The identity map, but for each block: new columns = block @ old columns."""
        index = {column: i for i, column in enumerate(self.columns)}
        matrix = sparse.eye_array(len(index), format="lil")
        for new, old, block in blocks:
            rows = [index[c] for c in new]
            matrix[rows, rows] = 0
            matrix[np.ix_(rows, [index[c] for c in old])] = block
        return matrix.tocsr(), np.zeros(len(index))

    def _spatial(self, values: Any, name: str, rank: int) -> np.ndarray:
        if not self.dim and not self.pseudoscalars:
            raise InputError("This encoding has no vectors or tensors, so it has no axes.")
        array = as_array(values, name).astype(float)
        if array.shape != (shape := (self.dim or len(np.atleast_1d(array)),) * rank):
            raise InputError(f"{name} must have shape {shape}; got {array.shape}.")
        if not np.isfinite(array).all():
            raise InputError(f"{name} holds a value that is missing or infinite.")
        return array

    def _check_objects(self) -> None:
        units = self.units
        for rank, family in ((1, self.vectors), (2, self.tensors)):
            for group in family:
                if len(group) != self.dim**rank:
                    raise InputError(
                        f"{group} has {len(group)} columns, but in {self.dim} dimensions a vector "
                        f"has {self.dim} and a tensor {self.dim**2}."
                    )
                common_dimension([units[c] for c in group], group)
        odd = tuple((column,) for column in self.pseudoscalars)
        for family in (self.vectors + self.tensors + odd, self.particles):
            uses = Counter(column for group in family for column in group)
            if twice := [column for column, n in uses.items() if n > 1]:
                raise InputError(
                    f"Column {twice[0]!r} is listed twice; each component needs its own."
                )
        if both := set(self.positions) & set(self.pseudovectors):
            raise InputError(f"{both.pop()} cannot be both a position and a pseudovector.")
        if len({units[position[0]].dimension for position in self.positions}) > 1:
            raise InputError(f"The positions {list(self.positions)} must share a dimension.")

    def _check_particles(self) -> None:
        """Exchanging two particles must take each object to one of the same kind and dimension."""
        if len(self.particles) == 1:
            raise InputError("Declare at least two particles, or none.")
        units, odd = self.units, tuple((column,) for column in self.pseudoscalars)
        for other in self.particles[1:]:
            first = self.particles[0]
            swap = dict(zip(first + other, other + first, strict=True))
            kinds_match = len(first) == len(other) and all(
                tuple(swap.get(c, c) for c in group) in family
                for family in (self.vectors, self.tensors, self.positions, self.pseudovectors, odd)
                for group in family
            )
            if not kinds_match or any(
                units[a].dimension != units[swap[a]].dimension for a in first
            ):
                raise InputError(
                    f"The particles {first} and {other} cannot be exchanged. They must list whole "
                    "objects of the same kinds and dimensions, in the same order."
                )


def as_unit(unit: Any, column: Hashable) -> Unit:
    return unit if isinstance(unit, Unit) else parse_unit(unit, column)


def column_list(declared: Any) -> tuple[Hashable, ...]:
    return (declared,) if isinstance(declared, str) else tuple(() if declared is None else declared)


def column_groups(declared: Any, name: str) -> _Groups:
    groups = [] if declared is None else list(declared)
    if any(isinstance(g, str) or not isinstance(g, Iterable) or not len(list(g)) for g in groups):
        raise InputError(
            f"{name} must list tuples of columns, as in [('x', 'y')]; got {declared!r}."
        )
    return tuple(map(tuple, groups))


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    """An invertible map from tables in the ``source`` encoding to tables in the ``target``.

    The methods of ``Encoding`` make them. ``b @ a`` does ``a`` and then ``b``, and two changes are
    equal if they have the same ends and agree up to rounding.

    Attributes
    ----------
    source, target : Encoding
        The encodings before and after. ``b @ a`` is refused unless ``a.target == b.source``.

    Examples
    --------
    >>> from symlift.encodings import Encoding
    >>> change = Encoding({0: "km"}).convert({0: "m"})
    >>> change.apply([[1.5]])
    array([[1500.]])
    >>> change.inverse().target == change.source
    True
    """

    source: Encoding
    target: Encoding
    # The map acts on the columns in SI, where its matrix is always orthogonal.
    _matrix: Any
    _shift: np.ndarray

    def apply(self, table: Any) -> Any:
        """A copy of a data frame or 2-D array in the target encoding.

        A header such as ``x [m]`` stands for the column ``x``, and follows its change of unit.
        """
        table = native(table)
        is_frame = isinstance(table, pd.DataFrame)
        if not is_frame and np.ndim(table) != 2:
            raise InputError(f"A table has rows and columns; got the shape {np.shape(table)}.")
        frame = table if is_frame else pd.DataFrame(np.asarray(table))
        headers = list(frame.columns)
        found = [find_column(column, headers) for column in self.source.columns]
        labels = [label for label, _ in found]
        values = self._mapped(before := numbers(frame, labels))
        changed = (values != before).any(axis=0)
        frame = with_columns(frame, list(compress(labels, changed)), values[:, changed])
        names = {}
        for j, (column, (label, written)) in enumerate(
            zip(self.source.columns, found, strict=True)
        ):
            old, new = self.source._units[j], self.target._units[j]
            if written and parse_unit(written, column) != old:
                raise InputError(f"The table has {label!r}, but this change starts from {old}.")
            if written and new != old:
                names[label] = f"{column} [{new}]"
        frame = frame.rename(columns=names) if names else frame
        return frame if is_frame else frame.to_numpy(copy=True)

    def inverse(self) -> "Change":
        """The change that undoes this one."""
        back = self._matrix.T.tocsr()
        return Change(self.target, self.source, back, -(back @ self._shift))

    def __matmul__(self, first: "Change") -> "Change":
        if not isinstance(first, Change):
            return NotImplemented
        if first.target != self.source:
            raise InputError(
                f"These changes do not compose: the first ends at {first.target}, and the second "
                f"starts from {self.source}. Make the second from the first one's `target`."
            )
        shift = self._matrix @ first._shift + self._shift
        return Change(first.source, self.target, self._matrix @ first._matrix, shift)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Change):
            return NotImplemented
        if (self.source, self.target) != (other.source, other.target):
            return False
        unit = np.array([unit.scale for unit in self.source._units])
        size = max(np.abs(self._shift / unit).max(initial=0), 1)
        same_shift = (np.abs(self._shift - other._shift) / unit <= 1e-10 * size).all()
        return bool(same_shift and (np.abs((self._matrix - other._matrix).data) <= 1e-10).all())

    def __hash__(self) -> int:
        return hash((self.source, self.target))

    def __repr__(self) -> str:
        return f"<Change from {self.source} to {self.target}>"

    def _mapped(self, values: np.ndarray) -> np.ndarray:
        """Units and map are fused first, so that a column which does not change keeps every bit."""
        (old, old_zero), (new, new_zero) = (
            np.reshape([(unit.scale, unit.offset) for unit in end._units], (-1, 2)).T
            for end in (self.source, self.target)
        )
        fused = self._matrix.tocoo(copy=True)
        fused.data *= old[fused.col] / new[fused.row]
        return (fused @ values.T).T + (self._matrix @ old_zero + self._shift - new_zero) / new


def numbers(frame: pd.DataFrame, labels: Sequence[Hashable]) -> np.ndarray:
    """The labelled columns as floats; missing values stay missing."""
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Two columns are called {twice!r}. Rename one of them.")
    if _all_doubles(frame):
        return frame.to_numpy()[:, [*map(frame.columns.get_loc, labels)]]
    values = np.empty((len(frame), len(labels)))
    for j, label in enumerate(labels):
        try:
            values[:, j] = frame[label].to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"Column {label!r} must hold numbers ({error}).") from error
    return values


def with_columns(
    frame: pd.DataFrame, labels: Sequence[Hashable], values: np.ndarray
) -> pd.DataFrame:
    """A copy with other values in the labelled columns. The rest keep their dtypes."""
    if _all_doubles(frame):
        table = frame.to_numpy(copy=True)
        table[:, [*map(frame.columns.get_loc, labels)]] = values
        return pd.DataFrame(table, frame.index, frame.columns, copy=False)
    frame = frame.copy()
    for label, column in zip(labels, values.T, strict=True):
        frame[label] = column
    return frame


def _all_doubles(frame: pd.DataFrame) -> bool:
    """Such a frame can be handled as one array. Column by column, pandas is most of an audit."""
    return set(frame.dtypes) == {np.dtype(float)}
