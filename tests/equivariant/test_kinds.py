"""Pseudovectors, outputs for each particle, formulas, containers and the estimator contract."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pint
import polars
import pytest
import torch
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from symlift import EquivariantRegressor, InputError

A, B, C = np.random.default_rng(0).normal(size=(3, 150, 3))


def fitted(inputs, output, X, y, **options):
    return EquivariantRegressor(inputs, output, random_state=0, **options).fit(X, y)


def test_the_lorentz_force():
    names = ["q", *(f"{vector}_{axis}" for vector in ("E", "v", "B") for axis in "xyz")]
    X = pd.DataFrame(np.c_[np.arange(150) % 5 - 2, A, B, C], columns=names)
    force = X[["q"]].to_numpy() * (A + 2 * np.cross(B, C))
    model = fitted(["scalar", "vector", "vector", "pseudovector"], "vector", X, force)
    assert model.formula_ == "y = 1 q E + 2 q (v×B)"


@pytest.mark.parametrize("dim", [2, 3, 4])
def test_a_determinant(dim):
    matrices = np.random.default_rng(0).normal(size=(150, dim, dim))
    X, y = matrices.reshape(150, -1), np.linalg.det(matrices)
    model = fitted(["vector"] * dim, "pseudoscalar", X[:100], y[:100], dim=dim)
    assert_allclose(model.predict(X[100:]), y[100:], atol=1e-8)
    if dim == 2:
        assert model.formula_ in ("y = −1 (x0·perp(x1))", "y = 1 (x1·perp(x0))")


def test_a_cross_product_declared_as_a_vector_gets_a_warning():
    with pytest.warns(UserWarning, match="Declare a cross product.* as 'pseudovector'"):
        fitted(["vector"] * 2, "vector", np.c_[A, B], np.cross(A, B), max_iter=0)


@pytest.mark.filterwarnings("error")
def test_mere_noise_gets_none():
    assert fitted(["vector"] * 2, "vector", np.c_[A, B], A + C, max_iter=0).validation_error_ > 0.5


def test_the_force_on_each_charge():
    rng = np.random.default_rng(0)
    charge, x = rng.normal(size=(60, 4)), rng.normal(size=(60, 4, 3))
    gaps = x[:, :, None] - x[:, None]
    strength = charge[:, :, None] * charge[:, None] / (norm(gaps, axis=3) + np.eye(4)) ** 3
    force, X = (strength[..., None] * gaps).sum(2), np.c_[charge, x.reshape(60, -1)]
    options = {"translation_invariant": True, "interchangeable": [(i, 4 + i) for i in range(4)]}
    model = fitted(
        ["scalar"] * 4 + ["vector"] * 4, "vector", X, force, per_particle=True, **options
    )
    assert_allclose(model.predict(X), force.reshape(60, 12), atol=1e-7)
    assert model.formula_ == "y[i] = 1 Σ(j≠i) x0[i] x0[j] (x4[i] − x4[j]) / |x4[i] − x4[j]|³"
    with pytest.raises(InputError, match="needs to know the particles"):
        fitted(["vector"], "vector", A, A, per_particle=True)


def test_a_formula_is_in_the_units_of_the_data():
    a, b, known = 1e3 * A, 1e-2 * B, np.array([0, 0, 5.0])
    y = 7 + 2 * (a * b).sum(1) + 1e-3 * a @ known
    model = fitted(["vector"] * 2, "scalar", np.c_[a, b], y, known_vectors=known)
    assert model.formula_ == "y = 0.001 (x0·k) + 2 (x0·x1) + 7"


def test_named_columns_in_any_order_and_quantities():
    cm, m, s = map(pint.get_application_registry(), ["cm", "m", "s"])
    X = {"t": 1 + A[:, 2] ** 2, "x": A[:, 0], "y": A[:, 1]}
    speed = norm(A[:, :2], axis=1) / X["t"]
    options = {"dim": 2, "units": ["s", "m"], "target_units": "m/s"}
    model = fitted(["scalar", "vector"], "scalar", X, 100 * speed * cm / s, **options)
    assert_allclose(model.predict(polars.DataFrame({"y": [4], "x": [3], "t": [2]})), 2.5)
    assert_allclose(model.predict({"t": [2] * s, "x": [300] * cm, "y": [4] * m}), 2.5)
    with pytest.raises(InputError, match="Column 't' is in 'meter'"):
        model.predict({"t": [2] * m, "x": [3], "y": [4]})


@pytest.mark.parametrize(
    "setting",
    [torch.inference_mode, lambda: torch.autocast("cpu"), lambda: torch.device("meta")],
    ids=["inference", "autocast", "device"],
)
@pytest.mark.usefixtures("brief_search")
def test_the_callers_torch_setting_changes_nothing(setting):
    def outcome(setting):
        with setting():
            y = np.sin(9 * norm(A[:30], axis=1))
            model = fitted(["vector"], "scalar", A[:30], y, max_iter=5)
            return model.n_iter_, *model.predict(B[:3])

    assert_array_equal(outcome(setting), expected := outcome(nullcontext))
    assert expected[0]


class OfScalars(EquivariantRegressor):
    """scikit-learn's checks choose the number of columns, so here the inputs follow the data."""

    def fit(self, X, y):
        shape = np.shape(X) if hasattr(X, "shape") else np.asarray(X).shape
        self._kinds = ["scalar"] * max([1, *shape[1:2]])
        return super().fit(X, y)

    def _signature(self):
        return EquivariantRegressor(self._kinds, "scalar")._signature()


BY_DESIGN = {
    "check_supervised_y_2d": "One column is as good a target as several, and needs no warning",
    "check_non_transformer_estimators_n_iter": "n_iter_ is 0 where no neural network is trained",
}


@parametrize_with_checks(
    [OfScalars(["scalar"], "scalar", max_iter=0)], expected_failed_checks=lambda _: BY_DESIGN
)
@pytest.mark.usefixtures("brief_search")
def test_scikit_learns_checks(estimator, check):
    check(estimator)
