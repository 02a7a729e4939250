"""The shortcuts behind the maps agree with plain calculations."""

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, linear_sum_assignment
from scipy.spatial.distance import cdist

from symlift._arrays.moments.channels import correlation
from symlift._arrays.moments.similarity import expected_similarity
from symlift._arrays.moments.sums import Moments
from symlift._arrays.placement import embedding, free
from symlift._arrays.placement.assignment import Assignment
from symlift._arrays.placement.symmetries import symmetries, twists
from symlift._domains.geometry import DOMAINS

seeded = settings(max_examples=15, derandomize=True, deadline=None)


def symmetric(d, rng):
    upper = np.triu(rng.standard_normal((d, d)), 1)
    return upper + upper.T


@seeded
@given(st.integers(0, 3), st.integers(0, 99))
def test_the_gain_of_a_move_is_the_change_in_score(spare, seed):
    rng = np.random.default_rng(seed)
    search = Assignment(symmetric(9, rng), rng.random((9 + spare, 2)))
    p, site = rng.permutation(9 + spare)[:9], rng.integers(9 + spare)
    moved = p.copy()
    moved[p == site], moved[0] = p[0], site
    change = search.score(moved) - search.score(p)
    assert search.gains(p)[0, site] == pytest.approx(change, abs=1e-3)


@pytest.mark.parametrize("domain", DOMAINS.values(), ids=DOMAINS)
@pytest.mark.parametrize("module", [embedding, free])
def test_gradients_match_finite_differences(module, domain, monkeypatch):
    rng, errors, minimize = np.random.default_rng(0), [], module.minimize

    def checked(objective, start, **options):
        x = start + 0.05 * rng.random(len(start))
        gradient = objective(x)[1]
        estimate = approx_fprime(x, lambda y: objective(y)[0], 1e-7)
        errors.append(np.linalg.norm(gradient - estimate) / np.linalg.norm(gradient))
        return minimize(objective, start, **options)

    monkeypatch.setattr(module, "minimize", checked)
    similarity = 0.2 * np.abs(symmetric(12, rng))
    if module is free:
        start = domain.project(rng.standard_normal((12, domain.n_coordinates)))
        free.fit_kernel(similarity, start, domain, steps=1)
    else:
        embedding.Neighbourhoods(similarity).embed(domain, steps=1)
    assert max(errors) < 1e-3


def test_pairwise_moments_agree_with_pandas_where_values_are_missing():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 5)).cumsum(axis=1)
    X[rng.random(X.shape) < 0.2] = np.nan
    pooled = Moments.pooled(Moments.of(part.copy()) for part in np.split(X, 4))
    expected = pd.DataFrame(X).corr().to_numpy() - np.eye(5)
    np.testing.assert_allclose(correlation(pooled.covariance), expected, atol=3e-3)


@pytest.mark.parametrize(("shape", "count"), [((7,), 2), ((3, 5), 4), ((4, 4), 8), ((3, 3, 3), 48)])
def test_a_grid_has_the_symmetries_of_its_box(shape, count):
    found = symmetries(np.argwhere(np.ones(shape)).astype(float))
    assert len({tuple(each) for each in found}) == count


@pytest.mark.parametrize("jitter", [0, 0.1])
def test_twists_are_permutations_and_include_a_mirrored_half(jitter):
    sites = np.argwhere(np.ones((6, 6))) + jitter * np.random.default_rng(0).normal(size=(36, 2))
    half = np.arange(36).reshape(6, 6)
    first, second = np.r_[half[:3, ::-1], half[3:]], np.r_[half[:3], half[3:, ::-1]]
    found = {tuple(twist) for twist in twists(sites)}
    assert all(sorted(twist) == list(range(36)) for twist in found)
    assert found & {tuple(first.ravel()), tuple(second.ravel())}


def test_a_cap_that_settled_a_quarter_turn_round_is_turned_back():
    montage = mne.channels.make_standard_montage("biosemi64")
    sites = np.array(list(montage.get_positions()["ch_pos"].values())) * [1, 1.3, 1]
    search, truth = Assignment(expected_similarity(sites), sites), np.arange(len(sites))
    quarter = sites[:, [1, 0, 2]] * [1 / 1.3, -1.3, 1]
    stuck = search.polish(linear_sum_assignment(cdist(quarter, sites, "sqeuclidean"))[1])
    assert search.score(stuck) < 0.99 * search.score(truth)
    turned = search._turned(stuck, 10, np.random.default_rng(0))[0]
    assert search.score(turned) == pytest.approx(search.score(truth), rel=1e-3)
