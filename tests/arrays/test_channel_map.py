"""``ChannelMap`` finds planted layouts in raw recordings, and claims none that is not there."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm, orthogonal_procrustes
from scipy.signal import lfilter
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation
from sklearn.datasets import load_breast_cancer
from sklearn.utils import estimator_checks

import symlift
from symlift import ChannelMap, InputError, NoSymmetryWarning, datasets


def grid(*shape):
    return np.argwhere(np.ones(shape)).astype(float)


def ring(count):
    angles = 2 * np.pi * np.arange(count) / count
    return np.c_[np.cos(angles), np.sin(angles)]


def sphere(count):
    height, angle = 1 - (2 * np.arange(count) + 1) / count, 2.39996 * np.arange(count)
    return np.c_[np.sqrt(1 - height**2)[:, None] * np.c_[np.cos(angle), np.sin(angle)], height]


def shuffled(points):
    return np.random.default_rng(1).permutation(points)


def mapped(X, *args, **options):
    return ChannelMap(*args, random_state=0, **options).fit(X)


def misses(found, truth):
    """Each channel's distance from its place, after the best shift, scale, turn and mirror."""
    found, truth = found - found.mean(axis=0), truth - truth.mean(axis=0)
    turn, size = orthogonal_procrustes(found, truth)
    return np.linalg.norm(found @ turn * size / np.sum(found**2) - truth, axis=1)


@pytest.fixture(scope="module")
def array():
    X, positions, names = datasets.make_sensor_array(3000, 32, random_state=0)
    order = np.random.default_rng(0).permutation(32)
    return pd.DataFrame(X[:, order], columns=np.take(names, order)), positions[order]


@pytest.fixture(scope="module")
def sheet(array):
    return mapped(array[0].to_numpy())


@pytest.fixture(scope="module")
def globe(field_at):
    points = shuffled(sphere(60))
    return mapped(field_at(points, reach=0.8), known=dict(enumerate(points[:4]))), points


@pytest.mark.parametrize(
    ("geometry", "points"),
    [("line", grid(20)), ("ring", 3 * ring(18)), ("plane", grid(5, 7)), ("volume", grid(4, 4, 4))],
)
def test_the_geometry_and_the_places_are_found_untold(geometry, points, field_at):
    points = shuffled(points)
    model = mapped(field_at(points))
    assert (model.geometry_, model.verdict_.status) == (geometry, "found")
    assert misses(model.positions_, points).max() < 0.5
    for name, level in model.verdict_.thresholds.items():
        assert (model.verdict_.evidence[name].value > level) != (name == "asymmetry")


@pytest.mark.parametrize("seed", range(2))
def test_no_channel_drifts_off_the_rim_of_a_free_map(seed):
    X, positions, _ = datasets.make_sensor_array(4000, 48, random_state=seed)
    assert misses(mapped(X).positions_, positions).max() < 1.5


def test_channels_go_to_their_known_sites_and_transform_orders_them(array):
    X, truth = array
    sites = shuffled(np.r_[truth, [[9, 9]]])
    model = mapped(X, sites)
    np.testing.assert_array_equal(model.positions_, truth)
    assert model.verdict_.positive
    ordered = model.transform(X[X.columns[::-1]])
    np.testing.assert_array_equal(ordered[:, model.sites_], X)
    assert not ordered[:, sites[:, 0] == 9].any()


