"""Flat binary files, whose number of channels only the user knows."""

import numpy as np
import pytest

from symlift import InputError, datasets
from symlift._io.tables import ReadOptions, read_table

SIGNALS = {
    "raw": lambda: datasets.make_sensor_array(3000, 25, random_state=0).X,
    "stationary": lambda: datasets.make_gaussian_field(3000, (25,), random_state=0),
    "images": lambda: datasets.make_gaussian_field(3000, (5, 5), random_state=0),
}


@pytest.fixture(params=["raw", "stationary"])
def path(request, tmp_path):
    (200 * SIGNALS[request.param]()).astype("<i2").tofile(tmp_path / "a.dat")
    return tmp_path / "a.dat"


def read(path, channels):
    return read_table(path, ReadOptions(dtype="int16", channels=channels))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", SIGNALS, indirect=True)
def test_the_right_count_gives_the_numbers(path):
    assert np.array_equal(read(path, 25).numbers(), np.fromfile(path, "<i2").reshape(-1, 25))


@pytest.mark.parametrize("count", [24, 30, 12, 60])
def test_a_wrong_count_that_fits_the_size_is_refused(path, count):
    with pytest.raises(
        InputError, match=f"not seem to have {count} channels.*there were 25 channels"
    ):
        read(path, count)


def test_a_count_that_does_not_fit_is_refused_with_the_likely_one(path):
    with pytest.raises(InputError, match=r"samples with 26 channels.*there were 25 channels"):
        read(path, 26)
