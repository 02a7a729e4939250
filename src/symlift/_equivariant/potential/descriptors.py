"""An invariant description of each particle's surroundings, with its exact gradient.

The neighbours of a particle are expanded in radial functions and spherical harmonics, as in
Drautz, "Atomic cluster expansion for accurate and transferable interatomic potentials". Each
particle also receives the expansions of those that it is bonded to, which is one fixed step of
equivariant message passing, and brings in torsions and the kinds of its neighbours. The descriptor
is the power spectrum of all these (Bartók, Kondor and Csányi, "On representing chemical
environments").

Lengths are in units of the data's own bonds, so nothing depends on units or on the elements. The
weights below are a prior on which terms matter. They were fitted once, for all molecules together,
to validation errors within the training frames of ethanol, malonaldehyde, uracil and aspirin.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.linalg import null_space
from scipy.sparse.csgraph import minimum_spanning_tree

from symlift._equivariant.potential.pairs import Particles, polar

COVALENT, DIFFUSE = (1.2, 1.55), (0.0, 3.0)
"""The stretches between which a bond fades. The first lies in the gap between a molecule's bonds
and its other distances. The second suits particles whose distances have no such gap."""

_HALF_WAY, _CUT_OFF = 2.3, 6.0
"""In typical bonds: where a neighbour's weight has halved, and where it is zero."""

_WEIGHTS: dict[str, Any] = {
    "radial": 0.16 * 0.85 ** np.arange(4),
    "shared by species": 0.4,
    "bond multipoles": np.array([0.35, 0.2, 0.2]),
    "received multipoles": np.array([0.3, 0.25, 0.09]),
    "bond stretches": np.array([0.55, 0.15, 0.25]),
    "sending bond": np.array([1.0, 2.7]),
    "sent stretches": np.array([0.16, 0.25, 0.06]),
    "bond potential": 7 * 2.3 ** np.arange(1, 5),
}
"""The prior size of each family of terms, by its degree."""

Differentiated = tuple[np.ndarray, np.ndarray]
"""Values ``(n, n_points, ...)`` and their gradients ``(n, n_points, n_points, dim, ...)``."""


@dataclass(frozen=True)
class Bonds:
    """How near two particles must be to count as bonded, which is a matter of degree.

    Attributes
    ----------
    lengths : (n_kinds, n_kinds)
        The length of a bond between two species.
    typical : float
        The length of a typical bond.
    fading : (float, float)
        The multiples of its length at which a bond starts to fade, and is gone.
    """

    lengths: np.ndarray
    typical: float
    fading: tuple[float, float]

    @classmethod
    def seen_in(
        cls, particles: Particles, positions: np.ndarray, fading: tuple[float, float]
    ) -> "Bonds":
        """Take the links of minimum spanning trees for bonds, and fit a size to each species."""
        kinds, ends, logs = particles.kinds, [], []
        members = np.eye(kinds.max() + 1)[kinds]
        for points in particles.points(positions):
            tree = minimum_spanning_tree(polar(points[:, None] - points)[0].clip(1e-6)).tocoo()
            ends.append(members[tree.row] + members[tree.col])
            logs.append(np.log(tree.data))
        mean = np.mean(logs)
        sizes = np.linalg.lstsq(np.concatenate(ends), np.concatenate(logs) - mean)[0]
        return cls(np.exp(mean + sizes[:, None] + sizes), float(np.exp(mean)), fading)

    def series(self, r: np.ndarray, length: np.ndarray, n_terms: int) -> Differentiated:
        """The strength of a bond times powers of its strain, and their slopes in r."""
        stretch, (start, end) = (r / length)[..., None], self.fading
        z = np.clip((end - stretch) / (end - start), 0, 1)
        strength, fall = z**3 * (10 - 15 * z + 6 * z**2), -30 * (z - z**2) ** 2 / (end - start)
        strain, rate = 2 * (stretch - 1) / (stretch + 1), 4 / (stretch + 1) ** 2
        powers = np.polynomial.polynomial.polyvander(strain[..., 0], n_terms - 1)
        steepness = np.arange(n_terms) * np.roll(powers, 1, -1)
        return strength * powers, (fall * powers + strength * rate * steepness) / length[..., None]

    def terms(self, particles: Particles, positions: np.ndarray) -> Differentiated:
        """A potential for each kind of bond, laid out as ``pair_terms`` are."""
        points, sizes, values, gradients = (
            particles.points(positions),
            _WEIGHTS["bond potential"],
            [],
            [],
        )
        eye = np.eye(points.shape[1], positions.shape[1])
        for a, b, i, j in particles.pairs():
            r, u = polar(points[:, j] - points[:, i])
            value, slope = self.series(r, self.lengths[a, b], len(sizes) + 1)
            values.append(value[..., 1:].sum(1) * sizes)
            pulls = (u[..., None] * slope[..., None, 1:] * sizes).reshape(*r.shape, -1)
            gradients.append(((eye[j] - eye[i]).T @ pulls).reshape(*positions.shape, -1))
        return np.concatenate(values, -1), np.concatenate(gradients, -1)


