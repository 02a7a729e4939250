"""Independent component analysis, which gives localised filters in no particular order.

The filters are the sites of the whitened signal, or its innovations, or wavelets. All sites of a
lattice have one distribution, so all rows share one contrast.
"""

import numpy as np
from scipy.stats import ortho_group

from symlift._core.linalg import polar, power
from symlift._core.progress import progress
from symlift._lifting.moments.whitening import Cloud

_BANDS = 5
_STEPS = 30


def independent_rotation(
    cloud: Cloud, rng: np.random.Generator, *, skew: bool, even: bool, verbose: bool = False
) -> np.ndarray:
    """The rotation of whitened samples whose outputs are most skewed, or else least Gaussian.

    Left alone, that can give wavelets of several sizes. The sites of one lattice all have the same
    spectrum, so with ``even`` each step evens out how much of each band of variances a row holds.
    """
    d = cloud.size
    z = _levelled(cloud.training[: int(np.clip(500 * d, 20_000, 60_000))])
    bands = np.maximum(0, 1 - np.abs(np.linspace(0, _BANDS - 1, d)[:, None] - np.arange(_BANDS)))
    smoothing = (bands / np.maximum(bands.sum(axis=0), 1e-9)) @ bands.T
    rotation = ortho_group.rvs(d, random_state=rng)
    for _ in progress(range(_STEPS), "Unmixing", verbose):
        y = z @ rotation.T.astype(np.float32)
        pull = ((y * y).T @ z if skew else _tail_pull(z, y, rotation)).astype(np.float64)
        previous, rotation = rotation, polar(pull / np.sqrt(pull**2 @ smoothing) if even else pull)
        if np.abs(np.sum(previous * rotation, axis=1)).mean() > 1 - 2e-4:
            break
    return rotation


def _levelled(z: np.ndarray) -> np.ndarray:
    """Samples with the strongest rows turned down, so that a gain on each row rules nothing."""
    z = z / np.sqrt(np.mean(z * z, axis=1, keepdims=True) + np.float32(0.3))
    z -= z.mean(axis=0)
    return z @ power(z.T @ z / len(z), -0.5).astype(np.float32)


def _tail_pull(z: np.ndarray, y: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """FastICA's step for the contrast √(1 + y²), which suits heavy tails and light ones alike.

    What is removed is the pull of spherical samples, and not of Gaussian ones. The two differ when
    rows differ in length.
    """
    inverse = 1 / np.sqrt(1 + y * y)
    across = (np.einsum("ni,ni->n", z, z)[:, None] - y * y) / (len(rotation) - 1)
    spherical = np.einsum("ni,ni->i", inverse * inverse * inverse, across)
    return (y * inverse).T @ z - spherical[:, None] * rotation
