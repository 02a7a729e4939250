"""The rows below the heading of a text file or sheet, less any totals, means and footnotes.

A row is left out only on evidence that a row of data cannot have: a word where its column holds
numbers or dates, or a label such as "Mean" that the row's values bear out. Values alone are no such
evidence, since the centre point of a designed experiment equals the mean of the other rows.
"""

import array
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from symlift._core.errors import InputError
from symlift._io.cells import is_date, split_frame
from symlift._io.source import ReadOptions, Source, check_size
from symlift._io.tables.formats.heading import Heading

_TOTAL = r"(grand |sub-?)?total[se]?|sums?|summe|somme|suma|gesamt|合[計计]"
_MEAN = r"means?|averages?|avg|mittelwert|moyenne|promedio|平均"
_STATISTICS: dict[str, Callable[[np.ndarray], Any]] = {
    _TOTAL: np.sum,
    _MEAN: np.mean,
    "median": np.median,
    r"std|st\.? ?dev|std\.? dev|standard deviation|s\.?d": partial(np.std, ddof=1),
    "min(imum)?": np.min,
    "max(imum)?": np.max,
    "count|n": len,
}
_ENDING = r"\.?:?( ?\(.*\))?"
_UNMISTAKABLE = re.compile(
    rf"({_TOTAL}|{_MEAN}|median|variance|(std|standard)\.? ?(dev\w*|error)?){_ENDING}", re.I
)
# The other labels may be a sample's too, such as Max, N or Se.
_STATISTIC = re.compile(
    rf"{_UNMISTAKABLE.pattern}|({'|'.join(_STATISTICS)}|range|sem?|var|cv|rms|\d\d%){_ENDING}", re.I
)
_NOTE = re.compile(r"[*†`]|.*(: |:$| = )")
_LONGEST_FOOTER = 40  # rows; five times as many as pandas' describe() writes


def gather(
    blocks: Iterable[tuple[list[int], pd.DataFrame]], heading: Heading, options: ReadOptions
) -> Source:
    """Join blocks of numbered rows into one matrix, which grows in place, less any footer."""
    numbers, lines, place = array.array("d"), array.array("q"), heading.place
    parts: dict[int, list[pd.Series]] = {}
    for numbered, frame in blocks:
        values, text = split_frame(frame, heading.decimal, heading.labels)
        check_size(8 * (len(numbers) + values.size), place)
        for column, words in text.items():
            parts.setdefault(column, []).append(words.set_axis(words.index + len(lines)))
        numbers.frombytes(values.tobytes())
        lines.extend(numbered)
    if not lines:
        raise InputError(f"{place} has a header but no rows of data.")
    values, rows = np.frombuffer(numbers).reshape(len(lines), -1), np.frombuffer(lines, np.int64)
    text = {column: pd.concat(parts[column]) for column in sorted(parts)}
    end = _Body(values, text, rows, heading.labels, place).count_data(options.every_row)
    kept = {j: words.loc[: end - 1].copy for j, words in text.items() if words.index[0] < end}
    return Source(values[:end], heading.names, heading.units, kept, rows[:end])


def is_statistic(label: str) -> bool:
    return bool(_STATISTIC.fullmatch(label))


def left_out(place: str, lines: Sequence[int], reason: str) -> None:
    below = f" So is the rest of the table, to row {lines[-1]}." * (len(lines) > 1)
    warnings.warn(f"{place}, row {lines[0]} is left out: {reason}.{below}", stacklevel=2)


