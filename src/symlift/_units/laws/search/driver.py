"""The order of the search: cheap families first, and no further once only noise is left."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

import numpy as np

from symlift._dimensions.dimension import Dimension
from symlift._dimensions.rational import solve
from symlift._units.laws.search.fitting import Fit, Sample, fit, rounded
from symlift._units.laws.search.goals import Goal
from symlift._units.laws.search.growth import grown, loosened, rewritten
from symlift._units.laws.search.library import Library
from symlift._units.laws.search.numbers import Number, exactly
from symlift._units.laws.search.products import products, single_powers
from symlift._units.laws.search.smoothing import Residuals
from symlift._units.laws.search.sums import ratios, sums
from symlift._units.laws.search.tree import Factor, Term, refill, slots, tidy

_PROPOSAL_ROWS = 200  # the linear algebra sees these, and the fits see all
_FITTED_PER_STAGE = 16
_ROUNDED_PER_STAGE = 7
_NOISE_SIGMAS = 2.3  # a pattern that is worth a longer search
_WARY = 4  # nats
_LONGEST = 60  # nats; a longer formula is an interpolation, and no law


class Search:
    """Collects formulas for a sample. The last of the ``variable_sets`` has all the columns.

    ``most_error`` is the largest median relative error that could still be noise.
    """

    def __init__(
        self,
        sample: Sample,
        dimensions: Sequence[Dimension],
        target: Dimension,
        variable_sets: Sequence[Sequence[int]],
        most_error: float,
    ) -> None:
        self.most_error = most_error
        self.sample, self.few = sample, sample.rows(np.arange(len(sample.target))[:_PROPOSAL_ROWS])
        usable = [v for v in variable_sets if solve([dimensions[j] for j in v], target) is not None]
        self.libraries = [Library(self.few.table, dimensions, target, v) for v in usable]
        table = sample.table
        groups = table.columns([*map(table.product, self.libraries[-1].basis)])
        self.residuals = Residuals([groups])
        self.found: dict[Term, Fit] = {}
        self._tried: set[Term] = set()
        self._grown: set[Term] = set()

    def run(self) -> list[Fit]:
        """All that was found, the best first."""
        for stage, longest in self._stages():
            self._consider(stage)
            if self._settled(longest):
                break
        for _ in range(2):
            self._consider(tree for found in self.ranked[:2] for tree in rewritten(found.tree))
        return self.ranked

    @property
    def ranked(self) -> list[Fit]:
        return sorted(self.found.values(), key=lambda found: found.score)

    def power_law(self) -> Fit | None:
        """The product of powers with a fitted exponent for each group."""
        tree = next(products(self._goal(), self.libraries[-1], None, 0), None)
        return tree and fit(tree, self.sample, self._floor())

    def leaves_noise(self, found: Fit) -> bool:
        if found.exact:
            return True
        # In a few rows no pattern can show, but a flexible model may still do far better.
        small = self.sample.median_error(found) < self.most_error
        return bool(small and self.residuals.structure(found) < _NOISE_SIGMAS)

    def _settled(self, longest: float) -> bool:
        """Whether the best formula leaves only noise, and is too short for a later one to beat."""
        if not self.found:
            return False
        best = self.ranked[0]
        # Fitted numbers let a wrong formula follow the data, so rivals are sought for longer.
        short = best.size + _WARY * max(best.jacobian.shape[1] - 1, 0) < longest
        return best.exact or (short and self.leaves_noise(best))

    def _stages(self) -> Iterator[tuple[Iterable[Term], float]]:
        """Proposals, each with the longest formula with which the search may end after it."""
        plain = self.libraries[-1]
        yield products(self._goal(), plain, None, 0), 0
        yield single_powers(self._goal(), plain), 0
        libraries = [library for library in self.libraries if library.groups]
        for library in libraries:
            yield self._sums(library, [self._goal()], (1, -1, 2), 4, parts=False), 0
            yield products(self._goal(), library, None, 2, free=False), 0
            yield products(self._goal(), library, library.factors, 2, free=False), 0
            yield products(self._goal(), library, library.factors, 2), 0
            yield self._sums(library, [self._goal()], (1, -1, 2), 3), 22
        for library in libraries:
            yield chain(self._binomials(library), ratios(self._goal(), library, 4)), 22
            yield self._inverted(library), 22
            yield products(self._goal(), library, library.factors, 4), 22
            yield self._grow(library), 28
        for library in libraries:
            yield self._sums(library, [self._goal()], (1, -1, 2, -2), 8, parts=False), 0
            yield self._sums(library, [self._goal()], (-2,), 3), 28
            yield self._sums(library, self._peeled(), (1, -1, 2), 4), 34
            yield self._oscillating(library), 34
            goals = [self._goal(), *self._peeled()[:2]]
            yield chain(*(ratios(goal, library, 6) for goal in goals)), 40
        for _ in range(3):
            for library in libraries:
                yield self._grow(library), 40

    def _seeds(self, count: int) -> list[Fit]:
        """Formulas worth building on: the best, and the best for their length."""
        ranked = [found for found in self.ranked if found.size < _LONGEST - 10]
        pairs = zip(sorted(ranked, key=lambda found: found.tempered), ranked, strict=True)
        return list({id(found): found for found in chain(*pairs)}.values())[:count]

    def _floor(self) -> int:
        signed = self.sample.target.min() <= 0 <= self.sample.target.max()
        return (
            self.ranked[0].floor
            if self.found and self.leaves_noise(self.ranked[0])
            else 1 + int(signed)
        )

    def _goal(self) -> Goal:
        return Goal(self.few.target, 1 / self.few.noises[self._floor()])

    def _sums(
        self,
        library: Library,
        goals: list[Goal],
        powers: Sequence[int],
        depth: int,
        parts: bool = True,
    ) -> Iterator[Term]:
        for goal in goals:
            for power in powers:
                if raised := goal if power == 1 else goal.raised(power, library.table):
                    yield from sums(raised, library, library.features if parts else None, depth)

    def _binomials(self, library: Library) -> Iterator[Term]:
        """Sums of two power laws, or their reciprocals, with fitted exponents."""
        for tree in self._sums(library, [self._goal()], (1, -1), 2, parts=False):
            yield from loosened(tidy(tree), library)

    def _inverted(self, library: Library) -> Iterator[Term]:
        scale = library.table.product(library.scale)
        for function in ("asin", "acos", "atan", "log", "exp"):
            if goal := self._goal().inside(function, scale, library.table):
                yield from sums(goal, library, library.features, 2)
                yield from products(goal, library, library.factors, 2)

    def _oscillating(self, library: Library) -> Iterator[Term]:
        yield from products(self._goal(), library, library.oscillations, 2)
        yield from sums(self._goal(), library, library.oscillations, 3)

    def _peeled(self) -> list[Goal]:
        """The goal over each of a few factors that the best formulas have."""
        factors: dict[Factor, Factor] = {}
        for factor in (f for found in self._seeds(8) for f in found.tree.factors):
            power = round(2 * factor.power.value) / 2
            pure = factor.function or any(not any(t.product.powers) for t in factor.terms)
            if power and pure and not factor.is_product and len(factor.terms) < 3:
                factor = factor._replace(power=exactly(power))
                term = _shape(Term(exactly(1), self.few.table.one, (factor,)))
                factors.setdefault(term.factors[0], factor)
        return [self._goal().over(factor, self.few.table) for factor in list(factors.values())[:3]]

    def _grow(self, library: Library) -> Iterator[Term]:
        fresh = [found for found in self._seeds(8) if _shape(found.tree) not in self._grown]
        for found in fresh[:4]:
            self._grown.add(_shape(found.tree))
            tree = found.tree._replace(coefficient=Number(found.tree.coefficient.value))
            yield from loosened(tree, library)
            if part := fit(tree, self.few, found.floor, steps=3):
                yield from grown(part, self.few, library)

    def _consider(self, proposals: Iterable[Term]) -> None:
        """Fit the proposals that start best, and round the fits that promise most."""
        floor, starts = self._floor(), []
        for tree in map(tidy, proposals):
            if tree not in self._tried:
                self._tried.add(tree)
                if len(slots(tree)) > 16 + len(self.libraries[-1].basis):
                    continue
                if start := fit(tree, self.few, floor, steps=4):
                    starts.append(start)
        starts = _leaders(starts, _FITTED_PER_STAGE)
        fits = [fit(start.tree, self.sample, start.floor) for start in starts]
        for found in _leaders([found for found in fits if found], _ROUNDED_PER_STAGE):
            found = rounded(found, self.sample)
            old = self.found.get(shape := _shape(found.tree))
            short = found.size < _LONGEST + 6 * max(len(self.libraries[-1].basis) - 3, 0)
            if short and found.determined and not (old and old.score < found.score):
                self.found[shape] = found


def _leaders(fits: list[Fit], count: int) -> list[Fit]:
    """Fits of distinct shapes: by turns the most promising, and the most promising if short."""
    distinct = {_shape(f.tree): f for f in sorted(fits, key=lambda f: -f.promise)}.values()
    ranked = sorted(distinct, key=lambda f: f.promise)
    short = sorted(distinct, key=lambda f: f.promise - f.score + f.tempered)
    return list({id(f): f for f in chain(*zip(ranked, short, strict=True))}.values())[:count]


def _shape(tree: Term) -> Term:
    return refill(tree, repeat(Number(0.0)))
