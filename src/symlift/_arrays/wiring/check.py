"""Testing a given channel map against the recording itself."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from symlift._arrays.inputs.joining import Joined
from symlift._arrays.inputs.recording import Recording, check_size
from symlift._arrays.inputs.sites import MOST_SITES
from symlift._arrays.moments.spectra import Reader, Spectra
from symlift._arrays.wiring import channels, limits
from symlift._arrays.wiring.changes import Rewiring, Segments, find_change, rows_of, undone
from symlift._arrays.wiring.diagnosis import Diagnosis, diagnose
from symlift._arrays.wiring.faults import Wiring
from symlift._arrays.wiring.results import Fault, MapCheck, Stretch, Timeline, Traces
from symlift._arrays.wiring.search import DOUBT, LEAD, Repair
from symlift._arrays.wiring.whole_map_faults import renamed
from symlift._arrays.wiring.wording import describe, fault_of, listed, timed
from symlift._core.data.streaming import Span
from symlift._core.errors import InputError
from symlift._core.threads import idle_cores, one_thread
from symlift._core.verdict import Measure

LEAST_POWER = 0.75  # the share of planted swaps that must show for a map to be called consistent
_MOST_CHANGES = 4  # each costs a pass over the spectra
_MOST_TRACED = 4  # faults whose traces are kept
_ONE_THREAD = 256  # channels up to which more threads only cost time


def check_against_sites(
    recording: Recording,
    joined: Joined,
    extra: Sequence[Repair],
    rng: np.random.Generator,
    verbose: bool = False,
) -> MapCheck:
    """The check of an open recording. The ``extra`` repairs are tried besides the usual ones."""
    check_size(recording.samples.values.shape, MOST_SITES)
    if not np.ptp(joined.positions[joined.placed], axis=0).any():
        raise InputError("All the positions are the same point, so there is no map to check.")
    with one_thread() if len(joined.placed) <= _ONE_THREAD else idle_cores():
        result = _check(Subject.of(recording, joined.positions, verbose), extra, rng)
    joined.confirm(result.order)
    return replace(renamed(result), _channels=joined.channels)


@dataclass(frozen=True)
class Subject:
    """A recording made ready for a check, with the reason for each ``bad`` channel."""

    reader: Reader
    rate: float | None
    labels: list[str]
    positions: np.ndarray
    spectra: Spectra
    coherences: np.ndarray
    live: np.ndarray
    bad: dict[int, str]

    @classmethod
    def of(cls, recording: Recording, positions: np.ndarray, verbose: bool) -> "Subject":
        names, d = recording.samples.names, len(positions)
        reader = Reader.of(recording.samples.values, names)
        labels = list(map(str, range(d) if names is None else names))
        absent = dict.fromkeys(np.flatnonzero(np.isnan(positions[:, 0])).tolist(), "no position")
        if lost := [channel for channel in absent if channel not in recording.bad]:
            message = f"These channels have no position, and are left out: {listed(lost, labels)}."
            warnings.warn(message, stacklevel=5)
        spectra = Spectra.of(reader, verbose)
        coherences = spectra.coherences()
        if channels.related(spectra, coherences).mean() <= limits.RELATED:
            # Channels that are uncorrelated may still be loud together.
            other = Spectra.of(rectified := replace(reader, rectified=True), verbose)
            if channels.related(other, loudness := other.coherences()).mean() > limits.RELATED:
                reader, spectra, coherences = rectified, other, loudness
        absent |= dict.fromkeys(recording.bad, "marked bad")
        bad = channels.unusable(spectra, coherences, labels, absent)
        live = ~np.isin(np.arange(d), list(bad))
        if live.sum() < 2:
            raise InputError(
                f"Only {live.sum()} of the {d} channels vary independently, and a map takes at "
                "least 2."
            )
        lags = channels.delays(spectra, channels.nearest_columns(positions, live), live)
        if lags.any():
            spectra = spectra.advanced(lags)
            coherences = spectra.coherences()
        for channel in np.flatnonzero(lags).tolist():
            size = abs(int(lags[channel]))
            lag = f"{1000 * size / recording.rate:.3g} ms" if recording.rate else f"{size} row(s)"
            bad[channel] = f"{'delayed' if lags[channel] > 0 else 'early'} by {lag}"
        return cls(reader, recording.rate, labels, positions, spectra, coherences, live, bad)


def _check(subject: Subject, extra: Sequence[Repair], rng: np.random.Generator) -> MapCheck:
    given, live = Wiring.identity(len(subject.live)), subject.live
    hopeful = channels.related(subject.spectra, subject.coherences)[live].mean() > limits.RELATED
    found = diagnose(subject.coherences, subject.positions, live, extra, rng if hopeful else None)
    windows = Segments(subject.spectra, found.evidence.octaves, live, found.evidence.signed)
    subject, changes, hint = _steadied(subject, found, windows)
    if changes:
        found = diagnose(subject.coherences, subject.positions, live, extra, rng)

    shown = limits.would_show(found, rng) if live.sum() >= 5 else {}
    power = {kind: float(np.mean(list(each.values()))) for kind, each in shown.items()}
    faults = _faults(subject, found, changes)
    status, message = _verdict(subject, found, faults, power.get("swap", 0), hint)
    stretches = _stretches(found.repair if faults else given, changes if faults else [], subject)
    last, kernel = stretches[-1], found.evidence.kernel
    change_row = last.rows[0] or None
    scores = [each.runner_up.score for each in (found.places, found.signs) if each.runner_up]
    names, codes = subject.reader.names, subject.reader.cleaning.fills
    fills = [f"The value {code:g} was taken to mark missing data." for code in codes]
    bad = _bad_channels(subject, found)
    return MapCheck(
        status=status,
        message=" ".join([message, *fills]),
        order=last.order,
        signs=last.signs,
        faults=faults,
        likeliest=found.places.best.order,
        stretches=stretches,
        power=power,
        blind_spots=limits.blind_spots(found, shown, subject.labels),
        bad_channels={j if names is None else names[j]: bad[j] for j in sorted(bad)},
        change_row=change_row,
        change_time=change_row / subject.rate if change_row and subject.rate else None,
        order_before=stretches[-2].order if change_row else None,
        evidence={
            limits.FIT: Measure(found.explains, np.nan),
            limits.NEXT: Measure(max(scores, default=np.nan), np.nan),
        },
        thresholds={limits.FIT: found.needed, limits.NEXT: DOUBT},
        positions=subject.positions,
        names=None if names is None else list(names),
        similarity=limits.similarity(found),
        fit_before=kernel.fits(given),
        fit_after=kernel.fits(Wiring.of(found.repair.order) if faults else given),
        timeline=Timeline(windows.rows, windows.fits(kernel.expected)),
        band=subject.spectra.frequencies(found.evidence.octaves, subject.rate or 1),
        rate=subject.rate,
        n_rows=subject.spectra.n_rows,
    )


def _steadied(
    subject: Subject, found: Diagnosis, windows: Segments
) -> tuple[Subject, list[tuple[Rewiring, list[Span]]], str]:
    """The recording with each change of wiring undone, the changes with their rows, and a hint."""
    spectra, changes, steady, hint = subject.spectra, [], found.places.best, ""
    for _ in range(_MOST_CHANGES):
        if (change := find_change(windows, found.evidence.kernel.expected, steady)) is None:
            break
        if not change.explanation.findings and (suspect := change.explanation.runner_up):
            edge = spectra.starts[np.flatnonzero(np.diff(change.frames))[0]] + spectra.length
            hint = f"On one side of row {edge} or so: {describe(suspect.repair, subject.labels)}"
            break
        changes.append((change, rows_of(change, spectra, subject.reader, windows)))
        spectra, steady = undone(spectra, change), Wiring.identity(len(subject.live))
        windows = Segments(spectra, found.evidence.octaves, subject.live, found.evidence.signed)
    if changes:
        subject = replace(subject, spectra=spectra, coherences=spectra.coherences())
    return subject, changes, hint


def _faults(
    subject: Subject, found: Diagnosis, changes: list[tuple[Rewiring, list[Span]]]
) -> list[Fault]:
    labels, everything = subject.labels, (0, subject.reader.X.shape[0])
    faults = [fault_of(each, labels) for each in (*found.places.findings, *found.signs.findings)]
    for change, spans in changes:
        for finding in change.explanation.findings:
            fault = fault_of(finding, labels)
            faults += [timed(fault, span, subject.rate, change.side > LEAD) for span in spans]
    band = subject.spectra.frequencies(found.evidence.octaves, 1)
    for k, fault in enumerate(faults[:_MOST_TRACED]):
        traces = Traces(*subject.reader.excerpt(fault.rows or everything, band))
        faults[k] = replace(fault, traces=traces)
    return faults


def _verdict(
    subject: Subject, found: Diagnosis, faults: list[Fault], power: float, hint: str
) -> tuple[Any, str]:
    labels = subject.labels
    if suspect := found.places.hint or found.signs.hint:
        hint = describe(suspect.repair, labels)
    if faults:
        more = [f"The data hint at one more fault: {hint}"] if hint else []
        return "faulty", " ".join(["The map is faulty.", *map(str, faults), *more])
    if not found.trusted or power < LEAST_POWER:
        reason = limits.cause(found, subject.spectra, subject.coherences)
    elif hint:
        reason = (
            f"They hint at a fault, but not firmly: {hint} Look at those "
            "leads, or check another recording."
        )
    elif strays := [channel for channel, elsewhere in limits.strays(found).items() if elsewhere]:
        reason = (
            f"No repair helps, but these channels seem to lie elsewhere: {listed(strays, labels)}. "
            "Check their coordinates and their leads."
        )
    else:
        return "consistent", (
            f"The map is consistent with the data, which would show {power:.0%} of planted swaps."
        )
    return "inconclusive", f"These data cannot tell. {reason}"


def _stretches(
    steady: Wiring, changes: list[tuple[Rewiring, list[Span]]], subject: Subject
) -> list[Stretch]:
    """The repair for each run of rows in which it stays the same."""
    sure = [(change.explanation.sure, spans) for change, spans in changes if change.side > LEAD]
    edges = {row for _, spans in sure for span in spans for row in span}
    stretches = []
    for start, stop in pairwise(sorted({0, *edges, subject.reader.X.shape[0]})):
        wiring = steady
        for change, spans in reversed(sure):
            if any(first <= start < last for first, last in spans):
                wiring = wiring.then(change)
        stretches.append(Stretch((start, stop), wiring.order, wiring.signs))
    return stretches


def _bad_channels(subject: Subject, found: Diagnosis) -> dict[int, str]:
    live = subject.live
    neighbours = channels.nearest_columns(subject.positions[found.places.best.order], live)
    ratios = channels.gains(subject.spectra, neighbours, live)
    gains = {
        channel: f"gain {float(f'{ratios[channel]:.2g}'):g} times that of its neighbours"
        for channel in np.flatnonzero(ratios != 1).tolist()
    }
    flipped = dict.fromkeys(found.signs.sure.changed.tolist(), "flipped")
    noisy = dict.fromkeys(np.flatnonzero(live & ~found.field.sound).tolist(), "noisy")
    strays = dict.fromkeys(limits.strays(found), "unlike its neighbours")
    return strays | gains | noisy | flipped | subject.bad
