"""Bringing the contents of an older model file up to today's format.

A step edits the state and the arrays in place, and takes one kind of model from one version to the
next. It supplies every field, so that a missing one means damage. What an older file cannot give is
None, and the model's own code allows for that. Steps work on plain values, so that they outlive
changes to the classes.
"""

from collections.abc import Callable
from itertools import count, islice
from typing import Any

import numpy as np

from symlift._core.archive.codec import Arrays, State, reference

FORMAT_VERSION = 3

Step = Callable[[State, Arrays], None]
_STEPS: dict[tuple[str, int], Step] = {}


def migrate(kind: str, version: int, state: State, arrays: Arrays) -> None:
    for old in range(max(version, 1), FORMAT_VERSION):
        if step := _STEPS.get((kind, old)):
            step(state, arrays)


def _from_version(version: int, *kinds: str) -> Callable[[Step], Step]:
    def register(step: Step) -> Step:
        _STEPS.update({(kind, version): step for kind in kinds})
        return step

    return register


@_from_version(1, "SymmetryLift")
def _add_patterns_and_thresholds(state: State, arrays: Arrays) -> None:
    state["verdict"]["thresholds"] = {}
    if "matrix" in arrays:
        arrays["patterns"] = np.linalg.pinv(arrays["matrix"])


@_from_version(1, "UnitsRegressor")
def _add_formulas_and_sources(state: State, arrays: Arrays) -> None:
    state.update(n_design_points=None, formulas=[], find_formula=True)
    state.update(sources=[], unseen_accuracy=None)
    arrays.update({"calibration.n_tuned": np.array(0), "surface.repeatability": np.array(0.0)})
    for accuracy in (state["accuracy"], state["law"]["accuracy"]):
        accuracy.update(dimensionless_r2=None)
    numbers = state["law"].pop("coefficients")
    line = ["+", ["fitted", 0], ["*", ["fitted", 1], ["name", "Pi"]]]
    tree = line if len(numbers) == 2 else line[1]
    state["law"]["expression"] = {"tree": tree, "numbers": numbers} if numbers else None


@_from_version(1, "EquivariantRegressor")
def _add_columns(state: State, arrays: Arrays) -> None:
    state.update(columns=None)


@_from_version(1, "EquivariantDynamics")
def _add_columns_and_noise(state: State, arrays: Arrays) -> None:
    state.update(columns=None, noise=0.0, outliers=[], units=[None] * 3)


@_from_version(1, "CovariantScaler")
def _add_column_units(state: State, arrays: Arrays) -> None:
    state.setdefault("column_units", None)


@_from_version(2, "SymmetryLift")
def _key_set_aside_and_history(state: State, arrays: Arrays) -> None:
    state["parameters"]["domain"] = "lattice"
    state["aside"] = {feature: why for feature, *why in state.pop("set_aside")}
    curves = [name for name in arrays if name.startswith("history.")]
    state["history"] = {name.removeprefix("history."): reference(name) for name in curves}


@_from_version(2, "ChannelMap")
def _key_doubts(state: State, arrays: Arrays) -> None:
    state["alternatives"] = {}
    state["doubts"] = {channel: why for channel, *why in state["doubts"]}


@_from_version(1, "LieAlgebraFinder")
def _add_whitening_and_errors(state: State, arrays: Arrays) -> None:
    spread = arrays.pop("spread")
    arrays.update(colour=np.diag(spread), whiten=np.diag(1 / spread))
    state.update(whitened_error=state["basis_error"], direction_error=np.nan)


@_from_version(2, "LieAlgebraFinder")
def _join_verdict_and_name_arrays(state: State, arrays: Arrays) -> None:
    state["parameters"], verdict, k = state.pop("params"), state["verdict"], len(arrays["whitened"])
    state["whitening"] = {name: reference(name) for name in ("mean", "whiten", "colour")}
    verdict["message"] = " ".join([verdict.pop("sentence"), *verdict.pop("notes")])
    places = {"worst generator kept": k - 1, "best generator not kept": k}
    places = {name: at for name, at in places.items() if 0 <= at < len(arrays["spectrum"])}
    verdict["evidence"] = {name: [arrays["spectrum"][at], np.nan] for name, at in places.items()}
    verdict.update(thresholds=dict.fromkeys(places, state["threshold"]), n_held_out=0)
    for reflection in state["reflections"]:
        reflection.update(
            {key: np.array(reflection[key], float) for key in ("matrix", "translation")}
        )


