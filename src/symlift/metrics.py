"""Scores of a lift against ground truth, maximised over what the data cannot determine."""

from collections.abc import Sequence
from itertools import permutations, product

import numpy as np
from scipy.fft import irfftn, rfftn

from symlift._core.errors import InputError
from symlift._domains.lattice import Lattice

__all__ = ["generator_score", "signal_score"]

_MOST_OFFSET = 2


def generator_score(
    generators: np.ndarray,
    mixing: np.ndarray,
    shape: Sequence[int],
    periodic: bool | Sequence[bool] = False,
) -> float:
    """The Frobenius cosine between ``generators`` and the true one-step shifts, on the worst axis.

    The generators, of shape ``(P, d, d)``, are first taken to hidden coordinates with the true
    ``mixing`` M of x = M f. Axis order and direction are the best possible. The score is 0 if the
    number of axes is wrong.
    """
    lattice = _lattice(shape, periodic)
    if np.shape(mixing) != (expected := (np.shape(generators)[-1], lattice.n_sites)):
        raise InputError(f"mixing must have shape {expected}; got {np.shape(mixing)}.")
    if len(generators) != lattice.ndim or not np.any(generators, axis=(1, 2)).all():
        return 0.0
    hidden = np.linalg.pinv(mixing) @ generators @ mixing
    cosines = np.empty((lattice.ndim, lattice.ndim))
    for axis in range(lattice.ndim):
        here, there = lattice.steps(axis)
        overlaps = np.maximum(
            hidden[:, here, there].sum(axis=1), hidden[:, there, here].sum(axis=1)
        )
        cosines[axis] = overlaps / np.sqrt(len(here)) / np.linalg.norm(hidden, axis=(1, 2))
    return float(
        max(cosines[:, order].diagonal().min() for order in permutations(range(len(shape))))
    )


def signal_score(
    lifted: np.ndarray, hidden: np.ndarray, periodic: bool | Sequence[bool] = False
) -> float:
    """|Pearson correlation| between lifted and hidden signals, both ``(n_samples, *lattice)``.

    It is the best over axis order, direction, and offsets: any on a ring, and up to two sites on an
    open axis, where only the overlap counts. The score is 0 if the lattices differ in shape.
    """
    if len(lifted) != len(hidden):
        raise InputError(f"Got {len(lifted)} lifted samples and {len(hidden)} hidden ones.")
    lattice, axes = _lattice(hidden.shape[1:], periodic), range(1, hidden.ndim)
    size = [n if ring else n + _MOST_OFFSET for n, ring in lattice.axes]
    reach = [min(_MOST_OFFSET, n // 2) for n in lattice.shape]
    offsets = [
        np.arange(n) if ring else np.r_[-r : r + 1]
        for (n, ring), r in zip(lattice.axes, reach, strict=True)
    ]

    def overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Σ a·b at every allowed offset."""
        spectrum = (rfftn(a, size, axes) * rfftn(b, size, axes).conj()).sum(axis=0)
        return irfftn(spectrum, size)[np.ix_(*offsets)]

    found, truth = (
        signals - signals.mean(axis=0, dtype=np.float64) for signals in (lifted, hidden)
    )
    ones, best = np.ones((1, *lattice.shape)), 0.0
    truth_power = overlap(ones, np.sum(truth**2, axis=0, keepdims=True))
    for order in permutations(range(1, found.ndim)):
        turned = found.transpose(0, *order)
        for flips in (
            product((False, True), repeat=lattice.ndim) if turned.shape == truth.shape else ()
        ):
            view = np.flip(turned, tuple(axis for axis in axes if flips[axis - 1]))
            power = overlap(np.sum(view**2, axis=0, keepdims=True), ones) * truth_power
            best = max(best, np.max(np.abs(overlap(view, truth)) / np.sqrt(np.abs(power) + 1e-300)))
    return float(min(best, 1))


def _lattice(shape: Sequence[int], periodic: bool | Sequence[bool]) -> Lattice:
    if np.size(periodic) not in (1, len(shape)):
        raise InputError(f"periodic needs one entry for each of {len(shape)} axes.")
    return Lattice(tuple(shape), tuple(np.broadcast_to(periodic, len(shape)).tolist()))
