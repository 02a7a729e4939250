"""What units alone say about a problem, with no data."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from symlift._core.errors import InputError
from symlift._dimensions import rational
from symlift._dimensions.dimension import Dimension, Monomial, Unit, symbol
from symlift._dimensions.parsing import parse_quantity, parse_unit

MAX_QUANTITIES = 100  # the exact search for short groups slows as the cube of their number
ASSUMPTION = "This assumes that the inputs and constants are all that the target depends on."
_MOST_FORMS = 12  # as many as a reader will look through


@dataclass(frozen=True)
class Analysis:
    """The result of ``dimensional_analysis``. ``str`` gives it in words.

    Attributes
    ----------
    dimensions : dict
        The dimension that was read for each input and constant.
    target : Dimension or None
    groups : tuple of Monomial
        Every dimensionless product with integer exponents is a product of integer powers of these.
    forms : tuple of Monomial
        The simplest products with the target's dimension, twelve at most. The target is any one of
        them times a function of the groups.
    irrelevant : tuple
        Inputs that the target cannot depend on, if the list of inputs is complete.
    missing : Dimension or None
        When there is no form: the simplest dimension that one more quantity could have.
    notes : tuple of str
        How doubtful units were read.
    """

    dimensions: dict[Hashable, Dimension]
    target: Dimension | None
    groups: tuple[Monomial, ...]
    forms: tuple[Monomial, ...] = ()
    irrelevant: tuple[Hashable, ...] = ()
    missing: Dimension | None = None
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.describe("target")

    def describe(self, target_name: str) -> str:
        """The analysis in words, with this name for the target."""
        labels = [f"Pi{i}" for i in range(1, len(self.groups) + 1)]
        lines = ["Dimensions:", *(f"  {symbol(n)}: {d}" for n, d in self.dimensions.items())]
        if self.target is not None:
            lines.append(f"  {symbol(target_name)}: {self.target}")
        lines.append("Dimensionless groups:" if labels else "Dimensionless groups: none")
        lines += [f"  {label} = {group}" for label, group in zip(labels, self.groups, strict=True)]
        if self.forms:
            factor = f"f({', '.join(labels)})" if labels else "constant"
            lines.append("Form:" if len(self.forms) == 1 else "Equivalent forms:")
            lines += [f"  {symbol(target_name)} = {times(factor, form)}" for form in self.forms]
        if self.irrelevant:
            lines.append(f"Ruled out as causes: {', '.join(map(symbol, self.irrelevant))}")
        if self.forms:
            lines.append(ASSUMPTION)
        if self.missing is not None:
            lines.append(self.shortfall())
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    def shortfall(self) -> str:
        """Why there is no form."""
        return (
            f"No product of the inputs has the target's dimension, {self.target}. A quantity is "
            f"missing: its dimension is {self.missing}, up to a power and factors of the inputs."
        )


def dimensional_analysis(
    units: Mapping[Any, Any],
    target_units: Any = None,
    *,
    constants: Mapping[str, Any] | None = None,
) -> Analysis:
    """Find the dimensionless groups of some quantities, and the forms that a target may take.

    Parameters
    ----------
    units : mapping
        The unit of each input, such as ``{"g": "m/s^2", "h": "m"}``.
    target_units : str, optional
        The unit of the quantity to be explained.
    constants : mapping, optional
        Known constants, such as ``{"c": "299792458 m/s"}``.

    Returns
    -------
    Analysis
        Its ``groups``, ``forms``, ``irrelevant`` inputs and any ``missing`` dimension. ``print``
        gives them in words.

    References
    ----------
    Buckingham, "On physically similar systems; illustrations of the use of dimensional equations".

    Examples
    --------
    >>> from symlift import dimensional_analysis
    >>> drop = dimensional_analysis({"m": "kg", "g": "m/s^2", "h": "m"}, "s")
    >>> drop.forms, drop.irrelevant
    ((Monomial('h^(1/2)/g^(1/2)'),), ('m',))
    """
    if not isinstance(units, Mapping) or not units:
        raise InputError("`units` must map each input to its unit, as in {'speed': 'm/s'}.")
    check_count(len(units))
    inputs = {name: parse_unit(text, name) for name, text in units.items()}
    known = {name: unit for name, (_, unit) in read_constants(constants, list(units)).items()}
    target = [] if target_units is None else [parse_unit(target_units, "target")]
    return analyse(
        {name: unit.dimension for name, unit in inputs.items()},
        {name: unit.dimension for name, unit in known.items()},
        target[0].dimension if target else None,
        notes_on([*inputs.values(), *known.values(), *target]),
    )


def analyse(
    inputs: Mapping[Hashable, Dimension],
    constants: Mapping[Any, Dimension],
    target: Dimension | None,
    notes: tuple[str, ...] = (),
) -> Analysis:
    """``dimensional_analysis`` on dimensions that are already read."""
    named = {**inputs, **constants}
    dimensions = list(named.values())
    groups = tuple(Monomial.of(named, row) for row in rational.null_lattice(dimensions))
    if target is None:
        return Analysis(named, None, groups, notes=notes)
    solutions = islice(rational.minimal_solutions(dimensions, target), 4 * _MOST_FORMS)
    simplest = sorted(solutions, key=rational.complexity)[:_MOST_FORMS]
    if not simplest:
        missing = rational.simplest_modulo(target, dimensions)
        return Analysis(named, target, groups, missing=missing, notes=notes)
    forms = tuple(Monomial.of(named, row) for row in simplest)
    used = {name for monomial in (*groups, forms[0]) for name in monomial.exponents}
    irrelevant = tuple(name for name in inputs if name not in used)
    return Analysis(named, target, groups, forms, irrelevant, notes=notes)


def read_constants(constants: Any, columns: Sequence[Hashable]) -> dict[str, tuple[float, Unit]]:
    """The number and unit of each known constant."""
    if constants is None:
        return {}
    if not isinstance(constants, Mapping):
        raise InputError("`constants` must map names to values, as in {'g': '9.81 m/s^2'}.")
    check_count(len(columns) + len(constants))
    if clash := [name for name in constants if name in columns]:
        raise InputError(f"{clash[0]!r} names both a column and a constant. Rename one of them.")
    return {str(name): parse_quantity(value, name) for name, value in constants.items()}


def notes_on(units: Sequence[Unit]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(note for unit in units for note in unit.notes))


def check_count(count: int) -> None:
    if count > MAX_QUANTITIES:
        raise InputError(
            f"There are {count} inputs and constants, and the limit is {MAX_QUANTITIES}. "
            "Keep the ones that the target may depend on."
        )


def times(factor: str, monomial: Monomial) -> str:
    """The text of a factor times a product of powers."""
    text = str(monomial)
    return factor + text[1:] if text == "1" or text.startswith("1/") else f"{factor} * {text}"
