"""Lists of sensor positions in the forms that users hold them, and which channel is at which."""

import copy
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from symlift._core.containers import as_array, native
from symlift._core.errors import InputError
from symlift._lifting import mne_objects

_NAME_HEADINGS = ("name", "channel", "label", "electrode", "sensor", "station", "contact", "id")
_AXIS_HEADING = re.compile(r"(?:(?:rel|pos|position)[ _.]?)?([xyz])(?:[\W_].*|coords?|pos)?", re.I)
# What recording systems add to an electrode's name, as in "EEG Fp1-REF" or "Fp1.".
_DECORATION = re.compile(r"^(eeg|ecog|seeg|emg)[ _-]|-(ref|le|avg)$|\.+$")


@dataclass(frozen=True)
class Sites:
    """Coordinates of shape ``(n_sites, k)``, and the sites' names if they have any.

    ``wiring`` gives the column that each site is recorded in, or −1. A ``catalogue``, such as a
    standard montage, lists far more sites than one array uses.
    """

    positions: np.ndarray
    names: list[str] | None = None
    wiring: np.ndarray | None = None
    catalogue: bool = False

    @property
    def located(self) -> np.ndarray:
        return np.isfinite(self.positions).all(axis=1)

    def take(self, rows: np.ndarray) -> "Sites":
        names = self.names and [self.names[row] for row in rows]
        wiring = None if self.wiring is None else self.wiring[rows]
        return replace(self, positions=self.positions[rows], names=names, wiring=wiring)


def listed_sites(positions: Any) -> Sites:
    """Every site that ``positions`` lists, in its own order, with NaN where it has no place."""
    sites = _read(positions)
    points = np.array(sites.positions, float)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim == 2 and 0 < (used := ~np.isnan(points).all(axis=0)).sum() < points.shape[1]:
        points = points[:, used]  # BIDS fills z with n/a for a flat array
    if points.ndim != 2 or not 1 <= points.shape[1] <= 3 or len(points) < 2:
        raise InputError(
            "positions must have a row for each site and 1 to 3 columns of coordinates; got shape "
            f"{np.shape(sites.positions)}. In a table with other columns, call them x, y and z."
        )
    if sites.names and (twice := pd.Index(sites.names).duplicated()).any():
        raise InputError(f"Two positions are named {sites.names[twice.argmax()]!r}. Rename one.")
    return replace(sites, positions=points)


def rows_of_channels(
    sites: Sites, names: Sequence[str] | None, columns: Sequence[int]
) -> np.ndarray:
    """Each channel's row in ``sites``, or −1: by wiring, or else by name, or else in order."""
    wiring = sites.wiring
    if wiring is None and names and sites.names:
        return rows_by_name(sites.names, names)
    if wiring is None and sites.names and all(name.isdecimal() for name in sites.names):
        numbers = np.array(list(map(int, sites.names)))
        if numbers.min() and numbers.max() <= max(columns):
            raise InputError(
                "The positions are numbered, but it is unclear whether they count the channels "
                "from 0 or from 1. List the first or the last channel too."
            )
        wiring = numbers - bool(numbers.min())
    if wiring is not None:
        rows = {column: row for row, column in enumerate(wiring.tolist())}
        return np.array([rows.get(column, -1) for column in columns])
    if len(sites.positions) != len(columns):
        raise InputError(
            f"There are {len(columns)} channels and {len(sites.positions)} positions. Give one "
            "position for each channel, in the order of the columns, or give both of them names."
        )
    return np.arange(len(columns))


