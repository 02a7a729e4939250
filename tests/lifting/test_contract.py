"""What ``SymmetryLift`` promises as an estimator, whichever lift its solver finds."""

import pickle

import dask.array as da
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from symlift import InputError, NoSymmetryWarning, SymmetryLift, datasets
from symlift._core.data import streaming


def field(shape, periodic=False):
    hidden = datasets.make_gaussian_field(2000, shape, periodic=periodic, random_state=0)
    return datasets.mix(hidden, "shuffle", 0).X.astype(float)


def bumps(size, mixing):
    return datasets.mix(datasets.make_bumps(20_000, size, random_state=0), mixing, 0).X


CASES = {
    "ring": lambda: (field((11,), True), (11,), "permutation"),
    "even grid": lambda: (field((4, 6)), (4, 6), "permutation"),
    "volume": lambda: (field((3, 4, 5)), (3, 4, 5), "permutation"),
    "gap and dead channel": lambda: (np.c_[field((5, 5))[:, 1:], np.ones(2000)], (5, 5), "auto"),
    "rotation": lambda: (bumps(12, "rotation").astype(float), (12,), "orthogonal"),
    "distortion": lambda: (bumps(15, "distortion").astype(float), (15,), "linear"),
}


@pytest.fixture(scope="module", params=CASES)
def fitted(request):
    X, shape, mixing = CASES[request.param]()
    model = SymmetryLift(shape, mixing, random_state=0).fit(X)
    assert model.verdict_.positive
    return model, X[:20]


@pytest.fixture(scope="module")
def grid():
    X = field((4, 6)).astype(np.float32)
    return SymmetryLift(random_state=0).fit(X), X


def on_lattice(model, X):
    return model.transform(X).reshape(len(X), *model.shape_)


def padded(model, X):
    return np.pad(X, [(0, 0), (0, len(model.filter_) - X.shape[1])])


@pytest.mark.filterwarnings("ignore::symlift.NoSymmetryWarning")
@estimator_checks.parametrize_with_checks([SymmetryLift(random_state=0)])
def test_estimator_checks(estimator, check):
    """None is expected to fail."""
    check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_estimator_checks_of_names(check):
    check("SymmetryLift", SymmetryLift(random_state=0))


def test_columns_are_found_by_name(grid):
    frame = pd.DataFrame(grid[1]).add_prefix("ch")
    model = SymmetryLift(random_state=0).fit(frame)
    np.testing.assert_array_equal(model.transform(frame.iloc[:, ::-1]), model.transform(frame))
    with pytest.raises(InputError, match="no column 'ch3'"):
        model.transform(frame.drop(columns="ch3"))


def test_transform_is_the_lifting_formula(fitted):
    model, X = fitted
    phi, basis, lifted = model.filter_, model.lie_algebra_, on_lattice(model, X)
    for site in np.ndindex(*model.shape_):
        expected = phi @ expm(-np.tensordot(site, basis, 1)) @ padded(model, X).T
        np.testing.assert_allclose(lifted[:, *site], expected, atol=1e-6)
    np.testing.assert_allclose(model.transform(X), X @ model.components_.T, atol=1e-9)


def test_the_algebra_commutes_and_is_antisymmetric_unless_linear(fitted):
    model, _ = fitted
    basis = model.lie_algebra_
    np.testing.assert_allclose(basis[0] @ basis[-1], basis[-1] @ basis[0], atol=1e-9)
    assert np.allclose(basis, -basis.mT, atol=1e-4) == (model.mixing_ != "linear")


def test_transform_is_equivariant_under_act(fitted):
    model, X = fitted
    steps = (2, -1, 1)[: len(model.shape_)]
    filled = on_lattice(model, np.ones_like(X)) != 0 if model.sites_ is not None else True
    expected = np.roll(on_lattice(model, X), steps, range(1, len(steps) + 1)) * filled
    np.testing.assert_allclose(on_lattice(model, model.act(X, steps)), expected, atol=1e-6)


