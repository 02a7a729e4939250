"""The algebra of wirings, and the running sums behind the shortlist of moves."""

import numpy as np
import pytest

from symlift._arrays.placement.assignment import swap_gains
from symlift._arrays.wiring import faults
from symlift._arrays.wiring.faults import Move, Wiring, shortlist


@pytest.mark.parametrize("d", range(5, 15))
def test_running_sums_give_the_true_gain_of_every_move(d):
    upper = np.triu(np.random.default_rng(d).standard_normal((2, d, d)), 1)
    similarity, expected = upper + upper.transpose(0, 2, 1)
    swaps = swap_gains(similarity, expected)
    for kind in (faults._reversals, faults._banks, faults._slips):
        for gain, move in kind(similarity, expected, swaps):
            truth = np.vdot(similarity, move.wiring(d).pairs(expected) - expected)
            assert gain == pytest.approx(truth, abs=1e-9)


def test_wirings_compose_and_invert_as_they_act_on_columns():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20, 9))
    first, second = (Wiring(rng.permutation(9), rng.choice([-1, 1], 9)) for _ in range(2))
    both, once = first.then(second), X[:, first.order] * first.signs
    np.testing.assert_array_equal(
        X[:, both.order] * both.signs, once[:, second.order] * second.signs
    )
    np.testing.assert_allclose(first.pairs(X.T @ X), once.T @ once)
    assert not len(first.then(first.inverse()).changed)


@pytest.mark.parametrize(
    "move", [Move("reversed", 100, 32), Move("banks", 32, 32, 160), Move("slip", 7, 99, 1)], ids=str
)
def test_the_shortlist_of_a_large_array_holds_the_fault(move):
    expected = np.exp(-np.abs(np.subtract.outer(*[np.arange(300.0)] * 2))) - np.eye(300)
    assert move in shortlist(move.wiring(300).pairs(expected), expected)
