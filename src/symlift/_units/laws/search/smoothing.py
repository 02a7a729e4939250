"""Two questions that a kernel answers without any formula."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.linalg import solve
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from symlift._dimensions.dimension import Dimension
from symlift._units.design.scaling import snap, typical
from symlift._units.laws.search.fitting import Fit
from symlift._units.laws.search.sparse import span

_FEWEST_ROWS = 30
_WIDTHS = (0.05, 0.25)  # as shares of the rows


class Residuals:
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

    def structure(self, fit: Fit) -> float:
        """How much more alike the residuals of similar rows are than chance, as a normal score."""
        limit = 3 * np.median(np.abs(fit.residuals))  # so that a few large ones hide nothing
        basis, errors = span(fit.jacobian), fit.residuals.clip(-limit, limit)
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

    def share_of_noise(self, fit: Fit) -> float:
        """The size of the residuals once smoothing has taken what it can, over their size."""
        errors, shares = fit.residuals, [1.0]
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


def translations(
    values: np.ndarray, target: np.ndarray, dimensions: Sequence[Dimension]
) -> list[tuple[int, int, int]]:
    """Disjoint (i, j, sign) for which the target seems to depend on xᵢ + sign·xⱼ alone.

    The two derivatives are then equal or opposite, and more nearly so than those by the logarithms,
    which would point to a product or a ratio.
    """
    varying = np.flatnonzero(np.ptp(values, axis=0) > 0).tolist()
    pairs = [(i, j) for i, j in combinations(varying, 2) if dimensions[i] == dimensions[j]]
    if not pairs or len(target) < _FEWEST_ROWS:
        return []
    slopes = np.zeros(values.shape)
    slopes[:, varying] = _gradients(values[:, varying], np.arcsinh(target / typical(target)))

    def mismatch(of: np.ndarray, i: int, j: int, sign: int) -> float:
        a, b = of[:, i], sign * of[:, j]
        return float(np.linalg.norm(a - b) / (np.linalg.norm(a + b) or np.nan))

    options = [(i, j, sign) for i, j in pairs for sign in (-1, 1)]
    options = [
        o for o in options if mismatch(slopes, *o) < min(0.25, mismatch(slopes * values, *o))
    ]
    found: list[tuple[int, int, int]] = []
    for i, j, sign in sorted(options, key=lambda option: mismatch(slopes, *option)):
        if not any({i, j} & {a, b} for a, b, _ in found):
            found.append((i, j, sign))
    return found


def _gradients(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Those of kernel ridge regression, whose metric follows the gradients of the last round."""
    spread = values.std(axis=0)
    points, metric = (values - values.mean(axis=0)) / spread, np.eye(values.shape[1])
    for _ in range(4):
        squares = cdist(points @ metric, points @ metric, "sqeuclidean")
        width = np.mean(squares) or 1
        kernel = 1 / (1 + squares / width)
        ridge = kernel + 1e-4 * np.eye(len(kernel))
        weights = solve(ridge, target - target.mean(), assume_a="pos")
        pulls = kernel**2 * weights * 2 / width
        slopes = (pulls @ points - pulls.sum(axis=1)[:, None] * points) @ metric @ metric.T
        sizes, axes = np.linalg.eigh(slopes.T @ slopes)
        metric = axes * (sizes.clip(0) / (sizes.max() or 1)) ** 0.25
    return slopes / spread
