"""Parquet files, and folders of them."""

import importlib.util
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symlift._core.errors import InputError, require
from symlift._io.source import ReadOptions, Source, check_size

LAZY_BYTES = 2**28


def read_parquet(path: Path, options: ReadOptions) -> Source:
    parquet = require("pyarrow.parquet", "formats", f"Reading {path.name}")
    files = _parts(path) if path.is_dir() else [path.absolute()]
    schema = parquet.read_schema(files[0])
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    names = [name for name in schema.names if name not in index]
    dtypes = [_dtype(schema.field(j).type) for j, name in enumerate(schema.names) if name in names]
    numeric = {j: names[j] for j, kind in enumerate(dtypes) if kind is not None}
    dtype = np.result_type(np.float32, *(dtypes[j] for j in numeric))

    groups = []
    for file in files:
        if odd := set(names) ^ (set(parquet.read_schema(file).names) - set(map(str, index))):
            raise InputError(f"{file} and {files[0].name} differ in column {min(odd)!r}.")
        metadata = parquet.read_metadata(file)
        groups += [
            (file, g, metadata.row_group(g).num_rows) for g in range(metadata.num_row_groups)
        ]
    groups = [group for group in groups if group[2]]
    if not groups or not names:
        raise InputError(f"{path} is empty: it holds no rows of data.")
    read = partial(_read_group, numeric=numeric, width=len(names), dtype=dtype)

    n_rows = sum(size for *_, size in groups)
    n_bytes = n_rows * len(names) * dtype.itemsize
    if (path.is_dir() or n_bytes > LAZY_BYTES) and importlib.util.find_spec("dask"):
        import dask.array

        values = dask.array.concatenate(
            [
                dask.array.from_delayed(dask.delayed(read)(*group), (group[2], len(names)), dtype)
                for group in groups
            ]
        )
    else:
        check_size(n_bytes, f"Without the `dask` extra, {path}")
        values, start = np.empty((n_rows, len(names)), dtype), 0
        for group in groups:
            values[start : start + group[2]] = read(*group)
            start += group[2]
    text = {j: partial(_read_text, files, names[j]) for j in range(len(names)) if j not in numeric}
    return Source(values, names, text=text)


def _parts(folder: Path) -> list[Path]:
    """A folder's files in the order of their rows: part.2 comes before part.10."""
    files = [
        file.absolute()
        for file in folder.rglob("*")
        if file.suffix in (".parquet", ".pq") and file.is_file() and file.name[0] not in "._"
    ]
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet files or Zarr store. Name a file.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _dtype(kind: Any) -> np.dtype | None:
    """The NumPy type for an Arrow type of numbers."""
    from pyarrow import types

    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        return np.dtype(kind.to_pandas_dtype())
    return np.dtype(float) if types.is_decimal(kind) else None


def _read_group(
    file: Path, group: int, size: int, numeric: dict[int, str], width: int, dtype: np.dtype
) -> np.ndarray:
    from pyarrow import parquet

    values = np.full((size, width), np.nan, dtype, order="F")
    with parquet.ParquetFile(file) as reader:
        table = reader.read_row_group(group, list(numeric.values()))
    for column, name in numeric.items():
        values[:, column] = table[name].to_numpy()
    return values


def _read_text(files: list[Path], name: str) -> pd.Series:
    from pyarrow import parquet

    parts = [parquet.ParquetFile(file).read([name])[name].to_pandas() for file in files]
    return pd.concat(parts, ignore_index=True).dropna().map(str).astype(str)
