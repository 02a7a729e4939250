"""Families of test functions f. Each gives Σ ∇f(z) [z, 1] over a block of rows: its flux.

Rows carry a last column of ones throughout.
"""

import numpy as np
from scipy.linalg import polar

_PRODUCTS = 2400  # test functions, which bounds the memory


class Waves:
    """cos(w·z) and sin(w·z), which see any asymmetry in few dimensions."""

    def __init__(self, blocks: list[np.ndarray], frequencies: np.ndarray) -> None:
        units = frequencies / np.linalg.norm(frequencies, axis=1, keepdims=True)
        self._units = np.tile(units, (2, 1)).astype(np.float32)
        self._sums = [wave_sums(rows, frequencies).astype(np.float32) for rows in blocks]

    def flux(self, block: int) -> np.ndarray:
        return self._units[:, :, None] * self._sums[block][:, None]


class Products:
    """Products of two quadratics, one of whose variance in ``pilot`` is least like a Gaussian's.

    They see relations such as a fixed length or angle, which no single projection shows.
    """

    def __init__(self, blocks: list[np.ndarray], pilot: np.ndarray) -> None:
        width = pilot.shape[1]
        i, j = (index[:-1] for index in np.triu_indices(width))
        weights = np.where(i == j, 0.5**0.5, 1).astype(np.float32)

        def terms(rows: np.ndarray) -> np.ndarray:
            """Uncorrelated and of unit variance, for Gaussian rows."""
            rows = rows.astype(np.float32)
            return (rows[:, i] * rows[:, j] - (i == j)) * weights

        variances, mixes = np.linalg.eigh(np.cov(terms(pilot), rowvar=False))
        forms = np.zeros((len(i), width, width), np.float32)
        forms[:, i, j] = mixes.T * weights
        forms[:, -1, -1] = -np.trace(forms, axis1=1, axis2=2)
        self._forms = forms + forms.mT

        variances = np.maximum(variances, 0) + 0.02
        oddest = np.argsort(-abs(np.log(variances / np.median(variances))))
        self._odd = oddest[: max(4, min(_PRODUCTS // len(i), width))]
        self._scales = (variances[self._odd, None] + variances).astype(np.float32) ** -0.5

        self._moments = []  # Σ q(z) z zᵀ for each quadratic q
        for rows in blocks:
            values = terms(rows)
            moments = np.zeros_like(forms)
            sums = values.sum(0, float) @ mixes
            moments[:, i, j] = mixes.T @ (values.T @ values) / weights + np.outer(sums, i == j)
            moments[:, j, i] = moments[:, i, j]
            moments[:, -1, -1] = sums
            self._moments.append(moments)

    def flux(self, block: int) -> np.ndarray:
        forms, moments = self._forms[:, :-1], self._moments[block]
        flux = forms[self._odd, None] @ moments + forms @ moments[self._odd, None]
        return (flux * self._scales[..., None, None]).reshape(-1, *forms.shape[1:])


def wave_sums(rows: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Σ cos(w·z) [z, 1] for each frequency, then the same with the sine."""
    sums = np.zeros((2, len(frequencies), rows.shape[1]))
    frequencies = frequencies.astype(np.float32)
    for start in range(0, len(rows), 256):
        part = rows[start : start + 256].astype(np.float32)
        phases = frequencies @ part[:, :-1].T
        sums += np.cos(phases) @ part, np.sin(phases) @ part
    return sums.reshape(-1, rows.shape[1])


def random_frequencies(rank: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return _with_lengths(rng.standard_normal((count, rank)), rng)


def aimed_frequencies(Z: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Frequencies beside the least Gaussian directions of ``Z``.

    In many dimensions a random projection looks Gaussian whatever the data are, and so hides the
    asymmetry. A rotation shows most on the flanks of a special direction, not at its peak, so each
    frequency leans from one such direction towards another.
    """
    rank = Z.shape[1]
    axes = least_gaussian_axes(Z, rng)
    first, second = np.nonzero(~np.eye(rank, dtype=bool))
    pairs = np.resize(rng.permutation(len(first)), count)
    lean = rng.uniform(0.2, 0.65, (count, 1)) * rng.choice([-1, 1], (count, 1))
    return _with_lengths(axes[first[pairs]] + lean * axes[second[pairs]], rng)


def _with_lengths(directions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mostly the lengths that see broad shape, and some that tell a polygon from a circle."""
    count = len(directions)
    fine = rng.random(count) < max(0.1, 0.8 / directions.shape[1])
    lengths = np.where(fine, 3 * 10 ** rng.random(count), rng.uniform(1.2, 3, count))
    return directions * (lengths / np.linalg.norm(directions, axis=1))[:, None]


def least_gaussian_axes(Z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Symmetric FastICA on the sum of two squared contrasts, for skew and for kurtosis.

    Directions in which the data are symmetric never settle, so the iteration count is fixed.
    """
    Z = Z - Z.mean(0)
    variances, axes = np.linalg.eigh(Z.T @ Z / len(Z))
    whiten = axes / np.sqrt(np.maximum(variances, 1e-3)) @ axes.T
    Z = (Z @ whiten).astype(np.float32)
    unmixing = polar(rng.standard_normal(whiten.shape))[0]
    for _ in range(60):
        Y = Z @ unmixing.T.astype(np.float32)
        bell = np.exp(-Y * Y / 2)
        odd = Y * bell
        step = np.zeros_like(unmixing)
        # Each contrast's excess over its Gaussian mean, weighted as in Hyvärinen's negentropy.
        for excess, slope, curvature in (
            (7.4 * odd.mean(0), bell - Y * odd, odd * (Y * Y - 3)),
            (33.7 * (bell.mean(0) - 0.5**0.5), -odd, Y * odd - bell),
        ):
            step += excess[:, None] * (slope.T @ Z / len(Z) - curvature.mean(0)[:, None] * unmixing)
        unmixing = polar(step)[0]
    return unmixing @ whiten
