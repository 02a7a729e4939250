"""The whole job of mapping a recording: screen, relate, place, judge, and put it into words."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from symlift._arrays.fitted_map import Map
from symlift._arrays.inference import doubt, thresholds, wording
from symlift._arrays.inference.assessment import assess, distance_asymmetry
from symlift._arrays.inference.changes import wiring_change
from symlift._arrays.moments.channels import Aside
from symlift._arrays.moments.screening import Screening
from symlift._arrays.moments.similarity import SimilarityMetric
from symlift._arrays.placement.relations import Relations, relate
from symlift._arrays.placement.search import Placement, in_sites, place_freely, place_on_sites
from symlift._core.errors import InputError
from symlift._core.verdict import Verdict
from symlift._domains.geometry import LINE, Domain, domain_of

FEW_CHANNELS = 1024  # up to here, the matrices are too small to gain from threads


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
        return _in_column_order(screening, sites, domain, size)
    channels = relate(screening)
    relations, bands = in_sites(channels, size, rng)
    unit_of = dict(zip(relations.live.tolist(), relations.metric.units.tolist(), strict=True))
    anchors = {unit_of[channel]: at for channel, at in known.items() if channel in unit_of}
    risk = np.zeros(len(relations.similarity))
    if sites is None:
        placement = place_freely(relations, domain, anchors, rng)
    else:
        pins = {u: int(np.linalg.norm(sites - at, axis=1).argmin()) for u, at in anchors.items()}
        placement, risk = place_on_sites(relations, sites, pins, rng)

    assessment = assess(placement, relations, rng)
    verdict, margins = assessment.verdict, np.zeros(len(risk))
    reasons = dict.fromkeys(np.flatnonzero(~assessment.confirmed).tolist(), doubt.UNCONFIRMED)
    if (row := wiring_change(samples, relations.metric)) is not None:
        verdict = replace(verdict, status="none", message=wording.rewired(row))
        reasons = dict.fromkeys(range(len(risk)), doubt.UNCONFIRMED)
    elif verdict.positive:
        margins, weak = doubt.margins(placement, relations, risk)
        settled = doubt.oriented(placement, anchors)
        reasons = weak | doubt.loose(placement, settled) | reasons
        reasons = {u: why for u, why in reasons.items() if u not in anchors}
        verdict = _described(verdict, placement, relations, len(reasons), bool(settled.all()))
    else:
        verdict = replace(verdict, message=wording.no_map(verdict))
    verdict = replace(verdict, message=verdict.message + wording.cleaned(samples))
    return _by_channel(channels, relations, placement, verdict, reasons, margins, bands, domain)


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
    settled: bool,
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
    message = wording.found_map(placement, uniform, n_doubtful, settled)
    return replace(
        verdict, status="found" if uniform and not n_doubtful else "approximate", message=message
    )


def _in_column_order(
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
    reasons = dict.fromkeys(range(count), doubt.UNCONFIRMED)
    relations = replace(channels, metric=replace(channels.metric, units=units))
    return _by_channel(
        channels, relations, placement, verdict, reasons, np.zeros(count), bands, domain
    )


def _by_channel(
    channels: Relations,
    relations: Relations,
    placement: Placement,
    verdict: Verdict,
    reasons: Mapping[int, str],
    margins: np.ndarray,
    bands: np.ndarray,
    domain: Domain | None,
) -> Map:
    d, live, units = relations.samples.n_features, relations.live, relations.metric.units

    def spread(values: np.ndarray, missing: float) -> np.ndarray:
        result = np.full((d, *values.shape[1:]), missing, values.dtype)
        result[live] = values
        return result

    doubts: Aside = {
        int(c): (reasons[u], None) for c, u in zip(live, units, strict=True) if u in reasons
    }
    similarity = np.zeros((d, d), np.float16)
    similarity[np.ix_(live, live)] = channels.similarity
    return Map(
        domain=(domain or placement.domain) if placement.fixed else placement.domain,
        verdict=verdict,
        doubts=dict(sorted((doubts | relations.aside).items())),
        known_sites=placement.positions if placement.fixed else placement.positions[:0],
        positions=spread(placement.points[units], np.nan),
        sites=spread(placement.sites[units], -1),
        groups=spread(placement.groups[units], -1),
        bands=spread(bands, 0),
        polarity=spread(np.sign(relations.metric.factors), 1),
        margins=spread(margins[units], np.nan),
        similarity=similarity,
    )
