"""A Gaussian process on dimensionless features, tuned by its marginal likelihood.

With features u, logarithms of groups v and dimensionless target z, the model is

    link(z · exp(−slope·v)) ~ GP(k),   k = exp(−‖M(φ − φ′)‖²/2) + linear·(1 + φ·φ′/d) + noise·δ,

up to an overall variance. The link is the logarithm, or asinh(·/softness), which takes any sign.
φ is the Box–Cox transform of a group, whose power ``warp`` is 0 for its logarithm and 1 for the
group itself, and sinh(warp·u)/warp for a signed ratio. The metric M is diagonal or has a few rows.

That noise is in proportion to the scale of the target. An instrument's is often the same in every
row, so ``floor``/scale² may be added to it. It weights the rows, and leaves the mean covariant.
The user's error bars weight the rows in the same way, and their common factor is fitted.

Rasmussen and Williams, "Gaussian processes for machine learning", sections 2.2 and 5.4; Snelson,
Rasmussen and Ghahramani, "Warped Gaussian processes"; Box and Cox, "An analysis of
transformations".
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from symlift._units.design.scaling import Design, typical

RESOLUTION = 1e-8  # no fit is credited with a smaller scatter: the data were rounded to 1e-9
_NOISE = (1e-10, 1e4)  # below this the kernel matrix cannot be factorised
_LINEAR = (1e-6, 1e2)  # from a linear term that is absent, to one that rules the kernel
_MOST_WARP = 6.0  # in e-folds over the training range


@dataclass(frozen=True)
class Process:
    """The settings of the model. ``softness`` is 0 for the logarithm, ``floor`` for no floor."""

    n_logs: int
    centre: np.ndarray
    spread: np.ndarray  # infinite for a feature that did not vary, which is then ignored
    warp: np.ndarray
    metric: np.ndarray  # (d,) or (k, d)
    slope: np.ndarray
    softness: float
    linear: float = 0.1
    noise: float = 0.01
    floor: float = 0.0

    def box_cox(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """φ, and its derivative with respect to ``warp``."""
        u = np.where(np.isfinite(self.spread), features - self.centre, 0)
        warp = np.where(np.abs(self.warp) < 1e-5, 1e-5, self.warp)
        x = np.clip(warp * u, -40, 40)
        is_log = np.arange(len(warp)) < self.n_logs
        phi = np.where(is_log, np.expm1(x), np.sinh(x)) / warp
        rate = (u * np.where(is_log, np.exp(x), np.cosh(x)) - phi) / warp
        return phi / self.spread, rate / self.spread

    def project(self, phi: np.ndarray) -> np.ndarray:
        return phi * self.metric if self.metric.ndim == 1 else phi @ self.metric.T

    def log_size(self, design: Design) -> np.ndarray:
        """The logarithm of all that is divided out of the relative target."""
        return design.trend @ self.slope + design.log_scale

    def scatter(self, design: Design) -> np.ndarray:
        """Each row's noise, in standard deviations of the usual noise without the floor."""
        floor = self.floor / self.noise * np.exp(-2 * self.log_size(design).clip(-100))
        return np.sqrt(design.noise**2 + floor)

    def admits(self, design: Design) -> np.ndarray:
        """The rows whose target has a value under the link. An outlier may have no logarithm."""
        return (design.target > 0) | bool(self.softness)

    def link(self, design: Design) -> np.ndarray:
        """The latent target. A row that is not admitted lies far below all others."""
        shift = design.trend @ self.slope
        if self.softness:
            return np.arcsinh(design.target * np.exp(-shift) / self.softness)
        return np.log(design.target.clip(np.finfo(float).tiny)) - shift

    def unlink(self, latent: np.ndarray, design: Design) -> np.ndarray:
        """The relative target, scale included."""
        shift = self.log_size(design)
        with np.errstate(over="ignore"):
            if self.softness:
                return self.softness * np.sinh(latent) * np.exp(shift)
            return np.exp(latent + shift)


@dataclass(frozen=True)
class Tuned:
    """A process with its evidence: the log density of the relative target."""

    process: Process
    evidence: float
    n_parameters: int
    n_rows: int

    @property
    def score(self) -> float:
        """The evidence less the Bayesian information criterion's charge for the settings.

        Hurvich and Tsai's correction is added, without which a few rows are fitted exactly.
        """
        k, n = self.n_parameters, self.n_rows
        return self.evidence - 0.5 * k * np.log(n) - k * (k + 1) / max(n - k - 1, 2)