class Descriptors:
    """The descriptors ``values``, of the shape ``(n, n_particles, k)``, of a batch of frames.

    A constant vector is a neighbour that lies in the same direction from every particle.
    """

    def __init__(
        self, particles: Particles, bonds: Bonds, positions: np.ndarray, vectors: np.ndarray
    ) -> None:
        size = positions.shape[1]
        self._orders = _harmonic_bases(positions.shape[2])[1]
        scalars, multipoles = _expansion(particles, bonds, positions, vectors)
        self._multipoles = multipoles[0][:, :size]
        self._slopes = [
            part[:, :size, :size].reshape(len(positions), size, positions[0].size, -1)
            for _, part in (scalars, multipoles)
        ]
        c, d = np.triu_indices(self._multipoles.shape[-1])
        spectra = [
            (part.mT @ part)[..., c, d] * np.where(c == d, 1, 2**0.5)
            for part in (self._multipoles[:, :, rows] for rows in self._orders)
        ]
        self.values = np.concatenate([scalars[0][:, :size], *spectra], -1)

    def gradients(self, members: np.ndarray, combinations: np.ndarray) -> np.ndarray:
        """The gradients ``(n, n_members, n_particles × dim, m)`` of ``values @ combinations``.

        The combinations are ``(k, m)``, or ``(n, n_members, k, m)`` to differ between particles.
        The Jacobian of the power spectrum, which is large, is never formed.
        """
        of_scalars, of_multipoles = (part[:, members] for part in self._slopes)
        multipoles, start = self._multipoles[:, members], of_scalars.shape[-1]
        n_channels, pulls = multipoles.shape[-1], []
        c, d = np.triu_indices(n_channels)
        place = np.empty((n_channels, n_channels), int)
        place[c, d] = place[d, c] = np.arange(len(c))
        factors = np.where(np.eye(n_channels), 2, 2**0.5)[..., None]
        for order, rows in enumerate(self._orders):
            form = combinations[..., start + order * len(c) + place, :] * factors
            pulls.append(multipoles[:, :, rows] @ form.reshape(*form.shape[:-2], -1))
        pull = np.concatenate(pulls, 2).reshape(*multipoles.shape[:2], -1, combinations.shape[-1])
        return of_scalars @ combinations[..., :start, :] + of_multipoles @ pull


