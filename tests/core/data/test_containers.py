"""Every container gives the numbers that a plain array would."""

import dask.array
import dask.dataframe
import h5py
import numpy as np
import pandas as pd
import pint
import polars
import pyarrow
import pytest
import scipy.sparse
import xarray
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator

import symlift
from symlift import InputError
from symlift._core.data.containers import array_and_units, as_array, check_rows, named_rows, native
from symlift._core.data.numeric import placeholders
from symlift._dimensions.parsing import parse_unit
from symlift._dimensions.quantities import in_units

X = np.arange(12.0).reshape(4, 3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
GAPPED = np.where(X == 4, np.nan, X)
Quantity = pint.get_application_registry().Quantity


def labelled(frame):
    return xarray.DataArray(frame.to_numpy(), dims=("t", "ch"), coords={"ch": list(frame)})


NAMED = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": polars.from_pandas,
    "polars-lazy": lambda frame: polars.from_pandas(frame).lazy(),
    "arrow": pyarrow.Table.from_pandas,
    "arrow-batch": pyarrow.RecordBatch.from_pandas,
    "dask": lambda frame: dask.dataframe.from_pandas(frame, 2),
    "dask-nullable": lambda frame: dask.dataframe.from_pandas(frame.convert_dtypes(), 2),
    "dask-arrow": lambda frame: dask.dataframe.from_pandas(frame.astype("double[pyarrow]"), 2),
    "dataarray": labelled,
    "dataarray-dask": lambda frame: labelled(frame).chunk(t=2),
    "dataset": lambda frame: frame.to_xarray(),
    "records": lambda frame: frame.to_records(index=False),
    "dict": lambda frame: frame.to_dict("list"),
}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("kind", NAMED)
def test_columns_are_found_by_name(kind, lazy):
    model = BaseEstimator()
    check_rows(model, NAMED[kind](FRAME), reset=True, lazy=lazy)
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    later = FRAME.where(FRAME != 4).assign(extra=1.0)[["c", "extra", "a", "b"]]
    rows = check_rows(model, NAMED[kind](later), reset=False, lazy=lazy)
    assert_array_equal(np.asarray(rows.values), GAPPED)
    with pytest.raises(InputError, match="no column 'b'"):
        check_rows(model, NAMED[kind](FRAME[["a", "c"]]), reset=False, lazy=lazy)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        np.ma.masked_equal(X.astype(int), 4),
        list(np.ma.masked_equal(X, 4)),
        dask.array.ma.masked_equal(dask.array.from_array(X, 2), 4),
        scipy.sparse.coo_array(GAPPED),
        xarray.DataArray(2 * X.astype("i2"), attrs={"scale_factor": 0.5, "_FillValue": 8}),
        np.where(X == 4, None, X),
    ],
)
def test_missing_cells_become_nan(values, lazy):
    assert_array_equal(np.asarray(named_rows(values, lazy=lazy).values), GAPPED)


def test_stored_arrays_are_unpacked_and_stay_on_disk(tmp_path):
    packing = {"scale_factor": 0.5, "add_offset": 1.0, "_FillValue": -99}
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = np.nan_to_num(2 * (GAPPED - 1), nan=-99).astype("i2")
        file["x"].attrs.update(packing)
        stored = [file["x"]]
        for version, encoding in ((2, packing | {"dtype": "i2"}), (3, {"_FillValue": -99.0})):
            path = tmp_path / f"{version}.zarr"
            xarray.Dataset({"x": (("t", "ch"), GAPPED)}).to_zarr(
                path, zarr_format=version, encoding={"x": encoding}, consolidated=False
            )
            opened = xarray.open_zarr(path, chunks=None, consolidated=False)
            stored += [zarr.open(path)["x"], opened["x"]]
        for array in stored:
            values = named_rows(array, lazy=True).values
            assert not isinstance(values, np.ndarray)
            assert_array_equal(values[1:3], GAPPED[1:3])
            assert_array_equal(as_array(array, "X"), GAPPED)


