"""Placing the features as they are, and turning that into a lift with a verdict."""

import math
from dataclasses import replace

import numpy as np

from symlift._lifting.moments import channels
from symlift._lifting.moments.blocks import MOST_CACHED
from symlift._lifting.moments.screening import Survey
from symlift._lifting.placement.lattices import place
from symlift._lifting.placement.seating import polish
from symlift._lifting.results import PermutationLift
from symlift._lifting.testing.decision import EXACT, judge_permutation
from symlift._lifting.testing.statistics import chance_misfit, weigh_permutation
from symlift._lifting.testing.verdict import Measure


def permutation_lift(survey: Survey, rng: np.random.Generator) -> PermutationLift:
    """Place the live features as they are, and weigh the result."""
    samples, live = survey.samples, survey.live
    noise = samples.count(samples.training) ** -0.5
    fit = place(survey.correlations, survey.shape, noise, rng, spare=len(survey.aside))
    seating, flipped = fit.seating, bool(np.any(fit.signs < 0))
    evidence, stability = weigh_permutation(samples, live, fit, rng)
    measures, held_out = evidence.measures, samples.sizes(samples.held_out)
    verdict = judge_permutation(measures, seating.lattice, held_out, flipped=flipped)
    beyond_chance = measures["asymmetry"].is_below(EXACT / 2, 1) and len(live) >= 16
    if verdict.positive and not beyond_chance and len(live) <= 2 * MOST_CACHED:
        chance = chance_misfit(survey.correlations, seating.lattice, noise, rng)
        margin = Measure(math.sqrt(chance / (fit.misfit + 1e-12)), math.nan)
        verdict = judge_permutation(
            measures | {"margin over chance": margin}, seating.lattice, held_out, flipped=flipped
        )
    if verdict.positive and stability.min() < 1 and samples.n_features <= MOST_CACHED:
        # The verdict is in, so the held-out samples can help to settle doubtful features.
        everything = samples.covariance(range(len(samples.blocks)))[np.ix_(live, live)]
        z = channels.affinity(channels.correlation(everything), fit.signs)
        seating = replace(polish(z, seating, noise), lattice=seating.lattice)

    def per_feature(values: np.ndarray, missing: float) -> np.ndarray:
        result = np.full(samples.n_features, missing, values.dtype)
        result[live] = values
        return result

    deviations = survey.deviations[live]
    return PermutationLift(
        lattice=seating.lattice,
        verdict=verdict,
        profile=evidence.profile,
        runner_up=fit.rival,
        aside=survey.aside,
        sites=per_feature(seating.sites, -1),
        gains=per_feature(fit.signs * deviations / np.median(deviations), np.nan),
        stability=per_feature(stability, np.nan),
    )
