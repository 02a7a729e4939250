"""Placing the features on a lattice as they are, and turning that into a lift with a verdict.

Plain correlations settle a clean, shift-invariant signal in one pass. Anything else takes the path
of ``ChannelMap``: blended similarities, a search over assignments, and a verdict on the map itself.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from symlift._arrays.inference import doubt, thresholds, wording
from symlift._arrays.inference.assessment import PATCH, assess
from symlift._arrays.inference.changes import wiring_change
from symlift._arrays.moments import channels
from symlift._arrays.moments.screening import Survey
from symlift._arrays.moments.similarity import Blend, typical_link
from symlift._arrays.placement.graph import separate_arrays
from symlift._arrays.placement.record import Placement
from symlift._arrays.placement.relations import Relations, relate
from symlift._arrays.placement.search import place_freely
from symlift._core.verdict import Measure, Verdict
from symlift._domains.lattice import Lattice, Shape
from symlift._lifting.inference.decision import is_exact, judge_exact, judge_mapped, refusal
from symlift._lifting.inference.statistics import chance_misfit, weigh_permutation
from symlift._lifting.lattices.assignment import Seating
from symlift._lifting.lattices.reassignment import Candidate, reseat
from symlift._lifting.lattices.search import LatticeFit, facing_forward, place
from symlift._lifting.lifts import PermutationLift

_MOST_SEARCHED = 1024  # features that are assigned afresh; more keep their plain seating


@dataclass(frozen=True)
class Outcome:
    """A lift, and whether the features as they are have a layout, be it a lattice or not."""

    lift: PermutationLift
    mapped: bool


def permutation_lift(survey: Survey, rng: np.random.Generator) -> Outcome:
    """Place the live features as they are, and weigh the result."""
    samples, live = survey.samples, survey.live
    noise = samples.count(samples.training) ** -0.5
    fit = place(survey.correlations, survey.shape, noise, rng, spare=len(survey.aside))
    plain = _weighed(survey, live, fit, rng)
    exact = _exact_verdict(survey, fit, plain.verdict, rng)
    z = channels.affinity(survey.correlations, fit.signs)
    z /= typical_link(z)
    whole = len(live) > _MOST_SEARCHED or not separate_arrays(z, noise).any()
    del z
    if exact.positive and fit.flawless and whole:
        blend = replace(Blend.of(live, survey.view), factors=fit.signs)
        if (row := wiring_change(samples, blend)) is not None:
            return Outcome(plain.restated("none", wording.rewired(row)), True)
        return Outcome(replace(plain, verdict=exact), True)
    if len(live) < thresholds.LEAST_SITES:
        return Outcome(replace(plain, verdict=exact), False)
    if len(live) > _MOST_SEARCHED or (fit.flawless and len(live) > PATCH and whole):
        verdict = _judge_tile(survey, fit, plain.verdict, rng)
        return Outcome(
            replace(plain, verdict=verdict if verdict.positive or not exact.positive else exact),
            verdict.positive,
        )

    relations = relate(survey)
    if (row := wiring_change(samples, relations.blend)) is not None:
        return Outcome(plain.restated("none", wording.rewired(row)), True)
    free = place_freely(relations, None, {}, rng)
    free_verdict = assess(free, relations, rng).verdict
    found = None
    if (free_verdict.positive and not free.groups.any()) or (fit.misfit < 0.5 and whole):
        found = _searched(survey, relations, fit, free, rng)
        if found.verdict.positive:
            return Outcome(found, True)
    if exact.positive and whole and not (found and free_verdict.positive and fit.signs.min() > 0):
        return Outcome(replace(plain, verdict=exact), True)
    lift = found or replace(
        plain, verdict=judge_mapped(plain.verdict, free_verdict, plain.lattice, False, 0)
    )
    if free_verdict.positive:
        message = (
            "No lattice was found, but the features do have a map: they lie "
            f"{wording.where(free)}. Use ChannelMap, or the command symlift map."
        )
        lift = lift.restated("none", message)
    return Outcome(lift, free_verdict.positive)


def unrelated_lift(survey_shape: Shape | None, d: int, n_held_out: int) -> PermutationLift:
    """The features in the order given, since every order fits alike."""
    lattice = Lattice.open(survey_shape or (d,))
    return PermutationLift(
        lattice=lattice,
        verdict=Verdict("unidentifiable", wording.UNRELATED, {}, n_held_out),
        profile=np.full((lattice.ndim, max(lattice.shape) - 1), np.nan),
        runner_up=None,
        aside={},
        sites=np.arange(d),
        gains=np.ones(d),
        stability=np.zeros(d),
    )


def _weighed(
    survey: Survey, live: np.ndarray, fit: LatticeFit, rng: np.random.Generator
) -> PermutationLift:
    """The lift of a seating, with its evidence on shift invariance and no decision yet."""
    samples = survey.samples
    evidence, stability = weigh_permutation(survey, live, fit, rng)

    def per_feature(values: np.ndarray, missing: float) -> np.ndarray:
        result = np.full(samples.n_features, missing, values.dtype)
        result[live] = values
        return result

    deviations = survey.deviations[live]
    return PermutationLift(
        lattice=fit.seating.lattice,
        verdict=Verdict("none", "", evidence.measures, samples.count(samples.held_out)),
        profile=evidence.profile,
        runner_up=fit.rival,
        aside=survey.aside,
        sites=per_feature(fit.seating.sites, -1),
        gains=per_feature(fit.signs * deviations / np.median(deviations), np.nan),
        stability=per_feature(stability, np.nan),
    )


def _exact_verdict(
    survey: Survey, fit: LatticeFit, weighed: Verdict, rng: np.random.Generator
) -> Verdict:
    """Positive only for a signal whose correlations are shift invariant beyond chance."""
    samples, measures, lattice = survey.samples, dict(weighed.evidence), fit.seating.lattice
    asymmetry, d = measures["asymmetry"], len(survey.live)
    beyond_chance = asymmetry.is_below(thresholds.EXACT / 2, 1) and d >= 16
    if is_exact(asymmetry) and not beyond_chance and d <= 2 * _MOST_SEARCHED:
        noise = samples.count(samples.training) ** -0.5
        chance = chance_misfit(survey.correlations, lattice, noise, rng)
        measures["margin over chance"] = Measure(math.sqrt(chance / (fit.misfit + 1e-12)), math.nan)
    flipped = bool(np.any(fit.signs < 0))
    return judge_exact(replace(weighed, evidence=measures), lattice, len(samples.held_out), flipped)


def _judge_tile(
    survey: Survey, fit: LatticeFit, weighed: Verdict, rng: np.random.Generator
) -> Verdict:
    """Judge a large lattice's map on one tile, and its whole by the links that are confirmed."""
    lattice = fit.seating.lattice
    if weighed.evidence["neighbours confirmed"].value < thresholds.CONFIRMED:
        status, message = refusal(lattice, "many of its links do not join the most related pairs.")
        return replace(weighed, status=status, message=message)
    tiles = lattice.tiles(PATCH // 2)
    features = fit.seating.occupants[tiles[len(tiles) // 2]]
    features = np.sort(features[features >= 0])
    relations = relate(survey, survey.live[features])
    tile = Seating(Lattice.open(lattice.shape), fit.seating.sites[features])
    placement = Candidate.of(tile, relations.similarity).placement
    verdict = assess(placement, relations, rng).verdict
    return judge_mapped(weighed, verdict, lattice, bool(np.any(fit.signs < 0)), 0)


def _searched(
    survey: Survey,
    relations: Relations,
    plain: LatticeFit,
    free: Placement,
    rng: np.random.Generator,
) -> PermutationLift:
    """The seating that best fits the blended similarities, judged as a map."""
    kept = Seating(plain.seating.lattice, plain.seating.sites[np.isin(survey.live, relations.live)])
    best = reseat(relations, kept, plain.flawless, free, survey.shape, rng)
    seating, placement, risk = best.seating, best.placement, best.risk
    verdict = assess(placement, relations, rng).verdict
    reasons = doubt.margins(placement, relations, risk)[1] if verdict.positive else {}

    signs = np.sign(relations.blend.factors)
    rival = (
        plain.runner_up
        if seating.lattice == plain.seating.lattice
        else (plain.seating.lattice, plain.misfit)
    )
    fit = LatticeFit.of(
        relations.correlations(survey.samples.training), facing_forward(seating), signs, rival
    )
    lift = _weighed(survey, relations.live, fit, rng)
    stability = lift.stability.copy()
    doubtful = relations.live[list(reasons)] if verdict.positive else relations.live
    stability[doubtful] = np.minimum(lift.stability[doubtful], 0.5)
    verdict = judge_mapped(
        lift.verdict, verdict, seating.lattice, bool(signs.min() < 0), len(reasons)
    )
    return replace(lift, verdict=verdict, stability=stability, aside=relations.aside)
