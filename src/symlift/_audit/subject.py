"""Running the thing under audit, whatever it is, and reading its answer as numbers."""

import sys
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.base import clone, is_classifier, is_clusterer, is_regressor

from symlift._core.errors import InputError

_PAIRED_ROWS = 200

Reading = Callable[[np.ndarray], np.ndarray]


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


def answer(estimator: Any, kind: str, train: Any, y: Any, test: Any, seed: int) -> Any:
    """What a fresh copy of the estimator, fitted on ``train`` with this seed, says of ``test``."""
    if kind == "function":
        return _call(estimator, test)
    model = clone(estimator)
    seeds = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    model.set_params(**{name: seed + i for i, name in enumerate(seeds)})
    verb = "transform" if kind == "transformer" else "predict"
    if not hasattr(model, verb):  # such as t-SNE and DBSCAN, which describe only what they saw
        return getattr(model, f"fit_{verb}")(train, y)[: len(test)]
    model.fit(train, y)
    if kind != "classifier":
        return getattr(model, verb)(test)
    for score in ("predict_proba", "decision_function"):
        if hasattr(model, score):
            scores = getattr(model, score)(test)
            return np.hstack(scores) if isinstance(scores, list) else scores
    return np.asarray(model.predict(test))[..., None] == model.classes_


def as_matrix(output: Any) -> np.ndarray:
    """Any numeric answer as floats of shape ``(n_rows, n_columns)``."""
    values = np.atleast_1d(np.asarray(output.toarray() if hasattr(output, "toarray") else output))
    return values.astype(float).reshape(len(values), -1)


def _call(function: Any, table: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch and isinstance(function, torch.nn.Module):
        module = deepcopy(function).eval()
        floats = (t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point())
        like = next(floats, torch.zeros(0, dtype=torch.float64))
        output = module(torch.tensor(pd.DataFrame(table).to_numpy(float)).to(like))
    else:
        output = function(table.copy())
    return output.detach().cpu().numpy() if hasattr(output, "detach") else output


def relative_to(reference: np.ndarray, groups: tuple[tuple[Any, ...], ...]) -> Reading:
    """Outputs as fractions of the spread of ``reference``, which the columns of a group share."""
    variance, square = reference.var(0), (reference**2).mean(0)
    for group in map(list, groups):
        variance[group], square[group] = variance[group].mean(), square[group].mean()
    scale = np.sqrt(np.where(variance > 1e-12 * square, variance, np.where(square > 0, square, 1)))
    return lambda output: output / scale


def up_to_factors(output: np.ndarray) -> np.ndarray:
    """Each column in units of its own size: all that can be asked of one whose unit is unknown."""
    size = np.sqrt((output**2).mean(0))
    return output / np.where(size > 0, size, 1)


def standardised(output: np.ndarray) -> np.ndarray:
    """Each column up to its unit and zero point."""
    spread = output.std(0)
    varies = spread > 1e-9 * np.abs(output).max(0)
    return (output - output.mean(0)) * varies / np.where(varies, spread, 1)


def geometry(output: np.ndarray) -> np.ndarray:
    """The shape of the cloud of rows: its distances, up to one common factor."""
    distances = pdist(output[:_PAIRED_ROWS])
    return distances / (np.sqrt(np.mean(distances**2)) or 1)


def togetherness(labels: np.ndarray) -> np.ndarray:
    """Which pairs of rows share a cluster, whatever the clusters are called."""
    return (pdist(labels[:_PAIRED_ROWS]) == 0).astype(float)
