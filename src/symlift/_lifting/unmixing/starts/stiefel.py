"""Minimising a contrast over rotations by stochastic gradient descent with momentum.

Each step stays orthogonal through the Cayley transform, as in Wen and Yin, "A feasible method for
optimization with orthogonality constraints".
"""

from collections.abc import Callable

import numpy as np

from symlift._core.linalg import cayley, polar
from symlift._core.progress import progress


def descend(
    x: np.ndarray,
    slope: Callable[[np.ndarray], np.ndarray],
    rotation: np.ndarray,
    steps: int,
    rate: float,
    rng: np.random.Generator,
    verbose: bool = False,
) -> np.ndarray:
    """Turn ``rotation`` down a contrast with derivative ``slope``; ``x`` is in principal axes.

    A turn between principal directions i and j is scaled by 1/(λ_i + λ_j), its curvature.
    """
    power = np.einsum("ni,ni->i", x[:20_000], x[:20_000])
    curvature = (power[:, None] + power) / power.mean()

    def gradient(rotation: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return rotation.T @ (slope(rows @ rotation.T).T @ rows) / curvature

    return stochastic_turns(x, gradient, rotation, steps, rate, rng, verbose)


def stochastic_turns(
    x: np.ndarray,
    gradient: Callable[[np.ndarray, np.ndarray], np.ndarray],
    rotation: np.ndarray,
    steps: int,
    rate: float,
    rng: np.random.Generator,
    verbose: bool = False,
) -> np.ndarray:
    """Follow ``gradient(rotation, rows)``, a contrast's derivative by A at ``rotation @ (I + A)``.

    The noise of small batches shakes the rotation out of the contrast's many poor minima.
    """
    d = len(rotation)
    batch = min(len(x), max(1000, 3 * d))
    rotation, velocity = rotation.astype(np.float32), np.zeros((d, d), np.float32)
    for step in progress(range(steps), "Unmixing", verbose):
        pull = gradient(rotation, x[rng.integers(len(x) - batch + 1) :][:batch])
        pull = pull - pull.T
        velocity = 0.9 * velocity + pull * (d**0.5 / (np.linalg.norm(pull) + 1e-20))
        rotation = rotation @ cayley(-rate * min(1, 3 * (1 - step / steps)) ** 2 * velocity)
    return polar(rotation.astype(np.float64))
