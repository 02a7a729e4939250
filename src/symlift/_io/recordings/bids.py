"""BIDS data sets, through MNE-BIDS, which knows how their sidecars are inherited."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from symlift._core.errors import InputError, require

_DATATYPES = ("eeg", "ieeg", "meg", "emg", "nirs")
_STEM = re.compile(rf"(sub-.+)_({'|'.join(_DATATYPES)})\..+")


def is_data_set(folder: Path) -> bool:
    return (folder / "dataset_description.json").is_file()


def in_data_set(path: Path) -> bool:
    """Whether a recording lies in ``sub-*/[ses-*/]datatype``, as its name says it should."""
    if not (stem := _STEM.fullmatch(path.name)):
        return False
    folders = [part for part in stem[1].split("_") if part.startswith(("sub-", "ses-"))]
    return path.absolute().parent.parts[-len(folders) - 1 :] == (*folders, stem[2])


def data_files(root: Path) -> list[Path]:
    """The files of the subjects' recordings: no derivatives, calibrations or empty rooms."""
    found = _library(root).find_matching_paths(
        root, suffixes=_DATATYPES, datatypes=_DATATYPES, ignore_json=True, ignore_nosub=True
    )
    return [
        each.directory / each.basename
        for each in found
        if each.subject != "emptyroom"
        and each.acquisition not in ("calibration", "crosstalk")
        and int(each.split or 1) == 1
    ]


def open_raw(path: Path, extra: dict[str, Any]) -> Any:
    """A ``Raw`` with the channel types, bad channels, electrodes and date of its sidecars."""
    return _library(path).read_raw_bids(_place(path), extra)


def electrodes_of(path: Path) -> Path | None:
    """A recording's ``electrodes.tsv``, if it has exactly one."""
    if not in_data_set(path):
        return None
    return _place(path).find_matching_sidecar("electrodes", ".tsv", on_error="ignore")


def apply_loose_channels(raw: Any, path: Path) -> None:
    """Take types and bad channels from a ``channels.tsv`` that left its data set with the file.

    EDF and BrainVision can store neither, and MNE-BIDS opens no file outside a data set.
    """
    stem = _STEM.fullmatch(path.name)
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


def _place(path: Path) -> Any:
    return _library(path).get_bids_path_from_fname(path.absolute(), check=False)


def _library(path: Path) -> Any:
    return require("mne_bids", "recordings", f"Reading {path.name} as BIDS")
