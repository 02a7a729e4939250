from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from symlift import DimensionlessGroups, InputError, dimensional_analysis
from symlift._dimensions import rational
from symlift._dimensions.dimension import Dimension


def texts(monomials):
    return [str(monomial) for monomial in monomials]


def test_a_dropped_mass():
    analysis = dimensional_analysis({"m": "kg", "g": "m/s^2", "h": "m"}, "s")
    assert [form.exponents for form in analysis.forms] == [{"g": -0.5, "h": 0.5}]
    assert (analysis.groups, analysis.irrelevant) == ((), ("m",))
    assert "assumes" in str(analysis)


def test_air_brings_the_mass_back():
    units = {"m": "kg", "g": "m/s^2", "v": "m/s", "theta": "degree"}
    vacuum = dimensional_analysis(units, "m")
    assert (texts(vacuum.groups), texts(vacuum.forms)) == (["theta"], ["v^2/g"])
    assert dimensional_analysis({**units, "rho": "kg/m^3"}, "m").irrelevant == ()


def test_a_missing_dimension_is_named_and_a_constant_supplies_it():
    analysis = dimensional_analysis({"v": "m/s", "r": "m"}, "N")
    assert (str(analysis.missing), analysis.forms, analysis.irrelevant) == ("kg", (), ())
    assert dimensional_analysis({"v": "m/s", "r": "m"}, "N", constants={"m": "2 g"}).missing is None


def test_the_basis_reaches_products_that_a_rational_one_misses():
    assert "a*b/c" in texts(dimensional_analysis({"a": "m^2", "b": "m^3", "c": "m^5"}).groups)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(-4, 4), st.integers(-3, 3)), min_size=1, max_size=4))
def test_every_small_dimensionless_product_is_a_whole_combination_of_the_basis(rows):
    dimensions = [Dimension((Fraction(a, 2), Fraction(b), *[Fraction(0)] * 5)) for a, b in rows]
    basis = np.reshape(rational.null_lattice(dimensions), (-1, len(rows)))
    assert len(basis) == len(rows) - np.linalg.matrix_rank(rows)
    assert not (basis @ rows).any()
    vectors = np.array(list(product(range(-3, 4), repeat=len(rows))))
    null = vectors[~(vectors @ rows).any(axis=1)]
    assert np.array_equal(np.round(null @ np.linalg.pinv(basis)) @ basis, null)


def test_the_limit_on_inputs():
    assert len(dimensional_analysis(dict.fromkeys(range(30), "m"), "m").groups) == 29
    with pytest.raises(InputError, match="limit is 100"):
        dimensional_analysis(dict.fromkeys(range(101), "m"))


def test_the_transformer_gives_the_reynolds_number_in_any_units(drag, drag_units):
    X, _ = drag(10, 0)
    groups = DimensionlessGroups(drag_units).set_output(transform="pandas").fit(X)
    other = {"mu [cP]": X.mu * 1e3, "v (km/h)": X.v * 3.6, "D": X.D, "rho": X.rho}
    result = groups.transform(pd.DataFrame(other))
    assert list(result) == ["v*D*rho/mu"]
    np.testing.assert_allclose(result.iloc[:, 0], X.v * X.D * X.rho / X.mu, rtol=1e-12)


def test_the_transformer_keeps_signs_and_zeros():
    groups = DimensionlessGroups(constants={"g": "10 m/s^2"})
    X = {"t [s]": [1, 2, 4], "v [m/s]": [-5, 0, 20]}
    np.testing.assert_allclose(groups.fit_transform(X), [[-0.5], [0], [0.5]])
    with pytest.raises(InputError, match="Column 't', row 1"):
        groups.transform({"t": [1, 0], "v": [1, 1]})
    with pytest.raises(InputError, match="Column 'v', row 0"):
        groups.set_params(log=True).fit_transform(X)


def test_the_transformer_in_a_pipeline(drag, drag_units):
    X, _ = drag(10, 0)
    y = 0.8 * np.log(X.v * X.D * X.rho / X.mu)
    pipeline = make_pipeline(DimensionlessGroups(drag_units, log=True), LinearRegression())
    assert pipeline.fit(X, y)[-1].coef_ == pytest.approx([0.8])
    with pytest.raises(InputError, match="No product"):
        DimensionlessGroups(["m", "s"]).fit([[1, 2]])


def test_the_transformer_passes_the_estimator_checks():
    check_estimator(DimensionlessGroups("-"), on_skip=None)
