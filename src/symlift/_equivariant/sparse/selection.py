"""Choosing a few columns of a least-squares problem, working on Gram matrices alone.

A set of columns is scored by log(cross-validated error × (1 + leverage)) + Σ costs. The leverage
is measured on unlabelled probes around and beyond the training samples: a sum of high powers can
fit every sample and still be wild just outside them, which no held-out set is large enough to show.
"""

from typing import NamedTuple

import numpy as np

EXACT = 1e-11
"""A relative squared error that Gram matrices in double precision cannot tell from zero."""

_RIDGE = 1e-13  # outweighs the rounding errors of a unit Gram matrix
_INDEPENDENT = 1e-9  # a column with less of its square left repeats the others
_AT_ONCE = 12  # one column in so many may be dropped in a step
_SHORT, _CHEAPEST, _MOST_EXCHANGED = 16, 120, 5  # bound the exchanges, whose work is their product


class FoldMoments(NamedTuple):
    """AᵀA and Aᵀy for each fold, with y and each column of A of unit length over all folds.

    ``probed`` is AᵀA on the probes, scaled so that tr((AᵀA)⁻¹ · probed) is a row's mean leverage.
    """

    grams: np.ndarray
    overlaps: np.ndarray
    probed: np.ndarray

    def among(self, chosen: list[int]) -> "FoldMoments":
        i, j = np.ix_(chosen, chosen)
        return FoldMoments(self.grams[:, i, j], self.overlaps[:, chosen], self.probed[i, j])


def select(
    moments: FoldMoments, starts: list[list[int]], costs: np.ndarray, most: int, floor: float
) -> tuple[list[int], np.ndarray]:
    """From each start, gather up to ``most`` columns generously, and then thin them.

    A right term often pays only once the others are there, and stand-ins for it go only then.
    Errors below ``floor`` count as equal. Returns the best set of columns, and their weights.
    """
    outcomes = []
    for start in dict.fromkeys(map(tuple, starts)):
        gathered = _gather(moments, start, costs, most, floor)
        score, kept = _thin(moments.among(gathered), costs[gathered], floor)
        outcomes.append((score, [gathered[i] for i in kept]))
    chosen = _simplify(moments, *min(outcomes), costs, floor)
    grams, overlaps, _ = moments.among(chosen)
    return chosen, np.linalg.solve(grams.sum(0) + _RIDGE * np.eye(len(chosen)), overlaps.sum(0))


def _gather(
    moments: FoldMoments, start: tuple[int, ...], costs: np.ndarray, most: int, floor: float
) -> list[int]:
    """Orthogonal least squares: Gram–Schmidt that pivots on the column that scores best."""
    gram, overlap = moments.grams.sum(0), moments.overlaps.sum(0)
    size, reach = np.diag(gram).copy(), np.diag(moments.probed).copy()
    # Row i holds every column's product with the i-th unit vector: on the samples, on the probes.
    shadows, probed = np.zeros((2, max(most, len(start)), len(size)))
    among = np.zeros((len(shadows),) * 2)
    left, leverage = 1.0, 0.0
    chosen: list[int] = []
    for step in range(len(shadows)):
        free = np.where(size > _INDEPENDENT, size, np.inf)
        gains, added = np.minimum(overlap**2 / free, left), np.abs(reach) / free
        if step < len(start):
            j = start[step]
        else:
            worth = np.log((left + floor) / (left - gains + floor)) - costs / 4
            worth -= np.log1p(added / (1 + leverage)) / 2
            if worth[j := int(np.argmax(worth))] <= 0:
                break
        if size[j] <= _INDEPENDENT:
            continue
        i, length, old = len(chosen), size[j] ** 0.5, shadows[:, j].copy()
        shadows[i] = (gram[j] - old @ shadows) / length
        among[i] = among[:, i] = (probed[:, j] - among @ old) / length
        among[i, i] = added[j]
        probed[i] = (moments.probed[j] - old @ probed) / length
        shared = probed[i] - among[i, :i] @ shadows[:i]
        reach += shadows[i] * (shadows[i] * added[j] - 2 * shared)
        overlap = overlap - shadows[i] * overlap[j] / length
        size -= shadows[i] ** 2
        left, leverage = left - gains[j], leverage + added[j]
        chosen.append(j)
    return chosen


