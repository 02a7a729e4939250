import pickle
from functools import cache

import numpy as np
import pandas as pd
import pint
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from symlift import InputError, UnitsRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the dimensionless groups")
INNER = {"default": None, "trees": ExtraTreesRegressor(3), "neighbours": KNeighborsRegressor(3)}


def log_error(predicted, actual):
    return np.sqrt(np.mean(np.log(predicted / actual) ** 2))


def flight(n, seed):
    """Signed inputs, zeros among them, and a signed target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform([-5, -3, 0.1], [5, 3, 4], (n, 3)), columns=["x0", "v", "t"])
    X.loc[::7, "v"] = 0
    return X, X.x0 + X.v * X.t + rng.normal(0, 0.02, n)


@cache
def warm_flight():
    rng = np.random.default_rng(0)
    X = rng.uniform([1, -3, 1, 200], [5, 3, 4, 400], (40, 4))
    return X, (X[:, 0] + X[:, 1] * X[:, 2]) * np.sqrt(X[:, 3] / 300) + rng.normal(0, 0.1, 40)


def predict(inner, X, y, units, target_units, constant):
    model = UnitsRegressor(units, target_units, {"T0": constant}, estimator=INNER[inner])
    model.fit(X[:25], y[:25])
    return np.column_stack([model.predict(X), model.predict_interval(X)])


@cache
def predicted_in_si(inner):
    return predict(inner, *warm_flight(), ["m", "m/s", "s", "K"], "m", "300 K")


@pytest.mark.parametrize("inner", INNER)
@settings(derandomize=True, deadline=None, max_examples=5)
@given(powers=st.lists(st.floats(-20, 20), min_size=5, max_size=5), celsius=st.booleans())
def test_any_change_of_units_changes_predictions_by_rounding_only(inner, powers, celsius):
    (X, y), sizes = warm_flight(), 10 ** np.array(powers)
    units = [
        f"{size} {base}" for size, base in zip(sizes, ["m", "m/s", "s", "K", "m"], strict=True)
    ]
    other = X / sizes[:4]
    if celsius:
        units[3], other[:, 3] = "degC", X[:, 3] - 273.15
    np.testing.assert_allclose(
        sizes[4] * predict(inner, other, y / sizes[4], units[:4], units[4], "540 degR"),
        predicted_in_si(inner),
        rtol=1e-9,
    )


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.lists(st.floats(-6, 6), min_size=3, max_size=3))
def test_predictions_scale_with_the_world(drag, drag_model, powers):
    mass, length, time = 10 ** np.array(powers)
    X, _ = drag(10, 1)
    scaled = X * [length / time, length, mass / length**3, mass / length / time]
    expected = drag_model.predict(X) * mass * length / time**2
    np.testing.assert_allclose(drag_model.predict(scaled), expected, rtol=1e-9)


def test_a_target_over_many_decades_is_fitted_to_the_noise(drag, drag_model):
    X, y = drag(2000, 1)
    assert y.max() / y.min() > 1e6
    assert np.median(np.abs(drag_model.predict(X) / y - 1)) < 0.023  # the noise alone gives 0.020
    for level in (0.5, 0.95):
        low, high = drag_model.predict_interval(X, level=level).T
        assert ((low < y) & (y < high)).mean() == pytest.approx(level, abs=0.1 - 0.06 * level)


def test_outliers_are_found_and_do_no_harm_beyond_the_sample(drag, drag_units):
    X, y = drag(1500, 0)
    y[::20] *= np.resize([10, 0.02, 3], 75)
    model = UnitsRegressor(drag_units, "N").fit(X, y)
    assert list(model.outliers_) == list(range(0, 1500, 20))
    X, y = drag(500, 1)
    assert log_error(model.predict(X), y) < 0.033


def test_many_rows_resolve_a_step_covariantly_and_can_be_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("symlift._units.model.SAMPLE", 40)  # for the law, which saving finds
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (4000, 2))
    truth = X[:, 0] * np.where(X[:, 1] > 1.2 * X[:, 0], 2, 1)
    y = truth * rng.normal(1, 0.02, 4000)
    model = UnitsRegressor("m", "m", find_formula=False).fit(X[:2000], y[:2000])
    predicted = model.predict(X[2000:])
    assert np.mean(np.abs(predicted / truth[2000:] - 1) > 0.1) < 0.007  # without trees, 0.012
    np.testing.assert_allclose(model.predict(7 * X[2000:]), 7 * predicted, rtol=1e-9)
    model.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(load(tmp_path / "model.npz").predict(X[2000:]), predicted)


def test_noise_of_one_size_in_every_row_makes_no_outliers_and_no_wide_intervals():
    rng = np.random.default_rng(0)
    X = np.exp(rng.uniform(-2, 2, (2100, 2)))
    y = X[:, 0] * X[:, 1] ** 2 + rng.normal(0, 0.1, 2100)
    model = UnitsRegressor(["kg", "m/s"], "J").fit(X[:100], y[:100])
    assert not model.outliers_.size
    low, high = model.predict_interval(X).T
    assert ((low < y) & (y < high)).mean() == pytest.approx(0.95, abs=0.04)
    assert np.quantile(high - low, 0.9) < 1.2 * 0.392  # that of the noise alone
    other = UnitsRegressor(["g", "km/h"], "kJ").fit(X[:100] * [1000, 3.6], y[:100] / 1000)
    np.testing.assert_allclose(1000 * other.predict_interval(X * [1000, 3.6]).T, [low, high])


def test_signs_and_zeros():
    model = UnitsRegressor(["m", "m/s", "s"], "m").fit(*flight(60, 0))
    assert model.score(*flight(200, 1)) > 0.999
    assert model.predict([[0, 0, 1]]) == 0


def test_a_column_and_a_target_that_are_negative_throughout():
    q = -np.linspace(1, 2, 5)
    model = UnitsRegressor(["A*s", "V"], "J").fit(np.c_[q, q**2], q**3)
    assert model.predict([[-3, 2]]) == pytest.approx(-6)
    assert str(model.law_) == "y = -1 * abs(x0)*x1"


def test_a_sign_that_training_never_saw_is_refused_unless_declared():
    angle = np.linspace(5, 60, 15)[:, None]
    y = np.cos(np.radians(angle[:, 0]))
    with pytest.raises(InputError, match=r"Column 'a', row 1.*signed"):
        UnitsRegressor({"a": "deg"}, "-").fit(angle, y).predict([[10], [0]])
    model = UnitsRegressor({"a": "deg"}, "-", signed=["a"]).fit(angle, y)
    assert model.predict([[0]]) == pytest.approx(1, abs=0.01)


def test_zeros_that_units_cannot_explain():
    v = np.arange(6.0)
    with pytest.raises(InputError, match=r"Column 'v', row 0.*division"):
        UnitsRegressor({"v": "m/s", "d": "m"}, "s").fit(np.c_[v, v + 1], v + 1)
    with pytest.warns(UserWarning, match="'v' is zero in row 0"):
        UnitsRegressor({"v": "m/s", "t": "s"}, "m").fit(np.c_[v, v + 1], v + 1)


def test_a_group_that_never_varied_is_flagged_when_it_does():
    X = np.c_[np.linspace(1, 2, 8), np.full(8, 0.7)]
    model = UnitsRegressor("-", "-").fit(X, X[:, 0] ** 2)
    with pytest.warns(UserWarning, match="never varied"):
        model.predict([[1.5, 7]])


def test_pint_quantities_are_converted():
    quantity = pint.get_application_registry().Quantity
    height = np.array([1.0, 2, 5, 9])
    X = {"h": quantity(height, "m"), "g": quantity(9.81, "m/s^2")}
    model = UnitsRegressor().fit(X, quantity(1000 * np.sqrt(2 * height / 9.81), "ms"))
    new = {"g": quantity(200, "cm/s^2"), "h": [quantity(0.1, "km"), quantity(1, "m")]}
    assert model.predict(new) == pytest.approx([10_000, 1000])
    assert model.score(new, quantity([10, 1], "s")) == pytest.approx(1)
    with pytest.raises(InputError, match=r"Column 'h' is in 'second'.*needs 'meter'"):
        model.predict({"g": 9.81, "h": quantity(1, "s")})


def test_a_series_name_may_not_contradict_the_declared_target_units():
    side = pd.Series([1.0, 2, 3], name="side [mm]")
    with pytest.raises(InputError, match="to_numpy"):
        UnitsRegressor(target_units="m").fit(side.to_frame(), side / 1000)
    model = UnitsRegressor(target_units="m").fit(side.to_frame(), side.to_numpy() / 1000)
    assert model.predict([[5]]) == pytest.approx(0.005)


def test_columns_are_matched_by_name(drag, drag_model):
    X, _ = drag(5, 1)
    shuffled = X[["mu", "rho", "v"]].assign(**{"D [mm]": 1000 * X.D, "note": "text"})
    np.testing.assert_allclose(drag_model.predict(shuffled), drag_model.predict(X.to_numpy()))
    with pytest.raises(InputError, match=r"no column 'rho'. Did you mean 'rho0'"):
        drag_model.predict(X.rename(columns={"rho": "rho0"}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"units": {"v": "m/s", "D": "m", "rho": "kg/m3"}}, "Column 'mu' has no unit"),
        ({"units": {"v": "m/s", "rh0": "kg/m3"}}, "'rh0', which is not a column. Did you mean"),
        ({"units": ["m"]}, "4 columns, but `units` has 1"),
        ({"target_units": None}, "target has no unit"),
        ({"target_units": "K"}, "its dimension is K.*auto"),
        ({"constants": {"v": "1 m"}}, "both a column and a constant"),
        ({"hidden_constants": -1}, "a count or 'auto'"),
        ({"hidden_constants": 4}, "at most 3"),
        ({"signed": ["w"]}, "'w', which is not a column"),
    ],
)
def test_bad_options(drag, drag_units, options, message):
    with pytest.raises(InputError, match=message):
        UnitsRegressor(drag_units, "N").set_params(**options).fit(*drag(10, 0))


@pytest.mark.parametrize(("cell", "message"), [(None, "missing"), ("n/a", "n/a"), (np.inf, "inf")])
def test_bad_cells(drag, drag_units, cell, message):
    X, y = drag(10, 0)
    X = X.astype(object)
    X.loc[4, "rho"] = cell
    with pytest.raises(InputError, match=f"Column 'rho', row 4.*{message}"):
        UnitsRegressor(drag_units, "N").fit(X, y)


def test_scikit_learn_machinery(drag, drag_units):
    X, y = drag(45, 0)
    pipeline = make_pipeline(SimpleImputer(), UnitsRegressor(drag_units, "N"))
    assert log_error(cross_val_predict(pipeline, X, y, cv=3), y) < 0.06
    model = UnitsRegressor(drag_units, "N", estimator=KNeighborsRegressor())
    search = GridSearchCV(model, {"estimator__n_neighbors": [2, 20]}, cv=3).fit(X, y)
    assert search.best_estimator_.estimator_.n_neighbors == 2
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_intervals_of_a_custom_estimator_are_calibrated(drag, drag_units):
    model = UnitsRegressor(drag_units, "N", estimator=ExtraTreesRegressor(5)).fit(*drag(400, 0))
    X, y = drag(2000, 1)
    low, high = model.predict_interval(X, level=0.9).T
    assert ((low < y) & (y < high)).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("estimator", [None, Ridge()])
def test_estimator_checks(estimator, monkeypatch):
    # The checks make some hundred fits. On so small a sample, only the plainest model is tuned.
    monkeypatch.setattr("symlift._units.fitting.SAMPLE", 11)
    check_estimator(UnitsRegressor("-", "-", estimator=estimator), on_skip=None)


def test_named_containers_are_read_by_name(drag, drag_model):
    pyarrow = pytest.importorskip("pyarrow")
    X, y = drag(5, 1)
    table = pyarrow.table({name: X[name] for name in reversed(X.columns)})
    np.testing.assert_array_equal(drag_model.predict(table), drag_model.predict(X))
    assert drag_model.score(table, pyarrow.array(y)) == drag_model.score(X, y)
    with pytest.raises(InputError, match=r"Column 'v', row 0.*missing"):
        drag_model.predict(np.ma.masked_array(X, np.eye(5, 4)))
