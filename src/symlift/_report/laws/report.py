"""The HTML report of a fitted ``UnitsRegressor``."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from symlift._dimensions.analysis import ASSUMPTION
from symlift._report.laws.axes import DOTS, MOST_DOTS, dress
from symlift._report.laws.collapse import plot_collapse
from symlift._report.laws.fit import plot_formula
from symlift._report.page import render
from symlift._report.style import ALARM
from symlift._units import UnitsRegressor
from symlift._units.collapse.law import Law
from symlift._units.formulas.formula import Formula, equations
from symlift._units.formulas.printing import MATHML
from symlift._units.gp.surface import spaced
from symlift._units.summary import formula_cautions, goodness, percent


def law_report(
    model: UnitsRegressor, X: pd.DataFrame, y: pd.Series, sigma: Any, source: Any, file: str
) -> str:
    """A page on the model and the rows that it was fitted to, which came from ``file``."""
    formulas, law = model.formulas_, model.law_
    best = formulas[0] if formulas and (formulas[0].fits or formulas[0].given) else None
    return render(
        "law.html",
        file=file,
        n_rows=len(y),
        model=model,
        target=model._model.setting.target_name,
        law=law,
        best=best,
        formulas=formulas,
        cautions=formula_cautions(formulas),
        law_cautions=law.cautions(model.accuracy_) if law else [],
        equation=_equation,
        goodness=goodness,
        percent=percent,
        analysis=model.analysis_,
        assumption=ASSUMPTION,
        fit=formulas and plot_formula(model, X, y, sigma, source=source),
        collapse=law and plot_collapse(model, X, y),
        residuals=law and _residuals(model, law, X, y),
    )


def _equation(formula: Formula) -> Markup:
    """The style escapes every name and unit."""
    return Markup(f'<math displaystyle="true">{equations(formula, MATHML)[0]}</math>')


def _residuals(model: UnitsRegressor, law: Law, X: pd.DataFrame, y: pd.Series) -> Figure:
    """Those of the flexible model, against the group that varies most."""
    shown, unit = spaced(len(y), MOST_DOTS), model.target_units_
    X, y, stray = X.iloc[shown], y.iloc[shown], np.isin(shown, model.outliers_)
    measured = unit.to_si(y.to_numpy())
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of outliers' range
        fitted = unit.to_si(model.predict(X))
    x, across = fitted, f"fitted {law.target} [{unit.dimension}]"
    if law.groups:
        group = model.collapse(X, y).iloc[:, 0]
        x, across = group.to_numpy(), str(group.name)
    relative = (measured > 0).all() or (measured < 0).all()
    up = "measured / fitted − 1 [%]" if relative else f"measured − fitted [{unit.dimension}]"
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = dress(figure.subplots(), x, np.zeros(1), across, up)
    with np.errstate(all="ignore"):
        errors = 100 * (measured / fitted - 1) if relative else measured - fitted
    axes.axhline(0, color="0.4", linewidth=0.8)
    axes.scatter(x[~stray], errors[~stray], **DOTS)
    if stray.any():  # drawn at the edge, so that they do not flatten the rest
        edge = 1.2 * np.nanmax(np.abs(errors[~stray]))
        axes.plot(x[stray], errors[stray].clip(-edge, edge), "x", color=ALARM, label="set aside")
        axes.legend(frameon=False)
    return figure
