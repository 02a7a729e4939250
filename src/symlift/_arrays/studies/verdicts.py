"""The ``MapCheck`` of one recording of a study: its status, its faults and its limits, in words."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from symlift._arrays.studies.consensus import Consensus
from symlift._arrays.studies.diagnosis import PeerDiagnosis
from symlift._arrays.studies.peers import PeerModel
from symlift._arrays.studies.profiles import channel_fits
from symlift._arrays.studies.summaries import Passage, Summary
from symlift._arrays.wiring.check import LEAST_POWER
from symlift._arrays.wiring.faults import Wiring
from symlift._arrays.wiring.results import Fault, MapCheck, Stretch
from symlift._arrays.wiring.search import DOUBT, LEVEL, Repair
from symlift._arrays.wiring.whole_map_faults import MapFault
from symlift._arrays.wiring.wording import describe, fault_of, listed, timed
from symlift._core.verdict import Measure

LIKENESS = "likeness to the other recordings"
_STRANGE = 1 / 3  # of the usual channel's fit; below it, a channel is not the one that peers have
_SYMMETRIC = (
    "A fault that maps the array onto its mirror image, such as left exchanged with right all over "
    "a head, may not show."
)


def judge(consensus: Consensus, k: int, candidates: Sequence[Repair] = ()) -> MapCheck:
    """The check of summary ``k`` against its peers."""
    summary = consensus.summaries[k]
    found = consensus.with_missing_channels(k, consensus.diagnose(k, candidates))
    names, given = consensus.names_of(k), Wiring.identity(summary.n_channels)
    labels = names or list(map(str, given.order))
    steady = given if found.unlike else found.explanation.sure
    faults = [] if found.unlike else [fault_of(f, labels) for f in found.explanation.findings]
    stretches = [Stretch((0, summary.length), steady.order, steady.signs)]
    passing = _passing_odds(consensus, k, found)
    if summary.passage and passing > LEVEL:
        faults, stretches = _over_time(summary, summary.passage, steady, faults, labels)

    model, last = found.model, stretches[-1]
    before, after = (channel_fits(model.given, model.template.rewired(w)) for w in (given, steady))
    strange = np.flatnonzero(after < _STRANGE * np.median(after[np.isfinite(after)].tolist() or 0))
    strange = np.setdiff1d(strange, [j for fault in faults for j in fault.channels]).tolist()
    bad = dict.fromkeys([] if found.unlike else strange, "unlike this channel in other recordings")
    bad |= summary.aside

    power = {} if found.unlike else found.power(np.random.default_rng(consensus.seed))
    status, message = _verdict(found, faults, power.get("swap", 0), strange, labels)
    similarity = model.given.pairs.mean(axis=0)
    change_row = last.rows[0] or None
    check = MapCheck(
        status=status,
        message=message,
        order=last.order,
        signs=last.signs,
        faults=faults,
        likeliest=given.order if found.unlike else found.explanation.best.order,
        stretches=stretches,
        power=power,
        blind_spots=_blind_spots(summary, found, np.isnan(before) & summary.live, labels),
        bad_channels={names[j] if names else j: bad[j] for j in sorted(bad)},
        change_row=change_row,
        change_time=change_row / summary.rate if change_row and summary.rate else None,
        order_before=stretches[-2].order if change_row else None,
        evidence={LIKENESS: Measure(found.likeness, np.nan)},
        thresholds={LIKENESS: found.least_likeness},
        positions=summary.positions,
        names=names,
        similarity=similarity / (np.median(similarity.max(axis=1)) or 1),
        fit_before=before,
        fit_after=after,
        rate=summary.rate,
        n_rows=summary.n_rows,
        _channels=summary.channels,
        _by_site=False,
    )
    if summary.passage and passing > DOUBT:
        start, stop = summary.passage.spans[0]
        return doubted(check, f"The wiring may differ in rows {start} to {stop - 1}: look at them.")
    return check


def undecided(reason: str, summary: Summary | None = None) -> MapCheck:
    """The check of a recording that was compared with nothing."""
    d = summary.n_channels if summary else 0
    return MapCheck(
        status="inconclusive",
        message=reason,
        order=np.arange(d),
        signs=np.ones(d, int),
        faults=[],
        positions=summary.positions if summary else None,
        names=summary.names if summary else None,
        similarity=np.zeros((d, d), np.float32),
        fit_before=np.full(d, np.nan),
        fit_after=np.full(d, np.nan),
        n_rows=summary.n_rows if summary else 0,
        _channels=summary.channels if summary else None,
        _by_site=False,
    )


def doubted(check: MapCheck, reason: str) -> MapCheck:
    """A recording that agrees with its peers is not passed if they may all be wrong."""
    if check.status != "consistent":
        return check
    return replace(check, status="inconclusive", message=f"These data cannot tell. {reason}")


def _verdict(
    found: PeerDiagnosis, faults: list[Fault], power: float, strange: list[int], labels: list[str]
) -> tuple[Any, str]:
    n_peers = len(found.model.peers)
    if faults:
        return "faulty", " ".join(["The wiring is faulty.", *map(str, faults)])
    if found.unlike:
        reason = (
            "This recording is unlike the others under every wiring. Check that it comes from the "
            "same rig, montage and reference, and that it holds a signal."
        )
    elif hint := found.explanation.hint:
        reason = (
            f"They hint at a fault, but not firmly: {describe(hint.repair, labels)} Look at the "
            "leads, or add more recordings."
        )
    elif power < LEAST_POWER:
        reason = (
            f"No fault was found, but a comparison with {n_peers} other "
            f"recording{'s' * (n_peers > 1)} would show only {power:.0%} of planted swaps. Add "
            "more recordings, or longer ones."
        )
    else:
        looked = f" Look at {listed(strange, labels)} all the same, for noise." if strange else ""
        return "consistent", (
            f"The wiring agrees with the other recordings, which would show {power:.0%} of planted "
            f"swaps.{looked}"
        )
    return "inconclusive", f"These data cannot tell. {reason}"


def _passing_odds(consensus: Consensus, k: int, found: PeerDiagnosis) -> float:
    """How far the peers confirm a change of wiring that the recording itself suggests.

    Its passage must be rewired against the rest, and not only be different from it.
    """
    if (passage := consensus.summaries[k].passage) is None or found.unlike:
        return -np.inf
    given = consensus.on_own_columns(k, consensus.scale.profile(k, passage.bands))
    steady = found.explanation.best
    changed = steady.then(passage.explanation.best)
    return PeerModel(given, found.model.peers).evidence(steady, changed)


def _over_time(
    summary: Summary, passage: Passage, steady: Wiring, faults: list[Fault], labels: list[str]
) -> tuple[list[Fault], list[Stretch]]:
    """Join the faults of the longer part to a change of wiring that holds in the rest."""
    changed, spans = steady.then(passage.explanation.sure), passage.spans
    parts = list(pairwise(sorted({0, *np.ravel(spans).tolist(), summary.length})))
    wirings = [changed if rows in spans else steady for rows in parts]
    stretches = [Stretch(rows, w.order, w.signs) for rows, w in zip(parts, wirings, strict=True)]
    if faults and not len(changed.changed):  # the shorter part is the right one
        spans, passing, faults = [rows for rows in parts if rows not in spans], faults, []
    else:
        passing = [fault_of(finding, labels) for finding in passage.explanation.findings]
    return faults + [timed(f, s, summary.rate, True) for f in passing for s in spans], stretches


def _blind_spots(
    summary: Summary, found: PeerDiagnosis, alone: np.ndarray, labels: list[str]
) -> list[str]:
    whole = [each for each in found.model.extra if isinstance(each, MapFault)]
    subtle = [fault for fault in whole if fault.kind in ("inverted", "mirrored", "limbs")]
    spots = [
        f"This fault would not show: {str(fault).split('. ')[0]}."
        for fault in subtle
        if not found.would_show(fault)
    ]
    if summary.positions is None:
        spots.append(_SYMMETRIC)
    if alone.any():
        missing = listed(np.flatnonzero(alone).tolist(), labels)
        spots.append(f"The other recordings say nothing of these channels: {missing}.")
    if len(summary.aside) > 1:
        spots.append("The channels that carry no signal of their own could be swapped unseen.")
    return spots
