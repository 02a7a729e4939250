"""A sharper test for rows that lie near a quadric, as those of a nearly rigid body do.

A rotation may keep the surface and yet change how thick the layer around it is. The spectrum misses
that, because the thickness is small beside the rest. So here the monomials of degree up to 2 are
whitened, which measures each against its own spread. A symmetry must then turn them rigidly.
"""

import numpy as np
from scipy.linalg import eigh

from symlift._core.linalg import power
from symlift._groups.lie.structure import flat, orthonormal

_MOST_RANK = 16  # which has 153 monomials
_MOST_ROWS = 10_000  # with more, a harmless asymmetry would count as decisive
# Violations over the noise, which is about 1 for a symmetry. One decisive failure shows that the
# spectrum was too blunt, and the other generators then lose the benefit of the doubt.
_DECISIVE, DOUBTFUL = 6, 1.7


def surviving_rotations(
    Z: np.ndarray, span: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float] | None:
    """The part of ``span`` that passes, or None if all of it does.

    ``Z`` holds independent whitened rows. It also gives the violations over the noise, best first,
    and the largest share of a failed generator's motion that is strain.
    """
    Z, width = Z[rng.permutation(len(Z))[:_MOST_ROWS]], Z.shape[1] + 1
    i, j = np.triu_indices(width)
    if width > _MOST_RANK + 1 or len(Z) < 20 * len(i):
        return None
    # An exact surface needs some thickness to be whitened.
    rows = np.c_[Z + rng.normal(0, 0.01, Z.shape), np.ones(len(Z))]
    monomials = rows[:, i] * rows[:, j]
    whiten = power(monomials.T @ monomials / len(Z), -0.5)
    white = monomials @ whiten

    # All affine fields take part, since the whitening of the rows has an error of its own.
    fields = np.eye(width * width)[:-width].reshape(-1, width, width)
    points = rng.standard_normal((2 * len(i), width))
    speeds = points @ fields.mT
    rates = speeds[..., i] * points[:, j] + points[:, i] * speeds[..., j]
    actions = np.linalg.pinv(points[:, i] * points[:, j] @ whiten) @ rates @ whiten
    strains = flat(actions + actions.mT)
    spread = (white.T * (white**2).sum(1)) @ white / len(Z)
    noise = 2 * flat(spread @ actions) @ flat(actions).T / len(Z)
    values, vectors = eigh(strains @ strains.T, noise)
    passed, k = int((values < DOUBTFUL).sum()), len(span)
    if values[k - 1] < _DECISIVE:
        return None
    best = orthonormal(np.tensordot(vectors.T[:passed], fields, 1), -1)
    mixes, cosines, _ = np.linalg.svd(flat(best) @ flat(span).T, full_matrices=False)
    strain, motion = (vectors.T[passed:k] @ each for each in (strains / 2, flat(actions)))
    shares = np.linalg.norm(strain, axis=1) / np.linalg.norm(motion, axis=1)
    return np.tensordot(mixes.T[cosines > 0.9], best, 1), values[:k], float(shares.max())
