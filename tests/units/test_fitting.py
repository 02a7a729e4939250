"""Error bars weigh the model that lies under every formula."""

import numpy as np
import pytest

from symlift._dimensions.columns import Columns
from symlift._dimensions.parsing import parse_unit
from symlift._units.design.replicates import DesignPoints
from symlift._units.fitting import Options, fit_model
from symlift._units.model import Setting

METRE = parse_unit("m")
SETTING = Setting(Columns(("a", "b"), (METRE, METRE)), "y", METRE, {})


@pytest.mark.parametrize(("shift", "copies"), [(0, 1), (1, 1), (0, 2)])
def test_error_bars_sharpen_the_fit_and_excuse_the_noisy_rows(shift, copies):
    rng = np.random.default_rng(0)
    X = np.tile(rng.uniform(1, 3, (40, 2)), (copies, 1))
    truth = X[:, 0] * (np.sqrt(X[:, 1] / X[:, 0]) + X[:, 0] / X[:, 1] - 2 * shift)
    sigma = np.where(rng.random(len(X)) < 0.6, 0.3, 0.005)
    table = np.c_[X, truth + sigma * rng.standard_normal(len(X))]
    plain, weighted = (
        fit_model(SETTING, table, Options([], 0, None), rng, sigma=bars)[0]
        for bars in (None, sigma)
    )
    errors = [np.abs(model.predict(X, warn=False) - truth).mean() for model in (plain, weighted)]
    assert errors[1] < min(0.01, errors[0])
    assert not weighted.outliers.size


def test_replicates_are_pooled_by_their_error_bars():
    table = np.array([[1, 10], [1, 13], [1, 99], [2, 20], [3, 30]], float)
    points = DesignPoints.of(table, 3, np.array([1, 2, 1, 1, 1.0]))
    np.testing.assert_allclose(points.table[:, 1], [10.6, 20, 30])
    np.testing.assert_allclose(points.sigma, [0.8**0.5, 1, 1])
