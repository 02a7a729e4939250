"""A map as the user gave it, with what is needed to write it back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from symlift._arrays.inputs.sites import Sites, listed_sites
from symlift._core.errors import InputError


@dataclass(frozen=True)
class GivenMap:
    """A map's ``sites``, the object that they came in, and its ``origin`` in words.

    For a table, ``lines`` has the number of each site's line in the file, from 1, and ``cells``
    the place of each column of ``held`` in a line, from 0.
    """

    sites: Sites
    held: Any
    origin: str
    path: Path | None = None
    lines: np.ndarray | None = None
    cells: tuple[int, ...] = ()

    @classmethod
    def of(cls, held: Any, origin: str, path: Path | None = None) -> Self:
        try:
            return cls(listed_sites(held), held, origin, path)
        except InputError as error:
            if path is None:
                raise
            raise InputError(f"{path}: {error}") from error
