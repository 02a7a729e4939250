"""Rows that repeat a set-up, or share a source, count once."""

import numpy as np
import pandas as pd
import pytest

from symlift import InputError, UnitsRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the dimensionless groups")


def test_a_table_pasted_twice_gives_the_same_model(drag, drag_units):
    X, y = drag(25, 0)
    once = UnitsRegressor(drag_units, "N").fit(X, y)
    twice = UnitsRegressor(drag_units, "N").fit(pd.concat([X, X]), np.tile(y, 2))
    assert (twice.n_design_points_, twice.accuracy_) == (25, once.accuracy_)
    X, _ = drag(20, 1)
    np.testing.assert_array_equal(twice.predict_interval(X), once.predict_interval(X))


@pytest.mark.parametrize("jitter", [0, 0.003])
def test_replicates_earn_no_constant_and_stay_in_the_intervals(drag, drag_units, jitter):
    rng = np.random.default_rng(0)
    X, y = (part.iloc[np.repeat(np.arange(8), 12)] for part in drag(8, 0))
    X, y = X * rng.normal(1, jitter, X.shape), y * rng.normal(1, 0.1, 96)
    y.iloc[5] *= 10
    model = UnitsRegressor(drag_units, "N", hidden_constants="auto").fit(X, y)
    assert (model.n_design_points_, model.hidden_constants_) == (8, [])
    assert list(model.outliers_) == [5]
    low, high = model.predict_interval(X).T
    assert ((low < y) & (y < high)).mean() > 0.9


def test_an_unseen_source_is_predicted_worse_than_an_unseen_row():
    x, lab = np.linspace(1, 3, 30), np.tile(["A", "B", "C"], 10)
    kind = np.select([lab == "A", lab == "B"], [1.0, 2.0], 3.0)
    model = UnitsRegressor("-", "-").fit(np.c_[x, kind], x * (1 + (lab == "B")), source=lab)
    assert model.accuracy_.median_relative_error < 0.01
    assert model.source_accuracy_["B"].median_relative_error == pytest.approx(0.5, abs=0.05)
    assert model.unseen_accuracy_.median_relative_error > 0.2
    for bad, message in [
        (lab[:5], "one label"),
        (["A"] * 30, "two or more"),
        ([None, *lab[1:]], "row 0"),
    ]:
        with pytest.raises(InputError, match=message):
            model.fit(np.c_[x, kind], x, source=bad)


def test_accuracy_is_that_of_the_dimensionless_target():
    rng = np.random.default_rng(0)
    force, x = 10 ** rng.uniform([0, 0], [8, 1], (40, 2)).T
    y = force * (2 + np.sin(x / 3)) * rng.normal(1, 0.03, 40)
    accuracy = UnitsRegressor(["N", "-"], "N").fit(np.c_[force, x], y).accuracy_
    assert accuracy.r2 > 0.9999
    assert 0.7 < accuracy.dimensionless_r2 < 0.98
    assert f"{accuracy.dimensionless_r2:.4f} of the dimensionless target" in str(accuracy)
