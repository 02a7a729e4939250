"""Choosing a few columns of a least-squares problem, by cross-validation on Gram matrices."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

EXACT = 1e-11
"""A relative squared error that Gram matrices in double precision cannot tell from zero."""

_RIDGE = 1e-13
_INDEPENDENT = 1e-9
_TRIES = 8


@dataclass(frozen=True)
class Folds:
    """For each fold: AᵀA and Aᵀy, with the columns of A, and y, of unit length over all folds."""

    grams: np.ndarray
    overlaps: np.ndarray

    def error(self, chosen: list[int]) -> float:
        """The logarithm of the cross-validated squared error of the chosen columns."""
        grams, overlaps = self.grams[:, *np.ix_(chosen, chosen)], self.overlaps[:, chosen]
        rest = grams.sum(0) - grams + _RIDGE * np.eye(len(chosen))
        weights = np.linalg.solve(rest, (overlaps.sum(0) - overlaps)[..., None])
        explained = weights.mT @ (2 * overlaps[..., None] - grams @ weights)
        return float(np.log(max(1 - explained.sum(), 0) + EXACT))


def select(
    folds: Folds, start: list[int], preference: np.ndarray, margin: float, most: int
) -> tuple[list[int], np.ndarray]:
    """Add columns to ``start``, then drop those not worth ``margin`` in the log error.

    Columns join in the order of what they explain, with ties settled by ``preference``, but only
    if they help on held-out folds: one that fits a single stray sample does not. Returns at most
    ``most`` columns, and their weights.
    """
    gram = folds.grams.sum(0) + _RIDGE * np.eye(len(preference))
    overlap = folds.overlaps.sum(0)
    chosen = list(start)
    error = folds.error(chosen)
    while len(chosen) < most:
        gains = _gains(gram, overlap, chosen) * preference
        for candidate in np.argsort(-gains)[: min(_TRIES, np.count_nonzero(gains))]:
            if (trial := folds.error([*chosen, candidate])) < error - margin / 4:
                chosen, error = [*chosen, int(candidate)], trial
                break
        else:
            break
    while chosen:
        inverse = np.linalg.inv(gram[np.ix_(chosen, chosen)])
        losses = (inverse @ overlap[chosen]) ** 2 / np.diag(inverse)
        for weakest in np.argsort(losses)[:_TRIES]:
            fewer = chosen[:weakest] + chosen[weakest + 1 :]
            if (trial := folds.error(fewer)) < error + margin:
                chosen, error = fewer, trial
                break
        else:
            break
    if not chosen:
        return [], np.zeros(0)
    return chosen, cho_solve(cho_factor(gram[np.ix_(chosen, chosen)]), overlap[chosen])


def _gains(gram: np.ndarray, overlap: np.ndarray, chosen: list[int]) -> np.ndarray:
    """The fall in the squared error that each column would bring if it joined ``chosen``."""
    size = np.diag(gram)
    if chosen:
        lower = np.linalg.cholesky(gram[np.ix_(chosen, chosen)])
        shadow = solve_triangular(lower, np.c_[gram[chosen], overlap[chosen]], lower=True)
        size = size - (shadow[:, :-1] ** 2).sum(0)
        overlap = overlap - shadow[:, -1] @ shadow[:, :-1]
    return np.divide(overlap**2, size, out=np.zeros_like(size), where=size > _INDEPENDENT)
