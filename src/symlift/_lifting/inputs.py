"""Recordings and sensor positions as users hold them in Python."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symlift._core.containers import NamedRows
from symlift._core.errors import InputError
from symlift._lifting import mne_objects
from symlift._lifting.sites import Sites, listed_sites, moved, rows_by_name, rows_of_channels

MOST_SITES = 2048


@dataclass(frozen=True)
class Recording:
    """Samples in any container, the columns marked ``bad``, and the rows a second if known."""

    samples: Any
    bad: tuple[int, ...] = ()
    rate: float | None = None


def as_recording(X: Any) -> Recording:
    if (info := mne_objects.info_of(X)) is None:
        return X if isinstance(X, Recording) else Recording(X)
    picks = mne_objects.picks_of(info)
    names = [info["ch_names"][j] for j in picks]
    bad = tuple(j for j, name in enumerate(names) if name in info["bads"])
    rows = mne_objects.rows_of(X, picks)
    continuous = isinstance(rows, mne_objects.RawRows)  # between epochs, rows do not tell the time
    return Recording(NamedRows(rows, names), bad, info["sfreq"] if continuous else None)


def as_sites(positions: Any, names: Sequence[str] | None = None) -> Sites:
    """The sites that channels with these ``names`` may be at, in any order."""
    sites = listed_sites(positions)
    usable = sites.located
    if not sites.names and not usable.all():
        raise InputError(
            f"Row {usable.argmin()} of positions, counting from 0, has a missing or infinite "
            "coordinate. Fill it in, or leave that site out."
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
    if len(rows) > MOST_SITES:
        raise InputError(f"positions lists {len(rows)} sites, and the limit is {MOST_SITES}.")
    return replace(sites.take(rows), catalogue=False)


def shared_sites(sites: Sites, channels_per_site: int) -> Sites:
    """Each site once. With several channels a site, it may be listed once for each of them."""
    return sites.take(_distinct(sites.positions)) if channels_per_site > 1 else sites


def channel_sites(positions: Any, names: list[str] | None, n_channels: int) -> Sites:
    """One site for each channel, in the order of the channels."""
    sites = listed_sites(positions)
    rows = rows_of_channels(sites, names, range(n_channels))
    lost = np.flatnonzero((rows < 0) | ~sites.located[rows])
    if len(lost) and (sites.names or sites.wiring is not None):
        examples = [names[j] if names else int(j) for j in lost[:8]]
        raise InputError(
            f"{len(lost)} of the {n_channels} channels have no position, such as {examples}. "
            + (f"The positions have names such as {sites.names[:5]}. " if sites.names else "")
            + "Give them one, rename them, or leave them out of the recording."
        )
    chosen = sites.take(rows)
    return as_sites(Sites(chosen.positions, chosen.names))


def mended(positions: Any, names: list[str] | None, order: np.ndarray) -> Any:
    """A copy of ``positions``, in its own form, in which channel i has the site of ``order[i]``."""
    sites = listed_sites(positions)
    rows = rows_of_channels(sites, names, range(len(order)))
    if rows.min() < 0:
        raise InputError("These are not the positions that were checked: some channels have none.")
    return moved(positions, repair_of_rows(len(sites.positions), rows, order))


def repair_of_rows(n_sites: int, rows: np.ndarray, order: np.ndarray) -> np.ndarray:
    """``order``, which counts channels, for a list of sites in which they stand at ``rows``."""
    repair = np.arange(n_sites)
    repair[rows] = rows[order]
    return repair


def require_distinct(sites: Sites) -> None:
    _, first, numbers = np.unique(sites.positions, axis=0, return_index=True, return_inverse=True)
    if (repeated := first[numbers] != np.arange(len(numbers))).any():
        row = int(repeated.argmax())
        twin, names = first[numbers[row]], sites.names
        which = f"Rows {twin} and {row} of positions, counting from 0,"
        if names:
            which = f"The positions of {names[twin]!r} and {names[row]!r}"
        raise InputError(f"{which} are the same point. Give each site its own position.")


def _distinct(points: np.ndarray) -> np.ndarray:
    return np.sort(np.unique(points, axis=0, return_index=True)[1])
