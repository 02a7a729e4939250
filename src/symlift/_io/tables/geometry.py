"""Vectors, trajectories and frames of particles, from the columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from symlift._core.data.containers import NamedRows
from symlift._core.errors import InputError
from symlift._dimensions.headers import header_unit, is_unit, split_header
from symlift._dimensions.parsing import parse_unit
from symlift._dimensions.quantities import PLAIN, in_units
from symlift._io.tables.columns import Column, ColumnChooser
from symlift._io.tables.table import Table

Named = tuple[str, str | None]
"""A column's name, and the unit in which a model takes it."""


def flagged(table: Table, entries: Sequence[str], unit: str | None = None) -> list[Named]:
    """The columns that entries like ``x,y,z`` name, all in ``unit`` or else in the first one."""
    chosen = ColumnChooser(table).many(entries)
    unit = unit or next((column.unit for column in chosen if is_unit(column.unit)), None)
    return [(column.name, unit) for column in chosen]


def header(column: Named) -> str:
    name, unit = column
    return f"{name} [{unit}]" if unit else name


def numbers(table: Table, named: Sequence[Named], *, allow_missing: bool = False) -> np.ndarray:
    """The columns, converted from the units in the table's header to the ones in ``named``."""
    names = [name for name, _ in named]
    columns = ColumnChooser(table).named(names)
    values = table.numbers([column.position for column in columns], allow_missing=allow_missing)
    own = [_unit_given(table, c, *name) for c, name in zip(columns, named, strict=True)]
    wanted = [parse_unit(unit, name) if unit else PLAIN for name, unit in named]
    return in_units(values, own, wanted, names)


def _unit_given(table: Table, column: Column, name: str, wanted: str | None) -> str | None:
    """Text that is no unit is a remark, unless a unit is ``wanted``: then it must be refused."""
    unit = column.unit_as(name)
    is_apart = column.name != column.label or column.label in table.units
    if unit and wanted and is_apart:
        parse_unit(unit, name)
    return unit if is_unit(unit) else None


def rows_with_units(table: Table, names: Sequence[str] | None, n_columns: int) -> NamedRows:
    """A model's columns, with the units that the table gives them, for the model to convert.

    A column that the model knows as ``a [m]`` may come as ``a [cm]``, and is given in metres.
    """
    chooser = ColumnChooser(table)
    if names is None or table.names is None:
        columns = [chooser.all[j] for j in table.match(names, n_columns)]
        values = table.numbers([column.position for column in columns])
        units = stated_units(table, columns, [None] * len(columns))
    else:
        headed = [header_unit(name, strict=True) for name in names]
        columns = chooser.named(
            split_header(name)[0] if unit and name not in table.names else name
            for name, unit in zip(names, headed, strict=True)
        )
        own = stated_units(table, columns, names)
        values = table.numbers([column.position for column in columns])
        values = in_units(values, own, headed, names)
        units = [unit and (wanted or unit) for unit, wanted in zip(own, headed, strict=True)]
    return NamedRows(values, names, units if any(units) else None)


def stated_units(
    table: Table, columns: Sequence[Column], names: Sequence[object]
) -> list[str | None]:
    """The units of the columns that a model knows by ``names``. One that cannot be read is refused.

    Round brackets may hold a remark, and any brackets may be part of the model's name.
    """
    for column, name in zip(columns, names, strict=True):
        in_header = column.label != name and header_unit(column.label)
        if column.unit and (in_header or column.label in table.units):
            parse_unit(column.unit, column.name)
    return [column.unit if is_unit(column.unit) else None for column in columns]


def labels(table: Table, name: str) -> np.ndarray:
    """A column of labels, in which whole numbers are integers."""
    values = table.labels(ColumnChooser(table).named([name])[0].position)
    return values.astype(int) if values.dtype.kind == "f" and not (values % 1).any() else values


def grouped(table: Table, name: str | None) -> list[np.ndarray]:
    """The rows that share each label of a column, or all rows together if there is none."""
    codes = pd.factorize(labels(table, name))[0] if name else np.zeros(table.shape[0], int)
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def trajectory_rows(table: Table, time: np.ndarray, name: str | None) -> list[np.ndarray]:
    """The rows of each trajectory, which must be in order of time or in the reverse order."""
    runs = [rows[::-1] if time[rows[0]] > time[rows[-1]] else rows for rows in grouped(table, name)]
    for rows in runs:
        if len(stuck := np.flatnonzero(np.diff(time[rows]) <= 0)):
            before, after = rows[stuck[0] : stuck[0] + 2]
            place = table.place(after, 0).rpartition(", column")[0]
            raise InputError(
                f"{place}: the time {time[after]:.12g} follows {time[before]:.12g}. Sort the rows "
                "by time and drop repeats. If the table holds several trajectories, name the "
                "column that tells them apart with --trajectory."
            )
    return runs


@dataclass(frozen=True)
class FrameRows:
    """``rows[f, i]`` is the row of the table that holds particle ``i`` of frame ``f``."""

    rows: np.ndarray
    species: list[str]

    @classmethod
    def find(
        cls, table: Table, frame: str, species: str | None, wanted: Sequence[object] | None = None
    ) -> "FrameRows":
        """Put the particles of each frame in the order ``wanted``, or in the first frame's."""
        frames = grouped(table, frame)
        kinds = labels(table, species).astype(str) if species else np.full(table.shape[0], "X")
        order = kinds[frames[0]] if wanted is None else np.array(wanted, str)
        places = np.argsort(np.argsort(order, kind="stable"))
        for i, rows in enumerate(frames):
            if sorted(kinds[rows]) != sorted(order):
                raise InputError(
                    f"Frame {labels(table, frame)[rows[0]]} holds {_census(kinds[rows])}, but "
                    f"every frame must hold {_census(order)}, with one row for each particle."
                )
            frames[i] = rows[np.argsort(kinds[rows], kind="stable")][places]
        return cls(np.array(frames), order.tolist())

    def one_value(self, table: Table, column: Named) -> np.ndarray:
        """A value of the whole frame, which stands in one of its rows or in all."""
        values = pd.DataFrame(numbers(table, [column], allow_missing=True)[self.rows, 0])
        if len(bad := np.flatnonzero(values.nunique(axis=1) != 1)):
            place = table.place(self.rows[bad[0]].min(), 0).rpartition(", column")[0]
            raise InputError(
                f"{place}: the frame that starts here must have one value of {column[0]!r}. Give "
                "the total for the frame in one of its rows, or the same total in all."
            )
        return values.max(axis=1).to_numpy()


def _census(kinds: np.ndarray) -> str:
    names, counts = np.unique(kinds, return_counts=True)
    return ", ".join(f"{n} × {name[:20]}" for name, n in zip(names[:12], counts, strict=False))
