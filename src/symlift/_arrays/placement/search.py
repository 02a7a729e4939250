"""From relations between channels to their places: on known sites, or free."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from symlift._arrays.moments.links import PATCH, patch
from symlift._arrays.moments.similarity import expected_similarity, is_broad, map_fit
from symlift._arrays.moments.surrogates import factors
from symlift._arrays.moments.views import FINEST, LEVELS, SHARPEST
from symlift._arrays.placement import gaps
from symlift._arrays.placement.assignment import Assignment
from symlift._arrays.placement.colocation import gather_sites, number_bands
from symlift._arrays.placement.embedding import Embedding, Neighbourhoods
from symlift._arrays.placement.free import free_positions
from symlift._arrays.placement.graph import arrays_on_sites, separate_arrays
from symlift._arrays.placement.orientation import anchored, side_by_side, upright
from symlift._arrays.placement.overlay import congruent
from symlift._arrays.placement.relations import Relations, views
from symlift._domains.geometry import FLAT, LINE, Domain, domain_of, principal_axes

_PROMISE = 0.2  # half of the least lead over chance that a confirmed map must have


@dataclass(frozen=True)
class Placement:
    """Unit i, a channel or the mean of the channels of one site, is at ``positions[sites[i]]``.

    ``groups`` labels separate arrays. The positions are ``fixed`` if they were given, and not
    fitted. ``rivals`` are other choices of ``sites`` that the search ended at.
    """

    domain: Domain
    positions: np.ndarray
    sites: np.ndarray
    groups: np.ndarray
    fixed: bool
    rivals: list[np.ndarray] = field(default_factory=list)

    @property
    def points(self) -> np.ndarray:
        return self.positions[self.sites]

    def take(self, units: np.ndarray) -> Self:
        return replace(self, sites=self.sites[units], groups=self.groups[units], rivals=[])


def in_sites(
    relations: Relations, size: int, rng: np.random.Generator
) -> tuple[Relations, np.ndarray]:
    """The relations between sites of ``size`` channels, and each channel's number in its site."""
    if size == 1:
        return relations, np.zeros(len(relations.live), int)
    samples = relations.samples
    metric = replace(relations.metric, factors=np.sign(relations.metric.factors))
    units = gather_sites(
        replace(relations, metric=metric).correlations(samples.training), size, rng
    )
    metric = replace(metric, units=units)
    pooled = replace(relations, metric=metric, similarity=metric.measure(samples, samples.training))
    return pooled, number_bands(relations.similarity, units, size)


def place_freely(
    relations: Relations,
    domain: Domain | None,
    known: Mapping[int, np.ndarray],
    rng: np.random.Generator,
) -> Placement:
    """Embed each separate array. ``known`` gives the positions of some units."""
    groups = separate_arrays(relations.similarity, relations.noise)
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    parts = [relations.take(units) for units in members]
    found = [_embedded(part, domain) for part in parts]
    domains = {each.domain for each in found}
    width = max(*(each.n_coordinates for each in domains), *map(len, known.values()), 1)
    common = domains.pop() if len(domains) == 1 else FLAT[width]
    width = common.n_coordinates if common.closed and width == common.n_coordinates else width

    posed = []
    for each in found:
        space = each.domain if common.closed else FLAT[each.domain.n_coordinates]
        points = upright(each.points, space, rng)
        posed.append(np.pad(points, [(0, 0), (width - points.shape[1], 0)]))
    positions = np.empty((len(groups), width))
    for units, points in zip(members, posed if common.closed else side_by_side(posed), strict=True):
        if anchors := [k for k, unit in enumerate(units) if unit in known]:
            targets = np.array([known[unit] for unit in units[anchors]])
            targets = np.pad(targets, [(0, 0), (0, width - targets.shape[1])])
            points = anchored(points, common, np.array(anchors), targets)
        positions[units] = points
    return Placement(common, positions, np.arange(len(groups)), groups, fixed=False)


def place_on_sites(
    relations: Relations,
    sites: np.ndarray,
    pins: dict[int, int],
    rng: np.random.Generator,
    starts: list[np.ndarray] | None = None,
) -> tuple[Placement, np.ndarray]:
    """Assign the units to ``sites``. Also gives each one's risk of being across a gap."""
    d, domain = len(relations.similarity), domain_of(sites)
    assignment = Assignment(relations.similarity, sites, pins)
    if not _is_promising(relations, domain, rng.spawn(1)[0]):
        quick = assignment.ranked(
            [assignment.sketch(relations.neighbourhoods(), rng), *(starts or [])]
        )
        return Placement(domain, sites, quick[0], np.zeros(d, int), fixed=True), np.zeros(d)
    found = assignment.search(relations.neighbourhoods(), rng, starts or [])
    # A map that is nearly right shows which views, and which field, should settle the rest.
    similarity = relations.fitted_to(
        assignment.expected[np.ix_(found[0], found[0])], relations.samples.training
    )
    broad = d == len(sites) and is_broad(similarity, sites[found[0]])
    assignment = Assignment(similarity, sites, pins, broad)
    best, *rivals = assignment.ranked([*map(assignment.polish, found[:4]), *found])
    groups, risk = arrays_on_sites(relations.similarity, relations.noise, sites[best]), np.zeros(d)
    if domain == LINE and gaps.LEAST_CHANNELS <= d < len(sites) and not groups.any():
        along = principal_axes(sites)[:, 0]
        by_position, order = np.argsort(along), np.argsort(along[best])
        ranks, risk[order] = leave_gaps(relations, order, len(sites))
        spread = by_position[ranks][np.argsort(order)]
        if all(spread[unit] == site for unit, site in pins.items()):
            best, rivals = spread, []
    elif d < len(sites) and domain.dimension > 1 and not pins and not groups.any():
        # Similarities bridge an empty site. True distances, if the signal gives them, do not.
        space = FLAT[min(principal_axes(sites).shape[1], 3)]
        if (exact := congruent(_embedded(relations, space).points, sites, rng)) is not None:
            best, rivals = exact, []
    return Placement(domain, sites, best, groups, fixed=True, rivals=rivals), risk


def _embedded(relations: Relations, domain: Domain | None) -> Embedding:
    correlations = partial(relations.correlations, relations.samples.training)
    return free_positions(relations.neighbourhoods(), correlations, domain)


def leave_gaps(relations: Relations, order: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The sites, among ``size`` along a line, of units in this order, and the risk of each."""
    samples, metric = relations.samples, relations.metric
    # The fastest changes hold the most independent rows, unless they are mostly sensor noise.
    for view in (SHARPEST, LEVELS) if FINEST in views(samples) else (LEVELS,):
        correlations = metric.correlations(
            samples.covariance(samples.training, view, metric.columns)
        )
        correlations = correlations[np.ix_(order, order)]
        if np.median(correlations.diagonal(1)) > 0.5:
            break
    return gaps.find_gaps(correlations + np.eye(len(order)), size - len(order))


def _is_promising(relations: Relations, domain: Domain, rng: np.random.Generator) -> bool:
    """Whether, on training rows, a quick free map leads chance by enough to repay a long search."""
    if len(similarity := relations.similarity) <= 4:  # too few to draw a surrogate from
        return True
    units = patch(similarity, int(similarity.max(axis=1).argmax()), PATCH)
    similarity = similarity[np.ix_(units, units)]
    fits = [
        map_fit(each, expected_similarity(Neighbourhoods(each).embed(domain, steps=30).points))
        for each in (similarity, factors(len(units), rng)(similarity))
    ]
    return bool(np.arctanh(fits[0]) - np.arctanh(fits[1]) > _PROMISE)
