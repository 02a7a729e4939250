"""Every way to give error bars leads to the same fit."""

import numpy as np
import pandas as pd
import pint
import pytest
from uncertainties import unumpy

from symlift import InputError, UnitsRegressor, plots

X = pd.DataFrame({"t [s]": [1.0, 2, 3, 4]})
H = pd.Series([2.1, 3.9, 6.4, 8.1], name="h [m]")
BARS = np.array([0.1, 0.1, 0.4, 0.2])
UNITS = pint.UnitRegistry()


def fit(X, y, sigma=None):
    return UnitsRegressor(formula="v*t").fit(X, y, sigma).formulas_[0]


@pytest.mark.parametrize(
    ("X", "y", "sigma"),
    [
        (X, H, BARS),
        (X, H, UNITS.Quantity(100 * BARS, "cm")),
        (X, H, pd.Series(100 * BARS / H, name="error [%]")),
        (X.assign(h_err=BARS), H, None),
        (X.assign(**{"sigma_h [mm]": 1e3 * BARS, "t_err [s]": 0.01}), H, None),
        (X.assign(h_err=1.0), H, BARS),
        (X, pd.Series(unumpy.uarray(H, BARS), name=H.name), None),
        (
            {"t [s]": unumpy.uarray(X["t [s]"], 0.01)},
            UNITS.Quantity(unumpy.uarray(H, BARS), "m"),
            None,
        ),
    ],
)
def test_bars_give_weighted_least_squares(X, y, sigma):
    t = np.arange(1, 5) / BARS
    slope = t @ (H / BARS) / (t @ t)
    found = fit(X, y, sigma)
    assert found.parameters["v"] == pytest.approx((slope, (t @ t) ** -0.5))
    assert found.chi_square == pytest.approx(np.sum((H / BARS - slope * t) ** 2))


@pytest.mark.parametrize(
    ("unit", "X", "y", "sigma", "bars"),
    [
        ("cm", {}, H.array, "0.1", 0.1),
        ("cm", {}, H.array, "1 mm", 0.1),
        ("cm", {}, H.array, "3%", 0.03 * H.array),
        ("degC", {}, H.array, "0.18 degF", 0.1),
        ("rpm", {}, H.array, UNITS.Quantity(0.01, "Hz"), 0.6),
        ("min", {"y_err": [6.0] * 4}, H.array, None, 0.1),
        ("-", {}, UNITS.Quantity(unumpy.uarray(100 * H, 10), "percent"), None, 0.1),
    ],
)
def test_bars_in_other_units_are_converted(unit, X, y, sigma, bars):
    model, t = UnitsRegressor("s", unit, formula="a + v*t"), {"t": [1.0, 2, 3, 4]}
    expected = model.fit(t, H.array, bars).formulas_[0].chi_square
    assert model.fit(t | X, y, sigma).formulas_[0].chi_square == pytest.approx(expected)


def test_a_figure_takes_plain_numbers_in_the_units_of_the_fit():
    model = UnitsRegressor(formula="v*t").fit(X, H, BARS)
    top = plots.formula(model, X.to_numpy(), H.to_numpy(), BARS).axes[0]
    np.testing.assert_allclose(top.collections[0].get_segments()[0], [[1, 2.0], [1, 2.2]])


@pytest.mark.parametrize(
    ("X", "sigma", "message"),
    [
        (X, [0.1, 0.2], "2 error bars, but y has 4 rows"),
        (X, [0.1, 0, 0.1, 0.1], "row 1.*zero or negative"),
        (X, [0.1, np.nan, 0.1, 0.1], "row 1.*missing"),
        (X, UNITS.Quantity(0.1, "s"), "bars are in 'second'"),
        (X.assign(h_err=0.1, h_sd=0.3), None, "Both 'h_err' and 'h_sd'"),
    ],
)
def test_bad_bars_are_refused(X, sigma, message):
    with pytest.raises(InputError, match=message):
        fit(X, H, sigma)
