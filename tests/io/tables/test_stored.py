"""Formats that say more about their numbers than the numbers do."""

import bz2
import errno
import gzip
import lzma
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xarray
from numpy.testing import assert_allclose, assert_array_equal

from symlift._core.errors import InputError
from symlift._io.tables import ReadOptions, read_table
from symlift._io.tables.columns import ColumnChooser

X = np.random.default_rng(0).integers(-500, 500, (12, 3)) / 4
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
GAPPED = np.where(np.arange(36).reshape(12, 3) == 4, np.nan, X)
PACKING = {"scale_factor": 0.25, "add_offset": 20.0, "_FillValue": -9999, "dtype": "i2"}


@pytest.mark.parametrize("name", ["a.csv.gz", "a.CSV.BZ2", "a.tsv.xz", "a.zip", "a.gz"])
def test_compressed_text(tmp_path, name):
    text, path = FRAME.to_csv(index=False).encode(), tmp_path / name
    if name == "a.zip":
        with zipfile.ZipFile(path, "w") as archive:
            for member in ("README", "__MACOSX/._a.csv", "run/a.csv"):
                archive.writestr(member, text if member == "run/a.csv" else "?")
    else:
        module = {".gz": gzip, ".bz2": bz2, ".xz": lzma}[path.suffix.lower()]
        path.write_bytes(module.compress(text))
    assert read_table(path).frame().equals(FRAME)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="truncated"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.sav", r"\.sav files are not among the binary formats"),
        ("a.bin", "seems to be a binary file.*--dtype int16 --channels"),
        ("a.xls", r"\.xls files are not read"),
        ("a.npy.gz", "Unpack"),
        ("a.csv", "--encoding"),
    ],
)
def test_formats_that_are_not_read_are_named(read, name, message):
    with pytest.raises(InputError, match=message):
        read(b"\x89\xff\x00 binary", name)


@pytest.mark.parametrize("name", ["a.h5", "a.nc", "classic.nc", "2.zarr", "3.zarr"])
def test_packed_and_fill_values(tmp_path, name):
    data, path = xarray.Dataset({"x": (("time", "site"), GAPPED)}), tmp_path / name
    data["x"].encoding = PACKING
    if name.endswith("zarr"):
        data.to_zarr(path, zarr_format=int(name[0]), consolidated=False)
    else:
        data.to_netcdf(path, engine="scipy" if "classic" in name else "h5netcdf")
    table = read_table(path)
    assert type(table.lazy()) is not np.ndarray
    assert_array_equal(table.numbers(allow_missing=True), GAPPED)
    with pytest.raises(InputError, match="row 2, column 2: the value is missing"):
        table.numbers()


def test_netcdf_has_time_in_its_rows_and_names_for_its_columns(tmp_path):
    unwritten = np.nan_to_num(GAPPED, nan=9.969209968386869e36)
    time = xarray.Variable("t", np.arange(12), {"units": "days since 2000-1-1", "bounds": "edges"})
    data = xarray.Dataset(
        {"x": (("site", "t"), unwritten.T), "edges": (("t", "end"), np.ones((12, 2)))},
        {"site": ["a", "b", "c"], "t": time},
    )
    data.to_netcdf(
        path := tmp_path / "a.nc", engine="h5netcdf", encoding={"x": {"_FillValue": None}}
    )
    for transpose in (False, True):
        table = read_table(path, ReadOptions(transpose=transpose))
        assert table.names == ["a", "b", "c"]
        assert_array_equal(table.numbers(allow_missing=True), GAPPED)


def test_netcdf_variables_along_one_dimension_are_columns(tmp_path):
    data = FRAME.set_index(pd.date_range("2024", periods=12, name="when")).to_xarray()
    data["a"].attrs["units"] = "m s-1"
    data.to_netcdf(path := tmp_path / "a.nc", engine="scipy")
    table = read_table(path)
    with pytest.warns(UserWarning, match=r"'when' \(dates"):
        assert table.frame(table.signal()).equals(FRAME)
    assert table.units["a"] == "m s-1"


