"""Planted groups are found, and nothing is claimed without evidence."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import ortho_group

from symlift import Group, InputError, LieAlgebraFinder, SymmetryFinder, load


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def planted(group, n, rng):
    """Skewed, dependent columns, with each row moved by a random element."""
    d = group.n_features
    X = rng.gamma(rng.uniform(1, 4, d), size=(n, d)) @ (np.eye(d) + rng.normal(0, 0.4, (d, d)))
    return np.einsum("nij,nj->ni", group.sample(n, rng), X + 2 * np.arange(d))


def exchanges(X, y=None, **options):
    return SymmetryFinder("permutations", **options).fit(X, y)


@pytest.mark.parametrize(
    "permutations",
    [
        [[("a", "b", "c", "d", "e")]],
        [[("a", "b", "c", "d")], [("a", "c")]],
        [{"a": "-a", "b": "-b"}, [("c", "d", "-c", "-d")]],
    ],
    ids=["C5", "D4", "flips"],
)
def test_planted_exchanges_are_found_in_any_order_and_unit(permutations, rng):
    truth = Group.from_permutations(permutations, list("abcde"))
    table = pd.DataFrame(planted(truth, 3000, rng), columns=list("abcde"))
    finder = exchanges(1e6 * table[list("dbeac")])
    assert finder.verdict_.status == "found"
    assert finder.group_.on(list("abcde")) == truth


def test_a_group_too_large_to_list(rng):
    X = np.c_[rng.exponential(size=(2400, 20)), rng.gamma(2, size=2400)]
    group = exchanges(X).group_
    assert (group.name, group.order) == ("S20", math.factorial(20))


def test_few_rows_claim_nothing(rng):
    for n in (50, 500):
        finder = exchanges(rng.exponential(size=(n, 4)))
        assert (finder.verdict_.status, finder.group_.order) == ("inconclusive", 1)


def test_small_steps_do_not_add_up_to_a_symmetry(rng):
    group = exchanges(rng.normal(5 + 0.06 * np.arange(14), size=(4000, 14))).group_
    assert not group.contains(np.eye(14)[::-1])


def test_a_near_symmetry_says_how_near(rng):
    X = rng.normal([5, 5.09], size=(20_000, 2))
    finder = exchanges(X)
    assert finder.verdict_.status == "approximate"
    assert 0.04 < finder.tests_[0].asymmetry < 0.1  # 2 AUC − 1 is 0.072
    assert exchanges(X, tolerance=0).group_.order == 1


def test_a_dependence_that_pairs_do_not_show(rng):
    X = rng.standard_normal((3000, 3))
    X[:, 2] = abs(X[:, 2]) * np.sign(X[:, 0] * X[:, 1])
    group = exchanges(X).group_
    assert group.order == 24
    assert not group.contains(np.diag([-1, 1, 1]))


def test_copies_of_few_rows_are_no_evidence(rng):
    X, groups = rng.exponential(size=(60, 3)).repeat(60, axis=0), np.arange(60).repeat(60)
    finder = SymmetryFinder("permutations").fit(rng.normal(X, 0.01), groups=groups)
    assert finder.verdict_.status == "inconclusive"


def test_labels_keep_less_than_the_rows_do(rng):
    X = rng.exponential(size=(2400, 4))
    finder = exchanges(X, X[:, 0] * X[:, 1] + 2 * X[:, 2] - X[:, 3] + rng.normal(0, 0.1, 2400))
    assert finder.group_ == Group.from_permutations([[(0, 1)]], 4)


def test_labels_may_keep_what_the_rows_do_not(rng):
    X = rng.uniform([1, 1.3], [3, 3], (2000, 2))
    assert exchanges(X, X.prod(1)).group_.order == 2


def test_ignored_columns_alone_are_no_symmetry(rng):
    X = rng.exponential(size=(2000, 3))
    assert not exchanges(X, np.sqrt(X[:, 0])).verdict_.positive


def test_a_complete_table_of_words_needs_no_statistics():
    table = pd.DataFrame(product(["x", "o", "-"], repeat=4), columns=list("abcd"))
    finder = SymmetryFinder().fit(table, (table.a == table.b) & (table.c == "x") & (table.d != "o"))
    assert str(finder.group_) == "C2, of order 2\n  (a b)"


@pytest.fixture(scope="module")
def hexagon():
    rng = np.random.default_rng(1)
    angles = rng.integers(6, size=4000) * np.pi / 3
    return rng.normal(np.c_[np.cos(angles), np.sin(angles)], 0.05)


def test_a_hexagon_in_any_basis(hexagon, rng, tmp_path):
    view = ortho_group.rvs(2, random_state=rng) * [1, 30]
    finder = SymmetryFinder().fit(hexagon @ view.T)
    assert (finder.verdict_.status, finder.group_.name) == ("found", "D6")
    found = np.linalg.solve(view, finder.group_.elements() @ view)
    assert all(Group.named("D6").contains(g, tol=0.02) for g in found)
    finder.save(tmp_path / "finder.npz")
    assert load(tmp_path / "finder.npz").summary() == finder.summary()


def test_an_origin_off_centre_is_pointed_out(hexagon):
    finder = SymmetryFinder().fit(hexagon + np.array([3, 0.7]))
    assert not finder.verdict_.positive
    assert "subtract it first" in finder.verdict_.message


@pytest.mark.parametrize("both_hands", [False, True])
def test_a_nearly_rigid_body_has_three_rotations_and_maybe_a_mirror(both_hands, rng):
    bonds = rng.normal([[1, 0, 0], [0.6, 1.5, 0], [0.2, 0.4, 0.5]], 0.05, (5000, 3, 3))
    X = (bonds @ Rotation.random(5000, rng).as_matrix()).reshape(-1, 9)
    if both_hands:
        group = SymmetryFinder().fit(X * rng.choice([-1, 1], (5000, 1))).group_
        assert (group.dimension, group.contains(-np.eye(9))) == (3, True)
    else:
        assert LieAlgebraFinder().fit(X).name_ == "so(3)"


def test_a_table_without_symmetry(rng):
    finder = SymmetryFinder().fit(planted(Group(columns=list("abc")), 3000, rng))
    assert (finder.verdict_.positive, finder.group_.order, finder.tests_) == (False, 1, ())


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, np.zeros((5, 513)), "at most 512"),
        ({"search": "linear"}, np.zeros((5, 33)), "at most 32"),
        ({"search": "linear"}, pd.DataFrame({"a": ["x", "y"]}), "'a' holds words"),
        ({"search": "finite"}, np.eye(3), "search must be"),
        ({"tolerance": 2}, np.eye(3), "tolerance must be"),
        ({}, pd.DataFrame({"a": ["x", None], "b": [1, 2]}), "row 1, column 'a'"),
        ({}, [[1, 2], [3, -999], [2, 4]], "-999, which stands for a missing value"),
    ],
)
def test_bad_input_names_its_cause(options, X, message):
    with pytest.raises(InputError, match=message):
        SymmetryFinder(**options).fit(X)


@pytest.mark.parametrize("seed", range(3))
def test_three_correlations_that_agree_by_chance_are_no_symmetry(seed):
    """The covariance is kept by (a c)(b −b), and a slight skew of the columns is not."""
    root = np.linalg.cholesky([[1, 0.65, 0], [0.65, 1, -0.65], [0, -0.65, 1]])
    X = (np.random.default_rng(seed).gamma(6, size=(400, 3)) - 6) @ root.T
    assert not SymmetryFinder("permutations").fit(X).verdict_.positive
