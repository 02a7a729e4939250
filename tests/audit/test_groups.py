"""Other people's models under a ``Group``."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from symlift import Group, InputError, Symmetrized, assert_covariant, audit
from symlift._cli import main

X = np.random.default_rng(0).normal(size=(60, 4))
TABLE = pd.DataFrame(X, columns=["t", "y", "x", "w"])
SQUARE = Group.named("D4", columns=["x", "y"])


def test_a_function_passes_under_its_own_group_and_no_larger():
    assert_covariant(lambda table: table.x**4 + table.y**4 + table.t, TABLE, group=SQUARE)
    circle = Group.named("SO(2)", columns=["x", "y"])
    with pytest.raises(AssertionError, match=r"(?s)random element of SO\(2\).*Symmetrized"):
        assert_covariant(lambda table: table.x**4 + table.y**4, TABLE, group=circle)


def test_an_estimator_is_fitted_once():
    y = X[:, 1] ** 2 + X[:, 2] ** 2
    radius = FunctionTransformer(lambda table: np.hypot(table[["x"]], table[["y"]].to_numpy()))
    assert audit(make_pipeline(radius, Ridge()), TABLE, y, group=SQUARE).passed
    for model, target in ((Ridge(), y), (RandomForestClassifier(5), y > 1)):
        (violation,) = audit(model, TABLE, target, group=SQUARE).violations
        assert (violation.symmetry, violation.step) == ("group", type(model).__name__)


def test_a_group_need_keep_no_length():
    lorentz = Group.named("SO(3,1)")
    assert audit(lambda p: p**2 @ [1, 1, 1, -1], X, group=lorentz).passed
    assert audit(lambda p: 2 * p, X, group=lorentz, output="vector").passed
    assert not audit(lambda p: (p**2).sum(1), X, group=lorentz).passed


def test_a_vector_moves_as_the_first_of_several():
    both = Group.named("O(2)", copies=2)
    assert audit(lambda x: x[:, :2] - x[:, 2:], X, group=both, output="vector").passed
    assert not audit(lambda x: x[:, :2] - x[:, 2:], X, group=both).passed
    with pytest.raises(InputError, match="no action on an output of 3 columns"):
        audit(lambda x: x[:, :3], X, group=both, output="vector")


def test_words_are_exchanged():
    words = pd.DataFrame(np.where(X[:, :3] > 0, "x", "o"), columns=list("abc"))
    assert audit(lambda rows: (rows == "x").sum(axis=1), words, group=Group.named("S3")).passed
    assert not audit(lambda rows: rows.a == "x", words, group=Group.named("S3")).passed


@pytest.mark.parametrize(
    ("group", "cause"),
    [("D4", "must be a symlift.Group"), (Group.named("D4"), "acts on 2 columns")],
)
def test_a_group_that_does_not_fit_is_refused(group, cause):
    with pytest.raises(InputError, match=cause):
        audit(np.sum, X, group=group)


def test_the_command_takes_a_name(tmp_path):
    TABLE[["x", "y", "t"]].to_csv(tmp_path / "a.csv", index=False)
    command = ["audit", "sklearn.linear_model:Ridge", str(tmp_path / "a.csv"), "--target", "t"]
    result = CliRunner().invoke(main, [*command, "--invariant-under", "D4"])
    assert (result.exit_code, "breaks the group's symmetry" in result.output) == (1, True)


def test_a_symmetrized_forest_passes():
    model = Symmetrized(RandomForestClassifier(5), SQUARE)
    assert_covariant(model, TABLE, X[:, 1] ** 2 + X[:, 2] ** 2 > 1, group=SQUARE)
