"""The parts from which formulas are built, enumerated from the grammar with the shortest first.

A *group* is a product of powers of the variables whose units cancel. A *part* is a chain of
operations on an argument, and the argument is a group, with or without a scale and a shift. Scales
and shifts come from grids that span the data, and the members of one grid form a *family*.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from symlift._core.expression import (
    MINUS_ONE,
    ONE,
    Expression,
    add,
    call,
    exact,
    fitted,
    multiply,
    power,
    variable,
)
from symlift._dimensions import rational
from symlift._dimensions.dimension import Dimension
from symlift._units.design.lattice import lengths, simplest
from symlift._units.design.scaling import log_product
from symlift._units.formulas.search.grammar import length, like, simplified
from symlift._units.formulas.search.scoring import SearchRows

_GROUPS = 500  # enough to reach a product of five variables among nine
_CELLS = 800_000  # values in a table of candidates, so that one pass takes about a millisecond
_GRID_NUMBER = 4.0  # nats for a number that comes from a grid
_LONGEST_CHAIN = 9.0  # nats; a longer chain would get no place in a table


@dataclass(frozen=True)
class Candidates:
    """Expressions by their values. Few are ever chosen, so each is built only on demand."""

    values: np.ndarray  # (candidates, rows)
    lengths: np.ndarray  # nats to write each
    ranks: np.ndarray  # nats by which it is worth less of a place in a table than the first
    families: np.ndarray  # a label that neighbours share if they differ only in their numbers
    n_fitted: np.ndarray  # how many numbers the members of its family differ in
    build: Callable[[int], Expression]

    @classmethod
    def single(
        cls,
        values: np.ndarray,
        nats: np.ndarray,
        ranks: np.ndarray,
        build: Callable[[int], Expression],
    ) -> "Candidates":
        return cls(values, nats, ranks, np.arange(len(nats)), np.zeros(len(nats)), build).finite()

    @classmethod
    def joined(cls, tables: Sequence["Candidates"]) -> "Candidates":
        starts = np.cumsum([0, *(len(table) for table in tables)])

        def build(j: int) -> Expression:
            i = int(starts.searchsorted(j, "right")) - 1
            return tables[i].build(j - starts[i])

        families = [t.families * len(tables) + i for i, t in enumerate(tables)]
        fields = ([t.values, t.lengths, t.ranks, t.n_fitted] for t in tables)
        values, nats, ranks, n_fitted = map(np.concatenate, zip(*fields, strict=True))
        return cls(values, nats, ranks, np.concatenate(families), n_fitted, build)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, chosen: np.ndarray) -> "Candidates":
        fields = self.values, self.lengths, self.ranks, self.families, self.n_fitted
        values, nats, ranks, families, n_fitted = (field[chosen] for field in fields)
        return Candidates(values, nats, ranks, families, n_fitted, lambda j: self.build(chosen[j]))

    def best(self, count: int) -> "Candidates":
        return self.take(np.sort(np.argsort(self.ranks, kind="stable")[:count]))

    def finite(self) -> "Candidates":
        return self.take(np.flatnonzero(np.abs(self.values).max(axis=1) < 1e140))

    def times(self, parts: "Candidates", count: int) -> "Candidates":
        """These, and the first ``count`` of their products with the ``parts``."""
        ranks, order = self.ranks, np.argsort(parts.ranks, kind="stable")
        limit, step = 0.0, 16.0
        for _ in range(16):  # bisection for the largest rank that leaves no more than ``count``
            limit += step * (parts.ranks[order].searchsorted(limit + step - ranks).sum() <= count)
            step /= 2
        chosen = [np.sort(order[:k]) for k in parts.ranks[order].searchsorted(limit - ranks)]
        i, j = np.repeat(np.arange(len(self)), [*map(len, chosen)]), np.concatenate(chosen)
        pairs = Candidates(
            self.values[i] * parts.values[j],
            self.lengths[i] + parts.lengths[j],
            ranks[i] + parts.ranks[j],
            parts.families[j] * len(self) + i,
            parts.n_fitted[j],
            lambda k: multiply(self.build(i[k]), parts.build(j[k])),
        )
        return Candidates.joined([self, pairs]).finite()

    @cached_property
    def squares(self) -> np.ndarray:
        return self.values**2

    @cached_property
    def family_starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.families, prepend=-1))


class Library:
    """What can be built from some variables of a sample, which must be able to match the target."""

    def __init__(
        self, sample: SearchRows, dimensions: dict[str, Dimension], target: Dimension
    ) -> None:
        self.sample, self.names = sample, list(dimensions)
        self.table = np.column_stack([sample.columns[name] for name in self.names])
        self.logs = np.log(np.abs(self.table))
        self.signed = np.flatnonzero((self.table < 0).any(axis=0))
        self.capacity = min(_CELLS // len(self.table), 16_000)
        own = list(dimensions.values())
        self._pure = [dimension.is_dimensionless for dimension in own]
        self.basis = np.reshape(rational.null_lattice(own), (-1, len(own))).astype(float)
        self.scale = self.shortest(np.array(_whole_solution(own, target), float), 1)[0]
        steps = simplest(0 * self.scale, self.basis, _GROUPS)
        # By length alone, the powers of one pure number would all come before a group of five.
        nats = lengths(steps) + 0.4 * lengths(steps @ self.basis)
        nats += 0.1 * (steps @ self.basis < 0).any(axis=1)
        order = np.argsort(nats, kind="stable")
        self.steps = steps[order] @ self.basis
        values = self.values(self.steps)
        varies = np.isfinite(values).all(axis=1)
        varies &= np.ptp(values, axis=1) > 1e-9 * np.abs(values).max(axis=1)
        self.group_powers = self.steps[varies]
        self.groups = self.monomials(self.group_powers, _ranks(nats[order][varies]))

    def shortest(self, start: np.ndarray, count: int) -> np.ndarray:
        """The exponents of the shortest products with the dimension of the product ``start``."""
        return start + simplest(start, self.basis, count) @ self.basis

    def values(self, powers: np.ndarray) -> np.ndarray:
        """``(products, rows)``: NaN for the root of a variable that changes sign."""
        values = np.exp(log_product(self.logs, powers)).T.copy()
        for j in self.signed:
            values *= np.where(self.table[:, j] < 0, -1.0, 1.0) ** powers[:, [j]].round(9)
        return values

    def monomial(self, powers: np.ndarray, *, absolute: bool = False) -> Expression:
        bases = [variable(name) for name in self.names]
        for j in self.signed if absolute else ():
            bases[j] = call("Abs", bases[j])
        pairs = zip(bases, powers.round(12).tolist(), strict=True)
        return multiply(*(power(base, p) for base, p in pairs if p))

    def monomials(
        self, powers: np.ndarray, ranks: np.ndarray, nats: np.ndarray | None = None
    ) -> Candidates:
        nats = lengths(powers) if nats is None else nats
        return Candidates.single(
            self.values(powers), nats, ranks, lambda j: self.monomial(powers[j])
        )

    def unit_of(self, node: Expression) -> Expression:
        """The shortest product with the dimension of a node."""
        powers = like(node)
        near = np.array([powers.get(variable(name), 0.0) for name in self.names]) + self.steps
        return self.monomial(near[lengths(near).round(9).argmin()])

    def near(self, centre: np.ndarray, exponent: float) -> Candidates:
        """Terms for a power of the target, which are short by themselves or beside ``centre``."""
        shortest = self.shortest(exponent * self.scale, _GROUPS // 2)
        steps, own = self.steps[: _GROUPS // 2], lengths(shortest)
        powers = np.vstack([shortest, centre + steps])
        nats = np.concatenate([own - own[0], lengths(steps) + 0.5])
        # Any power of a pure number fits the units, so those would crowd out all other products.
        nats += np.count_nonzero((powers - np.round(centre))[:, self._pure], axis=1) * 0.6
        nats += np.count_nonzero(powers[:, self._pure], axis=1) * 0.6
        order = np.argsort(nats, kind="stable")
        first = np.sort(np.unique(powers[order].round(9) + 0.0, axis=0, return_index=True)[1])
        nats = nats[order[first]]
        return self.monomials(powers[order[first]], _ranks(nats), nats)

    @cached_property
    def parts(self) -> Candidates:
        sized = [self.sample.is_sized(self.groups.build(j)) for j in range(len(self.groups))]
        nats = np.full(len(self.signed), length(call("sign", variable("u"))))
        signs = Candidates.single(
            np.sign(self.table[:, self.signed].T),
            nats,
            nats,
            lambda j: call("sign", variable(self.names[self.signed[j]])),
        )
        return Candidates.joined([signs, parts_of(self.groups, np.array(sized), self.capacity)])

    @cached_property
    def pure_terms(self) -> Candidates:
        """Terms without a dimension: 1, the groups, and each of these times a part."""
        one = self.monomials(self.steps[:1], np.full(1, -2.0))
        return Candidates.joined([one, self.groups]).times(self.parts, self.capacity)

    @cached_property
    def bases(self) -> Candidates:
        """The logarithms of all that may take a fitted power. A zero stays zero under any."""
        found = Candidates.joined([self.groups, self.parts])
        return replace(found, values=np.log(np.abs(found.values) + (found.values == 0))).finite()


def _ranks(nats: np.ndarray) -> np.ndarray:
    """Nats that grow with the logarithm of how many of these rising lengths are no longer."""
    return 1.5 * np.log(nats.round(6).searchsorted(nats.round(6), "right"))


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


_OPERATIONS: dict[str, Callable[[Expression], Expression]] = {
    **{
        name: (lambda u, name=name: call(name, u))  # type: ignore[misc]
        for name in ("exp", "log", "sin", "cos", "tanh", "cosh", "sinh", "atan")
    },
    "exp-": lambda u: call("exp", multiply(MINUS_ONE, u)),
    "^2": lambda u: power(u, 2),
    "^-1": lambda u: power(u, -1),
    "^1/2": lambda u: power(u, 0.5),
    "1+": lambda u: add(ONE, u),
    "1-": lambda u: add(ONE, multiply(MINUS_ONE, u)),
}
# The starts of the names of successive operations that one operation would do as well.
_REDUNDANT = {"^": ("^", "log"), "1": ("1", "exp"), "exp": ("^", "log"), "log": ("exp",)}


class _Chain(NamedTuple):
    operations: tuple[str, ...]
    tree: Expression  # of the variable u
    length: float


@cache
def _chains() -> list[_Chain]:
    """Every chain of up to three operations that is short enough."""
    u = variable("u")
    found, layer = [], [_Chain((), u, 0)]
    for _ in range(3):
        parents, layer = layer, []
        for parent in parents:
            last = parent.operations[-1] if parent.operations else ""
            barred = sum((rule for key, rule in _REDUNDANT.items() if last.startswith(key)), ())
            for name, operation in _OPERATIONS.items():
                tree = operation(parent.tree)
                nats = length(simplified(tree)) - length(u)
                if not name.startswith(barred) and nats <= _LONGEST_CHAIN:
                    layer.append(_Chain((*parent.operations, name), tree, nats))
        found += layer
    return found


def _plain(values: np.ndarray) -> np.ndarray:
    return np.array([[1.0, 0.0]])


def _multiples(values: np.ndarray) -> np.ndarray:
    return np.array([[rate, 0.0] for rate in (2, 0.5, 3, math.pi, 2 * math.pi)])


def _scales(values: np.ndarray) -> np.ndarray:
    """From a scale that leaves all arguments small to one that makes all large or far apart.

    The last two put the zero of 1 − u just beyond either end of the data.
    """
    least, low, most = np.quantile(np.abs(values[values != 0]), [0, 0.05, 1])
    rates = np.geomspace(0.25 / most, max(2 / low, 6 / np.ptp(values)), 12)
    return np.column_stack([[*rates, 0.9 / most, 1.1 / least], np.zeros(14)])


def _shifts(values: np.ndarray) -> np.ndarray:
    """Widths from half the span of the data down, with more centres for the narrower ones."""
    ordered, grid = np.sort(values), []
    span = ordered[-1 - len(values) // 30] - ordered[len(values) // 30] or np.ptp(values)
    for rate, count in zip(np.array([2, 4, 8, 16, 32]) / span, (5, 5, 8, 13, 19), strict=True):
        centres = ordered[np.linspace(0, len(values) - 1, count).round().astype(int)]
        grid += [(rate, -rate * centre) for centre in centres]
    return np.array(grid)


def _frequencies(values: np.ndarray) -> np.ndarray:
    """Steps that turn the largest angle by a third of a radian, as far as the rows resolve them."""
    angles = np.arange(0.6, min(1.5 * len(values), 60), 0.35)
    return np.column_stack([angles / (np.quantile(np.abs(values), 0.9) or 1), 0 * angles])


def _phases(values: np.ndarray) -> np.ndarray:
    """Four phases at the middle of the data, for each frequency below Nyquist's."""
    rates = np.arange(2, min(2.8 * len(values), 200), 1.6) / np.ptp(values)
    middle = (values.min() + values.max()) / 2
    return np.array([(r, k * math.pi / 4 - r * middle) for r in rates for k in range(4)])


