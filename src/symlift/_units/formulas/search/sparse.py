"""Choosing a few of thousands of columns to explain a target.

This is orthogonal least squares (Chen, Billings and Luo, "Orthogonal least squares methods and
their application to non-linear system identification"), widened to a beam search with swaps.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from symlift._units.formulas.search.parts import Candidates
from symlift._units.formulas.solver.least_squares import span

Subset = tuple[int, ...]

_SCREENING_ROWS = 40  # that the gain of a first-order effect counts for
_REFINED = 400  # families whose best member is interpolated
_COEFFICIENT = 3.0  # nats for the number that comes with each column
_WIDTH = 10  # subsets of each size that are extended
_FIRST_WIDTH = 60  # single columns, which are cheap to extend and often look worse than they are
_CHILDREN = 3  # extensions of each
_TIERS = (48, 300)  # counts of the shortest columns, which are searched first


def best_subsets(
    columns: np.ndarray,
    target: np.ndarray,
    lengths: np.ndarray,
    *,
    depth: int,
    keep: int,
    given: np.ndarray | None = None,
) -> list[Subset]:
    """Up to ``keep`` subsets of each size up to ``depth``, by their description length.

    ``columns`` is ``(n, candidates)``, with the nats that each takes to write in ``lengths``. The
    ``given`` columns take part in every fit at no cost. Sizes that explain no more are left out.
    """
    everything = _Beam.of(columns, target, lengths + _COEFFICIENT, given)
    depth = min(depth, len(target) - 2 - (0 if given is None else given.shape[1]))
    scores: list[dict[Subset, float]] = [{} for _ in range(depth)]
    # Among thousands of similar columns, long ones that fit by luck crowd out the right short ones.
    # So the shortest are searched by themselves first.
    tiers = [n for n in _TIERS if 2 * n < len(everything.rows) and depth > 1]
    for count in [*tiers, len(everything.rows)] if len(everything.rows) else []:
        if _search(everything.first(count), scores):
            break
    found, best = [], np.inf
    for of_size in filter(None, scores):
        if min(of_size.values()) < best:
            best = min(of_size.values())
            found += _ranked(of_size)[:keep]
    return [tuple(everything.usable[list(subset)].tolist()) for subset in found]


def _search(beam: "_Beam", scores: list[dict[Subset, float]]) -> bool:
    """Add to the ``scores`` of each size, and say whether a subset leaves nothing to explain."""
    parents: list[Subset] = [()]
    pruned = beam.pruned() if len(beam.rows) <= _TIERS[0] else []
    best, stale = np.inf, 0
    for size, known in enumerate(scores, 1):
        new = beam.extend(parents, _FIRST_WIDTH if size == 1 else _CHILDREN)
        for _ in range(2 * (size > 1)):
            leaders = _ranked(new)[:3]
            new |= beam.extend({s[:i] + s[i + 1 :] for s in leaders for i in range(size)}, 2)
            if _ranked(new)[:1] == leaders[:1]:
                break
        known |= new
        if not (ranked := _ranked(known)):
            break
        if known[ranked[0]] < beam.perfect:
            return True
        stale = 0 if known[ranked[0]] < best else stale + 1
        best = min(best, known[ranked[0]])
        if stale == 2:
            break
        parents = ranked[:_WIDTH] + [subset for subset in pruned if len(subset) == size]
        if size == 1:
            shortest = [(j,) for j in range(min(_FIRST_WIDTH // 2, len(beam.rows)))]
            parents = list({*ranked[: _FIRST_WIDTH // 2], *shortest})
    return False


def _ranked(scores: dict[Subset, float]) -> list[Subset]:
    return sorted(scores, key=scores.__getitem__)


def best_families(
    candidates: Candidates, effect: np.ndarray, target: np.ndarray, given: np.ndarray, keep: int
) -> list[tuple[int, float]]:
    """The best member of each of the best families, and its coefficient.

    Each candidate is multiplied by ``effect``, row by row, and fitted beside the ``given`` columns.
    """
    if not (len(candidates) and np.isfinite(effect @ effect + target @ target) and effect.any()):
        return []
    size, basis = np.abs(effect).max(), span(given)
    effect, target = effect / size, target - basis @ (basis.T @ target)
    overlaps = candidates.values @ (effect[:, None] * np.column_stack([target, basis]))
    whole = candidates.squares @ effect**2
    new = whole - np.einsum("ij,ij->i", overlaps[:, 1:], overlaps[:, 1:])
    coefficients = overlaps[:, 0] / np.where(new > 1e-10 * whole + 1e-280, new, np.inf)
    gains, total = coefficients * overlaps[:, 0], target @ target

    def scores(gain: np.ndarray, nats: np.ndarray) -> np.ndarray:
        # First-order effects miss by more than the noise, so no gain counts for all the rows.
        left = np.maximum(total - gain, 1e-12 * total)
        return 0.5 * min(len(target), _SCREENING_ROWS) * np.log(left) + nats

    members = _leading_members(gains, candidates.family_starts)
    members = members[coefficients[members[:, 0]] != 0]
    first = members[:, 0]
    members = members[np.argsort(scores(gains[first], candidates.lengths[first]))[:_REFINED]]
    # The best member lies between the points of the grid, and so nearly in the span of the nearest.
    first, used = members[:, 0], np.arange(3) <= candidates.n_fitted[members[:, :1]]
    columns = candidates.values[members] * effect - overlaps[members, 1:] @ basis.T
    columns *= (used / np.sqrt(whole[members] + 1e-280))[..., None]
    pulls = columns @ target
    steps = np.linalg.solve(columns @ columns.mT + 1e-12 * np.eye(3), pulls[..., None])[..., 0]
    order = np.argsort(scores(np.vecdot(steps, pulls), candidates.lengths[first]), kind="stable")
    return [(int(j), float(coefficients[j] / size)) for j in first[order[:keep]]]


def _leading_members(gains: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The three members of each family that gain most, repeated if it has fewer."""
    gains, counts, found = np.nan_to_num(gains), np.diff(starts, append=len(gains)), []
    for _ in range(3):
        tops = np.flatnonzero(gains == np.repeat(np.maximum.reduceat(gains, starts), counts))
        found.append(tops[tops.searchsorted(starts)])
        gains[found[-1]] = -1
    return np.column_stack(found)


