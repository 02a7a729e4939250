"""The strongest links between channels."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

CANDIDATES = 48  # partners of a channel that are ever linked to it: a 7×7 square around it
PATCH = 200  # sites of a large array that stand for it, where a search would be slow


def nearest_features(similarity: np.ndarray, count: int) -> np.ndarray:
    """For each feature, up to ``count`` others in order of falling similarity."""
    count, found = min(count, len(similarity) - 1), []
    for first in range(0, len(similarity), 1024):
        distance = -similarity[first : first + 1024]
        rows = np.arange(len(distance))[:, None]
        distance[rows, first + rows] = np.inf
        near = np.argpartition(distance, count - 1, axis=1)[:, :count]
        found.append(near[rows, np.argsort(distance[rows, near], axis=1, kind="stable")])
    return np.concatenate(found)


def spanning_tree(strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of each link of the strongest tree that joins all features."""
    d, nearest = len(strength), nearest_features(strength, 16)
    here, there = np.repeat(np.arange(d), nearest.shape[1]), nearest.ravel()
    top = float(strength.max()) + 1
    while True:
        ends = here.astype(np.int32), there.astype(np.int32)  # SciPy 1.15 takes no other type here
        graph = csr_array((top - strength[ends].astype(float), ends), (d, d))
        here, there = minimum_spanning_tree(graph).nonzero()
        count, labels = connected_components(graph, directed=False)
        if count == 1:
            return here, there
        for members in (np.flatnonzero(labels == part) for part in range(count)):
            outward = np.where(labels == labels[members[0]], -np.inf, strength[members])
            row, column = np.unravel_index(outward.argmax(), outward.shape)
            here, there = np.append(here, members[row]), np.append(there, column)


def patch(similarity: np.ndarray, centre: int, size: int) -> np.ndarray:
    """Up to ``size`` channels around ``centre``, gathered by their links to those already in."""
    if len(similarity) <= size:
        return np.arange(len(similarity))
    pull = np.zeros(len(similarity))
    for _ in range(size):
        pull += np.maximum(similarity[centre], 0) ** 2
        pull[centre] = -np.inf
        centre = int(pull.argmax())
    return np.flatnonzero(np.isinf(pull))
