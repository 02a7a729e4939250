"""Smooth curves through a data collapse, with their bands."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from symlift._units.design.checks import FEWEST_ROWS
from symlift._units.regressor import UnitsRegressor

_MOST_CURVES = 8
_POINTS = 200


@dataclass(frozen=True)
class Curve:
    """The scaled target along the first group, with the second held at ``level``."""

    level: float | None
    across: np.ndarray
    middle: np.ndarray
    band: np.ndarray  # (points, 2): holds 95% of new measurements


def collapse_curves(collapse: pd.DataFrame) -> list[Curve]:
    """One curve, or with two groups one for each of a few values of the second."""
    table = collapse.to_numpy()
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < FEWEST_ROWS or not table[:, -1].any():
        return []
    model = UnitsRegressor("-", "-").fit(table[:, :-1], table[:, -1])
    low, high = table[:, 0].min(), table[:, 0].max()
    across = (np.geomspace if low * high > 0 else np.linspace)(low, high, _POINTS)
    curves = []
    for level in _levels(table[:, 1]) if table.shape[1] == 3 else [None]:
        X = across[:, None] if level is None else np.column_stack([across, 0 * across + level])
        if (seen := model.in_range(X)).any():
            middle, band = np.full(_POINTS, np.nan), np.full((_POINTS, 2), np.nan)
            middle[seen], band[seen] = model.predict(X[seen]), model.predict_interval(X[seen])
            curves.append(Curve(level, across, middle, band))
    return curves


def _levels(values: np.ndarray) -> list[float]:
    """The group's settings if it has only a few, and otherwise three quantiles."""
    settings = np.unique([float(f"{value:.5g}") for value in values])
    chosen = settings if len(settings) <= _MOST_CURVES else np.quantile(values, [0.1, 0.5, 0.9])
    return [float(level) for level in chosen]
