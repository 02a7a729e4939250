"""A fitted model as JSON values and plain arrays, and back."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, fields, is_dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from symlift._core.archive import Arrays, State
from symlift._core.errors import InputError
from symlift._dimensions.columns import Columns
from symlift._dimensions.dimension import Dimension, Monomial, Unit
from symlift._units.collapse.law import Law, constant, straight_line
from symlift._units.constants.naming import HiddenConstant
from symlift._units.design.accuracy import Accuracy
from symlift._units.design.scaling import Scaling
from symlift._units.gp.boosting import Patch
from symlift._units.gp.extrapolation import Extrapolation
from symlift._units.gp.fitting import Calibration
from symlift._units.gp.process import Process
from symlift._units.gp.support import Support
from symlift._units.gp.surface import Surface
from symlift._units.gp.trend import Trend
from symlift._units.laws.expression import Expression
from symlift._units.laws.formula import Formula
from symlift._units.model import Model, Setting


def check_storable(model: Model) -> Surface:
    if not isinstance(model.inner, Surface):
        raise InputError(
            "A model with its own `estimator` cannot go into a symlift model file, which holds no "
            "Python objects. Refit with the default estimator, or store this one with pickle or "
            "joblib and load it only where you trust the file."
        )
    return model.inner


def export(model: Model, law: Law, formulas: Sequence[Formula]) -> tuple[State, Arrays]:
    surface, setting = check_storable(model), model.setting
    units = zip(setting.columns.names, setting.columns.units, strict=True)
    state = {
        "columns": [[name, _unit(unit)] for name, unit in units],
        "target": [setting.target_name, _unit(setting.target_unit)],
        "known": {name: [value, _dimension(d)] for name, (value, d) in setting.known.items()},
        "hidden": [
            {
                **vars(hidden),
                "dimension": _dimension(hidden.dimension),
                "convention": _monomial(hidden.convention),
                "given": {name: _dimension(d) for name, d in hidden.given.items()},
            }
            for hidden in model.hidden
        ],
        "accuracy": asdict(model.accuracy),
        "law": {
            **vars(law),
            "scale": _monomial(law.scale),
            "groups": [_monomial(group) for group in law.groups],
            "accuracy": asdict(law.accuracy),
            "expression": law.expression and asdict(law.expression),
        },
        "formulas": [asdict(formula) for formula in formulas],
        "n_design_points": model.n_design_points,
    }
    arrays = {"references": model.references, "still": model.still, "outliers": model.outliers}
    parts: list[Any] = [model.scaling, model.calibration, surface, surface.process, surface.patch]
    if model.extrapolation:
        parts += [model.extrapolation, model.extrapolation.support, model.extrapolation.trend]
    for part in parts:
        prefix = _PREFIXES[type(part)]
        arrays |= {prefix + k: np.asarray(v) for k, v in vars(part).items() if not is_dataclass(v)}
    return state, arrays


def restore(state: State, arrays: Arrays) -> tuple[Model, Law, list[Formula]]:
    beyond = None
    if state["n_design_points"] is not None:
        parts = {"support": _read_part(Support, arrays), "trend": _read_part(Trend, arrays)}
        beyond = _read_part(Extrapolation, arrays, **parts)
    elif any(name.startswith(_PREFIXES[Extrapolation]) for name in arrays):
        raise ValueError("the number of design points is missing")
    else:
        arrays = {**_VERSION_1_ARRAYS, **arrays}
    names, units = zip(*state["columns"], strict=True)
    setting = Setting(
        Columns(names, tuple(map(_read_unit, units))),
        state["target"][0],
        _read_unit(state["target"][1]),
        {name: (value, _read_dimension(d)) for name, (value, d) in state["known"].items()},
    )
    hidden = [
        HiddenConstant(
            **entry
            | {
                "dimension": _read_dimension(entry["dimension"]),
                "convention": _read_monomial(entry["convention"]),
                "given": {name: _read_dimension(d) for name, d in entry["given"].items()},
                "runners_up": tuple(map(tuple, entry["runners_up"])),
                "doubts": tuple(entry["doubts"]),
            }
        )
        for entry in state["hidden"]
    ]
    model = Model(
        setting=setting,
        hidden=hidden,
        references=arrays["references"],
        scaling=_read_part(Scaling, arrays),
        inner=_read_part(
            Surface, arrays, process=_read_part(Process, arrays), patch=_read_part(Patch, arrays)
        ),
        calibration=_read_part(Calibration, arrays),
        still=arrays["still"],
        accuracy=Accuracy(**state["accuracy"]),
        outliers=arrays["outliers"],
        extrapolation=beyond,
        n_design_points=state["n_design_points"],
    )
    # Arrays whose shapes do not fit together fail here, while the file can still be blamed.
    design = model.scaling.design(np.ones((1, len(names))))
    model.inner.band(design, 1)
    if beyond:
        beyond.predict(model.inner, design, 1 + beyond.support.distance(design.features), 1)
    return model, _read_law(state["law"]), list(map(_read_formula, state["formulas"]))


def export_sources(unseen: Accuracy | None, each: Mapping[Hashable, Accuracy]) -> State:
    """Labels that JSON cannot hold, such as dates, are kept as text."""
    sources = [
        [label if isinstance(label, str | int | float) else str(label), asdict(accuracy)]
        for label, accuracy in each.items()
    ]
    return {"unseen_accuracy": unseen and asdict(unseen), "sources": sources}


def restore_sources(state: State) -> tuple[Accuracy | None, dict[Hashable, Accuracy]]:
    each = {label: Accuracy(**entry) for label, entry in state["sources"]}
    unseen = state["unseen_accuracy"]
    return unseen and Accuracy(**unseen), each


def _read_law(entry: State) -> Law:
    expression: Expression | None
    if "coefficients" in entry and not entry["coefficients"]:  # format version 1
        expression = None
    elif numbers := entry.get("coefficients"):
        expression = straight_line(*numbers) if entry["groups"] else constant(*numbers)
    else:
        expression = entry["expression"] and _read_expression(entry["expression"])
    scale, groups = _read_monomial(entry["scale"]), tuple(map(_read_monomial, entry["groups"]))
    accuracy = Accuracy(**entry["accuracy"])
    return Law(entry["target"], scale, groups, expression, entry["simple"], accuracy)


def _read_formula(entry: State) -> Formula:
    expression, errors = _read_expression(entry["_expression"]), map(float, entry["_errors"])
    read: State = {"_expression": expression, "_errors": tuple(errors)}
    read["doubts"] = tuple(entry["doubts"])
    return Formula(**entry | read)


def _read_expression(entry: State) -> Expression:
    return Expression(entry["tree"], tuple(map(float, entry["numbers"])))


# With these, a model of format version 1 gives the intervals that it always gave.
_VERSION_1_ARRAYS = {"calibration.n_tuned": np.array(0), "surface.repeatability": np.array(0.0)}
_PREFIXES: dict[type, str] = {
    Scaling: "layout.",
    Calibration: "calibration.",
    Surface: "surface.",
    Process: "process.",
    Patch: "patch.",
    Extrapolation: "extrapolation.",
    Support: "support.",
    Trend: "trend.",
}


def _read_part(kind: type, arrays: Arrays, **given: Any) -> Any:
    stored = {f.name: arrays[_PREFIXES[kind] + f.name] for f in fields(kind) if f.name not in given}
    return kind(**{k: v if v.ndim else v.item() for k, v in stored.items()}, **given)


def _dimension(dimension: Dimension) -> list[tuple[int, int]]:
    return [e.as_integer_ratio() for e in dimension.exponents]


def _read_dimension(pairs: Sequence[Sequence[int]]) -> Dimension:
    return Dimension(tuple(Fraction(a, b) for a, b in pairs))


def _unit(unit: Unit) -> State:
    return {**vars(unit), "dimension": _dimension(unit.dimension)}


def _read_unit(entry: State) -> Unit:
    dimension = _read_dimension(entry["dimension"])
    return Unit(dimension, entry["scale"], entry["offset"], entry["text"], tuple(entry["notes"]))


def _monomial(monomial: Monomial) -> list[tuple[Any, int, int]]:
    return [(name, *power.as_integer_ratio()) for name, power in monomial.powers]


def _read_monomial(triples: Sequence[Sequence[Any]]) -> Monomial:
    return Monomial(tuple((name, Fraction(a, b)) for name, a, b in triples))
