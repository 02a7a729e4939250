"""Regression and dynamics, both as least squares that is linear in a network's monomials."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from symlift._equivariant.nn.hamiltonian import flow, gauss_legendre
from symlift._equivariant.nn.network import EquivariantNetwork
from symlift._equivariant.sparse.designs import Design, FlowDesign, ValueDesign

_STAGES = 3
_MOST_SLOPES = 8_000_000


@dataclass(frozen=True)
class Problem:
    """Regression: rows ``x`` should give ``y``, and each row's miss is multiplied by ``weight``."""

    x: Tensor
    y: Tensor
    weight: Tensor

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Tensor) -> Self:
        return replace(self, x=self.x[rows], y=self.y[rows], weight=self.weight[rows])

    def rows(self) -> Tensor:
        """Typical inputs of the network."""
        return self.x

    def batch_size(self, network: EquivariantNetwork) -> int:
        return network.batch_size()

    def batches(self, network: EquivariantNetwork) -> Iterator[Self]:
        size = self.batch_size(network)
        return (self[start : start + size] for start in range(0, len(self), size))

    def target(self) -> Tensor:
        """What there is to explain, ``(n, n_outputs)``."""
        return self.y * self.weight[:, None]

    def residual(self, network: EquivariantNetwork) -> Tensor:
        return (self.y - network(self.x)) * self.weight[:, None]

    @torch.no_grad()
    def errors(self, network: EquivariantNetwork) -> Tensor:
        """The squared residual of each sample."""
        squares = [batch.residual(network).square().sum(1) for batch in self.batches(network)]
        return torch.cat(squares).nan_to_num(torch.inf, torch.inf)

    def typical(self, errors: Tensor) -> float:
        """The one figure by which models are compared."""
        return float(errors.mean())

    def design(self, network: EquivariantNetwork) -> Design:
        return ValueDesign(network, self.x, self.weight)

    def refreshed(self, network: EquivariantNetwork, reweigh: bool = True) -> Self:
        """The problem again, with whatever depends on the model brought up to date."""
        return self


@dataclass(frozen=True)
class Collocation(Problem):
    """Dynamics: each observed step ``y`` should be the integral of the flow along its path.

    The path is held at the Gauss nodes ``x``, of shape ``(n, stages, 2, n_bodies, dim)``. With the
    nodes fixed the integral is linear in H, so nothing is differentiated through an integrator;
    ``refreshed`` then moves the nodes onto the path that the new H gives. ``gain`` makes the
    position and momentum of each body dimensionless before their misses are added up.
    """

    start: Tensor
    dt: float
    gain: Tensor

    def __getitem__(self, rows: slice | Tensor) -> Self:
        return replace(super().__getitem__(rows), start=self.start[rows])

    @classmethod
    def between(cls, start: Tensor, end: Tensor, dt: float, alike: bool) -> "Collocation":
        """Straight paths between states ``(n, 2, n_bodies, dim)``, of bodies ``alike`` or not."""
        step = end - start
        size = step.square().sum(-1).mean(0)
        pooled = size.mean(1, keepdim=True).expand_as(size)
        # Where nothing moves, as the momenta of free flight, the state's own size is the yardstick.
        still = 1e-6 * start.square().sum(-1).mean((0, 2))[:, None]
        pooled = torch.where(pooled > still * 1e-12, pooled, torch.where(still > 0, still, 1))
        size = pooled if alike else torch.where(size > 1e-12 * pooled, size, pooled)
        nodes = start[:, None] + _fractions(step) * step[:, None]
        return cls(nodes, step, step.new_ones(len(step)), start, dt, size.rsqrt()[..., None])

    def rows(self) -> Tensor:
        return self.x[:, _STAGES // 2].flatten(1)

    def batch_size(self, network: EquivariantNetwork) -> int:
        """Bounded by a design, which holds the gradient of every invariant in every view."""
        coordinates = 4 * self.y.shape[-1] if network.n_views > 1 else self.y[0].numel()
        slopes = _STAGES * network.n_views * len(network.feature_gain) * coordinates
        return max(1, min(network.batch_size() // _STAGES, _MOST_SLOPES // slopes))

    def target(self) -> Tensor:
        return self._weighted(self.y)

    def residual(self, network: EquivariantNetwork) -> Tensor:
        b = self.y.new_tensor(gauss_legendre(_STAGES)[1])
        step = self.dt * torch.einsum("s,ns...->n...", b, flow(network, self.x))
        return self._weighted(self.y - step)

    def typical(self, errors: Tensor) -> float:
        """A mean with the largest errors capped: a close encounter can outrun the sampling."""
        return float(errors.clamp_max(_outlying(errors)).mean())

    def design(self, network: EquivariantNetwork) -> Design:
        b = self.y.new_tensor(gauss_legendre(_STAGES)[1])
        return FlowDesign(network, self.x, self.dt * self.weight[:, None] * b, self.gain)

    @torch.no_grad()
    def refreshed(self, network: EquivariantNetwork, reweigh: bool = True) -> Self:
        nodes = torch.cat([batch._relaxed(network) for batch in self.batches(network)])
        plain = replace(self, x=nodes, weight=torch.ones_like(self.weight))
        if not reweigh:
            return plain
        errors = plain.errors(network)
        return replace(plain, weight=(1 + errors / _outlying(errors)).rsqrt())

    def _relaxed(self, network: EquivariantNetwork) -> Tensor:
        """Nodes on the model's path, bent to pass through both of the observed states."""
        a, b, c = (self.y.new_tensor(part) for part in gauss_legendre(_STAGES))
        bend = self.dt * (a - c[:, None] * b)
        straight = self.start[:, None] + _fractions(self.y) * self.y[:, None]
        reach = (self.y * self.gain).flatten(1).norm(dim=1)
        nodes = self.x
        for _ in range(8):
            flows = flow(network, nodes)
            detour = torch.einsum("st,nt...->ns...", bend, flows)
            # A poor model must not throw the path further than the step is long.
            sane = (detour * self.gain).flatten(2).norm(dim=2).amax(1) <= reach
            previous, nodes = nodes, straight + torch.where(sane.reshape(-1, 1, 1, 1, 1), detour, 0)
            miss = self._weighted(self.y - self.dt * torch.einsum("s,ns...->n...", b, flows))
            moved = ((nodes - previous) * self.gain).flatten(1).norm(dim=1)
            if moved.median() <= max(0.1 * float(miss.norm(dim=1).median()), 1e-8):
                break
        return nodes

    def _weighted(self, step: Tensor) -> Tensor:
        return (step * self.gain).flatten(1) * self.weight[:, None]


def _fractions(like: Tensor) -> Tensor:
    return like.new_tensor(gauss_legendre(_STAGES)[2]).reshape(-1, 1, 1, 1)


def _outlying(errors: Tensor) -> Tensor:
    """The squared error beyond which a step counts as an outlier."""
    return 25 * errors.kthvalue(max(1, round(0.8 * len(errors)))).values + 1e-12
