"""The whole fit of an energy: pairs first, a kernel if they fall short, for each hidden vector."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import linregress

from symlift._core.errors import InputError
from symlift._equivariant.atomistic.model import EnergyModel, Kernel
from symlift._equivariant.atomistic.ridge import Frames, Solution, fit_weights
from symlift._equivariant.atomistic.terms import Particles, surroundings
from symlift._equivariant.evidence import (
    FEWEST_HELD_OUT,
    HiddenVectorEvidence,
    clearly_lower,
    n_axes,
)

_SOLVED = 1e-7
"""A relative squared error at which neither a kernel nor another vector has anything to add."""

_WORTHWHILE = 0.8
_WIDTH = 8.0
"""The kernel's width over the typical distance between descriptors. Wide ones are smooth."""

_SCAN_FRAMES, _SCAN_DIRECTIONS = 200, 3
_SETTLED = 1e-7
_STRETCHES = 20
_AXES, _FAINT = 120, 1e-6


@dataclass(frozen=True)
class EnergyFit:
    """``unexplained`` is what the held-out frames keep after a fit to the others."""

    model: EnergyModel
    unexplained: Frames
    held_out: Frames
    error: float
    evidence: HiddenVectorEvidence | None
    needed: np.ndarray

    def mismatch(self) -> str | None:
        """A warning if the forces contradict the energies, or one of the model's assumptions."""
        given, left = self.held_out, self.unexplained
        if given.forces is None or left.forces is None or len(given) < FEWEST_HELD_OUT:
            return None
        # Independent noise puts only one part in n_particles of the error into the net force.
        drifts = (given.forces.mean(1) ** 2).mean() > 0.8 * (left.forces**2).mean() > 1e-3
        if drifts and not self.model.particles.anchored:
            return (
                "The forces on a frame do not add up to zero, and that is most of the error. For a "
                "trap or a fixed centre, set translation_invariant=False. For a uniform field, set "
                "hidden_vectors='auto'."
            )
        if given.energy is None or left.energy is None:
            return None
        predicted = given.energy - left.energy
        if np.ptp(predicted) and np.ptp(given.energy):
            line = linregress(predicted, given.energy)
            if abs(line.slope - 1) > 0.1 + 5 * line.stderr:
                return (
                    "The energies and the forces disagree: the energies vary "
                    f"{line.slope:.2g} times as much as the fit to both does. Check that the "
                    "forces are the negative gradient, in units of energy over length."
                )
        return None


def fit_energy(
    particles: Particles,
    frames: Frames,
    known: np.ndarray,
    hidden_vectors: int | None,
    n_centres: int,
    rng: np.random.Generator,
    verbose: bool,
) -> EnergyFit:
    """Fit with ``hidden_vectors``, or with as many as help if that is None."""
    training, held_out = _split(frames, rng)
    if frames.energy is not None and frames.forces is not None:
        _check_forces(EnergyModel(particles, known), training, held_out)
    total = float((held_out.target() ** 2).sum()) or 1.0
    fits: list[Solution] = []
    n_needed = 0
    for k in range(1 + (known.shape[1] if hidden_vectors is None else hidden_vectors)):
        vectors = _one_more(fits[-1].trained, training, held_out, rng) if k else known
        blank = EnergyModel(particles, vectors)
        fit = _settled(blank, training, held_out, k, 10, False)
        if n_centres and fit.errors.sum() > _SOLVED * total:
            blank = _with_centres(blank, training, n_centres)
            richer = _settled(blank, training, held_out, k, 2, verbose)
            fit = richer if richer.errors.sum() < 0.98 * fit.errors.sum() else fit
        fits.append(fit)
        if fits[n_needed].errors.sum() > _SOLVED * total and _improves(fit, fits[n_needed]):
            n_needed = k
        if hidden_vectors is None and (n_needed < k or fit.errors.sum() < _SOLVED * total):
            break
    errors = tuple(float(fit.errors.sum() / total) ** 0.5 for fit in fits)
    evidence = HiddenVectorEvidence(n_needed if len(held_out) >= FEWEST_HELD_OUT else None, errors)
    chosen = fits[n_needed if hidden_vectors is None else hidden_vectors]
    if frames.energy is not None and frames.forces is not None:
        _check_slope(chosen.trained.evaluate(held_out.positions)[0], held_out.energy)
    return EnergyFit(
        chosen.final,
        held_out.minus(chosen.trained),
        held_out,
        float(chosen.errors.sum() / total) ** 0.5,
        None if hidden_vectors == 0 else evidence,
        fits[n_needed].final.vectors,
    )


def _check_forces(blank: EnergyModel, training: Frames, held_out: Frames) -> None:
    """Pair potentials that are fitted to the forces alone must give about the right energies."""
    seen, unseen = (replace(part[:_SCAN_FRAMES], energy=None) for part in (training, held_out))
    model, sample = fit_weights(blank, seen, unseen).final, training[: 10 * _SCAN_FRAMES]
    _check_slope(model.evaluate(sample.positions)[0], sample.energy)


