"""A fit in words."""

from collections.abc import Hashable, Mapping, Sequence

from symlift._units.collapse.law import Law
from symlift._units.design.accuracy import Accuracy
from symlift._units.laws.formula import Formula
from symlift._units.model import Model

_MOST_SOURCES = 20


def percent(share: float) -> str:
    return f"{round(100 * share, 4):.3g}%"


def formula_cautions(formulas: Sequence[Formula]) -> list[str]:
    """Reasons not to publish the first formula as it stands."""
    if not formulas:
        return []
    if not formulas[0].fits:
        return ["No short formula fits these data. Those listed are only approximations."]
    return [f"The formula may not be the true law: {doubt}" for doubt in formulas[0].doubts]


def describe_fit(model: Model, law: Law, formulas: Sequence[Formula]) -> list[str]:
    lines, others = [], list(formulas)
    if formulas and formulas[0].fits:
        best = others.pop(0)
        lines += [f"Formula, in SI: {best}", f"  Its median held-out error: {percent(best.error)}"]
    lines += formula_cautions(formulas)
    if others:
        lines.append("Other formulas:" if formulas[0].fits else "Approximations, in SI:")
    for other in others:
        lines.append(f"  {other} (median error {percent(other.error)}{', a rival' * other.tied})")
    lines += [f"Law: {law}", f"Left-out error of the law: {law.accuracy}"]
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
