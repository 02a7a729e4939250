"""Rewiring a recording only rearranges its profile, so gains follow from running sums."""

import numpy as np
import pytest

from symlift import datasets
from symlift._arrays.inputs.recording import open_recording
from symlift._arrays.studies.matching import inversion_gains, swap_gains
from symlift._arrays.studies.peers import PeerModel, Peers
from symlift._arrays.studies.profiles import Profile, Scale, agreement
from symlift._arrays.studies.summaries import summarise
from symlift._arrays.wiring.faults import Move, Wiring

WIRING = Wiring(np.random.default_rng(0).permutation(12), np.where(np.arange(12) % 5, 1, -1))


@pytest.fixture(scope="module")
def profiles(heartbeat):
    """Five recordings, and the first one again through ``WIRING``."""
    study = [heartbeat(seed) for seed in range(5)]
    study.append(study[0][:, WIRING.order] * WIRING.signs)
    summaries = [summarise(open_recording(X), None, 1) for X in study]
    scale = Scale(summaries, [np.arange(12)] * 6, range(5))
    return Profile.stack([scale.profile(k) for k in range(6)])


def test_a_profile_is_equivariant(profiles):
    expected = profiles[0].rewired(WIRING)
    np.testing.assert_allclose(profiles[5].pairs, expected.pairs, atol=0.05)
    np.testing.assert_allclose(profiles[5].own, expected.own, atol=0.05)


def test_quick_gains_are_those_of_making_the_move(profiles):
    given, template = profiles[5], profiles[1]

    def gain(move):
        return agreement(given, template.rewired(move.wiring(12))) - agreement(given, template)

    swaps = [gain(Move("swap", 2, 1, shift)) for shift in range(1, 10)]
    np.testing.assert_allclose(swap_gains(given, template)[2, 3:], swaps, atol=0.05)
    inversions = [gain(Move("inverted", j)) for j in range(12)]
    np.testing.assert_allclose(inversion_gains(given, template), inversions, atol=0.05)


def test_peers_are_compared_as_if_they_lacked_the_same_channels(people):
    lacking = people[0] * (np.arange(12) % 3 != 1)
    summaries = [summarise(open_recording(X), None, 1) for X in (people[0], lacking)]
    scale = Scale(summaries, [np.arange(12)] * 2, [0])
    whole, wanted = Profile.stack([scale.profile(0)]), scale.profile(1).pairs
    errors = [
        np.abs(each.pairs[0] - wanted)[wanted != 0].mean()
        for each in (whole, scale.without(scale.absent(1), whole))
    ]
    assert errors[1] < errors[0] / 3


def test_a_symmetry_of_the_array_gains_no_evidence_in_a_small_study():
    study = datasets.make_gaussian_field(12 * 800, (3, 4), random_state=0).reshape(12, 800, 12)
    summaries = [summarise(open_recording(X), None, 1) for X in study]
    scale = Scale(summaries, [np.arange(12)] * 12, range(12))
    stack, rng = Profile.stack([scale.profile(k) for k in range(12)]), np.random.default_rng(0)
    turned = Wiring.identity(12), Wiring.of(np.arange(12)[::-1])
    for n_peers in [1, 2, 3] * 50:
        first, *rest = rng.choice(12, 1 + n_peers, replace=False)
        assert PeerModel(stack[first], Peers(stack[np.array(rest)])).evidence(*turned) < 4


def test_evidence_is_antisymmetric_for_a_swap_and_points_to_the_truth(profiles):
    model = PeerModel(profiles[5], Peers(profiles[np.arange(1, 5)]))
    spoilt = WIRING.then(Move("swap", 1, 1, 6).wiring(12))
    assert model.evidence(spoilt, WIRING) == pytest.approx(-model.evidence(WIRING, spoilt), 1e-3)
    assert model.evidence(spoilt, WIRING) > 5
