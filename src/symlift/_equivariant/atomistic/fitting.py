"""The whole fit of an energy: pairs first, a kernel if they fall short, for each hidden vector."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import linregress

from symlift._equivariant.atomistic.model import EnergyModel
from symlift._equivariant.atomistic.ridge import Frames, Solution, fit_weights
from symlift._equivariant.atomistic.terms import Particles, surroundings
from symlift._equivariant.evidence import FEWEST_HELD_OUT, HiddenVectorEvidence, clearly_lower

_SOLVED = 1e-7
"""A relative squared error at which neither a kernel nor another vector has anything to add."""

_WORTHWHILE = 0.8
_WIDTH = 8.0
"""The kernel's width over the typical distance between descriptors. Wide ones are smooth."""

_SCAN_FRAMES, _SCAN_DIRECTIONS = 200, 3
_SETTLED = 1e-7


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
        if given.forces is None or left.forces is None:
            return None
        drift = (given.forces.mean(1) ** 2).mean()
        # Independent noise would put one part in n_particles of the error into the net force.
        drifts = drift > max(0.5 + 1 / given.forces.shape[1], 0.8) * (left.forces**2).mean() > 1e-3
        if drifts and not self.model.particles.anchored:
            return (
                "The forces on a frame do not add up to zero, and that is most of the error. For a "
                "trap or a fixed centre, set translation_invariant=False. For a uniform field, set "
                "hidden_vectors='auto'."
            )
        if given.energy is None or left.energy is None:
            return None
        predicted = given.energy - left.energy
        if len(given) >= FEWEST_HELD_OUT and np.ptp(predicted) and np.ptp(given.energy):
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
    frames = frames[rng.permutation(len(frames))]
    n_held = max(2, round(0.15 * len(frames)))
    training, held_out = frames[n_held:], frames[:n_held]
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
        rival = fits[n_needed].errors
        if rival.sum() > _SOLVED * total and fit.errors.sum() < _WORTHWHILE * rival.sum():
            n_needed = (
                k if n_held < FEWEST_HELD_OUT or clearly_lower(fit.errors, rival) else n_needed
            )
        if hidden_vectors is None and (n_needed < k or fit.errors.sum() < _SOLVED * total):
            break
    errors = tuple(float(fit.errors.sum() / total) ** 0.5 for fit in fits)
    evidence = HiddenVectorEvidence(n_needed if n_held >= FEWEST_HELD_OUT else None, errors)
    chosen = fits[n_needed if hidden_vectors is None else hidden_vectors]
    return EnergyFit(
        chosen.final,
        held_out.minus(chosen.trained),
        held_out,
        float(chosen.errors.sum() / total) ** 0.5,
        None if hidden_vectors == 0 else evidence,
        fits[n_needed].final.vectors,
    )


def _settled(
    model: EnergyModel, training: Frames, held_out: Frames, n_hidden: int, steps: int, verbose: bool
) -> Solution:
    """Fit the weights, and turn the hidden vectors for as long as that helps."""
    best = fit_weights(model, training, held_out, 0, verbose)
    for _ in range(steps if n_hidden else 0):
        step = fit_weights(best.trained, training, held_out, n_hidden, verbose)
        if step.errors.sum() >= best.errors.sum():
            break
        best = step
        if step.turn < _SETTLED:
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
    sized = replace(model, centres=(np.zeros(0),))
    x = np.concatenate(
        [
            surroundings(model.particles, sample[rows], model.vectors)[0]
            for rows in sized.batches(len(sample))
        ]
    )
    centres = tuple(
        x[:, species == kind].reshape(-1, x.shape[-1])[:share] for kind in range(species.max() + 1)
    )
    widths = [_WIDTH * np.sqrt(2 * points.var(0).sum()) for points in centres]
    return replace(model, centres=centres, widths=np.maximum(widths, 1e-6))
