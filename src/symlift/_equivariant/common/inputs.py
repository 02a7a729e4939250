"""Checking what users pass to the equivariant estimators."""

from numbers import Integral
from typing import Any

import numpy as np

from symlift._core.errors import InputError
from symlift._dimensions.quantities import measured

FEWEST_SAMPLES = 10  # leaves two to hold out


def finite(values: Any, name: str, unit: str | None = None) -> np.ndarray:
    """``values`` as an array of finite floats."""
    array = measured(values, name, unit)[0]
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(
            f"{name}{place or ''} is missing (NaN) or infinite. Fill it in, or drop that sample."
        )
    return array


def hidden_count(hidden_vectors: Any, dim: int) -> int | None:
    """How many hidden vectors are asked for, or None for as many as help."""
    if isinstance(hidden_vectors, str) and hidden_vectors == "auto":
        return None
    if not isinstance(hidden_vectors, Integral) or not 0 <= int(hidden_vectors) <= dim:
        raise InputError(
            f"hidden_vectors must be 'auto' or a count from 0 to {dim}, the number of "
            f"independent directions; got {hidden_vectors!r}."
        )
    return int(hidden_vectors)


def constant_vectors(values: Any, name: str, dim: int, expected: int | None = None) -> np.ndarray:
    """One vector or a list of them, as an array of shape ``(k, dim)``."""
    if values is None or not (vectors := np.atleast_2d(finite(values, name))).size:
        vectors = np.zeros((0, dim))
    if vectors.shape != (len(vectors) if expected is None else expected, dim):
        shape = f"({'k' if expected is None else expected}, {dim})"
        raise InputError(f"{name} must have shape {shape} for this model; got {vectors.shape}.")
    if not vectors.any(axis=1).all():
        raise InputError(f"{name} holds a zero vector, which has no direction.")
    return vectors


def unit_vectors(values: Any, name: str, dim: int, expected: int | None = None) -> np.ndarray:
    """``constant_vectors``, brought to unit length."""
    vectors = constant_vectors(values, name, dim, expected)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
