"""Choosing the domain of an array with no known sites, and each site's position in it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symlift._arrays.placement.embedding import Embedding, Neighbourhoods
from symlift._arrays.placement.kernel import STATIONARY, fit_kernel
from symlift._domains.geometry import DOMAINS, LINE, PLANE, RING, SPHERE, VOLUME, Domain

# More room always fits better. These are the nats a channel by which it must, over a line. Real
# sheets of sensors gain up to 0.3 in a volume, and true volumes 0.5 or more.
_PRICES = {LINE: 0.0, RING: -0.08, PLANE: 0.1, SPHERE: 0.3, VOLUME: 0.48}
_SEAM = 0.2  # of a typical link
_MOST_FITTED = 1024


def free_positions(
    neighbourhoods: Neighbourhoods, correlations: Callable[[], np.ndarray], domain: Domain | None
) -> Embedding:
    """Embed in ``domain`` or, if that is None, in the simplest domain that fits."""
    d = len(neighbourhoods.similarity)
    if domain is None:
        roomy = [each for each in DOMAINS.values() if each == LINE or d > 2 * each.n_coordinates]
        tried = [neighbourhoods.embed(each, steps=50) for each in roomy]
        best = min(
            (each for each in tried if _closes(each, neighbourhoods)),
            key=lambda each: each.loss + _PRICES[each.domain],
        )
        best = neighbourhoods.settle(best.domain, best.points, steps=200)
    else:
        best = neighbourhoods.embed(domain, steps=200)
    if 2 * best.domain.n_coordinates + 4 <= d <= _MOST_FITTED:
        points, misfit = fit_kernel(correlations(), best.points, best.domain)
        harm = neighbourhoods.rank_loss(points) - neighbourhoods.rank_loss(best.points)
        if misfit < STATIONARY and harm < 0.1:
            return replace(best, points=points)
    return best


def _closes(embedding: Embedding, neighbourhoods: Neighbourhoods) -> bool:
    """Whether the channels go all the way round. An arc is a line, and a cap is a plane."""
    points, similarity = embedding.points, neighbourhoods.similarity
    if embedding.domain == RING:
        order = np.argsort(np.arctan2(*points.T))
        across = [similarity[np.roll(order, a), np.roll(order, -b)] for a in (0, 1) for b in (1, 2)]
        return bool(np.max(across, axis=0).min() > max(_SEAM, neighbourhoods.floor))
    if embedding.domain == SPHERE:
        return bool(np.linalg.norm(points.mean(axis=0)) < 0.2)
    return True
