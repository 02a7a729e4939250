"""Opening a file that its suffix says is compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from symlift._io.source import ReadOptions, choose

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in (*_OPENERS, ".zip")


def plain_suffix(path: Path) -> str:
    """The suffix that the file would have once unpacked."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


@contextmanager
def open_binary(path: Path, options: ReadOptions) -> Iterator[IO[bytes]]:
    """The unpacked bytes. ``--array`` chooses among the files of a zip archive."""
    if path.suffix.lower() != ".zip":
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
            yield stream if path.is_file() else io.BytesIO(stream.read())  # a pipe cannot rewind
        return
    with zipfile.ZipFile(path) as archive:
        files = [member.filename for member in archive.infolist() if not member.is_dir()]
        names = [name for name in files if not Path(name).name.startswith(".")]
        likely = [name for name in names if name.lower().endswith((".csv", ".tsv"))]
        with archive.open(choose(dict.fromkeys(names, ""), likely, options, str(path))) as stream:
            yield stream
