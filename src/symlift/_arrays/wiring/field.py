"""What the positions of an array predict about its recording.

The kernel view compares the matrix logarithm of the coherences with that of a random field at the
sites. It is sharp, and assumes much. The plain view only ranks each channel's partners, once by
their coherence and once by their distance.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from symlift._arrays.moments.similarity import balanced
from symlift._arrays.wiring.channels import noisy
from symlift._arrays.wiring.evidence import Agreement, Weighing, logarithm, sharpened
from symlift._arrays.wiring.faults import Move, Wiring, shortlist
from symlift._arrays.wiring.search import Repair
from symlift._domains.geometry import spacing

_NEAR = 4  # ranks over which closeness falls by a factor of e: a site's neighbours in a grid
_FITTED = 256  # channels on which the weights are fitted, which is ample for two dozen of them
_SHRINKAGE = 0.02  # shares the weight among octaves that fit equally well
# Matérn fields from sharp to broad: smoothness, reach in spacings, and share of noise.
_FIELDS = ((0, 1, 1), (0, 3, 0.06), (0, 10, 0.3), (1, 1, 0.06), (1, 2, 0.3), (1, 4, 0.3))


class Field:
    """The coherences of the ``live`` columns in each octave, beside the columns' stated sites.

    A channel whose position is NaN is never moved. ``extra`` repairs are proposed in every round.
    The array is ``mixed`` if channels share sites, as pairs of gradiometers or of wavelengths do.
    """

    def __init__(
        self,
        coherences: np.ndarray,
        positions: np.ndarray,
        live: np.ndarray,
        extra: Sequence[Repair] = (),
    ) -> None:
        self.live, self.extra, self.placed = live, extra, np.isfinite(positions).all(axis=1)
        positions = np.where(self.placed[:, None], positions, positions[self.placed.argmax()])
        distances = cdist(positions, positions)
        # Sites that differ only by rounding are one site.
        self.positions = positions[np.argmax(distances < 1e-5 * distances.max(), axis=1)]
        # Magnitudes ignore polarity and delay, as gradiometers and travelling waves need. Real
        # parts keep distant channels apart where a reference makes them opposite.
        self._coherences = np.concatenate([np.abs(coherences), coherences.real])
        similarities = [sharpened(each, live) for each in self._coherences]
        self.mixed = len(np.unique(self.positions[live], axis=0)) < 0.75 * live.sum()
        if self.mixed:  # the signs of their links follow no rule, even in the logarithm
            sizes = [np.abs(sharpened(each, live, 0.1)) for each in coherences.real]
            similarities += [_centred(each, live) for each in sizes]
            self._coherences = np.concatenate([self._coherences, np.abs(coherences)])
        self.similarities, self._n_octaves = np.array(similarities), len(coherences)
        self._fields = _fields(self.positions, live)
        distances = cdist(self.positions, self.positions)
        self._distances = np.round(distances / distances.max(), 6)  # so that equal ones tie
        self._closeness = closeness(-self._distances, self.placed)
        self._reach = np.sort(np.where(distances > 0, self._distances, 1), axis=1)[:, 1]
        self.sound = live.copy()
        self.sound[noisy(coherences.real.mean(axis=0), live)] = False
        self._gaps = np.where(self.sound & (distances > 0), self._distances, 1).min(axis=1)

    def evidence(self, wiring: Wiring, fitted: bool = True) -> Weighing:
        """The misfit is under ``wiring``. Unless ``fitted``, octaves and fields count alike."""
        columns = np.flatnonzero(self.live)
        some = columns[np.argsort(wiring.order[columns])][:: -(-len(columns) // _FITTED)]
        first, second = (some[ends] for ends in np.triu_indices(len(some), 1))
        weights, mixture = canonical_weights(
            self.similarities[:, first, second],
            self._fields[:, wiring.order[first], wiring.order[second]],
        )
        if not fitted:
            weights, mixture = (np.full_like(each, 1 / len(each)) for each in (weights, mixture))
        observed = np.tensordot(weights, self.similarities, 1)
        ranks = closeness(np.tensordot(weights, self._coherences, 1), self.live)
        expected, octaves = (
            np.tensordot(mixture, self._fields, 1),
            weights.reshape(-1, self._n_octaves).sum(axis=0),
        )
        links = np.maximum(wiring.pairs(expected), 0) ** 2
        alike, in_step = (
            np.tensordot(self._coherences, links, 2).reshape(-1, len(octaves)) @ octaves
        )[:2]
        return Weighing(
            Agreement.under(wiring, observed, expected, self.live),
            Agreement.under(wiring, ranks, self._closeness, self.live),
            octaves,
            int(np.count_nonzero(weights) + np.count_nonzero(mixture)),
            signed=bool(in_step > 0.7 * alike),
        )

    def proposals(self, evidence: Weighing, wiring: Wiring) -> list[Repair]:
        d, kernel = len(self.live), evidence.kernel
        due = wiring.pairs(kernel.expected)
        # With no links at all, a dead channel would seem to belong wherever it costs least.
        observed = np.where(np.outer(self.live, self.live), kernel.observed, due / 2)
        moves = [self.marked(move, wiring) for move in shortlist(observed, due)]
        return [each for each in [*moves, *self.extra] if self.allows(wiring, each.wiring(d))]

    def allows(self, wiring: Wiring, change: Wiring) -> bool:
        """Whether the data could speak for this change.

        A dead or noisy channel leaves a gap, which its neighbour seems to gain by stepping into. In
        a mixed array, a sensor may be more like its own kind next door than like its mate.
        """
        moved = change.changed
        if change.signs.min() < 0 or not self.placed[moved].all() or not self.live[moved].any():
            return False
        old, new = wiring.order[moved], wiring.order[change.order[moved]]
        short = self._distances[old, new].max() < 1.3 * self._gaps[old].max()
        return not (len(moved) <= 3 and short and (self.mixed or not self.sound[moved].all()))

    def marked(self, move: Move, wiring: Wiring) -> Move:
        """The move, as ``near`` if it swaps a site with one of the two nearest."""
        if move.kind != "swap":
            return move
        sites = wiring.order[[move.start, move.start + move.shift]]
        return replace(move, near=self._distances[tuple(sites)] <= self._reach[sites].max())


def closeness(similarity: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Near 1 for channels that are each other's first partners, and falling with their ranks."""
    others = np.where(live & ~np.eye(len(live), dtype=bool), -similarity, np.inf)
    links = np.exp(-rankdata(others, axis=1) / _NEAR).astype(np.float32)
    links = (links + links.T) / 2
    np.fill_diagonal(links, 0)
    return links


