"""The rotations of a ring or sphere, as they act on channels at scattered positions.

A signal is split into the harmonics that the channels can resolve, and a remainder. Rotations act
exactly on the harmonics and leave the remainder alone. So they form a group on the channels, and
the generators obey the commutation relations of so(2) or so(3) to rounding error.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, expm
from scipy.special import sph_harm_y

_WORST_CONDITION = 6.0  # of the harmonics at the channels; beyond it, a turn amplifies noise
_HIGHEST = {2: 256, 3: 24}  # degree, by the number of coordinates


@dataclass(frozen=True)
class Rotations:
    """``values`` holds each harmonic at each point; ``algebra`` acts on their coefficients."""

    values: np.ndarray
    algebra: np.ndarray

    @classmethod
    def at(cls, points: np.ndarray) -> "Rotations":
        """For unit vectors in two or three dimensions, up to the highest degree they resolve."""
        harmonics = _circular if points.shape[1] == 2 else _spherical
        degrees = [harmonics(points, 0)]
        for degree in range(1, _HIGHEST[points.shape[1]] + 1):
            more = [*degrees, harmonics(points, degree)]
            values = np.hstack([each for each, _ in more])
            if values.shape[1] > len(points) or (
                degree > 1 and np.linalg.cond(values) > _WORST_CONDITION
            ):
                break
            degrees = more
        blocks = zip(*(algebra for _, algebra in degrees), strict=True)
        return cls(np.hstack([v for v, _ in degrees]), np.array([block_diag(*b) for b in blocks]))

    def generators(self) -> np.ndarray:
        return (self.values @ self.algebra @ np.linalg.pinv(self.values)).real

    def turn(self, angles: np.ndarray) -> np.ndarray:
        """The matrix exp(Σ angles_a G_a), which gives the signal x ↦ f(R⁻¹x) from f."""
        change = expm(np.tensordot(angles, self.algebra, 1)) - np.eye(self.algebra.shape[1])
        return np.eye(len(self.values)) + (self.values @ change @ np.linalg.pinv(self.values)).real


def _circular(points: np.ndarray, degree: int) -> tuple[np.ndarray, np.ndarray]:
    orders = np.unique([-degree, degree])
    return np.exp(1j * np.arctan2(points[:, 1:], points[:, :1]) * orders), np.diag(-1j * orders)[
        None
    ]


def _spherical(points: np.ndarray, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """The generators are −i times the angular momentum operators."""
    orders = np.arange(-degree, degree + 1)
    polar, azimuth = np.arccos(points[:, 2:].clip(-1, 1)), np.arctan2(points[:, 1:2], points[:, :1])
    raising = np.diag(np.sqrt(degree * (degree + 1) - orders[:-1] * orders[1:]), -1)
    momenta = [(raising + raising.T) / 2, (raising - raising.T) / 2j, np.diag(orders)]
    return sph_harm_y(degree, orders, polar, azimuth), -1j * np.array(momenta)
