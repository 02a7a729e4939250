"""From cells as people type them to numbers."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from symlift._core.errors import InputError

MISSING = frozenset({"", "na", "n/a", "nan", "-nan", "null", "none", "#n/a", "<na>"})
MISSING |= {"-", "--", "---", "–", "—", "?", "."}
_ALSO_LABELS = ("na", "none", "-")  # sodium or a channel; no treatment; a sign
_SPECIAL_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'", "#", *"＝＋－＠")

_PLAIN = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)([ed][+-]?[0-9]+)?|inf|infinity)", re.I)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([ .,'’])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_TYPESET: dict[int, Any] = str.maketrans({"\u2212": "-", "\xa0": " ", "\u202f": " ", "\u2009": " "})
_TYPESET |= str.maketrans("０１２３４５６７８９．，＋－", "0123456789.,+-")
_SWAP = str.maketrans(".,", ",.")
_DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?!\d)|\d{1,4}:\d\d|\d{4}-(\d\d|[QW]\d\d?)$|\d{4}年|\d{8}T\d"
    r"|\d\d?\.?[ -]?[^\W\d]{3,9}\.?[ ,-]*\d\d|[^\W\d]{3,9}\.? \d\d?, \d{4}|\d+ days? \d+:"
)
_DRESSED = re.compile(r"(?!#)\W{0,3}\d[\d.,'’ ]{0,30}(e[+-]?\d+)?(\W.{0,15}|\D{0,8}\d?)", re.I)
DATES, TEXT = "dates or times", "text"  # what a column of words may hold
SAMPLED_CELLS = 1000  # tells a share of a tenth to within a hundredth


def number(cell: str, decimal: str | None = None) -> float:
    """The value of a cell, or NaN. Digits may be grouped only once the decimal mark is known."""
    cell = cell.translate(_TYPESET).strip()
    if decimal == ",":
        cell = cell.translate(_SWAP)
    if decimal and (grouped := _GROUPED.fullmatch(cell)) and grouped[1] != ".":
        cell = cell.replace(grouped[1], "")
    return float(cell.lower().replace("d", "e")) if _PLAIN.fullmatch(cell) else np.nan


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell))


def is_dressed(cell: str) -> bool:
    """Whether a cell is a measurement in a notation that is not read: "12 kg", "(3.5)", "<0.1"."""
    return bool(_DRESSED.fullmatch(cell))


def decimal_mark(rows: Iterable[tuple[int, list[str]]], separator: str, place: str) -> str | None:
    """The decimal mark that numbered rows of cells prove, or None if they need none."""
    votes, doubt = {".": 0, ",": 0}, None
    for line, cells in rows:
        for cell in cells:
            if _EITHER.fullmatch(cell):
                if "," in cell or separator == ";":
                    doubt = doubt or (line, cell)
            elif "." in cell or "," in cell:
                for mark in votes:
                    votes[mark] += not np.isnan(number(cell, mark))
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if doubt:
        raise InputError(
            f"{place}, row {doubt[0]}: the mark in {doubt[1]!r} may separate decimals or "
            "thousands. Name the decimal mark with --decimal . or --decimal ,"
        )
    return None


def escape(text: str) -> str:
    """Text that a spreadsheet will not run as a formula, nor the reader skip as a comment."""
    return "'" + text if text.lstrip(" ").startswith(_SPECIAL_STARTS) else text


def escape_name(name: str) -> str:
    """``escape`` for a header, which must not read back as data either."""
    is_word = np.isnan(number(name, ".")) and name.lower() not in MISSING
    return escape(name) if is_word else "'" + name


def unescape(cell: str) -> str:
    """The inverse of ``escape`` and ``escape_name``."""
    return cell[1:] if escape_name(cell[1:]) == cell else cell


def split_frame(
    frame: pd.DataFrame, decimal: str | None = None, labels: Collection[int] = ()
) -> tuple[np.ndarray, dict[int, pd.Series]]:
    """A frame's numbers, and for each column the cells that are neither numbers nor missing.

    In the columns of ``labels``, and in any other that holds only words, ``NA`` is a word.
    """
    numeric = np.array([kind.kind in "biuf" for kind in frame.dtypes], dtype=bool)
    if numeric.all():
        return frame.to_numpy(float, na_value=np.nan), {}
    values: np.ndarray = np.full(frame.shape, np.nan)
    values[:, numeric] = frame.loc[:, numeric].to_numpy(float, na_value=np.nan)
    text = {}
    for column in np.flatnonzero(~numeric).tolist():
        cells = frame.iloc[:, column].reset_index(drop=True).dropna().astype(str).str.strip()
        parsed = np.array([number(cell, decimal) for cell in cells], dtype=float)
        values[cells.index, column] = parsed
        lowered = cells.str.lower()
        is_word = np.isnan(parsed) & ~lowered.isin(MISSING)
        if column in labels or (is_word.any() and np.isnan(parsed).all()):
            is_word |= lowered.isin(_ALSO_LABELS)
        words = cells[is_word]
        if len(words):
            text[column] = words
    return values, text


def text_kind(words: pd.Series, n_numbers: int) -> str | None:
    """What a column with these words holds, or None if it is one of numbers with bad cells."""
    sample = words.iloc[:: 1 + len(words) // SAMPLED_CELLS].tolist()
    others = [word for word in sample if not is_date(word)]
    numbers = n_numbers + sum(map(is_dressed, others)) * len(words) / max(len(sample), 1)
    if numbers > 0.1 * (n_numbers + len(words)):
        return None
    return DATES if 2 * len(others) < len(sample) else TEXT
