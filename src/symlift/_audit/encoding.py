"""How a table writes down the world, and the changes that start from there."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from symlift._audit.change import Change
from symlift._core.errors import InputError
from symlift._dimensions.dimension import DIMENSIONLESS, Unit
from symlift._dimensions.parsing import parse_unit
from symlift._equivariant.inputs import finite
from symlift._equivariant.signature import common_dimension

_Groups = tuple[tuple[Hashable, ...], ...]
_Declared = Iterable[Sequence[Hashable]] | None
PURE = Unit(DIMENSIONLESS)


@dataclass(frozen=True, init=False, repr=False)
class Encoding:
    """The units of a table's columns, and the objects that they are components of.

    Columns are labels of a data frame, or indices into an array. Those that are not mentioned are
    never touched.

    Parameters
    ----------
    units : mapping from column to unit, optional
    vectors : tuples of ``dim`` columns
    tensors : tuples of ``dim**2`` columns, row by row
    positions : tuples of ``dim`` columns
        Vectors that are measured from an arbitrary origin.
    particles : tuples of columns
        All the columns of each interchangeable particle, in matching order.
    """

    columns: tuple[Hashable, ...]
    vectors: _Groups
    tensors: _Groups
    positions: _Groups
    particles: _Groups
    _units: tuple[Unit, ...]

    def __init__(
        self,
        units: Mapping[Any, Any] | None = None,
        *,
        vectors: _Declared = (),
        tensors: _Declared = (),
        positions: _Declared = (),
        particles: _Declared = (),
    ) -> None:
        if not isinstance(units, Mapping | None):
            raise InputError("units must map each column to its unit, as in {'speed': 'm/s'}.")
        places = column_groups(positions, "positions")
        groups = {
            "vectors": tuple(dict.fromkeys(column_groups(vectors, "vectors") + places)),
            "tensors": column_groups(tensors, "tensors"),
            "positions": places,
            "particles": column_groups(particles, "particles"),
        }
        known = {c: PURE for family in groups.values() for group in family for c in group}
        known |= {column: _unit(unit, column) for column, unit in (units or {}).items()}
        columns = tuple(sorted(known, key=repr))
        vars(self).update(groups, columns=columns, _units=tuple(known[c] for c in columns))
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

    def convert(self, units: Mapping[Any, Any]) -> "Change[Encoding]":
        """Write the named columns in other units."""
        new = self.units
        for column, text in units.items():
            if column not in new:
                raise InputError(f"Column {column!r} has no unit in this encoding to convert from.")
            if (unit := _unit(text, column)).dimension != new[column].dimension:
                raise InputError(
                    f"Column {column!r} is in {new[column]}, which does not convert to {unit}."
                )
            new[column] = unit
        return Change(self, Encoding(new, **self._structure()), *self._affine())

    def rotate(self, matrix: Any) -> "Change[Encoding]":
        """Take new axes, the rows of an orthogonal ``matrix`` Q: v becomes Qv, and T QTQᵀ."""
        q = self._spatial(matrix, "matrix", 2)
        if not np.allclose(q @ q.T, np.eye(self.dim), rtol=0, atol=1e-9):
            raise InputError("The matrix must be orthogonal: its rows are the new unit axes.")
        blocks = [(v, v, q) for v in self.vectors] + [(t, t, np.kron(q, q)) for t in self.tensors]
        return Change(self, self, *self._affine(blocks))

    def reflect(self, normal: Any) -> "Change[Encoding]":
        """Mirror the axes in the plane through the origin that is perpendicular to ``normal``."""
        if not (n := self._spatial(normal, "normal", 1)).any():
            raise InputError("The normal of a mirror cannot be zero.")
        return self.rotate(np.eye(self.dim) - 2 * np.outer(n, n) / (n @ n))

    def shift_origin(self, origin: Any) -> "Change[Encoding]":
        """Measure positions from ``origin``, which is in the units of the first position."""
        if not self.positions:
            raise InputError("This encoding has no positions, so it has no origin to move.")
        units, (matrix, shift) = self.units, self._affine()
        step = self._spatial(origin, "origin", 1) * [units[c].scale for c in self.positions[0]]
        for position in self.positions:
            shift[[self.columns.index(c) for c in position]] = -step
        return Change(self, self, matrix, shift)

    def relabel(self, order: Sequence[int]) -> "Change[Encoding]":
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

    def _structure(self) -> dict[str, _Groups]:
        return {n: getattr(self, n) for n in ("vectors", "tensors", "positions", "particles")}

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
        if not self.dim:
            raise InputError("This encoding has no vectors or tensors, so it has no axes.")
        if (array := finite(values, name)).shape != (self.dim,) * rank:
            raise InputError(f"{name} must have shape {(self.dim,) * rank}; got {array.shape}.")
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
        for family in (self.vectors + self.tensors, self.particles):
            uses = Counter(column for group in family for column in group)
            if twice := [column for column, n in uses.items() if n > 1]:
                raise InputError(
                    f"Column {twice[0]!r} is listed twice; each component needs its own."
                )
        if len({units[position[0]].dimension for position in self.positions}) > 1:
            raise InputError(f"The positions {list(self.positions)} must share a dimension.")

    def _check_particles(self) -> None:
        """Exchanging two particles must take each object to one of the same kind and dimension."""
        if len(self.particles) == 1:
            raise InputError("Declare at least two particles, or none.")
        units = self.units
        for other in self.particles[1:]:
            first = self.particles[0]
            swap = dict(zip(first + other, other + first, strict=True))
            kinds_match = len(first) == len(other) and all(
                tuple(swap.get(c, c) for c in group) in family
                for family in (self.vectors, self.tensors, self.positions)
                for group in family
            )
            if not kinds_match or any(
                units[a].dimension != units[swap[a]].dimension for a in first
            ):
                raise InputError(
                    f"The particles {first} and {other} cannot be exchanged. They must list whole "
                    "objects of the same kinds and dimensions, in the same order."
                )


def _unit(unit: Any, column: Hashable) -> Unit:
    return unit if isinstance(unit, Unit) else parse_unit(unit, column)


def column_groups(declared: Any, name: str) -> _Groups:
    groups = [] if declared is None else list(declared)
    if any(isinstance(g, str) or not isinstance(g, Iterable) or not len(list(g)) for g in groups):
        raise InputError(
            f"{name} must list tuples of columns, as in [('x', 'y')]; got {declared!r}."
        )
    return tuple(map(tuple, groups))
