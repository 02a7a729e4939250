"""Replicates, sources, confounded constants and predictions beyond the data."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

from symlift import InputError, UnitsRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the dimensionless groups")


def test_a_table_pasted_twice_gives_the_same_model(drag, drag_units):
    X, y = drag(25, 0)
    once = UnitsRegressor(drag_units, "N").fit(X, y)
    twice = UnitsRegressor(drag_units, "N").fit(pd.concat([X, X]), np.tile(y, 2))
    assert (twice.n_design_points_, twice.accuracy_) == (25, once.accuracy_)
    X, _ = drag(20, 1)
    np.testing.assert_array_equal(twice.predict_interval(X), once.predict_interval(X))


@pytest.mark.parametrize("jitter", [0, 0.003])
def test_replicates_earn_no_constant_and_stay_in_the_intervals(drag, drag_units, jitter):
    rng = np.random.default_rng(0)
    X, y = (part.iloc[np.repeat(np.arange(8), 12)] for part in drag(8, 0))
    X, y = X * rng.normal(1, jitter, X.shape), y * rng.normal(1, 0.1, 96)
    y.iloc[5] *= 10
    model = UnitsRegressor(drag_units, "N", hidden_constants="auto").fit(X, y)
    assert (model.n_design_points_, model.hidden_constants_) == (8, [])
    assert list(model.outliers_) == [5]
    low, high = model.predict_interval(X).T
    assert ((low < y) & (y < high)).mean() > 0.9


def test_an_unseen_source_is_predicted_worse_than_an_unseen_row():
    x, lab = np.linspace(1, 3, 30), np.tile(["A", "B", "C"], 10)
    kind = np.select([lab == "A", lab == "B"], [1.0, 2.0], 3.0)
    model = UnitsRegressor("-", "-").fit(np.c_[x, kind], x * (1 + (lab == "B")), source=lab)
    assert model.accuracy_.median_relative_error < 0.01
    assert model.source_accuracy_["B"].median_relative_error == pytest.approx(0.5, abs=0.05)
    assert model.unseen_accuracy_.median_relative_error > 0.2
    for bad, message in [
        (lab[:5], "one label"),
        (["A"] * 30, "two or more"),
        ([None, *lab[1:]], "row 0"),
    ]:
        with pytest.raises(InputError, match=message):
            model.fit(np.c_[x, kind], x, source=bad)


def test_a_constant_that_rests_on_two_settings_or_on_noise_is_not_decided():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a [m]": rng.uniform(1, 9, 20), "M [kg]": np.tile([1.0, 4.0], 10)})
    period = np.sqrt(X["a [m]"] ** 3 / X["M [kg]"]) * rng.normal(1, 0.01, 20)
    model = UnitsRegressor(target_units="s", hidden_constants="auto")
    with pytest.warns(UserWarning, match="only 2 settings of M"):
        model.fit(X, period)
    with pytest.warns(UserWarning, match="cannot decide"):
        model.fit(X[["a [m]"]], rng.lognormal(size=20))
    assert "unexplained" in model.hidden_constants_[0].doubts[-1]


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


def test_noise_in_an_input_is_not_taken_for_a_constant_but_a_real_one_is_decided():
    rng = np.random.default_rng(0)
    m, v = rng.uniform([1, 1], [1.5, 5], (100, 2)).T
    energy = m * v**2 / 2 * rng.normal(1, 0.01, 100)
    model = UnitsRegressor(["kg", "m/s"], "J", hidden_constants="auto")
    with pytest.warns(UserWarning, match="noise in the inputs"):
        model.fit(np.c_[m * rng.lognormal(0, 0.1, 100), v], energy)
    (found,) = model.fit(np.c_[m, v], energy / np.sqrt(m)).hidden_constants_
    assert (found.decided, str(found.dimension)) == (True, "kg")


def test_specimens_that_differ_from_their_ratings_decide_no_constant():
    rng = np.random.default_rng(0)
    k, error = np.repeat([rng.uniform(10, 90, 7), rng.normal(1, 0.05, 7)], 8, axis=1)
    m = rng.uniform(0.1, 2, 56)
    period = np.sqrt(m / (k * error)) * rng.normal(1, 0.003, 56)
    model = UnitsRegressor({"k": "N/m", "m": "kg"}, "s", hidden_constants="auto")
    with pytest.warns(UserWarning, match="a bias in each setting of 'k'"):
        model.fit(np.c_[k, m], period)


def test_the_coefficient_of_an_empirical_power_law_is_not_decided():
    mass = np.geomspace(0.01, 1000, 30)
    rate = mass**0.715 * np.random.default_rng(0).lognormal(0, 0.05, 30)
    with pytest.warns(UserWarning, match="empirical power law"):
        UnitsRegressor("kg", "W", hidden_constants="auto").fit(mass[:, None], rate)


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


def test_accuracy_is_that_of_the_dimensionless_target():
    rng = np.random.default_rng(0)
    force, x = 10 ** rng.uniform([0, 0], [8, 1], (40, 2)).T
    y = force * (2 + np.sin(x / 3)) * rng.normal(1, 0.03, 40)
    accuracy = UnitsRegressor(["N", "-"], "N").fit(np.c_[force, x], y).accuracy_
    assert accuracy.r2 > 0.9999
    assert 0.7 < accuracy.dimensionless_r2 < 0.98
    assert f"{accuracy.dimensionless_r2:.4f} of the dimensionless target" in str(accuracy)


def test_noise_that_happens_to_fit_two_constants_decides_none():
    rng = np.random.default_rng(57)
    low, high = np.log([[500, 1e-3, 1e-3, 0.01], [1500, 0.1, 0.1, 1]])
    for _ in range(4):
        X, noise = np.exp(rng.uniform(low, high, (40, 4))), rng.lognormal(size=80)[40:]
    model = UnitsRegressor(["kg/m^3", "Pa*s", "m", "m/s"], "N", hidden_constants="auto")
    with pytest.warns(UserWarning, match="no clear dependence on any input"):
        assert not any(constant.decided for constant in model.fit(X, noise).hidden_constants_)
