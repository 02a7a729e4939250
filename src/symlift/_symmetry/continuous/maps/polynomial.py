"""Polynomials that stand in for the map from x to y, where one fits.

A symmetry keeps y if and only if it keeps a monotone function of y. So a label of one sign may be
raised to a power first: a length or a mass is no polynomial, but its square is.
"""

from dataclasses import dataclass, replace
from math import comb

import numpy as np
from scipy.linalg import orth
from sklearn.preprocessing import PolynomialFeatures, normalize

POWERS = (1, 2, 0, -1, -2, 0.5)  # 0 stands for the logarithm, as in the Box–Cox transform

_MOST_DEGREE = 6
_MOST_TERMS = 600
_MOST_ROWS = 5000
_EXACT = 1e-12  # the share of y's variance that rounding leaves unexplained
_NEARLY_EXACT = 0.02
_NO_GAIN = 0.95
_DEPENDENT = 1e-8


class Polynomial:
    """The least-squares polynomial of one degree."""

    def __init__(self, Z: np.ndarray, Y: np.ndarray, degree: int) -> None:
        self._features = PolynomialFeatures(degree).fit(Z)
        terms = self._features.transform(Z)
        sizes = np.linalg.norm(terms, axis=0) + np.finfo(float).tiny
        self._coefficients = np.linalg.lstsq(terms / sizes, Y, _DEPENDENT)[0] / sizes[:, None]

    def predict(self, Z: np.ndarray) -> np.ndarray:
        return self._features.transform(Z) @ self._coefficients

    def jacobian(self, Z: np.ndarray) -> np.ndarray:
        """``(n, n_outputs, rank)``, exactly."""
        powers, terms = self._features.powers_, self._features.transform(Z)
        index = {tuple(row): place for place, row in enumerate(powers)}
        slopes = []
        for axis, step in enumerate(np.eye(Z.shape[1], dtype=int)):
            has = powers[:, axis] > 0
            lowered = [index[tuple(row)] for row in powers[has] - step]
            slopes.append(terms[:, lowered] * powers[has, axis] @ self._coefficients[has])
        return np.stack(slopes, axis=2)


@dataclass(frozen=True)
class Choice:
    """A degree and a power of y, with the leave-one-out errors of their fit."""

    degree: int
    power: float
    unexplained: float
    """The mean squared error, as a share of the variance."""
    typical: float
    """The median error over the median deviation, which a few far rows cannot sway."""
    settled: bool = True
    """Whether the next degrees were tried, and did no better."""

    @property
    def exact(self) -> bool:
        return self.unexplained < _EXACT


def powered(y: np.ndarray, power: float) -> np.ndarray:
    """A power of labels that have one sign, standardised."""
    size = abs(y) / np.median(abs(y))
    values = size**power if power else np.log(size)
    return (values - values.mean()) / values.std()


def choose_polynomial(
    Z: np.ndarray, versions: dict[float, np.ndarray], rng: np.random.Generator
) -> Choice | None:
    """The lowest degree that fits some version of y closely, and that no higher degree improves.

    If the errors fall up to the last degree, the best close fit is returned as not ``settled``.
    ``versions`` holds the standardised labels, ``(n, m)``, under each power that is allowed.
    """
    rows = rng.permutation(len(Z))[:_MOST_ROWS]
    choices: list[Choice] = []
    on_quadric = False
    for degree in range(1, _MOST_DEGREE + 1):
        if comb(Z.shape[1] + degree, degree) > min(_MOST_TERMS, len(rows) // 6):
            break
        terms = PolynomialFeatures(degree).fit_transform(Z[rows])
        basis = orth(normalize(terms, axis=0), _DEPENDENT)
        if basis.shape != terms.shape and not (on_quadric := on_quadric or degree == 2):
            break  # the slope across this surface is unknown, and ``Surface`` cannot describe it
        fits = [Choice(degree, p, *_errors(basis, Y[rows])) for p, Y in versions.items()]
        choices.append(min(fits, key=lambda choice: (not choice.exact, choice.typical)))
        if choices[-1].exact:
            return choices[-1]
    for index, choice in enumerate(choices[:-1]):
        best_above = min(higher.typical for higher in choices[index + 1 :])
        if choice.unexplained < _NEARLY_EXACT and best_above > _NO_GAIN * choice.typical:
            return choice
    close = [choice for choice in choices if choice.unexplained < _NEARLY_EXACT]
    return replace(min(close, key=lambda choice: choice.typical), settled=False) if close else None


def _errors(basis: np.ndarray, Y: np.ndarray) -> tuple[float, float]:
    leverage = np.minimum((basis**2).sum(1, keepdims=True), 1 - 1e-9)
    errors = np.linalg.norm((Y - basis @ (basis.T @ Y)) / (1 - leverage), axis=1)
    deviation = np.median(np.linalg.norm(Y - np.median(Y, axis=0), axis=1))
    return float((errors**2).mean() / Y.shape[1]), float(np.median(errors) / (deviation or 1))
