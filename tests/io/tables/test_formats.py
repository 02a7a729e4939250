import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import zarr

from symlift._core.errors import InputError
from symlift._io import source
from symlift._io.tables import ReadOptions, read_table
from symlift._io.tables.formats import sheets


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_mat73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = array.T
            file[name].attrs["MATLAB_class"] = np.bytes_("single")
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_zarr(path, **arrays):
    group = zarr.open_group(path, mode="w")
    for name, array in arrays.items():
        group.create_array(name, data=array, chunks=(7,) * array.ndim)


CONTAINERS = {
    "a.npz": np.savez_compressed,
    "a.mat": lambda path, **arrays: scipy.io.savemat(path, arrays),
    "a73.mat": save_mat73,
    "a.h5": save_hdf5,
    "a.zarr": save_zarr,
}
SAVERS = {"a.npy": lambda path, x, **_: np.save(path, x), **CONTAINERS}


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("name", SAVERS)
def test_images_flatten_alike_in_every_format(tmp_path, images, name, transpose):
    stored = np.moveaxis(images, 0, -1).copy() if transpose else images
    SAVERS[name](tmp_path / name, x=stored, time=np.arange(30.0))
    table = read_table(tmp_path / name, ReadOptions(transpose=transpose))
    flat = images.reshape(30, 12)
    assert table.numbers().dtype == np.float32
    assert np.array_equal(table.numbers(), flat)
    view = table.lazy([5, 0])
    assert (view.shape, view.dtype) == ((30, 2), np.float32)
    assert np.array_equal(np.asarray(view[4:9]), flat[4:9, [5, 0]])


@pytest.mark.parametrize("name", CONTAINERS)
def test_several_arrays_need_a_choice(tmp_path, images, name):
    CONTAINERS[name](tmp_path / name, x=images, y=images[:5])
    with pytest.raises(InputError, match=r"'x' .* 'y' .*--array"):
        read_table(tmp_path / name)
    with pytest.raises(InputError, match="has no 'z'"):
        read_table(tmp_path / name, ReadOptions(array="z"))
    assert read_table(tmp_path / name, ReadOptions(array="y")).shape == (5, 12)


@pytest.mark.parametrize("name", ["a.npy", "a.h5", "a73.mat", "a.zarr"])
def test_lazy_data_is_neither_loaded_nor_scanned(tmp_path, monkeypatch, images, name):
    images[3, 0, 1] = np.nan
    SAVERS[name](tmp_path / name, x=images)
    with pytest.raises(InputError, match="row 4, column 2: the value is missing"):
        read_table(tmp_path / name).numbers()
    monkeypatch.setattr(source, "MAX_BYTES", 100)
    table = read_table(tmp_path / name)
    assert type(table.lazy()) is not np.ndarray
    assert np.isnan(np.asarray(table.lazy()[3:4])[0, 1])
    with pytest.raises(InputError, match="loaded at once"):
        table.numbers()


@pytest.mark.parametrize("name", ["a.npz", "a.mat"])
def test_the_size_limit_of_formats_that_load_whole(tmp_path, monkeypatch, images, name):
    SAVERS[name](tmp_path / name, x=images)
    monkeypatch.setattr(source, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="loaded at once"):
        read_table(tmp_path / name)


def test_numbers_shares_the_memory_map(tmp_path, images):
    np.save(tmp_path / "a.npy", images)
    table = read_table(tmp_path / "a.npy", ReadOptions(drop=("1",)))
    assert np.shares_memory(table.numbers(), table.lazy())


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.mat", "a.h5"])
def test_a_truncated_file_is_named(tmp_path, images, name):
    SAVERS[name](path := tmp_path / name, x=images)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        read_table(path)


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[{}, 1]] * 2), "Python objects"),
        (np.ones((3, 2), complex), "complex"),
        (np.array([["a", "b"]]), "save it as numbers"),
        (np.ones((0, 4)), "empty"),
    ],
)
def test_arrays_that_are_not_real_numbers(tmp_path, name, array, message):
    SAVERS[name](tmp_path / name, x=array)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


def test_hdf5_never_leaves_its_file(tmp_path, images):
    save_hdf5(tmp_path / "other.h5", x=images)
    save_hdf5(path := tmp_path / "a.h5", x=h5py.ExternalLink(tmp_path / "other.h5", "x"))
    with pytest.raises(InputError, match="holds no table"):
        read_table(path, ReadOptions(array="x"))
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (4, 4), "u1", external=[(tmp_path / "other.h5", 0, 16)])
    with pytest.raises(InputError, match="points to other files"):
        read_table(path)


def test_structs_and_records(tmp_path, images):
    scipy.io.savemat(tmp_path / "a.mat", {"EEG": {"data": images, "rate": 250, "name": "s1"}})
    assert np.array_equal(read_table(tmp_path / "a.mat").numbers(), images.reshape(30, 12))
    np.save(tmp_path / "a.npy", np.array([(1, 2.5), (3, 4.5)], [("n", "i4"), ("x", "f8")]))
    assert read_table(tmp_path / "a.npy").frame().to_dict("list") == {"n": [1, 3], "x": [2.5, 4.5]}


@pytest.fixture
def frame(images):
    return pd.DataFrame(images[:, 0], columns=list("abcd")).assign(label=["on", "off"] * 15)


def test_a_workbook(tmp_path, monkeypatch, frame):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["see the next sheet"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Runs", startrow=2, startcol=1)
        book.sheets["Runs"]["A1"] = "Second series"
    table = read_table(path)
    assert table.names == list(frame)
    assert np.allclose(table.numbers(list("abcd")), frame[list("abcd")], rtol=1e-7)
    with pytest.raises(InputError, match="row 4, column 'label': 'on'"):
        table.numbers()
    monkeypatch.setattr(sheets, "MAX_XML_BYTES", 100)
    with pytest.raises(InputError, match="Save the sheet as CSV"):
        read_table(path)


def test_parquet_leaves_out_the_index(tmp_path, frame):
    shuffled = frame.sample(frac=1, random_state=0)
    shuffled.to_parquet(path := tmp_path / "a.parquet", row_group_size=8)
    table = read_table(path, ReadOptions(drop=("label",)))
    assert table.frame().equals(shuffled.drop(columns="label").reset_index(drop=True))
    assert read_table(path).labels("label").tolist() == shuffled.label.tolist()


def test_a_parquet_folder_is_lazy_and_in_order(tmp_path, frame):
    for part in range(15):
        frame[2 * part : 2 * part + 2].to_parquet(tmp_path / f"part.{part}.parquet")
    table = read_table(tmp_path)
    view = table.lazy(table.match(["C", "a"]))
    assert np.array_equal(view.compute(), frame[["c", "a"]])
    with pytest.raises(InputError, match="row 1, column 'label': 'on' is not a number"):
        table.lazy()
