"""Choosing among the lifts that the dense solver proposes."""

from typing import NamedTuple

import numpy as np

from symlift._lifting.inference.dense import GAUSSIAN, judge_dense, weigh_proposal
from symlift._lifting.lifts import Lift, LinearLift
from symlift._lifting.unmixing.solver import proposals
from symlift._lifting.unmixing.starts.ordering import as_given
from symlift._lifting.unmixing.trials import Problem, Proposal
from symlift._lifting.whitening.features import MixedFeatures, cannot_fit
from symlift._lifting.whitening.samples import WhitenedSamples, is_gaussian

DENSE = ("orthogonal", "linear")  # the kinds of dense mixing, the simpler first
_SLIGHT = 0.06  # asymmetry that no other proposal is likely to better


class _Outcome(NamedTuple):
    """The best lift, if the solver proposed any, and the samples that it last worked on."""

    lift: LinearLift | None
    whitened: WhitenedSamples
    gaussian: bool


def challenge(
    rival: Lift, features: MixedFeatures, max_iter: int, rng: np.random.Generator
) -> Lift:
    """A dense lift if one earns a better verdict than ``rival``, and otherwise that lift."""
    if obstacle := features.obstacle():
        note = "" if rival.verdict.positive else f" Dense mixing was not tried: {obstacle}"
        return rival.restated(rival.verdict.status, rival.verdict.message + note)
    best, _, gaussian = _search(features, DENSE, max_iter, rng)
    if gaussian and not rival.verdict.positive:
        return rival.restated("unidentifiable", GAUSSIAN)
    unconfirmed = best and best.verdict.status == "unidentifiable" and not rival.verdict.positive
    return best if best and (best.standing < rival.standing or unconfirmed) else rival


def unmix(
    features: MixedFeatures, mixings: tuple[str, ...], max_iter: int, rng: np.random.Generator
) -> LinearLift:
    """The best dense lift under these kinds of mixing, however poor it is."""
    if obstacle := features.obstacle():
        raise cannot_fit(obstacle)
    best, whitened, gaussian = _search(features, mixings, max_iter, rng)
    if (
        features.shape
        and whitened.size < features.signal_rank
        and not (best and best.verdict.positive)
    ):
        raise cannot_fit(features.mismatch())  # nothing bears out a shape that is too small
    if best is None:
        # With nothing better to offer, lift to the principal components.
        ordered = as_given(whitened, np.eye(whitened.size), features.shape or (whitened.size,))
        best = dense_lift(features, whitened, Proposal(ordered, mixings[0]), rng)
    return best.restated("unidentifiable", GAUSSIAN) if gaussian else best


def dense_lift(
    features: MixedFeatures, whitened: WhitenedSamples, proposal: Proposal, rng: np.random.Generator
) -> LinearLift:
    """Weigh a proposal, and express it in the data's own features."""
    evidence = weigh_proposal(whitened, proposal, rng)
    # Scale and overall sign are free: keep volumes, and point the signal's long tail upwards.
    y = whitened.unwhitened(20_000) @ proposal.unmixing.T.astype(np.float32)
    volume = np.exp(np.linalg.slogdet(proposal.unmixing)[1] / whitened.size)
    unmixing = proposal.unmixing / (volume * (np.sign(np.vdot(y, y * y)) or 1))
    matrix, patterns = np.zeros((2, whitened.size, features.samples.n_features))
    matrix[:, features.columns] = unmixing @ whitened.basis.T
    patterns[:, features.columns] = np.linalg.solve(unmixing.T, whitened.patterns.T)
    return LinearLift(
        lattice=proposal.lattice,
        mixing=proposal.mixing,
        verdict=judge_dense(evidence.measures, proposal, [len(z) for z in whitened.held_out]),
        profile=evidence.profile,
        runner_up=proposal.ordered.runner_up,
        aside=features.aside,
        matrix=matrix,
        patterns=patterns.T,
        n_iter=proposal.n_iter,
        trouble=proposal.trouble,
    )


def _search(
    features: MixedFeatures, mixings: tuple[str, ...], max_iter: int, rng: np.random.Generator
) -> _Outcome:
    """Try each likely number of sites, until one gives a positive verdict."""
    lifts: list[LinearLift] = []
    for size in features.sizes():
        whitened = features.whitened(size, rng)
        if gaussian := is_gaussian(whitened):
            continue
        problem = Problem(
            whitened, features.shape, mixings, max_iter, rng, features.samples.verbose
        )
        lifts += _lifts(features, problem)
        if any(lift.verdict.positive for lift in lifts):
            break
    return _Outcome(min(lifts, key=_merit, default=None), whitened, gaussian)


def _lifts(features: MixedFeatures, problem: Problem) -> list[LinearLift]:
    """Judge proposals until one leaves nothing to gain, or they stop getting better."""
    lifts: list[LinearLift] = []
    for proposal in proposals(problem):
        lifts.append(dense_lift(features, problem.whitened, proposal, problem.rng))
        verdict = lifts[-1].verdict
        merits = [_merit(lift)[1] for lift in lifts if lift.verdict.status != "none"]
        patience = 2 if verdict.positive else 1
        stuck = len(merits) > patience and min(merits[-patience:]) > 0.9 * min(merits[:-patience])
        # With heavy tails even a wrong lift can sink into the noise, so clean is not enough.
        done = proposal.pinned or proposal.clean or _merit(lifts[-1])[1] < _SLIGHT
        if (done and verdict.positive) or stuck:
            break
    return lifts


def _merit(lift: Lift) -> tuple[float, float]:
    asymmetry = lift.verdict.evidence["higher-order asymmetry"].value
    standing = lift.standing + 0.5 * (lift.verdict.status == "none")
    return standing, asymmetry * (1.25 if lift.mixing == "linear" else 1)
