"""Rotating an ordered unmixing matrix until the lifted signal's moments are shift invariant.

Each step measures the moments of ``stationarity`` in one pass, holds their nonlinear factors fixed,
and solves the resulting linear least-squares problem for a small rotation. An all-pass filter shows
only at the edges and would take hundreds of such steps, so near the answer they are extrapolated.
This is the method of Hansen, "Large sample properties of generalized method of moments estimators".
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigvalsh
from scipy.sparse.linalg import LinearOperator, cg

from symlift._core.linalg import cayley, power
from symlift._core.progress import progress
from symlift._domains.lattice import Lattice
from symlift._lifting.unmixing.stationarity import (
    LocalMoment,
    MovingMoments,
    ShiftFit,
    block_products,
    stationary_covariance,
)
from symlift._lifting.whitening.samples import WhitenedSamples

_LARGEST_TURN = 0.7  # radians, beyond which a rotation is no longer nearly I + A
_NEAR = 0.06  # turn below which steps are extrapolated
_MEMORY = 8  # steps to extrapolate from; older ones saw other moments
_SETTLED = 1.5  # departure, over sampling noise, from which the misfit should not rise again


@dataclass(frozen=True)
class Refined:
    """The matrix, with how far it is from shift invariance and how the iteration ended.

    ``rotation`` is orthogonal; ``unmixing`` equals it unless the mixing is linear. ``misfit`` is
    relative to the size of the moments, and ``excess`` to their sampling noise.
    """

    rotation: np.ndarray
    unmixing: np.ndarray
    misfit: float
    excess: float
    last_turn: float
    n_iter: int


class Refinement:
    """Refines rotations in the order of ``lattice``, on the first ``n_samples`` training rows."""

    def __init__(
        self, whitened: WhitenedSamples, lattice: Lattice, n_samples: int, linear: bool
    ) -> None:
        z = whitened.training[:n_samples]
        self._whitened, self._lattice, self._n, self._linear = whitened, lattice, len(z), linear
        self._sharp, self._plain = (MovingMoments(z, lattice, each) for each in (True, False))

    def run(
        self, rotation: np.ndarray, max_iter: int, tolerance: float, firm: bool, verbose: bool
    ) -> Refined:
        """Step until a row turns by less than ``tolerance`` radians.

        Far from the answer the nonlinear moments can pull the wrong way, so a ``firm`` run gives
        the covariance far more than its statistical weight. Under a linear mixing, the signal is
        recoloured to an exactly shift-invariant covariance, and the covariance only says, weakly,
        that the mixing is nearly orthogonal.
        """
        whitened, lattice, linear = self._whitened, self._lattice, self._linear
        deviations = np.sqrt(whitened.variances)
        stationary, turns, extrapolate = None, [np.inf] * 8, _Anderson()
        best: Refined | None = None
        for step in progress(range(max_iter + 1), "Refining", verbose):
            covariance = whitened.covariance(rotation)
            stationary = stationary_covariance(covariance, lattice, stationary)
            unmixing = power(stationary, 0.5) @ rotation / deviations if linear else rotation
            moments = self._sharp.at(unmixing * deviations, stationary)
            now = Refined(rotation, unmixing, *_departure(moments), turns[-1], step)
            if best and best.excess < _SETTLED and now.misfit > 1.5 * best.misfit:
                # Holding the nonlinear factors fixed can drive the steps away from a right answer.
                return replace(best, last_turn=0, n_iter=step)
            best = best if best and best.misfit < now.misfit else now
            stalled = step >= 10 and min(turns[-4:]) > 0.8 * min(turns[-8:-4])
            if step == max_iter or turns[-1] < tolerance or stalled:
                break
            moments += self._plain.at(unmixing * deviations, stationary)
            weight = 30.0 if firm else 2.0
            if linear:
                weight = 0.1 if firm else _prior_weight(covariance, stationary, self._n)
            change = _gauss_newton(covariance, stationary, moments, lattice, weight, linear)
            change = extrapolate(change)
            change *= min(1, _LARGEST_TURN / (np.linalg.norm(change, 2) + 1e-30))
            extrapolate.taken.append(change.ravel())
            rotation = cayley(change) @ rotation
            turns.append(float(np.linalg.norm(change) / whitened.size**0.5))
        return now


def _prior_weight(covariance: np.ndarray, stationary: np.ndarray, n_samples: int) -> float:
    """The covariance's weight under a linear mixing: its sampling noise over the distortion."""
    distortion = np.sum((eigvalsh(covariance, stationary) - 1) ** 2) / covariance.size
    return min(2, 3 / (n_samples * distortion + 1e-30))


def _departure(moments: list[LocalMoment]) -> tuple[float, float]:
    """The departure from shift invariance, over the moments' size and over their noise."""
    departure, whole = block_products(moments)
    noise = departure.trace() - 2 * departure[0, 1]
    return float(departure.sum() / whole.sum()), float(departure.sum() / noise)


