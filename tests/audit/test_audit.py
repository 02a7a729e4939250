"""The audit's verdicts, its blame, and its refusals."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import DBSCAN, KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from symlift import CovariantScaler, InputError, assert_covariant, audit

V = ["vx", "vy", "vz"]


def statuses(*args, **options):
    return {finding.symmetry: finding.status for finding in audit(*args, **options).findings}


class Unseeded(RegressorMixin, BaseEstimator):
    """A covariant fit, plus noise that no `random_state` controls, plus `tilt` × |vx|."""

    noise = np.random.default_rng(0)

    def __init__(self, tilt=0.0):
        self.tilt = tilt

    def fit(self, X, y):
        self.line_ = LinearRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.line_.predict(X) + self.noise.normal(size=len(X)) + self.tilt * X.vx.abs()


@pytest.mark.parametrize("seed", range(2))
def test_seed_noise_is_not_a_violation(flight, seed):
    X, y, declared = flight
    features = RBFSampler(gamma=0.1, n_components=30)
    model = make_pipeline(CovariantScaler(**declared), features, Ridge())
    found = statuses(model, X, y, **declared, symmetries=["rotation"], random_state=seed)
    assert found == {"rotation": "within noise"}


@pytest.mark.parametrize(("tilt", "status"), [(0, "within noise"), (1, "broken")])
def test_a_violation_is_found_beneath_noise_of_its_own_size(flight, tilt, status):
    X, y, _ = flight
    assert statuses(Unseeded(tilt), X, y, vectors=[V], symmetries="rotation") == {
        "rotation": status
    }


def test_a_seeded_ensemble_is_compared_seed_for_seed(flight):
    X, y, declared = flight
    assert set(statuses(BaggingRegressor(LinearRegression(), 2), X, y, **declared).values()) == {
        "holds"
    }


def test_ties_broken_by_rounding_are_not_a_violation():
    rng = np.random.default_rng(0)
    grid = rng.integers(0, 6, (120, 2)) / 10
    y = grid.sum(1) + rng.normal(0, 0.1, 120)
    assert audit(KNeighborsRegressor(), grid, y, units=["m", "m"], vectors=[(0, 1)]).passed
    assert audit(RandomForestRegressor(3), grid, y, units=["m", "s"], target_units="m").passed


def test_the_size_is_the_change_as_a_fraction_of_the_spread():
    x = np.array([[-1.0], [1.0]])
    (finding,) = audit(lambda x: x, x, vectors=[(0,)]).findings
    assert (finding.symmetry, finding.size) == ("reflection", pytest.approx(2))


def test_a_column_that_dwarfs_the_rest_does_not_hide_the_violation():
    X = np.random.default_rng(0).normal(size=(80, 2)) * [1e6, 1e-4]
    (violation,) = audit(KNeighborsRegressor(), X, X[:, 1], units=["Pa", "K"]).violations
    assert "near 1" in violation.change


def test_origin_and_labels():
    X = np.random.default_rng(0).normal(size=(30, 4))
    declared = {"positions": [(0, 1), (2, 3)], "particles": [(0, 1), (2, 3)]}

    def broken(function, **options):
        return {v.symmetry for v in audit(function, X, **declared, **options).violations}

    assert broken(lambda x: ((x[:, :2] - x[:, 2:]) ** 2).sum(1)) == set()
    assert broken(lambda x: (x**2).sum(1)) == {"origin"}
    assert broken(lambda x: x[:, :2] - x[:, 2:], output="vector") == {"relabelling"}
    assert broken(lambda x: (x[:, :2] + x[:, 2:]) / 2, output="position") == set()
    assert broken(lambda x: (x[:, :2] + x[:, 2:]) / 2, output="vector") == {"origin"}


def test_tensors_in_and_out():
    T = np.random.default_rng(0).normal(size=(20, 4))
    options = {"tensors": [range(4)], "output": "tensor"}
    assert audit(lambda t: t.reshape(-1, 2, 2) @ t.reshape(-1, 2, 2), T, **options).passed
    assert not audit(np.square, T, **options).passed


def test_classifiers_and_clusterers(flight):
    X, y, declared = flight
    labels = np.where(y > y.median(), "high", "low")
    for model, target in [(KNeighborsClassifier(), labels), (KMeans(3), None), (DBSCAN(3), None)]:
        found = statuses(model, X, target, **declared)
        assert (found["units"], found["rotation"]) == ("broken", "holds")


def test_torch_modules_are_called_without_being_changed():
    torch = pytest.importorskip("torch")
    v = np.random.default_rng(0).normal(size=(40, 3))
    options = {"vectors": [(0, 1, 2)], "output": "vector"}
    norm = torch.nn.BatchNorm1d(3)
    assert audit(torch.nn.Sequential(norm, torch.nn.Dropout()), v, **options).passed
    assert norm.training
    assert not norm.num_batches_tracked
    assert not audit(torch.nn.Tanh(), v, **options).passed


def test_blame_skips_innocent_steps_and_damage_that_is_repaired(flight):
    X, y, declared = flight
    X = X.assign(height=X.height.mask(X.index % 9 == 0))

    def blamed(*steps):
        return {
            v.symmetry: v.step for v in audit(make_pipeline(*steps), X, y, **declared).violations
        }

    assert blamed(SimpleImputer(), Ridge()) == {"units": "ridge (Ridge)"}
    assert blamed(SimpleImputer(), PCA(2), LinearRegression()) == {"units": "pca (PCA)"}
    whitened = make_pipeline(SimpleImputer(), StandardScaler(), PCA(whiten=True))
    assert blamed(whitened, KNeighborsRegressor()) == {}
    assert blamed(make_pipeline(SimpleImputer(), StandardScaler()), KNeighborsRegressor()) == {
        "rotation": "pipeline__standardscaler (StandardScaler)"
    }


def test_blame_enters_column_transformers_and_text_columns_pass_through(flight):
    X, y, declared = flight
    X = X.assign(site=np.where(X.index % 2, "north", "south"))
    numeric = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((OneHotEncoder(), ["site"]), (numeric, V))
    report = audit(make_pipeline(columns, KNeighborsRegressor()), X, y, **declared)
    assert [v.step for v in report.violations] == [
        "columntransformer__pipeline__standardscaler (StandardScaler)"
    ]
    assert "'site'" in str(report)


def test_blame_enters_wrappers_and_ensembles(flight):
    X, y, _ = flight
    scaled = make_pipeline(StandardScaler(), KNeighborsRegressor())
    vote = VotingRegressor([("line", LinearRegression()), ("near", scaled)])
    model = TransformedTargetRegressor(vote)
    (violation,) = audit(model, X, y, vectors=[V], symmetries="rotation").violations
    assert violation.step == "regressor__near__standardscaler (StandardScaler)"
    assert "CovariantScaler" in violation.remedy


def test_units_are_read_from_headers():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)))
    X.columns = ["x [m]", "y [m]", "t (s)"]
    assert statuses(PCA(1), X, vectors=[("x", "y")]) == {
        "units": "broken",
        "rotation": "holds",
        "reflection": "holds",
    }


def test_the_assertion_carries_the_report(flight):
    X, y, declared = flight
    assert_covariant(LinearRegression(), X, y, **declared)
    with pytest.raises(AssertionError, match=r"(?s)units +broken.*Ridge.*penalty"):
        assert_covariant(Ridge(), X, y, **declared)


def test_an_output_that_stops_being_finite_is_a_violation(flight):
    speeds = flight[0][V].abs()
    (violation, _) = audit(lambda t: np.sqrt(t.vx), speeds, vectors=[V]).violations
    assert violation.size == np.inf


def test_an_estimator_that_raises_is_reported_with_the_change(flight):
    X, y, declared = flight
    with pytest.raises(InputError, match="PCA raised ValueError on the data as they are"):
        audit(PCA(50), X, **declared)
    logs = make_pipeline(FunctionTransformer(np.log), Ridge())
    with pytest.raises(InputError, match="Pipeline raised ValueError when the axes are turned"):
        audit(logs, X.abs(), y, vectors=[V])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to check"),
        ({"units": {"vx": "-"}}, "nothing to check"),
        ({"units": {"hight": "m"}}, "Did you mean 'height'"),
        ({"units": {"vx": "m/s", "vy": "m"}, "vectors": [V[:2]]}, "must share a dimension"),
        ({"vectors": [V], "output": "vector"}, "no whole number of vectors"),
        ({"vectors": [V], "symmetries": ["origin"]}, "cannot be checked"),
        ({"vectors": [V], "symmetries": ["gauge"]}, "not one of"),
        ({"vectors": [V], "y": [1, 2]}, "160 rows"),
        ({"vectors": [V], "y": None}, "needs y"),
        ({"vectors": [V], "estimator": Ridge}, "an instance"),
        ({"vectors": [V], "estimator": "ridge"}, "cannot be audited"),
    ],
)
def test_mistakes_are_named(flight, options, message):
    X, y, _ = flight
    with pytest.raises(InputError, match=message):
        audit(**{"estimator": Ridge(), "X": X, "y": y} | options)
