"""Which channels might be somewhere else, judged on held-out rows.

Each place is compared with other places, while the rest of the map stays. The scale of that
comparison is the channel's own misfit, which holds what is systematic as well as sampling noise.
Resampling alone would leave a systematic mistake looking certain.
"""

from collections.abc import Collection

import numpy as np
from scipy.spatial.distance import cdist

from symlift._arrays.inference.thresholds import DOUBT, GAP_RISK
from symlift._arrays.moments.channels import affinity, correlation
from symlift._arrays.moments.similarity import RIDGE, expected_similarity
from symlift._arrays.placement.assignment import swap_gains
from symlift._arrays.placement.free import STATIONARY, fit_kernel
from symlift._arrays.placement.orientation import anchored, fixes_orientation
from symlift._arrays.placement.relations import Relations
from symlift._arrays.placement.search import Placement
from symlift._arrays.placement.symmetries import symmetries
from symlift._domains.geometry import Domain, spacing

NOISY = "is much noisier than the others"
BESIDE_NOISE = "may be on the other side of a very noisy channel"
ELSEWHERE = "fits a distant place almost as well"
EXCHANGE = "fits as well if exchanged with a neighbour"
RIVAL = "is elsewhere on another map that fits as well"
UNCONFIRMED = "lies in an array whose map was not confirmed"
LOOSE = "lies in a separate array, which could be turned, or exchanged with another"
GAP = "may be on the other side of an empty site"

_DISTANT = 1.5  # spacings
_MOST_AT_ONCE = 1024  # channels; comparing all their places takes cubic time


def margins(
    placement: Placement, relations: Relations, risk: np.ndarray, displaced: np.ndarray
) -> tuple[np.ndarray, dict[int, str]]:
    """Each unit's log odds against its best distant place, and the reasons for doubt.

    ``risk`` is each unit's probability of being on the wrong side of an empty site, and
    ``displaced`` marks those that a rival map puts elsewhere.
    """
    d, points = len(placement.sites), placement.points
    leads, reasons = (
        np.full(d, np.inf),
        dict.fromkeys(np.flatnonzero(risk > GAP_RISK).tolist(), GAP),
    )
    # Free positions in separate arrays are not comparable.
    labels = np.zeros(d, int) if placement.fixed else placement.groups
    for label in np.unique(labels):
        for core, units in _tiles(points, np.flatnonzero(labels == label)):
            if len(units) < 4:
                continue
            lead, why = _compare(points[units], relations.take(units), placement)
            leads[units[core]] = lead[core]
            reasons |= {int(units[k]): reason for k, reason in why.items() if core[k]}
    for unit in _beside_noise(relations) if placement.fixed else ():
        reasons.setdefault(unit, BESIDE_NOISE)
    for unit in np.flatnonzero(displaced).tolist():
        reasons.setdefault(unit, RIVAL)
    return leads, reasons | dict.fromkeys(np.flatnonzero(relations.noisy).tolist(), NOISY)


def oriented(placement: Placement, anchors: Collection[int]) -> np.ndarray:
    """For each separate array, whether the units of known position leave it no way to turn."""
    known, groups = np.isin(np.arange(len(placement.sites)), list(anchors)), placement.groups
    domain, result = placement.domain, np.zeros(groups.max() + 1, bool)
    for group in np.flatnonzero(np.bincount(groups, known) > 1):
        points, held = placement.points[groups == group], known[groups == group]
        if not placement.fixed:
            result[group] = fixes_orientation(points[held], domain.dimension, domain.closed)
            continue
        held = np.flatnonzero(held) if groups.any() else placement.sites[held]
        turns = symmetries(points if groups.any() else placement.positions)[1:]
        result[group] = not any(np.array_equal(turn[held], held) for turn in turns)
    return result


def loose(placement: Placement, settled: np.ndarray) -> dict[int, str]:
    """Separate arrays on known sites turn independently, unless they are ``settled``.

    One that holds most of the channels is the frame for the others, as a single array would be.
    """
    minor = np.bincount(placement.groups) <= len(placement.groups) / 2
    free = minor & ~settled & placement.fixed
    return dict.fromkeys(np.flatnonzero(free[placement.groups]).tolist(), LOOSE)


def _beside_noise(relations: Relations) -> list[int]:
    """The units that are, within two standard errors, as like an interpolated channel as any is."""
    metric, samples, units = relations.metric, relations.samples, []
    if metric.interpolated:
        blocks = range(len(samples.blocks))
        plain = correlation(samples.covariance(blocks, columns=metric.columns))
        for row in plain[np.isin(metric.columns, [trio[0] for trio in metric.interpolated])]:
            best = row.argmax()
            error = np.sqrt(2 * np.maximum(1 - plain[best], 0) / samples.count(blocks))
            units += metric.units[row >= row[best] - 2 * error].tolist()
    return units


