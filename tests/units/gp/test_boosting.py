import numpy as np
import pytest

from symlift._units.gp.boosting import boost

JUDGES = np.arange(700)


@pytest.mark.parametrize("spoiled", [0, 0.1])
def test_trees_follow_a_step_and_ignore_outliers(spoiled):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3000, 2))
    step = 0.2 * (features[:, 0] > 1)
    errors = step + rng.normal(0, 0.02, 3000) + 2 * (rng.random(3000) < spoiled)
    patch, left = boost(features, errors, np.ones(3000), JUDGES, rng)
    assert np.abs(patch(features) - step).mean() < 0.008  # without trees, 0.032
    np.testing.assert_allclose(patch(features), errors - left, atol=1e-12)


def test_noise_earns_no_trees():
    rng = np.random.default_rng(0)
    features, errors = rng.normal(size=(3000, 2)), rng.normal(size=3000)
    assert not boost(features, errors, np.ones(3000), JUDGES, rng)[0].roots.size
