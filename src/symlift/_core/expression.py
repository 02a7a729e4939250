"""The tree of a formula, which serves fitting, printing and saving. It is data, and never code."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import erf

Path = tuple[int, ...]

# Each function under SymPy's name, and its derivative from its argument u and its value f.
FUNCTIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "exp": (np.exp, lambda u, f: f),
    "log": (np.log, lambda u, f: 1 / u),
    "sin": (np.sin, lambda u, f: np.cos(u)),
    "cos": (np.cos, lambda u, f: -np.sin(u)),
    "tan": (np.tan, lambda u, f: 1 + f * f),
    "sinh": (np.sinh, lambda u, f: np.cosh(u)),
    "cosh": (np.cosh, lambda u, f: np.sinh(u)),
    "tanh": (np.tanh, lambda u, f: 1 - f * f),
    "asin": (np.arcsin, lambda u, f: (1 - u * u) ** -0.5),
    "acos": (np.arccos, lambda u, f: -((1 - u * u) ** -0.5)),
    "atan": (np.arctan, lambda u, f: 1 / (1 + u * u)),
    "erf": (erf, lambda u, f: 2 / math.sqrt(math.pi) * np.exp(-u * u)),
    "Abs": (np.abs, lambda u, f: np.sign(u)),
    "sign": (np.sign, lambda u, f: 0 * u),
}
OPERATORS: dict[str, Callable[..., Any]] = {"+": operator.add, "*": operator.mul, "^": operator.pow}
_MOST_POWER = 10_000  # of nested exact powers together, which SymPy would multiply out


class Expression(NamedTuple):
    """A node of a formula, with all that lies below it.

    Attributes
    ----------
    head : str
        ``"+"``, ``"*"``, ``"^"`` or a function's name. A leaf is a ``"variable"``, an ``"exact"``
        number or a ``"fitted"`` one.
    args : tuple of Expression
    value : float
        That of a number.
    name : str
        That of a variable, how an exact number was written, or the name of a fitted number. Fitted
        numbers that share a name are one parameter.

    Examples
    --------
    >>> from symlift import Expression
    >>> decay = Expression("exp", (Expression("variable", name="t"),))
    >>> decay.sympy(), float(decay.evaluate({"t": 0.0}))
    (exp(t), 1.0)
    """

    head: str
    args: tuple["Expression", ...] = ()
    value: float = 0.0
    name: str = ""

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, "Expression"]]:
        """Every node with the way to it, parents first and from left to right."""
        yield path, self
        for i, arg in enumerate(self.args):
            yield from arg.walk((*path, i))

    def leaves(self, head: str) -> list["Expression"]:
        """The leaves of one kind, from left to right."""
        if not self.args:
            return [self] if self.head == head else []
        return [leaf for arg in self.args for leaf in arg.leaves(head)]

    def replaced(self, path: Path, new: "Expression") -> "Expression":
        """The tree with ``new`` at the end of ``path``."""
        if not path:
            return new
        i, args = path[0], self.args
        return Expression(self.head, (*args[:i], args[i].replaced(path[1:], new), *args[i + 1 :]))

    def mapped(self, head: str, change: Callable[["Expression"], "Expression"]) -> "Expression":
        """The tree with each leaf of one kind changed, from left to right."""
        if not self.args:
            return change(self) if self.head == head else self
        return Expression(self.head, tuple([arg.mapped(head, change) for arg in self.args]))

    def with_numbers(self, numbers: Iterable[float]) -> "Expression":
        """The tree with other values for its ``parameters``."""
        supply, named = iter(numbers), dict[str, float]()

        def refilled(leaf: Expression) -> Expression:
            if not leaf.name or leaf.name not in named:
                named[leaf.name] = float(next(supply))
            return Expression("fitted", (), named[leaf.name], leaf.name)

        return self.mapped("fitted", refilled)

    @property
    def parameters(self) -> list["Expression"]:
        """The fitted numbers, each where it first appears."""
        return list({leaf.name or i: leaf for i, leaf in enumerate(self.leaves("fitted"))}.values())

    @property
    def variables(self) -> list[str]:
        """The names of the variables, each where it first appears."""
        return list(dict.fromkeys(leaf.name for leaf in self.leaves("variable")))

    def evaluate(self, values: Mapping[str, Any]) -> np.ndarray:
        """The value for these values of the variables; NaN where it has none."""

        def of(node: Expression) -> Any:
            if node.head == "variable":
                return np.asarray(values[node.name], float)
            return apply(node.head, [*map(of, node.args)]) if node.args else np.float64(node.value)

        with np.errstate(all="ignore"):
            return np.asarray(of(self))

    def sympy(self) -> Any:
        """The SymPy expression."""
        import sympy

        def of(node: Expression) -> Any:
            parts = [*map(of, node.args)]
            if node.head in OPERATORS:
                return reduce(OPERATORS[node.head], parts)
            if parts:
                # Without distribution, SymPy's rules for the sign within |a − b| never end.
                return getattr(sympy, node.head)(*parts, evaluate=node.head not in ("Abs", "sign"))
            if node.head == "variable":
                return sympy.Symbol(node.name)
            if node == PI:
                return sympy.pi
            ratio = as_fraction(node)
            return sympy.Float(node.value) if ratio is None else sympy.Rational(ratio)

        with sympy.core.parameters.distribute(False):
            return of(self)

    def check(self, power: float = 1) -> None:
        """Refuse anything but plain arithmetic, as the tree may come from a file or from text."""
        if self.head in ("+", "*"):
            sound = bool(self.args)
        elif self.head in ("variable", "exact", "fitted"):
            sound = not self.args and math.isfinite(self.value) and isinstance(self.name, str)
        else:
            sound = len(self.args) == (2 if self.head == "^" else 1)
            sound &= self.head == "^" or self.head in FUNCTIONS
        for arg in self.args[self.head == "^" :]:
            arg.check(power)
        if sound and self.head == "^":
            if not (self.args[1].variables or self.args[1].parameters):
                power *= max(float(np.abs(self.args[1].evaluate({}))), 1)
            if sound := power < _MOST_POWER:
                self.args[0].check(power)
        if not sound:
            raise ValueError(f"{self!r:.60} is no part of a formula")

    def _to_plain(self) -> list[Any]:
        if self.args:
            return [self.head, *(arg._to_plain() for arg in self.args)]
        return [self.head, self.value, self.name]

    @classmethod
    def _from_plain(cls, plain: list[Any]) -> "Expression":
        def read(head: str, *rest: Any) -> Expression:
            if head in ("variable", "exact", "fitted"):
                return Expression(head, (), float(rest[0]), rest[1])
            return Expression(head, tuple(read(*arg) for arg in rest))

        tree = read(*plain)
        tree.check()
        return tree


def apply(head: str, parts: list[Any]) -> Any:
    """An operator or a function of NumPy values."""
    return reduce(OPERATORS[head], parts) if head in OPERATORS else FUNCTIONS[head][0](parts[0])


def variable(name: str) -> Expression:
    return Expression("variable", name=name)


def exact(value: float | Fraction) -> Expression:
    return Expression("exact", (), float(value))


def fitted(value: float, name: str = "") -> Expression:
    return Expression("fitted", (), float(value), name)


def add(*terms: Expression) -> Expression:
    return Expression("+", terms) if len(terms) > 1 else terms[0] if terms else exact(0)


def multiply(*factors: Expression) -> Expression:
    return Expression("*", factors) if len(factors) > 1 else factors[0] if factors else exact(1)


def power(base: Expression, exponent: Expression | float) -> Expression:
    exponent = exponent if isinstance(exponent, Expression) else exact(exponent)
    return base if exponent == ONE else Expression("^", (base, exponent))


def call(function: str, argument: Expression) -> Expression:
    return Expression(function, (argument,))


def as_fraction(node: Expression) -> Fraction | None:
    """The simple fraction that an exact number is, if any."""
    if node.head != "exact" or abs(node.value) >= 1e9:
        return None
    ratio = Fraction(node.value).limit_denominator(64)
    return ratio if math.isclose(ratio, node.value, rel_tol=1e-11) else None


ZERO, ONE, MINUS_ONE = exact(0), exact(1), exact(-1)
PI = Expression("exact", (), math.pi, "pi")