def test_netcdf_never_leaves_its_file(tmp_path):
    with h5py.File(path := tmp_path / "a.nc", "w") as file:
        file["x"] = h5py.ExternalLink(tmp_path / "other.nc", "x")
    with pytest.raises(InputError, match="points to other files"):
        read_table(path)


def test_a_pandas_frame_in_hdf5_keeps_all_its_columns(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        group = file.create_group("df")
        group.attrs.update(pandas_type=np.bytes_("frame"), nblocks=3)
        group.update(axis0=np.bytes_(["a", "when", "b", "c"]), axis1=np.arange(12))
        blocks = {("a", "c"): X[:, ::2], ("b",): X[:, [1]], ("when",): np.ones((12, 1), int)}
        for k, (names, values) in enumerate(blocks.items()):
            group[f"block{k}_items"], group[f"block{k}_values"] = np.bytes_(names), values
        group["block2_values"].attrs["value_type"] = np.bytes_("datetime64[ns]")
    table = read_table(path)
    with pytest.warns(UserWarning, match=r"'when' \(dates"):
        assert table.frame(table.signal()).equals(FRAME)


def cell(*items):
    array = np.empty((1, len(items)), object)
    for k, item in enumerate(items):
        array[0, k] = item
    return array


@pytest.mark.parametrize(
    "stored", [cell(X), cell("name", X), scipy.sparse.csc_array(X), {"runs": cell({"data": X})}]
)
def test_a_matlab_matrix_is_found_wherever_it_lies(tmp_path, stored):
    scipy.io.savemat(path := tmp_path / "a.mat", {"rate": 250, "t": np.arange(12), "x": stored})
    assert_array_equal(read_table(path).numbers(), X)
    scipy.io.savemat(path, {"plain": 2 * X, "x": stored})
    assert_array_equal(read_table(path).numbers(), 2 * X)


@pytest.mark.parametrize("kind", ["cell", "sparse"])
def test_the_same_in_matlab_7_3(tmp_path, kind):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["rate"] = [[250.0]]
        if kind == "cell":
            file["#refs#/a"] = X.T
            file.create_dataset("x", data=[[file["#refs#/a"].ref]], dtype=h5py.ref_dtype)
        else:
            matrix, group = scipy.sparse.csc_array(X), file.create_group("x")
            group.update(data=matrix.data, ir=matrix.indices, jc=matrix.indptr)
            group.attrs["MATLAB_sparse"] = len(X)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_array_equal(read_table(path).numbers(), X)


def test_matlab_cells_are_chosen_by_number_and_a_scalar_is_no_table(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"trials": cell(X, -X)})
    assert_array_equal(read_table(path, ReadOptions(array="trials/2")).numbers(), -X)
    scipy.io.savemat(path, {"rate": 250, "note": "text"})
    with pytest.raises(InputError, match="'rate', is a single number"):
        read_table(path)


def test_a_sparse_archive(tmp_path):
    scipy.sparse.save_npz(path := tmp_path / "a.npz", scipy.sparse.csr_array(X))
    assert_array_equal(read_table(path).numbers(), X)


def test_flat_binary(read):
    stored = (4 * X).astype(">i2")
    assert_array_equal(read(stored.tobytes(), "a.dat", dtype=">i2", channels=3).numbers(), stored)
    turned = read(stored.T.tobytes(), "b.dat", dtype=">i2", channels=3, transpose=True)
    assert_array_equal(turned.numbers(), stored)
    with pytest.raises(InputError, match="not a whole number of samples with 5 channels"):
        read(stored.tobytes(), "c.dat", dtype="int16", channels=5)


