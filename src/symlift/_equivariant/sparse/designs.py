"""What each candidate term would add to a fit: exactly for a few, and roughly for very many."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import torch
from torch import Tensor

from symlift._equivariant.nn.coefficients import Monomial, Monomials, Term, derivatives
from symlift._equivariant.nn.features import Views
from symlift._equivariant.nn.network import EquivariantNetwork

_CELLS = 2_000_000  # 16 MB at once

Factors = Sequence[tuple[int, int]]


class TermDesign:
    """The invariants of a fixed set of samples, from which any term can be evaluated."""

    features: Tensor
    floors: Tensor
    cells_per_term: int

    def columns(self, terms: Sequence[Term]) -> Tensor:
        """The weighted prediction of each term on its own, ``(n_terms, n, n_outputs)``."""
        size = max(1, _CELLS // self.cells_per_term)
        starts = range(0, max(len(terms), 1), size)
        return torch.cat([self._columns(terms[start : start + size]) for start in starts])

    def screen(self, parents: Sequence[Term], factors: Factors, residual: Tensor) -> Tensor:
        """About how much of ``residual`` each parent times each factor explains.

        It takes a few matrix products, since no candidate is ever formed.
        """
        raise NotImplementedError

    def single(self) -> Self:
        """A copy in single precision."""
        twin = copy(self)
        floats = {
            n: t for n, t in vars(self).items() if torch.is_tensor(t) and t.is_floating_point()
        }
        vars(twin).update({name: tensor.float() for name, tensor in floats.items()})
        return twin

    def neural(self, network: EquivariantNetwork) -> Tensor:
        """The weighted prediction of the network's neural part, ``(n, n_outputs)``."""
        raise NotImplementedError

    def _columns(self, terms: Sequence[Term]) -> Tensor:
        raise NotImplementedError

    def _values(self, monomials: Sequence[Monomial]) -> Tensor:
        module = Monomials(monomials).to(self.features.device)
        return module(self.features, self.floors).movedim(-1, 0)