def test_a_dask_frame_may_mix_booleans_with_numbers():
    frame = dask.dataframe.from_pandas(FRAME.assign(c=FRAME.c > 4), 2)
    assert_array_equal(named_rows(frame, lazy=True).values.compute()[:, 2], [0, 1, 1, 1])


def test_quantities_are_converted_or_refused():
    columns = {"x": Quantity([100, 250], "cm"), "T": Quantity([0, 100], "degC"), "n": [1, 2]}
    rows = check_rows(BaseEstimator(), columns, reset=True)
    declared = [parse_unit(text) for text in ("m", "degF", "kg")]
    assert_allclose(in_units(rows.values, rows.units, declared), [[1, 32, 1], [2.5, 212, 2]])
    with pytest.raises(InputError, match="Column 'x' is in 'centimeter'"):
        in_units(rows.values, rows.units, declared[::-1], rows.names)
    mixed = array_and_units([Quantity(1, "km"), Quantity(500, "m")], "y")
    assert_allclose(in_units(*mixed, declared[:1]), [1000, 500])
    with pytest.raises(InputError, match="must be plain numbers"):
        as_array(Quantity(X, "cm"), "X")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (FRAME.assign(b=["1", "2", "high", "4"]), "Column 'b' holds 'high' at row 2"),
        (FRAME.assign(b=pd.date_range("2024", periods=4)), "Column 'b' holds Timestamp"),
        (X * 1j, "Complex data"),
        (X.reshape(2, 2, 3), "Make each sample a row"),
        (X[0], "Reshape your data"),
        ([[1, 2], [3]], "regular array"),
        ({"a": [1, 2], "b": [3]}, "one length"),
    ],
)
def test_what_is_no_table_of_numbers_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        named_rows(values)


def test_a_named_column_keeps_its_name():
    for column in (polars.Series("T [s]", [1, None]), xarray.DataArray([1, np.nan], name="T [s]")):
        pd.testing.assert_series_equal(native(column), pd.Series([1, np.nan], name="T [s]"))


@pytest.mark.parametrize(
    ("column", "rows"),
    [
        ([1.5, -999, 2, 5000, -999], [1, 4]),
        (np.float32([0, 3, -99.9]), [2]),
        ([-3, 4, -9999], [2]),
        ([1, 2, 9999], [2]),
        ([-1200, -999, 300], []),
        ([-99, 0, 99], []),
        ([9000, 9999, 12000], []),
        ([-999, -999], []),
    ],
)
def test_codes_for_a_missing_value(column, rows):
    assert np.flatnonzero(placeholders(np.asarray(column))).tolist() == rows


@pytest.mark.filterwarnings("ignore:Sparse")
def test_sparse_tensors_and_wide_integers():
    torch, polars = pytest.importorskip("torch"), pytest.importorskip("polars")
    wide = polars.DataFrame({"a": [1, 0], "b": [0, 1]}).cast(polars.Int128)
    for X in (
        torch.eye(2).to_sparse(),
        torch.eye(2).to_sparse_csr(),
        torch.eye(2).bfloat16(),
        wide,
    ):
        assert as_array(X, "X").tolist() == [[1, 0], [0, 1]]
    with pytest.raises(InputError, match="holds no values"):
        as_array(torch.eye(2, device="meta"), "X")


@pytest.mark.parametrize(
    "model",
    [
        symlift.UnitsRegressor({"a": "m", "b": "m"}, "m"),
        symlift.EquivariantRegressor(["scalar", "scalar"], "scalar"),
        symlift.LieAlgebraFinder(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_code_for_a_missing_input_is_refused_by_its_rows(model):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (400, 2)), columns=["a", "b"])
    y = X.sum(axis=1)
    X.loc[[3, 7], "b"] = -999
    with pytest.raises(InputError, match=r"'b' holds -999.* rows 3, 7 "):
        model.fit(X, y)
