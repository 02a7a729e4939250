"""Constants that the table lacks are found."""

import numpy as np
import pandas as pd
import pytest
from scipy.constants import G, c, h, k

from symlift import UnitsRegressor
from symlift.datasets import make_black_body

KNOWN = {"c": f"{c} m/s", "k": f"{k} J/K"}


def table(names, low, high, n=60):
    rng = np.random.default_rng(0)
    logs = rng.uniform(np.log(low), np.log(high), (n, len(names)))
    return pd.DataFrame(np.exp(logs), columns=names), rng.normal(1, 0.01, n)


def test_black_body_spectra_reveal_plancks_constant():
    X, y = make_black_body(n_wavelengths=25, random_state=0)
    model = UnitsRegressor(constants=KNOWN, hidden_constants="auto").fit(X, y)
    (found,) = model.hidden_constants_
    assert found.decided
    assert all(map(found.equivalent_to, ["J*s", "m*K", "1/(kg*m*s*K)"]))
    assert not any(map(found.equivalent_to, ["m", "m/s", "-"]))
    assert (str(found.dimension), str(found.convention)) == ("m*K", "wavelength*T")
    assert found.value == pytest.approx(X.prod(axis=1).median())
    assert f"{found.value * k / (h * c):.4g} * h*c/k" in found.named["Planck constant"]
    assert found.runners_up[0][1] > 50
    X, y = make_black_body([6000, 20_000], noise=0)
    assert np.abs(np.log(model.predict(X) / y)).mean() < 0.05


def test_the_constant_is_found_where_five_temperatures_mislead_the_gradient():
    model = UnitsRegressor(constants=KNOWN, hidden_constants="auto")
    (found,) = model.fit(*make_black_body(random_state=2)).hidden_constants_
    assert found.equivalent_to("J*s")


def test_one_temperature_cannot_decide():
    model = UnitsRegressor(constants=KNOWN, hidden_constants="auto")
    with pytest.warns(UserWarning, match="cannot decide.*T never varied"):
        model.fit(*make_black_body([3000], random_state=0))
    (found,) = model.hidden_constants_
    assert not found.decided
    assert any("like h" in rival and gap == 0 for rival, gap in found.runners_up)


def test_a_lone_temperature_given_as_a_constant_cannot_decide_either():
    X, y = make_black_body([3000], random_state=0)
    model = UnitsRegressor(constants={**KNOWN, "T": "3000 K"}, hidden_constants="auto")
    with pytest.warns(UserWarning, match="cannot decide.*G, h"):
        model.fit(X.iloc[:, :1], y)


@pytest.mark.parametrize(("offset", "dimensions"), [(0, ["kg/s^2"]), (20, ["m", "kg*m/s^2"])])
def test_a_spring_needs_one_constant_and_a_preload_another(offset, dimensions):
    stretch = np.linspace(0, 20, 25)
    force = offset + 2.5 * stretch + np.random.default_rng(0).normal(0, 0.5, 25)
    model = UnitsRegressor("cm", "N", hidden_constants="auto").fit(stretch[:, None], force)
    assert [str(found.dimension) for found in model.hidden_constants_] == dimensions


def test_orbits_with_outliers_reveal_g():
    X, noise = table(["a [m]", "M [kg]"], [1e10, 1e29], [1e12, 1e31])
    period = 2 * np.pi * np.sqrt(X["a [m]"] ** 3 / (G * X["M [kg]"])) * noise
    period[:3] *= [30, 0.1, 5]
    model = UnitsRegressor(target_units="s", hidden_constants="auto").fit(X, period)
    (found,) = model.hidden_constants_
    assert str(found.dimension) == "m^3/(kg*s^2)"
    assert found.value == pytest.approx(G / (4 * np.pi**2), rel=0.01)
    assert list(found.named) == ["gravitational constant"]


def test_a_rate_law_needs_two_constants_in_any_units():
    X, noise = table(["T", "n"], [300, 1], [600, 3], n=40)
    rate = X.n**2 * np.exp(-6000 / X["T"]) * noise
    model = UnitsRegressor(["K", "mol/L"], "mol/L/s", hidden_constants="auto").fit(X, rate)
    assert sorted(str(found.dimension) for found in model.hidden_constants_) == ["K", "m^3/(s*mol)"]
    other = UnitsRegressor(["degR", "mM"], "mol/L/min", hidden_constants="auto")
    converted = X * [1.8, 1000]
    predicted = other.fit(converted, 60 * rate).predict(converted)
    np.testing.assert_allclose(predicted, 60 * model.predict(X), rtol=1e-9)


def test_a_complete_problem_gets_no_constant_and_a_forced_one_is_doubted(drag, drag_units):
    model = UnitsRegressor(drag_units, "N", hidden_constants="auto").fit(*drag(50, 0))
    assert model.hidden_constants_ == []
    with pytest.warns(UserWarning, match="cannot decide"):
        model.set_params(hidden_constants=1).fit(*drag(30, 0))
    assert len(model.hidden_constants_) == 1
