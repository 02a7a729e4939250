"""The recordings of one rig brought to one wiring, so that each can be checked against the rest.

Each peer is aligned to the rest, as in congealing (E. Learned-Miller, "Data driven image models
through continuous joint alignment", 2006). That stalls if half of them are wired one way and half
another, so they are then aligned once more, each to those before it. A vote says which is right.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import log

import numpy as np
from scipy.optimize import linear_sum_assignment

from symlift._arrays.studies.diagnosis import PeerDiagnosis, diagnose
from symlift._arrays.studies.peers import Habit, PeerModel, Peers
from symlift._arrays.studies.profiles import Profile, Scale, cross_fits
from symlift._arrays.studies.rigs import FEWEST, common_channels, spread_evenly
from symlift._arrays.studies.summaries import Summary
from symlift._arrays.wiring.faults import Move, Wiring
from symlift._arrays.wiring.search import LEVEL, Explanation, Repair, Suspect
from symlift._arrays.wiring.whole_map_faults import (
    ECG_LEADS,
    LIMB_LEADS,
    MapFault,
    as_moves,
    reported_faults,
)

_ENOUGH_REFERENCES = 8  # with as many, the recordings under test add nothing as peers
_STAND_IN = 0.5  # a column stands in for a missing channel if that would halve its misfit


class Consensus:
    """The peers of one rig. The first ``n_references`` summaries are known to be right.

    The rest are in the order of their dates. ``wirings`` has each peer's wiring, on the rig's
    common channels.
    """

    def __init__(self, summaries: Sequence[Summary], n_references: int, seed: int) -> None:
        self.summaries, self.seed = summaries, seed
        self.names, self.slots = common_channels(summaries)
        d = 1 + max(int(slots.max()) for slots in self.slots)
        self.references = spread_evenly(range(n_references), d)
        others = spread_evenly(range(n_references, len(summaries)), d)
        self.scale = Scale(summaries, self.slots, self.references + others)
        if n_references >= _ENOUGH_REFERENCES or (n_references and len(others) < FEWEST):
            others = []
        self.wirings = dict.fromkeys(self.references, Wiring.identity(d))
        self._profiles = {k: self.scale.profile(k) for k in self.references + others}
        self._everyone: Peers | None = None
        self._leads = self.names is None and any(map(_has_limb_leads, summaries[:FEWEST]))
        if others:
            self.wirings |= dict.fromkeys(others, Wiring.identity(d))
            self._realign(others)
            before = dict(self.wirings)
            self._grow(others)
            self._vote(others)
            if any(len(before[k].differs(self.wirings[k])) for k in others):
                self._realign(others)

    def diagnose(self, k: int, candidates: Sequence[Repair] = ()) -> PeerDiagnosis:
        """Summary ``k`` against all the peers but itself, on its own columns and bands."""
        given = self.on_own_columns(k, self.scale.profile(k))
        stack = self.on_own_columns(k, self._peers_of(k))
        peers = self._everyone if self._everyone and stack is self._everyone.stack else Peers(stack)
        names = ECG_LEADS if self._leads else self.names_of(k)
        rng = np.random.default_rng(self.seed)
        positions = self.summaries[k].positions
        reported = reported_faults(given.n_channels, names, positions)
        model = PeerModel(given, peers, [*candidates, *reported, *self._habits(k)])
        return diagnose(model, names, positions, bool(self.references), rng)

    def with_missing_channels(self, k: int, found: PeerDiagnosis) -> PeerDiagnosis:
        """The diagnosis, in doubt if a column fits a channel that ``k`` lacks better than its own.

        No order of its own columns mends that, and the best of them may move innocent ones.
        """
        slots, explanation = self.slots[k], found.explanation
        missing = np.setdiff1d(range(self.scale.n_channels), slots)
        if not len(missing) or found.unlike:
            return found
        wiring = self._on_common_channels(k, explanation.best)
        given = self._in_bands(k, self.scale.profile(k)).rewired(wiring.inverse())
        places = wiring.order[slots]
        misfits = 1 - cross_fits(given, self._in_bands(k, self._peers_of(k).mean()))[places]
        shares = misfits[:, missing] / (misfits[range(len(slots)), places, None] + 1e-6)
        # A swap that is reported must beat this rival outright, as it must any other.
        swapped = [j for f in explanation.findings if f.repair.kind == "swap" for j in f.channels]
        shares /= np.where(np.isin(range(len(slots)), swapped), 1, _STAND_IN)[:, None]
        column, other = np.unravel_index(shares.argmin(), shares.shape)
        if shares[column, other] > 1:
            return found
        own, names = self.names_of(k) or [], self.names or []
        sentence = (
            f"Channel {own[column]} seems to carry the signal of {names[missing[other]]}, which "
            "this recording lacks."
        )
        unmoved, accused = Wiring.identity(len(slots)), tuple(explanation.best.changed.tolist())
        suspect = Suspect(MapFault("missing", unmoved, sentence), LEVEL, 0.0, accused)
        if column not in accused:
            return replace(found, explanation=replace(explanation, runner_up=suspect))
        suspect = replace(suspect, score=explanation.findings[0].score)
        return replace(found, explanation=Explanation([suspect], None, unmoved, unmoved))

    def on_own_columns(self, k: int, profile: Profile) -> Profile:
        """A profile of the common channels and bands, cut down to those of summary ``k``."""
        if not np.array_equal(self.slots[k], np.arange(profile.n_channels)):
            profile = profile.rewired(Wiring.of(self.slots[k]))
        return self._in_bands(k, profile)

    def names_of(self, k: int) -> list[str] | None:
        """The names of a summary's columns. If it has none, it takes those of the others."""
        return self.summaries[k].names or (self.names and [self.names[j] for j in self.slots[k]])

    def positions(self) -> np.ndarray | None:
        """The sites of the common channels, from the peer that has most of them."""
        known = {k: p for k in self.wirings if (p := self.summaries[k].positions) is not None}
        if not known:
            return None
        k = max(known, key=lambda k: np.isfinite(known[k]).sum())
        points = np.full((self.scale.n_channels, known[k].shape[1]), np.nan)
        points[self.slots[k]] = known[k]
        return points

    def rewire(self, shared: Wiring) -> None:
        """Take it that the consensus itself is wired as ``shared``."""
        self.wirings = {k: shared.then(wiring) for k, wiring in self.wirings.items()}
        self._everyone = None

    def pooled(self, peers: Sequence[int]) -> np.ndarray:
        """The excerpts of ``peers`` on the common channels, mended and dealt into one table."""
        pieces, times = [], []
        for k in peers:
            excerpt, wiring = self.summaries[k].excerpt, self.wirings[k].inverse()
            wide = np.zeros((*excerpt.shape[:2], len(wiring.order)), np.float32)
            wide[..., self.slots[k]] = excerpt
            pieces.append(wide[..., wiring.order] * wiring.signs.astype(np.float32))
            times.append(np.arange(len(excerpt)) / len(excerpt))
        dealt = np.concatenate(pieces)[np.argsort(np.concatenate(times), kind="stable")]
        return dealt.reshape(-1, dealt.shape[-1])

    def _peers_of(self, k: int) -> Profile:
        """All the peers but ``k``, aligned, and as they would be without the channels it lacks."""
        if self._everyone is None:
            aligned = [self._profiles[j].rewired(w.inverse()) for j, w in self.wirings.items()]
            self._everyone = Peers(Profile.stack(aligned).filled())
        stack = self._everyone.stack
        if k in self.wirings:
            stack = stack[np.array([j != k for j in self.wirings])]
        absent = self.scale.absent(k)
        return self.scale.without(absent, stack) if absent.any() else stack

    def _in_bands(self, k: int, profile: Profile) -> Profile:
        bands = self.scale.bands(k)
        return profile.in_bands(bands) if bands.any() and not bands.all() else profile

    def _on_common_channels(self, k: int, wiring: Wiring) -> Wiring:
        slots, common = self.slots[k], Wiring.identity(self.scale.n_channels)
        common.order[slots], common.signs[slots] = slots[wiring.order], wiring.signs
        return common

    def _habits(self, k: int) -> list[Habit]:
        """The simple faults that several peers have, on the columns of summary ``k``."""
        slots, counts = self.slots[k], Counter[Move]()
        columns = np.full(self.scale.n_channels, -1)
        columns[slots] = np.arange(len(slots))
        peers = [w for j, w in self.wirings.items() if j != k and j not in self.references]
        for wiring in peers:
            if len(wiring.changed) and columns[wiring.changed].min() >= 0:
                own = Wiring(columns[wiring.order[slots]], wiring.signs[slots])
                counts.update(as_moves(own) or [])
        return [
            Habit(
                move.kind, move.start, move.length, move.shift, odds=log(n / (len(peers) - n + 1))
            )
            for move, n in counts.items()
            if n >= FEWEST
        ]

    def _realign(self, peers: list[int]) -> None:
        for k in peers:
            self._settle(k, self.diagnose(k).wiring)

    def _grow(self, others: list[int]) -> None:
        """Align the peers again, each to those before it alone, from a seed of the first few."""
        later = others[max(FEWEST, len(others) // 4) :]
        self.wirings = {k: wiring for k, wiring in self.wirings.items() if k not in later}
        self._everyone = None
        self._realign(later)

    def _vote(self, others: list[int]) -> None:
        """Make the wiring of the references, or else of most recordings, the right one.

        The last third has no vote. So after a change of wiring the earlier recordings prevail,
        unless they are few.
        """
        self._realign(self.references)  # all the peers may show what one reference could not
        voters = self.references or others[: max(FEWEST, round(len(others) * 2 / 3))]
        d = self.scale.n_channels
        votes, signs = np.eye(d) / 2, np.zeros((d, d))  # a tie leaves things as they are
        for k in voters:
            wiring, weight = self.wirings[k], 1 + (k == voters[0]) / 4
            votes[np.arange(d), wiring.order] += weight
            signs[np.arange(d), wiring.order] += weight * wiring.signs
        columns, order = linear_sum_assignment(votes, maximize=True)
        self.rewire(Wiring(order, np.where(signs[columns, order] < 0, -1, 1)).inverse())
        self.wirings |= dict.fromkeys(self.references, Wiring.identity(d))

    def _settle(self, k: int, wiring: Wiring) -> None:
        common = self._on_common_channels(k, wiring)
        if k not in self.wirings or len(common.differs(self.wirings[k])):
            self.wirings[k], self._everyone = common, None


def _has_limb_leads(summary: Summary) -> bool:
    """Whether twelve nameless columns begin with an ECG's limb leads, which span a plane."""
    if summary.n_channels != len(ECG_LEADS):
        return False
    rows = summary.excerpt.reshape(-1, len(ECG_LEADS))[:, : len(LIMB_LEADS)].astype(float)
    strengths = np.linalg.svd(rows, compute_uv=False)
    return bool(strengths[2] < strengths[1] / 10)
