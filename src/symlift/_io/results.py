"""Writing tables: whole or not at all, and safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from symlift._core.errors import InputError
from symlift._core.files import PathLike, staged_file
from symlift._io.cells import escape, escape_name
from symlift._io.source import BLOCK_CELLS

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def check_table_path(path: PathLike) -> None:
    """Refuse a file name that ``write_table`` would, before the work that leads up to it."""
    if Path(path).suffix.lower() not in (".npy", *_SEPARATORS):
        raise InputError(f"Cannot write {path}: end the name with .npy, .csv or .tsv.")


def write_table(
    path: PathLike,
    values: np.ndarray | Iterable[np.ndarray],
    names: Sequence[str] | None = None,
    *,
    n_rows: int | None = None,
) -> None:
    """Write numbers as .npy, .csv or .tsv. Text files get a header if there are ``names``.

    ``values`` is an array or, with ``n_rows``, an iterable of blocks of rows that is consumed one
    block at a time.
    """
    check_table_path(path)
    if n_rows is None:
        whole = np.asarray(values)
        values, n_rows = [whole], len(whole)
    blocks = _counted([values] if isinstance(values, np.ndarray) else values, n_rows)
    with staged_file(path) as scratch:
        if scratch.suffix.lower() == ".npy":
            _write_npy(scratch, blocks, n_rows)
            return
        separator = _SEPARATORS[scratch.suffix.lower()]
        with _open_text(scratch, names) as stream:
            if names is not None:
                _write_row(stream, [escape_name(name) for name in names], separator)
            for block in blocks:
                # NumPy prints the shortest digits that read back as the same number.
                cells = block.reshape(len(block), -1).astype(str).tolist()
                stream.writelines(separator.join(row) + "\n" for row in cells)


def write_frame(path: PathLike, frame: pd.DataFrame) -> None:
    """Write a small frame, text cells included, as .csv or .tsv without its index."""
    if (separator := _SEPARATORS.get(Path(path).suffix.lower())) is None:
        raise InputError(f"Cannot write {path}: end the name with .csv or .tsv.")
    rows = [[escape_name(str(name)) for name in frame.columns]]
    for row in frame.astype(object).where(frame.notna(), None).to_numpy():
        rows.append([escape(cell) if isinstance(cell, str) else cell for cell in row])
    with staged_file(path) as scratch, _open_text(scratch, chain(*rows)) as stream:
        for cells in rows:
            _write_row(stream, cells, separator)


def _counted(blocks: Iterable[np.ndarray], n_rows: int) -> Iterator[np.ndarray]:
    """Small blocks, which must add up to ``n_rows``."""
    seen = 0
    for block in map(np.asarray, blocks):
        seen += len(block)
        step = 1 + BLOCK_CELLS * len(block) // max(block.size, 1)
        yield from (block[start : start + step] for start in range(0, len(block), step))
    if seen != n_rows or not seen:
        raise ValueError(f"Expected {n_rows or 'some'} rows to write, and got {seen}.")


def _write_npy(path: Path, blocks: Iterator[np.ndarray], n_rows: int) -> None:
    first = next(blocks)
    header = {"descr": first.dtype.str, "fortran_order": False, "shape": (n_rows, *first.shape[1:])}
    with path.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        for block in chain([first], blocks):
            stream.write(block.astype(first.dtype, copy=False).tobytes())


def _open_text(path: Path, cells: Iterable[object] | None) -> IO[str]:
    """Excel reads UTF-8 only after a byte-order mark, which plain ASCII is better without."""
    plain = cells is None or all(str(cell).isascii() for cell in cells)
    return path.open("w", encoding="utf-8" if plain else "utf-8-sig", newline="")


def _write_row(stream: IO[str], cells: Sequence[object], separator: str) -> None:
    # Quotes also protect text from the separators that another locale's spreadsheet splits on.
    risky = any(isinstance(cell, str) and not set(cell).isdisjoint(";,\t|\r") for cell in cells)
    quoting: Any = csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL
    csv.writer(stream, delimiter=separator, lineterminator="\n", quoting=quoting).writerow(cells)
