"""The field's own files give their samples, names, rate, positions and date; studies are found."""

import json
import pickle
from datetime import UTC, datetime
from pathlib import Path

import mne
import mne_bids
import numpy as np
import pandas as pd
import probeinterface
import pynwb
import pytest
import soundfile
import wfdb
from scipy.io import loadmat, savemat

from symlift import InputError, find_recordings
from symlift._arrays.inputs.joining import join
from symlift._arrays.inputs.recording import Channels, open_recording
from symlift._io.positions.maps import own_map, read_positions, write_mended
from symlift._io.recordings.reading import read_samples

X = np.random.default_rng(0).integers(-400, 400, (500, 6)).astype("<i2")
NAMES = ["Fp1", "Cz", "O2", "T7", "Pz", "F4"]
POINTS = np.c_[np.arange(6) % 2, np.arange(6)] * 20.0
CYCLE = np.array([1, 2, 0, 3, 4, 5])
DATE = datetime(2021, 3, 4, 5, 6, 7, tzinfo=UTC)


def opened(path, **options):
    """As a worker would open it."""
    (file,) = find_recordings(path, **options)
    return open_recording(pickle.loads(pickle.dumps(file)))


def test_a_bids_data_set_gives_each_recording_its_own_sidecars(tmp_path):
    for subject in (10, 2):
        info = mne.create_info([*NAMES, "heart"], 100, ["eeg"] * 6 + ["ecg"])
        raw = mne.io.RawArray(1e-6 * np.c_[X, X[:, 0]].T, info, verbose="error")
        raw.set_montage("biosemi32", verbose="error").set_meas_date(DATE.replace(day=subject))
        raw.info["bads"] = [NAMES[subject % 6]]
        place = mne_bids.BIDSPath(str(subject), "a", "rest", root=tmp_path, datatype="eeg")
        mne_bids.write_raw_bids(raw, place, format="EDF", allow_preload=True, verbose="error")
    (copy := tmp_path / "derivatives/clean/sub-2/eeg").mkdir(parents=True)
    (copy / "sub-2_task-rest_eeg.edf").touch()
    files = find_recordings(tmp_path)
    assert [Path(file.label).parts[0] for file in files] == ["sub-2", "sub-10"]
    first, second = map(open_recording, files)
    assert (first.channels.names, first.bad, second.bad) == (NAMES, (2,), (4,))
    assert (first.rate, first.date.day, second.date.day) == (100, 2, 10)
    places = [channel["loc"][:3] for channel in raw.info["chs"][:6]]
    np.testing.assert_allclose(join(None, first).positions, places, atol=1e-6)

    # The data set's own table is mended, so its space and units still match coordsystem.json.
    given = own_map(read_samples(files[0].path))
    write_mended(given, join(given.sites, first).repair(CYCLE), tmp_path)
    old, new = (
        pd.read_csv(f, sep="\t", index_col=0) for f in (given.path, tmp_path / "mended.tsv")
    )
    assert given.path.name.endswith("_electrodes.tsv")
    np.testing.assert_array_equal(new.loc[NAMES], old.loc[NAMES].iloc[CYCLE])


def test_a_wfdb_record_gives_the_signals_of_one_unit(tmp_path):
    units = ["mV", "mmHg", "mV", "mV", "mV", "mmHg"]
    scales = {"fmt": ["16"] * 6, "adc_gain": [100.0] * 6, "baseline": [0] * 6}
    when = {"base_date": DATE.date(), "base_time": DATE.time()}
    wfdb.wrsamp("r", 125, units, NAMES, d_signal=X, write_dir=str(tmp_path), **scales, **when)
    for path in (tmp_path, tmp_path / "r.hea", tmp_path / "r.dat"):
        recording = opened(path)
        np.testing.assert_allclose(recording.samples.values[7:40], X[7:40, [0, 2, 3, 4]] / 100)
    assert (recording.rate, recording.date) == (125, DATE)
    assert opened(tmp_path, array="mmHg").channels.names == ["Cz", "F4"]
    (tmp_path / "r.dat").write_bytes(X[:100].tobytes())
    with pytest.raises(InputError, match="wfdb cannot read"):
        opened(tmp_path)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_a_sound_file_gives_its_channels_and_rate(subtype, tmp_path):
    soundfile.write(tmp_path / "a.WAV", X / 2**15, 8000, subtype)
    recording = opened(tmp_path)
    assert (recording.rate, recording.channels.names) == (8000, None)
    np.testing.assert_array_equal(recording.samples.values[7:40], X[7:40] / 2**15)


