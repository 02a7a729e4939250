"""NumPy files, and what all files of arrays have in common."""

import math
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from symlift._core.data.views import as_rows
from symlift._core.errors import InputError
from symlift._io.cells import split_frame
from symlift._io.source import ReadOptions, Source, check_size, choose


class Header(NamedTuple):
    """What is known of an array before it is loaded."""

    shape: tuple[int, ...]
    dtype: np.dtype


def read_npy(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        check_array(_npy_header(stream), str(path))
    return array_source(np.lib.format.open_memmap(path, "r"), options, str(path))


def read_npz(path: Path, options: ReadOptions) -> Source:
    with zipfile.ZipFile(path) as archive:
        if "symlift.json.npy" in archive.namelist():
            raise InputError(f"{path} is a saved model, where a table of data is expected.")
        if options.array is None and {"format.npy", "shape.npy", "data.npy"} < {
            *archive.namelist()
        }:
            return _read_sparse(path, archive, options)
        headers = {
            member.removesuffix(".npy"): _npy_header(archive.open(member))
            for member in archive.namelist()
            if member.endswith(".npy")
        }
        name = choose_array(headers, options, path)
        check_loadable(headers[name], place := f"{path}, array {name!r}")
        array = np.lib.format.read_array(archive.open(f"{name}.npy"), allow_pickle=False)
    return array_source(array, options, place)


def _read_sparse(path: Path, archive: zipfile.ZipFile, options: ReadOptions) -> Source:
    """What ``scipy.sparse.save_npz`` writes."""
    from scipy.sparse import load_npz

    check_size(sum(member.file_size for member in archive.infolist()), str(path))
    check_loadable(matrix := load_npz(path), str(path))
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return array_source(matrix.toarray(), options, str(path))


def _npy_header(stream: Any) -> Header:
    old = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(stream)
    return Header(shape, dtype)


def is_matrix(array: Any) -> bool:
    return bool(array.dtype.names) or (
        array.dtype.kind in "biuf" and sum(n > 1 for n in array.shape) > 1
    )


def choose_array(
    found: Mapping[str, Any], options: ReadOptions, path: Path, hidden: Collection[str] = ()
) -> str:
    """Vectors and scalars beside one matrix are taken for its labels and settings.

    A ``hidden`` matrix, such as one in a cell, is taken only if there is no other.
    """
    likely = [name for name, array in found.items() if is_matrix(array)]
    likely = sorted(set(likely) - set(hidden)) or likely
    name = choose({name: array.shape for name, array in found.items()}, likely, options, str(path))
    if options.array is None and not found[name].dtype.names and {*found[name].shape} == {1}:
        raise InputError(f"{path} holds no table: its only array, {name!r}, is a single number.")
    return name


def check_array(array: Any, place: str) -> None:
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


def check_loadable(array: Any, place: str) -> None:
    check_array(array, place)
    check_size(math.prod(array.shape) * array.dtype.itemsize, place)


def array_source(
    array: Any, options: ReadOptions, place: str, column_major: bool = False
) -> Source:
    check_array(array, place)
    if array.dtype.names:
        check_loadable(array, place)
        if nested := [name for name in array.dtype.names if array.dtype[name].shape]:
            raise InputError(
                f"{place} holds several values in its field {nested[0]!r}. Give each column a "
                "field of its own; with pandas, use to_parquet, or to_hdf(format='fixed')."
            )
        return frame_source(pd.DataFrame(np.asarray(array)))
    axes = list(range(array.ndim))[:: -1 if column_major else 1]
    if options.transpose:
        axes.insert(0, axes.pop())
    return Source(as_rows(array, tuple(axes)))


def frame_source(frame: pd.DataFrame, **known: Any) -> Source:
    """Columns of any type, with what else is ``known`` of them."""
    for name in frame.columns[[dtype.kind in "OS" for dtype in frame.dtypes]]:
        cells = frame[name].astype(object)
        frame[name] = cells.map(lambda c: c.decode(errors="replace") if isinstance(c, bytes) else c)
    values, text = split_frame(frame)
    words = {column: cells.copy for column, cells in text.items()}
    return Source(values, list(map(str, frame.columns)), text=words, **known)
