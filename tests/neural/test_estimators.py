"""The entropy and divergence estimators against closed forms and quadrature."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from symlift import InputError
from symlift._lifting.neural.critics import coarse_grain, limit_norm, stochastic_pool
from symlift._lifting.neural.entropy import gaussian_invariance
from symlift.nn.lifting import JensenShannon, JointEntropy, MarginalEntropy, ShiftInvariance


def optimise(module, objective, steps, rate, maximize=False):
    optimiser = torch.optim.Adam(module.parameters(), rate, maximize=maximize, fused=True)
    for _ in range(steps):
        optimiser.zero_grad()
        objective().backward()
        optimiser.step()


def test_gaussian_invariance_is_a_gap_between_gaussian_entropies():
    stationary = 100 * 0.6 ** np.abs(np.subtract.outer(np.arange(5), np.arange(5)))
    assert gaussian_invariance(torch.tensor(stationary), (5,)) == pytest.approx(0, abs=1e-12)
    uneven = stationary + np.diag([0, 200, 0, 50, 0])
    p, q = uneven[:-1, :-1], uneven[1:, 1:]
    both, *each = (stats.multivariate_normal(cov=c).entropy() for c in ((p + q) / 2, p, q))
    expected = 5 * (both - np.mean(each))
    assert gaussian_invariance(torch.tensor(uneven), (5,)) == pytest.approx(expected, rel=1e-3)


def test_marginal_entropy_is_the_mixtures_cross_entropy(rng):
    estimator = MarginalEntropy(6, min_scale=0).requires_grad_(False)
    for parameter in estimator.parameters():
        parameter.normal_(generator=rng)
    y = torch.randn(50, 2, 3, generator=rng)
    densities = stats.norm.pdf(y.flatten(1).T, estimator.means, estimator.log_scales.exp())
    weights = special.softmax(estimator.logits.numpy(), axis=0)
    assert len(weights) == 4
    assert estimator(y) == pytest.approx(-np.log((weights * densities).sum(0)).mean(), rel=1e-5)


def test_marginal_entropy_reaches_the_true_entropies(rng):
    y = torch.randn(4000, 2, generator=rng) * torch.tensor([2.0, 0.2])
    y[::2, 1] += 2
    truth = (stats.norm(0, 2).entropy() + stats.norm(0, 0.2).entropy() + np.log(2)) / 2
    estimator = MarginalEntropy(2)
    optimise(estimator, lambda: estimator(y), 120, 0.1)
    assert estimator(y).item() == pytest.approx(truth, abs=0.03)


@pytest.fixture
def covariance():
    axes = stats.ortho_group.rvs(6, random_state=0)
    return torch.tensor(axes * [9, 5, 2, 1, 0.3, 0.1] @ axes.T, requires_grad=True)


def test_joint_entropy_without_a_rank_is_the_gaussians(covariance):
    truth = stats.multivariate_normal(cov=covariance.detach().numpy()).entropy() / 6
    assert JointEntropy(6, floor=0).double()(covariance).item() == pytest.approx(truth)


@pytest.mark.parametrize("rank", [1, 2.5, 6])
def test_joint_entropy_rises_to_equation_38_and_its_gradient(covariance, rank):
    weights = 1 / (torch.exp(3.3 * (torch.arange(1.0, 7).double() - rank)) + 1)
    entropies = torch.log(2 * np.pi * np.e * torch.linalg.eigvalsh(covariance).flip(0)) / 2
    truth = weights @ entropies / weights.sum()
    estimator = JointEntropy(6, floor=0).double()
    values = [estimator(covariance, rank) for _ in range(40)]
    assert values[0] < values[-1]
    assert values[-1].item() == pytest.approx(truth.item())
    assert_allclose(
        *(torch.autograd.grad(h, covariance)[0] for h in (values[-1], truth)), atol=1e-6
    )


def test_joint_entropy_of_a_collapsed_lift_is_finite():
    assert JointEntropy(200)(torch.full((200, 200), 50.0), 3).isfinite()


def test_critics_reach_the_divergence_of_two_gaussians(rng):
    p, q = stats.norm(0).pdf, stats.norm(1.5).pdf
    truth = integrate.quad(lambda x: special.rel_entr(p(x), (p(x) + q(x)) / 2), -10, 10)[0]
    estimator = JensenShannon((1,), rng=rng)

    def estimate(n, gap=1.5):
        return estimator(*torch.randn(2, n, 1, generator=rng) + torch.tensor([[[0]], [[gap]]]), rng)

    optimise(estimator, lambda: estimate(256), 120, 0.03, maximize=True)
    assert truth - 0.02 < estimate(20_000) < truth + 0.01
    assert estimate(20_000, gap=0) < 0


@pytest.mark.parametrize("periodic", [False, True])
def test_invariance_sees_a_seam_only_on_a_ring(periodic, rng):
    estimator = ShiftInvariance((4,), periodic=[periodic], rng=rng)

    def estimate(n):
        y = torch.randn(n, 4, generator=rng)
        for site in range(1, 4):  # a stationary chain, whose two ends are no neighbours
            y[:, site] = -0.6 * y[:, site - 1] + 0.8 * y[:, site]
        return estimator(y, rng)

    optimise(estimator, lambda: estimate(256), 100, 0.03, maximize=True)
    assert (estimate(10_000) > 0.01) == periodic


def test_axes_and_scales_are_weighted_as_in_appendix_f1(monkeypatch):
    seen = []

    def unit_divergence(self, p, q, rng):
        seen.append(tuple(p.shape[1:]))
        return torch.ones(())

    monkeypatch.setattr(JensenShannon, "forward", unit_divergence)
    loss = ShiftInvariance((12, 4), periodic=(False, True), patch=3)(torch.zeros(2, 12, 4))
    assert seen == [(11, 4), (12, 4), (3, 4), (4, 4)]
    assert loss == pytest.approx((144 / 48 + 16 / 48) / 2 + 1)


@pytest.mark.parametrize("shape", [(2,), (40,), (5, 2), (3, 4, 3)])
def test_critics_pass_gradients_to_every_site(shape, rng):
    estimator = ShiftInvariance(shape, rng=rng)
    for divergence in estimator.divergences:
        divergence.readout.data.normal_(generator=rng)
    y = torch.randn(16, *shape, generator=rng, requires_grad=True)
    estimator(y, rng).backward()
    assert y.grad.abs().sum(0).min() > 0


def test_spectral_norms_are_limited_for_each_critic(rng):
    weights = torch.randn(16, 8, 1, 3, generator=rng)
    weights[8:] /= 100
    limited = limit_norm(weights, 2.0)
    assert 0.85 * 2 < np.linalg.norm(limited[:8].flatten(1), 2) <= 2
    assert_allclose(limited[8:], weights[8:], rtol=1e-6)


def test_pooling_picks_in_proportion_to_the_activation(rng):
    window = torch.tensor([[1.0, 3.0], [-2.0, 6.0]]).expand(20_000, 1, 2, 2)
    picks = stochastic_pool(window, torch.empty(window.shape).exponential_(generator=rng))
    shares = [(picks == value).float().mean() for value in (1, 3, -2, 6)]
    assert_allclose(shares, [0.1, 0.3, 0, 0.6], atol=0.01)


def test_coarse_graining_is_equation_41(rng):
    y = torch.arange(7 * 4).reshape(7, 4).expand(200, 7, 4)
    found = {tuple(sample.flatten().tolist()) for sample in coarse_grain(y, (3, 2), rng)}
    assert found == {tuple(y[0, i:6:3, j::2].flatten().tolist()) for i, j in np.ndindex(3, 2)}


def test_inputs_of_the_wrong_shape_are_refused():
    with pytest.raises(InputError, match=r"fields of shape \(3,\)"):
        JensenShannon((3,))(torch.zeros(5, 4), torch.zeros(5, 4))
    with pytest.raises(InputError, match="3 × 3 covariance"):
        JointEntropy(3)(torch.zeros(5, 3))
