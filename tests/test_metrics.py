"""The scores ignore what data cannot determine, and nothing else."""

import numpy as np
import pytest
from scipy.stats import ortho_group

from symlift import InputError
from symlift.metrics import generator_score, signal_score


@pytest.fixture
def hidden():
    return np.random.default_rng(0).standard_normal((400, 6, 9))


def shifts(rows, columns):
    down, across = np.eye(rows, k=-1), np.eye(columns, k=-1)
    return np.array([np.kron(down, np.eye(columns)), np.kron(np.eye(rows), across)])


def test_true_generators_score_1_in_any_order_direction_and_mixing():
    mixing = ortho_group.rvs(12, random_state=0) * np.linspace(0.5, 2, 12)
    down, across = shifts(3, 4)
    for hidden in ([down, across], [across.T, 3 * down]):
        generators = mixing @ np.array(hidden) @ np.linalg.inv(mixing)
        assert generator_score(generators, mixing, (3, 4)) == pytest.approx(1)


def test_the_generator_score_is_the_cosine_on_the_worst_axis():
    down, across = shifts(3, 4)
    noisy = across + 0.1 * np.random.default_rng(0).standard_normal((12, 12))
    cosine = np.vdot(noisy, across) / np.linalg.norm(noisy) / np.linalg.norm(across)
    assert generator_score(np.array([down, noisy]), np.eye(12), (3, 4)) == pytest.approx(cosine)


@pytest.mark.parametrize("axes", [[0], [0, 0]], ids=["missing", "repeated"])
def test_a_wrong_set_of_axes_scores_0(axes):
    assert generator_score(shifts(3, 4)[axes], np.eye(12), (3, 4)) == 0


def test_a_generator_of_zeros_scores_0():
    assert generator_score(np.zeros((1, 5, 5)), np.eye(5), (5,)) == 0


def test_an_open_shift_misses_one_link_of_a_ring():
    score = generator_score(np.eye(10, k=-1)[None], np.eye(10), (10,), periodic=True)
    assert score == pytest.approx(np.sqrt(9 / 10))


def test_a_signal_may_be_turned_mirrored_and_scaled(hidden):
    assert signal_score(5 - 2 * hidden[:, ::-1].mT, hidden) == pytest.approx(1)


def test_any_offset_is_free_on_a_ring_and_two_sites_on_a_line(hidden):
    assert signal_score(np.roll(hidden, 2, axis=2), hidden) == pytest.approx(1)
    assert signal_score(np.roll(hidden, 4, axis=2), hidden) < 0.3
    assert signal_score(np.roll(hidden, 4, axis=2), hidden, (False, True)) == pytest.approx(1)


def test_the_signal_score_is_pearsons_correlation(hidden):
    noisy = hidden + np.random.default_rng(1).standard_normal(hidden.shape)
    expected = np.corrcoef(*((x - x.mean(axis=0)).ravel() for x in (noisy, hidden)))[0, 1]
    assert signal_score(noisy, hidden) == pytest.approx(expected)


def test_a_wrong_lift_scores_low(hidden):
    order = np.random.default_rng(1).permutation(54)
    assert signal_score(hidden.reshape(400, -1)[:, order].reshape(hidden.shape), hidden) < 0.3
    assert signal_score(hidden.reshape(400, 3, 18), hidden) == 0
    assert signal_score(np.zeros_like(hidden), hidden) == 0


def test_arguments_that_do_not_match_are_refused(hidden):
    with pytest.raises(InputError, match="10 lifted samples and 400"):
        signal_score(hidden[:10], hidden)
    with pytest.raises(InputError, match="one entry for each of 2 axes"):
        signal_score(hidden, hidden, (True, False, True))
    with pytest.raises(InputError, match=r"mixing must have shape \(12, 15\)"):
        generator_score(shifts(3, 4), np.eye(12), (3, 5))
