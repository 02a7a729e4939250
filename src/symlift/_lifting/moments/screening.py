"""The first pass over the training samples: which features are usable, and for what."""

import numpy as np

from symlift._core.errors import InputError
from symlift._domains.lattice import Shape
from symlift._lifting.moments import channels
from symlift._lifting.moments.blocks import Samples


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
