"""A fitted covariant model on SI numbers, and what it predicts."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symlift._dimensions.columns import Columns
from symlift._dimensions.dimension import Unit
from symlift._units.collapse.law import Law, find_law
from symlift._units.collapse.parity import find_parities
from symlift._units.collapse.symbols import Symbols
from symlift._units.constants.naming import Constants, HiddenConstant
from symlift._units.design.accuracy import Accuracy
from symlift._units.design.checks import check_defined
from symlift._units.design.scaling import Design, Scaling, snap
from symlift._units.gp.extrapolation import Extrapolation
from symlift._units.gp.fitting import Borrowed, Calibration
from symlift._units.gp.selection import retuned
from symlift._units.gp.surface import Surface

SAMPLE = 400  # rows on which settings and the law are chosen, at a cost that grows as their cube


@dataclass(frozen=True)
class Setting:
    """What the user declared."""

    columns: Columns
    target_name: str
    target_unit: Unit
    known: Constants


@dataclass(frozen=True)
class Model:
    setting: Setting
    hidden: Sequence[HiddenConstant]
    references: np.ndarray  # the typical SI value of each column, and then of the target
    scaling: Scaling
    inner: Surface | Borrowed
    calibration: Calibration
    still: np.ndarray  # (k, d + 1): combinations of the features and 1 that were zero in training
    accuracy: Accuracy
    outliers: np.ndarray
    extrapolation: Extrapolation | None  # None in a file of format version 1
    n_design_points: int | None

    @property
    def constants(self) -> Constants:
        return {**self.setting.known, **{c.name: (c.value, c.dimension) for c in self.hidden}}

    @property
    def symbols(self) -> Symbols:
        dimensions = self.setting.columns.dimensions
        return Symbols(dimensions, self.references[:-1], self.constants, self.scaling)

    def predict(
        self, values: np.ndarray, level: float | None = None, *, warn: bool = True
    ) -> np.ndarray:
        """The target in SI, ``(n,)``, or with a ``level`` its interval, ``(n, 2)``."""
        relative = values / self.references[:-1]
        design = self.scaling.design(relative)
        check_defined(design, self.scaling, relative, self.setting.columns.names)
        rows = design.informative  # the scale of the others is zero, and so is their target
        result = np.zeros((len(rows), 1 if level is None else 2))
        if rows.any():
            design = design.rows(rows)
            distance, unstilled = self._distance(design), self._unstilled(design)
            if warn:
                _warn(unstilled, distance > 0, np.flatnonzero(rows), len(rows))
            found = self._relative(design, distance, level)
            result[rows] = np.sort(found.T * self.references[-1], axis=1)
            if level is not None:
                result[np.flatnonzero(rows)[unstilled]] = -np.inf, np.inf
        return result[:, 0] if level is None else result

    def in_range(self, values: np.ndarray) -> np.ndarray:
        design = self.scaling.design(values / self.references[:-1])
        covered, rows = design.defined, design.informative
        design = design.rows(rows)
        covered[rows] = (self._distance(design) == 0) & ~self._unstilled(design)
        return covered

    def _relative(self, design: Design, distance: np.ndarray, level: float | None) -> np.ndarray:
        multiple = 0.0 if level is None else max(self.calibration.multiple(level), 1e-300)
        if self.extrapolation:
            return self.extrapolation.predict(self.inner, design, distance, multiple)
        return self.inner.band(design, multiple) if multiple else self.inner.predict(design)[None]

    def _distance(self, design: Design) -> np.ndarray:
        if not self.extrapolation:
            return np.zeros(len(design.features))
        return self.extrapolation.support.distance(design.features)

    def _unstilled(self, design: Design) -> np.ndarray:
        """The rows in which a group that never varied in training has another value."""
        return (np.abs(design.features @ self.still[:, :-1].T + self.still[:, -1]) > 1e-3).any(1)

    def law(self, sample: np.ndarray, sigma: np.ndarray | None = None) -> Law:
        """``sample`` holds SI rows, with the target last, and ``sigma`` their error bars."""
        name, dimension = self.setting.target_name, self.setting.target_unit.dimension
        relative = snap(sample[:SAMPLE] / self.references)
        inputs, target = relative[:, :-1], relative[:, -1]
        parities = find_parities(self.inner.predict, self.scaling, inputs, target)
        assert self.extrapolation
        sizes = self.extrapolation.trend.sizes(self.scaling.design(inputs))
        bars, reference = self._relative_bars(sigma, SAMPLE), self.references[-1]
        return find_law(
            self.symbols, inputs, target, parities, name, dimension, reference, sizes, bars
        )

    def description_length(self, sample: np.ndarray, sigma: np.ndarray | None = None) -> float:
        """The nats in which the Gaussian process writes the targets of these SI rows."""
        relative = snap(sample / self.references)
        design = self.scaling.design(relative[:, :-1], relative[:, -1], self._relative_bars(sigma))
        score = retuned(self.inner.process, design).score
        return float(len(sample) * np.log(np.abs(self.references[-1])) - score)

    def _relative_bars(
        self, sigma: np.ndarray | None, most: int | None = None
    ) -> np.ndarray | None:
        return None if sigma is None else snap(sigma[:most] / abs(self.references[-1]))


def _warn(unstilled: np.ndarray, beyond: np.ndarray, positions: np.ndarray, n_rows: int) -> None:
    if unstilled.any():
        warnings.warn(
            "A dimensionless group that never varied in training has another value here. "
            "Its effect is unknown, so the intervals of those rows are infinite.",
            stacklevel=5,
        )
    if beyond.any():
        warnings.warn(
            f"{beyond.sum()} of {n_rows} rows lie beyond the dimensionless groups of the training "
            f"data, first row {positions[beyond][0]} (counting from 0). Their predictions lean on "
            "the simplest law that the data support. `in_range` marks them.",
            stacklevel=5,
        )
