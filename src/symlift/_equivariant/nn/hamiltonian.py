"""An invariant energy, the flow that it generates, and an integrator that keeps its symmetry."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from symlift._core.errors import InputError
from symlift._equivariant.common.signature import phase_space
from symlift._equivariant.nn.network import EquivariantNetwork

_STAGES = 4  # of the Gauss–Legendre method, which makes it of order eight
_HALVINGS = 14  # of a step; a path that needs more has met a singularity
_MOST_ATTEMPTS = 300  # steps for one path, so that a stiff one cannot hold up its batch
_ROUGH = 0.01  # share of the flow's cubic part along a step, above which it is not resolved
_FAR = 1e6  # distance from the start, in the data's scale, at which a path has run away


class HamiltonianNetwork(nn.Module):
    """An O(d)-invariant energy H(q, p) of ``n_bodies`` bodies, with Hamilton's equations.

    A state has the shape ``(..., 2, n_bodies, dim)``: positions, then momenta. With
    ``translation_invariant`` H depends on differences of positions alone, and with
    ``interchangeable`` it treats all bodies alike. Other options go to ``network``, an
    ``EquivariantNetwork``.
    """

    def __init__(
        self,
        n_bodies: int,
        dim: int = 3,
        *,
        translation_invariant: bool = False,
        interchangeable: bool = False,
        **options: Any,
    ) -> None:
        super().__init__()
        blueprint = phase_space(n_bodies, dim, translation_invariant, interchangeable)
        self.network = EquivariantNetwork(**blueprint, **options)

    def calibrate(self, state: Tensor) -> None:
        """Set the scales of the inputs from typical states."""
        self.network.calibrate(state.flatten(-3))

    def forward(self, state: Tensor) -> Tensor:
        """The energy of each state."""
        return self.network(state.flatten(-3))[..., 0]

    def flow(self, state: Tensor) -> Tensor:
        """d(state)/dt = (∂H/∂p, −∂H/∂q), differentiable unless gradients are switched off."""
        return flow(self.network, state)


def flow(energy: EquivariantNetwork, state: Tensor) -> Tensor:
    """Hamilton's equations for states ``(..., 2, n_bodies, dim)``."""
    differentiable = torch.is_grad_enabled()
    with torch.enable_grad():
        state = state if state.requires_grad else state.detach().requires_grad_()
        total = energy(state.flatten(-3)).sum() + 0 * state.sum()  # H may be constant
        (slope,) = torch.autograd.grad(total, state, create_graph=differentiable)
    return torch.stack([slope[..., 1, :, :], -slope[..., 0, :, :]], -3)


def motion(network: EquivariantNetwork, state: Tensor) -> Tensor:
    """d(state)/dt under a Hamiltonian, or under accelerations if the state holds velocities."""
    if network.signature.output == "scalar":
        return flow(network, state)
    accelerations = network(state.flatten(-3)[..., : network.signature.n_columns])
    return torch.stack([state[..., 1, :, :], accelerations.unflatten(-1, state.shape[-2:])], -3)


@cache
def gauss_legendre(stages: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Butcher's (A, b, c) for the collocation method of order 2·stages, which is symplectic."""
    roots, weights = np.polynomial.legendre.leggauss(stages)
    c, powers = (roots + 1) / 2, np.arange(1, stages + 1)
    integrals, values = c[:, None] ** powers / powers, c[:, None] ** (powers - 1)
    return np.linalg.solve(values.T, integrals.T).T, weights / 2, c


@torch.no_grad()
def integrate(
    law: EquivariantNetwork, start: Tensor, n_steps: int, dt: float, parts: int, scale: Tensor
) -> Tensor:
    """The states ``(n, n_steps, 2, n_bodies, dim)`` that follow ``start``, ``dt`` apart.

    Each trajectory halves and doubles its own step, up to ``dt / parts``. Every such decision rests
    on Euclidean norms in units of ``scale``, the typical position and momentum, so it is the same
    in any axes.
    """
    longest, batch_size = 2**_HALVINGS, max(1, law.batch_size() // _STAGES)
    whole = parts * longest
    path = start.new_empty(len(start), n_steps, *start.shape[1:])
    state = start.clone()
    time, attempts = torch.zeros(2, len(start), dtype=torch.long, device=start.device)
    stride = torch.full_like(time, longest)
    while len(live := (time < n_steps * whole).nonzero()[:batch_size, 0]):
        step, strain = _gauss_step(law, state[live], stride[live].to(start) * dt / whole, scale)
        # No step resolves a kink in the energy, so the shortest one passes if it moves little.
        good = (strain <= 1) | ((stride[live] == 1) & (_norm(step, scale) < 1e-3))
        attempts[live] += 1
        lost = (attempts[live] > _MOST_ATTEMPTS) | (~good & (stride[live] == 1))
        lost |= good & (_norm(state[live] + step - start[live], scale) > _FAR)
        if lost.any():
            culprit = int(live[lost][0])
            raise InputError(
                f"The rollout of trajectory {culprit} diverges in step "
                f"{int(time[culprit]) // whole + 1} of {n_steps}: the learned motion runs away or "
                "meets a singularity there. Start from states like the training states, ask for "
                "fewer steps, or train on trajectories that cover this region."
            )
        moved = live[good]
        state[moved] += step[good]
        time[moved] += stride[moved]
        stride[live[~good]] //= 2
        easy = live[strain < 0.1]
        stride[easy[(stride[easy] < longest) & (time[easy] % (2 * stride[easy]) == 0)]] *= 2
        due = moved[time[moved] % whole == 0]
        path[due, time[due] // whole - 1] = state[due]
        attempts[moved[time[moved] % longest == 0]] = 0
    return path


def _gauss_step(
    law: EquivariantNetwork, state: Tensor, h: Tensor, scale: Tensor
) -> tuple[Tensor, Tensor]:
    """One implicit step of length ``h``, and a strain that exceeds 1 if it was too long."""
    a, b, c = (state.new_tensor(part) for part in gauss_legendre(_STAGES))
    h = h.reshape(-1, 1, 1, 1, 1)
    moves = (h * motion(law, state[:, None])).expand(-1, _STAGES, -1, -1, -1)
    # The cubic Legendre coefficient of the flow along the step shows how well it is resolved.
    cubic = 3.5 * b * (5 * (2 * c - 1) ** 3 - 3 * (2 * c - 1))
    for _ in range(14):
        previous = moves
        moves = h * motion(law, state[:, None] + torch.einsum("st,nt...->ns...", a, moves))
        size = _norm(moves, scale).amax(1) + 1e-6
        change = _norm(moves - previous, scale).amax(1) / size
        roughness = _norm(torch.einsum("s,ns...->n...", cubic, moves), scale) / size / _ROUGH
        if not ((change > 1e-8) & (roughness < 1 + change / _ROUGH)).any():
            break
    strain = torch.where(change > 1e-6, torch.inf, roughness)
    return torch.einsum("s,ns...->n...", b, moves), strain


def _norm(state: Tensor, scale: Tensor) -> Tensor:
    return (state / scale[:, None, None]).flatten(-3).norm(dim=-1)
