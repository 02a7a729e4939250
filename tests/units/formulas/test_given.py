"""The user's own formula: its units, its global fit, its errors and its doubts."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit
from sklearn.base import clone

import symlift
from symlift import InputError, UnitsRegressor
from symlift._units.formulas.parsing import parse_formula

T = np.linspace(1, 20, 30)
NOISE = np.random.default_rng(0).standard_normal(200)


def fit(text, y, sigma=None, x=T, units=("ms", "mV"), **options):
    model = UnitsRegressor({"t": units[0]}, units[1], formula=text, **options)
    return model.fit({"t": x}, y, sigma).formulas_[0]


@pytest.mark.parametrize(
    ("text", "truth", "low", "high"),
    [
        ("a + b*exp(-t/tau)", [293, 70, 500], 1, 1500),
        ("a*exp(-((t - c)/w)^2) + b", [0.4, 1551.5, 0.8, 0.1], 1540, 1563),
        ("a*exp(-t/tau)*sin(w*t + phi)", [2, 30, 4.1, 0.7], 0, 40),
        ("a/(1 + exp(-(t - c)/w))", [72, 1990, 4], 1970, 2020),
        ("a*exp(-t/s) + b*exp(-((t - c)/w)^2)", [9, 20, 3, 31, 2], 0, 50),
        ("V*t^n/(K^n + t^n)", [80, 2.7, 3e-6], 3e-7, 1e-5),
    ],
)
def test_without_starting_values_it_finds_what_scipy_finds_from_the_truth(text, truth, low, high):
    t, tree = np.linspace(low, high, 120), parse_formula(text, ["t"], "y")

    def function(t, *numbers):
        return tree.with_numbers(numbers).evaluate({"t": t})

    y = function(t, *truth) + 0.01 * np.ptp(function(t, *truth)) * NOISE[:120]
    values, covariance = curve_fit(function, t, y, truth, x_scale=truth, method="trf")
    found = fit(text, y, x=t, units=("s", "V"))
    expected = np.column_stack([values, np.sqrt(covariance.diagonal())])
    np.testing.assert_allclose(np.array([*found.parameters.values()])[:, 0], values, rtol=1e-4)
    np.testing.assert_allclose([*found.parameters.values()], expected, rtol=0.02)
    np.testing.assert_allclose(
        found.correlations, covariance / np.outer(*expected.T[[1, 1]]), atol=0.01
    )
    assert (found.chi_square, found.degrees_of_freedom, found.doubts) == (
        None,
        120 - len(truth),
        (),
    )


@pytest.mark.parametrize(
    ("text", "units", "expected"),
    [
        (
            "a + b*t + c*sin(w*t + phi)",
            ("min", "km/h"),
            ["km/h", "(km/h)/min", "km/h", "1/min", "1"],
        ),
        ("a*exp(-(t - c)^2/v)", ("nm", "mm"), ["mm", "nm", "nm^2"]),
        ("a*cos(t - c)^2", ("degree", "%"), ["%", "degree"]),
        ("a + b*(t - c)^2", ("degC", "degF"), ["degF", "delta_degF/K^2", "degC"]),
        ("a + (b - a)*exp(-t/tau)", ("min", "degF"), ["degF", "degF", "min"]),
        ("a*exp(-E/(k*t))", ("K", "1/s"), ["1/s", "J"]),
        ("a*t^n", ("cm", "g"), ["g", "1"]),
        ("a*exp(-(t/tau)^n)", ("cm", "g"), ["g", "cm", "1"]),
    ],
)
def test_parameters_get_their_units_from_the_formula(text, units, expected):
    found = fit(text, 3 + np.sqrt(T), units=units, constants={"k": "1.38e-23 J/K"})
    assert [str(estimate.unit) for estimate in found.estimates.values()] == expected


@pytest.mark.parametrize(
    ("text", "unit", "readings"),
    [
        ("a*t", "%", {}),
        ("a*exp(t)", "%", {"t": "as a fraction"}),
        ("a*sin(t)", "mrad", {"t": "in radians"}),
        ("a*(t - c)", "degC", {}),
        ("a*t + b", "degC", {"t": "as an absolute temperature"}),
    ],
)
def test_a_column_is_explained_only_where_its_plain_numbers_would_mislead(text, unit, readings):
    assert fit(text, 3 + T + 0.1 * NOISE[:30], units=(unit, "mV")).readings == readings


@pytest.mark.parametrize(
    ("start", "step", "text"), [(1990, 1, " + c*t^2 + d*t^3"), (1.7e9, 30, "")]
)
def test_a_polynomial_far_from_zero_is_fitted_to_its_least_squares(start, step, text):
    t, degree = start + step * T, 1 + text.count("^")
    y = (T / 10) ** degree + 0.01 * NOISE[:30]
    best = np.polynomial.Polynomial.fit(t, y, degree)
    found = fit("a + b*t" + text, y, 0.01, x=t, units=("s", "V"))
    assert found.chi_square == pytest.approx(np.sum((y - best(t)) ** 2) / 0.01**2, rel=1e-4)


def test_sources_may_be_dates_or_decimal_numbers():
    model = UnitsRegressor("s", "V", formula="a + b*t", per_source=np.array(["a", "b"]))
    y = np.repeat([1, 2], 15) + T + 0.01 * NOISE[:30]
    days = np.repeat(np.array(["2020-01-01", "2020-01-02"], "M8[ns]"), 15)
    for source, second in [(days, pd.Timestamp("2020-01-02")), (np.repeat([1.0, 2.0], 15), 2)]:
        model.fit({"t": T}, y, source=source)
        assert model.predict({"t": [15]}, source=second) == pytest.approx(17, abs=0.02)


def test_a_fitted_power_takes_its_base_in_the_users_unit():
    found = fit("a*t^n", 3 * T**1.5)
    assert str(found).startswith("y = a*(t / 1 ms)^n, a = 3.000000")
    assert found.evaluate({"t": 4e-3}) == pytest.approx(24e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a*exp(-t)", r"`exp\(-t\)` needs a pure number, but `-t` is in s"),
        ("a*(1 + t)", "`1` is a pure number, and cannot be added to `t`, which is in s"),
        ("a*t + a", "cannot be added to `a`"),
        ("tau*exp(-t/tau)", "is in s, but 'y' is in V"),
        ("a*(t/c)^n + t", "No units can satisfy"),
        ("a*log(-(t/c)^2)", "no value at t = 1"),
    ],
)
def test_an_impossible_formula_is_refused_with_the_term_at_fault(text, message):
    with pytest.raises(InputError, match=message):
        fit(text, T)


def test_error_bars_make_errors_absolute_and_are_judged_against_the_scatter():
    y = 2 * T + 0.1 * NOISE[:30]
    right, small = fit("a*t", y, 0.1), fit("a*t", y, 0.02)
    assert right.estimates["a"].error == pytest.approx(0.1 / np.linalg.norm(T))
    assert small.estimates["a"].error == pytest.approx(right.estimates["a"].error / 5)
    assert small.chi_square == pytest.approx(25 * right.chi_square)
    assert not right.doubts
    assert "too small for the scatter, by a factor of 4." in small.doubts[0]


def test_parameters_that_the_data_cannot_separate_are_named():
    found = fit("c + a*exp(b - t/tau)", 1 + 5 * np.exp(-T / 6) + 0.01 * NOISE[:30])
    assert (found.inseparable, found.degrees_of_freedom) == ((("a", "b"),), 27)
    assert "cannot separate a and b" in found.doubts[0]
    assert [np.isinf(error) for _, error in found.parameters.values()] == [False, True, True, False]


def test_a_wrong_form_uneven_noise_and_set_ups_that_stray_are_doubts():
    assert fit("a + b*t", np.sqrt(T) + 0.01 * NOISE[:30]).systematic
    t = np.geomspace(1, 300, 100)
    assert "scatter grows" in fit("a*t", t * (1 + 0.02 * NOISE[:100]), x=t).doubts[-1]
    t, own = np.repeat([T[:10], NOISE[:10]], 5, axis=1)
    doubts = fit("a*t", t + 0.1 * own + 0.01 * NOISE[:50], x=t).doubts
    assert any("their replicates allow" in doubt for doubt in doubts)


def test_a_table_pasted_twice_counts_once():
    y = 2 * T + NOISE[:30]
    assert fit("a*t", np.tile(y, 2), x=np.tile(T, 2)) == fit("a*t", y)


def test_degrees_celsius_are_a_difference_if_the_formula_says_so():
    found = fit("a*exp(-t/tau)", 60 * np.exp(-T / 7) + 0.1 * NOISE[:30], units=("min", "degC"))
    assert found.estimates["tau"].value == pytest.approx(7, rel=0.01)


def test_a_parameter_for_each_source_predicts_and_is_saved(tmp_path):
    X, run = pd.DataFrame({"t [s]": np.tile(T, 3)}), np.repeat([1, 2, 3], 30)
    y = 4 * np.exp(-X["t [s]"].to_numpy() / (3 * run)) + 0.02 * NOISE[:90]
    model = UnitsRegressor(target_units="V", formula="a*exp(-t/tau)", per_source="tau")
    found = model.fit(X, y, source=run).formulas_[0]
    values = {name: value for name, (value, _) in found.parameters.items()}
    assert values == pytest.approx({"a": 4, "tau[1]": 3, "tau[2]": 6, "tau[3]": 9}, rel=0.02)
    low, high = model.predict_interval(X[:30], source=1).T
    assert np.mean((low < y[:30]) & (y[:30] < high)) > 0.85
    assert (high - low).max() < 0.15 < np.ptp(model.predict_interval(X[5:6]))
    model.save(tmp_path / "model.npz")
    loaded = symlift.load(tmp_path / "model.npz")
    assert (loaded.formulas_, loaded.summary()) == (model.formulas_, model.summary())
    np.testing.assert_array_equal(loaded.predict(X, source=2), model.predict(X, source=2))
    assert clone(loaded).fit(X, y, source=run).formulas_ == model.formulas_
    with pytest.raises(InputError, match="not fitted to a source 4"):
        model.predict(X, source=4)
    with pytest.raises(InputError, match="the `source` of each row"):
        model.fit(X, y)
    with pytest.raises(InputError, match="parameters are a, tau"):
        model.set_params(per_source=["b"]).fit(X, y, source=run)
