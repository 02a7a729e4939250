"""The name and the unit of each column of a table, from its header, a units row, or flags."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from symlift._core.errors import InputError
from symlift._dimensions.columns import is_unit, split_header
from symlift._dimensions.parsing import parse_unit
from symlift._io.names import find_columns, fold
from symlift._io.table import Table

_NO_UNIT = "No Unit"  # what pint-pandas writes below the name of a plain column


@dataclass(frozen=True)
class Column:
    position: int
    label: str  # the whole header; x1, x2 and so on in a file that has none
    name: str
    unit: str | None

    def required_unit(self) -> str:
        if self.unit is None:
            raise InputError(
                f"Column {self.label[:80]!r} has no unit. Write it in the header, as in "
                "'speed [m/s]', or give --unit NAME=UNIT ('-' for a pure number), or leave the "
                f"column out with --drop {self.position + 1}."
            )
        return self.unit

    def unit_as(self, name: Hashable) -> str | None:
        """The unit, if the column goes by ``name``: brackets that are part of that hold none."""
        return None if name == self.label != self.name else self.unit


def declared_units(table: Table, overrides: Mapping[str, str]) -> list[Column]:
    """Every column. ``overrides`` maps names to units that replace those in the file."""
    labels = table.names or [f"x{j + 1}" for j in range(table.shape[1])]
    columns = [_column(j, label, table.units.get(label)) for j, label in enumerate(labels)]
    for key, column in zip(overrides, choose(columns, list(overrides)), strict=True):
        whole = key == column.label and not is_unit(split_header(column.label, bare=False)[1])
        name = column.label if whole else column.name
        columns[column.position] = replace(column, name=name, unit=overrides[key])
    for position, unit in table.percent.items():
        columns[position] = _percent_column(columns[position], unit)
    names = [column.name for column in columns]
    # Namesakes such as "T (in)" and "T (out)" go by their whole headers.
    return [replace(c, name=c.label) if names.count(c.name) > 1 else c for c in columns]


def measurements(table: Table, columns: Sequence[Column]) -> list[Column]:
    """``columns`` less dates, text and empty ones, and less the counts and clocks with no unit."""
    stated = [column for column in columns if table.units.get(column.label) != _NO_UNIT]
    with_units = [column.position for column in stated if is_unit(column.unit)]
    kept = table.signal([column.position for column in columns], measured=with_units)
    return [column for column in columns if column.position in kept]


def choose(columns: Sequence[Column], wanted: Iterable[str]) -> list[Column]:
    """Columns by their names, or by their whole headers."""
    names, labels = [column.name for column in columns], [column.label for column in columns]
    positions = find_columns([_name(text, names, labels) for text in wanted], names, "The table")
    return [columns[j] for j in positions]


def _name(text: str, names: list[str], labels: list[str]) -> str:
    """The name of the column whose whole header is ``text``, but for letter case and spaces."""
    if text in labels:
        return names[labels.index(text)]
    fits = [name for name, label in zip(names, labels, strict=True) if fold(label) == fold(text)]
    return fits[0] if len(fits) == 1 and text not in names else text


def split_pairs(entries: Iterable[str], flag: str) -> dict[str, str]:
    """``NAME=VALUE`` entries as a mapping."""
    pairs: dict[str, str] = {}
    for entry in entries:
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if not name or not value:
            raise InputError(f"{flag}: {entry[:60]!r} must be a name, '=', and a unit or value.")
        if name in pairs:
            raise InputError(f"{flag}: {name!r} is given twice.")
        pairs[name] = value
    return pairs


def _column(position: int, label: str, below: str | None) -> Column:
    name, written = split_header(label, bare=below is None)
    if below == _NO_UNIT:
        below = written if is_unit(written) else "-"
    if below is None:
        return Column(position, label, str(name), written)
    if not is_unit(written):
        return Column(position, label, label, below)
    if parse_unit(written) != parse_unit(below, label):
        raise InputError(
            f"Column {label!r} has {below!r} in the units row. Correct one of the two."
        )
    return Column(position, label, str(name), below)


def _percent_column(column: Column, unit: str) -> Column:
    """A sheet stores 3% as 0.03. The reader gives 3 (``unit`` is "%") if the header says so."""
    if column.unit is None or (unit == "%" and column.unit in ("-", "1")):
        return replace(column, unit=unit)
    if unit != "%" and re.search("%|percent", column.unit):
        raise InputError(
            f"Column {column.label!r} has percent cells, which hold fractions: 3% is 0.03. "
            "Give it the unit '-', or write [%] in its header."
        )
    return column
