"""Samples that another library holds, and reads only when their rows are sliced."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from symlift._core.data.streaming import is_dask


class LazyRows:
    """``read(start, stop)`` gives those rows, with a column for each channel."""

    ndim = 2

    def __init__(
        self, read: Callable[[int, int], Any], shape: tuple[int, int], dtype: Any = np.float64
    ) -> None:
        self._read, self.shape, self.dtype = read, shape, np.dtype(dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, step = rows.indices(len(self))
        if stop <= start:
            return np.empty((0, self.shape[1]), self.dtype)
        return np.ascontiguousarray(self._read(start, stop)[::step], self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def with_gaps(values: Any, spans: tuple[tuple[int, int], ...]) -> Any:
    """``values`` with NaN in the rows from each start to its stop, and still unread."""
    if is_dask(values):
        return values + _gaps(spans, 0, values.shape[0])
    dtype = np.result_type(values.dtype, np.float32)
    return LazyRows(partial(_read_with_gaps, values, spans), values.shape, dtype)


def _read_with_gaps(values: Any, spans: tuple[tuple[int, int], ...], start: int, stop: int) -> Any:
    return values[start:stop] + _gaps(spans, start, stop)


def _gaps(spans: tuple[tuple[int, int], ...], start: int, stop: int) -> np.ndarray:
    column = np.zeros((stop - start, 1), np.float32)
    for first, last in spans:
        column[max(first - start, 0) : max(last - start, 0)] = np.nan
    return column
