"""Checking samples, labels and groups, and dealing the rows into blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from symlift._core.data.containers import NamedRows, array_and_units, as_array, check_rows, native
from symlift._core.data.numeric import split_unit
from symlift._core.errors import InputError
from symlift._symmetry.continuous.distributions.criterion import N_BLOCKS

MIN_ROWS = 10 * N_BLOCKS  # ten to a block, so that the sums of blocks are nearly normal
MAX_FEATURES = 32  # the eigenproblem of a map then has 1024 unknowns
MAX_OUTPUTS = 32  # each adds as many conditions as there are rows
MAX_SLOPES = 320  # features times outputs
MAX_ROWS = {False: 200_000, True: 16_000}  # without and with labels
LABEL_KINDS = ("auto", "scalar", "class", "vector")


@dataclass(frozen=True)
class BlockedRows:
    """The rows that a fit uses. ``y`` is ``(n, m)``; classes are one-hot."""

    X: np.ndarray
    y: np.ndarray | None
    kind: str | None
    blocks: np.ndarray
    independent: np.ndarray
    """A mask of one row from each group."""
    thinned: bool
    serial: bool
    """Whether neighbouring rows resemble each other, and no groups account for it."""
    repeated: bool
    """Whether many rows are equal, and no groups were given."""


def check_width(n_features: int) -> None:
    if n_features > MAX_FEATURES:
        raise InputError(
            f"X has {n_features} features, and a search among all generators takes at most "
            f"{MAX_FEATURES}. For a signal on a hidden line, ring or grid, use SymmetryLift "
            "(`symlift discover`); otherwise keep fewer columns."
        )


def numbers(
    values: Any, name: str, rows: np.ndarray | None = None, columns: Sequence[str] | None = None
) -> np.ndarray:
    """``values``, or some of its rows, as finite floats."""
    array = _take(as_array(values, name), rows).astype(float)
    if len(bad := np.argwhere(~np.isfinite(array.reshape(len(array), -1)))):
        row, column = bad[0]
        raise InputError(
            f"{name} has NaN or infinity at row {row if rows is None else rows[row]}, column "
            f"{repr(columns[column]) if columns else column} (counting from 0). Fill it in or drop "
            "the row."
        )
    return array


def read_rows(X: Any) -> NamedRows:
    """The samples of a search. No estimator is touched, so a refused fit leaves the last intact."""
    shape: Any = getattr(X, "shape", ())
    if len(shape) == 2 and isinstance(shape[1], int):
        check_width(shape[1])  # before a large or sparse table is loaded
    rows = check_rows(BaseEstimator(), X, reset=True)
    check_width(rows.values.shape[1])
    return rows


def prepare(
    X: NamedRows, y: Any, groups: Any, labels: str, rng: np.random.Generator
) -> BlockedRows:
    (n, d), y, groups = X.values.shape, read_labels(y), read_labels(groups)
    if n < (needed := max(MIN_ROWS, 20 * d)):
        raise InputError(f"{n} samples are too few: {d} features need at least {needed}.")
    check_lengths(n, y=y, groups=groups)
    most = MAX_ROWS[y is not None]
    rows = np.sort(rng.choice(n, most, replace=False)) if n > most else None
    data = numbers(X.values, "X", rows, X.names)
    kind, targets = (None, None) if y is None else _targets(y, rows, labels, d)
    members = np.arange(len(data)) if groups is None else codes(_take(groups, rows), "groups")
    equal = _equal_rows(data) if groups is None else members
    repeated = groups is None and equal.max() + 1 < 0.8 * len(data)
    # Among so many values, repeats are more likely copies than a discrete distribution.
    members = equal if repeated and equal.max() + 1 >= needed else members
    if (n_groups := int(members.max()) + 1) < N_BLOCKS:
        raise InputError(
            f"groups has {n_groups} different values, and the test needs {N_BLOCKS}. "
            "Cut long recordings into stretches that are nearly independent."
        )
    # Blocks are random, never runs of rows: in a sorted table, runs would differ by more than
    # noise, and every asymmetry would seem small beside that.
    blocks = rng.permutation(n_groups)[members] % N_BLOCKS
    serial = groups is None and is_serial(data)
    order, independent = rng.permutation(len(data)), np.zeros(len(data), bool)
    independent[order[np.unique(members[order], return_index=True)[1]]] = True
    return BlockedRows(data, targets, kind, blocks, independent, rows is not None, serial, repeated)


def read_labels(values: Any) -> Any:
    """Labels or groups in any container, as pandas or NumPy holds them. They may be text."""
    values = native(values)
    plain = isinstance(values, Mapping) or label_units(values)
    return array_and_units(values, "y")[0] if plain else values


def label_units(values: Any) -> list[str | None] | None:
    """The unit of each column of labels, or one for all, if they are Pint quantities."""
    values = native(values)
    columns = [v for _, v in values.items()] if isinstance(values, Mapping | pd.DataFrame) else []
    units = [split_unit(column, "y")[1] for column in columns or [values]]
    return units if any(units) else None


def check_lengths(n: int, **others: Any) -> None:
    for name, values in others.items():
        if values is not None and np.asarray(values).shape[:1] != (n,):
            raise InputError(f"X has {n} rows, but {name} has shape {np.shape(values)}.")


def _take(values: Any, rows: np.ndarray | None) -> Any:
    if rows is None:
        return values
    return values.iloc[rows] if hasattr(values, "iloc") else np.asarray(values)[rows]


def codes(values: Any, name: str) -> np.ndarray:
    values = np.asarray(values)
    if values.size != len(values):
        raise InputError(f"{name} must be one column; got shape {values.shape}.")
    numbered = pd.factorize(values.ravel())[0]
    if (numbered < 0).any():
        raise InputError(f"{name} has a missing value. Fill it in or drop the row.")
    return numbered


def _equal_rows(X: np.ndarray) -> np.ndarray:
    """A number from 0 for each row, which equal rows share."""
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(X), index=False))[0]


def label_kind(y: np.ndarray) -> str:
    """Several columns are a vector. Text, or up to ten different values, are classes."""
    if y.size > len(y):
        return "vector"
    numeric = pd.Series(y.ravel()).infer_objects().dtype.kind in "iufc"
    return "scalar" if numeric and len(pd.unique(y.ravel())) > 10 else "class"


def _targets(y: Any, rows: np.ndarray | None, kind: str, d: int) -> tuple[str, np.ndarray]:
    taken = np.asarray(_take(y, rows))
    kind = label_kind(taken) if kind == "auto" else kind
    classes = codes(taken, "y") if kind == "class" else None
    width = taken.size // len(taken) if classes is None else classes.max() + 1
    if not 0 < width <= (most := min(MAX_OUTPUTS, MAX_SLOPES // d)):
        what = "columns" if classes is None else "classes"
        raise InputError(f"y has {width} {what}, and with {d} features it may have 1 to {most}.")
    targets = (
        numbers(y, "y", rows).reshape(-1, width) if classes is None else np.eye(width)[classes]
    )
    return kind, targets


def is_serial(X: np.ndarray) -> bool:
    """Whether most columns follow their own last value; sorting the rows does that to one."""
    above = np.median(X, axis=0) < X
    above = above[:, above.any(0)] - above.mean(0)[above.any(0)]
    lagged = (above[1:] * above[:-1]).sum(0) / (above**2).sum(0)
    return bool(2 * (lagged > 0.2).sum() > len(lagged))
