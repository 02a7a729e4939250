"""Rows and columns that are not measurements."""

import numpy as np
import pandas as pd
import pytest

from symlift._core.errors import InputError
from symlift._io.tables.columns import ColumnChooser
from symlift._io.tables.formats import text

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RNG = np.random.default_rng(0)
N = np.arange(60)
FRAME = pd.DataFrame(RNG.normal(20, 1, (60, 8)).round(2), columns=list("abcdefgh"))
DAYS = pd.date_range("2024", periods=60)


def beside(column, name="extra"):
    return FRAME.assign(**{name: column}).to_csv(index=False)


@pytest.mark.parametrize(
    ("column", "name", "kind"),
    [
        *[
            (DAYS.strftime(form), "extra", "dates")
            for form in (
                "%Y-%m-%dT%H:%MZ",
                "%d.%m.%Y",
                "%m/%d/%y",
                "%d %b %Y",
                "%b %d, %Y",
                "%H:%M",
            )
        ],
        (45292 + RNG.permutation(60), "Date", "dates"),
        (RNG.choice(["fine", "", "probe 2 loose"], 60), "extra", "text"),
        ([f"S{n}" for n in N], "extra", "text"),
        (np.nan, "extra", "empty"),
        (N + 1, "No.", "a row count"),
        (500 - N, "sample_index", "a row count"),
        ((N / 300).round(3), "t", "a clock"),
        (1.7e9 + N / 10 + 50 * (N > 30), "lsl_timestamp", "a clock"),
        (np.cumsum(RNG.exponential(size=60)), "elapsed_s", "a clock"),
        (N % 30 / 4, "Time (s)", "a clock"),
    ],
)
def test_left_out_with_a_warning(read, column, name, kind):
    table = read(beside(column, name))
    with pytest.warns(UserWarning, match=rf"Left out column '{name[:4]}.*' \({kind}"):
        assert table.frame(table.signal()).equals(FRAME)
    assert read(beside(column, name), keep=(name,)).signal() == list(range(9))


