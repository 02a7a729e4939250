"""A table of numbers and words, split into rows that propose and rows that confirm."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

_MOST_ROWS = 20_000  # by then, sampling noise is well below the default tolerance
_MOST_WORDS = 16  # in one column; the rarer ones share an indicator
_QUANTILES = 255  # knots, which give ranks finer than their sampling noise


@dataclass(frozen=True)
class Rows:
    """Words are numbered from 0, by one list for all columns. ``Y`` has variance 1 in all."""

    X: np.ndarray
    words: np.ndarray
    """A mask of the columns that hold words."""
    Y: np.ndarray | None
    groups: np.ndarray
    """A number for each row, which rows that are not independent share."""

    def take(self, rows: np.ndarray) -> "Rows":
        Y = None if self.Y is None else self.Y[rows]
        return Rows(self.X[rows], self.words, Y, self.groups[rows])

    def viewed(self, X: np.ndarray) -> "Rows":
        """The same rows in other coordinates."""
        return replace(self, X=X, words=np.zeros(X.shape[1], bool))

    def with_labels(self) -> "Rows":
        """The leading component of the labels as one more column."""
        X = np.c_[self.X, np.asarray(self.Y)[:, 0]]
        return Rows(X, np.append(self.words, False), None, self.groups)

    def split(self, rng: np.random.Generator) -> tuple["Rows", "Rows"]:
        """Two halves in random order, which share no group."""
        order = rng.permutation(len(self.X))[:_MOST_ROWS]
        side = rng.permutation(self.groups.max() + 1)[self.groups[order]] % 2
        return self.take(order[side == 0]), self.take(order[side == 1])

    @cached_property
    def effective_size(self) -> float:
        """The number of independent rows that would give a column's mean as precisely (Kish)."""
        scores = self.normal_scores(self.X)
        sums = np.zeros((self.groups.max() + 1, self.X.shape[1]))
        np.add.at(sums, self.groups, scores - scores.mean(0))
        effect = (sums**2).sum(0) / (scores.var(0) * len(scores) + 1e-12)
        return float(len(scores) / max(np.quantile(effect, 0.9), 1))

    def normal_scores(self, X: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """Each value's rank among these rows, as a normal deviate, which tames heavy tails."""
        columns = np.arange(X.shape[1]) if columns is None else columns
        deviates = ndtri((np.arange(2 * _QUANTILES + 1) + 1) / (2 * _QUANTILES + 2))
        scores = np.empty((len(columns), len(X)), np.float32)
        for out, j in zip(scores, columns, strict=True):
            knots, values = self._quantiles[j], np.ascontiguousarray(X[:, j])
            below = knots.searchsorted(values)
            ranks, tied = 2 * below, knots.take(below, mode="clip") == values
            ranks[tied] = below[tied] + knots.searchsorted(values[tied], "right")
            out[:] = deviates[ranks]
        return scores.T

    def standardised(self, X: np.ndarray) -> np.ndarray:
        """Numbers in units of their spread, with far outliers clipped, and words as indicators."""
        low, centre, high = self._quantiles[~self.words][:, [5, _QUANTILES // 2, -6]].T
        numbers = (X[:, ~self.words] - centre) / np.where(high > low, (high - low) / 4, 1)
        indicators = [X[:, [j]] == common for j, common in self._common_words.items()]
        return np.hstack([numbers.clip(-20, 20), *indicators], dtype=np.float32)

    @cached_property
    def _quantiles(self) -> np.ndarray:
        places = ((np.arange(_QUANTILES) + 0.5) * len(self.X) / _QUANTILES).astype(int)
        return np.ascontiguousarray(np.sort(self.X, axis=0)[places].T)

    @cached_property
    def _common_words(self) -> dict[int, np.ndarray]:
        counts = {int(j): np.bincount(self.X[:, j].astype(int)) for j in np.flatnonzero(self.words)}
        return {
            j: np.argsort(-each)[: min(_MOST_WORDS, (each > 0).sum())] for j, each in counts.items()
        }
