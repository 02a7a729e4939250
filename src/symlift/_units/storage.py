"""A fitted model as JSON values and plain arrays, and back."""

from collections.abc import Sequence
from dataclasses import asdict, fields, is_dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from symlift._core.archive import Arrays, State
from symlift._core.errors import InputError
from symlift._dimensions.columns import Columns
from symlift._dimensions.dimension import Dimension, Monomial, Unit
from symlift._units.accuracy import Accuracy
from symlift._units.constants.naming import HiddenConstant
from symlift._units.gp.patch import Patch
from symlift._units.gp.process import Process
from symlift._units.gp.surface import Surface
from symlift._units.inner import Calibration
from symlift._units.laws.law import Law
from symlift._units.model import Model, Setting
from symlift._units.scaling import Scaling


def check_storable(model: Model) -> Surface:
    if not isinstance(model.inner, Surface):
        raise InputError(
            "A model with its own `estimator` cannot go into a symlift model file, which holds no "
            "Python objects. Refit with the default estimator, or store this one with pickle or "
            "joblib and load it only where you trust the file."
        )
    return model.inner


def export(model: Model, law: Law) -> tuple[State, Arrays]:
    surface, setting = check_storable(model), model.setting
    units = zip(setting.columns.names, setting.columns.units, strict=True)
    state = {
        "columns": [[name, _unit(unit)] for name, unit in units],
        "target": [setting.target_name, _unit(setting.target_unit)],
        "known": {name: [value, _dimension(d)] for name, (value, d) in setting.known.items()},
        "hidden": [
            {
                **vars(constant),
                "dimension": _dimension(constant.dimension),
                "convention": _monomial(constant.convention),
                "given": {name: _dimension(d) for name, d in constant.given.items()},
            }
            for constant in model.hidden
        ],
        "accuracy": asdict(model.accuracy),
        "law": {
            **vars(law),
            "scale": _monomial(law.scale),
            "groups": [_monomial(group) for group in law.groups],
            "accuracy": asdict(law.accuracy),
        },
    }
    arrays = {"references": model.references, "still": model.still, "outliers": model.outliers}
    for part in (model.scaling, model.calibration, surface, surface.process, surface.patch):
        prefix = _PREFIXES[type(part)]
        arrays |= {prefix + k: np.asarray(v) for k, v in vars(part).items() if not is_dataclass(v)}
    return state, arrays


def restore(state: State, arrays: Arrays) -> tuple[Model, Law]:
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
    )
    law = state["law"] | {
        "scale": _read_monomial(state["law"]["scale"]),
        "groups": tuple(map(_read_monomial, state["law"]["groups"])),
        "coefficients": tuple(state["law"]["coefficients"]),
        "accuracy": Accuracy(**state["law"]["accuracy"]),
    }
    # Arrays whose shapes do not fit together fail here, while the file can still be blamed.
    model.inner.band(model.scaling.design(np.ones((1, len(names)))), 1)
    return model, Law(**law)


_PREFIXES: dict[type, str] = {
    Scaling: "layout.",
    Calibration: "calibration.",
    Surface: "surface.",
    Process: "process.",
    Patch: "patch.",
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
