import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symlift._core.errors import InputError
from symlift._io.results import write_frame, write_table
from symlift._io.tables import read_table


@pytest.mark.parametrize("name", ["a.npy", "a.csv", "a.tsv"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_blocks_give_the_same_file_and_every_digit(tmp_path, name, dtype):
    values = np.random.default_rng(0).standard_cauchy((25, 4)).astype(dtype)
    write_table(path := tmp_path / name, values, list("abcd"))
    whole = path.read_bytes()
    write_table(path, iter(np.array_split(values, 4)), list("abcd"), n_rows=25)
    assert path.read_bytes() == whole
    assert np.array_equal(read_table(path).numbers().astype(dtype), values)


@pytest.mark.parametrize("name", ["a.npy", "a.csv"])
def test_a_failure_leaves_the_earlier_file(tmp_path, name):
    def interrupted():
        yield np.ones((2, 2))
        raise KeyboardInterrupt

    (path := tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_table(path, interrupted(), n_rows=4)
    with pytest.raises(ValueError, match="Expected 4 rows"):
        write_table(path, [np.ones((2, 2))], n_rows=4)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_an_unknown_suffix(tmp_path):
    with pytest.raises(InputError, match=r"\.npy, \.csv or \.tsv"):
        write_table(tmp_path / "a.xlsx", np.ones((2, 2)))


NAMES = st.text("=+-@'\",;#:|\t 1.µna", min_size=1, max_size=5).filter(lambda s: s == s.strip())


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(NAMES, min_size=1, max_size=4, unique=True), st.sampled_from(["a.csv", "a.tsv"]))
def test_names_read_back(tmp_path_factory, names, name):
    values = np.arange(3 * len(names)).reshape(3, -1) + 0.5
    write_table(path := tmp_path_factory.getbasetemp() / name, values, names)
    table = read_table(path)
    assert table.names == names
    assert np.array_equal(table.numbers(), values)


def test_text_cells_stay_text(tmp_path):
    names = ["=1+1", "+x", "-y", "@z", "'q", "a;=b", "#3 µV"]
    frame = pd.DataFrame({"feature": names, "=row": pd.array([-1, None, 2, 3, 4, 5, 6], "Int64")})
    write_frame(path := tmp_path / "sites.csv", frame)
    rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
    assert rows[:3] == [["feature", "'=row"], ["'=1+1", "-1"], ["'+x", ""]]
    table = read_table(path)
    assert table.names == ["feature", "=row"]
    assert table.labels("feature").tolist() == names
