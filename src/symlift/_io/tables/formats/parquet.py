"""Parquet and Arrow (Feather) files, and folders of Parquet files."""

import importlib.util
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symlift._core.errors import InputError, require
from symlift._io.cells import DATES, SAMPLED_CELLS, TEXT, number, text_kind
from symlift._io.source import ReadOptions, Source, check_size

LAZY_BYTES = 2**28  # below this, loading at once is quicker than a graph of Dask tasks
PARQUET, ARROW = (".parquet", ".pq", ".parq"), (".feather", ".arrow", ".ipc")


def read_parquet(path: Path, options: ReadOptions) -> Source:
    require("pyarrow.dataset", "formats", f"Reading {path.name}")
    data, keys, index = _dataset(path)
    schema = data.schema
    fields = list(schema)
    names = [field.name for field in fields]
    dtypes = {j: kind for j, field in enumerate(fields) if (kind := _dtype(field.type)) is not None}
    dtype = np.result_type(
        np.float32, *(kind for j, kind in dtypes.items() if names[j] not in keys)
    )
    numeric = {j: names[j] for j in dtypes}
    if not _holds_keys(data, dtype):
        dtype = np.dtype(np.float64)

    if path.suffix.lower() in ARROW:
        groups = [(part, part.count_rows()) for part in data.get_fragments()]
    else:
        parts = [group for file in data.get_fragments() for group in file.split_by_row_group()]
        groups = [(part, part.row_groups[0].num_rows) for part in parts]
    groups = [group for group in groups if group[1]]
    if not groups or not names:
        raise InputError(f"{path} is empty: it holds no rows of data.")
    read = partial(_read_group, schema=schema, numeric=numeric, width=len(names), dtype=dtype)

    n_rows = sum(size for _, size in groups)
    n_bytes = n_rows * len(names) * dtype.itemsize
    streamed = path.is_dir() or (n_bytes > LAZY_BYTES and path.suffix.lower() in PARQUET)
    if streamed and importlib.util.find_spec("dask"):
        import dask.array

        values = dask.array.concatenate(
            [
                dask.array.from_delayed(dask.delayed(read)(*group), (group[1], len(names)), dtype)
                for group in groups
            ]
        )
    else:
        check_size(n_bytes, f"Without the `dask` extra, {path}" if streamed else str(path))
        values, start = np.empty((n_rows, len(names)), dtype), 0
        for part, size in groups:
            values[start : start + size] = read(part, size)
            start += size
    others = [j for j in range(len(names)) if j not in numeric]
    kinds: dict[int, str | None] = {j: _kind(data, fields[j]) for j in others}
    kinds |= {j: "a partition key" for j, name in enumerate(names) if name in keys}
    kinds |= {j: "an index" for j, name in enumerate(names) if name in index}
    text = {j: partial(_read_text, data, names[j]) for j in others}
    return Source(values, names, text=text, kinds=kinds)


def is_in_parts(folder: Path) -> bool:
    """Whether a folder holds the parts of one table, as Spark, Dask and Arrow name them."""
    entries = [entry for entry in folder.iterdir() if entry.name[0] not in "._"]
    files = [entry for entry in entries if entry.suffix.lower() in PARQUET]
    if files:
        is_named = folder.suffix.lower() in PARQUET
        return is_named or all(re.match(r"part[-.]\d", file.name) for file in files)
    partitions = (entry for entry in entries if entry.is_dir() and "=" in entry.name)
    return any(file.suffix.lower() in PARQUET for part in partitions for file in part.rglob("*"))


