"""Each case of the paper's section 8, beside the exception or the remedy that it allows."""

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA, KernelPCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from symlift import CovariantScaler, audit

V = ["vx", "vy", "vz"]


def broken(*args, **options):
    return {violation.symmetry for violation in audit(*args, **options).violations}


def test_pca_needs_like_units(flight):
    X, _, declared = flight
    assert broken(PCA(2), X, **declared) == {"units"}
    assert broken(PCA(2), X[V], units=["m/s"] * 3, vectors=[V]) == set()
    assert broken(PCA(2), X[V], units=["m/s", "m/s", "km/h"]) == {"units"}
    assert broken(make_pipeline(CovariantScaler(**declared), PCA(2)), X, **declared) == set()


def test_an_rbf_kernel_needs_pure_numbers(flight):
    X, y, declared = flight
    kernel = KernelRidge(kernel="rbf")
    assert broken(kernel, X, y, target_units="m", **declared) == {"units"}
    assert broken(KernelPCA(2, kernel="rbf"), X, **declared) == {"units"}
    mended = make_pipeline(CovariantScaler(**declared), kernel)
    assert broken(mended, X, y, target_units="m", **declared) == set()


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
def test_per_component_scaling_picks_out_the_axes(flight, scaler):
    X, y, declared = flight
    (violation,) = audit(make_pipeline(scaler, KNeighborsRegressor()), X, y, **declared).violations
    assert violation.symmetry == "rotation"
    assert type(scaler).__name__ in violation.step
    assert "CovariantScaler" in violation.remedy


@pytest.mark.parametrize(
    ("metric", "expected"), [("manhattan", 1), ("chebyshev", 1), ("euclidean", 0)]
)
def test_only_the_euclidean_norm_survives_rotation(flight, metric, expected):
    X, y, declared = flight
    model = make_pipeline(CovariantScaler(**declared), KNeighborsRegressor(metric=metric))
    violations = audit(model, X, y, **declared).violations
    assert [(v.symmetry, "L1 and L∞" in v.remedy) for v in violations] == [
        ("rotation", True)
    ] * expected


def test_l1_is_fine_on_scalars_with_one_unit(flight):
    X, y, _ = flight
    assert broken(KNeighborsRegressor(p=1), X[V], y, units=["m/s"] * 3) == set()


def test_nonlinearities_must_not_act_on_components(flight):
    v = flight[0][V].to_numpy()
    options = {"vectors": [(0, 1, 2)], "output": "vector"}
    assert broken(np.tanh, v, **options) == {"rotation"}
    assert broken(lambda v: v.clip(0), v, **options) == {"rotation", "reflection"}
    assert broken(lambda v: v * np.tanh((v**2).sum(1))[:, None], v, **options) == set()


def test_only_homogeneous_nonlinearities_may_act_on_dimensional_values(flight):
    X, _, declared = flight
    units = {"units": declared["units"]}
    assert broken(lambda t: np.exp(-t.height), X, **units) == {"units"}
    assert broken(lambda t: t.vx.clip(lower=0), X, target_units="m/s", **units) == set()
    assert broken(lambda t: t.height**3, X, target_units="m^3", **units) == set()
    assert broken(lambda t: t.height**3, X, target_units="m^2", **units) == {"units"}
    assert broken(lambda t: np.tanh(t.vx / t.vy), X, target_units="-", **units) == set()


def test_a_loss_must_not_add_different_units(flight):
    X, _, declared = flight
    inputs, targets = X[["vy", "vz"]], X[["vx", "height"]]
    tree, options = DecisionTreeRegressor(max_depth=2), {"target_units": ["m/s", "m"]}
    assert broken(tree, inputs, targets, units=["m/s"] * 2, **options) == {"units"}
    scaled = TransformedTargetRegressor(tree, transformer=CovariantScaler())
    assert broken(scaled, inputs, targets, units=["m/s"] * 2, **options) == set()
    assert broken(lambda t: t.vx**2 + t.height**2, X, units=declared["units"]) == {"units"}


def test_regularisers_carry_units_and_l1_carries_axes(flight):
    X, y, declared = flight
    options = {"target_units": "m", **declared}
    assert broken(LinearRegression(), X, y, **options) == set()
    assert broken(Ridge(), X, y, **options) == {"units"}
    assert broken(Lasso(0.1), X, y, **options) == {"units", "rotation"}
    assert broken(make_pipeline(CovariantScaler(**declared), Ridge()), X, y, **options) == set()
