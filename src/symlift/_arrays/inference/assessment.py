"""Judging a map that a search found, on held-out rows, whatever its signal does."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from symlift._arrays.inference import thresholds
from symlift._arrays.moments.links import PATCH, patch, spanning_tree
from symlift._arrays.moments.similarity import (
    expected_similarity,
    field_correlations,
    jackknife_error,
    map_fit,
    partial_correlations,
)
from symlift._arrays.moments.surrogates import SURROGATES, nested_clusters
from symlift._arrays.placement.assignment import Assignment
from symlift._arrays.placement.embedding import Neighbourhoods
from symlift._arrays.placement.relations import Relations
from symlift._arrays.placement.search import Placement
from symlift._core.verdict import Measure, Status, Verdict
from symlift._domains.geometry import PLANE, Domain, domain_of, neighbours

_UNSTEADY = (
    "the similarities between channels differ too much from one stretch of rows to the next. "
    "More rows may help."
)


@dataclass(frozen=True)
class Assessment:
    """The verdict on a map, and which of its units lie in an array that was confirmed.

    A positive verdict's message is empty, for the caller to say what was found.
    """

    verdict: Verdict
    confirmed: np.ndarray


def assess(
    placement: Placement,
    relations: Relations,
    rng: np.random.Generator,
    sites_given: bool = False,
) -> Assessment:
    """Judge each separate array. The map stands if those that are confirmed hold most channels.

    With ``sites_given``, the user vouches that the array is a sheet or volume and not a tree.
    """
    groups = placement.groups
    if placement.fixed:  # arrays too small to judge alone, such as tetrodes, are judged together
        small = np.bincount(groups)[groups] < thresholds.LEAST_SITES
        groups = np.unique(np.where(small, -1, groups), return_inverse=True)[1]
    sizes, verdicts = np.bincount(groups), []
    confirmed, refused = np.zeros(len(groups), bool), 0
    for group in np.argsort(-sizes, kind="stable"):
        units = np.flatnonzero(groups == group)
        if len(units) > PATCH:
            centre = int(rng.integers(len(units)))
            units = units[patch(relations.take(units).similarity, centre, PATCH)]
        part = placement.take(units)
        if part.fixed and len(sizes) > 1:
            part = replace(part, domain=domain_of(part.points))
        verdicts.append(_judge(part, relations.take(units), rng, sites_given))
        confirmed[groups == group] = verdicts[-1].positive
        refused += sizes[group] * (not verdicts[-1].positive)
        if refused >= len(confirmed) / 2:
            return Assessment(next(v for v in verdicts if not v.positive), confirmed & False)
    return Assessment(next(v for v in verdicts if v.positive), confirmed)


def distance_asymmetry(placement: Placement, relations: Relations) -> Measure:
    """How far held-out correlations depend on more than distance, within the largest array."""
    units = np.flatnonzero(placement.groups == np.bincount(placement.groups).argmax())
    units = units[
        np.sort(np.argsort(cdist(placement.points[units[:1]], placement.points[units])[0])[:PATCH])
    ]
    part, points = relations.take(units), placement.points[units]
    upper, blocks = np.triu_indices(len(units), 1), relations.samples.held_out
    distances = np.log(cdist(points, points)[upper] + 1e-12)
    design = np.polynomial.legendre.legvander(distances - distances.mean(), min(5, len(units) // 3))
    halves = np.transpose([part.correlations(blocks[k::2])[upper] for k in (0, 1)]).astype(float)
    residual = halves - design @ np.linalg.lstsq(design, halves)[0]
    total = np.prod(halves - halves.mean(axis=0), axis=1).sum()
    share = residual.prod(axis=1).sum() / total if total > 0 else 1
    return Measure(float(np.sqrt(np.clip(share, 0, 1))), np.nan)


def _judge(
    placement: Placement,
    relations: Relations,
    rng: np.random.Generator,
    sites_given: bool,
) -> Verdict:
    samples, d = relations.samples, len(placement.sites)
    evidence: dict[str, Measure] = {}
    levels: dict[str, float] = {}

    def verdict(status: Status, reason: str) -> Verdict:
        return Verdict(status, reason, evidence, samples.count(samples.held_out), levels)

    def fails(name: str, measure: Measure, level: float) -> bool:
        evidence[name], levels[name] = measure, level
        return not measure.value > level

    if len(samples.held_out) < thresholds.LEAST_BLOCKS:
        return verdict("unidentifiable", "too few rows could be held out. Gather 100 or more.")
    if d < thresholds.LEAST_SITES:
        reason = f"fewer than {thresholds.LEAST_SITES} related sites fit some map by chance."
        return verdict("unidentifiable", reason)

    held_out = relations.metric.resampled(samples, samples.held_out)
    expected = _expected(placement.points, placement)
    fit = map_fit(held_out.similarity, expected)
    error = float(jackknife_error([map_fit(each, expected) for each in held_out.left_out]))
    training = relations.metric.measure(samples, samples.training)
    # If the held-out rows hardly resemble the others, no map could have predicted them.
    noisy = map_fit(held_out.similarity, training) < 0.5
    if fails("map fit", Measure(fit, error), thresholds.SIGMAS * error):
        reason = "neighbours on the best map are not reliably more alike than other pairs."
        return verdict("unidentifiable", _UNSTEADY) if noisy else verdict("none", reason)

    if placement.domain.dimension > 1 and not placement.fixed:
        clusters = map_fit(held_out.similarity, nested_clusters(training))
        ahead = Measure(float(np.arctanh(fit) - np.arctanh(clusters)), np.nan)
        if fails("lead over clusters", ahead, thresholds.CLUSTERS):
            return verdict("none", "nested clusters describe the channels as well as a map does.")

    metric = relations.metric
    seen = [
        metric.correlations(each) for each in metric.covariances(samples, samples.training).values()
    ]
    unseen = [metric.correlations(each) for each in held_out.covariances.values()]
    least, lead = thresholds.lead_over_chance(d), np.inf
    repeats = int(np.clip(150 // d, 1, 12))

    def ahead_of(fits: list[float]) -> float:
        return float(np.arctanh(fit) - np.arctanh(fits).mean())

    for model in SURROGATES:
        fits: list[float] = []
        # A lead close to its level gets four times as many surrogates, which halves its noise.
        while len(fits) < repeats * (4 if fits and abs(ahead_of(fits) - least) < least / 4 else 1):
            scramble = model(d, rng)
            points = _map(metric.combine(map(scramble, seen)), placement, rng)
            fits.append(
                map_fit(metric.combine(map(scramble, unseen)), _expected(points, placement))
            )
        lead = min(lead, ahead_of(fits))
        if fails("lead over chance", Measure(float(lead), error / (1 - fit**2)), least):
            reason = "surrogates for these data that have no layout fit a map about as well."
            return verdict("unidentifiable", _UNSTEADY) if noisy else verdict("none", reason)

    if not sites_given and _should_close_loops(placement, expected):
        weighted = zip(metric.weights.values(), unseen, strict=True)
        direct = sum(weight * partial_correlations(each, 0.01) for weight, each in weighted)
        loops = _loops(np.asarray(direct), training, placement.points, placement.domain)
        if fails("loops", Measure(loops, np.nan), thresholds.LOOPS):
            return verdict("none", "the channels are related like the branches of a tree.")
    if placement.fixed:
        free = Neighbourhoods(training, relations.floor)
        share = fit / _best_free_fit(free, held_out.similarity, placement.domain)
        if fails("fit against a free map", Measure(share, np.nan), thresholds.AGAINST_FREE):
            return verdict(
                "none", "the channels fit a map of their own clearly better than these sites."
            )
    return verdict("approximate", "")


def _best_free_fit(training: Neighbourhoods, held_out: np.ndarray, domain: Domain) -> float:
    """In this domain or, at a discount, in a plane: any sheet can be strung along a line."""
    worth = {domain: 1.0} | ({PLANE: thresholds.ROOMIER} if domain.dimension == 1 else {})
    fits = (
        share * map_fit(held_out, expected_similarity(training.embed(each, steps=60).points))
        for each, share in worth.items()
    )
    return max(*fits, 1e-3)


def _map(similarity: np.ndarray, like: Placement, rng: np.random.Generator) -> np.ndarray:
    """Positions for a surrogate, with as much freedom as the real channels had."""
    neighbourhoods = Neighbourhoods(similarity)
    if not like.fixed:
        return neighbourhoods.embed(like.domain, steps=30).points
    return like.points[Assignment(similarity, like.points).sketch(neighbourhoods, rng)]


def _expected(points: np.ndarray, placement: Placement) -> np.ndarray:
    """Along a free line or ring only the order counts, or clusters would pass for a map."""
    if not placement.fixed and placement.domain.dimension == 1:
        closed = placement.domain.closed
        along = np.arctan2(*points.T) if closed else points[:, np.ptp(points, axis=0).argmax()]
        ranks = np.argsort(np.argsort(along))[:, None] * 2 * np.pi / len(points)
        points = np.c_[np.cos(ranks), np.sin(ranks)] if closed else ranks
    return expected_similarity(points)


def _should_close_loops(placement: Placement, expected: np.ndarray) -> bool:
    """A sheet or volume does, unless its known sites lie along a bent or branching line."""
    if placement.domain.dimension == 1 or not placement.fixed:
        return placement.domain.dimension > 1
    direct = partial_correlations(field_correlations(placement.points), 0.01)
    return _loops(direct, expected, placement.points, placement.domain) > 2 * thresholds.LOOPS


def _loops(direct: np.ndarray, training: np.ndarray, points: np.ndarray, domain: Domain) -> float:
    """Partial correlation between the map's neighbours off the spanning tree, over that on it."""
    tree, linked = np.zeros((2, *direct.shape), bool)
    tree[spanning_tree(training)] = True
    linked[np.arange(len(points))[:, None], neighbours(points, 2 * domain.dimension)[1]] = True
    others = linked & linked.T & ~(tree | tree.T)
    return float(direct[others].mean() / direct[tree].mean()) if others.any() else 0.0
