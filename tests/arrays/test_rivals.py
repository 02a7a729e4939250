"""A map's doubt covers every answer that fits as well, and follows from the values alone."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import symlift
from symlift import ChannelMap


@pytest.fixture(scope="module")
def cap(field_at):
    """Sites that are symmetric left to right and nearly so front to back, and an uneven signal."""
    sites = np.argwhere(np.ones((5, 6))) - [2, 2.5]
    sites = sites[np.abs(sites).sum(axis=1) < 4.5] * [1, 1.0]
    sites[:, 0] *= 1 + 0.03 * sites[:, 1]
    stretched = sites + 0.3 * np.sin(1.3 * sites[:, ::-1] + 1)
    return field_at(stretched), sites


@pytest.mark.parametrize("given", [False, True], ids=["free", "on sites"])
def test_neither_the_order_of_columns_and_sites_nor_units_change_the_answer(cap, given):
    X, sites = cap
    X = np.c_[X[:, 1:], np.zeros(len(X))]
    rng = np.random.default_rng(0)
    order, gains = rng.permutation(len(sites)), 2.0 ** rng.integers(-9, 9, len(sites))
    first = ChannelMap(sites if given else None).fit(X)
    second = ChannelMap(rng.permutation(sites) if given else None).fit(X[:, order] * gains)
    assert first.verdict_.message == second.verdict_.message
    np.testing.assert_allclose(second.positions_, first.positions_[order], atol=1e-3)
    np.testing.assert_array_equal(second.doubtful_, first.doubtful_[order])
    assert second.doubts_[order.argmax()] == "constant"


def test_a_near_symmetry_is_named_and_saved(cap, tmp_path):
    X, sites = cap
    ChannelMap(sites).fit(X).save(tmp_path / "map.npz")
    model = symlift.load(tmp_path / "map.npz")
    assert {"mirrored along x", "mirrored along y"} <= model.alternatives_.keys()
    assert "mirrored along y" in model.verdict_.message
    answers = [model.sites_, *model.alternatives_.values()]
    assert any(np.array_equal(each, np.arange(len(sites))) for each in answers)


@pytest.mark.parametrize("mirror", [1, -1])
def test_known_channels_settle_a_near_symmetry(cap, mirror):
    X, sites = cap
    stated = np.linalg.norm(sites[:, None] * [1, mirror] - sites, axis=2).argmin(axis=1)
    model = ChannelMap(sites, known={0: sites[stated[0]], 7: sites[stated[7]]}).fit(X)
    np.testing.assert_array_equal(model.sites_, stated)
    assert not model.alternatives_
    assert "fix the orientation" in model.verdict_.message


def test_a_known_channel_on_the_midline_leaves_the_mirror_open(cap):
    X, sites = cap
    front = int(np.argmax(sites[:, 1] - np.abs(sites[:, 0])))
    assert list(ChannelMap(sites, known={front: sites[front]}).fit(X).alternatives_) == [
        "mirrored along x"
    ]


def test_a_piece_of_a_line_that_fits_either_way_round_is_doubtful(field_at):
    """The last 8 channels lie on a branch whose two ends are equally far from the rest."""
    angles = np.linspace(-2.3, 2.3, 8)
    loop = np.c_[24.3 + 1.5 * np.cos(angles), 1.5 * np.sin(angles)]
    X = field_at(np.r_[np.c_[np.arange(23.0), np.zeros(23)], loop])
    model = ChannelMap(np.arange(31.0)[:, None]).fit(X)
    assert model.verdict_.positive
    assert model.doubtful_[[23, 24, 29, 30]].all()
    assert not model.doubtful_[:20].any()


def test_a_common_reference_does_not_hide_channels_of_low_gain(field_at):
    rng, line = np.random.default_rng(0), np.arange(40.0)[:, None]
    gains = np.where(abs(line[:, 0] - 20) < 8, 0.1, 1)
    X = field_at(line, reach=4) * gains + 2 * rng.standard_normal((3000, 1))
    model = ChannelMap(line).fit(X)
    assert np.all(np.abs(np.diff(model.sites_)) == 1)
    assert not model.doubtful_.any()


@pytest.mark.parametrize("victim", [9, 22])
def test_a_drowned_channel_on_a_smooth_line_displaces_no_other_unmarked(victim):
    rng, line = np.random.default_rng(victim), np.arange(32.0)[:, None]
    X = gaussian_filter1d(rng.standard_normal((4000, 48)), 2, axis=1)[:, 8:40]
    X += 0.01 * rng.standard_normal(X.shape)
    X[:, victim] += 3 * X.std() * rng.standard_normal(4000)
    model = ChannelMap(line, known={0: [0], 31: [31]}).fit(X)
    assert model.doubtful_[victim]
    assert model.doubtful_.sum() <= 4
    assert np.all((model.sites_ == np.arange(32)) | model.doubtful_)
