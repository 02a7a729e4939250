"""Scores of a lift against ground truth, maximised over what the data cannot determine."""

from collections.abc import Sequence
from itertools import permutations, product

import numpy as np
from scipy.fft import irfftn, rfftn

from symlift._core.errors import InputError
from symlift._domains.lattice import Lattice

__all__ = ["generator_score", "signal_score"]

_MOST_OFFSET = 2  # sites by which a lift may be delayed; the edges fix it no better


def generator_score(
    generators: np.ndarray,
    mixing: np.ndarray,
    shape: Sequence[int],
    periodic: bool | Sequence[bool] = False,
) -> float:
    """Score the generators of a lift against the true shifts of the hidden lattice.

    Each generator is first taken to the hidden coordinates with the true mixing. Its score is the
    cosine of the angle between it and the shift by one site, with both matrices read as vectors.
    Data cannot show the order or the direction of the axes, so the best match is used.

    Parameters
    ----------
    generators : ndarray of shape (n_axes, n_features, n_features)
        The ``generators_`` of a fitted model.
    mixing : ndarray of shape (n_features, n_sites)
        The true matrix that takes a flattened hidden signal to a sample.
    shape : sequence of int
        The shape of the hidden lattice.
    periodic : bool, or one for each axis
        Whether the axis of the hidden lattice closes into a ring.

    Returns
    -------
    float
        The score of the worst axis. It is 1 for a perfect lift, and 0 if the number of axes is
        wrong.

    Examples
    --------
    >>> from symlift import SymmetryLift, datasets, metrics
    >>> data = datasets.mix(datasets.make_bumps(2000, 12, random_state=0), "shuffle", 0)
    >>> model = SymmetryLift(random_state=0).fit(data.X)
    >>> round(metrics.generator_score(model.generators_, data.mixing, data.shape), 3)
    1.0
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
    """Score lifted signals by the absolute value of their correlation with the hidden ones.

    Data cannot show the order of the axes, their direction or their origin, so the best match is
    used. A ring may be turned by any number of sites. An open axis may be moved by up to two, and
    then only the overlap counts.

    Parameters
    ----------
    lifted : ndarray of shape (n_samples, ...)
        The output of ``transform``, with each row reshaped to the model's ``shape_``.
    hidden : ndarray of shape (n_samples, ...)
        The true signals.
    periodic : bool, or one for each axis
        Whether the axis of the hidden lattice closes into a ring.

    Returns
    -------
    float
        Pearson's correlation, without its sign. It is 1 for a perfect lift, and 0 if the two
        lattices differ in shape.

    Examples
    --------
    >>> from symlift import SymmetryLift, datasets, metrics
    >>> data = datasets.mix(datasets.make_bumps(2000, 12, random_state=0), "shuffle", 0)
    >>> model = SymmetryLift(random_state=0).fit(data.X)
    >>> round(metrics.signal_score(model.transform(data.X), data.hidden), 3)
    1.0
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
