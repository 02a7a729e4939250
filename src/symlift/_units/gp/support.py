"""The region of the dimensionless groups that the training rows cover."""

from dataclasses import dataclass

import numpy as np
from sklearn.neighbors import NearestNeighbors

_MOST_POINTS = 1000  # kept in a model file, and searched for each new row
_MARGIN = 0.02  # of the range along an axis, which still counts as covered
_SMALLEST_GAP = 0.15  # of the range; a row that is nearer than this to a training row is in no gap


@dataclass(frozen=True)
class Support:
    """A row is covered if it is within the training range along each axis, and not in a gap.

    The axes are the principal axes of the features and then the features themselves, each in units
    of its range. Directions in which nothing varied have no axis.
    """

    axes: np.ndarray  # (d, k)
    low: np.ndarray  # (k,): the least coordinate along each
    n_principal: int
    points: np.ndarray  # (m, d): training features, the most isolated among them
    reach: float  # the distance to the nearest of them at which a gap begins

    @classmethod
    def of(cls, features: np.ndarray, rng: np.random.Generator) -> tuple["Support", np.ndarray]:
        """The support of these rows, and the positions of its ``points`` among them."""
        n, d = features.shape
        centred = features - features.mean(axis=0)
        axes = np.hstack([np.linalg.eigh(centred.T @ centred)[1], np.eye(d)])
        ranges = np.ptp(features @ axes, axis=0)
        varies = ranges > 1e-5
        axes, n_principal = axes[:, varies] / ranges[varies], int(varies[:d].sum())
        chosen, reach = np.arange(1), 0.0
        if n_principal:
            placed, chosen = features @ axes[:, :n_principal], np.arange(n)
            if n > _MOST_POINTS:
                chosen = np.union1d(*typical_and_isolated(placed, _MOST_POINTS // 2, rng))
            tree = NearestNeighbors(n_neighbors=1).fit(placed[chosen])
            reach = max(
                _SMALLEST_GAP * np.sqrt(n_principal),
                2 * np.quantile(tree.kneighbors()[0], 0.9),
                tree.kneighbors(placed)[0].max() if n > len(chosen) else 0,
            )
        low = (features @ axes).min(axis=0)
        return cls(axes, low, n_principal, features[chosen], float(reach)), chosen

    def distance(self, features: np.ndarray) -> np.ndarray:
        """How far each row lies outside, in units of the training range; 0 if it is covered."""
        if not (self.n_principal and len(features)):
            return np.zeros(len(features))
        placed = features @ self.axes
        beyond = np.abs(placed - self.low - 0.5).max(axis=1) - 0.5 - _MARGIN
        tree = NearestNeighbors(n_neighbors=1).fit(self.points @ self.axes[:, : self.n_principal])
        gap = tree.kneighbors(placed[:, : self.n_principal])[0][:, 0] - self.reach - 1e-9
        return np.maximum(beyond, gap).clip(0)


def typical_and_isolated(
    points: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """``count`` rows at random, and as many that lie farthest from their neighbours among those."""
    usual = rng.permutation(len(points))[:count]
    tree = NearestNeighbors(n_neighbors=3).fit(points[usual[:1000]])
    isolation = tree.kneighbors(points)[0].mean(axis=1).round(7)
    return usual, np.argsort(-isolation, kind="stable")[:count]
