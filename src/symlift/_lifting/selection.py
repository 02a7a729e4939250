"""Choosing among lifts: the simplest kind of mixing first, with held-out evidence as the judge."""

import math
from dataclasses import replace

import numpy as np

from symlift._core.errors import InputError, require
from symlift._domains.lattice import Lattice, Shape
from symlift._lifting.assessment import dense_lift, permutation_lift
from symlift._lifting.moments.blocks import Samples
from symlift._lifting.moments.screening import Survey
from symlift._lifting.moments.whitening import MOST_NUMBERS, Cloud, is_gaussian
from symlift._lifting.neural.settings import NeuralSettings
from symlift._lifting.placement.grids import LEAST_FILLED
from symlift._lifting.results import Lift
from symlift._lifting.testing.decision import EXACT, GAUSSIAN, UNRELATED, Status
from symlift._lifting.unmixing.solver import DenseSolver, Proposal
from symlift._lifting.validation import shape_mismatch

_DENSE = ("orthogonal", "linear")
_CLOSE = 0.98  # correlation above which two lifts count as versions of one
_RANK = {"found": 0, "approximate": 1, "none": 2, "unidentifiable": 2}


def search(
    samples: Samples, shape: Shape | None, mixing: str, max_iter: int, rng: np.random.Generator
) -> Lift:
    """The simplest lift that held-out samples confirm or, failing that, the best one."""
    survey = Survey(samples, shape)
    if mixing in _DENSE:
        return _dense_only(survey, (mixing,), max_iter, rng)
    if not _fits(survey):
        if mixing == "permutation" or survey.dense_obstacle():
            assert shape is not None
            unused = f" ({len(survey.aside)} more were set aside)" if survey.aside else ""
            raise shape_mismatch(shape, f"{len(survey.live)} features{unused}")
        return _dense_only(survey, _DENSE, max_iter, rng)

    best = permutation_lift(survey, rng)
    if not survey.related and not best.verdict.positive:
        # Features that are uncorrelated may still be loud together.
        loud = Survey(Samples(samples.X, samples.names, samples.verbose, magnitudes=True), shape)
        if not loud.related:
            return _restate(best, "unidentifiable", UNRELATED)
        if _fits(loud):
            best = min(best, permutation_lift(loud, rng), key=_rank)
    invariant = best.verdict.positive and best.verdict.evidence["asymmetry"].is_below(EXACT, 1)
    if mixing == "permutation" or invariant or best.verdict.status == "found":
        return best

    if obstacle := survey.dense_obstacle():
        note = "" if best.verdict.positive else f" Dense mixing was not tried: {obstacle}"
        return _restate(best, best.verdict.status, best.verdict.message + note)
    cloud = survey.cloud(rng)
    if is_gaussian(cloud):
        return best if best.verdict.positive else _restate(best, "unidentifiable", GAUSSIAN)
    return min(best, _best_dense(survey, cloud, _DENSE, max_iter, rng) or best, key=_rank)


