"""Reading unit strings. A small grammar does the arithmetic, so no text is ever evaluated."""

import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from numbers import Real
from typing import Any

from symlift._core.errors import InputError
from symlift._dimensions.dimension import DIMENSIONLESS, Dimension, Meaning, Unit
from symlift._dimensions.vocabulary import STANDARD_GAS_REMEDY, look_up, meaning_of

MAX_LENGTH = 200  # characters; this also bounds the depth of the parser's recursion
MAX_EXPONENT = 100  # far beyond any physical unit, and it keeps exact arithmetic quick

_NUMBER = re.compile(r"(?:\d+(?:\.\d+|\.(?![^\W\d_eE]))?|\.\d+)(?:[eE][+-]?\d+)?")
_NAME = re.compile(r"(?:[^\W\d]|°)(?:H2O|[^\W\d]|°|(?<=_)\d+)*|[%‰]")
_POWER = re.compile(
    r"\s*\^\s*(?:[({]\s*([+-]?\d*\.?\d+(?:\s*/\s*[1-9]\d*)?)\s*[)}]|([+-]?\d*\.?\d+))"
)
_BARE_POWER = re.compile(r"[+-]?\d+(?:\.5)?")
_TIMES = re.compile(r"\s*\*\s*|[.-](?=[^\W\d])|\s*(?=[\w(°%‰])")
_DIVIDE = re.compile(r"\s*/\s*|\s+per\s+")
_OPEN, _CLOSE = re.compile(r"\(\s*"), re.compile(r"\s*\)")
_SUPERSCRIPT = re.compile("[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_SIGNS = str.maketrans({"−": "-", "–": "-", "·": "*", "⋅": "*", "×": "*"})
_TRAPS = {
    r"\b[kcm]?ms\^?\(?-[12]": "'m/s' for metres per second, or '1/ms' for per millisecond",
    r"W\s*/\s*\(?mK\b": "'W/(m*K)' for a conductivity, or 'W/millikelvin'",
    r"kg\s*/\s*\(?ms\b": "'kg/(m*s)' for a viscosity, or 'kg/millisecond'",
    r"\^-?\d+/\d+(?![\d.]*\s*\w)": "a fractional power in brackets, as in 'm^(1/2)'",
    r"\bM\s*/\s*S\b": "'m/s', as capitals make it molar per siemens",
    r"\b[NS]m\^?3(?![\d.])": f"'N*m^3' if you mean that. For gas write {STANDARD_GAS_REMEDY}",
    r"(?i)^a\.u\.?$": "'au' for astronomical units, or '-' for arbitrary units",
}
_PERCENT_OF = re.compile(r"\b(?:wt|vol|mol|at|mass)\.?\s*%|%\s*(?:RH|w/w|v/v)\b")
_TEMPERATURE, _TIME = r"(?i:temp)|^d?T(?![a-z]{4})", r"(?i)time|period|duration"
# A unit, names of columns in which it is likely to be a slip, and what to write.
_SLIPS = {
    "C": (_TEMPERATURE, "'degC' for a temperature, or 'coulomb'"),
    "F": (_TEMPERATURE, "'degF' for a temperature, or 'farad'"),
    "M": (r"(?i)length|height|depth|width|dist|radius|diam", "'m' for a length, or 'molar'"),
    "S": (_TIME, "'s' for a time, or 'siemens'"),
    "MS": (_TIME, "'ms' for a time, or 'megasiemens'"),
    "H": (_TIME, "'h' for a time, or 'henry'"),
    "G": (r"(?i)mass|weight|accel", "'g' for a mass, 'g_0' for an acceleration, or 'gauss'"),
    "g": (r"(?i)accel", "'g_0' for an acceleration, or 'gram'"),
}
_DIFFERENCE_COLUMN = re.compile(
    r"^dT(?![a-z])|(?i:^(Δ|delta)[ _]?T|(?<![a-z])(diff|difference|rise)(?![a-z]))"
)


def parse_unit(text: Any, column: object = None) -> Unit:
    """Read a unit such as ``kg/m3``, ``m s-1``, ``°C`` or ``1e-3 m``, or take a Pint unit.

    A temperature scale keeps its offset only when it stands alone: in ``J/kg/degC`` it is a
    difference. ``column`` is named in the error that bad text raises.
    """
    if hasattr(text, "dimensionality"):
        text = format(text, "D") or "1"
    with _blaming("The unit" if column is None else f"Column {column!r}: the unit", text):
        unit = _read(text)
        if (slip := _SLIPS.get(str(unit))) and re.search(slip[0], str(column)):
            raise InputError(f"Write {slip[1]}.")
        if unit.offset and _DIFFERENCE_COLUMN.search(str(column)):
            raise InputError(
                "The name suggests a difference, which takes no offset. Write 'delta_degC' or "
                "'delta_degF', or rename the column if it holds temperatures."
            )
        return unit


def parse_quantity(value: Any, name: object) -> tuple[float, Unit]:
    """The number and the unit of a constant: ``"9.81 m/s^2"``, a Pint quantity or a pure number."""
    if hasattr(value, "magnitude"):
        value = f"{value.magnitude} {value.units:D}"
    elif isinstance(value, Real):
        value = str(value)
    with _blaming(f"Constant {name!r}: the value", value):
        text = _checked(value).translate(_SIGNS)
        text = re.sub(r"^([+-]?[\d.]+)\([\d.]+\)", r"\1", text)  # the error in 9.81(2) is no factor
        number = re.match(rf"[+-]?{_NUMBER.pattern}", text)
        if not number:
            raise InputError("Write a number and a unit, such as '9.81 m/s^2'.")
        rest = text[number.end() :].strip()
        if rest.startswith(("^", "**")):
            raise InputError("Write the number in the form 1e-3.")
        if re.match(r"[(.]?(?!1\b|1e|10[\^*])\d", _normalised(rest)):
            raise InputError("Write one number, with no spaces or marks between its digits.")
        unit = _read(f"1{rest}" if rest.startswith("/") else rest.lstrip("* ") or "1")
        if not 0 < abs(unit.to_si(float(number[0]))) < math.inf:
            raise InputError("A constant must be finite and not zero.")
        return float(number[0]), unit


def unit_meaning(unit: Unit) -> Meaning:
    """What a unit counts. It is read from the text, which model files of every format hold."""
    text = _normalised(str(unit))
    return _UnitParser(text).expression()[2] if text else Meaning()


@contextmanager
def _blaming(subject: str, text: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        shown = f"{text[:40]}…" if isinstance(text, str) and len(text) > 60 else text
        raise InputError(f"{subject} {shown!r} cannot be used. {error}") from None


def _checked(text: object) -> str:
    if isinstance(text, str) and len(text) > MAX_LENGTH:
        raise InputError(f"It has {len(text)} characters, and the limit is {MAX_LENGTH}.")
    if not isinstance(text, str) or not text.strip():
        raise InputError("Write text such as 'm/s', or '-' for a pure number.")
    return text.strip()


def _normalised(written: str) -> str:
    """The unit in the spelling that the grammar knows, or no text for a pure number."""
    text = _SUPERSCRIPT.sub(r"^\g<0>", written.replace("º", "°"))
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS).replace("**", "^")
    text = re.sub(r"^\[(.*)\]$", r"\1", text).strip()
    text = re.sub(r"(?:°|\bdeg(?:rees?)?) ?([CFR])\b", r"deg\1", text)
    text = _PERCENT_OF.sub("%", re.sub(r"Δ(?=deg)", "delta_", text))
    return "" if text in ("-", "(-)") else f"1{text}" if text.startswith("/") else text


def _read(written: object) -> Unit:
    text = _normalised(written := _checked(written))
    for pattern, remedy in _TRAPS.items():
        if re.search(pattern, text):
            raise InputError(f"It can be read in two ways. Write {remedy}.")
    if not text:
        return Unit(DIMENSIONLESS, text=written)
    reader = _UnitParser(text)
    try:
        dimension, scale, _ = reader.expression()
    except (OverflowError, ZeroDivisionError):
        dimension, scale = DIMENSIONLESS, math.inf
    if not 1e-150 < scale < 1e150:
        raise InputError("Its size in SI units must lie between 1e-150 and 1e150.")
    if reader.rest:
        raise reader.stuck()
    notes = tuple(dict.fromkeys(note for unit in reader.names for note in unit.notes))
    unit = Unit(dimension, scale, text=written, notes=notes)
    if len(reader.names) == 1 and (only := reader.names[0]).offset and only.dimension == dimension:
        note = f"{written!r} is converted to kelvin; write 'delta_{only}' for a difference."
        return replace(unit, offset=only.offset, notes=(note,))
    return unit


class _UnitParser:
    """Recursive descent on ``factor (times factor)* (divide factor)*``."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.names: list[Unit] = []

    @property
    def rest(self) -> str:
        return self.text[self.position :]

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.position = match.end()
        return match

    def stuck(self) -> InputError:
        place = f"at {self.rest[:20]!r}" if self.rest else "at its end"
        return InputError(f"Reading stops {place}. Write a product of powers, as in 'kg*m^2/s^2'.")

    def expression(self) -> tuple[Dimension, float, Meaning]:
        dimension, scale, meaning = self.factor()
        divisor = None
        while True:
            if self.take(_DIVIDE):
                start, sign = self.position, -1
            elif self.take(_TIMES):
                start, sign = self.position, 1
            else:
                return dimension, scale, meaning
            other, size, counted = self.factor()
            written = self.text[start : self.position]
            if sign == 1 and divisor:
                raise InputError(
                    f"It does not say whether {written!r} multiplies or divides. Write "
                    f"'/({divisor}*{written})' to divide, or move {written!r} before the '/'."
                )
            divisor = written if sign == -1 else None
            dimension, scale = dimension * other**sign, scale * size**sign
            meaning = meaning.times(counted, sign)

    def factor(self) -> tuple[Dimension, float, Meaning]:
        bare, meaning = None, Meaning()
        if self.take(_OPEN):
            dimension, scale, meaning = self.expression()
            if not self.take(_CLOSE):
                raise self.stuck()
        elif number := self.take(_NUMBER):
            dimension, scale = DIMENSIONLESS, float(number[0])
        elif name := self.take(_NAME):
            self.names.append(unit := look_up(name[0]))
            dimension, scale, meaning = unit.dimension, unit.scale, meaning_of(name[0])
            bare = self.take(_BARE_POWER)
        else:
            raise self.stuck()
        if bare:
            written = bare[0]
        elif raised := self.take(_POWER):
            written = raised[1] or raised[2]
        else:
            return dimension, scale, meaning
        above, _, below = written.partition("/")
        power = Fraction(above.strip()) / int(below or 1)
        # Pint prints a third as 0.333333.
        if abs(power - power.limit_denominator(12)) < 1e-5:
            power = power.limit_denominator(12)
        dimension **= power
        sizes = (size for e in (power, *dimension.exponents) for size in (abs(e), e.denominator))
        if any(size > MAX_EXPONENT for size in sizes):
            raise InputError(f"Exponents and their denominators may be at most {MAX_EXPONENT}.")
        return dimension, scale ** float(power), Meaning().times(meaning, power)
