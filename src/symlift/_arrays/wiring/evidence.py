"""The evidence for a repair, weighed against how far this array strays from what is expected.

A repair changes the expected similarities by some Δ. Project the measured ones onto Δ, about the
midpoint of the two expectations: the result z is near −μ if the wiring is right, and near +μ if the
repair is. Both are in units of the array's own *misfit*, which is the scatter of such projections
over all swaps of neighbours. It is an empirical null (B. Efron, "Large-scale simultaneous
hypothesis testing", 2004): sources, waves and references raise it just as sampling noise does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from symlift._arrays.moments.links import nearest_features
from symlift._arrays.moments.similarity import balanced
from symlift._arrays.wiring.faults import Wiring
from symlift._arrays.wiring.search import MOST_FAULTS, Repair

_RIDGE = 0.01  # the share of a channel's variance below which detail is taken for noise
_LEAST_MISFIT = 0.05  # of a typical link; no real array follows a model more closely
# The next two are calibrated together with the level, by benchmarks/map_checks.py. Most misfit only
# makes a right map's z more or less negative, so a positive z is rarer than the scatter suggests.
_WEIGHT = 3.0
_FREEDOM = 12  # of Student's t


@dataclass(frozen=True)
class Agreement:
    """``observed`` similarities between columns, and those ``expected`` between true channels.

    Only pairs of ``live`` columns count. The model ``explains`` a share of their variance, and each
    column's residual variance is ``straying`` times the typical one.
    """

    observed: np.ndarray
    expected: np.ndarray
    live: np.ndarray
    misfit: float
    explains: float
    straying: np.ndarray

    @classmethod
    def under(
        cls, wiring: Wiring, observed: np.ndarray, expected: np.ndarray, live: np.ndarray
    ) -> Self:
        """With the slope, the offset and the misfit that they have if ``wiring`` is the truth."""
        pairs = np.outer(live, live) & ~np.eye(len(live), dtype=bool)
        due = wiring.pairs(expected)
        x, y = due[pairs], observed[pairs]
        slope = np.float32(max(np.mean((y - y.mean()) * x) / (x.var() + 1e-12), 1e-6))
        observed = np.where(pairs, observed - y.mean() + slope * x.mean(), 0).astype(np.float32)
        due = slope * due[np.ix_(live, live)]
        residual, straying = observed[np.ix_(live, live)] - due, np.ones(len(live))
        variances = np.mean(residual**2, axis=1) + 1e-12
        straying[live] = variances / np.median(variances)
        explains = min(float(slope**2 * x.var() / (y.var() + 1e-12)), 1)
        return cls(observed, slope * expected, live, _misfit(residual, due), explains, straying)

    def projections(self, wiring: Wiring, changes: Sequence[Wiring]) -> np.ndarray:
        """z and μ for each change."""
        due = wiring.pairs(self.expected)
        along, lengths = np.zeros((2, len(changes)))
        for k, change in enumerate(changes):
            moved = change.changed
            rows, signs = moved[self.live[moved]], change.signs.astype(np.float32)
            step = due[change.order[rows]].take(change.order, axis=1) * signs[rows, None]
            step = (step * signs - due[rows]) * self.live
            counted = step.copy()
            counted[:, moved] /= 2  # these pairs are met from both ends
            along[k] = np.vdot(self.observed[rows] - due[rows], counted)
            lengths[k] = np.vdot(step, counted)
        return (
            np.array([along - lengths / 2, lengths / 2]) / (np.sqrt(lengths) + 1e-9) / self.misfit
        )

    def fits(self, wiring: Wiring) -> np.ndarray:
        return channel_fits(self.observed, wiring.pairs(self.expected), self.live)


@dataclass(frozen=True)
class Weighing:
    """A sharp view and a plain one, the weights of the ``octaves``, and how many were fitted.

    It is ``signed`` unless neighbours are out of phase, and so alike only in magnitude.
    """

    kernel: Agreement
    plain: Agreement
    octaves: np.ndarray
    n_fitted: int = 0
    signed: bool = True

    @property
    def explains(self) -> float:
        """The share of the similarities' variance that the model explains: an adjusted R²."""
        n = np.count_nonzero(self.kernel.live)
        n_pairs = n * (n - 1) / 2
        return max(1 - (1 - self.kernel.explains) * n_pairs / max(n_pairs - self.n_fitted, 1), 0)

    def gains(self, wiring: Wiring, changes: Sequence[Wiring], planted: bool = False) -> np.ndarray:
        """The calibrated log likelihood ratio of each change or, if ``planted``, of undoing it."""
        views = np.array([view.projections(wiring, changes) for view in (self.kernel, self.plain)])
        views[:, 0] *= -1 if planted else 1
        z, mu = views.mean(axis=0)
        # Neither view can speak for the other: if one is unconvinced, so is their mean.
        z = np.minimum(z, 2 * np.maximum(views[:, 0].min(axis=0), 0))
        moved = [change.changed for change in changes]
        # A channel that fits no place is poor evidence for any.
        straying = np.sqrt([max(self.kernel.straying[each].mean(), 1) for each in moved])
        return _WEIGHT * self.explains * student_ratio(z / straying, mu / straying)


