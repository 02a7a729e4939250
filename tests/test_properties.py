"""Tables and model files give the right value or an ``InputError``, promptly, in any state."""

import csv
import io
import json
import math
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import symlift
from symlift import InputError
from symlift._io.cells import number
from symlift._io.tables import read_table

pytestmark = pytest.mark.filterwarnings("ignore")


def seeded(examples):
    return settings(
        derandomize=True,
        deadline=None,
        max_examples=examples,
        database=None,
        phases=[Phase.generate],
    )


@contextmanager
def promptly():
    """The bound is in CPU time and very loose: it is there to catch a search that blows up."""
    start = time.process_time()
    yield
    assert time.process_time() - start < 20


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@st.composite
def saved_tables(draw):
    """Numbers, the names above them if any, and the text of one of the many ways to save them."""

    def either(*choices):
        return draw(st.sampled_from(choices))

    rng = np.random.default_rng(draw(st.integers(0, 99)))
    n, d = either(2, 7, 30), either(2, 3, 9)
    values = (rng.normal(size=(n, d)) * either(1, 3000) + either(0, 20)).round(either(1, 3, 8))
    separator, decimal = either(*((s, ".") for s in ",;\t| "), (";", ","), ("\t", ","))
    rows = [[repr(x).replace(".", decimal) for x in row] for row in values.tolist()]
    names = either(None, [f"ch{j}" for j in range(d)], [f"v{j} [m/s]" for j in range(d)])
    extra = either("", "2024-01-{:02}", "S{}")
    if extra:
        rows = [[extra.format(i + 1), *row] for i, row in enumerate(rows)]
    if names:
        rows[:0] = [["tag"] * bool(extra) + names]
        if either(False, True):
            rows.insert(1, ["-"] * bool(extra) + ["kPa"] * d)
    rows[:0] = either([], [["Results"], []], [["# exported today"]])
    rows.insert(draw(st.integers(0, len(rows))), [])
    rows += either([], [["Source: logbook"]], [["Total"] + ["1"] * (d - 1 + bool(extra))])
    stream = io.StringIO()
    quoting = either(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    ending = either("\n", "\r\n", "\r", separator + "\n")
    csv.writer(stream, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    return values, names, either("", "\ufeff") + stream.getvalue()


@seeded(150)
@given(saved_tables())
def test_a_table_reads_back_however_it_is_saved(folder, saved):
    values, names, text = saved
    (folder / "a.csv").write_bytes(text.encode())
    try:
        table = read_table(folder / "a.csv")
        table = table.select(table.signal())
        numbers = table.numbers()
    except InputError as error:
        is_ambiguous = any(flag in str(error) for flag in ("--decimal .", "--no-header", "'Total'"))
        assert is_ambiguous or len(values) == 2, error  # noqa: PT017
        return
    assert table.names == names
    assert numbers.tolist() == values.tolist()


CELLS = [
    *',;\t| "#\n\r.-\0',
    "\n",
    "\n",
    "1",
    "2.5",
    "1e999",
    "a",
    "nan",
    "Total",
    "2024-01-01",
    "²",
]


@seeded(250)
@given(st.lists(st.sampled_from(CELLS), max_size=30).map("".join), st.sampled_from([1, 1, 12]))
def test_any_text_is_a_table_or_is_refused(folder, text, times):
    (folder / "a.csv").write_bytes(text.encode() * times)
    with promptly(), suppress(InputError):
        table = read_table(folder / "a.csv")
        numbers = table.numbers(table.signal())
        assert len(numbers) == table.shape[0] > 0
        assert np.isfinite(numbers).all()


@pytest.mark.parametrize("piece", ["1", "1,", "1.", " ", "'", "(", "1 000"])
def test_a_very_long_cell_takes_no_longer_than_its_length(piece):
    with promptly():
        assert math.isnan(number(piece * 120_000 + "x", "."))


HEADER = "symlift.json"
MODELS = sorted(
    set(Path(__file__).parent.glob("*/*v1.npz")) - {*Path(__file__).parent.glob("neural/*")}
)
JUNK = [None, -1, 0, 10**12, 1.5, math.nan, "x", [], {}, [[]], True]
EDITS = [
    lambda array: array.ravel()[:-1],
    lambda array: array[None],
    lambda array: np.zeros_like(array),
    lambda array: np.full(array.shape, "x"),
    lambda array: np.full(array.shape, -(10**9)),
]


def members(path):
    with np.load(path) as archive:
        return dict(archive)


@seeded(80)
@given(st.sampled_from(MODELS), st.data())
def test_a_model_file_with_damaged_bytes_is_whole_or_refused(folder, model, data):
    content = bytearray(model.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at:] = data.draw(st.sampled_from([b"", bytes([content[at] ^ 1]) + content[at + 1 :]]))
    (folder / "damaged.npz").write_bytes(content)
    with promptly():
        try:
            loaded = symlift.load(folder / "damaged.npz")
        except InputError:
            return
    loaded.save(folder / "a.npz")
    symlift.load(model).save(folder / "b.npz")
    np.testing.assert_equal(members(folder / "a.npz"), members(folder / "b.npz"))


@seeded(150)
@given(st.sampled_from(MODELS), st.data())
def test_a_model_file_with_any_entry_changed_opens_or_is_refused(folder, model, data):
    arrays = members(model)
    node = header = json.loads(arrays.pop(HEADER).tobytes())
    if data.draw(st.booleans()):
        name = data.draw(st.sampled_from(list(arrays)))
        arrays[name] = data.draw(st.sampled_from(EDITS))(arrays[name])
    else:
        key = data.draw(st.sampled_from([*header, *["state"] * 20]))
        while isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5)):
            node = node[key]
            key = data.draw(
                st.sampled_from(list(node if isinstance(node, dict) else range(len(node))))
            )
        node[key] = data.draw(st.sampled_from(JUNK))
    arrays[HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(folder / "edited.npz", **arrays)
    with promptly(), suppress(InputError):
        assert type(symlift.load(folder / "edited.npz")).__name__ == header["kind"]
