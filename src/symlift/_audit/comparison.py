"""Comparing the outputs of runs: what must agree, and whether a difference is more than noise."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

REPEATS = 6  # runs on each side: the fewest for which a permutation test can reach the level
_LEVEL = 0.005  # an audit makes up to ten such tests, which keeps its false alarms under 5%
_PAIRED_ROWS = 200  # comparisons of all pairs take this many rows, which bounds their cost

Reading = Callable[[np.ndarray], np.ndarray]


def relative_to(reference: np.ndarray, groups: tuple[tuple[Any, ...], ...]) -> Reading:
    """Outputs as fractions of the spread of ``reference``, which the columns of a group share."""
    variance, square = reference.var(0), (reference**2).mean(0)
    for group in map(list, groups):
        variance[group], square[group] = variance[group].mean(), square[group].mean()
    scale = np.sqrt(np.where(variance > 1e-12 * square, variance, np.where(square > 0, square, 1)))
    return lambda output: output / scale


def up_to_factors(output: np.ndarray) -> np.ndarray:
    """Each column in units of its own size: all that can be asked of one whose unit is unknown."""
    size = np.sqrt((output**2).mean(0))
    return output / np.where(size > 0, size, 1)


def standardised(output: np.ndarray) -> np.ndarray:
    """Each column up to its unit and zero point."""
    spread = output.std(0)
    varies = spread > 1e-9 * np.abs(output).max(0)
    return (output - output.mean(0)) * varies / np.where(varies, spread, 1)


def geometry(output: np.ndarray) -> np.ndarray:
    """The distances between the rows, up to one common factor."""
    distances = pdist(output[:_PAIRED_ROWS])
    return distances / (np.sqrt(np.mean(distances**2)) or 1)


class Batch(NamedTuple):
    """What is known of the samples whose activations are read, and of the change they undergo."""

    n_rows: int
    n_particles: int
    dim: int
    symmetry: str


def inner_products(activation: np.ndarray, batch: Batch) -> np.ndarray:
    """The inner products between the samples' parts of a network's hidden activation."""
    n, values = batch.n_rows, np.nan_to_num(activation, posinf=0, neginf=0)
    if len(values) % n and n in values.shape:  # the samples are not on the first axis
        values = np.moveaxis(values, values.shape.index(n), 0)
    if len(values) % n:  # such as a list of edges, whose rows are taken as they come
        n = len(values)
    elif batch.symmetry in ("rotation", "reflection") and batch.n_particles:
        # These act on each particle alone. Vectors that sum to zero over the particles would
        # otherwise hide a bias, which is orthogonal to all of them.
        shape = values.shape[1:] if len(values) == n else (len(values) // n, *values.shape[1:])
        if shape[:1] == (batch.n_particles,) and (shape[0] != batch.dim or batch.dim in shape[1:]):
            n *= batch.n_particles
    values = values.reshape(n, -1)[:_PAIRED_ROWS]
    if batch.symmetry == "origin":  # a position may move, by the same step in every sample
        values = values - values.mean(0)
    if batch.symmetry == "units":
        values = up_to_factors(values)
    return values @ values.T


def togetherness(labels: np.ndarray) -> np.ndarray:
    """Which pairs of rows share a cluster, whatever the clusters are called."""
    return (pdist(labels[:_PAIRED_ROWS]) == 0).astype(float)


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
    the runs, so it assumes nothing about the distribution of the noise. Székely and Rizzo,
    "Testing for equal distributions in high dimension".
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
