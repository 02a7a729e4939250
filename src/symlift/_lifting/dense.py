"""Choosing among the lifts that the dense solver proposes."""

from dataclasses import replace

import numpy as np

from symlift._domains.lattice import Lattice
from symlift._lifting.linear import LinearLift
from symlift._lifting.moments.whitening import Cloud, is_gaussian
from symlift._lifting.results import Lift
from symlift._lifting.testing.dense import GAUSSIAN, judge_dense, weigh_frame, whitened_locality
from symlift._lifting.unmixing.features import MixedFeatures
from symlift._lifting.unmixing.solver import DenseSolver, Proposal

DENSE = ("orthogonal", "linear")


def challenge(
    rival: Lift, features: MixedFeatures, max_iter: int, rng: np.random.Generator
) -> Lift:
    """A dense lift if one earns a better verdict than ``rival``, and otherwise that lift."""
    if obstacle := features.obstacle():
        note = "" if rival.verdict.positive else f" Dense mixing was not tried: {obstacle}"
        return rival.restated(rival.verdict.status, rival.verdict.message + note)
    cloud = features.cloud(rng)
    if is_gaussian(cloud):
        return rival if rival.verdict.positive else rival.restated("unidentifiable", GAUSSIAN)
    best = _best(features, cloud, DENSE, max_iter, rng)
    return best if best and best.standing < rival.standing else rival


def unmix(
    features: MixedFeatures, mixings: tuple[str, ...], max_iter: int, rng: np.random.Generator
) -> LinearLift:
    """The best dense lift under these kinds of mixing, however poor it is."""
    cloud = features.cloud(rng)
    gaussian = is_gaussian(cloud)
    best = None if gaussian else _best(features, cloud, mixings, max_iter, rng)
    if best is None:
        # With nothing better to offer, lift to the principal components.
        lattice = Lattice.open(features.shape or (cloud.size,))
        proposal = Proposal.in_order(cloud, np.eye(cloud.size), lattice)
        best = dense_lift(features, cloud, replace(proposal, mixing=mixings[0]), rng)
    return best.restated("unidentifiable", GAUSSIAN) if gaussian else best


def dense_lift(
    features: MixedFeatures, cloud: Cloud, proposal: Proposal, rng: np.random.Generator
) -> LinearLift:
    """Weigh a proposal, and express it in the data's own features."""
    frame = proposal.frame
    evidence = weigh_frame(cloud, frame, proposal.lattice, rng)
    measures = dict(evidence.measures)
    if proposal.mixing == "linear" and not proposal.pinned:
        measures["whitened locality"] = whitened_locality(cloud, frame, proposal.lattice)
    # Scale and overall sign are free: keep volumes, and point the signal's long tail upwards.
    y = cloud.unwhitened(20_000) @ frame.T.astype(np.float32)
    scale = np.exp(np.linalg.slogdet(frame)[1] / cloud.size) * (np.sign(np.vdot(y, y * y)) or 1)
    matrix = np.zeros((cloud.size, features.samples.n_features))
    matrix[:, features.columns] = frame @ cloud.basis.T / scale
    held_out = [len(block) for block in cloud.held_out]
    return LinearLift(
        lattice=proposal.lattice,
        mixing=proposal.mixing,
        verdict=judge_dense(measures, proposal.lattice, held_out, pliable=not proposal.pinned),
        profile=evidence.profile,
        runner_up=proposal.placement.rival,
        aside=features.aside,
        matrix=matrix,
        n_iter=proposal.n_iter,
        trouble=proposal.trouble,
    )


def _best(
    features: MixedFeatures,
    cloud: Cloud,
    mixings: tuple[str, ...],
    max_iter: int,
    rng: np.random.Generator,
) -> LinearLift | None:
    def merit(lift: Lift) -> tuple[int, float]:
        asymmetry = lift.verdict.evidence["higher-order asymmetry"].value
        return lift.standing, asymmetry * (1.25 if lift.mixing == "linear" else 1)

    lifts: list[LinearLift] = []
    solver = DenseSolver(cloud, features.shape, mixings, max_iter, rng, features.samples.verbose)
    for proposal in solver.proposals():
        lifts.append(dense_lift(features, cloud, proposal, rng))
        merits = [merit(lift)[1] for lift in lifts if lift.verdict.positive]
        stuck = len(merits) > 2 and min(merits[-2:]) > 0.9 * min(merits[:-2])
        if lifts[-1].verdict.status == "found" or stuck:
            break
        # With heavy tails, even a wrong frame can sink into the sampling noise.
        solver.settled &= proposal.pinned or lifts[-1].verdict.status != "none"
    return min(lifts, key=merit, default=None)
