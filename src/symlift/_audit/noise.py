"""Telling a systematic difference between two sets of runs from their scatter."""

from itertools import combinations

import numpy as np
from scipy.spatial.distance import pdist, squareform

REPEATS = 6
"""Runs on each side: the fewest for which a permutation test can reach p < 0.005."""

_LEVEL = 0.005


def distances(runs: list[np.ndarray]) -> np.ndarray:
    """The RMS difference of each pair of runs; infinite if they cannot be compared."""
    if len({run.shape for run in runs}) > 1 or not all(np.isfinite(run).all() for run in runs):
        return np.where(np.eye(len(runs)), 0, np.inf)
    return squareform(pdist(np.reshape(runs, (len(runs), -1)))) / max(runs[0].size, 1) ** 0.5


def scatter(between: np.ndarray) -> float:
    """The RMS of the distances between different runs."""
    return float(np.sqrt((between**2).sum() / (len(between) * (len(between) - 1))))


def beyond_rounding(before: list[np.ndarray], after: list[np.ndarray]) -> tuple[float, float]:
    """The RMS difference between the two sets' means, and the larger of their scatters.

    A change of encoding may make rounding worse, as a distant origin does, and break nothing.
    """
    d, n = distances(before + after), len(before)
    if not np.isfinite(d).all():
        return np.inf, scatter(d[:n, :n])
    scatters = np.array([scatter(d[:n, :n]), scatter(d[n:, n:])])
    excess = np.mean(d[:n, n:] ** 2) - np.mean(scatters**2)
    return float(np.sqrt(max(excess, 0))), float(scatters.max())


def systematic(before: list[np.ndarray], after: list[np.ndarray]) -> tuple[float, bool]:
    """The RMS difference beyond the scatter, and whether it is significant.

    The test ranks the energy distance between the two sets among those of every other way to halve
    the runs, so it assumes nothing about the distribution of the noise.
    """
    d, n = distances(before + after), len(before)
    if not np.isfinite(d).all():
        return np.inf, bool(np.isfinite(distances(before)).all())
    halves = [np.isin(range(2 * n), half) for half in combinations(range(2 * n), n)]
    signs = np.where(halves, 1.0, -1.0)
    energy = -np.einsum("hi,ij,hj->h", signs, d, signs)
    p_value = np.mean(energy >= energy[0] - 1e-12 * d.sum())
    excess = np.mean(d[:n, n:] ** 2) - min(scatter(d[:n, :n]), scatter(d[n:, n:])) ** 2
    return float(np.sqrt(max(excess, 0))), bool(p_value <= _LEVEL)
