"""A raw recording from an irregular array of sensors."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from symlift._core.errors import InputError
from symlift._core.random import Seed, generator


class SensorArray(NamedTuple):
    """A recording with its true map.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_channels)
        The samples, with the channels in the order of their wiring.
    positions : ndarray of shape (n_channels, 2)
        Where each channel is. Neighbours are about 1 apart.
    names : list of str
        ``E1``, ``E2`` and so on.
    """

    X: np.ndarray
    positions: np.ndarray
    names: list[str]


def make_sensor_array(
    n_samples: int = 4000, n_channels: int = 48, *, noise: float = 0.15, random_state: Seed = None
) -> SensorArray:
    """Simulate sensors that are scattered over an egg-shaped patch, and wired row by row.

    The sensors see a random field that is smooth in space and in time. As in a raw recording, each
    has its own gain, offset and noise, and all of them pick up a hum.

    Parameters
    ----------
    n_samples : int
        The number of time steps.
    n_channels : int
        The number of sensors.
    noise : float
        The standard deviation of each sensor's own noise, relative to that of the field.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    SensorArray
        The samples ``X``, the true ``positions`` and the channels' ``names``.

    Examples
    --------
    >>> from symlift import datasets
    >>> X, positions, names = datasets.make_sensor_array(1000, 32, random_state=0)
    >>> X.shape, positions.shape, names[:2]
    ((1000, 32), (32, 2), ['E1', 'E2'])
    """
    if n_samples < 1 or n_channels < 2:
        raise InputError(
            f"n_samples must be at least 1 and n_channels at least 2; got {n_samples} and "
            f"{n_channels}."
        )
    rng = generator(random_state)
    positions = _scattered(n_channels, rng)
    covariance = np.exp(-cdist(positions, positions) / 1.5)
    innovations = rng.standard_normal((n_samples, n_channels)) @ np.linalg.cholesky(covariance).T
    X = lfilter([0.8], [1, -0.6], innovations, axis=0)
    X += (
        noise * rng.standard_normal(X.shape)
        + 0.5 * np.sin(0.4 * np.pi * np.arange(n_samples))[:, None]
    )
    X = X * rng.uniform(0.6, 1.6, n_channels) + rng.normal(0, 3, n_channels)
    return SensorArray(X.astype(np.float32), positions, [f"E{j + 1}" for j in range(n_channels)])


def _scattered(count: int, rng: np.random.Generator) -> np.ndarray:
    """A sunflower's seeds, which are even but form no lattice, pushed out of round and jittered."""
    angles = np.pi * (3 - np.sqrt(5)) * np.arange(count)  # the golden angle
    radii = 0.6 * np.sqrt(np.arange(count) + 0.5) * (1 + 0.1 * np.cos(3 * angles))
    points = radii[:, None] * np.c_[1.1 * np.cos(angles), np.sin(angles) / 1.1]
    points += rng.normal(0, 0.06, points.shape)
    rows = np.round(-points[:, 1])
    return points[np.lexsort((points[:, 0] * (-1) ** rows, rows))]
