"""NetCDF files, through xarray: a field over time, or a table with a variable for each column."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symlift._core.data.packing import NETCDF_FILLS, packing, unpacked
from symlift._core.data.views import as_rows, mapped
from symlift._core.errors import InputError, require
from symlift._io.cells import DATES
from symlift._io.source import ReadOptions, Source, check_size
from symlift._io.tables.formats.arrays import check_array, choose_array, frame_source, is_matrix
from symlift._io.tables.formats.hdf5 import check_contained, open_hdf5


def read_netcdf(path: Path, options: ReadOptions) -> Source:
    found = _variables(path)
    if options.array is None and (series := _series(found)):
        return _table(series, str(path))
    name = choose_array(found, options, path)
    check_array(variable := found[name], f"{path}, array {name!r}")
    axes = list(range(variable.ndim))
    timed = [axis for axis, dim in enumerate(variable.dims) if _is_time(variable[dim])]
    axes.insert(0, axes.pop(-1 if options.transpose else next(iter(timed), 0)))
    labels = variable[variable.dims[axes[-1]]].to_numpy().tolist() if len(axes) == 2 else []
    names = labels if labels and all(isinstance(label, str) for label in labels) else None
    return Source(as_rows(_decoded(variable), tuple(axes)), names, turned=True)


def _variables(path: Path) -> dict[str, Any]:
    """The data variables of every group. Coordinates and their bounds are not among them."""
    xarray = require("xarray", "formats", f"Reading {path.name}")
    raw = {"mask_and_scale": False, "decode_times": False, "decode_coords": "all", "cache": False}
    with path.open("rb") as stream:
        start = stream.read(4)
    if start == b"CDF\x05":
        raise InputError(f"{path} is in the CDF-5 format, which is not read. Run nccopy -k nc4.")
    if start.startswith(b"CDF"):
        groups = {"": xarray.open_dataset(path, engine="scipy", decode_timedelta=False, **raw)}
    else:
        require("h5netcdf", "formats", f"Reading {path.name}")
        _check_links(path)
        groups = xarray.open_groups(path, engine="h5netcdf", decode_timedelta=False, **raw)
    return {
        f"{group}/{name}".strip("/"): variable
        for group, dataset in groups.items()
        for name, variable in dataset.items()
        if variable.ndim
    }


def _check_links(path: Path) -> None:
    with open_hdf5(path) as file:
        import h5py

        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        for name, link in links.items():
            if isinstance(link, h5py.ExternalLink):
                raise InputError(f"{path} points to other files, which are not followed.")
            if isinstance(link, h5py.HardLink) and isinstance(file[name], h5py.Dataset):
                check_contained(file[name], f"{path}, array {name!r}")


def _series(found: dict[str, Any]) -> dict[str, Any]:
    """Variables along one dimension, after its coordinate, if the file holds nothing else."""
    if any(map(is_matrix, found.values())):
        return {}
    series = {name: variable.squeeze() for name, variable in found.items() if variable.size > 1}
    if len({variable.dims for variable in series.values()}) != 1:
        return {}
    coordinates = next(iter(series.values())).coords
    return {name: axis for name, axis in coordinates.items() if axis.ndim == 1} | series


def _table(series: dict[str, Any], place: str) -> Source:
    check_size(sum(8 * variable.size for variable in series.values()), place)
    frame = pd.DataFrame({name: np.asarray(_decoded(v)) for name, v in series.items()})
    units = [str(variable.attrs.get("units", "")) for variable in series.values()]
    kinds = {j: DATES for j, unit in enumerate(units) if " since " in unit}
    return frame_source(frame, units=units, kinds=kinds)


def _is_time(coordinate: Any) -> bool:
    return str(coordinate.name).lower() == "time" or " since " in str(coordinate.attrs.get("units"))


def _decoded(variable: Any) -> Any:
    attributes = packing(variable)
    if variable.dtype.kind == "f" or attributes:
        default = NETCDF_FILLS.get(variable.dtype.str[1:])
        if default and not {"_FillValue", "missing_value"} & {*variable.attrs}:
            attributes["_FillValue"] = variable.dtype.type(default)
    native = variable.dtype.newbyteorder("=")
    return unpacked(mapped(variable.variable, np.asarray, native), attributes)
