"""Delimited text: CSV, TSV and columns aligned with spaces.

CleverCSV finds the separator, and pandas parses the numbers. Between the two, each line is checked
against the heading, so that a fault can be named by its row.
"""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import clevercsv
import pandas as pd

from symlift._core.errors import InputError
from symlift._io.cells import decimal_mark, is_date, number
from symlift._io.encoding import encoding_of
from symlift._io.source import ReadOptions, Source, check_size
from symlift._io.tables.formats.body import gather, is_statistic, left_out
from symlift._io.tables.formats.compression import open_binary, plain_suffix
from symlift._io.tables.formats.flat_binary import FLAT_SUFFIXES
from symlift._io.tables.formats.heading import (
    HEAD_ROWS,
    Heading,
    Row,
    extent,
    find_heading,
    is_comment,
)

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")
_HEAD_CHARACTERS = 2**17  # the head is parsed in Python, so long rows cut it short
_BLOCK_CHARACTERS = 2**23  # handed to pandas at once
_MAX_LINE = 2**25  # characters; a file with no line ends is refused before it fills the memory
_NO_ROW = re.compile(r"sep=.\s*|[-=+|: ]+\n?")  # a hint for Excel, or a ruled line
_NAME_WITH_UNIT = re.compile(r" (?=[\[(])")
# Before pandas 3.1, the default parser reads 0.000000000000000000066 as 0.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}

Line = tuple[int, str]


def read_text(path: Path, options: ReadOptions) -> Source:
    place, encoding = str(path), options.encoding
    try:
        with (
            open_binary(path, options) as raw,
            io.TextIOWrapper(raw, encoding := encoding or encoding_of(raw)) as stream,
        ):
            lines = _lines(stream, options.skip_rows, path)
            head = _head(lines)
            separator = options.separator or _separator([text for _, text in head])
            rows = list(_rows(head, separator))
            decimal = options.decimal or decimal_mark(rows[len(rows) // 4 :], separator, place)
            heading = find_heading(rows, options.header, decimal, place)
            if not options.separator and _may_be_one_column(rows, separator, heading):
                raise InputError(
                    f"{place} may hold one column with decimal commas, or two of whole numbers "
                    "below a title. Pass --separator ';' for one, or --separator , for two."
                )
            if len(head) > 10:
                line_length = sum(len(text) for _, text in head[-10:]) / 10
                check_size(8 * heading.width * path.stat().st_size / line_length, place, slack=2)
            records = _records(chain(head, lines), separator, heading)
            return gather(_blocks(records, separator, heading), heading, options)
    except UnicodeError as error:
        raise _not_text(path, f"is not {str(encoding).removesuffix('-sig')} text") from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} is not a delimited table: {error}") from error


def _not_text(path: Path, fault: str) -> InputError:
    advice = "save it as UTF-8, or name its encoding, as in --encoding gbk or --encoding utf-16le"
    if (suffix := plain_suffix(path)) in TEXT_SUFFIXES:
        return InputError(f"{path} {fault}. To read it, {advice}.")
    if suffix in FLAT_SUFFIXES:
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
        is_blank = text.isspace() or (("=" in text or "---" in text) and _NO_ROW.fullmatch(text))
        if line > skip and not is_blank:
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
    """The separator of the last rows that hold digits, which are surely below any titles."""
    with_digits = [text for text in head if re.search(r"\d", text)] or head
    lines = [text for text in with_digits if not is_comment(text.lstrip())] or with_digits
    # The detector is slow on long lines, and knows no dialect of aligned columns.
    sample = [
        re.sub(" +", " ", text[:1000].strip(" \n")) for text in lines[len(lines) // 2 :][-12:]
    ]
    # Numbers may hold commas and spaces, so any other mark that leads most rows' numbers wins.
    marks = [mark for text in sample for mark in {*re.findall(r'([\t;|]) *"?[-+−]?\.?\d', text)}]
    likely = [mark for mark in "\t;|" if 2 * marks.count(mark) > len(sample)]
    with suppress(clevercsv.Error, clevercsv.exceptions.NoDetectionResult):
        dialect = clevercsv.Detector().detect("\n".join(sample), delimiters=likely or [*"\t;|, "])
        if dialect and dialect.delimiter:
            return dialect.delimiter
    return likely[0] if likely else ","


def _may_be_one_column(rows: list[Row], separator: str, heading: Heading) -> bool:
    titled = heading.names is None and len(rows[0][1]) == 1 and rows[0][0] == heading.start - 1
    whole = all(cell.lstrip("-").isdecimal() for _, cells in rows[1:] for cell in cells)
    return separator == "," and heading.width == 2 and titled and whole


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


def _records(lines: Iterator[Line], separator: str, heading: Heading) -> Iterator[Line]:
    """The rows of data, each as one line of exactly ``heading.width`` cells."""
    padding, last_name = separator + " \n", (heading.names or [""])[-1] or "\0"
    initial = last_name[0]  # a repeated header is rare, and one character is quicker to rule out
    start, width, place = heading.start, heading.width, heading.place
    notes: list[Row] = []  # rows that do not fit, which is a fault unless no data follow
    for line, text in lines:
        if separator == " " and '"' not in text:
            text = " ".join(text.split()) + "\n"
        regular = (
            '"' not in text and "#" not in text and text.count(separator) == width - 1 and not notes
        )
        if regular and line >= start and not (initial in text and last_name in text):
            if text.strip(padding):
                yield line, text if text.endswith("\n") else text + "\n"
            continue
        cells = _cells(text, lines, separator)
        if not heading.is_data(line, cells):
            continue
        if notes or len(cells) < width or extent(cells) > width:
            notes.append((line, cells))
            if _is_note(cells, heading) and len(notes) <= HEAD_ROWS:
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


def _is_note(cells: list[str], heading: Heading) -> bool:
    """Whether a row that does not fit the table is a statistic or prose, and no damaged data."""
    filled = {j: cell for j, cell in enumerate(cells[:100]) if cell}
    words = [
        j for j, c in filled.items() if math.isnan(number(c, heading.decimal)) and not is_date(c)
    ]
    if not words or words[0] != min(filled):
        return False
    is_prose = 2 * len(words) > len(filled) and (len(filled) == 1 or not heading.labels >= {*words})
    return is_prose or is_statistic(cells[words[0]])


def _blocks(
    records: Iterator[Line], separator: str, heading: Heading
) -> Iterator[tuple[list[int], pd.DataFrame]]:
    # Small blocks save memory, but pandas spends time on each column of each block.
    most = _BLOCK_CHARACTERS // (4 if heading.width <= 128 else 1)
    common = ["", "NaN", "nan", "NA"]  # the rest of MISSING takes a slower way
    missing = {j: [""] if j in heading.labels else common for j in range(heading.width)}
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
                decimal=heading.decimal or ".",
                names=range(heading.width),
                dtype=dict.fromkeys(heading.labels, object),
                keep_default_na=False,
                na_values=missing,
                skip_blank_lines=False,
                low_memory=False,
                **_EXACT,
            ),
        )
