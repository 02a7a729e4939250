"""Figures and the HTML report of a fitted ``UnitsRegressor``."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from symlift._dimensions.analysis import ASSUMPTION
from symlift._dimensions.columns import target_to_si
from symlift._report.page import literal, render
from symlift._units import UnitsRegressor
from symlift._units.gp.surface import spaced

_MOST_POINTS = 5000
_INK, _ACCENT = "#1f5fa8", "#b42318"


def plot_collapse(model: UnitsRegressor, X: Any, y: Any) -> Figure:
    """The data in the terms of ``model.law_``. If the law holds, they fall on one curve.

    With two groups, colour shows the second. With none, the target is drawn against its scale.
    """
    law, frame = model.law_, model.collapse(X, y)
    shown = spaced(len(frame), _MOST_POINTS)
    x, height = frame.iloc[shown, 0].to_numpy(), frame.iloc[shown, -1].to_numpy()
    labels = [frame.columns[0], frame.columns[-1]]
    if not law.groups:
        target = target_to_si(
            y, law.target, model.target_units_, read_header=model.target_units is None
        )[shown]
        with np.errstate(divide="ignore", invalid="ignore"):
            x, height = target / height, target
        labels = [f"{name} [{model.target_units_.dimension}]" for name in (law.scale, law.target)]
    figure, axes = _scatter_axes(x, height, *labels)
    if len(law.groups) == 2:
        second = frame.iloc[shown, 1].to_numpy()
        norm = LogNorm() if _spans_decades(second) else None
        dots = axes.scatter(x, height, s=14, c=second, norm=norm)
        figure.colorbar(dots, label=_label(frame.columns[1]))
    else:
        axes.scatter(x, height, s=14, color=_INK, alpha=0.6, linewidths=0)
    if law.coefficients:
        intercept, slope = law.coefficients if law.groups else (0, *law.coefficients)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # the data set the view
        along = np.sort(x[np.isfinite(x)])
        axes.plot(along, intercept + slope * along, color=_ACCENT, linewidth=1, label="the law")
        axes.legend(frameon=False)
    return figure


def units_report(model: UnitsRegressor, X: Any, y: Any, source: str) -> str:
    """The page for a model and the rows that it was fitted to."""
    return render(
        "units.html",
        source=source,
        n_rows=len(y),
        model=model,
        law=model.law_,
        analysis=model.analysis_,
        assumption=ASSUMPTION,
        collapse=plot_collapse(model, X, y),
        agreement=_agreement(model, X, y),
    )


def _agreement(model: UnitsRegressor, X: pd.DataFrame, y: pd.Series) -> Figure:
    shown = spaced(len(y), _MOST_POINTS)
    measured, predicted = y.to_numpy()[shown], model.predict(X.iloc[shown])
    name = f"{model.law_.target} [{model.target_units_}]"
    figure, axes = _scatter_axes(predicted, measured, f"fitted {name}", f"measured {name}")
    stray = np.isin(shown, model.outliers_)
    axes.scatter(predicted[~stray], measured[~stray], s=14, color=_INK, alpha=0.6, linewidths=0)
    if stray.any():
        axes.plot(predicted[stray], measured[stray], "x", color=_ACCENT, label="set aside")
        axes.legend(frameon=False)
    axes.plot(np.sort(predicted), np.sort(predicted), color="0.4", linewidth=0.8)
    return figure


def _scatter_axes(x: np.ndarray, y: np.ndarray, across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 4.8), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=_label(across), ylabel=_label(up))
    axes.set(xscale="log" if _spans_decades(x) else "linear")
    axes.set(yscale="log" if _spans_decades(y) else "linear")
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _spans_decades(values: np.ndarray) -> bool:
    values = values[np.isfinite(values)]
    return bool(values.size and 0 < 100 * values.min() < values.max())


def _label(text: str) -> str:
    return literal(textwrap.fill(text, 50, max_lines=3))
