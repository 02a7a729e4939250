"""The posterior of a tuned process, as a linear model on a bounded number of basis functions.

The basis is the kernel at centres chosen by a pivoted Cholesky factorisation. With few rows it
spans the whole process, so the posterior is exact; with many, time is linear in the rows.

This is the subset of regressors of Quiñonero-Candela and Rasmussen, "A unifying view of sparse
approximate Gaussian process regression". The centres follow Harbrecht, Peters and Schneider,
"On the low-rank approximation by the pivoted Cholesky decomposition".
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import solve_triangular

from symlift._units.design.scaling import Design
from symlift._units.gp.boosting import Patch
from symlift._units.gp.process import RESOLUTION, Process, radial

_MOST_CENTRES = 600  # the time for each row grows as their square
BLOCK = 4096  # rows at once, whose basis then takes 20 MB


@dataclass(frozen=True)
class Surface:
    process: Process
    centres: np.ndarray  # (m, k)
    whitener: np.ndarray  # (m, m): the lower Cholesky factor of the kernel at the centres
    trend_centre: np.ndarray
    trend_weight: np.ndarray  # the prior width of a correction to the slope
    level: float
    weights: np.ndarray  # (b,)
    precision: np.ndarray  # (b, b): the lower Cholesky factor of the weights' precision
    variance: float  # of the noise, without its floor
    patch: Patch = field(default_factory=Patch.empty)
    repeatability: float = 0.0  # the variance of replicates about their median, which was fitted

    def patch_features(self, design: Design) -> np.ndarray:
        """The standardised features, and the combinations of them that the metric has learned."""
        process = self.process
        standard = (design.features - process.centre) / process.spread
        if process.metric.ndim == 1:
            return standard
        axes = np.linalg.svd(process.metric)[2][: min(len(process.metric), 2)]
        return np.hstack([standard, process.box_cox(design.features)[0] @ axes.T])

    def basis(self, design: Design) -> np.ndarray:
        """Functions whose weights are independent and of unit variance under the prior."""
        phi = self.process.box_cox(design.features)[0]
        kernel = radial(self.process.project(phi), self.centres)
        smooth = solve_triangular(self.whitener, kernel.T, lower=True, check_finite=False).T
        plane = np.column_stack([np.ones(len(phi)), phi / np.sqrt(max(phi.shape[1], 1))])
        trend = (design.trend - self.trend_centre) * self.trend_weight
        return np.hstack([smooth, plane * np.sqrt(self.process.linear), trend])

    def latent(self, design: Design) -> np.ndarray:
        return np.concatenate([self._mean(self.basis(part), part) for part in _blocks(design)])

    def predict(self, design: Design) -> np.ndarray:
        """The median of the relative target."""
        return self.process.unlink(self.latent(design), design)

    def _mean(self, basis: np.ndarray, design: Design) -> np.ndarray:
        return basis @ self.weights + self.level + self.patch(self.patch_features(design))

    def moments(self, design: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The latent mean, the leverage, and the prior variance that the basis misses.

        The last two are in units of the noise variance.
        """
        parts = []
        for part in _blocks(design):
            basis = self.basis(part)
            solved = solve_triangular(self.precision, basis.T, lower=True, check_finite=False)
            missed = np.maximum(1 - (basis[:, : len(self.centres)] ** 2).sum(axis=1), 0)
            mean = self._mean(basis, part)
            parts.append([mean, (solved**2).sum(axis=0), missed / self.process.noise])
        mean, leverage, missed = np.concatenate(parts, axis=1)
        return mean, leverage, missed

    def band(self, design: Design, multiple: float) -> np.ndarray:
        """The relative target at ``multiple`` standard deviations each way: ``(2, n)``."""
        mean, leverage, missed = self.moments(design)
        noise = self.process.scatter(design) ** 2
        width = multiple * np.sqrt(
            self.variance * (noise + leverage + missed) + self.repeatability * noise
        )
        return self.process.unlink(mean + np.outer([-1, 1], width), design)

    def held_out(self, design: Design, kept: np.ndarray | bool = True) -> "HeldOut":
        """Errors on the training rows as if each had been left out. ``kept`` rows were fitted."""
        mean, leverage, missed = self.moments(design)
        latent = self.process.link(design)
        noise = self.process.scatter(design) ** 2
        leverage, missed = leverage / noise, missed / noise
        slack = np.maximum(1 - leverage, 1e-12)
        errors = (latent - mean) / np.where(kept, slack, 1)
        doubt = np.where(kept, 1 / slack, 1 + leverage) + missed
        predictions = self.process.unlink(latent - errors, design)
        return HeldOut(predictions, errors, np.sqrt(self.variance * noise * doubt), doubt)


