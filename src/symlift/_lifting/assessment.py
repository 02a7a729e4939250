"""Turning a candidate into a lift with a verdict."""

import math
from dataclasses import replace

import numpy as np

from symlift._domains.lattice import Lattice
from symlift._lifting.moments import channels
from symlift._lifting.moments.blocks import MOST_CACHED
from symlift._lifting.moments.screening import Survey
from symlift._lifting.moments.whitening import Cloud
from symlift._lifting.placement.lattices import Placement, place
from symlift._lifting.placement.seating import polish
from symlift._lifting.results import Lift
from symlift._lifting.testing.decision import EXACT, Measure, judge
from symlift._lifting.testing.statistics import (
    chance_misfit,
    weigh_frame,
    weigh_permutation,
    whitened_locality,
)
from symlift._lifting.unmixing.solver import Proposal


def permutation_lift(survey: Survey, rng: np.random.Generator) -> Lift:
    """Place the live features as they are, and weigh the result."""
    samples, live = survey.samples, survey.live
    noise = samples.count(samples.training) ** -0.5
    placement = place(survey.correlations, survey.shape, noise, rng, spare=len(survey.aside))
    layout, flipped = placement.layout, bool(np.any(placement.signs < 0))
    evidence, stability = weigh_permutation(samples, live, placement, rng)
    measures, held_out = evidence.measures, samples.sizes(samples.held_out)
    verdict = judge(measures, layout.lattice, held_out, flipped=flipped)
    beyond_chance = measures["asymmetry"].is_below(EXACT / 2, 1) and len(live) >= 16
    if verdict.positive and not beyond_chance and len(live) <= 2 * MOST_CACHED:
        chance = chance_misfit(survey.correlations, layout.lattice, noise, rng)
        margin = Measure(math.sqrt(chance / (placement.misfit + 1e-12)), math.nan)
        verdict = judge(
            measures | {"margin over chance": margin}, layout.lattice, held_out, flipped=flipped
        )
    if verdict.positive and stability.min() < 1 and samples.n_features <= MOST_CACHED:
        # The verdict is in, so the held-out samples can help to settle doubtful features.
        everything = samples.covariance(range(len(samples.blocks)))[np.ix_(live, live)]
        z = channels.affinity(channels.correlation(everything), placement.signs)
        layout = replace(polish(z, layout, noise), lattice=layout.lattice)

    def per_feature(values: np.ndarray, missing: float) -> np.ndarray:
        result = np.full(samples.n_features, missing, values.dtype)
        result[live] = values
        return result

    deviations = survey.deviations[live]
    return Lift(
        layout.lattice,
        "permutation",
        verdict,
        evidence.profile,
        _runner_up(placement),
        survey.aside,
        sites=per_feature(layout.sites, -1),
        gains=per_feature(placement.signs * deviations / np.median(deviations), np.nan),
        stability=per_feature(stability, np.nan),
    )


def dense_lift(survey: Survey, cloud: Cloud, proposal: Proposal, rng: np.random.Generator) -> Lift:
    """Weigh a proposal, and express it in the data's own features."""
    frame = proposal.frame
    evidence = weigh_frame(cloud, frame, proposal.lattice, rng)
    measures = dict(evidence.measures)
    if proposal.mixing == "linear" and not proposal.pinned:
        measures["whitened locality"] = whitened_locality(cloud, frame, proposal.lattice)
    # Scale and overall sign are free: keep volumes, and point the signal's long tail upwards.
    y = cloud.unwhitened(20_000) @ frame.T.astype(np.float32)
    scale = np.exp(np.linalg.slogdet(frame)[1] / cloud.size) * (np.sign(np.vdot(y, y * y)) or 1)
    matrix = np.zeros((cloud.size, survey.samples.n_features))
    matrix[:, survey.mixed] = frame @ cloud.basis.T / scale
    held_out = [len(block) for block in cloud.held_out]
    return Lift(
        proposal.lattice,
        proposal.mixing,
        judge(measures, proposal.lattice, held_out, pliable=not proposal.pinned),
        evidence.profile,
        _runner_up(proposal.placement),
        {feature: why for feature, why in survey.aside.items() if feature not in survey.mixed},
        matrix=matrix,
        n_iter=proposal.n_iter,
        trouble=proposal.trouble,
    )


def _runner_up(placement: Placement) -> tuple[Lattice, float] | None:
    if placement.runner_up is None:
        return None
    lattice, misfit = placement.runner_up
    return lattice, misfit / (placement.misfit + 1e-12)
