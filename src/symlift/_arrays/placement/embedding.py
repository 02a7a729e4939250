"""Free positions in a given domain, from the similarities between channels.

Distances along the neighbour graph give the rough shape, and stochastic neighbour embedding
("Stochastic Neighbor Embedding", Hinton and Roweis) then settles each neighbourhood. scikit-learn's
embeddings cannot hold points to a ring or sphere, and keep fewer true neighbours on real arrays:
see the benchmarks of maps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from symlift._arrays.moments.links import nearest_features
from symlift._arrays.placement.graph import geodesics, strongest_path
from symlift._domains.geometry import Domain, neighbours, spacing

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]

_ATTRACTING = 8  # the neighbours of a site on a square grid
_REPELLING = 40  # nearest points on the map; farther ones have almost no odds
_TAIL = 8.0  # a Gaussian kernel would let one stray link fold a long array


@dataclass(frozen=True)
class Embedding:
    """``losses`` holds each channel's cross-entropy, in nats, between its links and the map's."""

    domain: Domain
    points: np.ndarray
    losses: np.ndarray

    @property
    def loss(self) -> float:
        return float(self.losses.mean())


class Neighbourhoods:
    """Each channel's strongest links. Those below ``floor`` are taken for sampling noise.

    ``degree`` is the number of links a channel in the graph that gives an embedding its start.
    """

    def __init__(self, similarity: np.ndarray, floor: float = 0.0, degree: int = 6) -> None:
        self.similarity, self.floor, self.degree = similarity, floor, degree
        count = min(_ATTRACTING, max(2, (len(similarity) - 1) // 2))
        nearest = nearest_features(similarity, count + 1)
        links = np.take_along_axis(similarity, nearest, axis=1).astype(float)
        self.nearest = nearest[:, :count]
        level = np.maximum(links[:, count:].sum(axis=1, keepdims=True), floor)
        level = np.minimum(level, links[:, :1] - 0.25 * np.abs(links[:, :1]) - 1e-9)
        weights = np.maximum(links[:, :count] - level, 0)
        self.weights = weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def geodesics(self) -> tuple[np.ndarray, np.ndarray]:
        return geodesics(self.similarity, self.floor, self.degree)

    @cached_property
    def scaling(self) -> np.ndarray:
        """Three coordinates by classical scaling of the geodesics to the pivots."""
        gram = self.geodesics[1] ** 2
        gram = gram - gram.mean(axis=0)
        left, sizes, _ = np.linalg.svd(gram - gram.mean(axis=1, keepdims=True), full_matrices=False)
        return np.pad(left * np.sqrt(sizes), [(0, 0), (0, 3)])[:, :3]

    def embed(self, domain: Domain, steps: int = 100) -> Embedding:
        """The best of the starts that suit the domain."""
        starts = [self._unfolded(domain)]
        if domain.dimension == 1:
            order = np.argsort(strongest_path(self.similarity))[:, None].astype(float)
            angles = 2 * np.pi * order / len(order)
            starts.append(np.c_[np.cos(angles), np.sin(angles)] if domain.closed else order)
        settled = [self.settle(domain, start, steps) for start in starts]
        return min(settled, key=lambda embedding: embedding.loss)

    def settle(self, domain: Domain, start: np.ndarray, steps: int = 100) -> Embedding:
        """Minimise the cross-entropy from ``start``."""
        scale = (0.5 if domain.dimension == 1 else 0.9) / np.median(spacing(start))
        points = descend(self._cross_entropy, scale * start, domain, steps)
        return Embedding(domain, domain.project(points), self._terms(points)[0])

    def rank_loss(self, points: np.ndarray) -> float:
        """The mean logarithm of the rank, on the map, of each channel's strongest links."""
        around = neighbours(points, 63)[1]
        matches = around[:, None] == self.nearest[:, :, None]
        ranks = np.where(matches.any(axis=2), matches.argmax(axis=2) + 1, around.shape[1] + 1)
        return float(np.mean(np.sum(self.weights * np.log(ranks), axis=1)))

    def _unfolded(self, domain: Domain) -> np.ndarray:
        """Minimise stress, which unrolls a curved sheet that classical scaling would squash."""
        pivots, targets = self.geodesics
        others = np.broadcast_to(pivots, targets.shape)
        weights = np.divide(1, targets, out=np.zeros_like(targets), where=targets > 0)
        start = domain.project(self.scaling[:, : domain.n_coordinates])
        lengths = np.linalg.norm(start[:, None] - start[pivots], axis=2)
        start = start * (targets.sum() / max(lengths.sum(), 1e-12))

        def stress(points: np.ndarray) -> tuple[float, np.ndarray]:
            offsets, squares = _offsets(points, others)
            lengths = np.sqrt(squares) + 1e-9
            errors = lengths - targets
            slopes = weights * errors / lengths
            return float(np.sum(weights * errors**2)), _gradient(offsets, others, slopes)

        return start if domain.closed else descend(stress, start, domain, 25)

    def _cross_entropy(self, points: np.ndarray) -> tuple[float, np.ndarray]:
        losses, gradient = self._terms(points)
        return float(losses.sum()), gradient

    def _terms(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Channel i picks j with odds (1 + d²/ν)^−ν; the loss compares that with its links."""
        d = len(points)
        if d <= 2 * _REPELLING:
            around = (np.arange(d)[:, None] + np.arange(1, d)) % d
        else:
            around = neighbours(points, _REPELLING)[1]
        others = np.hstack([self.nearest, around])
        offsets, squares = _offsets(points, others)
        count, widened = self.nearest.shape[1], 1 + squares / _TAIL
        energies = _TAIL * np.log(widened)
        least = energies[:, count:].min(axis=1)
        odds = np.exp(least[:, None] - energies[:, count:])
        total = odds.sum(axis=1)
        losses = np.sum(self.weights * energies[:, :count], axis=1)
        slopes = np.hstack([self.weights, -odds / total[:, None]]) / widened
        return losses + np.log(total) - least, _gradient(offsets, others, slopes)


def descend(loss: Loss, start: np.ndarray, domain: Domain, steps: int) -> np.ndarray:
    """Minimise over points of the domain. A ring or sphere may take any radius."""
    shape, root = start.shape, np.sqrt(len(start))
    size = float(np.linalg.norm(start, axis=1).mean())

    def points_of(x: np.ndarray) -> np.ndarray:
        free = x[:-1].reshape(shape)
        return (size + x[-1] / root) * domain.project(free) if domain.closed else free

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(points_of(x))
        if not domain.closed:
            return value, np.append(gradient, 0)
        lengths = np.linalg.norm(x[:-1].reshape(shape), axis=1, keepdims=True)
        units = x[:-1].reshape(shape) / lengths
        outward = np.sum(gradient * units, axis=1, keepdims=True)
        along = (gradient - outward * units) * (size + x[-1] / root) / lengths
        return value, np.append(along, outward.sum() / root)

    options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-6}
    result = minimize(objective, np.append(start, 0), jac=True, method="L-BFGS-B", options=options)
    return points_of(result.x)


def _offsets(points: np.ndarray, others: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    offsets = [axis[:, None] - axis[others] for axis in points.T]
    return offsets, sum((offset**2 for offset in offsets[1:]), offsets[0] ** 2)


def _gradient(offsets: list[np.ndarray], others: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The gradient of a sum over pairs, from its ``slopes`` against each squared distance."""
    forces, ends = [2 * slopes * offset for offset in offsets], others.ravel()
    return np.transpose([f.sum(axis=1) - np.bincount(ends, f.ravel(), len(f)) for f in forces])
