"""Elements of the connected group that an algebra generates. Generators are homogeneous."""

import numpy as np
from scipy.linalg import expm

from symlift._groups.lie.structure import flat, orthonormal

_MIXING_STEPS = 6  # random half turns, after which a rotation has forgotten where it started


def random_elements(
    whitened: np.ndarray,
    actions: list[np.ndarray],
    n: int,
    scale: float | None,
    compact: bool,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """The same n random group elements in each of several ``actions`` of the generators.

    Each step turns by an angle, or boosts by a rapidity, of up to ``scale``. Without a scale,
    several half turns in a row spread the elements almost evenly over a compact group.
    """
    n_steps = _MIXING_STEPS if scale is None and compact and len(whitened) > 1 else 1
    scale = (np.pi if compact else 0.5) if scale is None else scale
    # A rotation's offset from the mean must not count towards its angle.
    sized = whitened[:, :-1, :-1] if compact else whitened
    isotropic = np.linalg.pinv(flat(sized))
    elements = [np.eye(action.shape[1]) for action in actions]
    for _ in range(n_steps):
        weights = rng.standard_normal((n, len(isotropic))) @ isotropic
        speeds = np.linalg.norm(np.tensordot(weights, sized, 1), 2, axis=(1, 2))
        weights *= (rng.uniform(-scale, scale, n) / speeds)[:, None]
        for i, action in enumerate(actions):
            elements[i] = expm(np.tensordot(weights, action, 1)) @ elements[i]
    return elements


def is_compact(unit: np.ndarray, tolerance: float) -> bool:
    """Whether every generator is a rotation: then tr(A²) is negative throughout."""
    linear = unit[:, :-1, :-1]
    if len(orthonormal(linear, tolerance)) < len(unit):
        return False
    linear = orthonormal(linear)
    turning = np.linalg.eigvalsh(flat(linear) @ flat(linear.mT).T)[-1] < -tolerance
    rates = np.linalg.eigvals(linear)
    return bool(turning and (abs(rates.real).max(1) < 2 * tolerance * abs(rates).max(1)).all())