class ValueDesign(TermDesign):
    """Terms as they enter a regression: a monomial times a basis object.

    A sample is a weighted sum over its rows ``x``, of shape ``(n, nodes, n_columns)``. ``weight``
    broadcasts to ``(n, nodes, width)``, where the width is that of one basis object.
    """

    def __init__(self, network: EquivariantNetwork, x: Tensor, weight: Tensor) -> None:
        self.floors, self.gather = network.floors, network.gather
        self.features, basis = network.describe(network.views(x))
        weight = weight * network.output_scale
        self.basis = (basis * weight[:, :, None, None]).movedim(3, 0).contiguous()
        self.cells_per_term = self.basis[0].numel()

    def neural(self, network: EquivariantNetwork) -> Tensor:
        coefficients = network.neural(self.features).movedim(-1, 0)
        return self.gather((coefficients[..., None] * self.basis).sum(0).sum(1))

    def _columns(self, terms: Sequence[Term]) -> Tensor:
        values = self._values([monomial for _, monomial in terms])
        bases = [b for b, _ in terms]
        total = values[:, :, 0, :, None] * self.basis[bases, :, 0]
        for node in range(1, values.shape[2]):
            total.addcmul_(values[:, :, node, :, None], self.basis[bases, :, node])
        return self.gather(total)

    def screen(self, parents: Sequence[Term], factors: Factors, residual: Tensor) -> Tensor:
        bases, (n_views, width) = [b for b, _ in parents], self.basis.shape[-2:]
        residual = residual.reshape(len(residual), 1, -1, width)
        residual = residual.repeat_interleave(n_views // residual.shape[2], 2)
        parent = self._values([monomial for _, monomial in parents]).flatten(1)
        factor = self._values([(factor,) for factor in factors]).flatten(1).T
        aligned = parent * (self.basis * residual).sum(-1).flatten(1)[bases]
        energy = parent.square() * self.basis.square().sum(-1).flatten(1)[bases]
        overlap, size = aligned @ factor, energy @ factor.square()
        # The same again with the parent projected out, as it is when the parent is in the model.
        shared = energy @ factor
        mean = shared / energy.sum(1, keepdim=True)
        beside = (overlap - mean * aligned.sum(1, keepdim=True)).square()
        return torch.maximum(overlap.square() / size, beside / (size * (1 + 1e-9) - mean * shared))


class FlowDesign(TermDesign):
    """Terms as they enter a step of the motion: the integral of their Hamiltonian flow."""

    def __init__(
        self, network: EquivariantNetwork, nodes: Tensor, weight: Tensor, gain: Tensor
    ) -> None:
        self.floors = network.floors
        views = network.views(nodes.flatten(-3))
        self.features = network.describe(views)[0]
        n_bodies, dim = nodes.shape[-2:]
        vector = torch.tensor(network.signature.views(), device=nodes.device)
        # ∂/∂p moves q, and −∂/∂q moves p. Slopes are per view, and are routed to bodies afterwards.
        moved = (vector + n_bodies) % (2 * n_bodies)
        signed = torch.where(vector < n_bodies, -1, 1) * gain.flatten()[moved]
        routes = nodes.new_zeros(moved.numel(), 2 * n_bodies)
        routes[torch.arange(moved.numel()), moved.flatten()] = signed.flatten()
        self.routes = torch.kron(routes, torch.eye(dim).to(nodes))
        self.slopes = _slopes(network, views, self.features, 1 / gain.flatten()[vector[0]])
        self.slopes *= (weight * network.output_scale / network.n_views)[..., None, None, None]
        self.cells_per_term = self.slopes[0, :, 0].numel()

    def _partials(self, monomials: Sequence[Monomial]) -> tuple[Tensor, Tensor, Tensor]:
        """For each factor of each monomial: the monomial's index, the feature, and ∂/∂feature."""
        found = [(i, *part) for i, m in enumerate(monomials) for part in derivatives(m)]
        reduced = self._values([monomial for *_, monomial in found])
        table = torch.tensor([row[:3] for row in found]).to(reduced.device, torch.long).view(-1, 3)
        return table[:, 0], table[:, 1], table[:, 2, None, None, None] * reduced

    def _columns(self, terms: Sequence[Term]) -> Tensor:
        owners, features, partials = self._partials([monomial for _, monomial in terms])
        pieces = self.slopes.new_zeros(len(terms), *self.slopes[0, :, 0].shape)
        for k in features.unique().tolist():
            mine = features == k
            piece = partials[mine, :, 0, :, None, None] * self.slopes[k, :, 0]
            for stage in range(1, partials.shape[2]):
                piece.addcmul_(partials[mine, :, stage, :, None, None], self.slopes[k, :, stage])
            pieces.index_add_(0, owners[mine], piece)
        return self._to_bodies(pieces)

    def neural(self, network: EquivariantNetwork) -> Tensor:
        with torch.enable_grad():
            features = self.features.detach().requires_grad_()
            energy = network.neural(features).sum()
        (partials,) = torch.autograd.grad(energy, features, create_graph=torch.is_grad_enabled())
        slopes = self.slopes.flatten(-2).movedim(0, -2)
        pieces = (partials[..., None, :] @ slopes).sum((1, 3))
        return self._to_bodies(pieces.unflatten(-1, self.slopes.shape[-2:]))

    def _to_bodies(self, pieces: Tensor) -> Tensor:
        """Add up ``(..., n_views, vectors in a view, dim)`` into ``(..., n_outputs)``."""
        return pieces.flatten(-3) @ self.routes

    def screen(self, parents: Sequence[Term], factors: Factors, residual: Tensor) -> Tensor:
        shape = self.slopes.shape[-3:]
        pulled = (residual @ self.routes.T).reshape(-1, 1, *shape)
        gains = self.routes.square().sum(1).reshape(shape)
        along = torch.stack([(slope * pulled).sum((-2, -1)) for slope in self.slopes]).flatten(1)
        steep = torch.stack([(slope**2 * gains).sum((-2, -1)) for slope in self.slopes]).flatten(1)

        def describe(monomials: Sequence[Monomial]) -> tuple[Tensor, Tensor, Tensor]:
            """Value, gradient along the residual, and squared gradient without its cross terms."""
            owners, features, partials = self._partials(monomials)
            value, partials = self._values(monomials).flatten(1), partials.flatten(1)
            zeros = torch.zeros_like(value)
            return (
                value,
                zeros.index_add(0, owners, partials * along[features]),
                zeros.index_add(0, owners, partials.square() * steep[features]),
            )

        m, m_along, m_steep = describe([monomial for _, monomial in parents])
        f, f_along, f_steep = describe([(factor,) for factor in factors])
        overlap = m_along @ f.T + m @ f_along.T
        return overlap.square() / (m_steep @ f.square().T + m.square() @ f_steep.T)


def _slopes(network: EquivariantNetwork, views: Views, features: Tensor, steps: Tensor) -> Tensor:
    """The gradient of each invariant of a Hamiltonian, ``(k, n, stages, n_views, vectors, dim)``.

    Each invariant, or its square if it is a length, is ½ Σ A_ab v_a·v_b + Σ b_a·v_a. So A and b
    follow exactly from a few evaluations, at multiples ``steps`` of the unit vectors.
    """
    m, dim = views.vectors.shape[-2:]
    lengths = network.n_magnitudes

    def quadratic(vectors: Tensor) -> Tensor:
        none = vectors[..., 0, :0]
        values = network.describe(Views(none, vectors, none.unflatten(-1, (0, dim, dim))))[0]
        values[..., :lengths] **= 2
        return values.movedim(-1, 0)

    units = torch.eye(m * dim).to(steps).reshape(m, dim, m, dim) * steps[:, None]
    b = (quadratic(units) - quadratic(-units)) / (2 * steps[:, None])
    one, other = units[:, None, 0], units[None, :, 0]
    corners = [quadratic(i * one + j * other) * i * j for i in (1, -1) for j in (1, -1)]
    a = torch.stack(corners).sum(0) / (4 * steps[:, None] * steps)
    hessians = torch.kron(a.contiguous(), torch.eye(dim).to(a)[None])
    points = views.vectors.reshape(1, -1, m * dim).expand(len(a), -1, -1)
    slopes = torch.baddbmm(b.flatten(1)[:, None], points, hessians).view(-1, *views.vectors.shape)
    size = features[..., :lengths].movedim(-1, 0)
    slopes[:lengths] *= torch.where(size > 1e-9, 0.5 / size, 0)[..., None, None]
    return slopes
