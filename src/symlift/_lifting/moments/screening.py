"""The first pass over the training samples: which features are usable, and for what."""

import math
from functools import cached_property

import numpy as np

from symlift._core.errors import InputError
from symlift._domains.lattice import Shape
from symlift._lifting.moments import channels
from symlift._lifting.moments.blocks import MOST_CACHED, Samples
from symlift._lifting.moments.whitening import Cloud, load_cloud, rank

MOST_DENSE = MOST_CACHED  # features
LEAST_DENSE = 20  # samples per feature


class Survey:
    """The ``correlations`` between the ``live`` features, and why others are set ``aside``."""

    def __init__(self, samples: Samples, shape: Shape | None) -> None:
        self.samples, self.shape = samples, shape
        covariance = samples.covariance(samples.training)
        self.deviations = np.sqrt(np.maximum(covariance.diagonal(), 0), dtype=np.float64)
        self.correlations = channels.correlation(covariance)
        del covariance
        chance = channels.chance_level(samples.memory(), samples.count(samples.training))
        self.aside = channels.set_aside(self.correlations, self.deviations, chance)
        self.live = np.delete(np.arange(samples.n_features), list(self.aside))
        if len(self.live) < 2:
            raise InputError(
                f"Only {len(self.live)} of the {samples.n_features} features vary independently, "
                "and a lattice takes at least 2."
            )
        if self.aside:
            self.correlations = self.correlations[np.ix_(self.live, self.live)]
        strongest = channels.strongest(self.correlations)[1]
        self.related = bool(np.mean(strongest > chance[self.live]) > 0.25)

    @cached_property
    def mixed(self) -> np.ndarray:
        """The columns of a dense fit. Mixed features may well be unrelated to all others."""
        if self.shape and math.prod(self.shape) <= len(self.live):
            return self.live
        unused = [feature for feature, (reason, _) in self.aside.items() if reason != "noise"]
        return np.delete(np.arange(self.samples.n_features), unused)

    @cached_property
    def rank(self) -> int:
        covariance = self.samples.covariance(self.samples.training)
        return rank(covariance[np.ix_(self.mixed, self.mixed)], self.samples.dtype)

    def dense_obstacle(self) -> str:
        """Why a dense mixing cannot be fitted, or nothing if it can."""
        n, d = self.samples.n_samples, len(self.mixed)
        if self.samples.n_features > MOST_DENSE:
            return f"it takes at most {MOST_DENSE} features; there are {self.samples.n_features}."
        if n < LEAST_DENSE * d:
            return f"{d} features take at least {LEAST_DENSE * d} samples; there are {n}."
        if self.rank < 2 or (self.shape and not self.rank <= math.prod(self.shape) <= d):
            sites = (
                f", and shape {self.shape} has {math.prod(self.shape)} sites" if self.shape else ""
            )
            return f"the {d} features span {self.rank} dimension(s){sites}."
        return ""

    def cloud(self, rng: np.random.Generator) -> Cloud:
        """The whitened samples of the ``mixed`` columns."""
        if obstacle := self.dense_obstacle():
            raise InputError(f"A dense mixing cannot be fitted: {obstacle}")
        # One lost dimension is the mark of a shared reference; more, of more features than sites.
        size = len(self.mixed) if self.rank == len(self.mixed) - 1 else self.rank
        size = math.prod(self.shape) if self.shape else size
        return load_cloud(self.samples, self.mixed, size, rng)
