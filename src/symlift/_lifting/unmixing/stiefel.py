"""Minimising a contrast over rotations by stochastic gradient."""

from collections.abc import Callable

import numpy as np

from symlift._core.linalg import cayley, polar
from symlift._core.progress import progress


def descend(
    x: np.ndarray,
    slope: Callable[[np.ndarray], np.ndarray],
    frame: np.ndarray,
    steps: int,
    rate: float,
    rng: np.random.Generator,
    verbose: bool = False,
) -> np.ndarray:
    """Turn ``frame`` to minimise a contrast with derivative ``slope``; ``x`` is in principal axes.

    A turn between principal directions i and j is scaled by 1/(λ_i + λ_j), its curvature.
    """
    power = np.einsum("ni,ni->i", x[:20_000], x[:20_000])
    curvature = (power[:, None] + power) / power.mean()

    def gradient(frame: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return frame.T @ (slope(rows @ frame.T).T @ rows) / curvature

    return stochastic_turns(x, gradient, frame, steps, rate, rng, verbose)


def stochastic_turns(
    x: np.ndarray,
    gradient: Callable[[np.ndarray, np.ndarray], np.ndarray],
    frame: np.ndarray,
    steps: int,
    rate: float,
    rng: np.random.Generator,
    verbose: bool = False,
) -> np.ndarray:
    """Follow ``gradient(frame, rows)``, the derivative by A of a contrast at ``frame @ (I + A)``.

    The noise of small batches shakes the frame out of the contrast's many poor minima.
    """
    d = len(frame)
    batch = min(len(x), max(1000, 3 * d))
    frame, velocity = frame.astype(np.float32), np.zeros((d, d), np.float32)
    for step in progress(range(steps), "Unmixing", verbose):
        pull = gradient(frame, x[rng.integers(len(x) - batch + 1) :][:batch])
        pull = pull - pull.T
        velocity = 0.9 * velocity + pull * (d**0.5 / (np.linalg.norm(pull) + 1e-20))
        frame = frame @ cayley(-rate * min(1, 3 * (1 - step / steps)) ** 2 * velocity)
    return polar(frame.astype(np.float64))
