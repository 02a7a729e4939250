"""``symlift apply``."""

import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import symlift
from symlift._cli.apply import _write_predictions
from symlift._core.archive import FORMAT_VERSION
from symlift._core.data import streaming
from symlift._core.receipts import receipt_of, write_receipt

TESTS = Path(__file__).parent.parent


@pytest.fixture
def lifted(run, discovered):
    """The lifted recording. Its model is in the folder ``result``."""
    shutil.copytree(discovered[0], "result")
    return np.load("result/lifted.npy")


def test_columns_are_matched_by_name(run, lifted, recording):
    table = recording.head(50).iloc[:, ::-1].assign(label="rest").rename(columns={"ch9": "CH 9"})
    table.to_csv("new.csv", index=False, sep=";", decimal=",")
    record = json.loads(run("apply result/model.npz new.csv --out out.csv --json").stdout)
    result = pd.read_csv("out.csv")
    np.testing.assert_allclose(result, lifted[:50], rtol=1e-12)
    assert list(result.columns[:2]) == record["columns"][:2] == ["site_0_0", "site_0_1"]
    assert (record["status"], record["n_samples"]) == ("approximate", 50)


def test_an_array_is_taken_in_the_models_order(run, lifted, recording):
    np.save("new.npy", recording.to_numpy())
    assert not run("apply result new.npy --out out.npy").stderr
    np.testing.assert_array_equal(np.load("out.npy"), lifted)


def test_a_lift_holds_only_a_piece_of_the_file_at_once(run, lifted, recording, monkeypatch):
    np.save("new.npy", np.tile(recording.to_numpy(), (50, 1)))
    monkeypatch.setattr(streaming, "_PIECE", 1)
    tracemalloc.start()
    try:
        run("apply result new.npy --out out.npy")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < Path("new.npy").stat().st_size / 4
    np.testing.assert_array_equal(np.load("out.npy"), np.tile(lifted, (50, 1)))


def test_a_law_converts_the_units_of_new_rows(run):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"l": rng.uniform(0.2, 2, 40), "g": rng.uniform(2, 20, 40)})
    model = symlift.UnitsRegressor({"l": "m", "g": "m/s^2"}, "s", random_state=0)
    model.fit(X, 2 * np.pi * np.sqrt(X.l / X.g)).save("law.npz")
    Path("new.csv").write_text("g [m/s^2],l [cm]\n9,100\n4,25\n")
    run("apply law.npz new.csv --out out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv").iloc[:, 0], [2 * np.pi / 3, np.pi / 2], 1e-4)


def test_a_scaler_transforms(run, recording):
    scaler = symlift.CovariantScaler().fit(recording[["ch7", "=1+1"]])
    scaler.save("scaler.npz")
    recording.to_csv("new.csv", index=False)
    run("apply scaler.npz new.csv --out out.tsv")
    result = pd.read_csv("out.tsv", sep="\t")
    assert list(result.columns) == ["ch7", "'=1+1"]
    np.testing.assert_allclose(result, scaler.transform(recording[["ch7", "=1+1"]]))


def test_an_array_gets_the_predictions_without_their_labels(tmp_path):
    frame = pd.DataFrame({"frame": [0, 0], "element": ["H", "O"], "energy": [1.5, 1.5]})
    with pytest.warns(UserWarning, match="f.npy can hold only numbers, so it lacks 'element'"):
        assert _write_predictions(frame, tmp_path / "f.npy") == (2, ["frame", "energy"])
    assert np.load(tmp_path / "f.npy").tolist() == [[0, 1.5]] * 2


def test_an_equivariant_regressor_predicts(run):
    model = symlift.load(shutil.copy(TESTS / "equivariant/regressor-v1.npz", "model.npz"))
    X = np.random.default_rng(0).uniform(1, 2, (5, model.n_features_in_))
    np.save("new.npy", X)
    run("apply model.npz new.npy --out out.npy")
    expected = model.predict(pd.DataFrame(X, columns=getattr(model, "feature_names_in_", None)))
    np.testing.assert_allclose(np.load("out.npy"), expected.reshape(5, -1))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("result short.csv", "short.csv has no column 'ch7'"),
        ("result narrow.npy", "has 3 columns, and the model takes 25"),
        ("result nan.npy", "nan.npy, row 2500, column 8: the value is missing"),
        ("result nan.npy --out out.xlsx", ".npy, .csv or .tsv"),
        ("result short.csv --out short.csv", "would replace its own input"),
        ("short.csv result/model.npz", "short.csv is empty, truncated or not a symlift model"),
        ("absent.npz short.csv", "absent.npz: No such file"),
        ("newer.npz short.csv", "Upgrade symlift"),
        ("dynamics-v1.npz narrow.npy", "Sort the rows by time"),
    ],
)
def test_a_mistake_leaves_the_earlier_output(refusal, lifted, recording, line, message):
    recording.head().drop(columns="ch7").to_csv("short.csv", index=False)
    X = np.tile(recording.to_numpy(), (2, 1))
    np.save("narrow.npy", X[:, :3])
    X[2499, 7] = np.nan
    np.save("nan.npy", X)
    header = json.dumps({"format_version": FORMAT_VERSION + 1}).encode()
    np.savez("newer.npz", **{"symlift.json": np.frombuffer(header, np.uint8)})
    shutil.copy(TESTS / "equivariant/dynamics-v1.npz", ".")
    Path("out.npy").write_text("earlier")
    write_receipt(receipt_of(Path("out.npy")), [Path("out.npy")])
    before = set(Path().iterdir())
    assert message in refusal(f"apply --out out.npy {line}")
    assert (set(Path().iterdir()), Path("out.npy").read_text()) == (before, "earlier")
