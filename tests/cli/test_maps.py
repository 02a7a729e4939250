"""``symlift map`` and ``symlift check``, from a recording's own files."""

import json
import re
import sys
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import probeinterface
import pytest

from symlift import datasets
from symlift._io.recordings.reading import read_samples

X, POINTS, NAMES = datasets.make_sensor_array(2000, 24, random_state=0)
REVERSED = np.r_[:8, 15:7:-1, 16:24]
pytestmark = pytest.mark.usefixtures("undrawn")


def sites(path, names=NAMES):
    table = pd.DataFrame({"name": names, "x": POINTS[:, 0], "y": POINTS[:, 1]})
    table.sample(frac=1, random_state=0).to_csv(path, sep="\t", index=False)


def raw_of(values, names=NAMES, kinds="eeg"):
    return mne.io.RawArray(1e-6 * values.T, mne.create_info(names, 250, kinds), verbose="error")


def test_a_table_is_placed_on_known_sites_and_the_model_applied(run):
    shuffle = np.random.default_rng(0).permutation(24)
    names = ["<script>", r"$\frac$", "=1+1", *(f"in{j}" for j in range(3, 24))]
    table = pd.DataFrame(X[:, shuffle], columns=names).assign(empty=np.nan)
    table.iloc[5, 3] = np.nan
    table.to_csv("day.csv", index=False)
    sites("cap.tsv")
    line = f"map day.csv --positions cap.tsv --known in3={NAMES[shuffle[3]]} --out out --json"
    record = json.loads(run(line).stdout)
    assert record["sites"] == [*(NAMES[j] for j in shuffle), None]
    written = read_samples("out/positions.csv")
    np.testing.assert_allclose(
        written.numbers(["x", "y"], allow_missing=True)[:24], POINTS[shuffle]
    )
    report = Path("out/report.html").read_text("utf-8")
    assert "&lt;script&gt;" in report
    assert "<script>" not in report
    assert f"above {record['thresholds']['lead over chance']:.3f}" in report

    run("apply out day.csv --out placed.npy")
    listed = [NAMES.index(name) for name in pd.read_csv("cap.tsv", sep="\t")["name"]]
    placed = np.load("placed.npy")
    assert np.isnan(placed).sum() == 1
    np.testing.assert_allclose(placed[6:], X[6:, listed], rtol=1e-5)


def test_known_channels_orient_a_free_map_which_can_then_be_checked(run):
    np.save("x.npy", X)
    known = " ".join(f"--known {j + 1}={POINTS[j, 0]},{POINTS[j, 1]}" for j in (0, 12, 23, 8))
    run(f"map x.npy {known} --out out")
    found = pd.read_csv("out/positions.csv")[["x", "y"]].to_numpy()
    assert np.median(np.linalg.norm(found - POINTS, axis=1)) < 0.6
    record = json.loads(run("check x.npy --positions out/positions.csv --json").stdout)
    assert (record["channels"][0], record["faults"]) == ("column 1", [])


