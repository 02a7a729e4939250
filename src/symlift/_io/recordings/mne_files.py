"""EEG, MEG and fNIRS in the formats that MNE reads."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from symlift._arrays.inputs import mne_objects
from symlift._arrays.inputs.recording import Recording, from_mne
from symlift._core.errors import InputError, require
from symlift._io.recordings import bids
from symlift._io.recordings.choice import Choose, counted

# Those of MNE's suffixes that tables and flat binary files do not use as a rule.
_SUFFIXES = (
    *(".edf", ".bdf", ".gdf", ".fif", ".fif.gz", ".vhdr", ".ahdr", ".eeg", ".set", ".cnt", ".mff"),
    *(".ds", ".sqd", ".con", ".cdt", ".dap", ".nxe", ".nedf", ".ns3", ".lay", ".mefd", ".snirf"),
    ".hdr",
)
# A format of several files is opened by its header, but people often name the largest file.
_HEADERS = {
    **dict.fromkeys((".eeg", ".vmrk", ".amrk"), (".vhdr", ".ahdr")),
    ".fdt": (".set",),
    ".dat": (".vhdr", ".ahdr", ".dap", ".lay"),
}


def header_of(path: Path) -> Path | None:
    beside = (path.with_suffix(suffix) for suffix in _HEADERS.get(path.suffix.lower(), ()))
    header = next((header for header in beside if header.is_file()), path)
    return header if header.name.lower().endswith(_SUFFIXES) else None


def read(path: Path, choose: Choose) -> Recording:
    """The channels of one sensor type."""
    raw = _open(require("mne", "recordings", f"Reading {path.name}"), path)
    if not (raw.ch_names and raw.n_times):
        raise InputError(f"{path} holds no signals. It may hold only the annotations of another.")
    counts, likely = mne_objects.sensor_types(raw.info)
    recording = from_mne(raw, choose(counted(counts), likely))
    return replace(recording, positions_file=bids.electrodes_of(path))


def _open(mne: Any, path: Path) -> Any:
    name = path.name.lower()
    # Active shielding distorts MEG until it is filtered, but a map is best checked before that.
    extra = {"allow_maxshield": "yes"} if name.endswith((".fif", ".fif.gz")) else {}
    with mne.use_log_level("error"):
        if name.endswith(".cnt"):
            # Two formats share the suffix, and ANT's reader crashes the process on Neuroscan's.
            with path.open("rb") as stream:
                is_ant = re.match(rb"(?s)(RIFF|RF64).{4,8}CNT ", stream.read(16))
            return mne.io.read_raw_ant(path) if is_ant else mne.io.read_raw_cnt(path)
        if bids.in_data_set(path):
            return bids.open_raw(path, extra)
        raw = mne.io.read_raw(path, **extra)
        bids.apply_loose_channels(raw, path)
        return raw
