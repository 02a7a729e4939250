"""``check_study``: each recording against the others, and all together against the positions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from symlift._arrays.inputs.joining import Joined
from symlift._arrays.inputs.recording import Recording, open_recording
from symlift._arrays.studies import rigs, shared
from symlift._arrays.studies.consensus import Consensus
from symlift._arrays.studies.profiles import Scale
from symlift._arrays.studies.results import StudyCheck
from symlift._arrays.studies.sources import Entry, labelled, summarise_all
from symlift._arrays.studies.summaries import Summary
from symlift._arrays.studies.verdicts import doubted, judge, undecided
from symlift._arrays.wiring.check import LEAST_POWER, check_against_sites
from symlift._arrays.wiring.results import MapCheck
from symlift._arrays.wiring.search import Repair
from symlift._core.errors import InputError
from symlift._core.progress import progress
from symlift._core.random import Seed, generator
from symlift._core.threads import one_thread

_TOO_FEW = (
    f"These data cannot tell. Fewer than {rigs.FEWEST} recordings have these channels. Add more, "
    "or give positions or a reference."
)


def check_study(
    recordings: Any,
    positions: Any = None,
    *,
    reference: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: bool = False,
) -> StudyCheck:
    """Find which recordings of a study are wired wrongly, and how to mend them.

    Recordings of one rig resemble each other channel by channel, so each is compared with the
    rest. That needs no positions, and up to a fifth of the recordings may be faulty. A fault that
    they all share shows only against positions or a reference. Recordings may differ in length,
    sampling rate and channels; those of different rigs are told apart, and one that cannot be read
    is listed with its cause.

    Parameters
    ----------
    recordings : sequence or mapping of recordings
        Arrays or data frames of shape (n_samples, n_channels), recordings of MNE or SpikeInterface,
        or what :func:`find_recordings` returns. Channels are matched by name if they have names.
        Unless all have dates, they are taken to be in the order in which they were made.
    positions : array, data frame, mapping, montage or probe, optional
        The channel map, in any form that :func:`check_map` takes. By default, each recording's own.
    reference : recording or sequence of recordings, optional
        Recordings of the same channels that are known to be wired rightly.
    n_jobs : int, optional
        How many recordings are read at once; −1 uses every core. The work goes through joblib, so
        under ``joblib.parallel_config(backend="dask")`` it runs on a Dask cluster.
    random_state : int, Generator or None
        The seed. It is fixed by default, so that a check can be repeated.
    verbose : bool
        Show progress on standard error.

    Returns
    -------
    StudyCheck
        Print it for an overview. ``checks`` has a :class:`MapCheck` for each recording.

    See Also
    --------
    check_map : Check one recording against positions, a reference or candidate wirings.

    Examples
    --------
    >>> from symlift import check_study, datasets
    >>> study = datasets.make_gaussian_field(8000, (3, 4), random_state=0).reshape(8, 1000, 12)
    >>> study[5][:, [2, 7]] = study[5][:, [7, 2]]
    >>> result = check_study(study)
    >>> result.message
    '8 recordings: 1 faulty, 7 consistent.'
    >>> print(result.checks[5].faults[0])
    Channels 2 and 7 are swapped.
    """
    if not (given := labelled(recordings)):
        raise InputError("The study has no recordings.")
    labels, sources = [label for label, _ in given], [source for _, source in given]
    known = _references(reference, positions, n_jobs, verbose)
    entries = summarise_all(sources, positions, n_jobs, verbose)
    summaries = {k: entry.summary for k, entry in enumerate(entries) if entry.summary}
    if not summaries:
        raise InputError(f"None of the recordings can be used. {labels[0]}: {entries[0].cause}")
    if positions is not None and all(entries[k].misfit for k in summaries):
        raise InputError(entries[min(summaries)].misfit)

    seed, usable = int(generator(random_state).integers(2**32)), _by_date(entries)
    unreadable = {k: entry.cause for k, entry in enumerate(entries) if k not in summaries}
    checks = {
        k: undecided(f"This recording cannot be used. {why}") for k, why in unreadable.items()
    }
    numbers, notes = np.full(len(entries), -1), []
    with one_thread():
        groups = _rigs(known, [summaries[k] for k in usable], seed)
        if known and not any(references for references, _ in groups):
            raise InputError(_unrelated(known[0], summaries[usable[0]]))
        for number, (references, places) in enumerate(groups):
            members = [usable[j] for j in places]
            if references or len(members) >= rigs.FEWEST:
                consensus = Consensus(
                    references + [summaries[k] for k in members], len(references), seed
                )
                assumed = any(entries[k].assumed for k in members)
                results, said = _check_rig(
                    consensus, [labels[k] for k in members], assumed, verbose
                )
            else:
                results = [undecided(_TOO_FEW, summaries[k]) for k in members]
                said = [
                    f"The study is too small: it takes {rigs.FEWEST} recordings to compare them, "
                    f"and has {len(members)}. Any with positions were checked against those."
                ]
            for k, result in zip(members, results, strict=True):
                checks[k] = _or_by_sites(result, sources[k], entries[k].assumed, (), seed)
            numbers[members] = number
            notes += [f"Rig {number}: {note}" if len(groups) > 1 else note for note in said]
    if len(groups) > 1:
        sizes = ", ".join(str(len(places)) for _, places in groups)
        notes.insert(0, f"The study holds {len(groups)} rigs or montages, with {sizes} recordings.")
    if misfits := [k for k in usable if entries[k].misfit]:
        notes.append(
            f"The positions were not used for {len(misfits)} of the recordings, such as "
            f"{labels[misfits[0]]}. {entries[misfits[0]].misfit}"
        )
    ordered = [checks[k] for k in range(len(entries))]
    return StudyCheck(
        checks=ordered, labels=labels, rigs=numbers, notes=notes, unreadable=unreadable
    )


def check_against_reference(
    recording: Recording,
    positions: Any,
    reference: Any,
    candidates: Sequence[Repair],
    rng: np.random.Generator,
    verbose: bool,
) -> MapCheck:
    """One open recording against others that are known to be right."""
    known = _references(reference, positions, None, verbose)
    (entry,) = summarise_all([recording], positions, None, verbose=False)
    if entry.summary is None or (entry.misfit and positions is not None):
        raise InputError(entry.cause or entry.misfit)
    group = next(each for each in rigs.by_channels([entry.summary, *known]) if 0 in each)
    if not (references := [known[j - 1] for j in group[1:]]):
        raise InputError(_unrelated(known[0], entry.summary))
    with one_thread():
        seed = int(rng.integers(2**32))
        consensus = Consensus([*references, entry.summary], len(references), seed)
        check = judge(consensus, len(references), candidates)
    return _or_by_sites(check, recording, entry.assumed, candidates, seed)


def _references(reference: Any, positions: Any, n_jobs: int | None, verbose: bool) -> list[Summary]:
    if reference is None:
        return []
    if not (given := labelled(reference)):
        raise InputError("reference has no recordings. Give at least one, or leave it out.")
    entries = summarise_all([source for _, source in given], positions, n_jobs, verbose)
    for (label, _), entry in zip(given, entries, strict=True):
        if entry.summary is None:
            raise InputError(f"The reference {label} cannot be used. {entry.cause}")
    return [entry.summary for entry in entries if entry.summary]


def _by_date(entries: list[Entry]) -> list[int]:
    """The usable entries in the order of their dates, if they all have one."""
    usable = [k for k, entry in enumerate(entries) if entry.summary]
    dates = {k: date for k in usable if (date := entries[k].date)}
    return sorted(usable, key=dates.__getitem__) if len(dates) == len(usable) else usable


def _rigs(
    known: list[Summary], summaries: list[Summary], seed: int
) -> list[tuple[list[Summary], list[int]]]:
    """Each rig's references, and the places of its recordings in ``summaries``; largest first."""
    everyone, found = known + summaries, []
    for group in rigs.by_channels(everyone):
        members = [everyone[j] for j in group]
        sample = rigs.spread_evenly(range(len(group)), members[0].n_channels)
        scale = Scale(members, rigs.common_channels(members)[1], sample)
        for places in rigs.by_signals(scale, np.random.default_rng(seed)):
            rig = [group[j] for j in places]
            if own := [j - len(known) for j in rig if j >= len(known)]:
                found.append(([known[j] for j in rig if j < len(known)], own))
    return sorted(found, key=lambda rig: -len(rig[1]))


