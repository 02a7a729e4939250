"""What the check of a given map reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from symlift._arrays.inputs.mending import mended
from symlift._arrays.inputs.recording import Channels
from symlift._core.verdict import Measure


@dataclass(frozen=True)
class Fault:
    """One mistake in the wiring.

    Attributes
    ----------
    kind : str
        ``"swap"``: two channels are exchanged. ``"reversed"``: a run of channels is back to front.
        ``"banks"``: two equally long runs are exchanged. ``"slip"``: a run is moved along by one
        pin. ``"scrambled"``: no few faults explain the data, so the channels were placed afresh.
    channels : tuple of int
        The columns that this fault displaces, counting from 0.
    evidence : mapping
        Each measure by name, with its ``value`` and its standard error, ``noise``.
    thresholds : mapping
        The level that each of those measures had to exceed.
    sentence : str
        The fault in words; also ``str(fault)``.
    """

    kind: Literal["swap", "reversed", "banks", "slip", "scrambled"]
    channels: tuple[int, ...]
    evidence: Mapping[str, Measure]
    thresholds: Mapping[str, float]
    sentence: str

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True, kw_only=True)
class MapCheck:
    """The result of :func:`check_map`.

    Attributes
    ----------
    status : str
        ``"consistent"``, ``"faulty"``, or ``"inconclusive"`` where these data cannot tell.
    message : str
        The result in words, with the reason; also ``str(result)``.
    order : ndarray of shape (n_channels,)
        The repair: column ``i`` really comes from ``positions[order[i]]``. Unless the status is
        ``"faulty"``, ``order[i]`` is ``i``.
    faults : list of Fault
        The fewest wiring faults that explain the data.
    power : mapping
        For each kind of fault, the share of those planted in these data that would have shown.
    blind_spots : list of str
        Sentences on the faults that would have been missed.
    bad_channels : dict
        The reason for each dead, noisy, bridged or flipped channel, by name or column number.
    change_row : int or None
        If the wiring changes partway through, the first row after the change. ``order`` and
        ``faults`` then describe the rows from there on.
    change_time : float or None
        The same in seconds, if the recording has a sampling rate.
    order_before : ndarray of shape (n_channels,) or None
        The repair for the rows before ``change_row``.
    evidence : mapping
        The measures of the repaired map, each with its ``value`` and ``noise``.
    thresholds : mapping
        The levels that those measures were held to.
    positions : ndarray of shape (n_channels, k)
        The map that was given.
    names : list of str or None
        The channels' names.
    similarity : ndarray of shape (n_channels, n_channels)
        How alike each two columns are. Typical neighbours have 1.
    fit_before, fit_after : ndarray of shape (n_channels,)
        How well each channel fits its given and its repaired place, up to 1; NaN if it is unused.
    n_rows : int
        The number of rows that were read.
    """

    status: Literal["consistent", "faulty", "inconclusive"]
    message: str
    order: np.ndarray = field(repr=False)
    faults: list[Fault]
    power: Mapping[str, float]
    blind_spots: list[str]
    bad_channels: dict[Any, str]
    change_row: int | None = None
    change_time: float | None = None
    order_before: np.ndarray | None = field(default=None, repr=False)
    evidence: Mapping[str, Measure] = field(repr=False)
    thresholds: Mapping[str, float] = field(repr=False)
    positions: np.ndarray = field(repr=False)
    names: list[str] | None = field(repr=False)
    similarity: np.ndarray = field(repr=False)
    fit_before: np.ndarray = field(repr=False)
    fit_after: np.ndarray = field(repr=False)
    n_rows: int
    _channels: Channels | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.message

    def mend(self, positions: Any) -> Any:
        """Apply the repair to the map that was checked, and return it in its own form.

        Parameters
        ----------
        positions : array, data frame, mapping, montage, ``Info``, ``Raw`` or probe
            What was given to :func:`check_map`. It is copied, and not changed.

        Returns
        -------
        object
            The same kind of object, in which each channel has the place that it really has. A
            probe keeps its contacts and gets new wiring. A montage's name gives a montage.
        """
        channels = self._channels or Channels.of(self.names, len(self.order))
        return mended(positions, channels, self.order)
