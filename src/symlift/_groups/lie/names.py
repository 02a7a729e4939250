"""The name of a familiar Lie algebra, from its Killing signature, rank and action."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symlift._groups.lie.structure import (
    flat,
    invariant_forms,
    killing_form,
    killing_signature,
    moved_directions,
    orthonormal,
    structure_constants,
)

_MOST_SPLIT = 32  # generators; splitting into ideals takes k⁶ steps


class _Simple(NamedTuple):
    name: str
    positive: int
    negative: int
    rank: int
    size: int
    """Real dimensions of its defining action."""


def algebra_name(unit: np.ndarray, tolerance: float) -> str | None:
    """``unit`` is an orthonormal basis of homogeneous generators."""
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
    zero = killing_signature(unit, tolerance)[2]
    values, vectors = np.linalg.eigh(killing_form(unit))
    ordered = np.tensordot(vectors.T[np.argsort(abs(values))], unit, 1)
    centre, rest = ordered[:zero], ordered[zero:]
    if any(abs(flat(c @ unit - unit @ c)).max() > tolerance for c in centre):
        return None  # the Killing form is degenerate beyond the centre: a solvable part
    parts = [_semisimple_name(rest, tolerance)] if len(rest) else []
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


def _semisimple_name(unit: np.ndarray, tolerance: float) -> str | None:
    name, natural = _simple_name(unit, tolerance)
    if natural or len(unit) > _MOST_SPLIT:
        return name if natural else None
    names = [_simple_name(ideal, tolerance)[0] for ideal in _ideals(unit, tolerance)]
    return None if None in names else " ⊕ ".join(sorted(map(str, names)))


def _simple_name(unit: np.ndarray, tolerance: float) -> tuple[str | None, bool]:
    """A name, and whether the space moved is made of copies of its defining action.

    That is what tells isomorphic algebras apart, such as so(3) and su(2).
    """
    size = len(moved_directions(unit, tolerance))
    marks = (*killing_signature(unit, tolerance)[:2], _rank(unit, tolerance))
    matches = [s for s in _catalogue(size) if (s.positive, s.negative, s.rank) == marks]
    if not matches or marks[0] + marks[1] < len(unit):
        return None, False
    best = min(matches, key=lambda simple: size % simple.size > 0)
    return best.name, size % best.size == 0


def _ideals(unit: np.ndarray, tolerance: float) -> list[np.ndarray]:
    """The simple ideals: on each, every invariant form is a multiple of the Killing form."""
    forms = invariant_forms(structure_constants(unit).mT, tolerance)
    ideals = [unit]
    for weights in np.random.default_rng(0).standard_normal((8, len(forms))):
        ratio = np.linalg.solve(killing_form(unit), np.tensordot(weights, forms, 1))
        values, vectors = np.linalg.eig(ratio)
        order = np.argsort(values.real)
        cuts = np.flatnonzero(np.diff(values.real[order]) > 2 * tolerance * abs(values).max()) + 1
        if len(cuts) >= len(ideals):
            spans = (np.c_[vectors[:, p].real, vectors[:, p].imag] for p in np.split(order, cuts))
            axes = (np.linalg.svd(span)[0][:, : span.shape[1] // 2] for span in spans)
            ideals = [np.tensordot(part.T, unit, 1) for part in axes]
    return ideals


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
