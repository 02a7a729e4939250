"""Applying a repair to whatever the user holds, and returning the same kind of object.

Column i of a recording is ``signs[i]`` times the true channel ``order[i]``. Where a map can say
so, the channels are given their real sites. A sign, a fault that lasts only some rows, and the
repair of a recording without positions are beyond a map, and are mended in the samples.
"""

import sys
import warnings
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import narwhals.stable.v2 as narwhals
import numpy as np
import pandas as pd

from symlift._arrays.inputs import mne_objects, spike_objects, wfdb_objects
from symlift._arrays.inputs.joining import join, rows_by_name
from symlift._arrays.inputs.recording import Channels, Recording, from_mne, open_recording
from symlift._arrays.inputs.sites import moved
from symlift._arrays.inputs.spike_objects import Piece
from symlift._core.data.containers import native
from symlift._core.data.numeric import is_quantity
from symlift._core.data.packing import packing
from symlift._core.data.streaming import is_dask
from symlift._core.errors import InputError

Stretch = tuple[int, int, np.ndarray, np.ndarray]
"""``(start, stop, order, signs)``: the whole wiring in some rows."""


def mended(
    given: Any,
    channels: Channels,
    order: np.ndarray,
    signs: np.ndarray,
    stretches: Sequence[Stretch] = (),
    *,
    by_site: bool = True,
) -> Any:
    """A mended copy of a map or a recording, for a check of these ``channels``.

    ``order`` and ``signs`` hold outside the ``stretches``. Without ``by_site``, a recording keeps
    its own positions too, and its samples go to their true channels.
    """
    beyond_a_map = bool(len(stretches) or (signs < 0).any())
    if not _holds_samples(given, channels):
        if beyond_a_map:
            warnings.warn(
                "A map cannot hold an inverted channel, nor a fault that lasts only some rows. "
                "Give mend the recording to repair those too.",
                stacklevel=3,
            )
        return _like(given, moved(given, join(given, channels).repair(order)))
    unmoved = np.arange(len(order))
    if channels.names and _headings(given):
        table = native(given)
        covering = _covering(stretches, order, signs, len(table))
        pieces = _pieces(covering, unmoved, unmoved, len(order))
        return _like(given, _with_columns(table, channels.names, pieces), channels.names)
    recording = _opened(given, channels)
    columns = _columns(channels, recording.channels)
    kept = unmoved
    if by_site and recording.positions is not None:
        joined = join(recording.positions, recording.channels).take(columns.tolist())
        if joined.placed[order != unmoved].all():
            given, kept = _with_sites(given, joined.repair(order)), order
            if not beyond_a_map:
                return given
    covering = _covering(stretches, order, signs, len(recording.samples.values))
    device = recording.channels.device_channels[columns]
    return _with_samples(given, _pieces(covering, kept, device, recording.channels.n_device))


def _holds_samples(given: Any, channels: Channels) -> bool:
    """Whether this is a recording. A table is one if it has the channels as its columns."""
    if mne_objects.info_of(given) is not None:
        return mne_objects.info_of(given) is not given
    if spike_objects.is_recording(given) or wfdb_objects.is_record(given):
        return True
    if hasattr(given, "_open_recording"):
        raise InputError("Input files are never changed. Open the file, and mend that object.")
    if headings := _headings(given):
        return bool(channels.names) and headings >= {*(channels.names or [])}
    shape: tuple[int, ...] = getattr(given, "shape", ())
    if len(shape) != 2:
        return False
    return shape[1] == len(channels) and (shape[1] > 3 or shape[0] > channels.n_device)


def _headings(given: Any) -> set[str]:
    """The names of a data frame's columns. Those of an Arrow table are not its ``columns``."""
    headings = getattr(given, "column_names", getattr(given, "columns", []))
    return {heading for heading in headings if isinstance(heading, str)}


def _opened(given: Any, channels: Channels) -> Recording:
    """The recording with the channels that were checked, though it may hold other types too."""
    if (info := mne_objects.info_of(given)) is not None and channels.names:
        row = rows_by_name(info["ch_names"], channels.names)[0]
        return from_mne(given, info.get_channel_types()[row])
    return open_recording(given)


def _columns(checked: Channels, own: Channels) -> np.ndarray:
    """Where each channel that was checked stands in the recording that is mended."""
    if checked.names and own.names:
        columns = rows_by_name(own.names, checked.names)
    else:
        columns = pd.Index(own.device_channels).get_indexer(pd.Index(checked.device_channels))
    if columns.min() < 0:
        raise InputError("This is not the recording that was checked: it lacks some channels.")
    return columns


