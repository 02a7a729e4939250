"""Which listed site each channel is said to be at. Every reader and writer of maps asks here.

Sites are joined to channels by a probe's wiring, or else by name, or else by a column of numbers,
or else by their order. A wrong join looks just like a wiring fault, so a doubtful one is refused.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from symlift._arrays.inputs.recording import Channels, open_recording
from symlift._arrays.inputs.sites import MOST_SITES, Sites, listed_sites
from symlift._core.errors import InputError
from symlift._dimensions.headers import split_header

# What recording systems put before an electrode's name, and the references that they put after it.
_PREFIX = re.compile(r"^(eeg|ecog|seeg|ieeg|emg|meg|pol)[ _:-]+")
_REFERENCE = re.compile(r"ref\d?|le|av|avg|ar|car|[am][12]|a1a2|m1m2|g2")
_NUMBERED = re.compile(r"(.*?)(\d{1,9})(\D*)")
_NOTHING_JOINS = (
    "Name the recording's columns, or give the positions a column called channel with each "
    "one's number."
)


class UnlistedError(InputError):
    """The map does not mention the ``columns``. Their names may be misspelled."""

    def __init__(self, message: str, columns: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.columns = list(columns)


@dataclass(frozen=True)
class Joined:
    """A map's ``sites``, a recording's ``channels``, and each channel's row in the map, or −1."""

    sites: Sites
    channels: Channels
    rows: np.ndarray
    assumed: bool = False
    """Whether the sites have names that the recording lacks, and were taken in their order."""

    @classmethod
    def of(cls, points: np.ndarray, channels: Channels, assumed: bool) -> "Joined":
        """From the ``positions`` that an earlier join gave."""
        return cls(Sites(points), channels, np.arange(len(points)), assumed)

    @property
    def placed(self) -> np.ndarray:
        """Which channels have a position."""
        return (self.rows >= 0) & self.sites.located[self.rows]

    @property
    def positions(self) -> np.ndarray:
        """Each channel's position, or NaN."""
        return np.where(self.placed[:, None], self.sites.positions[self.rows], np.nan)

    def take(self, columns: Sequence[int]) -> "Joined":
        return replace(self, channels=self.channels.take(columns), rows=self.rows[list(columns)])

    def confirm(self, order: np.ndarray) -> None:
        """Refuse a repair that is better explained by a list in another order than the columns."""
        if self.assumed and np.mean(order != np.arange(len(order))) > 0.5:
            raise InputError(
                "The positions have names and the recording has none, and the data show that they "
                f"are not listed in the order of its columns. {_NOTHING_JOINS}"
            )

    def repair(self, order: np.ndarray) -> np.ndarray:
        """``order``, which counts channels, for the list of sites: the ``rows`` of ``moved``."""
        changed = np.flatnonzero(order != np.arange(len(order)))
        if len(order) != len(self.rows) or not self.placed[changed].all():
            raise InputError("These are not the positions that were checked.")
        repair = np.arange(len(self.sites.positions))
        repair[self.rows[changed]] = self.rows[order[changed]]
        return repair


def join(positions: Any, recording: Any, origin: str = "positions") -> Joined:
    """Join a map in any form to a recording, or to its ``Channels``. ``origin`` is for messages.

    With no ``positions``, the recording's own are taken.
    A channel has no position if the map says so, or if it is bad and the map omits it.
    """
    if isinstance(positions, Joined):
        return positions
    channels = recording
    if not isinstance(recording, Channels):
        recording = open_recording(recording)
        channels = recording.channels
        positions = recording.positions if positions is None else positions
    if positions is None:
        raise InputError(
            "The recording holds no positions for its channels. Give them as positions, or give "
            "recordings that are known to be right as reference."
        )
    sites = listed_sites(positions)
    if sites.wiring is not None:
        joined = Joined(sites, channels, _by_wiring(sites.wiring, channels, origin))
    else:
        joined = _without_wiring(sites, channels, origin)
        _require_listed(joined, origin)
    if joined.placed.sum() < 2:
        raise InputError(f"Fewer than 2 of the channels have a position in {origin}.")
    _require_few(int(joined.placed.sum()))
    return joined


