"""A table's channels as a recording, and their sites on a map."""

import shlex
import warnings
from typing import Any

import numpy as np

from symlift._core.containers import NamedRows
from symlift._core.errors import InputError
from symlift._io.bookkeeping import EMPTY, bookkeeping
from symlift._io.formats.recordings import RecordedSource
from symlift._io.positions import GivenMap
from symlift._io.source import shorten
from symlift._io.streamed import column_labels
from symlift._io.table import Table
from symlift._lifting.inputs import Channels, Recording
from symlift._lifting.joining import Joined, UnlistedError, join
from symlift._lifting.sites import Sites


def recording_of(
    table: Table, rows: Any, rate: float | None = None, names: list[str] | None = None
) -> Recording:
    """``rows``, the table's values, with what its file says of their channels."""
    source, channels = table._source, channels_of(table)
    if isinstance(source, RecordedSource):
        rate = rate or source.info["sfreq"]
    return Recording(NamedRows(rows, names or table.names), channels.bad, rate, channels)


def channels_of(table: Table) -> Channels:
    """The table's columns among the device's, which include those that were left out."""
    source = table._source
    if isinstance(source, RecordedSource):
        names = source.info["ch_names"]
        bad = tuple(j for j, name in enumerate(names) if name in source.bad)
        return Channels.of(names, len(names), bad).take([source.picks[j] for j in table._kept])
    device = sorted(table._kept)
    if left_out := sorted({*range(source.values.shape[1])} - {*device}):
        # A clock, a remark, a row count or a column without a name is no channel of the device.
        kinds = bookkeeping(source, left_out)
        signals = [j for j in left_out if kinds.get(j, EMPTY) == EMPTY]
        device = sorted(device + [j for j in signals if not source.names or source.names[j]])
    names = source.names and [source.names[j] or f"column {j + 1}" for j in device]
    return Channels.of(names, len(device)).take(np.searchsorted(device, table._kept).tolist())


def own_map(table: Table) -> GivenMap:
    """The positions that the recording's file holds."""
    source = table._source
    if isinstance(source, RecordedSource):
        given = GivenMap.of(source.info, "the recording")
        if given.sites.located[channels_of(table).device_channels].sum() > 1:
            return given
    raise InputError(
        f"{table._place} holds no positions for its channels. Name a table, a ProbeInterface "
        "file or an MNE montage with --positions."
    )


def locate(table: Table, given: GivenMap) -> tuple[list[int], Joined]:
    """The table's columns that have a site on the map, and the map joined to only those."""
    try:
        joined = join(given.sites, channels_of(table), given.origin)
    except UnlistedError as error:
        lost = [table.names[j] if table.names else str(table._kept[j] + 1) for j in error.columns]
        flags = shlex.join(part for name in lost for part in ("--drop", name))
        advice = flags if len(lost) <= 12 else "--drop"
        raise InputError(f"{str(error).removesuffix('.')} with {advice}") from error
    if not joined.placed.all():
        lost = np.array(column_labels(table), object)[~joined.placed].tolist()
        warnings.warn(f"Left out {shorten(lost)}: no position in {given.origin}.", stacklevel=2)
    placed = np.flatnonzero(joined.placed).tolist()
    return placed, joined.take(placed)


def channel_names(table: Table, sites: Sites) -> tuple[list[str], str]:
    """What to call the columns that are at ``sites``, and a sentence if that needs explaining."""
    if table.names:
        return table.names, ""
    if sites.names:
        return sites.names, "The recording has no names, so channels go by those in the map."
    if sites.wiring is not None:
        return list(map(str, sites.wiring)), "Channels count from 0, as in the probe's wiring."
    return [str(j + 1) for j in table._kept], "Channels go by their column in the file, from 1."