def train_neural(
    samples: Samples,
    shape: Shape | None,
    mixing: str,
    max_iter: int,
    settings: NeuralSettings,
    device: str,
    rng: np.random.Generator,
) -> Lift:
    """Run the neural solver on the training rows, and weigh its lift like any other."""
    require("torch", "torch", 'solver="neural"')
    from symlift._lifting.neural.training import train

    seed, first = int(rng.integers(2**31)), None
    if shape is None or settings.start == "warm":
        first = search(samples, shape, mixing, max_iter, rng)
        shape = first.lattice.shape
    warm = first if settings.start == "warm" else None
    survey = Survey(samples, shape)
    cloud, columns = survey.cloud(rng), survey.mixed
    if len(columns) != cloud.size or survey.rank < cloud.size:
        raise InputError(
            f"The neural solver needs one independent feature for each of the {cloud.size} sites, "
            f'and {len(columns)} features span {survey.rank} dimensions. Use solver="moments".'
        )
    linear = "linear" in (mixing, warm and warm.mixing)
    trained = train(
        np.concatenate(samples.gather(samples.training, columns, MOST_NUMBERS // len(columns))),
        shape,
        settings=settings,
        start=warm.components()[:, columns] if warm else None,
        periodic=warm.lattice.periodic if warm else None,
        linear=linear,
        device=device,
        seed=seed,
        verbose=samples.verbose,
    )
    proposal = replace(
        Proposal.in_order(cloud, trained.components @ cloud.basis, Lattice.open(shape)),
        mixing=_DENSE[linear],
        n_iter=int(trained.history["step"][-1]),
        trouble="" if trained.converged else trained.message,
    )
    lift = dense_lift(survey, cloud, proposal, rng)
    if lift.verdict.status == "none":
        # Training noise alone fails the test, so ask whether an exact lift lies close by.
        mended = DenseSolver(cloud, shape, (), max_iter, rng, samples.verbose).mend(proposal)
        exact = dense_lift(survey, cloud, mended, rng)
        likeness = _likeness(cloud, proposal.frame, mended.frame)
        if exact.verdict.positive and likeness > _CLOSE:
            message = (
                f"The data are a mixed {lift.lattice}. The trained lift is not exactly shift "
                f"invariant, but has a correlation of {likeness:.3f} with a refined one that "
                "held-out samples confirm."
            )
            lift = _restate(lift, "approximate", message)
    return replace(lift, history=trained.history, runner_up=first.runner_up if first else None)


def _likeness(cloud: Cloud, first: np.ndarray, second: np.ndarray) -> float:
    """The correlation between the signals that two frames give."""
    a, b = cloud.on_whitened(first), cloud.on_whitened(second)
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b)))


def _dense_only(
    survey: Survey, mixings: tuple[str, ...], max_iter: int, rng: np.random.Generator
) -> Lift:
    cloud = survey.cloud(rng)
    gaussian = is_gaussian(cloud)
    best = None if gaussian else _best_dense(survey, cloud, mixings, max_iter, rng)
    if best is None:
        # With nothing better to offer, lift to the principal components.
        lattice = Lattice.open(survey.shape or (cloud.size,))
        proposal = Proposal.in_order(cloud, np.eye(cloud.size), lattice)
        best = dense_lift(survey, cloud, replace(proposal, mixing=mixings[0]), rng)
    return _restate(best, "unidentifiable", GAUSSIAN) if gaussian else best


def _best_dense(
    survey: Survey, cloud: Cloud, mixings: tuple[str, ...], max_iter: int, rng: np.random.Generator
) -> Lift | None:
    def merit(lift: Lift) -> tuple[int, float]:
        asymmetry = lift.verdict.evidence["higher-order asymmetry"].value
        return _rank(lift), asymmetry * (1.25 if lift.mixing == "linear" else 1)

    lifts: list[Lift] = []
    solver = DenseSolver(cloud, survey.shape, mixings, max_iter, rng, survey.samples.verbose)
    for proposal in solver.proposals():
        lifts.append(dense_lift(survey, cloud, proposal, rng))
        merits = [merit(lift)[1] for lift in lifts if lift.verdict.positive]
        stuck = len(merits) > 2 and min(merits[-2:]) > 0.9 * min(merits[:-2])
        if lifts[-1].verdict.status == "found" or stuck:
            break
        # With heavy tails, even a wrong frame can sink into the sampling noise.
        solver.settled &= proposal.pinned or lifts[-1].verdict.status != "none"
    return min(lifts, key=merit, default=None)


def _fits(survey: Survey) -> bool:
    return not survey.shape or LEAST_FILLED <= len(survey.live) / math.prod(survey.shape) <= 1


def _rank(lift: Lift) -> int:
    return _RANK[lift.verdict.status]


def _restate(lift: Lift, status: Status, message: str) -> Lift:
    return replace(lift, verdict=replace(lift.verdict, status=status, message=message))
