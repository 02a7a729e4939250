"""Groups obey the group laws, and know their sizes and names."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation
from sympy.combinatorics import Permutation, PermutationGroup

from symlift import Group, InputError, load
from symlift._groups.permutations import SignedPermutations, signed

FAMILIAR = {
    "C1": ("trivial", 1, 0),
    "C6": ("C6", 6, 0),
    "D2": ("C2 × C2", 4, 0),
    "D6": ("D6", 12, 0),
    "T": ("A4", 12, 0),
    "Td": ("S4", 24, 0),
    "Th": ("A4 × C2", 24, 0),
    "Oh": ("S4 × C2", 48, 0),
    "Ih": ("A5 × C2", 120, 0),
    "A6": ("A6", 360, 0),
    "S200": ("S200", math.factorial(200), 0),
    "SO(3)": ("SO(3)", 1, 3),
    "O(2)": ("O(2)", 2, 1),
    "O(3)": ("O(3)", 2, 3),
    "O(4)": ("O(4)", 2, 6),
    "SO(3,1)": ("SO(3,1)", 1, 6),
}


@pytest.mark.parametrize("name", FAMILIAR)
def test_a_named_group_has_its_size_and_is_closed(name):
    group = Group.named(name)
    assert (group.name, group.order, group.dimension) == FAMILIAR[name]
    g, h = group.sample(2, random_state=0)
    assert group.contains(g @ np.linalg.inv(h), tol=1e-8)
    assert not group.contains(g + 0.3 * np.eye(len(g))[::-1])


def test_a_mirror_tells_the_orthogonal_group_from_its_rotations():
    assert Group.named("O(3)", copies=2).contains(-np.eye(6))
    assert not Group.named("SO(3)", copies=2).contains(-np.eye(6))
    turn = Rotation.from_rotvec([np.pi, 0, 0]).as_matrix()
    assert Group.named("SO(3)").contains(turn)
    assert not Group.named("SO(3)", copies=2).contains(block_diag(turn, np.eye(3)))


def test_orders_and_members_agree_with_sympy_on_random_signed_permutations():
    rng = np.random.default_rng(0)
    for _ in range(60):
        sources = np.tile(np.arange(6), (3, 1))
        for row in sources:
            moved = rng.choice(6, rng.choice([1, 2, 2, 4]), replace=False)
            row[moved] = np.roll(moved, len(moved) // 2) + 6 * (rng.random(len(moved)) < 0.25)
        ours = SignedPermutations(signed(sources))
        theirs = PermutationGroup([Permutation(each) for each in ours.generators.tolist()])
        assert ours.order == theirs.order()
        near = ours.sample(4, rng)
        assert all(Permutation(each) in theirs for each in near.tolist())
        near[2:] = near[2:, signed(np.r_[1, 0, 2:6])]
        assert [ours.has(g) for g in near] == [Permutation(g) in theirs for g in near.tolist()]


def test_draws_are_even():
    drawn = Group.named("A4").sample(2400, random_state=0)
    counts = np.unique(drawn, axis=0, return_counts=True)[1]
    assert len(counts) == 12
    assert abs(counts - 200).max() < 60


def test_rounded_generators_give_an_exact_group():
    group = Group([[[0.5, -0.866], [0.866, 0.5]], [[1, 0], [0, -1]]])
    assert group.name == "D6"
    assert np.allclose(np.linalg.matrix_power(group.generators[0], 6), np.eye(2), atol=1e-8)


def test_a_product_acts_on_the_columns_of_both():
    swap = Group.from_permutations([[("a", "b")]], ["a", "b"])
    product = swap * Group.named("O(2)", columns=["x", "y"])
    assert (product.name, product.order, product.dimension) == ("C2 × O(2)", 4, 1)
    assert product.contains(block_diag([[0, 1], [1, 0]], [[0.6, 0.8], [0.8, -0.6]]))
    assert (Group.named("S20") * Group.named("C4")).order == 4 * math.factorial(20)


def test_columns_are_found_by_name_and_printed():
    group = Group.from_permutations([[("a", "b", "c")], {"v": "-v"}], ["a", "b", "c", "v"])
    assert str(group) == "C6, of order 6\n  (a b c)\n  (v -v)"
    assert (group.generators[0] @ [1, 2, 3, 4]).tolist() == [3, 1, 2, 4]
    moved = group.on(["v", "other", "c", "b", "a"])
    assert (moved.generators[0] @ [4, 9, 3, 2, 1]).tolist() == [4, 9, 2, 1, 3]


def test_columns_may_come_from_a_frame_and_be_labelled_by_numbers():
    assert Group(columns=pd.Index(["a", "b"])).columns == ("a", "b")
    assert str(Group.from_permutations([[(1, 2)]], [1, 2, 3])).endswith("(1 2)")


def test_groups_with_the_same_orders_of_elements_are_told_apart():
    twisted = Group.from_permutations([[(0, 1, 2, 3)], [(1, 3), (4, 5, 6, 7)]], 8)
    quaternions = [[(0, 1, 2, 3), (4, 5, 6, 7)], [(0, 4, 2, 6), (1, 7, 3, 5)], [(8, 9)]]
    assert twisted.name == "group of order 16"
    assert Group.from_permutations(quaternions, 10).name == "Q8 × C2"


def test_the_units_of_the_columns_change_no_name_and_hide_no_term():
    turn = Group([[[0.5, -0.866e-3], [866, 0.5]]], columns=["km", "m"])
    assert str(turn) == "C6, of order 6\n  km → 0.5 km - 0.000866 m, m → 866 km + 0.5 m"
    units = np.array([1, 1, 1, 1 / 3e8])
    lorentz = Group(algebra=Group.named("SO(3,1)").algebra * units[:, None] / units)
    assert lorentz.name == "SO(3,1)"
    assert [line.count("/dt") for line in str(lorentz).splitlines()[1:]] == [2] * 6
    assert Group.named("SO(3,1)").contains(lorentz.sample(1, 0)[0] / units[:, None] * units, 1e-6)


def test_groups_are_values():
    assert Group.named("D6") == Group(Group.named("D6").elements())
    assert Group.named("D2") != Group.named("C4")
    assert len({Group.named("O(3)"), Group.named("O(3)"), Group.named("SO(3)")}) == 2


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Group([[[2, 0], [0, 1]]]), "determinant"),
        (lambda: Group([[[2, 0], [0, 0.5]]]), "do not close"),
        (lambda: Group(algebra=Group.named("SO(3)").algebra[:2]), "not closed"),
        (lambda: Group(np.ones((2, 3))), "square"),
        (lambda: Group(), "needs generators"),
        (lambda: Group.named("E8"), "not a name"),
        (lambda: Group.named("D6", columns=["x"]), "acts on 2"),
        (lambda: Group.named("S9").elements(), "too many"),
        (lambda: Group.from_permutations([("a", "b")], ["a", "b"]), "list of cycles"),
        (lambda: Group.from_permutations([[("a", "z")]], ["a", "b"]), "'z' is not one"),
        (lambda: Group.from_permutations([{"a": "b"}], ["a", "b"]), "no permutation"),
        (lambda: Group.named("C4", columns=["x", "y"]).on(["x", "z"]), "'y'"),
        (
            lambda: Group(columns=["a"]) * Group.named("C4"),
            "both groups in a product, or of neither",
        ),
        (lambda: Group(columns=["a"]) * Group(columns=["a"]), "have a column 'a'"),
        (lambda: Group.from_permutations([], 0), "whole number"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize("name", ["S30", "D6", "O(3)"])
def test_a_saved_group_is_the_same(name, tmp_path):
    group = Group.named(name)
    group = group.on([f"c{j}" for j in range(group.n_features)])
    group.save(tmp_path / "group.npz")
    again = load(tmp_path / "group.npz")
    assert (again, again.name) == (group, name)