class Calibrated:
    """A model whose misfit is measured with the likely faults undone, lest they hide in it.

    ``weigh`` gives the evidence under a wiring, and ``propose`` the repairs that it suggests. The
    evidence is fitted to a map that may be wrong, so an ``unfitted`` one may suggest a repair too.
    """

    def __init__(
        self,
        weigh: Callable[[Wiring], Weighing],
        propose: Callable[[Weighing, Wiring], Sequence[Repair]],
        start: Wiring,
        unfitted: Weighing | None = None,
    ) -> None:
        self._proposed: dict[bytes, Sequence[Repair]] = {}
        self._propose, self.evidence, wiring = propose, weigh(start), start
        for undone in range(MOST_FAULTS):
            # Were small gains taken again and again, any array would come to fit some map.
            steps = _steps(self.evidence, wiring, self.proposals(wiring), min(undone, 2))[:1]
            if unfitted and not undone:
                steps += _steps(unfitted, wiring, propose(unfitted, wiring), 0)[:3]
            if not steps:
                break
            weighed = [(weigh(step), step) for step in steps]
            self.evidence, wiring = max(weighed, key=lambda each: each[0].kernel.explains)
        if wiring is not start:
            self._proposed.pop(_key(start))

    def proposals(self, wiring: Wiring) -> Sequence[Repair]:
        if (key := _key(wiring)) not in self._proposed:
            self._proposed[key] = self._propose(self.evidence, wiring)
        return self._proposed[key]

    def gains(self, wiring: Wiring, changes: Sequence[Wiring]) -> np.ndarray:
        return self.evidence.gains(wiring, changes)


def student_ratio(z: np.ndarray, mu: np.ndarray | float) -> np.ndarray:
    """The log likelihood ratio of Student's t about +μ to that about −μ.

    Its heavy tails give little credit to a z that is far from both, which neither wiring explains.
    """
    return (_FREEDOM + 1) / 2 * np.log((_FREEDOM + (z + mu) ** 2) / (_FREEDOM + (z - mu) ** 2))


def channel_fits(observed: np.ndarray, due: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Each live channel's correlation between its similarities and those that are due."""
    a, b = (each[np.ix_(live, live)] for each in (observed, due))
    a, b = (each - each.mean(axis=1, keepdims=True) for each in (a, b))
    fits = np.full(len(live), np.nan)
    fits[live] = np.sum(a * b, axis=1) / np.sqrt(np.sum(a * a, 1) * np.sum(b * b, 1) + 1e-12)
    return fits


def sharpened(correlations: np.ndarray, live: np.ndarray, ridge: float = _RIDGE) -> np.ndarray:
    """The similarities between the live channels, with far-reaching sources played down."""
    result, live = np.zeros_like(correlations), live & (correlations.diagonal() > 0)
    if live.sum() > 1:
        result[np.ix_(live, live)] = balanced(logarithm(correlations[np.ix_(live, live)], ridge))
    return result


def logarithm(correlations: np.ndarray, ridge: float) -> np.ndarray:
    """The matrix logarithm off its diagonal, less its median, which a reference would shift."""
    values, vectors = np.linalg.eigh(correlations)
    result = (vectors * np.log(np.maximum(values, 0) + ridge)) @ vectors.T
    result -= np.median(result[np.triu_indices(len(result), 1)])
    np.fill_diagonal(result, 0)
    return result


def _steps(
    evidence: Weighing, wiring: Wiring, repairs: Sequence[Repair], least: float
) -> list[Wiring]:
    """Where the promising repairs with a z of at ``least`` so much lead, the likeliest first."""
    d = len(wiring.order)
    changes = [repair.wiring(d) for repair in repairs]
    z, mu = evidence.kernel.projections(wiring, changes)
    odds = _WEIGHT * 2 * z * mu - [repair.surprise(d) for repair in repairs]
    return [wiring.then(changes[k]) for k in np.argsort(-odds) if odds[k] > 0 and z[k] >= least]


def _misfit(residual: np.ndarray, due: np.ndarray) -> float:
    """The scatter of the residual along the swaps of each channel with its three nearest."""
    own, squares, lengths = np.arange(len(due)), 0.0, 1e-24
    for other in nearest_features(due, 3).T:
        step = due[other] - due
        step[own, own] = step[own, other] = 0
        squares += np.sum(np.sum((residual - residual[other]) * step, axis=1, dtype=float) ** 2)
        lengths += 2 * np.sum(step**2, dtype=float)
    return (
        float(np.hypot(np.sqrt(squares / lengths), _LEAST_MISFIT * due.max(axis=1).mean())) + 1e-9
    )


def _key(wiring: Wiring) -> bytes:
    return wiring.order.tobytes() + wiring.signs.tobytes()
