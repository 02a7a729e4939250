"""Fitting a covariant model to a table of SI numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symlift._core.errors import InputError
from symlift._dimensions.analysis import analyse
from symlift._dimensions.dimension import Dimension
from symlift._units.constants.confounding import confounders
from symlift._units.constants.hidden import ReducedTable, search
from symlift._units.constants.naming import describe
from symlift._units.design import rounding
from symlift._units.design.accuracy import Accuracy
from symlift._units.design.checks import FEWEST_ROWS, check_defined, check_forced_zeros
from symlift._units.design.replicates import DesignPoints
from symlift._units.design.scaling import Design, snap, typical
from symlift._units.gp.extrapolation import Extrapolation
from symlift._units.gp.fitting import Calibration, Inner, fit_borrowed, fit_default
from symlift._units.gp.selection import gross
from symlift._units.gp.surface import Surface
from symlift._units.model import SAMPLE, Model, Setting

_SEARCH_SAMPLE = 250  # rows for hidden constants, which take many fits


@dataclass(frozen=True)
class Options:
    signed: Sequence[int]
    n_hidden: int | None  # None for as many as the evidence asks for
    estimator: Any
    verbose: bool = False


@dataclass(frozen=True)
class DesignTable:
    """Design points in SI, in random order and with the outliers, from which the law is found."""

    table: np.ndarray
    sigma: np.ndarray | None


def fit_model(
    setting: Setting,
    table: np.ndarray,
    options: Options,
    rng: np.random.Generator,
    source: np.ndarray | None = None,
    sigma: np.ndarray | None = None,
) -> tuple[Model, DesignTable]:
    """Fit SI rows whose last column is the target.

    ``source`` numbers each row's origin, and ``sigma`` holds each target's error bar in SI.
    """
    columns, target_dimension = setting.columns.dimensions, setting.target_unit.dimension
    dimensions, names = list(columns.values()), setting.columns.names
    one_sign = has_one_sign(table)
    one_sign[list(options.signed)] = False
    points = DesignPoints.of(table, FEWEST_ROWS, sigma)
    references = _references(points.table, one_sign, dimensions)
    relative, order = snap(points.table / references), rng.permutation(len(points.table))
    known = {name: dimension for name, (_, dimension) in setting.known.items()}
    inputs, target = relative[:, :-1], relative[:, -1]
    signed = np.flatnonzero(~one_sign[:-1])
    origin = None if source is None else source[points.first]
    bars = row_bars = None
    if sigma is not None and points.sigma is not None:
        # A set-up counts once, however often it was measured, so it has the error of one row.
        single = points.sigma * np.sqrt(np.bincount(points.of_row[points.distinct]))
        bars, row_bars = snap(single / abs(references[-1])), snap(sigma / abs(references[-1]))
    problem = ReducedTable(dimensions, target_dimension, signed, inputs, target, origin, bars)

    hidden = []
    if options.n_hidden != 0:
        part = problem.given(list(known.values())).rows(np.sort(order[:_SEARCH_SAMPLE]))
        finding = search(part, options.n_hidden, options.verbose)
        everything = {**columns, setting.target_name: target_dimension}
        hidden = describe(finding, everything, points.table, setting.known)
    scaling = problem.given([*known.values(), *(c.dimension for c in hidden)]).scaling()
    if scaling is None:
        raise InputError(
            f"{analyse(columns, known, target_dimension).shortfall()} Add it as a column or a "
            "constant, or let the data find it with hidden_constants='auto' "
            "(--hidden-constants auto)."
        )

    measured = snap(table / references)
    each_row = scaling.design(measured[:, :-1], measured[:, -1])
    check_defined(each_row, scaling, measured[:, :-1], names)
    design = scaling.design(inputs, target, bars)
    if bars is not None:
        each_row = replace(each_row, noise=(design.noise / bars)[points.of_row] * row_bars)
    check_forced_zeros(each_row, measured, design.informative.sum(), names)
    rows = np.flatnonzero(design.informative)
    design, shuffled = design.rows(rows), rows.searchsorted(order[np.isin(order, rows)])
    sample = np.sort(shuffled[:SAMPLE])
    inner = (
        fit_default(design, sample, rng)
        if options.estimator is None
        else fit_borrowed(options.estimator, design, rng)
    )
    inner, outliers = _with_replicates(inner, design, each_row, points, rows)
    clean = np.flatnonzero(inner.kept)
    beyond = Extrapolation.of(
        inner.model, design.rows(clean), np.flatnonzero(np.isin(clean, sample)), scaling, rng
    )
    scored = ~np.isnan(inner.errors)
    held_out = inner.model.process.unlink(inner.model.process.link(design) - inner.errors, design)
    accuracy = Accuracy.of(
        target[rows][scored],
        held_out[scored],
        inner.kept[scored],
        beyond.trend.sizes(design)[scored] if beyond.support.n_principal else None,
    )
    if hidden:
        reduced = problem.given(list(known.values())).dimensions
        doubts = confounders(inputs, reduced, scaling, names, origin)
        if not accuracy.explains:
            doubts.append("even with it, much of the target is unexplained.")
        hidden = [replace(c, doubts=(*c.doubts, *doubts)) for c in hidden]
    still = rounding.still_directions(design.features)
    model = Model(
        setting=setting,
        hidden=hidden,
        references=references,
        scaling=scaling,
        inner=inner.model,
        calibration=inner.calibration,
        still=np.column_stack([still, -still @ design.features.mean(axis=0)]),
        accuracy=accuracy,
        outliers=outliers,
        extrapolation=beyond,
        n_design_points=len(points.table),
    )
    usual = rows[shuffled[:SAMPLE]]
    return model, DesignTable(
        points.table[usual], None if points.sigma is None else points.sigma[usual]
    )


def has_one_sign(table: np.ndarray) -> np.ndarray:
    return np.abs(np.sign(table).sum(axis=0)) == len(table)


def _with_replicates(
    inner: Inner, design: Design, each_row: Design, points: DesignPoints, fitted: np.ndarray
) -> tuple[Inner, np.ndarray]:
    """The fit with the scatter among replicates in its intervals, and the rows that are outliers.

    The model has seen only the median of each of the ``fitted`` design points. It is calibrated on
    the first measurement of each, so that no set-up counts twice.
    """
    rows = np.flatnonzero(np.isin(points.of_row, fitted))
    point = fitted.searchsorted(points.of_row[rows])
    stray, distinct = ~inner.kept[point], np.isin(rows, points.distinct)
    if (spare := distinct.sum() - len(fitted)) == 0:
        return inner, rows[stray]
    process = inner.model.process
    latent, scatter = process.link(design), process.scatter(design)
    within = (process.link(each_row.rows(rows)) - latent[point]).clip(-1e3, 1e3)
    within *= design.noise[point] / each_row.noise[rows]  # as if all rows were equally precise
    admitted = process.admits(each_row.rows(rows))
    stray |= ~admitted
    # The median of an odd number of rows is one of them, which says nothing about the scatter.
    if (moved := np.flatnonzero(within)).size >= 12:
        stray[moved] |= gross(within[moved] / scatter[point[moved]], within[moved], latent)
    model, deviations = inner.model, inner.deviations
    if isinstance(model, Surface):
        repeatability = float(((within / scatter[point])[distinct & ~stray] ** 2).sum() / spare)
        model = replace(model, repeatability=repeatability)
        deviations = np.sqrt(deviations**2 + repeatability * scatter**2)
    errors = (
        inner.errors + np.where(admitted, within, np.nan)[np.unique(point, return_index=True)[1]]
    )
    calibration = Calibration.of(errors / deviations, inner.calibration.n_tuned)
    return replace(inner, model=model, calibration=calibration), rows[stray]


def _references(table: np.ndarray, one_sign: np.ndarray, dimensions: list[Dimension]) -> np.ndarray:
    """A typical value of each column. Signed inputs of one dimension share theirs."""
    references = np.array([typical(column) for column in table.T])
    references[one_sign] *= np.sign(table[0, one_sign])
    for j in np.flatnonzero(~one_sign[:-1]):
        alike = [i for i, d in enumerate(dimensions) if d == dimensions[j] and not one_sign[i]]
        references[j] = typical(table[:, alike])
    return references
