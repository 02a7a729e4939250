"""The covariant scaler."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pint import Quantity
from scipy.stats import ortho_group
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import symlift
from symlift import CovariantScaler, InputError, audit
from symlift.encodings import Encoding

X = np.random.default_rng(0).normal(2, [1, 30, 1, 2, 3, 4, 5, 6], (50, 8))
OBJECTS = {"vectors": [(0, 1)], "tensors": [(2, 3, 4, 5)]}
UNITS = ["m", "cm", *["Pa"] * 4, "degC", "km"]


@pytest.mark.parametrize("with_mean", [True, False])
def test_it_turns_with_the_axes_and_ignores_units(with_mean):
    q = ortho_group.rvs(2, random_state=1)
    turn = Encoding(dict(enumerate(UNITS)), **OBJECTS).rotate(q)
    change = turn.target.convert({0: "ft", 3: "bar", 6: "degF"}) @ turn
    new_units = {column: str(unit) for column, unit in change.target.units.items()}
    before = CovariantScaler(units=UNITS, **OBJECTS, with_mean=with_mean).fit_transform(X)
    after = CovariantScaler(units=new_units, **OBJECTS, with_mean=with_mean)
    assert_allclose(
        after.fit_transform(change.apply(X)), Encoding(**OBJECTS).rotate(q).apply(before)
    )


def test_it_passes_the_audit_that_the_standard_scaler_fails():
    assert audit(CovariantScaler(units=UNITS, **OBJECTS), X, units=UNITS, **OBJECTS).passed
    assert not audit(StandardScaler(), X, units=UNITS, **OBJECTS).passed


def test_equal_quantities_stay_equal_and_plain_columns_are_standardised():
    same = np.c_[X[:, 0] * 1000, X[:, 0], np.roll(X[:, 0], 1) * 9]
    scaled = CovariantScaler(units=["m", "km", "km"]).fit_transform(same)
    assert_allclose(scaled[:, 0], scaled[:, 1])
    assert scaled[:, 2].std() == pytest.approx(9 * scaled[:, 1].std())
    assert_allclose(CovariantScaler().fit_transform(X), StandardScaler().fit_transform(X))


def test_constant_and_missing_values():
    table = np.c_[np.full(6, 0.1), np.zeros(6), [1, 2, np.nan, 4, 5, 3]]
    scaler = CovariantScaler().fit(table)
    assert_allclose(scaler.transform(table)[:, :2], 0, atol=1e-12)
    assert_allclose(scaler.inverse_transform(scaler.transform(table)), table)


def test_it_is_a_scikit_learn_transformer():
    check_estimator(CovariantScaler(), on_skip=None)


def test_components_must_share_a_dimension():
    with pytest.raises(InputError, match="must share a dimension"):
        CovariantScaler(units=UNITS, vectors=[(0, 6)]).fit(X)


@pytest.mark.parametrize("units", [None, UNITS, dict(enumerate(UNITS))])
def test_saving_keeps_output_and_parameters(tmp_path, units):
    scaler = CovariantScaler(units=units, **OBJECTS).fit(X)
    scaler.save(tmp_path / "scaler.npz")
    loaded = symlift.load(tmp_path / "scaler.npz")
    assert loaded.get_params() == scaler.get_params()
    assert_allclose(loaded.transform(X), scaler.transform(X), rtol=0)


def test_a_version_1_file_still_opens():
    scaler = symlift.load(Path(__file__).parent / "scaler-v1.npz")
    assert_allclose(scaler.transform([[3, 400, 30]]), [[2, 3, 1]])


@pytest.mark.parametrize("units", [None, {"a": "m", "b": "m"}])
def test_quantities_are_converted_and_columns_found_by_name(units, tmp_path):
    a, b = Quantity(X[:, 0], "m"), Quantity(X[:, 1], "cm")
    CovariantScaler(units=units).fit({"a": a, "b": b}).save(tmp_path / "scaler.npz")
    scaler = symlift.load(tmp_path / "scaler.npz")
    expected = CovariantScaler(units=["m", "cm"]).fit_transform(X[:, :2])
    assert_allclose(scaler.transform({"b": b.to("km"), "a": a.to("mm")}), expected)
    back = scaler.inverse_transform({"b": expected[:, 1], "a": expected[:, 0]})
    assert_allclose(back[:, 0], X[:, 0])
    with pytest.raises(InputError, match="is in 'second'"):
        scaler.transform({"a": a, "b": Quantity(X[:, 1], "s")})
