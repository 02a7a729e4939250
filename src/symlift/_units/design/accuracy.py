"""How well rows are predicted when they are left out of a fit."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Accuracy:
    """How well design points are predicted when they are left out.

    Attributes
    ----------
    r2 : float
        R² of the target, without the outliers.
    logarithmic : bool
        Whether ``r2`` is that of the target's logarithm. It is if the target has one sign and spans
        over a factor of a thousand.
    median_relative_error : float
    dimensionless_r2 : float or None
        R² of the target over its scale, by the same rules. The scale alone often gives an ``r2``
        near 1, so this is the stricter figure. None where there is no group to depend on.
    """

    r2: float
    logarithmic: bool
    median_relative_error: float
    dimensionless_r2: float | None = None

    @classmethod
    def of(
        cls,
        actual: np.ndarray,
        predicted: np.ndarray,
        kept: np.ndarray | None = None,
        scale: np.ndarray | None = None,
    ) -> "Accuracy":
        nonzero = actual != 0
        error = np.median(np.abs(predicted[nonzero] / actual[nonzero] - 1)) if nonzero.any() else 0
        kept = np.ones(len(actual), bool) if kept is None else kept
        scaled = None
        if scale is not None:
            scaled = _r2((actual / scale)[kept], (predicted / scale)[kept])[0]
            scaled = scaled if np.isfinite(scaled) else None
        return cls(*_r2(actual[kept], predicted[kept]), float(error), scaled)

    @property
    def explains(self) -> bool:
        """Whether the predictions account for most of the target."""
        return self.r2 > 0.9 or self.median_relative_error <= 0.02

    def __str__(self) -> str:
        error = f"median error {round(100 * self.median_relative_error, 4):.3g}%"
        # Below zero, the scale has left nothing but noise for the groups to explain.
        if self.dimensionless_r2 is not None and self.dimensionless_r2 > 0:
            return f"R^2 {self.dimensionless_r2:.4f} of the dimensionless target, {error}"
        if np.isnan(self.r2):
            return error
        return f"R^2 {self.r2:.4f}{' in the logarithm' * self.logarithmic}, {error}"


def _r2(actual: np.ndarray, predicted: np.ndarray) -> tuple[float, bool]:
    logarithmic = bool(0 < 1000 * actual.min() < actual.max() and predicted.min() > 0)
    if logarithmic:
        actual, predicted = np.log(actual), np.log(predicted)
    varies = actual.std() > 1e-7 * np.abs(actual).max()
    r2 = 1 - np.mean((predicted - actual) ** 2) / actual.var() if varies else np.nan
    return float(r2), logarithmic
