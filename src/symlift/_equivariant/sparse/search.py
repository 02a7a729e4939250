"""Growing a sparse sum of monomials, and turning the hidden vectors to suit it.

Most physical laws are short sums of products of powers of invariants. Where one is, this finds it
to rounding error in seconds; where not, it leaves a neural network less to learn.
"""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from symlift._equivariant.nn.coefficients import Term, times
from symlift._equivariant.nn.network import EquivariantNetwork
from symlift._equivariant.sparse.designs import TermDesign
from symlift._equivariant.sparse.polishing import refit
from symlift._equivariant.sparse.problems import LeastSquares
from symlift._equivariant.sparse.selection import FoldMoments, select
from symlift._equivariant.sparse.starts import (
    linear_estimate,
    live_features,
    perpendicular,
    plain_terms,
)

MAX_TERMS = 400  # selection takes time as their cube
_MAX_FACTORS = 5  # a longer product is no law that a reader would recognise
_MAX_POWER = 14  # the Lennard-Jones force is r⁻¹⁴ times a vector
_FOLDS = 5  # of the cross-validation
_SHORTLIST = 300  # candidates of each kind that a round evaluates exactly
_STARTS = 12  # the most directions from which a hidden vector is sought
_ROUNDS = 16  # a search stalls before this many
# Rounds with plain powers alone, which give an exact law its chance before closer imitations.
_PLAIN_ROUNDS = 2
_SPREAD = 0.7  # probes lie up to this share of a gap between samples beyond them
_CURVES, _CURVE_POWERS = 24, 7  # whole bases on offer at once, and their terms


def relative_error(network: EquivariantNetwork, problem: LeastSquares) -> float:
    """The typical squared error, as a fraction of that of predicting zero."""
    problem = problem.refreshed(network, reweigh=False)
    nothing = problem.typical(problem.target().square().sum(1))
    return problem.typical(problem.errors(network)) / (nothing or 1)


@torch.no_grad()
def grow(
    network: EquivariantNetwork, problem: LeastSquares, rival: float, rng: np.random.Generator
) -> EquivariantNetwork:
    """A copy of ``network`` with fitted monomials.

    Its last hidden vector is found afresh, from several starts. They end when two agree, or when
    one halves the error of ``rival``, the fit without that vector, and the next few do no better.
    """
    dim = network.signature.dim
    searches: list[_Search] = []
    fixed = torch.cat([network.known, network.directions()[:-1]]).cpu().numpy()
    found, best = np.zeros((0, dim)), 0
    # With few directions left free, further starts would only repeat the first ones.
    n_starts = _STARTS if dim - len(fixed) > 2 else 2 * max(dim - len(fixed), 1)
    for _ in range(n_starts if len(network.hidden) else 1):
        trial = deepcopy(network)
        if searches:
            trial.point(-1, perpendicular(fixed, found[best:], rng))
        elif len(network.hidden):
            trial.point(-1, linear_estimate(network, problem, rng))
        searches.append(search := _Search(trial, problem, rng))
        search.run(_PLAIN_ROUNDS)
        found = np.r_[found, search.best.directions()[-1:].cpu().numpy()]
        lowest, best = min((min(search.errors), i) for i, search in enumerate(searches))
        if (
            (lowest < problem.resolution and dim > 2)
            or (lowest < rival / 2 and len(found[best:]) >= min(dim - len(fixed), 3))
            or (np.abs(found[:-1] @ found[-1:].T) > 0.999).any()
        ):
            break
    leader = searches[best]
    leader.run(_ROUNDS)
    leader.prune()
    return leader.best


@torch.no_grad()
def first_look(
    network: EquivariantNetwork, problem: LeastSquares, rng: np.random.Generator
) -> EquivariantNetwork:
    """A copy of ``network`` with the monomials that the first rounds of one search find."""
    search = _Search(deepcopy(network), problem, rng)
    search.run(_PLAIN_ROUNDS)
    return search.best


