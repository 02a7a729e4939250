"""The lifting layer against the paper's formulas, evaluated with SciPy's matrix exponential."""

import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.stats import ortho_group

from symlift import InputError
from symlift.nn.lifting import LiftingLayer

SHAPES = [(5,), (3, 4), (2, 3, 2)]


def random_layer(shape, rng, **options):
    layer = LiftingLayer(shape, rng=rng, **options).double()
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter += 0.3 * torch.randn(parameter.shape, generator=rng)
    return layer.requires_grad_(False)


@pytest.mark.parametrize("shape", SHAPES)
def test_generators_are_antisymmetric_and_commute(shape, rng):
    generators = random_layer(shape, rng, padding=1).lie_algebra().numpy()
    assert len(generators) == len(shape)
    assert np.abs(generators).max() > 0.1
    for a, b in itertools.product(generators, repeat=2):
        assert_allclose(a, -a.T, atol=1e-12)
        assert_allclose(a @ b, b @ a, atol=1e-10)


@pytest.mark.parametrize("padding", [0, 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_output_is_the_filter_applied_to_the_moved_sample(shape, padding, rng):
    layer = random_layer(shape, rng, padding=padding)
    generators, phi = layer.lie_algebra().numpy(), layer.resolution_filter().numpy()
    x = torch.randn(np.prod(shape), generator=rng, dtype=torch.float64)
    padded = np.pad(x.numpy(), (0, len(phi) - len(x)))
    y = layer(x)
    assert np.linalg.norm(phi) == pytest.approx(1)
    for site in np.ndindex(shape):
        t = np.array(site) - (np.array(shape) - 1) / 2
        assert y[site] == pytest.approx(phi @ expm(-np.tensordot(t, generators, 1)) @ padded)


def test_moving_the_sample_shifts_the_output(rng):
    layer = random_layer((4, 3), rng, padding=0)
    x = torch.randn(12, generator=rng, dtype=torch.float64)
    down, right = torch.linalg.matrix_exp(layer.lie_algebra())
    assert_allclose(layer(down @ x)[1:], layer(x)[:-1], atol=1e-10)
    assert_allclose(layer(right @ x)[:, 1:], layer(x)[:, :-1], atol=1e-10)


def test_gradients_match_finite_differences(rng):
    layer = random_layer((2, 2), rng, padding=1, linear=True).requires_grad_()
    names, values = zip(*layer.named_parameters(), strict=True)
    x = torch.eye(4, dtype=torch.float64)

    def lift(*values):
        return torch.func.functional_call(layer, dict(zip(names, values, strict=True)), x)

    assert torch.autograd.gradcheck(lift, values, fast_mode=True)


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_any_orthogonal_matrix_can_be_a_start(shape, padding, rng):
    matrix = ortho_group.rvs(np.prod(shape), random_state=0)
    layer = random_layer(shape, rng, padding=padding)
    layer.start_from(torch.tensor(7 * matrix))
    assert_allclose(layer.matrix(), matrix, atol=1e-5)


def test_any_invertible_matrix_can_be_a_start_with_the_linear_map(rng):
    matrix = np.random.default_rng(0).normal(size=(6, 6))
    layer = random_layer((6,), rng, linear=True)
    layer.start_from(torch.tensor(matrix))
    assert_allclose(layer.matrix(), matrix * 6**0.5 / np.linalg.norm(matrix), atol=1e-5)


def test_the_papers_start_is_a_noisy_unit_filter_that_hardly_moves(rng):
    layer = LiftingLayer((8,), padding=0, fourier=False, rng=rng).requires_grad_(False)
    assert not layer.filter.any()
    first, second = (layer.matrix(noise=0.1, rng=rng) for _ in range(2))
    assert_allclose(first.norm(dim=1), 1, rtol=1e-5)
    assert_allclose(first, first[:1].expand(8, 8), atol=0.02)
    assert (first - second).norm() > 1


def test_a_narrow_band_makes_the_lift_smooth_and_of_low_rank(rng):
    layer = LiftingLayer((30,), padding=30, rng=rng).requires_grad_(False)
    layer.start_from(torch.eye(30))
    gains = torch.linalg.svdvals(layer.matrix(bandwidth=10))
    assert (gains > gains[0] / 2).sum() in (10, 11)


def test_retraction_keeps_the_output(rng):
    layer = random_layer((5,), rng)
    before = layer.matrix()
    layer.retract()
    assert_allclose(layer.frame.T @ layer.frame, np.eye(5), atol=1e-10)
    assert_allclose(layer.matrix(), before, atol=1e-10)


@pytest.mark.parametrize("shape", [(), (1, 5), (2, 2, 2, 2)])
def test_unusable_shapes_are_refused(shape):
    with pytest.raises(InputError, match="one to three axes"):
        LiftingLayer(shape)
