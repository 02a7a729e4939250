"""What every file format is read into, and the limit on what is held in memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from symlift._core.errors import InputError

if TYPE_CHECKING:  # commands make their ReadOptions even when they read no file
    import numpy as np
    import pandas as pd

MAX_BYTES = 4 * 2**30  # leaves a laptop room for the copies that a fit makes
BLOCK_CELLS = 2**18  # handled at once: 2 MiB of numbers, or some 20 MiB as Python objects


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. ``None`` leaves the choice to the reader."""

    array: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    transpose: bool = False
    header: bool | None = None
    skip_rows: int = 0
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    dtype: str | None = None
    channels: int | None = None
    every_row: bool = False
    """Whether each row is a question to be answered, so that one labelled "Mean" is a row too."""


@dataclass(frozen=True)
class Source:
    """A file's cells, before any column is chosen or checked."""

    values: Any
    """``(n_rows, n_columns)`` with row slicing, in memory or not. NaN where no number stands."""
    names: list[str] | None = None
    """One per column, empty where the header leaves a gap."""
    units: list[str] | None = None
    text: Mapping[int, Callable[[], pd.Series]] = field(default_factory=dict)
    """For each column that holds text, a function that gives that text by row index."""
    rows: np.ndarray | None = None
    """The number that an editor shows beside each row, where that is not its index plus one."""
    kinds: Mapping[int, str | None] = field(default_factory=dict)
    """What a column holds, where the format says that it is not signal; None where it may be."""
    percent: Mapping[int, str] = field(default_factory=dict)
    """For each column of a sheet's percent cells, the unit of its values: "%" or "-"."""
    turned: bool = False
    """Whether the reader has already done what ``--transpose`` asks of a table with names."""


def check_size(n_bytes: float, place: str, slack: float = 1) -> None:
    """Refuse to load more than ``MAX_BYTES`` at once, with ``slack`` for a rough estimate."""
    if n_bytes > slack * MAX_BYTES:
        raise InputError(
            f"{place} would take about {n_bytes / 2**30:.1f} GiB of memory, and at most "
            f"{MAX_BYTES / 2**30:g} GiB are loaded at once. Use fewer rows; `symlift discover` "
            "and `symlift apply` also stream .npy, HDF5, Zarr and Parquet files of any size."
        )


def choose(found: Mapping[str, Any], likely: list[str], options: ReadOptions, place: str) -> str:
    """The array or sheet that ``--array`` names, or else the only likely one.

    ``found`` maps each name to a short description.
    """
    if not found:
        raise InputError(f"{place} holds no table or array of numbers.")
    listed = shorten([f"{name!r} {about}".strip() for name, about in found.items()])
    if options.array is not None:
        if (name := options.array.strip("/")) not in found:
            raise InputError(f"{place} has no {options.array!r}. --array may be: {listed}.")
        return name
    if len(candidates := likely or list(found)) > 1:
        raise InputError(f"{place} holds {listed}. Choose one with --array.")
    return candidates[0]


def shorten(items: list[str], most: int = 12) -> str:
    """A list for a message."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
