"""Positions in a table, and the same file with the sites moved between its lines."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from symlift._arrays.inputs.site_tables import site_columns
from symlift._arrays.inputs.sites import Sites, moved
from symlift._core.data.numeric import NotNumberError
from symlift._core.errors import InputError
from symlift._io.cells import escape, number, unescape
from symlift._io.encoding import read_text
from symlift._io.positions.given import GivenMap
from symlift._io.results import write_frame
from symlift._io.tables import Table, read_table

_TEXT = (".csv", ".tsv", ".txt", ".dat", ".xyz")
_ANGLE = re.compile(r"(sph.?)?(theta|phi|azimuth)\b")
_PLAIN_TABLE = "Give the positions as a table with the columns name, x, y and perhaps z."


def read_site_table(path: Path) -> GivenMap:
    try:
        return _read_table(path)
    except InputError as error:
        sentences = re.split(r"(?<=\.) (?=[A-Z])", str(error))
        # The flags for reading apply to the recording, and would not help here.
        kept = sentences[:1] + [sentence for sentence in sentences[1:] if " --" not in sentence]
        if kept == sentences:
            raise
        raise InputError(f"{' '.join(kept)} {_PLAIN_TABLE}") from error


def write_site_table(given: GivenMap, rows: np.ndarray, folder: Path) -> None:
    """Write the table in its own format or, if that cannot be written, with tabs."""
    suffix = given.path.suffix.lower() if given.path else ""
    target = folder / f"mended{suffix}"
    if suffix == ".npy":
        np.save(target, moved(given.held, rows).iloc[:, : len(given.cells)].to_numpy())
    elif suffix == ".xlsx":
        _mend_workbook(given, rows, target)
    elif not (suffix in _TEXT and _mend_text(given, rows, target)):
        write_frame(folder / "mended.tsv", _moved_table(given, rows))


def _read_table(path: Path) -> GivenMap:
    table = read_table(path)
    frame, cells = _cells(table)
    if path.name == "channel_positions.npy" and path.with_name("channel_map.npy").is_file():
        # Kilosort's output lists only the channels that it used, and says here which they are.
        wiring = read_table(path.with_name("channel_map.npy")).numbers().ravel()
        if len(wiring) != len(frame):
            raise InputError(f"{path} and the channel_map.npy beside it differ in length.")
        frame["chanMap0ind"] = wiring
    headings = [str(column).casefold() for column in frame]
    if "x" not in headings and any(map(_ANGLE.match, headings)):
        raise InputError(f"{path} gives angles, whose conventions vary. {_PLAIN_TABLE}")
    try:
        given = GivenMap.of(frame, path.name, path)
    except InputError as error:
        if isinstance(cause := error.__cause__, NotNumberError) and cause.column in frame:
            table.numbers([str(cause.column)] if table.names else None, allow_missing=True)
        raise
    if len(endless := np.flatnonzero(np.isinf(given.sites.positions).any(axis=1))):
        row = table.place(endless[0], 0).rpartition(", column")[0]
        raise InputError(f"{row}: a coordinate is infinite. Correct it.")
    return replace(given, lines=table.source.rows, cells=cells)


def _moved_table(given: GivenMap, rows: np.ndarray) -> pd.DataFrame:
    frame = moved(given.held, rows)
    if isinstance(frame.columns[0], str):
        return frame
    columns = site_columns(frame)
    roles = {columns.name: "name", columns.number: "channel"}
    return frame.rename(columns=roles | dict(zip(columns.axes, "xyz", strict=False)))


def _cells(table: Table) -> tuple[pd.DataFrame, tuple[int, ...]]:
    """The columns that hold anything, with their text, and their places. An empty cell is NaN."""
    source, columns = table.source, {}
    places: list[int] = []
    values = np.asarray(source.values, float)
    # A leading column with no heading is no feature of a table, but here it may name the sites.
    for j in range(values.shape[1]):
        column = pd.Series(values[:, j])
        if j in source.text and len(words := source.text[j]()):
            column = column.astype(object)
            column[words.index] = words.map(unescape)
        heading = (source.names[j] or f"column {j + 1}") if source.names else len(places)
        if source.units and source.units[j]:
            heading = f"{heading} [{source.units[j]}]"
        if j in table.kept or column.notna().any():
            columns[heading] = column
            places.append(j)
    return pd.DataFrame(columns), tuple(places)


def _mend_text(given: GivenMap, rows: np.ndarray, target: Path) -> bool:
    """Move the sites' cells between lines, and change nothing else; or find that one cannot."""
    if given.path is None or given.lines is None:
        return False
    text, codec = read_text(given.path)
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", text)
    keys = [given.cells[given.held.columns.get_loc(c)] for c in site_columns(given.held).keys]
    for separator in ("\t", ";", "|", ",", r"\s+"):
        pieces = [_pieces(line, separator) for line in lines]
        own = [pieces[line - 1] for line in given.lines]
        if min(map(len, own)) <= 2 * given.cells[-1] + 1:
            continue
        for line, site in zip(own, [list(own[row]) for row in rows], strict=True):
            for j in {*given.cells} - {*keys}:
                line[2 * j + 1] = site[2 * j + 1]
        for line in pieces:
            line[1::2] = map(_inert, line[1::2])
        target.write_text("".join(map("".join, pieces)), codec, newline="")
        if _reads_back(target, given.sites, rows):
            return True
        target.unlink()
    return False


def _pieces(line: str, separator: str) -> list[str]:
    """A line with cell j as its piece 2j + 1, and what lies between the cells as the others."""
    if separator == r"\s+":
        return re.split(r'("(?:[^"]|"")*"|\S+)', line)
    cell = rf'( *"(?:[^"]|"")*"|[^{separator}\r\n]*)'
    return re.split(rf"(?:^|(?<=[{separator}])){cell}", line)


def _inert(cell: str) -> str:
    """The cell as written, unless a spreadsheet would run it as a formula."""
    opening, text = re.split(r'(?s)^( *"?)', cell, maxsplit=1)[1:]
    is_number = any(not np.isnan(number(text.rstrip('"'), mark)) for mark in ".,")
    risky = text.startswith(("=", "+", "-", "@")) and len(text.rstrip('"')) > 1 and not is_number
    return opening + escape(text) if risky else cell


def _reads_back(path: Path, sites: Sites, rows: np.ndarray) -> bool:
    try:
        found = _read_table(path).sites
    except InputError:
        return False
    same = np.array_equal(found.positions, sites.positions[rows], equal_nan=True)
    return same and found.names == sites.names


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
