"""What a span of matrices is, as a Lie algebra. Generators come as a stack ``(k, d, d)``."""

import numpy as np
from scipy.linalg import expm, qr

_CLOSURE_PAIRS = 3000  # a sample that gives the mean to 2%


def orthonormal(stack: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """A basis of the span that is orthonormal entrywise, less what is below ``tolerance``."""
    if not stack.size:
        return stack[:0]
    _, sizes, rows = np.linalg.svd(flat(stack), full_matrices=False)
    return rows[sizes > tolerance].reshape(-1, *stack.shape[1:])


def flat(stack: np.ndarray) -> np.ndarray:
    return stack.reshape(len(stack), int(np.prod(stack.shape[1:])))


def homogeneous(linear: np.ndarray, shift: np.ndarray | float, corner: float = 0) -> np.ndarray:
    """``[[linear, shift], [0, corner]]``, for one matrix or a stack."""
    *stack, rows, columns = linear.shape
    result = np.zeros((*stack, rows + 1, columns + 1))
    result[..., :-1, :-1], result[..., :-1, -1], result[..., -1, -1] = linear, shift, corner
    return result


def sparse_basis(
    stack: np.ndarray, scale: np.ndarray, guide: np.ndarray | None = None
) -> np.ndarray:
    """A basis of the same span in which each member has a 1 where all the others have a 0.

    Where the span has a basis with disjoint supports, such as rotations in coordinate planes, this
    is it. The 1s go to the entries that are largest once divided by ``scale``, in ``guide``
    if that is given: the same members, in coordinates where sizes mean more.
    """
    if not len(stack):
        return stack
    rows = flat(orthonormal((stack if guide is None else guide) / scale))
    # Of entries that are equal but for noise, the earlier one leads, whatever the seed.
    preference = np.linspace(1, 0.7, rows.shape[1])
    pivots = np.sort(qr(rows * preference, mode="r", pivoting=True)[1][: len(rows)])
    rows = flat(orthonormal(stack / scale, -1) * scale)
    return np.linalg.solve(rows[:, pivots], rows).reshape(stack.shape)


def balancing(unit: np.ndarray) -> np.ndarray | None:
    """A change of basis g after which the span of g A g⁻¹ is closed under transposition.

    Rotations are then antisymmetric and boosts symmetric. It descends Σ‖A‖², whose gradient is
    Σ [A, Aᵀ]. The result is None if the span needs no change, or has no such basis.
    """
    change = np.eye(unit.shape[1])
    for step in range(min(200, 20_000 // len(change) ** 2)):
        gradient = (unit @ unit.mT - unit.mT @ unit).sum(0)
        stiffness = np.linalg.norm((unit @ unit.mT + unit.mT @ unit).sum(0), 2)
        if np.linalg.norm(gradient, 2) <= 0.01 * stiffness:
            return change if step else None
        move = expm(-0.5 * gradient / stiffness)
        change, unit = move @ change, orthonormal(move @ unit @ np.linalg.inv(move), -1)
        if np.linalg.cond(change) > 1e4:
            break
    return None


def structure_constants(basis: np.ndarray) -> np.ndarray:
    """c[i, j, k] with [A_i, A_j] = Σ c[i, j, k] A_k, by least squares."""
    constants = np.zeros((len(basis),) * 3)
    dual = np.linalg.pinv(flat(basis))
    for i, generator in enumerate(basis):
        constants[i] = flat(generator @ basis - basis @ generator) @ dual
    return constants


def closure_error(unit: np.ndarray) -> float:
    """The root mean square part of [A, B] outside the span, for an orthonormal basis."""
    i, j = np.triu_indices(len(unit), 1)
    if not len(i):
        return 0.0
    i, j = (index[:: 1 + len(index) // _CLOSURE_PAIRS] for index in (i, j))
    brackets = flat(unit[i] @ unit[j] - unit[j] @ unit[i])
    outside = brackets - brackets @ flat(unit).T @ flat(unit)
    return float(np.sqrt((outside**2).sum(1).mean()))


def is_torus(rotations: np.ndarray) -> bool:
    """Whether there are some antisymmetric generators, and they commute."""
    if not 0 < len(rotations) <= rotations.shape[1] // 2:
        return False
    unit = orthonormal(rotations, -1)
    return bool(
        np.linalg.norm(unit[:, None] @ unit - unit @ unit[:, None], axis=(2, 3)).max() < 0.15
    )


def killing_form(unit: np.ndarray) -> np.ndarray:
    """tr(ad A ad B) = Σ ⟨E, [A, [B, E]]⟩ over an orthonormal basis E, without the k³ constants."""
    sandwich = np.einsum("aij,akl->ikjl", unit, unit, optimize=True)
    inner = np.einsum("bik,ikjl->bjl", unit, sandwich, optimize=True)  # Σ Eᵀ A E
    mixed = flat(inner) @ flat(unit.mT).T
    sides = unit @ ((unit @ unit.mT).sum(0)) + (unit.mT @ unit).sum(0) @ unit
    form = flat(unit.mT) @ flat(sides).T - mixed - mixed.T
    return (form + form.T) / 2


def killing_signature(unit: np.ndarray, tolerance: float) -> tuple[int, int, int]:
    """The numbers of positive (boost-like), negative (rotation-like) and zero eigenvalues."""
    if not len(unit):
        return 0, 0, 0
    values = np.linalg.eigvalsh(killing_form(unit))
    floor = tolerance * max(np.abs(values).max(), 1 / unit.shape[1])
    return (
        int((values > floor).sum()),
        int((values < -floor).sum()),
        int((abs(values) <= floor).sum()),
    )


def invariant_forms(unit: np.ndarray, tolerance: float) -> np.ndarray:
    """An orthonormal basis of the symmetric Q with AᵀQ + QA = 0, which keep zᵀQz."""
    d = unit.shape[1]
    i, j = np.triu_indices(d)
    forms = np.eye(d)[i, :, None] * np.eye(d)[j, None]
    forms = (forms + forms.mT) / np.where(i == j, 2, np.sqrt(2))[:, None, None]
    # Σ ‖AᵀQ + QA‖² = 2 Σ ⟨Q, AAᵀQ + AQA⟩
    sandwich = np.einsum("aij,akl->iljk", unit, unit, optimize=True).reshape(d * d, d * d)
    images = flat((unit @ unit.mT).sum(0) @ forms) + flat(forms) @ sandwich.T
    null = _null_space(2 * flat(forms) @ images.T, tolerance)
    return np.tensordot(null, forms, 1)


def rectified(unit: np.ndarray, tolerance: float) -> np.ndarray:
    """The span nearby that keeps exactly the quadratic forms that this one nearly keeps.

    Forms and generators are fitted to each other in turn. If that does not settle, there is no such
    span, and the given one is returned.
    """
    current, d = unit, unit.shape[1]
    for _ in range(100 if len(unit) else 0):
        forms = invariant_forms(current, tolerance)
        errors = forms[:, None] @ current[:4]  # a few generators show the error of all
        if not len(forms) or abs(errors + errors.mT).max() < 1e-12:
            return current
        # Σ ‖AᵀQ + QA‖² = 2 Σ ⟨A, Q²A + QAᵀQ⟩
        sandwich = np.einsum("aij,akl->ilkj", forms, forms, optimize=True).reshape(d * d, d * d)
        keepers = _null_space(np.kron((forms @ forms).sum(0), np.eye(d)) + sandwich, tolerance)
        current = orthonormal((flat(current) @ keepers.T @ keepers).reshape(unit.shape), 0.5)
        if len(current) < len(unit):
            break
    return unit


def fixed_directions(unit: np.ndarray, tolerance: float) -> np.ndarray:
    """Orthonormal rows v with Av = 0 for every generator."""
    return _null_space((unit.mT @ unit).sum(0), tolerance)


def moved_directions(unit: np.ndarray, tolerance: float) -> np.ndarray:
    """Orthonormal rows that span the velocities Az."""
    still = fixed_directions(unit.mT, tolerance)
    return np.linalg.svd(still)[2][len(still) :] if len(still) else np.eye(unit.shape[1])


def _null_space(gram: np.ndarray, tolerance: float) -> np.ndarray:
    values, vectors = np.linalg.eigh((gram + gram.T) / 2)
    return vectors[:, values <= tolerance**2 * values[-1]].T
