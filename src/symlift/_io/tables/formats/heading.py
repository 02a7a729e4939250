"""Titles, header and units: what stands above the data in a text file or sheet."""

import math
import re
import warnings
from dataclasses import dataclass
from itertools import groupby
from statistics import median

import numpy as np

from symlift._core.errors import InputError
from symlift._io.cells import MISSING, is_date, is_dressed, number, unescape

HEAD_ROWS = 200  # that settle the layout: enough for a long preamble and as many rows of data

Row = tuple[int, list[str]]
"""A row's number in the file, and its cells without surrounding space."""

_HASH = re.compile(r"#(?!N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!|#+(?:[,;\t|]|$))")
_BRACKETED = re.compile(r"[\[(]([^\[\]()]*)[\])]")


@dataclass(frozen=True)
class Heading:
    """The layout of a table, as its first rows show it."""

    names: list[str] | None
    units: list[str] | None
    start: int
    """The number of the first row that may be data."""
    width: int
    labels: frozenset[int]
    """The columns that hold words, and not numbers or dates."""
    numbered: bool
    """Whether the first column holds whole numbers, which may be labels too."""
    decimal: str | None
    place: str

    def is_data(self, line: int, cells: list[str]) -> bool:
        """Whether a row is neither part of the heading, nor the header again, nor a comment."""
        if line < self.start or not cells:
            return False
        if cells[: self.width] == self.names:
            if not any(math.isnan(number(cell, self.decimal)) for cell in self.names):
                raise InputError(
                    f"{self.place}, row {line} has the same numbers as the header. Delete it if it "
                    "is the header again, and pass --no-header if both are data."
                )
            return False
        return not is_comment(cells[0]) or self._has_hash_label(line, cells)

    def _has_hash_label(self, line: int, cells: list[str]) -> bool:
        """Whether a row that starts with # is a sample with a label such as #2."""
        label, rest = cells[0], cells[1:]
        fits = extent(cells) <= self.width <= len(cells)
        if not fits or all(math.isnan(number(cell, self.decimal)) for cell in rest):
            return False
        if 0 in self.labels and re.match(r"#[^\s#]", label):
            if not label[1].isdecimal():
                message = f"{self.place}, row {line} is read as a sample called {label[:40]!r}."
                warnings.warn(f"{message} Delete it if it is a comment.", stacklevel=2)
            return True
        if 0 in self.labels or (self.numbered and label[1:].isdecimal()):
            raise InputError(
                f"{self.place}, row {line} starts with {label[:40]!r}, which may be a label or may "
                "comment the row out. Delete the row to leave it out, or the # to use it."
            )
        return False


def is_comment(start: str) -> bool:
    """Whether a row starts as a comment does. A spreadsheet's error value does not."""
    return bool(_HASH.match(start))


