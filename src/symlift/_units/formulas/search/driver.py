"""The order of the search: cheap views, then moves, until only noise is left."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from symlift._core.expression import Expression, fitted, multiply
from symlift._core.progress import progress
from symlift._dimensions.dimension import Dimension
from symlift._dimensions.rational import solve
from symlift._units.formulas.search import views
from symlift._units.formulas.search.grammar import shape, simplified
from symlift._units.formulas.search.moves import Neighbourhood, factored, rewritten
from symlift._units.formulas.search.parts import Library
from symlift._units.formulas.search.scoring import Fit, SearchRows, fit, rounded
from symlift._units.formulas.solver.patterns import PatternTest

_PROPOSAL_ROWS = 160  # the linear algebra and the first steps of a fit see these, the rest all
_MOST_TRIALS = 3000  # formulas to fit; a count, unlike a clock, gives the same answer twice
_ROUNDS = 8  # of moves
_PATIENCE = 3  # rounds that may pass without a clearly better formula
_FITTED_PER_STAGE = 16  # to all rows; the others have had only their first steps
_ROUNDED_PER_STAGE = 6  # of those, since each number takes a fit of its own
_NOISE_SIGMAS = 2.3  # a pattern that is worth a longer search
_WARY = 4  # nats of further search for each fitted number, since those let a wrong formula fit
_LONGEST = 76  # nats; a longer formula is an interpolation, and no law

Stage = tuple[Callable[[], Iterable[Expression]], float]


class FormulaSearch:
    """Collects formulas for a sample.

    Each of the ``variable_sets`` gives the dimensions of some of its columns, and the last has all
    that were measured. ``most_error`` is the largest median relative error that could be noise.
    """

    def __init__(
        self,
        sample: SearchRows,
        variable_sets: Sequence[dict[str, Dimension]],
        target: Dimension,
        most_error: float,
    ) -> None:
        self.sample, self.few, self.most_error = sample, sample.first(_PROPOSAL_ROWS), most_error
        usable = [v for v in variable_sets if solve(list(v.values()), target) is not None]
        self.libraries = [Library(self.few, variables, target) for variables in usable]
        plain, rows = self.libraries[-1], np.zeros(len(sample.target))
        groups = [plain.monomial(row).evaluate(sample.columns) + rows for row in plain.basis]
        self.patterns = PatternTest([np.reshape(groups, (-1, len(rows))).T])
        self.found: dict[Expression, Fit] = {}
        self.n_trials, self._even_noise = 0, False
        self._losses: dict[Expression, list[float]] = {}  # of the starts that each shape has had
        self._expanded: set[Expression] = set()

    def run(self, verbose: bool = False) -> list[Fit]:
        """All that was found, the best first."""
        scores = []
        for proposals, longest in progress(self._stages(), "Searching for a formula", verbose):
            self._consider(proposals())
            self._even_noise = False
            if proposals == self._moves:
                scores.append(min((found.score for found in self.found.values()), default=np.inf))
            stale = len(scores) > _PATIENCE and scores[-1] > scores[-1 - _PATIENCE] - _WARY
            if stale or self._settled(longest) or self.n_trials >= _MOST_TRIALS:
                break
        for _ in range(2):
            self._polish(
                fit(simplified(tree), self.sample, found.noise_model, 0)
                for found in self.ranked[:3]
                for tree in rewritten(found)
            )
        return self.ranked

    @property
    def ranked(self) -> list[Fit]:
        return sorted(self.found.values(), key=lambda found: round(found.score, 6))

    def power_law(self) -> Fit | None:
        """The product of powers with a fitted exponent for each group."""
        tree = next(views.products(self._view(), self.libraries[-1], 0), None)
        return tree and fit(simplified(tree), self.sample, self._noise_model())

    def leaves_noise(self, found: Fit) -> bool:
        if found.exact:
            return True
        # In a few rows no pattern can show, but a flexible model may still do far better.
        small = found.median_error < self.most_error
        return small and self.patterns.sigmas(found.residuals, found.jacobian) < _NOISE_SIGMAS

    def _settled(self, longest: float) -> bool:
        """Whether the best formula leaves only noise, and is too short for a later one to beat."""
        if not self.found:
            return False
        best = self.ranked[0]
        short = best.size + _WARY * max(best.n_numbers - 1, 0) < longest
        return best.exact or (short and self.leaves_noise(best))

    def _stages(self) -> list[Stage]:
        """Proposals, each with the longest formula with which the search may end after it."""
        plain, view = self.libraries[-1], self._view
        stages: list[Stage] = [
            (lambda: [*map(self._scale, self.libraries), *views.products(view(), plain, 0)], 0),
            (lambda: views.single_powers(view(), plain), 0),
        ]
        libraries = [library for library in self.libraries if len(library.groups)]

        def each(propose: Callable[[Library], Iterable[Expression]], longest: float = 0) -> Stage:
            return lambda: chain(*map(propose, libraries)), longest

        def sums(
            library: Library, exponents: Sequence[float], depth: int, parts: bool = False
        ) -> Iterator[Expression]:
            for raised in filter(None, map(view().raised, exponents)):
                yield from views.sums(raised, library, depth, parts=parts)

        def inverted(library: Library) -> Iterator[Expression]:
            for inside in filter(None, (view().inside(name, library) for name in views.INVERSES)):
                yield from views.sums(inside, library, 2, parts=True)
                yield from views.products(inside, library, 2)

        if not libraries:
            return stages
        stages += [
            each(lambda library: sums(library, (1, -1, 2), 4)),
            each(lambda library: views.products(view(), library, 2, free=False, parts=False)),
            each(lambda library: views.products(view(), library, 2, free=False)),
            each(lambda library: views.products(view(), library, 2)),
            each(lambda library: sums(library, (1, -1, 2), 3, parts=True), 14),
            each(lambda library: views.ratios(view(), library, 5)),
            each(lambda library: sums(library, (0.5,), 2, parts=True)),
            each(inverted),
            each(lambda library: self._neighbours(self._scale(library), library, 10), 22),
            (self._moves, 29),
            (self._under_even_noise, 0),
            each(lambda library: views.products(view(), library, 4)),
            each(lambda library: sums(library, (1, -1, 2, -2), 8)),
        ]
        return stages + [(self._moves, 38 + 8 * i) for i in range(_ROUNDS)]

    def _scale(self, library: Library) -> Expression:
        return multiply(fitted(1), library.monomial(library.scale))

    def _noise_model(self) -> int:
        """That of the best formula if it leaves only noise, and else one between the extremes."""
        if self.sample.sigma is not None or self._even_noise:
            return len(self.sample.weights) - 1
        usual = 1 + int(self.sample.target.min() <= 0 <= self.sample.target.max())
        if not self.found:
            return usual
        best = self.ranked[0]
        return best.noise_model if self.leaves_noise(best) else max(best.noise_model, usual)

    def _view(self) -> views.TargetView:
        return views.TargetView(self.few.target, self.few.weights[self._noise_model()])

    def _moves(self) -> Iterator[Expression]:
        """The neighbours of the best formulas, and of the best for their length, that are new."""
        fresh = [
            f for f in self.ranked if shape(f.tree) not in self._expanded and f.size < _LONGEST - 10
        ]
        for found in _by_turns(fresh, sorted(fresh, key=lambda found: found.tempered), 3):
            self._expanded.add(shape(found.tree))
            names = set(found.tree.variables)
            for library in self.libraries:
                if names <= set(library.names):
                    yield from self._neighbours(found.tree, library, 2)

    def _under_even_noise(self) -> Iterable[Expression]:
        """Single parts once more, if need be. Relative noise can pass a peak off as scatter."""
        even = self._noise_model() == len(self.sample.weights) - 1
        if even or (self.found and self.leaves_noise(self.ranked[0])):
            return ()
        self._even_noise = True
        self._losses.clear()
        return chain(*(self._neighbours(self._scale(one), one, 6) for one in self.libraries))

    def _neighbours(self, tree: Expression, library: Library, keep: int) -> Iterable[Expression]:
        found = fit(simplified(tree), self.few, self._noise_model(), steps=3, switch=False)
        return Neighbourhood(found, library, keep) if found else ()

    def _consider(self, proposals: Iterable[Expression]) -> None:
        """Fit the proposals that start best, and round the fits that promise most."""
        noise_model, starts = self._noise_model(), []
        most_numbers = 12 + min(len(self.libraries[-1].basis), views.MOST_FREE_EXPONENTS)
        for tree in map(simplified, proposals):
            earlier = self._losses.setdefault(shape(tree), [])
            # A shape that has twice led to its best loss will lead there again.
            known = len(earlier) > 3 or sum(loss < min(earlier) + 1 for loss in earlier) > 1
            if known or len(tree.leaves("fitted")) > most_numbers:
                continue
            self.n_trials += 1
            start = fit(tree, self.few, noise_model, steps=5)
            earlier.append(start.loss if start else np.inf)
            starts += [start] if start else []
            if self.n_trials >= _MOST_TRIALS:
                break
        leaders = _leaders(starts, _FITTED_PER_STAGE)
        self._polish(fit(start.tree, self.sample, start.noise_model) for start in leaders)

    def _polish(self, fits: Iterable[Fit | None]) -> None:
        kept = [found for found in fits if found]
        for found in kept:
            self._record(found)
        for found in _leaders(kept, _ROUNDED_PER_STAGE):
            self._record(rounded(found))
            if found.tree.head == "+":
                tree = simplified(factored(found.tree, 0))
                if other := fit(tree, self.sample, found.noise_model, steps=0):
                    self._record(rounded(other))

    def _record(self, found: Fit) -> None:
        # A power law in many groups is long, and a law all the same.
        longest = _LONGEST + 6 * min(max(len(self.libraries[-1].basis) - 3, 0), 10)
        old = self.found.get(key := shape(found.tree))
        if found.size < longest and found.determined and not (old and old.score <= found.score):
            self.found[key] = found


def _by_turns(one: list[Fit], other: list[Fit], count: int) -> list[Fit]:
    """The first fits of two rankings, by turns. No curve comes twice."""
    chosen: list[Fit] = []
    for found in chain(*zip(one, other, strict=True)):
        if len(chosen) == count:
            break
        if not any(found is f or found.repeats(f) for f in chosen):
            chosen.append(found)
    return chosen


def _leaders(fits: list[Fit], count: int) -> list[Fit]:
    """Fits of distinct shapes: by turns the most promising, and the most promising if short."""
    distinct = {shape(f.tree): f for f in sorted(fits, key=lambda f: -f.promise)}.values()
    ranked = sorted(distinct, key=lambda f: f.promise)
    short = sorted(distinct, key=lambda f: f.promise - f.loss + f.tempered_loss)
    return list({id(f): f for f in chain(*zip(ranked, short, strict=True))}.values())[:count]
