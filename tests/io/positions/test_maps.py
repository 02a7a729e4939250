"""Files of positions are read as people save them, and come back mended in the same form."""

from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest

from symlift import InputError
from symlift._arrays.inputs.joining import join
from symlift._arrays.inputs.recording import Channels
from symlift._io.positions.maps import read_positions, write_mended

CYCLE = np.array([1, 2, 0, 3])
POINTS = np.array([[0.5, 1], [2, 3], [7, 1.25], [3, 9]])
TEXTS = {
    "bids.tsv": "name\tx\ty\tz\tsize\nA\t0.5\t1\tn/a\tn/a\nB\t2\t3\tn/a\t4\nC\t7\t1.25\tn/a\t5\n"
    "D\t3\t9\tn/a\t6\n",
    "excel.csv": "\ufeffX;Y;Label\r\n0,5;1;A\r\n2;3;B\r\n7;1,25;C\r\n3;9;D",
    "pandas.csv": ",name,x,y\n0,A,0.5,1\n1,B,2,3\n2,C,7,1.25\n3,D,3,9\n",
    "indexed.csv": ",x,y\nA,0.5,1\nB,2,3\nC,7,1.25\nD,3,9\n",
    "spaces.txt": "# by hand\nA  0.5 1\nB  2   3\n\nC  7   1.25\nD  3   9\n",
    "bare.csv": "0.5,1\n2,3\n7,1.25\n3,9\n",
    "montage.sfp": "A 0.5 1 0\nB 2 3 0\nC 7 1.25 0\nD 3 9 0\n",
    "montage.loc": "1\t-18\t0.5\tA\r\n2\t18\t0.4\tB\r\n3\t90\t0.25\tC\r\n4\t-90\t0.3\tD",
    "montage.txt": "Site Theta Phi\nA -92 -72\nB 92 72\nC -60 -51\nD 46 0\n",
    "montage.elc": "UnitPosition mm\nPositions\n1 2 3\n4 5 7\n9 1 1\n2 8 3\nLabels\nA\nB\nC\nD\n",
}


def write(path):
    table = pd.DataFrame({"name": [*"ABCD"], "x": POINTS[:, 0], "y": POINTS[:, 1]})
    if path.suffix == ".npy":
        np.save(path, POINTS)
    elif path.suffix == ".xlsx":
        table.to_excel(path, index=False)
    else:
        path.write_bytes(TEXTS[path.name].encode())
    return path


@pytest.mark.parametrize("name", [*TEXTS, "bare.npy", "sheet.xlsx"])
def test_a_map_is_read_and_mended(name, tmp_path):
    given = read_positions(write(tmp_path / name))
    assert given.sites.names == (None if name.startswith("bare") else [*"ABCD"])
    write_mended(given, CYCLE, tmp_path)
    suffix = Path(name).suffix.replace(".elc", ".tsv")
    repaired = read_positions(tmp_path / f"mended{suffix}").sites
    assert repaired.names == given.sites.names
    np.testing.assert_allclose(repaired.positions, given.sites.positions[CYCLE])
    if not name.startswith("montage"):
        np.testing.assert_array_equal(given.sites.positions, POINTS)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("excel.csv", "\ufeffX;Y;Label\r\n2;3;A\r\n7;1,25;B\r\n0,5;1;C\r\n3;9;D"),
        ("pandas.csv", ",name,x,y\n0,A,2,3\n1,B,7,1.25\n2,C,0.5,1\n3,D,3,9\n"),
        ("montage.loc", "1\t18\t0.4\tA\r\n2\t90\t0.25\tB\r\n3\t-18\t0.5\tC\r\n4\t-90\t0.3\tD"),
    ],
)
def test_a_mended_table_keeps_its_notation(name, expected, tmp_path):
    write_mended(read_positions(write(tmp_path / name)), CYCLE, tmp_path)
    assert (tmp_path / name).with_stem("mended").read_bytes() == expected.encode()


def test_a_list_of_angles_is_read_as_points_on_a_sphere(tmp_path):
    points = read_positions(write(tmp_path / "montage.txt")).sites.positions
    np.testing.assert_allclose(np.linalg.norm(points, axis=1), 0.095)


