"""Weighted least squares by variable projection, from many starts at once.

Linear parameters are solved at every step, and Levenberg–Marquardt moves only the others: Golub and
Pereyra, "The differentiation of pseudo-inverses and nonlinear least squares problems whose
variables separate", with the Jacobian of Kaufman, "A variable projection method for solving
separable nonlinear least squares problems". SciPy's solvers take one start at a time, and their
overhead would be most of a search's time.
"""

from typing import NamedTuple

import numpy as np

from symlift._units.formulas.solver.tape import Tape

_RIDGE = 1e-14  # just above the rounding error of a Gram matrix with a unit diagonal


class Projection(NamedTuple):
    """Sets of parameters whose linear ones are the best for the others."""

    numbers: np.ndarray  # (sets, parameters)
    squares: np.ndarray  # (sets,): the weighted sum of squares, infinite where it has no value
    residuals: np.ndarray  # (sets, rows): weighted, measured less fitted
    basis: np.ndarray  # (sets, linear, rows): what each linear parameter multiplies, normalised
    dual: np.ndarray  # the same shape: the pseudo-inverse of the basis


def project(
    tape: Tape, numbers: np.ndarray, target: np.ndarray, weights: np.ndarray, precise: bool = False
) -> Projection:
    """A Gram matrix is fast. Terms as alike as the powers of a year need the ``precise`` SVD."""
    numbers = numbers.copy()
    numbers[:, tape.linear] = 0
    residuals = (target - tape.forward(numbers)) * weights
    basis: np.ndarray = np.empty((len(numbers), 0, len(target)))
    dual = basis
    if tape.linear:
        basis, sizes = _normalised(tape.backward(tape.linear) * weights)
        if precise:
            dual = np.linalg.pinv(basis.mT, rcond=1e-12)
        else:
            dual = np.linalg.inv(basis @ basis.mT + _RIDGE * np.eye(len(tape.linear))) @ basis
        for _ in range(min(len(tape.linear), 2)):  # again, for the digits that a Gram matrix loses
            solution = np.matvec(dual, residuals)
            residuals = residuals - np.vecmat(solution, basis)
            numbers[:, tape.linear] += solution / sizes
    squares = np.vecdot(residuals, residuals)
    return Projection(numbers, np.where(squares < np.inf, squares, np.inf), residuals, basis, dual)


def descend(
    tape: Tape,
    starts: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    *,
    steps: int,
    tolerance: float,
    precise: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The parameters that each start leads to, and their weighted sums of squares.

    It ends once no start expects to lose more than the share ``tolerance`` of its sum.
    """
    trial = project(tape, starts, target, weights, precise)
    numbers, squares, n_free = trial.numbers, trial.squares, len(tape.nonlinear)
    if not n_free or squares.min() == np.inf:
        return numbers, squares
    gram, slope, sizes = _linearised(tape, trial, weights)
    damping, identity = np.full(len(starts), 1e-3), np.eye(n_free)
    rounding = 1e-28 * np.sum((target * weights) ** 2)
    geometric = [j for j in tape.prefactors if j in tape.nonlinear]
    for _ in range(steps):
        step = np.linalg.solve(gram + damping[:, None, None] * identity, slope[..., None])[..., 0]
        # Damping hides what a narrow valley still holds, unless it is so large as to be stuck.
        hope = np.vecdot(step, slope) * (1 + np.where(damping < 1, damping / 1e-5, 0))
        if not (hope > tolerance * squares + rounding).any():
            break
        moved = numbers.copy()
        moved[:, tape.nonlinear] += step / sizes
        for j in geometric:  # the valley of a·exp(bx) is straight in log a, and sharply bent in a
            moved[:, j] = numbers[:, j] * np.exp(moved[:, j] / numbers[:, j] - 1)
        trial = project(tape, moved, target, weights, precise)
        better = trial.squares < squares
        damping = np.where(better, np.maximum(damping / 10, _RIDGE), np.maximum(damping * 10, 1e-6))
        if better.any():
            new = (trial.numbers, trial.squares, *_linearised(tape, trial, weights))
            for kept, value in zip((numbers, squares, gram, slope, sizes), new, strict=True):
                kept[better] = value[better]
    return numbers, squares


def _linearised(
    tape: Tape, at: Projection, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The normal equations of the nonlinear parameters, and the sizes that scale them."""
    if tape.linear:
        tape.forward(at.numbers, only_linear=True)
    jacobian = tape.backward(tape.nonlinear) * weights
    if tape.linear:
        before = np.vecdot(jacobian, jacobian)
        jacobian -= jacobian @ at.dual.mT @ at.basis
        # Rounding is all that is left of one that a linear parameter absorbs, as b in a·exp(b + x).
        jacobian[np.vecdot(jacobian, jacobian) < 1e-22 * before] = 0
    jacobian, sizes = _normalised(jacobian)
    return jacobian @ jacobian.mT, np.matvec(jacobian, at.residuals), sizes


def _normalised(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vectors at unit length, and their lengths. One that is zero or not finite becomes zero."""
    sizes = np.sqrt(np.vecdot(vectors, vectors))
    if not (usable := (sizes > 1e-150) & (sizes < np.inf)).all():
        vectors[~usable], sizes[~usable] = 0, 1
    return vectors / sizes[..., None], sizes


def linearise(tape: Tape, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values for one set of parameters, and their Jacobian, ``(rows, parameters)``."""
    values = tape.forward(numbers[None])[0]
    return values, tape.backward(range(len(numbers)))[0].T


def inverse_root(jacobian: np.ndarray) -> np.ndarray:
    """R with RᵀR = (JᵀJ)⁻¹. Directions that the rows do not fix get a huge, finite variance."""
    sizes = np.linalg.norm(jacobian, axis=0).clip(1e-100)
    _, singular, right = np.linalg.svd(jacobian / sizes, full_matrices=False)
    return right / singular.clip(1e-10)[:, None] / sizes


def solve(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Linear least squares with columns of very different sizes."""
    sizes = np.linalg.norm(columns, axis=0).clip(1e-300)
    return np.linalg.lstsq(columns / sizes, target, rcond=1e-12)[0] / sizes


def span(columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the same span."""
    sizes = np.linalg.norm(columns, axis=0).clip(1e-300)
    left, singular, _ = np.linalg.svd(columns / sizes, full_matrices=False)
    return left[:, singular > 1e-6]
