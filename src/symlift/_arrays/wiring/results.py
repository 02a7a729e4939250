"""What the check of a given map reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from symlift._arrays.inputs.mending import mended
from symlift._arrays.inputs.recording import Channels
from symlift._core.errors import InputError
from symlift._core.verdict import Measure


@dataclass(frozen=True, eq=False)
class Stretch:
    """A run of rows in which the wiring stays the same, with its repair.

    Attributes
    ----------
    rows : tuple of int
        ``(start, stop)``, counting from 0.
    order, signs : ndarray of shape (n_channels,)
        In these rows, column ``i`` is ``signs[i]`` times the true channel ``order[i]``.
    """

    rows: tuple[int, int]
    order: np.ndarray = field(repr=False)
    signs: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class Timeline:
    """How well each channel fits its given place, as the recording goes on.

    Attributes
    ----------
    rows : ndarray of shape (n_windows, 2)
        The start and the stop of each window. Windows may overlap.
    fits : ndarray of shape (n_windows, n_channels)
        Each channel's fit in each window, up to 1; NaN if it is unused.
    """

    rows: np.ndarray
    fits: np.ndarray


@dataclass(frozen=True, eq=False)
class Traces:
    """An excerpt of the recording in which a fault can be seen.

    Attributes
    ----------
    start : int
        The excerpt's first row.
    values : ndarray of shape (n_rows, n_channels)
        The columns as they were recorded, filtered to the band that the check used, each in a unit
        of its own.
    """

    start: int
    values: np.ndarray


@dataclass(frozen=True)
class Fault:
    """One mistake in the wiring.

    Attributes
    ----------
    kind : str
        ``"swap"``: two channels are exchanged. ``"reversed"``: a run of channels is back to front.
        ``"banks"``: two equally long runs are exchanged. ``"slip"``: a run is moved along by one
        pin. ``"inverted"``: a channel has the wrong sign. ``"scrambled"``: no few faults explain
        the data, so the channels were placed afresh. ``"candidate"``: the wiring is one of the
        ``candidates``. ``"missing"``: a column carries a channel that the recording does not list.

        A fault of the whole map has one of those kinds or one of these. ``"offset"``: the map is
        numbered from another start. ``"blocks"``: equal blocks have changed places. ``"snake"``:
        every other run of a grid is reversed. ``"reshaped"``: rows are taken for columns.
        ``"sorted"``: the signals or their labels are sorted by name. ``"mirrored"``: the layout is
        mirrored or turned. ``"limbs"``: an ECG's electrodes are on the wrong limbs.
    channels : tuple of int
        The columns that this fault displaces or inverts, counting from 0.
    evidence : mapping
        Each measure by name, with its ``value`` and its standard error, ``noise``.
    thresholds : mapping
        The level that each of those measures had to exceed.
    sentence : str
        The fault in words; also ``str(fault)``.
    rows : tuple of int or None
        ``(start, stop)`` for a fault that lasts only part of the recording.
    mended : bool
        Whether the repair is sure. If not, ``kind`` is the likeliest kind, ``channels`` are all
        those under suspicion, and they are left unmoved.
    traces : Traces or None
        An excerpt from the faulty rows, for the first few faults.
    """

    kind: str
    channels: tuple[int, ...]
    evidence: Mapping[str, Measure]
    thresholds: Mapping[str, float]
    sentence: str
    rows: tuple[int, int] | None = None
    mended: bool = True
    traces: Traces | None = field(default=None, repr=False, compare=False)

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
    signs : ndarray of shape (n_channels,)
        −1 for each column that is inverted, and otherwise 1.
    likeliest : ndarray of shape (n_channels,) or None
        The best guess at ``order``, with the unsure repairs made too, and none that last only a
        while.
    candidate : str or None
        The name of the candidate wiring that the data confirm.
    faults : list of Fault
        The fewest wiring faults that explain the data.
    stretches : list of Stretch
        The repair for each run of rows. There are several if the wiring changes partway through,
        and ``order`` and ``signs`` are then those of the last.
    power : mapping
        For each kind of fault, the share of those planted in these data that would have shown.
    blind_spots : list of str
        Sentences on the faults that would have been missed.
    bad_channels : dict
        The reason for each channel that is dead, noisy, bridged, flipped, delayed or of the wrong
        gain, by name or column number.
    change_row : int or None
        If the wiring changes partway through, the first row of the last stretch.
    change_time : float or None
        The same in seconds, if the recording has a sampling rate.
    order_before : ndarray of shape (n_channels,) or None
        The repair for the stretch before ``change_row``.
    evidence : mapping
        The measures of the repaired map, each with its ``value`` and ``noise``.
    thresholds : mapping
        The levels that those measures were held to.
    positions : ndarray of shape (n_channels, k) or None
        The map that was given.
    names : list of str or None
        The channels' names.
    similarity : ndarray of shape (n_channels, n_channels)
        How alike each two columns are. Typical neighbours have 1.
    fit_before, fit_after : ndarray of shape (n_channels,)
        How well each channel fits its given and its repaired place, up to 1; NaN if it is unused.
    timeline : Timeline or None
        The fit of each channel over time.
    band : tuple of float or None
        The frequencies that held most of the geometry, in hertz, or else in cycles a row.
    rate : float or None
        The rows a second, if the recording says.
    n_rows : int
        The number of rows that were read.
    """

    status: Literal["consistent", "faulty", "inconclusive"]
    message: str
    order: np.ndarray = field(repr=False)
    signs: np.ndarray = field(repr=False)
    faults: list[Fault]
    stretches: list[Stretch] = field(default_factory=list, repr=False)
    likeliest: np.ndarray | None = field(default=None, repr=False)
    candidate: str | None = None
    power: Mapping[str, float] = field(default_factory=dict)
    blind_spots: list[str] = field(default_factory=list)
    bad_channels: dict[Any, str] = field(default_factory=dict)
    change_row: int | None = None
    change_time: float | None = None
    order_before: np.ndarray | None = field(default=None, repr=False)
    evidence: Mapping[str, Measure] = field(default_factory=dict, repr=False)
    thresholds: Mapping[str, float] = field(default_factory=dict, repr=False)
    positions: np.ndarray | None = field(repr=False)
    names: list[str] | None = field(repr=False)
    similarity: np.ndarray = field(repr=False)
    fit_before: np.ndarray = field(repr=False)
    fit_after: np.ndarray = field(repr=False)
    timeline: Timeline | None = field(default=None, repr=False)
    band: tuple[float, float] | None = None
    rate: float | None = None
    n_rows: int
    _channels: Channels | None = field(default=None, repr=False)
    _by_site: bool = field(default=True, repr=False)

    def __str__(self) -> str:
        return self.message

    def stretch_at(self, row: int) -> Stretch:
        """Find the repair that holds in one row.

        Parameters
        ----------
        row : int
            A row of the recording, counting from 0.

        Returns
        -------
        Stretch
        """
        for stretch in self.stretches or [Stretch((0, row + 1), self.order, self.signs)]:
            if stretch.rows[0] <= row < stretch.rows[1]:
                return stretch
        raise InputError(f"The recording has no row {row}, counting from 0.")

    def mend(self, positions: Any, *, row: int | None = None) -> Any:
        """Apply the repair to the map or the recording that was checked, in its own form.

        Parameters
        ----------
        positions : array, data frame, mapping, montage, ``Info``, probe or recording
            The map or the recording that was given to :func:`check_map`. It is copied, and not
            changed.
        row : int, optional
            If the wiring changes partway through, use the repair that holds in this row. Without
            it, a map gets that of the last rows, and a recording is mended stretch by stretch.

        Returns
        -------
        object
            The same kind of object, in which each channel has the place that it really has. A
            probe keeps its contacts and gets new wiring. A montage's name gives a montage. What a
            map cannot hold, such as an inversion, is mended in a recording's samples. So is
            every fault that was found in a study, or with a reference.
        """
        if not len(self.order):
            raise InputError(f"There is no repair to apply. {self.message}")
        channels = self._channels or Channels.of(self.names, len(self.order))
        by_site = self._by_site and self.positions is not None
        if row is not None:
            stretch = self.stretch_at(row)
            return mended(positions, channels, stretch.order, stretch.signs, by_site=by_site)
        earlier = [(*each.rows, each.order, each.signs) for each in self.stretches[:-1]]
        return mended(positions, channels, self.order, self.signs, earlier, by_site=by_site)
