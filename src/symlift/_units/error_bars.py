"""The target's error bars, however they were given: as an argument, a column or in its values."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from symlift._core.data.containers import native
from symlift._core.data.numeric import split_unit
from symlift._core.errors import InputError
from symlift._dimensions.columns import column_to_si, without_error_bars
from symlift._dimensions.dimension import Unit
from symlift._dimensions.headers import error_bars, header_unit, split_header
from symlift._dimensions.parsing import parse_quantity, parse_unit
from symlift._dimensions.quantities import reconciled
from symlift._units.design.checks import CellError


def without_errors(values: Any, shift: float = 0) -> Any:
    """``uncertainties`` numbers as plain ones, ``shift`` standard deviations above their values.

    They keep the Pint unit or the name that they had. Anything else is returned as it is.
    """
    unit = getattr(values, "units", None) if hasattr(values, "magnitude") else None
    cells = values if unit is None else values.magnitude
    boxed = isinstance(cells, list | tuple) or getattr(cells, "dtype", None) == np.dtype(object)
    if (
        not boxed
        or getattr(cells, "ndim", 1) != 1
        or not any(hasattr(cell, "std_dev") for cell in cells)
    ):
        return values
    if unit is None and hasattr(first := next(iter(cells)), "units"):  # a quantity in each cell
        unit, cells = first.units, [cell.to(first.units).magnitude for cell in cells]
    plain = np.array([c.n + shift * c.s if hasattr(c, "std_dev") else c for c in cells])
    if unit is not None:
        return unit._REGISTRY.Quantity(plain, unit)
    if isinstance(values, pd.Series):
        return pd.Series(plain, values.index, name=values.name)
    return plain


def nominal(X: Any) -> Any:
    """The inputs without any errors that their values carry."""
    if isinstance(X, pd.DataFrame) and (X.dtypes == np.dtype(object)).any():
        return X.apply(without_errors)
    if isinstance(X, Mapping) and not issparse(X):
        return {label: without_errors(values) for label, values in X.items()}
    if isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 2:
        return np.column_stack([without_errors(column) for column in X.T])
    return X


def column_of_bars(X: Any, units: Any, target: str, unit: Unit) -> tuple[Any, str | None] | None:
    """The column of ``X`` that holds the target's error bars, with its unit if it has one."""
    inputs = without_error_bars(X, units, target, unit)[0]
    if inputs is X:
        return None
    names = {label: split_header(label)[0] for label in X}
    owners = error_bars(dict.fromkeys([*names.values(), target]), target)
    others = {names[label] for label in inputs}
    found = [c for c in X if c not in inputs and owners.get(names[c], target) not in others]
    if len(found) > 1:
        raise InputError(
            f"Both {found[0]!r} and {found[1]!r} are errors of the target. Choose one with `sigma`."
        )
    if not found:
        return None
    if isinstance(units, str):
        units = dict.fromkeys(X, units)
    elif isinstance(units, list | tuple | np.ndarray):
        units = dict(zip(X, units, strict=True))
    declared = units if isinstance(units, Mapping) else {}
    label: Hashable = found[0]
    return X[label], declared.get(label, declared.get(names[label], header_unit(label)))


def bars_to_si(sigma: Any, written: Any, unit: Unit, target: np.ndarray) -> np.ndarray:
    """A bar for each row of the SI ``target``, which was given in ``unit``.

    Plain numbers are in the unit that is ``written``, or else in the target's, without its zero.
    A percentage is one of each value, unless the target is a percentage too.
    """
    if isinstance(sigma, str):
        sigma, stated = parse_quantity(sigma, "sigma")
        written = None if str(stated) == "1" else str(stated)
    values, own = split_unit(native(sigma), "`sigma`")
    if written is None and isinstance(sigma, pd.Series):
        written = header_unit(sigma.name)
    given = parse_unit(own or written, "sigma") if own or written else unit
    # Hertz and rpm differ by more than their scales. A temperature's bar is always a difference.
    if given.dimension == unit.dimension != parse_unit("K").dimension:
        given = reconciled(given, unit, "sigma")
    bars = column_to_si(values, "sigma", Unit(given.dimension, given.scale))
    if len(bars) not in (1, len(target)):
        raise InputError(f"`sigma` has {len(bars)} error bars, but y has {len(target)} rows.")
    if given != unit and str(given) in ("%", "percent"):
        bars = bars * np.abs(target - unit.offset)
    elif given.dimension != unit.dimension:
        raise InputError(
            f"The error bars are in {str(given)!r}, but the target is in {str(unit)!r}. Give them "
            "in a unit that converts to that, or in %."
        )
    return checked_bars(np.broadcast_to(bars, len(target)))


def checked_bars(bars: np.ndarray) -> np.ndarray:
    if (bad := np.flatnonzero(bars <= 0)).size:
        raise CellError(
            "sigma",
            int(bad[0]),
            "has an error bar that is zero or negative. Every row needs a positive one; for a "
            "count of 0, a bar of 1 is usual.",
        )
    return bars
