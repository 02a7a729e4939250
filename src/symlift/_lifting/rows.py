"""Samples that another library holds, and reads only when their rows are sliced."""

from collections.abc import Callable
from typing import Any

import numpy as np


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
