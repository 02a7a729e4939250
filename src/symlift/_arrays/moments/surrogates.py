"""Surrogate data that have no domain, to show how good a map chance alone can give.

A null model draws one scrambling of the channels, and applies it to the training and the held-out
correlations alike. So a surrogate is as noisy, and as reproducible, as the data are. See
Theiler et al., "Testing for nonlinearity in time series: the method of surrogate data".
"""

from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.linalg import null_space
from scipy.spatial.distance import squareform
from scipy.stats import ortho_group

from symlift._arrays.moments.channels import correlation
from symlift._arrays.moments.similarity import RIDGE, partial_correlations

Scrambling = Callable[[np.ndarray], np.ndarray]  # of correlations with a zero diagonal


def factors(d: int, rng: np.random.Generator) -> Scrambling:
    """Random loadings, with the same eigenvalues and the same part shared by all channels.

    The channels of a model with few factors always look a little like points on a ring or sphere.
    """
    basis = null_space(np.ones((1, d)))
    rotation = 1 / d + basis @ ortho_group.rvs(d - 1, random_state=rng) @ basis.T
    return lambda each: correlation(rotation @ (each + np.eye(d)) @ rotation.T).clip(-1, 1)


def network(d: int, rng: np.random.Generator) -> Scrambling:
    """The same partial correlations, between random pairs.

    Any sparse network can be drawn with most of its links short, as can a table of measurements.
    """
    upper = np.triu_indices(d, 1)
    order = rng.permutation(len(upper[0]))

    def scramble(correlations: np.ndarray) -> np.ndarray:
        partial = -partial_correlations(correlations, RIDGE)
        shuffled = np.zeros((d, d))
        shuffled[upper] = partial[upper][order]
        least = max(-np.linalg.eigvalsh(partial)[0], 1e-6)
        values, vectors = np.linalg.eigh(shuffled + shuffled.T)
        precisions = 1 + values * least / max(-values[0], 1e-6)
        return correlation((vectors / np.maximum(precisions, RIDGE)) @ vectors.T)

    return scramble


def nested_clusters(similarity: np.ndarray) -> np.ndarray:
    """The similarities that a dendrogram predicts: one level for all pairs across each merger."""
    top = similarity.max() + 1.0
    heights = cophenet(linkage(top - squareform(similarity.astype(float), checks=False), "average"))
    return squareform(top - heights)


SURROGATES = (factors, network)
