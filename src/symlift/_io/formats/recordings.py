"""Recordings in the formats that MNE reads. Samples stay on disk until their rows are sliced."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from symlift._core.errors import InputError, require
from symlift._io.source import ReadOptions, Source, choose
from symlift._lifting import mne_objects

# Those of MNE's suffixes that tables and flat binary files do not use as a rule.
_SUFFIXES = (
    *(".edf", ".bdf", ".gdf", ".fif", ".fif.gz", ".vhdr", ".ahdr", ".eeg", ".set", ".cnt", ".mff"),
    *(".ds", ".sqd", ".con", ".cdt", ".dap", ".nxe", ".nedf", ".ns3", ".lay", ".mefd", ".snirf"),
    ".hdr",
)
# A format of several files is opened by its header, but people often name the largest file.
_HEADERS = {
    **dict.fromkeys((".eeg", ".vmrk"), (".vhdr",)),
    ".fdt": (".set",),
    ".dat": (".vhdr", ".dap"),
}
_BIDS_STEM = re.compile(r"(sub-.+)_(eeg|ieeg|meg|emg|nirs)\..+")


@dataclass(frozen=True, kw_only=True)
class RecordedSource(Source):
    """The channels of one sensor type, with MNE's ``info`` and the names of the ``bad`` ones."""

    info: Any
    bad: frozenset[str]


def is_recording(path: Path) -> bool:
    return _header(path).name.lower().endswith(_SUFFIXES)


def _header(path: Path) -> Path:
    beside = (path.with_suffix(suffix) for suffix in _HEADERS.get(path.suffix.lower(), ()))
    return next((header for header in beside if header.is_file()), path)


def open_raw(path: Path) -> Any:
    mne = require("mne", "recordings", f"Reading {path.name}")
    try:
        return mne.io.read_raw(_header(path), verbose="error")
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # each of MNE's readers has errors of its own
        raise InputError(
            f"MNE cannot read {path} as a continuous recording ({error}). Check that the file is "
            "whole, and that any files that belong with it are in the same folder. If it holds "
            "epochs, open it with MNE and pass them in Python. If it holds bare numbers, give "
            "--dtype and --channels."
        ) from error


def read_recording(path: Path, options: ReadOptions) -> RecordedSource:
    if options.transpose or options.skip_rows:
        raise InputError(f"--transpose and --skip-rows are for tables, not for {path.name}.")
    raw = open_raw(path)
    bad = frozenset(raw.info["bads"]) | _apply_bids_channels(raw, path)
    counts, likely = mne_objects.sensor_types(raw.info)
    about = {kind: f"({count} channel{'s' * (count > 1)})" for kind, count in counts.items()}
    picks = mne_objects.picks_of(raw.info, choose(about, likely, options, str(path)))
    return RecordedSource(
        mne_objects.RawRows(raw, picks),
        [raw.ch_names[j] for j in picks],
        kinds=dict.fromkeys(range(len(picks))),
        info=raw.info,
        bad=bad,
    )


def _apply_bids_channels(raw: Any, path: Path) -> set[str]:
    """Take channel types from a BIDS ``channels.tsv`` beside the file, and return its bad ones.

    EDF and BrainVision can store neither, so BIDS keeps them there.
    """
    stem = _BIDS_STEM.fullmatch(path.name)
    if not stem or not (sidecar := path.with_name(f"{stem[1]}_channels.tsv")).is_file():
        return set()
    try:
        table = pd.read_csv(sidecar, sep="\t", dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"{sidecar} is not a table with tabs ({error}). Correct it.") from error
    table = table.reindex(columns=["name", "type", "status"], fill_value="")
    table = table[table["name"].isin(raw.ch_names)]
    kinds = table["type"].str.lower().replace({"veog": "eog", "heog": "eog", "trig": "stim"})
    known = kinds.isin(["ecog", "seeg", "dbs", "eog", "ecg", "emg", "resp", "misc", "stim"])
    types = dict(zip(table["name"][known], kinds[known], strict=True))
    raw.set_channel_types(types, on_unit_change="ignore", verbose="error")
    return set(table["name"][table["status"].str.lower() == "bad"])