def _compare(
    points: np.ndarray, relations: Relations, placement: Placement
) -> tuple[np.ndarray, dict[int, str]]:
    similarity, expected = relations.held_out, expected_similarity(points)
    profiles = similarity / (np.linalg.norm(similarity, axis=1, keepdims=True) + 1e-9)

    # Move each channel alone to each other's place. The link between those two counts for neither.
    pull = profiles @ expected
    sizes = np.sqrt(np.maximum(np.sum(expected**2, axis=1) - expected**2, 1e-9))
    leads = (pull.diagonal()[:, None] - profiles * expected) / sizes.T - pull / sizes
    unlike = np.maximum(1 - expected @ expected / (sizes * sizes.T), 1e-3)
    local = spacing(points)
    distant = cdist(points, points) > _DISTANT * np.maximum(local[:, None], local)
    odds = _log_odds(leads, unlike, distant)
    # Similarities are blind to differences below the ridge. There, plain correlations decide.
    plain = relations.correlations(relations.samples.held_out)
    if placement.fixed and (alike := plain > 1 - RIDGE).any():
        refuted = swap_gains(affinity(plain, np.ones(len(plain))), expected) < 0
        odds = np.where(alike & refuted, np.maximum(odds, DOUBT), odds)
    if placement.fixed and len(placement.positions) - len(placement.sites) <= len(relations.aside):
        odds = odds + odds.T  # with every site taken, a channel moves only if another makes way
    least = np.min(odds, axis=1, where=distant, initial=np.inf)
    if not placement.fixed and least.min() < DOUBT:
        least[_stays(points, relations, placement.domain) & (least < DOUBT)] = DOUBT

    reasons = {}
    if placement.fixed:
        # A noisy channel must beat its neighbours' places by half of what a clean one would.
        ideal = swap_gains(expected, expected)
        noisy = relations.noisy[:, None] | relations.noisy
        wavering = swap_gains(similarity, expected) > 1e-3 + 0.5 * ideal * (noisy & ~distant)
        np.fill_diagonal(wavering, False)
        reasons = dict.fromkeys(np.flatnonzero(wavering.any(axis=1)).tolist(), EXCHANGE)
    return least, reasons | dict.fromkeys(np.flatnonzero(least < DOUBT).tolist(), ELSEWHERE)


def _stays(points: np.ndarray, relations: Relations, domain: Domain) -> np.ndarray:
    """Where correlations depend on distance alone, whether a fresh fit to them agrees.

    Such a fit can resolve channels that are too crowded for their similarities to tell apart.
    """
    correlations = relations.correlations(relations.samples.held_out)
    again, misfit = fit_kernel(correlations, points, domain)
    again = anchored(again, domain, np.arange(len(points)), points)
    near = np.linalg.norm(again - points, axis=1) < 0.5 * spacing(points)
    return near & (misfit < STATIONARY)


def _log_odds(leads: np.ndarray, unlike: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """How much likelier each lead is if the channel is at its own place than at the other.

    Pairs of places that are about as ``unlike`` show the usual lead and its scatter. At the other
    place, the lead would be minus the usual one. The scatter has heavy tails, as on real arrays.
    """
    odds, bins = np.zeros_like(leads), np.floor(2 * np.log2(unlike / 1.2)).clip(-7, -1)
    shares = leads / np.sqrt(unlike)
    for level in np.unique(bins[counted]):
        inside, alike = bins == level, shares[counted & (bins == level)]
        if len(alike) < 12:
            alike = shares[counted & (bins <= level + 2)]
        usual = np.median(alike)
        scatter = max(1.48 * np.median(np.abs(alike - usual)), 0.1 * abs(usual), 1e-6)
        right, wrong = (((shares[inside] - s * abs(usual)) / scatter) ** 2 for s in (1, -1))
        odds[inside] = 3 * np.log((5 + wrong) / (5 + right))
    return odds


def _tiles(points: np.ndarray, units: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Cut a large array into cores, each with a rim. Gives a mask of the core, and the units."""
    if len(units) <= _MOST_AT_ONCE:
        return [(np.ones(len(units), bool), units)]
    cores, tiles = [units], []
    while len(cores[0]) > _MOST_AT_ONCE // 2:
        axes = [np.ptp(points[core], axis=0).argmax() for core in cores]
        ordered = [core[np.argsort(points[core, a])] for core, a in zip(cores, axes, strict=True)]
        cores = [half for core in ordered for half in np.array_split(core, 2)]
    for core in cores:
        reach = cdist(points[units], points[core]).min(axis=1)
        around = np.sort(units[np.argsort(reach)[: 3 * len(core) // 2]])
        tiles.append((np.isin(around, core), around))
    return tiles
