"""One recording against known good ones, and against candidate wirings."""

import numpy as np
import pandas as pd
import pytest

from symlift import InputError, check_map
from symlift._arrays.wiring.field import Field

NAMES = [f"E{j + 1}" for j in range(12)]
ADAPTORS = {name: np.random.default_rng(ord(name)).permutation(12) for name in "abc"}


def test_a_shuffled_recording_gets_its_names_back(people):
    known, order = [pd.DataFrame(X, columns=NAMES) for X in people[1:]], ADAPTORS["a"]
    result = check_map(people[0][:, order], reference=known)
    assert [fault.kind for fault in result.faults] == ["scrambled"]
    assert [result.names[j] for j in result.order] == [NAMES[j] for j in order]
    np.testing.assert_array_equal(result.mend(people[0][:, order]), people[0])


@pytest.mark.parametrize("lacking", [["E10"], ["E10", "E5"]])
def test_a_column_that_carries_a_missing_channel_is_neither_passed_nor_moved(people, lacking):
    X, *known = (pd.DataFrame(X, columns=NAMES) for X in people[:6])
    result = check_map(X.assign(E2=X["E10"]).drop(columns=lacking), reference=known)
    assert result.status != "consistent"
    assert "which this recording lacks" in result.message
    np.testing.assert_array_equal(result.order, np.arange(12 - len(lacking)))


@pytest.mark.filterwarnings("ignore:These channels have no position")
def test_a_candidate_that_positions_cannot_test_or_that_has_a_twin_is_named(people, sites):
    sites, given = np.r_[sites[:11], [[np.nan] * 2]], np.arange(12)
    result = check_map(people[0], sites, candidates={"rolled": np.roll(given, 1)})
    assert "could not be tried: 'rolled'" in result.message
    result = check_map(people[0], reference=people[1:6], candidates={"a": given, "b": given})
    assert (result.candidate, "'b' is the same wiring" in result.message) == ("a", True)


def test_one_reference_is_enough(people):
    assert check_map(people[0], reference=people[1]).status == "consistent"
    people[0][:, [2, 8]] = people[0][:, [8, 2]]
    assert check_map(people[0], reference=people[1]).faults[0].channels == (2, 8)


@pytest.mark.parametrize("against", ["positions", "reference"])
def test_the_data_confirm_one_candidate_or_none(people, subject, sites, against):
    X, candidates = subject(0, 4000), ADAPTORS | {"as labelled": np.arange(12)}
    model = {"positions": sites} if against == "positions" else {"reference": people[1:6]}
    for name in ("b", "as labelled"):
        result = check_map(X[:, candidates[name]], candidates=candidates, **model)
        assert (result.candidate, result.order.tolist()) == (name, candidates[name].tolist())
    result = check_map(X[:, np.random.default_rng(0).permutation(12)], candidates=ADAPTORS, **model)
    assert result.candidate is None
    assert "none of the candidates" in result.message


def test_a_candidate_that_the_steps_miss_is_found_by_placing_afresh(field_at, monkeypatch):
    sites = np.argwhere(np.ones((4, 6)))
    adaptors = {name: np.random.default_rng(ord(name)).permutation(24) for name in "ab"}
    proposals = Field.proposals
    monkeypatch.setattr(
        Field, "proposals", lambda *given: [r for r in proposals(*given) if r.kind != "candidate"]
    )
    X = field_at(sites)[:, adaptors["a"]]
    result = check_map(X, sites, candidates=adaptors)
    assert (result.candidate, result.order.tolist()) == ("a", adaptors["a"].tolist())
    mirrors = adaptors | {"turned": 23 - adaptors["a"]}
    assert check_map(X, sites, candidates=mirrors).candidate is None


@pytest.mark.parametrize("against", ["positions", "reference"])
def test_candidates_that_the_data_cannot_tell_apart_are_not_confirmed(subject, against):
    line = np.arange(12.0)[:, None]
    X, *known = (subject(seed, 2000, line) for seed in range(6))
    model = {"positions": line} if against == "positions" else {"reference": known}
    for order in (np.arange(12), ADAPTORS["a"]):
        mirrors = {"tip first": order, "base first": 11 - order}
        assert check_map(X[:, order], candidates=mirrors, **model).candidate is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "holds no positions"),
        ({"reference": []}, "no recordings"),
        ({"reference": np.zeros((500, 12))}, "reference 0 cannot be used"),
        ({"positions": np.arange(12), "candidates": {"a": np.arange(1, 13)}}, "subtract 1"),
        ({"positions": np.arange(12), "candidates": np.arange(12)}, "map names to orders"),
    ],
)
def test_bad_input_is_refused(people, arguments, message):
    with pytest.raises(InputError, match=message):
        check_map(people[0], **arguments)
