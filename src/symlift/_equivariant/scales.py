"""Units covariance: measuring every row in units that the row itself provides."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symlift._core.data.containers import NamedRows
from symlift._core.errors import InputError
from symlift._dimensions.dimension import Dimension, Unit
from symlift._dimensions.parsing import parse_unit
from symlift._dimensions.quantities import in_units
from symlift._dimensions.rational import independent, solve
from symlift._equivariant.common.signature import Signature, common_dimension


@dataclass(frozen=True)
class RowScales:
    """Makes inputs and output dimensionless without touching their directions.

    Each of the ``base_dimensions`` has a characteristic scale: the joint Euclidean size of all
    inputs of that dimension, which no rotation, shift of origin or relabelling changes. Each object
    is divided by the product of powers of these scales that has its dimension, so a change of units
    cancels row by row.
    """

    signature: Signature
    names: list[Hashable]
    units: list[Unit]
    target: Unit
    base_dimensions: list[Dimension]

    @classmethod
    def choose(
        cls,
        signature: Signature,
        names: list[Hashable],
        units: Any,
        target_units: Any,
        X: NamedRows,
    ) -> "RowScales":
        """Read the declared units, and take as a base the dimensions that vary least."""
        if units is None or target_units is None:
            raise InputError("Give both units and target_units, or neither; '-' is a pure number.")
        parsed = [
            parse_unit(u, n)
            for u, n in zip(_by_column(units, signature, names), names, strict=True)
        ]
        scales = cls(signature, names, parsed, parse_unit(target_units, "the target"), [])
        scales._check_alike()
        distinct = [d for d in dict.fromkeys(scales.dimensions) if not d.is_dimensionless]
        if solve(distinct, scales.target.dimension) is None:
            raise InputError(
                f"No product of powers of the inputs has the target's units, {scales.target}. A "
                "dimensional constant is missing: add it as a column, or leave the units out."
            )
        sizes = scales._sizes(scales._in_si(X), distinct)
        spread = [np.log(size).std() if size.all() else np.inf for size in sizes.T]
        ranked = [distinct[i] for i in np.argsort(np.round(spread, 6), kind="stable")]
        scales.base_dimensions.extend(ranked[i] for i in independent(ranked))
        return scales

    @property
    def dimensions(self) -> list[Dimension]:
        """The dimension of each input."""
        return [
            common_dimension([self.units[c] for c in columns], [self.names[c] for c in columns])
            for columns in self.signature.columns
        ]

    def reduce(self, rows: NamedRows) -> tuple[np.ndarray, np.ndarray]:
        """The dimensionless rows, and for each the size of the output's unit in SI."""
        X = self._in_si(rows)
        sizes = self._sizes(X, self.base_dimensions)
        if not sizes.all():
            row, j = np.argwhere(sizes == 0)[0]
            raise InputError(
                f"In row {row}, every input of dimension {self.base_dimensions[j]} is zero, so "
                "nothing sets that unit. Drop the row, or add a constant of that dimension as a "
                "column."
            )
        dimensions = [unit.dimension for unit in (*self.units, self.target)]
        powers = np.array([solve(self.base_dimensions, d) for d in dimensions], float)
        natural = np.exp(np.log(sizes) @ powers.T)
        return X / natural[:, :-1], natural[:, -1]

    def _in_si(self, rows: NamedRows) -> np.ndarray:
        """The columns in SI, with positions measured from their centroid."""
        X = in_units(rows.values, rows.units, self.units, self.names)
        X = np.column_stack([unit.to_si(x) for unit, x in zip(self.units, X.T, strict=True)])
        if places := [list(self.signature.columns[i]) for i in self.signature.positions]:
            X[:, places] -= X[:, places].mean(1, keepdims=True)
        return X

    def _sizes(self, X: np.ndarray, dimensions: list[Dimension]) -> np.ndarray:
        member = [[unit.dimension == d for d in dimensions] for unit in self.units]
        return np.sqrt(X**2 @ np.array(member, float))

    def _check_alike(self) -> None:
        dimensions, signature = self.dimensions, self.signature
        for alike in (signature.positions, *zip(*signature.particles, strict=True)):
            if len({dimensions[i] for i in alike}) > 1:
                found = ", ".join(str(dimensions[i]) for i in alike)
                raise InputError(
                    f"Inputs {alike} are declared as positions or as interchangeable, so they must "
                    f"share a dimension; they have {found}."
                )


def in_shared_units(
    X: np.ndarray,
    units: Sequence[str | None] | None,
    signature: Signature,
    names: Sequence[Hashable] | None,
) -> np.ndarray:
    """X with one unit for all columns that a rotation, a shift or a relabelling mixes."""
    if units is None:
        return X
    columns, shared = signature.columns, list(units)
    families = [(i,) for i in range(len(columns))]
    for family in (*families, signature.positions, *zip(*signature.particles, strict=True)):
        members = [c for i in family for c in columns[i]]
        first = next(filter(None, (shared[c] for c in members)), None)
        for c in members:
            shared[c] = first
    return in_units(X, units, shared, names)


def _by_column(units: Any, signature: Signature, names: list[Hashable]) -> list[Any]:
    if isinstance(units, Mapping):
        if missing := [name for name in names if name not in units]:
            raise InputError(f"units has no entry for column {missing[0]!r}; '-' is a pure number.")
        return [units[name] for name in names]
    if isinstance(units, Sequence) and not isinstance(units, str):
        if len(units) == signature.n_columns:
            return list(units)
        if len(units) == len(signature.inputs):
            return [unit for unit, cs in zip(units, signature.columns, strict=True) for _ in cs]
    raise InputError(
        f"units must map columns to units, or list one for each of the {len(signature.inputs)} "
        f"inputs or {signature.n_columns} columns; got {units!r}."
    )
