"""The user's own formula as a model on SI numbers, and what it predicts."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import t as student

from symlift._units.design.accuracy import Accuracy
from symlift._units.design.checks import CellError
from symlift._units.design.replicates import DesignPoints
from symlift._units.design.scaling import typical
from symlift._units.formulas.doubts import likeliest_noise
from symlift._units.formulas.formula import Formula
from symlift._units.formulas.given import fit_given
from symlift._units.formulas.measurements import Measurements, column_symbol
from symlift._units.model import Setting
from symlift._units.temperatures import as_difference


@dataclass(frozen=True)
class GivenModel:
    setting: Setting
    formula: Formula
    references: np.ndarray  # the typical SI size of each column, and then of the target
    ranges: np.ndarray  # (2, columns): the least and the greatest training value
    noise: tuple[float, float]  # a new measurement's variance is noise[0]² + (noise[1]·y)²
    accuracy: Accuracy
    n_design_points: int

    def predict(
        self,
        values: np.ndarray,
        level: float | None = None,
        source: Hashable = None,
        *,
        warn: bool = True,
    ) -> np.ndarray:
        """The target in SI, ``(n,)``, or with a ``level`` its interval, ``(n, 2)``."""
        formula, names = self.formula, self.setting.columns.names
        columns = dict(zip(map(column_symbol, names), values.T, strict=True))
        middle = formula.evaluate(columns, source) + np.zeros(len(values))
        if warn and not np.isfinite(middle).all():
            name = names[int(np.argmax(self._used))]
            raise CellError(name, int(np.isfinite(middle).argmin()), "gives the formula no value.")
        if warn and (beyond := np.flatnonzero(~self.in_range(values))).size:
            warnings.warn(
                f"{len(beyond)} of {len(values)} rows lie beyond the training data, first row "
                f"{beyond[0]} (counting from 0). Their predictions hold only if the formula does "
                "there. `in_range` marks them.",
                stacklevel=4,
            )
        if level is None:
            return middle
        noise = np.hypot(self.noise[0], self.noise[1] * middle)
        spread = np.hypot(noise, formula.standard_error(columns, source))
        spare = formula.degrees_of_freedom if formula.chi_square is None else np.inf
        return (middle + np.outer([-1, 1], student.ppf((1 + level) / 2, spare) * spread)).T

    @property
    def _used(self) -> np.ndarray:
        return np.isin(
            [*map(column_symbol, self.setting.columns.names)], self.formula.tree.variables
        )

    def in_range(self, values: np.ndarray) -> np.ndarray:
        (low, high), slack = self.ranges, 1e-9 * self.references[:-1]  # for a change of units
        return ((low - slack <= values) & (values <= high + slack))[:, self._used].all(axis=1)


def measurements(
    setting: Setting, table: np.ndarray, sigma: np.ndarray | None, source: np.ndarray | None
) -> tuple[Measurements, np.ndarray]:
    """The SI rows with their design points, and the positions of those that copy no other."""
    units = dict(zip(map(column_symbol, setting.columns.names), setting.columns.units, strict=True))
    units[setting.target_name] = setting.target_unit
    points = DesignPoints.of(table, 3)
    # Rows of two sources are no replicates: each source has a bias, or parameters, of its own.
    labels = points.of_row if source is None else points.of_row * (source.max() + 1) + source
    rows = Measurements(units, table, pd.factorize(labels)[0], sigma, source, setting.known)
    return rows, points.distinct


def fit_given_model(
    text: object,
    setting: Setting,
    table: np.ndarray,
    sigma: np.ndarray | None,
    source: np.ndarray | None,
    labels: Sequence[Hashable],
    per_source: Sequence[str],
    rng: np.random.Generator,
) -> GivenModel:
    """Fit SI rows whose last column is the target.

    Degrees Celsius or Fahrenheit are temperatures, unless differences halve the errors.
    """
    # Equal readings happen, and each counts. But a table that was pasted twice counts once.
    frame = pd.DataFrame(table if source is None else np.column_stack([table, source]))
    equal = frame.groupby(list(frame), sort=False)
    once = np.flatnonzero(equal.cumcount() % np.gcd.reduce(equal.size().to_numpy()) == 0)
    readings = [(setting, table)]
    units = [*setting.columns.units, setting.target_unit]
    if any(offsets := [unit.offset for unit in units]):
        units = [as_difference(unit) if unit.offset else unit for unit in units]
        columns = replace(setting.columns, units=tuple(units[:-1]))
        readings.append((replace(setting, columns=columns, target_unit=units[-1]), table - offsets))
    best: tuple[float, GivenModel] | None = None
    for setting, table in readings:
        rows = measurements(setting, table, sigma, source)[0].take(once)
        try:
            formula, solution = fit_given(text, rows, per_source, labels, rng)
        except ValueError:
            if best is None:
                raise
            break
        miss = float(np.linalg.norm(solution.residuals / solution.weights.max()))
        if best is None or miss < 0.5 * best[0] > 1e-9 * np.linalg.norm(rows.target):
            best = (
                miss,
                GivenModel(
                    setting,
                    formula,
                    np.array([typical(column) for column in table.T]),
                    np.array([table.min(axis=0), table.max(axis=0)])[:, :-1],
                    likeliest_noise(solution)[0],
                    Accuracy.of(rows.target, solution.held_out()),
                    len(rows) - rows.n_spare,
                ),
            )
    assert best
    return best[1]