def test_a_digitised_montage_is_read_and_mended(tmp_path):
    places = dict(zip("ABCD", np.c_[POINTS, POINTS[::-1, 0]] / 100, strict=True))
    mne.channels.make_dig_montage(places, coord_frame="head").save(tmp_path / "cap-dig.fif")
    given = read_positions(tmp_path / "cap-dig.fif")
    write_mended(given, CYCLE, tmp_path)
    repaired = read_positions(tmp_path / "mended-dig.fif").sites
    assert repaired.names == [*"ABCD"]
    np.testing.assert_allclose(repaired.positions[:, :2], POINTS[CYCLE] / 100, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("probe.json", '{"SamplingFrequency": 250}', "not a ProbeInterface file"),
        ("probe.prb", "channel_groups = {}", "Python script"),
        ("wide.csv", "a,b,c,d\n1,2,3,4\n5,6,7,8\n", "call them x, y and z"),
        ("typo.csv", "name,x,y\nA,1,2\nB,one,3\nC,2,2\n", "row 3, column 'x': 'one'.*x, y and"),
        ("endless.csv", "name,x,y\nA,1,2\nB,inf,3\nC,2,2\n", "row 3: a coordinate is infinite"),
        ("polar.csv", "name,theta,radius\nA,1,2\nB,2,3\nC,2,2\n", "gives angles"),
    ],
)
def test_a_file_that_is_no_map_is_explained(name, text, words, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{words}") as caught:
        read_positions(tmp_path / name)
    assert " --" not in str(caught.value)  # the flags for reading do not apply to positions


GRID = np.argwhere(np.ones((2, 4))) * [1.5, 2.5]
LISTED = [5, 2, 7, 0, 3, 6, 1, 4]


@pytest.mark.parametrize(
    ("name", "header", "line", "encoding"),
    [
        ("a.csv", "ch,x,y\n", "{j},{x},{y}\n", "utf-8"),
        ("a.csv", "index,x,y\n", "{j},{x},{y}\n", "utf-8"),
        ("a.csv", "x [µm];y [µm];chanMap\r\n", "{x};{y};{n}\r\n", "cp1252"),
        ("a.txt", "Nr\tx\ty\r\n", "{n}\t{x}\t{y}\r\n", "utf-16"),
        ("a.txt", "", " {n}  {x} {y}\n", "utf-8"),
        ("a.xyz", "", "{n}\t{x}\t{y}\t0\t   E{n}\n", "utf-8"),
    ],
)
def test_each_numbered_channel_gets_its_mended_place(name, header, line, encoding, tmp_path):
    def text(points):
        lines = (line.format(j=j, n=j + 1, x=points[j, 0], y=points[j, 1]) for j in LISTED)
        return header + "".join(lines)

    (path := tmp_path / name).write_bytes(text(GRID).encode(encoding))
    given, order = read_positions(path), np.r_[CYCLE, 4:8]
    joined = join(given.sites, Channels.of(None, 8))
    np.testing.assert_array_equal(joined.positions[:, :2], GRID)
    write_mended(given, joined.repair(order), tmp_path)
    assert path.with_stem("mended").read_bytes().decode(encoding) == text(GRID[order])


def test_odd_names_are_read_and_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=cmd()", "NA", "-1+x", "a, b"]
    table = pd.DataFrame({"name": names, "x": -POINTS[:, 0], "y": POINTS[:, 1]})
    table.to_csv(tmp_path / "a.csv", index=False)
    write_mended(read_positions(tmp_path / "a.csv"), CYCLE, tmp_path)
    assert "\n'=cmd(),-2.0,3.0\nNA," in (tmp_path / "mended.csv").read_text()
    assert read_positions(tmp_path / "mended.csv").sites.names == names


@pytest.mark.parametrize("source", ["biosemi32", "a.elc"])
def test_mne_reads_a_mended_montage_back_in_the_right_frame(source, tmp_path):
    def on_the_head(montage):
        info = mne.create_info(names, 100, "eeg").set_montage(montage, verbose="error")
        return np.array([channel["loc"][:3] for channel in info["chs"]])

    (tmp_path / "a.elc").write_text(
        "UnitPosition mm\nPositions\n-86 -20 -48\n86 -20 -48\n0 87 -40\n"
        "-29 84 -7\n0 -9 100\n30 -112 9\n-84 -16 -9\nLabels\nLPA\nRPA\nNz\nFp1\nCz\nO2\nT7\n"
    )
    given = read_positions(tmp_path / source if "." in source else Path(source))
    names = ["Fp1", "Cz", "O2", "T7"]
    write_mended(given, join(given.sites, Channels.of(names, 4)).repair(CYCLE), tmp_path)
    expected = on_the_head(given.held)[CYCLE]
    table = mne.channels.read_custom_montage(tmp_path / "mended.tsv")
    np.testing.assert_allclose(on_the_head(table), expected, atol=1e-6)
    whole = mne.channels.read_dig_fif(tmp_path / "mended-dig.fif", verbose="error")
    np.testing.assert_allclose(on_the_head(whole), expected, atol=1e-6)
