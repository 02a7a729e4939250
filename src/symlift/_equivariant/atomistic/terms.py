"""Invariant functions of a configuration of particles, each with its exact gradient.

Distances enter through the closeness y = 1/(1 + r), with r in units of the spacing of neighbours.
It runs from 1 to 0 as r runs from 0 to infinity, so that no cut-off is needed.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial import chebyshev, legendre

_PAIR_TERMS = 24
_ALIGNED_TERMS = 8
_DECAY = 0.7
"""Each Chebyshev polynomial is this much smaller than the last, which favours smoothness."""

_CHANNELS, _MOST_RADIAL = 18, 6
_ANGULAR = 3
_ENVELOPE = 2
_TINY = 1e-12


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
        r, u = _polar(points[:, j] - points[:, i])
        radial, slope = _radial(r, particles.closest[a, b], _PAIR_TERMS + 1)
        parts = [(radial[..., 1:], u[..., None] * slope[..., None, 1:])]
        radial, slope = radial[..., :_ALIGNED_TERMS], slope[..., :_ALIGNED_TERMS]
        for g in vectors:
            cosine = u @ g
            turning = (g - cosine[..., None] * u) / r[..., None]
            for order in _orders(a, b):
                angular, steepness = (part[..., None] for part in _legendre(cosine, order))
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


def surroundings(
    particles: Particles, positions: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A descriptor ``(n, n_particles, k)`` of each particle's neighbours, and its Jacobian.

    The descriptor is the power spectrum Σ_jk R_c(j) R_c'(k) P_l(cos θ_jk) over pairs of neighbours,
    and the densities Σ_j R_c(j). A channel c is a species and a radial function. A constant vector
    is a neighbour that lies in the same direction from every particle, with a channel of its own.
    The Jacobian has the shape ``(n, n_particles, n_particles, dim, k)``: whose descriptor, then
    which particle moves.
    """
    n, size, dim = positions.shape
    points, kinds = particles.points(positions), particles.kinds
    r, u = _polar(points[:, None] - positions[:, :, None])
    n_radial = int(np.clip(_CHANNELS // (kinds.max() + 1), 2, _MOST_RADIAL))
    radial, slope = _radial(r, particles.closest.max(), n_radial)
    envelope = (2 / (1 + r[..., None])) ** _ENVELOPE * (1 - np.eye(size, len(kinds)))[..., None]
    slope = envelope * (slope - _ENVELOPE * radial / (1 + r[..., None]))
    members = np.eye(kinds.max() + 1)[kinds][..., None]
    radial, slope = (
        (part[..., None, :] * members).reshape(*r.shape, -1) for part in (envelope * radial, slope)
    )
    if k := len(vectors):
        radial, slope = (np.pad(part, [(0, 0), (0, 0), (0, k), (0, k)]) for part in (radial, slope))
        radial[..., -k:, -k:] = np.eye(k)
        u = np.concatenate([u, np.broadcast_to(vectors, (n, size, k, dim))], 2)
    moving = slice(len(kinds))
    outward = u[:, :, moving, :, None] * slope[:, :, moving, None, :]
    values, slopes = [radial.sum(2)], [outward]
    cosines = u @ u.mT
    turning = u.mT[:, :, None] - u[:, :, moving, :, None] * cosines[:, :, moving, None, :]
    turning /= r[..., None, None]
    c, d = np.triu_indices(radial.shape[-1])
    for order in range(1, _ANGULAR + 1):
        angular, steepness = _legendre(cosines, order)
        seen = angular @ radial
        pulled = (turning * steepness[:, :, moving, None, :]) @ radial[:, :, None]
        own, others = radial[:, :, moving, None, :], seen[:, :, moving, None, :]
        gradient = outward[..., c] * others[..., d] + outward[..., d] * others[..., c]
        gradient += own[..., c] * pulled[..., d] + own[..., d] * pulled[..., c]
        values.append((radial.mT @ seen)[..., c, d] / 2)
        slopes.append(gradient / 2)
    jacobian, centre = np.concatenate(slopes, -1), np.arange(size)
    jacobian[:, centre, centre] = -jacobian.sum(2)
    return np.concatenate(values, -1), jacobian[:, :, :size]


def _polar(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lengths and directions. Points that coincide have no direction."""
    r = np.maximum(np.linalg.norm(gaps, axis=-1), _TINY)
    return r, gaps / r[..., None]


def _radial(r: np.ndarray, closest: float, n_terms: int) -> tuple[np.ndarray, np.ndarray]:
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


def _legendre(cosine: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    polynomial = legendre.Legendre.basis(order)
    return polynomial(cosine), polynomial.deriv()(cosine)
