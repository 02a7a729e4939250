"""Predictions beyond the data."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor

from symlift import UnitsRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the dimensionless groups")


def test_the_range_is_that_of_the_groups_with_its_gaps():
    b = np.r_[np.linspace(1, 2, 15), np.linspace(50, 100, 15)]
    model = UnitsRegressor("m", "m").fit(np.c_[np.ones(30), b], np.log1p(b))
    X = [[1e3, 1.5e3], [1, 10], [1, 200], [1, -1]]
    assert list(model.in_range(X)) == [True, False, False, False]
    with pytest.warns(UserWarning, match="2 of 3 rows lie beyond.*row 1"):
        model.predict(X[:3])


@pytest.mark.parametrize("estimator", [None, KNeighborsRegressor(3)])
def test_far_from_the_data_the_power_law_returns_and_intervals_widen(estimator):
    x = np.geomspace(1, 10, 40)
    y = x**1.5 * np.exp(0.05 * np.sin(9 * np.log(x))) * np.random.default_rng(0).normal(1, 0.01, 40)
    model = UnitsRegressor("-", "-", estimator=estimator).fit(x[:, None], y)
    far = np.array([5, 20, 100, 1e4])
    np.testing.assert_allclose(model.predict(far[:, None]), far**1.5, rtol=0.12)
    low, high = model.predict_interval(far[:, None]).T
    assert (np.diff(high / low) > 0).all()


def test_a_target_of_one_sign_keeps_it():
    x = np.linspace(2, 6, 30)
    y = 1.7 - x + np.random.default_rng(0).normal(0, 0.05, 30)
    model = UnitsRegressor("-", "-").fit(x[:, None], y)
    assert (model.predict_interval(np.geomspace(1e-3, 1e3, 30)[:, None]) < 0).all()


def test_a_signed_line_continues():
    x = np.linspace(-1, 2, 30)
    y = 1 + 2 * x + np.random.default_rng(0).normal(0, 0.05, 30)
    model = UnitsRegressor("-", "-").fit(x[:, None], y)
    assert model.predict([[-20], [30]]) == pytest.approx([-39, 61], rel=0.1)
