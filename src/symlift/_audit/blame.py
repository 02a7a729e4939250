"""Which step of a pipeline, or which submodule of a network, breaks a symmetry."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline

from symlift._audit.probes import Probe
from symlift._audit.readings import Batch
from symlift._audit.remedies import remedy
from symlift._audit.report import BROKEN
from symlift._audit.subject import name_of
from symlift._audit.trial import TOLERANCE, Trial
from symlift._core.errors import InputError

_TRACED_ROWS = 31  # a prime, which no other axis of an activation is likely to match

_Test = Callable[[Any], bool]

_MIRRORED = {"vector": "pseudovector", "scalar": "pseudoscalar"}
_MIRRORED |= {odd: even for even, odd in _MIRRORED.items()}


def blame(trial: Trial, probe: Probe) -> tuple[str, str]:
    """The name of the step at fault, and the remedy."""
    estimator, setting = trial.estimator, trial.setting

    def breaks(part: Any) -> bool:
        with suppress(InputError):  # a step whose output is not numeric cannot be judged
            return Trial(part, setting).judge([probe]).status == BROKEN
        return False

    if advice := _other_parity(trial, probe):
        return name_of(estimator), advice
    path, culprit = _submodule(trial, probe) if trial.function else _culprit("", estimator, breaks)
    step = f"{path} ({name_of(culprit)})" if path else name_of(culprit)
    return step, remedy(probe.symmetry, culprit)


def _other_parity(trial: Trial, probe: Probe) -> str | None:
    """Advice for a function whose value has the opposite parity to the one declared."""
    output = trial.setting.output
    if not trial.function or probe.symmetry != "reflection" or output.kind not in _MIRRORED:
        return None
    other = replace(output, kind=_MIRRORED[output.kind])
    mirrors = [each for each in trial.setting.probes if each.symmetry == "reflection"]
    if Trial(trial.estimator, replace(trial.setting, output=other)).judge(mirrors).status == BROKEN:
        return None
    return (
        f"In a mirror, the output behaves as a {other.kind} and not as a {output.kind}. If that is "
        f"meant, declare output={other.kind!r}."
    )


def _submodule(trial: Trial, probe: Probe) -> tuple[str, Any]:
    """The first submodule that loses the symmetry, or else the model as a whole."""
    if not (function := trial.function) or not (network := function.network):
        return "", trial.estimator
    rows = trial.setting.table.frame.iloc[trial.setting.order[:_TRACED_ROWS]]
    encoding = trial.setting.encoding
    changed = probe.make(encoding).apply(rows)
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