class _Argument(NamedTuple):
    """A kind of argument, rate·group + offset."""

    grid: Callable[[np.ndarray], np.ndarray]  # rows of rate and offset, for a group's values
    n_fitted: int
    rank: float
    suits: Callable[[tuple[str, ...]], bool]  # a chain with these operations


def _is_periodic(operations: tuple[str, ...]) -> bool:
    return operations[0] in ("sin", "cos")


def _needs_shift(operations: tuple[str, ...]) -> bool:
    """Whether a shift changes more than a scale, a bracket or a factor outside would."""
    first, more = operations[0], len(operations) > 1
    return first in ("tanh", "cosh", "sinh", "atan", "^2") or (first.startswith("exp") and more)


_ARGUMENTS = (
    _Argument(_plain, 0, 0.0, lambda chain: chain[0][0] != "^"),
    _Argument(_multiples, 0, 1.5, _is_periodic),
    _Argument(_scales, 1, 2.5, lambda chain: chain[0][0] != "^" and not _is_periodic(chain)),
    _Argument(_shifts, 2, 4.0, _needs_shift),
    _Argument(_frequencies, 1, 5.0, _is_periodic),
    _Argument(_phases, 2, 6.0, lambda chain: chain[0] == "cos"),
)


def parts_of(
    groups: Candidates, sized: np.ndarray, count: int, longest: float = _LONGEST_CHAIN
) -> Candidates:
    """About the first ``count`` parts. An arbitrarily ``sized`` group needs a fitted scale."""
    if not len(groups):
        return groups
    chains = [chain for chain in _chains() if chain.length <= longest]
    blocks = [(c, kind) for kind in _ARGUMENTS for c in chains if kind.suits(c.operations)]
    ranks = np.array([chain.length + kind.rank for chain, kind in blocks])[:, None] + groups.ranks
    ranks[np.outer([not kind.n_fitted for _, kind in blocks], sized)] = np.inf
    grids = cache(lambda kind, j: kind.grid(groups.values[j]))
    members = {kind: len(grids(kind, 0)) for kind in _ARGUMENTS}
    sizes = np.repeat([members[kind] for _, kind in blocks], len(groups))
    order = np.argsort(ranks, axis=None, kind="stable")
    order = order[np.cumsum(sizes[order]) <= count]
    chosen = (ranks <= ranks.flat[order[-1]]) & (ranks < np.inf)
    tables = [
        _block(chain, kind, groups, {j: grids(kind, j) for j in np.flatnonzero(row).tolist()})
        for (chain, kind), row in zip(blocks, chosen, strict=True)
        if row.any()
    ]
    return Candidates.joined(tables).finite()


def _block(
    chain: _Chain, kind: _Argument, groups: Candidates, grids: dict[int, np.ndarray]
) -> Candidates:
    """One chain on one kind of argument, for some groups."""
    which = np.repeat(list(grids), [len(grid) for grid in grids.values()])
    rates, offsets = np.concatenate(list(grids.values())).T

    def build(j: int) -> Expression:
        rate = (fitted if kind.n_fitted else exact)(rates[j])
        shift = [fitted(offsets[j])] * (kind.n_fitted == 2)
        argument = add(*shift, multiply(rate, groups.build(which[j])))
        return chain.tree.mapped("variable", lambda _: argument)

    values = chain.tree.evaluate({"u": rates[:, None] * groups.values[which] + offsets[:, None]})
    nats = chain.length + (_GRID_NUMBER * kind.n_fitted or kind.rank) + groups.lengths[which]
    ranks = chain.length + kind.rank + groups.ranks[which]
    return Candidates(values, nats, ranks, which, np.full(len(which), kind.n_fitted), build)
