"""A table that has been read: choosing its columns, and checking their cells."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from symlift._core.data.numeric import placeholders
from symlift._core.data.streaming import NotFiniteError
from symlift._core.data.views import take_columns
from symlift._core.errors import InputError
from symlift._io.cells import TEXT, number, unescape
from symlift._io.source import BLOCK_CELLS, Source, check_size, shorten
from symlift._io.tables.bookkeeping import CLOCK, COUNT, EMPTY, HINTED, RAMP, bookkeeping
from symlift._io.tables.names import find_columns, flagged_columns

Columns = Sequence[str | int] | None
"""Columns by name, or by index from 0; None is all of them."""


class Table:
    """Rows are samples. A cell is checked only when its column is asked for.

    Attributes
    ----------
    names : list of str, or None for a file without a header
    source : Source, all of the file's cells
    kept : list of int, the index in ``source`` of each column
    numbering : list of int, the number of each column in the file, from 1
    units : dict from name to the text below it in a row of units
    percent : dict from the index of a column of percent cells to the unit of its values
    shape : (n_rows, n_columns)
    """

    def __init__(
        self,
        source: Source,
        kept: list[int],
        place: str,
        transposed: bool,
        insisted: Collection[int] = (),
    ) -> None:
        self._insisted = insisted
        self.source, self.kept, self._place, self._transposed = source, kept, place, transposed
        self.shape = (source.values.shape[0], len(kept))
        self.numbering = [j + 1 for j in kept]
        self.names = source.names and [source.names[j] or f"column {j + 1}" for j in kept]
        units = [source.units[j] for j in kept] if source.units else []
        self.units = {name: u for name, u in zip(self.names or [], units, strict=False) if u}
        self.percent = {i: source.percent[j] for i, j in enumerate(kept) if j in source.percent}

    def signal(
        self,
        among: Iterable[int] | None = None,
        *,
        measured: Collection[int] | None = None,
        keep_empty: bool = False,
        keep_text: bool = False,
    ) -> list[int]:
        """The columns ``among`` all, less dates, text, row counts and clocks, which get a warning.

        Columns are the channels of an array or, if ``measured`` is given, quantities. The
        ``measured`` ones, which have a unit say, stay whatever they are called. A quantity may be
        swept evenly, and may be called ``t``; a channel is hardly either.
        """
        indices = self._indices(None if among is None else list(among))
        kinds = bookkeeping(self.source, [self.kept[i] for i in indices])
        n_ramps = sum(kind == RAMP for kind in kinds.values())
        left_out = {}
        for i in indices:
            kind, is_text = kinds.get(j := self.kept[i]), j in self.source.text
            stays = keep_empty if kind == EMPTY else i in (measured or ()) and not is_text
            stays |= keep_text and kind == TEXT
            stays |= kind == RAMP and (measured is not None or 2 * n_ramps > len(indices))
            if not kind or stays or j in self._insisted:
                continue
            if kind == RAMP or (kind == HINTED and measured is not None):
                label = f" ({self.names[i][:40]!r})" if self.names else ""
                raise InputError(
                    f"In {self._place}, column {j + 1}{label} runs one way, so it may be a "
                    f"clock or a row count. Leave it out with --drop {j + 1}, or use it with "
                    f"--keep {j + 1}."
                )
            left_out[i] = CLOCK if kind == HINTED else kind
        if not left_out:
            return indices
        labels = {i: repr(self.names[i][:40]) if self.names else self.kept[i] + 1 for i in left_out}
        listed = shorten([f"{labels[i]} ({kind})" for i, kind in left_out.items()], 30)
        if len(left_out) == len(indices):
            raise InputError(
                f"{self._place} has no column of numbers to use, only {listed}. If it should, "
                "check --separator and --decimal."
            )
        columns = "columns" if len(left_out) > 1 else "column"
        advice = " To use one, name it with --keep." * bool({CLOCK, COUNT} & {*left_out.values()})
        warnings.warn(f"Left out {columns} {listed} of {self._place}.{advice}", stacklevel=2)
        return [i for i in indices if i not in left_out]

    def select(self, columns: Columns) -> "Table":
        """A table of only these columns."""
        kept = self._positions(columns)
        return Table(self.source, kept, self._place, self._transposed, self._insisted)

    def numbers(
        self, columns: Columns = None, *, allow_missing: bool = False, codes: bool = True
    ) -> np.ndarray:
        """The columns as finite floats in memory, shared with the table where that is possible.

        float32 stays float32. With ``allow_missing``, an empty cell becomes NaN. With ``codes``,
        a placeholder such as −999 counts as an empty cell.
        """
        chosen = self._positions(columns)
        view = self._view(chosen)
        dtype = np.dtype(np.float32 if np.can_cast(view.dtype, np.float32) else np.float64)
        check_size(view.shape[0] * view.shape[1] * dtype.itemsize, self._place)
        values = np.asarray(view, dtype)
        step = 1 + BLOCK_CELLS // len(chosen)
        for start in range(0, len(values), step):
            block = values[start : start + step]
            if (bad := np.isinf(block) if allow_missing else ~np.isfinite(block)).any():
                row, column = np.argwhere(bad)[0]
                fault = "infinite" if np.isinf(block[row, column]) else "missing (empty or NaN)"
                raise InputError(
                    f"{self._cell(start + row, chosen[column])}: the value is {fault}. "
                    "Fill it in, delete the row, or leave the column out with --drop."
                )
        return self._without_codes(values, chosen, allow_missing) if codes else values

    def _without_codes(self, values: np.ndarray, chosen: list[int], allowed: bool) -> np.ndarray:
        coded = {
            k: rows for k, column in enumerate(values.T) if (rows := placeholders(column)).any()
        }
        values = values.copy() if coded else values
        for k, mask in coded.items():
            first, *rest = np.flatnonzero(mask).tolist()
            others = f" (also in rows {shorten([str(self._line(r)) for r in rest])})" * bool(rest)
            found = f"{self._cell(first, chosen[k])}: {values[first, k]:g}{others}"
            if not allowed:
                raise InputError(
                    f"{found} stands for a missing value. Fill it in, delete such rows, or leave "
                    "the column out with --drop."
                )
            warnings.warn(f"{found} is read as a missing value.", stacklevel=3)
            values[mask, k] = np.nan
        return values

    def frame(self, columns: Columns = None) -> pd.DataFrame:
        """``numbers`` with the columns' names; without a header, their indices."""
        labels = [self.names[i] if self.names else i for i in self._indices(columns)]
        return pd.DataFrame(self.numbers(columns), columns=labels, copy=False)

    def lazy(self, columns: Columns = None, *, allow_missing: bool = False) -> Any:
        """The columns with ``shape``, ``dtype`` and row slicing, left on disk where they can be.

        What stays on disk is not checked for NaN, and keeps the type that it has there.
        """
        values = self.source.values
        if type(values) is np.ndarray:
            return self.numbers(columns, allow_missing=allow_missing, codes=False)
        return self._view(self._positions(columns))

    def labels(self, column: str | int, *, mixed: bool = True) -> np.ndarray:
        """One column as numbers if it holds only numbers, and else as text.

        Unless ``mixed``, text among numbers is an error.
        """
        (position,) = self._positions([column])
        if position not in self.source.text:
            return self.numbers([column])[:, 0]
        values = np.asarray(take_columns(self.source.values, [position]))[:, 0]
        if not mixed and not np.isnan(values).all():
            return self.numbers([column])[:, 0]
        labels = np.array([f"{value:.15g}" for value in values], dtype=object)
        words = self.source.text[position]()
        labels[words.index] = words.map(unescape).str.normalize("NFC")  # é has two spellings
        if len(gaps := np.setdiff1d(np.flatnonzero(np.isnan(values)), words.index)):
            raise InputError(f"{self._cell(gaps[0], position)}: the value is missing. Fill it in.")
        return labels

    def cells(
        self, columns: Columns = None, *, allow_missing: bool = False, numeric: Collection[int] = ()
    ) -> pd.DataFrame:
        """``frame``, but a column with words gives its ``labels`` unless it must be ``numeric``."""
        found = {}
        for i in self._indices(columns):
            has_words = self.kept[i] in self.source.text and i not in numeric
            cells = self.labels(i) if has_words else self.numbers([i], allow_missing=allow_missing)
            found[self.names[i] if self.names else i] = cells.ravel()
        return pd.DataFrame(found)

    def flagged(self, entries: Iterable[str]) -> list[int]:
        """The indices of the columns that flags give by name, by number from 1, or by range."""
        return flagged_columns(entries, self.names, self.numbering, self._place)

    def index(self, entry: str) -> int:
        """``flagged`` for a flag that takes one column."""
        first, *others = self.flagged([entry])
        if others:
            raise InputError(f"{entry!r} stands for {1 + len(others)} columns. Name only one.")
        return first

    def match(self, names: Sequence[str] | None, n_columns: int | None = None) -> list[int]:
        """The indices of a model's columns here, to pass to ``numbers``, ``frame`` or ``lazy``.

        Names are found in any order, and other columns ignored. Where the model or the table has
        no names, the columns, or else those of ``signal``, must be as many as the model's.
        """
        if names is not None and self.names is not None:
            return self._indices([str(name) for name in names])
        wanted = n_columns if names is None else len(names)
        if wanted is not None and wanted < self.shape[1] and len(used := self.signal()) == wanted:
            return used
        if wanted not in (None, self.shape[1]):
            raise InputError(
                f"{self._place} has {self.shape[1]} columns, and the model takes {wanted}. With no "
                "names to match, they must be the same columns in the same order; "
                "see --drop and --transpose."
            )
        return list(range(self.shape[1]))

    def place(self, row: int, column: int) -> str:
        """Where a cell stands in the file, in words for a message. Both indices count from 0."""
        return self._cell(row, self.kept[column])

    def _indices(self, columns: Columns) -> list[int]:
        if columns is None:
            return list(range(self.shape[1]))
        names = [column for column in columns if isinstance(column, str)]
        found = iter(find_columns(names, self.names, self._place))
        return [next(found) if isinstance(column, str) else column for column in columns]

    def _positions(self, columns: Columns) -> list[int]:
        if not (indices := self._indices(columns)):
            raise InputError(f"No column of {self._place} is left to use.")
        return [self.kept[i] for i in indices]

    def _view(self, chosen: list[int]) -> Any:
        for position in chosen:
            if position in self.source.text and len(words := self.source.text[position]()):
                word = words.iloc[0]
                fix = "Correct the cell, or leave the column out with --drop."
                if not (np.isnan(number(word, ",")) and np.isnan(number(word, "."))):
                    fix = "Name the decimal mark with --decimal, and use one throughout."
                elif word[0].isdecimal() and not (word[-1].isdecimal() or word.endswith("-")):
                    fix = f"Units belong in the header. {fix}"
                cell = self._cell(words.index[0], position)
                raise InputError(f"{cell}: {word[:40]!r} is not a number. {fix}")
        return take_columns(self.source.values, chosen)

    def _line(self, row: int) -> int:
        return row + 1 if self.source.rows is None else self.source.rows[row]

    def _cell(self, row: int, position: int) -> str:
        source, line = self.source, self._line(row)
        name = source.names and source.names[position]
        across, down = ("sample", "feature") if self._transposed else ("row", "column")
        return f"{self._place}, {across} {line}, {down} {repr(name) if name else position + 1}"


def column_labels(table: Table) -> list[str]:
    """Each column's name or, with no header, its number in the file."""
    return table.names or [f"column {n}" for n in table.numbering]


@contextmanager
def naming_cells(table: Table, columns: list[int] | None = None) -> Iterator[None]:
    """Restate a bad value in ``table.lazy(columns)`` by its place in the file."""
    try:
        yield
    except NotFiniteError as error:
        row, column, value = error.cell
        place = table.place(row, column if columns is None else columns[column])
        fault = "infinite" if np.isinf(value) else "missing (NaN)"
        raise InputError(
            f"{place}: the value is {fault}. Fill it in, or delete the row."
        ) from error
