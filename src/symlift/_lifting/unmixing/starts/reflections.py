"""Finding and undoing the local reflections in a rotation that is nearly right.

Reflecting a smooth signal in the difference between one site and its neighbours barely changes it,
and no rotation undoes a reflection. But it dents the shift invariance of the spectrum.
"""

import numpy as np

from symlift._domains.lattice import Lattice
from symlift._lifting.whitening.samples import WhitenedSamples

_PATCH = 21  # sites that one reflection may involve
_LEAST_GAIN = 0.1  # undoing a lone reflection gains about 1


def undo_reflections(
    whitened: WhitenedSamples, rotation: np.ndarray, lattice: Lattice
) -> np.ndarray:
    """A rotation in lattice order without its local reflections."""
    seen = whitened.log_covariance(rotation)
    ideal = lattice.average(seen)
    offsets = np.abs(lattice.coordinates[:, None] - lattice.coordinates)
    offsets = np.where(lattice.periodic, np.minimum(offsets, lattice.shape - offsets), offsets)
    patches = np.argsort(np.sum(offsets**2, axis=2), axis=1, kind="stable")[:, :_PATCH]
    gains = np.array([_best_mirror(seen, ideal, patch)[0] for patch in patches])
    rotation = rotation.copy()
    for patch in patches[np.argsort(-gains)[: np.sum(gains >= _LEAST_GAIN)]]:
        gain, normal = _best_mirror(seen, ideal, patch)  # an earlier one may have mended this too
        if gain >= _LEAST_GAIN:
            for rows in (rotation, seen, seen.T):
                rows[patch] -= 2 * np.outer(normal, normal @ rows[patch])
    return rotation


def _best_mirror(
    seen: np.ndarray, ideal: np.ndarray, patch: np.ndarray
) -> tuple[float, np.ndarray]:
    """The rise in tr(seen · ideal) from the best reflection within a patch, and its normal n.

    With S and I for the two matrices, the rise is 4 (nᵀSn · nᵀIn − nᵀSIn). It is linearised about
    the last normal, starting from the patch's first site, which leaves an eigenproblem.
    """
    own, wanted = seen[np.ix_(patch, patch)], ideal[np.ix_(patch, patch)]
    both = seen[patch] @ ideal[:, patch]
    both = (both + both.T) / 2
    n = np.eye(len(patch))[0]
    for _ in range(4):
        n = np.linalg.eigh((n @ own @ n) * wanted + (n @ wanted @ n) * own - both)[1][:, -1]
    return float(4 * ((n @ own @ n) * (n @ wanted @ n) - n @ both @ n)), n
