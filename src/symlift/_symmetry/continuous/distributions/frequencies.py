"""Frequencies w of the test functions cos(w·z) and sin(w·z)."""

import numpy as np
from scipy.linalg import polar


def random_frequencies(rank: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return _with_lengths(rng.standard_normal((count, rank)), rng)


def aimed_frequencies(Z: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Frequencies beside the least Gaussian directions of ``Z``.

    In many dimensions a random projection looks Gaussian whatever the data are, and so hides the
    asymmetry. A rotation shows most on the flanks of a special direction, not at its peak, so each
    frequency leans from one such direction towards another.
    """
    rank = Z.shape[1]
    axes = least_gaussian_axes(Z, rng)
    first, second = np.nonzero(~np.eye(rank, dtype=bool))
    pairs = np.resize(rng.permutation(len(first)), count)
    lean = rng.uniform(0.2, 0.65, (count, 1)) * rng.choice([-1, 1], (count, 1))
    return _with_lengths(axes[first[pairs]] + lean * axes[second[pairs]], rng)


def _with_lengths(directions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mostly the lengths that see broad shape, and some that tell a polygon from a circle."""
    count = len(directions)
    fine = rng.random(count) < max(0.1, 0.8 / directions.shape[1])
    lengths = np.where(fine, 3 * 10 ** rng.random(count), rng.uniform(1.2, 3, count))
    return directions * (lengths / np.linalg.norm(directions, axis=1))[:, None]


def least_gaussian_axes(Z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Symmetric FastICA on the sum of two squared contrasts, for skew and for kurtosis.

    Directions in which the data are symmetric never settle, so the iteration count is fixed.
    """
    Z = Z - Z.mean(0)
    variances, axes = np.linalg.eigh(Z.T @ Z / len(Z))
    whiten = axes / np.sqrt(np.maximum(variances, 1e-3)) @ axes.T
    Z = (Z @ whiten).astype(np.float32)
    unmixing = polar(rng.standard_normal(whiten.shape))[0]
    for _ in range(60):
        Y = Z @ unmixing.T.astype(np.float32)
        bell = np.exp(-Y * Y / 2)
        odd = Y * bell
        step = np.zeros_like(unmixing)
        # Each contrast's excess over its Gaussian mean, weighted as in Hyvärinen's negentropy.
        for excess, slope, curvature in (
            (7.4 * odd.mean(0), bell - Y * odd, odd * (Y * Y - 3)),
            (33.7 * (bell.mean(0) - 0.5**0.5), -odd, Y * odd - bell),
        ):
            step += excess[:, None] * (slope.T @ Z / len(Z) - curvature.mean(0)[:, None] * unmixing)
        unmixing = polar(step)[0]
    return unmixing @ whiten
