"""Converting numbers that came as Pint quantities to the units that a model was given."""

from collections.abc import Hashable, Sequence

import numpy as np

from symlift._core.errors import InputError
from symlift._dimensions.dimension import Unit
from symlift._dimensions.parsing import parse_unit


def in_units(
    values: np.ndarray,
    own: Sequence[str | None] | None,
    declared: Sequence[Unit | None],
    names: Sequence[Hashable] | None = None,
) -> np.ndarray:
    """``values``, whose last axis is in the units ``own``, in the units ``declared``.

    Either list may hold one unit for all columns. A column with None in either is left as it is.
    """
    if own is None:
        return values
    width = max(len(own), len(declared))
    converted = np.array(values, np.float64)
    for j in range(width):
        text, wanted = own[j % len(own)], declared[j % len(declared)]
        if text is None or wanted is None:
            continue
        unit = parse_unit(text)
        if unit.dimension != wanted.dimension:
            raise InputError(
                f"Column {j if names is None else names[j]!r} is in {text!r} ({unit.dimension}), "
                f"but the model needs {str(wanted)!r} ({wanted.dimension}) or a unit that "
                "converts to it."
            )
        column = converted if width == 1 else converted[..., j]
        column[...] = wanted.from_si(unit.to_si(column))
    return converted
