"""Assigning channels to known sites.

The score of an assignment p is Σ S_ij W_p(i)p(j), with S the measured similarity and W the one that
the sites lead us to expect. This quadratic assignment problem has many local optima, in which whole
regions are mirrored or slid along. So starts come from laying an embedding of the channels over one
of the sites, and are improved by clearing a region and growing it back from what is left.
See Koopmans and Beckmann, "Assignment problems and the location of economic activities".
"""

from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.stats import rankdata

from symlift._arrays.moments.similarity import expected_similarity
from symlift._arrays.placement.embedding import Neighbourhoods
from symlift._arrays.placement.graph import strongest_path
from symlift._arrays.placement.overlay import follows_a_line, overlays
from symlift._arrays.placement.symmetries import near_symmetries, splices, twists
from symlift._domains.geometry import neighbours, principal_axes

_FINALISTS = 4  # starts of each kind that are polished
_RIVALS = 12  # local optima that are kept
_CUTS = 8  # weak links at which a line is rejoined, in about 130 ways
_WARMTH = 2.0  # the score of one typical link
_WORK = 6e6  # bounds the rounds of moves, which never run out on data that fit no map
_PINNED = 1e3  # the reward for a known channel at its site


def swap_gains(similarity: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """What exchanging each pair adds to Σ S∘W. Both matrices have a zero diagonal."""
    pull = similarity @ expected
    pull -= pull.diagonal().copy()[:, None]
    return 2 * (pull + pull.T + 2 * similarity * expected)


class Assignment:
    """The search for the sites of some channels. There may be more sites than channels.

    ``pins`` maps channels to the sites that they are known to have. ``broad`` chooses the field
    whose similarities are expected.
    """

    def __init__(
        self,
        similarity: np.ndarray,
        sites: np.ndarray,
        pins: dict[int, int] | None = None,
        broad: bool = False,
    ) -> None:
        self.similarity, self.sites = similarity.astype(np.float32), sites
        self.expected = expected_similarity(sites, broad)
        self._around = neighbours(sites, 8)
        self.bonus = np.zeros((len(similarity), len(sites)), np.float32)
        for channel, site in (pins or {}).items():
            self.bonus[channel, site] = _PINNED
        # With sites to spare, crowding would raise the score. A price on each expected link turns
        # it into least squares; with none to spare that price is the same for every assignment.
        self._spare = len(sites) > len(similarity)
        self.crowding = 0.5 * self.expected**2 * self._spare
        self._rounds_left = int(np.clip(_WORK / len(sites) ** 1.5, 600, 5000))

    def score(self, p: np.ndarray) -> float:
        expected = self.expected[p].take(p, axis=1)
        links = self.similarity - expected / 2 if self._spare else self.similarity
        rows = np.einsum("ij,ij->i", links, expected)
        return float(rows.sum(dtype=float) + self.bonus[np.arange(len(p)), p].sum(dtype=float))

    def search(
        self, neighbourhoods: Neighbourhoods, rng: np.random.Generator, starts: list[np.ndarray]
    ) -> list[np.ndarray]:
        """The best assignments reached from different starts, the best first."""
        count = int(np.clip(6000 // len(self.sites), 8, 48))
        laid = self.ranked(
            overlays(self.sites, self.expected, neighbourhoods, rng, count, 100, self.score)
        )
        best = self.ranked([self.relax(p) for p in laid[:count]])[:_FINALISTS]
        repeats = int(np.clip(1200 // len(self.sites), 1, 10))
        annealed = [self._annealed(best[k % len(best)], rng) for k in range(2 * repeats)]
        pool = self.ranked([self.polish(p) for p in starts + best + annealed])
        patience = int(np.clip(3000 // len(self.sites), 5, 30))
        pool = self.ranked([self.improve(p, patience, rng) for p in pool[:_FINALISTS]])
        pool = self.ranked(pool + self._wander(pool[0], 5 * patience, rng))[:_RIVALS]
        pool = self.ranked(pool + self._turned(pool[0], patience, rng))
        # A change of a few sites at the rim costs little, and would crowd out the large ones.
        top = pool[0]
        large = [p for p in self.recombined(top) if np.mean(p != top) > 0.15]
        turned = [image[top] for image in self.symmetries]
        starts = self.ranked(large)[:_FINALISTS] + self.ranked([top, *turned])[: 2 * _FINALISTS]
        return self.ranked(pool + [self.polish(p) for p in starts])

    def _turned(self, p: np.ndarray, patience: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Searches from turns that fit the sites only roughly, as a cap's quarter turn does.

        A map in such a pose keeps most neighbours together, so it is a deep local optimum.
        """
        near = {image.tobytes() for image in self.symmetries}
        rough = [each for each in near_symmetries(self.sites, 1) if each.tobytes() not in near]
        starts = self.ranked([self.relax(image[p]) for image in rough])[:_FINALISTS]
        found = self.ranked([self.polish(self._annealed(start, rng)) for start in starts])
        return [self.improve(each, patience, rng) for each in found[:1]] + found[1:]

    @cached_property
    def symmetries(self) -> list[np.ndarray]:
        return near_symmetries(self.sites)

    def recombined(self, p: np.ndarray) -> list[np.ndarray]:
        """The assignments that twist one part against the rest, or rejoin a line at weak links."""
        twisted = [twist[p] for twist in twists(self.sites) if np.mean(twist[p] != p) < 0.85]
        if not follows_a_line(axes := principal_axes(self.sites)):
            return twisted
        path = np.argsort(axes[:, 0]) if axes.shape[1] == 1 else strongest_path(self.expected)
        ranks = np.argsort(path)[p]
        order = np.argsort(ranks)
        seen, due = self.similarity[np.ix_(order, order)], self.expected[np.ix_(*[p[order]] * 2)]
        # The sums over the pairs that span each cut between successive channels.
        found, ideal = (
            np.cumsum(np.triu(each).sum(axis=1) - np.triu(each).sum(axis=0))[:-1]
            for each in (seen * due, due * due)
        )
        cuts = ranks[order][1 + np.argsort(found / ideal)[:_CUTS]]
        return twisted + [image[p] for image in splices(path, cuts)]

    def ranked(self, assignments: list[np.ndarray]) -> list[np.ndarray]:
        """The best first. Those of one score differ by a symmetry, and only the first is kept."""
        scored = {round(self.score(p), 2): p for p in reversed(assignments)}
        return [scored[score] for score in sorted(scored, reverse=True)]

    def sketch(self, neighbourhoods: Neighbourhoods, rng: np.random.Generator) -> np.ndarray:
        """A quick assignment, for channels that are not expected to have a good one."""
        best = max(
            overlays(self.sites, self.expected, neighbourhoods, rng, 4, 30, self.score),
            key=self.score,
        )
        return self.polish(self._annealed(best, rng))

    def pull(self, p: np.ndarray) -> np.ndarray:
        """What each channel would score at each site, with all others where they are."""
        price = np.bincount(p, minlength=len(self.sites)).astype(np.float32) @ self.crowding
        return self.similarity @ self.expected[p] - price + self.bonus / 2

    def relax(self, p: np.ndarray) -> np.ndarray:
        """Move all channels at once towards their partners, for as long as that helps."""
        best, score = p, self.score(p)
        for _ in range(8):
            pull = self.pull(p)
            pull[np.arange(len(p)), p] += 0.5  # or neighbours would trade places for ever
            p = linear_sum_assignment(pull, maximize=True)[1]
            if (reached := self.score(p)) <= score:
                break
            best, score = p, reached
        return best

    def gains(self, p: np.ndarray) -> np.ndarray:
        """What the score gains if a channel moves to a site, and its occupant moves back."""
        d, pull = len(p), self.pull(p)
        gains = pull - pull[np.arange(d), p][:, None]
        half = gains.take(p, axis=1) + self.similarity * self.expected[p].take(p, axis=1)
        gains += self.crowding[p]
        gains[:, p] = half + half.T
        return 2 * gains

    def polish(self, p: np.ndarray) -> np.ndarray:
        """Make the best moves until none is left. Those that hardly interact go together."""
        score, together = self.score(p), True
        while self._rounds_left > 0:
            self._rounds_left -= 1
            gains = self.gains(p)
            targets, best = gains.argmax(axis=1), gains.max(axis=1)
            movers = np.argsort(-best)[: np.count_nonzero(best > 1e-3)]
            if not len(movers):
                break
            moved, touched = p.copy(), np.zeros(len(self.sites), bool)
            for channel in movers if together else movers[:1]:
                here, there = p[channel], targets[channel]
                if not (touched[here] or touched[there]):
                    moved[p == there], moved[channel] = here, there
                    touched |= np.maximum(self.expected[here], self.expected[there]) > 0.5
                    touched[[here, there]] = True
            if (reached := self.score(moved)) > score:
                p, score, together = moved, reached, True
            elif together:
                together = False
            else:
                break
        return p

    def improve(self, p: np.ndarray, patience: int, rng: np.random.Generator) -> np.ndarray:
        """Disturb and polish, until ``patience`` tries in a row bring nothing."""
        return self._wander(p, patience, rng, 0)[0]

    def _wander(
        self, p: np.ndarray, patience: int, rng: np.random.Generator, warmth: float = _WARMTH
    ) -> list[np.ndarray]:
        """The local optima on a walk that may lose about ``warmth`` at a step, the best first."""
        score, idle, misfits = self.score(p), 0, self._misfits(p)
        top, seen = score, {score: p}
        while idle < patience and self._rounds_left > 0:
            idle += 1
            trouble = misfits[int(len(p) * rng.random() ** 4)]
            if idle % 8 == 6:
                trial = self._annealed(p, rng)
            elif idle % 2:
                trial = self._slid(p, trouble, rng)
            else:
                trial = self._regrown(p, self._region(p, trouble, misfits, rng))
            if np.array_equal(trial, p) or np.array_equal(trial := self.polish(trial), p):
                continue
            if abs((reached := self.score(trial)) - top) > 1e-3:
                seen[reached] = trial
            if reached > score + 1e-3 - warmth * rng.exponential():
                p, score, misfits = trial, reached, self._misfits(trial)
            if reached > top + 1e-3:
                top, idle = reached, 0
        return [seen[each] for each in sorted(seen, reverse=True)[:_RIVALS]]

    def _misfits(self, p: np.ndarray) -> np.ndarray:
        """The channels, starting with those whose strong links the assignment honours least."""
        links, expected = np.maximum(self.similarity, 0) ** 2, self.expected[np.ix_(p, p)]
        return np.argsort(
            np.sum(links * np.minimum(expected, 0.5), axis=1) / (links.sum(axis=1) + 1e-9)
        )

    def _region(
        self, p: np.ndarray, trouble: int, misfits: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Channels to clear: around the trouble, to one side of it, all misfits, or nearly all."""
        d, kind = len(p), rng.integers(4)
        offsets = self.sites[p] - self.sites[p[trouble if kind else rng.integers(d)]]
        by_distance = np.argsort(np.linalg.norm(offsets, axis=1))
        count = int(6 * (d / 10) ** rng.random())
        if kind == 1:
            return np.flatnonzero(offsets @ rng.standard_normal(offsets.shape[1]) >= 0)
        if kind == 2:
            return misfits[: int(d * rng.uniform(0.1, 0.7))]
        return by_distance[:count] if kind else by_distance[count:]

    def _slid(self, p: np.ndarray, channel: int, rng: np.random.Generator) -> np.ndarray:
        """Move a channel to a site that draws it, and slide a row of others into its old one."""
        m, pull = len(self.sites), self.pull(p)
        occupants = np.full(m, -1)
        occupants[p] = np.arange(len(p))
        drawn = np.argsort(-pull[channel])[:5]
        target = rng.choice(drawn[drawn != p[channel]])
        distances, around = self._around
        held = pull[occupants, np.arange(m)][:, None] - pull[occupants[:, None], around]
        held = np.where(occupants[:, None] < 0, 0, np.maximum(held, 0))
        costs = (distances / np.median(distances)) ** 2 * (held + rng.uniform(0.05, 1, held.shape))
        graph = csr_array(
            (costs.ravel(), around.ravel(), np.arange(m + 1) * around.shape[1]), (m, m)
        )
        before = dijkstra(graph, indices=target, return_predecessors=True)[1]
        moved, site = p.copy(), p[channel]
        while before[site] >= 0:
            moved[p == before[site]], site = site, before[site]
        moved[channel] = site
        return moved

    @cached_property
    def _by_rank(self) -> np.ndarray:
        """Links whose strength follows their rank alone, so that all regions melt together."""
        ranks = rankdata(-self.similarity + 1e3 * np.eye(len(self.similarity)), "ordinal", axis=1)
        links = np.exp(-(ranks + ranks.T) / 10) * (self.similarity > 0)
        # Smaller links would underflow in products, which processors handle very slowly.
        return np.where(links > 1e-6, 1.6 * links, 0).astype(np.float32)

    def _annealed(self, p: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Melt the assignment until each channel is spread over a few sites, and cool it again.

        This is softassign ("A graduated assignment algorithm for graph matching", Gold and
        Rangarajan). It lets whole rows slide, which no sequence of helpful swaps would do.
        """
        d, m = self.bonus.shape
        shares, columns = np.eye(m, dtype=np.float32)[p], np.ones(m, np.float32)
        similarity, jitter = self._by_rank, rng.uniform(0, 0.7)
        for sharpness in np.geomspace(rng.uniform(1.3, 2.6), 4, 30, dtype=np.float32):
            pull = similarity @ shares @ self.expected - shares.sum(axis=0) @ self.crowding
            odds = sharpness * (pull + self.bonus) + jitter * rng.standard_normal(
                (d, m), np.float32
            )
            odds = np.exp(np.maximum(odds - odds.max(axis=1, keepdims=True), -30))
            for _ in range(6):
                rows = 1 / (odds @ columns)
                columns = 1 / (rows @ odds + (m - d) / columns.sum())
            shares = odds * rows[:, None] * columns
        return linear_sum_assignment(shares, maximize=True)[1]

    def _regrown(self, p: np.ndarray, cleared: np.ndarray) -> np.ndarray:
        """Place the cleared channels one by one, always the one most drawn to a free site."""
        p, kept = p.copy(), np.setdiff1d(np.arange(len(p)), cleared)
        free = np.setdiff1d(np.arange(len(self.sites)), p[kept])
        similarity, expected = self.similarity[cleared], self.expected[free]
        pull = similarity[:, kept] @ expected[:, p[kept]].T + self.bonus[np.ix_(cleared, free)]
        pull -= self.crowding[np.ix_(p[kept], free)].sum(axis=0)
        similarity, expected = similarity[:, cleared], expected[:, free]
        for _ in cleared:
            channel, site = divmod(int(pull.argmax()), len(free))
            p[cleared[channel]] = free[site]
            pull[channel], pull[:, site] = -np.inf, -np.inf
            near = np.flatnonzero(similarity[channel] > 0.1)
            pull[near] += similarity[channel, near, None] * expected[site]
        return p
