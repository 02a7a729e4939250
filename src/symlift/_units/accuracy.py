"""How well rows are predicted when they are left out of a fit."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Accuracy:
    """How well training rows are predicted when they are left out.

    ``r2`` ignores the outliers. It is that of the target's logarithm if the target has one sign and
    spans over a factor of a thousand, and ``logarithmic`` then says so.
    """

    r2: float
    logarithmic: bool
    median_relative_error: float

    @classmethod
    def of(cls, actual: np.ndarray, predicted: np.ndarray, kept: np.ndarray) -> "Accuracy":
        nonzero = actual != 0
        error = np.median(np.abs(predicted[nonzero] / actual[nonzero] - 1)) if nonzero.any() else 0
        actual, predicted = actual[kept], predicted[kept]
        logarithmic = bool(0 < 1000 * actual.min() < actual.max() and predicted.min() > 0)
        if logarithmic:
            actual, predicted = np.log(actual), np.log(predicted)
        r2 = 1 - np.mean((predicted - actual) ** 2) / (actual.var() or np.nan)
        return cls(float(r2), logarithmic, float(error))

    def __str__(self) -> str:
        return (
            f"R^2 {self.r2:.4f}{' in the logarithm' * self.logarithmic}, "
            f"median error {round(100 * self.median_relative_error, 4):.3g}%"
        )
