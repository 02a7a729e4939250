"""The one way in which commands choose columns."""

import pytest

from symlift import InputError
from symlift._io.tables.columns import ColumnChooser

HEADER = 'run,note,time [s],T (in),T (out),"mass, kg",vx [m/s],vy [m/s]\n'
ROWS = "".join(f"{i},a,{i / 2},3,4,{i * i},1.5,{i % 2}\n" for i in range(1, 7))


def names(columns):
    return [column.name for column in columns]


@pytest.mark.parametrize("entry", ["vx", "VX", "vx [m/s]", "Vx[m/s]", "7"])
@pytest.mark.parametrize("drop", [(), ("note",)])
def test_a_column_by_name_header_or_number(read, entry, drop):
    column = ColumnChooser(read(HEADER + ROWS, drop=drop)).one(entry)
    assert (column.name, column.unit) == ("vx", "m/s")


def test_several_columns_keep_their_order(read):
    chooser = ColumnChooser(read(HEADER + ROWS), ["vx,vy=km/h"])
    assert names(chooser.many(["vy,vx", "Mass, kg", "4-5"])) == [
        "vy",
        "vx",
        "mass",
        "T (in)",
        "T (out)",
    ]
    assert chooser.one("vy").unit == "km/h"


@pytest.mark.parametrize(
    ("entry", "message"),
    [("T", "could be"), ("vx,vy", "Name only one"), ("9", "1 to 8"), ("vz", "no column 'vz'")],
)
def test_an_entry_that_is_not_one_column(read, entry, message):
    with pytest.raises(InputError, match=message):
        ColumnChooser(read(HEADER + ROWS)).one(entry)


@pytest.mark.filterwarnings("ignore:Left out")
def test_the_default_inputs(read):
    chooser = ColumnChooser(read(HEADER + ROWS))
    taken = chooser.many(["4-7"])
    assert names(chooser.rest(taken)) == ["time", "vy"]
    assert names(chooser.rest(taken, clocks=False, words=True)) == ["note", "vy"]


def test_columns_without_a_header_are_called_x1_x2(read):
    chooser = ColumnChooser(read("1.5,2,3\n2.5,1,7\n"), ["x2=m", "3=s"])
    assert [column.unit for column in chooser.many(["x3,x2"])] == ["s", "m"]
