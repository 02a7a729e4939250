"""The directions that hold a signal which more sensors see than it has sites."""

import numpy as np

_LEAST_RANK = 5  # a smaller one is a few strong factors, and no lattice
_REDUNDANT = 1.5  # sensors per site from which each sensor's own noise can be told from the signal


def numerical_rank(covariance: np.ndarray, dtype: np.dtype) -> int:
    """The number of directions whose variance is more than rounding error."""
    values = np.linalg.eigvalsh(covariance)
    return int(np.sum(values > max(2 * np.finfo(dtype).eps, 1e-12) * values[-1]))


def signal_rank(covariance: np.ndarray, rank: int) -> int:
    """The number of directions above the sensors' noise, or ``rank`` if no gap sets them apart.

    The spectrum of a smooth signal also ends in flat noise, but it sinks into that gradually. So
    the step down must be larger than the steps before it, and far larger than those after it.
    Sensors of unequal noise can hide the step until each is divided by its noise.
    """
    views = [covariance]
    if rank == len(covariance):
        views.append(_in_units_of(covariance, _noise_levels(covariance, 0)))
    for view in views:
        steps = -np.diff(np.log(np.linalg.eigvalsh(view)[::-1][:rank]))
        for size in range(rank - 2, _LEAST_RANK - 1, -1):
            before, after = steps[size - 4 : size - 1].max(), steps[size : size + 4].max()
            if steps[size - 1] > max(0.3, 1.5 * before, 4 * after):
                return size
    return rank


def leaves_only_noise(covariance: np.ndarray, size: int, rank: int, n_samples: int) -> bool:
    """Whether the directions after the first ``size`` have nearly equal variances, as noise has."""
    values = np.linalg.eigvalsh(_in_units_of(covariance, _weights(covariance, size, rank)))
    rest = values[::-1][size:rank]
    scatter = np.sqrt(len(rest) / n_samples)  # of sample eigenvalues, by Marchenko and Pastur
    return bool(rest[0] / rest[-1] < 2 * ((1 + scatter) / (1 - scatter)) ** 2)


def signal_subspace(
    covariance: np.ndarray, size: int, rank: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The signal's principal variances, the filters that read them, and their patterns.

    The patterns are orthonormal, and the filters are their left inverse with the least noise.
    """
    noise = _weights(covariance, size, rank)
    leading = np.linalg.eigh(_in_units_of(covariance, noise))[1][:, -size:]
    patterns = np.linalg.qr(leading * noise[:, None]).Q
    filters = leading / noise[:, None]
    filters = filters @ np.linalg.inv(patterns.T @ filters)
    values, axes = np.linalg.eigh(filters.T @ covariance @ filters)
    return values[::-1].copy(), filters @ axes[:, ::-1], patterns @ axes[:, ::-1]


def _weights(covariance: np.ndarray, size: int, rank: int) -> np.ndarray:
    """Each sensor's noise level where that can be estimated, and otherwise ones."""
    if rank == len(covariance) >= _REDUNDANT * size:
        return _noise_levels(covariance, size)
    return np.ones(len(covariance))


def _noise_levels(covariance: np.ndarray, size: int) -> np.ndarray:
    """Standard deviations of the sensors' own noise, by factor analysis with ``size`` factors.

    What the other sensors cannot predict of one is its noise, inflated by its leverage.
    """
    unpredictable = 1 / np.linalg.inv(covariance).diagonal()
    noise = np.sqrt(unpredictable)
    for _ in range(8 if size else 0):
        values, vectors = np.linalg.eigh(_in_units_of(covariance, noise))
        leverage = vectors[:, -size:] ** 2 @ np.maximum(1 - 1 / values[-size:], 0)
        noise = np.sqrt(unpredictable * np.maximum(1 - leverage, 0.1))
    return noise


def _in_units_of(covariance: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return covariance / np.outer(levels, levels)
