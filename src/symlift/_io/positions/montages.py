"""The files of electrode positions that MNE reads, and their mended copies."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symlift._arrays.inputs import mne_objects
from symlift._core.errors import InputError, require
from symlift._io.results import write_frame

# For a format with a line for each site, the columns that belong to the channel, its name last.
_OWN_COLUMNS = {
    **dict.fromkeys((".sfp", ".csd", ".txt"), (0,)),
    **dict.fromkeys((".loc", ".locs", ".eloc"), (0, 3)),
    ".elp": (0, 1),
}
_SUFFIXES = (".sfp", ".csd", ".loc", ".locs", ".eloc", ".elp", ".elc", ".bvef", "-dig.fif")
_ANGLES = re.compile(rb"\S+\s+theta\s+phi\s*", re.I)  # the header of EasyCap's and BioSemi's lists


def is_montage_file(path: Path) -> bool:
    if path.suffix.lower() == ".txt" and path.is_file():
        with path.open("rb") as stream:
            return bool(_ANGLES.fullmatch(stream.readline(200)))
    return path.name.lower().endswith(_SUFFIXES)


def read_montage(path: Path) -> Any:
    mne = require("mne", "recordings", f"Reading {path.name}")
    read = mne.channels.read_dig_fif if _is_fif(path) else mne.channels.read_custom_montage
    try:
        with mne.use_log_level("error"):
            return read(path)
    except PermissionError:
        raise
    except Exception as error:  # each of MNE's readers has errors of its own
        raise InputError(
            f"{path} is not a montage file that can be read ({error}). Save it again, or give a "
            "table with the columns name, x, y and z."
        ) from error


def write_montage(path: Path, montage: Any, rows: np.ndarray, folder: Path) -> bool:
    """Write ``path``'s montage with site ``rows[i]`` in place i, if its format can be written."""
    if _is_fif(path):
        mne_objects.moved(montage, rows).save(folder / "mended-dig.fif")
        return True
    if not (own := _OWN_COLUMNS.get(path.suffix.lower())):
        return False
    # With the spaces kept as pieces too, column k of a line is its piece 2k + 1.
    lines = [re.split(rb"(\S+)", line) for line in path.read_bytes().splitlines(keepends=True)]
    named = {line[2 * own[-1] + 1]: line for line in lines if len(line) > 2 * own[-1] + 1}
    sites = [named.get(name.encode(), []) for name in montage.get_positions()["ch_pos"]]
    if not all(sites) or len({len(line) for line in sites}) > 1:
        return False
    places = [list(sites[row]) for row in rows]
    for line, place in zip(sites, places, strict=True):
        for column in set(range(len(line) // 2)) - set(own):
            line[2 * column + 1] = place[2 * column + 1]
    (folder / f"mended{path.suffix.lower()}").write_bytes(b"".join(map(b"".join, lines)))
    return True


def write_in_head_frame(montage: Any, folder: Path) -> None:
    """Write a montage whole, and as a table.

    A table holds no frame and no fiducials, and MNE takes it to be in the head's frame.
    """
    mne = require("mne", "recordings", "Writing a montage")
    with mne.use_log_level("error"):
        places = mne.channels.transform_to_head(montage).get_positions()["ch_pos"]
        montage.save(folder / "mended-dig.fif")
    frame = pd.DataFrame(places.values(), pd.Index(places, name="name"), [*"xyz"])
    write_frame(folder / "mended.tsv", frame.dropna().reset_index())


def _is_fif(path: Path) -> bool:
    return path.suffix.lower() == ".fif"
