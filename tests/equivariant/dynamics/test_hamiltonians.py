"""EquivariantDynamics recovers planted Hamiltonians, and its rollouts keep their symmetries."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm, subspace_angles
from scipy.stats import ortho_group

from symlift import EquivariantDynamics, InputError
from symlift._equivariant.dynamics.problems import Collocation
from symlift.datasets import make_pendulum
from symlift.nn.equivariant import HamiltonianNetwork


def linear_motion(matrix, n=30, dim=2, dt=0.2):
    """Exact trajectories of d(q, p)/dt = matrix @ (q, p), where matrix acts on the bodies."""
    start = np.random.default_rng(0).normal(size=(n, 1, len(matrix), dim))
    return np.split(np.array([expm(dt * step * matrix) for step in range(4)]) @ start, 2, axis=2)


def true_energy(data):
    stretch = np.linalg.norm(np.diff(data.q, axis=2, prepend=0), axis=3) - 1
    return (data.p**2).sum((2, 3)) / 2 + stretch**2 @ [0.5, 1] - (data.q @ data.gravity).sum(2)


def test_the_data_set_conserves_the_published_energy():
    energy = true_energy(make_pendulum(4, 30, warm_up=5, random_state=0))
    assert np.ptp(energy, axis=1).max() < 1e-7 < np.ptp(energy)


def test_gravity_is_found_and_the_motion_follows(swing, learned):
    _, test = swing
    q, p = learned.rollout(test.q[:, 0], test.p[:, 0], 10)
    assert_allclose([q, p], [test.q[:, 1:], test.p[:, 1:]], atol=1e-5)
    assert np.ptp(learned.energy(q, p), axis=1).max() < 1e-7
    assert subspace_angles(learned.hidden_vectors_.T, test.gravity[:, None])[0] < 1e-6
    assert learned.hidden_evidence_.needed
    assert learned.active_symmetry_.group == "O(2)"


def test_another_interval_gives_the_same_motion(swing, learned):
    _, test = swing
    q, _ = learned.rollout(test.q[:, 0], test.p[:, 0], 2, dt=5 * test.dt)
    assert_allclose(q, test.q[:, 5::5], atol=1e-5)


@settings(derandomize=True, deadline=None, max_examples=5, database=None)
@given(st.integers(0, 999), st.floats(-1, 1))
def test_rollouts_turn_with_the_axes_from_rest_and_along_a_line(learned, seed, ratio):
    rng = np.random.default_rng(seed)
    q, p = rng.normal(size=(2, 4, 1, 3))
    p[0], p[1], q[2] = 0, ratio * q[1], learned.hidden_vectors_
    turn = ortho_group.rvs(3, random_state=rng)
    after = learned.rollout(q @ turn, p @ turn, 1, hidden_vectors=learned.hidden_vectors_ @ turn)
    assert_allclose(after, np.array(learned.rollout(q, p, 1)) @ turn, atol=1e-11)


def test_known_gravity_can_be_pointed_elsewhere(swing):
    train, _ = swing
    model = EquivariantDynamics(known_vectors=train.gravity, random_state=0)
    model.fit(train.q, train.p, train.dt)
    other = make_pendulum(2, 4, gravity=(0, 1, 0), stiffness=[2], random_state=1)
    q, _ = model.rollout(other.q[:, 0], other.p[:, 0], 3, known_vectors=other.gravity)
    assert_allclose(q, other.q[:, 1:], atol=1e-5)


def test_like_bodies_in_free_space_in_any_units():
    springs = np.block([[np.zeros((3, 3)), np.eye(3)], [1 - 3 * np.eye(3), np.zeros((3, 3))]])
    q, p = linear_motion(springs)
    q, p = 1e9 * q, 1e-20 * p
    model = EquivariantDynamics("auto", translation_invariant=True, interchangeable=True)
    model.set_params(random_state=0).fit(q, p, 3e7)
    moved, _ = model.rollout(q[:, 0, ::-1] + 5e10, p[:, 0, ::-1], 3)
    assert_allclose(moved - 5e10, q[:, 1:, ::-1], atol=1e4)
    assert model.hidden_vectors_.shape == (0, 2)


@pytest.mark.parametrize("matrix", [[[0.5, 1], [-2, -0.5]], [[0, 1], [0, 0]], [[0, 0], [0, 0]]])
def test_a_cross_term_free_flight_and_rest(matrix):
    q, p = linear_motion(np.array(matrix), dim=1)
    model = EquivariantDynamics(random_state=0).fit(q, p, 0.2)
    assert_allclose(model.rollout(q[:, 0], p[:, 0], 3), [q[:, 1:], p[:, 1:]], atol=1e-5)


@pytest.mark.parametrize("alike", [False, True])
@torch.no_grad()
def test_the_design_agrees_with_automatic_differentiation(alike):
    generator = torch.Generator().manual_seed(0)
    start, end = torch.randn(2, 5, 2, 3, 2, generator=generator).double()
    options = {"translation_invariant": alike, "interchangeable": alike, "hidden_vectors": 1}
    network = HamiltonianNetwork(3, 2, **options, generator=generator).network.double()
    problem = Collocation.between(start, end, torch.linspace(0.1, 0.2, 5).double(), alike)
    network.calibrate(problem.rows())
    network.set_terms([(0, ((0, -1), (7, 2))), (0, ((~9, 3), (9, 1)))], torch.tensor([0.7, -2]))
    design = problem.design(network)
    sparse = torch.einsum("t,tno->no", network.weights, design.columns(network.terms))
    expected = problem.target() - problem.residual(network)
    assert_allclose(sparse + design.neural(network), expected, atol=1e-10)


def test_a_rollout_that_diverges_is_refused():
    q, p = linear_motion(np.array([[0, 1], [16, 0]]), dim=1)
    model = EquivariantDynamics(random_state=0).fit(q, p, 0.2)
    with pytest.raises(InputError, match=r"trajectory 1 diverges in step \d+ of 99"):
        model.rollout([[[0]], [[1]]], [[[0]], [[1]]], 99)


def test_a_uniform_field_contradicts_translation_invariance():
    q, p = linear_motion(np.kron([[0, 1], [0, 0]], np.eye(2)))
    with pytest.raises(InputError, match="total momentum drifts"):
        EquivariantDynamics(translation_invariant=True).fit(q, p + np.arange(4)[:, None, None], 1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m, d: EquivariantDynamics().fit(d.q[0], d.p[0], 1), r"\(n, steps, bodies, dim\)"),
        (lambda m, d: EquivariantDynamics().fit(d.q[:, :1], d.p[:, :1], 1), "at least 10 pairs"),
        (lambda m, d: EquivariantDynamics().fit(d.q, d.p, 0), "dt must be"),
        (lambda m, d: EquivariantDynamics().fit(d.q, d.p * np.inf, 1), r"p\[0, 0, 0, 0\]"),
        (lambda m, d: m.rollout(d.q[:, 0, :, :2], d.p[:, 0, :, :2], 1), "in 3 dimensions"),
        (lambda m, d: m.rollout(d.q[:, 0], d.p[:, 0], 0), "n_steps must be"),
        (lambda m, d: m.rollout(d.q[:, 0], d.p[:, 0], 10**9), "the limit is"),
        (lambda m, d: m.rollout(d.q[:, 0], d.p[:, 0], 1, known_vectors=d.gravity), r"\(0, 3\)"),
    ],
)
def test_mistakes_are_named(swing, learned, mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(learned, swing[0])