def test_a_staggered_probe_keeps_its_sides(field_at):
    sites = np.c_[np.tile([43.0, 11, 59, 27], 8), np.arange(32) // 2 * 20]
    truth = shuffled(sites)
    assert misses(mapped(field_at(truth, reach=60), sites).positions_, truth).max() < 1e-6


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("mirror", [1, -1])
def test_known_channels_settle_the_mirror_image(given, mirror, field_at):
    truth = shuffled(grid(4, 6) - [1.5, 2.5])
    X, stated = field_at(truth), truth * [1, mirror]
    corners = np.flatnonzero(np.abs(truth).sum(axis=1) == 4)[:3]
    model = mapped(X, truth if given else None, known={int(c): stated[c] for c in corners})
    np.testing.assert_allclose(model.positions_, stated, atol=0.5)
    assert "fix the orientation" in model.verdict_.message


def test_separate_arrays_on_one_reference_are_told_apart(field_at):
    X = np.hstack([field_at(grid(12), seed=seed) for seed in range(3)])
    order = shuffled(np.arange(36))
    model = mapped((X + np.random.default_rng(9).standard_normal((3000, 1)))[:, order])
    probe, depth = np.divmod(order, 12)
    np.testing.assert_array_equal(model.groups_[:, None] == model.groups_, probe[:, None] == probe)
    assert "3 separate arrays" in model.verdict_.message
    for k in range(3):
        assert misses(model.positions_[probe == k], depth[probe == k, None]).max() < 0.7


def test_the_bands_of_a_site_share_a_place_and_become_image_planes(field_at):
    shared, order = field_at(grid(4, 5)), shuffled(np.arange(60))
    X = np.hstack([shared + 0.4 * field_at(grid(4, 5), seed=seed) for seed in (1, 2, 3)])
    model = mapped(X[:, order], channels_per_site=3)
    by_band = model.positions_[np.argsort(order)].reshape(3, 20, 2)
    assert (by_band == by_band[0]).all()
    assert misses(by_band[0], grid(4, 5)).max() < 0.5
    assert model.shape_ == (3, 4, 5)


def test_spike_counts_of_direction_cells_form_a_ring():
    rng, preferred = np.random.default_rng(0), shuffled(ring(20))
    heading = np.cumsum(rng.normal(0, 0.3, 8000))
    tuning = np.exp(3 * (np.c_[np.cos(heading), np.sin(heading)] @ preferred.T - 1))
    model = mapped(rng.poisson(rng.lognormal(0.5, 0.5, 20) * tuning + 0.05))
    assert (model.geometry_, model.verdict_.positive) == ("ring", True)
    assert misses(model.positions_, preferred).max() < 0.15


def test_the_generators_on_a_sphere_obey_so3(globe):
    model, points = globe
    assert model.geometry_ == "sphere"
    np.testing.assert_allclose(model.positions_, points, atol=0.15)
    a, b, c = model.generators_
    for first, second, third in [(a, b, c), (b, c, a), (c, a, b)]:
        np.testing.assert_allclose(first @ second - second @ first, third, atol=1e-9)
    assert np.linalg.norm(c) > 1


def test_act_turns_a_signal_on_a_sphere_and_is_the_exponential_of_the_generators(globe):
    model, t = globe[0], np.array([0.3, -1.1, 0.6])

    def signal(points):
        return (points[:, 0] * points[:, 1] + points[:, 2])[None]

    expected = signal(Rotation.from_rotvec(t).inv().apply(model.positions_))
    np.testing.assert_allclose(model.act(signal(model.positions_), t), expected, atol=1e-9)
    turn = expm(np.tensordot(t, model.generators_, 1))
    np.testing.assert_allclose(model.act(np.eye(60), t), turn.T, atol=1e-9)


def test_a_turn_of_a_ring_shifts_its_image(field_at):
    model = mapped(field_at(3 * shuffled(ring(16))))
    wave = np.cos(2 * np.arctan2(*model.positions_.T) + 1)[None]
    turned = model.transform(model.act(wave, 2 * np.pi * 3 / 16))
    np.testing.assert_allclose(turned, np.roll(model.transform(wave), 3), atol=0.2)


def spoiled(kind, X):
    rng, X, rows = np.random.default_rng(0), X.copy(), np.arange(len(X))[:, None]
    match kind:
        case "reference":
            X += 3 * rng.standard_normal((len(X), 1))
        case "average reference":
            X -= X.mean(axis=1, keepdims=True)
        case "hum":
            X += np.sin(0.7 * rows) * rng.lognormal(0.5, 0.7, X.shape[1])
        case "drift":
            X += 20 * np.sin(rows / len(X) * rng.uniform(1, 3, X.shape[1])) + 1e4
        case "artefact":
            X[[50, 700]] = 500 * rng.standard_normal((2, X.shape[1]))
        case "missing":
            X[rng.random(X.shape) < 0.05] = np.nan
        case "fill value":
            X[rng.random(X.shape) < 0.002] = -9999
        case "repeated rows":
            X = np.repeat(X, 3, axis=0)
    return X


@pytest.mark.parametrize(
    ("first", "second", "note"),
    [
        ("reference", "missing", ""),
        ("average reference", "artefact", "50, 700"),
        ("drift", "hum", "hum"),
        ("repeated rows", "fill value", "-9999"),
    ],
)
def test_a_raw_recording_needs_no_cleaning(first, second, note, field_at):
    truth = shuffled(grid(4, 6))
    model = mapped(spoiled(second, spoiled(first, field_at(truth))), truth)
    np.testing.assert_allclose(pdist(model.positions_), pdist(truth))
    assert model.verdict_.positive
    assert note in model.verdict_.message


def test_dead_copied_flipped_and_noisy_channels_are_named(array):
    X, truth = array[0].copy(), array[1]
    flipped, noisy = X.columns[:2]
    X[flipped] *= -1
    X[noisy] += 2 * X[noisy].std() * np.random.default_rng(0).standard_normal(len(X))
    model = mapped(X.assign(dead=1.0, copy=2 * X.iloc[:, 5]), truth)
    assert {"dead", "copy", noisy} <= set(model.doubts_)
    assert X.columns[5] in model.doubts_["copy"]
    assert np.flatnonzero(model.polarity_ < 0).tolist() == [0]
    assert np.isnan(model.positions_[32:]).all()
    np.testing.assert_array_equal(model.positions_[:32], truth)


def test_a_slow_wave_across_the_array_flips_no_channel(field_at):
    rng, truth = np.random.default_rng(0), grid(4, 8)
    waves = lfilter([0.3], [1, -0.97], rng.standard_normal((6000, 8)), axis=0)
    loadings = rng.standard_normal((8, 16))
    X = lfilter([1], [1, -0.5], field_at(truth, 6000), axis=0) + waves @ np.c_[loadings, -loadings]
    assert (mapped(X).polarity_ == 1).all()


def test_two_halves_with_no_link_between_them_are_not_trusted_to_line_up(field_at):
    truth = grid(6, 6)
    X = np.hstack([field_at(truth[:18], seed=seed) for seed in (0, 1)])
    model = mapped(X, truth)
    assert not model.verdict_.positive
    assert "2 separate arrays" in model.verdict_.message


@pytest.mark.parametrize("seed", range(3))
def test_a_distant_strip_is_in_doubt_since_it_could_lie_either_way_round(seed, field_at):
    truth = np.r_[grid(4, 6), grid(1, 8) + np.array([50, 0])]
    model = mapped(field_at(truth, seed=seed), shuffled(truth))
    assert model.verdict_.status == "approximate"
    np.testing.assert_array_equal(model.doubtful_, np.arange(32) >= 24)
    assert "separate array" in model.doubts_[24]


def test_shanks_that_hear_each_other_faintly_are_one_array(field_at):
    truth = shuffled(grid(3, 14) * [5, 1])
    model = mapped(field_at(truth, 8000, reach=2.5), shuffled(truth))
    np.testing.assert_allclose(cdist(*[model.positions_] * 2), cdist(truth, truth))
    assert model.verdict_.positive
    assert not model.groups_.any()


def test_known_sites_on_a_bent_line_need_close_no_loops(field_at):
    steps = np.arange(24.0)
    truth = shuffled(np.c_[np.minimum(steps, 9), np.maximum(steps - 9, 0)])
    model = mapped(field_at(truth), shuffled(truth))
    np.testing.assert_array_equal(model.positions_, truth)
    assert model.verdict_.positive


def test_known_channels_put_each_shank_of_a_probe_in_its_place(field_at):
    truth = shuffled(grid(3, 10) * [8, 1])
    known = {int(c): truth[c] for c in np.flatnonzero(np.isin(truth[:, 1], (1, 7)))}
    model = mapped(field_at(truth, reach=1.5), shuffled(truth), known=known)
    np.testing.assert_array_equal(model.positions_, truth)
    assert model.verdict_.positive


def tree(rng):
    X = rng.standard_normal((3000, 30))
    for child in range(1, 30):
        X[:, child] = 0.75 * X[:, rng.integers(child)] + 0.66 * X[:, child]
    return X


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.standard_normal((2000, 20)),
        lambda rng: rng.standard_normal((2000, 20)).cumsum(axis=0),
        lambda rng: rng.dirichlet(np.ones(7), 2000),
        lambda rng: rng.standard_normal((2000, 5)) @ rng.random((5, 24)) + rng.random((2000, 24)),
        lambda rng: np.repeat(rng.standard_normal((40, 24)), 50, axis=0),
        lambda rng: rng.permutation(load_breast_cancer().data),
        tree,
    ],
    ids=["noise", "walks", "shares", "factors", "repeated rows", "table", "tree"],
)
def test_data_with_no_domain_get_no_map(draw):
    X = draw(np.random.default_rng(0))
    model = mapped(X)
    assert not model.verdict_.positive
    assert model.doubtful_.all()
    with pytest.warns(NoSymmetryWarning):
        model.transform(X)