def _check_slope(implied: np.ndarray, energy: np.ndarray | None) -> None:
    """Refuse energies that run against the ``implied`` ones, or follow them at another scale."""
    if energy is None or len(energy) < 5 or not (np.ptp(implied) and np.ptp(energy)):
        return
    line = linregress(implied, energy)
    if line.slope < -5 * line.stderr and line.rvalue < -0.5:
        raise InputError(
            "The forces have the wrong sign: the energy rises along them. They are probably "
            "gradients of the energy, so pass their negatives."
        )
    # The smallest common slip is Bohr for ångström, a factor of 1.89.
    if line.rvalue > 0.9 and abs(np.log(line.slope)) > np.log(1.5) + 5 * line.stderr / line.slope:
        raise InputError(
            f"The energies and the forces disagree: the energies vary {line.slope:.3g} times as "
            "much as the forces imply. Give the forces in the unit of energy over that of length."
        )


def _split(frames: Frames, rng: np.random.Generator) -> tuple[Frames, Frames]:
    """Shuffled training frames, and 15% that are held out.

    Whole stretches are held out, because neighbouring frames of a simulation are much alike. A
    repeated frame goes with its first occurrence.
    """
    first, codes = np.unique(frames.positions, True, True, axis=0)[1:]
    place = np.argsort(np.argsort(first))[codes.ravel()]
    stretches = rng.permutation(_STRETCHES)[place * _STRETCHES // len(first)]
    order, n_held = np.lexsort([place, stretches]), max(2, round(0.15 * len(frames)))
    return frames[rng.permutation(order[n_held:])], frames[order[:n_held]]


def _improves(fit: Solution, rival: Solution) -> bool:
    """Whether a fit has a new direction, and clearly lower errors as far as its frames can show."""
    return (
        n_axes(fit.trained.vectors) > n_axes(rival.trained.vectors)
        and fit.errors.sum() < _WORTHWHILE * rival.errors.sum()
        and (len(fit.errors) < FEWEST_HELD_OUT or clearly_lower(fit.errors, rival.errors))
    )


def _settled(
    model: EnergyModel, training: Frames, held_out: Frames, n_hidden: int, steps: int, verbose: bool
) -> Solution:
    """Fit the weights, and turn the hidden vectors until they settle."""
    best = fit = fit_weights(model, training, held_out, 0, verbose)
    for _ in range(steps if n_hidden else 0):
        # After a long turn the weights lag behind, so an error that rises is no reason to stop.
        before, fit = fit, fit_weights(fit.trained, training, held_out, n_hidden, verbose)
        best = min(best, fit, key=lambda solution: solution.errors.sum())
        if (
            fit.turn < _SETTLED
            or abs(fit.errors.sum() - before.errors.sum()) < 1e-3 * best.errors.sum()
        ):
            break
    return best


def _one_more(
    model: EnergyModel, training: Frames, held_out: Frames, rng: np.random.Generator
) -> np.ndarray:
    """The model's vectors, and the direction whose pair terms best explain what it leaves."""
    dim = model.vectors.shape[1]
    size = _SCAN_FRAMES * (1 if training.forces is not None else 10)
    left, unseen = training[:size].minus(model), held_out[:size].minus(model)
    axes = np.linalg.qr(rng.standard_normal((_SCAN_DIRECTIONS, dim, dim)))[0].reshape(-1, dim)
    trials = [fit_weights(EnergyModel(model.particles, axis[None]), left, unseen) for axis in axes]
    start = min(trials, key=lambda trial: trial.errors.sum()).trained
    return np.r_[model.vectors, _settled(start, left, unseen, 1, 10, False).trained.vectors]


def _with_centres(model: EnergyModel, training: Frames, n_centres: int) -> EnergyModel:
    """Centre the kernel on the surroundings of the first training frames, which are shuffled.

    Each species gets an equal share, and there are never more centres than the data can weigh.
    """
    species = model.particles.species
    supported = len(training) * (1 + training[:1].target().size // 4)
    share = max(2, min(n_centres, supported) // (species.max() + 1))
    sample = training.positions[: -(-share // np.bincount(species).min())]
    step = 1 + 1000 // len(species) ** 2
    parts = np.split(sample, range(step, len(sample), step))
    x = np.concatenate([surroundings(model.particles, part, model.vectors)[0] for part in parts])
    kernels = (
        _kernel(x[:, species == kind].reshape(-1, x.shape[-1]), share)
        for kind in range(species.max() + 1)
    )
    return replace(model, kernels=tuple(kernels))


def _kernel(descriptors: np.ndarray, n_centres: int) -> Kernel:
    """Whiten the descriptors halfway, so that fine detail counts but does not swamp the rest."""
    middle = descriptors.mean(0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(descriptors.T)))
    variances, axes = variances[::-1][:_AXES].clip(0), axes[:, ::-1][:, :_AXES]
    metric = axes * (variances + _FAINT * variances[0] + 1e-20) ** -0.25
    points = (descriptors - middle) @ metric
    width = max(_WIDTH * np.sqrt(2 * points.var(0).sum()), 1e-6)
    return Kernel(middle, metric / width, points[:n_centres] / width)
