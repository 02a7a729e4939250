"""A sharper test for the commonest negative finding: that no rotation at all is a symmetry.

The general test spreads its power over hundreds of test functions. This one fits a single function
F to the way in which the rows' directions depart from uniform, so that the mean of F is at a peak.
Along a symmetry that mean cannot change. If it curves down along every generator by more than
noise, the rows fix their own orientation, and there is no symmetry.

F is a sum of zonal spherical harmonics about d orthogonal axes, each times a function of the
radius. The axes are found by projection pursuit.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.linalg import eigh, polar
from scipy.optimize import minimize
from scipy.special import jacobi

from symlift._symmetry.continuous.distributions.families import least_gaussian_axes

_DEGREES = (3, 4, 5, 6)  # centring and whitening have set degrees 1 and 2
_RADIAL = 5  # functions of the radius; each more spreads the test's power
_FOLDS = 20  # so that each row's function is fitted to nearly all the others
_STEPS = 40  # Newton steps; round directions never settle
_MOST_ROWS = 20_000  # with more, the spectrum itself decides

RIGID = 3.75
"""With a symmetry, the statistic exceeds this about once in 1000. It is wider than a standard
normal, because the axes are fitted to the same rows. The part ``calibration`` of
benchmarks/algebra.py counts its errors."""


class Violation(NamedTuple):
    """The general test: ``a @ form @ a / (a @ metric @ a)`` for a generator's upper triangle a."""

    form: np.ndarray
    metric: np.ndarray
    threshold: float

    def excess(self, a: np.ndarray) -> tuple[float, np.ndarray]:
        """How far a is beyond the threshold, in standard errors, and the gradient of that."""
        top, bottom = self.form @ a, self.metric @ a
        ratio = a @ top / (a @ bottom)
        rate = (ratio > self.threshold) * 3 / max(self.threshold - 1, 0.1)
        return rate * (ratio - self.threshold), 2 * rate * (top - ratio * bottom) / (a @ bottom)


