"""Bringing the contents of an older model file up to today's format.

No other code knows what older files held, so to the rest a missing field means damage. A step
edits the state and the arrays in place, and takes one kind of model from one version to the next.
Steps work on plain values, so that they outlive changes to the classes.
"""

from collections.abc import Callable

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
    parameters, (length, scale, mean, offset) = state["params"], state["scales"]
    labels = parameters["species"]
    arrays["codes"] = np.array([list(dict.fromkeys(labels)).index(label) for label in labels])
    particles = {"species": reference("codes"), "closest": reference("closest")}
    kernels = [
        {name: reference(f"{name}.{k}") for name in ("middle", "metric", "centres")}
        | {"detail": None}
        for k in range(state["n_kernels"])
    ]
    state["model"] = {
        "particles": particles | {"anchored": state["anchored"]},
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