def radial(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # The floor keeps subnormal numbers, which are very slow, out of the linear algebra.
    return np.exp(np.maximum(-0.5 * cdist(a, b, "sqeuclidean"), -60))


def start(
    design: Design,
    *,
    logarithmic: bool,
    sharpness: float = 0.5,
    warp: float = 0.0,
    floored: bool = False,
) -> Process:
    """A first guess, with the slope of the least-squares power law."""
    n, d = design.features.shape
    spread = design.features.std(axis=0)
    spread[spread < 1e-7] = np.inf
    centre = design.features.mean(axis=0)
    centre[design.n_logs :] = 0
    slope = np.zeros(design.trend.shape[1])
    known = design.target != 0
    if _learns_slope(design) and known.sum() > 2 * len(slope) + 2:
        trend, size = design.trend[known], np.log(np.abs(design.target[known]))
        left, singular, right = np.linalg.svd(trend - trend.mean(axis=0), full_matrices=False)
        seen = singular > 1e-7 * np.sqrt(n)
        slope = right[seen].T @ (left[:, seen].T @ (size - size.mean()) / singular[seen])
    softness = 0.0 if logarithmic else 3 * typical(design.target * np.exp(-design.trend @ slope))
    metric = np.full(d, sharpness / np.sqrt(max(d, 1)))
    warps = np.full(d, warp)
    return Process(
        design.n_logs, centre, spread, warps, metric, slope, softness, floor=0.01 * floored
    )


def tune(
    process: Process,
    design: Design,
    *,
    max_iter: int = 50,
    box_cox: bool = True,
    plane: bool = True,
) -> Tuned:
    """Climb the evidence from ``process``, whose link and shape of metric are kept.

    Without ``box_cox`` no power is learned, and without ``plane`` the linear term is left out.
    """
    objective = LogEvidence(process, design, box_cox, plane)
    result = minimize(
        objective,
        np.clip(objective.pack(process), *objective.bounds.T),
        jac=True,
        method="L-BFGS-B",
        bounds=objective.bounds,
        options={"maxiter": max_iter, "maxfun": 2 * max_iter, "ftol": 1e-5, "maxcor": 30},
    )
    n = len(design.target)
    return Tuned(objective.unpack(result.x), -n * float(result.fun), objective.n_free, n)


def most_warp(process: Process, design: Design) -> np.ndarray:
    """The largest Box–Cox power that each feature may take."""
    reach = np.maximum(np.abs(design.features - process.centre).max(axis=0), 1e-7)
    return np.minimum(2, _MOST_WARP / reach) * np.isfinite(process.spread)


def _learns_slope(design: Design) -> bool:
    return len(design.target) > 2 * design.trend.shape[1] + 2


class LogEvidence:
    """Minus the log evidence per row and its gradient, as a function of one vector of settings."""

    def __init__(self, process: Process, design: Design, box_cox: bool, plane: bool) -> None:
        self.process, self.design = process, design
        varies = np.isfinite(process.spread)
        most = most_warp(process, design)
        # A plain group enters by its logarithm, and a signed ratio as nearly itself as is safe.
        plain = np.minimum(most, np.arange(len(most)) >= design.n_logs)
        self.trend_spread = np.maximum(design.trend.std(axis=0), 1e-3)
        slope = process.slope * self.trend_spread
        play = 5.0 * _learns_slope(design) * (design.trend.std(axis=0) > 1e-7)
        sizes = np.abs(design.target * np.exp(-design.trend @ process.slope))
        sizes = sizes[sizes > 0] if sizes.any() else np.ones(1)
        # On a target of one sign, a small softness would only imitate the logarithm.
        least = np.quantile(sizes, 0.2 if (design.target > 0).all() else 0)
        softness = np.log([least, 30 * sizes.max()]) if process.softness else (0, 0)
        metric = (-7, 4) if process.metric.ndim == 1 else (-50, 50)
        limits: list[Any] = [
            np.tile(metric, (process.metric.size, 1)),
            np.column_stack([-most, most] if box_cox else [plain, plain]),
            np.column_stack([slope - play, slope + play]),
            [softness, np.log(_LINEAR if plane else _LINEAR[:1] * 2), np.log(_NOISE)],
            [np.log(_NOISE) if process.floor else (0, 0)],
        ]
        self.bounds: np.ndarray = np.vstack(limits)
        rows = 1 if process.metric.ndim == 1 else len(process.metric)
        n_metric = rows * varies.sum() - rows * (rows - 1) // 2  # rotating the rows changes nothing
        n_rest = np.count_nonzero(np.diff(self.bounds[process.metric.size :]))
        self.n_free = int(n_metric + n_rest)

    def pack(self, process: Process) -> np.ndarray:
        metric = np.log(process.metric) if process.metric.ndim == 1 else process.metric.ravel()
        scalars = np.log([process.softness or 1, process.linear, process.noise, process.floor or 1])
        return np.concatenate([metric, process.warp, process.slope * self.trend_spread, scalars])

    def unpack(self, vector: np.ndarray) -> Process:
        old = self.process
        metric, warp, slope, scalars = np.split(
            vector, np.cumsum([old.metric.size, old.warp.size, old.slope.size])
        )
        softness, linear, noise, floor = np.exp(scalars).tolist()
        return replace(
            old,
            metric=np.exp(metric) if old.metric.ndim == 1 else metric.reshape(old.metric.shape),
            warp=warp,
            slope=slope / self.trend_spread,
            softness=softness if old.softness else 0.0,
            linear=linear,
            noise=noise,
            floor=floor if old.floor else 0.0,
        )

    def __call__(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        process, design = self.unpack(vector), self.design
        n, d = design.features.shape
        phi, phi_rate = process.box_cox(design.features)
        points = process.project(phi)
        smooth = radial(points, points)
        plane = np.column_stack([np.ones(n), phi / np.sqrt(max(d, 1))]) * np.sqrt(process.linear)
        kernel = smooth + plane @ plane.T
        noises = process.noise * process.scatter(design) ** 2
        kernel.flat[:: n + 1] += noises + 1e-13 * (plane**2).sum(axis=1)
        factor, failed = lapack.dpotrf(kernel.T, lower=True, overwrite_a=True)
        if failed:
            return 1e3, np.zeros_like(vector)

        latent = process.link(design)
        # Rows below the floor would throw a plain mean off, so the level is then fitted too.
        shares = lapack.dpotrs(factor, np.ones(n), lower=True)[0] if process.floor else None
        centred = latent - np.average(latent, weights=shares)
        weights = lapack.dpotrs(factor, centred, lower=True)[0]
        variance = centred @ weights / n + RESOLUTION**2 / (1 + process.noise)
        shift = design.trend @ process.slope
        # ``stretch`` is log(dy/d latent), and ``pull`` the derivative of latent by log(target).
        if process.softness:
            stretch = np.log(process.softness) + np.logaddexp(latent, -latent) - np.log(2)
            pull = np.tanh(latent)
        else:
            stretch, pull = latent, np.ones(n)
        value = 0.5 * n * (np.log(2 * np.pi * variance) + 1) + np.log(factor.diagonal()).sum()
        powers = process.warp * (np.arange(d) < design.n_logs)  # under a standard normal prior
        value += (stretch + shift + design.log_scale).sum() + 0.5 * powers @ powers

        inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        excess = inverse + inverse.T  # becomes twice the derivative by the kernel matrix
        excess.flat[:: n + 1] /= 2
        excess -= np.outer(weights / variance, weights)
        by_plane = excess @ plane
        smooth *= excess
        by_points = smooth @ points - smooth.sum(axis=1)[:, None] * points
        if process.metric.ndim == 1:
            by_metric, by_phi = (by_points * points).sum(axis=0), by_points * process.metric
        else:
            by_metric, by_phi = (by_points.T @ phi).ravel(), by_points @ process.metric
        by_phi = by_phi + by_plane[:, 1:] * np.sqrt(process.linear / max(d, 1))
        by_shift = 1 - ((weights - weights.mean()) / variance + pull) * pull
        by_floor = 0.5 * excess.diagonal() * (noises - process.noise * design.noise**2)
        by_noise = excess.diagonal() @ design.noise**2
        by_least = -n * RESOLUTION**2 / variance / (1 + process.noise) ** 2
        gradient = [
            by_metric,
            (by_phi * phi_rate).sum(axis=0) + powers,
            (by_shift - 2 * by_floor) @ design.trend / self.trend_spread,
            [by_shift.sum() if process.softness else 0],
            [0.5 * (by_plane * plane).sum(), 0.5 * process.noise * (by_noise + by_least)],
            [by_floor.sum()],
        ]
        return value / n, np.concatenate(gradient) / n
