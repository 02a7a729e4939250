"""Figures and the HTML report of a fitted ``UnitsRegressor``."""

import re
import textwrap
import warnings
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from symlift._core.containers import native
from symlift._dimensions.analysis import ASSUMPTION
from symlift._dimensions.columns import target_to_si
from symlift._dimensions.dimension import symbol
from symlift._report.page import literal, render
from symlift._units import UnitsRegressor
from symlift._units.curves import collapse_curves
from symlift._units.gp.surface import spaced
from symlift._units.laws.expression import for_print
from symlift._units.laws.formula import Formula
from symlift._units.summary import formula_cautions, percent

_MOST_POINTS = 5000
_INK, _ACCENT = "#1f5fa8", "#b42318"
_DOTS: dict[str, Any] = {"s": 14, "color": _INK, "alpha": 0.6, "linewidths": 0}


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
    shown = spaced(len(frame), _MOST_POINTS)
    frame = frame.iloc[shown]
    x, height = frame.iloc[:, 0].to_numpy(), frame.iloc[:, -1].to_numpy()
    labels = [frame.columns[0], frame.columns[-1]]
    if not law.groups:
        undeclared = model.target_units is None
        target = target_to_si(native(y), law.target, model.target_units_, read_header=undeclared)
        with np.errstate(divide="ignore", invalid="ignore"):
            x, height = target[shown] / height, target[shown]
        labels = [f"{name} [{model.target_units_.dimension}]" for name in (law.scale, law.target)]
    figure = Figure(figsize=(7, 4.8), layout="constrained")
    axes = _dress(figure.subplots(), x, height, *labels)
    if not law.groups:  # so that the law is a straight line
        axes.set_xscale(axes.get_yscale())
    if len(law.groups) == 2:
        second = frame.iloc[:, 1].to_numpy()
        norm = LogNorm() if _spans_decades(second) else None
        dots = axes.scatter(x, height, s=14, c=second, norm=norm)
        figure.colorbar(dots, label=_label(frame.columns[1]))
    else:
        dots = axes.scatter(x, height, **_DOTS)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # the data set the view

    for curve in collapse_curves(frame if law.groups else pd.DataFrame({"x": x, "y": height})):
        colour = _INK if curve.level is None else dots.to_rgba(np.array([curve.level]))[0]
        axes.fill_between(curve.across, *curve.band.T, color=colour, alpha=0.15, linewidth=0)
        axes.plot(curve.across, curve.middle, color=colour, linewidth=1)
    if law.expression:
        along = np.sort(x[np.isfinite(x)])
        values = law.expression.evaluate({"Pi": along}) * (1 if law.groups else along)
        axes.plot(along, values, "--", color=_ACCENT, linewidth=1, label="the law")
        axes.legend(frameon=False)
    return figure


def units_report(model: UnitsRegressor, X: pd.DataFrame, y: pd.Series, source: str) -> str:
    """The page for a model and the rows that it was fitted to, in their declared units."""
    formulas = model.formulas_
    return render(
        "units.html",
        source=source,
        n_rows=len(y),
        model=model,
        law=model.law_,
        formulas=[(formula, _mathml(formula)) for formula in formulas],
        fits=bool(formulas and formulas[0].fits),
        cautions=[*formula_cautions(formulas), *model.law_.cautions(model.accuracy_)],
        percent=percent,
        analysis=model.analysis_,
        assumption=ASSUMPTION,
        collapse=plot_collapse(model, X, y),
        residuals=_residuals(model, X, y),
    )


def _mathml(formula: Formula) -> Markup:
    """The equation for a browser. SymPy does not escape names, so it only sees stand-ins."""
    import sympy

    names: dict[str, str] = {}

    def stand_in(name: str) -> str:
        return names.setdefault(name, f"Q{len(names):03d}q")

    right = sympy.mathml(for_print(formula.template(stand_in)), printer="presentation")
    text = f"<mi>{stand_in(formula.target)}</mi><mo>=</mo>{right}"
    shown = {key: f"<mi>{escape(symbol(name))}</mi>" for name, key in names.items()}
    text = re.sub(r"<mi>(Q\d+q)</mi>", lambda match: shown[match[1]], text)
    text = text.replace("<mo>&InvisibleTimes;</mo>", '<mspace width="0.2em"></mspace>')
    # Without a mathematical font a root sign does not grow, and seems to cover only a numerator.
    if re.search(r"<msqrt>(?:(?!</msqrt>).)*<mfrac>", text):
        text = text.replace("<msqrt>", "<msup><mrow><mo>(</mo>")
        text = text.replace("</msqrt>", "<mo>)</mo></mrow><mn>1/2</mn></msup>")
    return Markup(f'<math displaystyle="true">{text}</math>')


def _residuals(model: UnitsRegressor, X: pd.DataFrame, y: pd.Series) -> Figure:
    """Those of the model and of the first formula, against the group that varies most."""
    shown, unit, law = spaced(len(y), _MOST_POINTS), model.target_units_, model.law_
    X, y, stray = X.iloc[shown], y.iloc[shown], np.isin(shown, model.outliers_)
    measured = unit.to_si(y.to_numpy())
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of outliers' range
        fitted = {"model": unit.to_si(model.predict(X))}
    for formula in model.formulas_[:1]:
        columns = {str(name): u.to_si(X[name].to_numpy()) for name, u in model.units_.items()}
        fitted["formula" if formula.fits else "approximation"] = formula.evaluate(columns)
    x, across = fitted["model"], f"fitted {law.target} [{unit.dimension}]"
    if law.groups:
        group = model.collapse(X, y).iloc[:, 0]
        x, across = group.to_numpy(), str(group.name)
    relative = (measured > 0).all() or (measured < 0).all()
    up = "measured / fitted − 1 [%]" if relative else f"measured − fitted [{unit.dimension}]"
    figure = Figure(figsize=(4.6 * len(fitted), 3.6), layout="constrained")
    panels = figure.subplots(1, len(fitted), sharey=True, squeeze=False)[0]
    for axes, (title, values) in zip(panels, fitted.items(), strict=True):
        with np.errstate(all="ignore"):
            errors = 100 * (measured / values - 1) if relative else measured - values
        _dress(axes, x, np.zeros(1), across, up if axes is panels[0] else "")
        axes.set_title(f"The {title}", fontsize=10)
        axes.axhline(0, color="0.4", linewidth=0.8)
        axes.scatter(x[~stray], errors[~stray], **_DOTS)
        if stray.any():  # drawn at the edge, so that they do not flatten the rest
            edge = 1.2 * np.nanmax(np.abs(errors[~stray]))
            marks = errors[stray].clip(-edge, edge)
            axes.plot(x[stray], marks, "x", color=_ACCENT, label="set aside")
            axes.legend(frameon=False)
    return figure


def _dress(axes: Axes, x: np.ndarray, y: np.ndarray, across: str, up: str) -> Axes:
    axes.set(xlabel=_label(across), ylabel=_label(up))
    axes.set(xscale="log" if _spans_decades(x) else "linear")
    axes.set(yscale="log" if _spans_decades(y) else "linear")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _spans_decades(values: np.ndarray) -> bool:
    values = values[np.isfinite(values)]
    return bool(values.size and 0 < 30 * values.min() < values.max())


def _label(text: str) -> str:
    return literal(textwrap.fill(text, 50, max_lines=3))
