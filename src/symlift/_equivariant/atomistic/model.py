"""An energy that is linear in its weights: pair terms, plus a kernel on each particle."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from symlift._equivariant.atomistic.terms import Particles, pair_terms, surroundings

_BATCH_CELLS = 4_000_000


class Kernel(NamedTuple):
    """A descriptor is embedded as (x − middle) @ metric, and compared with each of the centres."""

    middle: np.ndarray
    metric: np.ndarray
    centres: np.ndarray


@dataclass(frozen=True)
class EnergyModel:
    """E = Σ_k w_k pair_k + Σ_i Σ_m w_m exp(−|x_i − z_m|²/2), in reduced units.

    x_i is the embedded descriptor of particle i, and z_m are the centres of its species. The sum
    over particles makes the energy indifferent to the order of like ones.

    Attributes
    ----------
    vectors : (k, dim)
        Unit vectors: the known ones, then the hidden ones.
    kernels : one for each species, or none in a model of pairs alone
    """

    particles: Particles
    vectors: np.ndarray
    kernels: tuple[Kernel, ...] = ()
    weights: np.ndarray = field(default_factory=lambda: np.zeros(0))
    offset: float = 0.0

    def batches(self, n_frames: int) -> Iterator[slice]:
        """Runs of frames whose Jacobians take some tens of megabytes."""
        size, dim = len(self.particles.species), self.vectors.shape[1]
        step = max(
            1, _BATCH_CELLS // (size * dim * max(size * (500 if self.kernels else 50), 2000))
        )
        return (slice(start, start + step) for start in range(0, n_frames, step))

    def design(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every term's energy ``(n, k)`` and gradient ``(n, n_particles × dim, k)``."""
        value, gradient = pair_terms(self.particles, positions, self.vectors)
        n, n_coordinates = len(positions), positions[0].size
        values, gradients = [value], [gradient.reshape(n, n_coordinates, -1)]
        for x, jacobian, metric, centres in self._by_species(positions):
            similarity = gaussian(x, centres)
            moved = jacobian.reshape(-1, len(metric)) @ metric
            along = (moved @ centres.T).reshape(*jacobian.shape[:3], -1)
            along -= moved.reshape(*jacobian.shape[:3], -1) @ x[..., None]
            values.append(similarity.sum(1))
            gradients.append(np.einsum("nim,nicm->ncm", similarity, along))
        return np.concatenate(values, -1), np.concatenate(gradients, -1)

    def evaluate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The energies ``(n,)`` and the forces ``(n, n_particles, dim)``."""
        energy, forces = np.empty(len(positions)), np.empty(positions.shape)
        for rows in self.batches(len(positions)):
            value, gradient = pair_terms(self.particles, positions[rows], self.vectors)
            used = value.shape[1]
            energy[rows], forces[rows] = (
                value @ self.weights[:used],
                -gradient @ self.weights[:used],
            )
            for x, jacobian, metric, centres in self._by_species(positions[rows]):
                shares = gaussian(x, centres) * self.weights[used : used + len(centres)]
                pull = (shares @ centres - shares.sum(-1, keepdims=True) * x) @ metric.T
                energy[rows] += shares.sum((1, 2))
                forces[rows] -= (jacobian @ pull[..., None]).sum(1).reshape(forces[rows].shape)
                used += len(centres)
        return energy + self.offset, forces

    def check(self) -> None:
        """Raise ``ValueError`` or ``IndexError`` unless the arrays belong together."""
        frame = np.ones((1, len(self.particles.species), self.vectors.shape[1])).cumsum(1)
        if not np.isfinite(self.design(frame)[0] @ self.weights).all():
            raise ValueError("the energy is not finite")

    def _by_species(self, positions: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """The embedded descriptors, the Jacobians of the plain ones, and the kernel."""
        if not self.kernels:
            return
        x, jacobian = surroundings(self.particles, positions, self.vectors)
        jacobian = jacobian.reshape(*x.shape[:2], -1, x.shape[-1])
        for kind, (middle, metric, centres) in enumerate(self.kernels):
            mine = self.particles.species == kind
            yield (x[:, mine] - middle) @ metric, jacobian[:, mine], metric, centres


def gaussian(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """exp(−|x − z|²/2) between ``(..., k)`` and ``(m, k)``."""
    overlap = (x.reshape(-1, x.shape[-1]) @ centres.T).reshape(*x.shape[:-1], -1)
    return np.exp(overlap - (x**2).sum(-1, keepdims=True) / 2 - (centres**2).sum(1) / 2)
