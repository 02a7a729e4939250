"""Accuracy for a laboratory or material that the model has not seen."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from symlift._core.data.containers import native
from symlift._core.errors import InputError
from symlift._core.progress import progress
from symlift._units.design.accuracy import Accuracy
from symlift._units.design.checks import FEWEST_ROWS
from symlift._units.design.replicates import DesignPoints
from symlift._units.fitting import Options, fit_model, has_one_sign
from symlift._units.model import Model

_MOST_FOLDS = 10  # each costs a whole fit


def source_labels(source: Any, n_rows: int) -> np.ndarray:
    """Each row's label as a Python object."""
    source = native(source)
    if (shape := np.asarray(source, object).shape) != (n_rows,):
        raise InputError(
            f"`source` needs one label for each of the {n_rows} rows; its shape is {shape}."
        )
    return pd.Series(source).to_numpy(object)  # NumPy would turn dates into nanoseconds


def read_sources(source: Any, n_rows: int) -> tuple[np.ndarray, list[Hashable]]:
    """A number for each row's source, and the label of each number."""
    numbers, names = pd.factorize(source_labels(source, n_rows))
    if (numbers < 0).any():
        raise InputError(f"`source` has no label in row {numbers.argmin()} (counting from 0).")
    if len(names) < 2:
        raise InputError(
            f"All rows have the source {names[0]!r}, so none can be left out. Name two or more."
        )
    if n_rows - np.bincount(numbers).max() < FEWEST_ROWS:
        raise InputError(
            f"Without the source {names[np.bincount(numbers).argmax()]!r}, fewer than "
            f"{FEWEST_ROWS} rows are left to fit. Add rows from other sources."
        )
    return numbers, [name.item() if isinstance(name, np.generic) else name for name in names]


def leave_sources_out(
    model: Model,
    table: np.ndarray,
    source: np.ndarray,
    options: Options,
    rng: np.random.Generator,
    sigma: np.ndarray | None = None,
) -> tuple[Accuracy, list[Accuracy]]:
    """The accuracy over all sources and for each, when each is predicted by a fit to the others.

    Hidden constants keep the class that all rows gave them.
    """
    setting = replace(model.setting, known=model.constants)
    signed = np.union1d(options.signed, np.flatnonzero(~has_one_sign(table[:, :-1])))
    options = replace(options, n_hidden=0, signed=signed.astype(int).tolist())
    folds = list(GroupKFold(min(source.max() + 1, _MOST_FOLDS)).split(table, groups=source))
    pairs = [np.empty((0, 2))] * (source.max() + 1)
    for train, test in progress(folds, "Leaving out sources", options.verbose):
        bars = None if sigma is None else sigma[train]
        fitted = fit_model(setting, table[train], options, rng, sigma=bars)[0]
        for label in np.unique(source[test]):
            points = DesignPoints.of(table[source == label], 1).table
            predicted = fitted.predict(points[:, :-1], warn=False)
            pairs[label] = np.column_stack([points[:, -1], predicted])
    return Accuracy.of(*np.vstack(pairs).T), [Accuracy.of(*pair.T) for pair in pairs]
