"""The units of a formula's parameters, which follow from those of its variables and its target.

The dimension of every node is a linear form in the dimensions of the parameters and the variables.
Each sum, function and the target add an equation, and elimination solves them as they come. This is
the inference of Kennedy, "Dimension types".
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symlift._core.errors import InputError
from symlift._core.expression import MINUS_ONE, Expression, fitted, multiply, power, variable
from symlift._dimensions.dimension import Dimension, Unit, format_product
from symlift._dimensions.parsing import parse_unit
from symlift._units.formulas.printing import TEXT

_NAMED = ("J", "N", "Pa", "W", "V", "ohm", "coulomb", "farad", "J/K", "J/mol", "J*s", "N/m")
_GENERIC = 2**0.37  # stands for an exponent that is fitted: no simple fraction is near it


class _Equation(NamedTuple):
    """Two nodes that must have one dimension. The second is None for a pure number."""

    left: np.ndarray
    right: np.ndarray
    nodes: tuple[Expression, Expression | None]
    parent: Expression | None  # None for the whole formula against the target


class _Elimination:
    """Equations over the parameters, whose right sides are in terms of some ``basis``."""

    def __init__(self, n_parameters: int, basis: np.ndarray) -> None:
        self.n, self.basis, self.rows = n_parameters, basis, dict[int, np.ndarray]()

    def reduced(self, form: np.ndarray) -> np.ndarray:
        row = np.concatenate([form[: self.n], form[self.n :] @ self.basis])
        for pivot, known in self.rows.items():
            row = row - row[pivot] * known
        return np.where(np.abs(row) > 1e-9, row, 0)

    def add(self, equation: _Equation) -> bool:
        """Whether the equation agrees with the earlier ones. If not, it is left out."""
        row = self.reduced(equation.left - equation.right)
        if not row[: self.n].any():
            return not row.any()
        pivot = int(np.flatnonzero(row)[0])
        self.rows[pivot] = row / row[pivot]
        return True

    def value(self, form: np.ndarray) -> np.ndarray:
        """Parameters that no equation fixes are pure numbers."""
        return self.reduced(form)[self.n :]

    def solution(self) -> np.ndarray:
        forms = np.eye(self.n, self.n + len(self.basis))
        return np.reshape([*map(self.value, forms)], (self.n, self.basis.shape[1]))


class Inference:
    """The equations of one tree. ``units`` has every variable's unit, and last the target's."""

    def __init__(self, tree: Expression, units: Mapping[str, Unit]) -> None:
        self.tree, self.units = tree, units
        self.parameters = [leaf.name for leaf in tree.parameters]
        names = [*self.parameters, *units]
        self._forms = dict(zip(names, np.eye(len(names)), strict=True))
        self._zero = np.zeros(len(names))
        self._basis = np.array([unit.dimension.exponents for unit in units.values()], float)
        self._equations: list[_Equation] = []
        self._bases: list[_Equation] = []  # of fitted powers, which had best be pure numbers
        whole = self._form(tree)
        self._equations.append(_Equation(whole, self._forms[names[-1]], (tree, None), None))

    def _form(self, node: Expression) -> np.ndarray:
        if not node.args:
            return self._zero if node.head == "exact" else self._forms[node.name]
        forms = [*map(self._form, node.args)]
        if node.head == "*":
            return np.sum(forms, axis=0)
        if node.head == "+":
            for form, term in zip(forms[1:], node.args[1:], strict=True):
                self._equations.append(_Equation(forms[0], form, (node.args[0], term), node))
            return forms[0]
        if node.head in ("Abs", "sign"):
            return forms[0] * (node.head == "Abs")
        self._equations.append(_Equation(forms[-1], self._zero, (node.args[-1], None), node))
        if node.head != "^":
            return self._zero
        base, exponent = node.args
        if exponent.head != "exact":
            self._bases.append(_Equation(forms[0], self._zero, (base, None), node))
            exponent = exponent.mapped("variable", lambda _: fitted(_GENERIC))
            exponent = exponent.mapped("fitted", lambda leaf: fitted(self._generic(leaf.name)))
        return forms[0] * np.nan_to_num(exponent.evaluate({}), nan=_GENERIC)

    def _generic(self, name: str) -> float:
        return _GENERIC ** (1 + (self.parameters.index(name) + 1) ** 0.5 if name else 1)

    def _solved(self, equations: list[_Equation]) -> tuple[_Elimination, list[_Equation]]:
        system = _Elimination(len(self.parameters), self._basis)
        return system, [equation for equation in equations if not system.add(equation)]

    def dimensions(self, *, pure_bases: bool = False) -> list[Dimension] | None:
        """Those of the parameters, or None if one would depend on a fitted exponent.

        With ``pure_bases``, the base of a fitted power must be a pure number.
        """
        system, broken = self._solved([*self._bases, *self._equations])
        if broken and self._bases and not pure_bases:  # as in xⁿ/(Kⁿ + xⁿ)
            system, broken = self._solved(self._equations)
            if broken or not all(map(_is_rational, system.solution().flat)):
                return None
        if broken:
            raise InputError(self._complaint(system, broken[0]))
        return [*map(_dimension, system.solution())]

    def with_pure_bases(self) -> tuple[Expression, dict[str, Unit]]:
        """The tree with the bases of fitted powers over their units, which are new variables."""
        wanted: dict[Expression, Unit] = {}
        # What the rest of the formula says about a base's parameters comes first.
        local = [
            e for e in self._equations if any(e.parent in _nodes(b.nodes[0]) for b in self._bases)
        ]
        system = self._solved(local)[0]
        for equation in self._bases:
            if not system.add(equation):
                dimension = _dimension(system.value(equation.left))
                own = [self.units[name] for name in equation.nodes[0].variables]
                wanted[equation.nodes[0]] = self._named(dimension, own)
        added = {f"1 {unit}": unit for unit in wanted.values()}
        return _over_units(self.tree, wanted), added

    def in_variables(self) -> np.ndarray:
        """For each parameter, the powers of the variables and the target that it scales with.

        Each variable counts as a dimension of its own here, as far as the formula allows.
        """
        system = _Elimination(len(self.parameters), np.eye(len(self.units)))
        for equation in [*self._equations, *self._bases]:
            system.add(equation)
        return system.solution()

    def parameter_units(self, dimensions: list[Dimension], measured: set[str]) -> list[Unit]:
        """A unit of each dimension, made of those of the ``measured`` variables if possible."""
        levels, found = self._levels(), []
        for name, dimension, powers in zip(
            self.parameters, dimensions, self.in_variables(), strict=True
        ):
            used = {v: p for v, p in zip(self.units, powers, strict=True) if p}
            unit = _product([(self.units[v], p) for v, p in used.items()])
            suits = used.keys() <= measured and len(used) <= 2 and all(map(_is_rational, powers))
            if dimension.is_dimensionless:  # such as a shift in degrees, but no ratio of units
                suits &= list(used.values()) == [1]
            if name in levels:
                found.append(levels[name])
            elif suits and unit.dimension == dimension:
                found.append(unit)
            else:
                found.append(
                    self._named(dimension, [self.units[v] for v in self.units if v in measured])
                )
        return found

    def _levels(self) -> dict[str, Unit]:
        """The names that stand for temperatures on a scale with an offset, and not differences.

        Such a target's one bare term is one, and so is a parameter in a difference with another.
        """
        levels = {name: unit for name, unit in self.units.items() if unit.offset}
        bare, target = _bare_terms(self.tree), list(self.units.values())[-1]
        if target.offset and list(bare.values()) == [1]:
            levels = dict.fromkeys(bare, target) | levels
        for node in _nodes(self.tree)[1:]:
            bare = _bare_terms(node)
            known = [levels[name] for name in bare if name in levels]
            if sorted(bare.values()) == [-1, 1] and known:
                levels = {name: known[0] for name in bare if name in self.parameters} | levels
        return levels

    def _named(self, dimension: Dimension, preferred: list[Unit]) -> Unit:
        if not dimension.is_dimensionless:
            for unit in [*preferred, *map(parse_unit, _NAMED)]:
                if unit.dimension == dimension:
                    return _as_difference(unit)
        return Unit(dimension)

    def _complaint(self, system: _Elimination, equation: _Equation) -> str:
        sides = (_dimension(system.value(form)) for form in (equation.left, equation.right))
        left, right = (
            "a pure number" if d.is_dimensionless else f"in {self._named(d, [])}" for d in sides
        )
        first, second = (node and TEXT.write(node) for node in equation.nodes)
        if equation.parent is None:
            problem = f"`{first}` is {left}, but {list(self.units)[-1]!r} is {right}"
        elif second:
            problem = f"`{first}` is {left}, and cannot be added to `{second}`, which is {right}"
        else:
            problem = (
                f"`{TEXT.write(equation.parent)}` needs a pure number, but `{first}` is {left}"
            )
        return (
            f"No units can satisfy the formula: {problem}. Multiply or divide that term by a "
            "parameter, or by a constant such as 't0=1 s'."
        )


def with_units(
    tree: Expression, units: Mapping[str, Unit], measured: set[str]
) -> tuple[Expression, dict[str, Unit]]:
    """A tree whose fitted numbers have names, and their units. ``units`` ends with the target's.

    A variable that has a unit enters a fitted power as a multiple of that unit: a·(x / 1 m)ⁿ.
    """
    inference, added = Inference(tree, units), dict[str, Unit]()
    if (dimensions := inference.dimensions()) is None:
        tree, added = inference.with_pure_bases()
        inference = Inference(tree, {**added, **units})
        dimensions = inference.dimensions(pure_bases=True)
    assert dimensions is not None
    found = inference.parameter_units(dimensions, measured)
    sizes = {name: Expression("exact", (), unit.scale, name) for name, unit in added.items()}
    tree = tree.mapped("variable", lambda leaf: sizes.get(leaf.name, leaf))
    return tree, dict(zip(inference.parameters, found, strict=True))


def _over_units(node: Expression, wanted: Mapping[Expression, Unit]) -> Expression:
    """The first parameter of the same product makes up for the size of the unit."""
    if node.head == "^" and node.args[0] in wanted and node.args[1].head != "exact":
        base, exponent = node.args
        return power(multiply(base, power(variable(f"1 {wanted[base]}"), -1)), exponent)
    args = [_over_units(arg, wanted) for arg in node.args]
    numbers = [i for i, arg in enumerate(args) if node.head == "*" and arg.head == "fitted"]
    for base, exponent in (arg.args for arg in node.args if numbers and arg.head == "^"):
        if base in wanted and exponent.head == "fitted":
            number = args[numbers[0]]
            size = np.float64(wanted[base].scale) ** exponent.value
            args[numbers[0]] = fitted(number.value * size, number.name)
    return node._replace(args=tuple(args))


def _nodes(tree: Expression) -> list[Expression]:
    return [node for _, node in tree.walk()]


def _bare_terms(node: Expression) -> dict[str, int]:
    """The sign of each variable or parameter that is a whole term of this sum."""
    signs = {}
    for term in node.args if node.head == "+" else [node]:
        negated = term.head == "*" and term.args[:-1] == (MINUS_ONE,)
        if (leaf := term.args[1] if negated else term).head in ("variable", "fitted"):
            signs[leaf.name] = -1 if negated else 1
    return signs


def _is_rational(number: float) -> bool:
    return abs(float(Fraction(number).limit_denominator(1000)) - number) < 1e-9


def _dimension(exponents: np.ndarray) -> Dimension:
    return Dimension(tuple(Fraction(e).limit_denominator(1000) for e in exponents))


def _as_difference(unit: Unit) -> Unit:
    if not unit.offset:
        return replace(unit, notes=())
    return Unit(unit.dimension, unit.scale, 0.0, "K" if unit.scale == 1 else "delta_degF")


def _product(factors: list[tuple[Unit, float]]) -> Unit:
    dimension, scale, texts = Dimension(), 1.0, Counter[str]()
    for unit, p in reversed(factors):  # so that the target's unit leads
        exponent = Fraction(p).limit_denominator(1000)
        dimension, scale = dimension * unit.dimension**exponent, scale * unit.scale**p
        if not unit.dimension.is_dimensionless or unit.scale != 1:
            texts[str(_as_difference(unit))] += exponent  # type: ignore[assignment]
    powers = sorted(((text, p) for text, p in texts.items() if p), key=lambda pair: pair[1] < 0)
    if [p for _, p in powers] == [1]:
        return Unit(dimension, scale, 0.0, powers[0][0])
    atoms = ((text if re.fullmatch(r"[^\W\d]+|%", text) else f"({text})", p) for text, p in powers)
    return Unit(dimension, scale, 0.0, format_product(atoms))
