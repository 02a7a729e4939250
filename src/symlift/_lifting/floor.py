"""The frame of a signal that often rests on a floor at zero, as counts and ink do."""

import numpy as np
from scipy.stats import ortho_group

from symlift._lifting.cloud import Cloud
from symlift._lifting.descent import descend
from symlift._lifting.linalg import power

_ROUNDS = 12
_PATCH = 25  # rows that are turned together to mend one


def floor_overlap(cloud: Cloud) -> float:
    """A low quantile of the cosine between two samples: near 0 for a sparse signal above zero."""
    x = _directions(cloud, 1000)
    return float(np.quantile(x @ x.T, 0.02))


def floor_frame(cloud: Cloud, rng: np.random.Generator, verbose: bool) -> np.ndarray:
    """The rotation of uncentred samples that leaves them least negative."""
    x = _directions(cloud, len(cloud.training))
    start = ortho_group.rvs(cloud.size, random_state=rng)
    frame = descend(x, _below, start, 350, 0.03, rng, verbose)
    least, idle = np.inf, 0
    for _ in range(_ROUNDS):
        y = frame.astype(np.float32) @ x[:20_000].T
        losses = np.mean(_below(y) ** 2, axis=1)
        idle = 0 if losses.sum() < 0.7 * least else idle + 1
        least = min(least, losses.sum())
        if idle >= (3 if losses.max() > 10 * np.median(losses) else 1):
            break
        frame = _mend(frame, y, losses, cloud.covariance(frame), rng)
        frame = descend(x, _below, frame, 100, 0.02, rng, verbose)
    return frame


def _mend(
    frame: np.ndarray,
    y: np.ndarray,
    losses: np.ndarray,
    covariance: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Undo local reflections, given the frame's outputs ``y`` with a row for each of its rows.

    Reflecting a smooth signal in the difference between one site and its neighbours barely changes
    it, and no rotation undoes a reflection. So each row that is more negative than its neighbours
    is reflected like that, and stays so if the patch around it then settles about as low.
    """
    frame = frame.copy()
    likeness = np.abs(covariance) / np.sqrt(covariance.diagonal())
    near = np.argsort(-likeness, axis=1)[:, :_PATCH]  # each row is first in its own patch
    suspect = (losses >= losses[near[:, :4]].max(axis=1)) & (losses > 1.5 * np.median(losses))
    for patch in near[suspect][np.argsort(-losses[suspect])]:
        scatter = (y[patch] @ y[patch].T).astype(np.float64)
        axes, normal = np.linalg.eigh(scatter)[1], power(scatter, -0.5)[0]
        mirrored = axes - 2 * np.outer(normal, normal @ axes) / (normal @ normal)
        principal = y[patch].T @ axes.astype(np.float32)
        turns = [descend(principal, _below, s, 60, 0.01, rng) @ axes.T for s in (axes, mirrored)]
        kept, flipped = (np.sum(_below(turn @ y[patch]) ** 2) for turn in turns)
        if flipped < 1.5 * kept:  # the rest of the frame has yet to adjust to it
            frame[patch], y[patch] = turns[1] @ frame[patch], turns[1] @ y[patch]
    return frame


def _below(y: np.ndarray) -> np.ndarray:
    return np.minimum(y, 0)


def _directions(cloud: Cloud, n_samples: int) -> np.ndarray:
    """Uncentred samples scaled to unit length, except that faint ones stay short."""
    x = cloud.unwhitened(n_samples)
    x += cloud.mean.astype(np.float32)
    lengths = np.sqrt(np.einsum("ni,ni->n", x, x))
    x /= np.maximum(lengths, 0.3 * lengths.mean())[:, None]
    return x
