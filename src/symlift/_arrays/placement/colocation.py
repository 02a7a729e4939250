"""Gathering channels into sites, such as the colours of a pixel or the wires of a tetrode."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from symlift._arrays.moments.channels import correlation
from symlift._arrays.moments.links import nearest_features, patch, spanning_tree
from symlift._arrays.moments.similarity import logarithm, partial_correlations, pooled
from symlift._arrays.placement.embedding import Neighbourhoods
from symlift._domains.geometry import PLANE


def gather_sites(correlations: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Each channel's site, with at most ``size`` channels to a site.

    Channels of one site may be near copies, which correlation shows. Or they may differ in kind, as
    colours do, and only partial correlation ties them. Both are tried, and the better map decides.
    """
    affinities = correlations, np.abs(partial_correlations(correlations, 0.01))
    options = [_regroup(each, _merge(each, size), size, rng) for each in affinities]

    def loss(sites: np.ndarray) -> float:
        between = logarithm(correlation(pooled(correlations + np.eye(len(sites)), sites)))
        part = patch(between, 0, 160)
        return Neighbourhoods(between[np.ix_(part, part)]).embed(PLANE, steps=40).loss

    return min(options, key=loss)


def number_bands(similarity: np.ndarray, sites: np.ndarray, size: int) -> np.ndarray:
    """Each channel's number within its site, such that like channels of near sites agree."""
    members = [np.flatnonzero(sites == site) for site in range(sites.max() + 1)]
    between = pooled(similarity, sites)
    np.fill_diagonal(between, 0)
    tree = csr_array((np.ones(len(members) - 1), spanning_tree(between)), between.shape)
    order = breadth_first_order(tree, sites[0], directed=False, return_predecessors=False)
    links = np.maximum(similarity, 0) ** 2 * (sites[:, None] != sites)
    chosen = np.zeros((len(sites), size), np.float32)
    for site in np.tile(order, 3):
        rows, columns = linear_sum_assignment(links[members[site]] @ chosen, maximize=True)
        chosen[members[site]] = np.eye(size)[columns[np.argsort(rows)]]
    return chosen.argmax(axis=1)


def _merge(affinity: np.ndarray, size: int) -> np.ndarray:
    """Join groups along the strongest links while they stay within ``size``; share out the rest."""
    d, nearest = len(affinity), nearest_features(affinity, 2 * size)
    labels, counts = np.arange(d), np.ones(d, int)
    strength = np.take_along_axis(affinity, nearest, axis=1)
    for link in np.argsort(-strength, axis=None):
        a, b = labels[link // nearest.shape[1]], labels[nearest.flat[link]]
        if a != b and counts[a] + counts[b] <= size:
            labels[labels == b], counts[a], counts[b] = a, counts[a] + counts[b], 0
    kept = np.argsort(-counts, kind="stable")[: -(-d // size)]
    members = labels[:, None] == kept
    pull = affinity @ members / counts[kept] + 10 * members
    return linear_sum_assignment(np.repeat(pull, size, axis=1), maximize=True)[1] // size


def _regroup(
    affinity: np.ndarray, sites: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Take one channel from every site and deal them out again, many times over."""
    sites, n_sites = sites.copy(), sites.max() + 1
    for _ in range(10 * size):
        order = rng.permutation(len(sites))
        taken = order[np.unique(sites[order], return_index=True)[1]]
        members = np.eye(n_sites, dtype=np.float32)[sites]
        members[taken] = 0
        sites[taken] = linear_sum_assignment(affinity[taken] @ members, maximize=True)[1]
    return sites
