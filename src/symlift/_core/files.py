"""Writing files so that an interrupt or a full disk leaves the earlier result untouched."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from symlift._core.errors import InputError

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
    # The stage must share a file system with the folder, and a failure must not create the folder.
    with TemporaryDirectory(dir=writable_home(folder), prefix=".symlift-") as scratch:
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
                if (folder / name).is_file():
                    (folder / name).unlink()


def writable_home(folder: Path) -> Path:
    """``folder`` or its nearest parent that exists, if ``folder`` can be written or made there."""
    home = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not home.is_dir():
        raise InputError(f"{home} is a file; give a folder name.")
    if not os.access(home, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write in {home}: permission denied. Choose another place.")
    return home


@contextmanager
def handling(number: int, handler: Callable[[int, Any], object]) -> Iterator[None]:
    """Handle a signal within the block. Only the main thread receives any."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C, and a request to terminate, until the block ends."""
    held: list[int] = []

    def hold(number: int, frame: Any) -> None:
        held.append(number)

    with handling(signal.SIGINT, hold), handling(signal.SIGTERM, hold):
        yield
    if held:
        signal.raise_signal(held[0])
