"""Results about units as plain values, for JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from symlift._dimensions.analysis import ASSUMPTION, Analysis
from symlift._dimensions.dimension import Monomial

if TYPE_CHECKING:
    from symlift._units import UnitsRegressor
    from symlift._units.collapse.law import Law
    from symlift._units.formulas.formula import Formula


def analysis_record(analysis: Analysis) -> dict[str, Any]:
    return {
        "dimensions": {name: str(dimension) for name, dimension in analysis.dimensions.items()},
        "target_dimension": analysis.target and str(analysis.target),
        "groups": [_monomial(group) for group in analysis.groups],
        "forms": [_monomial(form) for form in analysis.forms],
        "irrelevant": analysis.irrelevant,
        "missing": analysis.missing and str(analysis.missing),
        "assumption": ASSUMPTION,
        "notes": analysis.notes,
    }


def model_record(model: UnitsRegressor) -> dict[str, Any]:
    law, formulas = model.law_, model.formulas_
    return {
        **analysis_record(model.analysis_),
        "hidden_constants": [
            {
                "name": constant.name,
                "dimension": str(constant.dimension),
                "value": constant.value,
                "convention": _monomial(constant.convention),
                "named": constant.named,
                "evidence": constant.evidence,
                "runners_up": [{"dimension": d, "behind": gap} for d, gap in constant.runners_up],
                "decided": constant.decided,
                "doubts": constant.doubts,
            }
            for constant in model.hidden_constants_
        ],
        "law": law and _law(law),
        "accuracy": asdict(model.accuracy_),
        "formula": str(formulas[0]) if formulas and formulas[0].fits else None,
        "formulas": [*map(_formula, formulas)],
        "design_points": model.n_design_points_,
        "unseen_accuracy": model.unseen_accuracy_ and asdict(model.unseen_accuracy_),
        "sources": {str(label): asdict(each) for label, each in model.source_accuracy_.items()},
    }


def _law(law: Law) -> dict[str, Any]:
    return {
        "formula": str(law),
        "scale": _monomial(law.scale),
        "groups": [_monomial(group) for group in law.groups],
        "coefficients": [leaf.value for leaf in law.expression.parameters]
        if law.expression
        else [],
        "simple": law.simple,
        "accuracy": asdict(law.accuracy),
    }


def _formula(formula: Formula) -> dict[str, Any]:
    """``parameters`` are in SI, and ``estimates`` in the user's units."""
    plain = ["constants", "error", "length", "fits", "systematic", "tied", "decisive", "doubts"]
    plain += ["chi_square", "degrees_of_freedom", "inseparable"]
    correlations = formula.correlations
    return {
        "text": str(formula),
        "latex": formula.latex,
        "template": str(formula.template()),
        "parameters": {
            name: {"value": value, "standard_error": error}
            for name, (value, error) in formula.parameters.items()
        },
        "estimates": {
            name: {"value": e.value, "standard_error": e.error, "unit": str(e.unit)}
            for name, e in formula.estimates.items()
        },
        "correlations": None if correlations is None else correlations.to_numpy(),
        **{key: getattr(formula, key) for key in plain},
    }


def _monomial(monomial: Monomial) -> dict[str, Any]:
    exponents = {name: str(power) for name, power in monomial.powers}
    return {"formula": str(monomial), "exponents": exponents}
