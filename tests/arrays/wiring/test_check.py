"""``check_map`` mends planted wiring faults, and blames no good map."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, lfilter, sosfilt
from scipy.spatial.distance import pdist

from symlift import InputError, check_map, datasets, plots
from symlift._arrays.wiring.faults import Move

LINE = np.arange(32.0)[:, None]
GRID = np.argwhere(np.ones((4, 6))).astype(float)


@pytest.fixture(scope="module")
def array():
    return datasets.make_sensor_array(3000, 40, random_state=0)


def test_a_true_map_is_consistent_and_comes_with_its_power(array):
    result = check_map(array.X, array.positions)
    assert (result.status, result.faults) == ("consistent", [])
    np.testing.assert_array_equal(result.order, np.arange(40))
    assert len(result.power) == 6
    assert min(result.power.values()) > 0.9
    assert "cannot be seen" in result.blind_spots[0]


@pytest.mark.parametrize(
    "move",
    [
        Move("swap", 11, 1, 1),
        Move("swap", 3, 1, 30),
        Move("reversed", 13, 9),
        Move("banks", 5, 7, 19),
        Move("slip", 17, 10, 1),
        Move("slip", 2, 12, -1),
    ],
    ids=str,
)
def test_one_fault_is_named_and_mended(move, array):
    order = move.order(40)
    result = check_map(array.X[:, order], array.positions)
    assert result.status == "faulty"
    np.testing.assert_array_equal(result.order, order)
    np.testing.assert_array_equal(result.mend(array.positions), array.positions[order])
    (fault,) = result.faults
    assert fault.kind == move.kind
    assert fault.channels == tuple(np.flatnonzero(order != np.arange(40)))
    assert all(fault.evidence[name].value > level for name, level in fault.thresholds.items())


def test_two_faults_are_told_apart_by_name(array):
    order = Move("reversed", 24, 8).order(40)[Move("swap", 2, 1, 9).order(40)]
    result = check_map(pd.DataFrame(array.X[:, order], columns=array.names), array.positions)
    assert sorted(map(str, result.faults)) == [
        "Channels E3 and E12 are swapped.",
        "The 8 channels E25 to E32 are in reverse order.",
    ]


def test_a_wholly_wrong_map_is_placed_afresh(array):
    order = np.random.default_rng(0).permutation(40)
    result = check_map(array.X[:, order], array.positions)
    assert [fault.kind for fault in result.faults] == ["scrambled"]
    np.testing.assert_array_equal(result.order, order)


@pytest.mark.parametrize("gap", [3, 12])
def test_shanks_are_checked_whether_or_not_they_hear_each_other(gap, field_at):
    sites = np.argwhere(np.ones((3, 12))) * [gap, 1.0]
    X, order = field_at(sites), Move("reversed", 14, 6).order(36)
    assert check_map(X, sites).status == "consistent"
    np.testing.assert_array_equal(check_map(X[:, order], sites).order, order)


@pytest.mark.parametrize("seed", range(2))
def test_tetrodes_are_blamed_for_a_stray_wire_and_never_for_their_order(seed, field_at):
    square = np.argwhere(np.ones((2, 2)))
    sites = np.vstack([square + 30 * at for at in np.argwhere(np.ones((2, 3)))])
    X, order = field_at(sites, seed=seed), Move("swap", 2, 1, 11).order(24)
    result = check_map(X, sites)
    assert result.status != "faulty"
    assert any("6 separate arrays" in spot for spot in result.blind_spots)
    assert (2, 13) in [fault.channels for fault in check_map(X[:, order], sites).faults]


def test_a_probe_that_is_wholly_backwards_cannot_be_seen(field_at):
    assert check_map(field_at(LINE)[:, ::-1], LINE).status == "consistent"


@pytest.mark.parametrize("victim", [0, 1, 15])
@pytest.mark.parametrize("kind", ["dead", "noisy", "bridged"])
def test_a_bad_channel_is_listed_and_is_no_wiring_fault(kind, victim, field_at):
    X, noise = field_at(LINE), np.random.default_rng(1).standard_normal(3000)
    X[:, victim] = {
        "dead": 0,
        "noisy": X[:, victim] + 2 * noise,
        "bridged": X[:, victim + 1],
    }[kind]
    result = check_map(X, LINE)
    assert result.status != "faulty"
    assert kind in result.bad_channels[victim]


def test_data_that_could_show_nothing_are_inconclusive(array):
    result = check_map(np.random.default_rng(0).standard_normal((2000, 40)), array.positions)
    assert result.status == "inconclusive"
    assert not any(result.power.values())


def test_power_falls_with_the_quality_of_the_data(field_at):
    X = field_at(LINE, 600)
    noisy = X + 1.5 * np.random.default_rng(1).standard_normal(X.shape)
    good, poor = (check_map(each, LINE).power["swap of neighbours"] for each in (X, noisy))
    assert poor < 0.8 < 0.9 < good


@pytest.mark.parametrize(
    ("positions", "message"), [(LINE, "32"), (np.zeros((40, 2)), "same point")], ids=["few", "one"]
)
def test_positions_that_are_no_map_are_refused(positions, message, array):
    with pytest.raises(InputError, match=message):
        check_map(array.X, positions)


def test_three_leads_that_went_round_are_all_put_back(array):
    order = np.arange(40)
    order[[3, 17, 30]] = 17, 30, 3
    np.testing.assert_array_equal(check_map(array.X[:, order], array.positions).order, order)


def test_a_repair_that_is_unsure_is_reported_and_not_made(field_at):
    angles = np.arange(32) * np.pi / 16
    ring = 5 * np.c_[np.cos(angles), np.sin(angles)]
    order = Move("reversed", 0, 16).order(32)  # reversing the other half gives the mirror image
    result = check_map(field_at(ring)[:, order], ring)
    assert (result.status, [fault.mended for fault in result.faults]) == ("faulty", [False])
    np.testing.assert_array_equal(result.order, np.arange(32))
    assert {0, 15} <= {*result.faults[0].channels}
    assert "left unmoved" in result.message


def test_a_shuffled_grid_is_faulty_but_its_orientation_is_not_guessed(field_at):
    order = np.random.default_rng(0).permutation(24)
    result = check_map(field_at(GRID)[:, order], GRID)
    assert [(fault.kind, fault.mended) for fault in result.faults] == [("scrambled", False)]
    np.testing.assert_array_equal(result.order, np.arange(24))
    np.testing.assert_allclose(pdist(GRID[result.likeliest]), pdist(GRID[order]))


@pytest.mark.parametrize("channels", [[0], [9], [4, 20], list(range(6, 12))], ids=str)
def test_inverted_channels_are_a_fault_and_are_mended(channels, field_at):
    X, signs = field_at(GRID), np.where(np.isin(range(24), channels), -1, 1)
    result = check_map(X * signs, GRID)
    assert (result.status, {fault.kind for fault in result.faults}) == ("faulty", {"inverted"})
    np.testing.assert_array_equal([result.signs, result.order], [signs, np.arange(24)])
    np.testing.assert_array_equal(result.mend(X * signs), X)


def test_a_channel_that_is_both_swapped_and_inverted_is_mended(field_at):
    order, signs = Move("swap", 2, 1, 19).order(24), np.where(np.arange(24) == 2, -1, 1)
    result = check_map(field_at(GRID)[:, order] * signs, GRID)
    np.testing.assert_array_equal([result.order, result.signs], [order, signs])


def test_two_sensors_at_each_site_may_oppose_each_other(field_at):
    signs = np.random.default_rng(0).choice([-1, 1], 48)
    X = (np.repeat(field_at(GRID), 2, axis=1) + field_at(np.arange(48) * 9, seed=1) / 2) * signs
    sites, order = np.repeat(GRID, 2, axis=0), Move("swap", 3, 1, 36).order(48)
    assert check_map(X, sites).status == "consistent"
    assert [fault.channels for fault in check_map(X[:, order], sites).faults] == [(3, 39)]


def test_a_wrong_gain_and_a_delay_are_named_for_what_they_are(field_at):
    X = lfilter([1], [1, -0.5], field_at(GRID), axis=0)
    X[:, 4], X[:, 15] = 10 * X[:, 4], np.roll(X[:, 15], 5)
    result = check_map(X, GRID)
    assert result.status == "consistent"
    assert (list(result.bad_channels), result.bad_channels[15]) == ([4, 15], "delayed by 5 row(s)")
    gain = re.fullmatch("gain (.+) times that of its neighbours", result.bad_channels[4])[1]
    assert float(gain) == pytest.approx(10, rel=0.1)


def test_the_band_that_holds_the_geometry_is_found(field_at):
    band = butter(4, [0.03, 0.06], "bandpass", fs=1, output="sos")
    rng, order = np.random.default_rng(0), Move("swap", 1, 1, 14).order(24)
    rumble = lfilter([1], [1, -0.99], rng.standard_normal((8000, 4)), axis=0)
    X = 6 * sosfilt(band, field_at(GRID, 8000), axis=0) + rng.standard_normal((8000, 24))
    X += sosfilt(butter(6, 0.01, fs=1, output="sos"), rumble, axis=0) @ rng.normal(size=(4, 24))
    result = check_map(X[:, order], GRID)
    np.testing.assert_array_equal(result.order, order)
    assert 0.015 < result.band[0] < result.band[1] < 0.13


def test_the_answer_depends_on_neither_units_nor_the_order_of_the_columns(array):
    rng, wired = np.random.default_rng(0), Move("swap", 3, 1, 30).order(40)
    order, X = rng.permutation(40), array.X[:, wired]
    first = check_map(X, array.positions)
    other = check_map((X * 10 ** rng.uniform(-9, 9, 40))[:, order], array.positions[order] / 25.4)
    np.testing.assert_array_equal(order[other.order], first.order[order])
    np.testing.assert_allclose(other.fit_after, first.fit_after[order], atol=0.01)


def test_the_power_that_is_claimed_is_what_planted_faults_show(field_at):
    X = field_at(LINE[:16], 500) + 1.1 * np.random.default_rng(1).standard_normal((500, 16))
    claimed = check_map(X, LINE[:16]).power["swap of neighbours"]
    orders = [Move("swap", k, 1, 1).order(16) for k in range(15)]
    shown = np.mean([check_map(X[:, order], LINE[:16]).status == "faulty" for order in orders])
    assert 0.2 < claimed < 0.9
    assert shown == pytest.approx(claimed, abs=0.15)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("d", [6, 8, 12])
def test_a_few_channels_without_geometry_are_never_judged(d, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((2000, 1 + seed)) @ rng.standard_normal((1 + seed, d))
    assert check_map(X + rng.standard_normal(X.shape), GRID[:d]).status == "inconclusive"


@pytest.mark.parametrize(
    ("kind", "advice"),
    [("noise", "share no signal"), ("short", "Record for longer"), ("common", "Remove the ref")],
)
def test_an_inconclusive_check_says_what_to_do(kind, advice, field_at):
    noise = np.random.default_rng(1).standard_normal((3000, 25))
    X = {
        "noise": noise[:, 1:],
        "short": field_at(GRID, 400) + 1.3 * noise[:400, 1:],
        "common": noise[:, 1:] + 9 * noise[:, :1],
    }[kind]
    result = check_map(X, GRID)
    assert (result.status, advice in result.message) == ("inconclusive", True)


def test_a_channel_without_a_position_is_left_out_and_unmoved(field_at):
    sites, order = GRID.copy(), Move("swap", 2, 1, 19).order(24)
    sites[9] = np.nan
    with pytest.warns(UserWarning, match="no position, and are left out: 9"):
        result = check_map(field_at(GRID)[:, order], sites)
    np.testing.assert_array_equal(result.order, order)
    assert result.bad_channels == {9: "no position"}
    for draw in (plots.faults, plots.similarity, plots.channel_fit, plots.timeline, plots.traces):
        assert draw(result).axes


def test_a_mistyped_coordinate_is_not_passed(field_at):
    sites = GRID.copy()
    sites[0] = 3.5, 5.5
    result = check_map(field_at(GRID), sites)
    assert result.status != "consistent"
    np.testing.assert_array_equal(result.order, np.arange(24))


def test_channels_that_are_uncorrelated_but_loud_together_are_checked(field_at):
    X = np.exp(field_at(GRID) / 2) * np.random.default_rng(1).choice([-1, 1], (3000, 24))
    order = Move("swap", 2, 1, 19).order(24)
    np.testing.assert_array_equal(check_map(X[:, order], GRID).order, order)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sites", [LINE[:2], LINE[:4], LINE[[0] * 8 + [1] * 8]], ids=len)
def test_too_few_sites_are_inconclusive(sites, field_at):
    result = check_map(field_at(LINE[: len(sites)], 500), sites)
    assert (result.status, "So few sites" in result.message) == ("inconclusive", True)


@pytest.mark.parametrize("pair", [(0, 2), (0, 3), (3, 7)], ids=str)
def test_a_fault_among_eight_is_not_hidden_by_an_octave_that_suits_the_wrong_map(pair, field_at):
    angles, order = np.arange(8) * np.pi / 4, Move("swap", pair[0], 1, pair[1] - pair[0]).order(8)
    ring, split = np.c_[np.cos(angles), np.sin(angles)], butter(8, 0.25, fs=1, output="sos")
    decoy = field_at(ring, seed=1)[:, np.argsort(order)] + field_at(9 * LINE[:8], seed=2) * 2
    X = sosfilt(split, field_at(ring), axis=0)
    X += sosfilt(butter(8, 0.3, "highpass", fs=1, output="sos"), decoy, axis=0)
    np.testing.assert_array_equal(check_map(X[:, order], ring).order, order)