@pytest.mark.parametrize("shape", [(6, 6), (3, 12)])
def test_wrong_sites_are_not_taken_on_trust(shape, field_at):
    verdict = mapped(field_at(grid(*shape)), grid(36)).verdict_
    assert verdict.status == "none"
    assert "of their own" in verdict.message or "surrogates" in verdict.message


def test_held_out_rows_judge_the_map_and_do_not_move_it(field_at):
    X, truth = field_at(grid(4, 6), 3200), grid(4, 6)
    other = X.copy()
    held_out = np.arange(3200) // 100 % 4 == 2
    other[held_out] = X[held_out][:, shuffled(np.arange(24))]
    first, second = mapped(X, truth), mapped(other, truth)
    np.testing.assert_array_equal(first.positions_, second.positions_)
    assert (first.verdict_.positive, second.verdict_.positive) == (True, False)


def test_a_dask_array_gives_the_map_of_one_in_memory(array, sheet):
    X = array[0].to_numpy()
    model, lazy = sheet, da.from_array(X, (700, 10))
    np.testing.assert_allclose(mapped(lazy).positions_, model.positions_, atol=0.01)
    np.testing.assert_allclose(model.transform(lazy).compute(), model.transform(X), atol=1e-5)


def test_an_image_passes_through_the_channels_and_bridges_a_missing_value(sheet):
    model = sheet
    ramp = model.positions_[:, 1][None].copy()
    image = model.transform(ramp).reshape(model.shape_)
    middle = image[len(image) // 2]
    assert (np.diff(middle[middle != 0]) > 0).all()
    ramp[0, cdist(model.positions_, model.positions_).sum(axis=1).argmin()] = np.nan
    np.testing.assert_allclose(model.transform(ramp).reshape(model.shape_), image, atol=1)


@pytest.mark.parametrize("given", [False, True])
def test_a_reloaded_map_is_the_same(given, array, tmp_path):
    X, truth = array[0].assign(dead=0.0), array[1]
    model = mapped(X, truth if given else None, known={X.columns[0]: truth[0]})
    model.save(tmp_path / "map.npz")
    again = symlift.load(tmp_path / "map.npz")
    np.testing.assert_array_equal(again.transform(X), model.transform(X))
    np.testing.assert_array_equal(again.positions_, model.positions_)
    assert (again.doubts_, again.verdict_.message) == (model.doubts_, model.verdict_.message)
    assert again.verdict_.thresholds == model.verdict_.thresholds
    np.testing.assert_array_equal(again.fit(X).positions_, model.positions_)


@pytest.mark.parametrize(
    ("part", "options", "message"),
    [
        (np.s_[:6], {}, "Too few samples"),
        (np.s_[:, :1], {}, "1 feature"),
        (np.s_[:], {"positions": grid(5, 5)}, "25 positions are too few for 32"),
        (np.s_[:], {"positions": np.ones((32, 2, 2))}, "positions"),
        (np.s_[:], {"positions": np.r_[grid(31), [[3]]]}, "same point"),
        (np.s_[:], {"positions": np.r_[grid(31), [[np.nan]]]}, "Row 31"),
        (np.s_[:], {"geometry": "torus"}, "geometry must be"),
        (np.s_[:], {"channels_per_site": 0}, "channels_per_site"),
        (np.s_[:], {"known": {"Cz": (0, 0)}}, "no channel's name"),
        (np.s_[:], {"positions": grid(32), "known": {0: 99}}, "not one of the positions"),
    ],
)
def test_unusable_input_gets_one_clear_error(part, options, message, array):
    with pytest.raises(InputError, match=message):
        ChannelMap(**options).fit(array[0].to_numpy()[part])


def test_a_plane_has_no_rotations(array, sheet):
    model = sheet
    assert not hasattr(model, "generators_")
    with pytest.raises(InputError, match="this map is a plane"):
        model.act(array[0].to_numpy(), 1)


@pytest.mark.filterwarnings("ignore::symlift.NoSymmetryWarning")
@estimator_checks.parametrize_with_checks([ChannelMap(random_state=0)])
def test_estimator_checks(estimator, check):
    check(estimator)
