"""Growing a sparse sum of monomials, and turning the hidden vectors to suit it.

Most physical laws are short sums of products of powers of invariants. Where one is, this finds it
to rounding error in seconds; where not, it leaves a neural network less to learn.
"""

from collections.abc import Iterable
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from symlift._equivariant.coefficients import Term, times
from symlift._equivariant.designs import Design
from symlift._equivariant.network import EquivariantNetwork
from symlift._equivariant.problems import Problem
from symlift._equivariant.selection import EXACT, select

MAX_TERMS = 400
_MAX_FACTORS = 5
_MAX_POWER = 14
_FOLDS = 5
_SHORTLIST = 300
_STARTS = 4
_ROUNDS = 25


def relative_error(network: EquivariantNetwork, problem: Problem) -> float:
    """The typical squared error, as a fraction of that of predicting zero."""
    problem = problem.refreshed(network, reweigh=False)
    nothing = problem.typical(problem.target().square().sum(1))
    return problem.typical(problem.errors(network)) / (nothing or 1)


@torch.no_grad()
def grow(
    network: EquivariantNetwork, problem: Problem, rng: np.random.Generator
) -> EquivariantNetwork:
    """A copy of ``network`` with fitted monomials. Its last hidden vector is found afresh."""
    searches = []
    for _ in range(_STARTS if len(network.hidden) else 1):
        searches.append(search := _Search(deepcopy(network), problem, rng))
        if len(network.hidden):
            search.network.hidden[-1] = torch.as_tensor(rng.standard_normal(network.layout.dim))
        search.run(3)
        if search.errors[-1] < EXACT:
            break
    best = min(searches, key=lambda search: search.errors[-1])
    best.run(_ROUNDS)
    return best.network


@torch.no_grad()
def polish(network: EquivariantNetwork, problem: Problem, n_steps: int) -> Problem:
    """Levenberg–Marquardt on the monomials' weights and the hidden vectors, in place."""
    n_terms, damping = len(network.terms), 1e-8
    for _ in range(n_steps):
        problem = problem.refreshed(network)
        if not n_terms + len(network.hidden):
            break
        gram, slope, before = _normal_equations(network, problem)
        size = gram.diagonal().clone()
        size[n_terms:] = size[n_terms:].mean()  # the same for all components, in any axes
        size = torch.where(size > 0, size, 1).sqrt()
        weights, hidden = network.weights.clone(), network.hidden.clone()
        for _ in range(6):
            ridge = torch.full_like(size, 1e-13)
            ridge[n_terms:] = damping
            step = torch.linalg.solve(gram / size / size[:, None] + ridge.diag(), slope / size)
            step /= size
            network.weights.copy_(weights + step[:n_terms])
            turned = hidden + step[n_terms:].reshape(hidden.shape)
            network.hidden.copy_(torch.nn.functional.normalize(turned))
            if (after := float(problem.errors(network).sum())) <= before:
                damping = max(damping / 30, 1e-8)
                break
            damping *= 30
        else:
            network.weights.copy_(weights)
            network.hidden.copy_(hidden)
            break
        if after > 0.999 * before:
            break
    return problem


def _normal_equations(
    network: EquivariantNetwork, problem: Problem
) -> tuple[Tensor, Tensor, float]:
    """JᵀJ, Jᵀr and rᵀr. The few columns of the hidden vectors come from finite differences."""
    network.hidden.copy_(torch.nn.functional.normalize(network.hidden))
    size = len(network.terms) + network.hidden.numel()
    moments = network.known.new_zeros(size + 1, size + 1)
    for batch in problem.batches(network):
        residual = batch.residual(network)
        columns = [batch.design(network).columns(network.terms)]
        for component in network.hidden.view(-1):
            component += 1e-7
            columns.append((residual - batch.residual(network))[None] / 1e-7)
            component -= 1e-7
        rows = torch.cat([*columns, residual[None]]).flatten(1)
        moments += rows @ rows.T
    return moments[:-1, :-1], moments[-1, :-1], float(moments[-1, -1])