def test_each_trigger_of_a_spikeglx_run_is_a_recording_with_its_probe(tmp_path):
    values = np.random.default_rng(0).integers(-400, 400, (2, 50, 385)).astype("<i2")
    for trigger, samples in enumerate(values):
        samples.tofile(file := tmp_path / f"a_g0_t{trigger}.imec0.ap.bin")
        meta = {
            "fileName": f"D:/{file.name}",
            "fileCreateTime": f"2021-03-04T05:06:0{trigger}",
            "fileSizeBytes": samples.nbytes,
            "firstSample": 0,
            "typeThis": "imec",
            "imDatPrb_pn": "NP1000",
            "imDatPrb_type": 0,
            "imDatPrb_sn": 1,
            "imAiRangeMax": 0.512,
            "imSampRate": 30000,
            "nSavedChans": 385,
            "snsApLfSy": "384,0,1",
            "snsSaveChanSubset": "0:383,768",
            "~imroTbl": "(0,384)" + "".join(f"({j} 0 0 500 250 1)" for j in range(384)),
            "~snsChanMap": "(384,384,1)"
            + "".join(f"(AP{j};{j}:{j})" for j in range(384))
            + "(SY0;768:768)",
        }
        file.with_suffix(".meta").write_text("".join(f"{k}={v}\n" for k, v in meta.items()))
    found = find_recordings(tmp_path)[1]
    recording = open_recording(found)
    np.testing.assert_allclose(recording.samples.values[:], 2 * values[1, :, :384], rtol=1e-5)
    assert recording.date == DATE.replace(second=1)
    probe = probeinterface.read_spikeglx(file.with_suffix(".meta"))
    np.testing.assert_array_equal(join(None, recording).positions, probe.contact_positions)

    given, order = own_map(read_samples(found.path)), np.r_[CYCLE, 6:384]
    write_mended(given, join(given.sites, recording).repair(order), tmp_path)
    (mended,) = probeinterface.read_probeinterface(tmp_path / "mended.json").probes
    places = mended.contact_positions[np.argsort(mended.device_channel_indices)]
    np.testing.assert_array_equal(places, probe.contact_positions[order])


def test_an_open_ephys_session_gives_the_probes_stream(tmp_path):
    folder, streams = tmp_path / "Record Node 101/experiment1/recording1", []
    for name, values in {"Rhythm-100.A": X, "NI-DAQmx-102.B": X[:, :2]}.items():
        (inner := folder / "continuous" / name).mkdir(parents=True)
        values.tofile(inner / "continuous.dat")
        np.save(inner / "sample_numbers.npy", np.arange(len(X)))
        about = {"bit_volts": 0.5, "units": "uV"}
        channels = [about | {"channel_name": f"CH{j + 1}"} for j in range(values.shape[1])]
        stream = {"folder_name": f"{name}/", "sample_rate": 3e4, "num_channels": len(channels)}
        streams.append(stream | {"channels": channels})
    structure = {"continuous": streams, "events": [], "spikes": []}
    (folder / "structure.oebin").write_text(json.dumps(structure))
    for path in (tmp_path, folder / "structure.oebin"):
        recording = opened(path)
        np.testing.assert_allclose(recording.samples.values[7:40], X[7:40] / 2)
    assert (recording.channels.names[0], recording.rate) == ("CH1", 30000)


def test_the_probes_of_an_nwb_file_do_not_lie_on_each_other(tmp_path):
    file = pynwb.NWBFile("two probes", "a", DATE)
    device = file.create_device(name="probe")
    for name in "AB":
        group = file.create_electrode_group(name, "a shank", "brain", device)
        for x, y in POINTS[:3]:
            file.add_electrode(group=group, location="brain", rel_x=x, rel_y=y)
    region = file.create_electrode_table_region([*range(6)], "all")
    series = pynwb.ecephys.ElectricalSeries(
        name="raw", data=X, electrodes=region, rate=2500.0, conversion=1e-6
    )
    file.add_acquisition(series)
    with pynwb.NWBHDF5IO(tmp_path / "a.nwb", "w") as stream:
        stream.write(file)
    recording = opened(tmp_path)
    np.testing.assert_allclose(recording.samples.values[7:40], X[7:40], rtol=1e-5)
    assert (recording.rate, recording.date) == (2500, DATE)
    points = join(None, recording).positions
    np.testing.assert_array_equal(points[3:] - points[3], POINTS[:3])
    assert points[3:, 0].min() - points[:3, 0].max() > 40


