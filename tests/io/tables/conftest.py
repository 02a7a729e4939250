import numpy as np
import pytest

from symlift._io.tables import ReadOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Read text as if it were a file."""

    def read(text, name="data.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / name, ReadOptions(**options))

    return read


@pytest.fixture
def images():
    return np.random.default_rng(0).standard_normal((30, 3, 4)).astype(np.float32)