def rows_by_name(listed: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """Match names as spelled, and then those that are left by their plain form, if it is unique."""
    rows = pd.Index(listed).get_indexer(pd.Index(wanted))
    for bare in (False, True):  # "E1-A1" prefers a site of that name to the site "E1"
        free = pd.Series(_plain(listed, bare)).drop(rows[rows >= 0]).drop_duplicates(keep=False)
        places = {name: row for row, name in free.items()}
        sought = pd.Series(_plain(wanted, bare))[rows < 0].drop_duplicates(keep=False)
        for channel, name in sought.items():
            rows[channel] = places.get(name, -1)
    return rows


def as_sites(positions: Any, names: Sequence[str] | None = None) -> Sites:
    """The sites that channels with these ``names`` may be at, in any order."""
    sites = listed_sites(positions)
    usable = sites.located
    if not sites.names and not usable.all():
        raise InputError(
            f"Row {usable.argmin()} of positions, counting from 0, has a missing or infinite "
            "coordinate, or shares the origin with another. Fill it in, or leave that site out."
        )
    if sites.wiring is not None:
        usable &= sites.wiring >= 0
    rows = np.flatnonzero(usable)
    if sites.catalogue and sites.names:
        named = rows_by_name(sites.names, names) if names else np.array([-1])
        if named.min() >= 0:
            rows = np.intersect1d(rows, named)
        else:  # a montage may list one site under an old and a new name
            rows = rows[_distinct(sites.positions[rows])]
    if len(rows) < 2:
        raise InputError(
            "Fewer than 2 of the sites have a position. Give a table of positions, or the name "
            "of a montage."
        )
    _require_few(len(rows))
    return replace(sites.take(rows), catalogue=False)


def shared_sites(sites: Sites, channels_per_site: int) -> Sites:
    """Each site once. With several channels a site, it may be listed once for each of them."""
    return sites.take(_distinct(sites.positions)) if channels_per_site > 1 else sites


def require_distinct(sites: Sites) -> None:
    _, first, numbers = np.unique(sites.positions, axis=0, return_index=True, return_inverse=True)
    if (repeated := first[numbers] != np.arange(len(numbers))).any():
        row = int(repeated.argmax())
        twin, names = first[numbers[row]], sites.names
        which = f"Rows {twin} and {row} of positions, counting from 0,"
        if names:
            which = f"The positions of {names[twin]!r} and {names[row]!r}"
        raise InputError(f"{which} are the same point. Give each site its own position.")


def _without_wiring(sites: Sites, channels: Channels, origin: str) -> Joined:
    if sites.names and channels.names:
        rows = rows_by_name(sites.names, channels.names)
        # Numbers from 1 share all but one of their names with columns that are named from 0.
        only_numbers = all(name.isdecimal() for name in sites.names)
        if sites.numbers is None or (not only_numbers and (rows >= 0).any()):
            return Joined(sites, channels, rows)
    if sites.unexplained is not None:
        raise InputError(
            f"In {origin}, {sites.unexplained} may number the channels, in another order than the "
            "rows. If it does, call it channel. If it is a coordinate, call it x, y or z. If the "
            "rows are in the order of the channels, delete it."
        )
    if sites.numbers is not None:
        return Joined(sites, channels, _by_number(sites.numbers, channels, origin))
    if sites.names and _looks_sorted(sites.names):
        raise InputError(
            f"The sites in {origin} have names and the recording has none, so nothing joins them: "
            f"they seem to be listed in an order of their own. {_NOTHING_JOINS}"
        )
    rows = _by_order(len(sites.positions), channels)
    return Joined(sites, channels, rows, bool(sites.names and not _numbers_in(sites.names)))


def _by_wiring(wiring: np.ndarray, channels: Channels, origin: str) -> np.ndarray:
    span = int(wiring.max()) + 1
    device = _counted(channels, span)
    if device is None:
        device = channels.device_channels
        if span > channels.n_device:
            raise InputError(
                f"The map in {origin} is wired to {span} device channels, and the recording has "
                f"{channels.n_device}. Check that it belongs to this recording, and that the "
                "recording still has all its channels."
            )
        if device[0] > 0 and np.array_equal(device - device[0], np.arange(span)):
            raise InputError(
                f"The wiring in {origin} counts all of the recording's columns, and it names "
                f"column 1, which was left out, but not column {device[-1] + 1}. If column 1 is "
                "no channel, remove it from the file. Otherwise leave out the last column too."
            )
    return _rows_of(wiring, device)


def _by_number(numbers: np.ndarray, channels: Channels, origin: str) -> np.ndarray:
    listed, device = numbers[numbers >= 0], channels.device_channels
    if named := _numbers_in(channels.device_names):
        if {*named.values()} <= {*listed.tolist()}:  # the number 5 is the channel "ch5"
            return _rows_of(numbers, np.array([named.get(j, -1) for j in device.tolist()]))
        if np.any(np.diff(list(named.values())) < 0):
            raise InputError(
                f"The numbers in {origin} are not those in the channels' names, and the columns "
                "are in another order than their names. Give the positions the channels' names."
            )
    low, high = int(listed.min()), int(listed.max())
    if high > channels.n_device:
        if np.any(np.diff(numbers) < 0):
            raise InputError(
                f"The sites in {origin} are numbered up to {high}, and the recording has "
                f"{channels.n_device} channels, so nothing joins them. Number them from 0 or 1."
            )
        return _by_order(len(numbers), channels)
    if low == 0:
        return _by_wiring(numbers, channels, origin)
    if high == channels.n_device or _counted(channels, high) is not None:
        return _by_wiring(numbers - 1, channels, origin)
    for first in (1, 0):
        if {*(listed - first).tolist()} == {*device.tolist()}:
            return _rows_of(numbers - first, device)
    raise InputError(
        f"The sites in {origin} are numbered {low} to {high}, and it is unclear whether they count "
        f"the recording's {channels.n_device} channels from 0 or from 1. List the first or the "
        "last channel too, or leave out the channels that have no site."
    )


def _by_order(n_sites: int, channels: Channels) -> np.ndarray:
    """The sites are those of the columns in use, or of all the device's channels."""
    if (device := _counted(channels, n_sites)) is not None:
        return device
    if n_sites == len(channels):
        return np.arange(n_sites)
    if n_sites == channels.n_device:
        return channels.device_channels
    raise InputError(
        f"There are {len(channels)} channels and {n_sites} positions. Give one position for each "
        "channel, in the order of the columns, or give both of them names."
    )


def _counted(channels: Channels, count: int) -> np.ndarray | None:
    """Each column's place among ``count`` channels, or −1, if their names single those out.

    Names such as ch0 to ch31 tell them from a clock or a trigger, and show if one was deleted.
    """
    named = _numbers_in(channels.device_names)
    numbers = np.array(list(named.values()))
    rising = bool(named) and np.ptp(numbers) == count - 1 and np.all(np.diff(numbers) > 0)
    if len(named) == count:
        numbers = np.arange(count)
    elif not rising or np.array_equal(numbers - numbers[0], list(named)):
        return None  # where other names fill the gaps, no channel was deleted
    places = dict(zip(named, numbers - numbers[0], strict=True))
    return np.array([places.get(j, -1) for j in channels.device_channels.tolist()])


def _numbers_in(names: Sequence[str] | None) -> dict[int, int]:
    """Where most names differ only by a number, as ch0 and ch1 do: that number, by their place."""
    parts = {j: found for j, name in enumerate(names or []) if (found := _NUMBERED.fullmatch(name))}
    for stem, count in Counter((part[1], part[3]) for part in parts.values()).most_common(1):
        if count > 0.75 * len(names or []):
            return {j: int(part[2]) for j, part in parts.items() if (part[1], part[3]) == stem}
    return {}


def _rows_of(numbers: np.ndarray, device: np.ndarray) -> np.ndarray:
    rows = {number: row for row, number in enumerate(numbers.tolist()) if number >= 0}
    return np.array([rows.get(number, -1) for number in device.tolist()])


def _looks_sorted(names: list[str]) -> bool:
    """Whether the names are in alphabetical order, or their numbers in none."""
    if named := _numbers_in(names):
        return bool(np.any(np.diff(list(named.values())) < 0))
    # Banks such as A01 to B32 are in alphabetical order on the device too.
    banks = len({*map(len, names)}) == 1 and all(name[-2:].isdecimal() for name in names)
    return not banks and names in (sorted(names), sorted(names, key=str.casefold))


def _require_listed(joined: Joined, origin: str) -> None:
    sites, channels = joined.sites, joined.channels
    lost = [j for j in np.flatnonzero(joined.rows < 0).tolist() if j not in channels.bad]
    if not lost:
        return
    numbers = channels.device_channels + 1
    labels = [channels.names[j] if channels.names else f"column {numbers[j]}" for j in lost]
    used = {*joined.rows.tolist()}
    spare = [name for row, name in enumerate(sites.names or []) if row not in used]
    raise UnlistedError(
        f"There is no position in {origin} for {len(lost)} of the {len(channels)} channels: "
        f"{_some(labels)}. "
        + (f"Its unused names are {_some(spare)}. " if spare else "")
        + "Spell the names alike, or leave out channels that are not on the array.",
        lost,
    )


def _require_few(n_sites: int) -> None:
    if n_sites > MOST_SITES:
        raise InputError(f"positions lists {n_sites} sites, and the limit is {MOST_SITES}.")


def _some(names: list[str]) -> str:
    return ", ".join(names[:12]) + f" and {len(names) - 12} more" * (len(names) > 12)


def _plain(names: Sequence[str], bare: bool) -> list[str]:
    """Names without case, spaces, unit, prefix or leading zeros; if ``bare``, without a reference.

    The second part of "Fp1-F7" is no reference: that channel lies between two sites.
    """
    stems = (str(split_header(name, bare=False)[0]).strip().casefold() for name in names)
    plain = ["".join(_PREFIX.sub("", stem).split()).rstrip(".") for stem in stems]
    if bare:
        halves = [re.fullmatch(r"(.+)[-:](.+)", name) for name in plain]
        ends = Counter(half[2] for half in halves if half)
        shared = {end for end, n in ends.items() if 2 * n > len(names) or _REFERENCE.fullmatch(end)}
        plain = [
            half[1] if half and half[2] in shared else name
            for name, half in zip(plain, halves, strict=True)
        ]
    return [re.sub(r"(?<!\d)0+(?=\d)", "", name) for name in plain]


def _distinct(points: np.ndarray) -> np.ndarray:
    return np.sort(np.unique(points, axis=0, return_index=True)[1])
