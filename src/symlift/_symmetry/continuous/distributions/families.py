"""Families of test functions f. Each gives Σ ∇f(z) [z, 1] over a block of rows: its flux.

Rows carry a last column of ones throughout.
"""

import numpy as np

_PRODUCTS = 2400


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
