"""The scale and the groups that collapse the data."""

import numpy as np
import pandas as pd
import pytest

from symlift import UnitsRegressor


def table(names, low, high, n=60):
    rng = np.random.default_rng(0)
    logs = rng.uniform(np.log(low), np.log(high), (n, len(names)))
    return pd.DataFrame(np.exp(logs), columns=names), rng.normal(1, 0.01, n)


@pytest.mark.parametrize(
    ("formula", "units", "scale"),
    [("I*R", "V", "I*R"), ("I*I*R", "W", "I^2*R"), ("abs(I)*R", "V", "R*abs(I)")],
)
def test_a_law_shows_how_the_sign_of_an_input_enters(formula, units, scale):
    X, noise = table(["I", "R"], [1, 1], [5, 5], n=20)
    X.loc[::2, "I"] *= -1
    y = X.eval(formula) * noise
    model = UnitsRegressor(["A", "ohm"], units).fit(X, y)
    assert (str(model.law_.scale), model.law_.groups) == (scale, ())
    np.testing.assert_allclose(model.collapse(X, y).iloc[:, 0], noise)


def test_a_power_law_gets_simple_exponents_only_if_it_has_them():
    X, noise = table(["Re", "Pr"], [1e4, 0.7], [1e6, 100])
    law = UnitsRegressor("-", "-").fit(X, 0.023 * X.Re**0.8 * X.Pr ** (1 / 3) * noise).law_
    assert (str(law.scale), law.groups, law.simple) == ("Re^(4/5)*Pr^(1/3)", (), True)
    assert law.expression.value == pytest.approx(0.023, rel=0.01)
    law = UnitsRegressor("-", "-").fit(X, X.Re**0.713 * X.Pr * noise).law_
    assert not law.simple
    assert float(law.scale.exponents["Re"]) == pytest.approx(0.713, abs=0.003)


def test_one_planted_product_of_three_groups_is_recovered():
    X, noise = table(["a", "b", "c", "d"], [1] * 4, [3] * 4)
    number = X.a**2 * X.b / (X.c * X.d**2)
    y = (X.d * np.tanh(number) * noise).rename("depth")
    model = UnitsRegressor("m", "m").fit(X, y)
    assert str(model.law_) == "depth = f(Pi) * d, Pi = a^2*b/(c*d^2)"
    np.testing.assert_allclose(model.collapse(X, y), np.c_[number, y / X.d])


def test_a_law_for_noise_comes_with_a_caution():
    X, noise = table(["a"], [1], [2], n=20)
    assert "unexplained" in UnitsRegressor("m", "m", find_formula=False).fit(X, noise**50).summary()


def test_a_straight_line_is_written_out():
    X, noise = table(["L", "dT", "alpha"], [1, 10, 1e-3], [2, 300, 1e-2], n=30)
    law = UnitsRegressor(["m", "K", "1/K"], "m").fit(X, X.L * (1 + X.dT * X.alpha) * noise).law_
    assert (str(law.scale), str(law.groups[0])) == ("L", "dT*alpha")
    assert law.expression.evaluate({"Pi": [0, 1]}) == pytest.approx([1, 2], abs=0.03)
