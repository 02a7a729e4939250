"""The mistakes that wiring allows, as signed permutations, and a shortlist of the likely ones.

The shortlist ranks moves by what they add to the score Σ S∘W, for measured similarities S and
expected ones W. For a move with the matrix P = I + E, the score of P W Pᵀ gains
2 tr(S E W) + tr(S E W Eᵀ). Reversals and exchanges of banks are sets of disjoint swaps, whose terms
in that sum are shared between overlapping moves. So running sums give the gains of all of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import log
from typing import Literal, Self, assert_never

import numpy as np

from symlift._arrays.placement.assignment import swap_gains

_LONGEST_BANK = 128  # channels; the largest headstages have this many on one connector
_MOST_LINES = 128  # centres of reversal, and distances between banks, that are searched


@dataclass(frozen=True, eq=False)
class Wiring:
    """A signed permutation: column ``i`` is ``signs[i]`` times the true channel ``order[i]``."""

    order: np.ndarray
    signs: np.ndarray

    @classmethod
    def identity(cls, d: int) -> Self:
        return cls(np.arange(d), np.ones(d, int))

    @classmethod
    def of(cls, order: np.ndarray) -> Self:
        return cls(np.asarray(order), np.ones(len(order), int))

    @property
    def changed(self) -> np.ndarray:
        """The columns that are moved or inverted."""
        return np.flatnonzero((self.order != np.arange(len(self.order))) | (self.signs < 0))

    def then(self, change: "Wiring") -> "Wiring":
        """This wiring, with its columns rearranged once more by ``change``."""
        return Wiring(self.order[change.order], self.signs[change.order] * change.signs)

    def inverse(self) -> "Wiring":
        back = np.argsort(self.order)
        return Wiring(back, self.signs[back])

    def differs(self, other: "Wiring") -> np.ndarray:
        """The columns that the two wirings explain differently."""
        return np.flatnonzero((self.order != other.order) | (self.signs != other.signs))

    def pairs(self, matrix: np.ndarray, signed: bool = True) -> np.ndarray:
        """What a matrix between true channels, or a stack of them, looks like between columns."""
        moved = matrix.take(self.order, axis=-2).take(self.order, axis=-1)
        if signed and self.signs.min() < 0:
            moved *= np.outer(self.signs, self.signs).astype(moved.dtype)
        return moved


@dataclass(frozen=True)
class Move:
    """The columns from ``start`` on, ``length`` of them, move by ``shift``, or are turned over.

    In a swap or between banks, the columns that they land on move the other way. In a slip, the
    one that is pushed off one end of the run comes in at the other. A ``near`` swap is of two
    neighbours.
    """

    kind: Literal["swap", "reversed", "banks", "slip", "inverted"]
    start: int
    length: int = 1
    shift: int = 0
    near: bool = field(default=False, compare=False)

    def order(self, d: int) -> np.ndarray:
        order, run = np.arange(d), np.arange(self.start, self.start + self.length)
        if self.kind == "reversed":
            order[run] = run[::-1]
        elif self.kind == "slip":
            order[run] = np.roll(run, -self.shift)
        elif self.kind == "swap" or self.kind == "banks":
            order[run], order[run + self.shift] = run + self.shift, run
        elif self.kind != "inverted":
            assert_never(self.kind)
        return order

    def wiring(self, d: int) -> Wiring:
        signs = np.ones(d, int)
        signs[self.start : self.start + self.length] = -1 if self.kind == "inverted" else 1
        return Wiring(self.order(d), signs)

    def surprise(self, d: int) -> float:
        """The nats that it takes to single out this move among those of its kind.

        A length of n has a prior probability of about 1 / n², as in Rissanen's code for integers.
        Swaps are taken to be as common as the three kinds of run together.
        """
        if self.kind == "inverted" or self.near:
            return log(d)
        places = {"reversed": d, "slip": 2 * d}.get(self.kind, d * d / 2)
        return log(places * self.length**2 * (1 if self.kind == "swap" else 3))


def shortlist(similarity: np.ndarray, expected: np.ndarray, count: int = 8) -> list[Move]:
    """The ``count`` moves of each kind, inversions aside, that do most for the score.

    Both matrices are between columns, and have a zero diagonal. Any cost can then rank the moves.
    """
    swaps = swap_gains(similarity, expected)
    first, second = np.triu_indices(len(swaps), 1)
    top = np.argsort(-swaps[first, second], kind="stable")[:count]
    found = [
        Move("swap", int(i), 1, int(j - i)) for i, j in zip(first[top], second[top], strict=True)
    ]
    for moves in (_reversals, _banks, _slips):
        ranked = sorted(moves(similarity, expected, swaps), key=lambda each: -each[0])
        found += [move for _, move in ranked[:count]]
    return found


def _promising(swaps: np.ndarray, offsets: range) -> Sequence[int]:
    """In a large array, only the diagonals on which single swaps lose least."""
    if len(offsets) <= _MOST_LINES:
        return offsets

    def loss(offset: int) -> float:
        gains = swaps.diagonal(offset)
        return -float(np.sort(gains[gains != 0])[-2:].sum())

    return sorted(offsets, key=loss)[:_MOST_LINES]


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
    for offset in _promising(swaps[:, ::-1], range(4 - d, d - 3)):
        ends = d - 1 - offset  # the sum of a run's first and last column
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
    for shift in _promising(swaps, range(2, d - 1)):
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
