"""``symlift discover``."""

import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import symlift
from symlift import datasets, metrics


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.addresses = [], [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_json_describes_the_lattice_and_the_odd_channels(discovered):
    folder, record = discovered
    assert (record["status"], record["mixing"]) == ("approximate", "permutation")
    assert sorted(record["shape"]) == [4, 6]
    assert (record["set_aside"], record["flipped"]) == ({"<b>dead</b>": "constant"}, ["ch9"])
    assert (record["n_samples"], record["n_features"]) == (2000, 25)
    assert {Path(file).name for file in record["files"]} == {f.name for f in folder.glob("[!.]*")}


def test_the_files_agree_with_each_other_and_with_the_truth(discovered, recording, shuffled):
    folder, record = discovered
    lifted = np.load(folder / "lifted.npy")
    np.testing.assert_array_equal(lifted, symlift.load(folder / "model.npz").transform(recording))
    with (folder / "sites.csv").open(encoding="utf-8-sig") as stream:
        rows = list(csv.DictReader(stream))
    grid = lifted.reshape(-1, *record["shape"])
    for row, (name, values) in zip(rows, recording.items(), strict=True):
        if name == "<b>dead</b>":
            assert (row["axis_0"], row["axis_1"], row["set_aside"]) == ("", "", "constant")
            continue
        site = grid[:, int(row["axis_0"]), int(row["axis_1"])]
        np.testing.assert_array_equal(site, values)
        site *= np.sign(float(row["gain"]))
    assert metrics.signal_score(grid, shuffled.hidden) > 0.9999


def test_names_stay_text_in_a_spreadsheet(discovered):
    with (discovered[0] / "sites.csv").open(encoding="utf-8-sig") as stream:
        names = [row["feature"] for row in csv.DictReader(stream)]
    assert names[0] == "'=1+1"
    assert names[4:6] == ["電極", 'a,"b"']


def test_the_report_is_self_contained_and_names_stay_text(discovered, recording):
    page = Page(discovered[0] / "report.html")
    assert not {"script", "b", "i", "link"} & set(page.tags)
    assert set(recording.columns) <= set(page.texts)
    assert len(page.addresses) == 3
    assert all(address.startswith("data:image/png") for address in page.addresses)
    order = ["Verdict: approximate.", "Samples, before and after", "Layout", "Evidence"]
    assert [text for text in page.texts if text in order] == order
    assert not {"Generators", "Resolution filter"} & set(page.texts)  # a permutation needs neither


def test_without_out_it_only_prints_and_numbers_columns_as_the_file_does(run, shuffled):
    np.save("x.npy", np.c_[np.arange(2000), shuffled.X, shuffled.X[:, 0]])
    result = run("discover x.npy --drop 1 --shape 6x4")
    assert result.stdout.startswith("Verdict: found.")
    assert "Lattice: 6×4 grid" in result.stdout
    assert "Set aside: column 26 (duplicate of column 2)" in result.stdout
    assert "2,000 samples of 25 features" in result.stderr
    assert [path.name for path in Path().iterdir()] == ["x.npy"]


def test_a_dense_result_leaves_no_part_of_an_earlier_one(run, discovered, undrawn):
    data = datasets.mix(datasets.make_bumps(20_000, 12, random_state=0), "rotation", 0)
    np.savez("x.npz", signals=data.X, labels=np.arange(20_000))
    shutil.copytree(discovered[0], "result")
    Path("result/notes.txt").write_text("mine")
    run("discover x.npz --shape 12 --mixing orthogonal --no-lifted --out result")
    assert {f.name for f in Path("result").glob("[!.]*")} == {
        "model.npz",
        "report.html",
        "notes.txt",
    }
    lifted = symlift.load("result/model.npz").transform(data.X[:500])
    assert metrics.signal_score(lifted, data.hidden[:500]) > 0.98


def test_data_with_no_lattice_are_not_presented_as_a_map(run, undrawn):
    rng = np.random.default_rng(0)
    np.save("x.npy", rng.standard_normal((1000, 20)) @ rng.standard_normal((20, 20)))
    result = run("discover x.npy --shape 20 --mixing permutation --out result")
    assert result.stdout.startswith("Verdict: none.")
    assert "Best lattice tried:" in result.stdout
    assert "Warning: The lifted values may mean nothing" in result.stderr
    assert any("Do not use it as a map" in text for text in Page("result/report.html").texts)


def test_the_neural_solver_reports_its_training(run, undrawn):
    # With fewer rows the warm start is never sure of a lift, and tries every start that it has.
    np.save("x.npy", datasets.mix(datasets.make_bumps(20_000, 8, random_state=0), "rotation", 0).X)
    flags = "--solver neural --start warm --max-iter 25 --device cpu --checkpoint run.npz"
    record = json.loads(run(f"discover x.npy --shape 8 {flags} --out result --json").stdout)
    model, page = symlift.load("result/model.npz"), Page("result/report.html")
    assert (record["shape"], model.n_iter_, model.neural.start) == ([8], 25, "warm")
    assert Path("run.npz").is_file()
    assert {"Generators", "Resolution filter", "Training"} <= set(page.texts)
    assert len(page.addresses) == 7


@pytest.mark.parametrize(
    ("cell", "message"),
    [("", "is missing"), ("NaN", "is missing"), ("inf", "is infinite"), ("oops", "not a number")],
)
def test_a_bad_cell_is_named(refusal, recording, cell, message):
    frame = recording.head(300).astype(object)
    frame.loc[40, "ch7"] = cell
    frame.to_csv("x.csv", index=False)
    error = refusal("discover x.csv --out result")
    assert "row 42, column 'ch7'" in error
    assert message in error
    assert not Path("result").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nan.npy", "nan.npy, row 1501, column 4: the value is missing"),
        ("nan.npy --drop 1", "nan.npy, row 1501, column 4: the value is missing"),
        ("x.npy --shape 9x9", "81 sites, which does not fit 24 features"),
        ("x.npy --shape 3x3", "9 sites, which does not fit 24 features"),
        ("x.npy --shape 4by6", "as in 63 or 27x27"),
        ("x.npy --shape 2x2x2x3", "one to three sizes"),
        ("few.npy", "Too few samples"),
        ("x.npy --transpose", "should the data be transposed?"),
        ("empty.npy", "empty.npy is empty"),
        ("cut.npy", "cut.npy is truncated"),
        ("absent.csv", "absent.csv does not exist"),
        ("x.npy --start warm", "Add --solver neural"),
        ("x.npy --solver neural --preset fast", "presets are default"),
        ("x.npy --solver neural --mixing permutation", "dense lift"),
        ("x.npy --out x.npy/result", "x.npy is a file"),
        ("lifted.npy --out .", "would replace its own input"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(refusal, shuffled, line, message):
    X = shuffled.X.copy()
    for name, rows in {"x": X, "lifted": X, "few": X[:8]}.items():
        np.save(name, rows)
    X[1500, 3] = np.nan
    np.save("nan.npy", X)
    Path("empty.npy").touch()
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:5000])
    before = set(Path().iterdir())
    assert message in refusal(f"discover --out result {line}")
    assert set(Path().iterdir()) == before


def test_a_disk_too_small_for_the_result_is_refused_before_the_fit(refusal, shuffled, monkeypatch):
    np.save("x.npy", shuffled.X)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    monkeypatch.delattr(symlift.SymmetryLift, "fit")
    assert "--no-lifted" in refusal("discover x.npy --out result")
