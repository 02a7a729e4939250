"""Checking what users hand to ``SymmetryLift``."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from symlift._arrays.inputs.recording import check_size
from symlift._core.data.containers import named_rows
from symlift._core.errors import InputError
from symlift._domains.lattice import Shape
from symlift._lifting.lattices.grids import LEAST_FILLED
from symlift._lifting.neural.settings import NeuralSettings

MIXINGS = ("auto", "permutation", "orthogonal", "linear")
SOLVERS = ("moments", "neural")
MOST_FEATURES = 20_000  # their correlations then take 1.6 GB
MOST_ALGEBRA_SITES = 4096  # each generator then takes 134 MB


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


def check_domain(domain: str, shape: Shape | None, mixing: str, solver: str) -> None:
    if domain not in ("lattice", "group"):
        raise InputError(f"domain must be lattice or group; got {domain!r}.")
    if domain == "group" and (shape or solver == "neural" or mixing == "linear"):
        raise InputError(
            'domain="group" finds its own size with the default solver, behind a shuffle or a '
            "rotation. Behind any other matrix, every group of that size would fit."
        )


def neural_settings(neural: NeuralSettings | str | None) -> NeuralSettings:
    if isinstance(neural, NeuralSettings):
        return neural
    if neural is None or isinstance(neural, str):
        return NeuralSettings.preset(neural or "default")
    raise InputError(f"neural must be a NeuralSettings or a preset's name; got {neural!r}.")


def check_shape(size: tuple[int, int], shape: Shape | None) -> None:
    """Refuse samples of a size that no lift, or no lift of this shape, could take."""
    check_size(size, MOST_FEATURES)
    if shape and size[1] < LEAST_FILLED * math.prod(shape):
        raise shape_mismatch(shape, f"{size[1]} features")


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
    Y = named_rows(Y, lazy=True).values
    if Y.shape[1] != n_sites:
        raise InputError(f"Lifted samples have {n_sites} columns, one a site; got {Y.shape[1]}.")
    return Y
