"""The rotation in which a signal has the least total variation, as photographs and steps do.

Such signals are sparse in their differences, and not in their values. The contrast has many poor
minima, in which patches of the lattice are right but disagree in sign or phase. Matching waves
afresh keeps where the rows lie and forgets the rest, so the two steps take turns.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from symlift._core.linalg import power
from symlift._core.progress import progress
from symlift._domains.lattice import Lattice
from symlift._lifting.unmixing.starts.entropy import sharpest_sign
from symlift._lifting.unmixing.starts.matching import match_waves
from symlift._lifting.unmixing.starts.stiefel import stochastic_turns
from symlift._lifting.whitening.samples import WhitenedSamples

_STIFFNESS = 0.3  # weight of a shift-invariant spectrum beside the variation
_MOST_ROUNDS = 10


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
    descend = partial(
        _descend, z, whitened.spectrum.astype(np.float32), lattice, _differences(lattice)
    )
    best = _Descended(rotations[0], np.inf, np.inf)
    for _ in progress(range(_MOST_ROUNDS), "Finding edges", verbose):
        found = [descend(sharpest_sign(whitened, rotation), rng) for rotation in rotations]
        found.sort(key=lambda each: each.loss)
        stalled = len(found) == 1 and found[0].misfit > 0.95 * best.misfit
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
    differences: np.ndarray,
    rotation: np.ndarray,
    rng: np.random.Generator,
) -> _Descended:
    def departure(rotation: np.ndarray) -> np.ndarray:
        operator = (rotation * spectrum) @ rotation.T
        return operator - lattice.average(operator).astype(np.float32)

    def gradient(rotation: np.ndarray, rows: np.ndarray) -> np.ndarray:
        filters = differences @ rotation
        variation = filters.T @ (np.sign(rows @ filters.T).T @ rows) / np.float32(len(rows))
        return variation + _STIFFNESS * rotation.T @ departure(rotation) @ rotation * spectrum

    rotation = stochastic_turns(z, gradient, rotation, 200, 0.02, rng)
    filters = (differences @ rotation).astype(np.float32)
    variation = np.abs(z[:20_000] @ filters.T).mean() / np.linalg.norm(filters, axis=1).mean()
    misfit = float(np.sum(departure(rotation) ** 2) / len(rotation))
    return _Descended(rotation, float(variation) + _STIFFNESS / 4 * misfit, misfit)


def _differences(lattice: Lattice) -> np.ndarray:
    """Differences along every link, and the mean, filtered so that white noise keeps its length."""
    here, there = lattice.links()
    sites = np.eye(lattice.n_sites)
    plain = np.vstack([sites[here] - sites[there], sites.mean(axis=0)])
    return (plain @ power(plain.T @ plain, -0.5)).astype(np.float32)