def test_an_edf_file_is_checked_with_its_bids_files(run):
    values = np.c_[X[:, REVERSED], X[:, :2] ** 2]
    raw_of(values, [*NAMES, "heart", "far"]).export("sub-1_eeg.edf", verbose="error")
    Path("sub-1_channels.tsv").write_text("name\ttype\tstatus\nheart\tECG\tgood\nE3\tEEG\tbad\n")
    sites("electrodes.tsv")
    with open("electrodes.tsv", "a") as stream:
        stream.write("far\tn/a\tn/a\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run("check sub-1_eeg.edf --positions electrodes.tsv --out out --json", status=1)
    record = json.loads(result.stdout)
    assert "Left out far: no position in electrodes.tsv" in result.stderr
    assert (record["status"], record["order"]) == ("faulty", REVERSED.tolist())
    assert record["bad_channels"] == {"E3": "marked bad"}
    assert record["faults"][0]["sentence"] in Path("out/report.html").read_text("utf-8")
    assert before == {path: path.read_bytes() for path in before}
    repaired = pd.read_csv("out/mended.tsv", sep="\t", index_col="name")
    np.testing.assert_allclose(repaired.loc[NAMES], POINTS[REVERSED])


def test_a_flat_file_with_a_sync_channel_is_checked_against_a_probe(run, refusal):
    wiring = np.random.default_rng(0).permutation(24)
    probe = probeinterface.Probe(ndim=2)
    probe.set_contacts(POINTS)
    probe.set_device_channel_indices(wiring)
    probeinterface.write_probeinterface("probe.json", probe)
    values = np.c_[X[:, np.argsort(wiring)][:, REVERSED], np.arange(len(X)) // 50 % 2]
    (100 * values).astype("<i2").tofile("a.dat")
    line = "check a.dat --dtype int16 --positions probe.json"
    printed = run(f"{line} --channels 25 --out out", status=1).stdout
    assert "channels 8 to 15 are in reverse order" in printed
    repaired = probeinterface.read_probeinterface("out/mended.json").probes[0]
    np.testing.assert_array_equal(repaired.device_channel_indices, REVERSED[wiring])
    assert "as if there were 25 channels" in refusal(f"{line} --channels 20")
    (100 * values[:, :20]).astype("<i2").tofile("a.dat")
    message = refusal(f"{line} --channels 20")
    assert "wired to 24 device channels, and the recording has 20" in message


def test_a_change_of_wiring_is_timed_from_the_recordings_own_rate_and_map(run):
    raw = raw_of(np.r_[X[:1000, REVERSED], X[1000:]])
    layout = dict(zip(NAMES, np.pad(POINTS / 100, [(0, 0), (0, 1)]), strict=True))
    raw.set_montage(mne.channels.make_dig_montage(layout, coord_frame="head"))
    raw.save("a_raw.fif.gz", verbose="error")
    record = json.loads(run("check a_raw.fif.gz --out out --json", status=1).stdout)
    assert record["change_time"] == pytest.approx(4, abs=0.3)
    earlier = pd.read_csv("out/channels.csv")["site_of_before_change"]
    assert earlier.tolist() == [NAMES[j] for j in REVERSED]


def test_discover_and_apply_read_one_sensor_type_and_only_the_rows_asked_for(run, refusal):
    line = datasets.make_gaussian_field(2000, (12,), random_state=0)
    raw = raw_of(np.c_[line, X[:, :12]], kinds=["seeg"] * 12 + ["eeg"] * 12)
    raw.info["bads"] = ["E1"]
    raw.save("a_raw.fif", verbose="error")
    assert "'seeg' (12 channels), 'eeg' (12 channels). Choose" in refusal("discover a_raw.fif")
    printed = run("discover a_raw.fif --array seeg --mixing permutation --out out").stdout
    assert "Set aside: E1 (marked bad)" in printed
    run("apply out a_raw.fif --array seeg --out y.npy")
    np.testing.assert_allclose(np.load("y.npy").sum(1), 1e-6 * line[:, 1:].sum(1), atol=1e-10)


@pytest.mark.parametrize(("data", "named"), [("eeg", "vhdr"), ("eeg", "eeg"), ("dat", "dat")])
def test_a_recording_of_several_files_opens_by_its_header_or_its_samples(tmp_path, data, named):
    stored = (100 * X[:50, :3]).astype("<i2")
    stored.tofile(tmp_path / f"a.{data}")
    (tmp_path / "a.vmrk").write_text("Brain Vision Data Exchange Marker File, Version 1.0\n")
    (tmp_path / "a.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\n"
        f"DataFile=a.{data}\nMarkerFile=a.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\n"
        "NumberOfChannels=3\nSamplingInterval=4000\n[Binary Infos]\nBinaryFormat=INT_16\n"
        "[Channel Infos]\nCh1=Fz,,0.5,mV\nCh2=Cz,,0.5,mV\nCh3=Pz,,0.5,mV\n"
    )
    table = read_samples(tmp_path / f"a.{named}")
    assert table.names == ["Fz", "Cz", "Pz"]
    np.testing.assert_allclose(table.numbers(), 0.5e-3 * stored)


def test_a_recording_is_read_only_as_far_as_it_is_sliced(tmp_path, monkeypatch):
    raw_of(X).save(tmp_path / "a_raw.fif", verbose="error")
    spans, read = [], mne.io.Raw._read_segment_file

    def spy(self, data, idx, fi, start, stop, *rest):
        spans.append(stop - start)
        return read(self, data, idx, fi, start, stop, *rest)

    monkeypatch.setattr(mne.io.Raw, "_read_segment_file", spy)
    rows = read_samples(tmp_path / "a_raw.fif").lazy(["E5", "E2"])[100:130]
    np.testing.assert_allclose(rows, 1e-6 * X[100:130, [4, 1]], rtol=1e-5)
    assert spans == [1, 30]  # the last row is read on opening, to catch a truncated file


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("check a.csv", "holds no positions.*--positions"),
        ("check a.csv --positions typo.tsv", r"1 of the 24.*unused names are F1.*--drop E1"),
        (
            "check a.csv --positions biosemi16",
            "no position in the montage biosemi16 for 24 of the 24",
        ),
        ("check a.csv --positions lost.tsv", "lost.tsv does not exist"),
        ("map a.csv --known E1", "ch7=1.5,2"),
        ("map a.csv --known E99=1,2", "no column 'E99'"),
        ("map a.csv --positions positions.csv --out .", "replace its own input"),
        ("map broken.edf", "MNE cannot read broken.edf"),
    ],
)
def test_mistakes_are_explained(refusal, line, words):
    pd.DataFrame(X[:100], columns=NAMES).to_csv("a.csv", index=False)
    sites("typo.tsv", ["F1", *NAMES[1:]])
    sites("positions.csv")
    Path("broken.edf").write_bytes(b"0 not a recording")
    assert re.search(words, refusal(line))


def test_a_missing_extra_is_named(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "mne", None)
    Path("a.edf").write_bytes(b"0")
    assert "pip install '.[recordings]'" in refusal("map a.edf")
