"""Frames: bases in which a densely mixed signal might be local, in no particular order.

Each minimises a stand-in for the marginal entropy in the lifting paper's resolution term (Eq. 10).
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import ortho_group

from symlift._lifting.cloud import Cloud
from symlift._lifting.linalg import cayley, polar
from symlift._progress import progress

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


def floor_overlap(cloud: Cloud) -> float:
    """A low quantile of the cosine between two samples: near 0 for a sparse signal above zero."""
    x = _directions(cloud, 1000)
    return float(np.quantile(x @ x.T, 0.02))


def floor_frame(cloud: Cloud, rng: np.random.Generator, verbose: bool) -> np.ndarray:
    """The rotation of uncentred samples that leaves them least negative."""
    x = _directions(cloud, len(cloud.training))
    steps = 500 + 2 * cloud.size
    start = ortho_group.rvs(cloud.size, random_state=rng)
    frame = _descend(x, lambda y: np.minimum(y, 0), start, steps, 0.03, rng, verbose)

    def towards_floor(y: np.ndarray) -> np.ndarray:
        # Non-negativity alone lets a little of each site leak into others. Values as small as the
        # negative ones are on the floor too, so both are pulled to zero.
        below = np.minimum(y[:100], 0)
        width = 12 * np.sum(below**2) / max(np.count_nonzero(below), 1) + 1e-20
        return y / (1 + np.square(np.square(np.maximum(y, 0)) / np.float32(width)))

    return _descend(x, towards_floor, frame, steps // 2, 0.01, rng, verbose)


def is_two_valued(cloud: Cloud) -> bool:
    """Whether the samples' lengths vary as little as those of a signal with two values do."""
    energy = np.sum(cloud.unwhitened(5000) ** 2, axis=1)
    return bool(energy.var() < 0.25 * 2 * np.sum(cloud.variances**2))


def two_valued_frame(cloud: Cloud, rng: np.random.Generator, verbose: bool) -> np.ndarray:
    """The linear map, orthogonal or not, whose outputs are closest to ±1."""
    d, z = cloud.size, cloud.training[:50_000]
    start = ortho_group.rvs(d, random_state=rng)
    frame = _descend(cloud.unwhitened(len(z)), _two_wells, start, 600, 0.03, rng, verbose)
    rows = _distinct(_snap(frame * np.sqrt(cloud.variances), z))
    for _ in range(d - len(rows)):
        # Two rows settled on one site. What no row sees is the missing site less its neighbours,
        # and a neighbour plus a multiple of that takes the missing site's sign.
        unseen = np.linalg.svd(rows)[2][-1]
        values = z @ unseen
        unseen *= 3 * np.sqrt(np.mean(values**2) / np.mean(values**4))
        trials = _snap(np.concatenate([rows + unseen, rows - unseen]), z)
        trials /= np.linalg.norm(trials, axis=1, keepdims=True)
        novel = np.abs(trials @ unseen) > 0.02 * np.linalg.norm(unseen)
        if not novel.any():
            return frame
        rows = np.vstack([rows, max(trials[novel], key=lambda row: np.abs(z @ row).mean())])
    return rows / np.sqrt(cloud.variances)


def _two_wells(y: np.ndarray) -> np.ndarray:
    return y * (y * y - 1)


def _snap(rows: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Replace each row by the one that best predicts its own sign."""
    inverse = np.linalg.inv((z.T @ z).astype(np.float64))
    for _ in range(6):
        rows = np.sign(z @ rows.T.astype(np.float32)).T @ z @ inverse
    return rows


def _distinct(rows: np.ndarray) -> np.ndarray:
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return rows[~np.tril(np.abs(unit @ unit.T) > 0.999, -1).any(axis=1)]


def _directions(cloud: Cloud, n_samples: int) -> np.ndarray:
    """Uncentred samples scaled to unit length, except that faint ones stay short."""
    x = cloud.unwhitened(n_samples)
    x += cloud.mean.astype(np.float32)
    lengths = np.sqrt(np.einsum("ni,ni->n", x, x))
    x /= np.maximum(lengths, 0.3 * lengths.mean())[:, None]
    return x


def _descend(
    x: np.ndarray,
    slope: Callable[[np.ndarray], np.ndarray],
    frame: np.ndarray,
    steps: int,
    rate: float,
    rng: np.random.Generator,
    verbose: bool,
) -> np.ndarray:
    """Minimise a contrast with derivative ``slope`` over rotations, by stochastic gradient.

    The noise of small batches shakes the frame out of the contrast's many poor minima. A turn
    between principal directions i and j is scaled by 1/(λ_i + λ_j), its curvature.
    """
    d = len(frame)
    batch = min(len(x), max(1000, 3 * d))
    power = np.einsum("ni,ni->i", x[:20_000], x[:20_000])
    curvature = (power[:, None] + power) / power.mean()
    frame, velocity = frame.astype(np.float32), np.zeros((d, d), np.float32)
    for step in progress(range(steps), "Unmixing", verbose):
        rows = x[rng.integers(len(x) - batch + 1) :][:batch]
        gradient = frame.T @ (slope(rows @ frame.T).T @ rows)
        gradient = (gradient - gradient.T) / curvature
        velocity = 0.9 * velocity + gradient * (d**0.5 / (np.linalg.norm(gradient) + 1e-20))
        frame = frame @ cayley(-rate * min(1, 3 * (1 - step / steps)) ** 2 * velocity)
    return polar(frame.astype(np.float64))
