"""``check_map`` mends planted wiring faults, and blames no good map."""

import numpy as np
import pandas as pd
import pytest

from symlift import InputError, check_map, datasets
from symlift._lifting.placement.wiring import Move

LINE = np.arange(32.0)[:, None]


@pytest.fixture(scope="module")
def array():
    return datasets.make_sensor_array(3000, 40, random_state=0)


def test_a_true_map_is_consistent_and_comes_with_its_power(array):
    result = check_map(array.X, array.positions)
    assert (result.status, result.faults) == ("consistent", [])
    np.testing.assert_array_equal(result.order, np.arange(40))
    assert len(result.power) == 5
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


def test_a_change_of_wiring_is_found_with_its_row(array):
    X, order = array.X.copy(), Move("banks", 0, 8, 24).order(40)
    X[1700:] = X[1700:, order]
    result = check_map(X, array.positions)
    assert result.status == "faulty"
    assert abs(result.change_row - 1700) < 30
    np.testing.assert_array_equal([result.order_before, result.order], [np.arange(40), order])


@pytest.mark.parametrize("gap", [3, 12])
def test_shanks_are_checked_whether_or_not_they_hear_each_other(gap, field_at):
    sites = np.argwhere(np.ones((3, 12))) * [gap, 1.0]
    X, order = field_at(sites), Move("reversed", 14, 6).order(36)
    assert check_map(X, sites).status == "consistent"
    np.testing.assert_array_equal(check_map(X[:, order], sites).order, order)


@pytest.mark.parametrize("seed", range(4))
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


@pytest.mark.parametrize("victim", [0, 1, 2, 15])
@pytest.mark.parametrize("kind", ["dead", "noisy", "flipped", "bridged"])
def test_a_bad_channel_is_listed_and_is_no_wiring_fault(kind, victim, field_at):
    X, noise = field_at(LINE), np.random.default_rng(1).standard_normal(3000)
    X[:, victim] = {
        "dead": 0,
        "noisy": X[:, victim] + 2 * noise,
        "flipped": -X[:, victim],
        "bridged": X[:, victim + 1],
    }[kind]
    result = check_map(X, LINE)
    assert result.status != "faulty"
    assert kind in result.bad_channels[victim + (kind == "bridged")]


def test_a_channel_that_dies_partway_is_no_change_of_wiring(field_at):
    X = field_at(LINE)
    X[1500:, 9] = 0.01 * np.random.default_rng(0).standard_normal(1500)
    result = check_map(X, LINE)
    assert (result.status == "faulty", result.change_row) == (False, None)


def test_data_that_could_show_nothing_are_inconclusive(array):
    result = check_map(np.random.default_rng(0).standard_normal((2000, 40)), array.positions)
    assert result.status == "inconclusive"
    assert not any(result.power.values())


def test_power_falls_with_the_quality_of_the_data(field_at):
    X = field_at(LINE, 600)
    noisy = X + 1.5 * np.random.default_rng(1).standard_normal(X.shape)
    good, poor = (check_map(each, LINE).power["swap of neighbours"] for each in (X, noisy))
    assert poor < 0.5 < 0.9 < good


@pytest.mark.parametrize(
    ("positions", "message"), [(LINE, "32"), (np.zeros((40, 2)), "same point")], ids=["few", "one"]
)
def test_positions_that_are_no_map_are_refused(positions, message, array):
    with pytest.raises(InputError, match=message):
        check_map(array.X, positions)
