"""Refining fixed monomials: their weights, the hidden vectors, and how far to trust them."""

import torch
from torch import Tensor

from symlift._equivariant.nn.network import EquivariantNetwork
from symlift._equivariant.sparse.problems import LeastSquares

_TAIL = 0.01  # the share of samples at each end that a rehearsal predicts
_CLEARLY = 0.9
"""A cap must bring the error down to this fraction, since noise alone favours it half the time."""


def refit(network: EquivariantNetwork, problem: LeastSquares, n_steps: int) -> LeastSquares:
    """``polish``, and then decide afresh which invariants the monomials may extrapolate in."""
    network.release()
    problem = polish(network, problem, n_steps)
    if problem.may_cap:
        _confine(network, problem)
    return problem


@torch.no_grad()
def polish(network: EquivariantNetwork, problem: LeastSquares, n_steps: int) -> LeastSquares:
    """Levenberg–Marquardt on the monomials' weights and the hidden vectors, in place.

    SciPy's would need the whole Jacobian in memory and a fixed objective. Here JᵀJ is summed batch
    by batch, and the problem is refreshed between steps.
    """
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
            network.set_weights(weights + step[:n_terms])
            turned = hidden + step[n_terms:].reshape(hidden.shape)
            network.set_vectors(hidden=torch.nn.functional.normalize(turned))
            if (after := float(problem.errors(network).sum())) <= before:
                damping = max(damping / 30, 1e-8)
                break
            damping *= 30
        else:
            network.set_weights(weights)
            network.set_vectors(hidden=hidden)
            break
        if after > 0.999 * before:
            break
    return problem


def _normal_equations(
    network: EquivariantNetwork, problem: LeastSquares
) -> tuple[Tensor, Tensor, float]:
    """JᵀJ, Jᵀr and rᵀr. The few columns of the hidden vectors come from finite differences."""
    hidden = network.directions()
    network.set_vectors(hidden=hidden)
    size = len(network.terms) + network.hidden.numel()
    moments = network.known.new_zeros(size + 1, size + 1)
    for batch in problem.batches(network):
        residual = batch.residual(network)
        columns = [batch.design(network).columns(network.terms)]
        for nudge in torch.eye(hidden.numel()).to(hidden):
            network.set_vectors(hidden=hidden + 1e-7 * nudge.view_as(hidden))
            columns.append((residual - batch.residual(network))[None] / 1e-7)
        network.set_vectors(hidden=hidden)
        rows = torch.cat([*columns, residual[None]]).flatten(1)
        moments += rows @ rows.T
    return moments[:-1, :-1], moments[-1, :-1], float(moments[-1, -1])


def _confine(network: EquivariantNetwork, problem: LeastSquares) -> None:
    """Cap an invariant at its training range if, in a rehearsal, that beats extrapolating.

    The rehearsal refits the weights without the most extreme samples and then predicts those. A
    true power law passes it, and a polynomial that only imitates a bounded function does not.
    """
    ends = [
        network.describe(network.views(batch.x))[0].flatten(0, 1).aminmax(dim=0)
        for batch in problem.batches(network)
    ]
    lowest, highest = torch.stack([e.min for e in ends]), torch.stack([e.max for e in ends])
    sample = problem[: 3 * problem.batch_size(network)]
    columns, target = sample.design(network).columns(network.terms), sample.target()
    sizes = columns.flatten(1).norm(dim=1).clamp_min(1e-300)[:, None]
    features = network.describe(network.views(sample.x))[0]
    whole = columns.flatten(1) / sizes
    gram, overlap = (
        whole @ whole.T + 1e-13 * torch.eye(len(whole)).to(whole),
        whole @ target.flatten(),
    )
    capped = []
    for k in {
        k for _, monomial in network.terms for k, power in monomial if k >= 0 and abs(power) > 1
    }:
        values = features[..., k]
        low, high = values.amin(1).quantile(_TAIL), values.amax(1).quantile(1 - _TAIL)
        if not (outer := ((values < low) | (values > high)).any(1)).any():
            continue
        free, goal = columns[:, outer].flatten(1) / sizes, target[outer].flatten()
        weights = torch.linalg.solve(gram - free @ free.T, overlap - free @ goal)
        design = sample[outer].design(network)
        design.features[..., k].clamp_(low, high)
        held = design.columns(network.terms).flatten(1) / sizes
        if (goal - weights @ held).norm() < _CLEARLY * (goal - weights @ free).norm():
            capped.append(k)
    network.confine(capped, lowest.amin(0), highest.amax(0))
