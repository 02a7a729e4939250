"""Ordering features along a line or ring."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh

from symlift._arrays.placement.graph import strongest_path
from symlift._domains.lattice import Lattice
from symlift._lifting.lattices.assignment import LatticeAssignment

_MOST_SPECTRAL = 1024  # features; the eigenproblem is dense


def line_assignments(
    z: np.ndarray, nearest: np.ndarray, size: int | None, spare: int
) -> Iterator[LatticeAssignment]:
    """Orders to try, on ``size`` sites or, if that is None, with up to ``spare`` gaps."""
    yield _with_gaps(z, strongest_path(z), size, spare)
    if 4 < len(z) <= _MOST_SPECTRAL:
        # In a smooth, noisy signal single links mislead, while a wide neighbourhood does not.
        modes = graph_modes(z, nearest[:, : max(4, len(z) // 12)], 2)
        yield _with_gaps(z, np.argsort(modes[:, 0]), size, spare)
        yield _with_gaps(z, np.argsort(np.arctan2(*modes.T)), size, spare)


def graph_modes(z: np.ndarray, nearest: np.ndarray, count: int) -> np.ndarray:
    """The smoothest non-constant functions on the graph that joins features to ``nearest``."""
    weights = np.full(z.shape, 1e-6)
    rows = np.arange(len(z))[:, None]
    weights[rows, nearest] += np.maximum(z[rows, nearest], 0)
    weights += weights.T
    degrees = np.diag(weights.sum(axis=1))
    return eigh(degrees - weights, degrees, subset_by_index=(1, count))[1]


def _with_gaps(z: np.ndarray, path: np.ndarray, size: int | None, spare: int) -> LatticeAssignment:
    """Leave a site empty wherever a link is as weak as one that skips a site."""
    d = len(path)
    gaps = np.zeros(d, int)  # empty sites after each feature
    if d > 5 and (spare if size is None else size - d):
        links = z[path, np.roll(path, -1)]
        one, two, three = (np.median(z[path[:-k], path[k:]]) for k in (1, 2, 3))
        scatter = np.median(np.abs(links - one))
        gaps += links < min((one + two) / 2, one - 6 * scatter)
        gaps += gaps * (links < (two + three) / 2)
        gaps[-1] *= gaps[-1] == 1 and two - three > 6 * scatter  # a ring may close across a gap
        by_weakness = np.argsort(links)
        allowed = np.cumsum(gaps[by_weakness]) <= (spare if size is None else size - d)
        gaps[by_weakness[~allowed]] = 0
    sites = np.empty(d, int)
    sites[path] = np.arange(d) + np.cumsum(gaps) - gaps
    return LatticeAssignment(Lattice.open((size or d + int(gaps.sum()),)), sites)
