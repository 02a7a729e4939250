"""Converting numbers from the units that they came in to those of a model, or refusing to.

Dimensions do not settle every conversion. Turns, radians and cycles are all pure numbers to SI, and
a temperature has the dimension of a difference of temperatures. ``reconciled`` has the rules.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symlift._core.data.containers import NamedRows, array_and_units
from symlift._core.errors import InputError
from symlift._dimensions.dimension import Unit
from symlift._dimensions.parsing import parse_unit, unit_meaning

PLAIN = ""
"""In place of a unit: the model was fitted on plain numbers, so it cannot take any other."""

UnitTexts = Sequence[str | None]


def reconciled(
    own: Unit, wanted: Unit, name: Hashable, values: Any = None, typical: float | None = None
) -> Unit:
    """``own``, such that its SI values mean what those of ``wanted`` do.

    ``values`` are the numbers in ``own``, and ``typical`` is the size of the training values in SI.
    With them, a difference of temperatures is not taken for a temperature.
    """
    subject = f"Column {name!r} is in {str(own)!r}"
    if own.dimension != wanted.dimension:
        raise InputError(
            f"{subject} ({own.dimension}), but the model needs {str(wanted)!r} "
            f"({wanted.dimension}) or a unit that converts to it."
        )
    if str(own) == str(wanted):
        return wanted
    subject += f", and the model takes {str(wanted)!r}."
    own = _temperature_rule(own, wanted, subject)
    if typical and values is not None and bool(own.offset) != bool(wanted.offset):
        _check_zero(own, wanted, subject, values, typical)
    return replace(own, scale=own.scale * _turn_factor(own, wanted, subject))


def _turn_factor(own: Unit, wanted: Unit, subject: str) -> float:
    """A hertz is a turn in a second, and a bare ``1/s`` does not say what it counts."""
    given, needed = unit_meaning(own), unit_meaning(wanted)
    if given.angles == needed.angles:
        return 1.0
    if given.angles + given.cycles == needed.angles + needed.cycles:
        return math.tau ** float(given.cycles - needed.cycles)
    is_rate = max(given.angles, needed.angles) > 0 and not own.dimension.is_dimensionless
    if is_rate or given.has_turns or needed.has_turns:
        raise InputError(
            f"{subject} One of them does not say whether it counts turns or radians, which differ "
            "by 2π. Give the column in the model's unit, or fit and predict in units that say it, "
            "such as 'Hz', 'rpm' or 'rad/s'."
        )
    return 1.0  # an angle itself, or a quantity for each radian: SI's convention holds


def _temperature_rule(own: Unit, wanted: Unit, subject: str) -> Unit:
    """A scale with its own zero never converts to a difference, nor the reverse."""
    given, needed = unit_meaning(own), unit_meaning(wanted)
    # The fit may have found that degrees Celsius, say, count from the scale's own zero.
    if not wanted.offset and (zero := parse_unit(str(wanted)).offset):
        if given.is_difference or (own.scale, own.offset) == (wanted.scale, zero):
            return replace(own, offset=0.0)
        raise InputError(
            f"{subject} The fit read those degrees as a difference, so another scale can be read "
            "in two ways. Use the model's unit, or write 'delta_degC' or 'delta_degF'."
        )
    if (own.offset and needed.is_difference) or (wanted.offset and given.is_difference):
        raise InputError(
            f"{subject} One is a temperature and the other a difference of temperatures, so they "
            "do not convert. Write 'delta_degC' or 'delta_degF' for a difference, in the fit too."
        )
    return own


def _check_zero(own: Unit, wanted: Unit, subject: str, values: Any, typical: float) -> None:
    """Kelvins serve for both kinds, so the training values must show which kind these are."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    if not finite.size:
        return
    readings = own.to_si(finite), finite * own.scale + wanted.offset
    with np.errstate(divide="ignore"):
        as_temperature, as_difference = (
            abs(np.log(np.median(np.abs(kelvins)) / abs(typical))) for kelvins in readings
        )
    if as_temperature > max(as_difference, math.log(2)):
        raise InputError(
            f"{subject} As temperatures, these values lie far from those of the fit, and as "
            "differences they lie nearer, so the shift of the zero may be a mistake. Give the "
            "column in the model's unit."
        )


def in_units(
    values: np.ndarray,
    own: UnitTexts | None,
    wanted: Sequence[Unit | str | None],
    names: Sequence[Hashable] | None = None,
    typical: Sequence[float | None] | None = None,
) -> np.ndarray:
    """``values``, whose last axis is in the units ``own``, in the units ``wanted``.

    Either list may hold one unit for all columns. A column with None in either is left as it is.
    """
    if own is None or list(own) == list(wanted):
        return values
    width = max(len(own), len(wanted))
    converted = np.array(values, np.float64)
    for j in range(width):
        text, unit = own[j % len(own)], wanted[j % len(wanted)]
        name = j if names is None else names[j % len(names)]
        if text is None or unit is None or text == unit:
            continue
        if unit == PLAIN and parse_unit(text) != parse_unit("-"):
            raise InputError(
                f"Column {name!r} is in {text!r}, but the model was fitted on plain numbers, and "
                "has no unit to convert it to. Give plain numbers in the units of the fit, or fit "
                "the model with units."
            )
        unit = parse_unit(unit or "-") if isinstance(unit, str) else unit
        column = converted if width == 1 else converted[..., j]
        read = reconciled(parse_unit(text), unit, name, column, (typical and typical[j]) or None)
        column[...] = unit.from_si(read.to_si(column))
    return converted


def measured(values: Any, name: str, unit: str | None = None) -> tuple[np.ndarray, str | None]:
    """Floats, with NaN where missing, and their one unit: ``unit``, or else the first of theirs."""
    array, units = array_and_units(values, name)
    if units:
        unit = next(filter(None, units)) if unit is None else unit
        array = in_units(array, units, [unit] * len(units), [name])
    return np.asarray(array, float), unit


def remember_units(estimator: Any, **arguments: UnitTexts | None) -> None:
    """Note in ``units_in_`` the units that the arguments of a fit came in. ``save`` keeps them."""
    estimator.units_in_ = {name: list(units) for name, units in arguments.items() if units}


def as_fitted(estimator: Any, name: str, values: np.ndarray, own: UnitTexts | None) -> np.ndarray:
    """New values of the argument ``name``, in the units that it had in the fit."""
    return in_units(values, own, _fitted_units(estimator, name), [name])


def rows_as_fitted(estimator: Any, rows: NamedRows) -> NamedRows:
    """``as_fitted`` for the samples. The result holds plain numbers."""
    values = in_units(rows.values, rows.units, _fitted_units(estimator, "X"), rows.names)
    return NamedRows(values, rows.names)


def _fitted_units(estimator: Any, name: str) -> list[str]:
    return [unit or PLAIN for unit in getattr(estimator, "units_in_", {}).get(name, [None])]
