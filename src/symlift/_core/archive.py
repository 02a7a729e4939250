"""The model file: one .npz of plain arrays and a versioned JSON header, with no pickle."""

import json
import os
import zipfile
from typing import Any, Self

import numpy as np

from symlift._core.errors import InputError
from symlift._core.files import PathLike, staged_file
from symlift._core.migrations import upgraded

FORMAT_VERSION = 2
_HEADER = "symlift.json"

State = dict[str, Any]
Arrays = dict[str, np.ndarray]


class Storable:
    """Gives an estimator ``save``; ``symlift.load`` is the way back."""

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one ``.npz`` file, atomically and without pickle."""
        kind = next(cls for cls in type(self).__mro__ if Storable in cls.__bases__)
        state, arrays = self._export()
        if units := getattr(self, "units_in_", None):
            state["units_in"] = units
        write_archive(path, kind.__name__, state, arrays)

    def _export(self) -> tuple[State, Arrays]:
        """Everything needed to rebuild the fitted model: JSON values, and numeric arrays."""
        raise NotImplementedError

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        """The inverse of ``_export``."""
        raise NotImplementedError


def write_archive(path: PathLike, kind: str, state: State, arrays: Arrays) -> None:
    if os.path.isfile(path) and os.path.getsize(path) and not _is_archive(path):
        raise InputError(f"{path} exists and is no symlift model. Delete it, or save elsewhere.")
    header = {"format_version": FORMAT_VERSION, "kind": kind, "state": state}
    text = json.dumps(header, default=_plain).encode()
    members: dict[str, Any] = {_HEADER: np.frombuffer(text, np.uint8), **arrays}
    with staged_file(path) as scratch, scratch.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **members)


def read_archive(path: PathLike) -> tuple[str, State, Arrays]:
    """The kind, state and arrays of a model file."""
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
            kind = header["kind"]
            return kind, upgraded(kind, header["state"], header["format_version"]), arrays
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a damaged ZIP file raises errors of many kinds
            raise InputError(
                f"{path} is empty, truncated or not a symlift model file ({error})."
            ) from error


def _is_archive(path: PathLike) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, f"{_HEADER}.npy").exists()


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InputError(f"A model file holds no Python objects, so {value!r} cannot be saved.")
