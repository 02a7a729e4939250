"""Recordings in the formats that MNE reads. Samples stay on disk until their rows are sliced."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from symlift._core.errors import InputError, MissingExtraError, require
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
    **dict.fromkeys((".eeg", ".vmrk", ".amrk"), (".vhdr", ".ahdr")),
    ".fdt": (".set",),
    ".dat": (".vhdr", ".ahdr", ".dap"),
}
_BIDS_STEM = re.compile(r"(sub-.+)_(eeg|ieeg|meg|emg|nirs)\..+")


@dataclass(frozen=True, kw_only=True)
class RecordedSource(Source):
    """The channels of one sensor type, with MNE's ``info`` and the names of the ``bad`` ones."""

    info: Any
    picks: list[int]
    """Each column's place among all the channels of ``info``."""
    bad: frozenset[str]


def is_recording(path: Path) -> bool:
    return _header(path).name.lower().endswith(_SUFFIXES)


def _header(path: Path) -> Path:
    beside = (path.with_suffix(suffix) for suffix in _HEADERS.get(path.suffix.lower(), ()))
    return next((header for header in beside if header.is_file()), path)


def open_raw(path: Path) -> Any:
    mne = require("mne", "recordings", f"Reading {path.name}")
    try:
        with mne.use_log_level("error"):
            return _open(mne, _header(path))
    except (PermissionError, MemoryError, InputError, MissingExtraError):
        raise
    except Exception as error:  # each of MNE's readers has errors of its own
        raise InputError(
            f"MNE cannot read {path} as a continuous recording ({error}). Check that the file is "
            "whole, and that any files that belong with it are in the same folder. If it holds "
            "epochs, open it with MNE and pass them in Python. If it holds bare numbers, give "
            "--dtype and --channels."
        ) from error


def _open(mne: Any, path: Path) -> Any:
    name = path.name.lower()
    if name.endswith(".cnt"):
        # Two formats share the suffix, and ANT's reader crashes the process on Neuroscan's files.
        with path.open("rb") as stream:
            is_ant = stream.read(4) in (b"RIFF", b"RF64")
        return mne.io.read_raw_ant(path) if is_ant else mne.io.read_raw_cnt(path)
    # Active shielding distorts MEG until it is filtered, but a map is best checked before that.
    extra = {"allow_maxshield": "yes"} if name.endswith((".fif", ".fif.gz")) else {}
    if _in_bids_tree(path):
        bids = require("mne_bids", "recordings", f"Reading the BIDS recording {path.name}")
        place = bids.get_bids_path_from_fname(path.absolute(), check=False)
        return bids.read_raw_bids(place, extra)
    raw = mne.io.read_raw(path, **extra)
    _apply_bids_channels(raw, path)
    return raw


def _in_bids_tree(path: Path) -> bool:
    """Whether the file lies in ``sub-*/[ses-*/]datatype``, where sidecars are inherited."""
    if not (stem := _BIDS_STEM.fullmatch(path.name)):
        return False
    folders = [part for part in stem[1].split("_") if part.startswith(("sub-", "ses-"))]
    return path.absolute().parent.parts[-len(folders) - 1 :] == (*folders, stem[2])


def read_recording(path: Path, options: ReadOptions) -> RecordedSource:
    if options.transpose or options.skip_rows:
        raise InputError(f"--transpose and --skip-rows are for tables, not for {path.name}.")
    raw = open_raw(path)
    if not (raw.ch_names and raw.n_times):
        raise InputError(f"{path} holds no signals. It may hold only the annotations of another.")
    counts, likely = mne_objects.sensor_types(raw.info)
    about = {kind: f"({count} channel{'s' * (count > 1)})" for kind, count in counts.items()}
    picks = mne_objects.picks_of(raw.info, choose(about, likely, options, str(path)))
    return RecordedSource(
        mne_objects.RawRows(raw, picks),
        [raw.ch_names[j] for j in picks],
        kinds=dict.fromkeys(range(len(picks))),
        info=raw.info,
        picks=picks,
        bad=frozenset(raw.info["bads"]),
    )


def _apply_bids_channels(raw: Any, path: Path) -> None:
    """Take types and bad channels from a ``channels.tsv`` that left its data set with the file.

    EDF and BrainVision can store neither, and MNE-BIDS opens no file outside a data set.
    """
    stem = _BIDS_STEM.fullmatch(path.name)
    if not stem or not (sidecar := path.with_name(f"{stem[1]}_channels.tsv")).is_file():
        return
    try:
        table = pd.read_csv(sidecar, sep="\t", dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"{sidecar} is not a table with tabs ({error}). Correct it.") from error
    table = table.reindex(columns=["name", "type", "status"], fill_value="")
    table = table[table["name"].isin(raw.ch_names)]
    kinds = table["type"].str.lower().replace({"veog": "eog", "heog": "eog", "trig": "stim"})
    known = kinds.isin(["eeg", "ecog", "seeg", "dbs", "eog", "ecg", "emg", "resp", "stim"])
    stored = kinds.str.match("meg|nirs|n/a|$")  # the formats that hold these know their types
    types = dict(zip(table["name"][~stored], kinds.where(known, "misc")[~stored], strict=True))
    raw.set_channel_types(types, on_unit_change="ignore")
    bad = table["name"][table["status"].str.lower() == "bad"]
    raw.info["bads"] = list(dict.fromkeys([*raw.info["bads"], *bad]))
