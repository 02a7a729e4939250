"""The whole job of mapping a recording: screen, relate, place, judge, and put it into words."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from symlift._arrays.fitted_map import Map
from symlift._arrays.inference import doubt, thresholds, wording
from symlift._arrays.inference.assessment import assess, distance_asymmetry
from symlift._arrays.inference.changes import wiring_change
from symlift._arrays.inference.rivals import Rivals, weigh_rivals
from symlift._arrays.moments.channels import Aside
from symlift._arrays.moments.screening import Screening
from symlift._arrays.moments.similarity import SimilarityMetric
from symlift._arrays.placement.relations import Relations, relate
from symlift._arrays.placement.search import Placement, in_sites, place_freely, place_on_sites
from symlift._core.errors import InputError
from symlift._core.verdict import Verdict
from symlift._domains.geometry import LINE, Domain, domain_of

FEW_CHANNELS = 1024  # up to here, the matrices are too small to gain from threads


@dataclass(frozen=True)
class _Judgement:
    """The verdict, and by unit the reasons for doubt, the margins, and the sites on each image."""

    verdict: Verdict
    reasons: dict[int, str]
    margins: np.ndarray
    images: dict[str, np.ndarray]

    @classmethod
    def refusal(cls, verdict: Verdict, n_units: int) -> Self:
        return cls(verdict, dict.fromkeys(range(n_units), doubt.UNCONFIRMED), np.zeros(n_units), {})


def map_channels(
    screening: Screening,
    sites: np.ndarray | None,
    domain: Domain | None,
    size: int,
    known: Mapping[int, np.ndarray],
    rng: np.random.Generator,
) -> Map:
    """Map the channels, ``size`` to a site. ``known`` gives the positions of some of them."""
    samples, screening = screening.samples, screening.fallback()
    _require_room(len(screening.live), sites, size)
    if not (screening.related or screening.slow):
        return _arbitrary(screening, sites, domain, size)
    channels = relate(screening)
    relations, bands = in_sites(channels, size, rng)
    unit_of = dict(zip(samples.order[relations.live].tolist(), relations.metric.units, strict=True))
    anchors = {int(unit_of[channel]): at for channel, at in known.items() if channel in unit_of}
    if sites is None:
        placement = place_freely(relations, domain, anchors, rng)
        judged = _judge(placement, relations, np.zeros(len(placement.sites)), anchors, rng)
        return _by_channel(channels, relations, placement, judged, bands, domain)

    # Like the order of the channels, that of the sites must not steer the search.
    rows = np.lexsort(sites.T)
    pins = {u: int(np.linalg.norm(sites[rows] - at, axis=1).argmin()) for u, at in anchors.items()}
    placement, risk = place_on_sites(relations, sites[rows], pins, rng)
    judged = _judge(placement, relations, risk, anchors, rng)
    judged = replace(judged, images={name: rows[each] for name, each in judged.images.items()})
    placement = replace(placement, positions=sites, sites=rows[placement.sites])
    return _by_channel(channels, relations, placement, judged, bands, domain)


def _judge(
    placement: Placement,
    relations: Relations,
    risk: np.ndarray,
    anchors: Collection[int],
    rng: np.random.Generator,
) -> _Judgement:
    assessment = assess(placement, relations, rng, sites_given=placement.fixed)
    verdict, d = assessment.verdict, len(placement.sites)
    if (row := wiring_change(relations.samples, relations.metric)) is not None:
        return _Judgement.refusal(replace(verdict, status="none", message=wording.rewired(row)), d)
    if not verdict.positive:
        return _Judgement.refusal(replace(verdict, message=wording.no_map(verdict)), d)

    rivals, settled = Rivals(np.zeros(d, bool), {}), doubt.oriented(placement, anchors)
    if placement.fixed and not placement.groups.any():
        rivals = weigh_rivals(placement, relations, {u: placement.sites[u] for u in anchors})
        settled[:] = not rivals.images
    margins, reasons = doubt.margins(placement, relations, risk, rivals.displaced)
    reasons |= doubt.loose(placement, settled)
    reasons |= dict.fromkeys(np.flatnonzero(~assessment.confirmed).tolist(), doubt.UNCONFIRMED)
    reasons = {unit: why for unit, why in reasons.items() if unit not in anchors}
    freedom = wording.freedom(placement, list(rivals.images), bool(settled.all()), bool(anchors))
    verdict = _described(verdict, placement, relations, len(reasons), freedom)
    return _Judgement(verdict, reasons, margins, rivals.images)


def _require_room(n_channels: int, sites: np.ndarray | None, size: int) -> None:
    if sites is not None and len(sites) * size < n_channels:
        each = f" at {size} channels a site" * (size > 1)
        raise InputError(
            f"{len(sites)} positions are too few for {n_channels} live channels{each}. List every "
            "site, or drop the columns that are not part of the array."
        )
    if n_channels < 2 * size:
        raise InputError(f"{n_channels} live channels make fewer than 2 sites of {size}.")


def _described(
    verdict: Verdict,
    placement: Placement,
    relations: Relations,
    n_doubtful: int,
    freedom: str,
) -> Verdict:
    """Say what a confirmed map is, how far it can be trusted, and what it leaves free."""
    asymmetry, d = distance_asymmetry(placement, relations), len(placement.sites)
    verdict = replace(
        verdict,
        evidence={**verdict.evidence, "asymmetry": asymmetry},
        thresholds={**verdict.thresholds, "asymmetry": 2 * thresholds.EXACT},
    )
    if n_doubtful > thresholds.MOST_DOUBTFUL * d:
        return replace(
            verdict, status="unidentifiable", message=wording.too_doubtful(n_doubtful, placement)
        )
    uniform = asymmetry.value < 2 * thresholds.EXACT
    message = wording.found_map(placement, uniform, n_doubtful) + freedom
    return replace(
        verdict, status="found" if uniform and not n_doubtful else "approximate", message=message
    )


def _arbitrary(
    screening: Screening, sites: np.ndarray | None, domain: Domain | None, size: int
) -> Map:
    """For unrelated channels, which fit every map alike."""
    samples, d = screening.samples, len(screening.live)
    channels = Relations(
        samples,
        SimilarityMetric.of(screening.live, screening.view),
        screening.correlations,
        1,
        screening.aside,
    )
    units, bands = np.divmod(np.arange(d), size)
    count, space = units[-1] + 1, domain or LINE
    if sites is None:
        steps = np.arange(count)[:, None] * (2 * np.pi / count if space.closed else 1.0)
        points = np.c_[np.cos(steps), np.sin(steps)] if space.closed else steps
        points = np.pad(points, [(0, 0), (0, space.n_coordinates - points.shape[1])])
    else:
        space, points = domain_of(sites), sites
    placement = Placement(space, points, np.arange(count), np.zeros(count, int), sites is not None)
    verdict = Verdict("unidentifiable", wording.UNRELATED, {}, samples.count(samples.held_out))
    relations = replace(channels, metric=replace(channels.metric, units=units))
    return _by_channel(
        channels, relations, placement, _Judgement.refusal(verdict, count), bands, domain
    )


def _by_channel(
    channels: Relations,
    relations: Relations,
    placement: Placement,
    judged: _Judgement,
    bands: np.ndarray,
    domain: Domain | None,
) -> Map:
    """The map of the units, as a row for each column of the recording."""
    samples, units, reasons = relations.samples, relations.metric.units, judged.reasons
    d, columns = samples.n_features, samples.order.tolist()
    live = samples.order[relations.live]

    def spread(values: np.ndarray, missing: float) -> np.ndarray:
        result = np.full((d, *values.shape[1:]), missing, values.dtype)
        result[live] = values
        return result

    doubts: Aside = {
        int(c): (reasons[u], None) for c, u in zip(live, units, strict=True) if u in reasons
    }
    for feature, (reason, twin) in relations.aside.items():
        doubts[columns[feature]] = reason, None if twin is None else columns[twin]
    similarity = np.zeros((d, d), np.float16)
    similarity[np.ix_(live, live)] = channels.similarity
    return Map(
        domain=(domain or placement.domain) if placement.fixed else placement.domain,
        verdict=replace(judged.verdict, message=judged.verdict.message + wording.cleaned(samples)),
        doubts=dict(sorted(doubts.items())),
        known_sites=placement.positions if placement.fixed else placement.positions[:0],
        positions=spread(placement.points[units], np.nan),
        sites=spread(placement.sites[units], -1),
        groups=spread(placement.groups[units], -1),
        bands=spread(bands, 0),
        polarity=spread(np.sign(relations.metric.factors), 1),
        margins=spread(judged.margins[units], np.nan),
        similarity=similarity,
        alternatives={name: spread(sites[units], -1) for name, sites in judged.images.items()},
    )
