"""From the cells of an array or a frame to real numbers, or to an error that names the cell."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from symlift._core.errors import InputError

# Runs of nines, with or without decimals; the null of well logs; the ends of 16-bit integers.
_NINES = [float("9" * n + end) for n in range(2, 8) for end in ("", ".9", ".99", ".999")]
_CODES = np.array([*np.negative(_NINES), *(x for x in _NINES if x > 9000), -999.25, -32768, -32767])


class NotNumberError(InputError, TypeError):
    """A cell that holds no number. scikit-learn's contract asks for a ``TypeError``."""

    column: Hashable = None


def is_quantity(values: Any) -> bool:
    return hasattr(type(values), "magnitude") and hasattr(type(values), "units")


def filled(array: np.ndarray) -> np.ndarray:
    """A masked array with NaN in its masked cells."""
    if not np.ma.isMaskedArray(array):
        return array
    if not np.ma.is_masked(array):
        return np.ma.getdata(array)
    dtype = np.result_type(array, np.float32) if array.dtype.kind in "biufc" else np.dtype(object)
    return np.ma.filled(array.astype(dtype), np.nan)


def placeholders(column: np.ndarray) -> np.ndarray:
    """Which cells of one column hold a code for "not measured", such as −999, and no measurement.

    Such a code counts where it is the column's only negative value, or lies ten times as far from
    zero as all others do. Give the numbers as the user wrote them, before any change of unit.
    """
    if not (np.abs(column) >= np.abs(_CODES).min()).any():  # the usual case, and a quick test
        return np.zeros(column.shape, bool)
    coded = np.isin(column, _CODES.astype(column.dtype) if column.dtype.kind == "f" else _CODES)
    if not coded.any() or not len(others := column[~coded & np.isfinite(column)]):
        return np.zeros(column.shape, bool)
    mirrored = np.isin(-column.astype(float), column)  # as in a sweep over -99, 0 and 99
    lone = (column < 0) & (others.min() >= 0) & ~mirrored
    far = (np.abs(column.astype(float)) > 10 * np.abs(others).max()) & (np.ptp(others) > 0)
    return coded & (lone | far)


def check_measured(column: Any, name: Hashable) -> None:
    """Refuse the ``placeholders`` in one input of a model, by their rows."""
    column = np.asarray(column)
    if column.dtype.kind in "iuf" and column.ndim == 1 and (coded := placeholders(column)).any():
        rows = np.flatnonzero(coded)
        listed = ", ".join(map(str, rows[:12])) + ", …" * (len(rows) > 12)
        raise InputError(
            f"Column {name!r} holds {column[rows[0]]:g}, which stands for a missing value, in "
            f"row{'s' * (len(rows) > 1)} {listed} (counting from 0). Correct or drop such rows."
        )


def split_unit(values: Any, name: Hashable) -> tuple[Any, str | None]:
    """The magnitude and unit of a Pint quantity, or of a list or series of them."""
    if isinstance(values, pd.Series):
        values = getattr(values.array, "quantity", values)  # a pint-pandas column
    if isinstance(values, list | tuple) and values and isinstance(values[0], list | tuple):
        cell = next(filter(is_quantity, values[0]), None)
        if cell is not None:  # rows of single quantities
            rows = (split_unit([cell, *row], name)[0][1:] for row in values)
            return list(rows), format(cell.units, "D") or "1"
    if isinstance(values, list | tuple | pd.Series) and is_quantity(next(iter(values), None)):
        unit = next(iter(values)).units
        try:
            return [item.m_as(unit) for item in values], format(unit, "D") or "1"
        except (AttributeError, TypeError) as error:
            raise InputError(f"{name} mixes dimensions: {error}") from error
    if is_quantity(values):
        return values.magnitude, format(values.units, "D") or "1"
    return values, None


def real_numbers(values: Any, name: str) -> np.ndarray:
    """An array, series or nested list as booleans, integers or floats."""
    if isinstance(values, pd.Series):
        return _column(values, name)
    try:
        is_masked = isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values))
        array = filled(np.ma.asarray(values) if is_masked else np.asanyarray(values))
    except ValueError as error:
        raise InputError(f"{name} must be a regular array of numbers ({error}).") from error
    if array.dtype.kind in "biuf":
        return np.asarray(array)
    if array.ndim != 2:
        return _column(pd.Series(array.ravel()), name).reshape(array.shape)
    return frame_numbers(pd.DataFrame(array), name)[0]


def frame_numbers(
    frame: pd.DataFrame | Mapping[Any, Any], name: str
) -> tuple[np.ndarray, list[str | None] | None]:
    """The columns side by side, and their units if any of them is a quantity."""
    if isinstance(frame, pd.DataFrame) and all(map(_is_plain, frame.dtypes)):
        return frame.to_numpy(np.result_type(*set(frame.dtypes) or [float])), None
    columns, units = [], []
    for label, cells in frame.items():
        cells, unit = split_unit(cells, place := f"Column {label!r}")
        try:
            columns.append(real_numbers(cells, place))
        except NotNumberError as error:
            error.column = label
            raise
        units.append(unit)
    shapes = {column.shape for column in columns}
    if len(shapes) != 1 or columns[0].ndim != 1:
        raise InputError(f"The columns of {name} must be of one length; got shapes {list(shapes)}.")
    return np.column_stack(columns), units if any(units) else None


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _column(cells: pd.Series, place: str) -> np.ndarray:
    kind = cells.dtype.kind
    if _is_plain(cells.dtype):
        return cells.to_numpy()
    if kind == "c":
        raise InputError(
            f"Complex data not supported: {place} must hold real numbers. Give the real and "
            "imaginary parts as separate columns."
        )
    if kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan)
    if kind in "mM" and not len(cells):
        raise NotNumberError(f"{place} holds dates or times. Drop it, or convert it to numbers.")
    items = cells.astype(object).where(cells.notna(), np.nan).to_numpy()
    try:
        return items.astype(np.float64)
    except (TypeError, ValueError) as error:
        row = next(i for i, item in enumerate(items) if not _is_number(item))
        cause = f" ({error})" if isinstance(error, TypeError) and kind not in "mM" else ""
        raise NotNumberError(
            f"{place} holds {items[row]!r:.60} at row {row}, counting from 0, which is not a "
            f"number{cause}. Correct it, or drop the column."
        ) from error


def _is_number(item: Any) -> bool:
    try:
        float(item)
    except (TypeError, ValueError):
        return False
    return True