def test_a_fractional_step_is_the_exponential_of_the_algebra(fitted):
    model, X = fitted
    t = np.array([0.3, -1.6, 0.5])[: len(model.shape_)]
    expected = padded(model, X) @ expm(np.tensordot(t, model.lie_algebra_, 1)).T
    np.testing.assert_allclose(model.act(X, t), expected[:, : X.shape[1]], atol=1e-6)


def test_a_generator_takes_one_step_and_drops_what_leaves_an_open_edge(fitted):
    model, X = fitted
    for axis, generator in enumerate(model.generators_):
        expected = np.roll(on_lattice(model, X), 1, axis + 1)
        if not model.periodic_[axis]:
            np.moveaxis(expected, axis + 1, 0)[0] = 0
        back = model.inverse_transform(expected.reshape(len(X), -1))
        np.testing.assert_allclose(X @ generator.T, back, atol=1e-6)


def test_the_round_trip_keeps_every_feature_that_is_used(fitted):
    model, X = fitted
    expected = X.copy()
    expected[:, list(model.set_aside_)] = 0
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), expected, atol=1e-6)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).transform(X), model.transform(X)
    )


def test_a_permutation_only_reorders(grid):
    model, X = grid
    lifted = on_lattice(model, X)
    assert lifted.dtype == X.dtype
    np.testing.assert_array_equal(lifted[:, *model.sites_.T], X)


def test_a_seed_decides_the_fit_and_nothing_else_is_touched():
    X = bumps(12, "rotation")
    X.flags.writeable = False
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, second = (SymmetryLift(random_state=3).fit(X) for _ in range(2))
    assert first.mixing_ == "orthogonal"
    np.testing.assert_array_equal(first.components_, second.components_)
    assert first.verdict_.message == second.verdict_.message
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_a_pipeline_keeps_names_and_index(grid):
    model, X = grid
    frame = pd.DataFrame(X, index=np.arange(len(X)) + 7).add_prefix("ch")
    pipeline = make_pipeline(clone(model), LinearRegression()).set_output(transform="pandas")
    lifted = pipeline.fit(frame, frame.ch3)[0].transform(frame)
    assert lifted.index.equals(frame.index)
    site = "site_{}_{}".format(*pipeline[0].sites_[3])
    assert pipeline[1].feature_names_in_[pipeline[1].coef_.argmax()] == site
    np.testing.assert_array_equal(lifted[site], frame.ch3)


def test_transform_warns_when_nothing_was_found():
    X = np.random.default_rng(0).standard_normal((500, 12))
    model = SymmetryLift(random_state=0).fit(X)
    with pytest.warns(NoSymmetryWarning) as caught:
        model.transform(X)
    assert caught[0].filename == __file__


@pytest.fixture(params=["memmap", "hdf5", "zarr", "parquet", "split columns"])
def stored(request, grid, tmp_path):
    """The grid's samples outside memory."""
    X, path = grid[1], tmp_path / "x"
    if request.param == "memmap":
        np.save(path, X)
        yield np.load(f"{path}.npy", mmap_mode="r")
    elif request.param == "hdf5":
        with h5py.File(path, "w") as file:
            yield file.create_dataset("x", data=X)
    elif request.param == "zarr":
        da.from_array(X, (700, -1)).to_zarr(path)
        yield da.from_zarr(path)
    elif request.param == "parquet":
        dd.from_pandas(pd.DataFrame(X).add_prefix("ch"), npartitions=3).to_parquet(path)
        yield dd.read_parquet(path)
    else:
        yield da.from_array(X, (333, 10))


def test_stored_samples_give_the_answer_of_those_in_memory(stored, grid):
    expected, X = grid
    model = SymmetryLift(random_state=0).fit(stored)
    np.testing.assert_array_equal(model.sites_, expected.sites_)
    for name, measure in expected.verdict_.evidence.items():
        np.testing.assert_allclose(model.verdict_.evidence[name], measure, atol=1e-4)
    lifted = model.transform(stored)
    assert isinstance(lifted, da.Array) == hasattr(stored, "dask")
    np.testing.assert_array_equal(np.asarray(lifted), expected.transform(X))
    np.testing.assert_array_equal(np.asarray(model.inverse_transform(lifted)), X)