class _Anderson:
    """Anderson's acceleration: the step that recent ones, taken as linear, say would be the last.

    It is that of Walker and Ni, "Anderson acceleration for fixed-point iterations". Steps too large
    for it are shortened for as long as they swing back and forth.
    """

    def __init__(self) -> None:
        self.proposed: list[np.ndarray] = []
        self.taken: list[np.ndarray] = []
        self.pace = 1.0

    def __call__(self, change: np.ndarray) -> np.ndarray:
        size = np.linalg.norm(change)
        if self.taken:
            onward = np.vdot(change, self.taken[-1]) / (size * np.linalg.norm(self.taken[-1]))
            self.pace = float(np.clip(self.pace * (1.2 + 0.7 * onward), 0.2, 1))
        worse = self.proposed and size > 2 * np.linalg.norm(self.proposed[-1])
        if worse or size > _NEAR * len(change) ** 0.5:
            self.proposed.clear()
        self.proposed = [*self.proposed[1 - _MEMORY :], change.ravel().copy()]
        if len(self.proposed) == 1:
            return change * self.pace
        gains = np.diff(self.proposed, axis=0)
        weights = np.linalg.lstsq(gains.T, change.ravel(), rcond=1e-3)[0]
        leap = weights @ (gains + self.taken[-len(gains) :])
        return change - leap.reshape(change.shape) * min(1, 10 * size / np.linalg.norm(leap))


def _gauss_newton(
    covariance: np.ndarray,
    stationary: np.ndarray,
    moments: list[LocalMoment],
    lattice: Lattice,
    weight: float,
    linear: bool,
) -> np.ndarray:
    """The Gauss–Newton step: the antisymmetric A for which (I + A) y best cancels the departures.

    The covariance T changes by AT − TA, and a moment M by M·Aᵀ, or by M·T^(−1/2)·Aᵀ·T^(1/2) if the
    signal is recoloured. In the eigenvectors of T the normal equations are nearly diagonal, which
    preconditions the conjugate gradients.
    """
    d = len(covariance)
    values, vectors = np.linalg.eigh(stationary)
    precision = (vectors / values) @ vectors.T
    second = ShiftFit(lattice, precision, precision)
    colour = np.sqrt(values) if linear else np.ones(d)
    gaps = values - values[:, None]
    second_gain = weight / 2 * gaps / np.outer(values, values)

    # A moment changes by before · Aᵀ · after, and is weighed by its own left and by the precision.
    observed = [np.mean(moment.blocks, axis=0) for moment in moments]
    before = [m.fit.nearest(M) @ vectors / colour for m, M in zip(moments, observed, strict=True)]
    weighed = [moment.fit.left @ factor for moment, factor in zip(moments, before, strict=True)]
    after_weighed = (vectors * colour / values).T
    strength = np.sum([a.T @ b for a, b in zip(before, weighed, strict=True)], axis=0)
    softness = (colour**2 / values)[:, None]
    # Without skew the even moments are only noise, and need no part in the costly iteration.
    strong = [
        (moment.fit, factor)
        for moment, factor, plain in zip(moments, weighed, before, strict=True)
        if np.vdot(factor, plain) > 1e-3 * np.trace(strength)
    ]

    gradient = second_gain * (vectors.T @ (covariance - second.nearest(covariance)) @ vectors)
    for moment, matrix, factor in zip(moments, observed, weighed, strict=True):
        gradient += after_weighed @ (matrix - moment.fit.nearest(matrix)).T @ factor
    stiffness = softness * strength.diagonal()
    damping = (0.003 if linear else 0.001) * stiffness.diagonal().mean() + 1e-12
    diagonal = second_gain * gaps + (stiffness + stiffness.T) / 2
    duals = vectors / values

    def normal(flat: np.ndarray) -> np.ndarray:
        """The pull of a change, less that of its shift-invariant part, which costs nothing."""
        change = flat.reshape(d, d)
        invariant = second.nearest_to_weighed(duals @ (gaps * change) @ duals.T)
        total = second_gain * (gaps * change - vectors.T @ invariant @ vectors)
        shared = change.T @ after_weighed
        free = sum(
            (fit.nearest_to_weighed(b @ shared).T @ b for fit, b in strong), np.zeros((d, d))
        )
        total += softness * (change @ strength) - after_weighed @ free
        return (total - total.T).ravel() / 2 + damping * flat

    size = (d * d, d * d)
    solution, _ = cg(
        LinearOperator(size, normal, dtype=float),
        (gradient.T - gradient).ravel() / 2,
        M=LinearOperator(size, lambda flat: flat / (diagonal.ravel() + damping), dtype=float),
        rtol=0.005,
        maxiter=100 if d <= 100 else 30,
    )
    return vectors @ solution.reshape(d, d) @ vectors.T
