import json

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from symlift._cli.shared.reading import read_options
from symlift._core.errors import InputError
from symlift._io import source
from symlift._io.tables import read_table
from symlift._io.tables.columns import ColumnChooser
from symlift._io.tables.formats import text

VALUES = [[0.5, -2.25, 3000.5], [4.75, 5.5, 6], [7, 8.125, 9.5]]
BODY = "0.5,-2.25,3000.5\n4.75,5.5,6\n7,8.125,9.5\n"
PLAIN = "a,b,c\n" + BODY

SAME_TABLE = {
    "plain": PLAIN,
    "bom and crlf": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "no last newline": PLAIN.strip(),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", " | "),
    "aligned": PLAIN.replace(",", "   ").replace("\n", "\n  "),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "thousands": PLAIN.replace(",", ";").replace(".", ",").replace("3000", "3.000"),
    "quoted thousands": PLAIN.replace("3000.5", '"3,000.5"'),
    "excel hint": "sep=;\n" + PLAIN.replace(",", ";"),
    "titles": "Run 7, north site, 2 May, by hand\n\nRate:,100\n,,\n" + PLAIN,
    "padded title": "Results,,\n" + PLAIN,
    "comments": '# 5" disk, one, two, three\n' + PLAIN.replace("\n7", "\n# note,,,,\n7"),
    "savetxt": "# " + PLAIN,
    "blank rows": "\n" + PLAIN.replace("\n", "\n\n,,\n"),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trailing in data only": "a,b,c\n" + BODY.replace("\n", ",\n"),
    "repeated header": PLAIN.replace("\n7", "\na,b,c\n7"),
    "typeset minus": PLAIN.replace("-", "\u2212"),
    "fortran": PLAIN.replace("3000.5", "3.0005D+03"),
    "preamble": "Report\n\nb1 = 500 250 2.3\nb2 = 1 5 5.5\n\nRows: 3\n\nData: "
    + PLAIN.replace(",", "   "),
    "commented out": PLAIN.replace("\n7", "\n#1.5,2,3\n# 1.5,2,3\n7"),
    "markdown": "|a|b|c|\n|---|---|---|\n"
    + "".join(f"|{r}|\n" for r in BODY.split()).replace(",", "|"),
    "ruled savetxt": "# a,b,c\n# -----\n" + BODY,
    "pandas index": ",a,b,c\n" + "".join(f"{9 - i},{r}\n" for i, r in enumerate(BODY.split())),
    "saved twice": ",Unnamed: 0,a,b,c\n" + "".join(f"1,1,{r}\n" for r in BODY.split()),
    "r names": '"a","b","c"\n' + "".join(f'"{i + 1}",{r}\n' for i, r in enumerate(BODY.split())),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_same_table_however_it_is_saved(read, content):
    table = read(content)
    assert (table.names, table.units) == (["a", "b", "c"], {})
    assert table.numbers().tolist() == VALUES


@pytest.mark.parametrize("top", ["", "Results\n", "# made by a script\n"])
def test_no_header(read, top):
    table = read(top + BODY)
    assert table.names is None
    assert table.numbers().tolist() == VALUES


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(("width", "scale"), [(3, 0.37), (12, 0.37), (12, 1)])
def test_the_header_of_integers_that_pandas_writes(read, index, width, scale):
    values = np.random.default_rng(0).integers(0, 255, (20, width)) * scale
    table = read(pd.DataFrame(values).to_csv(index=index))
    assert table.names == [str(j) for j in range(width)]
    assert np.array_equal(table.numbers(), values)


def test_a_flag_settles_a_doubtful_header(read):
    content = "0,1\n0.1,0.99\n0.2,0.98\n"
    with pytest.raises(InputError, match=r"row 1 .*--header.*--no-header"):
        read(content)
    assert read(content, header=True).shape == (2, 2)
    assert read(content, header=False).shape == (3, 2)


def test_a_flag_settles_a_doubtful_decimal_mark(read):
    content = "a\tb\n1,234\t5\n2,500\t6\n"
    with pytest.raises(InputError, match=r"'1,234'.*--decimal"):
        read(content)
    assert read(content, decimal=",").numbers()[0, 0] == 1.234
    assert read(content, decimal=".").numbers()[0, 0] == 1234


def test_a_flag_settles_stacked_headers(read):
    content = "left,left,right\nfirst,second,third\na,b,c\nm,s,kg\n" + BODY
    with pytest.raises(InputError, match="--skip-rows"):
        read(content)
    assert read(content, skip_rows=2).units == {"a": "m", "b": "s", "c": "kg"}


def test_unreadable_first_rows_are_not_taken_for_the_header(read):
    with pytest.raises(InputError, match="row 2, column 'a'"):
        read("a,b,c\n(1.5),2.5,3\n(4.5),(5.5),6.5\n" + BODY * 2).numbers()


def test_units_stay_in_names_or_come_from_their_row(read):
    assert read("v [m/s]  t (s) n\n1.5 2 3\n").names == ["v [m/s]", "t (s)", "n"]
    table = read("v,ratio,n\n[m/s],1,\n" + BODY)
    assert table.units == {"v": "m/s", "ratio": "1"}
    assert read(f"v,t,n\nm/s,s,\n{BODY}".replace("\n", "\r\r\n")).units == {"v": "m/s", "t": "s"}
    assert table.numbers().tolist() == VALUES


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,oops,3", "row 7, column 'b': 'oops' is not a number"),
        ("#DIV/0!,2,3", "row 7, column 'a': '#DIV/0!'"),
        ("1,,3", "row 7, column 'b': the value is missing"),
        ("nan,nan,nan", "row 7, column 'a': the value is missing"),
        ("1,2,-inf", "row 7, column 'c': the value is infinite"),
        ("1,2", "row 7 has 2 cells where the table has 3"),
        ("1,2,3,4", "row 7 has 4 cells"),
    ],
)
def test_a_bad_cell_is_named_by_its_row_in_the_file(read, monkeypatch, row, message):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 20)
    with pytest.raises(InputError, match=message):
        read(f"# title\n{PLAIN}\n{row}\n{BODY}").numbers()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n# nothing\n", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a,a\n1.5,2\n", "columns 1 and 2 are both named 'a'"),
        ("a,b\n1.5,2\n".encode("utf-16-le"), "--encoding"),
        (bytes(100), "not a row of text"),
    ],
)
def test_files_that_hold_no_table(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_only_the_columns_asked_for_are_checked(read):
    table = read('name,x,y\n"a,\n1",1.5,\nb,2.5,3\n7,3.5,4\n')
    assert table.frame(["x"]).x.tolist() == [1.5, 2.5, 3.5]
    assert np.isnan(table.numbers(["y"], allow_missing=True)[0, 0])
    assert table.labels("name").tolist() == ["a,\n1", "b", "7"]
    assert table.cells(["name", "x"]).iloc[1].tolist() == ["b", 2.5]
    assert (table.index("X"), table.index("3")) == (1, 2)
    with pytest.raises(InputError, match="row 2, column 'name'"):
        table.labels("name", mixed=False)


def test_rows_and_columns_that_are_not_data_get_a_warning(read):
    with pytest.warns(UserWarning, match="row 5 is left out"):
        assert read(PLAIN + "Total,1,2\n").numbers().tolist() == VALUES


def test_drop_takes_names_numbers_and_ranges(read):
    for drop in [("a", "B"), ("a,b",), ("1-2",), ("1", "b")]:
        assert read(PLAIN, drop=drop).names == ["c"]
    for drop, message in [("d", "no column 'd'"), ("4", "1 to 3"), ("1-3", "No column")]:
        with pytest.raises(InputError, match=message):
            read(PLAIN, drop=(drop,))


def test_transposing_takes_names_from_the_first_column(read):
    frame = pd.DataFrame(VALUES, columns=["a", "b", "c"])
    for header in (True, False):
        assert read(frame.T.to_csv(header=header), transpose=True).frame().equals(frame)


def test_a_models_columns_are_matched_by_name(read):
    table = read("note,T,t, Speed [m/s]\nx,1.5,2,3\ny,4,5,6\n")
    assert table.numbers(table.match(["speed[m/s]", "t", "T"]))[0].tolist() == [3, 2, 1.5]
    with pytest.raises(InputError, match="no column 'mass', 'g'"):
        table.match(["T", "mass", "g"])
    with pytest.raises(InputError, match="could be 'Ab' or 'aB'"):
        read("Ab,aB\n1.5,2\n").match(["ab"])
    assert read(BODY).match(["x", "y", "z"]) == [0, 1, 2]
    with pytest.raises(InputError, match="has 3 columns, and the model takes 4"):
        read(BODY).match(None, 4)


def test_small_numbers_keep_their_digits(read):
    assert read("h\n0." + "0" * 33 + "662607015\n").numbers().item() == 6.62607015e-34


@pytest.mark.parametrize("limit", [100, 5000])
def test_the_size_limit(read, monkeypatch, limit):
    monkeypatch.setattr(source, "MAX_BYTES", limit)
    with pytest.raises(InputError, match="loaded at once"):
        read(BODY * 100)


def test_the_flags_reach_the_reader(tmp_path):
    @click.command()
    @click.argument("path")
    @read_options
    def show(path, reading):
        click.echo(json.dumps(read_table(path, reading).frame().to_dict("list")))

    (path := tmp_path / "data.txt").write_text("x y\nµ\tt\n1,500\t2\n", "utf-16")
    flags = "--encoding utf-16 --skip-rows 1 --separator tab --decimal , --drop t --header"
    assert json.loads(CliRunner().invoke(show, [str(path), *flags.split()]).output) == {"µ": [1.5]}
    assert CliRunner().invoke(show, [str(path), "--encoding", "rot13"]).exit_code == 2


def test_sodium_is_a_label_and_not_a_missing_value(read):
    table = read("element,x,y\nNa,1.5,Na\nK,2.5,3\nNa,0.5,4\n", header=True)
    assert table.labels("element").tolist() == ["Na", "K", "Na"]
    assert np.isnan(table.numbers(["y"], allow_missing=True)[0, 0])


@pytest.mark.parametrize("codec", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_what_excel_saves_needs_no_flag(read, codec):
    names = ["L [µm]", "T [°C]", "A [Å²]"]
    table = read((",".join(names) + "\n" + BODY).replace(",", "\t").encode(codec))
    assert (table.names, table.numbers().tolist()) == (names, VALUES)


@pytest.mark.parametrize("labels", [["A", "#2", "C"], ["#1", "B", "C"], ["#1", "#2", "#3"]])
@pytest.mark.parametrize("header", ["run,a,b,c\n", ""])
@pytest.mark.parametrize("separator", ",\t ")
def test_a_label_may_start_with_a_hash(read, labels, header, separator):
    rows = "".join(f"{label},{row}\n" for label, row in zip(labels, BODY.split(), strict=True))
    table = read(("# a note\n" + header + rows).replace(",", separator))
    assert table.labels(0).tolist() == labels
    assert table.numbers([1, 2, 3]).tolist() == VALUES


@pytest.mark.parametrize("labels", [("A", "# B"), ("1", "#2")])
def test_a_row_that_may_be_commented_out_is_refused(read, labels):
    with pytest.raises(InputError, match="row 3 starts with '#"):
        read("run,a\n{0},1.5\n{1},2.5\n{0},4\n".format(*labels))


@pytest.mark.parametrize(
    "top",
    [
        "# Distance = 3 Mpc\n# r v n\n# kpc km/s -\n",
        "r v n\n# kpc km/s -\n",
        "# r v n\n# (kpc) (km/s) (-)\n",
    ],
)
def test_units_in_a_comment(read, top):
    table = read(top + BODY.replace(",", "\t" if "Mpc" in top else " "))
    assert table.units == {"r": "kpc", "v": "km/s", "n": "-"}
    assert table.numbers().tolist() == VALUES


def test_names_in_a_comment_below_a_title_are_not_units(read):
    assert read("# Pendulum run\n# L T\n1.5 2\n2.5 3\n").names == ["L", "T"]


@pytest.mark.parametrize("mark", ["-", "--", "—", "?", "NA"])
def test_marks_for_a_missing_value(read, mark):
    table = read(f"a [m],b [s]\n{mark},{mark}\n1.5,{mark}\n2.5,3\n")
    assert np.isnan(table.numbers(allow_missing=True)).sum(0).tolist() == [1, 2]


@pytest.mark.parametrize("first", ["<0.1,<0.2", "n.d.,n.d.", "#DIV/0!,#DIV/0!"])
def test_a_first_row_of_unread_values_is_not_taken_for_units(read, first):
    with pytest.raises(InputError, match="row"):
        read(f"a,b\n{first}\n1.5,2\n2.5,3\nn.d.,4\n3,4.5\n4,5\n").numbers(["b"])


def test_na_names_a_column_or_a_channel(read):
    assert read("NA,b\n1.5,2\n2.5,3\n").frame(["NA"]).NA.tolist() == [1.5, 2.5]
    assert read("NA,None,c\n" + BODY).names == ["NA", "None", "c"]
    assert read("name,x\nNA,1.5\nCz,2\nFz,3\n").labels("name").tolist() == ["NA", "Cz", "Fz"]


def test_a_sparse_first_row_is_no_title(read):
    assert read("A,1.5,,,,\n" + "B,1.5,2,3,4,5\n" * 3).shape == (4, 6)


def test_measurements_under_an_empty_name_are_no_index(read):
    assert read(",b,c\n" + BODY).numbers().tolist() == VALUES


def test_a_code_for_a_missing_value_is_named_by_its_rows(read):
    table = read("a,b\n1.5,2\n-999,3\n2.5,4\n-999,5\n")
    with pytest.raises(InputError, match=r"row 3, column 'a': -999 \(also in rows 5\)"):
        table.numbers()
    with pytest.warns(UserWarning, match="read as a missing value"):
        assert np.isnan(table.numbers(allow_missing=True)[:, 0]).tolist() == [0, 1, 0, 1]


def test_a_whole_header_is_found_in_any_letter_case(read):
    columns = ColumnChooser(read("period [s],T [K],t [s]\n1.5,2,3\n"))
    assert [c.position for c in columns.many(["Period [s]", "t", "T[K]"])] == [0, 2, 1]


def test_pint_pandas_plain_columns_are_pure_numbers(read):
    table = read(",L,n,note\nunit,m,No Unit,No Unit\n0,1.5,2,a\n1,2.5,7,b\n2,3,1,c\n")
    assert [column.unit for column in ColumnChooser(table).all][:2] == ["m", "-"]


def test_commas_and_spaces_within_cells_are_no_separators(read):
    assert read("a;b\n1 234,5;2 345,5\n3 456,5;4 567,5\n").numbers()[0].tolist() == [1234.5, 2345.5]
    assert read("name\tb\nx,y,z\t2\nu,v,w\t4\n").names == ["name", "b"]


def test_one_column_with_decimal_commas_is_not_taken_for_two(read):
    with pytest.raises(InputError, match="--separator"):
        read("L [m]\n1,5\n2,25\n")
    assert read("L [m]\n1,5\n2,25\n", separator=";").numbers().tolist() == [[1.5], [2.25]]


def test_a_table_of_words(read):
    assert read("a,b\nx,o\no,x\n").cells().to_dict("list") == {"a": ["x", "o"], "b": ["o", "x"]}
    assert read("x,o\no,x\nx,x\no,o\n").shape == (4, 2)
    with pytest.raises(InputError, match="no column of numbers"):
        read("a,b\nc,d\n").signal()
