"""The one way in for data held in Python: frames, labelled, masked and sparse arrays, quantities.

``check_rows`` gives an estimator its samples, ``as_array`` takes any other numbers, and ``native``
is for code that reads columns one by one.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as narwhals
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from symlift._core.data.numeric import (
    check_measured,
    filled,
    frame_numbers,
    is_quantity,
    real_numbers,
    split_unit,
)
from symlift._core.data.packing import packing, unpacked
from symlift._core.data.streaming import is_dask
from symlift._core.data.views import mapped, take_columns
from symlift._core.errors import InputError


@dataclass(frozen=True)
class NamedRows:
    """Samples that may stay on disk, with the names that a data frame would give their columns."""

    values: Any
    """``(n_samples, n_features)`` real numbers with row slicing. A missing value is NaN."""
    names: Sequence[str] | None
    units: Sequence[str | None] | None = None
    """The unit of each column that came as a Pint quantity, or None if no column did."""


def native(values: Any) -> Any:
    """Any container in memory, as one that NumPy and pandas understand.

    A table with named columns becomes a ``DataFrame``, a named column a ``Series``, and any other
    array an ``ndarray`` in which masked and fill values are NaN. Mappings are converted column by
    column. Quantities, lists and scalars are returned as they are.
    """
    if isinstance(values, pd.DataFrame | pd.Series) or is_quantity(values):
        return values
    if issparse(values):
        return values.toarray()
    if isinstance(values, np.ndarray):
        if values.dtype.names and values.ndim == 1:
            return pd.DataFrame({name: filled(values[name]) for name in values.dtype.names})
        return np.asarray(filled(values))
    if _is_xarray(values):
        return _from_xarray(values)
    if isinstance(values, Mapping):
        return {name: native(column) for name, column in values.items()}
    if is_dask(values):
        return native(values.compute())
    if hasattr(values, "detach"):  # a PyTorch tensor
        return _from_tensor(values)
    if _is_lazy(values):
        return np.asarray(_decoded(values))
    return _from_frame(values)


def as_array(values: Any, name: str) -> np.ndarray:
    """Real numbers of any shape, in memory, with NaN for missing values. Quantities are refused."""
    array, units = array_and_units(values, name)
    if units:
        raise InputError(f"{name} is in {next(filter(None, units))}, but must be plain numbers.")
    return array


def array_and_units(values: Any, name: str) -> tuple[np.ndarray, list[str | None] | None]:
    """``as_array``, and the units of quantities: one for each column of a table, or one for all."""
    values = native(values)
    if isinstance(values, pd.DataFrame | Mapping):
        return frame_numbers(values, name)
    values, unit = split_unit(values, name)
    return real_numbers(values, name), None if unit is None else [unit]


def check_rows(estimator: BaseEstimator, X: Any, *, reset: bool, lazy: bool = False) -> NamedRows:
    """The samples of a fit (``reset``), or new samples with their columns in the order of the fit.

    Named columns are found by name, and those that the fit did not have are ignored. With ``lazy``,
    data that are on disk, sparse or in Dask stay there. Units, NaN and infinity are left for the
    caller to judge.
    """
    fitted = None if reset else getattr(estimator, "feature_names_in_", None)
    try:
        rows = _rows(X, None if fitted is None else list(fitted), lazy)
        header = np.empty((0, rows.values.shape[1]))
        named = header if rows.names is None else pd.DataFrame(header, columns=list(rows.names))
        validate_data(estimator, named, reset=reset, skip_check_array=True)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error
    if not lazy:  # recordings find their own fill values
        for j, column in enumerate(np.asarray(rows.values).T):
            check_measured(column, rows.names[j] if rows.names else j)
    return rows


def named_rows(X: Any, *, lazy: bool = False) -> NamedRows:
    """``check_rows`` for a function, which has no fit to compare the columns with."""
    try:
        return _rows(X, None, lazy)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error


def _rows(X: Any, wanted: list[str] | None, lazy: bool) -> NamedRows:
    if isinstance(X, NamedRows):
        values = _checked(X.values) if lazy else np.asarray(_checked(X.values))
        return _selected(replace(X, values=values, names=X.names or None), wanted)
    if lazy and (rows := _lazy_rows(X, wanted)):
        return rows
    X, names = native(X), None
    if isinstance(X, pd.DataFrame | Mapping) and (names := _names(list(X))) and wanted:
        chosen, names = _find(wanted, names), wanted
        X = X.iloc[:, chosen] if isinstance(X, pd.DataFrame) else {n: X[n] for n in wanted}
    values, units = array_and_units(X, "X")
    _check_axes(values)
    values = check_array(values, dtype=None, ensure_all_finite=False)
    return NamedRows(values, names, units and units * (values.shape[1] // len(units)))


def _lazy_rows(X: Any, wanted: list[str] | None) -> NamedRows | None:
    if is_dask(X) and hasattr(X, "to_dask_array") and X.ndim == 2:
        if (names := _names(list(X.columns))) and wanted:
            X, names = X.iloc[:, _find(wanted, names)], wanted
        dtype = np.result_type(np.float32, frame_numbers(X._meta, "X")[0])
        numbers = X.map_partitions(_partition, dtype, meta=_partition(X._meta, dtype))
        return NamedRows(numbers.to_dask_array(lengths=True), names)
    if issparse(X):
        _check_axes(X)
        return NamedRows(_checked(mapped(X.tocsr(), native, X.dtype)), None)
    if not _is_lazy(X) or X.dtype.names:
        return None
    _check_axes(X)
    if not _is_xarray(X):
        return NamedRows(_checked(_decoded(X)), None)
    if X.chunks is None and X.variable._in_memory:
        return None
    values = _decoded(X.data) if X.chunks else mapped(X.variable, np.asarray, X.dtype)
    return _selected(NamedRows(_checked(unpacked(values, packing(X))), _labels(X)), wanted)


def _partition(frame: pd.DataFrame, dtype: np.dtype) -> pd.DataFrame:
    return pd.DataFrame(frame_numbers(frame, "X")[0].astype(dtype), frame.index)


def _selected(rows: NamedRows, wanted: list[str] | None) -> NamedRows:
    if rows.names is None or wanted is None:
        return rows
    chosen = _find(wanted, list(rows.names))
    units = rows.units and [rows.units[j] for j in chosen]
    return NamedRows(take_columns(rows.values, chosen), wanted, units)


def _names(labels: list[Any]) -> list[str] | None:
    """Columns have names if all their labels are text, as in scikit-learn."""
    return [str(x) for x in labels] if labels and all(isinstance(x, str) for x in labels) else None


def _find(wanted: list[str], names: list[str]) -> list[int]:
    if wanted == names:
        return list(range(len(names)))
    given = pd.Index(names)
    if twice := [name for name in given[given.duplicated()] if name in wanted]:
        raise InputError(f"Two columns are called {twice[0]!r}. Rename one of them.")
    places = {name: j for j, name in enumerate(names)}
    if missing := [name for name in wanted if name not in places]:
        raise InputError(
            f"The feature names should match those that were passed during fit, but X has no "
            f"column {missing[0]!r} ({len(missing)} of {len(wanted)} are missing). Its first "
            f"columns are {names[:5]}."
        )
    return [places[name] for name in wanted]


def _is_xarray(values: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(values, xarray.DataArray | xarray.Dataset)


def _labels(array: Any) -> list[str] | None:
    """The text along the second dimension of a ``DataArray``."""
    return _names(array[array.dims[1]].to_numpy().tolist()) if array.ndim == 2 else None


def _from_xarray(array: Any) -> Any:
    if hasattr(type(array), "data_vars"):
        if len({column.dims for column in array.values()}) > 1 or len(array.sizes) != 1:
            raise InputError(
                f"The variables of a Dataset must share one dimension; these have {array.sizes}. "
                "Pass one variable as a DataArray, or stack the dimensions."
            )
        columns = {name: native(column) for name, column in array.items()}
        return columns if any(map(is_quantity, columns.values())) else pd.DataFrame(columns)
    data, names = array.compute().data, _labels(array)
    if is_quantity(data):
        return dict(zip(names, data.T, strict=True)) if names else data
    data = np.asarray(unpacked(native(data), packing(array)))
    if data.ndim == 1:
        return pd.Series(data, name=array.name)
    return pd.DataFrame(data, columns=names, copy=False) if names else data


def _from_tensor(tensor: Any) -> np.ndarray:
    if tensor.is_meta:
        raise InputError("The tensor is on the meta device, so it holds no values.")
    tensor = tensor.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    is_narrow = (
        tensor.is_floating_point() and tensor.element_size() < 4
    )  # NumPy lacks most of those
    return (tensor.float() if is_narrow else tensor).numpy(force=True)


def _from_polars(column: Any) -> np.ndarray:
    is_wide = column.dtype in (narwhals.Int128, narwhals.UInt128)  # NumPy has no such type
    return (column.cast(narwhals.Float64) if is_wide else column).to_numpy()


def _from_frame(values: Any) -> Any:
    frame = narwhals.from_native(values, pass_through=True, allow_series=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, narwhals.DataFrame | narwhals.Series) and frame.implementation.is_polars():
        # Polars converts to pandas only through Arrow, which need not be installed.
        if isinstance(frame, narwhals.Series):
            return pd.Series(_from_polars(frame), name=frame.name or None)
        return pd.DataFrame({column.name: _from_polars(column) for column in frame.iter_columns()})
    return frame.to_pandas() if hasattr(frame, "to_pandas") else values


def _is_lazy(X: Any) -> bool:
    """Whether X is an array whose rows are read on demand."""
    if isinstance(X, np.ndarray | np.generic | pd.Series | pd.Index) or is_quantity(X):
        return isinstance(X, np.memmap)
    sliceable = isinstance(getattr(X, "dtype", None), np.dtype) and hasattr(X, "__getitem__")
    return sliceable and hasattr(X, "shape") and not hasattr(X, "to_dask_array")


def _decoded(array: Any) -> Any:
    """A lazy array as plain numbers. NetCDF variables and Dask arrays may hand out masked parts."""
    if isinstance(array, np.ndarray) or 0 in array.shape or not array.shape:
        return array
    part = array._meta if is_dask(array) else array[:1]
    if np.ma.isMaskedArray(part) or issparse(part):
        dtype = np.result_type(part.dtype, np.float32)
        return mapped(array, lambda block: native(block).astype(dtype, copy=False), dtype)
    return unpacked(array, packing(array))


def _check_axes(X: Any) -> None:
    if len(X.shape) > 2:
        raise InputError(f"X has shape {X.shape}. Make each sample a row: X.reshape(len(X), -1).")


def _checked(X: Any) -> Any:
    if len(X.shape) != 2 or X.dtype.kind not in "biuf":
        raise InputError(
            f"Expected real numbers of shape (n_samples, n_features); got {X.dtype} of shape "
            f"{X.shape}."
        )
    if is_dask(X) and np.isnan(X.shape).any():
        raise InputError(
            "The Dask array's size is unknown. Call compute_chunk_sizes() on it first."
        )
    return X
