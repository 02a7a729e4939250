"""Correlations between channels, the channels that belong to no lattice, and polarity."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from symlift._arrays.moments.links import spanning_tree

Aside = dict[int, tuple[str, int | None]]  # channel: (reason, the channel that it copies)

_STRONG = 0.3  # of a typical link
_ROWS = 1024  # rows of a large matrix handled at once
_MOST_CORRELATED = 1 - 2e-7  # the largest correlation that float32 tells from 1


def correlation(covariance: np.ndarray) -> np.ndarray:
    """Float32 correlations with a zero diagonal, for one matrix or a stack; 0 for a constant."""
    deviation = np.sqrt(np.maximum(np.einsum("...ii->...i", covariance), 0))
    inverse = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)
    result = covariance * inverse[..., :, None]
    result *= inverse[..., None, :]
    np.einsum("...ii->...i", result)[:] = 0
    return result.astype(np.float32, copy=False)


def affinity(correlations: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Fisher's z of the correlations once ``signs`` are applied. Its noise is the same at any r."""
    z = correlations * signs.astype(np.float32)[:, None]
    z *= signs.astype(np.float32)
    return np.arctanh(z.clip(-_MOST_CORRELATED, _MOST_CORRELATED, out=z), out=z)


def strongest(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's most correlated partner, and the size of that correlation."""
    blocks = range(0, len(correlations), _ROWS)
    partner = np.concatenate([np.abs(correlations[i : i + _ROWS]).argmax(axis=1) for i in blocks])
    return partner, np.abs(correlations[np.arange(len(partner)), partner])


def chance_level(memory: np.ndarray, n_samples: int) -> np.ndarray:
    """A correlation that an unrelated channel reaches with none of the others, but for rare luck.

    By Bartlett's formula, series with lag-one correlations a and b multiply the variance of their
    sample correlation by (1 + ab)/(1 − ab).
    """
    shared = np.clip(memory * np.median(memory), 0, 0.999)
    sigmas = np.sqrt(2 * np.log(len(memory))) + 1.5
    return sigmas * np.sqrt((1 + shared) / (1 - shared) / n_samples)


def set_aside(correlations: np.ndarray, deviations: np.ndarray, chance: np.ndarray) -> Aside:
    """The channels to leave off the lattice."""
    aside: Aside = {int(channel): ("constant", None) for channel in np.flatnonzero(deviations <= 0)}
    live = deviations > 0
    if live.sum() < 4:
        return aside
    partner, size = strongest(correlations)
    # A copy is far closer to its original than neighbours are to each other. On a real array some
    # neighbours are very close too, but those shade into the rest, while copies stand clear.
    distance = 1 - np.minimum(size, _MOST_CORRELATED)
    ranked = np.sort(distance[live])
    tiny = ranked[:-1] < min(0.02, 0.01 * np.quantile(ranked, 0.75))
    limit = ranked[:-1][tiny & (ranked[1:] > 10 * ranked[:-1])].max(initial=0)
    for channel in np.flatnonzero(live & (distance <= limit)):
        if partner[channel] < channel:
            aside[int(channel)] = ("duplicate", int(partner[channel]))
    # Noise stands out only against a majority that is clearly related.
    typical = np.median(size[live])
    if typical > 2 * np.median(chance):
        for channel in np.flatnonzero(live & (size < np.clip(chance, typical / 4, typical / 2))):
            aside[int(channel)] = ("noise", None)
    return dict(sorted(aside.items()))


def explained(aside: Aside, names: Sequence[str] | None) -> dict[Any, str]:
    """The reasons as users see them: by the channel's name, or else by its column number."""

    def label(channel: int) -> Any:
        return names[channel] if names else channel

    return {
        label(channel): reason if twin is None else f"{reason} of {label(twin)}"
        for channel, (reason, twin) in aside.items()
    }


def polarity(similarity: np.ndarray) -> np.ndarray:
    """Signs that make the links of the strongest spanning tree positive, most of them +1."""
    d, (here, there) = len(similarity), spanning_tree(np.abs(similarity))
    tree = csr_array((np.ones(d - 1), (here, there)), (d, d))
    order, parents = breadth_first_order(tree, 0, directed=False)
    signs = np.ones(d)
    for channel, parent in zip(order[1:], parents[order[1:]], strict=True):
        signs[channel] = -signs[parent] if similarity[channel, parent] < 0 else signs[parent]
    return signs if signs.sum() >= 0 else -signs


def clear_polarity(similarity: np.ndarray) -> np.ndarray:
    """``polarity``, for only those sets of channels whose outward links are nearly all negative.

    Real arrays have a few strong negative links, which alone must not turn a region over.
    """
    signs = polarity(similarity)
    turned = np.flatnonzero(signs < 0)
    sizes = np.abs(similarity[turned])
    fourth = np.sort(sizes, axis=1)[:, -min(4, len(signs)), None]
    strong = np.where(sizes >= np.maximum(fourth, _STRONG), similarity[turned], 0)
    labels = connected_components(csr_array(strong[:, turned] > 0))[1]
    outward = strong[:, signs > 0]
    against, along = (
        np.bincount(labels, np.sum(np.maximum(side * outward, 0) ** 2, axis=1)) for side in (-1, 1)
    )
    signs[turned[(against < 4 * along + 0.5)[labels]]] = 1
    return signs