def test_too_little_address_space_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    np.save(path := tmp_path / "a.npy", X)
    monkeypatch.setattr(np.lib.format, "open_memmap", refuse)
    with pytest.raises(MemoryError, match=r"a\.npy"):
        read_table(path)


def test_parquet_keeps_partition_keys_and_the_widest_type(tmp_path):
    parts = {"g=1.62/site=moon": FRAME.astype("f4"), "g=9.81/site=home": FRAME / 3, "_tmp/0": FRAME}
    for folder, frame in parts.items():
        (tmp_path / folder).mkdir(parents=True)
        frame.to_parquet(tmp_path / folder / "part.parquet")
    table = read_table(tmp_path)
    assert_array_equal(table.numbers(["a", "b", "c"]), np.vstack([X, X / 3]))
    assert table.labels("g").tolist() == [1.62] * 12 + [9.81] * 12
    assert table.labels("site").tolist() == ["moon"] * 12 + ["home"] * 12
    with pytest.warns(UserWarning, match=r"'g' \(a partition key\), 'site'"):
        assert table.signal() == [0, 1, 2]


@pytest.mark.parametrize("name", ["a.feather", "a.parquet"])
def test_typed_columns_that_are_not_signal(tmp_path, name):
    frame = FRAME.assign(when=pd.date_range("2024", periods=12), note="fine")
    getattr(frame, f"to_{name[2:]}")(tmp_path / name)
    table = read_table(tmp_path / name)
    with pytest.warns(UserWarning, match=r"'when' \(dates or times\), 'note' \(text\)"):
        assert table.frame(table.signal()).equals(FRAME)


def sheet(path, rows, style="General", **options):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for (first,) in book.active.iter_rows(max_col=1):
        first.number_format = style
    book.save(path / "a.xlsx")
    return read_table(path / "a.xlsx", ReadOptions(**options))


@pytest.mark.parametrize(
    ("heading", "style", "value", "unit"),
    [
        ([["strain [%]", "E"]], "0.0%", 7, "%"),
        ([["strain", "E"], ["%", "Pa"]], "0%", 7, "%"),
        ([["strain in percent", "E"]], "0%", 7, "%"),
        ([["strain [-]", "E"]], "0%", 0.07, "-"),
        ([["strain", "E"]], "0%", 0.07, "-"),
        ([["strain [%]", "E"]], '0.00"%"', 0.07, "%"),
    ],
)
def test_percent_cells_agree_with_their_unit(tmp_path, heading, style, value, unit):
    table = sheet(tmp_path, [*heading, [0.07, 1.5], [0.5, 2.5]], style)
    assert (table.numbers()[0, 0], ColumnChooser(table).all[0].unit) == (value, unit)


def test_a_flag_cannot_make_percent_cells_a_hundred_times_off(tmp_path):
    rows = [[0.07, 1.5], [0.5, 2.5]]
    table = sheet(tmp_path, [["strain [%]", "E"], *rows], "0%")
    assert ColumnChooser(table, ["strain=-"]).all[0].unit == "%"
    with pytest.raises(InputError, match="hold fractions"):
        ColumnChooser(sheet(tmp_path, [["strain", "E"], *rows], "0%"), ["strain=%"])


def test_the_decimal_flag_leaves_numeric_cells_alone(tmp_path):
    table = sheet(tmp_path, [["a", "b"], [1.234, "1.234"], [1.5e-7, "2,5"]], decimal=",")
    assert_allclose(table.numbers(), [[1.234, 1234], [1.5e-7, 2.5]], rtol=0)


def test_numbers_stored_as_text_may_prove_their_decimal_mark(tmp_path):
    rows = [["a", "b"], [1.234, "1.234,5"], [2, "2,5"]]
    assert sheet(tmp_path, rows).numbers().tolist() == [[1.234, 1234.5], [2, 2.5]]
    assert sheet(tmp_path, [*rows, ["1.250", "3"], ["1.500", "3"]]).numbers(["a"])[-1] == 1.5
