"""The rows below the heading of a text file or sheet, and where among them the data end."""

import array
import re
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from symlift._core.errors import InputError
from symlift._io.bookkeeping import is_date
from symlift._io.cells import number, split_frame
from symlift._io.source import Source, check_size

_STATISTIC = re.compile(
    r"(?:((?:grand |sub-?)?totals?|sums?|means?|averages?|avg|median|std|st\.? ?dev|variance"
    r"|std\.? (?:dev|error)|standard (?:deviation|error))"
    # These may also be the name of a sample, so they count only in company.
    r"|min(?:imum)?|max(?:imum)?|count|range|n|s\.?d|se|sem|var|cv|rms|\d\d%)\.?:?( ?\(.*\))?",
    re.I,
)
_TOTALS = [case(word) for word in ("total", "subtotal") for case in (str, str.title, str.upper)]
_FOOTER_ROWS = 40
_UNLABELLED_ROWS = 8

Text = dict[int, pd.Series]


def gather(
    blocks: Iterable[tuple[list[int], pd.DataFrame]], decimal: str | None, place: str
) -> Source:
    """Join blocks of numbered rows into one matrix, which grows in place, less any footer."""
    numbers, lines = array.array("d"), array.array("q")
    parts: dict[int, list[pd.Series]] = {}
    for numbered, frame in blocks:
        values, text = split_frame(frame, decimal)
        check_size(8 * (len(numbers) + values.size), place)
        for column, words in text.items():
            parts.setdefault(column, []).append(words.set_axis(words.index + len(lines)))
        numbers.frombytes(values.tobytes())
        lines.extend(numbered)
    if not lines:
        raise InputError(f"{place} has a header but no rows of data.")
    values, rows = np.frombuffer(numbers).reshape(len(lines), -1), np.frombuffer(lines, np.int64)
    text = {column: pd.concat(parts[column]) for column in sorted(parts)}

    if (end := _labelled_end(values, text)) < len(rows):
        left_out(place, rows[end:].tolist(), f"it is labelled {_words(text, end)[0][1][:40]!r}")
    if (last := _unlabelled_end(values[:end])) < end:
        left_out(place, rows[last:end].tolist(), "it holds the sums or means of the rows above")
    text = {j: words.loc[: last - 1] for j, words in text.items() if words.index[0] < last}
    for words in text.values():
        if len(totals := words[words.isin(_TOTALS)]):
            message = f"{place}, row {rows[totals.index[0]]} is labelled {totals.iloc[0]!r}"
            warnings.warn(f"{message}, and is read as data. Delete it if it is not.", stacklevel=2)
    return Source(values[:last], text={j: w.copy for j, w in text.items()}, rows=rows[:last])


def is_note(cells: Sequence[str], decimal: str | None) -> bool:
    """Whether a row that does not fit the table reads as a footnote or a statistic."""
    filled = [cell for cell in cells if cell]
    numeric = [not np.isnan(number(cell, decimal)) or is_date(cell) for cell in filled[:100]]
    return bool(_STATISTIC.fullmatch(filled[0])) or not (numeric[0] or np.mean(numeric) >= 0.5)


def left_out(place: str, lines: Sequence[int], reason: str) -> None:
    below = f" So is the rest of the table, to row {lines[-1]}." * (len(lines) > 1)
    warnings.warn(f"{place}, row {lines[0]} is left out: {reason}.{below}", stacklevel=2)


def _words(text: Text, row: int) -> list[tuple[int, str]]:
    tails = ((j, words.iloc[-_FOOTER_ROWS - 1 :]) for j, words in text.items())
    return [(j, tail[row]) for j, tail in tails if row in tail.index]


def _labelled_end(values: np.ndarray, text: Text) -> int:
    """The number of rows above any footnotes and labelled statistics."""
    end, doubtful = len(values), 0
    for row in range(end - 1, max(end - _FOOTER_ROWS, 0), -1):
        if not (words := _words(text, row)):
            break
        column, label = words[0]
        if (statistic := _STATISTIC.fullmatch(label)) and (text[column] == label).sum() == 1:
            above = dict(_words(text, row - 1)).get(column)
            amid_data = is_date(above) if above else not np.isnan(values[row - 1, column])
            doubtful += 1
            if statistic[1] or amid_data or doubtful > 1:
                end = row
        elif _is_footnote(values[row], [word for _, word in words]):
            end = row
        else:
            break
    return end


def _is_footnote(numbers: np.ndarray, words: list[str]) -> bool:
    """A row with prose in at most half of its cells and nothing in the others."""
    prose = bool(re.search(r"[\s:*`]", words[0])) and not is_date(words[0])
    return prose and 2 * len(words) <= len(numbers) and bool(np.isnan(numbers).all())


def _unlabelled_end(values: np.ndarray) -> int:
    """The number of rows above one that holds their sums or means, in any language or none."""
    first = max(len(values) - _UNLABELLED_ROWS, 5)
    with np.errstate(invalid="ignore", over="ignore"):
        total, count = np.zeros(values.shape[1]), np.zeros(values.shape[1])
        step = 1 + 2**18 // values.shape[1]
        for start in range(0, first, step):
            block = values[start : min(start + step, first)]
            if np.isnan(sums := block.sum(0)).any():
                sums, count = np.nansum(block, 0), count - np.isnan(block).sum(0)
            total, count = total + sums, count + len(block)
        for row in range(first, len(values)):
            cells, present = values[row], ~np.isnan(values[row])
            # A column that has hardly changed equals its mean by chance.
            change = np.abs(cells - values[row - 5 : row]).max(0)
            is_sum = np.abs(cells - total) <= 1e-6 * np.abs(total)
            is_mean = np.abs(cells - total / np.maximum(count, 1)) <= 1e-6 * change
            telling = (change > 0) & (np.abs(cells) > 1e-6 * change)
            if telling.sum() >= 2 and (is_sum[present].all() or is_mean[telling].all()):
                return row
            total, count = total + np.where(present, cells, 0), count + present
    return len(values)
