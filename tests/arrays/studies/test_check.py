"""Recordings against each other: faults are mended, and what is merely different is not accused."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from scipy.signal import resample_poly

from symlift import InputError, check_study
from symlift._arrays.inputs.recording import Recording
from symlift._arrays.wiring.whole_map_faults import ECG_LEADS
from symlift._report.arrays.studies import study_report

NAMES = [f"E{j + 1}" for j in range(12)]
SWAP = np.array([0, 9, 2, 3, 4, 5, 6, 7, 8, 1, 10, 11])
GIVEN = np.arange(12)


def statuses(result):
    return "".join(check.status[0] for check in result.checks)


def named(X, names=NAMES):
    return pd.DataFrame(X, columns=names)


def test_a_fifth_may_be_faulty_and_each_is_mended(people):
    truth = [X.copy() for X in people]
    people[0] = people[0][:, SWAP]
    people[6][:, 4] *= -1
    result = check_study({f"s{k}": named(X) for k, X in enumerate(people)})
    assert (result.status, statuses(result)) == ("faulty", "fcccccfccc")
    for k in (0, 6):
        np.testing.assert_allclose(result.checks[k].mend(named(people[k])), truth[k])
    frame = result.to_frame().set_index("recording")
    assert frame.loc["s0", ["faults", "channels", "mended"]].tolist() == ["swap", "E2; E10", True]
    assert frame.loc["s6", "channels"] == "E5"
    assert "s6: The wiring is faulty. Channel E5 is inverted." in str(result)


def test_units_and_the_order_of_named_columns_do_not_matter(people):
    people[3] = people[3][:, SWAP]
    plain = check_study([named(X) for X in people[:4]])
    rng = np.random.default_rng(0)
    other = [named(X * 10.0 ** rng.integers(-13, 6))[rng.permutation(NAMES)] for X in people[:4]]
    result = check_study(other)
    assert statuses(result) == statuses(plain) == "cccf"
    assert {result.checks[3].names[j] for j in result.checks[3].faults[0].channels} == {"E2", "E10"}


def test_other_lengths_rates_and_channels_are_no_fault(people, subject):
    people[1] = subject(1, 3000)
    people[2][:, [3, 8]] = 0
    people[7] = people[7][:, SWAP]
    frames, rates = [named(X) for X in people], [100] * 10
    for k in (4, 7):
        frames[k], rates[k] = named(resample_poly(people[k], 5, 2)), 250
    frames[5] = frames[5].drop(columns=["E1", "E7"])
    frames[6] = frames[6].rename(columns=lambda name: f"EEG {name}-REF")
    result = check_study([Recording(X, rate=rate) for X, rate in zip(frames, rates, strict=True)])
    assert statuses(result) == "cccccccfcc"
    assert result.checks[7].order.tolist() == SWAP.tolist()
    assert result.checks[2].bad_channels == {"E4": "dead", "E9": "dead"}
    assert not result.rigs.any()


def test_a_fault_that_all_share_shows_only_against_positions(people, sites):
    spoilt = [X[:, SWAP] for X in people[:6]]
    blind = check_study(spoilt[:3])
    assert statuses(blind) == "c" * 3
    assert "every recording shares cannot be seen" in blind.notes[0]
    result = check_study(spoilt, sites)
    assert [check.order.tolist() for check in result.checks] == [SWAP.tolist()] * 6


def test_a_reference_outweighs_the_majority(people):
    result = check_study([X[:, SWAP] for X in people[:4]] + people[4:5], reference=people[9])
    assert statuses(result) == "ffffc"


def test_a_change_of_wiring_is_dated_and_positions_say_which_side_is_right(people, sites):
    days = [3, 9, 1, 6, 8, 2, 5, 7, 4, 10]
    study = [
        Recording(X[:, SWAP if day > 5 else GIVEN], date=datetime(2024, 1, day))
        for X, day in zip(people, days, strict=True)
    ]
    result = check_study(study)
    assert statuses(result) == "".join("f" if day > 5 else "i" for day in days)
    assert result.notes[0].startswith("The wiring changes from 3 on, in 5 recordings.")
    earlier_wrong = check_study(study, sites[SWAP])
    assert statuses(earlier_wrong) == "".join("c" if day > 5 else "f" for day in days)


def test_a_fault_may_last_only_part_of_a_recording(people, subject):
    truth = subject(2, 4000)
    people[2] = truth.copy()
    people[2][1000:2400] = truth[1000:2400, SWAP]
    result = check_study(people[:4])
    check = result.checks[2]
    (fault,) = check.faults
    assert "<td>1</td><td>9, in some rows</td>" in study_report(result, "study", {})
    assert fault.channels == (1, 9)
    np.testing.assert_allclose(fault.rows, (1000, 2400), atol=30)
    assert np.mean(check.mend(people[2]) == truth) > 0.995


def test_two_rigs_are_told_apart_and_not_accused(people, heartbeat):
    narrow = [named(X[:, :7], list("abcdefg")) for X in people[:4]]
    result = check_study(people[4:] + narrow + [heartbeat(seed) for seed in range(5)])
    assert result.rigs.tolist() == [0] * 6 + [2] * 4 + [1] * 5
    assert result.status != "faulty"
    assert "3 rigs or montages" in result.notes[0]


def test_a_recording_of_noise_is_not_accused(people):
    people[4] = np.random.default_rng(0).standard_normal((1000, 12))
    check = check_study(people[:5]).checks[4]
    assert check.status == "inconclusive"
    assert "unlike the others" in check.message


def test_a_recordings_own_mended_map_is_followed(people, sites):
    maps = [sites[SWAP if k in (1, 2) else GIVEN] for k in range(7)]
    study = [Recording(X, positions=points) for X, points in zip(people, maps, strict=False)]
    study[1] = Recording(people[1][:, SWAP], positions=maps[1])
    assert statuses(check_study(study)) == "ccfcccc"


@pytest.mark.parametrize("names", [None, list(ECG_LEADS)])
def test_exchanged_arms_are_one_fault(heartbeat, names):
    study = [heartbeat(seed) for seed in range(7)]
    order, signs = np.r_[0, 2, 1, 4, 3, 5:12], np.r_[-1, np.ones(11)]
    study[3] = study[3][:, order] * signs
    check = check_study([named(X, names) if names else X for X in study]).checks[3]
    (fault,) = check.faults
    assert "two arms are exchanged" in fault.sentence
    assert np.array_equal([check.order, check.signs], [order, signs])


def test_a_reversal_of_polarity_shows_in_the_shape_of_the_waves(heartbeat):
    result = check_study([heartbeat(seed) * (1 if seed < 7 else -1) for seed in range(10)])
    assert statuses(result) == "cccccccfff"
    assert "changes from 7 on, in 3 recordings. Every channel is inverted" in result.notes[0]


def test_too_small_a_study_says_so_and_falls_back_on_positions(people, sites):
    pair = [people[0], people[1][:, SWAP]]
    assert statuses(result := check_study(pair)) == "ii"
    assert "too small" in result.notes[0]
    assert check_study(pair, sites).checks[1].order.tolist() == SWAP.tolist()


def test_a_recording_that_cannot_be_used_does_not_stop_the_rest(people):
    people[1], people[3] = people[1][:50], np.full((500, 12), np.inf)
    result = check_study([*people[:7], named(people[7], ["E1", *NAMES[:-1]])])
    assert statuses(result) == "ciciccci"
    assert "'E1'" in result.unreadable[7]
    assert "128 rows" in result.unreadable[1]
    assert "infinity" in result.unreadable[3]
    assert result.message == "8 recordings: 5 consistent, 3 unreadable."
    with pytest.raises(InputError, match=r"no repair to apply.*128 rows"):
        result.checks[1].mend(people[1])


def test_a_change_of_wiring_is_one_change_in_any_order_of_the_columns(people):
    study = [named(X[:, SWAP if k > 3 else GIVEN]) for k, X in enumerate(people[:7])]
    study[5] = study[5][NAMES[::-1]]
    result = check_study(study)
    assert statuses(result) == "iiiifff"
    assert result.notes[0].startswith("The wiring changes from 4 on, in 3 recordings.")


def test_named_sites_in_an_order_of_their_own_accuse_nobody(people, sites):
    table = pd.DataFrame(sites, [*"qwertyuiopas"]).sample(frac=1, random_state=0)
    assert statuses(check_study(people[:4], table)) == "cccc"


def test_a_column_called_label_does_not_name_the_recording(people):
    assert check_study([named(people[0], [*NAMES[:-1], "label"])]).labels == ["0"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda people: {"recordings": []}, "no recordings"),
        (lambda people: {"recordings": ["a.edf", "b.edf"]}, "find_recordings"),
        (lambda people: {"recordings": [X[:9] for X in people]}, "None of the recordings"),
        (lambda people: {"recordings": people[:3], "positions": np.eye(3)}, "3 positions"),
        (lambda people: {"recordings": people[:3], "reference": people[4][:, :5]}, "5 channels"),
    ],
)
def test_bad_input_is_refused(people, arguments, message):
    with pytest.raises(InputError, match=message):
        check_study(**arguments(people))
