"""Which columns of a table of positions hold the coordinates, the names and the numbers."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from symlift._core.data.containers import array_and_units
from symlift._core.errors import InputError
from symlift._dimensions.headers import is_unit, split_header
from symlift._dimensions.parsing import parse_unit

_AXIS = re.compile(r"(?:(?:rel|pos|position)[ _.]?)?([xyz])(?:[\W_](.*)|coords?|pos)?", re.I)
_NAME_WORDS = ("name", "channel", "label", "electrode", "sensor", "station", "contact", "id")
_NUMBER = "(s|id|ids|no|nr|num|number|ind|idx|index|indices)?"
_WIRING = "devicechannelindices|chanmap0ind"  # ProbeInterface's and Kilosort's, both from 0
# Headings of channel numbers, without punctuation. Of several such columns, the first kind counts.
_NUMBER_HEADINGS = (
    _WIRING,
    f"(device|recording|amp|amplifier|hardware)?(ch|chan|channel)(map)?{_NUMBER}",
    f"(pin|input|column|col){_NUMBER}",
    f"(ch)?({'|'.join(_NAME_WORDS)}|site){_NUMBER}",
)
_COUNTER = "|n|no|nr|num|number|idx|index"  # which a spreadsheet or pandas may have added
_FEWEST_COUNTED = 5  # so few coordinates are distinct and dense by chance


@dataclass(frozen=True)
class SiteColumns:
    """The labels of a table's columns, by what they hold."""

    axes: list[Any]
    name: Any
    number: Any
    counters: list[Any]
    """Columns that merely count the rows."""
    unexplained: str | None
    """A column that would put the rows in another order if it numbered the channels."""

    @property
    def is_wiring(self) -> bool:
        return self.number is not None and bool(re.fullmatch(_WIRING, _bare(self.number)))

    @property
    def keys(self) -> list[Any]:
        """The columns that belong to the channel. All others belong to its site."""
        name = None if self.is_wiring else self.name  # beside wiring, it names the contact
        return [c for c in dict.fromkeys([name, self.number, *self.counters]) if c is not None]

    def coordinates(self, frame: pd.DataFrame) -> np.ndarray:
        """The coordinates, all in the first unit of length that any of them has."""
        points, units = array_and_units(frame[self.axes], "positions")
        written = zip(units or [None] * len(self.axes), map(_unit_in, self.axes), strict=True)
        metres = [_metres(own or headed) for own, headed in written]
        first = next(filter(None, metres), 1.0)
        return points * np.array([(size or first) / first for size in metres])


def site_columns(frame: pd.DataFrame) -> SiteColumns:
    axes = {c: found[1].lower() for c in frame if (found := _AXIS.fullmatch(str(c)))}
    axes = {c: axis for c, axis in axes.items() if str(c).lower() == axis} or axes
    others = [c for c in frame if c not in axes]
    whole = [c for c in others if _is_numbering(frame[c])]
    if not axes:  # a coordinate can count up too, but the others then leave the sites alike
        whole = [c for c in whole if _is_headed(c) or _is_spare(frame, c)]
    number, name = _headed(whole, _NUMBER_HEADINGS), _name_column(frame, others)
    counts = [c for c in whole if c != number and _is_dense(frame[c])]
    counters = [c for c in counts if frame[c].is_monotonic_increasing]
    unexplained = None
    if number is None:
        shuffled = [c for c in counts if c not in counters]
        # Lists with no header put the number first, as in "n x y".
        leading = [c for c in shuffled if c == 0 and frame.shape[1] > 2]
        number = leading[0] if leading else _headed(shuffled, (_COUNTER,))
        for c in (c for c in shuffled if c != number):
            unexplained = f"the column {c!r}" if isinstance(c, str) else f"column {c + 1}"
    if name is None and number is not None and (frame[number] >= 0).all():
        name = number
    rest = [c for c in others if c not in (name, number, *whole)]
    if not axes and not rest:
        raise InputError("The table has no coordinates. Call their columns x, y and z.")
    return SiteColumns(
        sorted(axes, key=axes.__getitem__) or rest, name, number, counters, unexplained
    )


def _name_column(frame: pd.DataFrame, others: list[Any]) -> Any:
    """Names in words come before numbers, which another column may hold too."""
    headings = [f"(ch)?{word}(s|name|id|number)?" for word in _NAME_WORDS]
    text = [c for c in others if not pd.api.types.is_numeric_dtype(frame[c])]
    complete = [c for c in others if frame[c].notna().all() and frame[c].ne(-1).all()]
    found = [_headed(text, headings), _headed(complete, headings)]
    found += [c for c in text if frame[c].is_unique]
    return next((c for c in found if c is not None), None)


def _headed(columns: list[Any], patterns: Any) -> Any:
    return next((c for p in patterns for c in columns if re.fullmatch(p, _bare(c))), None)


def _is_headed(column: Any) -> bool:
    """Whether the heading alone says that this is no coordinate, as a grid's "col" may be."""
    headed = _headed([column], (*_NUMBER_HEADINGS, _COUNTER)) is not None
    return headed and _bare(column) not in ("col", "column")


def _bare(heading: Any) -> str:
    return re.sub(r"[\W_]", "", str(heading)).casefold()


def _is_numbering(cells: pd.Series) -> bool:
    """Distinct whole numbers, apart from the gaps and the −1 of sites that are not wired."""
    if cells.dtype.kind not in "iuf" or hasattr(cells.array, "quantity"):
        return False
    given = cells[cells.notna() & (cells != -1)]
    whole = (given >= 0) & (given < 2**31) & (given.round() == given)
    return len(given) > 1 and given.is_unique and bool(whole.all())


def _is_dense(numbers: pd.Series) -> bool:
    """Whether distinct numbers fill most of their range, as no measurement does."""
    return bool(numbers.max() - numbers.min() < 2 * len(numbers))


def _is_spare(frame: pd.DataFrame, column: Any) -> bool:
    """Whether the column counts, and the other columns of numbers tell the sites apart."""
    rest = frame.drop(columns=column).select_dtypes("number")
    if len(frame) <= _FEWEST_COUNTED or not _is_dense(frame[column]) or rest.empty:
        return False
    if rest.shape[1] > 1 or rest.duplicated().any():
        return not rest.duplicated().any()
    if all(_runs_one_way(cells) for cells in (frame[column], rest.iloc[:, 0])):
        return False  # either reading gives a line in the order of the rows
    raise InputError(
        "Of the two columns of positions, one may number the channels or be a coordinate. Head "
        "them channel and x, or x and y."
    )


def _runs_one_way(cells: pd.Series) -> bool:
    return cells.is_monotonic_increasing or cells.is_monotonic_decreasing


def _unit_in(heading: Any) -> str | None:
    after_axis = _AXIS.fullmatch(str(heading))
    return split_header(heading)[1] or (after_axis[2] if after_axis else None)


def _metres(unit: str | None) -> float | None:
    """The size of a unit of length. Other remarks, as in "x (AP)", have none."""
    if not is_unit(unit) or (parsed := parse_unit(unit)).dimension != parse_unit("m").dimension:
        return None
    return parsed.scale
