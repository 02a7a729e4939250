"""What a fitted map has missed, and whether a symmetry of the fit holds for that part too.

Noise cannot be predicted. So half of the residuals are used to predict the other half, once from
the nearest row and once by the strongest plane wave, which sees ripples too fine for neighbours.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

_MOST_ROWS = 3000  # which resolve 5% of the residuals' variance
_SIGMAS = 3  # standard errors, which is about the level of the other tests
_LEAST_SHARE = 0.05  # of the residuals' variance
_FREQUENCIES = np.arange(2, 30, 0.5)  # in radians per standard deviation
_RANDOM_WAVES = 1000  # starts of the search for a ripple


class HeldOutResiduals:
    """Held-out residuals ``(n, m)`` at whitened rows Z, halved between ``blocks``.

    The rows of ``axes`` are the user's columns, as directions in z.
    """

    def __init__(
        self,
        Z: np.ndarray,
        residuals: np.ndarray,
        blocks: np.ndarray,
        axes: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        tested, known = np.flatnonzero(blocks % 2 == 0)[:_MOST_ROWS], blocks % 2 == 1
        self.rows, self._values = Z[tested], residuals[tested]
        self._known_rows, self._known = Z[known], residuals[known]
        self._axes, self._rng = axes, rng
        self._tree = KDTree(self._known_rows)
        self._distances, self._nearest = self._tree.query(self.rows)
        self.variance = float((residuals**2).sum(1).mean())
        self.smooth = _lower_bound((self._values * self._known[self._nearest]).sum(1))
        """A lower bound on the variance that is smooth in x, and so is no noise."""

    def asymmetry(self, motions: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> float:
        """A lower bound on the variance of the missed structure that some motions do not keep.

        Each motion gives the new places of ``rows``, a mask of those that stay among the data, and
        the matrix that carries a moved label back. If the structure is symmetric, a residual is
        predicted as well from its row's new place as from its old one.
        """
        losses, counts = np.zeros((2, 2, len(self.rows)))
        for moved, inside, back in motions:
            for index, (here, there, fair) in enumerate(self._predictions(moved)):
                losses[index] += (self._values * (here - there @ back)).sum(1) * (inside & fair)
                counts[index] += inside & fair
        bound = max(_lower_bound(s[c > 0] / c[c > 0]) for s, c in zip(losses, counts, strict=True))
        return bound if bound > _LEAST_SHARE * self.variance else 0.0

    def _predictions(self, moved: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Each predictor at the old and the new places, and where the two can be compared."""
        distances, nearest = self._tree.query(moved)
        yield self._known[self._nearest], self._known[nearest], distances <= 1.5 * self._distances
        frequency, amplitudes = self._strongest_wave
        here, there = (_wave(rows, frequency) @ amplitudes for rows in (self.rows, moved))
        yield here, there, np.ones(len(moved), bool)

    @cached_property
    def _strongest_wave(self) -> tuple[np.ndarray, np.ndarray]:
        """The peak of the periodogram, sought along each column and in random directions."""
        Z, values = self._known_rows[:_MOST_ROWS], self._known[:_MOST_ROWS]
        scaled = values / np.sqrt(len(Z) * self.variance + 1e-300)

        def power(frequencies: np.ndarray) -> np.ndarray:
            phases = frequencies @ Z.T
            return ((np.cos(phases) @ scaled) ** 2 + (np.sin(phases) @ scaled) ** 2).sum(-1)

        directions = self._rng.standard_normal((_RANDOM_WAVES, Z.shape[1]))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        trials = np.vstack(
            [
                directions * self._rng.uniform(2, 14, (_RANDOM_WAVES, 1)),
                *(np.outer(_FREQUENCIES, axis) for axis in self._axes),
            ]
        )
        starts = trials[np.argsort(-power(trials))[:3]]
        peaks = [minimize(lambda w: -power(w), w, options={"maxiter": 10}) for w in starts]
        frequency = min(peaks, key=lambda peak: peak.fun).x
        return frequency, np.linalg.lstsq(_wave(Z, frequency), values)[0]


def _wave(Z: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    return np.c_[np.cos(Z @ frequency), np.sin(Z @ frequency)]


def _lower_bound(draws: np.ndarray) -> float:
    if len(draws) < 30:
        return 0.0
    return max(float(draws.mean() - _SIGMAS * draws.std() / np.sqrt(len(draws))), 0.0)