@pytest.mark.parametrize("name", ["chanMap.mat", "probe.json", "channel_positions.npy"])
def test_a_kilosort_map_is_read_and_written_back_mended(name, tmp_path):
    wiring = np.array([4, 0, 2, 6, 1, 5])  # device channel 3 is not in use
    x, y = POINTS.T
    if name.endswith(".mat"):
        lists = {"chanMap": np.r_[wiring, 3] + 1.0, "chanMap0ind": np.r_[wiring, 3] * 1.0}
        lists |= {"xcoords": np.r_[x, 0], "ycoords": np.r_[y, 0], "connected": np.arange(7) < 6}
        savemat(tmp_path / name, lists | {"fs": 30000.0, "name": "mine"}, oned_as="column")
    elif name.endswith(".json"):
        lists = {"chanMap": wiring.tolist(), "xc": [*x], "yc": [*y], "kcoords": [0] * 6}
        (tmp_path / name).write_text(json.dumps(lists | {"n_chan": 6}))
    else:
        np.save(tmp_path / name, POINTS)
        np.save(tmp_path / "channel_map.npy", wiring)
    given, channels = read_positions(tmp_path / name), Channels.of(None, 8)
    joined, order = join(given.sites, channels), np.r_[CYCLE, 6, 7]
    np.testing.assert_array_equal(joined.positions[wiring], POINTS)
    assert np.flatnonzero(~joined.placed).tolist() == [3, 7]

    (out := tmp_path / "out").mkdir()
    write_mended(given, joined.repair(order), out)
    (written,) = out.iterdir()
    repaired = join(read_positions(written.replace(tmp_path / name)).sites, channels)
    np.testing.assert_array_equal(repaired.positions, joined.positions[order])
    if name.endswith(".mat"):
        content = loadmat(tmp_path / name, mat_dtype=True)
        np.testing.assert_array_equal(content["chanMap"] - 1, content["chanMap0ind"])
        assert (content["name"][0], content["connected"].dtype) == ("mine", bool)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("b/r10.edf b/r2.edf a.vhdr a.eeg a.vmrk .b/r.edf notes.csv", "a.vhdr b/r2.edf b/r10.edf"),
        ("a_raw.fif a_raw-1.fif a-epo.fif cap-dig.fif b-2.fif", "a_raw.fif b-2.fif"),
        ("a.ap.bin a.ap.meta a.lf.bin a.lf.meta b.lf.bin b.lf.meta", "a.ap.bin b.lf.bin"),
        ("a.ds/a.meg4 a.ds/hz.ds/hz.meg4 b.set b.fdt c.ahdr c.eeg", "a.ds b.set c.ahdr"),
        ("r1.csv r2.csv positions.csv out/summary.csv notes.txt", "r1.csv r2.csv"),
        ("r1.csv r2.CSV r3.csv.gz", "r1.csv r2.CSV r3.csv.gz"),
        ("r1.feather r2.arrow", "r1.feather r2.arrow"),
        ("participant1.parquet participant2.parquet", "participant1.parquet participant2.parquet"),
        ("gain=2.edf day=1/a.edf", "day=1/a.edf gain=2.edf"),
        ("a/part.0.parquet a/part.1.parquet b/run=1/x.parquet c.pq", "a b c.pq"),
    ],
)
@pytest.mark.filterwarnings("ignore:Passed over")
def test_a_folder_gives_each_recording_once(names, expected, tmp_path):
    assert found_among(names, tmp_path) == expected.split()


@pytest.mark.parametrize(
    ("names", "named"),
    [
        ("r1.csv r2.csv r3.tsv rat_64_channels.csv positions.csv", "r3.tsv, rat_64_channels.csv"),
        ("r1.edf r2.npy r3.edf.gz r4.dat sub-1_events.tsv photo.png", "r2.npy, r3.edf.gz, r4.dat"),
    ],
)
def test_files_that_may_be_recordings_are_not_passed_over_in_silence(names, named, tmp_path):
    with pytest.warns(UserWarning, match=f"Passed over {named} in"):
        found_among(names, tmp_path)


def found_among(names, folder):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [Path(file.label).as_posix() for file in find_recordings(folder)]


def test_a_folder_with_nothing_to_read_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no recording"):
        find_recordings(tmp_path)
