"""Where a search starts: the simplest terms, and a first guess at a hidden vector."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from symlift._equivariant.nn.coefficients import Term
from symlift._equivariant.nn.network import EquivariantNetwork
from symlift._equivariant.sparse.problems import LeastSquares

_MOST_COLUMNS = 300  # keeps the one linear fit quick


def live_features(network: EquivariantNetwork) -> list[int]:
    """The invariants that vary, and are not the square of another."""
    return [k for k in network.feature_gain.nonzero()[:, 0].tolist() if k not in network.squares]


def plain_terms(network: EquivariantNetwork) -> tuple[list[Term], list[Term]]:
    """Each basis object alone; and each times one invariant, or the square of one magnitude."""
    bases, features = network.basis_gain.nonzero()[:, 0].tolist(), live_features(network)
    factors = [(k, 1) for k in features] + [(k, 2) for k in features if k < network.n_magnitudes]
    return [(b, ()) for b in bases], [(b, (factor,)) for b in bases for factor in factors]


def linear_estimate(
    network: EquivariantNetwork, problem: LeastSquares, rng: np.random.Generator
) -> Tensor:
    """The last hidden vector, from one least-squares fit of the plain terms.

    A term that is linear in the vector gets a weight for each component, and the direction is the
    one that those weights share. Turning the vector step by step cannot do this: while it is askew
    its terms earn no weight, and so nothing turns it. For a law that is even in the vector, the
    result is as good as random.
    """
    trial, dim = deepcopy(network), network.signature.dim
    roots, simplest = plain_terms(network)
    plain = roots + [simplest[i] for i in rng.permutation(len(simplest))[: 10 * _MOST_COLUMNS]]
    plain = list(filter(network.allows, plain))

    def columns(terms: list[Term], direction: Tensor, samples: LeastSquares) -> Tensor:
        trial.point(-1, direction)
        return samples.design(trial).columns(terms).flatten(1).nan_to_num_(0, 0, 0)

    def those(difference: Tensor, most: int) -> list[Term]:
        equal = difference.norm(dim=1) < 1e-9 * forward.norm(dim=1)
        return [plain[i] for i in equal.nonzero()[:most, 0].tolist()]

    start, axes = network.hidden[-1], torch.eye(dim).to(network.known)
    forward, backward, aside = (columns(plain, v, problem[:5]) for v in (start, -start, axes[0]))
    most = min(_MOST_COLUMNS, problem.target().numel() // 6)
    still = those((forward - backward).abs() + (forward - aside).abs(), most)
    if not (odd := those(forward + backward, most // dim)):
        return start
    turning = torch.stack([columns(odd, axis, problem) for axis in axes])
    rows = torch.cat([turning.flatten(0, 1), columns(still, start, problem)])
    sizes = rows.norm(dim=1).clamp_min(1e-300)
    rows = rows / sizes[:, None]
    gram = rows @ rows.T + 1e-10 * torch.eye(len(rows)).to(rows)
    weights = torch.linalg.solve(gram, rows @ problem.target().flatten()) / sizes
    weights = weights[: dim * len(odd)].reshape(dim, -1)
    return torch.linalg.eigh(weights @ (turning @ turning.mT).sum(0) @ weights.T)[1][:, -1]


def perpendicular(fixed: np.ndarray, found: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A direction at right angles to the constant vectors and to the latest of those ``found``.

    The directions perpendicular to the true one are the usual trap: with the length of a vector,
    its components along them tell all but the sign of the component that matters.
    """
    dim = found.shape[1]
    latest = found[len(found) - len(found) % max(dim - len(fixed), 1) :]
    taken = np.r_[fixed, latest][: dim - 1]
    return np.linalg.qr(np.r_[taken, rng.standard_normal((1, dim))].T)[0][:, -1]
