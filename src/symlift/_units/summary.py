"""A fit in words, for ``UnitsRegressor.summary`` and for the report."""

from collections.abc import Hashable, Mapping, Sequence

from scipy.stats import chi2

from symlift._units.collapse.law import Law
from symlift._units.design.accuracy import Accuracy
from symlift._units.formulas.formula import Formula
from symlift._units.model import Model

_MOST_SOURCES = 20
_CORRELATED = 0.9  # beyond this, an error is more than twice what it would be alone


def percent(share: float) -> str:
    return f"{round(100 * share, 4):.3g}%"


def formula_cautions(formulas: Sequence[Formula]) -> list[str]:
    """Reasons not to publish the first formula as it stands."""
    if not formulas:
        return []
    first = formulas[0]
    if first.given:
        lead = [] if first.fits else ["The formula does not describe these data."]
        return lead + [f"Before you quote this fit: {doubt}" for doubt in first.doubts]
    if not first.fits:
        return ["No short formula fits these data. Those listed are only approximations."]
    return [f"The formula may not be the true law: {doubt}" for doubt in first.doubts]


def goodness(formula: Formula) -> str:
    """How closely a formula follows the rows."""
    text = f"Its median held-out error is {percent(formula.error)}."
    if formula.chi_square is None or not (spare := formula.degrees_of_freedom):
        return text
    chance = chi2.sf(formula.chi_square, spare)
    text += f" Chi-square is {formula.chi_square:.4g} for {spare} degrees of freedom"
    text += f" (p = {chance:.2g})." if chance > 1e-6 else " (p < 1e-6)."
    return text + " The error bars are larger than the scatter." * bool(chance > 0.997)


def strong_correlations(formula: Formula) -> list[str]:
    if (table := formula.correlations) is None:
        return []
    pairs = ((a, b) for i, a in enumerate(table) for b in table.columns[i + 1 :])
    strong = [(a, b) for a, b in pairs if abs(table.at[a, b]) > _CORRELATED]
    return [f"{a} and {b}: {table.at[a, b]:+.3f}" for a, b in strong[:10]]


def describe_formulas(formulas: Sequence[Formula]) -> list[str]:
    lines, others = [], list(formulas)
    if formulas and (formulas[0].fits or formulas[0].given):
        best = others.pop(0)
        lines += [f"Formula: {best}", f"  {goodness(best)}"]
        if best.given and (pairs := strong_correlations(best)):
            lines.append(f"  Strong correlations: {'; '.join(pairs)}")
    lines += formula_cautions(formulas)
    if others:
        lines.append("Other formulas:" if formulas[0].fits else "Approximations:")
    for other in others:
        lines.append(f"  {other} (median error {percent(other.error)}{', a rival' * other.tied})")
    return lines


def describe_model(model: Model, law: Law) -> list[str]:
    lines = [f"Law: {law}", f"Left-out error of the law: {law.accuracy}"]
    lines.append(f"Left-out error of the model: {model.accuracy}")
    lines += law.cautions(model.accuracy)
    if model.n_design_points:
        lines.append(f"Design points (set-ups, however often repeated): {model.n_design_points}")
    if len(model.outliers):
        lines.append(f"Outliers set aside, and ignored by R^2: {len(model.outliers)}")
    return lines


def describe_sources(unseen: Accuracy | None, each: Mapping[Hashable, Accuracy]) -> list[str]:
    """The accuracy for a new source, and for the sources that are predicted worst."""
    if not unseen:
        return []
    worst = sorted(each, key=lambda label: -each[label].median_relative_error)[:_MOST_SOURCES]
    errors = (f"  {label}: {percent(each[label].median_relative_error)}" for label in worst)
    return [f"Error for a source that was left out: {unseen}", *errors]
