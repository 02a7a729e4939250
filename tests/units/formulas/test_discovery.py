"""Closed formulas: planted ones are found, and none is claimed where there is none."""

import re

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.special import j1

import symlift
from symlift import UnitsRegressor
from symlift._units.formulas.search import driver


@pytest.fixture(autouse=True)
def _short_search(monkeypatch):
    """A search that finds no law spends all its trials."""
    monkeypatch.setattr(driver, "_MOST_TRIALS", 400)


def fitted(text, units, target_units, noise=0.0, n=60, low=1, **options):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(low, 3, (n, len(units))), columns=list(units))
    truth = sympy.sympify(text)
    y = sympy.lambdify(list(units), truth)(*X.to_numpy().T) * rng.normal(1, noise, n)
    return UnitsRegressor(units, target_units, **options).fit(X, y), truth


@pytest.mark.parametrize(
    ("text", "units", "target_units", "low"),
    [
        ("(a + b)/(1 + a*b/c**2)", dict.fromkeys("abc", "m/s"), "m/s", 1),
        ("a/sqrt(1 + b**2/c**2)", {"a": "kg", "b": "m", "c": "m"}, "kg", 1),
        ("a*(1 - exp(-b/c))/(4*pi)", {"a": "V", "b": "s", "c": "s"}, "V", 1),
        ("a*log(b/c)", {"a": "J", "b": "m^3", "c": "m^3"}, "J", 1),
        ("a*cos(b - c)", {"a": "N", "b": "rad", "c": "rad"}, "N", -3),
        ("sqrt((a - b)**2 + (c - d)**2)", dict.fromkeys("abcd", "m"), "m", 1),
        ("a*Abs(a)*b", {"a": "m/s", "b": "kg/m"}, "N", -3),
    ],
)
def test_a_planted_formula_is_recovered_exactly(text, units, target_units, low):
    model, truth = fitted(text, units, target_units, low=low)
    assert not model.formula_.atoms(sympy.Float)
    assert not model.formulas_[0].doubts
    assert sympy.count_ops(model.formula_) <= sympy.count_ops(truth) + 2
    far = np.random.default_rng(1).uniform(10 * low - 9, 30, (len(units), 20))
    found, expected = (sympy.lambdify(list(units), e)(*far) for e in (model.formula_, truth))
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_only_numbers_that_are_simple_within_their_errors_are_rounded(tmp_path):
    model, _ = fitted("0.0234*a**0.713*sqrt(b)", {"a": "-", "b": "-"}, "-", noise=0.002)
    best = model.formulas_[0]
    assert best.template() == sympy.sympify("a1*a**a2*sqrt(b)")
    for (value, error), truth in zip(best.parameters.values(), (0.0234, 0.713), strict=True):
        assert abs(value - truth) < 3 * error < 0.01 * truth
    assert re.fullmatch(r"y = 0\.023\d+\(\d+\) \* a\^0\.71\d+\(\d+\) \* sqrt\(b\)", str(best))
    assert best.error == pytest.approx(0.0013, rel=0.5)
    model.save(tmp_path / "model.npz")
    loaded = symlift.load(tmp_path / "model.npz")
    assert loaded.formulas_ == model.formulas_


def test_the_formula_is_in_si_and_names_known_constants():
    length = np.linspace(20, 200, 12)
    period = 2 * np.pi * np.sqrt(length / 981)
    model = UnitsRegressor({"l": "cm"}, "ms", {"g": "981 cm/s^2"})
    assert str(model.fit(length[:, None], 1e3 * period).formula_) == "2*pi*sqrt(l)/sqrt(g)"
    model = UnitsRegressor({"l": "cm"}, "s", hidden_constants=1).fit(length[:, None], period)
    assert str(model.formulas_[0]) == "y = 0.200606668(2) s/cm^(1/2) * sqrt(l)"
    assert float(model.formula_.subs({"l": 1})) == pytest.approx(2 * np.pi / 9.81**0.5)


@pytest.mark.parametrize(("text", "noise"), [("2 + besselj(0, 4*a)", 0.001), ("a", 0.4)])
def test_no_formula_is_claimed_for_a_curve_that_has_none_or_for_noise(text, noise):
    model, _ = fitted(text, {"a": "-"}, "-", noise, n=50, low=0.1 if noise < 0.1 else 2)
    assert model.formula_ is None
    assert "No short formula fits" in model.summary()


