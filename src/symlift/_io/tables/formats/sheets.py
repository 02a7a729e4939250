"""Excel workbooks."""

import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from symlift._core.errors import InputError
from symlift._io.cells import decimal_mark, number
from symlift._io.source import BLOCK_CELLS, ReadOptions, Source, choose
from symlift._io.tables.formats.body import gather
from symlift._io.tables.formats.heading import HEAD_ROWS, Heading, Row, extent, find_heading

MAX_XML_BYTES = 2**29  # openpyxl takes minutes for this much
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')  # parts of a number format that scale nothing
_SAYS_PERCENT = re.compile(r"%|per ?cent|(?<![a-z])pct(?![a-z])", re.I)


class _Fraction(str):
    """A cell that is stored as 0.03, which is this text, and shown as 3%."""

    shown: str


def read_workbook(path: Path, options: ReadOptions) -> Source:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_XML_BYTES:
        raise InputError(
            f"{path} unpacks to {size / 2**20:.0f} MiB, and a workbook may have "
            f"{MAX_XML_BYTES / 2**20:.0f} MiB. Save the sheet as CSV."
        )
    with warnings.catch_warnings():
        # openpyxl warns about styles and extensions that it would lose on saving.
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            likely = [name for name, sheet in sheets.items() if _holds_table(sheet)]
            name = choose(dict.fromkeys(sheets, ""), likely, options, str(path))
            place = f"{path}, sheet {name!r}" if len(sheets) > 1 else str(path)
            decimal = options.decimal or _decimal_mark(sheets[name])
            rows = _rows(sheets[name], options.skip_rows, decimal or ".")
            head = list(islice(rows, HEAD_ROWS))
            longest = max((len(cells) for _, cells in head), default=0)
            head = [(line, cells + [""] * (longest - len(cells))) for line, cells in head]
            heading = find_heading(head, options.header, decimal, place)
            percent: dict[int, str] = {}
            blocks = _blocks(_in_percent(chain(head, rows), heading, percent), heading, place)
            source = gather(blocks, heading, options)
    return replace(source, percent=percent)


def _holds_table(sheet: Any) -> bool:
    sheet.reset_dimensions()  # the size that a sheet declares is often wrong
    rows = sheet.iter_rows(max_row=HEAD_ROWS, values_only=True)
    numeric = sum(any(isinstance(cell, int | float) for cell in row) for row in rows)
    return numeric > 1 and sheet.sheet_state == "visible"


def _decimal_mark(sheet: Any) -> str | None:
    """The mark that numbers stored as text prove, unless most of them speak against it."""
    rows = sheet.iter_rows(max_row=HEAD_ROWS, values_only=True)
    cells = [cell.strip() for row in rows for cell in row if isinstance(cell, str)]
    try:
        mark = decimal_mark([(0, cells)], "", "")
    except InputError:  # the doubtful cells are named later, if their column is used
        return None
    with_points = sum("." in cell and not math.isnan(number(cell)) for cell in cells)
    with_commas = sum("," in cell and not math.isnan(number(cell, ",")) for cell in cells)
    return None if mark == "," and with_points >= with_commas else mark


def _rows(sheet: Any, skip: int, decimal: str) -> Iterator[Row]:
    for line, row in enumerate(sheet.iter_rows(), 1):
        cells = [_text(cell, decimal) for cell in row]
        if line > skip and any(cells):
            yield line, cells


def _text(cell: Any, decimal: str) -> str:
    """A number is spelled with the mark that text cells use, so that it reads back as itself."""
    if type(value := cell.value) not in (int, float):
        return "" if value is None else str(value).strip()
    text = str(value).replace(".", decimal)
    if "%" not in cell.number_format or "%" not in _LITERAL.sub("", cell.number_format):
        return text
    fraction = _Fraction(text)
    fraction.shown = f"{100 * value:.15g}".replace(".", decimal)
    return fraction


def _in_percent(rows: Iterator[Row], heading: Heading, found: dict[int, str]) -> Iterator[Row]:
    """Percent cells as shown, in a column whose heading says %. ``found`` gets their units."""
    labels = [*enumerate(heading.names or []), *enumerate(heading.units or [])]
    declared = {j for j, label in labels if _SAYS_PERCENT.search(label)}
    for line, cells in rows:
        for j, cell in enumerate(cells):
            if isinstance(cell, _Fraction) and line >= heading.start:
                found[j], cells[j] = ("%", cell.shown) if j in declared else ("-", cell)
        yield line, cells


def _blocks(
    rows: Iterator[Row], heading: Heading, place: str
) -> Iterator[tuple[list[int], pd.DataFrame]]:
    data = (row for row in rows if heading.is_data(row[0], row[1] + [""] * heading.width))
    while block := list(islice(data, 1 + BLOCK_CELLS // heading.width)):
        for line, cells in block:
            if extent(cells) > heading.width:
                raise InputError(
                    f"{place}, row {line} has {cells[extent(cells) - 1][:40]!r} beside the table, "
                    f"in column {extent(cells)}. Delete that cell, or give its column a name."
                )
        frame = pd.DataFrame([cells for _, cells in block], dtype=object)
        yield [line for line, _ in block], frame.reindex(columns=range(heading.width))
