"""The whole fit: monomials first, a neural network if they fall short, for each hidden vector."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from symlift._core.progress import progress
from symlift._equivariant.common.evidence import FEWEST_HELD_OUT, HiddenVectorEvidence
from symlift._equivariant.nn.network import EquivariantNetwork
from symlift._equivariant.sparse.necessity import GOOD, beats, count_needed, is_solved
from symlift._equivariant.sparse.polishing import refit
from symlift._equivariant.sparse.problems import LeastSquares
from symlift._equivariant.sparse.search import first_look, grow, relative_error
from symlift._equivariant.sparse.selection import EXACT
from symlift._equivariant.sparse.training import train

_FINE = 1e-6
"""A relative squared error below which a neural network has nothing to add."""

_RICHER = 0.8
"""More inputs must bring the squared error down to this fraction."""

_HOPELESS = 25
"""No network is trained to catch up with monomials whose squared error is this much lower."""

_WIDTH = 48  # units in a layer; few enough for full-batch L-BFGS

Builder = Callable[[int], EquivariantNetwork]
"""Makes a calibrated network with no terms, given the number of hidden vectors."""


@dataclass(frozen=True)
class NetworkFit:
    """``needed`` holds the hidden vectors that the data call for, which the network may exceed.

    ``choice`` is the index of the candidate that was taken.
    """

    network: EquivariantNetwork
    error: float
    evidence: HiddenVectorEvidence | None
    needed: np.ndarray
    n_iter: int
    choice: int
    n_held_out: int


def fit_network(
    candidates: Sequence[tuple[Builder, LeastSquares]],
    groups: np.ndarray,
    hidden_vectors: int | None,
    max_iter: int,
    rng: np.random.Generator,
    verbose: bool,
) -> NetworkFit:
    """Fit with ``hidden_vectors``, or with as many as help if that is None.

    The candidates see the same samples through ever more inputs, and a later one is taken only if
    its monomials are clearly better. Samples that share a number in ``groups`` are held out
    together.
    """
    split = _Split.drawn(groups, rng)
    networks: list[EquivariantNetwork] = []
    choice, lowest = 0, torch.zeros(0)
    for index, (build, problem) in enumerate(candidates):
        found = _monomial_fits(build, problem, split, hidden_vectors, rng, verbose)
        held_out = problem[split.held_out]
        best = min(found, key=lambda network: relative_error(network, held_out))
        misses = held_out.refreshed(best, reweigh=False).errors(best)
        if not index or beats(misses, lowest, held_out, _RICHER):
            choice, networks, lowest = index, found, misses
        if is_solved(relative_error(best, held_out), problem):
            break
    problem = candidates[choice][1]
    training, held_out = problem[split.training], problem[split.held_out]
    n_iter = 0
    if max_iter:
        contenders = _contenders([relative_error(n, held_out) for n in networks], hidden_vectors)
        for k in progress(contenders, "Training networks", verbose):
            networks[k], used = _with_mlp(networks[k], training, held_out, max_iter, rng)
            n_iter = max(n_iter, used)
    errors = tuple(relative_error(network, held_out) ** 0.5 for network in networks)
    shown = count_needed(networks, held_out, rng)
    # Vectors that halve the error and yet fail the test leave the question open.
    likely = count_needed(networks, held_out, rng, ratio=0.5, tested=False)
    decided = len(held_out) >= FEWEST_HELD_OUT and likely <= shown
    n_needed = shown if decided else None
    k = max(shown, likely) if hidden_vectors is None else hidden_vectors
    if networks[k].mlp is None and errors[k] ** 2 > EXACT:
        refit(networks[k], problem, 6)
    evidence = None if hidden_vectors == 0 else HiddenVectorEvidence(n_needed, errors)
    needed = networks[k if n_needed is None else n_needed].directions().cpu().numpy()
    return NetworkFit(networks[k], errors[k], evidence, needed, n_iter, choice, len(held_out))


@torch.no_grad()
def quick_error(build: Builder, problem: LeastSquares, rng: np.random.Generator) -> float:
    """The relative RMS error, on other samples, of the monomials that a short search finds."""
    split, blank = _Split.drawn(np.arange(len(problem)), rng), build(0)
    sample = problem[split.sample(min(500, _search_size(blank, problem)))]
    return relative_error(first_look(blank, sample, rng), problem[split.held_out]) ** 0.5


@dataclass(frozen=True)
class _Split:
    """Shuffled indices of the training samples, and of about 15% that are held out."""

    training: Tensor
    held_out: Tensor
    groups: np.ndarray

    @classmethod
    def drawn(cls, groups: np.ndarray, rng: np.random.Generator) -> "_Split":
        order = rng.permutation(len(groups))
        if groups.max() < 10:
            groups = np.arange(len(groups))
        n_groups = groups.max() + 1
        held = (rng.permutation(n_groups) < max(2, 0.15 * n_groups))[groups[order]]
        return cls(torch.as_tensor(order[~held]), torch.as_tensor(order[held]), groups)

    def sample(self, size: int) -> Tensor:
        """Some training samples, with each group in one run, so that folds keep it together."""
        chosen = self.training[:size]
        _, first, group = np.unique(self.groups[chosen.numpy()], True, True)
        return chosen[np.argsort(first[group], kind="stable")]


def _monomial_fits(
    build: Builder,
    problem: LeastSquares,
    split: _Split,
    hidden_vectors: int | None,
    rng: np.random.Generator,
    verbose: bool,
) -> list[EquivariantNetwork]:
    """One network for each number of hidden vectors, each starting from the vectors before."""
    training, held_out = problem[split.training], problem[split.held_out]
    networks: list[EquivariantNetwork] = []
    most = build(0).signature.dim if hidden_vectors is None else hidden_vectors
    for k in progress(range(most + 1), "Searching monomials", verbose):
        blank = build(k)
        if k > 1:
            blank.point(slice(-1), networks[-1].hidden)
        sample = problem[split.sample(_search_size(blank, training))]
        rival = relative_error(networks[-1], sample) if k else 0.0
        networks.append(grow(blank, sample, rival, rng))
        if relative_error(networks[-1], held_out) > EXACT:
            refit(networks[-1], training, 3)
        # Untested, since one vector of several that are needed may help too little to be sure of.
        if hidden_vectors is None and (
            is_solved(relative_error(networks[-1], held_out), problem)
            or count_needed(networks, held_out, rng, tested=False) < k
        ):
            break
    return networks


def _search_size(network: EquivariantNetwork, problem: LeastSquares) -> int:
    """Enough samples to choose terms on. Their weights are then fitted on all of them."""
    by_rows = max(100, 5000 // problem.y[0].numel())
    return max(25, min(problem.most_searched, by_rows, 3 * problem.batch_size(network)))


def _contenders(errors: list[float], hidden_vectors: int | None) -> list[int]:
    """The numbers of hidden vectors for which a neural network could change the outcome."""
    if min(errors) <= _FINE:
        return []
    return [
        k
        for k, error in enumerate(errors)
        if k == hidden_vectors or error <= min([_HOPELESS * min(errors), *errors[:k]])
    ]


def _with_mlp(
    sparse: EquivariantNetwork,
    training: LeastSquares,
    held_out: LeastSquares,
    max_iter: int,
    rng: np.random.Generator,
) -> tuple[EquivariantNetwork, int]:
    """The best of the monomials alone, a network beside them, and a network alone.

    The held-out samples also stop the training, which flatters a network. So it displaces the
    monomials, which print as a formula and extrapolate, only if it is far or significantly better.
    """
    training = training.refreshed(sparse)
    candidates, errors, n_iter = [sparse], [relative_error(sparse, held_out)], 0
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
        if noise or min(errors) < GOOD or not sparse.terms:
            break
    best = candidates[np.argmin(errors)]
    ours, theirs = (held_out.refreshed(n, reweigh=False).errors(n) for n in (best, sparse))
    better = beats(ours, theirs, held_out, 0.6, tested=False) or beats(ours, theirs, held_out, 0.95)
    return best if better else sparse, n_iter
