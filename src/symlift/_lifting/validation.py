"""Checking what users hand to ``SymmetryLift``."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from symlift._core.errors import InputError
from symlift._core.streaming import is_dask
from symlift._domains.lattice import Shape
from symlift._lifting.neural.settings import NeuralSettings
from symlift._lifting.placement.grids import LEAST_FILLED

MIXINGS = ("auto", "permutation", "orthogonal", "linear")
SOLVERS = ("moments", "neural")
MOST_FEATURES = 20_000
MOST_ALGEBRA_SITES = 4096


@dataclass(frozen=True)
class NamedRows:
    """Samples that may stay on disk, with the names that a data frame would give their columns."""

    values: Any
    names: Sequence[str] | None


def check_options(shape: Any, mixing: str, solver: str, max_iter: int) -> Shape | None:
    """The shape as a tuple, or None if it is to be found."""
    for name, value, choices in (("mixing", mixing, MIXINGS), ("solver", solver, SOLVERS)):
        if value not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")
    if solver == "neural" and mixing == "permutation":
        raise InputError('The neural solver learns a dense lift. Use mixing="auto" with it.')
    if not isinstance(max_iter, Integral) or max_iter < 1:
        raise InputError(f"max_iter must be a whole number, at least 1; got {max_iter!r}.")
    if isinstance(shape, str) and shape == "auto":
        return None
    sizes = tuple(shape) if np.iterable(shape) else (shape,)
    if not (1 <= len(sizes) <= 3 and all(isinstance(n, Integral) and n > 1 for n in sizes)):
        raise InputError(
            f'shape must be "auto" or one to three whole numbers of 2 or more, such as (27, 27); '
            f"got {shape!r}."
        )
    return tuple(map(int, sizes))


def neural_settings(neural: NeuralSettings | str | None) -> NeuralSettings:
    if isinstance(neural, NeuralSettings):
        return neural
    if neural is None or isinstance(neural, str):
        return NeuralSettings.preset(neural or "default")
    raise InputError(f"neural must be a NeuralSettings or a preset's name; got {neural!r}.")


def check_samples(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    """A numeric 2-D array. Values are checked for NaN later, as they are read."""
    if getattr(X, "ndim", 2) > 2:
        raise InputError(f"X has shape {X.shape}. Make each sample a row: X.reshape(len(X), -1).")
    try:
        return _as_array(estimator, X, reset)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error


def _as_array(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    if isinstance(X, NamedRows):
        header = pd.DataFrame(columns=X.names or range(X.values.shape[1]))
        validate_data(estimator, header, reset=reset, skip_check_array=True)
        return _check_lazy(X.values)
    if is_dask(X) and hasattr(X, "to_dask_array"):
        validate_data(estimator, X._meta, reset=reset, skip_check_array=True)
        return _check_lazy(X.to_dask_array(lengths=True))
    if _is_lazy(X):
        return validate_data(estimator, _check_lazy(X), reset=reset, skip_check_array=True)
    _refuse_text(X)
    dtype = np.float64 if _has_gaps(X) else "numeric"
    return validate_data(estimator, X, reset=reset, dtype=dtype, ensure_all_finite=False)


def check_size(size: tuple[int, int], shape: Shape | None) -> None:
    n_samples, n_features = size
    least = max(10, math.ceil(4 * math.log2(max(n_features, 1))))
    if n_samples < least:
        hint = " Samples go in rows: should the data be transposed?" * (n_features >= least)
        raise InputError(
            f"Too few samples: {n_features} features take at least {least}, and there are "
            f"{n_samples} sample(s).{hint}"
        )
    if not 2 <= n_features <= MOST_FEATURES:
        raise InputError(
            f"The data have {n_features} feature(s), and a lift takes from 2 to {MOST_FEATURES}. "
            "Samples go in rows and features in columns."
        )
    if shape and n_features < LEAST_FILLED * math.prod(shape):
        raise shape_mismatch(shape, f"{n_features} features")


def shape_mismatch(shape: Shape, features: str) -> InputError:
    return InputError(
        f"Shape {shape} has {math.prod(shape)} sites, which does not fit {features}. Each needs a "
        f"site, and {LEAST_FILLED:.0%} of the sites must be filled. Correct the shape, or use "
        '"auto".'
    )


def check_algebra_size(n_sites: int) -> None:
    if n_sites > MOST_ALGEBRA_SITES:
        raise InputError(
            f"lie_algebra_ holds dense matrices, so it is built for up to {MOST_ALGEBRA_SITES} "
            f"sites; this lattice has {n_sites}. act(X, t) applies the group without them."
        )


def check_lifted(Y: Any, n_sites: int) -> Any:
    Y = _check_lazy(Y) if _is_lazy(Y) else check_array(Y, ensure_all_finite=False)
    if Y.shape[1] != n_sites:
        raise InputError(f"Lifted samples have {n_sites} columns, one a site; got {Y.shape[1]}.")
    return Y


def check_steps(t: Any, ndim: int) -> np.ndarray:
    steps = np.atleast_1d(t)
    if steps.shape != (ndim,) or steps.dtype.kind not in "iuf" or not np.isfinite(steps).all():
        raise InputError(f"t must be {ndim} finite number(s), a step for each axis; got {t!r}.")
    return steps.astype(np.float64)


def check_input_features(given: Sequence[str] | None, names: list[str] | None, count: int) -> None:
    if given is None:
        return
    if names is not None and list(given) != names:
        raise InputError("input_features is not equal to feature_names_in_.")
    if len(given) != count:
        raise InputError(f"input_features should have length equal to {count}; got {len(given)}.")


def _is_lazy(X: Any) -> bool:
    """Whether X is an array whose rows are read on demand."""
    in_memory = isinstance(X, np.ndarray | pd.Series) or issparse(X)
    sliceable = isinstance(getattr(X, "dtype", None), np.dtype) and hasattr(X, "__getitem__")
    return isinstance(X, np.memmap) or (sliceable and not in_memory)


def _check_lazy(X: Any) -> Any:
    if len(X.shape) != 2 or X.dtype.kind not in "biuf":
        raise InputError(
            f"Expected real numbers of shape (n_samples, n_features); got {X.dtype} of shape "
            f"{X.shape}."
        )
    if is_dask(X) and np.isnan(X.shape).any():
        raise InputError(
            "The Dask array's size is unknown. Call compute_chunk_sizes() on it first."
        )
    return X


def _has_gaps(X: Any) -> bool:
    """Whether a frame has pandas' own missing values, which only floats can hold."""
    return isinstance(X, pd.DataFrame) and not all(isinstance(t, np.dtype) for t in X.dtypes)


def _refuse_text(X: Any) -> None:
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OU":
        X = pd.DataFrame(X)
    if not isinstance(X, pd.DataFrame):
        return
    for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
        text = column.map(lambda cell: isinstance(cell, str)).astype(bool)
        bad = text & pd.to_numeric(column.astype(object).where(text), errors="coerce").isna()
        if bad.any() or column.dtype.kind in "mM":
            row = int(bad.to_numpy().argmax())
            raise InputError(
                f"Column {name!r} holds {column.iloc[row]!r} at row {row}, counting from 0, which "
                "is not a number. Correct it, or drop the column."
            )
