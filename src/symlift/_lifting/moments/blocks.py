"""The second moments of the training and the held-out samples.

The rows are cut into contiguous blocks and every fourth block is held out of the fit. Blocks, not
rows, are the unit of all sampling noise, so rows that follow each other in time count for no more
than they are worth.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from symlift._core.errors import InputError
from symlift._core.progress import progress
from symlift._core.streaming import Span, finite_then, map_rows, require_finite, spans

N_BLOCKS = 32
MOST_CACHED = 1024  # features up to which each block's covariance is kept


class Samples:
    """An ``(n_samples, n_features)`` array that need not fit in memory.

    With ``magnitudes``, moments are those of each value's distance from its channel's typical one.
    """

    def __init__(
        self, X: Any, names: Sequence[str] | None, verbose: bool, magnitudes: bool = False
    ) -> None:
        self.X, self.names, self.verbose, self.magnitudes = X, names, verbose, magnitudes
        self.n_samples, self.n_features = X.shape
        n_blocks = int(np.clip(self.n_samples // 4, 4, N_BLOCKS))
        edges = np.linspace(0, self.n_samples, n_blocks + 1).astype(int).tolist()
        self.blocks: list[Span] = list(pairwise(edges))
        self.held_out = list(range(2, n_blocks, 4))
        self.training = [block for block in range(n_blocks) if block not in self.held_out]

        head = np.asarray(X[: min(self.n_samples, 512)])
        require_finite(head, 0, names)
        self._head = head.astype(np.float64)
        spread = np.ptp(self._head, axis=0)
        extreme = ((spread > 1e9) | ((spread > 0) & (spread < 1e-9))).any()
        self.dtype = np.dtype(np.float64) if extreme else np.result_type(X.dtype, np.float32)
        # Moments are taken about a typical value, so that a large offset costs no precision.
        self.origin = np.median(self._head[::8], axis=0).astype(self.dtype)
        self._cache: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def sizes(self, blocks: Sequence[int]) -> list[int]:
        return [self.blocks[block][1] - self.blocks[block][0] for block in blocks]

    def count(self, blocks: Sequence[int]) -> int:
        return sum(self.sizes(blocks))

    def memory(self) -> np.ndarray:
        """Each feature's correlation with its value one row earlier."""
        head = self._head - self._head.mean(axis=0)
        power = (head**2).sum(axis=0)
        return (head[1:] * head[:-1]).sum(axis=0) / np.where(power > 0, power, 1)

    def covariance(self, blocks: Sequence[int]) -> np.ndarray:
        """The covariance within ``blocks``, each taken about its own mean."""
        total = np.zeros((self.n_features,) * 2, np.float64 if self._caches else self.dtype)
        for block in progress(blocks, "Reading samples", self.verbose):
            total += self._scatter(block, None)[1]
        total /= self.count(blocks) - len(blocks)
        return total

    def held_out_moments(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each held-out block's mean ``(b, k)`` and covariance ``(b, k, k)`` of some columns."""
        means, scatters = zip(*(self._scatter(b, columns) for b in self.held_out), strict=True)
        sizes = np.array(self.sizes(self.held_out)) - 1
        return np.stack(means), np.stack(scatters) / sizes[:, None, None]

    def gather(self, blocks: Sequence[int], columns: np.ndarray, most: int) -> list[np.ndarray]:
        """Load some columns of each block, from at most ``most`` rows in all."""
        share = max(2, most // len(blocks))
        work = partial(finite_then, partial(np.take, indices=columns, axis=1), self.names)
        loaded = []
        for start, stop in (self.blocks[block] for block in blocks):
            pieces = spans(start, min(stop, start + share), self.n_features)
            loaded.append(np.concatenate(list(map_rows(work, self.X, pieces)), dtype=self.dtype))
        return loaded

    @property
    def _caches(self) -> bool:
        return self.n_features <= MOST_CACHED

    def _scatter(self, block: int, columns: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """A block's mean, and its summed outer products about that mean."""
        if not self._caches:
            return self._read(block, columns)
        if block not in self._cache:
            self._cache[block] = self._read(block, None)
        mean, scatter = self._cache[block]
        if columns is None:
            return mean, scatter
        return mean[columns], scatter.take(columns, axis=0).take(columns, axis=1)

    def _read(self, block: int, columns: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        start, stop = self.blocks[block]
        origin = self.origin if columns is None else self.origin[columns]
        work = partial(_sums, columns, origin, self.magnitudes, self.names)
        parts = map_rows(work, self.X, spans(start, stop, self.n_features))
        total, scatter = next(parts)
        for part in parts:
            total += part[0]
            scatter += part[1]
        mean = total / (stop - start)
        for row in range(0, len(mean), MOST_CACHED):
            rows = slice(row, row + MOST_CACHED)
            scatter[rows] -= np.outer(mean[rows], total)
        return (mean if self.magnitudes else mean + origin), scatter


def _sums(
    columns: np.ndarray | None,
    origin: np.ndarray,
    magnitudes: bool,
    names: Sequence[str] | None,
    rows: np.ndarray,
    first_row: int,
) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(invalid="ignore", over="ignore"):
        centred = (rows if columns is None else rows.take(columns, axis=1)) - origin
        if magnitudes:
            np.abs(centred, out=centred)
        products = centred.T @ centred
    overflowed = ~np.isfinite(products.diagonal())
    if overflowed.any():
        require_finite(rows, first_row, names)
        column = overflowed.argmax() if columns is None else columns[overflowed.argmax()]
        raise InputError(
            f"Column {column} holds values too large to square, in rows {first_row} to "
            f"{first_row + len(rows) - 1}. Rescale it, or remove values that mark missing data."
        )
    return np.ones(len(rows), centred.dtype) @ centred, products
