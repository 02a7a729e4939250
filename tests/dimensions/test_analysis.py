"""What units alone say."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symlift import InputError, dimensional_analysis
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
