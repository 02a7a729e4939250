"""What is left to explain once a factor, a power or a function of the target is undone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symlift._units.design.scaling import log_product
from symlift._units.laws.search.library import Library
from symlift._units.laws.search.numbers import Number, exactly
from symlift._units.laws.search.tree import Factor, Product, Table, Term, evaluate_factor

_INVERSES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], ...]] = {
    "asin": (np.sin, np.cos),  # the inverse of each function, and the inverse's derivative
    "acos": (np.cos, np.sin),
    "atan": (np.tan, lambda x: np.cos(x) ** -2),
    "log": (np.exp, np.exp),
    "exp": (np.log, np.reciprocal),
}


@dataclass(frozen=True)
class Goal:
    """Values to explain, whose dimension is the target's to the ``power``.

    ``restore`` turns a formula for them into one for the target.
    """

    values: np.ndarray
    weights: np.ndarray
    power: float = 1
    restore: Callable[[Term], Term] = lambda term: term

    def over(self, factor: Factor, table: Table) -> "Goal":
        """The goal with a dimensionless factor divided out."""
        size = evaluate_factor(factor, table)

        def restore(term: Term) -> Term:
            return self.restore(term._replace(factors=(*term.factors, factor)))

        return Goal(self.values / size, self.weights * np.abs(size), self.power, restore)

    def raised(self, power: int, table: Table) -> "Goal | None":
        if power % 2 == 0 and self.values.min() < 0 < self.values.max():
            return None
        sign = np.sign(self.values.sum()) if power % 2 == 0 else 1

        def restore(term: Term) -> Term:
            size, odd = term.coefficient.value, power % 2 == 1
            factors = (f._replace(power=_over(f.power, power), odd=odd) for f in term.factors)
            coefficient = np.abs(size) ** (1 / power) * (np.sign(size) if odd else sign)
            product = table.one.times(term.product, 1 / power, odd)
            return self.restore(Term(Number(float(coefficient)), product, tuple(factors)))

        weights = self.weights * np.abs(self.values) ** (1 - power)
        return Goal(self.values**power, weights, self.power * power, restore)

    def inside(self, function: str, scale: Product, table: Table) -> "Goal | None":
        """The argument of ``function``, if the goal is that function times ``scale``."""
        angle = self.values / table[scale]
        limits = {"acos": (0, np.pi), "log": (-30, 30), "exp": (0, np.inf)}
        low, high = limits.get(function, (-np.pi / 2, np.pi / 2))
        if not (low < np.quantile(angle, 0.02) and np.quantile(angle, 0.98) < high):
            return None
        inverse, derivative = _INVERSES[function]
        slopes = np.abs(derivative(angle))
        if function in ("asin", "acos"):
            slopes = slopes.clip(0.1)

        def restore(term: Term) -> Term:
            return self.restore(Term(Number(1.0), scale, (Factor(function, (term,)),)))

        return Goal(inverse(angle), self.weights * np.abs(table[scale]) / slopes, 0, restore)


def _over(number: Number, divisor: int) -> Number:
    return exactly(number.exact[0] / divisor) if number.exact else Number(number.value / divisor)


class Logarithm:
    """A goal's logarithm over the simplest scale, and those of the groups if they are ``free``."""

    def __init__(self, goal: Goal, library: Library, free: bool = True) -> None:
        self.scale = goal.power * library.scale
        self.logs = np.log(np.abs(library.table.values))
        size = np.log(np.abs(goal.values)) - log_product(self.logs, self.scale[None])[:, 0]
        groups = log_product(self.logs, library.basis)
        weights = goal.weights * np.abs(goal.values)
        self.known = np.isfinite(size + groups.sum(axis=1) + weights)
        self.weights = weights[self.known]
        self.varies = np.zeros(len(library.basis), bool)
        if free and self.known.any():
            self.varies = np.ptp(groups[self.known], axis=0) > 1e-9
        self.target = self.weighted(size[:, None])[:, 0]
        self.given = self.weighted(np.column_stack([np.ones(len(size)), groups[:, self.varies]]))

    def weighted(self, columns: np.ndarray) -> np.ndarray:
        return columns[self.known] * self.weights[:, None]
