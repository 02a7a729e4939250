"""Columns on their way from a table to a model, with their units."""

import numpy as np
import pytest

from symlift import InputError
from symlift._io.tables.geometry import flagged, labels, numbers, rows_with_units


@pytest.mark.parametrize("header", ["v[0],v[1],v[2]", "v(1),v(2),v(3)", "v (9),v (10),v (11)"])
def test_an_index_in_a_header_is_no_unit(read, header):
    table = read(f"{header}\n1.5,1.5,1.5\n2.5,2.5,2.5\n")
    named = flagged(table, ["1-3"])
    assert named == [(name, None) for name in header.split(",")]
    assert numbers(table, named)[0].tolist() == [1.5] * 3


@pytest.mark.parametrize("header", ["a [kt]", "a (KM/H)", "a\nkt"])
def test_a_unit_that_cannot_be_read_is_not_taken_for_the_models(read, header):
    table = read(f"{header}\n1.5\n2.5\n")
    with pytest.raises(InputError, match="cannot be used"):
        numbers(table, [("a", "m/s")])
    assert numbers(table, [("a", None)])[0] == 1.5


def test_a_model_from_python_finds_its_columns_in_other_units(read):
    rows = rows_with_units(read("b [g],a [cm]\n1.5,150\n2.5,250\n"), ["a [m]", "b"], 2)
    np.testing.assert_allclose(rows.values[0], [1.5, 1.5])
    assert rows.units == ["m", "g"]
    with pytest.raises(InputError, match="more than one meaning"):
        rows_with_units(read("a,b\nMM,m\n1.5,150\n2.5,250\n"), ["a", "b"], 2)


def test_an_accent_is_one_label_however_it_is_stored(read):
    table = read("site\u0301,x\nZu\u0308rich,1.5\nZ\xfcrich,2.5\n")
    assert set(labels(table, "sit\xe9")) == {"Z\xfcrich"}


def test_the_named_index_of_a_parquet_file_is_not_lost(read):
    frame = read("L [m],T [s]\n0.5,1.5\n0.2,0.9\n").frame()
    table = read(frame.set_index("L [m]").to_parquet(), "a.parquet")
    assert numbers(table, [("L", "cm")])[:, 0].tolist() == [50, 20]
    with pytest.warns(UserWarning, match="an index"):
        assert table.signal() == [0]