def test_a_formula_that_the_data_establish_has_no_doubts_and_shows_its_signs():
    model, _ = fitted("a*exp(-1.37*b/c)", {"a": "V", "b": "s", "c": "s"}, "V", noise=0.01)
    best = model.formulas_[0]
    assert (best.template(), best.doubts) == (sympy.sympify("a*exp(-a1*b/c)"), ())
    assert best.parameters["a1"][0] == pytest.approx(1.37, abs=0.01)


def test_a_plain_product_does_not_hide_a_rival_function():
    rng = np.random.default_rng(0)
    force, angle = rng.uniform([1, 0.02], [50, 0.35], (30, 2)).T
    across = force * np.sin(angle) * rng.normal(1, 0.02, 30)
    model = UnitsRegressor({"F": "N", "x": "rad"}, "N").fit(np.c_[force, angle], across)
    best, rival = model.formulas_[:2]
    assert "To tell them apart, measure near" in best.doubts[0]
    assert rival.tied
    assert not 0.02 < rival.decisive["x"] < 0.35
    assert abs(rival.evaluate(rival.decisive) / best.evaluate(rival.decisive) - 1) > 0.05


def test_an_imitation_of_a_smooth_curve_is_doubted():
    x = np.linspace(0.2, 2.2, 40)
    y = (2 * j1(1.5 * x) / x) ** 2 * np.random.default_rng(0).normal(1, 0.005, 40)
    model = UnitsRegressor("-", "-").fit(x[:, None], y)
    with pytest.warns(UserWarning, match="may not be the true law"):
        assert model.formula_ is not None


def test_a_group_that_hardly_varied_is_a_doubt():
    a, b = np.linspace(1, 3, 20), np.tile([2.0, 3.0], 10)
    model = UnitsRegressor({"a": "m", "b": "-"}, "m").fit(np.c_[a, b], a * b)
    assert "the group b takes only 2 values" in model.formulas_[0].doubts[0]


def test_a_scaling_law_over_many_decades_is_given_as_an_approximation():
    x = np.geomspace(1e4, 1e14, 60)
    y = 0.07 * x ** (1 / 3) * np.exp(0.1 * np.sin(np.log(x) ** 1.5 / 4))
    model = UnitsRegressor("-", "-").fit(
        x[:, None], y * np.random.default_rng(0).normal(1, 0.015, 60)
    )
    with pytest.warns(UserWarning, match="it is an approximation"):
        assert model.formula_.as_coeff_Mul()[1] == sympy.sympify("x0**(1/3)")


def test_every_formula_respects_the_units_even_where_the_data_do_not():
    rng = np.random.default_rng([0, 2])
    t, tau, V = rng.uniform([0.1, 2, 1], [4, 5, 5], (60, 3)).T
    y = V * np.exp(-t / tau) * rng.normal(1, 0.01, 60)
    model = UnitsRegressor({"t": "s", "tau": "s", "V": "V"}, "V")
    model.fit(np.c_[t, tau, V], y + 0.05 * np.median(y))  # a meter that was not zeroed
    assert model.formulas_[0].doubts
    for formula in model.formulas_:
        scaled = formula.evaluate({"t": 3 * t, "tau": 3 * tau, "V": 7 * V})
        np.testing.assert_allclose(scaled, 7 * formula.evaluate({"t": t, "tau": tau, "V": V}))


@pytest.mark.parametrize("start", [35, 17, None], ids=["at the end", "within", "scattered"])
def test_outliers_are_a_doubt_only_if_they_lie_together(start):
    rng = np.random.default_rng(0)
    k, x = rng.uniform(1, 5, (2, 40))
    force = k * x * rng.normal(1, 0.01, 40)
    force[np.argsort(force)[start : start + 5] if start else np.arange(5)] *= 0.7
    model = UnitsRegressor({"k": "N/m", "x": "m"}, "N").fit(np.c_[k, x], force)
    best = model.formulas_[0]
    assert (str(best), len(model.outliers_)) == ("y = k*x", 5)
    assert ["lie together" in doubt for doubt in best.doubts] == [True] * bool(start)