def _dataset(path: Path) -> tuple[Any, list[str], set[str]]:
    """The files as one table in the widest of their types, its partition keys, and its index.

    The index of a pandas frame is among the columns only if it has a name.
    """
    import pyarrow
    import pyarrow.dataset

    files = [str(file) for file in (_parts(path) if path.is_dir() else [path.absolute()])]
    kind = "ipc" if path.suffix.lower() in ARROW else "parquet"
    base = str(path.absolute() if path.is_dir() else path.absolute().parent)
    opened = partial(pyarrow.dataset.dataset, files, format=kind, partition_base_dir=base)
    schemas = [part.physical_schema for part in opened().get_fragments()]
    columns = [
        set(schema.names) - set(map(str, (schema.pandas_metadata or {}).get("index_columns", [])))
        for schema in schemas
    ]
    for file, names in zip(files, columns, strict=True):
        if odd := names ^ columns[0]:
            raise InputError(f"{file} and {Path(files[0]).name} differ in column {min(odd)!r}.")
    shared = set.intersection(*(set(schema.names) for schema in schemas))
    index = {name for name in shared - columns[0] if not name.startswith("__")}
    used = columns[0] | index
    own = [pyarrow.schema([f for f in schema if f.name in used]) for schema in schemas]
    stored = pyarrow.unify_schemas(own, promote_options="permissive")
    if not path.is_dir():
        return opened(schema=stored), [], index
    # Arrow takes a key such as g=9.81 for text.
    found = opened(partitioning=pyarrow.dataset.HivePartitioning.discover(infer_dictionary=True))
    keys = pyarrow.schema(
        (name, pyarrow.string() if _has_words(labels.to_pylist()) else pyarrow.float64())
        for name, labels in zip(
            found.partitioning.schema.names, found.partitioning.dictionaries, strict=True
        )
        if name not in stored.names
    )
    partitioning = pyarrow.dataset.HivePartitioning(keys)
    data = opened(schema=pyarrow.schema([*stored, *keys]), partitioning=partitioning)
    return data, keys.names, index


def _has_words(labels: list[Any]) -> bool:
    return any(np.isnan(number(str(label))) for label in labels)


def _holds_keys(data: Any, dtype: np.dtype) -> bool:
    """Whether ``dtype`` holds every numeric key exactly."""
    from pyarrow.dataset import get_partition_keys

    found = [get_partition_keys(part.partition_expression) for part in data.get_fragments()]
    numbers = np.array([v for part in found for v in part.values() if isinstance(v, float)])
    return bool((numbers.astype(dtype) == numbers).all())


def _parts(folder: Path) -> list[Path]:
    """A folder's files in the order of their rows: part.2 comes before part.10.

    As in Arrow and Spark, whatever starts with a dot or an underscore is not part of the data.
    """
    files = [
        file.absolute()
        for file in folder.rglob("*")
        if file.suffix.lower() in PARQUET
        and file.is_file()
        and not any(part[0] in "._" and "=" not in part for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet files or Zarr store. Name a file.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _dtype(kind: Any) -> np.dtype | None:
    """The NumPy type for an Arrow type of numbers."""
    from pyarrow import types

    if types.is_dictionary(kind):
        return _dtype(kind.value_type)
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        return np.dtype(kind.to_pandas_dtype())
    return np.dtype(float) if types.is_decimal(kind) else None


def _kind(data: Any, field: Any) -> str | None:
    """What a column that holds no numbers holds, by its type or else its first rows."""
    from pyarrow import types

    if types.is_temporal(field.type):
        return DATES
    if types.is_nested(field.type):
        return None
    head = data.head(SAMPLED_CELLS, columns=[field.name]).column(0).drop_null().to_pylist()
    return text_kind(pd.Series(map(str, head)), 0) if head else TEXT


def _read_group(
    part: Any, size: int, schema: Any, numeric: dict[int, str], width: int, dtype: np.dtype
) -> np.ndarray:
    values = np.full((size, width), np.nan, dtype, order="F")
    table = part.to_table(schema=schema, columns=list(numeric.values()))
    for column, name in numeric.items():
        values[:, column] = table[name].to_numpy()
    return values


def _read_text(data: Any, name: str) -> pd.Series:
    return data.to_table(columns=[name])[name].to_pandas().dropna().map(str).astype(str)
