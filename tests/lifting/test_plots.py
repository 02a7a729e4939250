"""The figures of a lift show what the model holds."""

import io
import tracemalloc

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from symlift import InputError, SymmetryLift, Verdict, plots
from symlift._core.verdict import Measure
from symlift._domains.lattice import Lattice
from symlift._lifting.lifts import LinearLift, PermutationLift
from symlift._report.lifts.report import lifting_report


def planted(shape, status="found", dense=False):
    """A model with a known lift: site 0 is empty, and the last feature is set aside."""
    rng, lattice = np.random.default_rng(0), Lattice.open(shape)
    d = lattice.n_sites
    evidence = {"locality": Measure(0.8, 0.01), "asymmetry": Measure(1, np.inf)}
    common = {
        "lattice": lattice,
        "verdict": Verdict(status, "A sentence.", evidence, 100),
        "profile": rng.random((len(shape), max(shape) - 1)),
        "runner_up": None,
        "aside": {d - 1: ("noise", None)},
    }
    if dense:
        matrix = rng.standard_normal((d, d))
        lift = LinearLift(mixing="linear", matrix=matrix, patterns=np.linalg.inv(matrix), **common)
    else:
        sites = np.append(1 + rng.permutation(d - 1), -1)
        gains = np.r_[-1.0, np.ones(d - 1)]
        lift = PermutationLift(sites=sites, gains=gains, stability=gains**2, **common)
    model = SymmetryLift()
    model.n_features_in_ = d
    return model._adopt(lift), rng.standard_normal((5, d))


@pytest.mark.parametrize("shape", [(23,), (4, 5), (2, 3, 4)])
def test_the_layout_names_each_placed_feature_once(shape):
    model, X = planted(shape)
    figure = plots.layout(model, [f"${j}$" for j in range(X.shape[1])])
    figure.savefig(io.BytesIO(), dpi=30)
    texts = [text.get_text() for axes in figure.axes for text in axes.texts]
    assert sorted(texts) == sorted(["·", "−$0$", *(f"${j}$" for j in range(1, X.shape[1] - 1))])


def test_a_name_stands_at_its_features_site():
    model, _ = planted((4, 5))
    places = {text.get_text(): text.get_position() for text in plots.layout(model).axes[0].texts}
    assert all(places[str(j)][::-1] == tuple(model.sites_[j]) for j in range(1, 19))


def test_samples_show_a_row_and_its_lift():
    model, X = planted((4, 5))
    before, after = (axes.images[0].get_array() for axes in plots.samples(model, X[:1]).axes)
    np.testing.assert_array_equal(before.ravel(), X[0])
    np.testing.assert_array_equal(after.filled(0).ravel(), model.transform(X)[0])
    assert np.flatnonzero(after.mask).tolist() == [0]


def test_the_dots_are_the_entries_of_the_generators():
    model, _ = planted((2, 3, 4))
    for axes, generator in zip(plots.generators(model).axes, model.generators_, strict=True):
        dots = {(row, column) for column, row in axes.lines[0].get_xydata()}
        assert dots == set(map(tuple, np.argwhere(generator)))


@pytest.mark.parametrize(("shape", "dense"), [((7,), True), ((2, 3, 4), False)])
def test_every_figure_carries_a_negative_verdict(shape, dense):
    model, X = planted(shape, "none", dense)
    figures = [plots.layout, plots.generators, plots.resolution_filter, plots.evidence]
    for figure in [plots.samples(model, X), *(draw(model) for draw in figures)]:
        assert figure.get_suptitle().startswith("Verdict: none")
    assert not plots.evidence(planted(shape)[0]).get_suptitle()


def test_the_largest_lattice_is_reported_without_a_square_matrix():
    model, X = planted((128, 128))
    tracemalloc.start()
    try:
        page = lifting_report(model, X, [f"p{j}" for j in range(128**2)], "photos.npy")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 128**4 / 2
    assert len(page) < 3e6
    with pytest.raises(InputError, match="up to 4096 sites"):
        _ = model.lie_algebra_


def test_mistakes_are_named():
    model, _ = planted((4, 5))
    with pytest.raises(InputError, match="20 features; got 2"):
        plots.layout(model, ["a", "b"])
    with pytest.raises(InputError, match="no training history"):
        plots.loss_curves(model)
    with pytest.raises(NotFittedError):
        plots.generators(SymmetryLift())
