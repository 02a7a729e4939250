"""Ridge regression of an energy model's weights on energies and forces together."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgError, block_diag, cho_solve, cholesky, solve_triangular
from scipy.linalg.blas import dsymv, dsyrk

from symlift._core.progress import progress
from symlift._equivariant.potential.frames import Frames
from symlift._equivariant.potential.model import EnergyModel, gaussian
from symlift._equivariant.potential.pairs import pair_degrees

_STIFFNESS = (16.0, 4.0, 1.0)
"""A pair term's extra penalty for each degree. Rough ones are wild where data are few."""

_ROUNDING = 1e-13
"""The normal equations' diagonal grows by this share, which outweighs their rounding errors."""

_NUDGE = 1e-5
"""The step of the finite differences in a hidden vector."""


@dataclass(frozen=True)
class Posterior:
    """A fitted model, with the normal equations that gave its weights.

    The unknowns are the weights and then a constant. Each term counts from its ``reference`` value.
    ``factor`` is the upper Cholesky factor of the equations, penalty included.
    """

    model: EnergyModel
    factor: np.ndarray
    reference: np.ndarray

    def solved(self, overlaps: np.ndarray) -> np.ndarray:
        """The unknowns, for a target that has these products with their columns."""
        return cho_solve((self.factor, False), overlaps, check_finite=False)

    def adopted(self, unknowns: np.ndarray) -> EnergyModel:
        offset = float(unknowns[-1] - self.reference @ unknowns[:-1])
        return replace(self.model, weights=unknowns[:-1], offset=offset)

    def draws(self, normal: np.ndarray) -> np.ndarray:
        """``EnergyModel.draws`` for observations of unit noise, from standard normal numbers."""
        draws = solve_triangular(self.factor, normal, check_finite=False)
        draws[-1] -= self.reference @ draws[:-1]
        return draws


@dataclass(frozen=True)
class RidgeFit:
    """``trained`` has not seen the held-out frames. ``final`` has, at the same ridge.

    ``errors`` are the squared errors of those frames, and ``turn`` is how far the vectors moved.
    """

    trained: Posterior
    final: Posterior
    ridge: float
    errors: np.ndarray
    turn: float


def fit_weights(
    model: EnergyModel,
    training: Frames,
    held_out: Frames,
    n_turning: int = 0,
    verbose: bool = False,
) -> RidgeFit:
    """Fit the weights, under the prior that suits ``held_out`` best.

    The last ``n_turning`` vectors of a model that has weights take a Gauss–Newton step as well.
    """
    reference = model.design(training.positions[:1])[0][0]
    seen, unseen = (
        _moments(model, frames, reference, n_turning, verbose) for frames in (training, held_out)
    )
    penalty = _penalty(model, seen, len(reference))
    degrees = pair_degrees(model.particles, len(model.vectors))
    pairs = np.arange(len(degrees))
    flat, best = penalty[pairs, pairs], (np.inf, 1e-4, degrees)

    def error(ridge: float) -> float:
        try:
            unknowns = np.append(_solved(seen, ridge * penalty)[0], -1)
        except LinAlgError:
            return np.inf
        return abs(float(unknowns @ dsymv(1.0, unseen, unknowns)))

    for stiffness in np.roll(_STIFFNESS, -bool(model.kernels)):  # beside a kernel, 4 is usual
        penalty[pairs, pairs] = smooth = flat * stiffness**degrees
        if not model.kernels:
            # Huge weights that cancel, to gain a little, would pin a hidden vector where it stands.
            found = _walk(error, 0.1, 1e-3 * (len(model.vectors) > 0) / (unseen[-1, -1] or 1))
        elif np.isfinite(best[0]):  # a kernel makes each solution costly
            found = error(best[1]), best[1]
        else:
            found = _descend(error, best[1], len(held_out))
        if found[0] < 0.9 * best[0]:
            best = (*found, smooth)
    penalty[pairs, pairs] = best[2]
    penalty *= best[1]

    def posterior(moments: np.ndarray) -> Posterior:
        (unknowns, factor), size = _solved(moments, penalty), len(reference) + 1
        vectors = model.vectors.copy()
        vectors[len(vectors) - n_turning :] += unknowns[size:].reshape(n_turning, vectors.shape[1])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        blank = Posterior(replace(model, vectors=vectors), factor[:size, :size], reference)
        return replace(blank, model=blank.adopted(unknowns[:size]))

    trained = posterior(seen)
    seen += unseen
    turn = float(np.linalg.norm(trained.model.vectors - model.vectors))
    return RidgeFit(trained, posterior(seen), best[1], held_out.errors(trained.model), turn)


