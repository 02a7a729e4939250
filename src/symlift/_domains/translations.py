"""The translation group of a lattice, as it acts on the observed features.

With the lifting matrix W and its pseudo-inverse, an operator S on the lattice acts on the features
as W⁺·S·W.
"""

import math
from functools import reduce

import numpy as np

from symlift._domains.lattice import Lattice


def shift_logarithm(size: int) -> np.ndarray:
    """The real antisymmetric L for which exp(L) moves a ring of ``size`` sites one step forward.

    If the size is even, the step negates the alternating wave, and a lone −1 has no real
    logarithm. L then has one more row and column, a partner with which that wave makes a half turn.
    """
    angles = 2 * np.pi * np.fft.rfftfreq(size)
    column = np.fft.irfft(-1j * angles, size)  # irfft drops the imaginary alternating term
    sites = np.arange(size)
    logarithm = column[(sites[:, None] - sites) % size]
    if size % 2 == 0:
        logarithm = np.pad(logarithm, (0, 1))
        logarithm[-1, :-1] = np.pi * (-1.0) ** sites / np.sqrt(size)
        logarithm[:-1, -1] = -logarithm[-1, :-1]
    return logarithm


def padded_lift(matrix: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The lifting matrix onto the lattice with even axes padded by one.

    Each site that no feature reaches gets a column of its own, after those of the features.
    """
    padding = [(0, 1 - size % 2) for size in lattice.shape] + [(0, 0)]
    rows = np.pad(matrix.reshape(*lattice.shape, -1), padding).reshape(-1, matrix.shape[1])
    return np.hstack([rows, np.eye(len(rows))[:, ~rows.any(axis=1)]])


def permutation_filter(sites: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The first row of a permutation's padded lift, found without building the matrix."""
    unreached = math.prod(size | 1 for size in lattice.shape) - np.count_nonzero(sites >= 0)
    row = np.zeros(len(sites) + unreached)
    row[np.append(sites, 0).tolist().index(0)] = 1  # an empty site 0 has the first added column
    return row


def lie_algebra(matrix: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The commuting L_a of the lifting paper's Eq. 8, on the padded features."""
    lift = padded_lift(matrix, lattice)
    inverse, logarithms = np.linalg.pinv(lift), [shift_logarithm(n) for n in lattice.shape]
    basis = []
    for axis in range(lattice.ndim):
        factors = [L if a == axis else np.eye(len(L)) for a, L in enumerate(logarithms)]
        basis.append(inverse @ reduce(np.kron, factors) @ lift)
    return np.array(basis)


def translate(signals: np.ndarray, lattice: Lattice, steps: np.ndarray) -> np.ndarray:
    """Move each row of ``signals`` round the lattice, by exp(Σ t_a L_a) with padding dropped."""
    moved = signals.reshape(len(signals), *lattice.shape)
    for axis, (size, step) in enumerate(zip(lattice.shape, steps, strict=True), 1):
        if step == round(step):
            moved = np.roll(moved, round(step), axis)
        else:
            waves = np.moveaxis(np.fft.rfft(moved, axis=axis), axis, -1)
            waves *= np.exp(-2j * np.pi * step * np.fft.rfftfreq(size))
            moved = np.moveaxis(np.fft.irfft(waves, size), -1, axis)
    return moved.reshape(signals.shape)
