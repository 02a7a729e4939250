"""The features that enter a dense fit, and whether such a fit can be made."""

import math
from functools import cached_property

import numpy as np

from symlift._arrays.moments.screening import Screening
from symlift._core.errors import InputError
from symlift._lifting.whitening import subspace
from symlift._lifting.whitening.samples import WhitenedSamples, whiten

MOST_FEATURES = 1024  # a step costs their cube, and a fit takes thousands of steps
LEAST_SAMPLES = 20  # per feature; with fewer, ICA finds the outliers and not the sites


class MixedFeatures:
    """The ``columns`` of a dense fit, and why the others are set ``aside``."""

    def __init__(self, screening: Screening) -> None:
        self.samples, self.shape, self.aside = screening.samples, screening.shape, screening.aside
        if not (self.shape and math.prod(self.shape) <= len(screening.live)):
            # Mixed features may well be unrelated to all others.
            self.aside = {feature: why for feature, why in self.aside.items() if why[0] != "noise"}
        self.columns = np.delete(np.arange(self.samples.n_features), list(self.aside))

    @cached_property
    def covariance(self) -> np.ndarray:
        return self.samples.covariance(self.samples.training)[np.ix_(self.columns, self.columns)]

    @cached_property
    def rank(self) -> int:
        return subspace.numerical_rank(self.covariance, self.samples.dtype)

    @cached_property
    def signal_rank(self) -> int:
        return subspace.signal_rank(self.covariance, self.rank)

    def sizes(self) -> list[int]:
        """The numbers of sites to try, the likelier first."""
        if self.shape:
            return [math.prod(self.shape)]
        # One lost dimension is the mark of a shared reference; more, of more features than sites.
        full = len(self.columns) if self.rank == len(self.columns) - 1 else self.rank
        return [self.signal_rank, full] if self.signal_rank < self.rank else [full]

    def obstacle(self) -> str:
        """Why a dense mixing cannot be fitted, or nothing if it can."""
        if reason := too_wide(self.samples.n_features):
            return reason
        n, d = self.samples.n_samples, len(self.columns)
        if n < LEAST_SAMPLES * d:
            return f"{d} features take at least {LEAST_SAMPLES * d} samples; there are {n}."
        if self.rank < 2 or (self.shape and not self._holds(math.prod(self.shape))):
            return self.mismatch()
        return ""

    def mismatch(self) -> str:
        sites = f", and shape {self.shape} has {math.prod(self.shape)} sites" if self.shape else ""
        return f"the {len(self.columns)} features span {self.signal_rank} dimension(s){sites}."

    def whitened(self, size: int, rng: np.random.Generator) -> WhitenedSamples:
        """The whitened samples, in as many directions as there are sites."""
        return whiten(self.samples, self.columns, size, rng)

    def _holds(self, n_sites: int) -> bool:
        """Whether so many sites could account for all of the features but their noise."""
        if n_sites >= self.signal_rank:
            return n_sites <= len(self.columns)
        n = self.samples.count(self.samples.training)
        return subspace.leaves_only_noise(self.covariance, n_sites, self.rank, n)


def too_wide(n_features: int) -> str:
    """The obstacle that needs no look at the samples, or nothing."""
    if n_features > MOST_FEATURES:
        return f"it takes at most {MOST_FEATURES} features; there are {n_features}."
    return ""


def cannot_fit(obstacle: str) -> InputError:
    return InputError(f"A dense mixing cannot be fitted: {obstacle}")
