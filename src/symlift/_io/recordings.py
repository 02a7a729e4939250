"""A table's channels as a recording, and their sites on a map."""

import warnings
from typing import Any

import numpy as np

from symlift._core.containers import NamedRows
from symlift._core.errors import InputError
from symlift._io.formats.recordings import RecordedSource
from symlift._io.positions import GivenMap
from symlift._io.source import shorten
from symlift._io.streamed import column_labels
from symlift._io.table import Table
from symlift._lifting.inputs import Recording
from symlift._lifting.sites import Sites, rows_of_channels


def recording_of(
    table: Table, rows: Any, rate: float | None = None, names: list[str] | None = None
) -> Recording:
    """``rows``, the table's values, with what its file says of their channels."""
    source, samples = table._source, NamedRows(rows, names or table.names)
    if not isinstance(source, RecordedSource):
        return Recording(samples, rate=rate)
    bad = tuple(j for j, name in enumerate(table.names or []) if name in source.bad)
    return Recording(samples, bad, rate or source.info["sfreq"])


def own_map(table: Table) -> GivenMap:
    """The positions that the recording's file holds."""
    source = table._source
    if isinstance(source, RecordedSource):
        given = GivenMap.of(source.info, "the recording")
        if given.sites.located[rows_of_channels(given.sites, table.names, [])].sum() > 1:
            return given
    raise InputError(
        f"{table._place} holds no positions for its channels. Name a table, a ProbeInterface "
        "file or an MNE montage with --positions."
    )


def locate(table: Table, given: GivenMap) -> tuple[list[int], np.ndarray]:
    """The table's columns that have a site on the map, and the row of each there.

    A channel is left out if the map says that it has no site. One that the map does not mention may
    be misspelled, so that is an error, unless the channel is marked bad anyway.
    """
    sites, labels = given.sites, np.array(column_labels(table), object)
    rows = rows_of_channels(sites, table.names, _device_channels(table, given))
    unmatched = rows < 0
    unmatched[list(recording_of(table, None).bad)] = False
    if sites.wiring is None and unmatched.any():
        spare = [name for row, name in enumerate(sites.names or []) if row not in rows]
        lost = labels[unmatched].tolist()
        drop = ",".join(lost if table.names else [label.split()[-1] for label in lost])
        raise InputError(
            f"There is no position in {given.origin} for {len(lost)} of the {len(rows)} channels: "
            f"{shorten(lost)}. "
            + (f"Its unused names are {shorten(spare)}. " if spare else "")
            + "Spell the names alike, or leave out channels that are not on the array"
            + (f' with --drop "{drop}".' if len(lost) <= 12 else " with --drop.")
        )
    placed = (rows >= 0) & sites.located[rows]
    if placed.sum() < 2:
        raise InputError(f"Fewer than 2 of the channels have a position in {given.origin}.")
    if not placed.all():
        lost = labels[~placed].tolist()
        warnings.warn(f"Left out {shorten(lost)}: no position in {given.origin}.", stacklevel=2)
    return np.flatnonzero(placed).tolist(), rows[placed]


def channel_names(table: Table, sites: Sites) -> tuple[list[str], str]:
    """What to call the columns that are at ``sites``, and a sentence if that needs explaining."""
    if table.names:
        return table.names, ""
    if sites.names:
        return sites.names, "The recording has no names, so channels go by those in the map."
    if sites.wiring is not None:
        return list(map(str, sites.wiring)), "Channels count from 0, as in the probe's wiring."
    return [str(j + 1) for j in table._kept], "Channels go by their column in the file, from 1."


def _device_channels(table: Table, given: GivenMap) -> list[int]:
    """The numbers by which a map knows the table's columns: their places in the file, from 0."""
    wiring, columns = given.sites.wiring, table._kept
    if wiring is None:
        return columns
    wired, width = set(wiring[wiring >= 0].tolist()), table._source.values.shape[1]
    if table.names and wired == set(range(len(columns))):  # a table may have a clock in front
        return list(range(len(columns)))
    if max(wired, default=0) >= width:
        raise InputError(
            f"{given.origin} is wired to {max(wired) + 1} device channels, and {table._place} has "
            f"{width}. Check that it is this recording's probe, and any --channels."
        )
    if wired - {*columns} and {*columns} - wired and len(wired) == len(columns):
        raise InputError(
            f"The wiring in {given.origin} counts all columns of {table._place}, and it names "
            f"column {min(wired - {*columns}) + 1}, which was left out, but not column "
            f"{min({*columns} - wired) + 1}. Correct the wiring, or leave out that column too."
        )
    return columns