def _expansion(
    particles: Particles, bonds: Bonds, positions: np.ndarray, vectors: np.ndarray
) -> tuple[Differentiated, Differentiated]:
    """Each point's scalars ``(..., k)``, and its multipoles ``(..., n_harmonics, n_channels)``."""
    points, kinds = particles.points(positions), particles.kinds
    n_kinds, others = kinds.max() + 1, 1 - np.eye(len(kinds))[..., None]
    r, u = polar(points[:, None] - points[:, :, None])
    species = np.eye(n_kinds)[kinds] + _WEIGHTS["shared by species"] / n_kinds

    def on_links(value: np.ndarray, slope: np.ndarray) -> Differentiated:
        return value * others, u[..., None] * (slope * others)[..., None, :]

    def by_species(links: Differentiated, weights: np.ndarray) -> Differentiated:
        """One channel for each species of neighbour and each weighted function of its distance."""
        value, slope = (part[..., None, : len(weights)] * weights for part in links)
        value, slope = value * species[..., None], slope * species[:, None, :, None]
        return value.reshape(*r.shape, -1), slope.reshape(*u.shape, -1)

    def summed(links: Differentiated) -> Differentiated:
        return links[0].sum(2), _with_recoil(links[1].copy())

    radial = _WEIGHTS["radial"][: max(2, 20 // n_kinds)]  # bounds the channels of many species
    near = by_species(on_links(*_radial_functions(r, bonds.typical, len(radial))), radial)
    bonded = on_links(*bonds.series(r, bonds.lengths[np.ix_(kinds, kinds)], 3))
    sent = summed(by_species(bonded, _WEIGHTS["sent stretches"]))
    scalars = _joined(
        summed(near),
        summed(by_species(bonded, _WEIGHTS["bond stretches"])),
        _received(by_species(bonded, _WEIGHTS["sending bond"]), sent),
    )

    angular, turning = _harmonics(u)
    value, slope = _joined(near, by_species(bonded, np.ones(1)))
    turning /= r[..., None, None]
    # Moving a neighbour changes both its radial functions and its harmonics.
    gradient = np.stack([np.broadcast_to(angular[..., None, :], turning.shape), turning], -1) @ (
        np.stack([slope, np.broadcast_to(value[..., None, :], slope.shape)], -2)
    )
    own = angular.mT @ value, _with_recoil(gradient)
    received = _received(
        (bonded[0][..., :1], bonded[1][..., :1]), (own[0][..., -n_kinds:], own[1][..., -n_kinds:])
    )
    counts = [rows.stop - rows.start for rows in _harmonic_bases(u.shape[-1])[1]]
    weak, faint = (
        np.repeat(_WEIGHTS[name][: len(counts)], counts)[:, None]
        for name in ("bond multipoles", "received multipoles")
    )
    parts = []
    for mine, theirs, constant in zip(own, received, (_harmonics(vectors)[0].T, 0), strict=True):
        mine[..., -n_kinds:] *= weak
        fields = np.broadcast_to(weak * constant, (*mine.shape[:-1], len(vectors)))
        parts.append(
            np.concatenate([mine, faint * theirs.reshape(*mine.shape[:-1], -1), fields], -1)
        )
    return scalars, (parts[0], parts[1])


def _radial_functions(r: np.ndarray, typical: float, n_terms: int) -> Differentiated:
    """s T_k(2s − 1) under a smooth cut-off, where s falls from 1 to 0, and their slopes in r."""
    x = (r / typical)[..., None]
    s = 1 / (1 + (x / _HALF_WAY) ** 5)
    ds = -5 * s**2 * x**4 / _HALF_WAY**5
    inside = np.maximum(1 - (x / _CUT_OFF) ** 2, 0)
    envelope, fall = s * inside**2, ds * inside**2 - 4 * s * inside * x / _CUT_OFF**2
    table = chebyshev.chebvander(2 * s[..., 0] - 1, n_terms - 1)
    steepness = table[..., :-1] @ chebyshev.chebder(np.eye(n_terms))
    return envelope * table, (fall * table + 2 * envelope * ds * steepness) / typical


def _received(links: Differentiated, sent: Differentiated) -> Differentiated:
    """Σ_j link_c(i, j) · sent_k(j), with c and k flattened into one axis."""
    (weight, pull), (n, size, _, dim, _) = links, links[1].shape
    payload = sent[0].reshape(n, size, -1)
    gradient = _with_recoil(pull[..., None] * payload[:, None, :, None, None])
    passed = weight.mT.reshape(n, -1, size) @ sent[1].reshape(n, size, -1)
    gradient += passed.reshape(n, size, -1, size, dim, payload.shape[-1]).transpose(
        0, 1, 3, 4, 2, 5
    )
    value = weight.mT @ payload[:, None]
    return value.reshape(n, size, -1), gradient.reshape(n, size, size, dim, -1)


def _with_recoil(gradients: np.ndarray) -> np.ndarray:
    """Fill in each point's gradient in its own position, which balances its neighbours'."""
    centre = np.arange(gradients.shape[1])
    gradients[:, centre, centre] = -gradients.sum(2)
    return gradients


def _joined(*parts: Differentiated) -> Differentiated:
    values, gradients = zip(*parts, strict=True)
    return np.concatenate(values, -1), np.concatenate(gradients, -1)


def _harmonics(u: np.ndarray) -> Differentiated:
    """Spherical harmonics ``(..., m)`` of unit vectors, and their slopes ``(..., dim, m)``."""
    dim, values, slopes = u.shape[-1], [], []
    power = np.ones((u.size // dim, 1))
    flat = u.reshape(-1, dim, 1)
    for order, basis in enumerate(_harmonic_bases(dim)[0], 1):
        lower = (power @ basis.reshape(power.shape[1], -1)).reshape(-1, dim, basis.shape[1])
        value = flat.mT @ lower
        values.append(value[:, 0])
        slopes.append(order * (lower - flat * value))
        power = (flat * power[:, None]).reshape(-1, dim**order)
    value, slope = np.concatenate(values, -1), np.concatenate(slopes, -1)
    return value.reshape(*u.shape[:-1], value.shape[1]), slope.reshape(*u.shape, value.shape[1])


@cache
def _harmonic_bases(dim: int) -> tuple[list[np.ndarray], list[slice]]:
    """Symmetric traceless tensors ``(dim**order, m)`` of each order, and each order's place.

    Contracted with a unit vector they give the spherical harmonics of any dimension, at unit
    length. A line has only the first order, and in many dimensions the third would be too large.
    """
    bases = [np.eye(dim)]
    for order in (order for order in (2, 3) if 1 < dim**order <= 125):
        indices = [tuple(sorted(index)) for index in product(range(dim), repeat=order)]
        kinds = list(combinations_with_replacement(range(dim), order))
        symmetric = np.array([[index == kind for kind in kinds] for index in indices], float)
        symmetric /= np.linalg.norm(symmetric, axis=0)
        basis = symmetric @ null_space(np.trace(symmetric.reshape(dim, dim, -1, len(kinds))))
        bases.append(basis / np.linalg.norm(basis[0]))
    ends = np.cumsum([0] + [basis.shape[1] for basis in bases]).tolist()
    return bases, list(map(slice, ends, ends[1:]))
