"""Working through an array a few rows at a time, whether it is in memory, on disk or in Dask."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from symlift._core.errors import InputError
from symlift._core.progress import progress

T = TypeVar("T")
Span = tuple[int, int]

_PIECE = 2**22  # numbers read at once
_TASKS = 64  # pieces handed to Dask at once
_RETURNED = 2**26  # numbers that Dask hands back at once


class NotFiniteError(InputError):
    """NaN or infinity among the samples. ``cell`` is its row and column, and the value."""

    cell: tuple[int, int, float]


def spans(start: int, stop: int, n_features: int) -> list[Span]:
    """Cut a range of rows into pieces that are small in memory and large enough for BLAS."""
    size = max(2048, _PIECE // n_features)
    return [(row, min(row + size, stop)) for row in range(start, stop, size)]


def map_rows(work: Callable[[np.ndarray, int], T], X: Any, pieces: Sequence[Span]) -> Iterator[T]:
    """``work(rows, first_row)`` for each piece in order; on Dask's workers for a Dask array."""
    if is_dask(X):
        import dask

        # A piece gives back at most its own rows, or one sum of products.
        longest = max((stop - start for start, stop in pieces), default=0)
        batch = max(1, min(_TASKS, _RETURNED // (max(longest, X.shape[1]) * X.shape[1])))
        for first in range(0, len(pieces), batch):
            tasks = [dask.delayed(work)(X[a:b], a) for a, b in pieces[first : first + batch]]
            yield from dask.compute(*tasks)
        return
    for start, stop in pieces:
        yield work(np.asarray(X[start:stop]), start)
        release(X)


def apply_rows(
    work: Callable[[np.ndarray], np.ndarray],
    X: Any,
    width: int,
    out: Any,
    names: Sequence[str] | None,
    verbose: bool,
    allow_missing: bool = False,
) -> Any:
    """Map finite rows to rows of ``width`` columns: into ``out``, a new array, or a Dask array."""
    dtype = work(np.zeros((1, X.shape[1]), X.dtype)).dtype
    if out is None and is_dask(X):
        X, located = (
            X.rechunk({1: -1}),
            partial(_located, partial(finite_then, work, names, allow_missing=allow_missing)),
        )
        return X.map_blocks(located, dtype=dtype, chunks=(X.chunks[0], width))
    if out is None:
        out = np.empty((X.shape[0], width), dtype)
    elif out.shape != (X.shape[0], width):
        raise InputError(f"out must have shape {(X.shape[0], width)}; got {out.shape}.")
    blocks = stream_rows(work, X, names, verbose, allow_missing)
    for (start, stop), rows in zip(spans(0, *X.shape), blocks, strict=True):
        out[start:stop] = rows
        release(out)
    return out


def stream_rows(
    work: Callable[[np.ndarray], np.ndarray],
    X: Any,
    names: Sequence[str] | None,
    verbose: bool,
    allow_missing: bool = False,
) -> Iterator[np.ndarray]:
    """``work`` on one piece of finite rows after another."""
    pieces = spans(0, *X.shape)
    results = map_rows(partial(finite_then, work, names, allow_missing=allow_missing), X, pieces)
    for _, rows in zip(progress(pieces, "Lifting", verbose), results, strict=True):
        yield rows


def finite_then(
    work: Callable, names: Any, rows: np.ndarray, first_row: int, allow_missing: bool = False
) -> np.ndarray:
    require_finite(rows, first_row, names, allow_missing)
    return work(rows)


def _located(work: Callable, rows: np.ndarray, block_info: Any = None) -> np.ndarray:
    return work(rows, block_info[0]["array-location"][0][0] if block_info else 0)


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def release(X: Any) -> None:
    """Give back the pages of a memory map, which would otherwise all end up resident."""
    if isinstance(X, np.memmap) and X.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
        base: Any = X
        while isinstance(base, np.ndarray):
            base = base.base
        if isinstance(base, mmap.mmap):
            base.madvise(mmap.MADV_DONTNEED)


def require_finite(
    rows: np.ndarray, first_row: int, names: Sequence[str] | None, allow_missing: bool = False
) -> None:
    bad = np.isinf(rows) if allow_missing else ~np.isfinite(rows)
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        kind = "NaN (a missing value)" if np.isnan(rows[row, column]) else "infinity"
        name = "" if names is None else f" ({names[column]!r})"
        error = NotFiniteError(
            f"The data hold {kind} at row {first_row + row}, column {column}{name}, counting "
            "from 0. Fill that value in, or drop its row or column."
        )
        error.cell = (first_row + int(row), int(column), float(rows[row, column]))
        raise error
