"""Lifts onto a finite group, and the group of every lift."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import ortho_group

from symlift import Group, InputError, SymmetryLift, datasets, load


@pytest.fixture(scope="module")
def hidden():
    """Sparse bumps on the eight symmetries of a square."""
    rng, elements = np.random.default_rng(0), Group.named("D4").elements()
    table = np.einsum("aij,bjk,cik->abc", elements, elements, elements).argmax(2)
    links = sum(w * np.eye(8)[table[:, k]] for k, w in ((1, 0.15), (3, 0.3), (6, 0.05)))
    sources = rng.exponential(size=(20_000, 8)) * (rng.random((20_000, 8)) < 0.15)
    return rng.normal(sources @ expm(links + links.T), 0.02)


@pytest.mark.parametrize("mixing", ["permutation", "orthogonal"])
def test_the_signal_and_its_group_are_recovered(hidden, mixing, tmp_path):
    rng = np.random.default_rng(1)
    shuffle = rng.permutation(np.eye(8)) * np.r_[-1, np.ones(7)]
    X = hidden @ (shuffle if mixing == "permutation" else ortho_group.rvs(8, random_state=rng))
    lift = SymmetryLift(domain="group").fit(X)
    assert (lift.verdict_.status, lift.mixing_, lift.group_.order) == ("found", mixing, 8)
    assert (abs(np.corrcoef(lift.transform(X).T, hidden.T)[:8, 8:]).max(0) > 0.99).all()
    rows = X[:5]
    assert np.allclose(lift.act(rows, 3), rows @ lift.group_.elements()[3].T)
    assert np.allclose(lift.transform(lift.act(rows, 3))[:, 0], lift.transform(rows)[:, 3])
    lift.save(tmp_path / "lift.npz")
    assert load(tmp_path / "lift.npz").group_ == lift.group_


def test_independent_features_fit_every_group():
    lift = SymmetryLift(domain="group").fit(np.random.default_rng(0).exponential(size=(3000, 6)))
    assert (lift.verdict_.status, lift.group_.order) == ("unidentifiable", 1)


def test_features_that_differ_lie_on_no_group():
    X = np.random.default_rng(0).gamma([1, 2, 4, 8], size=(3000, 4))
    assert SymmetryLift(domain="group").fit(X).verdict_.status == "none"
    with pytest.raises(InputError, match="any other matrix"):
        SymmetryLift(domain="group", mixing="linear").fit(X)


def test_a_lattice_has_the_group_of_its_shifts():
    X = datasets.mix(datasets.make_bumps(2000, 12, random_state=0), "shuffle", random_state=0).X
    lift = SymmetryLift().fit(X)
    assert (lift.group_.name, lift.group_.order) == ("C12", 12)
    assert np.allclose(X @ lift.group_.generators[0].T, lift.act(X, 1))