@dataclass(frozen=True)
class _Beam:
    """The distinct, finite columns at unit length, less the given ones; the shortest first."""

    rows: np.ndarray  # (candidates, n)
    usable: np.ndarray  # where each was among the columns
    lengths: np.ndarray
    target: np.ndarray
    floor: float  # the sum of squares that rounding leaves

    @classmethod
    def of(
        cls, columns: np.ndarray, target: np.ndarray, lengths: np.ndarray, given: np.ndarray | None
    ) -> "_Beam":
        before, floor = np.linalg.norm(columns, axis=0), 1e-15 * (target @ target) + 1e-300
        if given is not None:
            basis = span(given)
            columns, target = (v - basis @ (basis.T @ v) for v in (columns, target))
        sizes = np.linalg.norm(columns, axis=0)
        order = np.argsort(lengths, kind="stable")
        order = order[(np.isfinite(sizes) & (sizes > 1e-6 * before))[order]]
        probe = np.sin(np.arange(len(target)) ** 2.0 + 1)
        marks = np.abs((probe @ columns)[order] / sizes[order]).round(10)
        usable = order[np.sort(np.unique(marks, return_index=True)[1])]
        rows = np.ascontiguousarray((columns[:, usable] / sizes[usable]).T)
        return cls(rows, usable, lengths[usable], target, floor)

    @property
    def perfect(self) -> float:
        return 0.5 * len(self.target) * np.log(100 * self.floor)

    def first(self, count: int) -> "_Beam":
        return replace(self, rows=self.rows[:count], lengths=self.lengths[:count])

    def pruned(self) -> list[Subset]:
        """A subset of each size by backward elimination, which keeps terms that help together."""
        kept = np.arange(min(len(self.rows), len(self.target) // 2))
        gram, overlaps, found = self.rows @ self.rows.T, self.rows @ self.target, []
        while len(kept) > 1:
            inverse = np.linalg.inv(gram[np.ix_(kept, kept)] + 1e-11 * np.eye(len(kept)))
            kept = np.delete(kept, np.argmin((inverse @ overlaps[kept]) ** 2 / inverse.diagonal()))
            found.append(tuple(kept.tolist()))
        return found

    def extend(self, parents: Iterable[Subset], count: int) -> dict[Subset, float]:
        """The ``count`` best additions to each subset, with their description lengths."""
        if not (parents := sorted(parents)):
            return {}
        chosen = np.array(parents, int)
        (width, size), n = chosen.shape, len(self.target)
        bases = np.linalg.qr(self.rows[chosen].transpose(0, 2, 1))[0].transpose(0, 2, 1)
        residuals = self.target - np.einsum("wk,wkn->wn", bases @ self.target, bases)
        overlaps = (bases.reshape(-1, n) @ self.rows.T).reshape(width, size, len(self.rows))
        new = 1 - np.einsum("wkc,wkc->wc", overlaps, overlaps)
        gains = (residuals @ self.rows.T) ** 2 / np.where(new > 1e-10, new, np.inf)
        left = np.maximum((residuals**2).sum(axis=1)[:, None] - gains, self.floor)
        scores = 0.5 * n * np.log(left) + self.lengths + self.lengths[chosen].sum(axis=1)[:, None]
        scores[new <= 1e-10] = np.inf
        tops = np.argpartition(scores, min(count, len(self.rows)) - 1, axis=1)[:, :count]
        return {
            tuple(sorted([*parent, j])): float(row[j])
            for parent, top, row in zip(chosen.tolist(), tops.tolist(), scores, strict=True)
            for j in top
            if row[j] < np.inf
        }
