"""Contacts and wiring out of ProbeInterface's objects, which is never imported for that."""

import copy
import sys
from typing import Any

import numpy as np

_MICROMETRES = {"um": 1.0, "mm": 1e3, "m": 1e6}  # the units that ProbeInterface allows


def probes_of(value: Any) -> list[Any]:
    """The probes of a ``Probe`` or ``ProbeGroup``, and none for anything else."""
    if (library := sys.modules.get("probeinterface")) is None:
        return []
    if isinstance(value, library.ProbeGroup):
        return list(value.probes)
    return [value] if isinstance(value, library.Probe) else []


def contacts(value: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The contacts in the library's own order and the first probe's unit, and any wiring.

    The contacts' names are not the channels', so they are not used.
    """
    probes, table = probes_of(value), value.to_numpy(complete=True)
    points = np.column_stack([table[axis] for axis in "xyz"[: value.ndim]])
    sizes = np.array([_MICROMETRES[unit] for unit in table["si_units"]])
    points = points * sizes[:, None] / _MICROMETRES[probes[0].si_units]
    wiring = table["device_channel_indices"].astype(int)
    return points, wiring if (wiring >= 0).any() else None


def rewired(value: Any, rows: np.ndarray) -> Any:
    """A copy in which the channel of contact i is wired to contact ``rows[i]`` instead."""
    result, wiring = copy.deepcopy(value), contacts(value)[1]
    wiring = (np.arange(len(rows)) if wiring is None else wiring)[np.argsort(rows)]
    if probes_of(value)[0] is value:
        result.set_device_channel_indices(wiring)
    else:
        result.set_global_device_channel_indices(wiring)
    return result
