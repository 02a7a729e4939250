"""Whether residuals hold anything but noise, by the score test for a smooth random effect.

See Cox, Koh, Wahba and Yandell, "Testing the (parametric) null model hypothesis in (semiparametric)
partial and generalized spline models".
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from symlift._units.design.scaling import snap
from symlift._units.formulas.solver.least_squares import span

_WIDTHS = (0.05, 0.25)  # as shares of the rows


class PatternTest:
    """Whether a fit has left anything but noise, judged by whether similar rows err alike.

    Rows are similar if they are neighbours in one of the ``views``, each ``(n, coordinates)``, or
    have the same ``source``.
    """

    def __init__(self, views: Sequence[np.ndarray], source: np.ndarray | None = None) -> None:
        self.kernels = [] if source is None else [1.0 * (source[:, None] == source)]
        for view in views:
            # Rounded, so that a product that never varied does not sort the rows by its last bits.
            ranks = rankdata(snap(np.nan_to_num(view)), axis=0) / len(view)
            if (ranks := ranks[:, np.ptp(ranks, axis=0) > 0]).size:
                squares = cdist(ranks, ranks, "sqeuclidean") / ranks.shape[1] ** 2
                self.kernels += [np.exp(-(squares / w**2).clip(max=50)) for w in _WIDTHS]
        self._skews = [*map(_skew, self.kernels)]

    def sigmas(self, residuals: np.ndarray, jacobian: np.ndarray) -> float:
        """How much more alike the residuals of similar rows are than chance, as a normal score."""
        limit = 3 * np.median(np.abs(residuals))  # so that a few large ones hide nothing
        basis, errors = span(jacobian), residuals.clip(-limit, limit)
        errors = errors - basis @ (basis.T @ errors)
        variance = errors @ errors / max(len(errors) - basis.shape[1], 1)
        found = [0.0]
        for kernel, skew in zip(self.kernels, self._skews, strict=True):
            kernel = _without(kernel, basis)
            spread = variance * np.sqrt(2 * (kernel**2).sum())
            score = errors @ kernel @ errors / (spread or 1)
            # The score is like a chi-square, which Wilson and Hilferty's cube root makes normal.
            found.append(6 / skew * (np.cbrt(1 + skew * score / 2) - 1) + skew / 6)
        return float(max(found))

    def share_of_noise(self, residuals: np.ndarray) -> float:
        """The size of the residuals once smoothing has taken what it can, over their size."""
        errors, shares = residuals, [1.0]
        for kernel in self.kernels:
            inverse = np.linalg.inv(kernel + 1e-2 * np.eye(len(errors)))
            left_out = inverse @ errors / inverse.diagonal()
            shares.append(np.median(np.abs(left_out)) / (np.median(np.abs(errors)) or 1))
        return float(min(shares))


def _without(kernel: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The kernel for residuals that are orthogonal to ``basis``, shifted to have no trace."""
    kernel = kernel - basis @ (basis.T @ kernel)
    kernel = kernel - (kernel @ basis) @ basis.T
    np.fill_diagonal(kernel, kernel.diagonal() - kernel.trace() / len(kernel))
    return kernel


def _skew(kernel: np.ndarray) -> float:
    """That of the kernel's quadratic form in centred white noise."""
    kernel = _without(kernel, np.full((len(kernel), 1), len(kernel) ** -0.5))
    second, third = (kernel**2).sum(), (kernel @ kernel * kernel).sum()
    return max(float(8**0.5 * third / (second**1.5 or 1)), 1e-3)
