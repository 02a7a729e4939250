"""An energy that is linear in its weights: pair terms, plus a kernel on each particle."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from symlift._equivariant.potential.descriptors import Bonds, Descriptors
from symlift._equivariant.potential.format2 import Format2Descriptors
from symlift._equivariant.potential.pairs import Particles, pair_terms

_TILE = 384
"""Square blocks of similarities of this side stay in the processor's cache."""


@dataclass(frozen=True)
class Expansion:
    """Σ_j exp(−|x − z_j|²/2) (h_j + (x − z_j)·s_j), with points z, heights h and slopes s.

    A Gaussian process that has seen values and gradients at the points has a mean of this form.
    """

    points: np.ndarray
    heights: np.ndarray
    slopes: np.ndarray

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        """Extra columns fold every sum and difference into the matrix products."""
        z, ones = self.points, np.ones(len(self.points))
        levels = self.heights - np.vecdot(z, self.slopes)
        return np.c_[z, ones, -np.vecdot(z, z) / 2], np.c_[self.slopes, levels]

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values and the gradients at ``(..., k)``."""
        flat, (places, lines) = x.reshape(-1, x.shape[-1]), self._tables
        squares, ones = -np.vecdot(flat, flat) / 2, np.ones(len(flat))
        near, along = np.c_[flat, squares, ones], np.c_[flat, ones]
        sums, tilts = np.zeros(near.shape), np.zeros(along.shape)
        step = _TILE**2 // min(len(flat), _TILE)
        for i, j in product(range(0, len(flat), _TILE), range(0, len(places), step)):
            rows, columns = slice(i, i + _TILE), slice(j, j + step)
            similarity = near[rows] @ places[columns].T
            np.exp(similarity, out=similarity)
            tilts[rows] += similarity @ lines[columns]
            similarity *= along[rows] @ lines[columns].T
            sums[rows] += similarity @ places[columns]
        gradients = tilts[:, :-1] + sums[:, :-2] - sums[:, -2:-1] * flat
        return sums[:, -2].reshape(x.shape[:-1]), gradients.reshape(x.shape)


@dataclass(frozen=True)
class SpeciesKernel:
    """A descriptor is embedded as (x − middle) @ metric, and compared with each of the centres.

    ``detail`` adds what the centres cannot express, from all the surroundings seen in training.
    """

    middle: np.ndarray
    metric: np.ndarray
    centres: np.ndarray
    detail: Expansion | None = None

    def embed(self, descriptors: np.ndarray) -> np.ndarray:
        return _times(descriptors - self.middle, self.metric)

    def combined(self, x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The similarities of embedded points to the centres, and their weighted sum's gradient."""
        similarity = gaussian(x, self.centres)
        shares = similarity * weights
        return similarity, _times(shares, self.centres) - shares.sum(-1, keepdims=True) * x


