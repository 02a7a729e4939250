"""A mended object is of the kind that was given, and holds the true signal at every site."""

import dask.array as da
import mne
import numpy as np
import pandas as pd
import pint
import polars as pl
import probeinterface
import pyarrow as pa
import pytest
import wfdb
import xarray
from spikeinterface.core import NumpyRecording

from symlift import InputError
from symlift._arrays.inputs.joining import join
from symlift._arrays.inputs.mending import mended
from symlift._arrays.inputs.recording import open_recording

NAMES = ["Fp1", "Cz", "O2", "T7", "Pz", "F4"]
POINTS = np.c_[np.arange(6) % 2, np.arange(6)] * 20.0 + 5
TRUE = np.random.default_rng(0).integers(-999, 999, (200, 6)).astype(float)
ORDER, PLAIN = np.array([1, 2, 0, 3, 4, 5]), np.ones(6)
SIGNS = np.array([1, -1, 1, 1, 1, -1])
STRETCH = (70, 130, np.array([1, 2, 0, 5, 3, 4]), np.array([-1, 1, 1, 1, 1, 1]))


def raw(X, placed=False):
    """With a trigger among the sensors, which no repair may touch."""
    info = mne.create_info(["Fp1", "STI", *NAMES[1:]], 100, ["eeg", "stim"] + ["eeg"] * 5)
    result = mne.io.RawArray(np.insert(X, 1, 7, axis=1).T, info, verbose="error")
    return result.set_montage("biosemi32") if placed else result


def spikes(X, placed=False):
    """Two segments of unsigned samples, whose zero is the middle of their range."""
    result = NumpyRecording(np.split((X + 2000).astype("u2"), 2), 100.0, channel_ids=NAMES)
    result.set_channel_gains(1.0)
    result.set_channel_offsets(-2000.0)
    if placed:
        probe = probeinterface.Probe(ndim=2)
        probe.set_contacts(POINTS)
        probe.set_device_channel_indices(range(6))
        result.set_probe(probe)
    return result


KINDS = {
    "array": lambda X: X.astype("i2"),
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES),
    "polars": lambda X: pl.DataFrame(X, NAMES),
    "arrow": lambda X: pa.table(dict(zip(NAMES, X.T, strict=True))),
    "xarray": lambda X: xarray.DataArray(X, {"channel": NAMES}, ("time", "channel")),
    "dask": lambda X: da.from_array(X, (64, 6)),
    "pint": lambda X: pint.get_application_registry().Quantity(X, "mV"),
    "raw": raw,
    "placed raw": lambda X: raw(X, True),
    "epochs": lambda X: mne.make_fixed_length_epochs(raw(X, True), 1, verbose="error"),
    "spikes": spikes,
    "placed spikes": lambda X: spikes(X, True),
    "wfdb": lambda X: wfdb.Record(X, n_sig=6, fs=100, units=["mV"] * 6, sig_name=NAMES),
}


def samples(value):
    return np.asarray(open_recording(value).samples.values)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("by_site", [True, False])
@pytest.mark.parametrize(("signs", "stretches"), [(PLAIN, []), (SIGNS, []), (SIGNS, [STRETCH])])
def test_a_mended_recording_has_the_true_signal_at_each_site(kind, by_site, signs, stretches):
    X = TRUE[:, ORDER] * signs
    for start, stop, order, factors in stretches:
        X[start:stop] = TRUE[start:stop, order] * factors
    given = KINDS[kind](X)
    before = open_recording(given)
    result = mended(given, before.channels, ORDER, signs, stretches, by_site=by_site)

    family = NumpyRecording.__base__ if "spikes" in kind else type(given)
    assert isinstance(result, family)
    np.testing.assert_array_equal(samples(given), X)
    assert open_recording(result).channels.names == before.channels.names
    sites = np.arange(6)
    if before.positions is not None:
        sites = ORDER if by_site else sites
        np.testing.assert_array_equal(
            join(None, result).positions, join(None, given).positions[sites]
        )
    np.testing.assert_array_equal(samples(result), TRUE[:, sites])
    if "raw" in kind:
        assert (result.get_data("STI") == 7).all()


def test_the_mark_of_a_bad_channel_follows_its_samples():
    given = raw(TRUE[:, ORDER])
    given.info["bads"] = ["Fp1"]
    assert mended(given, open_recording(given).channels, ORDER, PLAIN).info["bads"] == ["Cz"]


def test_the_check_of_one_sensor_type_mends_the_whole_recording():
    whole = raw(TRUE[:, ORDER]).set_channel_types({"STI": "ecog"}, verbose="error")
    result = mended(whole, open_recording(whole.copy().pick("eeg")).channels, ORDER, PLAIN)
    np.testing.assert_array_equal(result.get_data("eeg").T, TRUE)


def test_a_map_says_what_it_cannot_hold_and_a_recording_what_it_lacks():
    channels = open_recording(raw(TRUE)).channels
    table = pl.DataFrame({"name": NAMES, "x": POINTS[:, 0], "y": POINTS[:, 1]})
    with pytest.warns(UserWarning, match="Give mend the recording"):
        result = mended(table, channels, ORDER, SIGNS)
    assert result.equals(table.with_columns(x=POINTS[ORDER, 0], y=POINTS[ORDER, 1]))
    with pytest.raises(InputError, match="lacks some channels"):
        mended(raw(TRUE).drop_channels("O2"), channels, ORDER, PLAIN)
    with pytest.raises(InputError, match="until row 130, and this recording has 100"):
        mended(raw(TRUE[:100]), channels, ORDER, SIGNS, [STRETCH])


def test_a_spikeinterface_recording_is_read_only_where_it_is_sliced(monkeypatch):
    recording, spans = spikes(TRUE), []
    segment = type(recording.segments[0])
    read = segment.get_traces

    def spy(self, start_frame, end_frame, channel_indices):
        spans.append(end_frame - start_frame)
        return read(self, start_frame, end_frame, channel_indices)

    monkeypatch.setattr(segment, "get_traces", spy)
    result = mended(recording, open_recording(recording).channels, ORDER, SIGNS, [STRETCH])
    assert open_recording(result).samples.values[95:103].shape == (8, 6)
    assert spans == [5, 3]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_other_columns_of_a_table_are_left_as_they_are(frame):
    def table(X):
        others = {"ns": 2**60 + np.arange(200), "note": ["rest", None] * 100}
        return frame(others | dict(zip(NAMES[::-1], X.T[::-1], strict=True)))

    channels = open_recording(KINDS["pandas"](TRUE)).channels
    assert mended(table(TRUE[:, ORDER] * SIGNS), channels, ORDER, SIGNS).equals(table(TRUE))


def test_a_mended_wfdb_record_can_be_written(tmp_path):
    X, folder = TRUE * np.arange(1, 7) + 300, str(tmp_path)
    wfdb.wrsamp("a", 100, ["mV"] * 6, NAMES, X[:, ORDER] * SIGNS, fmt=["16"] * 6, write_dir=folder)
    given = wfdb.rdrecord(tmp_path / "a", physical=False)
    mended(given, open_recording(given).channels, ORDER, SIGNS).wrsamp(write_dir=folder)
    np.testing.assert_allclose(wfdb.rdrecord(tmp_path / "a").p_signal, X, atol=0.2)