def _thin(moments: FoldMoments, costs: np.ndarray, floor: float) -> tuple[float, list[int]]:
    """Drop the least useful columns, and return the best score met on the way, with its set."""
    alive = list(range(len(costs)))
    best, lowest = [], 0.0
    while alive:
        grams, overlaps, probed = moments.among(alive)
        overlaps, ridged = overlaps[..., None], grams.sum(0) + _RIDGE * np.eye(len(alive))
        inverses, whole = np.linalg.inv(ridged - grams), np.linalg.inv(ridged)
        weights = inverses @ (overlaps.sum(0) - overlaps)
        # Entry j of what follows is for the set without column j; the last is for the whole set.
        fewer = weights - inverses * (weights.mT / np.diagonal(inverses, 0, 1, 2)[:, None])
        fewer = np.concatenate([fewer, weights], 2)
        errors = 1 - (fewer * (2 * overlaps - grams @ fewer)).sum((0, 1))
        shares = (whole @ probed * whole).sum(1) / np.diag(whole)
        leverages = (whole * probed).sum() - np.r_[shares, 0]
        scores = np.log((np.abs(errors) + floor) * (1 + np.abs(leverages)))
        scores += costs[alive].sum() - np.r_[costs[alive], 0]
        if scores[-1] < lowest:
            best, lowest = list(alive), scores[-1]
        if best and scores.min() > lowest + 1:
            break
        # A long list has many columns that cost more than they give. They go a few at a time.
        order = np.argsort(scores[:-1], kind="stable")
        for j in sorted(_unrelated(order[scores[order] < scores[-1]], whole) or [order[0]])[::-1]:
            del alive[j]
    return lowest, best


def _simplify(
    moments: FoldMoments, score: float, chosen: list[int], costs: np.ndarray, floor: float
) -> list[int]:
    """In a short sum, exchange related columns for the best pair of cheap ones while that pays.

    Within the noise, three or four wrong powers can imitate two right ones, and no step that adds
    or drops a single column leads from those to these.
    """
    gram, overlap = moments.grams.sum(0), moments.overlaps.sum(0)
    cheap = np.argsort(costs, kind="stable")[:_CHEAPEST]
    while 1 < len(chosen) <= _SHORT:
        likeness = np.abs(gram[np.ix_(chosen, chosen)])
        kin = np.array(chosen)[np.argsort(-likeness, axis=1, kind="stable")]
        rests = {
            tuple(sorted(row[size:].tolist()))
            for row in kin
            for size in range(2, _MOST_EXCHANGED + 1)
        }
        _, trial = min(_with_best_pair(gram, overlap, list(r), cheap, costs, floor) for r in rests)
        new_score, kept = _thin(moments.among(trial), costs[trial], floor)
        if new_score > score - 1e-6:
            break
        score, chosen = new_score, [trial[i] for i in kept]
    return chosen


def _with_best_pair(
    gram: np.ndarray,
    overlap: np.ndarray,
    rest: list[int],
    among: np.ndarray,
    costs: np.ndarray,
    floor: float,
) -> tuple[float, list[int]]:
    """``rest`` and the two columns that add most to it, with a score that ignores the folds."""
    shared = np.c_[gram[rest][:, among], overlap[rest]]
    explained = shared.T @ np.linalg.solve(
        gram[np.ix_(rest, rest)] + _RIDGE * np.eye(len(rest)), shared
    )
    inner = gram[np.ix_(among, among)] - explained[:-1, :-1]
    pull, size = overlap[among] - explained[-1, :-1], np.diag(inner)
    area = np.outer(size, size) - inner**2
    gains = np.outer(pull**2, size) - inner * np.outer(pull, pull)
    apart = area > _INDEPENDENT * np.maximum(np.maximum.outer(size, size), _INDEPENDENT**0.5)
    left = 1 - explained[-1, -1] - (gains + gains.T) / np.where(apart, area, np.inf)
    scores = np.log(np.abs(left) + floor) + np.add.outer(costs[among], costs[among])
    scores[~apart] = np.inf
    pair = among[list(np.unravel_index(np.argmin(scores), scores.shape))]
    return scores.min() + costs[rest].sum(), rest + pair.tolist() * bool(apart.any())


def _unrelated(candidates: np.ndarray, inverse: np.ndarray) -> list[int]:
    """Some of the first candidates, without those that could stand in for an earlier one."""
    chosen = candidates[: len(inverse) // _AT_ONCE]
    sizes = np.sqrt(np.abs(np.diag(inverse)[chosen]))
    related = np.tril(np.abs(inverse[np.ix_(chosen, chosen)]) > 0.3 * np.outer(sizes, sizes), -1)
    return chosen[~related.any(1)].tolist()