def _centred(similarity: np.ndarray, live: np.ndarray) -> np.ndarray:
    pairs = np.outer(live, live) & ~np.eye(len(live), dtype=bool)
    return balanced((similarity - np.median(similarity[pairs])) * pairs)


def canonical_weights(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights of at least 0 for two sets of rows, whose sums correlate best.

    This is canonical correlation analysis by alternating non-negative least squares.
    """
    a, b = (each - each.mean(axis=1, keepdims=True, dtype=float) for each in (first, second))
    cross, weights = a @ b.T, [np.ones(len(a)), np.ones(len(b))]
    grams = [each @ each.T for each in (a, b)]
    roots = [
        np.linalg.cholesky(
            gram + _SHRINKAGE * (np.mean(gram.diagonal()) + 1e-9) * np.eye(len(gram))
        )
        for gram in grams
    ]
    for side in (0, 1) * 3:
        target = (cross.T if side else cross) @ weights[1 - side]
        found = nnls(roots[side].T, np.linalg.solve(roots[side], target))[0]
        weights[side] = found / found.sum() if found.any() else weights[side]
    return weights[0].astype(np.float32), weights[1].astype(np.float32)


def _fields(positions: np.ndarray, live: np.ndarray) -> np.ndarray:
    """The similarities between the channels' sites that each field would give.

    Channels that share a site may be alike or not, so those pairs have a matrix of their own.
    """
    sites, numbers = np.unique(positions, axis=0, return_inverse=True)
    distances = cdist(sites, sites) / np.median(spacing(sites))
    used = np.ix_(*[np.unique(numbers[live])] * 2)
    fields = []
    for smoothness, reach, noise in _FIELDS:
        field = (1 + smoothness * distances / reach) * np.exp(-distances / reach)
        similarity = balanced(logarithm(field, noise))
        if 1 < used[0].size < len(sites):  # the logarithm bridges the sites of dead channels
            similarity[used] = balanced(logarithm(field[used], noise))
        fields.append(similarity[np.ix_(numbers, numbers)])
    if len(sites) < len(positions):
        fields.append((numbers == numbers[:, None]) - np.eye(len(numbers)))
    return np.array(fields, np.float32)
