"""An expression as nested lists, which a model file can hold and NumPy and SymPy can both read.

    ["name", text]   ["fitted", position]   ["ratio", p, q]   ["pi"]
    ["+", a, b, …]   ["*", a, b, …]         ["^", a, b]       [function, a]

No text is ever parsed or evaluated.
"""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np

Node = Sequence[Any]

_OPERATORS = {"+": operator.add, "*": operator.mul, "^": operator.pow}
_FUNCTIONS = {
    **{name: name for name in ("exp", "log", "sin", "cos", "tanh", "cosh", "sinh", "sign")},
    **{"asin": "arcsin", "acos": "arccos", "atan": "arctan", "Abs": "abs"},
}  # SymPy's name for each, and NumPy's
_MOST_POWER = 10_000  # of nested exact powers together, which SymPy would multiply out


def ratio(number: Fraction | int) -> Node:
    return ["ratio", number.numerator, number.denominator]


@dataclass(frozen=True)
class Expression:
    """A tree, and the values of its fitted numbers."""

    tree: Node
    numbers: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        _check(self.tree, len(self.numbers), 1)

    @property
    def names(self) -> set[str]:
        return _names(self.tree)

    def evaluate(self, values: Mapping[str, Any]) -> np.ndarray:
        """The value for these values of the names; NaN where it has none."""
        leaves: dict[str, Callable[..., Any]] = {
            "name": lambda name: np.asarray(values[name], float),
            "fitted": lambda position: np.float64(self.numbers[position]),
            "ratio": lambda p, q: np.float64(p / q),
            "pi": lambda: np.float64(np.pi),
        }
        with np.errstate(all="ignore"):
            return _build(self.tree, leaves, lambda name: getattr(np, _FUNCTIONS[name]))

    def sympy(self, numbers: Sequence[Any] | None = None, name: Callable[..., str] = str) -> Any:
        """The SymPy expression, with other ``numbers`` and with symbols renamed, if wanted."""
        import sympy

        fitted = list(map(sympy.Float, self.numbers)) if numbers is None else numbers
        leaves: dict[str, Callable[..., Any]] = {
            "name": lambda text: sympy.Symbol(name(text)),
            "fitted": fitted.__getitem__,
            "ratio": sympy.Rational,
            "pi": lambda: sympy.pi,
        }

        def function(name: str) -> Any:
            # Without distribution, SymPy's rules for the sign within |a − b| never come to rest.
            return partial(getattr(sympy, name), evaluate=name not in ("Abs", "sign"))

        with sympy.core.parameters.distribute(False):
            return _build(self.tree, leaves, function)


def for_print(expression: Any) -> Any:
    """A SymPy expression as it is typeset: square roots under one sign, and exp(x) for eˣ.

    The letter e is often a column's name, and a fraction in an exponent is hard to read.
    """
    import sympy

    def with_joint_roots(factors: list[Any]) -> Any:
        inside, rest = sympy.S.One, []
        for factor in factors:
            base, power = factor.as_base_exp()
            if base.is_Symbol and abs(2 * power) == 1:
                inside *= base ** (2 * power)
            else:
                rest.append(factor)
        sign = -1 if sympy.numer(inside) == 1 else 1
        return sympy.Mul(*rest, sympy.sqrt(inside**sign) ** sign)

    def typeset(part: Any) -> Any:
        if not part.args:
            return part
        parts = [*map(typeset, part.args)]
        if part.func == sympy.exp:
            return sympy.Function("exp")(*parts)
        if part.is_Function:
            return part.func(*parts, evaluate=False)
        return with_joint_roots(parts) if part.is_Mul else part.func(*parts)

    with sympy.core.parameters.distribute(False):
        return typeset(expression)


def latex_name(name: str) -> str:
    """A name in LaTeX. Plain ones get SymPy's Greek letters and subscripts; others stay text."""
    import sympy

    if re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)?", name):
        written = str(sympy.latex(sympy.Symbol(name)))
        return re.sub(r"^[A-Za-z]{2,}", r"\\mathrm{\g<0>}", written)
    words = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    escaped = re.sub(r"[\\^~#$%&_{}]", lambda m: words.get(m[0], "\\" + m[0]), name)
    return rf"\text{{({escaped})}}"


def _build(
    node: Node, leaves: Mapping[str, Callable[..., Any]], function: Callable[[str], Any]
) -> Any:
    kind, *rest = node
    if kind in leaves:
        return leaves[kind](*rest)
    parts = [_build(part, leaves, function) for part in rest]
    return reduce(_OPERATORS[kind], parts) if kind in _OPERATORS else function(kind)(*parts)


def _names(node: Node) -> set[str]:
    if node[0] == "name":
        return {node[1]}
    return set().union(*(_names(part) for part in node[1:] if isinstance(part, list)))


def _check(node: Node, n_numbers: int, power: float) -> None:
    """Refuse anything but the nodes above, as the tree may come from a file."""
    match node:
        case ["name", str()] | ["pi"]:
            pass
        case ["fitted", int(position)] if 0 <= position < n_numbers:
            pass
        case ["ratio", int(p), int(q)] if abs(p) < 10**9 and 0 < q < 10**9:
            pass
        case ["^", base, ["fitted", _] | ["ratio", _, _] as exponent] if power < _MOST_POWER:
            _check(exponent, n_numbers, power)
            size = abs(exponent[1]) if exponent[0] == "ratio" else 1
            _check(["*", base], n_numbers, power * max(size, 1))
        case ["+" | "*", *parts] if parts and power < _MOST_POWER:
            for part in parts:
                _check(part, n_numbers, power)
        case [str(name), argument] if name in _FUNCTIONS:
            _check(argument, n_numbers, power)
        case _:
            raise ValueError(f"{node!r:.60} is no part of a formula")
