"""Handing over from the flexible model to the simple laws as a row leaves the training data."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from symlift._units.design.scaling import Design, Scaling
from symlift._units.gp.fitting import Borrowed
from symlift._units.gp.support import Support
from symlift._units.gp.surface import BLOCK, Surface
from symlift._units.gp.trend import Trend, above, fit_trend

# Where the laws fit as well as the model, they have half the weight this far beyond the range.
_HANDOVER = 0.01


@dataclass(frozen=True)
class Extrapolation:
    """Within the support the model is left alone, but for keeping a positive target positive."""

    support: Support
    trend: Trend
    offsets: np.ndarray  # of the model from the trend at the support's points, linked
    floor: float  # the least share of the trend that is predicted unchanged; 0 for a signed target

    @classmethod
    def of(
        cls,
        inner: Surface | Borrowed,
        design: Design,
        sample: np.ndarray,
        scaling: Scaling,
        rng: np.random.Generator,
    ) -> "Extrapolation":
        """``design`` holds the rows that are no outliers, and the laws are fitted to ``sample``."""
        support, chosen = Support.of(design.features, rng)
        positive = bool((design.target > 0).all())
        if not positive:  # the sample must have both signs too
            sample = np.union1d(sample, design.target.argmin())
        trend = fit_trend(design.rows(sample), scaling, inner.process.slope)
        part = design.rows(chosen)
        law, fitted = trend(part)[0], inner.predict(part) * np.exp(-part.log_scale)
        floor = 0.0
        if positive:
            floor = float(np.exp(np.log(part.target) - law).min() / 4)
            fitted = above(fitted, floor * np.exp(law))
        return cls(support, trend, trend.link(fitted, part) - law, floor)

    def predict(
        self, inner: Surface | Borrowed, design: Design, distance: np.ndarray, multiple: float
    ) -> np.ndarray:
        """The relative target, ``(1, n)``, or with a ``multiple`` its bounds, ``(2, n)``."""
        result = inner.band(design, multiple) if multiple else inner.predict(design)[None]
        for start in range(0, len(distance), BLOCK):
            rows = np.arange(start, min(start + BLOCK, len(distance)))
            with np.errstate(all="ignore"):
                result[:, rows] = self._positive(result[:, rows], design.rows(rows), inner)
                if (rows := rows[distance[rows] > 0]).size:
                    part, bounds = design.rows(rows), result[:, rows]
                    result[:, rows] = self._beyond(inner, part, distance[rows], bounds, multiple)
        return result

    def _positive(
        self, values: np.ndarray, design: Design, inner: Surface | Borrowed
    ) -> np.ndarray:
        if not (self.floor and inner.process.softness):  # a logarithmic link needs no help
            return values
        return above(values, self.floor * np.exp(self.trend(design)[0] + design.log_scale))

    def _beyond(
        self,
        inner: Surface | Borrowed,
        design: Design,
        distance: np.ndarray,
        bounds: np.ndarray,
        multiple: float,
    ) -> np.ndarray:
        """A mixture of the model and the laws, whose odds are the ratio of their variances."""

        def linked(values: np.ndarray) -> np.ndarray:
            return self.trend.link(values * np.exp(-design.log_scale), design)

        values = np.vstack([inner.predict(design), inner.band(design, 1)])
        own, low, high = linked(self._positive(values, design, inner))
        law, disagreement = self.trend(design)
        # Near the edge the laws start from the model's value there. Far away that averages out.
        squares = cdist(design.features, self.support.points, "sqeuclidean")
        nearness = (squares / squares.min(axis=1, keepdims=True)) ** -3
        law = law + nearness @ self.offsets / nearness.sum(axis=1)

        odds = ((high - low) / 2 / self.trend.scatter * distance / _HANDOVER) ** 2
        kept = np.nan_to_num(1 / (1 + odds)) * np.isfinite(own)
        gap = np.where(kept > 0, own - law, 0)
        latent = (law + kept * gap)[None]
        if multiple:
            doubt = self.trend.scatter**2 * (1 + (2 * distance) ** 2) + disagreement
            doubt = (1 - kept) * (doubt + kept * gap**2) * multiple**2
            widths = np.nan_to_num(
                np.where(kept > 0, linked(bounds) - own, 0), posinf=700, neginf=-700
            )
            latent = latent + np.c_[[-1, 1]] * np.sqrt(kept * widths**2 + doubt)
        return self.trend.unlink(latent, design) * np.exp(design.log_scale)
