"""The whole fit of an energy: pairs first, a kernel if they fall short, for each hidden vector."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh
from scipy.stats import linregress

from symlift._core.errors import InputError
from symlift._equivariant.common.evidence import (
    FEWEST_HELD_OUT,
    HiddenVectorEvidence,
    clearly_lower,
    n_axes,
)
from symlift._equivariant.potential.descriptors import COVALENT, DIFFUSE, Bonds
from symlift._equivariant.potential.frames import Frames
from symlift._equivariant.potential.model import EnergyModel, SpeciesKernel
from symlift._equivariant.potential.pairs import Particles
from symlift._equivariant.potential.refinement import affordable_axes, most_frames, refine
from symlift._equivariant.potential.ridge import RidgeFit, fit_weights

_SOLVED = 1e-7
"""A relative squared error at which neither a kernel nor another vector has anything to add."""

_SCAN_FRAMES = 200
"""Enough frames for a trial fit."""

_DRAWS = 32
"""So many draws from the posterior give its spread to an eighth."""


@dataclass(frozen=True)
class EnergyFit:
    """``unexplained`` is what the held-out frames keep after a fit to the others.

    ``limit`` is the greatest spread of a frame that is still like those of the training.
    """

    model: EnergyModel
    unexplained: Frames
    held_out: Frames
    evidence: HiddenVectorEvidence | None
    needed: np.ndarray
    limit: float
    n_iter: int


def fit_energy(
    particles: Particles,
    frames: Frames,
    known: np.ndarray,
    hidden_vectors: int | None,
    n_centres: int,
    max_iter: int,
    rng: np.random.Generator,
    verbose: bool,
) -> EnergyFit:
    """Fit with ``hidden_vectors``, or with as many as help if that is None."""
    training, held_out = frames.split(rng)
    both = frames.energy is not None and frames.forces is not None
    if both:
        _check_forces(EnergyModel(particles, known), training, held_out)
    total = float((held_out.target() ** 2).sum()) or 1.0
    fits: list[RidgeFit] = []
    n_needed = 0
    for k in range(1 + (known.shape[1] if hidden_vectors is None else hidden_vectors)):
        vectors = _one_more(fits[-1].trained.model, training, held_out, rng) if k else known
        blank = EnergyModel(particles, vectors)
        fit = _settled(blank, training, held_out, k, 10, False)
        if n_centres and fit.errors.sum() > _SOLVED * total:
            blank = _with_kernels(blank, training, held_out, n_centres)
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
    trained, final, n_iter = _refined(chosen, training, held_out, max_iter, verbose)
    unexplained = held_out.minus(trained)
    if both:
        _check_slope(held_out.energy - unexplained.energy, held_out.energy)  # type: ignore[operator]
    draws, limit = _calibrated_draws(chosen, training, unexplained, rng)
    return EnergyFit(
        replace(final, draws=draws),
        unexplained,
        held_out,
        None if hidden_vectors == 0 else evidence,
        fits[n_needed].final.model.vectors,
        limit,
        n_iter,
    )


def _refined(
    fit: RidgeFit, training: Frames, held_out: Frames, max_iter: int, verbose: bool
) -> tuple[EnergyModel, EnergyModel, int]:
    """``refine``, on as many frames as it can take, if that beats the ridge fit to all."""
    plain = fit.trained.model, fit.final.model, 0
    if not (max_iter and fit.trained.model.kernels):
        return plain
    share = most_frames(fit.trained.model) / (len(training) + len(held_out))
    part, unseen = fit, held_out
    if share < 1:
        training, unseen = (each[: int(share * len(each)) + 1] for each in (training, held_out))
    if share < 1 or fit.turn:  # the refinement needs the very equations of its frames and vectors
        part = fit_weights(fit.final.model, training, unseen, 0, verbose)
    refined = refine(part, training, unseen, max_iter, verbose)
    return refined if part is fit or held_out.errors(refined[0]).sum() < fit.errors.sum() else plain


def _calibrated_draws(
    fit: RidgeFit, training: Frames, unexplained: Frames, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Draws from the ridge fit's posterior, as wide as the held-out errors; and the limit.

    The limit is twice the spread that 95% of the held-out frames stayed under.
    """
    normal = rng.standard_normal((len(fit.final.factor), _DRAWS))
    before, after = (replace(p.model, draws=p.draws(normal)) for p in (fit.trained, fit.final))
    assert before.draws is not None and after.draws is not None  # noqa: PT018
    if unexplained.energy is None:  # the zero of energy is then no part of the prediction
        for model, draws in ((before, before.draws), (after, after.draws)):
            draws[-1] = 0
            draws[-1] = -model.evaluate(training.positions[:_SCAN_FRAMES]).deviations.mean(0)
    spreads = before.evaluate(unexplained.positions).spread()
    misses = unexplained.target() if unexplained.energy is None else unexplained.energy / spreads
    noise = max(float(np.sqrt(np.mean(misses**2))), np.finfo(float).eps)
    return noise * after.draws, 2 * noise * float(np.quantile(spreads, 0.95))


