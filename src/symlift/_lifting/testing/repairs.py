"""Whether a repair of the wiring is real, and which faults these data would have shown.

A false alarm makes someone rewire a good rig. So a repair must gain steadily across blocks of rows,
in every view that counts, by more than the array's own misfit, and by a fair share of what the same
repair would bring if the fault were there.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symlift._arrays.inference import thresholds
from symlift._arrays.moments.similarity import (
    balanced,
    jackknife_error,
    likely_similarity,
    logarithm,
)
from symlift._arrays.placement.relations import Relations
from symlift._core.verdict import Measure
from symlift._domains.geometry import neighbours, spacing
from symlift._lifting.placement.wiring import Move

STEADINESS, SIZE, WEAKEST_VIEW, OVER_MISFIT = (
    "gain over its standard error",
    "share of the ideal gain",
    "share in the weakest view",
    "gain over the misfit",
)
NEIGHBOUR_SWAP = "swap of neighbours"

_COUNTS = 0.15  # the weight from which a view must agree
_PLANTED = 24
_CONNECTOR = 8


@dataclass(frozen=True)
class Trial:
    """The measures of one repair, and the levels that they must exceed."""

    evidence: dict[str, Measure]
    levels: dict[str, float]

    @property
    def passes(self) -> bool:
        return all(self.evidence[name].value > level for name, level in self.levels.items())

    @property
    def is_suspect(self) -> bool:
        """Too steady and too large to dismiss, whether or not it passes."""
        level = max(thresholds.FAULT_SIGMAS, self.levels[STEADINESS] / 2)
        steady = self.evidence[STEADINESS].value > level
        return steady and self.evidence[SIZE].value > self.levels[SIZE]


class Bench:
    """Tries repairs on the similarities between all columns.

    A channel that was set aside is given the similarities that its stated place predicts. With
    none, its neighbours would seem to gain by closing the gap.
    """

    def __init__(self, relations: Relations, positions: np.ndarray) -> None:
        samples, metric = relations.samples, relations.metric
        self.expected = likely_similarity(positions)
        self.positions, self.live = positions, relations.live
        self._noisy = relations.live[relations.noisy]
        measured = metric.resampled(samples, range(len(samples.blocks)), groups=16)
        views = [
            logarithm(metric.correlations(measured.covariances[view]))
            for view, weight in metric.weights.items()
            if weight > _COUNTS
        ]
        # A noisy channel seems to gain by moving to an edge, unless its links are scaled up.
        views.append(balanced(measured.similarity))
        stack = [measured.similarity, *views, *measured.left_out]
        self._stack = np.repeat(self.expected[None], len(stack), axis=0)
        self._stack[:, self.live[:, None], self.live] = stack
        self.similarity, self._n_views = self._stack[0], len(views)

    def under(self, order: np.ndarray) -> np.ndarray:
        """The expected similarity if column i comes from position ``order[i]``."""
        return self.expected[np.ix_(order, order)]

    def is_nudge(self, order: np.ndarray, change: np.ndarray) -> bool:
        """Whether a change only takes a noisy channel a step or two, as noise alone can."""
        moved = np.flatnonzero(change != np.arange(len(change)))
        steps = self.positions[order[change[moved]]] - self.positions[order[moved]]
        short = np.linalg.norm(steps, axis=1) < 2.1 * np.median(spacing(self.positions))
        return len(moved) <= 3 and bool(short.all() and np.isin(moved, self._noisy).any())

    def fits(self, order: np.ndarray) -> np.ndarray:
        """Each channel's correlation between its similarities and those that its place predicts."""
        pairs, result = np.ix_(self.live, self.live), np.full(len(order), np.nan)
        a, b = (
            m[pairs] - m[pairs].mean(1, keepdims=True) for m in (self.similarity, self.under(order))
        )
        result[self.live] = np.sum(a * b, axis=1) / np.sqrt(
            np.sum(a * a, 1) * np.sum(b * b, 1) + 1e-12
        )
        return result

    def trials(self, order: np.ndarray) -> "Trials":
        return Trials(self._stack, self._n_views, self.under(order), self.positions[order])


