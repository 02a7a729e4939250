"""Placing the features on a lattice as they are, and turning that into a lift with a verdict.

Plain correlations settle a clean, shift-invariant signal in one pass. Anything else takes the path
of ``ChannelMap``: similarities, a search over assignments, and a test of the map itself. Either way
``_judged`` gives the verdict.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from symlift._arrays.inference import doubt, thresholds, wording
from symlift._arrays.inference.assessment import assess
from symlift._arrays.inference.changes import wiring_change
from symlift._arrays.inference.rivals import weigh_rivals
from symlift._arrays.moments import channels
from symlift._arrays.moments.links import PATCH
from symlift._arrays.moments.screening import Screening
from symlift._arrays.moments.similarity import SimilarityMetric, typical_link
from symlift._arrays.placement.graph import separate_arrays
from symlift._arrays.placement.relations import Relations, relate
from symlift._arrays.placement.search import Placement, place_freely
from symlift._core.verdict import Measure, Verdict
from symlift._domains.lattice import Lattice, Shape
from symlift._lifting.inference.decision import confirm_by_invariance, is_exact, judge_permutation
from symlift._lifting.inference.statistics import chance_misfit, weigh_permutation
from symlift._lifting.lattices.assignment import LatticeAssignment
from symlift._lifting.lattices.reassignment import Candidate, reassign
from symlift._lifting.lattices.search import LatticeFit, facing_forward, place
from symlift._lifting.lifts import PermutationLift

_MOST_SEARCHED = 1024  # features that are assigned afresh; more keep their plain assignment


@dataclass(frozen=True)
class Outcome:
    """A lift, and whether the features as they are have a layout, be it a lattice or not."""

    lift: PermutationLift
    mapped: bool


def permutation_lift(screening: Screening, rng: np.random.Generator) -> Outcome:
    """Place the live features as they are, and weigh the result."""
    samples, live = screening.samples, screening.live
    noise = samples.count(samples.training) ** -0.5
    fit = place(screening.correlations, screening.shape, noise, rng, spare=len(screening.aside))
    weighed = _weighed(screening, live, fit, rng)
    plain = _judged(weighed, _confirm_invariance(screening, fit, weighed.verdict, rng))
    large = len(live) > _MOST_SEARCHED
    joined = large or _is_one_array(screening.correlations, fit.signs, noise)
    metric = replace(SimilarityMetric.of(live, screening.view), factors=fit.signs)

    if plain.verdict.positive and fit.flawless and joined:
        outcome = Outcome(plain, True)
    elif len(live) < thresholds.LEAST_SITES:
        outcome = Outcome(plain, False)
    elif large or (fit.flawless and len(live) > PATCH and joined):
        tiled = _judged(weighed, _confirm_tile(screening, fit, weighed.verdict, rng))
        outcome = Outcome(min(tiled, plain, key=_refused), tiled.verdict.positive)
    else:
        relations = relate(screening)
        metric = relations.metric
        outcome = _as_a_map(screening, relations, fit, weighed, plain if joined else None, rng)
    if (row := wiring_change(samples, metric)) is not None:
        return Outcome(weighed.restated("none", wording.rewired(row)), True)
    return outcome


def unrelated_lift(shape: Shape | None, d: int, n_held_out: int) -> PermutationLift:
    """The features in the order given, since every order fits alike."""
    lattice = Lattice.open(shape or (d,))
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
    screening: Screening, live: np.ndarray, fit: LatticeFit, rng: np.random.Generator
) -> PermutationLift:
    """The lift of an assignment, with its evidence on shift invariance and no decision yet."""
    samples = screening.samples
    evidence, stability = weigh_permutation(screening, live, fit, rng)

    def per_feature(values: np.ndarray, missing: float) -> np.ndarray:
        result = np.full(samples.n_features, missing, values.dtype)
        result[live] = values
        return result

    deviations = screening.deviations[live]
    return PermutationLift(
        lattice=fit.assignment.lattice,
        verdict=Verdict("none", "", evidence.measures, samples.count(samples.held_out)),
        profile=evidence.profile,
        runner_up=fit.rival,
        aside=screening.aside,
        sites=per_feature(fit.assignment.sites, -1),
        gains=per_feature(fit.signs * deviations / np.median(deviations), np.nan),
        stability=per_feature(stability, np.nan),
    )


def _judged(
    weighed: PermutationLift, confirmation: Verdict, n_doubtful: int = 0
) -> PermutationLift:
    flipped = bool(np.any(weighed.gains < 0))
    verdict = judge_permutation(weighed.verdict, confirmation, weighed.lattice, flipped, n_doubtful)
    return replace(weighed, verdict=verdict)


def _refused(lift: PermutationLift) -> bool:
    return not lift.verdict.positive


def _is_one_array(correlations: np.ndarray, signs: np.ndarray, noise: float) -> bool:
    z = channels.affinity(correlations, signs)
    return not separate_arrays(z / typical_link(z), noise).any()


def _as_a_map(
    screening: Screening,
    relations: Relations,
    fit: LatticeFit,
    weighed: PermutationLift,
    plain: PermutationLift | None,
    rng: np.random.Generator,
) -> Outcome:
    """Map the features freely, and assign them afresh if that, or the plain ``fit``, is promising.

    ``plain`` is the lift as shift invariance judged it, unless the features form separate arrays.
    """
    free = place_freely(relations, None, {}, rng)
    layout, found = assess(free, relations, rng).verdict, None
    if (layout.positive and not free.groups.any()) or (plain and fit.misfit < 0.5):
        found = _searched(screening, relations, fit, free, rng)
    if found and found.verdict.positive:
        return Outcome(found, True)
    # Shift invariance stands, unless the test of maps suits these features and refuses the lattice.
    overruled = found and layout.positive and fit.signs.min() > 0
    if plain and plain.verdict.positive and not overruled:
        return Outcome(plain, True)
    lift = found or _judged(weighed, layout)
    if layout.positive:
        message = (
            "No lattice was found, but the features do have a map: they lie "
            f"{wording.where(free)}. Use ChannelMap, or the command symlift map."
        )
        lift = lift.restated("none", message)
    return Outcome(lift, layout.positive)


def _confirm_invariance(
    screening: Screening, fit: LatticeFit, weighed: Verdict, rng: np.random.Generator
) -> Verdict:
    """Positive only for a signal whose correlations are shift invariant beyond chance."""
    samples, measures, lattice = screening.samples, dict(weighed.evidence), fit.assignment.lattice
    asymmetry, d = measures["asymmetry"], len(screening.live)
    beyond_chance = asymmetry.is_below(thresholds.EXACT / 2, 1) and d >= 16
    if is_exact(asymmetry) and not beyond_chance and d <= 2 * _MOST_SEARCHED:
        noise = samples.count(samples.training) ** -0.5
        chance = chance_misfit(screening.correlations, lattice, noise, rng)
        measures["margin over chance"] = Measure(math.sqrt(chance / (fit.misfit + 1e-12)), math.nan)
    return confirm_by_invariance(measures, lattice, len(samples.held_out))


def _confirm_tile(
    screening: Screening, fit: LatticeFit, weighed: Verdict, rng: np.random.Generator
) -> Verdict:
    """Judge a large lattice's map on one tile, and its whole by the links that are confirmed."""
    lattice = fit.assignment.lattice
    level = {"neighbours confirmed": thresholds.CONFIRMED}
    if weighed.evidence["neighbours confirmed"].value < thresholds.CONFIRMED:
        reason = "many of its links do not join the most related pairs."
        return Verdict("none", reason, thresholds=level)
    tiles = lattice.tiles(PATCH // 2)
    features = fit.assignment.occupants[tiles[len(tiles) // 2]]
    features = np.sort(features[features >= 0])
    relations = relate(screening, screening.live[features])
    tile = LatticeAssignment(Lattice.open(lattice.shape), fit.assignment.sites[features])
    placement = Candidate.of(tile, relations.similarity).placement
    verdict = assess(placement, relations, rng).verdict
    return replace(verdict, thresholds={**verdict.thresholds, **level})


def _searched(
    screening: Screening,
    relations: Relations,
    plain: LatticeFit,
    free: Placement,
    rng: np.random.Generator,
) -> PermutationLift:
    """The assignment that best fits the combined similarities, judged as a map."""
    kept = LatticeAssignment(
        plain.assignment.lattice, plain.assignment.sites[np.isin(screening.live, relations.live)]
    )
    best = reassign(relations, kept, plain.flawless, free, screening.shape, rng)
    assignment, placement, risk = best.assignment, best.placement, best.risk
    verdict = assess(placement, relations, rng).verdict
    reasons = {}
    if verdict.positive:
        displaced = weigh_rivals(placement, relations, {}).displaced
        reasons = doubt.margins(placement, relations, risk, displaced)[1]

    signs = np.sign(relations.metric.factors)
    rival = (
        plain.runner_up
        if assignment.lattice == plain.assignment.lattice
        else (plain.assignment.lattice, plain.misfit)
    )
    fit = LatticeFit.of(
        relations.correlations(screening.samples.training), facing_forward(assignment), signs, rival
    )
    lift = _weighed(screening, relations.live, fit, rng)
    stability = lift.stability.copy()
    doubtful = relations.live[list(reasons)] if verdict.positive else relations.live
    stability[doubtful] = np.minimum(lift.stability[doubtful], 0.5)
    return _judged(replace(lift, stability=stability, aside=relations.aside), verdict, len(reasons))
