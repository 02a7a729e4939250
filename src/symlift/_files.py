"""Writing files so that an interrupt or a full disk leaves the earlier result untouched."""

import os
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from symlift._errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def staged_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name.")
    with staged_folder(path.parent) as stage:
        yield stage / path.name


@contextmanager
def staged_folder(folder: PathLike, stale: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose files move into ``folder`` if the block succeeds.

    Files named in ``stale`` that the block did not write are removed, so that no part of an earlier
    result stands beside the new one. Other files in ``folder`` are left alone.
    """
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder name.")
    # The stage must share a file system with the folder, and a failure must not create the folder.
    home = next(place for place in (folder, *folder.absolute().parents) if place.is_dir())
    with TemporaryDirectory(dir=home, prefix=".symlift-") as scratch:
        stage = Path(scratch)
        yield stage
        written = sorted(stage.iterdir())
        for file in written:
            if (folder / file.name).is_dir():
                raise InputError(f"{folder / file.name} is a folder, so it cannot be replaced.")
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        with _uninterrupted():
            folder.mkdir(parents=True, exist_ok=True)
            for file in written:
                file.replace(folder / file.name)
            for name in set(stale) - {file.name for file in written}:
                (folder / name).unlink(missing_ok=True)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C until the block ends."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if pressed:
        signal.raise_signal(signal.SIGINT)