class Trials:
    """Changes to one map. The levels come from swaps of neighbours, planted in these very data."""

    def __init__(
        self, stack: np.ndarray, n_views: int, expected: np.ndarray, points: np.ndarray
    ) -> None:
        self._stack, self._n_views, self._expected = stack, n_views, expected
        self._amplitude = max(np.vdot(stack[0], expected) / np.vdot(expected, expected), 0.2)
        self._misfit = float(np.std(stack[0] - self._amplitude * expected)) + 1e-9
        pairs = np.unique(np.sort(np.c_[: len(points), neighbours(points, 1)[1]]), axis=0)
        self.close_swaps = [Move("swap", int(i), 1, int(j - i)) for i, j in pairs]
        some = self.close_swaps[:: len(pairs) // 48 + 1]
        planted = [self._measure(move.order(len(points)), -1) for move in some]
        size, steadiness = (
            float(np.median([abs(each[name].value) for each in planted]))
            for name in (SIZE, STEADINESS)
        )
        self._levels = {
            STEADINESS: thresholds.fault_sigmas(steadiness),
            SIZE: thresholds.FAULT_SIZE * size,
            WEAKEST_VIEW: thresholds.FAULT_SIZE * size / 2,
            OVER_MISFIT: thresholds.FAULT_MISFIT,
        }

    def repair(self, change: np.ndarray) -> Trial:
        return self._trial(change, 1)

    def would_show(self, move: Move) -> bool:
        """Whether the repair of this fault would pass, had the fault been made."""
        return self._trial(move.order(len(self._expected)), -1).passes

    def power(self, rng: np.random.Generator) -> dict[str, float]:
        """The share of planted faults of each kind that would show."""
        shown: dict[str, list[bool]] = {
            NEIGHBOUR_SWAP: list(map(self.would_show, self.close_swaps))
        }
        for move in _plantings(len(self._expected), rng):
            shown.setdefault(move.kind, []).append(self.would_show(move))
        return {kind: float(np.mean(results)) for kind, results in shown.items()}

    def _trial(self, change: np.ndarray, sign: int) -> Trial:
        """A change that is nearly a symmetry could gain little, so its gain must be the surer."""
        evidence, levels = self._measure(change, sign), dict(self._levels)
        size = abs(evidence[SIZE].value) + 1e-9
        for name, odds in (
            (STEADINESS, thresholds.FAULT_ODDS),
            (OVER_MISFIT, thresholds.MISFIT_ODDS),
        ):
            ideal = abs(evidence[name].value) / size
            levels[name] = max(levels[name], odds / 2 / (ideal + 1e-9))
        return Trial(evidence, levels)

    def _measure(self, change: np.ndarray, sign: int) -> dict[str, Measure]:
        moved = np.flatnonzero(change != np.arange(len(change)))
        step = self._expected[np.ix_(change[moved], change)] - self._expected[moved]
        counted = 2 * step  # each pair counts from both ends
        counted[:, moved] = step[:, moved]
        gains = sign * np.tensordot(self._stack[:, moved], counted, 2)
        length = float(np.vdot(step, counted)) + 1e-4
        ideal, error = (
            self._amplitude * length / 2,
            float(jackknife_error(gains[1 + self._n_views :])),
        )
        return {
            STEADINESS: Measure(float(gains[0] / (error + 1e-4)), 1.0),
            SIZE: Measure(float(gains[0] / ideal), float(error / ideal)),
            WEAKEST_VIEW: Measure(float(gains[1 : 1 + self._n_views].min() / ideal), np.nan),
            OVER_MISFIT: Measure(float(gains[0] / (self._misfit * np.sqrt(2 * length))), np.nan),
        }


def _plantings(d: int, rng: np.random.Generator) -> Iterator[Move]:
    length = int(np.clip(d // 2, 2, _CONNECTOR))
    for _ in range(_PLANTED):
        first, second = np.sort(rng.choice(d, 2, replace=False)).tolist()
        start, low = int(rng.integers(d - length + 1)), int(rng.integers(d - 2 * length + 1))
        yield Move("swap", first, 1, second - first)
        yield Move("reversed", start, length)
        yield Move("banks", low, length, int(rng.integers(length, d - low - length + 1)))
        yield Move("slip", start, length, int(rng.choice([-1, 1])))
