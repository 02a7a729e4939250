"""Faults that recordings share: with each other, from some date on, or with the whole study."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from symlift._arrays.inputs.joining import Joined
from symlift._arrays.inputs.recording import Recording, open_recording
from symlift._arrays.studies.consensus import Consensus
from symlift._arrays.studies.rigs import FEWEST
from symlift._arrays.wiring.check import check_against_sites
from symlift._arrays.wiring.faults import Wiring
from symlift._arrays.wiring.results import Fault, MapCheck
from symlift._arrays.wiring.search import LEVEL
from symlift._arrays.wiring.wording import SCORE
from symlift._core.data.containers import NamedRows
from symlift._core.errors import InputError

_CONTESTED = 1 / 3  # a way of wiring with this share of a study is too common to be outvoted
_THROUGHOUT = 0.8  # the share of a run of recordings that has a fault, for the run to be named


def against_positions(consensus: Consensus, assumed: bool) -> tuple[str, str]:
    """Check the peers together against the positions, and take a sure repair into the consensus.

    An alarm here accuses every recording, so it must pass twice the usual level, and come back from
    each half of them on its own. Positions whose order is only ``assumed`` cannot show a shuffle.
    Returns the status of the consensus, as mended, and a note.
    """
    if (points := consensus.positions()) is None:
        return "unchecked", (
            "Without positions or a reference, a fault that every recording shares cannot be seen."
        )
    peers = list(consensus.wirings)
    try:
        whole = _pooled_check(consensus, peers, points, assumed)
        lasting = [fault for fault in whole.faults if fault.rows is None]
        halves = [_pooled_check(consensus, peers[k::2], points, assumed) for k in (0, 1) if lasting]
    except InputError as error:
        return "unchecked", f"The recordings could not be checked against the positions. {error}"
    if whole.status == "consistent":
        return "consistent", "Taken together, the recordings agree with the positions."
    if lasting:
        found, words = Wiring(whole.order, whole.signs), " ".join(map(str, lasting))
        if all(map(_is_firm, whole.faults)) and not any(
            len(found.differs(Wiring(half.order, half.signs))) for half in halves
        ):
            consensus.rewire(found)
            return "consistent", f"The positions show a fault that most recordings share. {words}"
        if all(half.status == "faulty" for half in halves):
            return "faulty", f"The positions hint at a fault that the recordings share. {words}"
    return "unchecked", (
        "Taken together, the recordings neither confirm nor refute the positions, so a fault that "
        "every recording shares could be missed."
    )


def recurring(
    checks: Sequence[MapCheck], slots: Sequence[np.ndarray], labels: Sequence[str], settled: bool
) -> tuple[list[str], bool]:
    """Notes on the faults that come back in ``checks``, which are in the order of their dates.

    ``slots`` gives each one's columns among the common channels. Unless positions or references
    have ``settled`` which wiring is right, a very common fault leaves that open, which is the
    second result.
    """
    having: dict[Hashable, dict[int, Fault]] = defaultdict(dict)
    for k, check in enumerate(checks):
        for fault in check.faults:
            having[_effect(fault, check, slots[k])][k] = fault
    notes, contested = [], False
    for members in having.values():
        first, last = min(members), max(members)
        sentence = members[first].sentence
        if len(members) < FEWEST or (settled and len(members) >= _THROUGHOUT * len(checks)):
            continue
        if len(members) < _THROUGHOUT * (last - first + 1):
            note = f"{len(members)} recordings have the same fault."
        elif last == len(checks) - 1:
            note = f"The wiring changes from {labels[first]} on, in {len(members)} recordings."
        else:
            note = f"The wiring differs from {labels[first]} to {labels[last]}."
        if not settled and len(members) >= _CONTESTED * len(checks):
            contested = True
            sentence += (
                " The others are taken to be right, but it may as well be the other way round: "
                "give positions, or a reference, to settle that."
            )
        notes.append(f"{note} {sentence}")
    return notes, contested


def _effect(fault: Fault, check: MapCheck, slots: np.ndarray) -> Hashable:
    """What a fault does to the common channels. Its words depend on the columns' order."""
    columns, order = list(fault.channels), check.order if fault.mended else np.arange(len(slots))
    moves = zip(slots[columns].tolist(), slots[order[columns]].tolist(), strict=True)
    return frozenset(moves), fault.kind == "inverted", fault.rows


def _is_firm(fault: Fault) -> bool:
    return fault.mended and fault.rows is None and fault.evidence[SCORE].value > 2 * LEVEL


def _pooled_check(
    consensus: Consensus, peers: list[int], points: np.ndarray, assumed: bool
) -> MapCheck:
    samples = consensus.pooled(peers)
    rare = np.mean(samples != 0, axis=0) < 0.5
    bad = tuple(np.flatnonzero(rare | np.isnan(points[:, 0])).tolist())
    recording = open_recording(Recording(NamedRows(samples, consensus.names), bad))
    rng = np.random.default_rng(consensus.seed)
    return check_against_sites(recording, Joined.of(points, recording.channels, assumed), (), rng)
