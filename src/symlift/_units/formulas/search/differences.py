"""Pairs of columns that act only through their sum or difference.

The test for such a translational symmetry is that of Udrescu and Tegmark, "AI Feynman: a
physics-inspired method for symbolic regression", with kernel ridge regression for their network.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.linalg import solve
from scipy.spatial.distance import cdist

from symlift._dimensions.dimension import Dimension
from symlift._units.design.scaling import typical

_FEWEST_ROWS = 30  # below this, gradients are mostly noise


def translations(
    values: np.ndarray, target: np.ndarray, dimensions: Sequence[Dimension]
) -> list[tuple[int, int, int]]:
    """Disjoint (i, j, sign) for which the target seems to depend on xᵢ + sign·xⱼ alone.

    The two derivatives are then equal or opposite, and more nearly so than those by the logarithms,
    which would point to a product or a ratio.
    """
    varying = np.flatnonzero(np.ptp(values, axis=0) > 0).tolist()
    pairs = [(i, j) for i, j in combinations(varying, 2) if dimensions[i] == dimensions[j]]
    if not pairs or len(target) < _FEWEST_ROWS:
        return []
    slopes = np.zeros(values.shape)
    slopes[:, varying] = _gradients(values[:, varying], np.arcsinh(target / typical(target)))

    def mismatch(of: np.ndarray, i: int, j: int, sign: int) -> float:
        a, b = of[:, i], sign * of[:, j]
        return float(np.linalg.norm(a - b) / (np.linalg.norm(a + b) or np.nan))

    options = [(i, j, sign) for i, j in pairs for sign in (-1, 1)]
    options = [
        o for o in options if mismatch(slopes, *o) < min(0.25, mismatch(slopes * values, *o))
    ]
    found: list[tuple[int, int, int]] = []
    for i, j, sign in sorted(options, key=lambda option: mismatch(slopes, *option)):
        if not any({i, j} & {a, b} for a, b, _ in found):
            found.append((i, j, sign))
    return found


def _gradients(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Those of kernel ridge regression, whose metric follows the gradients of the last round."""
    spread = values.std(axis=0)
    points, metric = (values - values.mean(axis=0)) / spread, np.eye(values.shape[1])
    for _ in range(4):
        squares = cdist(points @ metric, points @ metric, "sqeuclidean")
        width = np.mean(squares) or 1
        kernel = 1 / (1 + squares / width)
        ridge = kernel + 1e-4 * np.eye(len(kernel))
        weights = solve(ridge, target - target.mean(), assume_a="pos")
        pulls = kernel**2 * weights * 2 / width
        slopes = (pulls @ points - pulls.sum(axis=1)[:, None] * points) @ metric @ metric.T
        sizes, axes = np.linalg.eigh(slopes.T @ slopes)
        metric = axes * (sizes.clip(0) / (sizes.max() or 1)) ** 0.25
    return slopes / spread
