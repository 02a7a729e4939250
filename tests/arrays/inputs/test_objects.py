"""MNE and ProbeInterface objects and tables of positions, as users hold them in Python."""

import mne
import numpy as np
import pandas as pd
import probeinterface
import pytest

from symlift import ChannelMap, InputError, SymmetryLift, check_map, datasets
from symlift._arrays.inputs.joining import as_sites, join, rows_by_name
from symlift._arrays.inputs.mending import mended
from symlift._arrays.inputs.recording import Channels, as_recording, open_recording

NAMES = ["Fp1", "Cz", "O2", "T7"]
POINTS = np.array([[0.0, 1, 5], [2, 3, 4], [7, 1, 1], [3, 9, 2]])
CYCLE = np.array([1, 2, 0, 3])  # unlike a swap, this differs from its inverse


def channel_sites(positions, names, count):
    return join(positions, Channels.of(names, count))


def raw_of(X, names, kinds="eeg"):
    return mne.io.RawArray(1e-6 * X.T, mne.create_info(names, 250, kinds), verbose="error")


def frame():
    table = pd.DataFrame(POINTS, columns=["X [mm]", "Y [mm]", "Z [mm]"]).assign(size=5)
    return table.assign(material="tin", Name=NAMES).iloc[[3, 1, 0, 2], ::-1]


def montage():
    places = dict(zip(NAMES, POINTS, strict=True)) | {"Pz": np.ones(3)}
    return mne.channels.make_dig_montage(dict(reversed(places.items())), coord_frame="head")


def info():
    result = mne.create_info(NAMES[::-1], 250, "eeg")
    for channel, point in zip(result["chs"], POINTS[::-1], strict=True):
        channel["loc"][:3] = point
    return result


def probe(rows=(2, 0, 3, 1), spare=(8, 8, 8)):
    result = probeinterface.Probe(ndim=3)
    axes = np.tile(np.eye(3)[:2], (len(rows) + 1, 1, 1))
    result.set_contacts(np.vstack([POINTS[list(rows)], spare]), plane_axes=axes)
    result.set_device_channel_indices([*rows, -1])
    return result


def probe_group():
    group = probeinterface.ProbeGroup()
    group.add_probe(probe((2, 0)))
    group.add_probe(probe((3, 1), (9, 9, 9)))
    return group


