"""Recordings as users hold them in Python, and where their columns are on the device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Any

import numpy as np

from symlift._arrays.inputs import mne_objects, spike_objects, wfdb_objects
from symlift._arrays.inputs.rows import with_gaps
from symlift._core.data.containers import NamedRows, named_rows
from symlift._core.errors import InputError


@dataclass(frozen=True)
class Channels:
    """What a map needs to know of a recording's columns.

    A probe's wiring counts all the channels that the device wrote, whether or not they are used.
    """

    names: list[str] | None
    device_channels: np.ndarray
    """Each column's place among the device's channels, from 0."""
    n_device: int
    device_names: list[str] | None = None
    bad: tuple[int, ...] = ()

    @classmethod
    def of(cls, names: Sequence[str] | None, count: int, bad: tuple[int, ...] = ()) -> "Channels":
        """Columns that are all of the device's channels."""
        listed = None if names is None else list(names)
        return cls(listed, np.arange(count), count, listed, bad)

    def __len__(self) -> int:
        return len(self.device_channels)

    def take(self, columns: Sequence[int]) -> "Channels":
        return replace(
            self,
            names=self.names and [self.names[j] for j in columns],
            device_channels=self.device_channels[list(columns)],
            bad=tuple(i for i, j in enumerate(columns) if j in self.bad),
        )


@dataclass(frozen=True)
class Recording:
    """Samples in any container, the columns marked ``bad``, and the rows a second if known.

    ``open_recording`` makes ``samples`` a ``NamedRows``, and fills in ``channels``.
    """

    samples: Any
    bad: tuple[int, ...] = ()
    rate: float | None = None
    channels: Any = None
    positions: Any = None
    """The map that the recording itself holds, in its library's form."""
    positions_file: Path | None = None
    """The file beside the recording that this map came from."""
    date: datetime | None = None
    """When it began. A time with no zone counts as UTC, so that any two can be compared."""
    label: str | None = None
    bad_rows: tuple[tuple[int, int], ...] = ()
    """The start and stop of each stretch that is annotated as bad."""

    def __post_init__(self) -> None:
        if self.date and self.date.tzinfo is None:
            object.__setattr__(self, "date", self.date.replace(tzinfo=UTC))

    def without_bad_rows(self) -> "Recording":
        """For a fit that allows missing values. Every row keeps its number."""
        if not self.bad_rows:
            return self
        samples = replace(self.samples, values=with_gaps(self.samples.values, self.bad_rows))
        return replace(self, samples=samples, bad_rows=())


def as_recording(X: Any) -> Recording:
    """``X`` with what it says of its channels. A plain array or table stays as it is."""
    if isinstance(X, Recording):
        return X
    if hasattr(type(X), "_open_recording"):  # a file that has been found, and not yet opened
        return X._open_recording()
    if mne_objects.info_of(X) is not None:
        return from_mne(X)
    if spike_objects.is_recording(X):
        return _from_spikeinterface(X)
    if wfdb_objects.is_record(X):
        picks = wfdb_objects.picks_of(X)
        return from_wfdb(X, picks, wfdb_objects.samples_of(X)[:, picks])
    return Recording(X)


def open_recording(X: Any) -> Recording:
    """``as_recording``, with ``samples`` as ``NamedRows`` that stay on disk, and ``channels``.

    Rows that are annotated as bad are NaN.
    """
    recording = as_recording(X).without_bad_rows()
    rows = named_rows(recording.samples, lazy=True)
    channels = recording.channels or Channels.of(rows.names, rows.values.shape[1], recording.bad)
    return replace(recording, samples=rows, channels=channels)


def from_mne(instance: Any, kind: str | None = None) -> Recording:
    """The channels of one type; by default, of the only type that is an array."""
    info = mne_objects.info_of(instance)
    bad = tuple(j for j, name in enumerate(info["ch_names"]) if name in info["bads"])
    picks = mne_objects.picks_of(info, kind)
    channels = Channels.of(info["ch_names"], info["nchan"], bad).take(picks)
    samples = NamedRows(mne_objects.rows_of(instance, picks), channels.names)
    # Between epochs, rows do not tell the time.
    rate = info["sfreq"] if mne_objects.is_continuous(instance) else None
    located = np.isfinite(mne_objects.locations(info)[picks]).all(axis=1)
    positions = info if located.sum() > 1 else None
    when, gaps = info["meas_date"], mne_objects.bad_rows(instance)
    return Recording(samples, channels.bad, rate, channels, positions, date=when, bad_rows=gaps)


def from_wfdb(record: Any, picks: list[int], rows: Any) -> Recording:
    """``rows`` are the samples of the record's signals ``picks``."""
    channels = Channels.of(wfdb_objects.names_of(record), record.n_sig).take(picks)
    date = record.base_date and datetime.combine(record.base_date, record.base_time or time())
    samples = NamedRows(rows, channels.names)
    return Recording(samples, (), record.fs, channels, date=date, label=record.record_name)


def _from_spikeinterface(recording: Any) -> Recording:
    channels = Channels.of(list(map(str, recording.channel_ids)), recording.get_num_channels())
    samples = NamedRows(spike_objects.rows_of(recording), channels.names)
    rate = recording.sampling_frequency if recording.get_num_segments() == 1 else None
    return Recording(samples, (), rate, channels, spike_objects.probe_of(recording))


def check_size(size: tuple[int, int], most: int) -> None:
    n_samples, n_features = size
    least = max(10, math.ceil(4 * math.log2(max(n_features, 1))))
    if n_samples < least:
        hint = " Samples go in rows: should the data be transposed?" * (n_features >= least)
        raise InputError(
            f"Too few samples: {n_features} features take at least {least}, and there are "
            f"{n_samples} sample(s).{hint}"
        )
    if not 2 <= n_features <= most:
        raise InputError(
            f"The data have {n_features} feature(s), and this takes from 2 to {most}. "
            "Samples go in rows and features in columns."
        )
