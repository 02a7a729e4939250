"""The search for exchanges and sign flips of columns.

It builds a stabiliser chain by backtracking (Sims, "Computational methods in the study of
permutation groups"). Level i seeks elements that leave the earlier columns alone, and needs only
one for each point that the elements found so far cannot bring to column i.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, islice

import numpy as np

from symlift._core.progress import progress
from symlift._groups.permutations import SignedPermutations, cycles, orbit_labels, permute, signed
from symlift._symmetry.finite.confirmation import FEW_COLUMNS, ElementTest, Test
from symlift._symmetry.finite.moments import PairMoments

Judge = Callable[[np.ndarray], ElementTest]

_TRIES = 10  # proposals that are tested for one point
_MOST_FAILURES = 120  # of held-out tests, which bounds the time where moments rule out little
_MOST_STEPS = 20_000  # of the backtracking, which takes a few seconds
SPOT_CHECKS = 6  # random elements of the whole group


@dataclass
class Findings:
    """The generators that were kept, each with its test, and the tests of the other proposals."""

    generators: list[np.ndarray] = field(default_factory=list)
    tests: list[ElementTest] = field(default_factory=list)
    refused: list[ElementTest] = field(default_factory=list)
    complete: bool = True
    """Whether the search ended before its budget did."""

    def record(self, element: np.ndarray, test: ElementTest) -> None:
        self.generators.append(element)
        self.tests.append(test)

    def group(self, d: int) -> SignedPermutations:
        return SignedPermutations(np.array(self.generators, int).reshape(-1, 2 * d))


def judge_columns(test: Test, rng: np.random.Generator) -> Judge:
    """An element's rivals are the same with some of its cycles left out.

    One that moves only a few columns has none. Its rivals would fail by breaking a correlation,
    and so few correlations often agree by chance.
    """

    def rivals(element: np.ndarray) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
        parts, d = cycles(element), len(element) // 2
        many = np.sum(element[:d] != np.arange(d)) > FEW_COLUMNS
        for _ in range(3 * bool(many and len(parts) > 1)):
            left_out = np.concatenate([parts[k] for k in rng.permutation(len(parts))[::2]]) % d
            sources = element[:d].copy()
            sources[left_out] = left_out
            yield partial(permute, element=sources)

    return lambda element: test(partial(permute, element=element), rivals(element))


def search_permutations(
    moments: PairMoments, judge: Judge, rng: np.random.Generator, verbose: bool = False
) -> Findings:
    """Search among the moves that keep the moments, and then briefly among those that nearly do.

    Real rows are seldom quite independent, so their moments stray further than the noise says.
    """
    known: dict[bytes, ElementTest] = {}

    def once(element: np.ndarray) -> ElementTest:
        if (key := element.tobytes()) not in known:
            known[key] = judge(element)
        return known[key]

    d, found = len(moments.alike), build_chain(moments, once, _MOST_FAILURES, verbose)
    if found.complete:
        loose = build_chain(moments.loosened(), once, len(found.refused) + _TRIES, verbose)
        if loose.group(d).order > found.group(d).order:
            checked = spot_checked(replace(loose, complete=True), d, once, rng)
            if checked.group(d).order > found.group(d).order:
                return checked
    return spot_checked(found, d, once, rng)


def build_chain(
    moments: PairMoments,
    judge: Judge,
    most_failures: int,
    verbose: bool = False,
) -> Findings:
    search, found, d = _Backtracking(moments), Findings(), len(moments.alike)
    orbits, failures = np.arange(2 * d), 0
    for level in progress(range(d - 1, -1, -1), "Testing exchanges", verbose):
        hopeless: list[int] = []
        for point in search.points(level):
            if orbits[point] in orbits[[level, *hopeless]]:
                continue
            # A near symmetry may be an exact one with a small mistake, so its rivals are tried too.
            best: tuple[np.ndarray, ElementTest] | None = None
            for element in islice(search.proposals(level, point), _TRIES):
                if not (test := judge(element)).kept:
                    found.refused.append(test)
                    failures += best is None
                elif test.status != "approximate":
                    best = element, test
                    break
                elif best is None or test.asymmetry < best[1].asymmetry:
                    best = element, test
            if best:
                found.record(*best)
                orbits = orbit_labels(np.array(found.generators))
            else:
                hopeless.append(point)
            if failures > most_failures or search.steps > _MOST_STEPS:
                found.complete = False
                return found
    return found


def with_single_moves(
    found: Findings, moments: PairMoments, words: np.ndarray, judge: Judge, rng: np.random.Generator
) -> Findings:
    """Also try flips and exchanges of columns with unlike distributions, which may yet keep y."""
    d, count, group = len(words), len(found.generators), found.group(len(words))
    flips = [([i], [i + d]) for i in np.flatnonzero(~words)]
    swaps = [([i, j], [j, i]) for i, j in combinations(range(d), 2) if words[i] == words[j]]
    for columns, points in swaps + flips:
        sources = np.arange(d)
        sources[columns] = points
        if group.has(element := signed(sources)) or moments.marginals[columns, points].max() <= 1:
            continue
        if (test := judge(element)).status in ("holds", "approximate"):
            found.record(element, test)
            group = found.group(d)
    return spot_checked(found, d, judge, rng) if len(found.generators) > count else found


def spot_checked(found: Findings, d: int, judge: Judge, rng: np.random.Generator) -> Findings:
    """The best generators whose whole group holds.

    Small asymmetries add up: neighbours in a row of slowly changing columns are each alike, and
    together would generate every permutation.
    """

    def passes(kept: np.ndarray) -> bool:
        group = SignedPermutations(np.array(found.generators)[kept])
        tests = (judge(element) for element in group.sample(SPOT_CHECKS, rng))
        failed = next((test for test in tests if test.status == "violated"), None)
        found.refused += [failed] if failed else []
        return not failed

    order = np.argsort([test.asymmetry for test in found.tests])
    if len(order) < 2 or passes(order):
        return found
    low, high = 0, len(order)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if passes(order[:middle]) else (low, middle)
    # If products fail, the generators that remain are near symmetries which passed by luck.
    kept = np.sort([k for k in order[:low] if found.tests[k].asymmetry < found.tests[k].noise])
    generators, tests = [found.generators[k] for k in kept], [found.tests[k] for k in kept]
    return Findings(generators, tests, found.refused, found.complete)


class _Backtracking:
    """Options are pairs of a column and a point that it may take. Each choice strikes some out."""

    def __init__(self, moments: PairMoments) -> None:
        self._moments, self._d, self.steps = moments, len(moments.alike), 0
        self._columns, self._points = np.nonzero(moments.alike)
        # The last level at which each option survives, with all earlier columns left in place.
        self._until = np.minimum(self._columns, self._points % self._d)
        live = np.arange(len(self._columns))
        for level in range(self._d):
            live = live[self._until[live] > level]
            misfit = moments.misfit(level, level, self._columns[live], self._points[live])
            self._until[live[misfit > 1]] = level

    def points(self, level: int) -> np.ndarray:
        points = self._points[(self._columns == level) & (self._until >= level)]
        return points[np.argsort(points % self._d, kind="stable")]

    def proposals(self, level: int, point: int) -> Iterator[np.ndarray]:
        """Different elements that keep the moments, fix the earlier columns, and take ``point``."""
        sources = np.where(np.arange(self._d) < level, np.arange(self._d), -1)
        live, seen = np.flatnonzero(self._until >= level), set()
        allowance, self._shortcuts = self.steps + 4 * self._d + 100, 0
        for found in self._extend(sources, level, point, live, np.zeros(len(live)), allowance):
            if found.tobytes() not in seen:
                seen.add(found.tobytes())
                self._shortcuts = len(seen)
                yield signed(found)

    def _extend(
        self,
        sources: np.ndarray,
        column: int,
        point: int,
        live: np.ndarray,
        costs: np.ndarray,
        allowance: int,
    ) -> Iterator[np.ndarray]:
        self.steps, d, sources = self.steps + 1, self._d, sources.copy()
        sources[column] = point
        # The simplest completion saves a long descent, but must not crowd out the best fits.
        whole = sources.min() >= 0
        if (whole or self._shortcuts < _TRIES / 2) and self._moments.allow(
            closed := _closed(sources)
        ):
            yield closed
        if whole:
            return
        columns, points = self._columns[live], self._points[live]
        misfit = self._moments.misfit(column, point, columns, points)
        kept = (misfit <= 1) & (columns != column) & (points % d != point % d)
        live, columns, points = live[kept], columns[kept], points[kept]
        costs, counts = (costs + misfit)[kept], np.bincount(columns, minlength=d)
        if not counts[sources < 0].all():
            return
        # First the columns that can no longer stay in place, and then those with fewest options.
        stays = np.isin(np.arange(d), columns[columns == points])
        chosen = int(np.where(sources < 0, counts + 2 * d * stays, np.inf).argmin())
        options = np.flatnonzero(columns == chosen)
        for option in options[np.argsort(costs[options])]:
            if self.steps < allowance:
                yield from self._extend(sources, chosen, points[option], live, costs, allowance)


def _closed(sources: np.ndarray) -> np.ndarray:
    """The permutation that moves least, among those that complete a partial one."""
    d, closed = len(sources), sources.copy()
    taken = np.isin(np.arange(d), sources[sources >= 0] % d)
    for start in np.flatnonzero((sources >= 0) & ~taken):
        end, flips = start, 0
        while sources[end] >= 0:
            flips, end = flips + (sources[end] >= d), sources[end] % d
        closed[end] = start + d * (flips % 2)
    return np.where(closed < 0, np.arange(d), closed)
