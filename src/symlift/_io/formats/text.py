"""Delimited text: CSV, TSV and columns aligned with spaces."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd

from symlift._core.errors import InputError
from symlift._io.cells import decimal_mark, gather, number
from symlift._io.formats.heading import HEAD_ROWS, Heading, Row, extent, find_heading, is_comment
from symlift._io.source import ReadOptions, Source, check_size

_SEPARATORS = "\t;,| "
_HEAD_CHARACTERS = 2**17
_BLOCK_CHARACTERS = 2**23
_MAX_LINE = 2**25
_EXCEL_HINT = re.compile(r"sep=(.)\s*")
_NAME_WITH_UNIT = re.compile(r" (?=[\[(])")
# Before pandas 3.1, the default parser reads 0.000000000000000000066 as 0.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}

Line = tuple[int, str]


def read_text(path: Path, options: ReadOptions) -> Source:
    place = str(path)
    try:
        with path.open(encoding=options.encoding) as stream:
            lines = _lines(stream, options.skip_rows, place)
            head = _head(lines)
            separator = options.separator or _separator([text for _, text in head], path)
            rows = list(_rows(head, separator))
            decimal = options.decimal or decimal_mark(rows[len(rows) // 4 :], separator, place)
            heading = find_heading(rows, options.header, decimal, place)
            if len(head) > 10:
                line_length = sum(len(text) for _, text in head[-10:]) / 10
                check_size(8 * heading.width * path.stat().st_size / line_length, place, slack=2)
            records = _records(chain(head, lines), separator, heading, place)
            source = gather(_blocks(records, separator, decimal, heading.width), decimal, place)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {options.encoding.removesuffix('-sig')} text. Save it as UTF-8, or "
            "name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} is not a delimited table: {error}") from error
    return replace(source, names=heading.names, units=heading.units)


def _lines(stream: io.TextIOBase, skip: int, place: str) -> Iterator[Line]:
    """The numbered lines that are not blank."""
    for line, text in enumerate(iter(lambda: stream.readline(_MAX_LINE), ""), 1):
        if len(text) == _MAX_LINE or "\0" in text:
            raise InputError(
                f"{place}, row {line} is not a row of text. The formats are CSV, TSV, .npy, .npz, "
                ".xlsx, .parquet, .mat, .h5 and .zarr; for UTF-16 text, pass --encoding utf-16."
            )
        if line > skip and not text.isspace() and not _EXCEL_HINT.fullmatch(text):
            yield line, text


def _head(lines: Iterator[Line]) -> list[Line]:
    head, n_rows, size = [], 0, 0
    for line, text in lines:
        head.append((line, text))
        n_rows, size = n_rows + (not is_comment(text)), size + len(text)
        if n_rows >= HEAD_ROWS or (n_rows >= 12 and size > _HEAD_CHARACTERS):
            break
    return head


def _separator(head: list[str], path: Path) -> str:
    """The separator that leaves the fewest cells that are not numbers, and the most that are."""
    lines = [text for text in head if not is_comment(text.lstrip())]
    sample = list(enumerate(lines[len(lines) // 2 :][-12:]))

    def merit(separator: str) -> tuple[bool, float]:
        rows = [cells for _, cells in _rows(sample, separator)]
        numbers = sum(
            not math.isnan(number(cell, ".")) or not math.isnan(number(cell, ","))
            for cells in rows
            for cell in cells
        )
        splits = 2 * sum(len(cells) > 1 for cells in rows) > len(rows)
        # A tab or semicolon in most rows outranks commas and spaces, which numbers may contain.
        return splits and numbers > 0 and separator in "\t;|", numbers * splits

    best = max(_SEPARATORS, key=merit)
    return best if merit(best)[1] else ","


def _rows(lines: Iterable[Line], separator: str) -> Iterator[Row]:
    """The cells of each row that has any."""
    lines = iter(lines)
    for line, text in lines:
        if cells := _cells(text, lines, separator):
            yield line, cells


def _cells(text: str, more: Iterator[Line], separator: str) -> list[str]:
    """One row's cells, or none if all are blank. A quoted cell may run on into ``more``."""
    if separator == " ":
        text = _NAME_WITH_UNIT.sub("\xa0", text.replace("\t", " ").strip())
    run_on = () if is_comment(text) else (rest for _, rest in more)
    reader = csv.reader(chain([text], run_on), delimiter=separator, skipinitialspace=True)
    cells = [cell.replace("\xa0", " ").strip() for cell in next(reader, [])]
    return cells if any(cells) else []


def _records(lines: Iterator[Line], separator: str, heading: Heading, place: str) -> Iterator[Line]:
    """The rows of data, each as one line of exactly ``heading.width`` cells."""
    padding, last_name = separator + " \n", (heading.names or [""])[-1]
    for line, text in lines:
        if is_comment(text.lstrip(" ")):
            continue
        if separator == " " and '"' not in text:
            text = " ".join(text.split()) + "\n"
        regular = '"' not in text and text.count(separator) == heading.width - 1
        if regular and line >= heading.start and not (last_name and last_name in text):
            if text.strip(padding):
                yield line, text if text.endswith("\n") else text + "\n"
            continue
        cells = _cells(text, lines, separator)
        if line < heading.start or not cells or cells[: heading.width] == heading.names:
            continue
        if len(cells) < heading.width or extent(cells) > heading.width:
            raise InputError(
                f"{place}, row {line} has {len(cells)} cells where the table has {heading.width}: "
                f"{text.strip()[:60]!r}. Complete or delete the row, or start it with #."
            )
        joined = io.StringIO()
        csv.writer(joined, delimiter=separator, lineterminator="\n").writerow(
            cells[: heading.width]
        )
        yield line, joined.getvalue()


def _blocks(
    records: Iterator[Line], separator: str, decimal: str | None, width: int
) -> Iterator[tuple[list[int], pd.DataFrame]]:
    while True:
        lines, buffer = [], io.BytesIO()
        for line, text in records:
            lines.append(line)
            buffer.write(text.encode())
            if buffer.tell() > _BLOCK_CHARACTERS:
                break
        if not lines:
            return
        buffer.seek(0)
        yield (
            lines,
            pd.read_csv(
                buffer,
                sep=separator,
                decimal=decimal or ".",
                names=range(width),
                skip_blank_lines=False,
                low_memory=False,
                **_EXACT,
            ),
        )
