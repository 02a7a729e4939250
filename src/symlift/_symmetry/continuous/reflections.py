"""The reflections that go with an algebra, which its exponentials cannot reach."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import polar

from symlift._groups.lie.elements import is_compact, random_elements
from symlift._groups.lie.structure import (
    fixed_directions,
    flat,
    homogeneous,
    invariant_forms,
    moved_directions,
    orthonormal,
)
from symlift._symmetry.continuous.eigenproblem.whitening import Whitening

_MISFIT = 0.25  # well above a generator's error, and well below a wrong mirror's


@dataclass(frozen=True)
class Reflection:
    """A tested map x → matrix @ x + translation.

    ``status`` is ``"holds"`` (``violation`` is within ``threshold``), ``"violated"`` (it is more
    than twice that) or ``"inconclusive"`` (it lies between, or the map leads away from the data).
    """

    name: str
    status: str
    violation: float
    threshold: float
    matrix: np.ndarray
    translation: np.ndarray


def find_reflections(
    mismatch: Callable[[np.ndarray], float],
    orthogonal: bool,
    span: np.ndarray,
    unit: np.ndarray,
    whitening: Whitening,
    affine: bool,
    tolerance: float,
    rng: np.random.Generator,
) -> list[Reflection]:
    """Test each candidate against elements of the group found, which share its estimation error.

    ``span`` acts on whitened rows, and ``unit`` is the same algebra about the user's origin. For
    ``mismatch`` and ``orthogonal``, see ``Criterion``.
    """
    (elements,) = random_elements(span, [span], 4, None, is_compact(unit, tolerance), rng)
    threshold = float(np.nanmax([5, *(3 * mismatch(element) for element in elements)]))
    linear = orthonormal(unit[:, :-1, :-1], tolerance)
    centre = -whitening.offset
    if affine:
        fields = unit[:, :-1].reshape(-1, whitening.rank + 1)
        centre = -np.linalg.lstsq(fields[:, :-1], fields[:, -1], rcond=tolerance)[0]
    found = []
    for name, matrix in _candidates(linear, whitening, tolerance):
        matrix = polar(matrix)[0] if orthogonal else matrix
        turned = flat(matrix @ linear @ np.linalg.inv(matrix))
        outside = turned - turned @ flat(linear).T @ flat(linear)
        if np.linalg.norm(outside) > _MISFIT * np.linalg.norm(turned):
            continue  # a symmetry must map the algebra onto itself
        change = homogeneous(matrix - np.eye(whitening.rank), centre - matrix @ centre)
        violation = mismatch(change + np.eye(len(change)))
        status = "violated" if violation > 2 * threshold else "inconclusive"
        status = "holds" if violation <= threshold else status
        element = whitening.to_data(change)[:-1]
        on_data = element[:, :-1] + np.eye(len(element))
        found.append(
            Reflection(name, status, violation, threshold, on_data, element[:, -1] * affine)
        )
    return found


def _candidates(
    linear: np.ndarray, whitening: Whitening, tolerance: float
) -> Iterator[tuple[str, np.ndarray]]:
    if len(linear):
        block, lift, lower = _repeated_block(linear, whitening)
        copies = np.eye(len(lower) // block.shape[1])
        for name, mirror in _mirrors(block, tolerance):
            yield name, lift @ np.kron(copies, mirror) @ lower
        fixed, moved = fixed_directions(linear, tolerance), moved_directions(linear, tolerance)
        if len(fixed) and len(fixed) + len(moved) == whitening.rank:
            axes = np.vstack([fixed, moved]).T
            signs = np.repeat([-1, 1], [len(fixed), len(moved)])
            if np.linalg.cond(axes) < 1 / tolerance:
                yield "flip of the fixed directions", axes * signs @ np.linalg.inv(axes)
    yield "inversion", -np.eye(whitening.rank)


def _repeated_block(
    linear: np.ndarray, whitening: Whitening
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The algebra on one vector, if the columns are several vectors that it moves alike.

    A mirror must then reflect all of them at once, and only the user's columns say how they are
    aligned. Also gives the matrices from the vectors' coordinates to z, and back.
    """
    d = len(whitening.colour)
    for size in (s for s in range(2, d // 2 + 1) if d % s == 0):
        spread = whitening.spread.reshape(-1, size).mean(1).repeat(size)
        lift, lower = whitening.whiten * spread, whitening.colour / spread[:, None]
        whole = orthonormal(lower @ linear @ lift)
        block = np.einsum("kcicj->kij", whole.reshape(-1, d // size, size, d // size, size))
        # Only if all copies agree does the sum of the blocks keep the whole norm.
        kept = orthonormal(block / np.sqrt(d // size), np.sqrt(1 - _MISFIT**2))
        if len(kept) == len(linear):
            return kept, lift, lower
    return linear, np.eye(whitening.rank), np.eye(whitening.rank)


def _mirrors(unit: np.ndarray, tolerance: float) -> Iterator[tuple[str, np.ndarray]]:
    """Reflections of one moved direction that keep an invariant form: one for each of its signs."""
    eye = np.eye(unit.shape[1])
    traceless = unit - np.trace(unit, axis1=1, axis2=2)[:, None, None] * eye / len(eye)
    forms = invariant_forms(traceless, tolerance)
    moved = moved_directions(unit, tolerance)
    form = eye
    if len(forms):
        sizes = np.linalg.norm(moved @ forms @ moved.T, axis=(1, 2))
        form = np.tensordot(np.trace(forms, axis1=1, axis2=2), forms, 1)
        form = form if np.linalg.norm(moved @ form @ moved.T) > 0.5 else forms[sizes.argmax()]
        # A generic form tells apart the subspaces that turn separately, so a mirror stays in one.
        generic = np.tensordot(np.cos(np.arange(len(forms))), forms, 1)
        form = form / np.linalg.norm(form, 2) + 0.4 * generic / np.linalg.norm(generic, 2)
    values, vectors = np.linalg.eigh(moved @ form @ moved.T)
    picks = {"mirror": int(abs(values).argmax())}
    if values[0] * values[-1] < -tolerance * (values**2).max():
        space, time = (0, -1) if np.median(values) < 0 else (-1, 0)
        picks = {"mirror": space, "mirror of a time-like direction": time}
    for name, pick in picks.items():
        v = vectors[:, pick] @ moved
        if abs(values[pick]) > tolerance * np.linalg.norm(form, 2):
            yield name, eye - 2 * np.outer(v, form @ v) / values[pick]
