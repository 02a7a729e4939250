"""Independent component analysis, which gives localised filters in no particular order.

The filters are the sites of the whitened signal, or its innovations, or wavelets. All sites of a
lattice have one distribution, so all rows share one contrast. The iteration is the symmetric
FastICA of Hyvärinen, "Fast and robust fixed-point algorithms for independent component analysis".
"""

import numpy as np
from scipy.stats import ortho_group

from symlift._core.linalg import polar, power
from symlift._core.progress import progress
from symlift._lifting.whitening.samples import WhitenedSamples

_BANDS = 5  # of variances: enough to tell the sizes of wavelets apart, and each holds many waves
_STEPS = 30  # 200 sites take about 25, and wavelets never settle
_PIECE = 1000  # samples at a time, so that elementwise work stays in cache


def independent_rotation(
    whitened: WhitenedSamples,
    rng: np.random.Generator,
    *,
    skew: bool,
    even: bool,
    verbose: bool = False,
) -> np.ndarray:
    """The rotation of whitened samples whose outputs are most skewed, or else least Gaussian.

    Left alone, that can give wavelets of several sizes. The sites of one lattice all have the same
    spectrum, so with ``even`` each step evens out how much of each band of variances a row holds.
    """
    d = whitened.size
    z = _levelled(whitened.training[: int(np.clip(500 * d, 20_000, 60_000))])
    bands = np.maximum(0, 1 - np.abs(np.linspace(0, _BANDS - 1, d)[:, None] - np.arange(_BANDS)))
    smoothing = (bands / np.maximum(bands.sum(axis=0), 1e-9)) @ bands.T
    rotation = ortho_group.rvs(d, random_state=rng)
    for _ in progress(range(_STEPS), "Unmixing", verbose):
        pull = _pull(z, rotation, skew)
        previous, rotation = rotation, polar(pull / np.sqrt(pull**2 @ smoothing) if even else pull)
        if np.abs(np.sum(previous * rotation, axis=1)).mean() > 1 - 2e-4:
            break
    return _with_stragglers_parted(z, rotation, np.abs(np.sum(pull * previous, axis=1)), skew)


def _with_stragglers_parted(
    z: np.ndarray, rotation: np.ndarray, strengths: np.ndarray, skew: bool
) -> np.ndarray:
    """Go on with the few rows that are much more Gaussian than the others.

    An even mixture of two sites is a saddle of the contrast, which takes many steps to leave.
    """
    weak = np.flatnonzero(strengths < 0.8 * np.median(strengths))
    if 2 <= len(weak) <= len(rotation) / 8:
        rows = rotation[weak]
        for _ in range(_STEPS):
            previous = rotation[weak]
            rotation[weak] = polar(_pull(z, previous, skew) @ rows.T) @ rows
            if np.abs(np.sum(previous * rotation[weak], axis=1)).min() > 1 - 1e-6:
                break
    return rotation


def _levelled(z: np.ndarray) -> np.ndarray:
    """Samples with the strongest rows turned down, so that a gain on each row rules nothing."""
    z = z / np.sqrt(np.mean(z * z, axis=1, keepdims=True) + np.float32(3))
    z -= z.mean(axis=0)
    return z @ power(z.T @ z / len(z), -0.5).astype(np.float32)


def _pull(z: np.ndarray, rows: np.ndarray, skew: bool) -> np.ndarray:
    """FastICA's step for the rows, before they are made orthonormal again."""
    total, single = np.zeros(rows.shape), rows.astype(np.float32)
    for piece in np.array_split(z, max(len(z) // _PIECE, 1)):
        y = piece @ single.T
        total += (y * y).T @ piece if skew else _tail_pull(piece, y, single)
    return total


def _tail_pull(z: np.ndarray, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The step for the contrast √(1 + y²), which suits heavy tails and light ones alike.

    What is removed is the pull of spherical samples, and not of Gaussian ones. The two differ when
    rows differ in length.
    """
    inverse = y * y
    inverse += 1
    np.reciprocal(np.sqrt(inverse, out=inverse), out=inverse)
    cube = inverse * inverse
    cube *= inverse
    # The sum of inverse³ · (|z|² − y²), in which y² · inverse³ = inverse − inverse³.
    across = (np.vecdot(z, z) + 1) @ cube - np.ones(len(z), np.float32) @ inverse
    return (y * inverse).T @ z - across[:, None] / np.float32(z.shape[1] - 1) * rows
