"""Multichannel sound files, as microphone and hydrophone arrays write them."""

from functools import partial
from pathlib import Path

import numpy as np

from symlift._arrays.inputs.recording import Channels, Recording
from symlift._arrays.inputs.rows import LazyRows
from symlift._core.data.containers import NamedRows
from symlift._core.errors import require
from symlift._io.recordings.choice import Choose


def header_of(path: Path) -> Path | None:
    """The file to open, if ``path`` belongs to a recording in this format."""
    return path if path.suffix.lower() in (".wav", ".w64", ".rf64", ".flac") else None


def read(path: Path, choose: Choose) -> Recording:
    """The recording, with its samples left on disk. There is nothing to choose in a sound file."""
    about = require("soundfile", "recordings", f"Reading {path.name}").info(path)
    rows = LazyRows(partial(_read, path), (about.frames, about.channels), np.float32)
    return Recording(NamedRows(rows, None), (), about.samplerate, Channels.of(None, about.channels))


def _read(path: Path, start: int, stop: int) -> np.ndarray:
    import soundfile

    return soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)[0]