@dataclass(frozen=True)
class HeldOut:
    predictions: np.ndarray  # of the relative target
    errors: np.ndarray  # on the latent scale
    deviations: np.ndarray  # the predicted standard deviations of the errors
    doubt: np.ndarray  # predicted variance over the row's noise variance

    @property
    def scores(self) -> np.ndarray:
        return self.errors / self.deviations


def condition(process: Process, design: Design) -> Surface:
    """The posterior given these rows."""
    n = len(design.target)
    latent = process.link(design)
    level = float(np.average(latent, weights=process.scatter(design) ** -2))
    points = process.project(process.box_cox(design.features)[0])
    extremes = np.concatenate([points.argmin(axis=0), points.argmax(axis=0)])
    candidates = np.union1d(extremes, spaced(n, 10 * _MOST_CENTRES))
    centres, whitener = _centres(points[candidates], process.noise)
    spread = design.trend.std(axis=0)
    usual_noise = process.noise + process.floor
    trend_weight = np.sqrt(1 + 100 * usual_noise) / np.where(spread > 1e-7, spread, np.inf)
    empty = np.empty(0)
    surface = Surface(
        process, centres, whitener, design.trend.mean(axis=0), trend_weight, level, empty, empty, 0
    )

    size = len(centres) + 1 + design.features.shape[1] + design.trend.shape[1]
    # A running QR factorisation: the normal equations would square a large condition number.
    triangle = np.sqrt(process.noise) * np.eye(size, size + 1)
    for part in _blocks(design):
        rows = np.column_stack([surface.basis(part), process.link(part) - level])
        rows /= process.scatter(part)[:, None]
        triangle = np.linalg.qr(np.vstack([triangle, rows]), mode="r")
    upper = triangle[:size, :size]
    least = RESOLUTION**2 * process.noise / (1 + process.noise)
    return replace(
        surface,
        weights=solve_triangular(upper, triangle[:size, size]),
        precision=upper.T,
        variance=float(triangle[size, size] ** 2 / max(n - 1, 1)) + least,
    )


def spaced(n: int, most: int) -> np.ndarray:
    """At most ``most`` of ``n`` rows, evenly spread."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(int)


def _centres(points: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Greedily take the point that the others explain least, until the rest is below the noise."""
    factor = np.zeros((min(len(points), _MOST_CENTRES), len(points)))
    left = np.ones(len(points))
    chosen: list[int] = []
    for row in range(len(factor)):
        pivot = int(left.argmax())
        if left[pivot] < np.clip(1e-4 * noise, 1e-13, 1e-6):
            break
        column = radial(points[[pivot]], points)[0] - factor[:row, pivot] @ factor[:row]
        factor[row] = column / np.sqrt(left[pivot])
        left -= factor[row] ** 2
        chosen.append(pivot)
    return points[chosen], np.tril(factor[: len(chosen), chosen].T)


def _blocks(design: Design) -> Iterator[Design]:
    n = len(design.target)
    return (design.rows(np.arange(i, min(i + BLOCK, n))) for i in range(0, max(n, 1), BLOCK))
