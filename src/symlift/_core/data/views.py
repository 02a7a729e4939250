"""Views of an array that stays on disk, which read only the rows that are sliced."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from symlift._core.data.streaming import is_dask


class _View:
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        raise NotImplementedError

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


class RowView(_View):
    """Rows of ``array``.

    ``axes`` orders the array's axes: the first counts the rows, and the rest are flattened
    row-major into columns, of which ``columns`` are kept.
    """

    def __init__(self, array: Any, axes: tuple[int, ...], columns: list[int] | None = None) -> None:
        self._array, self._axes, self._columns = array, axes, columns
        self._width = math.prod(array.shape[axis] for axis in axes[1:])
        self.shape = (array.shape[axes[0]], self._width if columns is None else len(columns))
        self.dtype = np.dtype(array.dtype)

    def __getitem__(self, rows: slice) -> np.ndarray:
        index = (slice(None),) * self._axes[0] + (rows,) if self._axes[0] else rows
        block = np.asarray(self._array[index])
        block = block.transpose(self._axes).reshape(-1, self._width)
        return block if self._columns is None else block[:, self._columns]


class _MappedView(_View):
    def __init__(self, array: Any, function: Callable[[Any], np.ndarray], dtype: np.dtype) -> None:
        self._array, self._function = array, function
        self.shape, self.dtype = tuple(array.shape), dtype

    def __getitem__(self, index: Any) -> np.ndarray:
        return np.asarray(self._function(self._array[index]), self.dtype)


def mapped(array: Any, function: Callable[[Any], np.ndarray], dtype: np.dtype) -> Any:
    """``function``, which works cell by cell, applied to each part of ``array`` as it is read."""
    if hasattr(array, "map_blocks"):
        return array.map_blocks(function, meta=np.empty((0,) * array.ndim, dtype))
    return _MappedView(array, function, dtype)


def as_rows(array: Any, axes: tuple[int, ...]) -> Any:
    """``array`` with its axes so ordered and all but the first flattened, without reading it."""
    if is_dask(array):
        array = array.transpose(axes).rechunk({0: "auto", **dict.fromkeys(range(1, len(axes)), -1)})
        return array.reshape(len(array), -1)
    if isinstance(array, np.ndarray):
        if len(axes) <= 2 or array.transpose(axes).flags.c_contiguous:
            return array.transpose(axes).reshape(array.shape[axes[0]], -1)
    elif axes == (0, 1):
        return array
    return RowView(array, axes)


def take_columns(values: Any, columns: list[int]) -> Any:
    """Some columns of a table, without reading or copying it."""
    if columns == list(range(values.shape[1])):
        return values
    if is_dask(values):
        return values[:, columns].rechunk({1: -1})
    if isinstance(values, np.ndarray) and columns == list(range(columns[0], columns[-1] + 1)):
        return values[:, columns[0] : columns[-1] + 1]
    return RowView(values, (0, 1), columns)
