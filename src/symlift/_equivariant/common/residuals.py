"""Whether what a law leaves unexplained is noise.

Noise in one sample says nothing of the noise in another. So the residuals of samples that are near
each other, in their inputs or in time, agree only if the law has missed something. This is the
near-neighbour test for lack of fit; see Stefánsson, Končar and Jones, "A note on the Gamma test".
"""

import numpy as np
from scipy.spatial import KDTree

from symlift._core.verdict import Measure

ROUNDING = 1e-4
"""A relative error below this is that of rounding and of the method, whatever its pattern."""

CLOSE = 0.01
"""A law whose relative error is below this holds approximately, even if a pattern is left."""

SIGMAS = 4
"""Noise passes this many standard errors in one test out of 30,000."""

_SMALL_SHARE = 0.1
"""A pattern with less than this share of the squared error adds under 5% to the error."""


def agreement(residuals: np.ndarray, pairs: np.ndarray) -> Measure:
    """The share of the squared ``residuals`` ``(n, k)`` that ``pairs`` of rows have in common.

    Its standard error is that under random signs, which allows for noise of uneven size.
    """
    first, second = residuals[pairs.T]
    products, size = np.vecdot(first, second), (np.sum(first**2) + np.sum(second**2)) / 2 or 1
    return Measure(float(products.sum() / size), float(np.linalg.norm(products) / size))


def level(measure: Measure) -> float:
    """The agreement above which residuals are more than noise."""
    return max(SIGMAS * measure.noise, _SMALL_SHARE)


def is_pattern(measure: Measure) -> bool:
    return measure.value > level(measure)


def neighbours(points: np.ndarray) -> np.ndarray:
    """Pairs of each point and its five nearest, with every coordinate at unit spread."""
    spread = points.std(0)
    varies = spread > 1e-9 * abs(points).max(0)
    if not varies.any():
        return np.zeros((0, 2), int)
    points = points[:, varies] / spread[varies]
    near = KDTree(points).query(points, range(1, 1 + min(6, len(points))))[1]
    pairs = np.c_[np.arange(near.size) // near.shape[1], near.ravel()]
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)


def successors(n: int) -> np.ndarray:
    """Pairs of each row and the three that follow it."""
    return np.concatenate([np.arange(max(n - lag, 0))[:, None] + [0, lag] for lag in (1, 2, 3)])


def percent(fraction: float) -> str:
    return f"{100 * fraction:.3g}%" if fraction >= 1e-6 else "under 0.0001%"
