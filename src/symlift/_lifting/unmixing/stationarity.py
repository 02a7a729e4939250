"""Moments that a shift-invariant signal must keep the same from site to site.

For any local function h of the signal y, E[h_i y_j] depends only on the offset between i and j.
With h = y that is the covariance, which some rotation can always make shift invariant. With a
nonlinear h it is a condition that no rotation of unsuitable data meets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.signal import fftconvolve
from scipy.sparse import csr_array

from symlift._core.linalg import power
from symlift._domains.lattice import Lattice

_PIECE = 2**15  # numbers per piece, so that elementwise work stays in cache
_CALIBRATION = 6000  # samples from which the weights are estimated
# How far from its anchor a lift may move. An eighth of the rows then adds a fifth to the noise.
_DRIFT = 0.12


class ShiftFit:
    """Least squares onto shift-invariant matrices, in the norm tr(Rᵀ · left · R · right)."""

    def __init__(self, lattice: Lattice, left: np.ndarray, right: np.ndarray) -> None:
        self.left, self.right = left, right
        sites = np.arange(lattice.n_sites)
        self._lags = lattice.lags(sites, sites)
        # The normal matrix between two offsets is a cross-correlation of the two weights.
        both = lattice.shape * 2
        numbers = lattice.lag_numbers.ravel()
        normal = fftconvolve(left.reshape(both), np.flip(right.reshape(both)))
        merge = csr_array((np.ones(len(numbers)), (numbers, np.arange(len(numbers)))))
        normal = merge @ (merge @ normal.reshape(len(numbers), -1)).T
        normal[np.diag_indices_from(normal)] += 1e-11 * normal.diagonal().max()
        self._factor = cho_factor(normal, overwrite_a=True, check_finite=False)

    def weigh(self, matrix: np.ndarray) -> np.ndarray:
        return self.left @ matrix @ self.right

    def nearest(self, matrix: np.ndarray) -> np.ndarray:
        return self.nearest_to_weighed(self.weigh(matrix))

    def nearest_to_weighed(self, weighed: np.ndarray) -> np.ndarray:
        sums = np.bincount(self._lags.ravel(), weighed.ravel())
        return cho_solve(self._factor, sums, check_finite=False)[self._lags]

    def gradient(self, matrix: np.ndarray) -> np.ndarray:
        """Half the gradient of the squared distance from shift invariance."""
        return self.weigh(matrix - self.nearest(matrix))

    def products(self, matrices: Sequence[np.ndarray]) -> np.ndarray:
        """Inner products between matrices: of their departures from shift invariance, and whole."""
        flat = np.reshape(matrices, (len(matrices), -1))
        parts = [[part(m).ravel() for m in matrices] for part in (self.gradient, self.weigh)]
        return np.array(parts) @ flat.T

    def products_at(self, matrices: Sequence[np.ndarray], sites: np.ndarray) -> np.ndarray:
        """The part of the departures' inner products that lies at some of the whitened sites."""
        columns = power(self.right, 0.5)[:, sites]
        departures = np.array([(m - self.nearest(m)) @ columns for m in matrices])
        return np.tensordot(departures, self.left @ departures, ((1, 2), (1, 2)))


def stationary_covariance(
    covariance: np.ndarray, lattice: Lattice, start: np.ndarray | None = None
) -> np.ndarray:
    """Step from ``start`` towards the most likely shift-invariant covariance.

    A plain average along diagonals leaks strong frequencies into weak ones, and may be indefinite.
    The step is that of Burg, Luenberger and Wenger, "Estimation of structured covariance matrices".
    """
    least = max(np.linalg.eigvalsh(covariance)[0], 1e-9)
    if start is None:
        start = lattice.average(covariance)
        start += max(0, least - np.linalg.eigvalsh(start)[0]) * np.eye(len(start))
        for _ in range(2):
            start = stationary_covariance(covariance, lattice, start)
    precision = np.linalg.inv(start)
    step = ShiftFit(lattice, precision, precision).nearest(covariance) - start
    for _ in range(10):
        if np.linalg.eigvalsh(start + step)[0] > least / 2:
            return start + (step + step.T) / 2
        step /= 2
    return start


@dataclass(frozen=True)
class LocalMoment:
    """E[h yᵀ] in each block of samples, less what a Gaussian would give, and its natural norm."""

    blocks: list[np.ndarray]
    fit: ShiftFit


