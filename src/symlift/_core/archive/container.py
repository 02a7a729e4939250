"""One .npz of plain arrays and a versioned JSON header, with no pickle."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from symlift._core.archive.codec import Arrays, State
from symlift._core.archive.migrations import FORMAT_VERSION, migrate
from symlift._core.errors import InputError, MissingExtraError
from symlift._core.files import PathLike, staged_file

_HEADER = "symlift.json"


def write_archive(path: PathLike, kind: str, state: State, arrays: Arrays) -> None:
    if os.path.isfile(path) and os.path.getsize(path) and not _is_archive(path):
        raise InputError(f"{path} exists and is no symlift model. Delete it, or save elsewhere.")
    header = {"format_version": FORMAT_VERSION, "kind": kind, "state": state}
    text = json.dumps(header, default=_plain).encode()
    members: dict[str, Any] = {_HEADER: np.frombuffer(text, np.uint8), **arrays}
    with staged_file(path) as scratch, scratch.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **members)


def read_archive(path: PathLike) -> tuple[str, State, Arrays]:
    """The kind, state and arrays of a model file, in today's format."""
    with open(path, "rb") as stream:
        try:
            with np.lib.npyio.NpzFile(stream) as archive:
                if _HEADER not in archive:
                    raise InputError(f"{path} holds arrays, but is not a symlift model.")
                header = json.loads(archive[_HEADER].tobytes())
                if header["format_version"] > FORMAT_VERSION:
                    raise InputError(
                        f"{path} has format version {header['format_version']}, and this symlift "
                        f"reads up to version {FORMAT_VERSION}. Upgrade symlift to open it."
                    )
                arrays = {name: archive[name] for name in archive if name != _HEADER}
            kind, state = header["kind"], header["state"]
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a damaged ZIP file raises errors of many kinds
            raise InputError(
                f"{path} is empty, truncated or not a symlift model file ({error})."
            ) from error
    with blaming_damage(path, kind):
        migrate(kind, header["format_version"], state, arrays)
    return kind, state, arrays


@contextmanager
def blaming_damage(path: PathLike, kind: str) -> Iterator[None]:
    """For a block that interprets a file's contents, where any error means damage."""
    try:
        yield
    except MissingExtraError:
        raise
    except Exception as error:
        raise InputError(f"{path} is a damaged {kind} file ({error!r}).") from error


def _is_archive(path: PathLike) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, f"{_HEADER}.npy").exists()


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InputError(f"A model file holds no Python objects, so {value!r} cannot be saved.")
