"""The verdict reports no lattice that is not there, and no more certainty than the rows allow."""

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_diabetes

from symlift import SymmetryLift, datasets

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def verdict(X, **options):
    return SymmetryLift(random_state=0, **options).fit(X).verdict_


def factors(rng):
    sources = rng.exponential(size=(4000, 3))
    return sources @ rng.standard_normal((3, 20)) + rng.laplace(size=(4000, 20))


def unequal_sources(rng):
    """A rotation can give these the covariance of a line."""
    return datasets.mix(rng.exponential(size=(8000, 14)) / np.arange(1, 15), "rotation", rng).X


def groups(rng):
    return np.repeat(rng.laplace(size=(3000, 5)), 4, axis=1) + rng.standard_normal((3000, 20))


def random_walks(rng):
    return rng.standard_normal((3000, 16)).cumsum(axis=0)


@pytest.mark.parametrize("draw", [factors, unequal_sources, groups, random_walks])
def test_related_features_with_no_domain_get_no_lattice(draw):
    assert not verdict(draw(np.random.default_rng(0))).positive


def test_a_linear_mixture_of_independent_sources_gets_no_lattice():
    """Any filter of them, in any order, is a local and shift-invariant signal."""
    rng = np.random.default_rng(0)
    chain = np.diag(rng.uniform(0.15, 0.6, 7), 1)
    X = rng.exponential(size=(10_000, 8)) @ (np.diag(rng.uniform(1, 2, 8)) + chain + chain.T)
    assert not verdict(datasets.mix(X, "rotation", rng).X, mixing="linear").positive


def test_a_table_of_measurements_gets_no_lattice():
    assert not verdict(load_diabetes().data).positive


def test_a_given_shape_is_not_taken_on_trust():
    assert not verdict(factors(np.random.default_rng(0)), shape=(4, 5)).positive


def test_unrelated_features_cannot_reveal_an_order():
    result = verdict(np.random.default_rng(0).exponential(size=(3000, 20)))
    assert result.status == "unidentifiable"
    assert "No two features" in result.message


def test_a_gaussian_signal_shows_through_a_shuffle_and_not_through_a_rotation():
    hidden = datasets.make_gaussian_field(10_000, (20,), random_state=0)
    assert verdict(datasets.mix(hidden, "shuffle", 0).X).status == "found"
    rotated = verdict(datasets.mix(hidden, "rotation", 0).X)
    assert rotated.status == "unidentifiable"
    assert "Gaussian" in rotated.message


def test_a_signal_that_changes_along_its_line_is_only_approximate():
    noise = np.random.default_rng(0).standard_normal((8000, 60))
    kernel = np.exp(-np.abs(np.arange(60) - np.arange(60)[:, None]) / np.geomspace(1, 4, 60))
    result = verdict(noise @ (kernel / np.linalg.norm(kernel, axis=0)))
    assert result.status == "approximate"
    assert result.evidence["asymmetry"].exceeds(0.1, 2)


def test_rows_that_follow_each_other_count_for_less():
    fresh = datasets.make_gaussian_field(20_000, (20,), random_state=0)
    slow = lfilter([1], [1, -0.98], fresh, axis=0)
    noises = [verdict(X).evidence["locality"].noise for X in (fresh, slow)]
    assert noises[1] > 3 * noises[0]


def test_features_that_are_hard_to_tell_apart_have_low_stability():
    hidden = datasets.make_gaussian_field(600, (30,), smoothness=2, noise=0.3, random_state=0)
    twin = hidden[:, 15] + 0.3 * hidden.std() * np.random.default_rng(1).standard_normal(600)
    hidden[:, 15] += 0.3 * hidden.std() * np.random.default_rng(2).standard_normal(600)
    stability = SymmetryLift((31,), random_state=0).fit(np.c_[hidden, twin]).stability_
    assert stability[[15, 30]].max() < 0.95 < np.median(stability)


@pytest.mark.parametrize("n_samples", [150, 300, 3000])
def test_the_reported_thresholds_are_those_that_decide(n_samples):
    """With few rows, an asymmetry above 0.1 may be no more than noise."""
    found = verdict(datasets.make_gaussian_field(n_samples, (16,), random_state=0))
    assert found.positive
    passed = found.evidence["asymmetry"].value < found.thresholds["asymmetry"]
    assert passed == ("its asymmetry is" not in found.message and "needed" not in found.message)
    for name in {"locality", "map fit", "lead over chance"} & found.thresholds.keys():
        assert found.evidence[name].value > found.thresholds[name]
