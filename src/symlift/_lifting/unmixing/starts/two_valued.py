"""The frame of a signal that takes two values, which need not be orthogonal."""

import numpy as np
from scipy.stats import ortho_group

from symlift._lifting.moments.whitening import Cloud
from symlift._lifting.unmixing.stiefel import descend

_ATTEMPTS = 6
_PURE = 0.995  # mean size over root mean square, which is 1 for two values


def is_two_valued(cloud: Cloud) -> bool:
    """Whether the samples' lengths vary as little as those of a signal with two values do."""
    energy = np.sum(cloud.unwhitened(5000) ** 2, axis=1)
    return bool(energy.var() < 0.25 * 2 * np.sum(cloud.variances**2))


def two_valued_frame(
    cloud: Cloud, rng: np.random.Generator, verbose: bool
) -> tuple[np.ndarray, bool]:
    """The linear map, orthogonal or not, whose outputs are closest to ±1, and whether it is pure.

    It is so if every output keeps close to two values, which no other frame could then match.
    """
    frames, worst = [], []
    for _ in range(_ATTEMPTS):
        frames.append(_attempt(cloud, rng, verbose))
        purity = _purity(cloud, frames[-1])
        worst.append(float(purity.min()))
        # A fresh start mends a few impure rows, and no more than that.
        if worst[-1] > _PURE or np.median(purity) < _PURE:
            break
    best = max(range(len(frames)), key=worst.__getitem__)
    return frames[best], worst[best] > _PURE


def _purity(cloud: Cloud, frame: np.ndarray) -> np.ndarray:
    y = cloud.unwhitened(10_000) @ frame.T
    return np.abs(y).mean(axis=0) / y.std(axis=0)


def _attempt(cloud: Cloud, rng: np.random.Generator, verbose: bool) -> np.ndarray:
    d, z = cloud.size, cloud.training[:50_000]
    start = ortho_group.rvs(d, random_state=rng)
    frame = descend(cloud.unwhitened(len(z)), _two_wells, start, 600, 0.03, rng, verbose)
    rows = _distinct(_snap(cloud.on_whitened(frame), z))
    if len(rows) < 0.8 * d:
        return frame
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
        sizes = np.abs(z @ trials.T.astype(np.float32)).mean(axis=0, dtype=float)
        rows = np.vstack([rows, trials[np.argmax(sizes * novel)]])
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
