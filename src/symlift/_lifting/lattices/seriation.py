"""Ordering features along a line or ring."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh

from symlift._arrays.moments.links import nearest_features
from symlift._domains.lattice import Lattice
from symlift._lifting.lattices.assignment import Seating

_MOST_SPECTRAL = 1024
_SWEEPS = 6


def line_seatings(
    z: np.ndarray, nearest: np.ndarray, size: int | None, spare: int
) -> Iterator[Seating]:
    """Orders to try, on ``size`` sites or, if that is None, with up to ``spare`` gaps."""
    yield _with_gaps(z, strongest_path(z), size, spare)
    if 4 < len(z) <= _MOST_SPECTRAL:
        # In a smooth, noisy signal single links mislead, while a wide neighbourhood does not.
        modes = graph_modes(z, nearest[:, : max(4, len(z) // 12)], 2)
        yield _with_gaps(z, np.argsort(modes[:, 0]), size, spare)
        yield _with_gaps(z, np.argsort(np.arctan2(*modes.T)), size, spare)


def strongest_path(z: np.ndarray) -> np.ndarray:
    """An order of the features in which the links between successive ones are strong."""
    return _shorten(z, _greedy_path(z, nearest_features(z, 48)))


def graph_modes(z: np.ndarray, nearest: np.ndarray, count: int) -> np.ndarray:
    """The smoothest non-constant functions on the graph that joins features to ``nearest``."""
    weights = np.full(z.shape, 1e-6)
    rows = np.arange(len(z))[:, None]
    weights[rows, nearest] += np.maximum(z[rows, nearest], 0)
    weights += weights.T
    degrees = np.diag(weights.sum(axis=1))
    return eigh(degrees - weights, degrees, subset_by_index=(1, count))[1]


def _greedy_path(z: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Join the ends of paths, strongest link first, until one path is left."""
    paths = {feature: [feature] for feature in range(len(z))}
    ends, partners = np.arange(len(z)), nearest
    while True:
        for link in np.argsort(-z[ends[:, None], partners], axis=None, kind="stable").tolist():
            a, b = int(ends[link // partners.shape[1]]), int(partners.flat[link])
            if a in paths and b in paths and paths[a] is not paths[b]:
                left, right = paths.pop(a), paths.pop(b)
                path = left[:: 1 if left[-1] == a else -1] + right[:: 1 if right[0] == b else -1]
                if len(path) == len(z):
                    return np.array(path)
                paths[path[0]] = paths[path[-1]] = path
        ends = np.array(list(paths))
        partners = ends[np.argsort(-z[np.ix_(ends, ends)], axis=1)[:, : nearest.shape[1] + 2]]


def _shorten(z: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Strengthen a path by reversing stretches of it and by moving single features."""
    for _ in range(_SWEEPS):
        start = path
        for _side in range(2):
            for i in range(len(path) - 1):
                path = _best_move(z, path, i)
            path = path[::-1]
        if np.array_equal(path, start):
            break
    return path


def _best_move(z: np.ndarray, path: np.ndarray, i: int) -> np.ndarray:
    """For the best j > i, reverse ``path[i : j + 1]`` or put ``path[i]`` after ``path[j]``."""
    later = path[i + 1 :]
    onward = np.append(z[later[:-1], later[1:]], 0)
    here = z[path[i], later]
    before = z[path[i - 1], later] if i else np.zeros_like(here)
    shared = np.append(here[1:], 0) - onward - (z[path[i - 1], path[i]] if i else 0)
    gains = shared + np.stack([before, here - here[0] + before[0]])
    move, j = np.unravel_index(gains.argmax(), gains.shape)
    if gains[move, j] <= 1e-6:
        return path
    stretch = path[i : i + j + 2]
    changed = np.roll(stretch, -1) if move else stretch[::-1]
    return np.concatenate([path[:i], changed, path[i + j + 2 :]])


def _with_gaps(z: np.ndarray, path: np.ndarray, size: int | None, spare: int) -> Seating:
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
    return Seating(Lattice.open((size or d + int(gaps.sum()),)), sites)
