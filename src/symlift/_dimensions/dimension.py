"""Dimensions, units and products of powers as immutable values."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

BASE_UNITS = ("kg", "m", "s", "A", "K", "mol", "cd")


@dataclass(frozen=True, repr=False)
class Dimension:
    """A physical dimension. ``str`` gives its SI unit, in a form that parses back.

    Attributes
    ----------
    exponents : tuple of Fraction
        The exact powers of kg, m, s, A, K, mol and cd.
    """

    exponents: tuple[Fraction, ...] = (Fraction(0),) * len(BASE_UNITS)

    @property
    def is_dimensionless(self) -> bool:
        return not any(self.exponents)

    def __mul__(self, other: "Dimension") -> "Dimension":
        return Dimension(tuple(a + b for a, b in zip(self.exponents, other.exponents, strict=True)))

    def __truediv__(self, other: "Dimension") -> "Dimension":
        return self * other**-1

    def __pow__(self, power: int | Fraction) -> "Dimension":
        return Dimension(tuple(exponent * Fraction(power) for exponent in self.exponents))

    def __str__(self) -> str:
        return format_product(zip(BASE_UNITS, self.exponents, strict=True))

    def __repr__(self) -> str:
        return f"Dimension({str(self)!r})"


DIMENSIONLESS = Dimension()


@dataclass(frozen=True)
class Unit:
    """A unit in which the number x stands for ``x * scale + offset`` in SI.

    ``text`` is what the user wrote, and ``notes`` say how doubtful parts of it were read. Neither
    takes part in comparisons.
    """

    dimension: Dimension
    scale: float = 1.0
    offset: float = 0.0
    text: str = field(default="", compare=False)
    notes: tuple[str, ...] = field(default=(), compare=False)

    def to_si(self, values: Any) -> Any:
        return values * self.scale + self.offset

    def from_si(self, values: Any) -> Any:
        return (values - self.offset) / self.scale

    def __str__(self) -> str:
        return self.text or str(self.dimension)


@dataclass(frozen=True)
class Meaning:
    """What the name of a unit says, and its dimension does not."""

    angles: Fraction = Fraction(0)  # the power of radians, degrees or turns in it
    cycles: Fraction = Fraction(0)  # the power of hertz in it
    has_turns: bool = False
    is_difference: bool = False

    def times(self, other: "Meaning", power: int | Fraction = 1) -> "Meaning":
        return Meaning(
            self.angles + other.angles * power,
            self.cycles + other.cycles * power,
            self.has_turns or other.has_turns,
            self.is_difference or other.is_difference,
        )


@dataclass(frozen=True, repr=False)
class Monomial:
    """A product of powers of named quantities, such as ``v^2/g``."""

    powers: tuple[tuple[Hashable, Fraction], ...]

    @classmethod
    def of(cls, names: Iterable[Hashable], exponents: Iterable[int | Fraction]) -> "Monomial":
        pairs = zip(names, exponents, strict=True)
        return cls(tuple((name, Fraction(power)) for name, power in pairs if power))

    @property
    def exponents(self) -> dict[Hashable, Fraction]:
        """The exact power of each quantity that takes part."""
        return dict(self.powers)

    def __str__(self) -> str:
        return format_product((symbol(name), power) for name, power in self.powers)

    def __repr__(self) -> str:
        return f"Monomial({str(self)!r})"


def symbol(name: Hashable) -> str:
    """A column's name in a formula: ``x0`` for position 0, and ``(Tl-T0)`` with its brackets."""
    if not isinstance(name, str):
        return f"x{name}"
    return name if re.fullmatch(r"\w+(\(.*\))?", name) else f"({name})"


def format_product(powers: Iterable[tuple[str, int | Fraction]]) -> str:
    """Write a product of powers as ``a*b^2/(c*d^(1/2))``, or ``1`` if it is empty."""
    above: list[str] = []
    below: list[str] = []
    for name, power in powers:
        size = abs(Fraction(power))
        simple = f"^{size}" if size.denominator == 1 else f"^({size})"
        suffix = "" if size == 1 else simple if size.denominator <= 12 else f"^{float(size):.6g}"
        if power:
            (above if power > 0 else below).append(name + suffix)
    text = "*".join(above) or "1"
    if len(below) > 1:
        return f"{text}/({'*'.join(below)})"
    return "/".join([text, *below])
