"""Matrix functions that the solvers share."""

import numpy as np


def polar(matrix: np.ndarray) -> np.ndarray:
    """The nearest orthogonal matrix.

    ``scipy.linalg.polar`` takes three times as long on the 3×3 matrices of the placement's inner
    loops (44 µs against 14), and about as long on large ones.
    """
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def power(symmetric: np.ndarray, exponent: float, floor: float = 1e-12) -> np.ndarray:
    """A power of a covariance, its eigenvalues first raised to ``floor`` times their mean."""
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * np.maximum(values, floor * values.mean()) ** exponent) @ vectors.T


def cayley(antisymmetric: np.ndarray) -> np.ndarray:
    """A rotation that agrees with exp(A) to second order, for the price of one solve."""
    identity = np.eye(len(antisymmetric), dtype=antisymmetric.dtype)
    return np.linalg.solve(identity - antisymmetric / 2, identity + antisymmetric / 2)
