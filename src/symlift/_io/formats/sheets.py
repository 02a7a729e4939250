"""Excel workbooks."""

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
from symlift._io.cells import gather
from symlift._io.formats.heading import HEAD_ROWS, Heading, Row, extent, find_heading, is_comment
from symlift._io.source import ReadOptions, Source, choose

MAX_XML_BYTES = 2**29
_BLOCK_CELLS = 2**18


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
            rows = _rows(sheets[name], options.skip_rows)
            head = list(islice(rows, HEAD_ROWS))
            heading = find_heading(head, options.header, options.decimal, place)
            source = gather(_blocks(chain(head, rows), heading, place), options.decimal, place)
    return replace(source, names=heading.names, units=heading.units)


def _holds_table(sheet: Any) -> bool:
    sheet.reset_dimensions()  # the size that a sheet declares is often wrong
    rows = sheet.iter_rows(max_row=HEAD_ROWS, values_only=True)
    numeric = sum(any(isinstance(cell, int | float) for cell in row) for row in rows)
    return numeric > 1 and sheet.sheet_state == "visible"


def _rows(sheet: Any, skip: int) -> Iterator[Row]:
    for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if cell is None else str(cell).strip() for cell in row]
        if line > skip and any(cells):
            yield line, cells


def _blocks(
    rows: Iterator[Row], heading: Heading, place: str
) -> Iterator[tuple[list[int], pd.DataFrame]]:
    data = (
        (line, cells)
        for line, cells in rows
        if line >= heading.start and not is_comment(cells[0]) and cells != heading.names
    )
    while block := list(islice(data, 1 + _BLOCK_CELLS // heading.width)):
        for line, cells in block:
            if extent(cells) > heading.width:
                raise InputError(
                    f"{place}, row {line} has {cells[extent(cells) - 1][:40]!r} beside the table, "
                    f"in column {extent(cells)}. Delete that cell, or give its column a name."
                )
        frame = pd.DataFrame([cells for _, cells in block], dtype=object)
        yield [line for line, _ in block], frame.reindex(columns=range(heading.width))
