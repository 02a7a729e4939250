"""Models and features are exactly invariant, whatever the kind of group."""

import pickle

import numpy as np
import pandas as pd
import pint
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from symlift import Group, InputError, InvariantFeatures, Symmetrized

QUARTER = Group.from_permutations([[("x", "y", "-x", "-y")]], ["x", "y", "z"])
GROUPS = {
    "quarter turn": (lambda: QUARTER, "orbit"),
    "icosahedron": (lambda: Group.named("I"), "orbit"),
    "a large set": (lambda: Group.named("S50"), "sorting"),
    "a set beside a turn": (lambda: Group.named("S9") * Group.named("C4"), "sorting"),
    "particles": (lambda: Group(np.kron(Group.named("S7").generators, np.eye(2))), "invariants"),
    "rotations": (lambda: Group.named("SO(3)", copies=3), "invariants"),
    "boosts": (lambda: Group.named("SO(3,1)"), "invariants"),
    "a product": (lambda: Group.named("C3") * Group.named("O(2)"), "invariants"),
}


@pytest.mark.parametrize("kind", GROUPS)
def test_models_and_features_are_invariant(kind):
    group, rng = GROUPS[kind][0](), np.random.default_rng(0)
    X, new = rng.standard_normal((2, 60, group.n_features))
    moved = np.einsum("nij,nj->ni", group.sample(60, random_state=1), new)
    model = Symmetrized(DecisionTreeRegressor(), group).fit(X, rng.standard_normal(60))
    assert model.method_ == GROUPS[kind][1]
    assert model.predict(new).std() > 0.01
    assert np.allclose(model.predict(moved), model.predict(new), atol=1e-9)
    features = InvariantFeatures(group).fit(X)
    assert np.allclose(features.transform(moved), features.transform(new), atol=1e-8)
    assert len(set(features.get_feature_names_out())) == features.transform(X).shape[1]


@pytest.mark.parametrize(
    ("group", "outsider"),
    [
        (Group.named("SO(3)", copies=3), -np.eye(9)),
        (Group.named("C6"), np.diag([1, -1])),
        (QUARTER, np.diag([1, -1, 1])),
        (Group.named("A3"), np.eye(3)[[1, 0, 2]]),
        (Group.named("S2", copies=2), np.eye(4)[[1, 0, 2, 3]]),
    ],
)
def test_features_keep_what_the_group_does_not_remove(group, outsider):
    X = np.random.default_rng(0).standard_normal((20, group.n_features))
    features = InvariantFeatures(group).fit(X)
    assert (abs(features.transform(X @ outsider.T) - features.transform(X)).max(1) > 1e-6).all()


@pytest.mark.parametrize("inner", [KNeighborsClassifier(2), RidgeClassifier()])
def test_a_classifier_is_invariant_even_in_ties(inner):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((90, 3)), rng.choice(["a", "b", "c"], 90)
    model = Symmetrized(inner, Group.named("A3")).fit(X, y)
    assert (model.predict(X[:, [1, 2, 0]]) == model.predict(X)).all()


def test_words_and_names_reach_a_pipeline():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(["x", "o"], (80, 3)), columns=["left", "right", "turn"])
    y = table.left == "x"
    mirror = Group.from_permutations([[("left", "right")]], ["right", "left"])
    model = Symmetrized(make_pipeline(OneHotEncoder(), LogisticRegression()), mirror).fit(table, y)
    assert list(model.estimator_.feature_names_in_) == ["left", "right", "turn"]
    assert model.group_.columns == ("left", "right", "turn")
    swapped = table.rename(columns={"left": "right", "right": "left"})
    assert np.allclose(model.predict_proba(swapped), model.predict_proba(table))
    with pytest.raises(InputError, match="'right'"):
        Symmetrized(Ridge(), mirror).fit(pd.DataFrame({"left": [1.0, 2]}), [1, 2])


SWAP, TURN = Group.named("S2", columns=["a", "b"]), Group.named("O(2)", columns=["x", "y"])


@pytest.fixture
def table():
    return pd.DataFrame(np.random.default_rng(0).standard_normal((80, 4)), columns=list("abxy"))


def test_training_rows_that_lie_on_a_mirror_do_not_switch_it_off(table):
    level = table.assign(b=table.a.where(table.index < 60, table.b))
    model = Symmetrized(DecisionTreeRegressor(), SWAP * TURN).fit(level, table[["a", "x"]])
    swapped = table.rename(columns={"a": "b", "b": "a"})
    assert np.allclose(pickle.loads(pickle.dumps(model)).predict(swapped), model.predict(table))


