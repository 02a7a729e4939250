"""The second moments of the training and the held-out samples.

The rows are cut into contiguous blocks and every fourth block is held out of the fit. Blocks, not
rows, are the unit of all sampling noise, so rows that follow each other in time count for no more
than they are worth. Each block is centred on its own mean, which removes slow drift.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from symlift._arrays.moments.cleaning import Cleaning, canonical_order
from symlift._arrays.moments.sums import Moments, centred
from symlift._arrays.moments.views import PLAIN, View
from symlift._core.data.streaming import Span, finite_then, map_rows, require_finite, spans
from symlift._core.errors import InputError
from symlift._core.progress import progress

N_BLOCKS = 32  # a quarter are held out, and eight give a usable jackknife
MOST_CACHED = 1024  # features up to which each block's plain moments are kept
_MOST_CACHED_VIEWS = 512  # the same for each of four views, in the same memory
_MOST_READ = 2**26  # values read for a view, where every row need not be
_PROBED = 2**19  # values from which the cleaning is learned


class Samples:
    """An ``(n_samples, n_features)`` array that need not fit in memory.

    A ``raw`` recording may hold NaN, and if it is very long, only the first rows of each block are
    read. Otherwise every row enters the plain moments, and must be finite. If
    ``canonical``, feature i is column ``order[i]``, in an order that the values alone decide, so
    that a search takes the same course however the columns were stored.
    """

    def __init__(
        self,
        X: Any,
        names: Sequence[str] | None,
        verbose: bool,
        raw: bool = False,
        bad: Sequence[int] = (),
        rate: float | None = None,
        canonical: bool = False,
    ) -> None:
        self.rate = rate  # rows a second, if known
        self.X, self.names, self.verbose, self.raw, self.bad = X, names, verbose, raw, bad
        self.n_samples, self.n_features = X.shape
        n_blocks = int(np.clip(self.n_samples // 4, 4, N_BLOCKS))
        edges = np.linspace(0, self.n_samples, n_blocks + 1).astype(int).tolist()
        self.blocks: list[Span] = list(pairwise(edges))
        self.held_out = list(range(2, n_blocks, 4))
        self.training = [block for block in range(n_blocks) if block not in self.held_out]
        stretches, self.order = self._stretches(), np.arange(self.n_features)
        if canonical:
            self.order = canonical_order(np.concatenate(stretches))
            self.bad = np.argsort(self.order)[list(bad)].tolist()
            stretches = [rows.take(self.order, axis=1) for rows in stretches]
        cleaning = Cleaning.learn(stretches, np.result_type(X.dtype, np.float32))
        self.cleaning = replace(cleaning, order=self.order) if canonical else cleaning
        self.dtype = self.cleaning.origin.dtype
        self.artefacts: set[int] = set()  # the rows read so far that were scaled down
        self._cache: dict[tuple[View, int], Moments] = {}

    def with_hum(self) -> Self:
        """The same samples, for a signal whose spectral lines are all there is to it."""
        other = copy.copy(self)
        other.cleaning, other._cache = self.cleaning.with_hum(), {}
        return other

    def sizes(self, blocks: Sequence[int], view: View = PLAIN) -> list[int]:
        """How many rows of each block are read."""
        return [stop - start for start, stop in (self._span(block, view) for block in blocks)]

    def count(self, blocks: Sequence[int]) -> int:
        return sum(self.sizes(blocks))

    def covariance(
        self, blocks: Sequence[int], view: View = PLAIN, columns: np.ndarray | None = None
    ) -> np.ndarray:
        """The covariance within ``blocks``, each taken about its own mean."""
        steps = progress(blocks, "Reading samples", self.verbose)
        return Moments.pooled(self.moments(block, view, columns) for block in steps).covariance

    def moments(self, block: int, view: View = PLAIN, columns: np.ndarray | None = None) -> Moments:
        """One block's moments. Means are about the cleaning's origin."""
        if self.n_features > (_MOST_CACHED_VIEWS if view.directions else MOST_CACHED):
            return self.read(self._span(block, view), view, columns)
        if (view, block) not in self._cache:
            self._cache[view, block] = self.read(self._span(block, view), view)
        whole = self._cache[view, block]
        return whole if columns is None else whole.take(columns)

    def read(self, span: Span, view: View, columns: np.ndarray | None = None) -> Moments:
        """The moments of any range of rows."""
        work = partial(_piece, self.cleaning, view, columns, self.raw, self.names)
        pieces = spans(*span, self.n_features)

        def parts() -> Iterable[Moments]:
            for moments, artefacts in map_rows(work, self.X, pieces):
                self.artefacts.update(artefacts.tolist())
                yield moments

        if len(pieces) == 1:
            return list(parts())[0]  # noqa: RUF015, the reader must finish to release its pages
        return Moments.pooled(parts())

    def gather(self, blocks: Sequence[int], columns: np.ndarray, most: int) -> list[np.ndarray]:
        """Load some columns of each block, as recorded, from at most ``most`` rows in all."""
        share = max(2, most // len(blocks))
        work = partial(finite_then, partial(np.take, indices=columns, axis=1), self.names)
        loaded = []
        for start, stop in (self.blocks[block] for block in blocks):
            pieces = spans(start, min(stop, start + share), self.n_features)
            loaded.append(np.concatenate(list(map_rows(work, self.X, pieces)), dtype=self.dtype))
        return loaded

    def _span(self, block: int, view: View) -> Span:
        start, stop = self.blocks[block]
        if self.raw or view.directions:
            stop = min(stop, start + max(2048, _MOST_READ // N_BLOCKS // self.n_features))
        return start, stop

    def _stretches(self) -> list[np.ndarray]:
        """Equally long runs of training rows from across the recording."""
        runs = [(b + 1, b + 3) for b in self.held_out if b + 3 < len(self.blocks)] or [(0, 1)]
        bounds = [(self.blocks[first][0], self.blocks[last][1]) for first, last in runs]
        length = int(np.clip(_PROBED // len(runs) // self.n_features, 64, 512))
        length = min(length, *(stop - start for start, stop in bounds))
        work = partial(_checked, self.raw, self.names)
        return list(map_rows(work, self.X, [(start, start + length) for start, _ in bounds]))


def _checked(raw: bool, names: Sequence[str] | None, rows: np.ndarray, first: int) -> np.ndarray:
    require_finite(rows, first, names, allow_missing=raw)
    return np.array(rows)


def _piece(
    cleaning: Cleaning,
    view: View,
    columns: np.ndarray | None,
    raw: bool,
    names: Sequence[str] | None,
    rows: np.ndarray,
    first_row: int,
) -> tuple[Moments, np.ndarray]:
    """The moments of a piece of rows, and the numbers of those rows that are artefacts."""
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        values, artefacts = cleaning.apply(rows, columns)
        values = view.filter(values)
        if view.directions:
            scale = cleaning.scale if columns is None else cleaning.scale[columns]
            values /= scale.astype(values.dtype)
            mean, filled = centred(values, centre=not view.order)
            values -= mean
            values /= np.sqrt(np.einsum("ni,ni->n", filled, filled))[:, None] + 1e-20
        moments = Moments.of(values, centre=not view.directions)
    overflowed = ~np.isfinite(moments.scatter.diagonal())
    if overflowed.any() or moments.pair_squares is not None:
        require_finite(rows, first_row, names, allow_missing=raw)
    if overflowed.any():
        column = overflowed.argmax() if columns is None else columns[overflowed.argmax()]
        column = column if cleaning.order is None else cleaning.order[column]
        raise InputError(
            f"Column {column} holds values too large to square, in rows {first_row} to "
            f"{first_row + len(rows) - 1}. Rescale it, or remove values that mark missing data."
        )
    return moments, first_row + artefacts
