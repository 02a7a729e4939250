"""A fitted covariant model on SI numbers: fitting it, and predicting with it."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symlift._core.errors import InputError
from symlift._dimensions.analysis import analyse
from symlift._dimensions.columns import Columns
from symlift._dimensions.dimension import Dimension, Unit
from symlift._units import rounding
from symlift._units.accuracy import Accuracy
from symlift._units.constants.hidden import NEARLY_ZERO, Problem, search
from symlift._units.constants.naming import Constants, HiddenConstant, describe
from symlift._units.gp.surface import Surface
from symlift._units.inner import Borrowed, Calibration, fit_borrowed, fit_default
from symlift._units.laws.law import Law, find_law
from symlift._units.laws.parity import find_parities
from symlift._units.laws.symbols import Symbols
from symlift._units.scaling import Design, Scaling, snap, typical

FEWEST_ROWS = 3
# Choosing by evidence has a cubic cost, so it uses a sample of the rows.
_SAMPLE = 400  # for the settings and the law
_SEARCH_SAMPLE = 250  # for hidden constants, which take many more fits


class CellError(InputError):
    """A fault in one cell. Its parts let a command name the cell as its file does."""

    def __init__(self, column: Hashable, row: int, fault: str) -> None:
        super().__init__(column, row, fault)
        self.column, self.row, self.fault = column, row, fault

    def __str__(self) -> str:
        return f"Column {self.column!r}, row {self.row} (counting from 0), {self.fault}"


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

    @property
    def constants(self) -> Constants:
        return {**self.setting.known, **{c.name: (c.value, c.dimension) for c in self.hidden}}

    @property
    def symbols(self) -> Symbols:
        dimensions = self.setting.columns.dimensions
        return Symbols(dimensions, self.references[:-1], self.constants, self.scaling)

    def predict(self, values: np.ndarray, level: float | None = None) -> np.ndarray:
        """The target in SI, ``(n,)``, or with a ``level`` its interval, ``(n, 2)``."""
        relative = values / self.references[:-1]
        design = self.scaling.design(relative)
        check_defined(design, self.scaling, relative, self.setting.columns.names)
        rows = design.informative  # the scale of the others is zero, and so is their target
        design = design.rows(rows)
        if (np.abs(design.features @ self.still[:, :-1].T + self.still[:, -1]) > 1e-3).any():
            warnings.warn(
                "A dimensionless group that never varied in training has another value here. "
                "Its effect is unknown, and the intervals do not allow for it.",
                stacklevel=4,
            )
        result = np.zeros(len(rows) if level is None else (len(rows), 2))
        if rows.any() and level is None:
            result[rows] = self.inner.predict(design) * self.references[-1]
        elif rows.any() and level is not None:
            band = self.inner.band(design, self.calibration.multiple(level))
            result[rows] = np.sort(band.T * self.references[-1], axis=1)
        return result

    def law(self, sample: np.ndarray) -> Law:
        """``sample`` holds relative rows, with the target last."""
        name, dimension = self.setting.target_name, self.setting.target_unit.dimension
        inputs, target = sample[:, :-1], sample[:, -1]
        parities = find_parities(self.inner.predict, self.scaling, inputs, target)
        return find_law(
            self.symbols, inputs, target, parities, name, dimension, self.references[-1]
        )


def fit_model(
    setting: Setting,
    table: np.ndarray,
    *,
    signed: Sequence[int],
    n_hidden: int | None,
    estimator: Any,
    rng: np.random.Generator,
    verbose: bool,
) -> tuple[Model, np.ndarray]:
    """Fit SI rows whose last column is the target. Also returns a sample for ``Model.law``."""
    columns, target_dimension = setting.columns.dimensions, setting.target_unit.dimension
    dimensions = list(columns.values())
    one_sign = np.abs(np.sign(table).sum(axis=0)) == len(table)
    one_sign[list(signed)] = False
    references = _references(table, one_sign, dimensions)
    relative = snap(table / references)
    order = rng.permutation(len(table))
    known = {name: dimension for name, (_, dimension) in setting.known.items()}
    inputs, target = relative[:, :-1], relative[:, -1]
    problem = Problem(dimensions, target_dimension, np.flatnonzero(~one_sign[:-1]), inputs, target)

    hidden = []
    if n_hidden != 0:
        part = problem.given(list(known.values())).rows(np.sort(order[:_SEARCH_SAMPLE]))
        finding = search(part, n_hidden, verbose)
        everything = {**columns, setting.target_name: target_dimension}
        hidden = describe(finding, everything, table, setting.known)
    scaling = problem.given([*known.values(), *(c.dimension for c in hidden)]).scaling()
    if scaling is None:
        raise InputError(
            f"{analyse(columns, known, target_dimension).shortfall()} Add it as a column or a "
            "constant, or let the data find it with hidden_constants='auto' "
            "(--hidden-constants auto)."
        )

    design = scaling.design(problem.relative, problem.target)
    check_defined(design, scaling, problem.relative, setting.columns.names)
    rows = np.flatnonzero(design.informative)
    _check_forced_zeros(design, problem, setting.columns.names)
    design = design.rows(rows)
    sample = np.flatnonzero(np.isin(rows, order[np.isin(order, rows)][:_SAMPLE]))
    inner = (
        fit_default(design, sample, rng)
        if estimator is None
        else fit_borrowed(estimator, design, rng)
    )
    still = rounding.still_directions(design.features)
    scored = ~np.isnan(inner.held_out)
    model = Model(
        setting=setting,
        hidden=hidden,
        references=references,
        scaling=scaling,
        inner=inner.model,
        calibration=inner.calibration,
        still=np.column_stack([still, -still @ design.features.mean(axis=0)]),
        accuracy=Accuracy.of(
            problem.target[rows][scored], inner.held_out[scored], inner.kept[scored]
        ),
        outliers=rows[~inner.kept],
    )
    return model, relative[rows[sample]]


def _references(table: np.ndarray, one_sign: np.ndarray, dimensions: list[Dimension]) -> np.ndarray:
    """A typical value of each column. Signed inputs of one dimension share theirs."""
    references = np.array([typical(column) for column in table.T])
    references[one_sign] *= np.sign(table[0, one_sign])
    for j in np.flatnonzero(~one_sign[:-1]):
        alike = [i for i, d in enumerate(dimensions) if d == dimensions[j] and not one_sign[i]]
        references[j] = typical(table[:, alike])
    return references


def check_defined(
    design: Design, scaling: Scaling, relative: np.ndarray, names: Sequence[Hashable]
) -> None:
    """Name the first cell that leaves the model without a value."""
    if design.defined.all():
        return
    row = int(np.argmin(design.defined))
    exponents = np.vstack([scaling.terms, scaling.groups, scaling.divisors, scaling.scale])
    used = exponents[:, : len(names)].any(axis=0)
    is_signed = np.isin(np.arange(len(names)), scaling.signed)
    if (crossed := np.flatnonzero(used & ~is_signed & (relative[row] <= 0))).size:
        name = names[crossed[0]]
        raise CellError(
            name,
            row,
            "is zero or has changed sign, but the model takes powers of it, as it had one sign in "
            f"training. Drop the row, or refit with {name!r} declared as `signed` (--signed).",
        )
    name = names[int(np.argmin(np.where(used, np.abs(relative[row]), np.inf)))]
    raise CellError(
        name,
        row,
        "is zero or vanishingly small, and units force a division by it. Drop the row, or add an "
        "input or constant of its dimension to compare it with.",
    )


def _check_forced_zeros(design: Design, problem: Problem, names: Sequence[Hashable]) -> None:
    """Where the scale vanishes, units force the target to zero, and the row teaches nothing."""
    forced = ~design.informative
    if not forced.any():
        return
    row = int(np.argmax(np.where(forced, np.abs(problem.target), -1)))
    name = names[int(np.argmin(np.abs(problem.relative[row])))]
    if design.informative.sum() < FEWEST_ROWS:
        raise InputError(
            f"Column {name!r} is zero in nearly every row, where units force the target to be zero "
            "too, so there is nothing to fit. Add rows in which it is not."
        )
    if abs(problem.target[row]) > NEARLY_ZERO:
        warnings.warn(
            f"Column {name!r} is zero in row {row} (counting from 0), where units force the target "
            "to be zero, but it is not. An input or a constant may be missing.",
            stacklevel=4,
        )
