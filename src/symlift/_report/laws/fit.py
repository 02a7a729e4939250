"""The figure of a formula: the data with their bars, the curve with its band, and the residuals."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import t as student

from symlift._core.errors import InputError
from symlift._dimensions.dimension import Unit
from symlift._report.laws.axes import CURVE_POINTS, MOST_DOTS, dress, label
from symlift._report.style import ALARM, GREY, INK
from symlift._units import UnitsRegressor
from symlift._units.formulas.formula import Formula
from symlift._units.formulas.measurements import column_symbol
from symlift._units.gp.surface import spaced
from symlift._units.sources import source_labels


def plot_formula(
    model: UnitsRegressor, X: Any, y: Any, sigma: Any = None, *, source: Any = None
) -> Figure:
    """Draw the data and the first of ``model.formulas_``, with the residuals below.

    A formula of one column is drawn along it, with a band of 95% confidence. Its rivals are drawn
    too, out to where they part from it. For more columns, the data stand against the formula.

    Parameters
    ----------
    model : UnitsRegressor
        A fitted model.
    X, y, sigma, source
        The rows to draw, as for ``fit``.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import symlift
    >>> x, force = {"x": [1, 2, 3, 4]}, [2.1, 3.9, 6.0, 8.1]
    >>> model = symlift.UnitsRegressor("cm", "N", formula="k*x").fit(x, force, sigma=0.1)
    >>> symlift.plots.formula(model, x, force, sigma=0.1).axes[1].get_xlabel()
    'x [cm]'
    """
    if not model.formulas_:
        raise InputError("The model has no formula to draw. Fit it with find_formula=True.")
    (formula, *others), unit = model.formulas_, model.target_units_
    table, bars = model._rows_as_fitted(X, y, sigma)
    labels = pd.Series(None, range(len(table)), object)
    if source is not None and model._per_source():
        labels[:] = source_labels(source, len(table))
    shown = spaced(len(table), MOST_DOTS)
    units = {column_symbol(name): unit for name, unit in model.units_.items()}
    columns, measured = dict(zip(units, table[shown].T, strict=False)), table[shown, -1]
    bars, labels = None if bars is None else bars[shown], labels.iloc[shown]
    series = {name: (labels == name).to_numpy() for name in labels.dropna().unique()}
    series = series or {None: np.ones(len(shown), bool)}
    fitted = np.empty(len(shown))
    for name, rows in series.items():
        fitted[rows] = formula.evaluate({k: v[rows] for k, v in columns.items()}, name)

    used = {name for f in [formula, *(f for f in others if f.tied)] for name in f.tree.variables}
    varying = [name for name in units if name in used and np.ptp(columns[name])]
    along = varying[0] if len(varying) == 1 else None
    x = units[along].from_si(columns[along]) if along else unit.from_si(fitted)
    across = (
        _title(along, units[along]) if along else _title(f"{formula.target} by the formula", unit)
    )
    errors, up = _residuals(measured, fitted, bars, unit)
    figure = Figure(figsize=(7.5, 5.6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2.6, 1])
    dress(top, x, unit.from_si(measured), "", _title(formula.target, unit))
    dress(bottom, x, np.zeros(1), across, up).axhline(0, color=GREY, linewidth=0.8)
    stray = np.isin(shown, model.outliers_) & (np.abs(errors) > 5 * np.nanmedian(np.abs(errors)))
    for k, (name, rows) in enumerate(series.items()):
        colour = INK if name is None else f"C{k}"
        dots: dict[str, Any] = {"fmt": "o", "markersize": 3.5, "elinewidth": 0.8, "color": colour}
        spread = None if bars is None else bars[rows] / unit.scale
        title = None if name is None else label(str(name))
        top.errorbar(x[rows], unit.from_si(measured[rows]), spread, label=title, **dots)
        bottom.errorbar(x[rows & ~stray], errors[rows & ~stray], **dots)
        if along:
            _curves(top, model.formulas_, name, columns, along, units[along], unit, colour)
    if not along:
        top.plot(ends := [np.nanmin(x), np.nanmax(x)], ends, color=ALARM, linewidth=1)
    if stray.any():  # drawn at the edge, so that they do not flatten the rest
        edge = 1.2 * np.nanmax(np.abs(errors[~stray]))
        bottom.plot(x[stray], errors[stray].clip(-edge, edge), "x", color=ALARM, label="set aside")
    for axes in (top, bottom):
        if 0 < len(axes.get_legend_handles_labels()[1]) <= 10:
            axes.legend(frameon=False)
    return figure


def _title(name: str, unit: Unit) -> str:
    return name if unit.dimension.is_dimensionless and unit.scale == 1 else f"{name} [{unit}]"


def _residuals(
    measured: np.ndarray, fitted: np.ndarray, bars: np.ndarray | None, unit: Unit
) -> tuple[np.ndarray, str]:
    """In error bars, or as percentages if those are more even than plain differences."""
    errors = measured - fitted
    if bars is not None:
        return errors / bars, "residual / error bar"
    if (fitted > 0).all() and np.std(errors / fitted) * np.exp(
        np.log(fitted).mean()
    ) < 0.8 * errors.std():
        return 100 * errors / fitted, "residual [%]"
    return errors / unit.scale, _title("residual", unit)


def _curves(
    axes: Axes,
    formulas: list[Formula],
    source: Hashable,
    columns: dict[str, np.ndarray],
    along: str,
    x_unit: Unit,
    y_unit: Unit,
    colour: str,
) -> None:
    best, rivals = formulas[0], [formula for formula in formulas if formula.tied]
    ends = [*columns[along], *(rival.decisive[along] for rival in rivals)]
    space = np.geomspace if axes.get_xscale() == "log" and min(ends) > 0 else np.linspace
    values = {name: column[0] for name, column in columns.items()}
    values[along] = space(min(ends), max(ends), CURVE_POINTS)
    x, middle = (
        x_unit.from_si(values[along]),
        best.evaluate(values, source) + np.zeros(CURVE_POINTS),
    )
    axes.plot(
        x,
        y_unit.from_si(middle),
        color=colour,
        linewidth=1,
        label="the formula" if rivals else None,
    )
    for k, rival in enumerate(rivals):
        heights = y_unit.from_si(rival.evaluate(values)) + np.zeros(CURVE_POINTS)
        axes.plot(x, heights, ("--", ":")[k % 2], color=ALARM, linewidth=1, label=f"rival {k + 1}")
    if best.covariance is not None:
        spare = best.degrees_of_freedom if best.chi_square is None else np.inf
        width = student.ppf(0.975, spare) * best.standard_error(values, source)
        axes.fill_between(
            x,
            *y_unit.from_si(middle + np.outer([-1, 1], width)),
            color=colour,
            alpha=0.2,
            linewidth=0,
        )
