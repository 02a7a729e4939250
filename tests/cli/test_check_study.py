"""``symlift check`` on a folder, on many files, and against a reference."""

import json
from pathlib import Path

import pandas as pd
import pytest

from symlift import datasets

NAMES = ["=1+1", "<script>alert(1)</script>", r"$\frac$", *(f"ch{j}" for j in range(3, 12))]


@pytest.fixture
def study(run):
    Path("study").mkdir()
    recordings = datasets.make_gaussian_field(6 * 800, (3, 4), random_state=0).reshape(6, 800, 12)
    recordings[4][:, [0, 7]] = recordings[4][:, [7, 0]]
    for k, X in enumerate(recordings):
        pd.DataFrame(X, columns=NAMES).round(4).to_csv(f"study/r{k}.csv", index=False)


def test_a_folder_gets_a_summary_repairs_and_a_report(run, study):
    Path("study/<b>broken.csv").write_text("no numbers\nhere\n")
    before = {file: file.read_bytes() for file in Path("study").iterdir()}
    for _ in range(2):  # the second run passes over the results of the first
        output = run("check study --out study/checked --quiet", status=1).stdout
    assert "7 recordings: 1 faulty, 5 consistent, 1 unreadable." in output
    summary = pd.read_csv("study/checked/summary.csv", index_col="recording")
    assert summary.index[summary["status"] == "faulty"].tolist() == ["r4.csv"]
    assert not summary.loc["r4.csv", "channels"].startswith("=")
    repairs = pd.read_csv("study/checked/repairs.csv")
    assert repairs.iloc[1].tolist()[:2] + repairs.iloc[1].tolist()[3:] == [
        "r4.csv",
        "ch7",
        1,
        0,
        800,
    ]
    page = Path("study/checked/report.html").read_text("utf-8")
    assert "&lt;b&gt;broken.csv" in page
    assert "<script>" not in page
    assert page.index("r4.csv") < page.index("r0.csv")
    assert {file: file.read_bytes() for file in before} == before


def test_many_files_come_back_in_their_order(run, study):
    files = [f"study/r{k}.csv" for k in (5, 4, 0, 1)]
    record = json.loads(run(f"check {' '.join(files)} --json --quiet --jobs 1", status=1).stdout)
    assert [each["recording"] for each in record["checks"]] == files
    assert record["checks"][1]["order"][0] == 7


def test_one_recording_against_a_reference(run, study, undrawn):
    run("check study/r1.csv --reference study/r0.csv --quiet --out result")
    line = "check study/r4.csv --reference study/r0.csv --reference study/r1.csv --json --quiet"
    assert json.loads(run(line, status=1).stdout)["faults"][0]["channels"] == [0, 7]


def test_a_reference_in_the_folder_is_not_checked_against_itself(run, study):
    record = json.loads(run("check study --reference study/r0.csv --json --quiet", status=1).stdout)
    assert len(record["checks"]) == 5


def test_the_recordings_in_the_folder_for_results_are_checked_too(run, study, undrawn):
    Path("study/late").mkdir()
    Path("study/r4.csv").rename("study/late/r4.csv")
    assert "6 recordings: 1 faulty" in run("check study --out study/late --quiet", status=1).stdout


def test_a_summary_of_the_users_own_is_kept(refusal, study):
    Path("summary.csv").write_text("mine")
    assert "summary.csv" in refusal("check study --out .")
    assert Path("summary.csv").read_text() == "mine"
