"""The curved surface that the rows may lie on, as unit vectors or on-shell momenta do.

Such rows say nothing of the slope of a map across the surface. A fitted model makes one up, and
may well choose one with a false symmetry. So a generator must also keep the rows on the surface.
"""

from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.linalg import eigh

from symlift._groups.lie.structure import flat

_EXACT, _THIN = 1e-11, 1e-3
"""Bounds on the mean squared distance from a surface that counts as none, on whitened rows."""

_MASKED = 100  # times the unexplained variance: a layer whose slope the fit cannot see

_ROWS = 2000  # which fix a quadric as well as all do
_ROWS_PER_TERM = 6  # with fewer, some quadric fits by chance


@dataclass(frozen=True)
class Quadrics:
    """The quadrics ``c(z) = [z, 1] @ form @ [z, 1] = 0``, each with a mean squared gradient of 1.

    ``errors`` are the rows' mean squared distances from each, which bound those of the gradients.
    """

    forms: np.ndarray
    errors: np.ndarray

    @classmethod
    def through(cls, Z: np.ndarray, unexplained: float) -> "Quadrics | None":
        """Taubin's fit, which minimises Σ c² / Σ |∇c|². None unless a quadric fits closely.

        ``unexplained`` is the share of y's variance that the map misses. The closer the map fits,
        the thinner the layer across which it can still show a slope.
        """
        rank, n_terms = Z.shape[1], comb(Z.shape[1] + 2, 2)
        if len(Z) < _ROWS_PER_TERM * n_terms:
            return None
        rows = np.c_[Z, np.ones(len(Z))][: max(_ROWS, _ROWS_PER_TERM * n_terms)]
        i, j = (index[:-1] for index in np.triu_indices(rank + 1))
        units = np.eye(rank + 1)[i, :, None] * np.eye(rank + 1)[j, None]
        units, terms = (units + units.mT) / 2, rows[:, i] * rows[:, j]
        slopes = 4 * flat(units[:, :-1] @ (rows.T @ rows / len(rows))) @ flat(units[:, :-1]).T
        distances, weights = eigh(np.atleast_2d(np.cov(terms.T)), slopes)
        if not (thin := distances < np.clip(_MASKED * unexplained, _EXACT, _THIN)).any():
            return None
        forms = np.tensordot(weights.T[thin], units, 1)
        forms[:, -1, -1] = -terms.mean(0) @ weights[:, thin]
        return cls(forms, abs(distances[thin]))

    def holds(self, Z: np.ndarray) -> bool:
        """Whether these rows lie on the surface too."""
        return bool((self._values(Z[:_ROWS]) ** 2).mean(0).max() < 10 * _THIN)

    def escape(self, Z: np.ndarray, generators: np.ndarray, floor: float) -> np.ndarray:
        """Conditions ``(m, k)`` whose squares sum to each generator's mean (∇c·Az)².

        The part that is a multiple of the c is left out, because it vanishes on the surface. Each
        quadric is weighted to keep its error below ``floor``, so a thick one blunts no exact one.
        """
        Z = Z[: max(_ROWS // len(self.forms), 4 * len(self.forms))]
        rows, values = np.c_[Z, np.ones(len(Z))], self._values(Z)
        slopes = 2 * np.einsum("qij,nj->nqi", self.forms[:, :-1], rows)
        rates = (slopes[..., None] * rows[:, None, None]).reshape(len(Z), len(self.forms), -1)
        rates *= np.sqrt(floor / (floor + len(self.errors) * self.errors))[:, None]
        rates = flat(rates @ flat(generators[:, :-1]).T)
        rates -= values @ np.linalg.lstsq(values, rates)[0]
        return rates.reshape(-1, len(generators)) / np.sqrt(len(Z))

    def _values(self, Z: np.ndarray) -> np.ndarray:
        rows = np.c_[Z, np.ones(len(Z))]
        return (rows @ self.forms * rows).sum(2).T