@dataclass(frozen=True)
class _Body:
    """The rows below a heading. ``labels`` are the columns in which words are data."""

    values: np.ndarray
    text: Mapping[int, pd.Series]
    lines: np.ndarray
    labels: Collection[int]
    place: str

    def count_data(self, every_row: bool) -> int:
        """How many rows stand above the footer. A row that could be either is refused.

        With ``every_row``, a row that could be data is data, unless it is plainly a total.
        """
        end = top = len(self.values)
        while top > max(end - _LONGEST_FOOTER, 1) and self._may_be_footer(top - 1):
            top -= 1
        for row in range(top, end):
            label = self._label(row)
            if self._cannot_be_data(row) or (not every_row and self._bears_out(row, label)):
                left_out(self.place, self.lines[row:].tolist(), f"it is labelled {label[:40]!r}")
                end = row
                break
        self._refuse_labelled(end, every_row)
        if not every_row:
            self._refuse_unlabelled(top, end)
        return end

    def _first_word(self, row: int) -> tuple[int, str]:
        """The column and text of a row's first word that is no date, if it has one."""
        words = ((j, column.get(row, "")) for j, column in self.text.items())
        return next(((j, word) for j, word in words if word and not is_date(word)), (0, ""))

    def _label(self, row: int) -> str:
        return self._first_word(row)[1]

    def _may_be_footer(self, row: int) -> bool:
        label = self._label(row)
        return is_statistic(label) or self._cannot_be_data(row) or self._lacks_label(row)

    def _cannot_be_data(self, row: int) -> bool:
        column, label = self._first_word(row)
        is_bare = bool(label) and np.isnan(self.values[row]).all()
        is_bare = is_bare and sum(row in words.index for words in self.text.values()) == 1
        if column in self.labels:
            return bool(is_bare and _NOTE.match(label))
        return is_statistic(label) or bool(is_bare and (label.count(" ") > 1 or _NOTE.match(label)))

    def _lacks_label(self, row: int) -> bool:
        """Whether a column that labels or dates the rows has no entry for this one."""
        full = (words for words in self.text.values() if 2 * len(words) > len(self.values))
        return any(row not in words.index for words in full)

    def _bears_out(self, row: int, label: str, *, rounded: bool = True) -> bool:
        """Whether each number in a row is, for the rows above, the statistic in ``label``."""
        named = (
            f for name, f in _STATISTICS.items() if re.fullmatch(f"({name}){_ENDING}", label, re.I)
        )
        statistic = next(named, None)
        columns = np.flatnonzero(np.isfinite(self.values[row]))
        if statistic is None or not self.values[row, columns].any():
            return False
        for j in columns:
            above, cell = self.values[:row, j], self.values[row, j]
            if len(above := above[np.isfinite(above)]) < 2:
                return False
            last_digit = 10.0 ** int(Decimal(repr(float(cell))).as_tuple().exponent)
            slack = max(last_digit, 1e-3 * abs(cell)) if rounded else 1e-9 * abs(cell)
            with np.errstate(over="ignore", invalid="ignore"):
                if not abs(statistic(above) - cell) <= slack:
                    return False
        return True

    def _refuse_labelled(self, end: int, every_row: bool) -> None:
        """A row that is called a statistic, amid the data or with other values than that."""
        for column, words in self.text.items():
            words = words.loc[: end - 1]
            for label in filter(_UNMISTAKABLE.fullmatch, words.unique()):
                first, *others = words.index[words == label]
                agrees = self._bears_out(first, label)
                if every_row:
                    doubtful = agrees and bool(re.match(_TOTAL, label, re.I))
                else:  # a label that recurs, or follows numbers, is a category or a remark
                    doubtful = agrees or (
                        not others and np.isnan(self.values[first, :column]).all()
                    )
                if doubtful:
                    self._refuse(first, f"is labelled {label!r}", "give it another label")

    def _refuse_unlabelled(self, top: int, end: int) -> None:
        """Sums, or means that lack a label, in the last rows."""
        for row in range(max(end - _LONGEST_FOOTER, 3), end):
            if np.count_nonzero(np.nan_to_num(self.values[row])) < 2:
                continue
            if self._bears_out(row, "sum", rounded=False):
                self._refuse(row, "holds the sums of the rows above", "move it to the top")
            if row >= top and self._lacks_label(row) and self._bears_out(row, "mean"):
                self._refuse(row, "has no label, and holds the means of the rows above", "label it")

    def _refuse(self, row: int, cause: str, remedy: str) -> None:
        raise InputError(
            f"{self.place}, row {self.lines[row]} {cause}, so it may summarise other rows. "
            f"If it does, delete it. If it is a sample, {remedy}."
        )
