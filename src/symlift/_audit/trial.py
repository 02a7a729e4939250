"""Repeated runs of one estimator on one table, in its own encoding and in others."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from symlift._audit import comparison, subject
from symlift._audit.comparison import REPEATS, beyond_rounding, distances, scatter, systematic
from symlift._audit.declarations import Output, output_encoding
from symlift._audit.encoding import Change, Encoding, numbers, with_columns
from symlift._audit.probes import GroupMove, Perturbation
from symlift._audit.report import BROKEN, HOLDS, WITHIN_NOISE
from symlift._audit.table import InputTable
from symlift._core.errors import InputError, MissingExtraError

TOLERANCE = 1e-4  # the default stopping rule of scikit-learn's solvers

_MOST_TEST_ROWS = 500  # an RMS difference is then known to 3%
# Many estimators work in single precision inside, whatever they are given.
_SINGLE, _DOUBLE = 3e-7, 1e-13


@dataclass(frozen=True)
class Conditions:
    """The data and declarations of an audit. ``order`` is a shuffle of the rows."""

    table: InputTable
    y: Any
    encoding: Encoding
    output: Output
    tolerance: float | None
    probes: list[Perturbation]
    order: np.ndarray
    seed: int

    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that an estimator is fitted on, and those on which it is compared."""
        test, train = np.split(self.order, [min(len(self.order) // 4, _MOST_TEST_ROWS)])
        # Rows keep their order, which an estimator with its own folds or a time series may rely on.
        return np.sort(train), test


@dataclass(frozen=True)
class Comparison:
    status: str
    size: float
    noise: float
    probe: Perturbation


class Experiment:
    """Runs are numbered. Each number has its own seed and, but for 0, its own rounding errors."""

    def __init__(self, estimator: Any, setting: Conditions) -> None:
        self.estimator, self.setting = estimator, setting
        self.kind = subject.kind_of(estimator, setting.y is not None)
        self.function = (
            subject.Function(estimator, setting.table) if self.kind == "function" else None
        )
        self.targets: Encoding | None = None
        self.epsilon = subject.DOUBLE
        """The precision of the coarsest numbers that a function is seen to work in."""
        self.shape: tuple[int, ...] = ()
        """The shape of the output, as the model gave it."""
        self._rounding = _SINGLE
        self._runs: dict[tuple[Perturbation | None, int], np.ndarray] = {}
        self._answers: dict[tuple[Perturbation | None, int], np.ndarray] = {}
        self._changes: dict[tuple[Perturbation, bool], Change | GroupMove] = {}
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
            n_particles = len(setting.encoding.particles) if setting.output.per_particle else 0
            self.targets = output_encoding(
                setting.output, reference.shape[1], setting.encoding.dim, n_particles
            )
        self.tolerance = self._tolerance() if setting.tolerance is None else setting.tolerance

    def _tolerance(self) -> float:
        """Rounding is relative to an output's size, which may be far more than its spread."""
        if self.targets is None or self.epsilon == subject.DOUBLE:
            return TOLERANCE
        reference = self.run(None, 0)[self._rows]
        read = comparison.relative_to(reference, self.targets.vectors + self.targets.tensors)
        return max(TOLERANCE, self.epsilon * float(np.sqrt((read(reference) ** 2).mean())))

    def declaring(self, output: Output) -> "Experiment":
        """The same with the output declared otherwise. A function is not asked the same twice."""
        other = Experiment(self.estimator, replace(self.setting, output=output))
        if self.function:
            other._answers = self._answers
        return other

    def judge(self, probes: list[Perturbation]) -> Comparison:
        """The verdict on one symmetry, from the change that disturbs the output most."""
        ranked = sorted(probes, key=self._paired, reverse=True)
        outcomes = []
        for probe in ranked[:2]:
            outcomes.append(self._examine(probe))
            if outcomes[-1].status == BROKEN:
                return outcomes[-1]
        return outcomes[0]

    def keeps(self, probes: list[Perturbation]) -> bool:
        """Whether no change breaks anything. An estimator, whose fits are costly, gets one seed."""
        if self.function:
            return self.judge(probes).status != BROKEN
        return all(self._paired(probe) <= self.tolerance for probe in probes)

    def run(self, probe: Perturbation | None, number: int) -> np.ndarray:
        """The output under a change, carried back to the original encoding."""
        key = probe, number
        if key not in self._runs:
            if key not in self._answers:
                self._answers[key] = self._execute(probe, number)
            output = self._answers[key]
            if probe and self.targets and output.shape[1] == len(self.targets.columns):
                output = self._change(probe, self.targets).inverse().apply(output)
            self._runs[key] = output
        return self._runs[key]

    def _examine(self, probe: Perturbation) -> Comparison:
        """An output that can be read in several ways is broken only if it is in all of them."""
        outcomes = []
        for read in sorted(self._readings(probe), key=lambda read: self._gap(probe, read)):
            outcomes.append(self._compare(probe, read))
            if outcomes[-1].status != BROKEN:
                return outcomes[-1]
        return outcomes[0]

    def _compare(self, probe: Perturbation, read: comparison.Reading) -> Comparison:
        if (gap := self._gap(probe, read)) <= self.tolerance:
            return Comparison(HOLDS, gap, 0.0, probe)
        before = [self._read(read, None, number) for number in range(REPEATS)]
        noise = scatter(distances(before))
        if self.epsilon > subject.DOUBLE and self._is_repeatable():
            after = [self._read(read, probe, REPEATS + number) for number in range(REPEATS)]
            size, noise = beyond_rounding(before, after)
            broken = size > max(noise, self.tolerance)
            return Comparison(BROKEN if broken else WITHIN_NOISE, gap, noise, probe)
        if gap > 20 * noise:
            return Comparison(BROKEN, gap, noise, probe)
        if gap < noise / 2:
            return Comparison(WITHIN_NOISE, gap, noise, probe)
        after = [self._read(read, probe, REPEATS + number) for number in range(REPEATS)]
        size, significant = systematic(before, after)
        broken = significant and size > max(noise / 2, self.tolerance)
        return Comparison(BROKEN if broken else WITHIN_NOISE, size, noise, probe)

    def _is_repeatable(self) -> bool:
        """Whether the model draws no random numbers, so that all its noise is rounding."""
        return np.array_equal(self.run(None, 0), self._execute(None, 0), equal_nan=True)

    def _paired(self, probe: Perturbation) -> float:
        return min(self._gap(probe, read) for read in self._readings(probe))

    def _gap(self, probe: Perturbation, read: comparison.Reading) -> float:
        """The difference that the change makes when the seed is the same."""
        return float(distances([self._read(read, None, 0), self._read(read, probe, 0)])[0, 1])

    def _read(
        self, read: comparison.Reading, probe: Perturbation | None, number: int
    ) -> np.ndarray:
        output = self.run(probe, number)
        if len(output) != len(self.run(None, 0)) or not np.isfinite(output[self._rows]).all():
            return np.full(1, np.nan)
        return read(output[self._rows])

    def _readings(self, probe: Perturbation) -> list[comparison.Reading]:
        """What must stay the same. A transformer's columns may rescale, or turn together."""
        if self.kind == "clusterer":
            return [comparison.togetherness]
        if self.kind == "transformer":
            return [comparison.geometry, comparison.standardised]
        reference = self.run(None, 0)[self._rows]
        if self.targets is None:
            return [comparison.relative_to(reference, (tuple(range(reference.shape[1])),))]
        if self.kind == "regressor":
            reference = subject.as_matrix(self.setting.y)
        elif self.setting.output.units is None and probe.symmetry == "units":
            return [comparison.up_to_factors]
        return [comparison.relative_to(reference, self.targets.vectors + self.targets.tensors)]

    def _execute(self, probe: Perturbation | None, number: int) -> np.ndarray:
        setting = self.setting
        X, y = self._tables(probe, number)
        try:
            with warnings.catch_warnings():
                if probe or self._runs:  # the first run has said all that the estimator has to say
                    warnings.simplefilter("ignore")
                raw = self.function(X) if self.function else self._refit(X, y, number)
        except MissingExtraError:
            raise
        except Exception as error:
            raise InputError(self._failure(probe, error)) from error
        raw = setting.output.pick(raw)
        try:
            output = subject.as_matrix(raw)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"{subject.name_of(self.estimator)} gives an output that is no array of numbers "
                f"({error}). If it has several parts, list them, as in output=['scalar', 'vector']."
            ) from error
        if not self._runs:
            self._inspect(raw)
        if self.function and len(output) == len(X) * max(len(setting.encoding.particles), 1):
            output = output.reshape(len(X), -1)  # graph networks give one row to each particle
        return output

    def _change(self, probe: Perturbation, end: Encoding) -> Change | GroupMove:
        """The change for the inputs' encoding or for the output's, which is made once."""
        if (key := (probe, end is self.targets)) not in self._changes:
            self._changes[key] = probe.make(end)
        return self._changes[key]

    def _refit(self, X: pd.DataFrame, y: Any, number: int) -> Any:
        setting = self.setting
        train, test = setting.split()
        fitted, tested = (setting.table.plain(X.iloc[rows]) for rows in (train, test))
        y = None if y is None else getattr(y, "iloc", y)[train]
        return subject.answer(
            self.estimator, self.kind, fitted, y, tested, setting.seed + 100 * number
        )

    def _inspect(self, raw: Any) -> None:
        """Read the shape and the precision from the first output."""
        self.shape = tuple(getattr(raw, "shape", ()))
        if not self.function:
            return
        network = self.function.network
        inside = network.epsilon if network else subject.epsilon(self.setting.table.original)
        self.epsilon = max(subject.epsilon(raw), inside)
        if self.epsilon > subject.DOUBLE:
            self._rounding = max(_SINGLE, self.epsilon / 2)
        elif str(getattr(raw, "dtype", "")).endswith("float64"):
            self._rounding = _DOUBLE

    def _tables(self, probe: Perturbation | None, number: int) -> tuple[pd.DataFrame, Any]:
        X, y, encoding = self.setting.table.frame, self.setting.y, self.setting.encoding
        values = subject.as_matrix(y) if self.kind == "regressor" else np.zeros((len(X), 0))
        if number:
            # One factor for each column keeps equal values equal, as a change of encoding does.
            rng = np.random.default_rng([self.setting.seed, number])
            movable = _movable(encoding)
            factors = rng.normal(1, self._rounding, len(movable))
            X = with_columns(X, movable, numbers(X, movable) * factors)
            values = values * rng.normal(1, self._rounding, values.shape[1])
        if probe:
            X = self._change(probe, encoding).apply(X)
        if self.kind != "regressor":
            return X, y
        if probe and self.targets:
            values = self._change(probe, self.targets).apply(values)
        return X, values.reshape(np.shape(y))

    def _failure(self, probe: Perturbation | None, error: Exception) -> str:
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
