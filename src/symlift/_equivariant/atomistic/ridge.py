"""Ridge regression of an energy model's weights on energies and forces together."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgError, block_diag, cho_factor, cho_solve
from scipy.linalg.blas import dsyrk

from symlift._core.progress import progress
from symlift._equivariant.atomistic.model import EnergyModel, gaussian
from symlift._equivariant.atomistic.terms import pair_degrees

_RIDGES = 10.0 ** np.arange(-1, -17, -1)
_STIFFNESS = (16.0, 4.0, 1.0)
"""A pair term's extra penalty for each degree. Rough ones are wild where data are few."""

_LEAST_RIDGE = 1e-3
_JITTER = 1e-8
_NUDGE = 1e-5
_ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class Frames:
    """Configurations with their energies, forces or both, in units that weigh the two alike."""

    positions: np.ndarray
    energy: np.ndarray | None
    forces: np.ndarray | None
    energy_weight: float

    @classmethod
    def reduced(
        cls,
        positions: np.ndarray,
        energy: np.ndarray | None,
        forces: np.ndarray | None,
        length: float,
    ) -> tuple["Frames", float, float]:
        """Frames in units of ``length`` and a typical force; their unit of energy; its zero."""
        mean, spread = (0.0, 0.0) if energy is None else (float(energy.mean()), float(energy.std()))
        work = 0.0 if forces is None else float(np.sqrt(np.mean(forces**2))) * length
        scale = work or spread or 1.0
        energy = None if energy is None else (energy - mean) / scale
        forces = None if forces is None else forces * length / scale
        return cls(positions / length, energy, forces, 1 / max(spread / scale, 0.01)), scale, mean

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: slice | np.ndarray) -> "Frames":
        energy, forces = (None if y is None else y[rows] for y in (self.energy, self.forces))
        return Frames(self.positions[rows], energy, forces, self.energy_weight)

    def minus(self, model: EnergyModel) -> "Frames":
        """What ``model`` leaves unexplained."""
        pairs = zip((self.energy, self.forces), model.evaluate(self.positions), strict=True)
        energy, forces = (None if y is None else y - predicted for y, predicted in pairs)
        return Frames(self.positions, energy, forces, self.energy_weight)

    def target(self) -> np.ndarray:
        """The observations of each frame in one row."""
        return self.observed(self.energy, self.forces)

    def observed(self, energy: np.ndarray | None, forces: np.ndarray | None) -> np.ndarray:
        """Energies ``(n, ...)`` and forces side by side, as far as these frames have them."""
        parts = []
        if self.energy is not None and energy is not None:
            parts.append(self.energy_weight * energy[:, None])
        if self.forces is not None and forces is not None:
            parts.append(forces.reshape(len(self), self.positions[0].size, *forces.shape[3:]))
        return np.concatenate(parts, 1)

    def errors(self, model: EnergyModel) -> np.ndarray:
        """The squared error of each frame."""
        return (self.minus(model).target() ** 2).sum(1)


@dataclass(frozen=True)
class Solution:
    """``trained`` has not seen the held-out frames. ``final`` has, at the same ridge."""

    trained: EnergyModel
    final: EnergyModel
    errors: np.ndarray
    turn: float


def fit_weights(
    model: EnergyModel,
    training: Frames,
    held_out: Frames,
    n_turning: int = 0,
    verbose: bool = False,
) -> Solution:
    """Fit the weights, at the ridge that suits ``held_out`` best.

    The last ``n_turning`` vectors of a model that has weights take a Gauss–Newton step as well.
    """
    reference = model.design(training.positions[:1])[0][0]
    seen, unseen = (
        _moments(model, frames, reference, n_turning, verbose) for frames in (training, held_out)
    )
    penalty = _penalty(model, seen, len(reference))
    degrees = pair_degrees(model.particles, len(model.vectors))
    pairs = np.arange(len(degrees))
    flat, best = penalty[pairs, pairs], (np.inf, 0.0, np.zeros(0), degrees)
    for stiffness in _STIFFNESS:
        penalty[pairs, pairs] = smooth = flat * stiffness**degrees
        # A kernel makes each solution costly, so its ridge is sought only once.
        ridges = _RIDGES if not model.kernels else [best[1]] if best[1] else _RIDGES[4:]
        # Huge weights that cancel, to gain a little, would pin a hidden vector where it stands.
        least = _LEAST_RIDGE * (len(model.vectors) > 0 and not model.kernels)
        found = _best_ridge(seen, unseen, penalty, ridges, least)
        if found[0] < 0.9 * best[0]:
            best = (*found, smooth)
    penalty[pairs, pairs] = best[3]

    def adopted(solution: np.ndarray) -> EnergyModel:
        weights, (offset, *steps) = np.split(solution, [len(reference)])
        vectors = model.vectors.copy()
        vectors[len(vectors) - n_turning :] += np.reshape(steps, (n_turning, vectors.shape[1]))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        offset = float(offset - reference @ weights)
        return replace(model, weights=weights, offset=offset, vectors=vectors)

    trained = adopted(best[2])
    try:
        final = adopted(_solved(seen + unseen, best[1] * penalty))
    except LinAlgError:  # the ridge was at the very edge of rounding
        final = trained
    turn = float(np.linalg.norm(trained.vectors - model.vectors))
    return Solution(trained, final, held_out.errors(trained), turn)


