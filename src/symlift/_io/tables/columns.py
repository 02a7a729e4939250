"""How every command chooses columns, and learns their names and units."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from symlift._core.errors import InputError
from symlift._dimensions.headers import is_unit, split_header, split_pairs
from symlift._dimensions.parsing import parse_unit
from symlift._io.tables.names import find_columns
from symlift._io.tables.table import Table

_NO_UNIT = "No Unit"  # what pint-pandas writes below the name of a plain column


@dataclass(frozen=True)
class Column:
    position: int
    label: str  # the whole header; x1, x2 and so on in a file that has none
    name: str
    unit: str | None
    stated: bool = True  # False where the unit is only what "No Unit" implies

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


class ColumnChooser:
    """The columns of a table, each with the unit from its header, a row of units or a flag.

    ``units`` are the entries of ``--unit``, such as ``speed=m/s``. They replace the file's units.
    """

    def __init__(self, table: Table, units: Iterable[str] = ()) -> None:
        self.table = table
        labels = table.names or [f"x{j + 1}" for j in range(table.shape[1])]
        self.all = [_column(j, label, table.units.get(label)) for j, label in enumerate(labels)]
        for column in self.all:  # beside x[2], the 1 of x[1] is an index too
            sibling = re.sub(r"1(?=[\])]$)", "2", column.label)
            if column.unit == "1" and sibling != column.label and sibling in labels:
                self.all[column.position] = replace(column, name=column.label, unit=None)
        for key, unit in split_pairs(units, "--unit").items():
            for column in self.many([key]):
                own = split_header(column.label, bare=False)[1]
                name = column.label if key == column.label and not is_unit(own) else column.name
                self.all[column.position] = replace(column, name=name, unit=unit, stated=True)
        for position, unit in table.percent.items():
            self.all[position] = _percent_column(self.all[position], unit)
        # Namesakes such as "T (in)" and "T (out)" go by their whole headers.
        counts = Counter(column.name for column in self.all)
        self.all = [replace(c, name=c.label) if counts[c.name] > 1 else c for c in self.all]

    def one(self, entry: str) -> Column:
        """The column that a flag gives by its header, its name, or its number from 1."""
        return self.all[self.table.index(self._numbered(entry))]

    def many(self, entries: Iterable[str]) -> list[Column]:
        """The columns of entries such as ``vx,vy,vz`` or ``4-6``, in their order."""
        return [self.all[j] for j in self.table.flagged(map(self._numbered, entries))]

    def rest(
        self, taken: Iterable[Column] = (), *, clocks: bool = True, words: bool = False
    ) -> list[Column]:
        """The default inputs: all but ``taken``, dates, empty columns, row counts and clocks.

        With ``clocks``, a clock that has a unit stays. With ``words``, text and gaps do.
        """
        used = {column.position for column in taken}
        if not (others := [c for c in self.all if c.position not in used]):
            return []
        measured = [c.position for c in others if clocks and c.stated and is_unit(c.unit)]
        positions = [c.position for c in others]
        kept = self.table.signal(positions, measured=measured, keep_empty=words, keep_text=words)
        return [self.all[j] for j in kept]

    def named(self, names: Iterable[Hashable]) -> list[Column]:
        """The columns that a stored model knows by these names, or by their whole headers."""
        by_label = {column.label: column.name for column in self.all}
        wanted = [by_label.get(name, name) for name in map(str, names)]
        return [self.all[j] for j in find_columns(wanted, [c.name for c in self.all], "The table")]

    def _numbered(self, entry: str) -> str:
        """Without a header, ``x2`` is the second of the columns that were read."""
        if self.table.names:
            return entry
        numbers = dict(zip((c.label for c in self.all), self.table.numbering, strict=True))
        return ",".join(str(numbers.get(item.strip(), item)) for item in entry.split(","))


def _column(position: int, label: str, below: str | None) -> Column:
    name, written = split_header(label, bare=below is None)
    if below == _NO_UNIT and not is_unit(written):
        return Column(position, label, label, "-", stated=False)
    below = None if below == _NO_UNIT else below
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
