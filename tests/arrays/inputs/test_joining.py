"""Positions are joined to the right channels, or refused."""

import mne
import numpy as np
import pandas as pd
import pint
import probeinterface
import pytest

from symlift import InputError, check_map, datasets
from symlift._arrays.inputs.joining import join, rows_by_name
from symlift._arrays.inputs.mending import mended
from symlift._arrays.inputs.recording import Channels

N = 12
POINTS = np.argwhere(np.ones((3, 4))) * [1.5, 2.5] + 1
SHUFFLE = np.random.default_rng(0).permutation(N)
CYCLE = np.r_[1, 2, 0, 3:N]  # unlike a swap, this differs from its inverse
TABLE = pd.DataFrame(POINTS, columns=["x", "y"])
UNNAMED = Channels.of(None, N)
WORDS = ["Fp1", "Fp2", "F3", "Fz", "F4", "C3", "Cz", "C4", "P3", "Pz", "P4", "Oz"]
COUNTED = [f"ch{j}" for j in range(N)]


def probe(points=POINTS, wiring=range(N), unit="um"):
    result = probeinterface.Probe(ndim=2, si_units=unit)
    result.set_contacts(points)
    if wiring is not None:
        result.set_device_channel_indices(list(wiring))
    return result


def raw_of(names, kinds="eeg"):
    info = mne.create_info(names, 100, kinds)
    return mne.io.RawArray(np.zeros((len(names), 5)), info, verbose="error")


@pytest.mark.parametrize("names", [None, WORDS, COUNTED])
@pytest.mark.parametrize(
    ("heading", "first"),
    [
        *((h, 0) for h in ("ch", "Chan", "index", "device_channel_indices", "chanMap0ind")),
        *((h, 1) for h in ("chanMap", "Pin", "No.", "#", "Channel number", "contact_id")),
    ],
)
def test_a_column_of_numbers_joins_and_stays_when_mended(heading, first, names):
    table = TABLE.assign(**{heading: np.arange(N) + first}).iloc[SHUFFLE]
    channels = Channels.of(names, N)
    np.testing.assert_array_equal(join(table, channels).positions, POINTS)
    repaired = mended(table, channels, CYCLE, np.ones(len(CYCLE))).sort_values(heading)
    np.testing.assert_array_equal(repaired[["x", "y"]], POINTS[CYCLE])


def test_numbers_may_be_an_index_or_keys_or_those_in_the_names():
    for given in (TABLE.rename_axis("ch").iloc[SHUFFLE], {j: POINTS[j] for j in SHUFFLE}):
        np.testing.assert_array_equal(join(given, UNNAMED).positions, POINTS)
    stored = Channels.of([COUNTED[j] for j in SHUFFLE], N)
    np.testing.assert_array_equal(
        join(TABLE.assign(ch=range(N)), stored).positions, POINTS[SHUFFLE]
    )


def test_a_probes_own_table_is_joined_by_its_wiring():
    table = probe(POINTS[SHUFFLE], SHUFFLE).to_dataframe(complete=True)
    channels = Channels.of([str(j) for j in range(N)], N)  # as the contacts are named too
    np.testing.assert_array_equal(join(table, channels).positions, POINTS)


def test_a_coordinate_that_counts_is_no_channel_number():
    zigzag = np.c_[SHUFFLE, SHUFFLE % 2]
    np.testing.assert_array_equal(join(pd.DataFrame(zigzag), UNNAMED).positions, zigzag)
    diagonal = np.c_[range(N), range(N)]
    np.testing.assert_array_equal(join(pd.DataFrame(diagonal), UNNAMED).positions, diagonal)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (TABLE.assign(Kanal=SHUFFLE), "'Kanal' may number the channels"),
        (pd.DataFrame(np.c_[range(N), np.sin(range(N))]), "or be a coordinate"),
        (TABLE.assign(name=sorted(WORDS)), "nothing joins them"),
        (TABLE.assign(name=sorted(COUNTED)), "nothing joins them"),
        (TABLE.assign(ch=SHUFFLE + 100), "numbered up to 111.*nothing joins them"),
        (TABLE.assign(ch=range(N)).iloc[1:], "from 0 or from 1"),
    ],
)
def test_a_doubtful_join_is_refused(table, words):
    with pytest.raises(InputError, match=words):
        join(table, UNNAMED)