def _walk(error: Callable[[float], float], start: float, least: float) -> tuple[float, float]:
    """Lower the ridge until the error has risen twice, but not below ``least`` times the error."""
    best = np.inf, start
    for ridge in start / 10.0 ** np.arange(16):
        best = min(best, (error(ridge), ridge))
        if ridge < best[1] / 50 or ridge < least * best[0]:
            break
    return best


def _descend(error: Callable[[float], float], start: float, n_frames: int) -> tuple[float, float]:
    """Move the ridge by factors of ten for as long as that clearly lowers the error.

    A larger ridge must gain more, since it also makes up for too few centres, as refinement will.
    Few held-out frames must show a larger gain still, since one wild frame can decide it.
    """
    best = error(start), start
    for factor, gain in ((0.1, 0.9), (10, max(0.8 - 2 / n_frames, 0.5))):
        while (lower := error(best[1] * factor)) < gain * best[0]:
            best = lower, best[1] * factor
        if best[1] != start:
            break
    return best


def _moments(
    model: EnergyModel, frames: Frames, reference: np.ndarray, n_turning: int, verbose: bool
) -> np.ndarray:
    """The upper half of AᵀA, for the columns: terms, a constant, the turns, and the target."""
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
        if sum(map(len, waiting)) >= 1000 or rows.stop >= len(frames):
            moments = dsyrk(1.0, np.concatenate(waiting).T, 1.0, moments, overwrite_c=True)
            waiting = []
    return moments


def _turns(model: EnergyModel, frames: Frames, n_turning: int) -> list[np.ndarray]:
    """How the predictions change with each component of the last vectors, at unit length."""
    if not n_turning:
        return []
    before, found = frames.observed(*model.evaluate(frames.positions)[:2]), []
    for nudge in np.eye(model.vectors.size)[-n_turning * model.vectors.shape[1] :]:
        vectors = model.vectors + _NUDGE * nudge.reshape(model.vectors.shape)
        turned = replace(model, vectors=vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
        found.append((frames.observed(*turned.evaluate(frames.positions)[:2]) - before) / _NUDGE)
    return found


def _penalty(model: EnergyModel, moments: np.ndarray, n_terms: int) -> np.ndarray:
    """The inverse prior covariance of the unknowns, up to the ridge.

    The kernel's weights have the prior of a Gaussian process with the centres as inducing points.
    """
    sizes = np.diag(moments)
    kernels = [
        gaussian(k.centres, k.centres) + 1e-9 * np.eye(len(k.centres)) for k in model.kernels
    ]
    pairs = np.ones(n_terms - sum(map(len, kernels)))
    # The constant and the turns are all but free. A turn along its own vector changes nothing.
    turns = sizes[n_terms + 1 : -1]
    free = np.array([sizes[n_terms] * 1e-6 or 1, *np.full(len(turns), turns.sum() or 1)], float)
    if kernels:
        pairs[: len(pair_degrees(model.particles, len(model.vectors)))] = 0.1
        free[1:] *= 1e-6
    else:
        pairs *= sizes[:n_terms].sum() or 1
    return block_diag(np.diag(pairs), *kernels, np.diag(free)).T


def _solved(moments: np.ndarray, penalty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unknowns, and the Cholesky factor of their equations."""
    equations = np.add(moments[:-1, :-1], penalty, order="F")
    equations[np.diag_indices(len(equations))] *= 1 + _ROUNDING
    factor = cholesky(equations, overwrite_a=True, check_finite=False)
    return cho_solve((factor, False), moments[:-1, -1], check_finite=False), factor
