"""The mistakes that wiring allows, and what undoing each would add to the score Σ S∘W.

A move permutes the columns of a recording. For its matrix P = I + E, the score of P W Pᵀ gains
2 tr(S E W) + tr(S E W Eᵀ). Reversals and exchanges of banks are sets of disjoint swaps, whose terms
in that sum are shared between overlapping moves. So running sums give the gains of all of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from symlift._arrays.placement.assignment import swap_gains

Kind = Literal["swap", "reversed", "banks", "slip"]

_LONGEST_BANK = 128


@dataclass(frozen=True)
class Move:
    """The columns from ``start`` on, ``length`` of them, move by ``shift`` or are reversed.

    In a swap or between banks, the columns that they land on move the other way. In a slip, the
    one that is pushed off one end of the run comes in at the other.
    """

    kind: Kind
    start: int
    length: int
    shift: int = 0

    def order(self, d: int) -> np.ndarray:
        order, run = np.arange(d), np.arange(self.start, self.start + self.length)
        if self.kind == "reversed":
            order[run] = run[::-1]
        elif self.kind == "slip":
            order[run] = np.roll(run, -self.shift)
        else:
            order[run], order[run + self.shift] = run + self.shift, run
        return order


def best_moves(similarity: np.ndarray, expected: np.ndarray, count: int) -> list[Move]:
    """Up to ``count`` moves of each kind that raise the score, the largest gain first."""
    swaps = swap_gains(similarity, expected)
    first, second = np.nonzero(np.triu(swaps > 0, 1))
    top = np.argsort(-swaps[first, second])[:count]
    found = [
        (float(swaps[i, j]), Move("swap", int(i), 1, int(j - i)))
        for i, j in zip(first[top], second[top], strict=True)
    ]
    for moves in (_reversals, _banks, _slips):
        helpful = [each for each in moves(similarity, expected, swaps) if each[0] > 0]
        found += sorted(helpful, key=lambda each: -each[0])[:count]
    # Of two moves that differ by a symmetry of the layout, the shorter is the likelier.
    found.sort(key=lambda each: -each[0] * (1 - 1e-3 * each[1].length / len(swaps)))
    return [move for _, move in found]


def _interactions(
    similarity: np.ndarray, expected: np.ndarray, swaps: np.ndarray, a: slice, b: slice
) -> np.ndarray:
    """The gain of making a set of the swaps a[k] ↔ b[k] is this matrix summed over that set."""
    first, second = (m[a, a] + m[b, b] - m[a, b] - m[b, a] for m in (similarity, expected))
    first *= second
    np.fill_diagonal(first, swaps[a, b].diagonal())
    return first


def _reversals(
    similarity: np.ndarray, expected: np.ndarray, swaps: np.ndarray
) -> Iterator[tuple[float, Move]]:
    """The best run about each centre."""
    d = len(similarity)
    for ends in range(3, 2 * d - 4):  # the sum of a run's first and last column
        low, high = (ends - 1) // 2, ends // 2 + 1
        depth = min(low + 1, d - high)
        inward = slice(low, low - depth if low >= depth else None, -1)
        terms = _interactions(similarity, expected, swaps, inward, slice(high, high + depth))
        gains = np.cumsum(2 * np.tril(terms).sum(axis=1) - terms.diagonal())
        k = 1 + int(gains[1:].argmax())
        yield float(gains[k]), Move("reversed", low - k, high - low + 2 * k + 1)


def _banks(
    similarity: np.ndarray, expected: np.ndarray, swaps: np.ndarray
) -> Iterator[tuple[float, Move]]:
    """The best pair of runs at each distance."""
    d = len(similarity)
    for shift in range(2, d - 1):
        n = d - shift
        terms = _interactions(similarity, expected, swaps, slice(0, n), slice(shift, d))
        sums = np.zeros((n + 1, n + 1))
        np.cumsum(terms.cumsum(axis=1, dtype=float), axis=0, out=sums[1:, 1:])
        starts = np.arange(n - 1)[:, None]
        stops = np.minimum(starts + np.arange(2, min(shift, _LONGEST_BANK, n) + 1), n)
        gains = sums[stops, stops] - 2 * sums[starts, stops] + sums[starts, starts]
        start, k = np.unravel_index(gains.argmax(), gains.shape)
        yield float(gains[start, k]), Move("banks", int(start), int(stops[start, k] - start), shift)


def _slips(
    similarity: np.ndarray, expected: np.ndarray, swaps: np.ndarray
) -> Iterator[tuple[float, Move]]:
    """The best run from each start, in each direction."""
    d = len(similarity)
    for shift in (1, -1):
        s, w = (m[::shift, ::shift].astype(float) for m in (similarity, expected))
        pull, steps = s @ w, np.diff(w, axis=0)
        # Entry [a, b]: columns a to b − 1 take the next one's place, and b takes that of a.
        along = np.r_[0, np.cumsum(pull.diagonal(1) - pull.diagonal()[:-1])]
        inner = np.pad((s[:-1, :-1] * np.diff(steps, axis=1)).cumsum(0).cumsum(1), (1, 0))
        ending = np.pad(np.cumsum(s[:-1] * steps, axis=0), [(1, 0), (0, 0)])
        across = np.tril(steps).T @ np.triu(s[:-1], 1) - (ending.diagonal() - ending)
        gains = 2 * (along - along[:, None] + pull.T - pull.diagonal() + across)
        gains += inner.diagonal() + inner.diagonal()[:, None] - 2 * inner
        for start in range(d - 2):
            last = start + 2 + int(gains[start, start + 2 :].argmax())
            first = start if shift == 1 else d - 1 - last
            yield float(gains[start, last]), Move("slip", first, last - start + 1, shift)
