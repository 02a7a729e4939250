"""Running the thing under audit, whatever it is, and reading its answer as numbers."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_clusterer, is_regressor

from symlift._audit.table import InputTable
from symlift._core.data.containers import native
from symlift._core.errors import InputError

if TYPE_CHECKING:
    from symlift._audit.networks import TorchModule

DOUBLE = 2.0**-52  # the machine epsilon of float64
_EPSILON = {"float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}


def kind_of(estimator: Any, has_target: bool) -> str:
    """``"function"``, ``"regressor"``, ``"classifier"``, ``"clusterer"`` or ``"transformer"``."""
    if isinstance(estimator, type):
        raise InputError(f"Audit an instance, such as {estimator.__name__}(), not the class.")
    if not hasattr(estimator, "get_params") and callable(estimator):
        return "function"
    if not hasattr(estimator, "fit") or not hasattr(estimator, "__sklearn_tags__"):
        raise InputError(
            f"A {type(estimator).__name__} cannot be audited. Give a scikit-learn estimator, a "
            "function of the table, or a torch module."
        )
    if is_classifier(estimator) or is_regressor(estimator):
        if not has_target:
            raise InputError(f"{name_of(estimator)} is refitted by the audit, so it needs y.")
        return "classifier" if is_classifier(estimator) else "regressor"
    if has_target and hasattr(estimator, "predict") and not hasattr(estimator, "fit_predict"):
        return "regressor"
    if is_clusterer(estimator) or hasattr(estimator, "fit_predict"):
        return "clusterer"
    if hasattr(estimator, "transform") or hasattr(estimator, "fit_transform"):
        return "transformer"
    raise InputError(
        f"{name_of(estimator)} can neither predict nor transform. Audit a function that fits it "
        "and returns the numbers that you use."
    )


def name_of(estimator: Any) -> str:
    return getattr(estimator, "__name__", type(estimator).__name__)


def knows_units(estimator: Any) -> bool:
    model = getattr(estimator, "__self__", estimator)
    params = model.get_params() if hasattr(model, "get_params") else {}
    return any(name.split("__")[-1] == "units" for name in params)


def seeded(estimator: Any, seed: int) -> Any:
    """A fresh copy of the estimator, in which every ``random_state`` follows from ``seed``."""
    model = clone(estimator)
    seeds = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    return model.set_params(**{name: seed + i for i, name in enumerate(seeds)})


def answer(estimator: Any, kind: str, train: Any, y: Any, test: Any, seed: int) -> Any:
    """What a fresh copy of the estimator, fitted on ``train`` with this seed, says of ``test``."""
    model, verb = seeded(estimator, seed), verb_of(kind)
    if not hasattr(model, verb):  # such as t-SNE and DBSCAN, which describe only what they saw
        return getattr(model, f"fit_{verb}")(train, y)[: len(test)]
    model.fit(train, y)
    return response(model, kind, test)


def verb_of(kind: str) -> str:
    return "transform" if kind == "transformer" else "predict"


def response(model: Any, kind: str, test: Any) -> Any:
    """What a fitted model says of these rows, as numbers."""
    if kind != "classifier":
        return getattr(model, verb_of(kind))(test)
    for score in ("predict_proba", "decision_function"):
        if hasattr(model, score):
            scores = getattr(model, score)(test)
            return np.hstack(scores) if isinstance(scores, list) else scores
    return np.asarray(model.predict(test))[..., None] == model.classes_


def as_matrix(output: Any) -> np.ndarray:
    """Any numeric answer as floats of shape ``(n_rows, n_columns)``."""
    values = np.atleast_1d(np.asarray(native(output)))
    return values.astype(float).reshape(len(values), -1)


class Function:
    """A function or PyTorch module, to be called on rows of the table.

    The first call settles the form in which it takes them: the first of several that it accepts.
    """

    def __init__(self, function: Any, table: InputTable) -> None:
        self.network: TorchModule | None = None
        self._ways: list[Callable[[pd.DataFrame], Any]]
        torch = sys.modules.get("torch")
        if torch and isinstance(function, torch.nn.Module):
            from symlift._audit import networks

            self.network = network = networks.TorchModule(function)
            self._ways = [
                lambda rows: network(table.plain(rows), differentiable=False),
                lambda rows: network(table.plain(rows), differentiable=True),
            ]
        else:
            self._ways = [partial(_through, function, form) for form in table.forms()]

    def __call__(self, rows: pd.DataFrame) -> Any:
        errors = []
        for way in self._ways:
            try:
                output = way(rows)
            except Exception as error:
                errors.append(error)
            else:
                self._ways = [way]
                return output
        raise errors[0]


def _through(function: Any, form: Callable[[pd.DataFrame], Any], rows: pd.DataFrame) -> Any:
    return function(form(rows))


def epsilon(values: Any) -> float:
    """The relative spacing of the numbers in an array or tensor; that of doubles for any other."""
    dtypes = values.dtypes if isinstance(values, pd.DataFrame) else [getattr(values, "dtype", "")]
    names = [str(dtype).rpartition(".")[2].lower() for dtype in dtypes]
    return max((_EPSILON.get(name, DOUBLE) for name in names), default=DOUBLE)
