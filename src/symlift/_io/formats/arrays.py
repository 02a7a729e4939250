"""Files of arrays: NumPy, MATLAB, HDF5 and Zarr."""

import math
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from symlift._core.errors import InputError, require
from symlift._core.views import as_rows
from symlift._io.cells import split_frame
from symlift._io.source import ReadOptions, Source, check_size, choose

_MATLAB_TYPES = {"double": "f8", "single": "f4", "logical": "?"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


class _Header(NamedTuple):
    """What is known of an array before it is loaded."""

    shape: tuple[int, ...]
    dtype: np.dtype


def read_npy(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        _check(_npy_header(stream), str(path))
    return _source(np.lib.format.open_memmap(path, "r"), options, str(path))


def read_flat(path: Path, options: ReadOptions) -> Source:
    """Bare numbers, as acquisition systems write them: one whole sample after another."""
    if not (options.dtype and options.channels):
        raise InputError("A flat binary file needs both --dtype and --channels.")
    dtype, size = np.dtype(options.dtype), path.stat().st_size
    n_samples, rest = divmod(size, dtype.itemsize * options.channels)
    if rest or not path.is_file():
        raise InputError(
            f"{path} has {size:,} bytes, which is not a whole number of samples with "
            f"{options.channels} channels of {dtype}. Check --dtype and --channels, and count "
            "any sync or trigger channel too."
        )
    shape = (options.channels, n_samples) if options.transpose else (n_samples, options.channels)
    return _source(np.memmap(path, dtype, "r", shape=shape), options, str(path))


def read_npz(path: Path, options: ReadOptions) -> Source:
    with zipfile.ZipFile(path) as archive:
        if "symlift.json.npy" in archive.namelist():
            raise InputError(f"{path} is a saved model, where a table of data is expected.")
        headers = {
            member.removesuffix(".npy"): _npy_header(archive.open(member))
            for member in archive.namelist()
            if member.endswith(".npy")
        }
        name = _choose_array(headers, options, path)
        _check_loadable(headers[name], place := f"{path}, array {name!r}")
        array = np.lib.format.read_array(archive.open(f"{name}.npy"), allow_pickle=False)
    return _source(array, options, place)


def read_mat(path: Path, options: ReadOptions) -> Source:
    import scipy.io

    if scipy.io.matlab.matfile_version(path)[0] == 2:
        return read_hdf5(path, options, matlab=True)
    check_size(path.stat().st_size, str(path))
    found: dict[str, Any] = {}
    for name, shape, kind in scipy.io.whosmat(path):
        if kind in _MATLAB_TYPES:
            found[name] = _Header(shape, np.dtype(_MATLAB_TYPES[kind]))
        elif kind == "struct":
            found.update(_fields(name, scipy.io.loadmat(path, variable_names=[name])[name]))
    name = _choose_array(found, options, path)
    _check_loadable(array := found[name], place := f"{path}, array {name!r}")
    if isinstance(array, _Header):
        array = scipy.io.loadmat(path, variable_names=[name])[name]
    return _source(array, options, place)


def read_hdf5(path: Path, options: ReadOptions, matlab: bool = False) -> Source:
    h5py = require("h5py", "formats", f"Reading {path.name}")
    file = h5py.File(path, "r")  # stays open as long as its dataset is in use
    found: dict[str, Any] = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape and not name.startswith("#"):
            kind = item.attrs.get("MATLAB_class", "double")
            if (kind.decode() if isinstance(kind, bytes) else kind) in _MATLAB_TYPES:
                found[name] = item

    file.visititems(note)  # follows hard links only, so it never leaves the file
    name = _choose_array(found, options, path)
    dataset, place = found[name], f"{path}, array {name!r}"
    if dataset.external or dataset.is_virtual:
        raise InputError(f"{place} points to other files, which are not followed. Give one itself.")
    return _source(dataset, options, place, column_major=matlab)


def read_zarr(path: Path, options: ReadOptions) -> Source:
    zarr = require("zarr", "dask", f"Reading {path.name}")
    dask_array = require("dask.array", "dask", f"Reading {path.name}")
    array, place = zarr.open(zarr.storage.LocalStore(path.absolute()), mode="r"), str(path)
    if isinstance(array, zarr.Group):
        members = sorted(array.members(max_depth=None))
        found = {name: item for name, item in members if isinstance(item, zarr.Array)}
        name = _choose_array(found, options, path)
        array, place = found[name], f"{path}, array {name!r}"
    _check(array, place)
    if any(getattr(c, "codec_id", "") == "pickle" for c in (*array.filters, *array.compressors)):
        raise InputError(f"{place} is stored with pickle, which could run code. Save it without.")
    return _source(dask_array.from_zarr(array), options, place)


def _npy_header(stream: Any) -> _Header:
    old = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(stream)
    return _Header(shape, dtype)


def _fields(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The numeric arrays within a MATLAB struct."""
    if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _fields(f"{name}/{field}", value[field].item())
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        yield name, value


def _choose_array(found: Mapping[str, Any], options: ReadOptions, path: Path) -> str:
    """Vectors and scalars beside one matrix are taken for its labels and settings."""
    likely = [
        name
        for name, array in found.items()
        if array.dtype.names or (array.dtype.kind in "biuf" and sum(n > 1 for n in array.shape) > 1)
    ]
    return choose({name: array.shape for name, array in found.items()}, likely, options, str(path))


def _check(array: Any, place: str) -> None:
    if array.dtype.hasobject:
        raise InputError(
            f"{place} holds Python objects, and loading those could run code. "
            "Save it as numbers, as in np.save(path, array.astype(float))."
        )
    if array.dtype.kind == "c":
        raise InputError(f"{place} is complex. Save real and imaginary parts as separate columns.")
    if array.dtype.kind not in "biuf" and not (array.dtype.names and len(array.shape) == 1):
        raise InputError(f"{place} holds values of type {array.dtype}; save it as numbers.")
    if not array.shape or 0 in array.shape:
        raise InputError(f"{place} is empty: its shape is {array.shape}, not (samples, features).")


def _check_loadable(array: Any, place: str) -> None:
    _check(array, place)
    check_size(math.prod(array.shape) * array.dtype.itemsize, place)


def _source(array: Any, options: ReadOptions, place: str, column_major: bool = False) -> Source:
    _check(array, place)
    if array.dtype.names:
        _check_loadable(array, place)
        values, text = split_frame(pd.DataFrame(np.asarray(array)))
        words = {column: cells.copy for column, cells in text.items()}
        return Source(values, list(array.dtype.names), text=words)
    axes = list(range(array.ndim))[:: -1 if column_major else 1]
    if options.transpose:
        axes.insert(0, axes.pop())
    return Source(as_rows(array, tuple(axes)))
