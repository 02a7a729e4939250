"""An expression as plain text, LaTeX or MathML, in the order in which its tree holds it."""

import html
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from symlift._core.expression import (
    MINUS_ONE,
    ONE,
    PI,
    Expression,
    as_fraction,
    exact,
    multiply,
    power,
)
from symlift._dimensions.dimension import Unit, symbol

_SUM, _PRODUCT, _POWER, _ATOM = range(4)  # how tightly a piece of a formula holds together
_OF_SOURCE = re.compile(r"(\w+)\[(.*)\]")  # a parameter's value for one source


@dataclass(frozen=True)
class FittedNumber:
    """A fitted number in the user's units. ``str`` rounds it to its error, as in ``1.30(2) s``.

    Attributes
    ----------
    value, error : float
        The number and its standard error, which is infinite if the data do not fix it.
    unit : Unit
        ``str(unit)`` names it, and ``unit.to_si`` converts the value.

    Examples
    --------
    >>> from symlift import UnitsRegressor
    >>> model = UnitsRegressor({"t": "min"}, "km", formula="v*t")
    >>> model.fit({"t": [1, 2, 3]}, [2.1, 3.9, 6.0], sigma=0.1)  # doctest: +ELLIPSIS
    UnitsRegressor(...)
    >>> print(model.formulas_[0].estimates["v"])
    1.99(3) km/min
    """

    value: float
    error: float
    unit: Unit

    def __str__(self) -> str:
        return TEXT.quantity(self)


def concise(value: float, error: float) -> tuple[str, int]:
    """Digits such as ``1.30(2)``, and the power of ten that was taken out of them.

    The error keeps one digit, or two if the first is 1, where rounding would change it most.
    """
    if not math.isfinite(error):
        digits, _, tens = f"{value:.3g}".partition("e")
        return f"{digits}(?)", int(tens or 0)
    size = math.floor(math.log10(max(abs(value), error) or 1))
    error = max(error, 2 * 10.0 ** (size - 8))  # inputs are read to nine digits
    last = math.floor(math.log10(error / 1.95))
    exponent = size if not -4 < size < 5 or last > 1 else 0
    decimals = max(exponent - last, 0)
    number, spread = (round(x / 10.0**exponent, decimals) + 0.0 for x in (value, error))
    shown = f"{spread:.{decimals}f}" if spread >= 1 else f"{spread * 10**decimals:.0f}"
    return f"{number:.{decimals}f}({shown})", exponent


class _Piece(NamedTuple):
    text: str
    tightness: int
    spaced: bool = False  # whether it is a number with a unit, which needs room around it


class Style:
    """Plain text. Other styles replace its ways to write each kind of node."""

    plus, minus, negative, equals = " + ", " - ", "-", " = "
    stacks = False  # whether fractions and exponents need no brackets

    def name(self, name: str) -> str:
        return name if _OF_SOURCE.fullmatch(name) else symbol(name)

    def digits(self, text: str, exponent: int = 0) -> str:
        return f"{text}e{exponent}" if exponent else text

    def with_unit(self, number: str, unit: str) -> str:
        return f"{number} {unit.removeprefix('1') if unit.startswith('1/') else unit}"

    def brackets(self, inside: str) -> str:
        return f"({inside})"

    def product(self, factors: list[str], spaced: bool) -> str:
        return (" * " if spaced else "*").join(factors)

    def fraction(self, above: str, below: str, spaced: bool) -> str:
        return (" / " if spaced else "/").join([above, below])

    def power(self, base: str, exponent: str) -> str:
        return f"{base}^{exponent}"

    def call(self, function: str, argument: str) -> str:
        return f"{function.lower()}({argument})"

    def quantity(self, estimate: FittedNumber) -> str:
        number, unit = self.digits(*concise(estimate.value, estimate.error)), estimate.unit
        plain = unit.dimension.is_dimensionless and unit.scale == 1
        return number if plain else self.with_unit(number, str(unit))

    def write(self, tree: Expression, estimates: Mapping[str, FittedNumber] | None = None) -> str:
        """Parameters appear by their names, or as their ``estimates`` if they have one."""
        return _Writer(self, estimates or {}).piece(tree).text


