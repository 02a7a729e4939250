"""The user's formula as a tree. The text is parsed by recursive descent, and never evaluated."""

import difflib
import re
from collections.abc import Collection
from typing import NamedTuple, NoReturn

from symlift._core.errors import InputError
from symlift._core.expression import (
    FUNCTIONS,
    MINUS_ONE,
    PI,
    Expression,
    add,
    call,
    exact,
    fitted,
    multiply,
    power,
    variable,
)

_LONGEST = 1000  # characters
_DEEPEST = 30  # brackets, signs and powers within each other; Python's stack holds far more
_MOST_PARAMETERS = 30  # random starts cannot cover more
_ALIASES = {"ln": "log", "abs": "Abs", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}
_LOGARITHMS = {"log10": 10, "log2": 2}
_KNOWN = sorted({*FUNCTIONS, *_ALIASES, *_LOGARITHMS, "sqrt"} - {"Abs"})
_TYPESET = {"**": "^", "−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/", "π": "pi"}
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_PLAIN_DIGITS = str.maketrans(_SUPERSCRIPTS, "0123456789-")


class _Token(NamedTuple):
    kind: str  # "name", "number", "raised", "sign", or "" at the end
    text: str
    start: int


def parse_formula(text: object, variables: Collection[str], target: str) -> Expression:
    """Names that are not among the ``variables`` are parameters. It may begin with ``target =``."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"`formula` must be text, such as 'a + b*exp(-t/tau)'; got {text!r:.60}.")
    if len(text) > _LONGEST:
        raise InputError(f"The formula has {len(text)} characters, and the limit is {_LONGEST}.")
    tree = _Parser(text, variables, target).formula()
    try:
        tree.check()
    except ValueError:
        raise InputError("The formula holds a number or a power that is too large.") from None
    _check_names(tree, variables, target)
    return tree


def _check_names(tree: Expression, variables: Collection[str], target: str) -> None:
    """Any name would pass for a parameter, so look for those that were meant as something else."""
    names = [leaf.name for leaf in tree.parameters]
    if target in names:
        raise InputError(f"The formula holds its own target, {target!r}. Solve it for that first.")
    unused = {name.casefold(): name for name in variables if name not in tree.variables}
    for name in names:
        if column := unused.get(name.casefold()):
            raise InputError(
                f"The formula has {name!r}, and does not use the column {column!r}. Write the "
                "column's name exactly, or give the parameter another name."
            )
    if len(names) > 1 and not tree.variables:
        raise InputError(
            f"The formula uses no column: {', '.join(names)} would all be parameters. "
            f"The columns are {', '.join(map(repr, variables)):.300}."
        )
    if len(names) > _MOST_PARAMETERS:
        raise InputError(
            f"The formula has {len(names)} parameters, and the limit is {_MOST_PARAMETERS}."
        )


def _tokens(text: str, names: Collection[str]) -> list[_Token]:
    """A column's name is one token even if it holds spaces or signs, as ``Tl-T0`` does."""
    odd = sorted((n for n in names if re.search(r"[^\W\d]", n)), key=len, reverse=True)
    letter = rf"[^\W{_SUPERSCRIPTS}]"
    pattern = re.compile(
        rf"(?P<name>(?:{'|'.join(map(re.escape, odd)) or '(?!)'})(?!{letter})|(?!\d){letter}+)"
        r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
        rf"|(?P<raised>⁻?[{_SUPERSCRIPTS[:-1]}]+)|(?P<sign>\*\*|\S)"
    )
    found = []
    for match in pattern.finditer(text):
        word = match[0] if match[0] in names else _TYPESET.get(match[0], match[0])
        found.append(_Token(match.lastgroup or "", word, match.start()))
    return [*found, _Token("", "", len(text))]


