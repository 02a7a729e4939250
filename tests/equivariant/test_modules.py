"""The public torch modules are equivariant whatever their weights, and have sound gradients."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.stats import ortho_group

from symlift import InputError
from symlift.nn.equivariant import (
    EquivariantNetwork,
    HamiltonianNetwork,
    InvariantScalars,
    Monomials,
)

KINDS = st.sampled_from(["scalar", "vector", "tensor", "pseudoscalar", "pseudovector"])
QUICK = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def acting(q, kinds):
    """The matrix by which q acts on rows of these kinds."""
    blocks = {"scalar": np.eye(1), "vector": q, "tensor": np.kron(q, q)}
    blocks |= {f"pseudo{kind}": np.linalg.det(q).round() * blocks[kind] for kind in list(blocks)}
    return torch.tensor(block_diag(*(blocks[kind] for kind in kinds)).T)


def lively(network, x, rng):
    """The network in double precision, with every weight large and a few monomials."""
    network.double().calibrate(x)
    sizes = len(network.basis_gain), len(network.feature_gain)
    terms = [(rng.integers(sizes[0]), ((rng.integers(sizes[1]), power),)) for power in (1, 2, 3)]
    network.set_terms(list(filter(network.allows, terms)))
    for parameter in network.parameters():
        parameter.data = torch.tensor(rng.normal(0, 0.3, parameter.shape))
    return network


@QUICK
@given(st.lists(KINDS, max_size=3), KINDS, st.integers(1, 5), st.integers(0, 999), st.booleans())
def test_rotations_and_reflections(others, output, dim, seed, mirror):
    rng, inputs = np.random.default_rng(seed), ["vector", "vector", *others]
    if any("pseudo" in kind for kind in (*inputs, output)):
        assume(dim <= 3 and inputs.count("tensor") <= 1)  # cross products count towards the limit
    network = EquivariantNetwork(inputs, output, dim, hidden_vectors=1, width=8)
    x = torch.tensor(rng.normal(size=(12, network.signature.n_columns)))
    lively(network, x, rng)
    x[0, :dim] = 0
    x[1, :dim], x[2, :dim] = x[1, dim : 2 * dim], -2 * x[2, dim : 2 * dim]
    x[3] = 0
    q = ortho_group.rvs(dim, random_state=rng) if dim > 1 else np.eye(1)
    q[0] *= np.linalg.det(q).round() * (-1 if mirror else 1)
    before = network(x)
    assert before.abs().max() > 0
    assert all(g.isfinite().all() for g in torch.autograd.grad(before.sum(), network.hidden))
    network.hidden.data = network.hidden.data @ torch.tensor(q.T)
    after = network(x @ acting(q, inputs))
    assert (after - before @ acting(q, [output])).abs().max() <= 1e-11 * before.abs().max()


@QUICK
@given(st.integers(2, 4).flatmap(lambda n: st.permutations(range(n))), KINDS, st.integers(0, 999))
def test_origin_and_labels(order, output, seed):
    rng, n = np.random.default_rng(seed), len(order)
    network = EquivariantNetwork(
        ["scalar", "vector", "vector"] * n,
        output,
        2,
        positions=range(1, 3 * n, 3),
        particles=np.arange(3 * n).reshape(n, 3),
        width=8,
    )
    x = torch.tensor(rng.normal(size=(6, n, 5)))
    lively(network, x.flatten(1), rng)
    x[0, 0, 1:3] = x[0, 1, 1:3]
    before = network(x.flatten(1))
    moved = x[:, list(order)] + torch.tensor([0, 3.0, -2, 0, 0])
    assert (network(moved.flatten(1)) - before).abs().max() <= 1e-11 * before.abs().max()
    boosted = x + torch.tensor([0, 0, 0, 1.0, 0])
    assert (network(boosted.flatten(1)) - before).abs().max() > 1e-6 * before.abs().max()


@pytest.mark.parametrize("output", ["scalar", "pseudovector"])
def test_outputs_for_each_particle_are_relabelled_with_them(output):
    rng, order = np.random.default_rng(0), [2, 0, 3, 1]
    particles = np.arange(8).reshape(4, 2)
    network = EquivariantNetwork(["vector"] * 8, output, particles=particles, per_particle=True)
    x = torch.tensor(rng.normal(size=(6, 4, 6)))
    before = lively(network, x.flatten(1), rng)(x.flatten(1)).detach().reshape(6, 4, -1)
    assert_allclose(
        network(x[:, order].flatten(1)).detach(), before[:, order].flatten(1), atol=1e-10
    )
    assert not np.allclose(before, before[:, order])


def test_the_flow_is_the_symplectic_gradient_and_is_finite_at_rest():
    rng = np.random.default_rng(0)
    model, state = HamiltonianNetwork(2, width=8), torch.tensor(rng.normal(size=(9, 2, 2, 3)))
    lively(model.network, state.flatten(1), rng)
    state[0, 1] = 0
    nudge = torch.tensor(rng.normal(0, 1e-6, state.shape))
    flow = model.flow(state)
    expected = (flow[:, 0] * nudge[:, 1] - flow[:, 1] * nudge[:, 0]).sum((1, 2))
    measured = (model(state + nudge) - model(state - nudge)) / 2
    assert_allclose(measured.detach(), expected.detach(), rtol=1e-5)
    assert torch.autograd.grad(flow.square().sum(), model.network.mlp.first)[0].isfinite().all()


def test_the_network_trains_with_an_ordinary_loop():
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(64, 6, generator=generator)
    y = x[:, :3] * x[:, 3:].norm(dim=1, keepdim=True)
    network = EquivariantNetwork(["vector"] * 2, "vector", width=8, generator=generator)
    network.calibrate(x)
    for _ in range(60):
        network.zero_grad()
        (loss := (network(x) - y).square().mean()).backward()
        for parameter in network.mlp.parameters():
            if parameter.grad is not None:
                parameter.data -= 0.1 * parameter.grad
    assert loss < 0.1 * y.square().mean()


def test_invariants_and_monomials_by_hand():
    found = InvariantScalars()(torch.tensor([[3.0, 4], [0, 2]]))
    assert_allclose(found, [5, 2, 25, 4, 8, 0.8], rtol=1e-6)
    monomials = Monomials([(), ((0, 2), (1, -1))])
    assert_allclose(
        monomials(torch.tensor([[-3.0, 2], [1, 0]]), torch.tensor([0, 0.5])), [[1, 4.5], [1, 2]]
    )


def test_too_many_objects_are_refused():
    with pytest.raises(InputError, match="too many invariants"):
        EquivariantNetwork(["vector"] * 1000, "scalar")
