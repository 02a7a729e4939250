"""Gross outliers are set aside."""

import numpy as np
import pytest

from symlift import UnitsRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the dimensionless groups")


@pytest.mark.parametrize(("factor", "shift", "seed"), [(10, 0, 2), (0, -999, 0), (0, 0, 2)])
def test_slips_and_placeholders_in_the_target_are_all_set_aside(factor, shift, seed):
    rng = np.random.default_rng([seed, 1])
    X = rng.uniform([1e4, 0.7], [1e5, 7], (60, 2))
    y = 0.023 * X[:, 0] ** 0.8 * X[:, 1] ** 0.4 * rng.normal(1, 0.01, 60)
    model = UnitsRegressor("-", "-").fit(X, np.r_[factor * y[:3] + shift, y[3:]])
    assert list(model.outliers_) == [0, 1, 2]
    np.testing.assert_allclose(model.predict(X), y, rtol=0.04)
    assert np.isfinite(model.predict_interval(X)).all()


def test_a_zero_that_the_sample_of_rows_misses_is_an_outlier(monkeypatch):
    monkeypatch.setattr("symlift._units.fitting.SAMPLE", 30)
    x = np.linspace(1, 9, 1200)
    y = x**2 * np.random.default_rng(0).lognormal(0, 0.1, 1200) * (np.arange(1200) != 7)
    model = UnitsRegressor("-", "-").fit(x[:, None], y)
    assert list(model.outliers_) == [7]
    assert model.predict_interval([[3.0]])[0] == pytest.approx([7.4, 11], rel=0.05)
