"""Gradient-boosted trees for the kinks and steps that a smooth surface cannot follow.

Friedman, "Stochastic gradient boosting".
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import median_abs_deviation
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.neighbors import NearestNeighbors

from symlift._units.design.replicates import OUTLIER_SIGMAS

_DEPTH = 12  # part of the model format: stored trees are walked this far
_ROWS_PER_TREE = 15_000  # some 300 to a leaf, which is ample for a mean
_MOST_ROWS = 100_000  # every tree passes over all of them, so this bounds the time


@dataclass(frozen=True)
class Patch:
    """A sum of trees as plain arrays, which a model file can hold. A leaf is its own child."""

    roots: np.ndarray
    children: np.ndarray  # (nodes, 2)
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray

    @classmethod
    def empty(cls) -> "Patch":
        none = np.empty(0, int)
        return cls(none, none.reshape(0, 2), none, np.empty(0), np.empty(0))

    @classmethod
    def of(cls, model: GradientBoostingRegressor) -> "Patch":
        trees = [stage.tree_ for stage in model.estimators_[:, 0]]
        roots, parts = np.cumsum([0, *(tree.node_count for tree in trees[:-1])]), []
        for root, tree in zip(roots, trees, strict=True):
            children = np.column_stack([tree.children_left, tree.children_right])
            children = np.where(children < 0, np.arange(tree.node_count)[:, None], children)
            value = model.learning_rate * tree.value.ravel()
            parts.append((root + children, tree.feature.clip(0), tree.threshold, value))
        return cls(roots, *map(np.concatenate, zip(*parts, strict=True)))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        cells, rows = on_grid(features), np.arange(len(features))[:, None]
        nodes = np.tile(self.roots, (len(features), 1))
        for _ in range(_DEPTH):
            right = cells[rows, self.feature[nodes]] > self.threshold[nodes]
            nodes = self.children[nodes, right.astype(int)]
        return self.value[nodes].sum(axis=1)


def on_grid(features: np.ndarray) -> np.ndarray:
    """Features of order one, rounded so that no threshold can depend on their last bits."""
    return (np.round(features.clip(-1e30, 1e30) * 2.0**20) / 2.0**20).astype(np.float32)


def boost(
    features: np.ndarray,
    errors: np.ndarray,
    noise: np.ndarray,
    judges: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Patch, np.ndarray]:
    """Trees that shrink ``errors``, and the errors that remain.

    The ``judges`` rows are never fitted: they say whether the trees are worth having at all.
    """
    rows = rng.permutation(np.setdiff1d(np.arange(len(errors)), judges))[:_MOST_ROWS]
    spread = median_abs_deviation(errors[rows] / noise[rows], scale="normal")
    rows = rows[
        _like_neighbours(features[rows], errors[rows], OUTLIER_SIGMAS * spread * noise[rows])
    ]
    per_tree = min(2 * len(rows) / 3, _ROWS_PER_TREE)
    model = GradientBoostingRegressor(
        init="zero",
        learning_rate=0.3,
        n_estimators=150,
        n_iter_no_change=4,
        tol=0,
        subsample=per_tree / len(rows),
        max_depth=_DEPTH,
        max_leaf_nodes=int(np.clip(per_tree // 100, 8, 48)),
        min_samples_leaf=8,
        min_impurity_decrease=3**2 * spread**2 / per_tree,  # a split must gain 3 standard errors
        max_features=min(features.shape[1], 12),
        random_state=int(rng.integers(2**31)),
    ).fit(on_grid(features[rows]), errors[rows], sample_weight=noise[rows] ** -2)
    left = errors - model.predict(on_grid(features))
    gains = (np.abs(errors[judges]) - np.abs(left[judges])) / noise[judges]
    if gains.mean() <= 2 * gains.std() / np.sqrt(len(gains)):
        return Patch.empty(), errors
    return Patch.of(model), left


def _like_neighbours(features: np.ndarray, errors: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Hampel's test for outliers. Beside a step, a large error is shared by the neighbours."""
    search = NearestNeighbors(n_neighbors=9).fit(features[:_ROWS_PER_TREE])
    near = errors[search.kneighbors(features, return_distance=False)]
    scatter = median_abs_deviation(near, axis=1, scale="normal")
    return np.abs(errors - np.median(near, axis=1)) <= slack + 2 * scatter
