"""The one reader behind every command."""

import errno
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np

from symlift._core.errors import InputError, MissingExtraError
from symlift._core.files import PathLike
from symlift._io.source import ReadOptions, Source, check_size
from symlift._io.tables.bookkeeping import UNNAMED
from symlift._io.tables.formats import arrays, hdf5, parquet
from symlift._io.tables.formats.compression import is_compressed, plain_suffix
from symlift._io.tables.formats.flat_binary import read_flat
from symlift._io.tables.formats.matlab import read_mat
from symlift._io.tables.formats.netcdf import read_netcdf
from symlift._io.tables.formats.sheets import read_workbook
from symlift._io.tables.formats.text import TEXT_SUFFIXES, read_text
from symlift._io.tables.names import flagged_columns
from symlift._io.tables.table import Table

Reader = Callable[[Path, ReadOptions], Source]

_READERS: dict[str, Reader] = {
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".mat": read_mat,
    ".zarr": hdf5.read_zarr,
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), hdf5.read_hdf5),
    **dict.fromkeys((".nc", ".nc4", ".netcdf"), read_netcdf),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    **dict.fromkeys(parquet.PARQUET + parquet.ARROW, parquet.read_parquet),
}
_UNREAD = (".xls", ".xlsb", ".ods", ".pkl", ".pickle", ".pt", ".json", ".jsonl", ".tar", ".zst")


def read_table(path: PathLike, options: ReadOptions | None = None) -> Table:
    """Read a file in the format that its suffix names; any other suffix means delimited text."""
    path, options = Path(path), options or ReadOptions()
    return table_of(_read(path, options), str(path), options)


def table_of(source: Source, place: str, options: ReadOptions) -> Table:
    """A file's cells as a table: turned if asked, less an index and what ``--drop`` names."""
    if options.transpose and not source.turned and (source.names or source.rows is not None):
        source = _transposed(source, place)
    width = source.values.shape[1]
    numbers = range(1, width + 1)
    insisted = set(flagged_columns(options.keep, source.names, numbers, place))
    dropped = set(flagged_columns(options.drop, source.names, numbers, place))
    dropped |= _filler(source) - insisted
    kept = [j for j in range(width) if j not in dropped]
    if not kept:
        raise InputError(f"No column of {place} is left after --drop.")
    table = Table(source, kept, place, options.transpose, insisted)
    if table.names:
        _check_distinct(table.names, kept, place)
    return table


def table_format(path: Path) -> Hashable:
    """A value that the tables of one format share, or None for what does not look like a table.

    Letter case and compression make no difference, and nor do synonyms such as .h5 and .hdf5.
    """
    if path.is_dir():
        if hdf5.is_zarr(path):
            return hdf5.read_zarr
        return parquet.read_parquet if parquet.is_in_parts(path) else None
    suffix = plain_suffix(path)
    return _READERS.get(suffix, suffix if suffix in TEXT_SUFFIXES else None)


def _read(path: Path, options: ReadOptions) -> Source:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    suffix = plain_suffix(path)
    if path.is_dir():
        suffix = ".zarr" if hdf5.is_zarr(path) else ".parquet"
    elif path.is_file() and not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    if options.dtype or options.channels:
        if suffix in _READERS or is_compressed(path):
            raise InputError(f"--dtype and --channels are for bare numbers, not for {path.name}.")
        return read_flat(path, options)
    if suffix in _UNREAD:
        raise InputError(f"{path}: {suffix} files are not read. Save it as CSV, .xlsx or .npy.")
    if suffix in _READERS and is_compressed(path):
        raise InputError(f"{path}: only text is read while compressed. Unpack the file first.")
    try:
        return _READERS.get(suffix, read_text)(path, options)
    except (InputError, MissingExtraError, PermissionError, MemoryError):
        raise
    except Exception as error:  # each library has many errors of its own for a damaged file
        if getattr(error, "errno", None) == errno.ENOMEM:
            size = f"{path.stat().st_size / 2**30:.1f} GiB"
            raise MemoryError(f"{path} ({size}) does not fit in the address space.") from error
        if suffix not in _READERS and not is_compressed(path):
            raise
        raise InputError(
            f"{path} is truncated, damaged or not a {path.suffix or suffix} file ({error}). "
            "Save it again."
        ) from error


def _filler(source: Source) -> set[int]:
    """Index columns, which lead and have no name, and empty columns left by stray separators."""
    if source.rows is None:
        return set()
    values, names = source.values, source.names or [""] * source.values.shape[1]
    unnamed = [j for j, name in enumerate(names) if UNNAMED.fullmatch(name)]
    blank = [j for j in unnamed if j not in source.text and np.isnan(values[0, j])]
    filler = {j for j in blank if np.isnan(values[:, j]).all()}
    if source.names is None:
        # Without a header, an empty column amid the data would shift those after it.
        return {j for j in filler if filler >= set(range(j)) or filler >= set(range(j, len(names)))}
    for j, name in enumerate(names[:-1]):
        if j not in unnamed and not (name in ("index", "level_0") and _counts_rows(source, j)):
            break
        if np.nan_to_num(values[:, j] % 1).any():  # measurements, whose name is missing
            break
        filler.add(j)
    return filler


def _counts_rows(source: Source, column: int) -> bool:
    values = source.values[:, column]
    return len(values) > 3 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _transposed(source: Source, place: str) -> Source:
    """Features in rows: a leading column of labels names them."""
    check_size(source.values.size * source.values.dtype.itemsize, place)
    width, filler = source.values.shape[1], _filler(source)
    whole = Table(source, list(range(width)), place, transposed=False)
    labelled = next((j for j in range(width) if j in source.text), None)
    names = None
    if labelled is not None and filler >= set(range(labelled)):
        names, filler = list(whole.labels(labelled)), filler | {labelled}
    samples = [j for j in range(width) if j not in filler]
    return Source(whole.numbers(samples, allow_missing=True, codes=False).T, names)


def _check_distinct(names: list[str], kept: list[int], place: str) -> None:
    seen: dict[str, int] = {}
    for name, position in zip(names, kept, strict=True):
        if seen.setdefault(name, position) != position:
            raise InputError(
                f"In {place}, columns {seen[name] + 1} and {position + 1} are both named {name!r}. "
                f"Rename one, or leave one out with --drop {position + 1}."
            )
