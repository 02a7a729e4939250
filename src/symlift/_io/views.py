"""A table-shaped view of an array that stays on disk."""

import math
from typing import Any

import numpy as np


class RowView:
    """Rows of ``array``, read only when sliced.

    ``axes`` orders the array's axes: the first counts the rows, and the rest are flattened
    row-major into columns, of which ``columns`` are kept.
    """

    ndim = 2

    def __init__(self, array: Any, axes: tuple[int, ...], columns: list[int] | None = None) -> None:
        self._array, self._axes, self._columns = array, axes, columns
        self._width = math.prod(array.shape[axis] for axis in axes[1:])
        self.shape = (array.shape[axes[0]], self._width if columns is None else len(columns))
        self.dtype = np.dtype(array.dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        index = (slice(None),) * self._axes[0] + (rows,) if self._axes[0] else rows
        block = np.asarray(self._array[index])
        block = block.transpose(self._axes).reshape(-1, self._width)
        return block if self._columns is None else block[:, self._columns]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def is_dask(array: Any) -> bool:
    return hasattr(array, "__dask_graph__")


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
