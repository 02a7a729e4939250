"""The decision: explaining a recording by the fewest faults, under any model of right wiring.

A model says how much likelier the data are under one wiring than under another. A repair's score
is that log likelihood ratio less the nats that it takes to name the repair, which makes it the log
odds of the fault (J. Rissanen, "Modeling by shortest data description", 1978). Two claims follow
from the scores. Something is wrong if the best one passes ``LEVEL``. It is *the* repair only if it
also leads every rival by ``LEAD``.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol

import numpy as np

from symlift._arrays.wiring.faults import Move, Wiring

LEVEL = 3.0  # log odds from which a fault is reported
DOUBT = 0.0  # log odds from which a map is not passed
LEAD = 2.0  # log odds by which a repair must beat every other
MOST_FAULTS = 12  # beyond this many, a map is better described as scrambled


class Repair(Protocol):
    """A ``Move``, or any other named change to the wiring."""

    @property
    def kind(self) -> str: ...

    def wiring(self, d: int) -> Wiring: ...

    def surprise(self, d: int) -> float: ...


class WiringModel(Protocol):
    """What a rightly wired recording looks like, and how far it may stray from that."""

    def proposals(self, wiring: Wiring) -> Sequence[Repair]:
        """The repairs that are worth trying next, if ``wiring`` is the best so far."""

    def gains(self, wiring: Wiring, changes: Sequence[Wiring]) -> np.ndarray:
        """The calibrated log likelihood ratio of each ``wiring.then(change)`` to ``wiring``."""


@dataclass(frozen=True)
class Suspect:
    """The best ``repair`` of one round, its log odds, and its ``lead`` over the best other one.

    ``channels`` are those that it changes or, if it is not sure, that it or a close rival does.
    """

    repair: Repair
    score: float
    lead: float
    channels: tuple[int, ...]

    @property
    def sure(self) -> bool:
        return self.lead > LEAD


@dataclass(frozen=True)
class Explanation:
    """The ``findings`` that pass the level, and the ``runner_up``, which is the best that does not.

    ``best`` undoes all the findings, and ``sure`` only those whose repair is sure.
    """

    findings: list[Suspect]
    runner_up: Suspect | None
    best: Wiring
    sure: Wiring

    @property
    def hint(self) -> Suspect | None:
        """A fault that is too likely to dismiss, and not likely enough to report."""
        return self.runner_up if self.runner_up and self.runner_up.score > DOUBT else None


def explain(model: WiringModel, d: int, level: float = LEVEL) -> Explanation:
    """Undo the likeliest fault, again and again, for as long as one passes ``level``."""
    rounds: list[list[Suspect]] = []
    best = Wiring.identity(d)
    while (ranked := _ranked(model, best)) and ranked[0].score > level:
        if len(rounds) == MOST_FAULTS:
            break
        rounds.append(_winner_first(model, best, ranked, level))
        best = best.then(rounds[-1][0].repair.wiring(d))
    findings = [_against_rivals(model, rounds, k, d) for k in range(len(rounds))]
    runner_up = ranked[0] if ranked else None
    # A repair is no surer than those that share its channels, or than a hint of more to come.
    doubted = {*runner_up.channels} if runner_up and runner_up.score > DOUBT else set()
    for k in list(range(len(findings))) * len(findings):
        if doubted.intersection(findings[k].channels) or not findings[k].sure:
            findings[k] = replace(findings[k], lead=min(findings[k].lead, LEAD))
            doubted.update(findings[k].channels)
    return Explanation(findings, runner_up, best, _undoing([f for f in findings if f.sure], d))


def _ranked(model: WiringModel, wiring: Wiring) -> list[Suspect]:
    d, repairs = len(wiring.order), model.proposals(wiring)
    changes = [repair.wiring(d) for repair in repairs]
    gains = model.gains(wiring, changes) if repairs else np.empty(0)
    found = [
        Suspect(repair, float(gain - repair.surprise(d)), 0.0, tuple(change.changed.tolist()))
        for repair, change, gain in zip(repairs, changes, gains, strict=True)
    ]
    return sorted(found, key=lambda finding: -finding.score)


def _winner_first(
    model: WiringModel, wiring: Wiring, ranked: list[Suspect], level: float
) -> list[Suspect]:
    """Large scores level off, so the repairs that pass are also compared with each other."""
    d, passed = len(wiring.order), [each for each in ranked if each.score > level]
    first = passed[0].repair.wiring(d)
    changes = [first.inverse().then(each.repair.wiring(d)) for each in passed]
    others = [k for k, change in enumerate(changes) if len(change.changed)]
    odds = -np.array([each.repair.surprise(d) for each in passed])
    if others:
        odds[others] += model.gains(wiring.then(first), [changes[k] for k in others])
    k = int(odds.argmax())
    return [ranked[k], *ranked[:k], *ranked[k + 1 :]]


def _against_rivals(model: WiringModel, rounds: list[list[Suspect]], k: int, d: int) -> Suspect:
    """Round ``k``'s best repair, tested against each other one with all other rounds undone."""
    chosen = [ranked[0] for ranked in rounds]
    best, (first, *others) = _undoing(chosen, d), rounds[k]
    rivals = [
        (rival, best.inverse().then(_undoing([*chosen[:k], rival, *chosen[k + 1 :]], d)))
        for rival in others
        if rival.score + rival.repair.surprise(d) > 0
    ]
    rivals = [(rival, change) for rival, change in rivals if len(change.changed)]
    if not rivals:
        return replace(first, lead=first.score)
    leads = -model.gains(best, [change for _, change in rivals]) - first.repair.surprise(d)
    leads += [rival.repair.surprise(d) for rival, _ in rivals]
    close = [rival for (rival, _), lead in zip(rivals, leads, strict=True) if lead <= LEAD]
    channels = sorted({channel for each in [first, *close] for channel in each.channels})
    return replace(first, lead=float(leads.min()), channels=tuple(channels))


def _undoing(findings: Sequence[Suspect], d: int) -> Wiring:
    return reduce(Wiring.then, (each.repair.wiring(d) for each in findings), Wiring.identity(d))


def planted(d: int, count: int, rng: np.random.Generator) -> list[Move]:
    """Random faults, ``count`` of each kind. Runs are as long as a small connector."""
    length, moves = int(np.clip(d // 2, 2, 8)), []
    for _ in range(count):
        first, second = np.sort(rng.choice(d, 2, replace=False)).tolist()
        start, low = int(rng.integers(d - length + 1)), int(rng.integers(d - 2 * length + 1))
        moves += [
            Move("swap", first, 1, second - first),
            Move("reversed", start, length),
            Move("banks", low, length, int(rng.integers(length, d - low - length + 1))),
            Move("slip", start, length, int(rng.choice([-1, 1]))),
            Move("inverted", int(rng.integers(d))),
        ]
    return moves