class _Search:
    """Rounds of: propose terms near the current ones, choose among them, and polish."""

    def __init__(
        self, network: EquivariantNetwork, problem: Problem, rng: np.random.Generator
    ) -> None:
        self.network, self.problem, self.rng = network, problem.refreshed(network), rng
        self.errors = [relative_error(network, problem)]
        self.runners_up: list[Term] = []
        live = network.feature_gain.nonzero()[:, 0].tolist()
        self.features = [k for k in live if k not in network.squares]
        self.divisors = set(network.floors.nonzero()[:, 0].tolist())
        self.roots: list[Term] = [(b, ()) for b in network.basis_gain.nonzero()[:, 0].tolist()]
        magnitudes = [k for k in self.features if k < network.n_magnitudes]
        self.first_factors = [(k, 1) for k in self.features] + [(k, 2) for k in magnitudes]
        self.factors = [(k, power) for k in self.features for power in (1, 2)]
        self.factors += [(k, power) for k in sorted(self.divisors) for power in (-3, -2, -1, 3)]

    def run(self, n_rounds: int) -> None:
        for _ in range(n_rounds):
            stalled = len(self.errors) > 3 and self.errors[-1] > 0.95 * self.errors[-3]
            if stalled or self.errors[-1] < EXACT / 100 or not self.roots:
                return
            self._choose()
            self.problem = polish(self.network, self.problem, 4)
            self.errors.append(relative_error(self.network, self.problem))

    def _choose(self) -> None:
        network, target = self.network, self.problem.target()
        design = self.problem.design(network)
        pool = self._propose(design)
        columns = design.columns(pool).nan_to_num_(0, 0, 0)
        sizes = columns.flatten(1).norm(dim=1)
        gains = torch.where(sizes > 1e-8 * target.norm(), 1 / sizes, 0)
        columns *= gains[:, None, None]
        parts = [part.flatten(1) for part in columns.tensor_split(_FOLDS, 1)]
        goals = (target / target.norm()).tensor_split(_FOLDS)
        grams = torch.stack([part @ part.T for part in parts])
        overlaps = torch.stack([a @ y.flatten() for a, y in zip(parts, goals, strict=True)])
        degrees = np.array([sum(abs(power) + 1 for _, power in m) for _, m in pool])
        n_terms, n_rows = len(network.terms), target.numel()
        # By chance alone, the best of some 10⁵ products lowers χ² by about 25; of a few, by less.
        costs = (8 + 3 * degrees) / max(n_rows, 200)
        most = min(2 * n_terms + 24, MAX_TERMS, n_rows // 3)
        chosen, weights = select(grams.cpu().numpy(), overlaps.cpu().numpy(), n_terms, costs, most)
        scaled = target.new_tensor(weights) * gains[chosen] * target.norm()
        network.set_terms([pool[i] for i in chosen], scaled)

    def _propose(self, design: Design) -> list[Term]:
        """The current terms first, then their neighbours, then the most promising products."""
        terms = self.network.terms
        simplest = [(b, (factor,)) for b, _ in self.roots for factor in self.first_factors]
        shorter = [(b, times(m, k, -power)) for b, m in terms for k, power in m]
        nearby = [(b, times(m, k, by)) for b, m in terms for k, _ in m for by in (-2, -1, 1, 2)]
        elsewhere = [(b, m) for _, m in terms for b, _ in self.roots]
        room = max(30, 3_000_000 // design.features[..., 0].numel())
        parents = self._allowed(
            self._some(self.roots, room),
            self._some(terms + shorter, room),
            self.runners_up,
            self._some(elsewhere, room // 2),
            self._some(simplest, room),
        )
        promising: list[Term] = []
        if self.factors:
            residual = self.problem.residual(self.network)
            scores = design.screen(parents, self.factors, residual).nan_to_num_(0, 0, 0)
            # A few from each parent, or one wild parent would fill the list.
            best, which = scores.topk(min(len(self.factors), max(4, _SHORTLIST // len(parents))))
            for place in best.flatten().argsort(descending=True)[:_SHORTLIST].tolist():
                b, monomial = parents[place // best.shape[1]]
                promising.append((b, times(monomial, *self.factors[which.flatten()[place]])))
        self.runners_up = self._allowed(promising)[:30]
        return self._allowed(
            terms,
            self._some(self.roots, _SHORTLIST),
            self._some(simplest, _SHORTLIST // 2),
            self._some(shorter + nearby, _SHORTLIST),
            promising,
        )

    def _some(self, terms: list[Term], most: int) -> list[Term]:
        terms = list(dict.fromkeys(terms))
        if len(terms) <= most:
            return terms
        return [terms[i] for i in self.rng.choice(len(terms), most, replace=False)]

    def _allowed(self, *groups: Iterable[Term]) -> list[Term]:
        return [
            (b, monomial)
            for b, monomial in dict.fromkeys(term for group in groups for term in group)
            if len(monomial) <= _MAX_FACTORS
            and all(abs(n) <= _MAX_POWER and (n > 0 or k in self.divisors) for k, n in monomial)
        ]
