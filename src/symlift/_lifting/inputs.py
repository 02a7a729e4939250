"""Recordings as users hold them in Python, and where their columns are on the device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symlift._core.containers import NamedRows, named_rows
from symlift._lifting import mne_objects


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

    @property
    def device_channels(self) -> np.ndarray:
        return open_recording(self).channels.device_channels


def as_recording(X: Any) -> Recording:
    """``X`` with what it says of its channels. A plain array or table stays as it is."""
    if (info := mne_objects.info_of(X)) is None:
        return X if isinstance(X, Recording) else Recording(X)
    bad = tuple(j for j, name in enumerate(info["ch_names"]) if name in info["bads"])
    picks = mne_objects.picks_of(info)
    channels = Channels.of(info["ch_names"], info["nchan"], bad).take(picks)
    rows = mne_objects.rows_of(X, picks)
    continuous = isinstance(rows, mne_objects.RawRows)  # between epochs, rows do not tell the time
    rate = info["sfreq"] if continuous else None
    return Recording(NamedRows(rows, channels.names), channels.bad, rate, channels)


def open_recording(X: Any) -> Recording:
    """``as_recording``, with ``samples`` as ``NamedRows`` that stay on disk, and ``channels``."""
    recording = as_recording(X)
    rows = named_rows(recording.samples, lazy=True)
    channels = recording.channels or Channels.of(rows.names, rows.values.shape[1], recording.bad)
    return replace(recording, samples=rows, channels=channels)