class Prediction(NamedTuple):
    """``deviations`` ``(n, n_draws)`` are the energies that the model's ``draws`` give."""

    energy: np.ndarray
    forces: np.ndarray
    deviations: np.ndarray

    def spread(self) -> np.ndarray:
        """The standard deviation of each energy."""
        return np.sqrt(np.mean(self.deviations**2, 1))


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
    bonds : None in a model of pairs alone, or in one that was stored in format 2
    draws : (n_weights + 1, n_draws), or None
        Errors that the weights and then the offset may have, drawn from their posterior.
    """

    particles: Particles
    vectors: np.ndarray
    kernels: tuple[SpeciesKernel, ...] = ()
    weights: np.ndarray = field(default_factory=lambda: np.zeros(0))
    offset: float = 0.0
    bonds: Bonds | None = None
    draws: np.ndarray | None = None

    def batches(self, n_frames: int) -> Iterator[slice]:
        """Runs of frames whose Jacobians take a few megabytes, and so stay in the cache."""
        size, dim = len(self.particles.species), self.vectors.shape[1]
        step = max(
            1, (2000 if self.kernels or self.bonds else 40_000) // (size * dim * max(size, 8))
        )
        return (slice(start, start + step) for start in range(0, n_frames, step))

    def describe(self, positions: np.ndarray) -> Descriptors | Format2Descriptors:
        if self.bonds is None:
            return Format2Descriptors(self.particles, positions, self.vectors)
        return Descriptors(self.particles, self.bonds, positions, self.vectors)

    def design(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every term's energy ``(n, k)`` and gradient ``(n, n_particles × dim, k)``."""
        value, gradient = self.pair_terms(positions)
        values, gradients = [value], [gradient]
        for descriptors, members, x, kernel in self.by_species(positions):
            similarity = gaussian(x, kernel.centres)
            moved = descriptors.gradients(members, kernel.metric)
            # One more column folds the product with x into the large product with the centres.
            moved = np.concatenate([moved, -moved @ x[..., None]], -1)
            centres = np.pad(kernel.centres, [(0, 0), (0, 1)], constant_values=1)
            along = (moved.reshape(-1, moved.shape[-1]) @ centres.T).reshape(*moved.shape[:3], -1)
            values.append(similarity.sum(1))
            gradients.append(np.einsum("nim,nicm->ncm", similarity, along))
        return np.concatenate(values, -1), np.concatenate(gradients, -1)

    def evaluate(self, positions: np.ndarray) -> Prediction:
        """The energies ``(n,)``, the forces ``(n, n_particles, dim)``, and their deviations."""
        draws = np.zeros((len(self.weights) + 1, 0)) if self.draws is None else self.draws
        energy, forces = np.empty(len(positions)), np.empty(positions.shape)
        deviations = np.empty((len(positions), draws.shape[1]))
        for rows in self.batches(len(positions)):
            value, gradient = self.pair_terms(positions[rows])
            values, used, detail = [value], value.shape[1], np.zeros(len(value))
            slope = gradient @ self.weights[:used]
            for descriptors, members, x, kernel in self.by_species(positions[rows]):
                similarity, pull = kernel.combined(x, self.weights[used:][: len(kernel.centres)])
                if kernel.detail:
                    heights, slopes = kernel.detail(x)
                    detail, pull = detail + heights.sum(1), pull + slopes
                pull = _times(pull, kernel.metric.T)
                slope += descriptors.gradients(members, pull[..., None]).sum((1, 3))
                values.append(similarity.sum(1))
                used += len(kernel.centres)
            value = np.concatenate(values, -1)
            energy[rows] = value @ self.weights + detail
            forces[rows] = -slope.reshape(forces[rows].shape)
            deviations[rows] = value @ draws[:-1] + draws[-1]
        return Prediction(energy + self.offset, forces, deviations)

    def check(self) -> None:
        """Raise ``ValueError`` or ``IndexError`` unless the arrays belong together."""
        frame = np.ones((1, len(self.particles.species), self.vectors.shape[1])).cumsum(1)
        if not np.isfinite(self.evaluate(frame).energy).all():
            raise ValueError("the energy is not finite")

    def pair_terms(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first columns of ``design``."""
        parts = [pair_terms(self.particles, positions, self.vectors)]
        if self.bonds:
            parts.append(self.bonds.terms(self.particles, positions))
        value, gradient = (np.concatenate(part, -1) for part in zip(*parts, strict=True))
        return value, gradient.reshape(len(positions), positions[0].size, -1)

    def by_species(
        self, positions: np.ndarray
    ) -> Iterator[tuple[Descriptors | Format2Descriptors, np.ndarray, np.ndarray, SpeciesKernel]]:
        """All descriptors; then one species' particles, their embedding, and its kernel."""
        if not self.kernels:
            return
        descriptors = self.describe(positions)
        for kind, kernel in enumerate(self.kernels):
            members = self.particles.species == kind
            yield descriptors, members, kernel.embed(descriptors.values[:, members]), kernel


def gaussian(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """exp(−|x − z|²/2) between ``(..., k)`` and ``(m, k)``."""
    exponent = _times(x, centres.T)
    exponent -= np.vecdot(x, x)[..., None] / 2
    exponent -= np.vecdot(centres, centres) / 2
    return np.exp(exponent, out=exponent)


def _times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """``rows @ matrix`` as one product, where NumPy would make one for each frame."""
    return (rows.reshape(-1, len(matrix)) @ matrix).reshape(*rows.shape[:-1], -1)
