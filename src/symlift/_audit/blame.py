"""Which step of a pipeline breaks a symmetry, and what to do about it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline

from symlift._audit.probes import Probe
from symlift._audit.report import BROKEN
from symlift._audit.subject import name_of
from symlift._audit.trial import Setting, Trial
from symlift._core.errors import InputError

_Test = Callable[[Any], bool]

_SCALE_FIRST = "Put symlift.CovariantScaler before it"
_INVARIANTS = (
    "Give it invariant scalars (lengths and inner products), or use symlift.EquivariantRegressor."
)

# The first entry whose symmetry and pattern match gives the remedy; see `_traits` for the text.
_REMEDIES = [
    (
        "units|rotation|reflection",
        "^CovariantScaler",
        "Give it the units, vectors and tensors of the columns that reach it.",
    ),
    (
        "units",
        "^LinearRegression",
        "Least squares is covariant only while it has one solution, and its solver ignores columns "
        f"that are tiny beside the rest. {_SCALE_FIRST}, and drop redundant columns.",
    ),
    ("units", "PCA|SVD|NMF|Factor", f"It adds variances in different units. {_SCALE_FIRST}."),
    (
        "units",
        "Neighbor|SV[CR]|Kernel|GaussianProcess|RBF|Nystroem|Means|DBSCAN|Cluster|Normalizer|TSNE",
        "Its distance or kernel adds different units, or has a width that is fixed in one unit. "
        f"{_SCALE_FIRST}, and scale the target with TransformedTargetRegressor.",
    ),
    (
        "units",
        "Ridge|Lasso|Lars|ElasticNet|Logistic|SGD|Huber",
        "Its penalty adds weights in different units to a loss in yet another. "
        f"{_SCALE_FIRST}, and scale the target with TransformedTargetRegressor.",
    ),
    (
        "units",
        "",
        "Add or compare only like quantities, and apply nonlinear functions only to pure numbers; "
        "that holds for the terms of a loss too. Scale inputs and targets with "
        "symlift.CovariantScaler, or form groups with symlift.DimensionlessGroups.",
    ),
    (
        "rotation|reflection",
        "^(Standard|MinMax|MaxAbs|Robust)Scaler|QuantileTransformer|PowerTransformer",
        "It treats each component of a vector separately. Use symlift.CovariantScaler, with the "
        "same vectors and tensors, in its place.",
    ),
    (
        "rotation|reflection",
        "non-Euclidean",
        "L1 and L∞ norms single out the axes. Use the Euclidean norm, or one penalty for each "
        "whole vector.",
    ),
    ("rotation|reflection", "Tree|Forest|Boost", f"It splits along the axes. {_INVARIANTS}"),
    (
        "rotation|reflection",
        "",
        "Components may be combined only by inner products, never by a nonlinear function or a "
        f"norm other than the Euclidean. {_INVARIANTS}",
    ),
    (
        "origin",
        "",
        "Use differences of positions, or symlift.EquivariantRegressor with translation_invariant.",
    ),
    (
        "relabelling",
        "",
        "Treat all particles with the same weights and sum over them, or use "
        "symlift.EquivariantRegressor with interchangeable.",
    ),
]


def blame(estimator: Any, setting: Setting, probe: Probe) -> tuple[str, str]:
    """The name of the step at fault, and the remedy."""

    def breaks(part: Any) -> bool:
        with suppress(InputError):  # a step whose output is not numeric cannot be judged
            return Trial(part, setting).judge([probe]).status == BROKEN
        return False

    path, culprit = _culprit("", estimator, breaks)
    remedy = next(
        text
        for symmetries, pattern, text in _REMEDIES
        if re.fullmatch(symmetries, probe.symmetry) and re.search(pattern, _traits(culprit))
    )
    return f"{path} ({name_of(culprit)})" if path else name_of(culprit), remedy


def _culprit(path: str, estimator: Any, breaks: _Test) -> tuple[str, Any]:
    """The innermost part of a broken estimator that is at fault; ``breaks`` tries one in its place.

    In a pipeline, that is the step after the last one whose output is still covariant: damage that
    a later step repairs, as whitening repairs a per-column scaling, is not the cause.
    """
    if isinstance(estimator, Pipeline):
        paths, steps = map(list, zip(*_flattened(path, estimator), strict=True))
        while len(steps) > 1 and breaks(make_pipeline(*steps[:-1])):
            steps.pop()
        *head, last = steps
        return _culprit(paths[len(head)], last, lambda part: breaks(make_pipeline(*head, part)))
    for name, member, test in _members(estimator, breaks):
        if hasattr(member, "fit") and test(member):
            return _culprit(_joined(path, name), member, test)
    return path, estimator


def _members(estimator: Any, breaks: _Test) -> Iterator[tuple[str, Any, _Test]]:
    """What a wrapper or an ensemble passes its inputs to, each with a test of it alone."""
    params = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}

    def alone(name: str, columns: Any, part: Any) -> bool:
        branches = [(name, part, columns)]
        return breaks(clone(estimator).set_params(transformers=branches, remainder="drop"))

    if isinstance(estimator, ColumnTransformer):
        for name, member, columns in estimator.transformers:
            yield name, member, partial(alone, name, columns)
    elif isinstance(estimator, FeatureUnion | VotingRegressor | VotingClassifier):
        for name, member in params.get("transformer_list") or params["estimators"]:
            yield name, member, breaks
    elif type(estimator).__module__.startswith("sklearn."):  # others may transform the inputs first
        yield from ((name, params.get(name), breaks) for name in ("estimator", "regressor"))


def _flattened(path: str, estimator: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps:
            yield from _flattened(_joined(path, name), step)
    elif estimator is not None and not isinstance(estimator, str):
        yield path, estimator


def _joined(path: str, name: str) -> str:
    return f"{path}__{name}" if path else name


def _traits(step: Any) -> str:
    """The step's class name, and whether it is set to use an L1 or L∞ norm."""
    if not hasattr(step, "get_params"):
        return ""
    params, name = step.get_params(deep=False), name_of(step)
    named = {str(params.get(key)) for key in ("metric", "norm", "penalty")}
    rough = (
        named & {"l1", "max", "manhattan", "cityblock", "chebyshev", "elasticnet"}
        or params.get("p", 2) not in (2, None)
        or re.search("Lasso|Lars|ElasticNet", name)
        or (name.startswith("Logistic") and params.get("l1_ratio"))
    )
    return f"{name} non-Euclidean" if rough else name
