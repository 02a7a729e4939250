"""Lowering the entropy of a site, the resolution term of the lifting paper (Eq. 10).

All sites share one density, which is estimated afresh from the outputs at every step. So nothing
here knows whether the signal has a baseline, two values or heavy tails. Its score function is
a binned kernel estimate, as in Pham, "Fast algorithms for mutual information based independent
component analysis".
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.stats import differential_entropy

from symlift._lifting.unmixing.starts.stiefel import stochastic_turns
from symlift._lifting.whitening.samples import WhitenedSamples

_BINS, _REACH = 1536, 8  # of the histogram, which spans ± this many standard deviations
_FINEST = 0.02  # bandwidth, in standard deviations


def resolve(
    whitened: WhitenedSamples, colour: np.ndarray, rotation: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A rotation R near the given one, for which the sites ``colour @ R @ z`` have less entropy.

    The whitened samples z are turned, so the sites keep their covariance. If that is shift
    invariant, they cannot become wavelets, which have less entropy still.
    """
    variances, colour = whitened.variances.astype(np.float32), colour.astype(np.float32)
    curvature = variances[:, None] + variances

    def gradient(turned: np.ndarray, z: np.ndarray) -> np.ndarray:
        lift = colour @ turned
        return lift.T @ (next(_score(z @ lift.T, 0.1)).T @ z) / curvature

    return stochastic_turns(whitened.training, gradient, rotation, 200, 0.04, rng)


def sharpen(x: np.ndarray, unmixing: np.ndarray) -> np.ndarray:
    """A nearby matrix, orthogonal or not, whose outputs gather at the peaks of their density.

    Each step is Newton's, and the bandwidth narrows as the values fall into place. Rows of ``x``
    are scaled by their own outputs, which takes out a gain on each row exactly. Unlike ICA,
    no step rewards volume, since that would sharpen a signal whose sites are correlated.
    """
    for bandwidth in np.geomspace(0.4, _FINEST, 20):
        y, u = _levelled(x, unmixing)
        unmixing = unmixing / y.std(axis=0)[:, None]
        score, curvature = _score(y / y.std(axis=0), bandwidth)
        step = np.linalg.solve((u.T @ u).astype(np.float64), u.T @ score).T
        unmixing = unmixing - step / max(np.maximum(curvature, 0).mean(), 0.3 / bandwidth**2)
    return unmixing / (x @ unmixing.T.astype(np.float32)).std(axis=0)[:, None]


def sharpness(x: np.ndarray, unmixing: np.ndarray) -> float:
    """How much finer the detail in a site's density is than the other sites could predict.

    It is the least product, over sites, of the density's Fisher information and the variance that
    the other sites leave unexplained. A smooth density gives less than 1. Well above that, the
    values themselves mark the sites, since any filter would blur them.
    """
    y = _levelled(x, unmixing)[0]
    y /= y.std(axis=0)
    covariance = np.cov(y.T) + 1e-9 * np.eye(y.shape[1])
    _, curvature = _score(y, 2 * _FINEST)
    information = curvature.mean(axis=0)
    return float(np.min(information / np.linalg.inv(covariance).diagonal()))


def sharpest_sign(whitened: WhitenedSamples, rotation: np.ndarray) -> np.ndarray:
    """The rotation, with its strongest wave negated if that clearly lowers the entropy of a site.

    That wave is often the mean over all sites, whose sign hardly shows in shift invariance.
    """
    flipped = negate_strongest(rotation)
    return flipped if is_sharper(whitened, flipped, rotation) else rotation


def negate_strongest(rotation: np.ndarray) -> np.ndarray:
    return rotation * np.where(np.arange(len(rotation)), 1, -1)


def is_sharper(whitened: WhitenedSamples, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the sites of the first rotation have clearly less entropy than the second's."""
    x = whitened.unwhitened(100_000 // whitened.size + 2000).astype(np.float64)
    values = np.sort([(x @ each.T).ravel() for each in (first, second)])  # SciPy sorts slowly
    with np.errstate(divide="ignore", invalid="ignore"):  # repeated values have no entropy
        entropies = differential_entropy(values, axis=1)
    return bool(entropies[0] < entropies[1] - 0.02)


def sharpest_alternation(
    whitened: WhitenedSamples, rotation: np.ndarray, wave: np.ndarray
) -> np.ndarray:
    """The rotation, with a ``wave`` of ±1 at each site negated if that lowers the entropy.

    The wave may be too faint for ``is_sharper``, so this pairs many values under one density.
    """
    faint = wave @ rotation / whitened.variances  # cut off at the edges, it would hold strong waves
    flipped = rotation - np.outer(rotation @ faint, faint) * (2 / (faint @ faint))
    for n_values in (400_000, 4_000_000):  # the first are enough for a clear answer
        x = whitened.unwhitened(n_values // whitened.size)
        now, other = (x @ each.T.astype(np.float32) for each in (rotation, flipped))
        gains = np.sum(next(_score((now + other) / 2, 0.05)) * (now - other), axis=1)
        mean, error = gains.mean(), gains.std() / len(gains) ** 0.5
        if abs(mean) > 5 * error:
            break
    return flipped if mean > 3 * error else rotation


def _levelled(x: np.ndarray, unmixing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outputs and the samples, each row divided by the size of its outputs."""
    x = x[: max(10_000, 30 * x.shape[1])]
    y = x @ unmixing.T.astype(np.float32)
    sizes = np.sqrt(np.mean(y * y, axis=1, keepdims=True))
    sizes = np.maximum(sizes, 0.6 * sizes.mean())
    return y / sizes, x / sizes


def _score(y: np.ndarray, bandwidth: float) -> Iterator[np.ndarray]:
    """The first and then the second derivative of −log p, for a kernel estimate p of all values."""
    per_deviation = _BINS / (2 * _REACH)
    y = y - y.mean()
    per_unit = per_deviation / np.sqrt(np.vdot(y, y) / y.size)
    y *= per_unit
    y += _BINS / 2
    bins = y.clip(0, _BINS - 1, out=y).astype(np.intp)
    counts = np.bincount(bins.ravel(), minlength=_BINS).astype(np.float64)
    # A little of a wide kernel keeps the slope tame where values are few.
    narrow, wide = (gaussian_filter1d(counts, s * per_deviation) for s in (bandwidth, 0.7))
    first = np.gradient(-np.log(narrow + 0.02 * wide + 1e-9)) * per_unit
    return (each.astype(np.float32).take(bins) for each in (first, np.gradient(first) * per_unit))
