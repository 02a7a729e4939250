"""Repeated runs of one estimator on one table, in its own encoding and in others."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from symlift._audit import subject
from symlift._audit.declarations import output_encoding
from symlift._audit.encoding import Encoding
from symlift._audit.noise import REPEATS, distances, scatter, systematic
from symlift._audit.probes import Probe
from symlift._audit.report import BROKEN, HOLDS, WITHIN_NOISE
from symlift._core.errors import InputError, MissingExtraError

_MOST_TEST_ROWS = 500
# Many estimators work in single precision inside, whatever they are given.
_SINGLE, _DOUBLE = 3e-7, 1e-13


@dataclass(frozen=True)
class Setting:
    """The data and declarations of an audit. ``order`` is a shuffle of the rows."""

    X: pd.DataFrame
    y: Any
    as_array: bool
    encoding: Encoding
    output: str
    target_units: Any
    tolerance: float
    order: np.ndarray
    seed: int


@dataclass(frozen=True)
class Outcome:
    status: str
    size: float
    noise: float
    probe: Probe


class Trial:
    """Runs are numbered. Each number has its own seed and, but for 0, its own rounding errors."""

    def __init__(self, estimator: Any, setting: Setting) -> None:
        self.estimator, self.setting = estimator, setting
        self.kind = subject.kind_of(estimator, setting.y is not None)
        self.rounding = _SINGLE
        self.targets: Encoding | None = None
        self._runs: dict[tuple[Probe | None, int], np.ndarray] = {}
        self._rows: Any = slice(None)
        reference = self.run(None, 0)
        if not (usable := np.isfinite(reference).all(1)).any():
            raise InputError(
                f"{subject.name_of(estimator)} gives no finite output on the data as they are, so "
                "there is nothing to compare."
            )
        if not usable.all():
            self._rows = usable
        if self.kind in ("regressor", "function"):
            self.targets = output_encoding(
                setting.output, setting.target_units, reference.shape[1], setting.encoding.dim
            )

    def judge(self, probes: list[Probe]) -> Outcome:
        """The verdict on one symmetry, from the change that disturbs the output most."""
        ranked = sorted(probes, key=self._paired, reverse=True)
        outcomes = []
        for probe in ranked[:2]:
            outcomes.append(self._examine(probe))
            if outcomes[-1].status == BROKEN:
                return outcomes[-1]
        return outcomes[0]

    def run(self, probe: Probe | None, number: int) -> np.ndarray:
        """The output under a change, carried back to the original encoding."""
        if (probe, number) not in self._runs:
            self._runs[probe, number] = self._execute(probe, number)
        return self._runs[probe, number]

    def _examine(self, probe: Probe) -> Outcome:
        """An output that can be read in several ways is broken only if it is in all of them."""
        outcomes = []
        for read in sorted(self._readings(probe), key=lambda read: self._gap(probe, read)):
            outcomes.append(self._compare(probe, read))
            if outcomes[-1].status != BROKEN:
                return outcomes[-1]
        return outcomes[0]

    def _compare(self, probe: Probe, read: subject.Reading) -> Outcome:
        if (gap := self._gap(probe, read)) <= self.setting.tolerance:
            return Outcome(HOLDS, gap, 0.0, probe)
        before = [self._read(read, None, number) for number in range(REPEATS)]
        noise = scatter(distances(before))
        if gap > 20 * noise:
            return Outcome(BROKEN, gap, noise, probe)
        if gap < noise / 2:
            return Outcome(WITHIN_NOISE, gap, noise, probe)
        after = [self._read(read, probe, REPEATS + number) for number in range(REPEATS)]
        size, significant = systematic(before, after)
        broken = significant and size > max(noise / 2, self.setting.tolerance)
        return Outcome(BROKEN if broken else WITHIN_NOISE, size, noise, probe)

    def _paired(self, probe: Probe) -> float:
        return min(self._gap(probe, read) for read in self._readings(probe))

    def _gap(self, probe: Probe, read: subject.Reading) -> float:
        """The difference that the change makes when the seed is the same."""
        return float(distances([self._read(read, None, 0), self._read(read, probe, 0)])[0, 1])

    def _read(self, read: subject.Reading, probe: Probe | None, number: int) -> np.ndarray:
        output = self.run(probe, number)
        if len(output) != len(self.run(None, 0)) or not np.isfinite(output[self._rows]).all():
            return np.full(1, np.nan)
        return read(output[self._rows])

    def _readings(self, probe: Probe) -> list[subject.Reading]:
        """What must stay the same. A transformer's columns may rescale, or turn together."""
        if self.kind == "clusterer":
            return [subject.togetherness]
        if self.kind == "transformer":
            return [subject.geometry, subject.standardised]
        reference = self.run(None, 0)[self._rows]
        if self.targets is None:
            return [subject.relative_to(reference, (tuple(range(reference.shape[1])),))]
        if self.kind == "regressor":
            reference = subject.as_matrix(self.setting.y)
        elif self.setting.target_units is None and probe.symmetry == "units":
            return [subject.up_to_factors]
        return [subject.relative_to(reference, self.targets.vectors + self.targets.tensors)]

    def _execute(self, probe: Probe | None, number: int) -> np.ndarray:
        setting = self.setting
        X, y = self._tables(probe, number)
        test, train = np.split(setting.order, [min(len(X) // 4, _MOST_TEST_ROWS)])
        # Rows keep their order, which an estimator with its own folds or a time series may rely on.
        test, train = np.arange(len(X)) if self.kind == "function" else test, np.sort(train)
        tables = [
            X.iloc[rows].to_numpy() if setting.as_array else X.iloc[rows] for rows in (train, test)
        ]
        y = None if y is None or self.kind == "function" else getattr(y, "iloc", y)[train]
        try:
            with warnings.catch_warnings():
                if probe or number:  # the first run has said all that the estimator has to say
                    warnings.simplefilter("ignore")
                seed = setting.seed + 100 * number
                raw = subject.answer(self.estimator, self.kind, tables[0], y, tables[1], seed)
                output = subject.as_matrix(raw)
        except MissingExtraError:
            raise
        except Exception as error:
            raise InputError(self._failure(probe, error)) from error
        if self.kind == "function" and not self._runs and getattr(raw, "dtype", "") == np.float64:
            self.rounding = _DOUBLE
        if probe and self.targets and output.shape[1] == len(self.targets.columns):
            return probe.make(self.targets).inverse().apply(output)
        return output

    def _tables(self, probe: Probe | None, number: int) -> tuple[pd.DataFrame, Any]:
        X, y, encoding = self.setting.X, self.setting.y, self.setting.encoding
        values = subject.as_matrix(y) if self.kind == "regressor" else np.zeros((len(X), 0))
        if number:
            # One factor for each column keeps equal values equal, as a change of encoding does.
            rng = np.random.default_rng([self.setting.seed, number])
            X = X.copy()
            for column in _movable(encoding):
                X[column] = X[column].astype(float) * rng.normal(1, self.rounding)
            values = values * rng.normal(1, self.rounding, values.shape[1])
        if probe:
            X = probe.make(encoding).apply(X)
        if self.kind != "regressor":
            return X, y
        if probe and self.targets:
            values = probe.make(self.targets).apply(values)
        return X, values.reshape(np.shape(y))

    def _failure(self, probe: Probe | None, error: Exception) -> str:
        what = f"{subject.name_of(self.estimator)} raised {type(error).__name__}"
        if probe is None:
            return f"{what} on the data as they are, so it cannot be audited: {error}"
        return (
            f"{what} when {probe.description}, though it ran on the data as they are: {error}\n"
            f"Something in it assumes this one encoding. Mend that, or leave {probe.symmetry!r} "
            "out of the symmetries to check."
        )


def _movable(encoding: Encoding) -> list[Any]:
    """The columns that some change multiplies. Pure scalars may be codes, and must stay exact."""
    parts = {column for group in encoding.vectors + encoding.tensors for column in group}
    return [c for c, u in encoding.units.items() if c in parts or not u.dimension.is_dimensionless]
