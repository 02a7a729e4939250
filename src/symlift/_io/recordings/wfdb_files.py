"""PhysioNet's WFDB records, which hold most public ECG."""

from functools import partial
from pathlib import Path

import numpy as np

from symlift._arrays.inputs import wfdb_objects
from symlift._arrays.inputs.recording import Recording, from_wfdb
from symlift._arrays.inputs.rows import LazyRows
from symlift._core.errors import InputError, require
from symlift._io.recordings.choice import Choose, counted


def header_of(path: Path) -> Path | None:
    is_part = path.suffix in (".hea", ".dat", ".mat") and path.with_suffix(".hea").is_file()
    return path.with_suffix(".hea") if is_part else None


def read(path: Path, choose: Choose) -> Recording:
    """The signals that have one unit."""
    wfdb = require("wfdb", "recordings", f"Reading {path.name}")
    name = str(path.absolute().with_suffix(""))
    header = wfdb.rdheader(name)
    if not header.n_sig:
        raise InputError(f"{path} holds no signals.")
    # A header need not give the length, and that of several segments does not list the signals.
    first = wfdb.rdrecord(name, sampto=1 if header.sig_len else None)
    counts, likely = wfdb_objects.signal_types(first)
    picks = wfdb_objects.picks_of(first, choose(counted(counts), likely))
    if not header.sig_len:
        return from_wfdb(first, picks, first.p_signal[:, picks])
    rows = LazyRows(partial(_read, name, picks), (header.sig_len, len(picks)))
    return from_wfdb(first, picks, rows)


def _read(name: str, picks: list[int], start: int, stop: int) -> np.ndarray:
    import wfdb

    return wfdb.rdrecord(name, sampfrom=start, sampto=stop, channels=picks).p_signal
