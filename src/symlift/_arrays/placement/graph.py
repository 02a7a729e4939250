"""The graph that links each channel to those most like it."""

from itertools import combinations

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial.distance import cdist

from symlift._arrays.moments.links import CANDIDATES, nearest_features, spanning_tree
from symlift._arrays.moments.similarity import likely_similarity

_PIVOTS = 96  # enough for classical scaling, at a cost linear in the channels
_WEAK = 0.3  # of a typical link
_SMALLEST_ARRAY = 4  # a tetrode
_ALIKE = 0.4  # correlation between the weak links of two arrays and those that the sites predict


def geodesics(similarity: np.ndarray, floor: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Some well-spread pivot channels, and every channel's distance to each along the graph.

    A channel is linked to its ``count`` nearest, where the link is roughly mutual and above
    ``floor``. The length of a link comes from ranks alone, so gains and noise levels do not matter.
    """
    d, nearest = len(similarity), nearest_features(similarity, CANDIDATES)
    ranks = np.full((d, d), nearest.shape[1] + 1, np.int8)
    ranks[np.arange(d)[:, None], nearest] = np.arange(1, nearest.shape[1] + 1)
    here, there = np.nonzero((ranks <= count) & (2 * count >= ranks.T) & (similarity > floor))
    ends = np.unique(np.hstack([[here, there], spanning_tree(similarity)]), axis=1)
    lengths = np.sqrt((ranks[ends[0], ends[1]].astype(float) + ranks[ends[1], ends[0]]) / 2)
    graph = csr_array((lengths, tuple(ends)), (d, d))
    if d <= _PIVOTS:
        return np.arange(d), dijkstra(graph, directed=False)
    pivots, rows = [0], [dijkstra(graph, directed=False, indices=0)]
    reach = rows[0]
    while len(pivots) < _PIVOTS:
        pivots.append(int(reach.argmax()))
        rows.append(dijkstra(graph, directed=False, indices=pivots[-1]))
        reach = np.minimum(reach, rows[-1])
    return np.array(pivots), np.transpose(rows)


def separate_arrays(similarity: np.ndarray, noise: float) -> np.ndarray:
    """A label for each channel, in order of first appearance.

    Two sets of channels are separate if the strongest link between them is weak, and does not
    stand out from the other pairs across them, as a link between true neighbours would.
    """
    d, ends = len(similarity), np.array(spanning_tree(similarity))
    strength = similarity[ends[0], ends[1]]
    strong = ends[:, strength >= _WEAK]
    labels = connected_components(csr_array((np.ones(strong.shape[1]), tuple(strong)), (d, d)))[1]
    for link in np.argsort(-strength)[strong.shape[1] :]:
        first, second = (labels == labels[end] for end in ends[:, link])
        across = similarity[np.ix_(first, second)]
        level = np.median(across)
        spread = max(1.48 * np.median(np.abs(across - level)), noise)
        stands_out = strength[link] - level > (np.sqrt(2 * np.log(across.size)) + 2) * spread
        if stands_out or min(across.shape) < _SMALLEST_ARRAY:
            labels[second] = labels[ends[0, link]]
    _, starts, labels = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(starts))[labels]


def arrays_on_sites(similarity: np.ndarray, noise: float, points: np.ndarray) -> np.ndarray:
    """Separate arrays among channels at known ``points``.

    Shanks side by side may have no strong link, and still be one array: their many weak links
    together follow the pattern that the sites predict.
    """
    labels = separate_arrays(similarity, noise)
    if not labels.any():
        return labels
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    expected, tied = likely_similarity(points), np.zeros((len(members),) * 2, bool)
    for (a, first), (b, second) in combinations(enumerate(members), 2):
        # From afar, one array shows another only a gradient, which any shared source can mimic.
        span = min(np.linalg.norm(np.ptp(points[each], axis=0)) for each in (first, second))
        if cdist(points[first], points[second]).min() < 2 * span:
            seen, due = (_pattern(each[np.ix_(first, second)]) for each in (similarity, expected))
            tied[a, b] = np.vdot(seen, due) > max(_ALIKE, 5 / np.sqrt(seen.size))
    return connected_components(tied, directed=False)[1][labels]


def _pattern(block: np.ndarray) -> np.ndarray:
    """The block without its row and column means, at unit size."""
    block = block - block.mean(axis=0)
    block -= block.mean(axis=1, keepdims=True)
    return block / (np.linalg.norm(block) + 1e-12)


def strongest_path(z: np.ndarray) -> np.ndarray:
    """An order of the features in which the links between successive ones are strong.

    This is the travelling salesman's path, by greedy matching and then 2-opt and Or-opt moves.
    """
    return _shorten(z, _greedy_path(z, nearest_features(z, CANDIDATES)))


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
    for _ in range(6):  # a path with structure settles in two or three sweeps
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
