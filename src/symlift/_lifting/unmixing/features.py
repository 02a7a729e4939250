"""The features that enter a dense fit, and whether such a fit can be made."""

import math
from functools import cached_property

import numpy as np

from symlift._core.errors import InputError
from symlift._lifting.moments.screening import Survey
from symlift._lifting.moments.whitening import Cloud, load_cloud, rank

MOST_FEATURES = 1024
LEAST_SAMPLES = 20  # per feature


class MixedFeatures:
    """The ``columns`` of a dense fit, and why the others are set ``aside``."""

    def __init__(self, survey: Survey) -> None:
        self.samples, self.shape, self.aside = survey.samples, survey.shape, survey.aside
        if not (self.shape and math.prod(self.shape) <= len(survey.live)):
            # Mixed features may well be unrelated to all others.
            self.aside = {feature: why for feature, why in self.aside.items() if why[0] != "noise"}
        self.columns = np.delete(np.arange(self.samples.n_features), list(self.aside))

    @cached_property
    def rank(self) -> int:
        covariance = self.samples.covariance(self.samples.training)
        return rank(covariance[np.ix_(self.columns, self.columns)], self.samples.dtype)

    def obstacle(self) -> str:
        """Why a dense mixing cannot be fitted, or nothing if it can."""
        n, d = self.samples.n_samples, len(self.columns)
        if self.samples.n_features > MOST_FEATURES:
            return (
                f"it takes at most {MOST_FEATURES} features; there are {self.samples.n_features}."
            )
        if n < LEAST_SAMPLES * d:
            return f"{d} features take at least {LEAST_SAMPLES * d} samples; there are {n}."
        if self.rank < 2 or (self.shape and not self.rank <= math.prod(self.shape) <= d):
            sites = (
                f", and shape {self.shape} has {math.prod(self.shape)} sites" if self.shape else ""
            )
            return f"the {d} features span {self.rank} dimension(s){sites}."
        return ""

    def cloud(self, rng: np.random.Generator) -> Cloud:
        """The whitened samples."""
        if obstacle := self.obstacle():
            raise InputError(f"A dense mixing cannot be fitted: {obstacle}")
        # One lost dimension is the mark of a shared reference; more, of more features than sites.
        size = len(self.columns) if self.rank == len(self.columns) - 1 else self.rank
        size = math.prod(self.shape) if self.shape else size
        return load_cloud(self.samples, self.columns, size, rng)