@pytest.mark.parametrize(
    ("column", "name"),
    [
        (np.sort(RNG.normal(size=60)), "extra"),
        (np.sort(RNG.uniform(size=60)), "t"),
        (N % 30, "extra"),
        (N // 5, "extra"),
        (0.0, "extra"),
        (RNG.normal(size=60), "reaction time"),
    ],
)
def test_measurements_stay(read, column, name):
    assert read(beside(column, name)).signal() == list(range(9))


@pytest.mark.parametrize(
    "column",
    [
        ["oops", *FRAME.a[1:]][::-1],
        [f"{x} kg" for x in FRAME.a],
        [f"({x})" for x in FRAME.a],
        np.where(FRAME.a > 20.5, FRAME.a, "below limit"),
    ],
)
def test_numbers_with_bad_cells_still_stop(read, column):
    table = read(beside(column))
    with pytest.raises(InputError, match=r"row \d+, column 'extra': .* is not a number"):
        table.numbers(table.signal())


def test_ramps_are_the_signal_where_most_columns_are_ramps(read):
    assert read(pd.DataFrame({"x": N / 2, "y": 3.5 * N, "z": FRAME.a}).to_csv()).signal() == [
        0,
        1,
        2,
    ]


def test_an_even_sweep_with_a_unit_is_a_measurement(read):
    frame = FRAME.assign(**{"t [s]": N / 4, "run": N, "note (optional)": "fine"})
    table = read(frame.to_csv(index=False))
    with pytest.warns(UserWarning, match="'run' .*'note"):
        assert ColumnChooser(table).rest()[-1].name == "t"


@pytest.mark.parametrize("name", ["x", "extra"])
def test_values_alone_make_no_clock(read, name):
    content = beside(N / 4, name)
    assert read(content).signal(measured=()) == list(range(9))
    with pytest.raises(InputError, match=r"column 9 .*--drop 9.*--keep 9"):
        read(content).signal()
    assert read(content, keep=("9",)).signal() == list(range(9))


@pytest.mark.parametrize("name", ["t", "n", "decay time"])
def test_a_swept_quantity_that_may_be_a_clock_is_refused(read, name):
    with pytest.raises(InputError, match=r"--drop 9.*--keep 9"):
        read(beside(N / 4, name)).signal(measured=())


def test_flags_find_a_column_without_its_unit(read):
    content = "g [m/s^2],T (in),T (out),x\n1.5,2,3,4\n"
    assert read(content, drop=("g",)).names == ["T (in)", "T (out)", "x"]
    assert read(content).index("G") == 0
    with pytest.raises(InputError, match=r"could be 'T \(in\)' or 'T \(out\)'"):
        read(content, drop=("T",))


def row(label, values):
    return ",".join([label, *map(str, values)]) + "\n"


FOOTERS = {
    "describe": FRAME.describe().to_csv(header=False),
    "mean and sd": "\n" + row("Mean", FRAME.mean().round(1)) + row("SD", FRAME.std().round(1)),
    "range": row("min", FRAME.min()) + row("max", FRAME.max()),
    "another language": row("Summe", FRAME.sum().round(2)),
    "footnote": "\n* Measured on 3 May, by hand\nn = 60\n",
    "padded footnote": "Source: the second campaign" + "," * 8 + "\n",
    "fence": "```\n",
}


@pytest.mark.parametrize("footer", FOOTERS.values(), ids=FOOTERS)
def test_a_footer_is_left_out_with_a_warning(read, footer):
    content = FRAME.set_index(DAYS.rename("day")).to_csv() + footer
    with pytest.warns(UserWarning, match="row 6[23] is left out"):
        assert read(content).frame(list(FRAME)).equals(FRAME)


def test_rows_that_only_resemble_a_footer(read):
    assert read("who,x,y\nAda,1.5,2\nBo,2.5,1\nMax,0.5,7\n").shape == (3, 3)
    assert read("name,x,y\nCz,1.5,2\nFz,2.5,1\nEOG,n/a,n/a\n").shape == (3, 3)
    assert read("x,y\n" + "1.5,2\n-1.5,-2\n" * 4 + "0,0\n").shape == (9, 2)
    assert read("x,y\n" + "1.5,2\n" * 9).shape == (9, 2)
    with pytest.raises(InputError, match="row 3 has 1 cells"):
        read("x,y,z\n1.5,2,3\nSecond day\n2.5,1,3\n")
    assert read("who,x,y\nAda,1.5,2\nBo,2.5,1\nprobe 2,,\n").shape == (3, 3)
    with pytest.raises(InputError, match="row 4 has 2 cells"):
        read("who,note,x,y\nAda,a,1.5,2\nBo,b,2.5,1\nCy,c\n")


NAMED = FRAME.set_index(pd.Index([f"S{n}" for n in N], name="who")).to_csv()


@pytest.mark.parametrize("every_row", [False, True])
def test_centre_points_are_data(read, every_row):
    assert (
        read(FRAME.to_csv(index=False) + row("", FRAME.mean())[1:], every_row=every_row).shape[0]
        == 61
    )
    assert read(NAMED + row("centre", FRAME.mean()), every_row=every_row).shape[0] == 61


def test_a_label_counts_where_the_values_bear_it_out(read):
    content = NAMED + row("Mean", FRAME.mean().round(1)) + row("SD", FRAME.std())
    with pytest.warns(UserWarning, match="row 62 is left out"):
        assert read(content).shape[0] == 60
    assert read(content, every_row=True).shape[0] == 62
    with pytest.raises(InputError, match="row 62 is labelled 'Total'"):
        read(NAMED + row("Total", FRAME.sum()), every_row=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (NAMED + row("Mean", FRAME.max()), "row 62 is labelled 'Mean'"),
        (NAMED + row("Subtotal", FRAME.sum()) + row("Z", FRAME.min()), "row 62 is labelled"),
        (NAMED + row("Yhteensä", FRAME.sum()), "row 62 holds the sums"),
        (NAMED + row("", FRAME.mean()) + row("", FRAME.std()), "row 62 has no label"),
    ],
    ids=["other values", "amid the data", "unknown word", "no label"],
)
def test_a_row_that_may_be_a_summary_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("first", [None, "day"])
def test_wavelengths_are_a_header_if_a_word_or_the_flag_says_so(read, first):
    names = [f"{400.13 + 2.14 * k:.2f}" for k in range(8)]
    content = FRAME.set_axis(names, axis=1).set_index(DAYS.rename(first)).to_csv(index=bool(first))
    assert read(content, header=None if first else True).frame(names).shape == (60, 8)


@pytest.mark.parametrize(
    "header", [19 + np.arange(8) / 4, [400.5, 410.5, 450.5], [903, 170, 408], 400.5 + N[:8]]
)
def test_a_first_row_that_may_be_either_needs_the_flag(read, header):
    content = FRAME.iloc[:, : len(header)].to_csv(index=False, header=list(map(str, header)))
    with pytest.raises(InputError, match=r"row 1 .*--header"):
        read(content)
    assert read(content, header=False).shape == (61, len(header))


def test_rows_that_all_rise_have_no_header(read):
    rising = pd.DataFrame(FRAME.a.to_numpy()[:, None] + np.arange(8) / 2)
    assert read(rising.to_csv(index=False, header=False)).shape == (60, 8)


def test_the_limit_on_a_line_is_named(read, monkeypatch):
    monkeypatch.setattr(text, "_MAX_LINE", 101)
    with pytest.raises(InputError, match="row 1 is longer than the limit of 100 characters"):
        read("1.5," * 50)