def test_weights_reach_the_last_step_of_a_pipeline(table):
    y, weights = np.where(table.index < 40, 1.0, 9), table.index < 40
    model = Symmetrized(make_pipeline(StandardScaler(), Ridge()), SWAP).fit(table, y, weights)
    assert np.allclose(model.predict(table), 1)


@pytest.mark.parametrize("group", [SWAP, TURN, Group.named("C3", columns=["x", "y"])], ids=repr)
def test_columns_that_stay_put_reach_the_model_as_they_came(table, group):
    table, seen = table.assign(kind=pd.Categorical(["p", "q"] * 40), gaps=np.nan), []

    def numbers(frame):
        seen.append(frame.kind.dtype)
        return frame.drop(columns=["kind", "gaps"])

    inner = make_pipeline(FunctionTransformer(numbers), Ridge())
    Symmetrized(inner, group.on(table.columns)).fit(table, table.a).predict(table)
    assert set(seen) == {table.kind.dtype}


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, "str", "category"])
def test_exchanged_words_in_any_container(form):
    words = np.random.default_rng(0).choice(["p", "q", "r"], (60, 7))
    y, mirrored = (words == "p").sum(1), words[:, ::-1]
    if isinstance(form, str):
        gappy = pd.DataFrame(words).mask(np.eye(60, 7, dtype=bool))
        given = [
            each.set_axis(list("abcdefg"), axis=1).astype(form)
            for each in (gappy, gappy.iloc[:, ::-1])
        ]
    else:
        given = form(words), form(mirrored)
    model = Symmetrized(make_pipeline(OneHotEncoder(), Ridge()), Group.named("S7")).fit(given[0], y)
    assert np.allclose(*map(model.predict, given))
    assert np.allclose(model.predict(given[0][:1]), model.predict(given[0])[0])
    with pytest.raises(InputError, match="cannot flip"):
        model.set_params(group=Group(-np.eye(7))).fit(given[0], y)


def test_quantities_are_converted_or_refused(table):
    units = pint.get_application_registry()
    a, b, y = (values * units.m for values in (*table[["a", "b"]].T.values, table.x.values))
    model = Symmetrized(Ridge(), SWAP).fit({"a": a, "b": b}, y)
    other = pd.DataFrame({"note": "ignored", "a": list(a.to("cm")), "b": list(b)})
    assert model.score(other, y.to("km")) == pytest.approx(model.score({"a": a, "b": b}, y))
    with pytest.raises(InputError, match="in meter with one in centimeter"):
        model.fit({"a": a, "b": b.to("cm")}, y)


def test_features_of_an_array_take_the_names_that_are_given():
    features = InvariantFeatures(Group.from_permutations([[(0, 2)]], 3)).fit(np.eye(3))
    assert list(features.get_feature_names_out(list("abc"))) == ["a_sorted0", "a_sorted1", "b"]


def test_a_grid_search_sees_no_image_of_a_test_row():
    """With noise for labels, a leak would let the nearest neighbour score above chance."""
    rng = np.random.default_rng(0)
    model = Symmetrized(KNeighborsRegressor(), Group.named("S3"))
    search = GridSearchCV(model, {"estimator__n_neighbors": [1, 30]})
    search.fit(rng.standard_normal((200, 3)), rng.standard_normal(200))
    assert search.best_params_ == {"estimator__n_neighbors": 30}
    assert search.best_score_ < 0.05


def test_the_images_stay_within_max_rows():
    X = np.random.default_rng(0).standard_normal((50, 3))
    model = Symmetrized(KNeighborsRegressor(), Group.named("I"), max_rows=np.int64(420))
    assert model.fit(X, X[:, 0]).estimator_.n_samples_fit_ == 400


def test_auto_drops_a_symmetry_of_the_rows_that_the_labels_break():
    X = np.random.default_rng(0).gamma(2, size=(2400, 3))
    model = Symmetrized(Ridge()).fit(
        X, X @ [1, 3, -2] + 0.02 * X[:, 0] ** 2 * X[:, 1] + 0.1 * X[:, 2] ** 2
    )
    assert (model.group_.order, model.verdict_.positive) == (1, False)
    assert "so it is not used" in model.verdict_.message


@pytest.mark.parametrize(
    "model",
    [Symmetrized(Ridge()), Symmetrized(LogisticRegression()), InvariantFeatures()],
    ids=repr,
)
def test_estimator_checks(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
