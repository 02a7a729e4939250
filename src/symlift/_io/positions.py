"""Reading a map of sensor positions, and writing it back mended in the same format."""

import csv
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from symlift._core.errors import InputError, require
from symlift._core.numeric import NotNumberError
from symlift._io.formats.montages import is_montage_file, read_montage, write_montage
from symlift._io.formats.recordings import is_recording, open_raw
from symlift._io.results import write_frame
from symlift._io.tables import Table, read_table
from symlift._lifting.sites import Sites, listed_sites, moved, name_column

_TEXT = (".csv", ".tsv", ".txt", ".dat", ".xyz")
_ANGLE = re.compile(r"(sph.?)?(theta|phi|azimuth)\b")
_PLAIN_TABLE = "Give the positions as a UTF-8 table with the columns name, x, y and perhaps z."


@dataclass(frozen=True)
class GivenMap:
    """A map's ``sites``, the object that they came in, and its ``origin`` in words.

    For a table, ``lines`` has the number of each site's line in the file, from 1.
    """

    sites: Sites
    held: Any
    origin: str
    path: Path | None = None
    lines: np.ndarray | None = None

    @classmethod
    def of(cls, held: Any, origin: str, path: Path | None = None, lines: Any = None) -> Self:
        try:
            return cls(listed_sites(held), held, origin, path, lines)
        except InputError as error:
            if path is None:
                raise
            raise InputError(f"{path}: {error}") from error


def read_positions(path: Path) -> GivenMap:
    """A table, a ProbeInterface file, a file that MNE reads, or the name of one of its montages."""
    suffix = path.suffix.lower()
    if not path.exists():
        if len(path.parts) > 1 or suffix[1:].isalpha():
            raise InputError(f"{path} does not exist.")
        return GivenMap.of(path.name, f"the montage {path.name}")
    if suffix == ".prb":
        raise InputError(
            f"{path} is a Python script, so it is not read. If you trust it, convert it with "
            "probeinterface.read_prb and probeinterface.write_probeinterface."
        )
    if is_montage_file(path):
        return GivenMap.of(read_montage(path), path.name, path)
    if is_recording(path):
        return GivenMap.of(open_raw(path).info, path.name, path)
    if suffix == ".json":
        return GivenMap.of(_read_probe(path), path.name, path)
    try:
        return _read_table(path)
    except InputError as error:
        sentences = re.split(r"(?<=\.) (?=[A-Z])", str(error))
        # The flags for reading apply to the recording, and would not help here.
        kept = sentences[:1] + [sentence for sentence in sentences[1:] if " --" not in sentence]
        if kept == sentences:
            raise
        raise InputError(f"{' '.join(kept)} {_PLAIN_TABLE}") from error


def _read_table(path: Path) -> GivenMap:
    table = read_table(path)
    frame = _cells(table)
    headings = [str(column).casefold() for column in frame]
    if "x" not in headings and any(map(_ANGLE.match, headings)):
        raise InputError(f"{path} gives angles, whose conventions vary. {_PLAIN_TABLE}")
    try:
        given = GivenMap.of(frame, path.name, path, table._source.rows)
    except InputError as error:
        if isinstance(cause := error.__cause__, NotNumberError) and cause.column in frame:
            table.numbers([str(cause.column)] if table.names else None, allow_missing=True)
        raise
    if len(endless := np.flatnonzero(np.isinf(given.sites.positions).any(axis=1))):
        row = table.place(endless[0], 0).rpartition(", column")[0]
        raise InputError(f"{row}: a coordinate is infinite. Correct it.")
    return given