def extent(cells: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def find_heading(head: list[Row], header: bool | None, decimal: str | None, place: str) -> Heading:
    """Tell titles, header and units from data. ``head`` holds no blank rows."""
    grid = _Grid(head, decimal, place)
    rows = grid.rows
    top = next((i for i in range(len(rows)) if not grid.is_title(i)), 0)
    at = None if header is False else _header_row(grid, top, header, place)
    names = units = None
    if at is None:
        # With no header between them, a row with few cells filled is as likely data as a title.
        while top and grid.is_sparse_data(top - 1):
            top -= 1
        start, last = top, rows[top - 1][0] if top else 0
        if header is not False:
            names, units = _commented_heading(head, rows[top][0], grid.width)
            last = rows[top][0] - 1 if names else last
    else:
        (last, names), start = rows[at], at + 1
        if start < len(rows) and grid.is_units(start):
            (last, units), start = rows[start], start + 1
        else:
            units = _as_units(_comment_cells(dict(head).get(last + 1, []), grid.width, spaced=True))
        if extent(names) == grid.width + 1 and names[0].endswith(":"):
            names = names[1:]  # as in "Data:  y  x"
    if start == len(rows):
        raise InputError(f"{place} has a header but no rows of data.")
    width = max(grid.width, extent(names or []))
    if names and len(names) == width - 1 and grid.has_row_labels(start):
        names = ["", *names]  # R leaves the row names out of the header
    return Heading(
        names and [unescape(name) for name in _fit(names, width)],
        units and [_bare(unit) for unit in _fit(units, width)],
        last + 1,
        width,
        frozenset(j for j in range(width) if grid.holds_words(j)),
        all(cell.isdecimal() for cell in grid.column(0)),
        decimal,
        place,
    )


class _Grid:
    """The first rows, judged against a stretch of them that is surely data."""

    def __init__(self, head: list[Row], decimal: str | None, place: str) -> None:
        self.decimal = decimal
        having = [row for row in head if any(map(self.is_number, row[1]))]
        # Where every row of numbers starts with #, those that go on as #1 does are the data.
        hashed = all(is_comment(cells[0]) for _, cells in having)
        labelled = {line for line, cells in having if hashed and re.match(r"#[^\s#]", cells[0])}
        self.rows = [row for row in head if row[0] in labelled or not is_comment(row[1][0])]
        if not self.rows:
            raise InputError(f"{place} is empty: it holds no rows of data.")
        self.lines = [line for line, _ in self.rows]
        self.cells = [cells for _, cells in self.rows]
        # A preamble may hold more numbers than the table, but not in so many rows of one length.
        numeric = [cells for cells in self.cells if any(map(self.is_number, cells))]
        longest = max(reversed([[*run] for _, run in groupby(numeric, len)]), key=len, default=[])
        self.body = longest[len(longest) // 2 :] or self.cells
        self.width = sorted(map(extent, self.body))[len(self.body) // 2]
        self.numeric = [j for j in range(self.width) if self._holds_numbers(j)]
        self.filled = median(sum(map(bool, cells)) for cells in self.body)
        if not self.numeric and len(self.rows) == 1:
            raise InputError(f"{place} has a header but no rows of data.")

    def is_number(self, cell: str) -> bool:
        return not math.isnan(number(cell, self.decimal))

    def column(self, j: int) -> list[str]:
        return [row[j] for row in self.body if j < len(row) and row[j].lower() not in MISSING]

    def _holds_numbers(self, j: int) -> bool:
        cells = self.column(j)
        return bool(cells) and 2 * sum(map(self.is_number, cells)) >= len(cells)

    def holds_words(self, j: int) -> bool:
        cells = [cell for cell in self.column(j) if cell.lower() not in ("true", "false")]
        return 2 * sum(not (self.is_number(cell) or is_date(cell)) for cell in cells) > len(cells)

    def split(self, i: int) -> tuple[list[str], list[str]]:
        """The numbers and the words that row ``i`` has in the columns of numbers."""
        cells = _fit(self.cells[i], self.width)
        filled = [cells[j] for j in self.numeric if cells[j].lower() not in MISSING]
        numbers = [cell for cell in filled if self.is_number(cell)]
        return numbers, [cell for cell in filled if not self.is_number(cell)]

    def is_title(self, i: int) -> bool:
        """A setting such as "Rate:, 100", or text too short to be the header or data."""
        filled = [cell for cell in self.cells[i] if cell]
        if self.is_number(filled[0]) or (filled[0].lower() in MISSING and not self.split(i)[1]):
            return False
        if len(filled) == 2 and filled[0].endswith(":") and not filled[1].endswith(":"):
            return self.filled > 2 or self.is_number(filled[1])
        return len(filled) <= self.filled / 2 and (self.width > 2 or bool(self.cells[i][0]))

    def is_heading(self, i: int) -> bool:
        numbers, words = self.split(i)
        return len(words) > len(numbers) and not self.is_title(i)

    def is_data(self, i: int) -> bool:
        return self.is_sparse_data(i, whole=False) and not self.is_title(i)

    def is_sparse_data(self, i: int, whole: bool = True) -> bool:
        """Numbers and no words where numbers belong; with ``whole``, in a row of full length."""
        (numbers, words), cells = self.split(i), self.cells[i]
        is_whole = len(cells) >= self.width and not cells[0].endswith(":")
        return bool(numbers) and not words and (is_whole or not whole)

    def is_units(self, i: int) -> bool:
        """Words, unless they are values such as "<0.1", or "n.d." as in rows further down."""
        numbers, words = self.split(i)
        cells = _fit(self.cells[i], self.width)
        if not words:  # a dash is a pure number's unit, unless the header gives the units
            above = "".join(self.cells[i - 1])
            return {cells[j] for j in self.numeric} == {"-"} and not _BRACKETED.search(above)
        later = [_fit(row, self.width) for row in self.cells[i + 1 :] if row != self.cells[i]]
        values = [cells[j] for j in self.numeric if any(row[j] == cells[j] for row in later)]
        values = [word for word in words if word in values or is_dressed(word) or word[0] == "#"]
        if any(not re.match(r"1/|10[\^*]|1e-?\d+ |#$|#/", word) for word in values):
            return False
        return set(numbers) <= {"1"} and len(numbers) <= 2 * len(words)

    def has_row_labels(self, start: int) -> bool:
        """Whether the first column holds text, or counts the rows from ``start`` on."""
        column = [cells[0] for cells in self.cells[start:]]
        counts = ([str(k + i) for i in range(len(column))] for k in (0, 1))
        return 0 not in self.numeric or column in counts


def _header_row(grid: _Grid, top: int, header: bool | None, place: str) -> int | None:
    if not grid.numeric:  # a table of words, whose header's words do not recur below them
        below = grid.cells[top + 1 :]
        recurs = [
            any(cell in row[j : j + 1] for row in below) for j, cell in enumerate(grid.cells[top])
        ]
        return top if header or 2 * sum(recurs) <= len(recurs) else None
    first = next((i for i in range(top, len(grid.cells)) if grid.is_data(i)), len(grid.cells))
    headings = [i for i in range(top, first) if grid.is_heading(i)]
    # A row that also holds measurements is more likely data in a notation that is not read.
    headings = [i for i in headings if all(map(str.isdigit, grid.split(i)[0]))] or headings
    if not headings:
        return top if header or _is_numeric_header(grid, top, place) else None
    at = headings.pop()
    if at - 1 in headings and grid.is_units(at):
        # After a blank row, names may follow a block of titles. But names do not repeat.
        words, spacing = grid.split(at)[1], min(np.diff(grid.lines[at:]), default=1)
        if grid.lines[at] - grid.lines[at - 1] in (1, spacing) or len(set(words)) == 1 < len(words):
            at = headings.pop()
    if at - 1 in headings and grid.lines[at] == grid.lines[at - 1] + 1:
        raise InputError(
            f"{place}: row {grid.lines[at - 1]} and the rows below it could each be the header. "
            "If one is data, correct its cells. Otherwise pass --skip-rows with the number of "
            "rows above the header."
        )
    return at


def _is_numeric_header(grid: _Grid, i: int, place: str) -> bool:
    """Whether row ``i`` names the columns by number. If only its values say so, it is refused."""
    (numbers, words), below = grid.split(i), grid.cells[i + 1 :]
    if not grid.cells[i][0] and len(below) > 1 and grid.has_row_labels(i + 1):
        return any(cells[0] for cells in below)
    if _names_dates(grid, i):
        return True
    labels = {int(cell) for cell in numbers if cell.isdecimal() and len(cell) < 10}
    count = len(labels) if len(labels) == len(numbers) else 0
    from_zero, from_one = (count > 1 and labels == set(range(k, k + count)) for k in (0, 1))
    values = [cell for j in range(i + 1, min(i + 6, len(grid.cells))) for cell in grid.split(j)[0]]
    fractional = 2 * sum(not cell.lstrip("-").isdigit() for cell in values) > len(values)
    # The columns' own numbers, as pandas writes them, above rows that are written otherwise.
    if from_zero and count >= 3 and fractional:
        return True
    if (from_zero or from_one) and count >= 8 and not set(numbers) >= set(values[:count]):
        return True
    if words:
        cause = f"mixes numbers with the text {words[0][:40]!r}"
    elif from_zero or (fractional and count >= (3 if from_one else 8)):
        cause = "holds whole numbers that could number the columns"
    elif _looks_like_axis(grid, i, whole=fractional and count > 0):
        cause = "is unlike the rows below it, as a row of wavelengths is"
    else:
        return False
    raise InputError(
        f"{place}, row {grid.lines[i]} ({', '.join(grid.cells[i][:6])[:80]}) {cause}. "
        "Pass --header if it names the columns, or --no-header if it is data."
    )


def _looks_like_axis(grid: _Grid, i: int, whole: bool) -> bool:
    """Whether row ``i`` lies far from the rows below, or runs evenly one way while they do not."""
    rows = (_fit(cells, grid.width) for cells in grid.cells[i:])
    values = np.array([[number(row[j], grid.decimal) for j in grid.numeric] for row in rows])
    values = values[:, np.isfinite(values[0])]
    first, below = values[0], values[1:][np.isfinite(values[1:]).all(1)]
    if len(first) < 3 or len(below) < 5:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        low, high, steps = below.min(0), below.max(0), np.diff(first)
        far = np.maximum(low - first, first - high) > high - low
        apart = far.sum() >= max(3, 0.75 * len(first))
        one_way = (steps > 0).all() or (steps < 0).all()
        even = len(first) >= 6 and np.ptp(steps) <= 0.2 * np.abs(steps).mean()
        alone = not (np.sign(np.diff(below)) == np.sign(steps[0])).all(1).any()
    return bool((apart and (one_way or whole)) or (one_way and even and alone))


def _names_dates(grid: _Grid, i: int) -> bool:
    """Whether row ``i`` has a word above a column of dates."""
    top, *below = (_fit(cells, grid.width) for cells in grid.cells[i : i + 6])
    return len(below) > 1 and any(
        word.lower() not in MISSING and word[0].isalpha() and not is_date(word)
        for j, word in enumerate(top)
        if all(is_date(row[j]) for row in below)
    )


def _commented_heading(
    head: list[Row], start: int, width: int
) -> tuple[list[str] | None, list[str] | None]:
    """Names in a comment just above the data, as ``numpy.savetxt`` writes, and units below them."""
    rows, line = dict(head), start - 1
    while re.fullmatch(r"#[-=_#\s]*", "".join(rows.get(line, []))):  # a ruled line
        line -= 1
    names, units = (_comment_cells(rows.get(n, []), width, spaced=True) for n in (line - 1, line))
    if names and _as_units(units):
        return names, units
    last = rows.get(line, [])
    return _comment_cells(last, width, spaced="[" in "".join(last)), None


def _comment_cells(cells: list[str], width: int, spaced: bool = False) -> list[str] | None:
    """A comment that has a word for each column. With ``spaced``, spaces may separate them."""
    if width == 1 or not cells or not is_comment(cells[0]):
        return None
    first = cells[0].lstrip("# ")
    forms = [[first, *cells[1:]] if first else cells[1:], cells]
    if spaced:
        text = " ".join(cells).lstrip("# ")
        forms += [re.split(r"\s+(?![\[(])", text), text.split()]
    fitting = (words for words in forms if extent(words) == width)
    return next((words for words in fitting if math.isnan(number(words[width - 1]))), None)


def _as_units(words: list[str] | None) -> list[str] | None:
    """``words`` if most are units. Letters such as L, T and t are likelier names."""
    if not words or (max(map(len, words)) == 1 and not {*words} <= {*"-%1smgKAVNJW"}):
        return None
    from symlift._dimensions.headers import is_unit  # Pint is slow to import

    return words if 2 * sum(is_unit(_bare(word)) for word in words if word) > len(words) else None


def _fit(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _bare(unit: str) -> str:
    return match[1] if (match := _BRACKETED.fullmatch(unit)) else unit
