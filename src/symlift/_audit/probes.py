"""What an audit tries: changes of encoding, and the elements of a group."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import special_ortho_group

from symlift._audit.encoding import Change, Encoding, numbers
from symlift._core.errors import InputError
from symlift._dimensions.dimension import BASE_UNITS, Unit
from symlift._dimensions.parsing import unit_meaning

if TYPE_CHECKING:
    from symlift._groups.group import Group

SYMMETRIES = ("units", "rotation", "reflection", "origin", "relabelling", "group")

_QUANTITIES = ("mass", "length", "time", "current", "temperature", "amount", "luminous intensity")
# Not a power of 2 or 10, which binning would forgive, nor so large that rounding takes over.
_FACTOR = 6.3


@dataclass(frozen=True)
class Perturbation:
    """One change, which ``make`` writes out for the inputs' encoding or for the output's."""

    symmetry: str
    description: str
    make: Callable[[Encoding], "Change | GroupMove"]


def probes(
    encoding: Encoding,
    X: pd.DataFrame,
    targets: Sequence[Unit],
    knows_units: bool,
    species: Sequence[Hashable] | None,
    rng: np.random.Generator,
) -> list[Perturbation]:
    """Every change of encoding that the declarations allow."""
    found = unit_probes(encoding, X, targets, knows_units)
    return found + list(_motions(encoding, X, rng)) + list(_relabellings(encoding, species))


def unit_probes(
    encoding: Encoding, X: pd.DataFrame, targets: Sequence[Unit], knows_units: bool
) -> list[Perturbation]:
    """The changes of unit. ``targets`` holds the units of a target that is fitted.

    An estimator that ``knows_units`` would have to be told of a conversion that affects some
    columns of a dimension and not others, so none is tried.
    """
    found = list(_rescalings(encoding, X, targets))
    if not knows_units:
        found += _conversions(encoding)
    return found


def group_probes(
    group: "Group",
    encoding: Encoding,
    labels: list[Hashable],
    output: str,
    rng: np.random.Generator,
) -> list[Perturbation]:
    """The generators of a group that acts on the columns ``labels``, and random elements.

    A random element lies in a proper subgroup half of the time at most, so eight of them cover the
    continuous part, and any generators that are too many to try.
    """
    elements = [(f"generator {i + 1}", g) for i, g in enumerate(group.generators[:32])]
    elements += [("a random element", g) for g in group.sample(8, rng)]

    def make(g: np.ndarray, end: Encoding) -> GroupMove:
        if end is encoding:
            return GroupMove(labels, g)
        width = len(end.columns) if output == "vector" else 0
        if width > len(g) or not np.allclose(g[:width, width:], 0):
            raise InputError(
                f"{group.name} has no action on an output of {width} columns. A vector must move "
                f"as the group's {len(g)} columns do, or as the first of several vectors does."
            )
        return GroupMove(list(range(width)), g[:width, :width])

    return [
        Perturbation("group", f"the rows are moved by {which} of {group.name}", partial(make, g))
        for which, g in elements
    ]


@dataclass(frozen=True, eq=False)
class GroupMove:
    """An element of a group, which acts on the numbers as they stand, and need keep no length."""

    labels: list[Hashable]
    matrix: np.ndarray

    def apply(self, table: Any) -> Any:
        """A moved copy of a data frame or 2-D array. A mere exchange of columns takes words too."""
        frame = pd.DataFrame(table)
        moved = frame.copy()
        for label, row in zip(self.labels, self.matrix, strict=True):
            used = [self.labels[j] for j in np.flatnonzero(row)]
            is_copy = len(used) == 1 and row.sum() == 1
            moved[label] = frame[used[0]] if is_copy else numbers(frame, used) @ row[row != 0]
        return moved if isinstance(table, pd.DataFrame) else moved.to_numpy()

    def inverse(self) -> "GroupMove":
        return GroupMove(self.labels, np.linalg.inv(self.matrix))


def _rescalings(
    encoding: Encoding, X: pd.DataFrame, targets: Sequence[Unit]
) -> Iterator[Perturbation]:
    """Other sizes for the base units, with every derived unit following."""
    units = [*encoding.units.values(), *targets]
    exponents = np.array([unit.dimension.exponents for unit in units], float)
    if not exponents.any():
        return
    for base in np.flatnonzero(exponents.any(0)):
        for sign, word in ((1, "larger"), (-1, "smaller")):
            logs = sign * np.log(_FACTOR) * np.eye(len(BASE_UNITS))[base]
            text = f"the unit of {_QUANTITIES[base]} is {_FACTOR} times {word}"
            yield Perturbation("units", text, partial(_rescale, logs=logs))
    # Where one column dwarfs the rest, a modest factor changes nothing; evening them out does.
    if not (exponents := exponents[: len(encoding.columns)]).any():
        return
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
        yield Perturbation("units", text, partial(_rescale, logs=logs))


def _rescale(encoding: Encoding, logs: np.ndarray) -> Change:
    """Temperatures scale about absolute zero, so the old unit names still describe the numbers."""
    new = {}
    for column, unit in encoding.units.items():
        factor = float(np.exp(np.array(unit.dimension.exponents, float) @ logs))
        new[column] = Unit(unit.dimension, unit.scale * factor, unit.offset * factor)
    return encoding.convert(new)


def _conversions(encoding: Encoding) -> Iterator[Perturbation]:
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
        yield Perturbation("units", text, lambda e: e.convert(new if e is encoding else {}))


def _motions(
    encoding: Encoding, X: pd.DataFrame, rng: np.random.Generator
) -> Iterator[Perturbation]:
    dim = encoding.dim
    for _ in range(2 if dim > 1 else 0):
        turn = partial(Encoding.rotate, matrix=special_ortho_group.rvs(dim, random_state=rng))
        yield Perturbation("rotation", "the axes are turned", partial(_if, "dim", turn))
    # Mirrors along the axes keep "reflection" apart from "rotation": a slanted one would fail
    # whatever cannot bear a rotation. Any other mirror is one of these and two rotations.
    for axis, normal in enumerate(np.eye(dim or int(bool(encoding.pseudoscalars)))[:3]):
        mirror = partial(Encoding.reflect, normal=normal)
        yield Perturbation(
            "reflection", f"axis {axis + 1} is reversed", partial(_if, "dim pseudoscalars", mirror)
        )
    if encoding.positions:
        units, spread = (
            encoding.units,
            dict(zip(encoding.columns, _spreads(X, encoding), strict=True)),
        )
        reach = max(spread[c] * units[c].scale for group in encoding.positions for c in group)
        shift = partial(_shift, step=3 * (reach or 1) * rng.standard_normal(dim))
        yield Perturbation("origin", "the origin is moved", partial(_if, "positions", shift))


def _relabellings(encoding: Encoding, species: Sequence[Hashable] | None) -> Iterator[Perturbation]:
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
        yield Perturbation("relabelling", text, partial(_if, "particles", relabel))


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