def _check_forces(blank: EnergyModel, training: Frames, held_out: Frames) -> None:
    """Pair potentials that are fitted to the forces alone must give about the right energies."""
    seen, unseen = (replace(part[:_SCAN_FRAMES], energy=None) for part in (training, held_out))
    model, sample = fit_weights(blank, seen, unseen).final.model, training[: 10 * _SCAN_FRAMES]
    _check_slope(model.evaluate(sample.positions).energy, sample.energy)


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


def _improves(fit: RidgeFit, rival: RidgeFit) -> bool:
    """Whether a fit has a new direction, and clearly lower errors as far as its frames can show."""
    return (
        n_axes(fit.trained.model.vectors) > n_axes(rival.trained.model.vectors)
        and fit.errors.sum() < 0.8 * rival.errors.sum()
        and (len(fit.errors) < FEWEST_HELD_OUT or clearly_lower(fit.errors, rival.errors))
    )


def _settled(
    model: EnergyModel, training: Frames, held_out: Frames, n_hidden: int, steps: int, verbose: bool
) -> RidgeFit:
    """Fit the weights, and turn the hidden vectors until they settle."""
    best = fit = fit_weights(model, training, held_out, 0, verbose)
    for _ in range(steps if n_hidden else 0):
        # After a long turn the weights lag behind, so an error that rises is no reason to stop.
        before, fit = fit, fit_weights(fit.trained.model, training, held_out, n_hidden, verbose)
        best = min(best, fit, key=lambda solution: solution.errors.sum())
        if (
            fit.turn < 1e-7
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
    axes = np.linalg.qr(rng.standard_normal((3, dim, dim)))[0].reshape(-1, dim)
    trials = [fit_weights(EnergyModel(model.particles, axis[None]), left, unseen) for axis in axes]
    start = min(trials, key=lambda trial: trial.errors.sum()).trained.model
    return np.r_[model.vectors, _settled(start, left, unseen, 1, 10, False).trained.model.vectors]


def _with_kernels(
    model: EnergyModel, training: Frames, held_out: Frames, n_centres: int
) -> EnergyModel:
    """Add kernels, with the kind of bonds that does better in a small trial."""
    size = _SCAN_FRAMES * 4 // max(training[:1].target().size // 4, 1)
    seen, unseen, n_axes = training[:size], held_out[:size], affordable_axes(training + held_out)
    kinds = [
        replace(model, bonds=Bonds.seen_in(model.particles, training.positions[:50], fading))
        for fading in (COVALENT, DIFFUSE)
    ]
    trials = [_centred(kind, seen, min(n_centres, 600), n_axes // 2) for kind in kinds]
    best = np.argmin([fit_weights(trial, seen, unseen).errors.sum() for trial in trials])
    return _centred(kinds[best], training, n_centres, n_axes)


def _centred(model: EnergyModel, training: Frames, n_centres: int, n_axes: int) -> EnergyModel:
    """Centre kernels on the surroundings of the first training frames, which are shuffled.

    There are never more centres than the data can weigh. Frequent species get somewhat more.
    """
    species = model.particles.species
    counts, supported = np.bincount(species), len(training) * (1 + training[:1].target().size // 2)
    shares = np.maximum(2, min(n_centres, supported) * counts**0.5 // (counts**0.5).sum())
    sample = training.positions[: int(max((shares / counts).max() + 1, 6000 / len(species)))]
    x = np.concatenate([model.describe(sample[rows]).values for rows in model.batches(len(sample))])
    assert model.bonds
    covalent = model.bonds.fading == COVALENT
    kernels = (
        _kernel(x[:, species == kind].reshape(-1, x.shape[-1]), int(share), n_axes, covalent)
        for kind, share in enumerate(shares)
    )
    return replace(model, kernels=tuple(kernels))


def _kernel(descriptors: np.ndarray, n_centres: int, n_axes: int, covalent: bool) -> SpeciesKernel:
    """Keep the descriptors' principal axes.

    The descriptor of a molecule has the width that suits it built in. Any other is whitened
    halfway, so that fine detail counts, and gets a kernel far wider than the data, which is a
    smooth one.
    """
    middle, size = descriptors.mean(0), descriptors.shape[1]
    largest = [max(size - n_axes, 0), size - 1]
    variances, metric = eigh(np.atleast_2d(np.cov(descriptors.T)), subset_by_index=largest)
    if not covalent:
        metric = metric * (variances.clip(0) + 1e-6 * variances[-1] + 1e-20) ** -0.25
        metric /= max(8 * np.sqrt(((descriptors - middle) @ metric).var(0).sum()), 1e-6)
    return SpeciesKernel(middle, metric, (descriptors[:n_centres] - middle) @ metric)
