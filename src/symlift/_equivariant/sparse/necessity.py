"""How many of a network's hidden vectors the held-out samples call for."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from symlift._equivariant.common.evidence import clearly_lower, n_axes
from symlift._equivariant.nn.network import EquivariantNetwork
from symlift._equivariant.sparse.problems import LeastSquares
from symlift._equivariant.sparse.search import relative_error

GOOD = 1e-4
"""Below this relative squared error, a neural network is no match for the monomials."""


def is_solved(error: float, problem: LeastSquares) -> bool:
    """Whether a relative squared error leaves nothing for another vector or input to add."""
    return error < max(1e-9, problem.resolution)


def beats(
    ours: Tensor, theirs: Tensor, problem: LeastSquares, ratio: float, tested: bool = True
) -> bool:
    """Whether errors are below ``ratio`` times a rival's and, if ``tested``, significantly so."""
    lower = problem.typical(ours) < ratio * problem.typical(theirs)
    return lower and (not tested or clearly_lower(ours.cpu().numpy(), theirs.cpu().numpy()))


def count_needed(
    networks: list[EquivariantNetwork],
    held_out: LeastSquares,
    rng: np.random.Generator,
    ratio: float = 0.98,
    tested: bool = True,
) -> int:
    """The most hidden vectors that beat any fewer, and that matter where they point.

    The second condition guards against a network that merely trained better. To beat a rival takes
    less than ``ratio`` times its squared error and, if ``tested``, statistical significance.
    """

    def errors(network: EquivariantNetwork) -> Tensor:
        return held_out.refreshed(network, reweigh=False).errors(network)

    def turned(network: EquivariantNetwork, j: int) -> Tensor:
        """The errors with vector j pointing elsewhere; on a line, that can only be backwards."""
        other, dim = deepcopy(network), network.signature.dim
        outcomes = []
        for direction in rng.standard_normal((3, dim)) if dim > 1 else -network.hidden[[j]]:
            other.point(j, direction)
            outcomes.append(errors(other))
        return torch.stack(outcomes).mean(0)

    n_needed = 0
    for k, network in enumerate(networks[1:], 1):
        before, after = (relative_error(n, held_out) for n in (networks[n_needed], network))
        # Near an exact fit, mere luck in the choice of terms is worth a large factor.
        if is_solved(before, held_out) or (before < GOOD and after > before / 1000):
            continue
        # A second copy of one direction only gives the search more terms to choose from.
        if n_axes(network.constants().cpu().numpy()) <= n_axes(
            networks[n_needed].constants().cpu().numpy()
        ):
            continue
        ours = errors(network)
        rivals = [errors(networks[n_needed]), *(turned(network, j) for j in range(k))]
        if all(beats(ours, theirs, held_out, ratio, tested) for theirs in rivals):
            n_needed = k
    return n_needed
