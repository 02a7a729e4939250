"""The faults of a recording whose wiring stays the same throughout, and what could be missed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import gammaln

from symlift._arrays.moments.similarity import typical_link
from symlift._arrays.placement.assignment import Assignment
from symlift._arrays.placement.embedding import Neighbourhoods
from symlift._arrays.placement.symmetries import symmetries
from symlift._arrays.wiring.channels import Polarity, likely_signs
from symlift._arrays.wiring.evidence import Calibrated, Weighing
from symlift._arrays.wiring.faults import Wiring
from symlift._arrays.wiring.field import Field
from symlift._arrays.wiring.search import LEAD, LEVEL, Explanation, Repair, Suspect, explain
from symlift._domains.geometry import principal_axes

# Shares of the similarities' variance that a map explains. Below the first, rightly and wrongly
# wired arrays look alike. Below the second, a wholly different map is looked for.
_LEAST_FIT, GOOD_FIT = 0.35, 0.55
_SMALL = 24  # channels, up to which one swap changes a sixth of all pairs or more


@dataclass(frozen=True)
class Scramble:
    """The repair that places all the channels afresh."""

    change: Wiring
    kind = "scrambled"

    def wiring(self, d: int) -> Wiring:
        return self.change

    def surprise(self, d: int) -> float:
        """The nats that it takes to list the moved channels in their new order."""
        return float(gammaln(d + 1) - gammaln(d + 1 - len(self.change.changed)))

    def __str__(self) -> str:
        return (
            "No few faults explain the data. When the channels are placed afresh, "
            f"{len(self.change.changed)} of {len(self.change.order)} move."
        )


@dataclass(frozen=True)
class Diagnosis:
    """The explanations of the channels' ``places`` and ``signs``, with the models behind them.

    With all findings undone, the map ``explains`` a share of the similarities. Below the share that
    is ``needed``, nothing is found.
    """

    field: Field
    evidence: Weighing
    places: Explanation
    polarity: Polarity
    signs: Explanation
    correlations: np.ndarray
    explains: float
    needed: float

    @property
    def trusted(self) -> bool:
        return self.explains >= self.needed

    @property
    def repair(self) -> Wiring:
        return Wiring(self.places.sure.order, self.signs.sure.signs)


def diagnose(
    coherences: np.ndarray,
    positions: np.ndarray,
    live: np.ndarray,
    extra: Sequence[Repair] = (),
    rng: np.random.Generator | None = None,
) -> Diagnosis:
    """Undo faults one at a time. With ``rng``, a map that stays poor is also placed afresh."""
    d, flips = len(live), likely_signs(coherences, live)
    given = Wiring.identity(d)
    field = Field(Wiring(given.order, flips).pairs(coherences), positions, live, extra)
    # Among few channels, some octave suits even a wrong map, and would hide its fault.
    unfitted = field.evidence(given, fitted=False) if live.sum() <= _SMALL else None
    places = explain(Calibrated(field.evidence, field.proposals, given, unfitted), d)
    evidence = field.evidence(places.best)
    if rng is not None and (evidence.explains < GOOD_FIT or len(places.findings) > 2):
        evidence, places = _afresh(field, evidence, places, rng) or (evidence, places)
    explains, needed = evidence.explains, fit_needed(live.sum(), _spent(places))

    correlations = np.tensordot(evidence.octaves, coherences.real, 1)
    points = field.positions[places.best.order]
    due = places.best.pairs(evidence.kernel.expected) * np.any(points[:, None] != points, axis=2)
    polarity = Polarity(correlations, due, live, flips < 0, field.mixed)
    signs = explain(polarity, d)
    if explains < needed:
        places = signs = Explanation([], None, given, given)
        evidence = field.evidence(given)
    return Diagnosis(field, evidence, places, polarity, signs, correlations, explains, needed)


def fit_needed(n_channels: int, spent: float) -> float:
    """The share that a map must explain, if the repairs that led to it took ``spent`` nats to name.

    A few channels fit some map by chance. A share R² of n independent values is worth
    −n log(1 − R²) / 2 nats, and about a third of the pairs of channels are independent.
    """
    independent = n_channels * (n_channels - 1) / 6
    return max(_LEAST_FIT, 1 - np.exp(-2 * (spent + LEVEL) / independent))


def _spent(explanation: Explanation) -> float:
    return sum(each.repair.surprise(len(explanation.best.order)) for each in explanation.findings)


def _afresh(
    field: Field, usual: Weighing, stepwise: Explanation, rng: np.random.Generator
) -> tuple[Weighing, Explanation] | None:
    """A new place for every channel, if that explains the data better than the faults found."""
    d, given = len(field.live), Wiring.identity(len(field.live))
    if not (found := _placements(field, stepwise.best, rng)):
        return None
    best, *rivals = found
    evidence, surprise = field.evidence(best), Scramble(best).surprise(d)
    score = _gain(evidence, given, best) - surprise
    over_steps = _gain(evidence, stepwise.best, best) + _spent(stepwise) - surprise
    needed = max(fit_needed(field.live.sum(), surprise), GOOD_FIT)
    if min(score, over_steps) < LEVEL or evidence.explains < needed:
        return usual, _doubted(usual, stepwise, found)
    if candidate := _candidate_like(field, evidence, best):
        wiring = candidate.wiring(d)
        saved = surprise - candidate.surprise(d)
        finding = Suspect(candidate, score + saved, saved, tuple(wiring.changed.tolist()))
        return field.evidence(wiring), Explanation([finding], None, wiring, wiring)
    rivals += [best.then(move.wiring(d)) for move in field.proposals(evidence, best)]
    lead = min(
        (
            # Misfit adds up over the many channels of a mirror image, so its gain is discounted.
            -evidence.gains(best, [best.inverse().then(rival)])[0] / np.log2(len(differing))
            + (Scramble(rival).surprise(d) - surprise) / 4
            for rival in rivals
            if np.isin(differing := rival.differs(best), best.changed).any()
        ),
        default=score,
    )
    finding = Suspect(Scramble(best), score, float(lead), tuple(best.changed.tolist()))
    # One strong wave can suit another map better than the true one. So a map that fits in part, and
    # has no fault that can be named, is not condemned without a sure alternative.
    if not (finding.sure or stepwise.findings) and usual.explains > evidence.explains / 3:
        return usual, replace(stepwise, runner_up=replace(finding, score=LEVEL))
    return evidence, Explanation([finding], None, best, best if finding.sure else given)


def _candidate_like(field: Field, evidence: Weighing, best: Wiring) -> Repair | None:
    """The user's candidate that fits as well as the best placement, if just one does.

    A wholly shuffled map shows no octave's worth, so the steps from it can miss a candidate.
    """
    d, given = len(best.order), Wiring.identity(len(best.order))
    fitting = [
        repair
        for repair in field.extra
        if repair.kind == "candidate"
        and field.allows(given, wiring := repair.wiring(d))
        and (not len(wiring.differs(best)) or _gain(evidence, wiring, best) < LEAD)
    ]
    return fitting[0] if len(fitting) == 1 else None


def _doubted(evidence: Weighing, stepwise: Explanation, rivals: list[Wiring]) -> Explanation:
    """Several repairs in a row can end at a wrong map, such as one with a half mirrored.

    So none of them is sure if another placement, as simple but far different, fits as well.
    """
    simple = [rival for rival in rivals if _n_moved(rival) <= 1.5 * _n_moved(stepwise.best)]
    changes = [stepwise.best.inverse().then(rival) for rival in simple]
    z, mu = evidence.kernel.projections(stepwise.best, changes)
    large = np.array([4 * _n_moved(change) > len(change.order) for change in changes], bool)
    if len(stepwise.findings) <= 2 or not np.any(large & (mu > LEVEL) & (z > 0)):
        return stepwise
    findings = [replace(finding, lead=0.0) for finding in stepwise.findings]
    return replace(stepwise, findings=findings, sure=Wiring.identity(len(stepwise.best.order)))


def _gain(evidence: Weighing, old: Wiring, new: Wiring) -> float:
    """The gain of a change to many channels, whose evidence sums many parts and so is normal."""
    views, change = (evidence.kernel, evidence.plain), old.inverse().then(new)
    z = np.mean([view.projections(old, [change])[0, 0] for view in views])
    return float(2 * z * abs(z) * evidence.explains)


def _placements(field: Field, start: Wiring, rng: np.random.Generator) -> list[Wiring]:
    """The best assignments of the live channels to the sites, with the first one's mirrors."""
    columns, placed = np.flatnonzero(field.live), np.flatnonzero(field.placed)
    sites = field.positions[placed]
    if len(np.unique(sites, axis=0)) < len(sites) or fit_needed(len(columns), len(columns)) > 0.9:
        return []

    def typical(similarity: np.ndarray) -> np.ndarray:
        similarity = similarity[np.ix_(columns, columns)]
        return similarity / typical_link(similarity)

    def completed(chosen: np.ndarray) -> Wiring:
        """The other channels get the sites that are left, their own where that is free."""
        order, rest = np.arange(len(field.live)), np.setdiff1d(placed, columns)
        order[columns], left = placed[chosen], np.setdiff1d(placed, placed[chosen])
        order[np.setdiff1d(rest, left)] = np.setdiff1d(left, rest)
        return Wiring.of(order)

    similarity = typical(field.similarities.mean(axis=0))
    first = np.searchsorted(placed, start.order[columns])
    found = Assignment(similarity, sites).search(Neighbourhoods(similarity), rng, [first])
    # A map that is nearly right shows which octaves should settle the rest.
    refined = Assignment(typical(field.evidence(completed(found[0])).kernel.observed), sites)
    best, *others = refined.ranked([*map(refined.polish, found), *found])
    images = sorted((completed(image[best]) for image in symmetries(sites)), key=_n_moved)
    points = principal_axes(sites)
    for flip in 1 - 2 * np.eye(points.shape[1]):  # a cap is nearly, but not quite, its own mirror
        image = linear_sum_assignment(cdist(points * flip, points, "sqeuclidean"))[1]
        others.append(refined.polish(image[best]))
    return [*images, *map(completed, others)]


def _n_moved(wiring: Wiring) -> int:
    return len(wiring.changed)
