"""Closed formulas: planted ones are found, and none is claimed where there is none."""

import numpy as np
import pandas as pd
import pytest
import sympy

import symlift
from symlift import UnitsRegressor
from symlift._units.laws.expression import Expression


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
        ("a*Abs(a)*b", {"a": "m/s", "b": "kg/m"}, "N", -3),
    ],
)
def test_a_planted_formula_is_recovered_exactly(text, units, target_units, low):
    model, truth = fitted(text, units, target_units, low=low)
    assert not model.formula_.atoms(sympy.Float)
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
    assert best.latex.startswith(r"y = a^{a_{2}} a_{1} \sqrt{b},\quad a_{1} = 0.023")
    assert best.error == pytest.approx(0.0013, rel=0.5)
    model.save(tmp_path / "model.npz")
    loaded = symlift.load(tmp_path / "model.npz")
    assert (loaded.formula_, loaded.formulas_) == (model.formula_, model.formulas_)


def test_the_formula_is_in_si_and_names_known_and_hidden_constants():
    length = np.linspace(20, 200, 12)
    period = 2 * np.pi * np.sqrt(length / 981)
    model = UnitsRegressor({"l": "cm"}, "ms", {"g": "981 cm/s^2"})
    assert str(model.fit(length[:, None], 1e3 * period).formula_) == "2*pi*sqrt(l)/sqrt(g)"
    model = UnitsRegressor({"l": "cm"}, "s", hidden_constants=1).fit(length[:, None], period)
    values = {"l": 1, "C1": model.hidden_constants_[0].value}
    assert float(model.formula_.subs(values)) == pytest.approx(2 * np.pi / 9.81**0.5)


@pytest.mark.parametrize(("text", "noise"), [("2 + besselj(0, 4*a)", 0.001), ("a", 0.4)])
def test_no_formula_is_claimed_for_a_curve_that_has_none_or_for_noise(text, noise):
    model, _ = fitted(text, {"a": "-"}, "-", noise, n=50, low=0.1 if noise < 0.1 else 2)
    assert model.formula_ is None
    assert "No short formula fits" in model.summary()


@pytest.mark.parametrize(
    "tree",
    [
        ["eval", ["name", "x"]],
        ["fitted", 3],
        ["^", ["^", ["ratio", 9, 1], ["ratio", 999, 1]], ["ratio", 999, 1]],
    ],
)
def test_a_stored_expression_holds_only_plain_arithmetic(tree):
    with pytest.raises(ValueError, match="no part of a formula"):
        Expression(tree)
