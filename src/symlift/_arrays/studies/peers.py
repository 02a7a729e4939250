"""Other recordings as the model of right wiring.

A change of wiring would move a recording's profile in some direction, and would move the mean of
its peers in another. The cosine between the two is positive where the recording is right as it
stands, and negative where it needs the change. Each peer, held against the rest, shows how large
that cosine is for this very change, and how much it varies. So a change that these recordings
hardly show, such as the exchange of left and right on a head, never gains much evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symlift._arrays.studies.matching import inversion_gains, swap_gains
from symlift._arrays.studies.profiles import Profile, agreement, usual_likeness
from symlift._arrays.wiring.faults import Move, Wiring, shortlist
from symlift._arrays.wiring.search import LEAD, Repair

# Before the peers are asked, the variance of Fisher's z over n entries with mean m is taken to be
# _CHANCE / n + (m / _STEADINESS)², as measured on EEG and ECG. This counts as _PRIOR peers.
_CHANCE, _STEADINESS, _PRIOR = 2.0, 6.0, 6
# An inversion of all channels shows only in the shape of the waves. A few sources set that for the
# whole array, so it varies as this many entries do, whatever the number of channels.
_SHAPE_ENTRIES = 50
_SYMMETRIC_CHANCE = 3.5  # the same as _CHANCE under an exact symmetry, measured on smooth fields
_STRAY = 0.01  # the share of channels that follow no peer, such as a loose electrode
_NEIGHBOURS = 3  # the channels that are most like a channel count as its neighbours
_REMEMBERED = 128  # the latest changes; twice as many as are planted in each recording
_SHORTLIST = 4  # moves of each kind that are put to the peers in one round


@dataclass(frozen=True)
class Habit(Move):
    """A fault that comes back in a study, and so is no surprise: it has these log ``odds``."""

    odds: float = 0.0

    def surprise(self, d: int) -> float:
        return min(super().surprise(d), -self.odds)


class Peers:
    """Rightly wired profiles, with what every recording that is compared with them asks again."""

    def __init__(self, stack: Profile) -> None:
        self.stack, self.template = stack, stack.mean()
        self._seen: dict[bytes, tuple[np.ndarray, np.ndarray, np.ndarray | None]] = {}

    def __len__(self) -> int:
        return len(self.stack)

    @cached_property
    def likenesses(self) -> np.ndarray:
        return usual_likeness(self.stack)

    def under(self, change: Wiring) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The sum of the entries that a change alters, its step, and each peer's Fisher z."""
        key = np.array([change.order, change.signs]).tobytes()
        if (found := self._seen.pop(key, None)) is None:
            rows = self.stack.rows(Wiring.identity(len(change.order)), change.changed)
            steps = rows - self.stack.rows(change, change.changed)
            total, step = rows.sum(axis=0), steps.sum(axis=0)
            found = (
                total,
                step,
                _fisher(steps, total - rows, step - steps) if len(rows) > 1 else None,
            )
        self._seen[key] = found
        if len(self._seen) > _REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return found


