"""The whole fit: monomials first, a neural network if they fall short, for each hidden vector."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from symlift._core.progress import progress
from symlift._equivariant.evidence import FEWEST_HELD_OUT, HiddenVectorEvidence, clearly_lower
from symlift._equivariant.nn.network import EquivariantNetwork
from symlift._equivariant.sparse.polishing import refit
from symlift._equivariant.sparse.problems import Problem
from symlift._equivariant.sparse.search import grow, relative_error
from symlift._equivariant.sparse.selection import EXACT
from symlift._equivariant.training import train

# Relative squared errors. Below the first, another vector has nothing to add; below the second,
# nor has a neural network; below the third, a network is no match for the monomials.
_SOLVED, _FINE, _GOOD = 1e-9, 1e-6, 1e-4
_WIDTH = 48

Builder = Callable[[int], EquivariantNetwork]
"""Makes a calibrated network with no terms, given the number of hidden vectors."""


@dataclass(frozen=True)
class Fit:
    """``needed`` holds the hidden vectors that the data call for, which the network may exceed."""

    network: EquivariantNetwork
    error: float
    evidence: HiddenVectorEvidence | None
    needed: np.ndarray
    n_iter: int


def fit_network(
    build: Builder,
    problem: Problem,
    groups: np.ndarray,
    hidden_vectors: int | None,
    max_iter: int,
    rng: np.random.Generator,
    verbose: bool,
) -> Fit:
    """Fit with ``hidden_vectors``, or with as many as help if that is None.

    Samples that share a number in ``groups`` are held out together.
    """
    training, held_out = _split(problem, groups, rng)
    networks = _monomial_fits(build, training, held_out, hidden_vectors, rng, verbose)
    n_iter = 0
    if max_iter and min(relative_error(network, held_out) for network in networks) > _FINE:
        for k in progress(range(len(networks)), "Training networks", verbose):
            networks[k], used = _with_mlp(networks[k], training, held_out, max_iter, rng)
            n_iter = max(n_iter, used)
    errors = tuple(relative_error(network, held_out) ** 0.5 for network in networks)
    shown = _count_needed(networks, held_out, rng)
    # Vectors that halve the error and yet fail the test leave the question open.
    likely = _count_needed(networks, held_out, rng, ratio=0.5, tested=False)
    decided = len(held_out) >= FEWEST_HELD_OUT and likely <= shown
    n_needed = shown if decided else None
    k = max(shown, likely) if hidden_vectors is None else hidden_vectors
    if networks[k].mlp is None and errors[k] ** 2 > EXACT:
        refit(networks[k], problem, 6)
    evidence = None if hidden_vectors == 0 else HiddenVectorEvidence(n_needed, errors)
    needed = networks[k if n_needed is None else n_needed].directions().cpu().numpy()
    return Fit(networks[k], errors[k], evidence, needed, n_iter)


def _split(
    problem: Problem, groups: np.ndarray, rng: np.random.Generator
) -> tuple[Problem, Problem]:
    """Shuffled training samples, and about 15% held out."""
    order = rng.permutation(len(problem))
    if groups.max() < 10:
        groups = np.arange(len(problem))
    n_groups = groups.max() + 1
    held = (rng.permutation(n_groups) < max(2, 0.15 * n_groups))[groups[order]]
    return problem[torch.as_tensor(order[~held])], problem[torch.as_tensor(order[held])]


def _monomial_fits(
    build: Builder,
    training: Problem,
    held_out: Problem,
    hidden_vectors: int | None,
    rng: np.random.Generator,
    verbose: bool,
) -> list[EquivariantNetwork]:
    """One network for each number of hidden vectors, each starting from the vectors before."""
    networks: list[EquivariantNetwork] = []
    most = build(0).signature.dim if hidden_vectors is None else hidden_vectors
    for k in progress(range(most + 1), "Searching monomials", verbose):
        blank = build(k)
        if k > 1:
            blank.point(slice(-1), networks[-1].hidden)
        sample = training[: _search_size(blank, training)]
        rival = relative_error(networks[-1], sample) if k else 0.0
        networks.append(grow(blank, sample, rival, rng))
        if relative_error(networks[-1], held_out) > EXACT:
            refit(networks[-1], training, 3)
        # Untested, since one vector of several that are needed may help too little to be sure of.
        if hidden_vectors is None and (
            relative_error(networks[-1], held_out) < _SOLVED
            or _count_needed(networks, held_out, rng, tested=False) < k
        ):
            break
    return networks


def _search_size(network: EquivariantNetwork, problem: Problem) -> int:
    """Enough samples to choose terms on. Their weights are then fitted on all of them."""
    by_rows = max(100, 5000 // problem.y[0].numel())
    return max(25, min(3000, by_rows, 3 * problem.batch_size(network)))


def _with_mlp(
    sparse: EquivariantNetwork,
    training: Problem,
    held_out: Problem,
    max_iter: int,
    rng: np.random.Generator,
) -> tuple[EquivariantNetwork, int]:
    """The best of the monomials alone, a network beside them, and a network alone."""
    training = training.refreshed(sparse)
    candidates, errors, n_iter = [sparse], [0.98 * relative_error(sparse, held_out)], 0
    for keep_terms in (True, False):
        candidates.append(network := deepcopy(sparse))
        if not keep_terms:
            network.set_terms([])
            network.release()
        source = torch.Generator().manual_seed(int(rng.integers(2**62)))
        network.set_mlp(_WIDTH, source, scale=relative_error(network, training) ** 0.5)
        n_iter = max(n_iter, train(network, training, held_out, max_iter))
        errors.append(relative_error(network, held_out))
        # If the monomials hold up on new samples and leave nothing to learn, the rest is noise.
        noise = 0.9 * errors[0] < errors[1] and errors[0] < 2 * relative_error(sparse, training)
        if noise or min(errors) < _GOOD or not sparse.terms:
            break
    return candidates[np.argmin(errors)], n_iter


def _count_needed(
    networks: list[EquivariantNetwork],
    held_out: Problem,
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

    def beats(ours: Tensor, theirs: Tensor) -> bool:
        lower = held_out.typical(ours) < ratio * held_out.typical(theirs)
        return lower and (not tested or clearly_lower(ours.cpu().numpy(), theirs.cpu().numpy()))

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
        if before < _SOLVED or (before < _GOOD and after > before / 1000):
            continue
        ours = errors(network)
        rivals = [errors(networks[n_needed]), *(turned(network, j) for j in range(k))]
        if all(beats(ours, theirs) for theirs in rivals):
            n_needed = k
    return n_needed
