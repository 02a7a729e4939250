"""Symmetries of a map g from x to y.

A generator A is a symmetry if ∇g(x)·Ax = 0 for every x, or for vector labels if that derivative
equals B·g(x) for some matrix B. A fitted model stands in for g.
"""

import numpy as np

from symlift._groups.lie.elements import is_compact, random_elements
from symlift._groups.lie.structure import flat, homogeneous, orthonormal
from symlift._symmetry.continuous.eigenproblem.spectrum import NEAR, GeneratorTest, Spectrum
from symlift._symmetry.continuous.eigenproblem.whitening import move
from symlift._symmetry.continuous.maps.fitting import FittedMap
from symlift._symmetry.continuous.maps.surface import Quadrics

_MARGIN = 4  # both halves share some bias, which their difference does not show
_GAP = 3  # thresholds, by which the first rejected generator must fail
_RESOLUTION = 0.1  # the largest threshold that would still show a plain asymmetry
_NETWORK_FLOOR = 1e-5  # the least violation that a network resolves
_POLYNOMIAL_FLOOR = 1e-11  # the same for an exact polynomial, from rounding
_CONDITIONS = 12_000  # rows times outputs, which bounds the memory
_N_MOTIONS = 6  # random elements; one alone may happen to keep a ripple


class MapCriterion:
    """``origin`` is where the whitened labels have their own zero, if B may not translate it.
    ``offset`` is the whitened mean of x, or None where translations are allowed."""

    orthogonal = False

    def __init__(
        self,
        fitted: FittedMap,
        kind: str,
        origin: np.ndarray | None,
        offset: np.ndarray | None,
        rng: np.random.Generator,
    ) -> None:
        self._fitted, self._kind, self._origin, self._rng = fitted, kind, origin, rng
        self.candidates = _candidates(fitted.bulk.shape[1], offset)
        self._reach = (fitted.bulk**2).sum(1).max()
        n_outputs = fitted.models[0].predict(fitted.bulk[:1]).shape[1]
        self._Z = fitted.bulk[: max(_CONDITIONS // n_outputs, 2 * len(self.candidates))]
        self._values = _mean_and_errors([model.predict(self._Z) for model in fitted.models])
        self._slopes = _mean_and_errors([model.jacobian(self._Z) for model in fitted.models])
        # The squared rate at which a typical generator changes y: the unit of a violation.
        self._typical = (
            np.trace(self._metric(self.candidates)) / len(self.candidates) / len(self._Z)
        )
        self._floor = _NETWORK_FLOOR
        if fitted.polynomial:  # a change of a tenth of the residuals could be the fit's bias
            self._floor = _POLYNOMIAL_FLOOR + 0.01 * fitted.residuals.variance / self._typical
        self.surface = Quadrics.through(fitted.bulk, 1 - fitted.explained)

    def spectrum(self) -> Spectrum:
        residual, *errors = self._residuals(self.candidates)
        metric = self._metric(self.candidates)
        return Spectrum(residual, errors, metric, self._bound, self._floor / _MARGIN)

    def doubt(self, spectrum: Spectrum, k: int) -> str | None:
        if flaw := self.flaw():
            return flaw
        close = k < len(spectrum.values) and spectrum.values[k] < _GAP * spectrum.threshold(k)
        if close and not self.blurs(spectrum, k):  # which is claimed only as approximate
            return "no gap parts the generators that pass the test from the rest"
        if spectrum.threshold(k) > _RESOLUTION:
            return "the map is fitted too roughly for a plain asymmetry to show"
        if self._residuals_break(np.tensordot(spectrum.vectors[:, :k].T, self.candidates, 1)):
            return "the fitted map is symmetric, but the part of y that it misses is not"
        return None

    def doubt_rejection(self, spectrum: Spectrum) -> str | None:
        best = spectrum.values[0]
        if flaw := self.flaw():
            return flaw
        # What the fit misses has a slope too, which might cancel a slight violation.
        missed = _GAP**2 * self._fitted.residuals.smooth / self._typical
        if best < max(_GAP * spectrum.threshold(1), missed):
            return "the best generator fails by so little that the fit may be to blame"
        return None

    def blurs(self, spectrum: Spectrum, k: int) -> bool:
        """Whether several generators may pass only because the map is nearly linear.

        A linear map to vectors has every generator for a symmetry. The steps of nearly circular
        orbits inherit some of those, to within less than the error of any fit.
        """
        fitted = self._fitted
        exact = fitted.polynomial and fitted.polynomial.exact
        return k > 1 and not exact and fitted.curved < min(NEAR, spectrum.threshold(k) / NEAR**2)

    def overrules(self, spectrum: Spectrum) -> bool:
        return False

    def test(self, generator: np.ndarray) -> GeneratorTest:
        scale = self._metric(generator[None]).item()
        violation, *draws = ((rows**2).sum() / scale for rows in self._residuals(generator[None]))
        threshold, noise = self._bound(np.array(draws)), np.mean(draws) + self._floor / _MARGIN
        if violation > threshold and not self.flaw():
            status = "violated"
        elif self.flaw() or threshold > _RESOLUTION or self._residuals_break(generator[None]):
            status = "inconclusive"
        else:
            status = "holds"
        return GeneratorTest(status, float(violation / noise), float(threshold / noise))

    def _residuals_break(self, generators: np.ndarray) -> bool:
        """Whether the residuals are less symmetric than the fit's own asymmetry explains."""
        models, residuals = self._fitted.models, self._fitted.residuals
        if self._fitted.polynomial and self._fitted.polynomial.exact:
            return False
        span = orthonormal(generators, -1)
        compact = is_compact(span, 0.1)
        before = np.stack([model.predict(residuals.rows) for model in models])
        motions, changes = [], []
        for element in random_elements(span, [span], _N_MOTIONS, None, compact, self._rng)[0]:
            moved = move(element, residuals.rows)
            if (inside := (moved**2).sum(1) <= self._reach).sum() < 50:
                continue
            after = np.stack([model.predict(moved[inside]) for model in models])
            back = np.eye(after.shape[2] + 1, after.shape[2])
            if self._kind == "vector":
                sources = np.c_[after.mean(0), np.ones(inside.sum())]
                back = np.linalg.lstsq(sources, before.mean(0)[inside])[0]
            changes.append(((after @ back[:-1] + back[-1] - before[:, inside]) ** 2).sum(2).mean())
            motions.append((moved, inside, back[:-1]))
        return bool(motions) and bool(residuals.asymmetry(motions) > np.mean(changes))

    def _bound(self, draws: np.ndarray) -> float:
        return float(_MARGIN * draws.mean() + self._floor)

    def mismatch(self, element: np.ndarray) -> float:
        """The change in the fitted map, over the error of the fit."""
        moved = move(element, self._Z)
        near = (moved**2).sum(1) <= self._reach
        if near.sum() < 50 or (self.surface and not self.surface.holds(moved[near])):
            return np.nan
        after = _mean_and_errors([model.predict(moved[near]) for model in self._fitted.models])
        before = self._values[:, near]
        if self._kind == "vector":
            sources = self._sources()[:, near]
            before = sources @ np.linalg.lstsq(sources[0], after[0] - before[0])[0] + before
        change, *errors = ((after - before) ** 2).mean((1, 2))
        return float(change / (np.mean(errors) + _NETWORK_FLOOR))

    def output_generators(self, generators: np.ndarray) -> np.ndarray:
        """For vector labels, the B that goes with each generator, acting on ``Y``."""
        dual = np.linalg.pinv(self._sources()[0])
        fitted = np.einsum("sn,nok->kos", dual, self._rates(generators)[0])
        if self._origin is None:
            return homogeneous(fitted[..., :-1], fitted[..., -1])
        return homogeneous(fitted, -fitted @ self._origin)

    def _rates(self, generators: np.ndarray) -> np.ndarray:
        """∇g·Az, and its errors: ``(1 + splits, rows, outputs, generators)``."""
        rows = np.c_[self._Z, np.ones(len(self._Z))]
        fields = flat(generators[:, :-1]).T
        outer = (np.einsum("noi,nj->noij", slopes, rows) for slopes in self._slopes)
        return np.stack([each.reshape(*each.shape[:2], -1) @ fields for each in outer])

    def _sources(self) -> np.ndarray:
        """What B multiplies, and its errors."""
        is_mean = (np.arange(len(self._values)) == 0)[:, None, None]
        if self._origin is None:
            return np.dstack([self._values, is_mean * np.ones((len(self._Z), 1))])
        return self._values - is_mean * self._origin

    def _residuals(self, generators: np.ndarray) -> np.ndarray:
        rates = self._rates(generators).reshape(len(self._values), len(self._Z), -1)
        if self._kind == "vector":
            sources = self._sources()
            rates -= sources @ (np.linalg.pinv(sources[0]) @ rates[0])
        rates = rates.reshape(len(rates), -1, len(generators))
        if not self.surface:
            return rates
        # Leaving the surface counts like climbing the map.
        weight = np.linalg.norm(self._slopes[0])
        escape = weight * self.surface.escape(self._Z, generators, self._floor)
        is_mean = (np.arange(len(rates)) == 0)[:, None, None]
        return np.concatenate([rates, is_mean * escape], 1)

    def _metric(self, generators: np.ndarray) -> np.ndarray:
        """Σ |∇g|² |Az|² / rank: the squared residual of a field unrelated to g."""
        rows = np.c_[self._Z, np.ones(len(self._Z))]
        weights = (self._slopes[0] ** 2).sum((1, 2)) / self._Z.shape[1] + 1e-30
        return flat(generators @ (rows.T * weights @ rows)) @ flat(generators).T

    def flaw(self) -> str | None:
        fitted = self._fitted
        if fitted.explained < 0.02:
            return "y could not be predicted from X"
        if fitted.residuals.smooth > 0.02 * fitted.explained * fitted.variance:
            return "y has structure that the fitted map misses"
        return None


def _candidates(rank: int, offset: np.ndarray | None) -> np.ndarray:
    """A basis of all affine fields, or of those that vanish at z = −offset, orthonormal in both."""
    fields = np.eye(rank + 1)
    if offset is not None:
        fields = np.linalg.qr(np.vstack([np.eye(rank), offset]))[0].T
    return np.einsum("ai,bj->abij", np.eye(rank, rank + 1), fields).reshape(-1, rank + 1, rank + 1)


def _mean_and_errors(fits: list[np.ndarray]) -> np.ndarray:
    stack = np.stack(fits)
    return np.concatenate([stack.mean(0, keepdims=True), (stack[::2] - stack[1::2]) / 2])
