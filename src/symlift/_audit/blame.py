"""Why a symmetry is broken: the declaration, step or submodule at fault, and the remedy."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline

from symlift._audit.comparison import Batch
from symlift._audit.probes import GroupMove, Perturbation, unit_probes
from symlift._audit.report import BROKEN
from symlift._audit.subject import knows_units, name_of
from symlift._audit.trial import TOLERANCE, Experiment
from symlift._core.errors import InputError
from symlift._dimensions.dimension import Unit

_TRACED_ROWS = 31  # a prime, which no other axis of an activation is likely to match

_Test = Callable[[Any], bool]

_MIRRORED = {"vector": "pseudovector", "scalar": "pseudoscalar"}
_MIRRORED |= {odd: even for even, odd in _MIRRORED.items()}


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
    (
        "rotation|reflection",
        r"^(Layer|Batch|Group|Instance|RMS)Norm(\dd)?$",
        "It shifts or scales the components of a vector separately. Normalise the lengths of "
        "vectors instead, and multiply each whole vector by one number.",
    ),
    (
        "rotation|reflection",
        r"^(Linear|Conv\dd)$",
        "A bias on a vector is a fixed direction, and so are weights that mix its components. Mix "
        "only whole vectors, along the axis of channels, with bias=False.",
    ),
    (
        "rotation|reflection",
        "LU$|^(Tanh|Sigmoid|Softplus|Mish)$",
        "It acts on each component separately. Apply it to invariant scalars, and multiply the "
        "vectors by the result.",
    ),
    ("rotation|reflection", "Tree|Forest|Boost", f"It splits along the axes. {_INVARIANTS}"),
    (
        "rotation|reflection",
        "",
        "Components may be combined only by inner products, never by a nonlinear function or a "
        f"norm other than the Euclidean. {_INVARIANTS}",
    ),
    (
        "group",
        "",
        "Wrap it in symlift.Symmetrized with this group, or give it symlift.InvariantFeatures.",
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


def blame(trial: Experiment, probe: Perturbation) -> tuple[str, str]:
    """The name of the step at fault, and the remedy."""
    estimator, setting = trial.estimator, trial.setting

    def breaks(part: Any) -> bool:
        with suppress(InputError):  # a step whose output is not numeric cannot be judged
            return Experiment(part, setting).judge([probe]).status == BROKEN
        return False

    for cause in (_other_parity, _other_order, _offset):
        if advice := cause(trial, probe):
            return name_of(estimator), advice
    path, culprit = _submodule(trial, probe) if trial.function else _culprit("", estimator, breaks)
    step = f"{path} ({name_of(culprit)})" if path else name_of(culprit)
    return step, _remedy(probe.symmetry, culprit)


def _other_parity(trial: Experiment, probe: Perturbation) -> str | None:
    """Advice for a function whose value has the opposite parity to the one declared."""
    output = trial.setting.output
    if not trial.function or probe.symmetry != "reflection" or output.kind not in _MIRRORED:
        return None
    other = replace(output, kind=_MIRRORED[output.kind])
    mirrors = [each for each in trial.setting.probes if each.symmetry == "reflection"]
    if trial.declaring(other).judge(mirrors).status == BROKEN:
        return None
    return (
        f"In a mirror, the output behaves as a {other.kind} and not as a {output.kind}. If that is "
        f"meant, declare output={other.kind!r}."
    )


def _other_order(trial: Experiment, probe: Perturbation) -> str | None:
    """Advice for an output whose components are sound, but listed in another order."""
    setting, targets = trial.setting, trial.targets
    if probe.symmetry not in ("rotation", "reflection") or not (targets and targets.vectors):
        return None
    tried = [probe, *(each for each in setting.probes if each.symmetry == "rotation")]
    for order, words in _orders(len(targets.vectors), targets.dim):
        output = replace(setting.output, order=tuple(order.ravel().tolist()))
        if trial.declaring(output).keeps(tried):
            return (
                f"The output is equivariant, but its components come in the order {words}. List "
                "those of each vector together, in the order of the inputs' components."
            )
    return None


def _orders(n_vectors: int, dim: int) -> Iterator[tuple[np.ndarray, str]]:
    """Other layouts of an output: the columns of each vector, and the layout in words."""
    columns, axes = np.arange(n_vectors * dim), "xyz"
    if n_vectors > 1:
        yield columns.reshape(dim, -1).T, "of the axes: every vector's first, then every second"
    for order in list(permutations(range(dim)))[1:] if dim <= len(axes) else ():
        yield columns.reshape(-1, dim)[:, np.argsort(order)], ", ".join(axes[i] for i in order)


def _offset(trial: Experiment, probe: Perturbation) -> str | None:
    """Advice for a model that is covariant only on a scale that starts at absolute zero."""
    setting, targets = trial.setting, trial.targets.units if trial.targets else {}
    units = setting.encoding.units
    scales = [f"{column!r} is in {unit}" for column, unit in units.items() if unit.offset]
    scales += [f"the output is in {unit}" for unit in targets.values() if unit.offset]
    if probe.symmetry != "units" or not scales:
        return None
    flat = {column: Unit(unit.dimension, unit.scale) for column, unit in units.items()}
    encoding, output = setting.encoding.convert(flat).target, setting.output
    if output.units is not None:
        in_order = (targets[j] for j in range(len(targets)))
        output = replace(output, units=[Unit(unit.dimension, unit.scale) for unit in in_order])
    fitted = output.units if output.units and not trial.function else []
    tried = unit_probes(encoding, setting.table.frame, fitted, knows_units(trial.estimator))
    setting = replace(setting, encoding=encoding, output=output)
    if not Experiment(trial.estimator, setting).keeps(tried):
        return None
    return (
        f"It ignores an offset: {scales[0]}, whose zero is not absolute zero. Convert to kelvin or "
        "fit an intercept. If the values are differences, declare 'delta_degC' or 'delta_degF'."
    )


def _submodule(trial: Experiment, probe: Perturbation) -> tuple[str, Any]:
    """The first submodule that loses the symmetry, or else the model as a whole."""
    if not (function := trial.function) or not (network := function.network):
        return "", trial.estimator
    rows = trial.setting.table.frame.iloc[trial.setting.order[:_TRACED_ROWS]]
    encoding = trial.setting.encoding
    move = probe.make(encoding)
    if isinstance(move, GroupMove) and not np.allclose(move.matrix.T, move.inverse().matrix):
        return "", trial.estimator  # activations are compared by their inner products
    changed = move.apply(rows)
    batch = Batch(len(rows), len(encoding.particles), encoding.dim, probe.symmetry)
    runs = partial(function, rows), partial(function, changed)
    tolerance = max(TOLERANCE, 3 * trial.epsilon)
    with suppress(Exception):  # a module may insist on its batch size; the verdict stands anyway
        if culprit := network.first_break(runs, batch, tolerance):
            return culprit
    return "", trial.estimator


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


def _remedy(symmetry: str, step: Any) -> str:
    return next(
        text
        for symmetries, pattern, text in _REMEDIES
        if re.fullmatch(symmetries, symmetry) and re.search(pattern, _traits(step))
    )


def _traits(step: Any) -> str:
    """The step's class name, and whether it is set to use an L1 or L∞ norm."""
    if not hasattr(step, "get_params"):
        return type(step).__name__
    params, name = step.get_params(deep=False), name_of(step)
    named = {str(params.get(key)) for key in ("metric", "norm", "penalty")}
    rough = (
        named & {"l1", "max", "manhattan", "cityblock", "chebyshev", "elasticnet"}
        or params.get("p", 2) not in (2, None)
        or re.search("Lasso|Lars|ElasticNet", name)
        or (name.startswith("Logistic") and params.get("l1_ratio"))
    )
    return f"{name} non-Euclidean" if rough else name