def write_mended(given: GivenMap, rows: np.ndarray, folder: Path) -> None:
    """Write the map in which the channel listed i-th is at the site ``rows[i]``.

    The file is called ``mended``, with the suffix of the given one. A map that came in a format
    that cannot be written, or in no file, becomes a table as in a BIDS ``electrodes.tsv``.
    """
    suffix = given.path.suffix.lower() if given.path else ""
    target = folder / f"mended{suffix}"
    montage = given.path if given.path and is_montage_file(given.path) else None
    if montage and write_montage(montage, given.held, rows, folder):
        return
    if suffix == ".json":
        library = require("probeinterface", "recordings", "Writing a probe")
        library.write_probeinterface(target, moved(given.held, rows))
    elif given.path and suffix == ".npy":
        np.save(target, np.load(given.path)[rows])
    elif given.path and given.lines is not None and suffix in _TEXT:
        _mend_text(given, given.path, given.lines - 1, rows, target)
    elif given.path and given.lines is not None and suffix == ".xlsx":
        _mend_workbook(given, rows, target)
    else:
        frame = pd.DataFrame(given.sites.positions[rows]).rename(columns=dict(enumerate("xyz")))
        if given.sites.names:
            frame.insert(0, "name", given.sites.names)
            frame = frame.dropna()
        write_frame(folder / "mended.tsv", frame)


def _read_probe(path: Path) -> Any:
    library = require("probeinterface", "recordings", f"Reading {path.name}")
    try:
        if "probes" not in json.loads(path.read_bytes()):
            raise ValueError("it lists no probes")
        return library.read_probeinterface(path)
    except PermissionError:
        raise
    except Exception as error:  # the library has many errors of its own for a damaged file
        raise InputError(
            f"{path} is not a ProbeInterface file that can be read ({error}). {_PLAIN_TABLE}"
        ) from error


def _cells(table: Table) -> pd.DataFrame:
    """The whole table, with its text. An empty cell is NaN."""
    source, columns = table._source, {}
    values = np.asarray(source.values, float)
    # A leading column with no heading is no feature of a table, but here it may name the sites.
    for j in sorted({*table._kept, *source.text}):
        column = pd.Series(values[:, j])
        if j in source.text and len(words := source.text[j]()):
            column = column.astype(object)
            column[words.index] = words
        columns[(source.names[j] or f"column {j + 1}") if source.names else j] = column
    return pd.DataFrame(columns)


def _mend_text(
    given: GivenMap, path: Path, numbers: np.ndarray, rows: np.ndarray, target: Path
) -> None:
    """Move whole lines and leave each name where it was, so that nothing else changes."""
    with path.open(encoding="utf-8", newline="") as stream:
        lines = list(stream)
    mark = "\ufeff" * lines[0].startswith("\ufeff")
    lines[0] = lines[0].removeprefix(mark)
    old = [lines[number].rstrip("\r\n") for number in numbers]
    column = name_column(given.held)
    for i in np.flatnonzero(rows != np.arange(len(rows))):
        line = old[rows[i]]
        if column is not None:
            line = _renamed(line, old[i], list(given.held).index(column), given.held.shape[1])
        lines[numbers[i]] = line + lines[numbers[i]][len(old[i]) :]
    target.write_text(mark + "".join(lines), "utf-8", newline="")


def _renamed(line: str, like: str, column: int, width: int) -> str:
    """``line`` with the name, and any leading index, of the line ``like``."""
    for separator in "\t;|, ":
        texts = [" ".join(text.split()) if separator == " " else text for text in (line, like)]
        cells, others = csv.reader(texts, delimiter=separator)
        if len(cells) >= width:
            break
    while len(cells) > width and not cells[-1]:  # stray separators at the end of a line
        cells.pop()
    index = max(len(cells) - width, 0)
    cells[:index], cells[index + column] = others[:index], others[index + column]
    csv.writer(result := io.StringIO(), delimiter=separator, lineterminator="").writerow(cells)
    return result.getvalue()


def _mend_workbook(given: GivenMap, rows: np.ndarray, target: Path) -> None:
    """The table's cells on a new sheet. Users' text is stored as text, never as a formula."""
    import openpyxl

    frame, book = moved(given.held, rows), openpyxl.Workbook()
    sheet = book.worksheets[0]
    if isinstance(frame.columns[0], str):
        sheet.append(list(frame.columns))
    for cells in frame.astype(object).where(frame.notna(), None).to_numpy():
        sheet.append(list(cells))
    for cell in (cell for cells in sheet.iter_rows() for cell in cells):
        if isinstance(cell.value, str):
            cell.data_type = "s"
    book.save(target)
