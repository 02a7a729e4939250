"""Delimited text: CSV, TSV and columns aligned with spaces.

pandas parses the numbers. The separator and the heading are found here, because the libraries that
guess them read at most half of the tables in our tests; see docs/benchmarks/files.md.
"""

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
from symlift._io.cells import decimal_mark, number
from symlift._io.formats.body import gather, is_note, left_out
from symlift._io.formats.compression import open_binary, plain_suffix
from symlift._io.formats.heading import HEAD_ROWS, Heading, Row, extent, find_heading, is_comment
from symlift._io.source import ReadOptions, Source, check_size

_SEPARATORS = "\t;,| "
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")
_FLAT_SUFFIXES = (".dat", ".bin", ".raw")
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
        with open_binary(path, options) as raw, io.TextIOWrapper(raw, options.encoding) as stream:
            lines = _lines(stream, options.skip_rows, path)
            head = _head(lines)
            separator = options.separator or _separator([text for _, text in head])
            rows = list(_rows(head, separator))
            decimal = options.decimal or decimal_mark(rows[len(rows) // 4 :], separator, place)
            heading = find_heading(rows, options.header, decimal, place)
            if len(head) > 10:
                line_length = sum(len(text) for _, text in head[-10:]) / 10
                check_size(8 * heading.width * path.stat().st_size / line_length, place, slack=2)
            records = _records(chain(head, lines), separator, decimal, heading, place)
            source = gather(_blocks(records, separator, decimal, heading.width), decimal, place)
    except UnicodeError as error:
        raise _not_text(path, f"is not {options.encoding.removesuffix('-sig')} text") from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} is not a delimited table: {error}") from error
    return replace(source, names=heading.names, units=heading.units)


def _not_text(path: Path, fault: str) -> InputError:
    advice = "save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
    if (suffix := plain_suffix(path)) in _TEXT_SUFFIXES:
        return InputError(f"{path} {fault}. To read it, {advice}.")
    if suffix in _FLAT_SUFFIXES:
        return InputError(
            f"{path} seems to be a binary file. If it holds bare numbers, give their type and the "
            f"number of channels, as in --dtype int16 --channels 384. If it is text, {advice}."
        )
    return InputError(
        f"{path} {fault}, and {suffix or 'such'} files are not among the binary formats that are "
        "read. Save it as CSV, .npy, Parquet or HDF5. If it holds bare numbers, give --dtype and "
        f"--channels. If it is text, {advice}."
    )


def _lines(stream: io.TextIOBase, skip: int, path: Path) -> Iterator[Line]:
    """The numbered lines that are not blank."""
    for line, text in enumerate(iter(lambda: stream.readline(_MAX_LINE), ""), 1):
        if "\0" in text:
            raise _not_text(path, f"has a NUL character in row {line}, which is not a row of text")
        if len(text) == _MAX_LINE:
            raise InputError(
                f"{path}, row {line} is longer than the limit of {_MAX_LINE - 1:,} characters. "
                "Give each sample a line of its own, or save the table as .npy."
            )
        if line > skip and not (text.isspace() or ("=" in text and _EXCEL_HINT.fullmatch(text))):
            yield line, text


def _head(lines: Iterator[Line]) -> list[Line]:
    head, n_rows, size = [], 0, 0
    for line, text in lines:
        head.append((line, text))
        n_rows, size = n_rows + (not is_comment(text)), size + len(text)
        if n_rows >= HEAD_ROWS or (n_rows >= 12 and size > _HEAD_CHARACTERS):
            break
    return head


def _separator(head: list[str]) -> str:
    """The separator that leaves the fewest cells that are not numbers, and the most that are."""
    lines = [text[:_HEAD_CHARACTERS] for text in head if not is_comment(text.lstrip())]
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


def _records(
    lines: Iterator[Line], separator: str, decimal: str | None, heading: Heading, place: str
) -> Iterator[Line]:
    """The rows of data, each as one line of exactly ``heading.width`` cells."""
    padding, last_name = separator + " \n", (heading.names or [""])[-1] or "\0"
    initial = last_name[0]  # a repeated header is rare, and one character is quicker to rule out
    start, width = heading.start, heading.width
    notes: list[Row] = []  # rows that do not fit, which is a fault unless no data follow
    for line, text in lines:
        if "#" in text and is_comment(text.lstrip(" ")):
            continue
        if separator == " " and '"' not in text:
            text = " ".join(text.split()) + "\n"
        regular = '"' not in text and text.count(separator) == width - 1 and not notes
        if regular and line >= start and not (initial in text and last_name in text):
            if text.strip(padding):
                yield line, text if text.endswith("\n") else text + "\n"
            continue
        cells = _cells(text, lines, separator)
        if line < start or not cells or cells[:width] == heading.names:
            continue
        if notes or len(cells) < width or extent(cells) > width:
            notes.append((line, cells))
            if is_note(cells, decimal) and len(notes) <= HEAD_ROWS:
                continue
            line, cells = notes[0]
            raise InputError(
                f"{place}, row {line} has {len(cells)} cells where the table has {width}: "
                f"{separator.join(cells)[:60]!r}. Complete or delete the row, or start it with #."
            )
        joined = io.StringIO()
        csv.writer(joined, delimiter=separator, lineterminator="\n").writerow(cells[:width])
        yield line, joined.getvalue()
    if notes:
        note = separator.join(notes[0][1])[:40]
        left_out(place, [line for line, _ in notes], f"{note!r} reads as a note below the table")


def _blocks(
    records: Iterator[Line], separator: str, decimal: str | None, width: int
) -> Iterator[tuple[list[int], pd.DataFrame]]:
    # Small blocks save memory, but pandas spends time on each column of each block.
    most = _BLOCK_CHARACTERS // (4 if width <= 128 else 1)
    while True:
        lines, texts, size = [], [], 0
        for line, text in records:
            lines.append(line)
            texts.append(text)
            if (size := size + len(text)) > most:
                break
        if not lines:
            return
        buffer = io.BytesIO("".join(texts).encode())
        texts.clear()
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
