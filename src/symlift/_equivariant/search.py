"""Growing a sparse sum of monomials, and turning the hidden vectors to suit it.

Most physical laws are short sums of products of powers of invariants. Where one is, this finds it
to rounding error in seconds; where not, it leaves a neural network less to learn.
"""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from symlift._equivariant.coefficients import Term, times
from symlift._equivariant.designs import Design
from symlift._equivariant.network import EquivariantNetwork
from symlift._equivariant.polishing import refit
from symlift._equivariant.problems import Problem
from symlift._equivariant.selection import EXACT, Moments, select

MAX_TERMS = 400
_MAX_FACTORS = 5
_MAX_POWER = 14
_FOLDS = 5
_SHORTLIST = 300
_STARTS = (3, 8)
_ROUNDS = 16
_SPREAD = 0.7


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
    dim, searches = network.layout.dim, []
    # Of the axes of a random frame, one is always within reach of any direction.
    starts = np.concatenate([np.linalg.qr(rng.standard_normal((dim, dim)))[0] for _ in range(2)])
    for start in starts[: np.clip(dim, *_STARTS) if len(network.hidden) else 1]:
        trial = deepcopy(network)
        trial.hidden[-1:] = torch.as_tensor(start)
        searches.append(search := _Search(trial, problem, rng))
        search.run(2)
        found = torch.cat([s.best.directions()[-1:] for s in searches])
        if search.errors[-1] < EXACT or ((found[:-1] * found[-1:]).sum(1).abs() > 0.999).any():
            break
    leader = min(searches, key=lambda search: min(search.errors))
    leader.run(_ROUNDS)
    return leader.best


def _probes(network: EquivariantNetwork, problem: Problem, rng: np.random.Generator) -> Problem:
    """Inputs like the training inputs but more spread out, short of any singularity they avoid."""
    size = max(len(problem), 2000 // (network.n_views * problem.x[0].numel() // 30 + 1))
    a, b, c = (problem[torch.as_tensor(rng.integers(len(problem), size=size))] for _ in range(3))
    reach = torch.as_tensor(rng.uniform(0, _SPREAD, size)).to(a.x)
    probes = replace(a, x=a.x + ((b.x - c.x).movedim(0, -1) * reach).movedim(-1, 0))
    features = network.describe(network.views(probes.rows()))[0]
    clear = ((features >= 5 * network.floors) | (network.floors == 0)).flatten(1).all(1)
    return probes[clear] if clear.any() else problem


class _Search:
    """Rounds of: propose terms near the current ones, choose among them, and polish."""

    def __init__(
        self, network: EquivariantNetwork, problem: Problem, rng: np.random.Generator
    ) -> None:
        self.network, self.problem, self.rng = network, problem.refreshed(network), rng
        self.best, self.errors = deepcopy(network), [relative_error(network, problem)]
        self.probes = _probes(network, problem, rng)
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
            stalled = len(self.errors) > 3 and self.errors[-1] > 0.9 * min(self.errors[:-2])
            if stalled or self.errors[-1] < EXACT or not self.roots:
                return
            self._choose()
            self.problem = refit(self.network, self.problem, 4)
            self.errors.append(relative_error(self.network, self.problem) * (1 + self._leverage()))
            if self.errors[-1] == min(self.errors):
                self.best = deepcopy(self.network)

    def _leverage(self) -> float:
        seen, probed = (
            problem.design(self.network).columns(self.network.terms).flatten(1)
            for problem in (self.problem, self.probes)
        )
        triangle = torch.linalg.qr(seen.T, mode="r").R
        whitened = torch.linalg.solve_triangular(triangle.T, probed, upper=False)
        return float(whitened.square().sum(0).mean().nan_to_num(torch.inf))

    def _choose(self) -> None:
        """Replace the network's terms by the best of a pool."""
        network, target = self.network, self.problem.target()
        design = self.problem.design(network)
        pool = self._propose(design)
        columns = design.columns(pool).nan_to_num_(0, 0, 0)
        sizes = columns.flatten(1).norm(dim=1)
        gains = torch.where(sizes > 1e-8 * target.norm(), 1 / sizes, 0)
        columns *= gains[:, None, None]
        parts = [part.flatten(1) for part in columns.tensor_split(_FOLDS, 1)]
        goals = (target / target.norm()).tensor_split(_FOLDS)
        probed = self.probes.design(network).columns(pool).flatten(1) * gains[:, None]
        probed = probed.nan_to_num_(1e30).clamp_(-1e30, 1e30)
        moments = (
            torch.stack([part @ part.T for part in parts]),
            torch.stack([a @ y.flatten() for a, y in zip(parts, goals, strict=True)]),
            probed @ probed.T / probed.shape[1],
        )
        degrees = np.array([sum(abs(power) + 1 for _, power in m) for _, m in pool])
        n_terms, n_rows = len(network.terms), target.numel()
        # By chance alone, the best of some 10⁵ products lowers χ² by about 25; of a few, by less.
        costs = (8 + 3 * degrees) / np.clip(n_rows, 200, 3000)
        most = min(2 * n_terms + 24, MAX_TERMS, n_rows // 3)
        gathered = Moments(*(part.cpu().numpy() for part in moments))
        chosen, weights = select(gathered, n_terms, costs, most)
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
