"""A second, sharper test for the commonest finding: every rotation of some subspace.

Under that symmetry a row's direction is uniform and independent of its length. The mean of each
spherical harmonic is then zero, whatever weight the length is given.
"""

from collections.abc import Iterator
from math import comb

import numpy as np
from scipy import stats

from symlift._groups.lie.structure import moved_directions, orthonormal
from symlift._symmetry.continuous.eigenproblem.spectrum import LEVEL

_JITTER = 0.05  # of the log radius; more than the error of whitening
_CHUNK = 32  # rows at a time, which stay in cache


def round_parts(
    Z: np.ndarray, generators: np.ndarray, rng: np.random.Generator, level: float = LEVEL
) -> Iterator[bool]:
    """Whether the rows pass for spherical in each subspace that these rotations turn freely.

    That is all that they move, if they are all its rotations. Otherwise it is each of the planes
    that a generic member turns.
    """
    unit = orthonormal(generators, -1)
    moved = moved_directions(unit, 0.3)
    if len(unit) == comb(len(moved), 2):
        yield is_spherical(Z @ moved.T, rng, level)
        return
    # Two planes that turn at one speed are mixed by the slightest error, so keep the speeds apart.
    members = 1j * np.tensordot(rng.standard_normal((20, len(unit))), unit, 1)
    fastest = np.linalg.eigvalsh(members)[:, ::-1][:, : len(unit) + 1].clip(0)
    gaps = -np.diff(fastest).max(1) / fastest[:, 0]
    speeds, vectors = np.linalg.eigh(members[gaps.argmax()])
    for vector in vectors.T[speeds > 0.15 * speeds[-1]]:
        yield is_spherical(np.sqrt(2) * Z @ np.c_[vector.real, vector.imag], rng, level)


def is_spherical(Z: np.ndarray, rng: np.random.Generator, level: float = LEVEL) -> bool:
    """Whether independent, whitened rows pass for invariant under every rotation.

    Degrees 1 and 2 are left out, because centring and whitening set them.
    """
    m = Z.shape[1]
    Z = Z[rng.permutation(len(Z))[: np.clip(400 * m, 1500, 10_000)]]
    lengths = np.linalg.norm(Z, axis=1)
    Z, lengths = Z[lengths > 0], lengths[lengths > 0]
    # On an exact sphere the lengths vary only by the error of whitening, which jitter drowns.
    size = np.log1p(lengths / np.sqrt(m)) + _JITTER / 2 * rng.standard_normal(len(Z))
    # Near the centre, directions show only the error of the mean.
    taper = lengths**2 / (lengths**2 + m / 4)
    weights = np.linalg.qr(np.c_[taper, taper * size])[0]
    degrees = range(3, max(4, 32 // m) + 1)
    counts = np.array([[comb(m + n - 1, n) - comb(m + n - 3, n - 2)] for n in degrees])
    powers = _harmonic_powers(Z / lengths[:, None], weights, degrees[-1])[3:]
    p_values = stats.chi2.sf(counts * powers, counts)
    return bool(p_values.min() * p_values.size > level)


def _harmonic_powers(directions: np.ndarray, weights: np.ndarray, top: int) -> np.ndarray:
    """Σ wᵢwⱼ Pₙ(uᵢ·uⱼ) for degrees n from 2 to ``top``, and each column of weights.

    Pₙ is the Gegenbauer polynomial with Pₙ(1) = 1. By the addition theorem, the sum is the mean
    square of Σ wᵢ Y(uᵢ) over the harmonics Y of that degree.
    """
    directions, weights = directions.astype(np.float32), weights.astype(np.float32)
    m, powers = directions.shape[1], np.zeros((top + 1, weights.shape[1]))
    for start in range(0, len(directions), _CHUNK):
        cosines = directions[start : start + _CHUNK] @ directions.T
        before, last = np.ones_like(cosines), cosines
        for n in range(1, top):
            rise = n / (n + m - 2)
            before, last = last, (1 + rise) * cosines * last - rise * before
            powers[n + 1] += (last @ weights * weights[start : start + _CHUNK]).sum(0)
    return powers
