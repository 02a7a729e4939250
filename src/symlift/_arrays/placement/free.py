"""Choosing the domain of an array with no known sites, and each site's position in it.

Neighbour embedding evens out the density of channels. Where the signal is the same everywhere, its
correlations also tell how far apart they are, and fitting a kernel to them gives the true spacing.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from symlift._arrays.placement.embedding import Embedding, Neighbourhoods
from symlift._domains.geometry import DOMAINS, LINE, PLANE, RING, SPHERE, VOLUME, Domain

# More room always fits better. These are the nats a channel by which it must, over a line. Real
# sheets of sensors gain up to 0.3 in a volume, and true volumes 0.5 or more.
_PRICES = {LINE: 0.0, RING: -0.08, PLANE: 0.1, SPHERE: 0.3, VOLUME: 0.48}
_SEAM = 0.2  # of a typical link
_MOST_FITTED = 1024  # channels; the kernel fit holds several matrices of all pairs
STATIONARY = 0.03  # variance of the correlations that a trusted kernel may leave unexplained
# A channel on the rim fits equally well farther out with a larger gain. This prior holds it in.
_EVEN_GAINS = 0.03


def free_positions(
    neighbourhoods: Neighbourhoods, correlations: Callable[[], np.ndarray], domain: Domain | None
) -> Embedding:
    """Embed in ``domain`` or, if that is None, in the simplest domain that fits."""
    d = len(neighbourhoods.similarity)
    if domain is None:
        roomy = [each for each in DOMAINS.values() if each == LINE or d > 2 * each.n_coordinates]
        tried = [neighbourhoods.embed(each, steps=50) for each in roomy]
        best = min(
            (each for each in tried if _closes(each, tried[0], neighbourhoods)),
            key=lambda each: each.loss + _PRICES[each.domain],
        )
    else:
        best = neighbourhoods.embed(domain, steps=50)
    if best.domain.dimension > 1 and d <= _MOST_FITTED:
        # A sheet can settle with a fold in it. A sparser and a denser graph start it differently.
        others = (
            Neighbourhoods(neighbourhoods.similarity, neighbourhoods.floor, k) for k in (4, 10)
        )
        best = min(best, *(each.embed(best.domain, 50) for each in others), key=lambda e: e.loss)
    best = neighbourhoods.settle(best.domain, best.points, steps=200)
    if 2 * best.domain.n_coordinates + 4 <= d <= _MOST_FITTED:
        points, misfit = fit_kernel(correlations(), best.points, best.domain)
        harm = neighbourhoods.rank_loss(points) - neighbourhoods.rank_loss(best.points)
        if misfit < STATIONARY and harm < 0.1:
            return replace(best, points=points)
    return best


def _closes(embedding: Embedding, line: Embedding, neighbourhoods: Neighbourhoods) -> bool:
    """Whether the channels go all the way round. An arc is a line, and a cap is a plane."""
    points, similarity = embedding.points, neighbourhoods.similarity
    if embedding.domain == RING:
        order = np.argsort(np.arctan2(*points.T))
        across = [similarity[np.roll(order, a), np.roll(order, -b)] for a in (0, 1) for b in (1, 2)]
        linked = np.max(across, axis=0).min() > max(_SEAM, neighbourhoods.floor)
        # A sparse ring, as of cells tuned to direction, has weak links. But no arc beats a line.
        return bool(linked or line.loss - embedding.loss > _PRICES[PLANE])
    if embedding.domain == SPHERE:
        return bool(np.linalg.norm(points.mean(axis=0)) < 0.2)
    return True


def fit_kernel(
    correlations: np.ndarray, start: np.ndarray, domain: Domain, steps: int = 200
) -> tuple[np.ndarray, float]:
    """Fit r_ij = g_i g_j (c₀ + c₁ exp(−c₂ d_ij − c₃ d_ij²)) over positions, gains and kernel.

    Returns the positions, and the share of the variance between pairs that is left unexplained.
    """
    d, k = start.shape
    apart = ~np.eye(d, dtype=bool)
    observed, distances = correlations[apart], cdist(start, start)[apart]
    near, far = np.quantile(observed, [1 - 1 / d, 0.1])
    reach = np.quantile(distances, max(np.mean(observed > far + (near - far) / np.e), 2 / d))
    radius = 1 / reach if domain.closed else 1

    def unpack(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return x[: d * k].reshape(d, k), np.exp(x[d * k : -4]), x[-4:] / np.sqrt(d)

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        free, gains, c = unpack(x)
        points = radius * domain.project(free)
        lengths = cdist(points, points) + 1e-9
        decay, scale = np.exp(-(c[2] + c[3] * lengths) * lengths), np.outer(gains, gains) * apart
        model = scale * (c[0] + c[1] * decay)
        residual = model - correlations
        pull = residual * scale * decay
        slopes = -c[1] * pull * (c[2] / lengths + 2 * c[3])
        by_point = 2 * radius * (slopes.sum(axis=1)[:, None] * points - slopes @ points)
        if domain.closed:
            units = points / radius
            by_point -= np.sum(by_point * units, axis=1, keepdims=True) * units
            by_point /= np.linalg.norm(free, axis=1, keepdims=True)
        moment = -c[1] * pull * lengths
        by_kernel = [np.vdot(residual, scale), pull.sum(), moment.sum(), np.vdot(moment, lengths)]
        uneven = np.log(gains) - np.log(gains).mean()
        by_gain = 2 * np.sum(residual * model, axis=1) + _EVEN_GAINS * uneven
        loss = (np.vdot(residual, residual) + _EVEN_GAINS * uneven @ uneven) / 2
        return loss, np.r_[by_point.ravel(), by_gain, by_kernel / np.sqrt(d)]

    first = np.r_[
        start.ravel() / reach, np.zeros(d), np.sqrt(d) * np.array([far, near - far, 0.5, 0.5])
    ]
    bounds = [(None, None)] * (d * k) + [(-5, 3)] * d + [(None, None)] + [(0, None)] * 3
    options = {"maxiter": steps, "ftol": 1e-9}
    result = minimize(objective, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    points, gains, _ = unpack(result.x)
    unexplained = 2 * result.fun - _EVEN_GAINS * d * np.log(gains).var()
    return domain.project(points), float(unexplained / max(observed.var() * observed.size, 1e-30))
