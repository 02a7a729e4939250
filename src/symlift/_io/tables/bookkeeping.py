"""Columns that are not measurements: dates, remarks, row counts and clocks.

A column of numbers is a clock only if its header says so. One that rises evenly may as well be a
quantity that was swept.
"""

import re
from collections.abc import Sequence

import numpy as np

from symlift._io.cells import DATES, text_kind
from symlift._io.source import BLOCK_CELLS, Source

EMPTY, COUNT, CLOCK = "empty", "a row count", "a clock"
HINTED = "perhaps a clock"
"""A column that runs one way under ``t``, ``n`` or ``decay time``, which name quantities too."""
RAMP = "a ramp"
"""A column that rises evenly, under a header that says nothing of it."""

UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?)?")
_DATE_NAME = re.compile(r"(date|date.?time|time.?stamp)(\s*[\[(].*)?", re.I)
_WORDS = (
    "times?|zeit|temps|tiempo|(time)?stamps?|clock|elapsed|secs?|seconds|epoch|year|day|index|idx"
    r"|counter|(rows?|frames?|samples?|step|id|run|trial|obs|no|nr|number|#)(?![\W_]*\d)"
)
_CLOCK_WORD = re.compile(rf"(?<![a-z])({_WORDS})(?![a-z])", re.I)
_CLOCK_NAME = re.compile(rf"(({_WORDS})[\W_]*){{1,3}}([\[(].*|[mµun]?s|min|h|utc)?", re.I)
_CLOCK_LETTER = re.compile(r"[nit]|[tT][\W_]+[mµun]?s(ec)?\W*")


def bookkeeping(source: Source, columns: Sequence[int]) -> dict[int, str]:
    """Those of ``columns`` that are not signal, or may not be, each with what it holds."""
    values, kinds = source.values, {j: kind for j in columns if (kind := source.kinds.get(j))}
    in_memory = type(values) is np.ndarray
    # What stays on disk is judged by its first rows, and so is every ramp.
    head = np.asarray(values[: max(64, BLOCK_CELLS // values.shape[1])])
    for j in (j for j in columns if j not in source.kinds):
        name, column = (
            source.names[j] if source.names else "",
            (values if in_memory else head)[:, j],
        )
        if j in source.text:
            kind = text_kind(source.text[j](), int((~np.isnan(column)).sum()))
        elif in_memory and np.isnan(column[0]) and np.isnan(column).all():
            kind = EMPTY
        else:
            if source.names and j == 0 and UNNAMED.fullmatch(name):
                name = "unnamed index"  # where pandas writes its index, which may be a time
            kind = DATES if _DATE_NAME.fullmatch(name) else _clock_kind(name, head[:, j])
        kinds |= {j: kind} if kind else {}
    return dict(sorted(kinds.items()))


def _clock_kind(name: str, column: np.ndarray) -> str | None:
    steps = np.diff(column[np.isfinite(column)].astype(np.float64))
    if len(steps) < 3 or 2 * abs(np.sign(steps).sum()) < np.count_nonzero(steps):
        return None
    steps *= np.sign(np.sign(steps).sum())
    usual = np.median(steps)
    even = usual > 0 and np.mean(np.abs(steps - usual) <= 0.05 * usual) >= 0.9  # allows for gaps
    one_way = steps.min() >= 0 and steps.max() > 0
    if (even or one_way) and _CLOCK_WORD.search(name):
        return HINTED if not _CLOCK_NAME.fullmatch(name) else COUNT if usual == 1 else CLOCK
    # Rounding and jitter make the steps uneven, but leave each tick near its due time.
    punctual = len(steps) >= 20 and np.abs(np.cumsum(steps - steps.mean())).max() <= steps.mean()
    if steps.min() > 0 and (even or punctual):
        return HINTED if _CLOCK_LETTER.fullmatch(name) else RAMP
    return None
