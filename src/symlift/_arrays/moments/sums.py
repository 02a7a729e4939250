"""Sums of products between channels, which add up over rows even where values are missing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

_MOST_DOUBLE = 1024  # channels up to which sums are kept in double precision


@dataclass(frozen=True)
class Moments:
    """The ``mean`` of some rows, and the ``scatter``: their summed products about it.

    ``pair_counts`` is the number of degrees of freedom. If values are missing it is a matrix, and
    ``pair_squares[i, j]`` sums the squares of channel i over the rows that have channel j too.
    """

    mean: np.ndarray
    scatter: np.ndarray
    pair_counts: Any
    pair_squares: np.ndarray | None = None

    @classmethod
    def of(cls, values: np.ndarray, centre: bool = True) -> Self:
        """From rows that are already about a typical value, and that may be overwritten."""
        n, ones = len(values), np.ones(len(values), values.dtype)
        mean = ones @ values / max(n, 1) * centre
        if not np.isnan(mean).any():
            values -= mean
            return cls(mean, values.T @ values, max(n - 1, 0))
        present = (~np.isnan(values)).astype(values.dtype)
        mean, values = centred(values, centre)
        counts = np.maximum(present.T @ present - 1, 0)
        return cls(mean, values.T @ values, counts, np.square(values).T @ present)

    @classmethod
    def pooled(cls, parts: Iterable[Self]) -> Self:
        """The sums within the parts, each about its own mean."""
        mean: Any = 0
        counts: Any = 0
        squares: Any = 0
        scatter: Any = None
        for part in parts:
            if scatter is None:
                dtype = np.float64 if len(part.mean) <= _MOST_DOUBLE else None
                scatter = np.zeros_like(part.scatter, dtype)
            scatter += part.scatter
            mean, counts = mean + part.mean * part.counts, counts + part.pair_counts
            whole = part.pair_squares is None
            squares = squares + (part.scatter.diagonal()[:, None] if whole else part.pair_squares)
        if not np.ndim(counts):
            return cls(mean / max(counts, 1), scatter, counts)
        return cls(mean / np.maximum(counts.diagonal(), 1), scatter, counts, squares)

    @property
    def counts(self) -> Any:
        """The degrees of freedom of each channel."""
        return self.pair_counts if self.pair_squares is None else self.pair_counts.diagonal()

    @property
    def covariance(self) -> np.ndarray:
        if self.pair_squares is None:
            return self.scatter / max(self.pair_counts, 1)
        # Each pair's correlation comes wholly from the rows that the two share. Otherwise sampling
        # noise would swamp the small differences between close neighbours.
        deviations = np.sqrt(self.scatter.diagonal() / np.maximum(self.counts, 1))
        shared = np.sqrt(self.pair_squares)
        factors = np.divide(
            deviations[:, None], shared, out=np.zeros_like(shared), where=shared > 0
        )
        return self.scatter * factors * factors.T

    def take(self, columns: np.ndarray) -> "Moments":
        pairs = np.ix_(columns, columns)
        if self.pair_squares is None:
            return Moments(self.mean[columns], self.scatter[pairs], self.pair_counts)
        parts = (self.scatter, self.pair_counts, self.pair_squares)
        return Moments(self.mean[columns], *(part[pairs] for part in parts))


def centred(values: np.ndarray, centre: bool) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each column's present values, and the rows less it, with 0 for missing ones."""
    gaps = np.isnan(values)
    filled = np.where(gaps, 0, values)
    mean = (centre * filled.sum(axis=0) / np.maximum((~gaps).sum(axis=0), 1)).astype(values.dtype)
    filled -= mean
    filled[gaps] = 0
    return mean, filled
