"""Faults of a whole map are named as one fault."""

from functools import reduce

import numpy as np
import pytest

from symlift import check_map, datasets
from symlift._arrays.wiring.faults import Move, Wiring
from symlift._arrays.wiring.whole_map_faults import ECG_LEADS, named, reported_faults

COLUMNS = np.arange(48)
SNAKE = np.where(COLUMNS // 8 % 2, COLUMNS // 8 * 8 + 7 - COLUMNS % 8, COLUMNS)
NAMES = [f"E{j + 1}" for j in COLUMNS]
REPORTED = {
    "snake": SNAKE,
    "counts from 1": np.roll(COLUMNS, -1),
    "two boxes": np.roll(COLUMNS, 24),
    "in the order 3, 1, 4, 2": COLUMNS.reshape(4, 12)[[2, 0, 3, 1]].ravel(),
    "counted by columns": COLUMNS.reshape(6, 8).T.ravel(),
    "sorted by name": np.argsort(NAMES),
}


def total(account, d):
    return reduce(Wiring.then, (each.wiring(d) for each in account), Wiring.identity(d))


@pytest.mark.parametrize("words", REPORTED)
def test_a_reported_fault_is_named_alone_and_beside_a_swap(words):
    wiring, swap = Wiring.of(REPORTED[words]), Move("swap", 5, 1, 30)
    (fault,) = named(wiring, NAMES)
    assert words in str(fault)
    first, second = named(wiring.then(swap.wiring(48)), NAMES)
    assert (str(first), second) == (str(fault), swap)


@pytest.mark.parametrize("words", REPORTED)
def test_check_map_names_a_reported_fault(words):
    X, positions, _ = datasets.make_sensor_array(3000, 48, random_state=0)
    result = check_map(X[:, REPORTED[words]], positions)
    assert result.order.tolist() == REPORTED[words].tolist()
    assert [words in fault.sentence for fault in result.faults] == [True]


def test_a_probe_declared_in_the_wrong_shape():
    declared, real = (np.arange(384).reshape(-1, n).T.ravel() for n in (2, 4))
    (fault,) = named(Wiring.of(declared[np.argsort(real)]))
    assert "2 × 192 and 4 × 96" in str(fault)


def test_a_cap_back_to_front():
    names = ["F3", "F4", "C3", "C4", "P3", "P4"]
    positions = np.array([[x, y] for y in (1.0, 0, -1) for x in (-1, 1)])
    (fault,) = named(Wiring.of(np.array([4, 5, 2, 3, 0, 1])), names, positions)
    assert str(fault).startswith("The cap is back to front.")


def test_limb_faults_are_what_exchanged_electrodes_record():
    def leads(ra, la, ll):
        return np.array(
            [la - ra, ll - ra, ll - la, *(1.5 * np.array([ra, la, ll]) - (ra + la + ll) / 2)]
        )

    faults = [each.change for each in reported_faults(12, ECG_LEADS) if each.kind == "limbs"]
    recorded = {tuple((leads(1, 10, 100)[w.order[:6]] * w.signs[:6]).tolist()) for w in faults}
    worn = [(10, 1, 100), (100, 10, 1), (1, 100, 10), (10, 100, 1), (100, 1, 10)]
    assert recorded == {tuple(leads(*each).tolist()) for each in worn}


def test_every_account_adds_up_to_its_wiring():
    rng = np.random.default_rng(0)
    for _ in range(100):
        order = np.arange(16)
        for _ in range(rng.integers(1, 4)):
            start, stop = np.sort(rng.choice(17, 2, replace=False))
            run = order[start:stop].copy()
            order[start:stop] = [run[::-1], np.roll(run, rng.integers(-2, 3))][rng.integers(2)]
        wiring = Wiring(order, np.where(rng.random(16) < 0.05, -1, 1))
        assert not len(total(named(wiring), 16).differs(wiring))


def test_a_snake_on_a_symmetric_grid_is_one_fault_and_its_side_is_not_guessed(field_at):
    grid = np.argwhere(np.ones((6, 8)))
    (fault,) = check_map(field_at(grid, 2000)[:, SNAKE], grid).faults
    assert (fault.kind, fault.mended) == ("snake", False)
