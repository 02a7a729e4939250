"""The samples that the dense solver holds in memory, in whitened principal coordinates."""

from dataclasses import dataclass

import numpy as np

from symlift._arrays.moments.blocks import Samples
from symlift._core.normality import departure_from_gaussian
from symlift._lifting.whitening.subspace import numerical_rank, signal_subspace

MOST_NUMBERS = 2**26  # training values held in memory; further rows are not used


@dataclass(frozen=True)
class WhitenedSamples:
    """Centred samples z with unit covariance, where ``x @ basis ∝ sqrt(variances) * z``.

    An *unmixing matrix* F acts on ``sqrt(variances) * z``, so its lifting matrix is
    ``F @ basis.T``. The columns of ``patterns`` lead back to the features; they differ from
    ``basis`` only where that weighs sensors by their noise. Variances fall from first to last, and
    have mean 1.
    """

    training: np.ndarray
    held_out: list[np.ndarray]
    basis: np.ndarray
    patterns: np.ndarray
    variances: np.ndarray

    @property
    def size(self) -> int:
        return len(self.variances)

    @property
    def spectrum(self) -> np.ndarray:
        """The standardised log variances, in which weak waves count as much as strong ones."""
        logs = np.log(self.variances)
        return (logs - logs.mean()) / (logs.std() or 1)

    def on_whitened(self, unmixing: np.ndarray) -> np.ndarray:
        """The matrix that gives the same outputs from z itself."""
        return unmixing * np.sqrt(self.variances)

    def covariance(self, unmixing: np.ndarray) -> np.ndarray:
        return (unmixing * self.variances) @ unmixing.T

    def log_covariance(self, rotation: np.ndarray) -> np.ndarray:
        """The matrix logarithm of the covariance, standardised as ``spectrum`` is."""
        return (rotation * self.spectrum) @ rotation.T

    def likeness(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The correlation between the outputs of two unmixing matrices, site by site."""
        a, b = self.on_whitened(first), self.on_whitened(second)
        return np.sum(a * b, axis=1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1))

    def unwhitened(self, n_samples: int) -> np.ndarray:
        """The first training samples with their own variances, still centred."""
        return self.training[:n_samples] * np.sqrt(self.variances).astype(np.float32)


def whiten(
    samples: Samples, columns: np.ndarray, size: int, rng: np.random.Generator
) -> WhitenedSamples:
    """Whiten some columns, keeping the ``size`` directions that hold the signal."""
    most = MOST_NUMBERS // len(columns)
    blocks = samples.gather(samples.training, columns, most)
    n = sum(map(len, blocks))
    mean = np.sum([block.sum(axis=0, dtype=np.float64) for block in blocks], axis=0) / n
    covariance = np.zeros((len(columns),) * 2)
    for block in blocks:
        block -= mean.astype(block.dtype)
        covariance += block.T @ block / n
    rank = numerical_rank(covariance, samples.dtype)
    values, basis, patterns = signal_subspace(covariance, size, rank)
    # A direction that a shared reference removed is refilled with noise, which favours no lift.
    lost = np.arange(size) >= rank
    values[lost] = values[~lost][-1]
    whitening = (basis / np.sqrt(values)).astype(samples.dtype)

    def whiten(block: np.ndarray) -> np.ndarray:
        z = (block @ whitening).astype(np.float32, copy=False)
        z[:, lost] = rng.standard_normal((len(z), lost.sum()))
        return z

    # Shuffled, so that the first rows are a fair sample of all.
    training, places = np.empty((n, size), np.float32), rng.permutation(n)
    while blocks:
        count = len(blocks[-1])
        training[places[:count]], places = whiten(blocks.pop()), places[count:]
    held_out = samples.gather(samples.held_out, columns, most // 3)
    for index, block in enumerate(held_out):
        held_out[index] = whiten(block - mean.astype(block.dtype))
    return WhitenedSamples(training, held_out, basis, patterns, values / values.mean())


def is_gaussian(whitened: WhitenedSamples) -> bool:
    skew, kurtosis = departure_from_gaussian(whitened.training[:200_000])
    return skew < 5 and abs(kurtosis) < 5


def is_skewed(whitened: WhitenedSamples) -> bool:
    return departure_from_gaussian(whitened.training[:50_000])[0] > 5