class _Latex(Style):
    stacks = True

    def name(self, name: str) -> str:
        """Plain names get Greek letters and subscripts, and others stay text."""
        if match := _OF_SOURCE.fullmatch(name):
            return rf"{{{self.name(match[1])}}}_{{\text{{{_escaped(match[2])}}}}}"
        if match := re.fullmatch(r"([A-Za-z]+)(?:([0-9]+)|_([A-Za-z0-9]+))?", name):
            stem, *subscripts = map(_latex_word, filter(None, match.groups()))
            return stem + "".join(f"_{{{subscript}}}" for subscript in subscripts)
        return rf"\text{{{_escaped(symbol(name))}}}"

    def digits(self, text: str, exponent: int = 0) -> str:
        return rf"{text} \times 10^{{{exponent}}}" if exponent else text

    def with_unit(self, number: str, unit: str) -> str:
        parts = _unit_parts(unit)
        written = (f"^{{{p}}}" if i % 2 else rf"\text{{{_escaped(p)}}}" for i, p in parts)
        return rf"{number}\,{''.join(written)}"

    def brackets(self, inside: str) -> str:
        return rf"\left({inside}\right)"

    def product(self, factors: list[str], spaced: bool) -> str:
        dotted = spaced or any(factor.lstrip("{")[0].isdigit() for factor in factors[1:])
        return (r" \cdot " if dotted else " ").join(factors)

    def fraction(self, above: str, below: str, spaced: bool) -> str:
        return rf"\frac{{{above}}}{{{below}}}"

    def power(self, base: str, exponent: str) -> str:
        return f"{{{base}}}^{{{exponent}}}"

    def call(self, function: str, argument: str) -> str:
        if function in ("sqrt", "Abs"):
            return rf"\sqrt{{{argument}}}" if function == "sqrt" else rf"\left|{argument}\right|"
        name = {"log": "ln", "asin": "arcsin", "acos": "arccos", "atan": "arctan"}.get(
            function, function
        )
        command = rf"\operatorname{{{name}}}" if name in ("erf", "sign") else f"\\{name}"
        return command + self.brackets(argument)


class _MathML(Style):
    plus, minus, equals = "<mo>+</mo>", "<mo>−</mo>", "<mo>=</mo>"
    negative, stacks = '<mo form="prefix">−</mo>', True

    def name(self, name: str) -> str:
        return f"<mi>{html.escape('π' if name == 'pi' else symbol(name))}</mi>"

    def digits(self, text: str, exponent: int = 0) -> str:
        tens = self.power("<mn>10</mn>", self.digits(str(exponent))) if exponent else ""
        return f"<mn>{text.replace('-', '−')}</mn>{tens and '<mo>×</mo>'}{tens}"

    def with_unit(self, number: str, unit: str) -> str:
        written = [""]
        for i, part in _unit_parts(unit):
            text = f"<mtext>{html.escape(part)}</mtext>"
            written.append(self.power(written.pop(), text) if i % 2 else text)
        return f'{number}<mspace width="0.2em"></mspace>{"".join(written)}'

    def brackets(self, inside: str) -> str:
        return f"<mrow><mo>(</mo>{inside}<mo>)</mo></mrow>"

    def product(self, factors: list[str], spaced: bool) -> str:
        dotted = spaced or any(re.match("(<msup><mrow>)?<mn>", factor) for factor in factors[1:])
        return ("<mo>·</mo>" if dotted else '<mspace width="0.2em"></mspace>').join(factors)

    def fraction(self, above: str, below: str, spaced: bool) -> str:
        return f"<mfrac><mrow>{above}</mrow><mrow>{below}</mrow></mfrac>"

    def power(self, base: str, exponent: str) -> str:
        return f"<msup><mrow>{base}</mrow><mrow>{exponent}</mrow></msup>"

    def call(self, function: str, argument: str) -> str:
        if function == "Abs":
            return f"<mrow><mo>|</mo>{argument}<mo>|</mo></mrow>"
        if function != "sqrt":
            return f"<mi>{'ln' if function == 'log' else function}</mi>{self.brackets(argument)}"
        # Without a mathematical font a root sign does not grow, and seems to cover one line.
        tall = "<mfrac>" in argument
        return (
            self.power(self.brackets(argument), "<mn>1/2</mn>")
            if tall
            else f"<msqrt>{argument}</msqrt>"
        )


TEXT, LATEX, MATHML = Style(), _Latex(), _MathML()


def _latex_word(word: str) -> str:
    """SymPy gets only Greek letters: it would take the end of "critical" or "term" for a font."""
    from sympy import Symbol, latex
    from sympy.printing.latex import greek_letters_set

    if word.lower() in greek_letters_set:
        return str(latex(Symbol(word)))
    return word if len(word) == 1 or word.isdigit() else rf"\mathrm{{{word}}}"


def _escaped(text: str) -> str:
    words = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    return re.sub(r"[\\^~#$%&_{}]", lambda m: words.get(m[0], "\\" + m[0]), text)


def _unit_parts(unit: str) -> list[tuple[int, str]]:
    """A unit's text, with the exponents at odd positions."""
    unit = re.sub(r"^1/(\w+)$", r"\1^-1", unit).replace("**", "^").replace("*", " ")
    unit = re.sub(r"\bdeg(?:ree_)?([CF])(?:elsius|ahrenheit)?\b", r"°\1", unit)
    parts = re.split(r"\^(-?\d+(?:\.\d+)?|\(-?\d+/\d+\))", unit)
    return [(i, part.strip("()") if i % 2 else part) for i, part in enumerate(parts) if part]