def _best_ridge(
    seen: np.ndarray, unseen: np.ndarray, penalty: np.ndarray, ridges: Iterable[float], least: float
) -> tuple[float, float, np.ndarray]:
    """Lower the ridge until the held-out error has risen twice: that error, ridge and solution.

    The ridge stays above ``least`` times the relative squared error.
    """
    best = (np.inf, 0.0, np.zeros(len(penalty)))
    for ridge in ridges:
        try:
            weights = np.append(_solved(seen, ridge * penalty), -1)
        except LinAlgError:
            break
        error = abs(float(weights @ unseen @ weights))
        if error < best[0]:
            best = error, ridge, weights[:-1]
        if ridge < best[1] / 50 or ridge * unseen[-1, -1] < least * best[0]:
            break
    return best


def _moments(
    model: EnergyModel, frames: Frames, reference: np.ndarray, n_turning: int, verbose: bool
) -> np.ndarray:
    """AᵀA, where the columns of A are the terms, a constant, the turns, and then the target."""
    size = len(reference) + n_turning * model.vectors.shape[1] + 2
    moments, waiting = np.zeros((size, size), order="F"), []
    for rows in progress(list(model.batches(len(frames))), "Fitting the energy", verbose):
        batch = frames[rows]
        value, gradient = model.design(batch.positions)
        forces = -gradient.reshape(*batch.positions.shape, -1)
        constant = batch.observed(np.ones(len(batch)), np.zeros(batch.positions.shape))
        others = np.stack([constant, *_turns(model, batch, n_turning), batch.target()], -1)
        columns = np.concatenate([batch.observed(value - reference, forces), others], -1)
        waiting.append(columns.reshape(-1, size))
        if sum(map(len, waiting)) >= _ROWS_AT_ONCE or rows.stop >= len(frames):
            moments = dsyrk(1.0, np.concatenate(waiting).T, 1.0, moments, overwrite_c=True)
            waiting = []
    return moments + np.triu(moments, 1).T


def _turns(model: EnergyModel, frames: Frames, n_turning: int) -> list[np.ndarray]:
    """How the predictions change with each component of the last vectors, at unit length."""
    if not n_turning:
        return []
    before, found = frames.observed(*model.evaluate(frames.positions)), []
    for nudge in np.eye(model.vectors.size)[-n_turning * model.vectors.shape[1] :]:
        vectors = model.vectors + _NUDGE * nudge.reshape(model.vectors.shape)
        turned = replace(model, vectors=vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
        found.append((frames.observed(*turned.evaluate(frames.positions)) - before) / _NUDGE)
    return found


def _penalty(model: EnergyModel, moments: np.ndarray, n_terms: int) -> np.ndarray:
    """The inverse prior covariance of the weights.

    The pair terms and the kernel are each expected to be as large as the data. The kernel's weights
    have the prior of a Gaussian process with the centres as its inducing points.
    """
    sizes, kernels = np.diag(moments), []
    start = n_pairs = n_terms - sum(len(kernel.centres) for kernel in model.kernels)
    variance = 0.0
    for *_, centres in model.kernels:
        own = slice(start, start + len(centres))
        kernels.append(gaussian(centres, centres) + _JITTER * np.eye(len(centres)))
        variance += np.trace(cho_solve(cho_factor(kernels[-1]), moments[own, own]))
        start += len(centres)
    pairs = np.eye(n_pairs) * (sizes[:n_pairs].sum() or 1)
    # The constant and the turns are free. A turn along its own vector changes nothing.
    turns = sizes[n_terms + 1 : -1]
    free = np.diag([sizes[n_terms] * 1e-6 or 1, *np.full(len(turns), turns.sum() or 1)])
    return block_diag(pairs, *((variance or 1) * kernel for kernel in kernels), free)


def _solved(moments: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    factor = cho_factor(moments[:-1, :-1] + penalty, overwrite_a=True, check_finite=False)
    return cho_solve(factor, moments[:-1, -1])
