"""Reading the samples of an array: a recording in its own format, or else a table."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from symlift._arrays.inputs.recording import Channels, Recording
from symlift._core.data.containers import NamedRows
from symlift._core.errors import InputError, MissingExtraError
from symlift._core.files import PathLike
from symlift._io.recordings import audio, mne_files, spike_files, wfdb_files
from symlift._io.source import ReadOptions, Source, choose
from symlift._io.tables import read_table, table_of
from symlift._io.tables.bookkeeping import EMPTY, bookkeeping
from symlift._io.tables.table import Table

FORMATS = {"wfdb": wfdb_files, "MNE": mne_files, "SpikeInterface": spike_files, "soundfile": audio}
"""By the library that reads them. Each has ``header_of(path)`` and ``read(header, choose)``."""


@dataclass(frozen=True, kw_only=True)
class RecordedSource(Source):
    """A recording as the cells of a table."""

    recording: Recording


def header_of(path: Path) -> Path | None:
    """The file or folder that opens the recording to which ``path`` belongs, if there is one."""
    found = _format_of(path)
    return found[2] if found else None


def read_samples(path: PathLike, options: ReadOptions | None = None) -> Table:
    """``read_table``, for a command that takes recordings too."""
    path, options = Path(path), options or ReadOptions()
    if options.dtype or options.channels or not path.exists() or not _format_of(path):
        return read_table(path, options)
    recording = read_recording(path, options)
    rows = recording.samples
    kinds = dict.fromkeys(range(rows.values.shape[1]))
    source = RecordedSource(rows.values, rows.names, kinds=kinds, recording=recording)
    return table_of(source, str(path), options)


def read_recording(path: Path, options: ReadOptions) -> Recording:
    if not (found := _format_of(path)):
        raise InputError(f"{path} is in no format of recordings that is read.")
    if options.transpose or options.skip_rows:
        raise InputError(f"--transpose and --skip-rows are for tables, not for {path.name}.")
    library, reader, header = found
    try:
        recording = reader.read(header, partial(choose, options=options, place=str(path)))
        recording.samples.values[-1:]  # a truncated file fails here, and not in the midst of a fit
    except (PermissionError, MemoryError, InputError, MissingExtraError):
        raise
    except Exception as error:  # each reader of each library has errors of its own
        raise InputError(
            f"{library} cannot read {path} as a continuous recording ({error}). Check that the "
            "file is whole, and that any files that belong with it are in the same folder. If it "
            "holds epochs, open it with MNE and pass them in Python. If it holds bare numbers, "
            "give --dtype and --channels."
        ) from error
    return recording


def recording_of(
    table: Table, rows: Any, rate: float | None = None, names: list[str] | None = None
) -> Recording:
    """``rows``, the table's values, with what its file says of their channels."""
    source, channels = table.source, channels_of(table)
    whole = source.recording if isinstance(source, RecordedSource) else Recording(None)
    samples = NamedRows(rows, names or table.names)
    return replace(
        whole, samples=samples, bad=channels.bad, rate=rate or whole.rate, channels=channels
    )


def channels_of(table: Table) -> Channels:
    """The table's columns among the device's, which include those that were left out."""
    source = table.source
    if isinstance(source, RecordedSource):
        return source.recording.channels.take(table.kept)
    device = sorted(table.kept)
    if left_out := sorted({*range(source.values.shape[1])} - {*device}):
        # A clock, a remark, a row count or a column without a name is no channel of the device.
        kinds = bookkeeping(source, left_out)
        signals = [j for j in left_out if kinds.get(j, EMPTY) == EMPTY]
        device = sorted(device + [j for j in signals if not source.names or source.names[j]])
    names = source.names and [source.names[j] or f"column {j + 1}" for j in device]
    return Channels.of(names, len(device)).take(np.searchsorted(device, table.kept).tolist())


def _format_of(path: Path) -> tuple[str, ModuleType, Path] | None:
    for library, reader in FORMATS.items():
        if (header := reader.header_of(path)) is not None:
            return library, reader, header
    return None
