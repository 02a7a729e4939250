"""The descriptor of potentials that were stored in format 2. No new fit uses it."""

import numpy as np

from symlift._equivariant.potential.pairs import (
    Particles,
    closeness_series,
    legendre_and_slope,
    polar,
)


class Format2Descriptors:
    """Serves as ``Descriptors`` does. Its numbers are those of the stored models, and stay."""

    def __init__(self, particles: Particles, positions: np.ndarray, vectors: np.ndarray) -> None:
        self.values, jacobian = _power_spectrum(particles, positions, vectors)
        self._jacobian = jacobian.reshape(*self.values.shape[:2], -1, self.values.shape[-1])

    def gradients(self, members: np.ndarray, combinations: np.ndarray) -> np.ndarray:
        return self._jacobian[:, members] @ combinations


def _power_spectrum(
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
    r, u = polar(points[:, None] - positions[:, :, None])
    n_radial = int(np.clip(18 // (kinds.max() + 1), 2, 6))
    radial, slope = closeness_series(r, particles.closest.max(), n_radial)
    envelope = (2 / (1 + r[..., None])) ** 2 * (1 - np.eye(size, len(kinds)))[..., None]
    slope = envelope * (slope - 2 * radial / (1 + r[..., None]))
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
    for order in (1, 2, 3):
        angular, steepness = legendre_and_slope(cosines, order)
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
