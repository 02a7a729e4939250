"""The estimator contract, bad input and model files."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from pint import Quantity
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

import symlift
from symlift import InputError, LieAlgebraFinder

X = np.random.default_rng(0).uniform(-1, 1, (700, 3))
GAPPED = np.where(np.arange(X.size).reshape(X.shape) == 16, np.nan, X)


@pytest.mark.parametrize(
    "check",
    # The checks that call fit do so on fewer rows than a test of symmetry needs.
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
    ],
)
def test_scikit_learn_contract(check):
    check("LieAlgebraFinder", LieAlgebraFinder())


def test_a_seed_fixes_the_result(about_z, cylinder):
    assert np.array_equal(clone(about_z).fit(cylinder).basis_, about_z.basis_)
    assert pickle.loads(pickle.dumps(about_z)).summary() == about_z.summary()


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, {"X": np.zeros((10, 33))}, "at most 32.*symlift discover"),
        ({}, {"X": X[:100]}, "too few"),
        ({}, {"X": X[:, 0]}, "Expected 2D"),
        ({}, {"X": X[:, :0]}, "0 feature"),
        ({}, {"X": X[:, :1]}, "one direction"),
        ({}, {"X": X * 0}, "Every row"),
        ({}, {"X": X * 1j}, "(?i)complex"),
        ({}, {"X": np.full(X.shape, "a")}, "number"),
        ({}, {"X": np.ma.masked_array(X, np.isnan(GAPPED))}, "row 5, column 1"),
        ({}, {"X": GAPPED}, "row 5, column 1"),
        ({}, {"X": X, "y": X[:9, 0]}, "700 rows"),
        ({}, {"X": X, "y": np.ones(700)}, "constant"),
        ({}, {"X": X, "y": GAPPED[:, 1]}, "NaN"),
        ({}, {"X": X.repeat(10, 1), "y": X.repeat(4, 1)}, "12 columns.*1 to 10"),
        ({}, {"X": X, "groups": np.arange(700) % 5}, "needs 32"),
        ({"labels": "class"}, {"X": X, "y": X[:, 0]}, "700 classes"),
        ({"labels": "tensor"}, {"X": X}, "labels must be"),
        ({"n_generators": 0}, {"X": X}, "at least 1"),
        ({"n_generators": 4}, {"X": X}, "room for 3"),
    ],
)
def test_bad_input_is_refused(options, data, message):
    with pytest.raises(InputError, match=message):
        LieAlgebraFinder(**options).fit(**data)


def test_bad_use_is_refused(about_z, cylinder):
    with pytest.raises(NotFittedError):
        LieAlgebraFinder().sample()
    with pytest.raises(InputError, match="no group"):
        LieAlgebraFinder(random_state=0).fit(X).sample()
    with pytest.raises(InputError, match="scale"):
        about_z.sample(scale=-1)
    with pytest.raises(InputError, match="no column 'y'"):
        about_z.augment(cylinder[["z", "x"]])
    with pytest.raises(InputError, match="shape"):
        about_z.test_generator(np.eye(2), X)
    with pytest.raises(InputError, match="does not move"):
        about_z.test_generator(np.zeros((3, 3)), X)


def test_containers_give_the_same_result(about_z, cylinder):
    columns = {name: cylinder[name].to_numpy() for name in cylinder}
    for table in (columns, cylinder.to_records(index=False), csr_array(cylinder)):
        assert np.allclose(clone(about_z).fit(table).basis_, about_z.basis_, atol=1e-4)
    expected = about_z.augment(cylinder, random_state=0)
    assert about_z.augment(dict(reversed(columns.items())), random_state=0).equals(expected)
    with pytest.raises(ValueError, match="fitted on plain numbers"):
        about_z.augment(Quantity(cylinder.values, "m"))


def test_the_verdict_reads_like_that_of_a_lift(about_z):
    found, none = about_z.verdict_, LieAlgebraFinder(random_state=0).fit(X).verdict_
    assert (found.positive, none.positive) == (True, False)
    assert isinstance(found, symlift.Verdict)
    kept, rejected = found.evidence.values()
    assert (
        kept.value
        <= found.thresholds["worst generator kept"]
        == about_z.threshold_
        < rejected.value
    )
    assert list(none.evidence) == ["best generator not kept"]


def test_saving_keeps_everything(about_z, cylinder, tmp_path):
    about_z.save(tmp_path / "model.npz")
    loaded = symlift.load(tmp_path / "model.npz")
    assert loaded.summary() == about_z.summary()
    assert repr(loaded.verdict_) == repr(about_z.verdict_)
    assert loaded.get_params() == about_z.get_params()
    assert loaded.augment(cylinder, random_state=0).equals(
        about_z.augment(cylinder, random_state=0)
    )


def test_a_version_1_file_opens():
    finder = symlift.load(Path(__file__).with_name("finder-v1.npz"))
    assert (finder.name_, list(finder.feature_names_in_)) == ("so(2)", ["x", "y", "z"])
    assert np.allclose(finder.sample(5, random_state=0) @ [0, 0, 1], [0, 0, 1], atol=0.05)
    assert "mirror: holds" in finder.summary()
