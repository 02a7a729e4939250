"""Observed motion as least squares that is linear in a network's monomials.

Each sample is an integral along a short stretch of the path, which is held at the Gauss nodes
``x``. With the nodes fixed the integral is linear in the law, so nothing is differentiated through
an integrator. ``refreshed`` then moves the nodes onto the path that the new law gives.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor

from symlift._equivariant.nn.hamiltonian import flow, gauss_legendre
from symlift._equivariant.nn.network import EquivariantNetwork
from symlift._equivariant.sparse.designs import FlowDesign, TermDesign, ValueDesign
from symlift._equivariant.sparse.problems import LeastSquares

_STAGES = 3  # Gauss nodes in a step, for order 6
_MOST_SLOPES = 8_000_000  # 64 MB at once
_RELAXATIONS = 8  # fixed-point steps for the nodes, which settle in a few


@dataclass(frozen=True)
class PathProblem(LeastSquares):
    """``gain`` makes each body's miss dimensionless, and ``weight`` turns outliers down."""

    gain: Tensor

    # A capped invariant exerts no force, which would let bodies out of a well.
    may_cap: ClassVar[bool] = False

    def rows(self) -> Tensor:
        return self.x[:, self.x.shape[1] // 2].flatten(1)

    def target(self) -> Tensor:
        return self._weighted(self.y)

    def typical(self, errors: Tensor) -> float:
        """A mean with the largest errors capped: a close encounter can outrun the sampling."""
        return float(errors.clamp_max(_outlying(errors)).mean())

    @torch.no_grad()
    def refreshed(self, network: EquivariantNetwork, reweigh: bool = True) -> Self:
        nodes = torch.cat([batch._relaxed(network) for batch in self.batches(network)])
        plain = replace(self, x=nodes, weight=torch.ones_like(self.weight))
        if not reweigh:
            return plain
        errors = plain.errors(network)
        return replace(plain, weight=(1 + errors / _outlying(errors)).rsqrt())

    def _relaxed(self, network: EquivariantNetwork) -> Tensor:
        """Nodes on the model's path, bent to follow the observations."""
        raise NotImplementedError

    def _weighted(self, values: Tensor) -> Tensor:
        return (values * self.gain).flatten(1) * self.weight[:, None]


@dataclass(frozen=True)
class Collocation(PathProblem):
    """Each step ``y`` of the positions and momenta should be the integral of a Hamiltonian flow.

    The nodes have the shape ``(n, stages, 2, n_bodies, dim)``, and ``dt`` has one entry a step.
    """

    start: Tensor
    dt: Tensor

    def __getitem__(self, rows: slice | Tensor) -> Self:
        return replace(super().__getitem__(rows), start=self.start[rows], dt=self.dt[rows])

    @classmethod
    def between(cls, start: Tensor, end: Tensor, dt: Tensor, alike: bool) -> "Collocation":
        """Straight paths between states ``(n, 2, n_bodies, dim)``, of bodies ``alike`` or not."""
        step = end - start
        # Where nothing moves, as the momenta of free flight, the state's own size sets the scale.
        gain = _gains(step, 1e-6 * start.square().sum(-1).mean((0, 2))[:, None], alike)
        nodes = start[:, None] + _fractions(step) * step[:, None]
        return cls(nodes, step, step.new_ones(len(step)), gain, start, dt)

    def batch_size(self, network: EquivariantNetwork) -> int:
        """Bounded by a design, which holds the gradient of every invariant in every view."""
        coordinates = 4 * self.y.shape[-1] if network.n_views > 1 else self.y[0].numel()
        slopes = _STAGES * network.n_views * len(network.feature_gain) * coordinates
        return max(1, min(network.batch_size() // _STAGES, _MOST_SLOPES // slopes))

    def residual(self, network: EquivariantNetwork) -> Tensor:
        return self._miss(flow(network, self.x))

    def design(self, network: EquivariantNetwork) -> TermDesign:
        b = self.y.new_tensor(gauss_legendre(_STAGES)[1])
        return FlowDesign(network, self.x, (self.dt * self.weight)[:, None] * b, self.gain)

    def _miss(self, flows: Tensor) -> Tensor:
        b = self.y.new_tensor(gauss_legendre(_STAGES)[1])
        return self._weighted(self.y - torch.einsum("ns,ns...->n...", self.dt[:, None] * b, flows))

    def _relaxed(self, network: EquivariantNetwork) -> Tensor:
        a, b, c = (self.y.new_tensor(part) for part in gauss_legendre(_STAGES))
        bend = self.dt[:, None, None] * (a - c[:, None] * b)
        straight = self.start[:, None] + _fractions(self.y) * self.y[:, None]
        reach = (self.y * self.gain).flatten(1).norm(dim=1)
        nodes = self.x
        for _ in range(_RELAXATIONS):
            flows = flow(network, nodes)
            detour = torch.einsum("nst,nt...->ns...", bend, flows)
            # A poor model must not throw the path further than the step is long.
            sane = (detour * self.gain).flatten(2).norm(dim=2).amax(1) <= reach
            previous, nodes = nodes, straight + torch.where(sane.reshape(-1, 1, 1, 1, 1), detour, 0)
            if _settled((nodes - previous) * self.gain, self._miss(flows)):
                break
        return nodes


@dataclass(frozen=True)
class WeakForm(PathProblem):
    """Each mean acceleration ``y`` over a window of positions should be that of the law.

    The fields are those of ``windows.AccelerationWindows``. The nodes have the shape ``(n, nodes,
    orders, n_bodies, dim)``, with one order for a law of positions, and two if it has velocities as
    well.
    """

    quadrature: Tensor
    smooth: Tensor
    response: Tensor

    # The quadrature over a window is good to about one part in 10⁴.
    resolution: ClassVar[float] = 1e-8
    most_searched: ClassVar[int] = 500

    def __getitem__(self, rows: slice | Tensor) -> Self:
        own = {name: vars(self)[name][rows] for name in ("quadrature", "smooth", "response")}
        return replace(super().__getitem__(rows), **own)

    @classmethod
    def over(
        cls, y: Tensor, quadrature: Tensor, smooth: Tensor, response: Tensor, alike: bool
    ) -> "WeakForm":
        """Start from the polynomials that smooth the windows."""
        # Without any acceleration, what would move a body by its own distance sets the scale.
        still = 1e-6 * smooth[:, :, 0].square().mean() / response[:, :, 0].square().mean()
        gain = _gains(y, still, alike)
        return cls(smooth, y, y.new_ones(len(y)), gain, quadrature, smooth, response)

    def batch_size(self, network: EquivariantNetwork) -> int:
        return max(1, network.batch_size() // self.x.shape[1])

    def residual(self, network: EquivariantNetwork) -> Tensor:
        return self._miss(self._accelerations(network, self.x))

    def design(self, network: EquivariantNetwork) -> TermDesign:
        gain = self.gain.expand(self.y.shape[1:])[: network.signature.n_outputs].flatten()
        weight = (self.quadrature * self.weight[:, None])[..., None] * gain
        return ValueDesign(network, self.x.flatten(2), weight)

    def _accelerations(self, network: EquivariantNetwork, nodes: Tensor) -> Tensor:
        return network(nodes.flatten(2)).unflatten(-1, self.y.shape[1:])

    def _miss(self, accelerations: Tensor) -> Tensor:
        mean = torch.einsum("ns,ns...->n...", self.quadrature, accelerations)
        return self._weighted(self.y - mean)

    def _relaxed(self, network: EquivariantNetwork) -> Tensor:
        nodes, before = self.x, None
        reach = (self.smooth[:, -1, 0] - self.smooth[:, 0, 0]).flatten(1).norm(dim=1)
        for _ in range(_RELAXATIONS):
            accelerations = self._accelerations(network, nodes)
            detour = torch.einsum("nsot,nt...->nso...", self.response, accelerations)
            sane = detour[:, :, 0].flatten(2).norm(dim=2).amax(1) <= reach
            nodes = self.smooth + torch.where(sane.reshape(-1, 1, 1, 1, 1), detour, 0)
            miss = self._miss(accelerations)
            if before is not None and _settled(miss - before, miss):
                break
            before = miss
        return nodes


def _gains(values: Tensor, still: Tensor, alike: bool) -> Tensor:
    """One over the size of each body's ``values``, whose squares are ``still`` if all vanish."""
    size = values.square().sum(-1).mean(0)
    pooled = size.mean(-1, keepdim=True).expand_as(size)
    pooled = torch.where(pooled > still * 1e-12, pooled, torch.where(still > 0, still, 1))
    size = pooled if alike else torch.where(size > 1e-12 * pooled, size, pooled)
    return size.rsqrt()[..., None]


def _settled(change: Tensor, miss: Tensor) -> bool:
    typical = float(miss.norm(dim=1).median())
    return float(change.flatten(1).norm(dim=1).median()) <= max(0.1 * typical, 1e-8)


def _fractions(like: Tensor) -> Tensor:
    return like.new_tensor(gauss_legendre(_STAGES)[2]).reshape(-1, 1, 1, 1)


def _outlying(errors: Tensor) -> Tensor:
    """The squared error beyond which a sample counts as an outlier."""
    return 25 * errors.kthvalue(max(1, round(0.8 * len(errors)))).values + 1e-12
