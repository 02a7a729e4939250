"""Tests of multivariate normality that do not depend on the choice of axes.

They take whitened samples ``z`` of shape ``(n, d)``: centred, and with unit covariance.
"""

import numpy as np


def departure_from_gaussian(z: np.ndarray) -> tuple[float, float]:
    """The skew and the kurtosis of whitened samples, each in standard errors from a Gaussian's.

    The skew is that of Móri, Rohatgi and Székely, "On multivariate skewness and kurtosis". The
    kurtosis is that of Mardia, "Measures of multivariate skewness and kurtosis with applications".
    """
    n, d = z.shape
    energy = np.einsum("ni,ni->n", z, z).astype(np.float64)
    excess = energy - energy.mean()
    # The product is taken in the samples' own precision, so that they are not copied.
    skew = np.sum((excess.astype(z.dtype) @ z) ** 2, dtype=float) / (excess**2 @ energy)
    kurtosis = np.mean(energy**2) - d * (d + 2) * (n - 1) / (n + 1)
    return float((skew - 1) * np.sqrt(d / 2)), float(kurtosis / np.sqrt(8 * d * (d + 2) / n))
