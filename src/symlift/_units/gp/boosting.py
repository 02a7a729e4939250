"""Boosted trees for the kinks and steps that a smooth surface cannot follow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

_DEPTH = 12
_MOST_TREES = 150
_ROWS_PER_TREE = 15_000
_RATE = 0.25
_PATIENCE = 8


@dataclass(frozen=True)
class Patch:
    """A sum of trees, with all their nodes in shared arrays. A leaf is its own child."""

    roots: np.ndarray
    children: np.ndarray  # (nodes, 2)
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray

    @classmethod
    def empty(cls) -> "Patch":
        none = np.empty(0, int)
        return cls(none, none.reshape(0, 2), none, np.empty(0), np.empty(0))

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
    features: np.ndarray, errors: np.ndarray, judges: np.ndarray, rng: np.random.Generator
) -> tuple[Patch, np.ndarray]:
    """Trees that shrink ``errors``, and the errors that remain.

    Leaves hold medians, so outliers do no harm. The ``judges`` rows are never fitted: they say when
    to stop, and whether the trees are worth having at all.
    """
    cells, fitted = on_grid(features), np.setdiff1d(np.arange(len(errors)), judges)
    left, best = errors.copy(), errors
    trees: list[tuple[Any, np.ndarray]] = []
    n_best = 0
    while len(trees) < min(n_best + _PATIENCE, _MOST_TREES):
        rows = rng.choice(fitted, min(len(fitted) * 2 // 3, _ROWS_PER_TREE), replace=False)
        limit = 5 * np.median(np.abs(left[rows])) or 1
        tree = DecisionTreeRegressor(
            max_depth=_DEPTH,
            max_leaf_nodes=int(np.clip(len(rows) // 100, 8, 48)),
            min_samples_leaf=8,
            max_features=min(cells.shape[1], 12),
            random_state=int(rng.integers(2**31)),
        ).fit(cells[rows], np.clip(left[rows] / limit, -1, 1))
        leaves = tree.apply(cells)
        medians = pd.Series(left[fitted]).groupby(leaves[fitted]).median()
        value = _RATE * medians.reindex(range(tree.tree_.node_count), fill_value=0).to_numpy()
        left = left - value[leaves]
        trees.append((tree.tree_, value))
        if np.abs(left[judges]).mean() < np.abs(best[judges]).mean():
            best, n_best = left, len(trees)

    gains = np.abs(errors[judges]) - np.abs(best[judges])
    if gains.mean() <= 2 * gains.std() / np.sqrt(len(gains)):
        return Patch.empty(), errors
    roots = np.cumsum([0, *(len(value) for _, value in trees[: n_best - 1])])
    parts = []
    for root, (nodes, value) in zip(roots, trees, strict=False):
        children = np.column_stack([nodes.children_left, nodes.children_right])
        children = np.where(children < 0, np.arange(len(value))[:, None], children)
        parts.append((root + children, nodes.feature.clip(0), nodes.threshold, value))
    return Patch(roots, *map(np.concatenate, zip(*parts, strict=True))), best
