"""The rotation in which a signal has the least total variation, as photographs and steps do.

The contrast is that of Rudin, Osher and Fatemi, "Nonlinear total variation based noise removal
algorithms". Such signals are sparse in their differences, and not in their values. The contrast
has many poor minima, in which patches of the lattice are right but disagree in sign or phase.
Matching waves afresh keeps where the rows lie and forgets the rest, so the two steps take turns.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from symlift._core.linalg import power
from symlift._core.progress import progress
from symlift._domains.lattice import Lattice
from symlift._lifting.unmixing.starts.entropy import sharpest_sign
from symlift._lifting.unmixing.starts.matching import match_waves
from symlift._lifting.unmixing.starts.stiefel import stochastic_turns
from symlift._lifting.whitening.samples import WhitenedSamples

_STIFFNESS = 0.3  # weight of a shift-invariant spectrum beside the variation
_MOST_ROUNDS = 10  # twice as many as a search that succeeds takes


class _Descended(NamedTuple):
    """``misfit`` is the share of the spectrum's variation that is not shift invariant."""

    rotation: np.ndarray
    loss: float
    misfit: float


def least_variation(
    whitened: WhitenedSamples,
    rotations: list[np.ndarray],
    lattice: Lattice,
    rng: np.random.Generator,
    verbose: bool,
) -> np.ndarray:
    """Descend from rotations in lattice order, dropping the worse half after each round."""
    z = whitened.training[:60_000]
    z = z / np.sqrt(np.mean(z * z, axis=1, keepdims=True) + np.float32(0.02))
    descend = partial(_descend, z, whitened.spectrum.astype(np.float32), lattice)
    best = _Descended(rotations[0], np.inf, np.inf)
    for _ in progress(range(_MOST_ROUNDS), "Finding edges", verbose):
        found = [descend(sharpest_sign(whitened, rotation), rng) for rotation in rotations]
        found.sort(key=lambda each: each.loss)
        again = abs(np.vdot(found[0].rotation, best.rotation)) > 0.9 * whitened.size
        stalled = len(found) == 1 and (again or found[0].misfit > 0.95 * best.misfit)
        best = min(found[0], best, key=lambda each: each.misfit)
        if stalled:
            break
        better = [each.rotation for each in found[: (len(found) + 1) // 2]]
        rotations = [
            match_waves(rotation, lattice.coordinates, lattice, rotation) for rotation in better
        ]
    return best.rotation


def _descend(
    z: np.ndarray,
    spectrum: np.ndarray,
    lattice: Lattice,
    rotation: np.ndarray,
    rng: np.random.Generator,
) -> _Descended:
    differences, whitening = _differences(lattice)
    sums, sites = differences.T.tocsr(), np.arange(lattice.n_sites)
    lags = lattice.lags(sites, sites)

    def departure(rotation: np.ndarray) -> np.ndarray:
        operator = (rotation * spectrum) @ rotation.T
        return operator - lattice.kernel(operator, lags).astype(np.float32)[lags]

    def gradient(rotation: np.ndarray, rows: np.ndarray) -> np.ndarray:
        signs = np.sign(differences @ (whitening @ rotation @ rows.T))
        variation = whitening @ (sums @ signs @ rows) / np.float32(len(rows))
        return rotation.T @ (variation + _STIFFNESS * departure(rotation) @ rotation * spectrum)

    rotation = stochastic_turns(z, gradient, rotation, 200, 0.02, rng)
    filters = (differences @ (whitening @ rotation)).astype(np.float32)
    variation = np.abs(z[:20_000] @ filters.T).mean() / np.linalg.norm(filters, axis=1).mean()
    misfit = float(np.sum(departure(rotation) ** 2) / len(rotation))
    return _Descended(rotation, float(variation) + _STIFFNESS / 4 * misfit, misfit)


def _differences(lattice: Lattice) -> tuple[csr_array, np.ndarray]:
    """Differences along every link and the mean, and a filter that makes them keep all lengths."""
    here, there = lattice.links()
    sites = np.eye(lattice.n_sites)
    plain = np.vstack([sites[here] - sites[there], sites.mean(axis=0)])
    return csr_array(plain, dtype=np.float32), power(plain.T @ plain, -0.5).astype(np.float32)
