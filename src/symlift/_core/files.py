"""Writing files so that an interrupt or a full disk leaves the earlier result untouched."""

import os
import re
import secrets
import shutil
import signal
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from symlift._core.errors import InputError

PathLike = str | os.PathLike[str]

STOP_SIGNALS = tuple(getattr(signal, n) for n in ("SIGTERM", "SIGHUP") if hasattr(signal, n))
_SCRATCH = re.compile(r"(\.symlift-[a-z0-9_]{8})(\.lock)?")


@contextmanager
def staged_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name.")
    with staged_folder(path.parent) as stage:
        yield stage / path.name


@contextmanager
def staged_folder(folder: PathLike, stale: Collection[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose files move into ``folder`` if the block succeeds.

    A file that is replaced keeps its permissions, and a link stays a link to the new file. Files
    named in ``stale`` that the block did not write are removed, and all others are left alone. The
    block may still add to ``stale``.
    """
    folder = Path(folder)
    with ExitStack() as scratches:
        # The stage must share a file system with the folder, and a failure must not create it.
        stage = scratches.enter_context(_scratch(writable_home(folder)))
        yield stage
        moves = {}
        for file in sorted(stage.iterdir()):
            target = Path(os.path.realpath(folder / file.name))
            if target.exists() and not target.is_file():
                kind = "a folder" if target.is_dir() else "a device or pipe"
                raise InputError(f"{folder / file.name} is {kind}, so it cannot be replaced.")
            if (folder / file.name).is_symlink():
                beside = scratches.enter_context(_scratch(writable_home(target.parent)))
                file = Path(shutil.move(file, beside / file.name))
            _prepare(file, target)
            moves[file] = target
        with _uninterrupted():
            for file, target in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)
            for name in set(stale) - {file.name for file in moves}:
                if (folder / name).is_file():
                    (folder / name).unlink()
        for parent in {target.parent for target in moves.values()}:
            _sync_folder(parent)


def writable_home(folder: Path) -> Path:
    """``folder`` or its nearest parent that exists, if ``folder`` can be written or made there."""
    home = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not home.is_dir():
        raise InputError(f"{home} is a file; give a folder name.")
    if not os.access(home, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write in {home}: permission denied. Choose another place.")
    return home


@contextmanager
def handling(numbers: int | Iterable[int], handler: Callable[[int, Any], object]) -> Iterator[None]:
    """Handle signals within the block. Only the main thread receives any.

    A signal that is ignored, as under ``nohup``, stays so. One that C code handles is left to it,
    because Python could not put that handler back.
    """
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in [numbers] if isinstance(numbers, int) else numbers:
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C, and a request to terminate, until the block ends."""
    held: list[int] = []
    with handling((signal.SIGINT, *STOP_SIGNALS), lambda number, _: held.append(number)):
        yield
    if held:
        signal.raise_signal(held[0])


@contextmanager
def _scratch(home: Path) -> Iterator[Path]:
    """A hidden folder, locked while in use, so that a later run can tell one that was abandoned."""
    found = filter(None, map(_SCRATCH.fullmatch, _listing(home)))
    for name in {match[1] for match in found}:
        with _claimed(home / name) as abandoned:
            if abandoned:
                _remove(home / name)
    folder = home / f".symlift-{secrets.token_hex(4)}"
    with _claimed(folder):
        try:
            # On Windows, files would take the owner-only access of ``mkdtemp``'s folder with them.
            folder.mkdir()
            with suppress(OSError):
                folder.chmod(folder.stat().st_mode & ~0o077)
            yield folder
        finally:
            _remove(folder)


def _listing(folder: Path) -> list[str]:
    return os.listdir(folder) if os.access(folder, os.R_OK) else []


@contextmanager
def _claimed(folder: Path) -> Iterator[bool]:
    """Whether this process now holds the folder's lock. Some file systems have no locks."""
    from filelock import FileLock

    lock = FileLock(f"{folder}.lock", timeout=0)
    with suppress(OSError, NotImplementedError):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()
        if not folder.exists():
            with suppress(OSError):
                os.unlink(lock.lock_file)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def _prepare(file: Path, target: Path) -> None:
    """Put ``file`` on disk, with the owner and permissions of the ``target`` it will replace."""
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())
    if not target.exists():
        return
    with suppress(OSError, AttributeError):  # Windows has no owners of this kind
        shutil.chown(file, group=target.stat().st_gid)
        shutil.chown(file, user=target.stat().st_uid)  # only root may give a file away
    with suppress(OSError):  # not every file system keeps permissions
        shutil.copymode(target, file)


def _sync_folder(folder: Path) -> None:
    """Make a rename outlast a power cut. Windows and some network drives cannot sync a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
