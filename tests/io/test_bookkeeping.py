"""Rows and columns that are not measurements."""

import numpy as np
import pandas as pd
import pytest

from symlift._core.errors import InputError
from symlift._io import bookkeeping
from symlift._io.formats import text
from symlift._io.headers import declared_units, measurements
from symlift._io.tables import read_table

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
        (N + 1, "extra", "a row count"),
        (500 - N, "extra", "a row count"),
        ((N / 300).round(3), "extra", "a clock"),
        (1.7e9 + N / 10 + 50 * (N > 30), "extra", "a clock"),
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
        assert measurements(table, declared_units(table, {}))[-1].name == "t"


def test_a_clock_in_an_array_on_disk_is_left_out_when_a_model_is_applied(tmp_path, monkeypatch):
    monkeypatch.setattr(bookkeeping, "_WINDOW_CELLS", 1)
    t = np.arange(300)
    np.save(tmp_path / "a.npy", np.c_[t / 250, np.minimum(t, 100), RNG.normal(size=(300, 3))])
    with pytest.warns(UserWarning, match=r"column 1 \(a clock\) of"):
        assert read_table(tmp_path / "a.npy").match(None, 4) == [1, 2, 3, 4]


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
    "no label": row("", FRAME.mean()) + row("", FRAME.std()),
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
    with pytest.warns(UserWarning, match="row 3 is labelled 'Subtotal', and is read as data"):
        read("who,x,y\nAda,1.5,2\nSubtotal,1.5,2\nBo,2.5,1\n")


@pytest.mark.parametrize("first", [None, "day"])
def test_wavelengths_are_a_header(read, first):
    names = [f"{400.13 + 2.14 * k:.2f}" for k in range(8)]
    frame = FRAME.set_axis(names, axis=1).set_index(DAYS.rename(first))
    assert read(frame.to_csv(index=bool(first))).frame(names).shape == (60, 8)


@pytest.mark.parametrize("header", [19 + np.arange(8) / 4, [400.5, 410.5, 450.5], [903, 170, 408]])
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
