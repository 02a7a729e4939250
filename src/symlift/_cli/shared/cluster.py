"""Handing a table to the workers of an existing Dask cluster."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symlift._core.errors import InputError, require

if TYPE_CHECKING:
    import numpy as np

    from symlift._io.tables import ReadOptions


@contextmanager
def on_cluster(
    address: str, values: Any, path: Path, reading: ReadOptions, columns: list[int] | None = None
) -> Iterator[Any]:
    """Join the cluster, and yield ``values``, the ``columns`` of ``path``, as a Dask array."""
    with joined_cluster(address):
        yield _as_dask(values, _FileRows(path.absolute(), reading, columns, values))


@contextmanager
def joined_cluster(address: str) -> Iterator[None]:
    """Make the cluster Dask's default, and turn its failures into errors that say what to do."""
    distributed = require("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "`dask scheduler` printed, which looks like tcp://HOST:8786."
        ) from error
    with client:
        if not client.nthreads():
            warnings.warn(
                f"The cluster at {address} has no workers. Waiting for one.", stacklevel=2
            )
        try:
            yield
        except distributed.KilledWorker as error:
            raise InputError(
                "Several workers in turn died on the same rows. Give each more memory, and check "
                "that all have this version of symlift."
            ) from error
        except distributed.CancelledError as error:
            raise InputError(f"The cluster at {address} dropped the work: {error}") from error


def _as_dask(values: Any, on_disk: _FileRows) -> Any:
    import dask.array
    import numpy as np

    from symlift._core.data.streaming import is_dask, spans

    if is_dask(values):
        return values
    heights = tuple(stop - start for start, stop in spans(0, *values.shape))
    source = values if type(values) is np.ndarray else on_disk
    meta = np.empty((0, 0), values.dtype)
    return dask.array.from_array(source, (heights, -1), name=False, meta=meta)


class _FileRows:
    """Rows that each worker reads from the file itself, so they never pass through this process."""

    ndim = 2

    def __init__(
        self, path: Path, reading: ReadOptions, columns: list[int] | None, like: Any
    ) -> None:
        self.path, self.reading, self.columns = path, reading, columns
        self.shape, self.dtype = like.shape, like.dtype

    def __getitem__(self, index: tuple[slice, slice]) -> np.ndarray:
        import numpy as np

        from symlift._io.recordings.reading import read_samples

        if not self.path.exists():
            raise InputError(
                f"A worker cannot see {self.path}. Keep the data where the whole cluster finds "
                "them under one path."
            )
        values = read_samples(self.path, self.reading).lazy(self.columns)
        return np.array(values[index[0]][:, index[1]])
