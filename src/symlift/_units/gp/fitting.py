"""Fitting the dimensionless problem, with the default process or with the user's estimator."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import t as student
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.utils.validation import has_fit_parameter

from symlift._core.errors import InputError
from symlift._units.design.scaling import Design
from symlift._units.gp.boosting import boost, on_grid
from symlift._units.gp.process import Process, start
from symlift._units.gp.selection import extend, gross, links, refine, screen
from symlift._units.gp.support import typical_and_isolated
from symlift._units.gp.surface import Surface, spaced

_MOST_SCORES = 2000  # quantiles that are stored: a hundred lie beyond the 95% level
_MOST_SURFACE_ROWS = 12_000  # twenty for each centre; further rows go to the trees
_FEWEST_PATCH_ROWS = 1000  # with fewer, too few can be spared to judge the trees


@dataclass(frozen=True)
class Calibration:
    """The sizes of held-out errors, in predicted standard deviations, sorted."""

    scores: np.ndarray
    n_tuned: int = 0  # settings that were tuned on the rows that are now "left out"

    @classmethod
    def of(cls, scores: np.ndarray, n_tuned: int = 0) -> "Calibration":
        """Scores that are NaN belong to rows that were not held out."""
        sizes = np.sort(np.abs(scores[~np.isnan(scores)]))
        return cls(sizes[spaced(len(sizes), _MOST_SCORES)], n_tuned)

    def multiple(self, level: float) -> float:
        """The conformal quantile, or Student's if few scores lie beyond it and that is larger.

        Tuning flatters the left-out errors and adds errors of its own, which Akaike's final
        prediction error allows for. Lei and others, "Distribution-free predictive inference for
        regression"; Akaike, "Statistical predictor identification".
        """
        n = len(self.scores)
        spare = max(n - self.n_tuned, n / 4)
        flattery = np.sqrt((2 * n - spare) / spare)
        conformal = float(self.scores[int(np.clip(np.ceil((n + 1) * level), 1, n)) - 1])
        if (1 - level) * n >= 20:
            return conformal * flattery
        usual = self.scores[self.scores <= 7 * np.median(self.scores)]
        spread = np.sqrt(np.mean(usual**2))
        return flattery * max(conformal, spread * student.ppf((1 + level) / 2, max(spare - 1, 1)))


@dataclass(frozen=True)
class Borrowed:
    """The user's estimator on standardised features, after the best power law is divided out."""

    estimator: Any
    process: Process
    level: float
    spread: float
    scatter: float = 1.0  # the typical size of its held-out errors

    def latent(self, design: Design) -> np.ndarray:
        standard = np.ravel(self.estimator.predict(_features(self.process, design)))
        return self.level + self.spread * standard

    def predict(self, design: Design) -> np.ndarray:
        return self.process.unlink(self.latent(design), design)

    def band(self, design: Design, multiple: float) -> np.ndarray:
        return self.process.unlink(
            self.latent(design) + self.scatter * multiple * np.c_[[-1, 1]], design
        )


@dataclass(frozen=True)
class Inner:
    model: Surface | Borrowed
    calibration: Calibration
    errors: np.ndarray  # of each row on the latent scale, when it is left out; NaN if untried
    deviations: np.ndarray  # the size that the model expects of each error
    kept: np.ndarray


def fit_default(design: Design, sample: np.ndarray, rng: np.random.Generator) -> Inner:
    """Tune a process on the ``sample`` rows, condition it on more, and patch it with all."""
    n = len(design.target)
    fit, clean = screen(design.rows(sample))
    fit = refine(fit, design.rows(sample[clean]))
    usual, rows = rng.permutation(n), np.arange(n)
    if n > _MOST_SURFACE_ROWS and design.features.size:
        # The sparse edges need all the rows that they have, and the dense middle can spare some.
        placed = (design.features - fit.process.centre) / fit.process.spread
        usual, isolated = typical_and_isolated(placed, _MOST_SURFACE_ROWS // 2, rng)
        rows = np.union1d(sample, np.union1d(usual, isolated))
    surface, held, kept = extend(fit.process, design.rows(rows), rows.searchsorted(sample[clean]))
    admitted = surface.process.admits(design)  # no interval could hold the others
    if n < _FEWEST_PATCH_ROWS:
        errors = np.where(admitted, held.errors, np.nan)
        calibration = Calibration.of(errors / held.deviations, max(fit.n_parameters - 2, 0))
        return Inner(surface, calibration, errors, held.deviations, kept)

    latent = surface.process.link(design)
    errors, deviations = latent - surface.latent(design), np.full(n, np.nan)
    errors[rows] = held.errors
    judges = usual[: min(n, _MOST_SURFACE_ROWS) // 4]
    deviations[judges] = held.deviations[rows.searchsorted(judges)]
    if design.features.size:
        patch, errors = boost(surface.patch_features(design), errors, design.noise, judges, rng)
        surface = replace(surface, patch=patch)
    kept = ~gross(errors / surface.process.scatter(design), errors, latent)
    errors[np.isnan(deviations) | ~admitted] = np.nan
    return Inner(surface, Calibration.of(errors / deviations), errors, deviations, kept)


def fit_borrowed(estimator: Any, design: Design, rng: np.random.Generator) -> Inner:
    """Fit a clone of ``estimator``, and more on folds to learn the size of its errors."""
    seed = int(rng.integers(2**31))
    estimator = clone(estimator)
    unseeded = [k for k, v in estimator.get_params().items() if v is None]
    estimator.set_params(**{k: seed for k in unseeded if k.split("__")[-1] == "random_state"})

    n = len(design.target)
    errors = np.full(n, np.nan)
    process = start(design, logarithmic=links(design)[0])
    for train, test in KFold(min(n, 5), shuffle=True, random_state=seed).split(errors):
        fold, unseen = _borrow(estimator, process, design.rows(train)), design.rows(test)
        errors[test] = process.link(unseen) - fold.latent(unseen)
        if len(test) > _MOST_SCORES // 2:  # one fold then has errors enough
            break
    scatter = 1.5 * float(np.nanmedian(np.abs(errors))) or 1e-8
    model = replace(_borrow(estimator, process, design), scatter=scatter)
    deviations = np.full(n, scatter)
    return Inner(model, Calibration.of(errors / scatter), errors, deviations, np.ones(n, bool))


def _borrow(estimator: Any, process: Process, design: Design) -> Borrowed:
    latent = process.link(design)
    level, spread = float(latent.mean()), float(latent.std()) or 1.0
    weights = {"sample_weight": len(latent) * design.shares} if np.ptp(design.noise) else {}
    if weights and not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{type(estimator).__name__} takes no sample_weight, so it cannot use error bars. "
            "Leave them out, or choose another `estimator`."
        )
    fitted = clone(estimator).fit(_features(process, design), (latent - level) / spread, **weights)
    return Borrowed(fitted, process, level, spread)


def _features(process: Process, design: Design) -> np.ndarray:
    """Standardised, and never empty."""
    standard = (design.features - process.centre) / process.spread
    return on_grid(standard).astype(float) if standard.size else np.zeros((len(standard), 1))