def _covering(
    stretches: Sequence[Stretch], order: np.ndarray, signs: np.ndarray, n_rows: int
) -> list[Stretch]:
    """The stretches and the rows between them, in order."""
    covering: list[Stretch] = []
    row = 0
    for stretch in sorted(stretches, key=itemgetter(0)):
        start, stop, _, _ = stretch
        if stop > n_rows:
            raise InputError(f"The fault lasts until row {stop}, and this recording has {n_rows}.")
        covering += [(row, start, order, signs), stretch]
        row = stop
    covering.append((row, n_rows, order, signs))
    return [each for each in covering if each[0] < each[1]]


def _pieces(
    covering: list[Stretch], kept: np.ndarray, device: np.ndarray, n_device: int
) -> list[Piece]:
    """How to rewrite the device's channels, so that ``device[j]`` holds the true ``kept[j]``."""
    pieces = []
    for start, stop, order, signs in covering:
        source, factors, carriers = np.arange(n_device), np.ones(n_device), np.argsort(order)[kept]
        source[device], factors[device] = device[carriers], signs[carriers]
        pieces.append((start, stop, source, factors))
    return pieces


def _with_sites(recording: Any, rows: np.ndarray) -> Any:
    if spike_objects.is_recording(recording):
        return spike_objects.with_probe(recording, moved(spike_objects.probe_of(recording), rows))
    return moved(recording, rows)


def _with_samples(given: Any, pieces: list[Piece]) -> Any:
    if spike_objects.is_recording(given):
        return spike_objects.with_samples(given, pieces)
    if mne_objects.info_of(given) is not None:
        return mne_objects.with_samples(given, lambda X: _rewritten(X, pieces), pieces[-1][2])
    if wfdb_objects.is_record(given):
        samples = _rewritten(wfdb_objects.samples_of(given), pieces)
        return wfdb_objects.with_samples(given, samples, *pieces[-1][2:])
    return _with_values(given, pieces)


def _with_columns(table: pd.DataFrame, names: list[str], pieces: list[Piece]) -> pd.DataFrame:
    """Other columns, such as a clock or a label, keep their values and their types."""
    values, result = np.asarray(table[names]), table.copy()
    if values.shape[1] > len(names):
        raise InputError("Two channels have the same name. Rename one, and check again.")
    result[names] = _rewritten(values, pieces)
    return result


def _with_values(array: Any, pieces: list[Piece]) -> Any:
    """An array of any library, with the unit or the labels that it had."""
    if is_quantity(array):
        return _with_values(array.magnitude, pieces) * array.units
    if is_dask(array) and hasattr(array, "blocks"):
        parts = (array[a:b, source] * factors.astype("f4") for a, b, source, factors in pieces)
        return np.concatenate(list(parts))  # it stays lazy, because it may not fit in memory
    values = native(array)
    result = _rewritten(np.asarray(values), pieces)
    if hasattr(type(array), "dims"):  # xarray's, whose values are now unpacked
        labelled = array.copy(data=result)
        labelled.attrs = {k: v for k, v in array.attrs.items() if k not in packing(array)}
        return labelled
    if isinstance(values, pd.DataFrame):
        return pd.DataFrame(result, values.index, values.columns)
    return sys.modules["torch"].from_numpy(result) if hasattr(type(array), "detach") else result


def _rewritten(X: np.ndarray, pieces: list[Piece]) -> np.ndarray:
    inverted = any((factors < 0).any() for *_, factors in pieces)
    # An unsigned number, and the lowest of a signed type, have no negative in their own type.
    result = np.empty(X.shape, np.result_type(X, np.float32) if inverted else X.dtype)
    for start, stop, source, factors in pieces:
        result[start:stop] = X[start:stop, source]
        if inverted:
            result[start:stop] *= factors
    return result


def _like(given: Any, result: Any, changed: list[str] | None = None) -> Any:
    """A pandas frame in the library of ``given``. Only the ``changed`` columns are converted."""
    if isinstance(given, pd.DataFrame) or not isinstance(result, pd.DataFrame):
        return result
    frame = narwhals.from_native(given, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        return result
    columns = {
        name: column.tolist() if column.dtype.kind == "O" else column.to_numpy()
        for name, column in result[changed or frame.columns].items()
    }
    new = narwhals.from_dict(columns, backend=frame.implementation)
    return frame.with_columns(*new.iter_columns()).to_native()
