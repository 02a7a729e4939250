"""``SymmetryLift`` on lattices with holes, blemishes and signals that are not shift invariant."""

import numpy as np
from scipy.spatial.distance import pdist

from symlift import ChannelMap, SymmetryLift, datasets


def field(shape, seed=0, n_samples=4000, **options):
    hidden = datasets.make_gaussian_field(n_samples, shape, random_state=seed, **options)
    return hidden.reshape(n_samples, -1).astype(float)


def lifted(X, *args):
    return SymmetryLift(*args, random_state=0).fit(X)


def assert_placed(model, shape, kept=slice(None), found=slice(None)):
    assert model.verdict_.positive
    truth = np.argwhere(np.ones(shape))[kept]
    np.testing.assert_array_equal(pdist(model.sites_[found]), pdist(truth))


def test_two_independent_lines_are_not_joined():
    verdict = lifted(np.hstack([field((32,), seed, smoothness=0.7) for seed in (0, 1)])).verdict_
    assert not verdict.positive
    assert "2 separate arrays" in verdict.message


def test_a_grid_keeps_its_holes():
    kept = np.sort(np.random.default_rng(0).permutation(64)[12:])
    assert_placed(lifted(field((8, 8))[:, kept]), (8, 8), kept)


def test_the_live_channels_of_a_mostly_broken_grid_are_placed():
    X, dead = field((6, 6)), np.random.default_rng(0).permutation(36)[:15]
    X[:, dead] = 0
    model, live = lifted(X, (6, 6)), np.delete(np.arange(36), dead)
    assert set(model.set_aside_) == set(dead)
    assert_placed(model, (6, 6), live, live)


def test_an_irregular_array_is_referred_to_the_map():
    verdict = lifted(datasets.make_sensor_array(3000, 47, random_state=0).X).verdict_
    assert verdict.status == "none"
    assert "symlift map" in verdict.message


def test_a_noisy_channel_keeps_its_site():
    X = field((40,))
    X[:, 20] += X[:, 20].std() * np.random.default_rng(0).standard_normal(len(X))
    assert_placed(lifted(X), (40,))


def test_a_dead_channel_leaves_a_gap():
    X, live = field((40,)), np.delete(np.arange(40), 12)
    X[:, 12] = 0
    assert_placed(lifted(X, 40), (40,), live, live)


def test_a_change_of_wiring_is_named():
    X = field((32,))
    X[2500:] = np.roll(X[2500:], 16, axis=1)
    verdict = lifted(X).verdict_
    assert not verdict.positive
    assert abs(int(verdict.message.split("near row ")[1].split(",")[0]) - 2500) < 40


def test_a_travelling_wave_does_not_bend_a_line_into_a_ring():
    wave = 2 * np.sin(0.37 * np.arange(4000)[:, None] - 0.61 * np.arange(32))
    model = lifted(field((32,)) + wave)
    assert_placed(model, (32,))
    assert model.periodic_ == (False,)


def test_a_common_reference_hides_no_lattice():
    assert_placed(lifted(field((32,)) + 3 * np.random.default_rng(0).normal(size=(4000, 1))), (32,))


def test_an_outsized_row_is_noted():
    X = field((6, 8))
    X[77] *= 30
    model = lifted(X)
    assert_placed(model, (6, 8))
    assert "77" in model.verdict_.message


def test_a_fill_value_is_noted():
    X = field((6, 8))
    X[np.random.default_rng(0).random(X.shape) < 0.001] = -9999
    model = lifted(X)
    assert_placed(model, (6, 8))
    assert "-9999" in model.verdict_.message


def test_a_short_line_shows_in_few_rows():
    assert_placed(lifted(field((8,), n_samples=300)), (8,))


def test_a_source_that_appears_is_no_change_of_wiring(field_at):
    """One link is lost and another is gained, but no channel takes the place of another."""
    X = field_at(np.arange(20), 6000, reach=3)
    X[3000:, 10:] = field_at(np.arange(10), 3000, reach=3, seed=1)
    X[3000:, [3, 16]] += 2 * np.random.default_rng(2).standard_normal((3000, 1))
    assert "wiring changes" not in ChannelMap().fit(X).verdict_.message
