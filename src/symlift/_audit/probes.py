"""The changes of encoding that an audit tries."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from textwrap import shorten

import numpy as np
import pandas as pd
from scipy.stats import special_ortho_group

from symlift._audit.change import Change, numbers
from symlift._audit.encoding import Encoding
from symlift._core.errors import InputError
from symlift._dimensions.dimension import BASE_UNITS, Unit
from symlift._dimensions.parsing import unit_meaning

SYMMETRIES = ("units", "rotation", "reflection", "origin", "relabelling")

_QUANTITIES = ("mass", "length", "time", "current", "temperature", "amount", "luminous intensity")
# Not a power of 2 or 10, which binning would forgive, nor so large that rounding takes over.
_FACTOR = 6.3


@dataclass(frozen=True)
class Probe:
    """One change, which ``make`` writes out for the inputs' encoding or for the output's."""

    symmetry: str
    description: str
    make: Callable[[Encoding], Change]


def probes(
    encoding: Encoding,
    X: pd.DataFrame,
    knows_units: bool,
    species: Sequence[Hashable] | None,
    rng: np.random.Generator,
) -> list[Probe]:
    """Every change that the declarations allow.

    An estimator that ``knows_units`` would have to be told of a conversion that affects some
    columns of a dimension and not others, so none is tried.
    """
    found = list(_rescalings(encoding, X))
    if not knows_units:
        found += _conversions(encoding)
    return found + list(_motions(encoding, X, rng)) + list(_relabellings(encoding, species))


def _rescalings(encoding: Encoding, X: pd.DataFrame) -> Iterator[Probe]:
    """Other sizes for the base units, with every derived unit following."""
    units = encoding.units
    exponents = np.array([unit.dimension.exponents for unit in units.values()], float)
    if not exponents.any():
        return
    for base in np.flatnonzero(exponents.any(0)):
        for sign, word in ((1, "larger"), (-1, "smaller")):
            logs = sign * np.log(_FACTOR) * np.eye(len(BASE_UNITS))[base]
            text = f"the unit of {_QUANTITIES[base]} is {_FACTOR} times {word}"
            yield Probe("units", text, partial(_rescale, logs=logs))
    # Where one column dwarfs the rest, a modest factor changes nothing; evening them out does.
    spreads = _spreads(X, encoding)
    logs = np.linalg.lstsq(exponents[spreads > 0], np.log(spreads[spreads > 0]))[0]
    if np.abs(logs).max() > np.log(_FACTOR):
        sizes = ", ".join(
            f"{name} × {np.exp(log):.2g}"
            for name, log, used in zip(
                _QUANTITIES, logs, np.count_nonzero(exponents, axis=0), strict=True
            )
            if used
        )
        text = f"the units bring the columns near 1 ({sizes})"
        yield Probe("units", text, partial(_rescale, logs=logs))


def _rescale(encoding: Encoding, logs: np.ndarray) -> Change:
    """Temperatures scale about absolute zero, so the old unit names still describe the numbers."""
    new = {}
    for column, unit in encoding.units.items():
        factor = float(np.exp(np.array(unit.dimension.exponents, float) @ logs))
        new[column] = Unit(unit.dimension, unit.scale * factor, unit.offset * factor)
    return encoding.convert(new)


def _conversions(encoding: Encoding) -> Iterator[Probe]:
    """One unit for each dimension, if the table has several, as with metres beside kilometres."""
    # Hz and rpm share a dimension, and so do degC and delta_degC, but count different things.
    kinds = {c: (unit.dimension, unit_meaning(unit)) for c, unit in encoding.units.items()}
    common = {kinds[column]: unit for column, unit in encoding.units.items()}
    new = {
        column: common[kinds[column]]
        for column, unit in encoding.units.items()
        if unit != common[kinds[column]] and not unit.dimension.is_dimensionless
    }
    if new:
        text = " and ".join(f"{column!r} is in {unit}" for column, unit in list(new.items())[:3])
        yield Probe("units", text, lambda e: e.convert(new if e is encoding else {}))


def _motions(encoding: Encoding, X: pd.DataFrame, rng: np.random.Generator) -> Iterator[Probe]:
    dim = encoding.dim
    for _ in range(2 if dim > 1 else 0):
        turn = partial(Encoding.rotate, matrix=special_ortho_group.rvs(dim, random_state=rng))
        yield Probe("rotation", "the axes are turned", partial(_if, "dim", turn))
    # Mirrors along the axes keep "reflection" apart from "rotation": a slanted one would fail
    # whatever cannot bear a rotation. Any other mirror is one of these and two rotations.
    for axis, normal in enumerate(np.eye(dim or int(bool(encoding.pseudoscalars)))[:3]):
        mirror = partial(Encoding.reflect, normal=normal)
        yield Probe(
            "reflection", f"axis {axis + 1} is reversed", partial(_if, "dim pseudoscalars", mirror)
        )
    if encoding.positions:
        units, spread = (
            encoding.units,
            dict(zip(encoding.columns, _spreads(X, encoding), strict=True)),
        )
        reach = max(spread[c] * units[c].scale for group in encoding.positions for c in group)
        shift = partial(_shift, step=3 * (reach or 1) * rng.standard_normal(dim))
        yield Probe("origin", "the origin is moved", partial(_if, "positions", shift))


def _relabellings(encoding: Encoding, species: Sequence[Hashable] | None) -> Iterator[Probe]:
    """Within each species, one exchange and one cycle, which generate every permutation."""
    n = len(encoding.particles)
    if species is not None and len(species) != n:
        raise InputError(f"species lists {len(species)} particles, but {n} are declared.")
    codes = np.zeros(n) if species is None else pd.factorize(np.asarray(species, object))[0]
    orders = []
    for code in np.unique(codes):
        alike = np.flatnonzero(codes == code)
        for moved in (alike[:2], alike) if len(alike) > 1 else ():
            order = np.arange(n)
            order[moved] = np.roll(moved, -1)
            orders.append(tuple(order.tolist()))
    for new in dict.fromkeys(orders):
        text = f"the particles are listed in the order {shorten(str(new), 60, placeholder=' …)')}"
        relabel = partial(Encoding.relabel, order=new)
        yield Probe("relabelling", text, partial(_if, "particles", relabel))


def _shift(encoding: Encoding, step: np.ndarray) -> Change:
    """Move the origin by ``step``, which is in SI."""
    return encoding.shift_origin(step / [encoding.units[c].scale for c in encoding.positions[0]])


def _if(needs: str, make: Callable[[Encoding], Change], encoding: Encoding) -> Change:
    """The change, or none for an encoding that has none of the things that it ``needs``."""
    acts = any(getattr(encoding, name) for name in needs.split())
    return make(encoding) if acts else encoding.convert({})


def _spreads(X: pd.DataFrame, encoding: Encoding) -> np.ndarray:
    values = np.ma.masked_invalid(numbers(X, encoding.columns))
    spread = values.std(0)
    return np.ma.filled(np.where(spread > 1e-9 * np.abs(values).max(0), spread, 0), 0)
