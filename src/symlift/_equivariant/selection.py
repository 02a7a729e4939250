"""Choosing a few columns of a least-squares problem, by cross-validation on Gram matrices."""

import numpy as np

EXACT = 1e-11
"""A relative squared error that Gram matrices in double precision cannot tell from zero."""

_RIDGE = 1e-13
_INDEPENDENT = 1e-9


def select(
    grams: np.ndarray, overlaps: np.ndarray, n_start: int, costs: np.ndarray, most: int
) -> tuple[list[int], np.ndarray]:
    """The columns that minimise log(cross-validated error) + Σ costs, and their weights.

    ``grams`` and ``overlaps`` hold AᵀA and Aᵀy for each fold, with y and each column of A of unit
    length over all folds. Up to ``most`` columns are gathered generously, from the first
    ``n_start`` on, and then thinned: a right term often pays only once the others are there, and
    stand-ins for it go only then. A term that fits one stray sample fails on that sample's fold.
    """
    gram, overlap = grams.sum(0), overlaps.sum(0)
    chosen = _gather(gram, overlap, n_start, costs, most)
    kept = _thin(grams[:, *np.ix_(chosen, chosen)], overlaps[:, chosen], costs[chosen])
    chosen = [chosen[i] for i in kept]
    ridged = gram[np.ix_(chosen, chosen)] + _RIDGE * np.eye(len(chosen))
    return chosen, np.linalg.solve(ridged, overlap[chosen])


def _gather(
    gram: np.ndarray, overlap: np.ndarray, n_start: int, costs: np.ndarray, most: int
) -> list[int]:
    """Orthogonal least squares: a Cholesky factorisation that pivots on what a column explains."""
    size, overlap, left = np.diag(gram).copy(), overlap.copy(), 1.0
    factor = np.zeros((max(most, n_start), len(size)))
    chosen: list[int] = []
    for step in range(len(factor)):
        free = size > _INDEPENDENT
        gains = np.divide(overlap**2, size, out=np.zeros_like(size), where=free)
        j = step
        if step >= n_start:
            worth = np.log((left + EXACT) / (np.maximum(left - gains, 0) + EXACT)) - costs / 4
            if worth[j := int(np.argmax(worth))] <= 0:
                break
        if free[j]:
            factor[step] = (gram[j] - factor[:step, j] @ factor[:step]) / size[j] ** 0.5
            overlap -= factor[step] * overlap[j] / size[j] ** 0.5
            size -= factor[step] ** 2
            left = max(left - gains[j], 0)
            chosen.append(j)
    return chosen


def _thin(grams: np.ndarray, overlaps: np.ndarray, costs: np.ndarray) -> list[int]:
    """Drop columns one by one, and return the best set met on the way."""
    alive = np.arange(len(costs))
    best, lowest = [], 0.0
    while len(alive):
        gram, overlap = grams[:, *np.ix_(alive, alive)], overlaps[:, alive, None]
        inverse = np.linalg.inv(gram.sum(0) - gram + _RIDGE * np.eye(len(alive)))
        weights = inverse @ (overlap.sum(0) - overlap)
        # Column j of `fewer` holds each fold's weights with term j left out; the last keeps all.
        fewer = weights - inverse * (weights.mT / np.diagonal(inverse, 0, 1, 2)[:, None])
        fewer = np.concatenate([fewer, weights], 2)
        errors = 1 - (fewer * (2 * overlap - gram @ fewer)).sum((0, 1))
        scores = np.log(np.abs(errors) + EXACT) + costs[alive].sum() - np.r_[costs[alive], 0]
        if scores[-1] < lowest:
            best, lowest = alive.tolist(), scores[-1]
        if best and scores.min() > lowest + 1:
            break
        alive = np.delete(alive, np.argmin(scores[:-1]))
    return best
