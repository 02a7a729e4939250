"""Moments that a shift-invariant signal must keep the same from site to site.

For any local function h of the signal y, E[h_i y_j] depends only on the offset between i and j.
With h = y that is the covariance, which some rotation can always make shift invariant. With a
nonlinear h it is a condition that no rotation of unsuitable data meets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.signal import fftconvolve
from scipy.sparse import csr_array

from symlift._core.linalg import power
from symlift._domains.lattice import Lattice

_PIECE = 2**16  # numbers per piece, so that elementwise work stays in cache
_CALIBRATION = 6000  # samples from which the weights are estimated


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
        sums = np.bincount(self._lags.ravel(), self.weigh(matrix).ravel())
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

    The odd function loses its mean slope, which is all that a Gaussian component responds to.
    Given a ``control`` generator it loses its slope along random directions instead, so that a
    signal which is Gaussian but for its overall scale gives zero too.
    """
    rows, valid, bend = lift, np.arange(len(lift)), 4.0
    sample = np.concatenate([block[: _CALIBRATION // len(blocks)] for block in blocks])
    if sharpened:
        (rows, valid), bend = _sharpest(sample, lift, stationary, lattice), 0.2
    unit = _unit(rows)
    precision, u = np.linalg.inv(stationary), sample @ unit.T
    if control is None:
        above, below = (_nonlinear(u + step, bend)[1] for step in (0.05, -0.05))
        slopes = [np.mean(above - below) / 0.1] * len(blocks)
    else:
        slopes = [_random_slope(block, bend, control) for block in blocks]
    sums = np.array(list(map(_cross_moments, blocks, repeat(unit), repeat(bend), slopes)))
    moments = []
    for kind, h in enumerate(_nonlinear(u, bend)):
        h = h - h.mean(axis=0) - u * (np.vdot(h, u) / np.vdot(u, u))
        inner = np.ix_(valid, valid)
        lags = lattice.lags(valid, valid)
        left = np.zeros_like(precision)
        left[inner] = power(lattice.kernel(h.T @ h / len(h), lags)[lags], -1, floor=0.05)
        matrices = np.zeros((len(blocks), *left.shape))
        matrices[:, valid] = sums[:, kind] @ lift.T
        moments.append(LocalMoment(list(matrices), ShiftFit(lattice, left, precision)))
    return moments


def block_products(moments: Sequence[LocalMoment]) -> np.ndarray:
    """``ShiftFit.products`` between blocks, summed over the moments."""
    return np.sum([moment.fit.products(moment.blocks) for moment in moments], axis=0)


def _nonlinear(u: np.ndarray, bend: float) -> tuple[np.ndarray, np.ndarray]:
    """An even and an odd function that both grow like u², and linearly past ``1 / bend``."""
    size = np.abs(u)
    gain = size / (1 + np.float32(bend) * size)
    return gain * size, gain * u


def _random_slope(z: np.ndarray, bend: float, rng: np.random.Generator) -> np.floating:
    directions = rng.standard_normal((z.shape[1], 64)).astype(np.float32)
    u = z @ (directions / np.linalg.norm(directions, axis=0))
    return np.sum(_nonlinear(u, bend)[1] * u) / np.sum(u * u)


def _cross_moments(z: np.ndarray, rows: np.ndarray, bend: float, slope: np.floating) -> np.ndarray:
    """Covariance with z of each nonlinear function of ``rows @ z``, the odd one less ``slope``."""
    total, level = np.zeros((2, *rows.shape)), np.zeros((2, len(rows)))
    step = max(1024, _PIECE // z.shape[1])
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
    """The lift behind the short whitening filter with the least Gaussian output, and its sites.

    On a line the filter may be one-sided, and then gives the innovations of a causal signal. Its
    moments respond to a small rotation as the refinement assumes, which those of a filter with the
    wrong phase do not.
    """
    filters = [_two_sided(stationary, lattice)]
    if lattice.ndim == 1 and lattice.n_sites >= 8:
        filters += [_one_sided(stationary, lattice, direction) for direction in (1, -1)]
    options = [(sharpen @ lift, valid) for sharpen, valid in filters]
    if len(options) == 1:
        return options[0]
    return max(options, key=lambda option: _non_gaussianity(z[:3000], option[0]))


def _non_gaussianity(z: np.ndarray, rows: np.ndarray) -> float:
    """The negentropy of the outputs, to second order, with a gain on each row taken out."""
    z = z / np.sqrt(np.mean(z * z, axis=1, keepdims=True) + np.float32(0.3))
    u = z @ _unit(rows).T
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
