"""Explaining a recording by the fewest faults in a given map."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symlift._arrays.inference import doubt, thresholds
from symlift._arrays.inference.assessment import assess
from symlift._arrays.placement.graph import arrays_on_sites
from symlift._arrays.placement.relations import Relations
from symlift._arrays.placement.search import Placement, place_on_sites
from symlift._arrays.placement.symmetries import nearest_to_identity
from symlift._core.verdict import Verdict
from symlift._domains.geometry import domain_of
from symlift._lifting.findings import Fault
from symlift._lifting.placement.wiring import Move, best_moves
from symlift._lifting.testing.repairs import Bench, Trial

_MOST_FAULTS = 12
_AMPLE = 16  # channels for each repair, from which repairs are too few to fit a map by chance
_CANDIDATES = 4  # of each kind, in each round


@dataclass(frozen=True)
class Diagnosis:
    """The repair, the ``verdict`` on the repaired map, and any fault that is only a ``suspect``."""

    order: np.ndarray
    faults: list[Fault]
    verdict: Verdict
    suspect: str = ""


def diagnose(
    relations: Relations, bench: Bench, labels: Sequence[str], rng: np.random.Generator
) -> Diagnosis:
    """Undo faults one at a time. If that leaves no good map, place the channels afresh."""
    d, live = len(labels), relations.live
    order, faults, suspect = _mend(bench, labels)
    groups = arrays_on_sites(relations.similarity, relations.noise, bench.positions[order[live]])
    placement = Placement(domain_of(bench.positions), bench.positions, order[live], groups, True)
    verdict = assess(placement, relations, rng, given=len(faults) <= d // _AMPLE).verdict
    if verdict.positive and len(faults) <= 2 and not suspect:
        return Diagnosis(order, faults, verdict)

    placed, risk = place_on_sites(relations, bench.positions, {}, rng, [order[live]])
    afresh = np.empty(d, int)
    afresh[live] = nearest_to_identity(bench.positions, placed.sites, live)
    afresh = _with_unplaced(afresh, live)
    trial = bench.trials(order).repair(np.argsort(order)[afresh])
    if trial.passes or len(faults) == _MOST_FAULTS:
        other = assess(placed, relations, rng).verdict
        doubts = doubt.margins(placed, relations, risk)[1] if other.positive else range(d)
        if len(doubts) <= thresholds.MOST_DOUBTFUL * d:
            return Diagnosis(afresh, [_scrambled(bench, afresh, len(doubts))], other)
    return Diagnosis(order, faults, verdict, suspect)


def _mend(bench: Bench, labels: Sequence[str]) -> tuple[np.ndarray, list[Fault], str]:
    d = len(labels)
    order = np.arange(d)
    faults: list[Fault] = []
    for _ in range(_MOST_FAULTS):
        trials = bench.trials(order)
        moves = best_moves(bench.similarity, bench.under(order), _CANDIDATES)
        tried = [
            (move, trials.repair(move.order(d)))
            for move in moves
            if not bench.is_nudge(order, move.order(d))
        ]
        passed = next(((move, trial) for move, trial in tried if trial.passes), None)
        if passed is None:
            suspects = (_sentence(move, labels) for move, trial in tried if trial.is_suspect)
            return order, faults, next(suspects, "")
        move, trial = passed
        order = order[move.order(d)]
        faults.append(_fault(move, trial, labels))
    return order, faults, ""


def _with_unplaced(order: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Give the other channels the sites that are left, their own where that is free."""
    everyone = np.arange(len(order))
    others, left = np.setdiff1d(everyone, live), np.setdiff1d(everyone, order[live])
    order[others] = others
    order[np.setdiff1d(others, left)] = np.setdiff1d(left, others)
    return order


def _fault(move: Move, trial: Trial, labels: Sequence[str]) -> Fault:
    moved = np.flatnonzero(move.order(len(labels)) != np.arange(len(labels)))
    return Fault(
        move.kind, tuple(moved.tolist()), trial.evidence, trial.levels, _sentence(move, labels)
    )


def _scrambled(bench: Bench, order: np.ndarray, n_doubtful: int) -> Fault:
    given = np.arange(len(order))
    moved, trial = np.flatnonzero(order != given), bench.trials(given).repair(order)
    sentence = (
        f"No few faults explain the data, so the channels were placed afresh, and {len(moved)} of "
        f"{len(order)} moved."
    ) + f" {n_doubtful} of the new places are in doubt." * (n_doubtful > 0)
    return Fault("scrambled", tuple(moved.tolist()), trial.evidence, trial.levels, sentence)


def _sentence(move: Move, labels: Sequence[str]) -> str:
    def run(start: int) -> str:
        return f"{labels[start]} to {labels[start + move.length - 1]}"

    if move.kind == "swap":
        return f"Channels {labels[move.start]} and {labels[move.start + move.shift]} are swapped."
    if move.kind == "reversed":
        return f"The {move.length} channels {run(move.start)} are in reverse order."
    if move.kind == "banks":
        return (
            f"The {move.length} channels {run(move.start)} are exchanged with "
            f"{run(move.start + move.shift)}."
        )
    side = "next" if move.shift > 0 else "previous"
    return (
        f"The {move.length} channels {run(move.start)} have slipped by one pin: each carries the "
        f"signal of the {side} one, and the one left over carries that of the far end."
    )
