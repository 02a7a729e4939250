"""Naming the columns and cells of a table that is read after the reader has returned."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from symlift._core.errors import InputError
from symlift._core.streaming import NotFiniteError
from symlift._io.table import Table


def column_labels(table: Table) -> list[str]:
    """Each column's name or, with no header, its number in the file."""
    return table.names or [f"column {j + 1}" for j in table._kept]


@contextmanager
def naming_cells(table: Table, columns: list[int] | None = None) -> Iterator[None]:
    """Restate a bad value in ``table.lazy(columns)`` by its place in the file."""
    try:
        yield
    except NotFiniteError as error:
        row, column, value = error.cell
        place = table._cell(row, table._positions(columns)[column])
        fault = "infinite" if math.isinf(value) else "missing (NaN)"
        raise InputError(
            f"{place}: the value is {fault}. Fill it in, or delete the row."
        ) from error
