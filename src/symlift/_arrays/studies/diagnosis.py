"""One recording against its peers: the faults that explain it, and those that it would show."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symlift._arrays.studies.matching import best_matches, swap_gains
from symlift._arrays.studies.peers import PeerModel
from symlift._arrays.studies.profiles import likeness
from symlift._arrays.wiring.faults import Move, Wiring
from symlift._arrays.wiring.search import (
    LEAD,
    LEVEL,
    Explanation,
    Repair,
    Suspect,
    explain,
    planted,
)
from symlift._arrays.wiring.whole_map_faults import MapFault, named

# People differ, and their likeness to a study goes down to 0.7. Repeats of one subject are more
# alike, which is no reason to expect as much of the next recording.
USUAL_LIKENESS = 0.7
_SPREAD = 0.04  # the standard deviation of that likeness between people
_PLANTED = 32  # swaps from which the power is counted, and a quarter as many of other kinds


@dataclass(frozen=True)
class PeerDiagnosis:
    """The ``explanation`` under ``model``, with the recording's likeness to its peers after it.

    Below ``least_likeness`` the peers are no model of this recording, and it is not accused.
    """

    model: PeerModel
    explanation: Explanation
    likeness: float
    least_likeness: float

    @property
    def unlike(self) -> bool:
        return self.likeness < self.least_likeness

    @property
    def wiring(self) -> Wiring:
        """The likeliest wiring, even where it is too unsure to report."""
        d, found = self.model.given.n_channels, self.explanation
        if self.unlike:
            return Wiring.identity(d)
        return found.best.then(found.hint.repair.wiring(d)) if found.hint else found.best

    def would_show(self, repair: Repair) -> bool:
        """Whether this fault would be reported, if the recording had it too."""
        d, found = self.model.given.n_channels, self.explanation.best
        evidence = self.model.evidence(found.then(repair.wiring(d).inverse()), found)
        return evidence - repair.surprise(d) > LEVEL

    def power(self, rng: np.random.Generator) -> dict[str, float]:
        """For each kind, the share of faults planted in this recording that would be reported."""
        d, found = self.model.given.n_channels, self.explanation.best
        shown: dict[str, list[bool]] = defaultdict(list)
        expected = self.model.template.rewired(found)
        for move in planted(d, _PLANTED, rng) if d > 3 else []:
            if move.kind != "swap" and len(shown[move.kind]) == _PLANTED // 4:
                continue
            shown[move.kind].append(self.would_show(self.model.marked(move, expected)))
        return {str(kind): float(np.mean(each)) for kind, each in shown.items()}


def diagnose(
    model: PeerModel,
    names: Sequence[str] | None,
    positions: np.ndarray | None,
    same_rig: bool,
    rng: np.random.Generator,
) -> PeerDiagnosis:
    """Look for a few faults and, if they leave the recording unusual, for any wiring at all.

    A free search makes even a recording of another rig fairly like its peers. So unless it is known
    to be of the ``same_rig``, what such a search finds must make it as like them as they are.
    """
    given, peers, d = model.given, model.peers, model.given.n_channels
    found = explain(model, d)

    def likeness_with(wiring: Wiring) -> float:
        return likeness(given, model.template.rewired(wiring))

    usual = peers.likenesses if len(peers) > 1 else np.array([USUAL_LIKENESS])
    several = len(found.findings) > 1 or not all(finding.sure for finding in found.findings)
    if several or likeness_with(found.best) < min(usual.min(), 0.9 * np.median(usual)):
        matches = best_matches(given, model.template, [Wiring.identity(d), found.best], rng)
        found = _placed_afresh(model, found, matches, names, positions)
    typical, kinds = float(np.median(usual)), [finding.repair.kind for finding in found.findings]
    least = min(typical, USUAL_LIKENESS) / 2
    if (
        not same_rig
        and len(found.best.changed) > d / 3
        and (len(kinds) > 1 or "scrambled" in kinds)
    ):
        least = max(least, min(typical - 2.5 * max(usual.std(), _SPREAD), USUAL_LIKENESS))
    return PeerDiagnosis(model, found, likeness_with(found.best), least)


def _placed_afresh(
    model: PeerModel,
    found: Explanation,
    matches: list[Wiring],
    names: Sequence[str] | None,
    positions: np.ndarray | None,
) -> Explanation:
    """The best of ``matches``, if it explains the recording better than the faults ``found``."""
    d = model.given.n_channels

    def cost(repairs: Sequence[Repair]) -> float:
        return sum(repair.surprise(d) for repair in repairs)

    matches = [_without_weak_inversions(model, match) for match in matches]
    accounts = [named(match, names, positions) for match in matches]
    scores = [
        model.evidence(matches[0], m) - cost(a) for m, a in zip(matches, accounts, strict=True)
    ]
    match, account = matches[best := int(np.argmax(scores))], accounts[best]
    odds = model.evidence(Wiring.identity(d), match) - cost(account)
    saved = cost([finding.repair for finding in found.findings]) - cost(account)
    if odds <= LEVEL or model.evidence(found.best, match) + saved <= LEAD:
        return found

    leads = _leads(model, match)
    rivals = [m for m, s in zip(matches, scores, strict=True) if scores[best] - s <= LEAD]
    mirrored = max(len(rival.differs(match)) for rival in rivals) > d / 2
    findings, sure = [], Wiring.identity(d)
    for repair in account:
        channels = repair.wiring(d).changed
        lead = float(leads[channels].min())
        if isinstance(repair, MapFault):  # it stands, though a few of its places be in doubt
            lead = float(np.quantile(leads[channels], 1 / 3, method="lower"))
            repair = _with_doubts(repair, np.flatnonzero(leads <= LEAD), mirrored, names)
        findings.append(Suspect(repair, odds, lead, tuple(channels.tolist())))
        if not findings[0].sure:  # the rest build on the first
            findings[-1] = replace(findings[-1], lead=min(lead, 0.0))
        if findings[-1].sure:
            sure = sure.then(repair.wiring(d))
    return Explanation(findings, None, match, sure)


def _without_weak_inversions(model: PeerModel, wiring: Wiring) -> Wiring:
    d = len(wiring.order)
    for column in np.flatnonzero(wiring.signs < 0).tolist():
        upright = wiring.then(Move("inverted", column).wiring(d))
        if model.evidence(upright, wiring) <= LEVEL:
            wiring = upright
    return wiring


def _leads(model: PeerModel, wiring: Wiring) -> np.ndarray:
    """By how many nats each channel's place beats an exchange with its closest rival."""
    d = len(wiring.order)
    gains = swap_gains(model.given, model.template.rewired(wiring))
    np.fill_diagonal(gains, -np.inf)
    swaps = (Move("swap", min(i, j), 1, abs(i - j)) for i, j in enumerate(gains.argmax(1).tolist()))
    return np.array([model.evidence(wiring.then(swap.wiring(d)), wiring) for swap in swaps])


def _with_doubts(
    fault: MapFault, doubtful: np.ndarray, mirrored: bool, names: Sequence[str] | None
) -> MapFault:
    sentence = fault.sentence
    if len(doubtful):
        labels = ", ".join(names[j] if names else str(j) for j in doubtful[:12])
        sentence += f" The places of {len(doubtful)} channels are in doubt, among them {labels}."
    if mirrored:
        sentence += (
            " A mirror image of this repair, such as left for right, fits about as well: settle "
            "that with a channel that you know."
        )
    return replace(fault, sentence=sentence)