@dataclass(frozen=True)
class _LocalFunctions:
    """An even and an odd function of ``filters @ y``, which has a row for each ``valid`` site.

    The odd one loses its mean ``slope``, which is all that a Gaussian component responds to. Each
    function's ``weights`` are the inverse of its covariance over the sites.
    """

    filters: np.ndarray
    valid: np.ndarray
    bend: float
    slope: float
    weights: list[np.ndarray]

    @classmethod
    def calibrated(
        cls,
        blocks: Sequence[np.ndarray],
        lift: np.ndarray,
        lattice: Lattice,
        stationary: np.ndarray,
        sharpened: bool,
    ) -> Self:
        filters, valid, bend = np.eye(len(lift)), np.arange(len(lift)), 4.0
        sample = np.concatenate([block[: _CALIBRATION // len(blocks)] for block in blocks])
        if sharpened:
            (filters, valid), bend = _sharpest(sample, lift, stationary, lattice), 0.2
        u = sample @ _unit(filters @ lift).T
        slope = float(1 - np.mean(1 / np.square(1 + np.float32(bend) * np.abs(u)))) / bend
        lags, weights = lattice.lags(valid, valid), []
        for h in _nonlinear(u, bend):
            h = h - h.mean(axis=0) - u * (np.vdot(h, u) / np.vdot(u, u))
            weights.append(np.zeros_like(stationary))
            covariance = lattice.kernel(h.T @ h / len(h), lags)[lags]
            weights[-1][np.ix_(valid, valid)] = power(covariance, -1, floor=0.05)
        return cls(filters, valid, bend, slope, weights)

    def rows(self, lift: np.ndarray) -> np.ndarray:
        """The matrix that gives the functions' arguments from whitened samples."""
        return _unit(self.filters @ lift)

    def moments(
        self, sums: np.ndarray, lift: np.ndarray, lattice: Lattice, stationary: np.ndarray
    ) -> list[LocalMoment]:
        """The two moments, from each block's ``_cross_moments``."""
        precision, matrices = np.linalg.inv(stationary), np.zeros((2, len(sums), *lift.shape))
        matrices[:, :, self.valid] = sums.swapaxes(0, 1) @ lift.T
        return [
            LocalMoment(list(blocks), ShiftFit(lattice, left, precision))
            for blocks, left in zip(matrices, self.weights, strict=True)
        ]


def local_moments(
    blocks: Sequence[np.ndarray],
    lift: np.ndarray,
    lattice: Lattice,
    stationary: np.ndarray,
    *,
    sharpened: bool = True,
    control: np.random.Generator | None = None,
) -> list[LocalMoment]:
    """An even and an odd moment of the signal ``y = lift @ z``, locally whitened if ``sharpened``.

    The sharpened signal shows a wrong lift most clearly. The plain one pins down the slow waves,
    which hold most of the variance. The ``blocks`` hold whitened samples z, and ``stationary`` is
    the covariance of y.

    Given a ``control`` generator, the odd function loses its slope along random directions, so that
    a signal which is Gaussian but for its overall scale gives zero too.
    """
    functions = _LocalFunctions.calibrated(blocks, lift, lattice, stationary, sharpened)
    rows, bend = functions.rows(lift), functions.bend
    slopes = [_random_slope(z, bend, control) if control else functions.slope for z in blocks]
    sums = [_cross_moments(z, rows, bend, slope) for z, slope in zip(blocks, slopes, strict=True)]
    return functions.moments(np.array(sums), lift, lattice, stationary)


class MovingMoments:
    """``local_moments`` in two halves of the samples, for a lift that moves by small steps.

    All rows are read only at an anchor. Near it, a few rows say how the moments have changed, and
    their sampling noise cancels. This is the control variate of Johnson and Zhang, "Accelerating
    stochastic gradient descent using predictive variance reduction".
    """

    def __init__(self, z: np.ndarray, lattice: Lattice, sharpened: bool) -> None:
        self._halves, self._lattice, self._sharpened = np.array_split(z, 2), lattice, sharpened
        self._few = max(len(z) // 8, _CALIBRATION) // 2
        self._anchor: tuple[_LocalFunctions, np.ndarray, np.ndarray] | None = None

    def at(self, lift: np.ndarray, stationary: np.ndarray) -> list[LocalMoment]:
        if self._anchor:
            functions, rows, correction = self._anchor
            if np.linalg.norm(functions.rows(lift) - rows) < _DRIFT * np.linalg.norm(rows):
                sums = self._sums(functions, lift, np.s_[: self._few]) + correction
                return functions.moments(sums, lift, self._lattice, stationary)
        functions = _LocalFunctions.calibrated(
            self._halves, lift, self._lattice, stationary, self._sharpened
        )
        sums = self._sums(functions, lift, np.s_[: self._few])
        correction = np.zeros_like(sums)
        if (rest := 1 - self._few / len(self._halves[1])) > 0:
            correction = rest * (self._sums(functions, lift, np.s_[self._few :]) - sums)
        self._anchor = functions, functions.rows(lift), correction
        return functions.moments(sums + correction, lift, self._lattice, stationary)

    def _sums(self, functions: _LocalFunctions, lift: np.ndarray, part: slice) -> np.ndarray:
        arguments = functions.rows(lift), functions.bend, functions.slope
        return np.array([_cross_moments(half[part], *arguments) for half in self._halves])


def block_products(moments: Sequence[LocalMoment]) -> np.ndarray:
    """``ShiftFit.products`` between blocks, summed over the moments."""
    return np.sum([moment.fit.products(moment.blocks) for moment in moments], axis=0)


def _nonlinear(u: np.ndarray, bend: float) -> tuple[np.ndarray, np.ndarray]:
    """An even and an odd function that both grow like u², and linearly past ``1 / bend``."""
    size = np.abs(u)
    gain = size / (1 + np.float32(bend) * size)
    return gain * size, gain * u


def _random_slope(z: np.ndarray, bend: float, rng: np.random.Generator) -> float:
    directions = rng.standard_normal((z.shape[1], 64)).astype(np.float32)
    u = z @ (directions / np.linalg.norm(directions, axis=0))
    return float(np.sum(_nonlinear(u, bend)[1] * u) / np.sum(u * u))


def _cross_moments(z: np.ndarray, rows: np.ndarray, bend: float, slope: float) -> np.ndarray:
    """Covariance with z of each nonlinear function of ``rows @ z``, the odd one less ``slope``."""
    total, level = np.zeros((2, *rows.shape)), np.zeros((2, len(rows)))
    step = max(512, _PIECE // z.shape[1])
    for start in range(0, len(z), step):
        piece = z[start : start + step]
        u = piece @ rows.T
        even, odd = _nonlinear(u, bend)
        odd -= slope * u
        for kind, h in enumerate((even, odd)):
            total[kind] += h.T @ piece
            level[kind] += np.ones(len(h), np.float32) @ h
    mean = np.ones(len(z), np.float32) @ z / len(z)
    return (total - level[:, :, None] * mean) / len(z)


def _unit(rows: np.ndarray) -> np.ndarray:
    return (rows / np.linalg.norm(rows, axis=1).mean()).astype(np.float32)


def _sharpest(
    z: np.ndarray, lift: np.ndarray, stationary: np.ndarray, lattice: Lattice
) -> tuple[np.ndarray, np.ndarray]:
    """The short whitening filter that makes the signal least Gaussian, and its sites.

    On a line the filter may be one-sided, and then gives the innovations of a causal signal. Its
    moments respond to a small rotation as the refinement assumes, which those of a filter with the
    wrong phase do not.
    """
    filters = [_two_sided(stationary, lattice)]
    if lattice.ndim == 1 and lattice.n_sites >= 8:
        filters += [_one_sided(stationary, lattice, direction) for direction in (1, -1)]
    if len(filters) == 1:
        return filters[0]
    z = z[:3000] / np.sqrt(np.mean(z[:3000] ** 2, axis=1, keepdims=True) + np.float32(0.3))
    return max(filters, key=lambda option: _negentropy(z @ _unit(option[0] @ lift).T))


def _negentropy(u: np.ndarray) -> float:
    """The negentropy of the values, to second order.

    See Hyvärinen, "New approximations of differential entropy for independent component analysis
    and projection pursuit".
    """
    u = (u - u.mean()) / u.std()
    size = np.abs(u)
    return float(4 * np.mean(u * size) ** 2 + 12 * (size.mean() - (2 / np.pi) ** 0.5) ** 2)


def _one_sided(
    stationary: np.ndarray, lattice: Lattice, direction: int
) -> tuple[np.ndarray, np.ndarray]:
    """The error of predicting each site of a line from a few before it, and the sites with one."""
    d = lattice.n_sites
    order = min(3, d // 5)
    kernel = np.linalg.inv(stationary[: order + 1, : order + 1])[0]
    taps = np.arange(d)[:, None] - direction * np.arange(order + 1)
    valid = np.flatnonzero(((taps >= 0) & (taps < d)).all(axis=1) | lattice.periodic[0])
    sharpen = np.zeros((len(valid), d))
    np.put_along_axis(sharpen, taps[valid] % d, kernel, axis=1)
    return sharpen, valid


def _two_sided(stationary: np.ndarray, lattice: Lattice) -> tuple[np.ndarray, np.ndarray]:
    """A symmetric whitening filter at each site where it fits in the lattice, and those sites."""
    reach = [min(2 if lattice.ndim == 1 else 1, size // 5) for size in lattice.shape]
    offsets = np.indices([2 * r + 1 for r in reach]).reshape(lattice.ndim, -1).T - reach
    around = lattice.coordinates[:, None] + offsets
    fits = ((around >= 0) & (around < lattice.shape)) | lattice.periodic
    valid = np.flatnonzero(fits.all(axis=(1, 2)))
    taps = np.ravel_multi_index(around[valid].T, lattice.shape, mode="wrap").T
    whitening = power(stationary, -0.5)[valid]
    kernel = np.take_along_axis(whitening, taps, axis=1).mean(axis=0)
    kernel += (whitening.sum(axis=1).mean() - kernel.sum()) / len(kernel)  # keep the gain at zero
    sharpen = np.zeros_like(whitening)
    np.put_along_axis(sharpen, taps, kernel, axis=1)
    return sharpen, valid
