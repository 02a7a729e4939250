"""From a user's table and declarations to encodings whose columns are the table's own labels."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from symlift._audit.encoding import Encoding, column_groups
from symlift._core.errors import InputError
from symlift._dimensions.columns import find_column, split_header
from symlift._dimensions.parsing import parse_unit

OUTPUTS = ("scalar", "vector", "position", "tensor")


def as_frame(X: Any) -> pd.DataFrame:
    """A data frame as it is, or an array with its indices for labels."""
    if not isinstance(X, pd.DataFrame) and (np.ndim(X) != 2 or hasattr(X, "toarray")):
        raise InputError(f"X must be a data frame or a dense 2-D array; got shape {np.shape(X)}.")
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X))


def header_unit(label: Hashable) -> str | None:
    """The unit in ``speed [m/s]`` or ``speed (m/s)``. Round brackets may hold other things."""
    written = split_header(label)[1]
    if written and str(label).rstrip().endswith(")"):
        try:
            parse_unit(written)
        except InputError:
            return None
    return written


def table_encoding(labels: Sequence[Hashable], units: Any, **families: Any) -> Encoding:
    """Units come from ``units`` or else from headers, and ``x`` may stand for ``x [m]``."""
    if isinstance(units, list | tuple):
        if len(units) != len(labels):
            raise InputError(f"X has {len(labels)} columns, but units lists {len(units)}.")
        units = dict(zip(labels, units, strict=True))
    if not isinstance(units, Mapping | None):
        raise InputError("units must map each column to its unit, as in {'speed': 'm/s'}.")
    found = {label: unit for label in labels if (unit := header_unit(label))}
    found |= {find_column(name, labels)[0]: unit for name, unit in (units or {}).items()}
    resolved = {
        name: [[find_column(c, labels)[0] for c in group] for group in column_groups(family, name)]
        for name, family in families.items()
    }
    return Encoding(found, **resolved)


def output_encoding(output: str, units: Any, width: int, dim: int) -> Encoding:
    """The encoding of ``width`` output columns, which hold any number of objects of one kind."""
    if output not in OUTPUTS:
        raise InputError(f"output must be one of {', '.join(OUTPUTS)}; got {output!r}.")
    listed = list(units) if isinstance(units, list | tuple) else [units] * width
    if len(listed) != width:
        raise InputError(f"The output has {width} columns, but target_units lists {len(listed)}.")
    parsed = {j: parse_unit(unit or "-", f"target {j}") for j, unit in enumerate(listed)}
    if output == "scalar":
        return Encoding(parsed)
    size = dim**2 if output == "tensor" else dim
    if not size or width % size:
        raise InputError(
            f"The output has {width} columns, which is no whole number of {output}s in the {dim} "
            "dimensions that the declared vectors and tensors have. Check output and vectors."
        )
    groups = [range(start, start + size) for start in range(0, width, size)]
    return Encoding(parsed, **{f"{output}s": groups})
