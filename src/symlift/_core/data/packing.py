"""Stored arrays whose attributes say how to read their numbers, by the CF conventions."""

import base64
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from symlift._core.data.views import mapped
from symlift._core.errors import require

_PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")
# NetCDF leaves these in cells that were never written, and sets no attribute to say so.
NETCDF_FILLS = {"i2": -32767, "i4": -2147483647, "f4": 15 * 2.0**119, "f8": 15 * 2.0**119}


def packing(array: Any) -> dict[str, Any]:
    """The attributes of an HDF5, NetCDF, Zarr or xarray array that change what it holds."""
    attributes = getattr(array, "attrs", None)
    if attributes is None or array.dtype.kind not in "iuf":
        return {}
    found = {key: _bare(attributes[key]) for key in _PACKING if key in attributes}
    fill = found.get("_FillValue")
    if isinstance(fill, str) and hasattr(array, "fill_value"):  # as xarray writes it in Zarr 3
        fill = np.frombuffer(base64.b64decode(fill), "<f8")[0]
    elif fill is None and "_ARRAY_DIMENSIONS" in attributes:  # and in Zarr 2
        fill = getattr(array, "fill_value", None)
    elif fill is None and getattr(array, "fillvalue", 0) == NETCDF_FILLS.get(array.dtype.str[1:]):
        fill = array.fillvalue
    found.pop("_FillValue", None)
    return found if fill is None or np.isnan(fill).all() else found | {"_FillValue": fill}


def unpacked(array: Any, attributes: Mapping[str, Any]) -> Any:
    """``array`` with packed integers scaled and fill values as NaN. It is read only when sliced."""
    if not attributes:
        return array
    decode = partial(_decode, attributes=attributes)
    return mapped(array, decode, decode(np.zeros(1, array.dtype)).dtype)


def _decode(block: Any, attributes: Mapping[str, Any]) -> np.ndarray:
    xarray = require("xarray", "formats", "An array with packed or fill values")
    stored = np.asarray(block)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", xarray.SerializationWarning)  # about several fill values
        cells = xarray.Dataset({"x": ("cell", stored.ravel(), dict(attributes))})
        return xarray.decode_cf(cells)["x"].to_numpy().reshape(stored.shape)


def _bare(value: Any) -> Any:
    """HDF5 keeps a NetCDF attribute as an array of one number, or as bytes."""
    if isinstance(value, bytes):
        return value.decode()
    return value.ravel()[0] if isinstance(value, np.ndarray) and value.size == 1 else value