def _probes(
    network: EquivariantNetwork, problem: LeastSquares, rng: np.random.Generator
) -> LeastSquares:
    """Inputs like the training inputs but more spread out, short of any singularity they avoid."""
    size = max(len(problem), 2000 // (network.n_views * problem.x[0].numel() // 30 + 1))
    size = min(size, problem.most_searched)
    a, b, c = (problem[torch.as_tensor(rng.integers(len(problem), size=size))] for _ in range(3))
    reach = torch.as_tensor(rng.uniform(0, _SPREAD, size)).to(a.x)
    probes = replace(a, x=a.x + ((b.x - c.x).movedim(0, -1) * reach).movedim(-1, 0))
    features = network.describe(network.views(probes.rows()))[0]
    clear = ((features >= 5 * network.floors) | (network.floors == 0)).flatten(1).all(1)
    return probes[clear] if clear.any() else problem


class _Search:
    """Rounds of: propose terms near the current ones, choose among them, and polish."""

    def __init__(
        self, network: EquivariantNetwork, problem: LeastSquares, rng: np.random.Generator
    ) -> None:
        self.network, self.problem, self.rng = network, problem.refreshed(network), rng
        self.best, self.errors = deepcopy(network), [relative_error(network, problem)]
        self.probes = _probes(network, problem, rng)
        self.runners_up: list[Term] = []
        self.features = live_features(network)
        self.divisors = set(network.floors.nonzero()[:, 0].tolist())
        self.roots, self.simplest = plain_terms(network)
        self.factors = [(k, power) for k in self.features for power in (1, 2)]
        self.factors += [(k, power) for k in sorted(self.divisors) for power in (-3, -2, -1, 3)]

    def run(self, n_rounds: int) -> None:
        for _ in range(n_rounds):
            done = len(self.errors) - 1
            stalled = done > _PLAIN_ROUNDS + 1 and self.errors[-1] > 0.9 * min(self.errors[:-2])
            if stalled or self.errors[-1] < self.problem.resolution or not self.roots:
                return
            if done == _PLAIN_ROUNDS:
                self.factors += [(~k, power) for k in self.features for power in (1, 3)]
            design = self.problem.design(self.network)
            curves = self._curves() if done in (_PLAIN_ROUNDS + 1, _PLAIN_ROUNDS + 2) else []
            pool = list(filter(self.network.allows, self._allowed(self._propose(design), curves)))
            if not pool:
                return
            self._choose(pool, design, curves)
            self.problem = refit(self.network, self.problem, 4)
            self.errors.append(relative_error(self.network, self.problem) * (1 + self._leverage()))
            if self.errors[-1] == min(self.errors):
                self.best = deepcopy(self.network)

    def prune(self) -> None:
        """Once the fit is exact, drop the terms that made up for a path or axis still unsettled."""
        if self.errors[-1] < self.problem.resolution and self.network.terms:
            self.problem = refit(self.network, self.problem, 4)
            self._choose(self.network.terms, self.problem.design(self.network), [])
            refit(self.network, self.problem, 4)
            self.best = self.network

    def _leverage(self) -> float:
        seen, probed = (
            problem.design(self.network).columns(self.network.terms).flatten(1)
            for problem in (self.problem, self.probes)
        )
        triangle = torch.linalg.qr(seen.T, mode="r").R
        whitened = torch.linalg.solve_triangular(triangle.T, probed, upper=False)
        return float(whitened.square().sum(0).mean().nan_to_num(torch.inf))

    def _choose(self, pool: list[Term], design: TermDesign, curves: list[Term]) -> None:
        """Replace the network's terms by the best of a pool that starts with them."""
        network, target = self.network, self.problem.target()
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
        gathered = FoldMoments(*(part.cpu().numpy() for part in moments))
        # Starting afresh, or from all plain terms at once, can replace many stand-ins together.
        starts = [list(range(n_terms)), []]
        if curves or len(self.errors) <= 2 * _PLAIN_ROUNDS:
            plain = {*self.roots, *self.simplest, *curves}
            starts.append([i for i, term in enumerate(pool) if term in plain][: n_rows // 3])
        chosen, weights = select(gathered, starts, costs, most, self.problem.resolution)
        scaled = target.new_tensor(weights) * gains[chosen] * target.norm()
        network.set_terms([pool[i] for i in chosen], scaled)

    def _curves(self) -> list[Term]:
        """Whole bases for functions of one invariant, such as the potential of a pair.

        Their terms pay only together, so a search that adds one at a time settles for stand-ins.
        """
        magnitudes = [k for k in self.features if k < self.network.n_magnitudes]
        chosen = [(b, max(m[0][0], ~m[0][0])) for b, m in self.network.terms if len(m) == 1]
        chosen += [(b, k) for k in magnitudes for b, _ in self.roots]
        return [
            (b, ((~k, power),))
            for b, k in list(dict.fromkeys(chosen))[:_CURVES]
            for power in range(1, _CURVE_POWERS + 1)
        ]

    def _propose(self, design: TermDesign) -> list[Term]:
        """The current terms first, then their neighbours, then the most promising products."""
        terms = self.network.terms
        shorter = [(b, times(m, k, -power)) for b, m in terms for k, power in m]
        nearby = [(b, times(m, k, by)) for b, m in terms for k, _ in m for by in (-2, -1, 1, 2)]
        elsewhere = [(b, m) for _, m in terms for b, _ in self.roots]
        room = max(30, 3_000_000 // design.features[..., 0].numel())
        parents = self._allowed(
            self._some(self.roots, room),
            self._some(terms + shorter, room),
            self.runners_up,
            self._some(elsewhere, room // 2),
            self._some(self.simplest, room),
        )
        promising: list[Term] = []
        if self.factors:
            residual = self.problem.residual(self.network)
            scores = design.screen(parents, self.factors, residual).nan_to_num_(0, 0, 0)
            if self.network.signature.oriented:
                wanting = torch.tensor([not self.network.allows(parent) for parent in parents])
                odd = torch.tensor([self.network.is_odd((factor,)) for factor in self.factors])
                scores *= (wanting[:, None] == odd).to(scores)
            # A few from each parent, or one wild parent would fill the list.
            best, which = scores.topk(min(len(self.factors), max(4, _SHORTLIST // len(parents))))
            for place in best.flatten().argsort(descending=True)[:_SHORTLIST].tolist():
                b, monomial = parents[place // best.shape[1]]
                promising.append((b, times(monomial, *self.factors[which.flatten()[place]])))
        self.runners_up = self._allowed(promising)[:30]
        return self._allowed(
            terms,
            self._some(self.roots, _SHORTLIST),
            self._some(self.simplest, _SHORTLIST // 2),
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
            and all(
                abs(n) <= _MAX_POWER and (n > 0 or k < 0 or k in self.divisors) for k, n in monomial
            )
        ]
