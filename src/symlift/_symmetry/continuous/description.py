"""Everything that is said of an algebra once it is found."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import null_space

from symlift._groups.lie import structure
from symlift._groups.lie.elements import is_compact
from symlift._groups.lie.names import algebra_name, ignored_directions
from symlift._groups.lie.structure import homogeneous
from symlift._symmetry.continuous import wording
from symlift._symmetry.continuous.eigenproblem.whitening import centred
from symlift._symmetry.continuous.estimate import Estimate

MAX_CLOSURE_ERROR = 0.1  # about the error of a generator that is barely resolved
_MAGNIFIED = 3  # times the whitened error, beyond which the data count as thin


@dataclass(frozen=True)
class Description:
    """Generators, forms and directions are in the user's coordinates."""

    estimate: Estimate
    tolerance: float
    generators: np.ndarray
    name: str | None
    error: float
    basis_error: float
    direction_error: float
    closure_error: float
    killing_signature: tuple[int, int, int]
    invariant_forms: np.ndarray
    fixed_directions: np.ndarray
    compact: bool
    notes: list[str]


def describe(estimate: Estimate, affine: bool) -> Description:
    """Name and measure an algebra of at least one generator."""
    notes, error, free_error = [], estimate.error(), estimate.generator_error()
    is_flat = estimate.whitening.rank < len(estimate.whitening.mean)
    rigid = estimate.euclidean(affine) if is_flat or free_error > _MAGNIFIED * error else None
    if rigid and free_error > _MAGNIFIED * error:
        notes.append(wording.rigid_note(replace(rigid, draws=estimate.draws).generator_error()))
    estimate = (rigid or estimate).balanced()
    whitening, algebra = estimate.whitening, about_origin(estimate.span, affine)
    tolerance = float(np.clip(3 * max(error, estimate.error()), 0.04, 0.15))
    linear = structure.orthonormal(algebra[:, :-1, :-1], tolerance)

    name, n_ignored = _name(algebra, whitening.rank + affine, tolerance)
    if n_ignored:
        notes.append(wording.ignored_note(n_ignored, whitening.rank + affine))
    forms = whitening.whiten.T @ structure.invariant_forms(linear, tolerance) @ whitening.whiten
    fixed = structure.fixed_directions(linear, tolerance) @ whitening.colour.T
    direction_error = estimate.direction_error(len(fixed))
    if rigid and is_flat:
        fixed = np.vstack([fixed, null_space(whitening.colour.T).T])
    fixed = structure.sparse_basis(fixed, whitening.spread)
    spreads = np.outer(whitening.spread, whitening.spread)
    return Description(
        estimate=estimate,
        tolerance=tolerance,
        generators=_generators(estimate, affine),
        name=name,
        error=error,
        basis_error=max(error, estimate.generator_error()),
        direction_error=direction_error,
        closure_error=structure.closure_error(algebra),
        killing_signature=structure.killing_signature(algebra, tolerance),
        invariant_forms=structure.sparse_basis(forms, 1 / spreads),
        fixed_directions=fixed / np.linalg.norm(fixed, axis=1, keepdims=True),
        compact=is_compact(algebra, tolerance),
        notes=notes,
    )


def describe_nothing(estimate: Estimate) -> Description:
    d = len(estimate.whitening.mean)
    generators, forms, fixed = np.zeros((0, d + 1, d + 1)), np.zeros((0, d, d)), np.zeros((0, d))
    return Description(
        estimate, 0.0, generators, None, 0.0, 0.0, 0.0, 0.0, (0, 0, 0), forms, fixed, False, []
    )


def about_origin(span: np.ndarray, affine: bool) -> np.ndarray:
    """The same algebra without the translations that only centring brought in."""
    return span if affine else structure.orthonormal(homogeneous(span[:, :-1, :-1], 0), -1)


def _generators(estimate: Estimate, affine: bool) -> np.ndarray:
    """A sparse basis on the user's coordinates. A rotation leads with its linear part."""
    whitening = estimate.whitening
    found, scale = whitening.to_data(estimate.span), np.append(whitening.spread, 0.3)
    found[:, :, -1] *= affine
    guide = centred(found, whitening.mean) if affine else None
    return structure.sparse_basis(found, scale[:, None] / scale, guide)


def _name(algebra: np.ndarray, width: int, tolerance: float) -> tuple[str | None, int]:
    """The name once the directions that y ignores are set aside, and their number."""
    ignored = ignored_directions(algebra, width, tolerance)
    if len(ignored):
        rest = homogeneous(np.linalg.svd(ignored)[2][len(ignored) :], 0, 1)
        algebra = structure.orthonormal(rest @ algebra @ rest.T, 0.5)
    closed = len(algebra) and structure.closure_error(algebra) <= MAX_CLOSURE_ERROR
    return algebra_name(algebra, tolerance) if closed else None, len(ignored)
