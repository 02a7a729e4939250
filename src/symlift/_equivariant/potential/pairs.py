"""Pair potentials, and the energy of pairs in a constant field, with their exact gradients.

Distances enter through the closeness y = 1/(1 + r), with r in units of the spacing of neighbours.
It runs from 1 to 0 as r runs from 0 to infinity, so that long-range forces need no cut-off.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial import chebyshev, legendre

_PAIR_TERMS = 24
_ALIGNED_TERMS = 8
"""The lengths of the series. Stored weights depend on them, and on the decay below."""

_DECAY = 0.7
"""Each Chebyshev polynomial is this much smaller than the last, which favours smoothness."""


@dataclass(frozen=True)
class Particles:
    """What the terms need to know of a system.

    Attributes
    ----------
    species : (n_particles,) integers from 0
    anchored : bool
        Whether the origin acts as one more particle, of a species of its own.
    closest : (n_kinds, n_kinds)
        The greatest closeness that each pair of species reached in training, with a margin.
    """

    species: np.ndarray
    anchored: bool
    closest: np.ndarray

    @classmethod
    def seen_in(cls, positions: np.ndarray, species: np.ndarray, anchored: bool) -> "Particles":
        n_kinds = species.max() + 1 + anchored
        particles = cls(species, anchored, np.zeros((n_kinds, n_kinds)))
        points = particles.points(positions)
        for a, b, i, j in particles.pairs():
            nearest = min(
                np.linalg.norm(points[:, k] - points[:, m], axis=-1).min()
                for k, m in zip(i, j, strict=True)
            )
            particles.closest[a, b] = 1 / (1 + 0.9 * nearest)
        return particles

    @property
    def kinds(self) -> np.ndarray:
        """The species of each of ``points``."""
        return np.append(self.species, [self.species.max() + 1] * self.anchored).astype(int)

    def points(self, positions: np.ndarray) -> np.ndarray:
        """The positions, followed by the origin if it counts."""
        return np.pad(positions, [(0, 0), (0, int(self.anchored)), (0, 0)])

    def pairs(self) -> list[tuple[int, int, np.ndarray, np.ndarray]]:
        """Each pair of species a ≤ b that occurs, with the indices of its pairs of points."""
        kinds, found = self.kinds, []
        for a, b in combinations_with_replacement(range(kinds.max() + 1), 2):
            member = np.outer(kinds == a, kinds == b)
            i, j = np.nonzero(np.triu(member, 1) if a == b else member)
            found += [(a, b, i, j)] * bool(len(i))
        return found


def spacing(positions: np.ndarray, anchored: bool) -> float:
    """The typical distance from a particle to its nearest neighbour."""
    points = np.pad(positions[:: 1 + len(positions) // 100], [(0, 0), (0, int(anchored)), (0, 0)])
    distances = np.linalg.norm(points[:, None] - points[:, :, None], axis=-1)
    return float(np.median(np.sort(distances)[..., 1])) or 1.0


def pair_terms(
    particles: Particles, positions: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Terms ``(n, k)`` of one or two particles, and their gradients ``(n, n_particles, dim, k)``.

    For each pair of species these are sums of T_k(y), and of T_k(y) P_l(cos θ), where θ is the
    angle to a constant vector g. For each species they are the sums of g·x, a uniform field.
    """
    points, values, gradients = particles.points(positions), [], []
    eye = np.eye(points.shape[1], positions.shape[1])
    for a, b, i, j in particles.pairs():
        r, u = polar(points[:, j] - points[:, i])
        radial, slope = closeness_series(r, particles.closest[a, b], _PAIR_TERMS + 1)
        parts = [(radial[..., 1:], u[..., None] * slope[..., None, 1:])]
        radial, slope = radial[..., :_ALIGNED_TERMS], slope[..., :_ALIGNED_TERMS]
        for g in vectors:
            cosine = u @ g
            turning = (g - cosine[..., None] * u) / r[..., None]
            for order in _orders(a, b):
                angular, steepness = (part[..., None] for part in legendre_and_slope(cosine, order))
                along = u[..., None] * (slope * angular)[..., None, :]
                across = turning[..., None] * (radial * steepness)[..., None, :]
                parts.append((radial * angular, along + across))
        for value, gradient in parts:
            values.append(value.sum(1))
            routed = (eye[j] - eye[i]).T @ gradient.reshape(*r.shape, -1)
            gradients.append(routed.reshape(*positions.shape, -1))
    members = np.eye(particles.species.max() + 1)[particles.species]
    for g in vectors:
        values.append(positions @ g @ members)
        gradients.append(np.tile(members[:, None] * g[:, None], (len(positions), 1, 1, 1)))
    return np.concatenate(values, -1), np.concatenate(gradients, -1)


def pair_degrees(particles: Particles, n_vectors: int) -> np.ndarray:
    """The degree k of each of ``pair_terms``."""
    degrees: list[int] = []
    for a, b, *_ in particles.pairs():
        degrees += [*range(_PAIR_TERMS), *[*range(_ALIGNED_TERMS)] * len(_orders(a, b)) * n_vectors]
    return np.array(degrees + [0] * n_vectors * (particles.species.max() + 1))


def _orders(a: int, b: int) -> tuple[int, ...]:
    """A pair of like particles has no head and tail, so odd orders would depend on labels."""
    return (2, 4) if a == b else (1, 2, 3, 4)


def polar(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lengths and directions. Points that coincide have no direction."""
    r = np.maximum(np.linalg.norm(gaps, axis=-1), 1e-12)
    return r, gaps / r[..., None]


def closeness_series(r: np.ndarray, closest: float, n_terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Chebyshev polynomials of the closeness, and their slopes in r.

    Closer than in training they go on as straight lines, where a polynomial would run wild.
    """
    y = 1 / (1 + r)
    x = 2 * y / closest - 1
    inside, sizes = np.minimum(x, 1), _DECAY ** np.arange(n_terms)
    table = chebyshev.chebvander(inside, n_terms - 1)
    slope = table[..., :-1] @ chebyshev.chebder(np.diag(sizes))
    value = table * sizes + (x - inside)[..., None] * slope
    return value, slope * (-2 * y**2 / closest)[..., None]


def legendre_and_slope(cosine: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    polynomial = legendre.Legendre.basis(order)
    return polynomial(cosine), polynomial.deriv()(cosine)
