"""The rotation that keeps a signal within bounds.

Ink and counts are non-negative above a baseline, and spins lie between −1 and 1. Either way the
samples fill a corner or a box whose edges are the sites. Each row is scaled to a common length
first, so a gain on each row changes nothing.

The loss for a corner is that of Plumbley, "Algorithms for nonnegative independent component
analysis". Here the samples are not whitened, since neighbouring sites are correlated.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from symlift._lifting.unmixing.starts.stiefel import descend
from symlift._lifting.whitening.samples import WhitenedSamples

_LEAST_NEIGHBOURS = 40  # rows whose mean is the baseline


@dataclass(frozen=True)
class Bounded:
    """Samples about their baseline, with a mean square of 1, and the bounds on their sites."""

    samples: np.ndarray
    low: float
    high: float

    @classmethod
    def of(cls, whitened: WhitenedSamples, skewed: bool) -> Self:
        """A skewed signal may be non-negative, and any other may lie in a box about its mean."""
        x = whitened.unwhitened(len(whitened.training))
        if skewed:
            x -= _mode(x[:30_000])
        sizes = np.sqrt(np.einsum("ni,ni->n", x, x) / whitened.size)
        x /= np.maximum(sizes, 0.3 * sizes.mean())[:, None]  # faint rows are mostly noise
        return cls(x, *((0, np.inf) if skewed else (-1, 1)))

    def overlap(self) -> float:
        """A low quantile of the cosine between samples: near 0 if sparse and non-negative."""
        x = self.samples[:1000]
        return float(np.quantile(x @ x.T, 0.02) / x.shape[1])

    def excess(self, y: np.ndarray) -> np.ndarray:
        return y - y.clip(self.low, self.high)

    def loss(self, rotation: np.ndarray) -> float:
        """The mean square of what a rotation leaves outside the bounds."""
        return float(
            np.mean(self.excess(self.samples[:20_000] @ rotation.T.astype(np.float32)) ** 2)
        )

    def descend(
        self, rotation: np.ndarray, steps: int, rate: float, rng: np.random.Generator, verbose: bool
    ) -> np.ndarray:
        return descend(self.samples, self.excess, rotation, steps, rate, rng, verbose)


def _mode(x: np.ndarray) -> np.ndarray:
    """The densest point, by mean shift over ever fewer rows. It is where a sparse signal rests.

    See Comaniciu and Meer, "Mean shift: a robust approach toward feature space analysis".
    """
    squares, centre = np.einsum("ni,ni->n", x, x), np.zeros(x.shape[1], x.dtype)
    for count in np.geomspace(len(x) / 2, min(_LEAST_NEIGHBOURS, len(x) / 2), 20).astype(int):
        centre = x[np.argpartition(squares - 2 * x @ centre, count)[:count]].mean(axis=0)
    return centre
