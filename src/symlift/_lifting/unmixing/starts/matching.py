"""Building a rotation from the covariance's eigenvectors, guided only by rough positions.

On an open lattice the eigenvectors of the covariance are standing waves, known up to sign and to
mixing among those of nearly equal variance. Multiplying by a smooth function of position couples
each wave to its neighbours in frequency, so knowing roughly *where* the rows of any localised
rotation lie is enough to match the waves one by one, strongest first. The rows' shapes, signs and
phases play no part.

The pairing is a functional map, grown from low frequencies to high as in Melzi and others,
"ZoomOut: spectral upsampling for efficient shape correspondence".
"""

from functools import reduce

import numpy as np
from scipy.fft import dct
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from symlift._core.linalg import polar
from symlift._domains.lattice import Lattice


def match_waves(
    rotation: np.ndarray,
    positions: np.ndarray,
    lattice: Lattice,
    guide: np.ndarray | None,
    first: int = 0,
) -> np.ndarray:
    """A rotation in lattice order, from one whose rows lie near ``positions``, of shape ``(d, P)``.

    The spectrum is read from ``guide``, a rough rotation in lattice order; without one, variance is
    taken to fall with frequency. The lattice's strongest wave is paired with the data's
    ``first`` strongest.
    """
    rank = _ranks(lattice)
    for _ in range(2):
        waves = _cosines(lattice) if guide is None else _waves(guide, rank, lattice)
        guide = _matched(rotation, positions, lattice, waves, first)
    assert guide is not None
    return guide


def match_strongest(rotation: np.ndarray, positions: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The first columns of a rough ``match_waves``, from as many first columns of a rotation."""
    return _matched(rotation, positions, lattice, _cosines(lattice)[:, : rotation.shape[1]], 0)


def _matched(
    rotation: np.ndarray, positions: np.ndarray, lattice: Lattice, waves: np.ndarray, first: int
) -> np.ndarray:
    ideal = _smooth_functions((lattice.coordinates + 0.5) / lattice.shape)
    rough = _smooth_functions((rankdata(positions, axis=0) - 0.5) / lattice.n_sites)
    rank = _ranks(lattice)
    width = 2 if lattice.ndim == 1 else 0.5 * (1 + np.add.outer(rank, rank) / rank[-1])
    alike = np.exp(-0.5 * (np.subtract.outer(rank, rank) / width) ** 2)
    count = waves.shape[1]
    couplings = (waves.T * ideal[:, None]) @ waves, (rotation.T * rough[:, None]) @ rotation
    return waves @ _march(*couplings, alike[:count, :count], first)


def _ranks(lattice: Lattice) -> np.ndarray:
    """The rank of each eigenvector, on a frequency scale."""
    return (np.arange(lattice.n_sites) + 0.5) ** (1 / lattice.ndim)


def _cosines(lattice: Lattice) -> np.ndarray:
    """The cosine basis of the lattice, as columns in order of rising frequency."""
    basis = reduce(np.kron, [dct(np.eye(n), axis=0, norm="ortho") for n in lattice.shape])
    return basis[np.argsort(np.sum((lattice.coordinates / lattice.shape) ** 2, axis=1))].T


def _waves(guide: np.ndarray, rank: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The standing waves of the spectrum that ``guide`` shows, as columns, strongest first.

    Ranks stand in for variances, which would leak from strong waves into weak ones. A rough guide
    is least reliable for weak waves, so their spectrum is smoothed the most.
    """
    unit = lattice.coordinates / lattice.shape
    distance = cdist(unit, unit)
    strong = np.minimum(rank, rank[-1] / 3)
    operator = sum(
        lattice.average((guide * part) @ guide.T) * np.exp(-0.5 * (distance / reach) ** 2)
        for part, reach in ((strong, 0.6), (rank - strong, 0.1 * lattice.ndim**2))
    )
    return np.linalg.eigh(operator)[1]


def _smooth_functions(unit: np.ndarray) -> np.ndarray:
    """Half a period of a cosine and of a sine along each axis of the unit box, centred."""
    values = np.concatenate([np.cos(np.pi * unit.T), np.sin(np.pi * unit.T)])
    return values - values.mean(axis=1, keepdims=True)


def _march(ideal: np.ndarray, seen: np.ndarray, alike: np.ndarray, first: int) -> np.ndarray:
    """The rotation A with ``ideal ≈ A @ seen @ A.T`` that mixes only waves which are ``alike``."""
    d = len(alike)
    alike = np.where(alike > 1e-12, alike, 0)  # subnormal numbers would slow every product
    pairing = np.zeros((d, d))
    pairing[0, first] = 1
    count = first + 1
    while count < d:
        count = min(d, max(count + 1, int(1.1 * count)))
        top = np.s_[..., :count, :count]
        for _ in range(3):
            coupled = np.sum(ideal[top] @ (alike[top] * pairing[top]) @ seen[top], axis=0)
            pairing[top] = polar(alike[top] * (coupled + 0.2 * pairing[top]))
    return pairing
