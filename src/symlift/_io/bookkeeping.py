"""Columns that are plainly not measurements: dates, remarks, row counts and clocks."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from symlift._io.source import Source

DATES, TEXT, EMPTY, COUNT, CLOCK = "dates or times", "text", "empty", "a row count", "a clock"

_DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?!\d)|\d{1,4}:\d\d|\d{4}-(\d\d|[QW]\d\d?)$|\d{4}年|\d{8}T\d"
    r"|\d\d?\.?[ -]?[^\W\d]{3,9}\.?[ ,-]*\d\d|[^\W\d]{3,9}\.? \d\d?, \d{4}|\d+ days? \d+:"
)
# A measurement in a notation that is not read, such as "12 kg", "(3.5)", "<0.1" or "1.2 ± 0.1".
_DRESSED_NUMBER = re.compile(r"\W{0,3}\d[\d.,'’ ]{0,30}(e[+-]?\d+)?(\W.{0,15}|\D{0,8}\d?)", re.I)
_DATE_NAME = re.compile(r"(date|date.?time|time.?stamp)(\s*[\[(].*)?", re.I)
_CLOCK_NAME = re.compile(
    r"(?<![a-z])(times?|date|stamp|timestamps?|clock|elapsed|sec|seconds|epoch|year|day|index|idx"
    r"|counter|(row|frame|sample|step|id)(?![\W_]*\d))(?![a-z])",
    re.I,
)
_SAMPLED_CELLS = 1000
_WINDOW_CELLS = 2**18
_FEWEST_ROWS = 4


def text_kind(words: pd.Series, n_numbers: int) -> str | None:
    """What a column with these words holds, or None if it is one of numbers with bad cells."""
    sample = words.iloc[:: 1 + len(words) // _SAMPLED_CELLS].tolist()
    others = [word for word in sample if not _DATE.match(word)]
    dressed = sum(bool(_DRESSED_NUMBER.fullmatch(word)) for word in others)
    numbers = n_numbers + dressed * len(words) / max(len(sample), 1)
    if numbers > 0.1 * (n_numbers + len(words)):
        return None
    return DATES if 2 * len(others) < len(sample) else TEXT


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell))


def bookkeeping(source: Source, columns: Sequence[int]) -> dict[int, str]:
    """Those of ``columns`` that are not signal, each with what it holds instead."""
    values, kinds = source.values, {j: kind for j in columns if (kind := source.kinds.get(j))}
    in_memory = type(values) is np.ndarray
    n_rows, width = values.shape
    size = max(64, _WINDOW_CELLS // width)
    head = np.asarray(values[:size])
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(head.astype(np.float64), axis=0)
    one_way = np.maximum((steps > 0).sum(0), (steps < 0).sum(0)) >= 0.9 * len(steps)
    clocks: dict[int, str] = {}
    for j in columns:
        name = source.names[j] if source.names else ""
        if j in source.kinds:
            continue
        if j in source.text:
            numbers = (values if in_memory else head)[:, j]
            kind = text_kind(source.text[j](), int((~np.isnan(numbers)).sum()))
            kinds |= {j: kind} if kind else {}
        elif in_memory and np.isnan(head[0, j]) and np.isnan(values[:, j]).all():
            kinds[j] = EMPTY
        elif _DATE_NAME.fullmatch(name):
            kinds[j] = DATES
        elif (named := bool(_CLOCK_NAME.search(name))) or one_way[j]:
            # What stays on disk is judged by its first and last rows.
            kind = _clock_kind(values[:, j] if in_memory else head[:, j], named)
            if kind and not in_memory and n_rows > size:
                kind = _clock_kind(np.asarray(values[n_rows - size :])[:, j], named) and kind
            clocks |= {j: kind} if kind else {}
    # Where most columns rise steadily, that is the signal.
    if 2 * len(clocks) <= len(columns) - len(kinds):
        kinds |= clocks
    return dict(sorted(kinds.items()))


def _clock_kind(column: np.ndarray, named: bool) -> str | None:
    """A column that runs one way at an even pace; one that is named as a clock need do only one."""
    column = column[np.isfinite(column)].astype(np.float64)
    if len(column) < _FEWEST_ROWS:
        return None
    column = column if np.sign(np.diff(column)).sum() >= 0 else -column
    steps = np.diff(column)
    usual = np.median(steps)
    even = usual > 0 and np.mean(np.abs(steps - usual) <= 0.05 * usual) >= 0.9  # allows for gaps
    if named:
        is_clock = even or (steps.min() >= 0 and steps.max() > 0)
    else:
        # Rounding and jitter make the steps uneven, but leave each tick near its due time.
        due = np.linspace(column[0], column[-1], len(column))
        punctual = len(column) >= 20 and np.abs(column - due).max() <= steps.mean()
        is_clock = steps.min() > 0 and (even or punctual)
    return (COUNT if usual == 1 else CLOCK) if is_clock else None
