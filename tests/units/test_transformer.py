"""Dimensionless groups as features."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from symlift import DimensionlessGroups, InputError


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
