"""Recordings and sensor positions as users hold them in Python."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symlift._core.containers import as_array
from symlift._core.errors import InputError

MOST_SITES = 2048


@dataclass(frozen=True)
class Recording:
    """Samples in any container, the columns marked ``bad``, and the rows a second if known."""

    samples: Any
    bad: tuple[int, ...] = ()
    rate: float | None = None


@dataclass(frozen=True)
class Sites:
    """Coordinates of shape ``(n_sites, k)``, and the sites' names if they have any."""

    positions: np.ndarray
    names: list[str] | None = None


def as_recording(X: Any) -> Recording:
    return X if isinstance(X, Recording) else Recording(X)


def as_sites(positions: Any) -> Sites:
    """Sites in any order."""
    sites = positions if isinstance(positions, Sites) else Sites(as_array(positions, "positions"))
    points = np.array(sites.positions, float)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or not 1 <= points.shape[1] <= 3 or len(points) < 2:
        raise InputError(
            "positions must have a row for each site and 1 to 3 columns of coordinates; got shape "
            f"{np.shape(sites.positions)}."
        )
    if len(points) > MOST_SITES:
        raise InputError(f"positions lists {len(points)} sites, and the limit is {MOST_SITES}.")
    if (unknown := ~np.isfinite(points).all(axis=1)).any():
        raise InputError(
            f"Row {unknown.argmax()} of positions, counting from 0, has a missing or infinite "
            "coordinate. Fill it in, or leave that site out."
        )
    return Sites(points, sites.names)


def channel_sites(positions: Any, names: list[str] | None, n_channels: int) -> Sites:
    """One site for each channel, in the order of the channels."""
    sites = as_sites(positions)
    if len(sites.positions) != n_channels:
        raise InputError(
            f"There are {n_channels} channels and {len(sites.positions)} positions. Give one "
            "position for each channel, in the order of the columns."
        )
    return sites


def require_distinct(sites: Sites) -> None:
    _, first, numbers = np.unique(sites.positions, axis=0, return_index=True, return_inverse=True)
    if (repeated := first[numbers] != np.arange(len(numbers))).any():
        row = int(repeated.argmax())
        raise InputError(
            f"Rows {first[numbers[row]]} and {row} of positions, counting from 0, are the same "
            "point. Give each site its own position."
        )
