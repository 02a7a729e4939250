"""MATLAB files: up to version 7 through SciPy, and version 7.3, which is HDF5."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from symlift._core.errors import InputError
from symlift._io.source import ReadOptions, Source, check_size
from symlift._io.tables.formats.arrays import Header, array_source, check_loadable, choose_array
from symlift._io.tables.formats.hdf5 import check_contained, open_hdf5

_TYPES = {"double": "f8", "single": "f4", "logical": "?"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_DEEPEST = 16  # levels of structs; references in a damaged file may form a loop

Found = Iterator[tuple[str, Any, bool]]
"""Each array's name, the array, and whether it is sparse or in a cell or struct array."""


def read_mat(path: Path, options: ReadOptions) -> Source:
    import scipy.io
    from scipy.sparse import issparse

    if is_hdf5 := scipy.io.matlab.matfile_version(path)[0] == 2:
        entries = list(_in_hdf5(open_hdf5(path), "", False))
    else:
        check_size(path.stat().st_size, str(path))
        entries = list(_in_old_file(path))
    found = {name: array for name, array, _ in entries}
    name = choose_array(found, options, path, [name for name, _, hidden in entries if hidden])
    array, place = found[name], f"{path}, array {name!r}"
    if array.dtype.hasobject:
        raise InputError(
            f"{place} is a MATLAB table or another object, which only MATLAB can read. Save its "
            "numbers with table2array, or write it as CSV with writetable."
        )
    if is_hdf5 and not issparse(array):
        check_contained(array, place)
        return array_source(array, options, place, column_major=True)
    check_loadable(array, place)
    if isinstance(array, Header):
        array = scipy.io.loadmat(path, variable_names=[name])[name]
    return array_source(array.toarray() if issparse(array) else array, options, place)


def _in_old_file(path: Path) -> Found:
    import scipy.io

    for name, shape, kind in scipy.io.whosmat(path):
        if kind in _TYPES and name != "__function_workspace__":
            yield name, Header(shape, np.dtype(_TYPES[kind])), False
        elif kind in ("struct", "cell", "sparse"):
            yield from _within(name, scipy.io.loadmat(path, variable_names=[name])[name], False)
        elif kind in ("opaque", "object"):
            yield name, Header((), np.dtype(object)), True


def _within(name: str, value: Any, hidden: bool) -> Found:
    from scipy.sparse import issparse

    if issparse(value) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufc"):
        yield name, value, hidden or issparse(value)
    elif isinstance(value, np.ndarray) and (value.dtype.names or value.dtype.hasobject):
        for k, item in enumerate(value.ravel(order="F"), 1):
            inner = name if value.size == 1 else f"{name}/{k}"
            for field in value.dtype.names or ():
                yield from _within(f"{inner}/{field}", item[field], hidden or value.size > 1)
            if not value.dtype.names:
                yield from _within(inner, item, True)


def _in_hdf5(item: Any, name: str, hidden: bool, depth: int = 0) -> Found:
    import h5py
    from scipy.sparse import csc_array

    kind = np.bytes_(item.attrs.get("MATLAB_class", "double")).decode()
    if depth > _DEEPEST or "MATLAB_empty" in item.attrs:
        return
    if item.attrs.get("MATLAB_object_decode") == 3:
        yield name, Header((), np.dtype(object)), True
    elif "MATLAB_sparse" in item.attrs and "data" in item:
        parts = [item[key] for key in ("data", "ir", "jc")]
        for part in parts:
            check_contained(part, name)
            check_loadable(part, name)
        shape = (int(item.attrs["MATLAB_sparse"]), len(parts[2]) - 1)
        matrix = csc_array(tuple(part[()] for part in parts), shape)
        matrix.check_format(full_check=True)
        yield name, matrix, True
    elif isinstance(item, h5py.Group):
        for key in item:
            if not key.startswith("#") and isinstance(item.get(key, getlink=True), h5py.HardLink):
                yield from _in_hdf5(item[key], f"{name}/{key}".lstrip("/"), hidden, depth + 1)
    elif h5py.check_dtype(ref=item.dtype):
        for k, link in enumerate(item[()].ravel(), 1):
            inner = name if item.size == 1 else f"{name}/{k}"
            yield from _in_hdf5(item.file[link], inner, True, depth + 1)
    elif kind in _TYPES and item.shape:
        yield name, item, hidden
