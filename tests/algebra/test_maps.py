import numpy as np
import pytest

from symlift import LieAlgebraFinder

METRIC = np.diag([1.0, -1, -1, -1])


def fit(X, y, **options):
    return LieAlgebraFinder(random_state=0, max_iter=150, **options).fit(X, y)


def test_mass_gives_the_lorentz_algebra(rng):
    X = rng.standard_normal((2000, 4))
    mass = (X @ METRIC * X).sum(1)
    finder = fit(X, np.tanh(mass / 4))
    assert (finder.name_, finder.killing_signature_) == ("so(3,1)", (3, 3, 0))
    assert np.allclose(finder.invariant_forms_, [METRIC], atol=0.02)
    assert finder.closure_error_ < 0.02
    assert (abs(finder.basis_) > 0.05).sum() == 12
    assert finder.output_basis_ is None
    assert {reflection.status for reflection in finder.reflections_} == {"holds"}

    A, c = finder.basis_, finder.structure_constants_
    assert np.allclose(A[:, None] @ A - A @ A[:, None], np.tensordot(c, A, 1), atol=0.03)
    boosts = finder.sample(20, random_state=0)
    assert np.allclose(boosts.mT @ METRIC @ boosts, METRIC, atol=0.03)


def test_classes_given_as_text(rng):
    X = rng.uniform(-1, 1, (3000, 3))
    finder = fit(X, np.where((X**2).sum(1) < 0.8, "inside", "outside"))
    assert finder.name_ == "so(3)"
    assert np.allclose(finder.basis_, -finder.basis_.mT, atol=0.05)


def test_vector_labels_turn_with_the_input(rng):
    def force(X):
        return X / (0.5 + (X**2).sum(1, keepdims=True)) + [0, 0, -1]

    X = rng.uniform(-1, 1, (2000, 3))
    finder = fit(X, force(X))
    assert finder.name_ == "so(2)"
    assert np.allclose(finder.fixed_directions_, [[0, 0, 1]], atol=0.02)
    assert np.allclose(finder.output_basis_, finder.basis_, atol=0.02)
    moved, forces = finder.augment(X, force(X), random_state=0)
    assert np.allclose(forces, force(moved), atol=0.03)


def test_a_screw_motion_is_affine(rng):
    X = rng.uniform(-1, 1, (2000, 3))
    x, y, z = X.T
    turned = np.c_[x * np.cos(z) + y * np.sin(z), y * np.cos(z) - x * np.sin(z)]
    finder = fit(X, turned, affine=True, labels="scalar")
    assert np.allclose(finder.basis_, [[[0, 1, 0], [-1, 0, 0], [0, 0, 0]]], atol=0.03)
    assert np.allclose(finder.translations_, [[0, 0, -1]], atol=0.03)


def test_a_map_without_symmetry(rng):
    X = rng.standard_normal((2000, 2))
    assert fit(X, (X**4).sum(1)).verdict_.status == "none"


def test_labels_that_are_noise_decide_nothing(rng):
    finder = fit(rng.standard_normal((1000, 3)), rng.standard_normal(1000))
    assert (finder.verdict_.status, len(finder.basis_)) == ("inconclusive", 0)
    assert "could not be predicted" in finder.verdict_.sentence


@pytest.mark.parametrize(("sign", "status"), [(1, "holds"), (-1, "violated")])
def test_a_proposed_boost(sign, status, rng):
    X = rng.standard_normal((1000, 2))
    finder = LieAlgebraFinder(random_state=0, max_iter=100)
    assert finder.test_generator([[0, 1], [sign, 0]], X, X**2 @ [1, -1]).status == status
