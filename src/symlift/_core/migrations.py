"""Bringing the state of an older model file up to date, so that a missing field means damage."""

from typing import Any

# What format 2 added to each kind of model, with the value that a file of format 1 implies.
_ADDED_IN_2: dict[str, dict[str, Any]] = {
    "UnitsRegressor": {
        "n_design_points": None,
        "formulas": [],
        "find_formula": True,
        "sources": [],
        "unseen_accuracy": None,
    },
    "EquivariantRegressor": {"columns": None},
    "EquivariantDynamics": {"columns": None, "noise": 0.0, "outliers": [], "units": [None] * 3},
    "CovariantScaler": {"column_units": None},
}


def upgraded(kind: str, state: dict[str, Any], version: int) -> dict[str, Any]:
    return _ADDED_IN_2.get(kind, {}) | state if version < 2 else state
