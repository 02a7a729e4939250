"""EquivariantRegressor learns planted laws, finds planted vectors, and keeps its symmetries."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.linalg import norm
from numpy.testing import assert_allclose
from scipy.linalg import expm, subspace_angles
from scipy.stats import ortho_group
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from symlift import EquivariantRegressor, InputError, assert_covariant
from symlift._equivariant.sparse.necessity import count_needed
from symlift._equivariant.sparse.problems import LeastSquares
from symlift.nn.equivariant import EquivariantNetwork

TWO = ["vector", "vector"]
A, B = np.random.default_rng(0).normal(size=(2, 300, 3))
X = np.c_[A, B]
G = np.array([1, -2, 2]) / 3


def dot(a, b):
    return (a * b).sum(-1, keepdims=True)


def fitted(inputs, output, X, y, **options):
    return EquivariantRegressor(inputs, output, **{"random_state": 0} | options).fit(X, y)


def ridge(a, b):
    """A law that monomials miss, so that the neural network takes part."""
    return np.tanh(dot(a, a) - dot(b, b) + dot(a, b)) * a


@pytest.fixture(scope="module")
def wavy():
    return fitted(TWO, "vector", X, ridge(A, B), max_iter=150)


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(arrays(float, (2, 3), elements=st.floats(-3, 3)), st.floats(-2, 2), st.integers(0, 99))
def test_a_fitted_model_is_equivariant_on_zero_and_parallel_vectors(wavy, pair, ratio, seed):
    (a, b), q = pair, ortho_group.rvs(3, random_state=seed)
    rows = np.array([[a, b], [a, ratio * a], [0 * a, b], [b, b], [0 * a, 0 * a]])
    before = wavy.predict(rows.reshape(5, 6))
    after = wavy.predict((rows @ q.T).reshape(5, 6))
    assert_allclose(after, before @ q.T, rtol=0, atol=1e-11 * (1 + np.abs(before).max()))


@pytest.mark.usefixtures("brief_search")
def test_repeated_rows_do_not_vouch_for_each_other():
    y = np.random.default_rng(1).normal(size=100)
    once, often = (
        fitted(TWO, "scalar", np.tile(X[:100], (n, 1)), np.tile(y, n), max_iter=20) for n in (1, 4)
    )
    assert often.validation_error_ == pytest.approx(once.validation_error_)
    assert often.validation_error_ > 0.9
    with pytest.warns(UserWarning, match="only 3 distinct row"):
        fitted(TWO, "vector", np.tile(X[:3], (5, 1)), np.tile(A[:3], (5, 1)), max_iter=0)


def test_noise_does_not_cost_a_law_its_formula():
    noisy = np.random.default_rng(1).normal(dot(A, A) * B, 0.05)
    assert fitted(TWO, "vector", X, noisy).formula_.endswith(" |x0|² x1")


@pytest.mark.usefixtures("brief_search")
def test_a_wild_target_is_named():
    y = dot(A, B) * A
    y[123] = 100
    with pytest.warns(UserWarning, match=r"1 row\(s\): 123,"):
        fitted(TWO, "vector", X, y, max_iter=0)


def test_the_neural_network_learns_what_monomials_cannot(wavy):
    a, b = np.random.default_rng(1).normal(size=(2, 300, 3))
    sparse = clone(wavy).set_params(max_iter=0).fit(X, ridge(A, B))
    ours, theirs = (1 - model.score(np.c_[a, b], ridge(a, b)) for model in (wavy, sparse))
    assert ours < min(theirs / 2, 0.02)


def test_power_laws_are_exact_far_outside_the_training_range():
    def law(a, b):
        return a * dot(b, b) / norm(a, axis=1, keepdims=True) ** 3

    model = fitted(TWO, "vector", X, law(A, B))
    assert_allclose(model.predict(np.c_[5 * B, 20 * A]), law(5 * B, 20 * A), rtol=1e-7)


@pytest.mark.parametrize("dim", [2, 4])
def test_tensors_in_and_out(dim):
    rng = np.random.default_rng(0)
    t, v = rng.normal(size=(120, dim, dim)), rng.normal(size=(120, dim, 1))
    y = t @ t.mT + np.trace(t, axis1=1, axis2=2)[:, None, None] * v * v.mT
    rows = np.c_[t.reshape(120, -1), v[..., 0]]
    model = fitted(["tensor", "vector"], "tensor", rows[:80], y[:80], dim=dim)
    assert_allclose(model.predict(rows[80:]).reshape(-1, dim, dim), y[80:], atol=1e-7)


def test_one_model_is_covariant_in_units_axes_origin_and_labels():
    rng = np.random.default_rng(0)
    names = ["G", "m1", "x1", "y1", "m2", "x2", "y2"]
    units = dict(zip(names, ["m^3/kg/s^2", "kg", "m", "m", "g", "km", "m"], strict=True))
    table = pd.DataFrame(rng.uniform(1, 3, (60, 7)), columns=names).assign(G=6.7e-11)

    def energy(t):
        return -t.G * t.m1 * t.m2 / 1e3 / np.hypot(t.x1 - 1e3 * t.x2, t.y1 - t.y2) * 1e3

    options = {"translation_invariant": True, "interchangeable": [(1, 2), (3, 4)], "dim": 2}
    inputs = ["scalar", "scalar", "vector", "scalar", "vector"]
    model = fitted(
        inputs, "scalar", table, energy(table), units=units, target_units="mJ", **options
    )
    assert_allclose(model.predict(far := table * [1, 1e20, 1e5, 1, 1e22, 9, 1]), energy(far))
    assert_covariant(
        model.predict,
        table,
        units=units,
        target_units="mJ",
        positions=[("x1", "y1"), ("x2", "y2")],
        particles=[names[1:4], names[4:]],
        tolerance=1e-10,
    )
    with pytest.raises(InputError, match="row 0, every input of dimension kg is zero"):
        model.predict(table.assign(m1=0, m2=0))


def test_a_hidden_vector_is_found_through_noise_with_its_stabiliser():
    noise = np.random.default_rng(1).normal(0, 0.05, (300, 1))
    y = dot(A, G) ** 2 + dot(A, B) + noise
    model = fitted(TWO, "scalar", X, y, hidden_vectors="auto", max_iter=0)
    assert model.hidden_evidence_.n_needed == 1
    assert subspace_angles(model.hidden_vectors_.T, G[:, None])[0] < 0.01
    assert model.active_symmetry_.group == "O(2)"
    turn = expm(model.active_symmetry_.generators[0])
    assert_allclose(model.predict(np.c_[A @ turn, B @ turn]), model.predict(X), atol=1e-9)


def test_two_hidden_vectors_leave_one_mirror():
    y = dot(A, G) + dot(B, [0, 0, 1]) ** 2
    model = fitted(TWO, "scalar", X, y, hidden_vectors="auto", max_iter=0)
    assert subspace_angles(model.hidden_vectors_.T, np.c_[G, [0, 0, 1]]).max() < 1e-6
    assert (model.active_symmetry_.group, len(model.active_symmetry_.generators)) == ("O(1)", 0)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_no_hidden_vector_is_claimed_for_a_symmetric_law_on_lopsided_inputs(noise):
    a = A + [0, 0, 2]  # noqa: RUF005
    y = np.sin(norm(a, axis=1)) + dot(a, B)[:, 0] + np.random.default_rng(1).normal(0, noise, 300)
    with pytest.warns(UserWarning, match="no need for a hidden vector"):
        model = fitted(TWO, "scalar", np.c_[a, B], y, hidden_vectors=1, max_iter=20)
    assert not model.hidden_evidence_.needed
    assert str(model.active_symmetry_) == "O(3)"


def test_too_few_samples_give_no_verdict():
    with pytest.warns(UserWarning, match="too few samples to tell"):
        model = fitted(["vector"], "scalar", A[:30], dot(A, G)[:30], hidden_vectors="auto")
    assert model.hidden_evidence_.n_needed is None
    assert_allclose(model.predict(B), B @ G, atol=1e-9)


def test_a_hidden_vector_can_be_the_only_vector():
    model = fitted(["scalar"], "vector", A[:, :1], A[:, :1] ** 2 * G, hidden_vectors=1)
    assert_allclose(model.predict([[3.0]]), [9 * G])


def test_a_known_vector_can_be_changed_at_predict_time():
    model = fitted(TWO, "vector", X, dot(A, G) * B, known_vectors=G)
    assert str(model.active_symmetry_) == "O(2) about (0.3333, -0.6667, 0.6667)"
    assert_allclose(model.predict(X, known_vectors=[0, 0, 1]), A[:, 2:] * B, atol=1e-8)
    with pytest.warns(UserWarning, match="other lengths"):
        assert_allclose(model.predict(X, known_vectors=2 * G), 2 * dot(A, G) * B, atol=1e-8)


@pytest.mark.parametrize(("rows", "y"), [(X, np.full(300, 7.0)), (0 * X, np.full(300, 7.0))])
@pytest.mark.filterwarnings("ignore:X has only 1 distinct")
def test_constant_data(rows, y):
    assert_allclose(fitted(TWO, "scalar", rows, y).predict(X), 7)


@pytest.mark.usefixtures("brief_search")
def test_fits_repeat_and_leave_global_random_state_alone():
    state, data = torch.get_rng_state(), (X[:40], ridge(A, B)[:40])
    first = fitted(TWO, "vector", *data, max_iter=10)
    with torch.no_grad():
        assert_allclose(clone(first).fit(*data).predict(X), first.predict(X), rtol=1e-9)
    assert first.n_iter_
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": ["vector", "scalar"]}, r"take 4 columns \(1 × 3 for vectors, 1 × 1 for"),
        ({"inputs": ["vector", "spinor"]}, "'spinor' is not a kind"),
        ({"inputs": "vector"}, "must be a list"),
        ({"output": "vector"}, r"take \(300, 3\)"),
        ({"inputs": ["scalar"] * 6, "output": "vector"}, "No vector can be made"),
        ({"X": np.where(np.arange(6) == 4, np.nan, X)}, r"X\[0, 4\] is missing"),
        ({"X": X[:5], "y": A[:5, 0]}, "at least 10 samples"),
        ({"units": ["m", "m", "s", "m", "m", "m"], "target_units": "m"}, "column 2 in s"),
        ({"units": ["m", "m"], "target_units": "kg"}, "constant is missing"),
        ({"units": ["m", "m"]}, "both units and target_units"),
        ({"units": ["m", "s"], "target_units": "m", "interchangeable": [(0,), (1,)]}, "share a"),
        ({"translation_invariant": [0]}, "at least two positions"),
        ({"interchangeable": [(0,), (5,)]}, "from 0 to 1"),
        ({"hidden_vectors": 4}, "from 0 to 3"),
        ({"known_vectors": [1, 0]}, r"shape \(k, 3\)"),
        ({"device": "abacus"}, "device='abacus'"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        fitted(**{"inputs": TWO, "output": "scalar", "X": X, "y": A[:, 0]} | change)


def test_predicting_needs_a_fit():
    with pytest.raises(NotFittedError):
        EquivariantRegressor(TWO, "scalar").predict(X)


def test_without_the_extras_the_classes_import_and_say_what_to_install():
    script = """if True:
        import sys, numpy, symlift
        sys.modules["ase"] = None
        model = symlift.EquivariantRegressor(["vector"], "scalar")
        symlift.EquivariantDynamics, symlift.PotentialCalculator, symlift.audit, symlift.encodings
        x = numpy.random.default_rng(0).normal(size=(20, 2, 3))
        potential = symlift.EquivariantPotential([1, 1]).fit(x, numpy.full(20, 7.0))
        potential.forces(x)
        assert "torch" not in sys.modules
        sys.modules["torch"] = None
        try:
            potential.calculator()
        finally:
            model.fit([[1, 2, 3]], [1])
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    for advice in ("EquivariantRegressor needs torch", "[torch]", "calculator needs ase", "[ase]"):
        assert advice in result.stderr


def test_a_second_copy_of_a_hidden_vector_is_not_needed_however_well_it_fits():
    problem = LeastSquares(*map(torch.tensor, (A, dot(A, G) ** 3, np.ones(300))))
    networks = []
    for hidden in ([], [G], [G, G + 1e-5]):
        network = EquivariantNetwork(["vector"], "scalar", hidden_vectors=len(hidden), width=0)
        network.double().set_vectors(hidden=np.reshape(hidden, (-1, 3)))
        products = [2 + len(hidden) + j for j in range(len(hidden))]  # the invariants x·h
        monomial = tuple(zip(products, [1, 2], strict=False))
        network.set_terms([(0, monomial)], torch.ones(1))
        networks.append(network.requires_grad_(False))
    assert problem.errors(networks[2]).mean() < 1e-6 < problem.errors(networks[1]).mean()
    assert count_needed(networks, problem, np.random.default_rng(0), tested=False) == 1