def _check_rig(
    consensus: Consensus, labels: list[str], assumed: bool, verbose: bool
) -> tuple[list[MapCheck], list[str]]:
    """The checks of the last of a rig's summaries, which have these labels, and notes on them."""
    status, notes = "consistent", []
    if not consensus.references:
        status, note = shared.against_positions(consensus, assumed)
        notes.append(note)
    members = range(len(consensus.summaries) - len(labels), len(consensus.summaries))
    checks = [judge(consensus, k) for k in progress(members, "Comparing recordings", verbose)]
    slots = consensus.slots[members.start :]
    recurring, contested = shared.recurring(checks, slots, labels, settled=status == "consistent")
    if status == "faulty":
        checks = [doubted(check, notes[0]) for check in checks]
    if contested:
        reason = "The study is wired in two ways, and nothing says which of them is right."
        checks = [doubted(check, f"{reason} Give positions, or a reference.") for check in checks]
    if (power := np.median([check.power.get("swap", 0) for check in checks])) < LEAST_POWER:
        notes.append(
            "The study is too small, or its recordings too unlike, to clear them: only "
            f"{power:.0%} of planted swaps would show. Add more recordings, or longer ones."
        )
    return checks, recurring + notes


def _or_by_sites(
    check: MapCheck, source: Any, assumed: bool, candidates: Sequence[Repair], seed: int
) -> MapCheck:
    """A recording whose peers are too few, or too unlike it, is held against its positions."""
    weak = check.status == "inconclusive" and check.power.get("swap", 0) < LEAST_POWER
    if weak and check.positions is not None:
        with suppress(InputError):
            recording, rng = open_recording(source), np.random.default_rng(seed)
            joined = Joined.of(check.positions, recording.channels, assumed)
            alone = check_against_sites(recording, joined, candidates, rng)
            if alone.status != "inconclusive" or not check.power:
                return replace(alone, _by_site=False)  # so that a whole study is mended alike
    return check


def _unrelated(reference: Summary, summary: Summary) -> str:
    def channels(each: Summary) -> str:
        return f"{each.n_channels} channels" + (f", such as {each.names[:4]}" if each.names else "")

    return (
        f"The reference does not match: it has {channels(reference)}, and the recording has "
        f"{channels(summary)}. They must come from one rig, and share most of their channels' "
        "names or, if one has no names, their number."
    )
