"""Fitting the dimensionless problem, with the default process or with the user's estimator."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import t as student
from sklearn.base import clone
from sklearn.model_selection import KFold

from symlift._units.gp.patch import boost, on_grid
from symlift._units.gp.process import Process, start
from symlift._units.gp.selection import extend, gross, links, refine, screen
from symlift._units.gp.surface import Surface, spaced
from symlift._units.scaling import Design

_MOST_SCORES = 2000
_MOST_SURFACE_ROWS = 12_000
_FEWEST_PATCH_ROWS = 1000
_MOST_FOLD_ROWS = 5000


@dataclass(frozen=True)
class Calibration:
    """The sizes of held-out errors, in predicted standard deviations, sorted."""

    scores: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray) -> "Calibration":
        return cls(np.sort(np.abs(scores))[spaced(len(scores), _MOST_SCORES)])

    def multiple(self, level: float) -> float:
        """The conformal quantile, or Student's if few scores lie beyond it and that is larger."""
        n = len(self.scores)
        conformal = float(self.scores[int(np.clip(np.ceil((n + 1) * level), 1, n)) - 1])
        if (1 - level) * n >= 20:
            return conformal
        usual = self.scores[self.scores <= 7 * np.median(self.scores)]
        spread = np.sqrt(np.mean(usual**2))
        return max(conformal, float(spread * student.ppf((1 + level) / 2, max(n - 1, 1))))


@dataclass(frozen=True)
class Borrowed:
    """The user's estimator on standardised features, after the best power law is divided out."""

    estimator: Any
    process: Process
    level: float
    spread: float

    def latent(self, design: Design) -> np.ndarray:
        standard = np.ravel(self.estimator.predict(_features(self.process, design)))
        return self.level + self.spread * standard

    def predict(self, design: Design) -> np.ndarray:
        return self.process.unlink(self.latent(design), design)

    def band(self, design: Design, multiple: float) -> np.ndarray:
        return self.process.unlink(self.latent(design) + multiple * np.c_[[-1, 1]], design)


@dataclass(frozen=True)
class Inner:
    model: Surface | Borrowed
    calibration: Calibration
    held_out: np.ndarray  # the relative target of each row, predicted without it; NaN if untried
    kept: np.ndarray


def fit_default(design: Design, sample: np.ndarray, rng: np.random.Generator) -> Inner:
    """Tune a process on the ``sample`` rows, condition it on more, and patch it with all."""
    n = len(design.target)
    fit, clean = screen(design.rows(sample))
    fit = refine(fit, design.rows(sample[clean]))
    rows = np.union1d(sample, rng.permutation(n)[:_MOST_SURFACE_ROWS])
    surface, held, kept = extend(fit.process, design.rows(rows), rows.searchsorted(sample[clean]))
    if n < _FEWEST_PATCH_ROWS:
        # The settings were tuned on rows that are now "left out", which flatters their errors.
        flattery = np.sqrt(n / np.clip(n - fit.n_parameters + 2, n / 2, n))
        return Inner(surface, Calibration.of(held.scores * flattery), held.predictions, kept)

    latent = surface.process.link(design)
    errors = latent - surface.latent(design)
    errors[rows] = held.errors
    chosen = rng.permutation(len(rows))[: len(rows) // 4]
    judges = rows[chosen]
    if design.features.size:
        patch, errors = boost(surface.patch_features(design), errors, judges, rng)
        surface = replace(surface, patch=patch)
    held_out = np.full(n, np.nan)
    held_out[judges] = surface.process.unlink(latent - errors, design)[judges]
    kept = ~gross(errors / surface.process.scatter(design), errors, latent)
    return Inner(surface, Calibration.of(errors[judges] / held.deviations[chosen]), held_out, kept)


def fit_borrowed(estimator: Any, design: Design, rng: np.random.Generator) -> Inner:
    """Fit a clone of ``estimator``, and more on folds to learn the size of its errors."""
    seed = int(rng.integers(2**31))
    estimator = clone(estimator)
    unseeded = [k for k, v in estimator.get_params().items() if v is None]
    estimator.set_params(**{k: seed for k in unseeded if k.split("__")[-1] == "random_state"})

    n = len(design.target)
    errors, held_out = np.full(n, np.nan), np.full(n, np.nan)
    process = start(design, logarithmic=links(design)[0])
    for train, test in KFold(min(n, 5), shuffle=True, random_state=seed).split(errors):
        fold, unseen = _borrow(estimator, process, design.rows(train)), design.rows(test)
        latent = fold.latent(unseen)
        errors[test], held_out[test] = process.link(unseen) - latent, process.unlink(latent, unseen)
        if n > _MOST_FOLD_ROWS:
            break
    calibration = Calibration.of(errors[~np.isnan(errors)])
    return Inner(_borrow(estimator, process, design), calibration, held_out, np.ones(n, bool))


def _borrow(estimator: Any, process: Process, design: Design) -> Borrowed:
    latent = process.link(design)
    level, spread = float(latent.mean()), float(latent.std()) or 1.0
    fitted = clone(estimator).fit(_features(process, design), (latent - level) / spread)
    return Borrowed(fitted, process, level, spread)


def _features(process: Process, design: Design) -> np.ndarray:
    """Standardised, and never empty."""
    standard = (design.features - process.centre) / process.spread
    return on_grid(standard).astype(float) if standard.size else np.zeros((len(standard), 1))
