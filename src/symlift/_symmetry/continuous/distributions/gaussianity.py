"""How far whitened rows are from Gaussian."""

import numpy as np
from scipy import stats

from symlift._core.normality import departure_from_gaussian
from symlift._symmetry.continuous.eigenproblem.spectrum import LEVEL


def is_gaussian(Z: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether independent rows pass for Gaussian, in their radius and along some directions."""
    n, rank = Z.shape
    Z = np.linalg.svd(Z - Z.mean(0), full_matrices=False)[0] * np.sqrt(n)
    squares = (Z**2).sum(1)
    p_values = [
        2 * stats.norm.sf(abs(departure_from_gaussian(Z)[1])),
        stats.kstest(squares, stats.chi2(rank).cdf, method="asymp").pvalue,
        *stats.normaltest(Z @ rng.standard_normal((rank, 8))).pvalue,
    ]
    return bool(min(p_values) * len(p_values) > LEVEL)


def departure(Z: np.ndarray, rng: np.random.Generator) -> float:
    """The squared distance of the characteristic function from a Gaussian's, at middling
    frequencies, in units of one row's sampling variance."""
    Z = Z[rng.permutation(len(Z))[:20_000]]
    waves = rng.standard_normal((64, Z.shape[1]))
    lengths = rng.uniform(1.2, 3, 64)
    phases = (Z @ (waves.T * lengths / np.linalg.norm(waves, axis=1))).astype(np.float32)
    values = np.cos(phases).mean(0, float) + 1j * np.sin(phases).mean(0, float)
    return float((abs(values - np.exp(-(lengths**2) / 2)) ** 2).mean() - 1 / len(Z))