def rigidity(Z: np.ndarray, violation: Violation, rng: np.random.Generator) -> float:
    """The least curvature along any generator, in standard errors, for independent whitened rows.

    A generator that the general test rejects needs no second rejection. So its ``violation`` there,
    in so far as it exceeds the threshold, is added to its curvature.
    """
    Z = Z[rng.permutation(len(Z))[:_MOST_ROWS]]
    Z = Z[Z.any(1)]
    radii = np.linalg.norm(Z, axis=1)
    fit = _Harmonics(Z / radii[:, None], _radial_basis(radii))
    n_starts = int(np.clip(40_000 // Z.size, 1, 4))
    starts = [polar(least_gaussian_axes(Z, rng))[0] for _ in range(n_starts)]
    axes = max(map(fit.pursue, starts), key=lambda found: found[0])[1]
    i, j = np.triu_indices(len(axes), 1)
    turn = axes[i][:, i] * axes[j][:, j] - axes[i][:, j] * axes[j][:, i]
    turned = violation._replace(
        form=turn @ violation.form @ turn.T, metric=turn @ violation.metric @ turn.T
    )
    return _least_curvature(*fit.held_out_derivatives(axes), turned)


def _radial_basis(radii: np.ndarray) -> np.ndarray:
    """Smooth functions of the radius, uncorrelated and of unit size.

    On a thin shell the radius shows only the error of whitening, which depends on the direction and
    would pass for an asymmetry. So the functions have a least width, and any that then hardly vary
    are dropped.
    """
    logs = np.log(radii / np.median(radii))
    place = np.tanh(logs / (1.2 * max(logs.std(), 0.15)))
    # Near a Gaussian the departures grow as a power of the radius, so that function comes first.
    growth = np.minimum(radii, np.quantile(radii, 0.97)) ** 3.5
    functions = np.c_[growth / np.sqrt(np.mean(growth**2)), legendre.legvander(place, _RADIAL - 2)]
    basis, triangle = np.linalg.qr(functions / np.sqrt(len(radii)))
    return basis[:, abs(np.diag(triangle)) > 0.1] * np.sqrt(len(radii))


class _Harmonics:
    """F on unit ``directions`` ``(n, d)``, with functions of the radius ``(n, c)``."""

    def __init__(self, directions: np.ndarray, radial: np.ndarray) -> None:
        self._directions, self._radial = directions, radial
        order = (directions.shape[1] - 3) / 2
        self._polynomials = np.zeros((len(_DEGREES), max(_DEGREES) + 1))
        for row, degree in zip(self._polynomials, _DEGREES, strict=True):
            row[: degree + 1] = jacobi(degree, order, order).coeffs[::-1]

    def pursue(self, axes: np.ndarray) -> tuple[float, np.ndarray]:
        """The height of the peak and its axes, by Newton steps like those of FastICA."""
        height = 0.0
        for _ in range(_STEPS):
            cosines, powers, harmonics, sizes = self._evaluate(axes)
            scores = self._radial.T @ harmonics / np.sqrt(len(cosines))
            weights = _shrunk(scores)
            before, height = height, float((weights * scores).sum())
            if abs(height - before) < 1e-3 * height:
                break
            slope, bend = self._derivatives(powers, weights / sizes, self._radial)
            step = slope.T @ cosines
            step -= np.diag((bend * (1 - cosines**2)).sum(0) / (len(axes) - 1))
            axes = polar(step + 1e-9 * np.eye(len(axes)))[0] @ axes
        return height, axes

    def held_out_derivatives(self, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's cosines with the axes, and the first two derivatives of F by each cosine.

        No row has a say in the weights of its own F. Two derivatives multiply a harmonic by about
        the square of its degree, noise and all, so the weights undo that.
        """
        cosines, powers, harmonics, sizes = self._evaluate(axes)
        total, derivatives = self._radial.T @ harmonics, []
        for fold in np.array_split(np.arange(len(cosines)), _FOLDS):
            sums = total - self._radial[fold].T @ harmonics[:, fold]
            weights = _shrunk(sums / np.sqrt(len(cosines) - len(fold))) / sizes
            weights /= np.square(_DEGREES)[:, None, None]
            derivatives.append(self._derivatives(powers[:, fold], weights, self._radial[fold]))
        slope, bend = np.concatenate(derivatives, axis=1)
        return cosines, slope, bend

    def _evaluate(self, axes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The cosines ``(n, d)``, their powers, the harmonics over their sizes, and the sizes."""
        cosines = self._directions @ axes.T
        powers = np.ones((max(_DEGREES) + 1, *cosines.shape))
        for k in range(1, len(powers)):
            np.multiply(powers[k - 1], cosines, out=powers[k])
        harmonics = np.tensordot(self._polynomials, powers, 1)
        sizes = (
            np.sqrt(np.einsum("lni,lni->li", harmonics, harmonics) / len(cosines))[:, None] + 1e-9
        )
        return cosines, powers, harmonics / sizes, sizes

    def _derivatives(
        self, powers: np.ndarray, weights: np.ndarray, radial: np.ndarray
    ) -> np.ndarray:
        k = np.arange(len(powers))[:, None, None]
        coefficients = np.tensordot(self._polynomials.T, weights, 1)
        slope = np.einsum("kni,kni->ni", radial @ (k * coefficients)[1:], powers[:-1])
        bend = np.einsum("kni,kni->ni", radial @ (k * (k - 1) * coefficients)[2:], powers[:-2])
        return np.stack([slope, bend])


def _shrunk(scores: np.ndarray) -> np.ndarray:
    """Standard scores ``(degrees, radial, axes)``, each shrunk by its likely share of noise."""
    power = scores**2
    signal = np.maximum((power + power.mean(2, keepdims=True)) / 2 - 2.5, 0) + 0.02
    signal[:2, 0] += 2  # skew and kurtosis are expected beforehand
    return scores * signal / (signal + 10)


def _least_curvature(
    cosines: np.ndarray, slope: np.ndarray, bend: np.ndarray, violation: Violation
) -> float:
    """The least t statistic, over antisymmetric A, of −d²/dt² F(exp(tA) u)."""
    n, d = cosines.shape
    i, j = np.triu_indices(d, 1)

    def statistic(a: np.ndarray) -> tuple[float, np.ndarray]:
        A = np.zeros((d, d))
        A[i, j], A[j, i] = a, -a
        velocity, pull = cosines @ A.T, slope @ A.T
        values = (pull * velocity - bend * velocity**2).sum(1)
        mean, spread = values.mean() - bias * a @ a, values.std() + 1e-300
        weights = ((1 - mean * (values - values.mean()) / spread**2) / (spread * np.sqrt(n)))[
            :, None
        ]
        gradient = (weights * (pull - 2 * bend * velocity)).T @ cosines
        gradient += (weights * velocity).T @ slope
        excess, slant = violation.excess(a)
        slant = slant - 2 * bias * a / spread * np.sqrt(n)
        return mean / spread * np.sqrt(n) + excess, gradient[i, j] - gradient[j, i] + slant

    # The total curvature is Σ_m A[m] K_m A[m]ᵀ,
    # and the search starts from the lowest modes of both tests.
    kernels = slope.T @ cosines - np.stack([(cosines.T * each) @ cosines for each in bend.T])
    planes = np.eye(d)[i, :, None] * np.eye(d)[j, None]
    planes -= planes.mT.copy()
    hessian = np.einsum("pmk,mkl->pml", planes, kernels).reshape(len(i), -1)
    hessian = hessian @ planes.reshape(len(i), -1).T
    # Whitening tilts the rows by about √(d/n), which lends a symmetry some curvature too.
    bias = 5 * d / n * max(np.trace(hessian), 0) / (len(i) * n)
    lowest = (0, min(len(i), 3) - 1)
    pencils = ((hessian + hessian.T, None), (violation.form, violation.metric))
    modes = np.vstack([eigh(*pencil, subset_by_index=lowest)[1].T for pencil in pencils])
    modes /= np.linalg.norm(modes, axis=1, keepdims=True)
    options = {"maxiter": 40}
    return float(
        min(minimize(statistic, a, jac=True, method="L-BFGS-B", options=options).fun for a in modes)
    )
