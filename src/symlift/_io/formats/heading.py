"""Where the header, the units and the data stand among the first rows of a text file or sheet."""

import math
import re
from dataclasses import dataclass
from statistics import median

import numpy as np

from symlift._core.errors import InputError
from symlift._io.bookkeeping import is_date
from symlift._io.cells import MISSING, number, unescape

HEAD_ROWS = 200
SETTLE = "Pass --header if it names the columns, or --no-header if it is data."

Row = tuple[int, list[str]]
"""A row's number in the file, and its cells without surrounding space."""

_COMMENT = re.compile(r"#(?!N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!|#+(?:[,;\t|]|$))")
_BRACKETED = re.compile(r"[\[(]([^\[\]()]*)[\])]")


@dataclass(frozen=True)
class Heading:
    names: list[str] | None
    units: list[str] | None
    start: int
    """The number of the first row of data."""
    width: int


def is_comment(start: str) -> bool:
    """Whether a row that starts so is a comment. A spreadsheet's error value is not."""
    return bool(_COMMENT.match(start))


def extent(cells: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def find_heading(head: list[Row], header: bool | None, decimal: str | None, place: str) -> Heading:
    """Tell titles, header and units from data. ``head`` holds no blank rows."""
    rows = [row for row in head if not is_comment(row[1][0])]
    if not rows:
        raise InputError(f"{place} is empty: it holds no rows of data.")
    grid = _Grid(rows, decimal)
    if not grid.numeric and len(rows) == 1:
        raise InputError(f"{place} has a header but no rows of data.")
    if not grid.numeric:
        raise InputError(
            f"{place} holds no column of numbers; row {rows[-1][0]} starts with "
            f"{rows[-1][1][0][:40]!r}. If it should, check --separator and --decimal."
        )
    top = next((i for i in range(len(rows)) if not grid.is_title(i)), 0)
    at = None if header is False else _header_row(grid, top, header, place)
    units = None
    if at is None:
        start = top
        names = None if header is False else _commented_header(head, rows[top][0], grid.width)
    else:
        names, start = rows[at][1], at + 1
        if start < len(rows) and grid.is_units(start):
            units, start = rows[start][1], start + 1
    if start == len(rows):
        raise InputError(f"{place} has a header but no rows of data.")
    width = max(grid.width, extent(names or []))
    if names and len(names) == width - 1 and grid.has_row_labels(start):
        names = ["", *names]  # R leaves the row names out of the header
    return Heading(
        names and [unescape(name) for name in _fit(names, width)],
        units and [_bare(unit) for unit in _fit(units, width)],
        rows[start][0],
        width,
    )


class _Grid:
    """The first rows, judged against the later of them, which are taken to be data."""

    def __init__(self, rows: list[Row], decimal: str | None) -> None:
        self.lines = [line for line, _ in rows]
        self.cells = [cells for _, cells in rows]
        self.decimal = decimal
        having = [cells for cells in self.cells if any(map(self.is_number, cells))]
        self.body = having[len(having) // 2 :] or self.cells
        spans = sorted(extent(cells) for cells in self.body)
        self.width = spans[len(spans) // 2]
        self.numeric = [j for j in range(self.width) if self._holds_numbers(j)]
        self.filled = median(sum(map(bool, cells)) for cells in self.body)

    def is_number(self, cell: str) -> bool:
        return not math.isnan(number(cell, self.decimal))

    def _holds_numbers(self, j: int) -> bool:
        cells = [row[j] for row in self.body if j < len(row) and row[j].lower() not in MISSING]
        return bool(cells) and 2 * sum(map(self.is_number, cells)) >= len(cells)

    def split(self, i: int) -> tuple[list[str], list[str]]:
        """The numbers and the words that row ``i`` has in the columns of numbers."""
        cells = _fit(self.cells[i], self.width)
        filled = [cells[j] for j in self.numeric if cells[j].lower() not in MISSING]
        numbers = [cell for cell in filled if self.is_number(cell)]
        return numbers, [cell for cell in filled if not self.is_number(cell)]

    def is_title(self, i: int) -> bool:
        """A setting such as "Rate:, 100", or text too short to be the header or data."""
        filled = [cell for cell in self.cells[i] if cell]
        if self.is_number(filled[0]) or filled[0].lower() in MISSING:
            return False
        if len(filled) == 2 and filled[0].endswith(":") and not filled[1].endswith(":"):
            return self.filled > 2 or self.is_number(filled[1])
        return len(filled) <= self.filled / 2 and (self.width > 2 or bool(self.cells[i][0]))

    def is_heading(self, i: int) -> bool:
        numbers, words = self.split(i)
        return len(words) > len(numbers) and not self.is_title(i)

    def is_data(self, i: int) -> bool:
        numbers, words = self.split(i)
        return bool(numbers) and not words and not self.is_title(i)

    def is_units(self, i: int) -> bool:
        numbers, words = self.split(i)
        return bool(words) and set(numbers) <= {"1"} and len(numbers) <= 2 * len(words)

    def has_row_labels(self, start: int) -> bool:
        """Whether the first column holds text, or counts the rows from ``start`` on."""
        column = [cells[0] for cells in self.cells[start:]]
        counts = ([str(k + i) for i in range(len(column))] for k in (0, 1))
        return 0 not in self.numeric or column in counts


def _header_row(grid: _Grid, top: int, header: bool | None, place: str) -> int | None:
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
            "Pass --skip-rows with the number of rows above the header."
        )
    return at


def _is_numeric_header(grid: _Grid, i: int, place: str) -> bool:
    """Whether row ``i`` names the columns by number: 0, 1, 2 as pandas does, or wavelengths."""
    numbers, words = grid.split(i)
    if not grid.cells[i][0] and i + 2 < len(grid.cells) and grid.has_row_labels(i + 1):
        return any(cells[0] for cells in grid.cells[i + 1 :])
    labels = {int(cell) for cell in numbers if cell.isdigit() and len(cell) < 10}
    count = len(labels) if len(labels) == len(numbers) else 0
    from_zero, from_one = (count > 1 and labels == set(range(k, k + count)) for k in (0, 1))
    below = [cell for j in range(i + 1, min(i + 6, len(grid.cells))) for cell in grid.split(j)[0]]
    fractional = 2 * sum(not cell.lstrip("-").isdigit() for cell in below) > len(below)
    if (count >= 8 and fractional) or (from_zero and count >= 3 and fractional):
        return True
    if (from_zero or from_one) and count >= 8 and not set(numbers) >= set(below[:count]):
        return True
    axis, apart, even = _as_axis(grid, i)
    if (axis and apart and len(numbers) >= 5) or _names_dates(grid, i):
        return True
    if words:
        cause = f"mixes numbers with the text {words[0][:40]!r}"
    elif from_zero or (from_one and count >= 3 and fractional):
        cause = "counts upwards"
    elif apart and (axis or (count >= 3 and fractional)):
        cause = "lies far from the rows below it"
    elif even:
        cause = "changes in even steps, as wavelengths do"
    else:
        return False
    start = ", ".join(grid.cells[i][:6])[:80]
    raise InputError(f"{place}, row {grid.lines[i]} ({start}) {cause}. {SETTLE}")


def _as_axis(grid: _Grid, i: int) -> tuple[bool, bool, bool]:
    """How much row ``i`` looks like an axis of wavelengths or depths, and unlike the rows below.

    The three signs are that it runs one way, that it lies far outside the columns' ranges, and
    that it takes even steps although no row below it runs one way.
    """
    rows = (_fit(cells, grid.width) for cells in grid.cells[i:])
    values = np.array([[number(row[j], grid.decimal) for j in grid.numeric] for row in rows])
    values = values[:, np.isfinite(values[0])]
    first, below = values[0], values[1:][np.isfinite(values[1:]).all(1)]
    if len(first) < 3 or len(below) < 5:
        return False, False, False
    with np.errstate(over="ignore", invalid="ignore"):
        low, high, steps = below.min(0), below.max(0), np.diff(first)
        far = np.maximum(low - first, first - high) > high - low
        apart = far.sum() >= max(3, 0.75 * len(first))
        axis = (steps > 0).all() or (steps < 0).all()
        rising = np.sign(np.diff(below)) * np.sign(steps[0]) > 0
        even = axis and len(first) >= 6 and np.ptp(steps) <= 0.2 * np.abs(steps).mean()
    return bool(axis), bool(apart), bool(even and not rising.all(1).any())


def _names_dates(grid: _Grid, i: int) -> bool:
    """Whether row ``i`` has a word above a column of dates."""
    top, *below = (_fit(cells, grid.width) for cells in grid.cells[i : i + 6])
    return len(below) > 1 and any(
        word.lower() not in MISSING and word[0].isalpha() and not is_date(word)
        for j, word in enumerate(top)
        if all(is_date(row[j]) for row in below)
    )


def _commented_header(head: list[Row], start: int, width: int) -> list[str] | None:
    """Names in a comment just above the data, where ``numpy.savetxt`` puts them."""
    above = [cells for line, cells in head if line == start - 1 and is_comment(cells[0])]
    if not above or width == 1:
        return None
    first, *rest = above[0]
    names = [first.lstrip("# ") or first, *rest]
    if extent(names) == width + 1 and first == "#":
        names = rest
    return names if extent(names) == width and math.isnan(number(names[-1])) else None


def _fit(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _bare(unit: str) -> str:
    return match[1] if (match := _BRACKETED.fullmatch(unit)) else unit
