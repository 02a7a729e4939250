"""Polynomials that stand in for the map from x to y, where one fits.

A symmetry keeps y if and only if it keeps a monotone function of y. So a label of one sign may be
raised to a power first: a length or a mass is no polynomial, but its square is.
"""

from dataclasses import dataclass, replace
from math import comb

import numpy as np
from scipy.linalg import orth
from sklearn.preprocessing import PolynomialFeatures, normalize

from symlift._symmetry.continuous.eigenproblem.whitening import Whitening

POWERS = (1, 2, 0, -1, -2, 0.5)  # 0 stands for the logarithm, as in the Box–Cox transform

Version = tuple[np.ndarray, np.ndarray]
"""Standardised labels, and their slopes against a scale that all versions share, such as log y."""

_MOST_DEGREE = 6  # higher ones oscillate between the rows
_MOST_TERMS = 600  # which least squares fits in under a second
_MOST_ROWS = 5000  # eight for each term
_EXACT = 1e-12  # the share of y's variance that rounding leaves unexplained
_NEARLY_EXACT = 0.02  # the unexplained share up to which a polynomial rivals a network
_NO_GAIN = 0.95  # the scatter of a median error between degrees
_DEPENDENT = 1e-8  # the singular value below which terms count as dependent


class Logarithms:
    """The standardised logarithms of the user's columns, in which a power law is linear."""

    def __init__(self, Z: np.ndarray, whitening: Whitening) -> None:
        self._whitening = whitening
        logs = np.log(abs(self._columns(Z)))
        self._mean, self._spread = logs.mean(0), logs.std(0)

    @classmethod
    def of(cls, Z: np.ndarray, whitening: Whitening) -> "Logarithms | None":
        """None unless every column keeps one sign, and is free to vary."""
        X = whitening.mean + Z @ whitening.colour.T
        usable = (
            whitening.rank == X.shape[1] and (X * np.sign(X[0]) > 1e-6 * whitening.spread).all()
        )
        return cls(Z, whitening) if usable else None

    def __call__(self, Z: np.ndarray) -> np.ndarray:
        return (np.log(abs(self._columns(Z))) - self._mean) / self._spread

    def jacobian(self, Z: np.ndarray) -> np.ndarray:
        return self._whitening.colour / (self._columns(Z) * self._spread)[..., None]

    def _columns(self, Z: np.ndarray) -> np.ndarray:
        return self._whitening.mean + Z @ self._whitening.colour.T


class Polynomial:
    """The least-squares polynomial of one degree, in the rows or in their logarithms."""

    def __init__(
        self, Z: np.ndarray, Y: np.ndarray, degree: int, logarithms: Logarithms | None = None
    ) -> None:
        self._features, self._logarithms = PolynomialFeatures(degree).fit(Z), logarithms
        terms = self._terms(Z)
        sizes = np.linalg.norm(terms, axis=0) + np.finfo(float).tiny
        self._coefficients = np.linalg.lstsq(terms / sizes, Y, _DEPENDENT)[0] / sizes[:, None]

    def predict(self, Z: np.ndarray) -> np.ndarray:
        return self._terms(Z) @ self._coefficients

    def jacobian(self, Z: np.ndarray) -> np.ndarray:
        """``(n, n_outputs, rank)``, exactly."""
        powers, terms = self._features.powers_, self._terms(Z)
        index = {tuple(row): place for place, row in enumerate(powers)}
        slopes = []
        for axis, step in enumerate(np.eye(Z.shape[1], dtype=int)):
            has = powers[:, axis] > 0
            lowered = [index[tuple(row)] for row in powers[has] - step]
            slopes.append(terms[:, lowered] * powers[has, axis] @ self._coefficients[has])
        jacobian = np.stack(slopes, axis=2)
        return jacobian @ self._logarithms.jacobian(Z) if self._logarithms else jacobian

    def _terms(self, Z: np.ndarray) -> np.ndarray:
        return self._features.transform(self._logarithms(Z) if self._logarithms else Z)


@dataclass(frozen=True)
class Choice:
    """A degree and a power of y, with the leave-one-out errors of their fit."""

    degree: int
    power: float
    unexplained: float
    """The mean squared error, as a share of the variance."""
    typical: float
    """The median error on the scale that all powers share, which a few far rows cannot sway."""
    settled: bool = True
    """Whether the next degrees were tried, and did no better."""
    logarithms: Logarithms | None = None

    @property
    def exact(self) -> bool:
        return self.unexplained < _EXACT


def powered(y: np.ndarray, power: float) -> Version:
    """A power of labels that have one sign."""
    size = abs(y) / np.median(abs(y))
    values = size**power if power else np.log(size)
    slopes = abs(power) * values if power else np.ones_like(values)
    return (values - values.mean()) / values.std(), slopes[:, 0] / values.std()


def choose_polynomial(
    Z: np.ndarray, versions: dict[float, Version], whitening: Whitening, rng: np.random.Generator
) -> Choice | None:
    """A polynomial in the rows, unless one of lower degree in their logarithms fits as well."""
    plain = _lowest_degree(Z, versions, rng)
    if (plain and plain.exact) or not (logarithms := Logarithms.of(Z, whitening)):
        return plain
    other = _lowest_degree(logarithms(Z), versions, rng)
    if not other or (
        plain and (other.degree >= plain.degree or other.typical > 1.2 * plain.typical)
    ):
        return plain
    return replace(other, logarithms=logarithms)


def _lowest_degree(
    Z: np.ndarray, versions: dict[float, Version], rng: np.random.Generator
) -> Choice | None:
    """The lowest degree that fits some version of y closely, and that no higher degree improves.

    If the errors fall up to the last degree, the best close fit is returned as not ``settled``.
    ``versions`` holds the labels under each power that is allowed.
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
            break  # the slope across this surface is unknown, and ``Quadrics`` cannot describe it
        fits = [
            Choice(degree, p, *_errors(basis, Y[rows], slopes[rows]))
            for p, (Y, slopes) in versions.items()
        ]
        choices.append(min(fits, key=lambda choice: (not choice.exact, choice.typical)))
        if choices[-1].exact:
            return choices[-1]
    for index, choice in enumerate(choices[:-1]):
        best_above = min(higher.typical for higher in choices[index + 1 :])
        if choice.unexplained < _NEARLY_EXACT and best_above > _NO_GAIN * choice.typical:
            return choice
    close = [choice for choice in choices if choice.unexplained < _NEARLY_EXACT]
    return replace(min(close, key=lambda choice: choice.typical), settled=False) if close else None


def _errors(basis: np.ndarray, Y: np.ndarray, slopes: np.ndarray) -> tuple[float, float]:
    leverage = np.minimum((basis**2).sum(1, keepdims=True), 1 - 1e-9)
    errors = np.linalg.norm((Y - basis @ (basis.T @ Y)) / (1 - leverage), axis=1)
    return float((errors**2).mean() / Y.shape[1]), float(np.median(errors / slopes))
