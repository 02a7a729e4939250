"""The recordings of a study as users hand them in, each opened and summarised on its own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from symlift._arrays.inputs.joining import join
from symlift._arrays.inputs.recording import open_recording
from symlift._arrays.studies.summaries import STRETCH, Summary, summarise
from symlift._core.errors import InputError
from symlift._core.progress import progress
from symlift._core.threads import one_thread

_EXCERPTS = 2**17  # rows in the excerpts of a whole study, which bounds memory
_MOST_STRETCHES = 32  # in one excerpt; a few recordings then have more rows than a check needs
_PATH = "These are paths, and not recordings. Pass symlift.find_recordings(paths) in their place."


@dataclass(frozen=True)
class Entry:
    """One recording: its ``summary``, or else the ``cause`` why it has none.

    ``misfit`` says why the positions that were given are not this recording's. They are ``assumed``
    if they have names that it lacks, and were taken in their order.
    """

    summary: Summary | None
    date: datetime | None = None
    cause: str = ""
    misfit: str = ""
    assumed: bool = False


def labelled(recordings: Any) -> list[tuple[str, Any]]:
    """Each recording with its name, from a mapping, a sequence, an array of them, or just one."""
    if isinstance(recordings, str | PathLike):
        raise InputError(_PATH)
    if isinstance(recordings, Mapping) and not any(map(_is_column, recordings.values())):
        return [(str(key), recording) for key, recording in recordings.items()]
    several = getattr(recordings, "ndim", None) == 3 or (
        isinstance(recordings, Iterable)
        and not isinstance(recordings, Mapping)
        and not hasattr(recordings, "shape")
        and not hasattr(recordings, "info")
    )
    items = list(recordings) if several else [recordings]
    if any(isinstance(item, str | PathLike) for item in items):
        raise InputError(_PATH)
    if several and items and _is_column(items[0]):  # the rows of one recording
        items = [items]
    return [(_label(item) or str(k), item) for k, item in enumerate(items)]


def summarise_all(
    recordings: list[Any], positions: Any, n_jobs: int | None, verbose: bool
) -> list[Entry]:
    count = int(np.clip(_EXCERPTS // STRETCH // len(recordings), 2, _MOST_STRETCHES))
    tasks = (delayed(_entry)(recording, positions, count) for recording in recordings)
    entries = Parallel(n_jobs, return_as="generator")(tasks)
    bar = progress(range(len(recordings)), "Reading recordings", verbose)
    return [entry for _, entry in zip(bar, entries, strict=True)]


def _entry(source: Any, positions: Any, n_stretches: int) -> Entry:
    try:
        recording, joined, misfit = open_recording(source), None, ""
        sites = recording.positions if positions is None else positions
        try:
            joined = None if sites is None else join(sites, recording)
        except InputError as error:
            misfit = str(error)
        with one_thread():
            summary = summarise(recording, joined.positions if joined else None, n_stretches)
    except Exception as error:  # readers raise what they like, and one file must not stop the rest
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return Entry(None, cause=f"{kind}{error}")
    return Entry(summary, recording.date, misfit=misfit, assumed=bool(joined and joined.assumed))


def _label(recording: Any) -> str:
    """A data frame's ``label`` would be a column."""
    return label if isinstance(label := getattr(recording, "label", None), str) else ""


def _is_column(value: Any) -> bool:
    listed = isinstance(value, list | tuple) and len(value) > 0 and np.isscalar(value[0])
    return listed or getattr(value, "ndim", None) == 1
