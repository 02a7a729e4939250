"""The model file of a ``SymmetryLift``."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import symlift
from symlift import InputError, SymmetryLift, datasets, metrics
from symlift._core.archive import FORMAT_VERSION

HERE = Path(__file__).parent
HEADER = "symlift.json"


def recording():
    """A 4×5 grid in reverse order with a corner missing, beside a dead channel."""
    hidden = datasets.make_gaussian_field(2000, (4, 5), random_state=0).reshape(2000, -1)
    return pd.DataFrame(hidden[:, :0:-1]).add_prefix("ch").assign(dead=np.float32(0))


def sines():
    return datasets.mix(datasets.make_bumps(20_000, 12, random_state=0), "dst")


@pytest.mark.parametrize("make", [recording, lambda: sines().X], ids=["permutation", "dense"])
def test_a_reloaded_model_is_the_same(make, tmp_path):
    X = make()
    model = SymmetryLift(random_state=0).fit(X)
    model.save(tmp_path / "model.npz")
    loaded = symlift.load(tmp_path / "model.npz")
    assert loaded.get_params() == model.get_params()
    for name in (name for name in vars(model) if name.endswith("_") and name != "verdict_"):
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name), err_msg=name)
    np.testing.assert_equal(vars(loaded.verdict_), vars(model.verdict_))
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))


def test_a_version_1_permutation_still_opens():
    model = symlift.load(HERE / "permutation-v1.npz")
    assert (model.shape_, model.periodic_) == ((4, 5), (False, False))
    assert (model.verdict_.status, model.set_aside_) == ("found", {"dead": "constant"})
    lifted = model.transform(pd.DataFrame([range(1, 21)], columns=recording().columns))
    assert metrics.signal_score(
        np.stack([lifted, -lifted]).reshape(2, 4, 5),
        np.stack([row := np.r_[0, 19:0:-1], -row]).reshape(2, 4, 5),
    ) == pytest.approx(1)


def test_a_version_1_dense_lift_still_opens():
    model = symlift.load(HERE / "dense-v1.npz")
    assert (model.shape_, model.mixing_, model.sites_) == ((12,), "orthogonal", None)
    assert metrics.generator_score(model.generators_, sines().mixing, (12,)) > 0.99


def rewritten(path, header=None, **arrays):
    """A copy of a good file with some parts replaced."""
    with np.load(HERE / "permutation-v1.npz", allow_pickle=False) as good:
        members = dict(good)
    text = json.dumps(json.loads(members[HEADER].tobytes()) | (header or {}))
    np.savez(path, **members | {HEADER: np.frombuffer(text.encode(), np.uint8)} | arrays)
    return path


@pytest.mark.parametrize("share", [0, 0.1, 0.99])
def test_an_empty_or_truncated_file_is_refused(share, tmp_path):
    whole = (HERE / "permutation-v1.npz").read_bytes()
    (tmp_path / "cut.npz").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=r"cut\.npz is empty, truncated"):
        symlift.load(tmp_path / "cut.npz")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"format_version": FORMAT_VERSION + 1}}, "Upgrade symlift"),
        ({"header": {"kind": "load"}}, "not a model that this symlift knows"),
        ({"header": {"state": {}}}, "damaged SymmetryLift"),
        ({"sites": np.arange(20) + 5}, "damaged SymmetryLift"),
        ({"sites": np.arange(7)}, "damaged SymmetryLift"),
        ({"sites": np.r_[0, :19]}, "two of its features share a site"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        symlift.load(rewritten(tmp_path / "model.npz", **changes))


def test_plain_arrays_are_not_taken_for_a_model(tmp_path):
    np.savez(tmp_path / "data.npz", X=np.eye(3))
    with pytest.raises(InputError, match="not a symlift model"):
        symlift.load(tmp_path / "data.npz")


def test_a_pickle_in_the_file_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(InputError):
        symlift.load(rewritten(tmp_path / "model.npz", gains=np.array([Trap()])))
    assert not (tmp_path / "ran").exists()


def test_an_unfitted_model_writes_nothing(tmp_path):
    with pytest.raises(NotFittedError):
        SymmetryLift().save(tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())
