"""What only passes for a constant decides none."""

import numpy as np
import pandas as pd
import pytest

from symlift import UnitsRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the dimensionless groups")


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


def test_noise_that_happens_to_fit_two_constants_decides_none():
    rng = np.random.default_rng(57)
    low, high = np.log([[500, 1e-3, 1e-3, 0.01], [1500, 0.1, 0.1, 1]])
    for _ in range(4):
        X, noise = np.exp(rng.uniform(low, high, (40, 4))), rng.lognormal(size=80)[40:]
    model = UnitsRegressor(["kg/m^3", "Pa*s", "m", "m/s"], "N", hidden_constants="auto")
    with pytest.warns(UserWarning, match="no clear dependence on any input"):
        assert not any(constant.decided for constant in model.fit(X, noise).hidden_constants_)
