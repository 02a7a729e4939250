"""The figure of a data collapse, with smooth curves through it and their bands."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from symlift._report.laws.axes import CURVE_POINTS, DOTS, MOST_DOTS, dress, label, spans_decades
from symlift._report.style import ALARM, INK
from symlift._units.design.checks import FEWEST_ROWS
from symlift._units.gp.surface import spaced
from symlift._units.regressor import UnitsRegressor

_MOST_CURVES = 8  # that can be told apart by colour


def plot_collapse(model: UnitsRegressor, X: Any, y: Any) -> Figure:
    """Draw the data in the terms of ``model.law_``. If the law holds, they fall on one curve.

    The group that varies most runs across, and the curve has a band for 95% of new measurements.
    With two groups, colour shows the second. With none, the target is drawn against its scale.

    Parameters
    ----------
    model : UnitsRegressor
        A fitted model.
    X, y
        The rows to draw, as for ``fit``.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import symlift
    >>> side, area = [[1], [2], [3], [4]], [1, 4, 9, 16]
    >>> model = symlift.UnitsRegressor("m", "m^2").fit(side, area)
    >>> symlift.plots.collapse(model, side, area).axes[0].get_xlabel()
    'x0^2 [m^2]'
    """
    law, frame = model.law_, model.collapse(X, y)
    assert law
    shown = spaced(len(frame), MOST_DOTS)
    frame = frame.iloc[shown]
    x, height = frame.iloc[:, 0].to_numpy(), frame.iloc[:, -1].to_numpy()
    labels = [frame.columns[0], frame.columns[-1]]
    if not law.groups:
        target = model._target(model._model.setting, y)
        with np.errstate(divide="ignore", invalid="ignore"):
            x, height = target[shown] / height, target[shown]
        labels = [f"{name} [{model.target_units_.dimension}]" for name in (law.scale, law.target)]
    figure = Figure(figsize=(7, 4.8), layout="constrained")
    axes = dress(figure.subplots(), x, height, *labels)
    if not law.groups:  # so that the law is a straight line
        axes.set_xscale(axes.get_yscale())
    if len(law.groups) == 2:
        second = frame.iloc[:, 1].to_numpy()
        norm = LogNorm() if spans_decades(second) else None
        dots = axes.scatter(x, height, s=14, c=second, norm=norm)
        figure.colorbar(dots, label=label(frame.columns[1]))
    else:
        dots = axes.scatter(x, height, **DOTS)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # the data set the view

    for curve in _curves(frame if law.groups else pd.DataFrame({"x": x, "y": height})):
        colour = INK if curve.level is None else dots.to_rgba(np.array([curve.level]))[0]
        axes.fill_between(curve.across, *curve.band.T, color=colour, alpha=0.15, linewidth=0)
        axes.plot(curve.across, curve.middle, color=colour, linewidth=1)
    if law.expression:
        along = np.sort(x[np.isfinite(x)])
        values = law.expression.evaluate({"Pi": along}) * (1 if law.groups else along)
        axes.plot(along, values, "--", color=ALARM, linewidth=1, label="the law")
        axes.legend(frameon=False)
    return figure


@dataclass(frozen=True)
class _Curve:
    """The scaled target along the first group, with the second held at ``level``."""

    level: float | None
    across: np.ndarray
    middle: np.ndarray
    band: np.ndarray  # (points, 2): holds 95% of new measurements


def _curves(collapse: pd.DataFrame) -> list[_Curve]:
    """One curve, or with two groups one for each of a few values of the second."""
    table = collapse.to_numpy()
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < FEWEST_ROWS or not table[:, -1].any():
        return []
    model = UnitsRegressor("-", "-", find_formula=False).fit(table[:, :-1], table[:, -1])
    low, high = table[:, 0].min(), table[:, 0].max()
    across = (np.geomspace if low * high > 0 else np.linspace)(low, high, CURVE_POINTS)
    curves = []
    for level in _levels(table[:, 1]) if table.shape[1] == 3 else [None]:
        X = across[:, None] if level is None else np.column_stack([across, 0 * across + level])
        if (seen := model.in_range(X)).any():
            middle, band = np.full(CURVE_POINTS, np.nan), np.full((CURVE_POINTS, 2), np.nan)
            middle[seen], band[seen] = model.predict(X[seen]), model.predict_interval(X[seen])
            curves.append(_Curve(level, across, middle, band))
    return curves


def _levels(values: np.ndarray) -> list[float]:
    """The group's settings if it has only a few, and otherwise three quantiles."""
    settings = np.unique([float(f"{value:.5g}") for value in values])
    chosen = settings if len(settings) <= _MOST_CURVES else np.quantile(values, [0.1, 0.5, 0.9])
    return [float(level) for level in chosen]