def test_a_dense_fit_streams_too():
    X = bumps(12, "rotation")
    expected, model = (SymmetryLift(random_state=0).fit(x) for x in (X, da.from_array(X, 3000)))
    assert model.mixing_ == "orthogonal"
    np.testing.assert_allclose(model.components_, expected.components_, atol=1e-3)


def test_rows_are_read_and_written_a_piece_at_a_time(grid, tmp_path, monkeypatch):
    class Metered:
        def __init__(self, values):
            self.values, self.shape, self.dtype, self.most = values, values.shape, values.dtype, 0

        def __getitem__(self, rows):
            self.most = max(self.most, len(self.values[rows]))
            return self.values[rows]

    monkeypatch.setattr(streaming, "_PIECE", 1)
    X = Metered(np.tile(grid[1], (40, 1)))
    model = SymmetryLift(mixing="permutation", random_state=0).fit(X)
    out = np.lib.format.open_memmap(tmp_path / "y.npy", "w+", X.dtype, X.shape)
    assert model.transform(X, out=out) is out
    assert X.most <= 2048
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), model.transform(X.values))


def spoiled(X, value, dtype=float):
    X = X.astype(dtype)
    X[1234, 5] = value
    return X


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: spoiled(X, np.nan), "NaN .* row 1234, column 5"),
        (lambda X: spoiled(X, -np.inf), "infinity at row 1234, column 5"),
        (lambda X: da.from_array(spoiled(X, np.nan), 500), "NaN .* row 1234, column 5"),
        (lambda X: pd.DataFrame(spoiled(X, np.nan)).add_prefix("ch").convert_dtypes(), "'ch5'"),
        (lambda X: spoiled(X, 1e300), "Column 5 holds values too large"),
        (lambda X: spoiled(X, "n/a", object), "Column 5 holds 'n/a' at row 1234"),
        (lambda X: X[:8], "Too few samples"),
        (lambda X: X.T, "transposed"),
        (lambda X: X[:, :1], "1 feature"),
        (lambda X: X * 0, "Only 0 of the 24 features vary"),
        (lambda X: da.zeros((100, 20_001)), "20001 feature"),
        (lambda X: X.reshape(-1, 4, 6), r"reshape\(len\(X\), -1\)"),
    ],
)
def test_bad_samples_are_refused_with_the_cause(grid, spoil, message):
    with pytest.raises(InputError, match=message):
        SymmetryLift(random_state=0).fit(spoil(grid[1]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (9, 9)}, "81 sites, which does not fit 24 features"),
        ({"shape": (3, 3)}, "9 sites, which does not fit 24 features"),
        ({"shape": "4x6"}, "one to three whole numbers"),
        ({"shape": (2, 2, 2, 3)}, "one to three whole numbers"),
        ({"mixing": "shuffle"}, "mixing must be one of"),
        ({"solver": "magic"}, "solver must be one of"),
        ({"max_iter": 0}, "max_iter"),
    ],
)
def test_bad_options_are_refused(grid, options, message):
    with pytest.raises(InputError, match=message):
        SymmetryLift(**options).fit(grid[1])


def test_a_failed_refit_leaves_no_stale_answer(grid):
    model = pickle.loads(pickle.dumps(grid[0]))
    with pytest.raises(InputError):
        model.fit(grid[1][:8, :10])
    assert not hasattr(model, "verdict_")
    with pytest.raises(NotFittedError):
        model.transform(grid[1][:, :10])


def test_a_fitted_model_refuses_bad_arguments(grid):
    model, X = grid
    with pytest.raises(InputError, match="row 1234, column 5"):
        model.transform(spoiled(X, np.nan))
    with pytest.raises(InputError, match="10 features"):
        model.transform(X[:, :10])
    with pytest.raises(InputError, match="out must have shape"):
        model.transform(X, out=np.empty((3, 24)))
    with pytest.raises(InputError, match="24 columns"):
        model.inverse_transform(X[:, :10])
    with pytest.raises(InputError, match="2 finite number"):
        model.act(X, 1)
