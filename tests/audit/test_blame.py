"""A slip in a declaration is named for what it is."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge

from symlift import audit

RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(40, 6))
DEGREES = RNG.uniform(10, 90, (40, 1))


@pytest.mark.parametrize(("unit", "target_unit"), [("degC", "m"), ("degF", "m"), ("m", "degC")])
def test_a_fit_without_an_intercept_ignores_the_offset(unit, target_unit):
    declared = {"units": unit, "target_units": target_unit}
    report = audit(LinearRegression(fit_intercept=False), DEGREES, 2 * DEGREES[:, 0], **declared)
    assert "offset" in report.violations[0].remedy
    assert audit(LinearRegression(), DEGREES, 2 * DEGREES[:, 0], **declared).passed


def test_the_offset_is_not_blamed_for_a_penalty():
    report = audit(Ridge(1e4), DEGREES, 2 * DEGREES[:, 0], units="degC", target_units="m")
    assert "penalty" in report.violations[0].remedy


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ([1, 2, 0], "order y, z, x"),
        ([0, 2, 1, 3, 5, 4], "order x, z, y"),
        ([0, 3, 1, 4, 2, 5], "every vector's first"),
    ],
)
def test_components_in_another_order_are_named(columns, words):
    declared = {"vectors": [(0, 1, 2), (3, 4, 5)], "output": "vector"}
    report = audit(lambda x: x[:, columns], VECTORS, **declared)
    assert [words in found.remedy for found in report.violations] == [True, True]
    report = audit(lambda x: np.tanh(x[:, columns]), VECTORS, **declared)
    assert not any(words in found.remedy for found in report.violations)
