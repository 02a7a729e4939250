"""A record comes back from its encoding as it was, and a damaged one is refused."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest

from symlift import Measure, Verdict
from symlift._core.archive import decode, encode
from symlift._domains.lattice import Lattice


@dataclass(frozen=True)
class Term:
    exponent: Fraction
    weights: np.ndarray | None


@dataclass(frozen=True)
class Fit:
    matrix: np.ndarray
    terms: tuple[Term, ...]
    curves: Mapping[str, np.ndarray]
    reasons: dict[int, str]
    lattice: Lattice
    verdict: Verdict


FIT = Fit(
    np.eye(2, dtype=np.float32),
    (Term(Fraction(-1, 3), np.arange(3)), Term(Fraction(2), None)),
    {"a.b": np.ones(1)},
    {np.int64(4): "dead"},
    Lattice((3, 4), (False, True)),
    Verdict("found", "Yes.", {"fit": Measure(0.5, np.inf)}, 10, {"fit": 0.1}),
)


def test_a_record_survives_json():
    state, arrays = encode(FIT)
    assert set(arrays) == {"matrix", "terms.0.weights", "curves.a.b"}
    assert repr(decode(Fit, json.loads(json.dumps(state)), arrays)) == repr(FIT).replace(
        "np.int64(4)", "4"
    )


@pytest.mark.parametrize(
    "change",
    [
        {"matrix": [1]},
        {"terms": [{"exponent": "1/3"}]},
        {"verdict": encode(FIT)[0]["verdict"] | {"status": "yes"}},
        {"verdict": {"status": "found", "message": ""}},
    ],
    ids=["no array", "a field is missing", "no such status", "a field with a default is missing"],
)
def test_a_damaged_record_is_refused(change):
    state, arrays = encode(FIT)
    with pytest.raises(Exception, match=r"array|weights|yes|evidence"):
        decode(Fit, state | change, arrays)
