"""The samples that the dense solver holds in memory, in whitened principal coordinates."""

from dataclasses import dataclass

import numpy as np

from symlift._lifting.moments.blocks import Samples

MOST_NUMBERS = 2**26  # training values held in memory; further rows are not used


@dataclass(frozen=True)
class Cloud:
    """Samples z with unit covariance, where ``x = basis @ (mean + sqrt(variances) * z)``.

    A matrix F that acts on ``sqrt(variances) * z`` is a *frame*; its lifting matrix is
    ``F @ basis.T``. Variances fall from first to last, and have mean 1.
    """

    training: np.ndarray
    held_out: list[np.ndarray]
    basis: np.ndarray
    variances: np.ndarray
    mean: np.ndarray

    @property
    def size(self) -> int:
        return len(self.variances)

    @property
    def spectrum(self) -> np.ndarray:
        """The standardised log variances, in which weak waves count as much as strong ones."""
        logs = np.log(self.variances)
        return (logs - logs.mean()) / (logs.std() or 1)

    def on_whitened(self, frame: np.ndarray) -> np.ndarray:
        """The matrix that gives a frame's outputs from z itself."""
        return frame * np.sqrt(self.variances)

    def covariance(self, frame: np.ndarray) -> np.ndarray:
        return (frame * self.variances) @ frame.T

    def unwhitened(self, n_samples: int) -> np.ndarray:
        """The first training samples with their own variances, still centred."""
        return self.training[:n_samples] * np.sqrt(self.variances).astype(np.float32)


def rank(covariance: np.ndarray, dtype: np.dtype) -> int:
    """The number of directions whose variance is more than rounding error."""
    values = np.linalg.eigvalsh(covariance)
    return int(np.sum(values > max(2 * np.finfo(dtype).eps, 1e-12) * values[-1]))


def load_cloud(samples: Samples, columns: np.ndarray, size: int, rng: np.random.Generator) -> Cloud:
    """Whiten some columns, keeping ``size`` principal directions."""
    most = MOST_NUMBERS // len(columns)
    blocks = samples.gather(samples.training, columns, most)
    n = sum(map(len, blocks))
    mean = np.sum([block.sum(axis=0, dtype=np.float64) for block in blocks], axis=0) / n
    covariance = np.zeros((len(columns),) * 2)
    for block in blocks:
        block -= mean.astype(block.dtype)
        covariance += block.T @ block / n
    values, vectors = np.linalg.eigh(covariance)
    values, basis = values[::-1][:size].copy(), vectors[:, ::-1][:, :size]
    # A direction that a shared reference removed is refilled with noise, which favours no frame.
    lost = np.arange(size) >= rank(covariance, samples.dtype)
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
    scale = values.mean()
    return Cloud(training, held_out, basis, values / scale, mean @ basis / np.sqrt(scale))


def is_gaussian(cloud: Cloud) -> bool:
    skew, kurtosis = departure_from_gaussian(cloud.training[:200_000])
    return skew < 5 and abs(kurtosis) < 5


def departure_from_gaussian(z: np.ndarray) -> tuple[float, float]:
    """The skew and the kurtosis of whitened samples, each in standard errors from a Gaussian's.

    Neither depends on the frame. The skew is that of Móri, Rohatgi and Székely, and the kurtosis
    is Mardia's.
    """
    n, d = z.shape
    energy = np.einsum("ni,ni->n", z, z).astype(np.float64)
    excess = energy - energy.mean()
    skew = np.sum((excess.astype(np.float32) @ z) ** 2, dtype=float) / (excess**2 @ energy)
    kurtosis = np.mean(energy**2) - d * (d + 2) * (n - 1) / (n + 1)
    return float((skew - 1) * np.sqrt(d / 2)), float(kurtosis / np.sqrt(8 * d * (d + 2) / n))
