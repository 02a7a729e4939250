"""The first pass over the training samples: which features are usable, and for what."""

import numpy as np

from symlift._arrays.moments import channels
from symlift._arrays.moments.blocks import MOST_CACHED, Samples
from symlift._arrays.moments.views import MAGNITUDES, PLAIN, View
from symlift._core.errors import InputError
from symlift._domains.lattice import Shape


class Screening:
    """The ``correlations`` between the ``live`` features, and why others are set ``aside``.

    The features are ``related`` if many have a partner beyond what chance would give them.
    """

    def __init__(
        self,
        samples: Samples,
        shape: Shape | None = None,
        view: View = PLAIN,
    ) -> None:
        self.samples, self.shape, self.view, bad = samples, shape, view, samples.bad
        covariance = samples.covariance(samples.training, view)
        covariance[list(bad)] = covariance[:, list(bad)] = 0
        self.deviations = np.sqrt(np.maximum(covariance.diagonal(), 0), dtype=np.float64)
        self.correlations = channels.correlation(covariance)
        del covariance
        chance = channels.chance_level(samples.cleaning.memory, samples.count(samples.training))
        self.aside = channels.set_aside(self.correlations, self.deviations, chance)
        self.aside |= dict.fromkeys(bad, ("marked bad", None))
        self.live = np.delete(np.arange(samples.n_features), list(self.aside))
        if len(self.live) < 2:
            raise InputError(
                f"Only {len(self.live)} of the {samples.n_features} features vary independently, "
                "and a map takes at least 2."
            )
        if self.aside:
            self.correlations = self.correlations[np.ix_(self.live, self.live)]
        strongest = channels.strongest(self.correlations)[1]
        self.related = bool(np.mean(strongest > chance[self.live]) > 0.25)
        # Slow series reach large correlations by chance, so other views must decide for them.
        self.slow = bool(np.median(chance[self.live]) > 0.3 < np.median(samples.cleaning.memory))

    def fallback(self) -> "Screening":
        """For unrelated features, another look that does relate them, if there is one.

        What was taken for hum may be the signal, and uncorrelated features may be loud together.
        """
        if self.related or self.slow:
            return self
        options = [(self.samples.with_hum(), PLAIN)] if self.samples.cleaning.lines else []
        for samples, view in [*options, (self.samples, MAGNITUDES)]:
            try:
                other = Screening(samples, self.shape, view)
            except InputError:  # the magnitudes of two-valued features do not vary
                continue
            if other.related:
                return other
        return self


def plainly_unrelated(samples: Samples) -> bool:
    """For very many features, whether a fair sample of them has no partner among all the others.

    This spares the full matrix of correlations, which would take minutes and show the same.
    """
    d, n = samples.n_features, samples.count(samples.training)
    if d <= 2 * MOST_CACHED or n * d > 2**26:
        return False
    rows = np.concatenate(samples.gather(samples.training, np.arange(d), 2 * n))
    rows -= rows.mean(axis=0)
    chosen, chance = (
        np.linspace(0, d - 1, 200).astype(int),
        channels.chance_level(samples.cleaning.memory, n),
    )
    for values in (rows, np.abs(rows) - np.abs(rows).mean(axis=0)):
        sizes = np.linalg.norm(values, axis=0)
        values /= np.where(sizes > 0, sizes, 1)
        correlations = np.abs(values[:, chosen].T @ values)
        correlations[np.arange(len(chosen)), chosen] = 0
        live = sizes[chosen] > 0
        beyond = correlations.max(axis=1) > np.minimum(chance[chosen], 0.9)
        if live.sum() < 20 or beyond[live].mean() > 0.1:
            return False
    return True
