"""A rough algebra is refined by the model of its invariants, which also shows a false one."""

import numpy as np
import pytest

from symlift import Group
from symlift._groups.group import Action
from symlift._symmetry.connected import _refined
from symlift._symmetry.finite.rows import Rows


@pytest.mark.parametrize("broken", [False, True])
def test_only_a_true_algebra_comes_to_explain_the_labels(broken):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1200, 3))
    y = np.sin(np.linalg.norm(X[:, :2], axis=1) * 2) + X[:, 2] + broken * np.sin(3 * X[:, 0])
    rows = Rows(X, np.zeros(3, bool), ((y - y.mean()) / y.std())[:, None], np.arange(1200))
    truth, tilt = Group(algebra=[[0, -1, 0], [1, 0, 0], [0, 0, 0]]), rng.normal(np.eye(3), 0.08)
    rough = Action(truth._action.inner, tilt, np.linalg.inv(tilt))
    action, unexplained = _refined(rough, *rows.split(rng))
    if broken:
        assert unexplained > 0.1
    else:
        assert unexplained < 0.005
        assert np.allclose(Group._of(action).algebra, truth.algebra, atol=0.01)
