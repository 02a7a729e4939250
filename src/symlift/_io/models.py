"""Opening a saved model of any kind."""

from typing import Any

import symlift
from symlift._core.archive import blaming_damage, read_archive
from symlift._core.errors import InputError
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
    "SymmetryFinder",
    "Group",
)


def load(path: PathLike) -> Any:
    """Open a model that was written by its ``save`` method, or by a command.

    No code in the file is ever run. Files from earlier releases open too.

    Parameters
    ----------
    path : str or path
        The ``.npz`` file.

    Returns
    -------
    estimator
        The fitted model, of the class that saved it.

    Raises
    ------
    InputError
        If the file is damaged, holds no model, or comes from a newer symlift.

    Examples
    --------
    >>> from symlift import SymmetryLift, datasets, load
    >>> X = datasets.make_bumps(2000, 12, random_state=0)
    >>> SymmetryLift(random_state=0).fit(X).save("model.npz")
    >>> load("model.npz").shape_
    (12,)
    """
    kind, state, arrays = read_archive(path)
    if kind not in _KINDS:
        raise InputError(f"{path} holds a {kind!r}, which is not a model that this symlift knows.")
    with blaming_damage(path, kind):
        model = getattr(symlift, kind)._restore(state, arrays)
        model.units_in_ = dict(state.get("units_in", {}))  # absent for a fit on plain numbers
    return model
