"""Faults that start or end during a recording are timed, and other events are no faults."""

import numpy as np
import pytest

from symlift import InputError, check_map, plots
from symlift._arrays.wiring.faults import Move

GRID = np.argwhere(np.ones((4, 6))).astype(float)
SWAP = Move("swap", 2, 1, 17)


@pytest.fixture(scope="module")
def true(field_at):
    return field_at(GRID) * np.linspace(1, 4, 24) + 10 * np.arange(24)


def rewired(X, move, start, stop):
    X, wiring = X.copy(), move.wiring(24)
    X[start:stop] = X[start:stop, wiring.order] * wiring.signs
    return X


@pytest.mark.parametrize(
    ("move", "rows"),
    [
        (SWAP, (700, 1600)),
        (SWAP, (1500, 3000)),
        (SWAP, (0, 600)),
        (SWAP, (300, 2600)),
        (Move("reversed", 3, 8), (1800, 3000)),
        (Move("slip", 5, 9, 1), (0, 2200)),
        (Move("inverted", 7), (1000, 2000)),
    ],
    ids=str,
)
def test_a_fault_is_found_with_its_rows_and_mended_in_them_alone(move, rows, true):
    X = rewired(true, move, *rows)
    result = check_map(X, GRID)
    (fault,) = result.faults
    assert (result.status, fault.kind, fault.mended) == ("faulty", move.kind, True)
    assert fault.channels == tuple(move.wiring(24).changed)
    np.testing.assert_allclose(fault.rows, rows, atol=15)
    assert np.any(result.mend(X) != true, axis=1).sum() <= 30


def test_each_stretch_has_its_own_map(true):
    result = check_map(rewired(true, SWAP, 700, 1600), GRID)
    np.testing.assert_array_equal(result.mend(GRID, row=1000), GRID[SWAP.order(24)])
    np.testing.assert_array_equal(result.mend(GRID, row=2000), GRID)
    np.testing.assert_array_equal(result.order_before, SWAP.order(24))
    assert result.change_row == result.stretches[2].rows[0]
    with pytest.raises(InputError, match="no row 3000"):
        result.stretch_at(3000)
    during = (result.timeline.rows[:, 0] > 700) & (result.timeline.rows[:, 1] < 1600)
    assert result.timeline.fits[during, 2].max() < result.timeline.fits[-5:, 2].min()
    assert "19" in [text.get_text() for text in plots.timeline(result).axes[0].get_legend().texts]


def test_a_lasting_fault_and_two_passing_ones_are_told_apart(true):
    X = rewired(true, Move("swap", 5, 1, 7), 0, 3000)
    X = rewired(rewired(X, SWAP, 400, 1100), Move("swap", 0, 1, 22), 2000, 3000)
    result = check_map(X, GRID)
    rows = {fault.channels: fault.rows for fault in result.faults}
    assert rows.pop((5, 12)) is None
    np.testing.assert_allclose([rows[2, 19], rows[0, 22]], [(400, 1100), (2000, 3000)], atol=15)
    assert np.any(result.mend(X) != true, axis=1).sum() <= 45


@pytest.mark.parametrize("event", ["dies", "gap", "noise", "wave", "artefact", "gain"])
def test_other_events_are_no_change_of_wiring(event, true):
    X, rng, rows = true.copy(), np.random.default_rng(1), slice(1000, 1900)
    if event == "dies":
        X[1500:, 9] = 0.01 * rng.standard_normal(1500)
    elif event == "gap":
        X[rows, 9] = np.nan
    elif event == "noise":
        X[rows, [3, 20]] += 10 * rng.standard_normal((900, 1))
    elif event == "wave":
        X[rows] += 20 * np.sin(0.002 * np.arange(900)[:, None] ** 2 - GRID @ [0.4, 1.1])
    elif event == "artefact":
        X[1000:1300] += 30 * rng.standard_normal((300, 1)) * rng.standard_normal(24)
    else:
        X[rows, 9] *= 10
    result = check_map(X, GRID)
    assert (result.status, result.change_row) == ("consistent", None)


def test_a_long_recording_is_read_all_through_and_its_change_found_to_the_row(field_at):
    X = np.tile(field_at(GRID, 50_000).astype(np.float32), (8, 1))
    result = check_map(rewired(X, SWAP, 333_333, 400_000), GRID)
    assert result.n_rows < 300_000
    assert result.change_row == pytest.approx(333_333, abs=15)
