"""Whitened coordinates, in which every search runs, and the way back to the user's.

A generator is the vector field ``A x + b``, held as the matrix ``[[A, b], [0, 0]]``.
"""

from dataclasses import dataclass

import numpy as np

from symlift._core.errors import InputError
from symlift._groups.lie.structure import homogeneous

_FLAT = 1e-10  # of the largest variance, after scaling each column: float32 rounding lies below
_FAR = 25  # times the mean squared radius
_MOST_TRIMMED = 0.05  # beyond this share, far rows are a tail and no outliers


@dataclass(frozen=True)
class Whitening:
    """z = whiten @ (x − mean), and x = mean + colour @ z within the span of the data."""

    mean: np.ndarray
    whiten: np.ndarray
    colour: np.ndarray

    @property
    def rank(self) -> int:
        return len(self.whiten)

    @property
    def offset(self) -> np.ndarray:
        """The user's origin lies at z = −offset."""
        return self.whiten @ self.mean

    @property
    def spread(self) -> np.ndarray:
        """Each feature's standard deviation, or 1 for a constant."""
        spread = np.hypot.reduce(self.colour, axis=1, initial=0)
        return np.where(spread > 0, spread, 1)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean) @ self.whiten.T

    def to_data(self, generators: np.ndarray) -> np.ndarray:
        """Generators on z as generators on x."""
        return homogeneous(self.colour, self.mean, 1) @ generators @ self._forward()

    def from_data(self, generators: np.ndarray) -> np.ndarray:
        """Generators or group elements on x as ones on z."""
        return self._forward() @ generators @ homogeneous(self.colour, self.mean, 1)

    def _forward(self) -> np.ndarray:
        return homogeneous(self.whiten, -self.offset, 1)


def centred(generators: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The same fields, written as ``A (x − mean) + b``."""
    return generators @ homogeneous(np.eye(len(mean)), mean, 1)


def move(element: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Rows of ``Z`` under a homogeneous matrix: new positions, or a generator's velocities."""
    return Z @ element[:-1, :-1].T + element[:-1, -1]


def robust_whitening(X: np.ndarray) -> tuple[Whitening, np.ndarray]:
    """The whitening, and a mask of the rows that are not far outliers.

    A few huge rows would set the covariance, and with it the only rotations that can be found. A
    symmetry keeps the whitened radius, so cutting on that radius keeps the symmetry.
    """
    kept = np.ones(len(X), bool)
    whitening = fit_whitening(X)
    for _ in range(20):
        near = kept & ((whitening.transform(X) ** 2).sum(1) < _FAR * max(whitening.rank, 4))
        if near.sum() == kept.sum() or near.mean() < 1 - _MOST_TRIMMED:
            break
        if (
            not np.ptp(X[near], axis=0).any()
            or (trimmed := fit_whitening(X[near])).rank < whitening.rank
        ):
            break
        whitening, kept = trimmed, near
    return whitening, kept


def fit_whitening(X: np.ndarray) -> Whitening:
    varies = np.ptp(X, axis=0) > 0
    if not varies.any():
        raise InputError("Every row of X is the same, so there is no distribution to examine.")
    size = np.where(X.any(0), np.abs(X).max(0), 1)  # squares of raw values may overflow
    mean = (X / size).mean(0) * size
    scale = np.where(varies, (X / size).std(0), 1) * size
    standard = (X - mean) / scale * varies
    variances, axes = np.linalg.eigh(standard.T @ standard / len(X))
    live = variances > _FLAT * variances[-1]
    whiten = (axes[:, live] / np.sqrt(variances[live])).T / scale
    colour = (scale * varies)[:, None] * axes[:, live] * np.sqrt(variances[live])
    # Data in a plane that misses the origin have a constant coordinate. With it, a linear map can
    # do what otherwise takes a translation, so the mean is no longer an offset.
    height = axes[:, ~live] @ (axes[:, ~live].T @ (mean / scale))
    if np.linalg.norm(height) > 1e-3:
        whiten -= np.outer(whiten @ mean, height / scale) / (height @ height)
    return Whitening(mean, whiten, colour)
