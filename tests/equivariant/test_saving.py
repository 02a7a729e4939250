"""Saved models predict as they did, and files of format version 1 keep opening."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import symlift
from symlift import EquivariantRegressor, InputError
from symlift._core.archive import read_archive, write_archive

HERE = Path(__file__).parent


def test_a_regressor_keeps_its_options_and_names(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (40, 5)), columns=list("abcdt"))
    y = np.hypot(X.a - X.c, X.b - X.d) / X.t + X.a
    model = EquivariantRegressor(
        ("vector", "vector", "scalar"),
        "scalar",
        dim=2,
        known_vectors=np.array([0, 1]),
        translation_invariant=True,
        interchangeable=[(0,), (1,)],
        units=dict.fromkeys("abcd", "km") | {"t": "h"},
        target_units="mph",
        max_iter=5,
        random_state=np.random.default_rng(0),
    ).fit(X, y)
    model.save(tmp_path / "model.npz")
    loaded = symlift.load(tmp_path / "model.npz")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert str(loaded.active_symmetry_) == "O(1) about (0, 1)"
    assert_array_equal(loaded.predict(X[list("tabcd")]), model.predict(X))
    assert loaded.set_params(random_state=np.random.default_rng(0)).fit(X, y).score(X, y) == (
        pytest.approx(model.score(X, y))
    )


def test_dynamics_keep_their_rollouts_and_evidence(tmp_path, swing, learned):
    start = swing[1].q[:, 0], swing[1].p[:, 0]
    learned.save(tmp_path / "model.npz")
    loaded = symlift.load(tmp_path / "model.npz")
    assert_array_equal(loaded.rollout(*start, 2), learned.rollout(*start, 2))
    assert loaded.hidden_evidence_ == learned.hidden_evidence_


@pytest.mark.parametrize("damage", [{"terms": [[0, [[999, 1]]]] * 4}, {"terms": []}, {"dt": -1}])
def test_a_damaged_file_is_refused(tmp_path, damage):
    kind, state, arrays = read_archive(HERE / "dynamics-v1.npz")
    write_archive(tmp_path / "model.npz", kind, state | damage, arrays)
    with pytest.raises(InputError, match="damaged"):
        symlift.load(tmp_path / "model.npz")


def test_version_1_dynamics_still_open():
    """A unit mass on a unit spring under gravity (0, −1) swings from the origin to (0, −2)."""
    q, _ = symlift.load(HERE / "dynamics-v1.npz").rollout([[[0, 0]]], [[[0, 0]]], 1, dt=np.pi)
    assert_allclose(q.ravel(), [0, -2], atol=1e-6)


def test_a_version_1_regressor_still_opens():
    """Its network reads every kind of invariant, so a change in their order would show."""
    model = symlift.load(HERE / "regressor-v1.npz")
    expected = [-0.124400573289, 0.688088257281, 1.07155468099, 0.0611329972121]
    assert_allclose(model.predict([np.cos(np.arange(9))]), [expected], rtol=1e-9)
