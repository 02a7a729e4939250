"""The frame in which a signal is sparsest, in no particular order.

Sparsity stands in for the marginal entropy in the lifting paper's resolution term (Eq. 10).
"""

import numpy as np
from scipy.stats import differential_entropy, ortho_group

from symlift._core.linalg import polar
from symlift._core.progress import progress
from symlift._lifting.moments.whitening import Cloud

_BANDS = 5
_POWER_STEPS = 30


def sparse_frame(cloud: Cloud, skewed: bool, rng: np.random.Generator, verbose: bool) -> np.ndarray:
    """The rotation of whitened samples with the largest E[z³] or, unless ``skewed``, E|z|³.

    Left alone, that gives wavelets of several sizes. The sites of one lattice all have the same
    spectrum, so each step also evens out how much of each band of variances a row holds.
    """
    d = cloud.size
    z = cloud.training[: int(np.clip(500 * d, 20_000, 60_000))]
    energy = np.einsum("ni,ni->n", z, z) / d
    bands = np.maximum(0, 1 - np.abs(np.linspace(0, _BANDS - 1, d)[:, None] - np.arange(_BANDS)))
    smoothing = (bands / np.maximum(bands.sum(axis=0), 1e-9)) @ bands.T
    frame = ortho_group.rvs(d, random_state=rng)
    for _ in progress(range(_POWER_STEPS), "Unmixing", verbose):
        y = z @ frame.T.astype(np.float32)
        if skewed:
            pull = (y * y).T @ z
        else:
            # Removing most of what a Gaussian would contribute speeds the iteration, as in FastICA.
            size = np.abs(y)
            pull = (size * y).T @ z - 1.8 * (energy @ size)[:, None] * frame
        previous, frame = frame, polar(pull / np.sqrt(np.square(pull, dtype=float) @ smoothing))
        if np.abs(np.sum(previous * frame, axis=1)).mean() > 1 - 2e-4:
            break
    return frame


def sharpest_sign(cloud: Cloud, frame: np.ndarray) -> np.ndarray:
    """The frame, with its strongest wave negated if that clearly lowers the entropy of a site.

    That wave is often the mean over all sites, whose sign hardly shows in shift invariance.
    """
    flipped = frame * np.where(np.arange(cloud.size), 1, -1)
    x = cloud.unwhitened(200_000 // cloud.size + 2000).astype(np.float64)
    values = np.stack([(x @ each.T).ravel() for each in (frame, flipped)])
    with np.errstate(divide="ignore", invalid="ignore"):  # repeated values have no entropy
        kept, turned = differential_entropy(values, axis=1)
    return flipped if turned < kept - 0.02 else frame