class _Writer:
    def __init__(self, style: Style, estimates: Mapping[str, FittedNumber]) -> None:
        self.style, self.estimates = style, estimates

    def piece(self, node: Expression) -> _Piece:
        style = self.style
        if node.head == "+":
            text = ""
            for negative, term in map(self.term, _flat(node, "+")):
                signs = (style.plus, style.minus) if text else ("", style.negative)
                text += signs[negative] + self.within(term, _PRODUCT if negative or text else _SUM)
            return _Piece(text, _SUM)
        negative, term = self.term(node)
        return _Piece(style.negative + self.within(term, _PRODUCT), _SUM) if negative else term

    def within(self, piece: _Piece, tightness: int) -> str:
        return piece.text if piece.tightness >= tightness else self.style.brackets(piece.text)

    def term(self, node: Expression) -> tuple[bool, _Piece]:
        """Whether a product is negative, and its size as one fraction."""
        negative, above, below = _sides(node)
        top, bottom = self.side(above), self.side(below)
        if not below:
            return negative, top
        style, spaced = self.style, top.spaced or bottom.spaced
        if style.stacks:
            return negative, _Piece(style.fraction(top.text, bottom.text, spaced), _PRODUCT)
        lone = len(below) == 1 and re.fullmatch(r"[\w.()?-]+ \w+", bottom.text)  # as in t / 2 s
        under = bottom.text if lone and bottom.spaced else self.within(bottom, _POWER)
        return negative, _Piece(style.fraction(self.within(top, _PRODUCT), under, spaced), _PRODUCT)

    def side(self, factors: list[Expression]) -> _Piece:
        pieces = [self.factor(factor) for factor in factors or [ONE]]
        if len(pieces) == 1:
            return pieces[0]
        spaced = any(piece.spaced for piece in pieces)
        text = self.style.product([self.within(piece, _PRODUCT) for piece in pieces], spaced)
        return _Piece(text, _PRODUCT, spaced)

    def factor(self, node: Expression) -> _Piece:
        style = self.style
        if node.head == "+":
            return self.piece(node)
        if node.head == "^" and node.args[1] == exact(0.5):
            return _Piece(style.call("sqrt", self.piece(node.args[0]).text), _ATOM)
        if node.head == "^":
            base, exponent = map(self.piece, node.args)
            raised = exponent.text if style.stacks else self.within(exponent, _ATOM)
            return _Piece(style.power(self.within(base, _ATOM), raised), _POWER)
        if node.args:
            return _Piece(style.call(node.head, self.piece(node.args[0]).text), _ATOM)
        if node.head == "fitted" and (estimate := self.estimates.get(node.name)):
            text = style.quantity(estimate)
            bare = text == style.digits(concise(estimate.value, estimate.error)[0])
            return _Piece(text, _SUM if estimate.value < 0 else _ATOM if bare else _PRODUCT, True)
        if node.head != "exact" or node == PI:
            return _Piece(style.name(node.name), _ATOM)
        number, _, unit = (node.name or f"{node.value:.12g}").partition(" ")
        if unit:
            return _Piece(style.with_unit(style.digits(number), unit), _PRODUCT, True)
        digits, _, tens = number.lower().partition("e")
        return _Piece(style.digits(digits, int(tens or 0)), _POWER if tens else _ATOM)


def _flat(node: Expression, head: str) -> list[Expression]:
    return [part for arg in node.args for part in _flat(arg, head)] if node.head == head else [node]


def _sides(node: Expression) -> tuple[bool, list[Expression], list[Expression]]:
    """The sign, numerator and denominator of a product, with simple square roots under one sign."""
    negative, sides, roots = False, (list[Expression](), list[Expression]()), []
    for factor in _flat(node, "*"):
        base, p = factor.args if factor.head == "^" else (factor, ONE)
        if base.head == "^" and p == MINUS_ONE and base.args[1].head == "exact":
            base, p = base.args[0], exact(-base.args[1].value)
        if base.head == "exact" and p == ONE and not base.name:
            negative ^= base.value < 0
            ratio = as_fraction(base)
            parts = (abs(ratio.numerator), ratio.denominator) if ratio else (abs(base.value), 1)
            for side, part in zip(sides, parts, strict=True):
                side += [exact(part)] * (part != 1)
        elif p.head != "exact":
            sides[0].append(factor)
        elif abs(p.value) == 0.5 and not base.args:
            roots.append(power(base, 2 * p.value))
        else:
            sides[p.value < 0].append(power(base, abs(p.value)))
    if roots:
        under = all(root.head == "^" for root in roots)
        sides[under].append(
            power(multiply(*(root.args[0] if under else root for root in roots)), 0.5)
        )
    above, below = ([part for factor in side for part in _joined(factor)] for side in sides)
    return negative, above, below


def _joined(factor: Expression) -> list[Expression]:
    """A product in a denominator as its factors, unless it has a sign or a fraction of its own."""
    if factor.head != "*":
        return [factor]
    negative, above, below = _sides(factor)
    return [Expression("+", (factor,))] if negative or below else above