def test_named_sites_are_taken_in_order_only_if_the_data_agree():
    X, points, _ = datasets.make_sensor_array(2000, 24, random_state=0)
    names = [*"qwertyuiopasdfghjklzxcvb"]
    assert check_map(X, pd.DataFrame(points, names)).status == "consistent"
    with pytest.raises(InputError, match="not listed in the order of its columns"):
        check_map(X, pd.DataFrame(points, names).sample(frac=1, random_state=0))


@pytest.mark.parametrize("form", ["{}-A1", "{} [uV]", "POL {}", "EEG {}-Ref (µV)", "{}:Cz"])
def test_names_match_as_clinical_systems_write_them(form):
    listed = [f"E{j}" for j in range(N)]
    assert rows_by_name(listed, [form.format(listed[j]) for j in SHUFFLE]).tolist() == [*SHUFFLE]


def test_a_bipolar_channel_is_at_neither_of_its_sites():
    assert rows_by_name(WORDS, ["Fp1-F3", "F3-C3", "C3-P3"]).tolist() == [-1] * 3


def test_columns_in_different_units_are_converted():
    in_cm = POINTS[:, 1] / 10
    for table in (
        pd.DataFrame({"x [mm]": POINTS[:, 0], "y [cm]": in_cm}),
        pd.DataFrame({"x_mm": POINTS[:, 0], "y_cm": in_cm}),
        pd.DataFrame(
            {
                "x": [pint.Quantity(x, "mm") for x in POINTS[:, 0]],
                "y": [pint.Quantity(y, "cm") for y in in_cm],
            }
        ),
    ):
        np.testing.assert_allclose(join(table, UNNAMED).positions, POINTS)


def test_zeros_mean_no_position_unless_sites_are_shared_anyway():
    points = POINTS.copy()
    points[[2, 7]] = 0
    assert np.flatnonzero(~join(points, UNNAMED).placed).tolist() == [2, 7]
    assert join(np.repeat(POINTS[:6] - 1, 2, axis=0), UNNAMED).placed.all()
    raw = raw_of(WORDS).set_montage("biosemi32")
    raw.info["chs"][4]["loc"][:] = 0
    assert np.flatnonzero(~join(raw.info, raw).placed).tolist() == [4]


@pytest.mark.parametrize("given", [probe(), POINTS, TABLE.assign(ch=range(N))], ids=type)
def test_a_map_counts_the_channels_that_are_not_used(given):
    others = np.r_[:5, 6:N]
    typed = raw_of(COUNTED, ["seeg"] * 5 + ["misc"] + ["seeg"] * 6)
    np.testing.assert_array_equal(join(given, typed).positions, POINTS[others])
    np.testing.assert_array_equal(join(given, typed).channels.device_channels, others)
    deleted = raw_of(COUNTED).drop_channels(["ch5"])
    np.testing.assert_array_equal(join(given, deleted).positions, POINTS[others])


def test_a_probe_group_has_its_global_order_and_each_probe_its_unit():
    group = probeinterface.ProbeGroup()
    group.add_probe(probe(POINTS[::2], None))
    group.add_probe(probe(POINTS[1::2] / 1000, None, "mm"))
    interleaved = np.argsort(np.r_[0:N:2, 1:N:2])
    group = probeinterface.ProbeGroup.from_numpy(group.to_numpy(complete=True)[interleaved])
    np.testing.assert_allclose(join(group, UNNAMED).positions, POINTS)
    wiring = mended(group, UNNAMED, CYCLE, np.ones(len(CYCLE))).to_numpy(complete=True)[
        "device_channel_indices"
    ]
    np.testing.assert_array_equal(np.argsort(wiring), CYCLE)


def test_a_mended_raw_has_its_digitised_points_mended_too():
    raw = raw_of(WORDS).set_montage("biosemi32")
    before = np.array([channel["loc"][:3] for channel in raw.info["chs"]])
    repaired = mended(raw, Channels.of(WORDS, N), CYCLE, np.ones(len(CYCLE)))
    listed = np.argsort(
        [mne.channels.make_standard_montage("biosemi32").ch_names.index(w) for w in WORDS]
    )
    for each, expected in ((repaired, before[CYCLE]), (raw, before)):
        np.testing.assert_allclose([point["r"] for point in each.info["dig"][3:]], expected[listed])
        np.testing.assert_allclose([c["loc"][:3] for c in each.info["chs"]], expected)


def test_two_channels_at_every_site_get_an_answer():
    X = datasets.make_gaussian_field(274, (3, 4), random_state=0).reshape(274, N).repeat(2, axis=1)
    X += np.random.default_rng(0).standard_normal(X.shape)
    assert check_map(X, np.repeat(POINTS, 2, axis=0)).status != "faulty"