def curve(text, low, high, seed=0):
    """Forty rows with noise of 0.5% of their span."""
    t = np.linspace(low, high, 40)
    y = sympy.lambdify("t", sympy.sympify(text))(t)
    return {"t": t}, y + 0.005 * np.ptp(y) * np.random.default_rng(seed).standard_normal(40)


@pytest.mark.parametrize(
    ("text", "low", "high", "unit", "shown", "numbers"),
    [
        ("5*(1 - exp(-t/1.3))", 0, 7, "V", "# V * (1 - exp(-t / # min))", [5, 1.3]),
        ("20 + 70*exp(-t/8)", 0, 30, "degC", "# degC + # K * exp(-t / # min)", [20, 70, 8]),
        (
            "3*exp(-((t - 451)/6)**2)",
            440,
            463,
            "mV",
            "# mV * exp(-((t - # min) / # min)^2)",
            [3, 451, 6],
        ),
    ],
)
def test_shifts_and_scales_are_found_in_the_users_units(text, low, high, unit, shown, numbers):
    model = UnitsRegressor("min", unit, hidden_constants="auto").fit(*curve(text, low, high))
    best = model.formulas_[0]
    assert re.sub(r"[\d.]+\([\d.]+\)", "#", str(best)) == f"y = {shown}"
    for estimate, truth in zip(best.estimates.values(), numbers, strict=True):
        assert abs(estimate.value - truth) < 3.5 * estimate.error < 0.1 * truth


def test_the_formula_does_not_depend_on_units_or_on_the_order_of_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (40, 3)), columns=list("abc"))
    y = X.a / (1 + 0.7 * X.b / X.c) * rng.normal(1, 0.01, 40)
    one = UnitsRegressor("m", "m").fit(X, y).formulas_[0]
    units = {"c": "km", "b": "m", "a": "cm"}
    other = UnitsRegressor(units, "mm").fit(X[list(units)] * [1e-3, 1, 100], 1e3 * y).formulas_[0]
    assert (str(other), other.doubts) == (str(one), one.doubts)


def test_error_bars_decide_the_formula_and_its_errors():
    rng = np.random.default_rng(0)
    x, sigma = np.linspace(0.1, 3, 40), np.tile([0.002, 0.5], 20)
    y = 2.3 * x + 0.047 * x**3 + sigma * rng.standard_normal(40)
    best = UnitsRegressor("-", "-").fit({"x": x}, y, sigma=sigma).formulas_[0]
    assert best.expression.expand().coeff("x", 3) == pytest.approx(0.047, rel=0.02)
    assert 0.5 < best.chi_square / best.degrees_of_freedom < 1.5


def test_with_replicates_the_error_is_that_of_a_row():
    x = np.repeat(np.linspace(1, 4, 12), 25)
    y = 1.7 * x**2 * np.random.default_rng(0).normal(1, 0.05, len(x))
    best = UnitsRegressor("-", "-").fit({"x": x}, y).formulas_[0]
    assert best.template() == sympy.sympify("a1*x**2")
    assert best.error == pytest.approx(0.05 * 0.674, rel=0.2)
    assert best.parameters["a1"][1] == pytest.approx(1.7 * 0.05 / len(x) ** 0.5, rel=0.4)


def test_the_work_of_a_search_is_bounded_and_shown(monkeypatch):
    shown, fits = [], []
    real = driver.fit
    monkeypatch.setattr(driver, "_MOST_TRIALS", 40)
    monkeypatch.setattr(driver, "progress", lambda steps, *how: shown.append(how) or steps)
    monkeypatch.setattr(driver, "fit", lambda *a, **k: fits.append(k.get("steps")) or real(*a, **k))
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 2, (50, 14))
    model = UnitsRegressor("-", "-", verbose=True).fit(X, np.sin(X @ rng.normal(size=14)))
    assert model.formula_ is None
    assert (shown, fits.count(5)) == ([("Searching for a formula", True)], 40)


def test_a_signed_column_keeps_its_sign_when_its_constant_is_absorbed():
    v = np.linspace(-9, 12, 30)
    drag = 0.37 * v * np.abs(v) * np.random.default_rng(0).normal(1, 0.01, 30)
    best = UnitsRegressor("km/h", "N", hidden_constants="auto").fit({"v": v}, drag).formulas_[0]
    assert re.fullmatch(r"y = 0\.3[67]\d+\(\d+\) N/\(km/h\)\^2 \* v \* abs\(v\)", str(best))