def rows_by_name(listed: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """Match names as spelled, and then those that are left by their plain form, if it is unique."""
    rows = pd.Index(listed).get_indexer(pd.Index(wanted))
    free = pd.Series({row: _plain(listed[row]) for row in {*range(len(listed))} - {*rows}})
    sought = pd.Series({j: _plain(wanted[j]) for j, row in enumerate(rows) if row < 0})
    places = {name: row for row, name in free.drop_duplicates(keep=False).items()}
    for channel, name in sought.drop_duplicates(keep=False).items():
        rows[channel] = places.get(name, -1)
    return rows


def name_column(frame: pd.DataFrame) -> Any:
    """The column of a table that names its sites, or None."""
    headings = {column: re.sub(r"[\W_]", "", str(column)).casefold() for column in frame}
    for word in _NAME_HEADINGS:
        forms = (word, f"{word}s", f"ch{word}", f"{word}name", f"{word}id", f"{word}number")
        if found := [column for column, heading in headings.items() if heading in forms]:
            return found[0]
    text = frame.select_dtypes(exclude="number")
    return next(
        (c for c in text if text[c].is_unique and not _AXIS_HEADING.fullmatch(str(c))), None
    )


def moved(positions: Any, rows: np.ndarray) -> Any:
    """A copy of ``positions`` in which the channel listed i-th is at the site ``rows[i]``."""
    if isinstance(positions, str):
        positions = mne_objects.standard_montage(positions)
    if mne_objects.is_montage(positions) or mne_objects.info_of(positions) is not None:
        return mne_objects.moved(positions, rows)
    if _probes(positions):
        result, wiring = copy.deepcopy(positions), listed_sites(positions).wiring
        wiring = (np.arange(len(rows)) if wiring is None else wiring)[np.argsort(rows)]
        for probe in _probes(result):  # no two contacts may share a channel, even for a moment
            probe.set_device_channel_indices(np.full(probe.get_contact_count(), -1))
        for probe in _probes(result):
            own, wiring = np.split(wiring, [probe.get_contact_count()])
            probe.set_device_channel_indices(own)
        return result
    if _by_name(positions):
        points = list(positions.values())
        return {name: points[row] for name, row in zip(positions, rows, strict=True)}
    if isinstance(frame := _as_frame(positions), pd.DataFrame):
        result = frame.iloc[rows].set_axis(frame.index)
        if (column := name_column(frame)) is not None:
            result[column] = frame[column]
        return result
    return np.asarray(frame)[rows]


def _read(positions: Any) -> Sites:
    if isinstance(positions, Sites):
        return positions
    if isinstance(positions, str):
        positions = mne_objects.standard_montage(positions)
    if mne_objects.is_montage(positions):
        return replace(_read(positions.get_positions()["ch_pos"]), catalogue=True)
    if (info := mne_objects.info_of(positions)) is not None:
        return Sites(mne_objects.locations(info), list(info["ch_names"]), catalogue=True)
    if probes := _probes(positions):
        return _contacts(probes)
    if _by_name(positions):
        return Sites(as_array(list(positions.values()), "positions"), list(map(str, positions)))
    if isinstance(frame := _as_frame(positions), pd.DataFrame):
        return _from_frame(frame)
    return Sites(as_array(frame, "positions"))


def _by_name(positions: Any) -> bool:
    """Whether this maps names to positions, and is no table given as a mapping of columns."""
    return isinstance(positions, Mapping) and not {"x", "X"} & {*positions}


def _as_frame(positions: Any) -> Any:
    values = native(positions)
    return pd.DataFrame(values) if isinstance(values, Mapping | pd.Series) else values


def _from_frame(frame: pd.DataFrame) -> Sites:
    column = name_column(frame)
    labels = frame.index if column is None else frame[column]
    names = None
    if column is not None or not pd.api.types.is_numeric_dtype(labels):
        names = [f"{x:.15g}" if isinstance(x, float) else str(x).strip() for x in labels]
    others = [c for c in frame if c != column]
    axes = {c: found[1].lower() for c in others if (found := _AXIS_HEADING.fullmatch(str(c)))}
    axes = {c: axis for c, axis in axes.items() if str(c).lower() == axis} or axes
    return Sites(as_array(frame[sorted(axes, key=axes.__getitem__) or others], "positions"), names)


def _probes(value: Any) -> list[Any]:
    if (library := sys.modules.get("probeinterface")) is None:
        return []
    if isinstance(value, library.ProbeGroup):
        return list(value.probes)
    return [value] if isinstance(value, library.Probe) else []


def _contacts(probes: list[Any]) -> Sites:
    """ProbeInterface's contacts. Their names are not the channels', so only the wiring counts."""
    points = np.concatenate([probe.contact_positions for probe in probes])
    if all(probe.device_channel_indices is None for probe in probes):
        return Sites(points)
    wiring = [
        np.full(probe.get_contact_count(), -1) if own is None else own
        for probe, own in ((probe, probe.device_channel_indices) for probe in probes)
    ]
    return Sites(points, wiring=np.concatenate(wiring))


def _plain(name: str) -> str:
    bare = "".join(_DECORATION.sub("", name.strip().casefold()).split())
    return re.sub(r"(?<!\d)0+(?=\d)", "", bare)