class PeerModel:
    """The model of one recording, whose ``peers`` are rightly wired and have its columns.

    The ``extra`` repairs are tried besides the usual moves.
    """

    def __init__(self, given: Profile, peers: Peers, extra: Sequence[Repair] = ()) -> None:
        self.given, self.peers, self.template, self.extra = given, peers, peers.template, extra

    def proposals(self, wiring: Wiring) -> list[Repair]:
        """The repairs that raise the agreement with the peers, and all the user's candidates."""
        d, expected = self.given.n_channels, self.template.rewired(wiring)
        base = agreement(self.given, expected)
        # A fault of a whole map means what it says only on the channels as they were given.
        extra = [each for each in self.extra if isinstance(each, Move) or len(wiring.changed) <= 2]
        return [
            repair
            for repair in [*extra, *self._moves(expected)]
            if repair.kind == "candidate"
            or agreement(self.given, expected.rewired(repair.wiring(d))) > base
        ]

    def gains(self, wiring: Wiring, changes: Sequence[Wiring]) -> np.ndarray:
        return np.array([self._gain(wiring, change) for change in changes])

    def _gain(self, wiring: Wiring, change: Wiring) -> float:
        """A change that takes back one repair and makes another must also pay in those two steps.

        In one cosine the two would cancel, however sure the first of them is.
        """
        other, elsewhere = wiring.then(change), np.setdiff1d(change.changed, wiring.changed)
        direct, apart = self.evidence(wiring, other), np.isin(change.order[elsewhere], elsewhere)
        if not (0 < len(elsewhere) < len(change.changed) and apart.all()):
            return direct
        between = Wiring(other.order.copy(), other.signs.copy())
        between.order[elsewhere], between.signs[elsewhere] = elsewhere, 1
        return min(direct, self.evidence(wiring, between) + self.evidence(between, other))

    def evidence(self, wiring: Wiring, other: Wiring) -> float:
        """The log likelihood ratio of ``other`` to ``wiring``, in nats."""
        change = wiring.then(other.inverse())
        if not len(channels := change.changed):
            return 0.0
        stays, given = Wiring.identity(len(change.order)), self.given.rewired(wiring.inverse())
        total, total_step, usual = self.peers.under(change)
        z = _fisher(given.rows(stays, channels) - given.rows(change, channels), total, total_step)
        entries = float(np.count_nonzero(total_step)) / len(given.own)
        entries *= given.pairs[:, channels].any(axis=(0, 2)).mean()  # a dead channel shows nothing
        if change.signs.max() < 0:
            entries = _SHAPE_ENTRIES
        return _log_ratio(float(z), usual, max(entries, 1), 2 * len(channels) > len(change.order))

    @staticmethod
    def marked(move: Move, expected: Profile) -> Move:
        """The move, marked as ``near`` if it swaps neighbours, which is the likelier mistake."""
        if move.kind != "swap":
            return move
        pair = [move.start, move.start + move.shift]
        links = expected.pairs[:, pair].mean(axis=0)
        ranks = np.sum(links > links[[0, 1], pair[::-1]][:, None], axis=1)
        return replace(move, near=bool(ranks.min() < _NEIGHBOURS))

    def _moves(self, expected: Profile) -> list[Move]:
        swaps = np.triu(swap_gains(self.given, expected), 1)
        inversions = inversion_gains(self.given, expected)
        seen, due = (profile.pairs.mean(axis=0) for profile in (self.given, expected))
        best = np.unravel_index(np.argsort(-swaps, axis=None)[: 2 * _SHORTLIST], swaps.shape)
        pairs = np.transpose(best).tolist()
        return [
            *(self.marked(Move("swap", i, 1, j - i), expected) for i, j in pairs if j > i),
            *(Move("inverted", int(j)) for j in np.argsort(-inversions)[:_SHORTLIST]),
            *(move for move in shortlist(seen, due, _SHORTLIST) if move.kind != "swap"),
        ]


def _fisher(step: np.ndarray, template: np.ndarray, template_step: np.ndarray) -> np.ndarray:
    """Fisher's z of the agreement that a ``step`` loses, as a share of the most that it could.

    For a change that is its own inverse, that share is the cosine between the two steps.
    """
    sizes = np.linalg.norm(step, axis=-1) * np.linalg.norm(template_step, axis=-1)
    share = 2 * np.vecdot(step, template) / np.where(sizes > 0, sizes, 1)
    return np.arctanh(np.clip(share, -0.95, 0.95))  # beyond that, it tells nothing more


def _log_ratio(z: float, usual: np.ndarray | None, entries: float, wide: bool) -> float:
    """How much likelier ``z`` is about minus its usual value than about that value.

    The peers' variance is moderated by the prior one (G. Smyth, "Linear models and empirical Bayes
    methods for assessing differential expression in microarray experiments", 2004), and widened
    for the doubt in their mean. Both matter most in a small study. A ``wide`` change may be a
    symmetry of the array, under which every z is noise, unless the peers rule that out.
    """
    n = 1 if usual is None else len(usual)
    mean = abs(z) if usual is None else max(float(np.median(usual)), 0.0)
    variance = _CHANCE / entries + (mean / _STEADINESS) ** 2
    if usual is not None and n > 2:
        # Only the spread towards zero matters, and a peer far out on the other side is faulty.
        reach = 3 * np.sqrt(variance)
        faulty = (usual < -mean / 2) & (mean > reach)
        shortfalls = np.where(faulty, 0, np.clip(mean - usual, 0, reach))
        measured = 2 * np.sum(shortfalls**2) / (n - 1)
        variance = (_PRIOR * variance + (n - 2) * measured) / (_PRIOR + n - 2)
    variance *= 1 + 2 / (n + 1)
    stray = np.log(_STRAY) - z**2 * entries / 2  # its cosine is that of two random vectors
    if wide:
        noise = _SYMMETRIC_CHANCE / entries
        refuted = 0 if usual is None else n * mean**2 / noise / 4  # the peers' z are correlated
        stray = np.logaddexp(stray, LEAD - refuted - z**2 / noise / 2)
    wrong, right = (np.logaddexp(-((z - m) ** 2) / variance / 2, stray) for m in (-mean, mean))
    return float(wrong - right)
