"""The frame of a signal that often rests on a floor at zero, as counts and ink do."""

import numpy as np
from scipy.stats import ortho_group

from symlift._lifting.moments.whitening import Cloud
from symlift._lifting.unmixing.stiefel import descend


def floor_overlap(cloud: Cloud) -> float:
    """A low quantile of the cosine between two samples: near 0 for a sparse signal above zero."""
    x = _directions(cloud, 1000)
    return float(np.quantile(x @ x.T, 0.02))


def floor_frame(cloud: Cloud, rng: np.random.Generator, verbose: bool) -> np.ndarray:
    """The rotation of uncentred samples that leaves them least negative."""
    start = ortho_group.rvs(cloud.size, random_state=rng)
    return descend(_directions(cloud, len(cloud.training)), _below, start, 350, 0.03, rng, verbose)


def settle_on_floor(
    cloud: Cloud, frame: np.ndarray, moved: float, rng: np.random.Generator, verbose: bool
) -> np.ndarray:
    """Descend from a frame that was just ``moved`` by this norm, in steps to match.

    A step has a fixed length, so a long one would shake the last few flaws back into place.
    """
    rate = min(0.02, 0.03 * max(moved, 2) / cloud.size**0.5)
    return descend(_directions(cloud, len(cloud.training)), _below, frame, 100, rate, rng, verbose)


def floor_loss(cloud: Cloud, frame: np.ndarray) -> float:
    """The mean square of what a frame leaves below zero."""
    return float(np.mean(_below(_directions(cloud, 20_000) @ frame.T.astype(np.float32)) ** 2))


def _below(y: np.ndarray) -> np.ndarray:
    return np.minimum(y, 0)


def _directions(cloud: Cloud, n_samples: int) -> np.ndarray:
    """Uncentred samples scaled to unit length, except that faint ones stay short."""
    x = cloud.unwhitened(n_samples)
    x += cloud.mean.astype(np.float32)
    lengths = np.sqrt(np.einsum("ni,ni->n", x, x))
    x /= np.maximum(lengths, 0.3 * lengths.mean())[:, None]
    return x