@_from_version(2, "EquivariantPotential")
def _gather_the_energy_model(state: State, arrays: Arrays) -> None:
    """With no bonds, the kernels keep the descriptor of format 2."""
    parameters, (length, scale, mean, offset) = state.pop("params"), state.pop("scales")
    labels = parameters["species"]
    arrays["codes"] = np.array([list(dict.fromkeys(labels)).index(label) for label in labels])
    particles = {"species": reference("codes"), "closest": reference("closest")}
    kernels = [
        {name: reference(f"{name}.{k}") for name in ("middle", "metric", "centres")}
        | {"detail": None}
        for k in range(state.pop("n_kernels"))
    ]
    state["model"] = {
        "particles": particles | {"anchored": state.pop("anchored")},
        "vectors": reference("vectors"),
        "kernels": kernels,
        "weights": reference("weights"),
        "offset": offset,
        "bonds": None,
        "draws": None,
    }
    state.update(parameters=parameters | {"max_iter": 0}, species=labels, n_iter=0)
    state.update(n_known=len(parameters["known_vectors"] or ()), limit=None, verdict=None)
    state.update(length=length, scale=scale, mean=mean, symmetry={"axes": reference("fixed_axes")})


def _dimension(pairs: list[list[int]]) -> State:
    return {"exponents": [f"{p}/{q}" for p, q in pairs]}


def _monomial(triples: list[list[Any]]) -> State:
    return {"powers": [[name, f"{p}/{q}"] for name, p, q in triples]}


def _tree(node: list[Any], numbers: list[float], names: list[str]) -> list[Any]:
    """A tree of format 2 held its fitted numbers apart, and its exact ones as ratios."""
    match node:
        case ["name", name]:
            return ["variable", 0, name]
        case ["fitted", position]:
            return ["fitted", numbers[position], names[position]]
        case ["ratio", p, q]:
            return ["exact", p / q, ""]
        case ["pi"]:
            return ["exact", np.pi, "pi"]
        case ["+" | "*", part] | ["^", part, ["ratio", 1, 1]]:
            return _tree(part, numbers, names)
    return [node[0], *(_tree(part, numbers, names) for part in node[1:])]


def _formula(formula: State) -> State:
    old, errors = formula.pop("_expression"), formula.pop("_errors")
    taken = repr([old["tree"], formula["target"]])
    names = [*islice((f"a{i}" for i in count(1) if f"'a{i}'" not in taken), len(errors))]
    unit = {"dimension": _dimension([[0, 1]] * 7), "scale": 1, "offset": 0, "text": "", "notes": []}
    estimates = {
        name: {"value": value, "error": error, "unit": unit}
        for name, value, error in zip(names, old["numbers"], errors, strict=True)
    }
    tree = _tree(old["tree"], old["numbers"], names)
    formula.update(tree=tree, estimates=estimates, inseparable=[], decisive={}, readings={})
    return formula | dict.fromkeys(("covariance", "chi_square", "degrees_of_freedom"))


@_from_version(2, "UnitsRegressor")
def _nest_records(state: State, arrays: Arrays) -> None:
    def part(prefix: str) -> State:
        own = {name: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
        return {n.split(".")[1]: reference(n) if a.ndim else a.item() for n, a in own.items()}

    state["inner"] = part("surface") | {"process": part("process"), "patch": part("patch")}
    state.update(scaling=part("layout"), calibration=part("calibration"), extrapolation=None)
    if beyond := part("extrapolation"):
        state["extrapolation"] = beyond | {"support": part("support"), "trend": part("trend")}

    names, units = zip(*state.pop("columns"), strict=True)
    (target, unit), known = state.pop("target"), state.pop("known")
    known = {name: [value, _dimension(d)] for name, (value, d) in known.items()}
    *inputs, unit = (u | {"dimension": _dimension(u["dimension"])} for u in (*units, unit))
    state["setting"] = {"columns": {"names": names, "units": inputs}, "known": known}
    state["setting"].update(target_name=target, target_unit=unit)
    for constant in state["hidden"]:
        constant["dimension"] = _dimension(constant["dimension"])
        constant["convention"] = _monomial(constant["convention"])
        constant["given"] = {name: _dimension(d) for name, d in constant["given"].items()}

    law = state["law"]
    law.update(scale=_monomial(law["scale"]), groups=[*map(_monomial, law["groups"])])
    if old := law["expression"]:
        law["expression"] = _tree(old["tree"], old["numbers"], ["", ""])
    state["formulas"] = [*map(_formula, state["formulas"])]
    options = ("hidden_constants", "signed", "random_state", "find_formula")
    unset = ("units", "target_units", "constants", "estimator", "formula", "per_source", "verbose")
    state["parameters"] = {name: state.pop(name) for name in options} | dict.fromkeys(unset)
    state["feature_names"] = state["feature_names"] or None


@_from_version(2, "EquivariantRegressor", "EquivariantDynamics")
def _add_no_verdict(state: State, arrays: Arrays) -> None:
    state["verdict"] = None
