"""Recordings in their own formats, and the place of their columns on the device."""

import json
import shlex

import edfio
import mne
import numpy as np
import pandas as pd
import probeinterface
import pytest

from symlift import InputError
from symlift._io.positions.given import GivenMap
from symlift._io.positions.maps import locate
from symlift._io.recordings.reading import read_samples, recording_of
from symlift._io.tables import ReadOptions

X = np.random.default_rng(0).standard_normal((1000, 10))
POINTS = np.c_[np.zeros(8), np.arange(8) * 20.0]
NAMES = [f"ch{j}" for j in range(8)]
WORDS = ["Fp1", "Fp2", "F3", "Fz", "F4", "C3", "Cz", "C4"]


def raw_of(names):
    info = mne.create_info(names, 100, "eeg")
    return mne.io.RawArray(1e-6 * X[:, : len(names)].T, info, verbose="error")


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    ("header", "drop", "contacts"),
    [
        ([*NAMES, "sync"], ["ch5"], [0, 1, 2, 3, 4, 6, 7]),
        ([*WORDS, "sync"], ["C3"], [0, 1, 2, 3, 4, 6, 7]),
        ([*NAMES, "sync"], ["ch0"], range(1, 8)),
        (["gate", *NAMES], [], range(8)),
        (["gate", *NAMES, "sync"], ["gate", "ch7"], range(7)),
        (["time", *WORDS], ["time"], range(8)),
        (["gate", *WORDS], ["gate"], None),
    ],
)
def test_a_probe_counts_the_devices_channels(header, drop, contacts, tmp_path):
    frame = pd.DataFrame(X[:, : len(header)], columns=header)
    frame.assign(**{"time": np.arange(1000) / 100} if "time" in header else {}).to_csv(
        tmp_path / "a.csv"
    )
    probe = probeinterface.Probe(ndim=2)
    probe.set_contacts(POINTS)
    probe.set_device_channel_indices(range(8))
    table = read_samples(tmp_path / "a.csv", ReadOptions(drop=tuple(drop)))
    if contacts is None:
        with pytest.raises(InputError, match="names column 1, which was left out"):
            locate(table, GivenMap.of(probe, "a probe"))
    else:
        joined = locate(table, GivenMap.of(probe, "a probe"))[1]
        np.testing.assert_array_equal(joined.positions, POINTS[list(contacts)])


def test_the_suggested_flags_survive_a_shell(tmp_path):
    extra = ["POL $A2", "a, 'b'"]
    pd.DataFrame(X, columns=[*WORDS, *extra]).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError) as caught:
        locate(read_samples(tmp_path / "a.csv"), GivenMap.of("biosemi32", "a cap"))
    flags = str(caught.value).rpartition(" with ")[2]
    assert "'POL $A2'" in flags
    assert shlex.split(flags) == ["--drop", extra[0], "--drop", extra[1]]


def test_slices_of_an_edf_file_with_mixed_rates_are_those_of_the_whole(tmp_path):
    signals = [edfio.EdfSignal(X[:: 1 + j, j], 100 / (1 + j), label=f"E{j}") for j in range(2)]
    edfio.Edf(signals).write(tmp_path / "a.edf")
    whole = mne.io.read_raw_edf(tmp_path / "a.edf", preload=True, verbose="error").get_data().T
    np.testing.assert_allclose(read_samples(tmp_path / "a.edf").lazy()[130:470], whole[130:470])


def test_an_edf_file_of_annotations_alone_is_explained(tmp_path):
    edfio.Edf([], annotations=[edfio.EdfAnnotation(0, 30, "Sleep")]).write(tmp_path / "a.edf")
    with pytest.raises(InputError, match="holds no signals"):
        read_samples(tmp_path / "a.edf")


def test_a_cnt_file_that_is_not_ants_never_reaches_ants_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(mne.io, "read_raw_ant", lambda *_, **__: pytest.fail("it would crash"))
    (tmp_path / "a.cnt").write_bytes(b"Version 3.0" + bytes(2000))
    with pytest.raises(InputError, match="MNE cannot read"):
        read_samples(tmp_path / "a.cnt")


def test_a_file_that_was_recorded_with_active_shielding_is_read(tmp_path):
    raw = raw_of(WORDS)
    with raw.info._unlock():
        raw.info["maxshield"] = True
    raw.save(tmp_path / "a_raw.fif", verbose="error")
    with pytest.raises(ValueError, match="Shield"):
        mne.io.read_raw(tmp_path / "a_raw.fif", verbose="error")
    assert read_samples(tmp_path / "a_raw.fif").names == WORDS


@pytest.mark.parametrize("folder", ["sub-1/eeg", "."])
def test_bids_sidecars_give_types_and_bad_channels(folder, tmp_path):
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    raw_of(WORDS).export(path := tmp_path / folder / "sub-1_task-a_eeg.edf", verbose="error")
    (tmp_path / "dataset_description.json").write_text(json.dumps({"Name": "a"}))
    kinds = ["EEG", "REF", "GSR", "PPG", "TEMP", "AUDIO", "EEG", "EEG"]
    sidecar = pd.DataFrame({"name": WORDS, "type": kinds, "units": "uV", "status": "good"})
    sidecar.loc[6, "status"] = "bad"
    inherited = "task-a_channels.tsv" if folder != "." else "sub-1_task-a_channels.tsv"
    sidecar.to_csv(tmp_path / inherited, sep="\t", index=False)
    table = read_samples(path)
    recording = recording_of(table, table.lazy())
    assert (table.names, recording.bad) == (["Fp1", "Cz", "C4"], (1,))
    assert recording.channels.device_channels.tolist() == [0, 6, 7]
