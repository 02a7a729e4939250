"""Frames of a molecule, from extended XYZ or any other file that ASE reads."""

import io
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from symlift._core.errors import InputError, require
from symlift._io.encoding import read_text
from symlift._io.source import check_size

_XYZ = (".xyz", ".extxyz")


def is_molecule_file(path: Path) -> bool:
    """Whether the file is XYZ, or of another format that an installed ASE recognises."""
    if path.suffix.lower() in _XYZ:
        return True
    if not (path.is_file() and find_spec("ase")):
        return False
    from ase.io.formats import UnknownFileTypeError, filetype

    try:
        return bool(filetype(str(path.absolute()), guess=False))
    except UnknownFileTypeError:
        return False


def read_molecules(path: Path) -> list[Any]:
    """Every frame of the file, as ``Atoms``."""
    ase_io = require("ase.io", "ase", f"Reading {path.name}")
    check_size(10 * path.stat().st_size, str(path))  # as Python objects, frames take ten times more
    try:
        if path.suffix.lower() in _XYZ:
            lines = read_text(path)[0].strip().splitlines()
            frames = ase_io.read(io.StringIO("\n".join(lines) + "\n"), ":", "extxyz")
            # ASE takes a blank line between two frames for the end of the file.
            if sum(len(atoms) + 2 for atoms in frames) < len(lines) and frames:
                raise ValueError(f"frame {len(frames) - 1} is followed by a blank or stray line")
        else:
            frames = ase_io.read(str(path.absolute()), ":", do_not_split_by_at_sign=True)
    except Exception as error:  # ASE's many parsers raise errors of many kinds
        raise InputError(f"{path} cannot be read as frames of atoms ({error!r}).") from error
    if not frames:
        raise InputError(f"{path} holds no frames of atoms.")
    return frames
