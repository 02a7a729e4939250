"""The name of a familiar Lie algebra, from its Killing signature, rank and action."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from symlift._algebra.structure import (
    flat,
    killing_form,
    killing_signature,
    moved_directions,
    orthonormal,
)


class _Simple(NamedTuple):
    name: str
    positive: int
    negative: int
    rank: int
    size: int
    """Real dimensions of its defining action."""


def algebra_name(unit: np.ndarray, tolerance: float) -> str | None:
    """``unit`` is an orthonormal basis of homogeneous generators, without pure noise."""
    linear = orthonormal(unit[:, :-1, :-1], tolerance)
    n_shifts = len(unit) - len(linear)
    name = _linear_name(linear, tolerance) if len(linear) else None
    if not n_shifts:
        return name
    if name == f"so({n_shifts})":
        return f"se({n_shifts})"
    shifts = "R" if n_shifts == 1 else f"R^{n_shifts}"
    if not len(linear):
        return f"{shifts} (translations)"
    return name and f"{f'({name})' if '⊕' in name else name} ⋉ {shifts}"


def ignored_directions(unit: np.ndarray, width: int, tolerance: float) -> np.ndarray:
    """Orthonormal rows v such that every field along v is a generator, as when y ignores v.

    ``width`` is the number of independent fields along one direction.
    """
    values, vectors = np.linalg.eigh((unit @ unit.mT).sum(0)[:-1, :-1])
    return vectors[:, values > width - max(tolerance, 0.2)].T


def _linear_name(unit: np.ndarray, tolerance: float) -> str | None:
    positive, negative, zero = killing_signature(unit, tolerance)
    values, vectors = np.linalg.eigh(killing_form(unit))
    ordered = np.tensordot(vectors.T[np.argsort(abs(values))], unit, 1)
    centre, rest = ordered[:zero], ordered[zero:]
    if any(abs(flat(c @ unit - unit @ c)).max() > tolerance for c in centre):
        return None  # the Killing form is degenerate beyond the centre: a solvable part
    parts = [_semisimple_name(rest, positive, negative, tolerance)] if len(rest) else []
    parts += _abelian_names(centre, tolerance)
    return None if None in parts else " ⊕ ".join(map(str, parts))


def _abelian_names(centre: np.ndarray, tolerance: float) -> list[str]:
    """Rotations make the trace form tr(AB) negative, and stretches positive."""
    if not len(centre):
        return []
    values, vectors = np.linalg.eigh(flat(centre) @ flat(centre.mT).T)
    names = []
    for value, generator in zip(values, np.tensordot(vectors.T, centre, 1), strict=True):
        rates = np.linalg.eigvals(generator)
        if value < -tolerance and abs(rates.real).max() < 2 * tolerance * abs(rates).max():
            names.append("so(2)")
        elif value > tolerance and abs(rates.sum()) < tolerance and len(centre) == 1:
            names.append("so(1,1)")
        else:
            names.append("R")
    return [
        name if (count := names.count(name)) == 1 else f"{name}^{count}"
        for name in dict.fromkeys(names)
    ]


def _semisimple_name(
    unit: np.ndarray, positive: int, negative: int, tolerance: float
) -> str | None:
    """Isomorphic algebras, such as so(3) and su(2), are told apart by the space that they move."""
    size = len(moved_directions(unit, tolerance))
    fitting = [s for s in _catalogue(size) if s.positive <= positive and s.negative <= negative]
    matches = []
    for count in (1, 2, 3, 4) if len(fitting) < 30 else (1, 2):
        for parts in combinations_with_replacement(fitting, count):
            _, positives, negatives, _, sizes = zip(*parts, strict=True)
            if (sum(positives), sum(negatives)) == (positive, negative):
                natural = size == sum(sizes) or (count == 1 and size % sizes[0] == 0)
                matches.append((not natural, parts))
    rank = _rank(unit, tolerance)
    matches = [match for match in matches if sum(part.rank for part in match[1]) == rank]
    if not matches:
        return None
    return " ⊕ ".join(part.name for part in min(matches, key=lambda match: match[0])[1])


def _rank(unit: np.ndarray, tolerance: float) -> int:
    """The dimension of what commutes with a generic element; the least over a few."""
    ranks = []
    for weights in np.random.default_rng(0).standard_normal((5, len(unit))):
        element = np.tensordot(weights, unit, 1)
        adjoint = flat(element @ unit - unit @ element) @ flat(unit).T
        sizes = np.linalg.svd(adjoint, compute_uv=False)
        ranks.append(int((sizes < tolerance * sizes[0] / np.sqrt(len(unit))).sum()))
    return min(ranks)


def _catalogue(size: int) -> Iterator[_Simple]:
    for n in range(3, size + 1):
        for q in range(n // 2 + 1):
            p = n - q
            name = f"so({p},{q})" if q else f"so({n})"
            yield _Simple(name, p * q, n * (n - 1) // 2 - p * q, n // 2, n)
    for n in range(2, size + 1):
        yield _Simple(f"sl({n})", n * (n + 1) // 2 - 1, n * (n - 1) // 2, n - 1, n)
    for n in range(2, size // 2 + 1):
        yield _Simple(f"su({n})", 0, n * n - 1, n - 1, 2 * n)
        yield _Simple(f"sp({2 * n},R)", n * (n + 1), n * n, n, 2 * n)