class _Parser:
    def __init__(self, text: str, variables: Collection[str], target: str) -> None:
        self.text, self.variables, self.target = text, variables, target
        self.tokens = _tokens(text, [*variables, target])
        self.position = self.depth = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def accept(self, *signs: str) -> str:
        token = self.next
        found = token.kind == "sign" and token.text in signs
        self.position += found
        return token.text if found else ""

    def fail(self, problem: str, token: _Token | None = None) -> NoReturn:
        start = (token or self.next).start
        rest = self.text[start : start + 20].strip()
        where = f"at {rest!r} (character {start + 1})" if rest else "at its end"
        raise InputError(f"The formula cannot be read {where}: {problem}")

    def formula(self) -> Expression:
        if self.tokens[0].kind == "name" and self.tokens[1].text == "=":
            left = self.tokens[0].text
            unnamed = self.target.rstrip("_") == "y"
            if left != self.target and (left in self.variables or not unnamed):
                self.fail(f"the left side must be the target, {self.target!r}.")
            self.position = 2
        tree = self.sum()
        if self.next.kind:
            self.fail(self.surprise())
        return tree

    def surprise(self) -> str:
        """Why the next token cannot follow a whole term."""
        token = self.next
        if token.kind in ("name", "number") or token.text == "(":
            return "write * between factors, as in 2*x."
        return {
            "": "a bracket is not closed.",
            ")": "this bracket was never opened.",
            ",": "a function takes one argument, and decimals are written with a point.",
            "=": "give only the right side, or the target's name and one '='.",
            ".": "write a function by its bare name, as in exp(x).",
        }.get(token.text, "a formula holds only numbers, names, + - * / ^ and round brackets.")

    def sum(self) -> Expression:
        terms = [self.product()]
        while sign := self.accept("+", "-"):
            terms.append(multiply(*[MINUS_ONE] * (sign == "-"), self.product()))
        return add(*terms)

    def product(self) -> Expression:
        factors = [self.signed()]
        while sign := self.accept("*", "/"):
            factors.append(power(self.signed(), 1 if sign == "*" else -1))
        return multiply(*factors)

    def signed(self) -> Expression:
        self.depth += 1
        if self.depth > _DEEPEST:
            self.fail(f"it is nested more than {_DEEPEST} deep.")
        if sign := self.accept("+", "-"):
            node = multiply(*[MINUS_ONE] * (sign == "-"), self.signed())
        else:
            node = self.raised()
        self.depth -= 1
        return node

    def raised(self) -> Expression:
        base = self.atom()
        if self.next.kind == "raised":
            self.position += 1
            return power(
                base, int(self.tokens[self.position - 1].text.translate(_PLAIN_DIGITS)[:9])
            )
        if not self.accept("^"):
            return base
        exponent = self.signed()
        if not (exponent.variables or exponent.parameters):
            return power(base, float(exponent.evaluate({})))  # in 1 - e^2, e is an eccentricity
        return call("exp", exponent) if base == fitted(1, "e") else power(base, exponent)

    def atom(self) -> Expression:
        token = self.next
        if self.accept("("):
            return self.bracketed()
        if token.kind not in ("name", "number"):
            expected = not token.kind or token.text in ")*/^"
            self.fail("a number, a name or a bracket is missing." if expected else self.surprise())
        self.position += 1
        if token.kind == "number":
            return Expression("exact", (), float(token.text), token.text)
        if token.text in (*_KNOWN, *FUNCTIONS) and self.accept("("):
            return _function(token.text, self.bracketed())
        if token.text in self.variables:
            return variable(token.text)
        if token.text in _KNOWN:
            self.fail(f"write the argument in brackets, as in {token.text}(x).", token)
        if self.next.text == "(":
            close = difflib.get_close_matches(token.text.lower(), _KNOWN, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"They are {', '.join(_KNOWN)}."
            self.fail(
                f"{token.text!r} is none of the functions. {hint} To multiply, write *.", token
            )
        return PI if token.text == "pi" else fitted(1, token.text)

    def bracketed(self) -> Expression:
        inside = self.sum()
        if not self.accept(")"):
            self.fail(self.surprise())
        return inside


def _function(name: str, argument: Expression) -> Expression:
    if name == "sqrt":
        return power(argument, 0.5)
    if base := _LOGARITHMS.get(name):
        return multiply(call("log", argument), power(call("log", exact(base)), -1))
    return call(_ALIASES.get(name, name), argument)
