"""HDF5 files, the frames that pandas keeps in them, and Zarr stores."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symlift._core.data.packing import packing, unpacked
from symlift._core.errors import InputError, require
from symlift._io.cells import DATES, TEXT
from symlift._io.source import ReadOptions, Source, check_size
from symlift._io.tables.formats.arrays import Header, array_source, check_array, choose_array


def read_hdf5(path: Path, options: ReadOptions) -> Source:
    file = open_hdf5(path)
    import h5py

    found: dict[str, Any] = {}
    frames: dict[str, Any] = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape and not name.startswith("#"):
            if _text(item.attrs.get("MATLAB_class")) not in ("char", "cell"):
                found[name] = item
        elif _is_frame(item):
            frames[name] = item

    file.visititems(note)  # follows hard links only, so it never leaves the file
    if (options.array or "").strip("/") not in found:
        found = {k: v for k, v in found.items() if not k.startswith(tuple(f"{f}/" for f in frames))}
        found |= {name: Header((), np.dtype([("frame", "f8")])) for name in frames}
    name = choose_array(found, options, path)
    place = f"{path}, array {name!r}"
    if name in frames:
        return _pandas_frame(frames[name], place)
    check_contained(dataset := found[name], place)
    check_array(dataset, place)
    return array_source(unpacked(dataset, packing(dataset)), options, place)


def read_zarr(path: Path, options: ReadOptions) -> Source:
    zarr = require("zarr", "dask", f"Reading {path.name}")
    dask_array = require("dask.array", "dask", f"Reading {path.name}")
    array, place = zarr.open(zarr.storage.LocalStore(path.absolute()), mode="r"), str(path)
    if isinstance(array, zarr.Group):
        members = sorted(array.members(max_depth=None))
        found = {name: item for name, item in members if isinstance(item, zarr.Array)}
        name = choose_array(found, options, path)
        array, place = found[name], f"{path}, array {name!r}"
    check_array(array, place)
    if any(getattr(c, "codec_id", "") == "pickle" for c in (*array.filters, *array.compressors)):
        raise InputError(f"{place} is stored with pickle, which could run code. Save it without.")
    return array_source(unpacked(dask_array.from_zarr(array), packing(array)), options, place)


def is_zarr(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("zarr.json", ".zarray", ".zgroup"))


def open_hdf5(path: Path) -> Any:
    """The file stays open as long as one of its datasets is in use."""
    return require("h5py", "formats", f"Reading {path.name}").File(path, "r")


def check_contained(dataset: Any, place: str) -> None:
    if dataset.external or dataset.is_virtual:
        raise InputError(f"{place} points to other files, which are not followed. Give one itself.")


def _is_frame(item: Any) -> bool:
    """Whether pandas wrote this group, with plain names or with its numbers in several blocks."""
    is_fixed = _text(item.attrs.get("pandas_type")) == "frame"
    return is_fixed and ("axis0" in item or item.attrs["nblocks"] > 1)


def _pandas_frame(group: Any, place: str) -> Source:
    """``to_hdf`` keeps a block for each type of column. ``read_hdf`` would unpickle some."""
    if "axis0" not in group:
        raise InputError(f"{place} has several levels of column names. Save it with one level.")
    names = [_text(label) for label in group["axis0"][()]]
    blocks = [f"block{k}" for k in range(int(group.attrs["nblocks"]))]
    n_rows = len(group["axis1" if "axis1" in group else "axis1_label0"])
    check_size(8 * n_rows * len(names), place)
    columns: dict[int, np.ndarray] = {}
    kinds: dict[int, str] = {}
    for block in blocks:
        check_contained(stored := group[f"{block}_values"], place)
        items = [names.index(_text(label)) for label in group[f"{block}_items"][()]]
        is_time = _text(stored.attrs.get("value_type")).startswith(("datetime", "timedelta"))
        if stored.dtype.kind in "biuf" and not is_time:
            columns.update(zip(items, stored[()].reshape(n_rows, -1).T, strict=True))
        else:
            kinds.update(dict.fromkeys(items, DATES if is_time else TEXT))
    dtype = np.result_type(np.float32, *columns.values())
    values = pd.DataFrame(columns).reindex(columns=range(len(names))).to_numpy(dtype)
    unread = pd.Series([f"({TEXT} or {DATES})"])
    return Source(values, names, text=dict.fromkeys(kinds, unread.copy), kinds=kinds)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
