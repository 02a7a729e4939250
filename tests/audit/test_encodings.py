"""Changes of encoding do what they say, and obey the laws of a groupoid."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

from symlift import InputError
from symlift.encodings import Encoding

UNITS = {"x1": "m", "y1": "cm", "m1": "kg", "x2": "km", "y2": "m", "m2": "g", "T": "degC"}
STRESS = ("xx", "xy", "yx", "yy")
WORLD = Encoding(
    UNITS | dict.fromkeys(STRESS, "kPa"),
    positions=[("x1", "y1"), ("x2", "y2")],
    tensors=[STRESS],
    particles=[("m1", "x1", "y1"), ("m2", "x2", "y2")],
)
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 11)), columns=[*UNITS, *STRESS])
MAKERS = [
    lambda e, rng: e.rotate(ortho_group.rvs(2, random_state=rng)),
    lambda e, rng: e.reflect(rng.normal(size=2)),
    lambda e, rng: e.shift_origin(rng.normal(size=2)),
    lambda e, rng: e.relabel([1, 0]),
    lambda e, rng: e.convert({"x1": rng.choice(["ft", "km"]), "T": rng.choice(["K", "degF"])}),
]


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.lists(st.sampled_from(MAKERS), min_size=3, max_size=3), st.integers(0, 99))
def test_changes_form_a_groupoid(makers, seed):
    rng = np.random.default_rng(seed)
    a = makers[0](WORLD, rng)
    b = makers[1](a.target, rng)
    c = makers[2](b.target, rng)
    whole = c @ b @ a
    assert whole == c @ (b @ a)
    assert whole.inverse() @ whole == WORLD.convert({})
    assert whole.inverse() == a.inverse() @ b.inverse() @ c.inverse()
    assert_allclose(whole.apply(TABLE), c.apply(b.apply(a.apply(TABLE))), atol=1e-8)
    assert_allclose(whole.inverse().apply(whole.apply(TABLE)), TABLE, atol=1e-8)


def test_different_changes_are_unequal():
    same = WORLD.convert({})
    assert all(make(WORLD, np.random.default_rng(0)) != same for make in MAKERS)
    assert len({same, WORLD.relabel([0, 1]), WORLD.relabel([1, 0])}) == 2


def test_each_change_gives_the_expected_numbers():
    row = pd.DataFrame([[1, 200, 3, 4, 5, 6, 100, 1, 2, 3, 4]], columns=TABLE.columns)

    def after(change, *columns):
        return change.apply(row)[list(columns)].to_numpy()[0]

    quarter = WORLD.rotate([[0, 1], [-1, 0]])
    assert_allclose(after(quarter, "x1", "y1", *STRESS), [2, -100, 4, -3, -2, 1])
    assert_allclose(after(WORLD.reflect([2, 0]), "x1", "y1", "xx", "xy"), [-1, 200, 1, -2])
    assert_allclose(after(WORLD.shift_origin([1, 100]), "x1", "y1", "x2", "y2"), [0, 100, 3.999, 4])
    assert_allclose(after(WORLD.relabel([1, 0]), "m1", "x1", "m2"), [0.006, 4000, 3000])
    assert_allclose(after(WORLD.convert({"T": "degF"}), "T"), [212])


def test_other_columns_and_the_original_are_left_alone():
    table = pd.DataFrame({"name": ["a", "b"], "n": [1, 2], "d [m]": [1000, np.nan]}, index=[7, 3])
    before = table.copy()
    after = Encoding({"d": "m", "n": "-"}).convert({"d": "km"}).apply(table)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(after, before[["name", "n"]].assign(**{"d [km]": [1, np.nan]}))


def test_arrays_are_addressed_by_index():
    turned = Encoding(vectors=[(2, 0)]).rotate([[0, 1], [-1, 0]]).apply([[1, 2, 3]])
    assert_allclose(turned, [[-3, 2, 1]])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Encoding({"a": "m", "b": "s"}, vectors=[("a", "b")]), "'a' is in m .* 'b' in s"),
        (lambda: Encoding(vectors=("a", "b")), "tuples of columns"),
        (lambda: Encoding(vectors=[(0, 1), (2, 3, 4)]), "in 2 dimensions"),
        (lambda: Encoding(vectors=[(0, 1), (1, 2)]), "listed twice"),
        (lambda: Encoding(vectors=[(0, 1)], particles=[(0, 1), (2, 3)]), "cannot be exchanged"),
        (lambda: Encoding(particles=[(0, 1), (2,)]), "cannot be exchanged"),
        (lambda: Encoding({0: "m", 1: "s"}, particles=[(0,), (1,)]), "cannot be exchanged"),
        (lambda: WORLD.convert({"x1": "s"}), "does not convert"),
        (lambda: WORLD.rotate([[1, 1], [0, 1]]), "orthogonal"),
        (lambda: WORLD.rotate(np.eye(3)), r"shape \(2, 2\)"),
        (lambda: WORLD.relabel([0, 0]), "rearrange"),
        (lambda: Encoding(vectors=[(0, 1)]).shift_origin([1, 1]), "no positions"),
        (lambda: WORLD.reflect([1, 0]) @ WORLD.convert({"x1": "ft"}), "do not compose"),
        (lambda: WORLD.reflect([1, 0]).apply(TABLE.drop(columns="xx")), "no column 'xx'"),
        (lambda: WORLD.reflect([1, 0]).apply(TABLE.assign(xx="high")), "must hold numbers"),
        (lambda: WORLD.convert({}).apply(TABLE.rename(columns={"x1": "x1 [ft]"})), "starts from m"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
