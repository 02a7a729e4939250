"""A fitted ``UnitsRegressor`` as JSON values and plain arrays, and back."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from symlift._core.archive import Arrays, State, decode, encode
from symlift._core.errors import InputError
from symlift._units.collapse.law import Law
from symlift._units.design.accuracy import Accuracy
from symlift._units.formulas.formula import Formula
from symlift._units.given_model import GivenModel
from symlift._units.gp.fitting import Borrowed
from symlift._units.model import Model


@dataclass(frozen=True)
class StoredResults:
    """What is stored beside a model. The rows that it was found from are not."""

    law: Law | None
    formulas: list[Formula]
    unseen_accuracy: Accuracy | None
    sources: list[tuple[Hashable, Accuracy]]


def check_storable(model: Model | GivenModel) -> None:
    if isinstance(model, Model) and isinstance(model.inner, Borrowed):
        raise InputError(
            "A model with its own `estimator` cannot go into a symlift model file, which holds no "
            "Python objects. Refit with the default estimator, or store this one with pickle or "
            "joblib and load it only where you trust the file."
        )


def export(model: Model | GivenModel, findings: StoredResults) -> tuple[State, Arrays]:
    state, arrays = encode(model)
    return state | encode(findings)[0], arrays


def restore(state: State, arrays: Arrays, given: bool) -> tuple[Model | GivenModel, StoredResults]:
    model = decode(GivenModel, state, arrays) if given else decode(Model, state, arrays)
    findings = decode(StoredResults, state, arrays)
    # Parts whose shapes do not fit together fail here, while the file can still be blamed.
    for formula in findings.formulas:
        str(formula), formula.correlations
    if isinstance(model, GivenModel):
        model.predict(model.references[None, :-1], 0.5, warn=False)
        return model, findings
    if (model.extrapolation is None) != (model.n_design_points is None) or findings.law is None:
        raise ValueError("the law, the range or the number of design points is missing")
    design = model.scaling.design(np.ones((1, len(model.setting.columns.names))))
    model.inner.band(design, 1)
    if beyond := model.extrapolation:
        beyond.predict(model.inner, design, 1 + beyond.support.distance(design.features), 1)
    return model, findings
