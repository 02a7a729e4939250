"""Lists of sensor positions in the forms that users hold them, and their mended copies."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from symlift._arrays.inputs import mne_objects, probe_objects, spike_objects
from symlift._arrays.inputs.site_tables import site_columns
from symlift._core.data.containers import array_and_units, native
from symlift._core.errors import InputError

MOST_SITES = 2048  # assigning channels to sites takes time cubic in their number


@dataclass(frozen=True)
class Sites:
    """Coordinates of shape ``(n_sites, k)``, and what says which channel each site belongs to."""

    positions: np.ndarray
    names: list[str] | None = None
    wiring: np.ndarray | None = None
    """The device channel that each site is wired to, from 0, or −1."""
    numbers: np.ndarray | None = None
    """A table's channel numbers, which may count from 0 or from 1."""
    unexplained: str | None = None
    """A column that looks like channel numbers, and does not say so."""
    catalogue: bool = False
    """Whether this lists far more sites than one array uses, as a standard montage does."""

    @property
    def located(self) -> np.ndarray:
        return np.isfinite(self.positions).all(axis=1)

    def take(self, rows: np.ndarray) -> "Sites":
        return replace(
            self,
            positions=self.positions[rows],
            names=self.names and [self.names[row] for row in rows],
            wiring=None if self.wiring is None else self.wiring[rows],
            numbers=None if self.numbers is None else self.numbers[rows],
        )


def listed_sites(positions: Any) -> Sites:
    """Every site that ``positions`` lists, in its own order, with NaN where it has no place."""
    if isinstance(positions, Sites):
        return positions
    if spike_objects.is_recording(positions):
        if not positions.has_probe():
            raise InputError("This recording has no probe. Attach one with its set_probe.")
        positions = spike_objects.probe_of(positions)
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
    if not probe_objects.is_probe(positions):  # a probe's contacts all exist
        points[_placeholders(points)] = np.nan
    return replace(sites, positions=points)


def moved(positions: Any, rows: np.ndarray) -> Any:
    """A copy of ``positions`` in which the channel listed i-th is at the site ``rows[i]``."""
    if isinstance(positions, str):
        positions = mne_objects.standard_montage(positions)
    if mne_objects.is_montage(positions) or mne_objects.info_of(positions) is not None:
        return mne_objects.moved(positions, rows)
    if probe_objects.is_probe(positions):
        return probe_objects.rewired(positions, rows)
    if _by_name(positions):
        points = list(positions.values())
        return {name: points[row] for name, row in zip(positions, rows, strict=True)}
    if isinstance(frame := _as_frame(positions), pd.DataFrame):
        result = frame.iloc[rows].set_axis(frame.index)
        for column in site_columns(frame).keys:
            result[column] = frame[column]
        return result
    return frame[rows] if hasattr(frame, "magnitude") else np.asarray(frame)[rows]


def _read(positions: Any) -> Sites:
    if isinstance(positions, str):
        positions = mne_objects.standard_montage(positions)
    if mne_objects.is_montage(positions):
        return replace(_read(positions.get_positions()["ch_pos"]), catalogue=True)
    if (info := mne_objects.info_of(positions)) is not None:
        return Sites(mne_objects.locations(info), list(info["ch_names"]), catalogue=True)
    if probe_objects.is_probe(positions):
        points, wiring = probe_objects.contacts(positions)
        return Sites(points, wiring=wiring)
    if _by_name(positions):
        points = array_and_units(list(positions.values()), "positions")[0]
        numbered = all(isinstance(key, int | np.integer) for key in positions)
        numbers = np.array(list(positions)) if numbered else None
        return Sites(points, list(map(str, positions)), numbers=numbers)
    if isinstance(frame := _as_frame(positions), pd.DataFrame):
        return _from_frame(frame)
    return Sites(array_and_units(frame, "positions")[0])


def _by_name(positions: Any) -> bool:
    """Whether this maps names to positions, and is no table given as a mapping of columns."""
    return isinstance(positions, Mapping) and not {"x", "X"} & {*positions}


def _as_frame(positions: Any) -> Any:
    values = native(positions)
    return pd.DataFrame(values) if isinstance(values, Mapping | pd.Series) else values


def _from_frame(frame: pd.DataFrame) -> Sites:
    # pandas numbers the rows by itself, so only an index with a name or with text says anything.
    says = frame.index.name is not None or not pd.api.types.is_numeric_dtype(frame.index)
    if says and frame.index.name not in frame:
        index = pd.DataFrame({frame.index.name or "index": frame.index.to_flat_index()})
        frame = pd.concat([frame.reset_index(drop=True), index], axis=1)
    columns = site_columns(frame)
    names = numbers = None
    if columns.name is not None:
        cells = frame[columns.name]
        names = [f"{x:.15g}" if isinstance(x, float) else str(x).strip() for x in cells]
    if columns.number is not None:
        numbers = frame[columns.number].fillna(-1).to_numpy(int)
    points = columns.coordinates(frame)
    if columns.is_wiring:
        return Sites(points, names, wiring=numbers)
    return Sites(points, names, numbers=numbers, unexplained=columns.unexplained)


def _placeholders(points: np.ndarray) -> np.ndarray:
    """Rows of zeros that stand for "unknown": more of them than share any other site."""
    at_origin = ~points.any(axis=1)
    others = points[~at_origin & np.isfinite(points).all(axis=1)]
    most = np.unique(others, axis=0, return_counts=True)[1].max() if len(others) else len(points)
    return at_origin & (at_origin.sum() > most)
