"""The last fit of a formula: its numbers, their errors, and what the rows leave open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from symlift._core.expression import Expression
from symlift._dimensions.dimension import Unit
from symlift._dimensions.parsing import unit_meaning
from symlift._units.formulas.formula import Formula
from symlift._units.formulas.measurements import Measurements
from symlift._units.formulas.printing import FittedNumber
from symlift._units.formulas.solver.least_squares import descend, linearise
from symlift._units.formulas.solver.tape import Tape

_SINGULAR = 1e-8  # for a Jacobian with unit columns; the square root of the rounding error
_ENTANGLED = 0.99  # a correlation at which an error is seven times what it would be alone


@dataclass(frozen=True)
class Solution:
    """A tree, whose fitted numbers have names, at its least weighted sum of squares."""

    tree: Expression
    rows: Measurements
    weights: np.ndarray  # one over the error bars, if the rows have them
    predicted: np.ndarray
    jacobian: np.ndarray  # weighted
    columns: Mapping[str, np.ndarray]  # the values of all its variables

    @classmethod
    def of(
        cls,
        tree: Expression,
        rows: Measurements,
        weights: np.ndarray,
        extra: Mapping[str, np.ndarray] | None = None,
    ) -> "Solution":
        """Descend from the tree's numbers. ``extra`` has any variables that the rows lack."""
        columns = {**rows.columns, **(extra or {})}
        tape = Tape(tree, columns, len(rows))
        found = descend(
            tape, tape.start[None], rows.target, weights, steps=300, tolerance=1e-12, precise=True
        )
        predicted, jacobian = linearise(tape, numbers := found[0][0])
        tree = tree.with_numbers(numbers)
        return cls(tree, rows, weights, predicted, jacobian * weights[:, None], columns)

    @cached_property
    def residuals(self) -> np.ndarray:
        return (self.rows.target - self.predicted) * self.weights

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.residuals).all() and np.isfinite(self.jacobian).all())

    @cached_property
    def _decomposed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Jacobian's span, a root R of (JᵀJ)⁺ = RᵀR, and the projector on its null space."""
        sizes = np.linalg.norm(self.jacobian, axis=0).clip(1e-140)
        left, singular, right = np.linalg.svd(self.jacobian / sizes, full_matrices=False)
        seen = singular > _SINGULAR
        null = np.eye(len(sizes)) - right[seen].T @ right[seen]
        return left[:, seen], right[seen] / singular[seen, None] / sizes, null

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.rows) - self._decomposed[0].shape[1]

    @property
    def noise(self) -> float:
        """The standard deviation of a weighted residual."""
        return float(np.sqrt(self.residuals @ self.residuals / max(self.degrees_of_freedom, 1)))

    def by_point(self) -> tuple[np.ndarray, np.ndarray]:
        """The residuals and the Jacobian of the design points' means, weighted as those are."""
        shares = self.weights / self.weights.max()
        shares /= np.sqrt(self.rows.total(shares**2))[self.rows.point]
        return self.rows.total(shares * self.residuals), self.rows.total(
            shares[:, None] * self.jacobian
        )

    def held_out(self) -> np.ndarray:
        """Each row as it is predicted without its design point, to first order."""
        rows, squares = self.rows, (self.weights / self.weights.max()) ** 2
        leverage = rows.total((self._decomposed[0] ** 2).sum(axis=1)).clip(max=0.99)
        miss = rows.total(squares * (rows.target - self.predicted)) / rows.total(squares)
        return self.predicted - (miss * leverage / (1 - leverage))[rows.point]

    def covariance(self, splits: Sequence[np.ndarray] = ()) -> np.ndarray:
        """That of least squares, widened to a jackknife's errors over any of the ``splits``."""
        root = self._decomposed[1] * (self.noise if self.rows.sigma is None else 1)
        errors = np.linalg.norm(root, axis=0).clip(1e-300)
        root = root * np.max([errors, *map(self._jackknife, splits)], axis=0) / errors
        return root.T @ root

    def _jackknife(self, labels: np.ndarray) -> np.ndarray:
        """The spread of the numbers when each set of rows is left out, to first order."""
        basis, root, _ = self._decomposed
        labels, rank = np.unique(labels, return_inverse=True)[1], basis.shape[1]
        members = csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
        grams = np.zeros((members.shape[0], rank, rank))
        for j in range(rank):
            grams[:, j] = members @ (basis * basis[:, [j]])
        pulls = members @ (basis * self.residuals[:, None])
        shifts = np.linalg.solve((1 + 1e-9) * np.eye(rank) - grams, pulls[..., None])[..., 0] @ root
        return np.sqrt((1 - 1 / len(shifts)) * (shifts**2).sum(axis=0))

    def formula(self, units: Mapping[str, Unit], splits: Sequence[np.ndarray] = ()) -> Formula:
        """The result, not yet judged. ``units`` has the unit in which to give each number."""
        rows, leaves, covariance = self.rows, self.tree.parameters, self.covariance(splits)
        values, errors = np.array([leaf.value for leaf in leaves]), np.sqrt(covariance.diagonal())
        free = np.abs(self._decomposed[2]) > 1e-6
        loose = errors > np.abs(values)
        linked = free | (np.abs(covariance) > _ENTANGLED * np.outer(errors, errors)) & loose
        labels = connected_components(linked, directed=False)[1] if leaves else np.empty(0)
        sets = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        errors[free.diagonal()] = np.inf
        estimates = {}
        for leaf, error in zip(leaves, errors.tolist(), strict=True):
            unit = units[leaf.name]
            estimates[leaf.name] = FittedNumber(unit.from_si(leaf.value), error / unit.scale, unit)
        nonzero = rows.target != 0
        return Formula(
            rows.target_name,
            self.tree,
            estimates,
            {name: x for name, (x, _) in rows.constants.items() if name in self.tree.variables},
            tuple(map(tuple, covariance.tolist())),
            float(np.median(np.abs(self.held_out()[nonzero] / rows.target[nonzero] - 1))),
            fits=True,
            systematic=False,
            chi_square=None if rows.sigma is None else float(self.residuals @ self.residuals),
            degrees_of_freedom=self.degrees_of_freedom,
            inseparable=tuple(
                tuple(leaves[j].name for j in s) for s in sets if len(s) > 1 or free[s[0], s[0]]
            ),
            readings=self._readings(estimates),
        )

    def _readings(self, estimates: Mapping[str, FittedNumber]) -> dict[str, str]:
        """How the columns enter whose numbers, as they were written, would give another result.

        The printed formula is tried on those numbers, since a parameter's unit may make up for a
        column's, as in 2 mm/% · x.
        """
        rows = self.rows
        units = {name: rows.units[name] for name in self.tree.variables if name in rows.units}
        readings = {name: how for name, unit in units.items() if (how := _reading(unit))}
        printed = self.tree.with_numbers(estimate.value for estimate in estimates.values())
        expected = rows.units[rows.target_name].from_si(self.predicted)
        choices = (c for size in range(len(readings)) for c in combinations(readings, size))
        for in_si in islice(choices, 64):  # all that six such columns allow
            written = {n: u.from_si(self.columns[n]) for n, u in units.items() if n not in in_si}
            found = printed.evaluate({**self.columns, **written})
            if np.allclose(found, expected, rtol=0, atol=1e-9 * np.abs(expected).max()):
                return {name: readings[name] for name in in_si}
        return readings


def _reading(unit: Unit) -> str | None:
    if unit.offset:
        return "as an absolute temperature"
    if unit.dimension.is_dimensionless and unit.scale != 1:
        return "in radians" if unit_meaning(unit).angles == 1 else "as a fraction"
    return None
