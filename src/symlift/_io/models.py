"""Opening a saved model of any kind."""

from typing import Any

import symlift
from symlift._core.archive import read_archive
from symlift._core.errors import InputError, MissingExtraError
from symlift._core.files import PathLike

_KINDS = (
    "SymmetryLift",
    "ChannelMap",
    "UnitsRegressor",
    "EquivariantRegressor",
    "EquivariantDynamics",
    "EquivariantPotential",
    "CovariantScaler",
    "LieAlgebraFinder",
)


def load(path: PathLike) -> Any:
    """Open a model written by its ``save`` method. No code in the file is ever run."""
    kind, state, arrays = read_archive(path)
    if kind not in _KINDS:
        raise InputError(f"{path} holds a {kind!r}, which is not a model that this symlift knows.")
    try:
        return getattr(symlift, kind)._restore(state, arrays)
    except MissingExtraError:
        raise
    except Exception as error:
        raise InputError(f"{path} is a damaged {kind} file ({error!r}).") from error
