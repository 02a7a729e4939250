"""Contacts and wiring out of ProbeInterface's probes and Kilosort's channel maps."""

import copy
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from symlift._core.errors import InputError

_MICROMETRES = {"um": 1.0, "mm": 1e3, "m": 1e6}  # the units that ProbeInterface allows


def is_probe(value: Any) -> bool:
    """Whether this is a ``Probe``, a ``ProbeGroup`` or one of Kilosort's dictionaries."""
    if is_kilosort_map(value):
        return True
    library = sys.modules.get("probeinterface")
    return library is not None and isinstance(value, library.Probe | library.ProbeGroup)


def is_kilosort_map(value: Any) -> bool:
    """Kilosort 4 calls the coordinates ``xc`` and ``yc``, and its MATLAB versions ``xcoords``."""
    return isinstance(value, Mapping) and "chanMap" in value and bool({"xc", "xcoords"} & {*value})


def contacts(value: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The contacts in the library's own order and the first probe's unit, and any wiring.

    The contacts' names are not the channels', so they are not used.
    """
    if is_kilosort_map(value):
        return _kilosort_contacts(value)
    table = value.to_numpy(complete=True)
    points = np.column_stack([table[axis] for axis in "xyz"[: value.ndim]])
    sizes = np.array([_MICROMETRES[unit] for unit in table["si_units"]])
    points = points * sizes[:, None] / _MICROMETRES[getattr(value, "probes", [value])[0].si_units]
    if hasattr(value, "probes"):
        points = _side_by_side(points, table["probe_index"])
    wiring = table["device_channel_indices"].astype(int)
    return points, wiring if (wiring >= 0).any() else None


def rewired(value: Any, rows: np.ndarray) -> Any:
    """A copy in which the channel of contact i is wired to contact ``rows[i]`` instead."""
    result, carried = copy.deepcopy(value), np.argsort(rows)
    if is_kilosort_map(value):
        for key in {"chanMap", "chanMap0ind"} & {*value}:
            numbers = np.ravel(value[key])[carried].reshape(np.shape(value[key]))
            result[key] = numbers.tolist() if isinstance(value[key], list) else numbers
        return result
    wiring = contacts(value)[1]
    wiring = carried if wiring is None else wiring[carried]
    if hasattr(value, "probes"):
        result.set_global_device_channel_indices(wiring)
    else:
        result.set_device_channel_indices(wiring)
    return result


def _kilosort_contacts(value: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    from_matlab = "xcoords" in value
    keys = ["chanMap", *(("xcoords", "ycoords") if from_matlab else ("xc", "yc"))]
    keys += [key for key in ("connected", "kcoords") if key in value]
    try:
        table = np.column_stack([np.ravel(value[key]) for key in keys]).astype(float)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"In a Kilosort channel map, {', '.join(keys)} must be equally long lists of numbers."
        ) from error
    columns = dict(zip(keys, table.T, strict=True))
    wiring = columns["chanMap"] - from_matlab
    if not np.all((wiring >= 0) & (wiring % 1 == 0)) or len({*wiring}) < len(wiring):
        raise InputError(f"chanMap must hold distinct whole numbers from {int(from_matlab)}.")
    connected, points = columns.get("connected", np.ones(len(table))) != 0, table[:, 1:3]
    if "kcoords" in columns:
        points[connected] = _side_by_side(points[connected], columns["kcoords"][connected])
    return points, np.where(connected, wiring, -1).astype(int)


def _side_by_side(points: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Probes that share points each have an origin of their own, as in NWB, and are moved apart."""
    within = len(np.unique(np.c_[points, probes], axis=0))
    if len(np.unique(points, axis=0)) == within:
        return points
    shifts = 2 * np.ptp(points, axis=0).max() * np.unique(probes, return_inverse=True)[1]
    return points + np.outer(shifts, np.eye(points.shape[1])[0])