FORMS = {
    "array": POINTS.copy,
    "frame": frame,
    "indexed frame": lambda: pd.DataFrame(POINTS, NAMES).iloc[::-1],
    "mapping": lambda: dict(zip(NAMES[::-1], POINTS[::-1], strict=True)),
    "montage": montage,
    "info": info,
    "probe": probe,
    "probe group": probe_group,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_map_is_matched_and_mended_in_its_own_form(form):
    given = FORMS[form]()
    repaired = mended(given, Channels.of(NAMES, 4), CYCLE, np.ones(len(CYCLE)))
    assert type(repaired) is type(given)
    np.testing.assert_array_equal(channel_sites(repaired, NAMES, 4).positions, POINTS[CYCLE])
    np.testing.assert_array_equal(channel_sites(given, NAMES, 4).positions, POINTS)


def test_names_match_through_their_decorations_but_never_by_a_guess():
    wanted = ["EEG FP1-REF", "Cz..", "ch007", "a", "Oz", "B"]
    listed = ["cz", "Fp1", "CH 7", "A", "a", "b", "b."]
    assert rows_by_name(listed, wanted).tolist() == [1, 0, 2, 4, -1, -1]


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_positions_follow_their_numbers(first):
    table = pd.DataFrame({"channel": np.arange(4) + first, "x": POINTS[:, 0]}).iloc[::-1]
    np.testing.assert_array_equal(channel_sites(table, None, 4).positions, POINTS[:, :1])


def test_only_the_sites_that_are_in_use_are_offered_for_placing():
    assert sorted(as_sites("biosemi32", NAMES).names) == sorted(NAMES)
    assert len(as_sites("biosemi32", ["1", "2"]).positions) == 32
    assert len(as_sites(probe()).positions) == 4


@pytest.mark.parametrize(
    ("positions", "words"),
    [
        (frame().iloc[1:], "no position in positions for 1 of the 4 channels: T7"),
        (frame().assign(Name="Cz"), "Two positions are named 'Cz'"),
        (POINTS[:3], "4 channels and 3 positions"),
        ("biosemi31", "no montage named 'biosemi31'. It has .*biosemi32"),
    ],
)
def test_maps_that_do_not_fit_are_explained(positions, words):
    with pytest.raises(InputError, match=words):
        channel_sites(positions, NAMES, 4)


def test_a_recording_gives_one_sensor_type():
    X = np.random.default_rng(0).standard_normal((500, 4))
    raw = raw_of(X, NAMES, ["eeg", "stim", "eeg", "eog"])
    raw.info["bads"] = ["O2"]
    recording = as_recording(raw)
    assert (recording.samples.names, recording.bad, recording.rate) == (["Fp1", "O2"], (1,), 250)
    np.testing.assert_allclose(recording.samples.values[7:9], 1e-6 * X[7:9, ::2])
    epochs = mne.make_fixed_length_epochs(raw, 1, verbose="error")
    np.testing.assert_allclose(as_recording(epochs).samples.values, 1e-6 * X[:, ::2])
    with pytest.raises(InputError, match=r"types eeg, mag.*pick\('eeg'\)"):
        as_recording(raw_of(X, NAMES, ["eeg", "mag", "eeg", "mag"]))


def test_a_raw_is_checked_against_its_own_montage_and_mended():
    X, points, names = datasets.make_sensor_array(2000, 24, random_state=0)
    X[:, [2, 9, 20]] = X[:, [20, 9, 2]]
    raw, places = raw_of(X, names), np.pad(points / 100, [(0, 0), (0, 1)])
    layout = dict(zip(names, places, strict=True))
    raw.set_montage(mne.channels.make_dig_montage(layout, coord_frame="head"))
    raw.info["bads"] = ["E10"]
    result = check_map(raw, raw.info)
    assert [fault.channels for fault in result.faults] == [(2, 20)]
    assert result.bad_channels == {"E10": "marked bad"}
    assert check_map(raw, result.mend(raw)).status == "consistent"


@pytest.mark.parametrize("model", [ChannelMap(), SymmetryLift(mixing="permutation")], ids=repr)
def test_estimators_take_a_raw_and_leave_out_its_bad_channels(model):
    X = datasets.make_gaussian_field(1500, (12,), random_state=0)
    raw = raw_of(X, [f"E{j}" for j in range(12)])
    raw.info["bads"] = ["E11"]
    model.set_params(random_state=0).fit(raw)
    assert model.verdict_.positive
    assert (getattr(model, "set_aside_", None) or model.doubts_)["E11"] == "marked bad"
    table = pd.DataFrame(1e-6 * X, columns=raw.ch_names)
    np.testing.assert_allclose(model.transform(raw), model.transform(table), atol=1e-11)


def test_a_hum_is_named_in_hertz_where_the_rate_is_known():
    X = datasets.make_gaussian_field(3000, (12,), random_state=0)
    X = X + 3 * np.sin(2 * np.pi * 50 / 250 * np.arange(3000))[:, None]
    raw = mne.io.RawArray(1e-6 * X.T, mne.create_info(12, 250, "eeg"), verbose="error")
    assert "hum near 50 Hz" in ChannelMap(random_state=0).fit(raw).verdict_.message


def test_rows_that_are_annotated_as_bad_are_missing():
    raw = raw_of(np.ones((1000, 4)), NAMES).set_meas_date(0)
    raw.set_annotations(mne.Annotations([1, 2, 3], 0.2, ["BAD_cable", "blink", "bad"]))
    raw.crop(0.4)
    expected = raw.get_data(reject_by_annotation="NaN", verbose="error").T
    assert np.isnan(expected[:, 0]).sum() == 100
    np.testing.assert_array_equal(open_recording(raw).samples.values[160:700], expected[160:700])
