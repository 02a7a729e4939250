"""The parts from which formulas are built: short products, and functions of them."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from symlift._dimensions import rational
from symlift._dimensions.dimension import Dimension
from symlift._units.design.lattice import lengths, simplest
from symlift._units.design.scaling import typical
from symlift._units.laws.search.numbers import ONE, Number, exactly
from symlift._units.laws.search.tree import (
    Factor,
    Product,
    Table,
    Term,
    evaluate_factor,
    factor_length,
    product_length,
)

_GROUPS = 500
_ARGUMENTS = 20
# Multiples of an angle that are tried before any scan, each with the nats that it costs.
_MULTIPLES = {1: 0, 2: 1, 0.5: 1, 3: 2, np.pi: 2.5, 2 * np.pi: 3}
_PLAIN_FUNCTIONS = ("log", "tanh", "cosh", "sinh", "atan")
_FITTED = 4.0  # nats for a number that comes from a grid


class Parts(NamedTuple):
    """Factors, with their values ``(n, factors)`` and the nats that each takes to write."""

    factors: list[Factor]
    values: np.ndarray
    lengths: np.ndarray


class Library:
    """Parts made of the ``used`` variables of a table, which must be able to match the target."""

    def __init__(
        self, table: Table, dimensions: Sequence[Dimension], target: Dimension, used: Sequence[int]
    ) -> None:
        self.table = table
        self.pure = [dimension.is_dimensionless for dimension in dimensions]
        own, spread = [dimensions[j] for j in used], np.eye(len(dimensions))[list(used)]
        self.basis = np.reshape(rational.null_lattice(own), (-1, len(used))) @ spread
        start = np.array(_whole_solution(own, target), float) @ spread
        self.scale = start + simplest(start, self.basis, 1)[0] @ self.basis
        steps = simplest(0 * start, self.basis, _GROUPS)
        # By length alone, the powers of one pure number would all come before a group of five.
        order = np.argsort(lengths(steps) + 0.4 * lengths(steps @ self.basis), kind="stable")
        self.steps = steps[order] @ self.basis
        groups = [table.product(powers) for powers in self.steps[1:]]
        values = table.columns(groups)
        varies = np.isfinite(values).all(axis=0)
        varies &= np.ptp(values, axis=0) > 1e-9 * np.abs(values).max(axis=0)
        self.groups = [group for group, keep in zip(groups, varies, strict=True) if keep]
        self._scales: dict[float, np.ndarray] = {}

    def scales(self, power: float = 1) -> np.ndarray:
        """The exponents of the shortest products with this power of the target's dimension."""
        if power not in self._scales:
            start = power * self.scale
            self._scales[power] = start + simplest(start, self.basis, _GROUPS // 2) @ self.basis
        return self._scales[power]

    def near(self, centre: np.ndarray, power: float) -> tuple[list[Product], np.ndarray]:
        """Products for a sum, short by themselves or beside ``centre``, and their nats."""
        shortest, steps = self.scales(power), self.steps[: _GROUPS // 2]
        own = lengths(shortest)
        powers = np.vstack([shortest, centre + steps])
        nats = np.concatenate([own - own[0], lengths(steps) + 0.5])
        # Any power of a pure number fits the units, so those would crowd out all other products.
        nats += np.count_nonzero((powers - np.round(centre))[:, self.pure], axis=1) * 0.6
        nats += np.count_nonzero(powers[:, self.pure], axis=1) * 0.6
        order = np.argsort(nats, kind="stable")
        first = np.sort(np.unique(powers[order].round(9) + 0.0, axis=0, return_index=True)[1])
        found, nats = [*map(self.table.product, powers[order[first]])], nats[order[first]]
        # A signed variable may also enter by its size, as in v·|v|.
        sized = [
            (found[i]._replace(odd=found[i].odd ^ {j}), nats[i] + 2)
            for i, j in product(range(min(len(found), 20)), sorted(self.table.signed))
            if found[i].powers[j]
        ]
        both = sorted([*zip(found, nats, strict=True), *sized], key=lambda pair: pair[1])
        return [pair[0] for pair in both], np.array([pair[1] for pair in both])

    @cached_property
    def features(self) -> Parts:
        """Functions that may multiply a term of a sum."""
        found = []
        for group in self.groups[:_ARGUMENTS]:
            for wave, nats in self._waves(group, _MULTIPLES):
                found += [(wave, nats), (wave._replace(power=exactly(2), odd=False), nats)]
            found += [(_of("log", 1, group), 0), (_of("tanh", 1, group), 0)]
            for sign, power in product((1.0, -1.0), (-1, 0.5, -0.5)):
                terms = (Term(ONE, self.table.one), Term(Number(sign), group))
                found.append((Factor("", terms, exactly(power)), 1.5))
            for rate, nats in self._rates(group):
                found += [(_of("exp", sign * rate, group), nats) for sign in (1, -1)]
        return self._parts(found)

    @cached_property
    def factors(self) -> Parts:
        """Brackets and functions that may multiply the whole formula, under any power."""
        one = Term(ONE, self.table.one)
        found: list[tuple[Factor, float]] = []
        for rank, group in enumerate(self.groups[: _GROUPS // 2]):
            rates = self._rates(group) if rank < 2 * _ARGUMENTS else [(1.0, 0.0)]
            rates = [(sign * rate, nats) for rate, nats in rates for sign in (1, -1)]
            if rank < 2 * _ARGUMENTS:
                rates.append((-0.9 / np.abs(self.table[group]).max(), _FITTED))
            found += [(Factor("", (one, Term(Number(c), group))), nats) for c, nats in rates]
            if rank >= _ARGUMENTS:
                continue
            found += self._waves(group, _MULTIPLES)
            for c, nats in rates:
                exponential = (_of("exp", c, group),)
                for sign in (ONE, -ONE):
                    found.append((Factor("", (one, Term(sign, one.product, exponential))), nats))
                if c > 0:
                    found += [(_of(name, c, group), nats) for name in _PLAIN_FUNCTIONS]
                    found.append((Factor("log", (one, Term(Number(c), group))), nats))
        for angle in self.groups[:6]:
            for wave, _ in self._waves(angle, {1: 0}):
                for group in [one.product, *self.groups[:_ARGUMENTS]]:
                    terms = (Term(Number(sign), group, (wave,)) for sign in (1.0, -1.0))
                    found += [(Factor("", (one, term)), 0) for term in terms]
        return self._parts(found)

    @cached_property
    def oscillations(self) -> Parts:
        """Sines and cosines of the shortest groups, at all frequencies that the rows resolve."""
        found: list[tuple[Factor, float]] = []
        for group in self.groups[:6]:
            sizes = np.abs(self.table[group])
            rates = np.arange(0.6, 60, 0.3) / (np.quantile(sizes, 0.9) or 1)
            found += self._waves(group, dict.fromkeys(rates.tolist(), _FITTED))
        return self._parts(found)

    def _rates(self, group: Product) -> list[tuple[float, float]]:
        """Coefficients for a group, with their nats: 1, and some that bring it near 1."""
        size = typical(self.table[group])
        return [(1.0, 0.0), *((c / size, _FITTED) for c in (0.25, 1.0, 4.0))]

    def _waves(self, group: Product, rates: dict[float, float]) -> Iterator[tuple[Factor, float]]:
        values = self.table[group]
        low, high = np.quantile(values, [0.25, 0.75])
        for rate, nats in rates.items():
            if rate * (high - low) < len(values) / 2:
                yield from ((_of(name, rate, group), nats) for name in ("sin", "cos"))

    def _parts(self, found: list[tuple[Factor, float]]) -> Parts:
        factors = [factor for factor, _ in found]
        values = [evaluate_factor(factor, self.table) for factor in factors]
        nats = [factor_length(factor) + extra for factor, extra in found]
        shape = (len(factors), len(self.table.values))
        return Parts(factors, np.reshape(values, shape).T, np.array(nats))

    @cached_property
    def group_lengths(self) -> np.ndarray:
        return np.array([product_length(group) for group in self.groups])


def _of(function: str, rate: float, group: Product) -> Factor:
    return Factor(function, (Term(Number(float(rate)), group),))


def _whole_solution(dimensions: Sequence[Dimension], target: Dimension) -> list[Fraction]:
    """Exponents that give the target's dimension, with the least common denominator."""
    rows = [list(row) for row in rational.null_lattice([*dimensions, target]) if row[-1]]
    while len(rows) > 1:  # Euclid's algorithm on the target's own exponent
        least, *others = sorted(rows, key=lambda row: abs(row[-1]))
        others = [
            [a - r[-1] // least[-1] * b for a, b in zip(r, least, strict=True)] for r in others
        ]
        rows = [least, *(row for row in others if row[-1])]
    return [Fraction(-e, rows[0][-1]) for e in rows[0][:-1]]
