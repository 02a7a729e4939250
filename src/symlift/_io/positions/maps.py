"""Reading a map in any format, joining it to a table's channels, and writing it back mended."""

import shlex
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from symlift._arrays.inputs import mne_objects, probe_objects
from symlift._arrays.inputs.joining import Joined, UnlistedError, join
from symlift._arrays.inputs.sites import Sites, moved
from symlift._core.errors import InputError
from symlift._io.positions.given import GivenMap
from symlift._io.positions.montages import (
    is_montage_file,
    read_montage,
    write_in_head_frame,
    write_montage,
)
from symlift._io.positions.probes import read_probe, write_probe
from symlift._io.positions.tables import read_site_table, write_site_table
from symlift._io.recordings.reading import channels_of, header_of, read_recording, recording_of
from symlift._io.results import write_frame
from symlift._io.source import ReadOptions, shorten
from symlift._io.tables.table import Table, column_labels


def read_positions(path: Path, array: str | None = None) -> GivenMap:
    """A table, a probe, a montage or its name, or the positions in a recording's ``array``."""
    if not path.exists():
        if len(path.parts) > 1 or path.suffix[1:].isalpha():
            raise InputError(f"{path} does not exist.")
        return GivenMap.of(mne_objects.standard_montage(path.name), f"the montage {path.name}")
    if is_montage_file(path):
        return GivenMap.of(read_montage(path), path.name, path)
    if (probe := read_probe(path)) is not None:
        return GivenMap.of(probe, path.name, path)
    if header_of(path) is None:
        return read_site_table(path)
    if (positions := read_recording(path, ReadOptions(array=array)).positions) is None:
        raise InputError(f"{path} holds no positions for its channels.")
    return GivenMap.of(positions, path.name, path)


def own_map(table: Table) -> GivenMap:
    """The positions that a recording holds, or that its data set gives it."""
    recording = recording_of(table, None)
    if recording.positions_file:
        # The file itself can be mended in its own space and units, if it lists every channel.
        with suppress(InputError):
            given = read_site_table(recording.positions_file)
            join(given.sites, recording.channels)
            return given
    if recording.positions is None:
        raise InputError(
            f"{table._place} holds no positions for its channels. Name a table, a ProbeInterface "
            "file or an MNE montage with --positions."
        )
    return GivenMap.of(recording.positions, "the recording")


def write_mended(given: GivenMap, rows: np.ndarray, folder: Path) -> None:
    """Write the map in which the channel listed i-th is at the site ``rows[i]``.

    The file is called ``mended``, with the suffix of the given one. A map that came in a format
    that cannot be written, or in no file, becomes a table as in a BIDS ``electrodes.tsv``.
    """
    if isinstance(given.held, pd.DataFrame):
        write_site_table(given, rows, folder)
    elif probe_objects.is_probe(given.held):
        write_probe(moved(given.held, rows), folder)
    elif not mne_objects.is_montage(given.held):
        frame = pd.DataFrame(given.sites.positions[rows], given.sites.names, [*"xyz"])
        write_frame(folder / "mended.tsv", frame.dropna().reset_index(names="name"))
    elif not (given.path and write_montage(given.path, given.held, rows, folder)):
        write_in_head_frame(moved(given.held, rows), folder)


def locate(table: Table, given: GivenMap) -> tuple[list[int], Joined]:
    """The table's columns that have a site on the map, and the map joined to only those."""
    try:
        joined = join(given.sites, channels_of(table), given.origin)
    except UnlistedError as error:
        lost = [table.names[j] if table.names else str(table.kept[j] + 1) for j in error.columns]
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
    return [str(j + 1) for j in table.kept], "Channels go by their column in the file, from 1."
