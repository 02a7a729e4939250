"""The neighbours of a formula: one term or factor more, less or other, anywhere in its tree.

A change at any node acts on the prediction, to first order, through the derivative by that node. So
one linear regression on the residuals tries thousands of changes, while all the numbers that stay
are free to follow. This is semantic backpropagation (Pawlak, Wieloch and Krawiec, "Semantic
backpropagation for designing search operators in genetic programming"), linearised.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symlift._core.expression import (
    ONE,
    ZERO,
    Expression,
    Path,
    add,
    call,
    exact,
    fitted,
    multiply,
    power,
)
from symlift._units.formulas.search.grammar import (
    FUNCTION_LENGTHS,
    base_and_power,
    like,
    scaled,
    split,
    terms_of,
    with_unit_term,
)
from symlift._units.formulas.search.parts import Candidates, Library, parts_of
from symlift._units.formulas.search.scoring import Fit
from symlift._units.formulas.search.sparse import best_families
from symlift._units.formulas.search.views import size_of
from symlift._units.formulas.solver.least_squares import linearise
from symlift._units.formulas.solver.tape import Tape

_COMPOSITIONS = 500  # parts that are tried around a piece of the formula
_LONGEST_COMPOSITION = 4.6  # nats: any one function, or a power of a bracket


class _Place(NamedTuple):
    """A sum of the tree, which may have just one term."""

    path: Path
    node: Expression

    def term_paths(self) -> list[Path]:
        many = self.node.head == "+"
        return [(*self.path, i) for i in range(len(self.node.args))] if many else [self.path]


def _places(node: Expression, path: Path = ()) -> Iterator[_Place]:
    place = _Place(path, node)
    yield place
    for at, term in zip(place.term_paths(), terms_of(node), strict=True):
        for where, factor in _factors(term, at):
            base = base_and_power(factor)[0]
            where = (*where, 0) if factor.head == "^" else where
            if base.head == "+":
                yield from _places(base, where)
            elif base.head in FUNCTION_LENGTHS and base.head not in ("Abs", "sign"):
                yield from _places(base.args[0], (*where, 0))


def _factors(term: Expression, path: Path) -> list[tuple[Path, Expression]]:
    """The factors that are more than a number or a simple power of a variable."""
    every = (
        [((*path, i), f) for i, f in enumerate(term.args)] if term.head == "*" else [(path, term)]
    )
    pairs = ((where, f, *base_and_power(f)) for where, f in every)
    return [(where, f) for where, f, base, p in pairs if base.args or p.head == "fitted"]


class Neighbourhood:
    """Changes to a fit on the rows of a library. Each kind offers its ``keep`` best."""

    def __init__(self, found: Fit, library: Library, keep: int) -> None:
        self.found, self.tree, self.library, self.keep = found, found.tree, library, keep
        self._number_paths = [path for path, node in self.tree.walk() if node.head == "fitted"]

    def __iter__(self) -> Iterator[Expression]:
        for place in _places(self.tree):
            effect, unit = self._effect(place), self.library.unit_of(place.node)
            terms = list(zip(place.term_paths(), terms_of(place.node), strict=True))
            for new in self._best(effect, unit):
                yield self.tree.replaced(place.path, add(place.node, new))
            if len(terms) > 1 and not place.path:
                yield from self._grown(place.path, place.node, effect)
            for path, term in terms:
                yield from self._grown(path, term, effect)
                yield from self._exchanged(path, term, effect, unit)
                yield from self._loosened(path, term)
                yield from [self.tree.replaced(path, ZERO)] * (len(terms) > 1)
        if self.tree.head == "+" or _factors(self.tree, ()):
            unit = self.library.unit_of(self.tree)
            pure = scaled(self.tree, power(unit, -1))
            yield from self._best(self.found.weights, unit, (), self._around(pure))

    def _value(self, node: Expression) -> np.ndarray:
        return node.evaluate(self.library.sample.columns) + np.zeros(len(self.found.residuals))

    def _effect(self, place: _Place) -> np.ndarray:
        """The derivative of the weighted prediction by the value of a sum."""
        probed = self.tree.replaced(place.path, add(fitted(0, "probe"), place.node))
        tape = Tape(probed, self.library.sample.columns, len(self.found.residuals))
        position = [leaf.name for leaf in probed.parameters].index("probe")
        return linearise(tape, tape.start)[1][:, position] * self.found.weights

    def _best(
        self,
        effect: np.ndarray,
        times: Expression,
        instead: Path | None = None,
        candidates: Candidates | None = None,
        loose: tuple[Path, ...] = (),
    ) -> list[Expression]:
        """The best terms number · ``times`` · candidate, beside the others or ``instead`` of one.

        The numbers of the term that goes are lost, but for those below the ``loose`` paths.
        """
        candidates = self.library.pure_terms if candidates is None else candidates
        target, given = self.found.residuals, self.found.jacobian
        if instead is not None:
            target = target + effect * self._value(dict(self.tree.walk())[instead])
            stays = [
                not _below(path, instead) or any(_below(path, kept) for kept in loose)
                for path in self._number_paths
            ]
            given = given[:, np.array(stays, bool)]
        best = best_families(candidates, effect * self._value(times), target, given, self.keep)
        return [multiply(fitted(number), times, candidates.build(j)) for j, number in best]

    def _grown(self, path: Path, term: Expression, effect: np.ndarray) -> Iterator[Expression]:
        """The term times a new factor that starts near 1: a bracket, an exponential or a power."""
        found, library, effect = self.found, self.library, effect * self._value(term)
        given = np.column_stack([found.jacobian, effect])
        factors = []
        for j, number in best_families(
            library.pure_terms, effect, found.residuals, given, self.keep
        ):
            new = library.pure_terms.build(j)
            bracket = add(ONE, multiply(fitted(-number), new))
            factors += [call("exp", multiply(fitted(number), new)), power(bracket, -1)]
            factors.append(add(ONE, multiply(fitted(number), new)))
        for j, number in best_families(library.bases, effect, found.residuals, given, self.keep):
            factors.append(power(size_of(library.bases.build(j), library), fitted(number)))
        for factor in factors:
            # The factor may be far from 1 on average, which the term's own number makes up for.
            size = np.median(self._value(factor)) if self._number_paths or path else 1
            yield self.tree.replaced(path, multiply(fitted(1 / size), term, factor))

    def _loosened(self, path: Path, term: Expression) -> Iterator[Expression]:
        """The term with a fitted power of each pure number in it: a variable, or all together."""
        powers = [f for f in split(term)[1] if base_and_power(f)[0].head == "variable"]
        for base in dict.fromkeys([*powers, multiply(*powers)] if powers else []):
            if self.library.unit_of(base) == ONE:
                loose = power(size_of(base, self.library), fitted(0.01))
                yield self.tree.replaced(path, multiply(term, loose))

    def _exchanged(
        self, path: Path, term: Expression, effect: np.ndarray, unit: Expression
    ) -> Iterator[Expression]:
        """The term with a new factor beside or for one of its own, or another term altogether."""
        factors, own = _factors(term, path), multiply(*split(term)[1])
        wheres = tuple(where for where, _ in factors)
        new = self._best(effect, own, path, loose=wheres)
        if own != unit and not factors:
            new += self._best(effect, unit, path)
        for where, factor in factors:
            base, exponent = base_and_power(factor)
            rest = multiply(*split(term.replaced(where[len(path) :], ONE))[1])
            rest = multiply(rest, self.library.unit_of(factor))
            others = tuple(other for other in wheres if other != where)
            new += self._best(effect, rest, path, loose=others)
            if any(like(factor).values()) or base.head in ("Abs", "sign"):
                continue
            new.append(
                multiply(fitted(split(term)[0].value * np.median(self._value(factor))), rest)
            )
            if exponent.head == "exact" and (self._value(base) > 0).all():
                yield self.tree.replaced(where, power(base, fitted(exponent.value)))
            # A new function may go around the factor, or take the place of its own or of its power.
            inner = base.args[0] if base.head in FUNCTION_LENGTHS else base
            for piece in dict.fromkeys([factor, inner]):
                new += self._best(effect, rest, path, self._around(piece), others)
        yield from (self.tree.replaced(path, one) for one in new)

    def _around(self, piece: Expression) -> Candidates:
        """Parts that have a piece of the formula for their group."""
        values = self._value(piece)[None]
        group = Candidates.single(values, np.zeros(1), np.zeros(1), lambda _: piece)
        if not np.ptp(values) > 0:
            return group
        sized = np.array([self.library.sample.is_sized(piece)])
        return parts_of(group, sized, _COMPOSITIONS, _LONGEST_COMPOSITION)


def _below(path: Path, top: Path) -> bool:
    return path[: len(top)] == top


def factored(tree: Expression, position: int) -> Expression:
    """A sum as the number of one of its terms times a bracket."""
    size = split(tree.args[position])[0].value
    if not size or any(split(term)[0].head == "exact" for term in tree.args):
        return tree
    return multiply(fitted(size), with_unit_term(tree, position, size))


def rewritten(found: Fit) -> Iterator[Expression]:
    """The same formula in other ways, of which one may be shorter or have simpler numbers."""
    tree = found.tree
    for place in _places(tree):
        if not place.path and tree.head == "+":
            yield from (factored(tree, i) for i in range(len(tree.args)))
        for path, term in zip(place.term_paths(), terms_of(place.node), strict=True):
            for where, factor in _factors(term, path):
                base, exponent = base_and_power(factor)
                if base.head == "*" and exponent.head == "fitted":
                    for step in (-1, -0.5, 0.5, 1):
                        moved = power(base, fitted(exponent.value + step)), power(base, -step)
                        yield tree.replaced(where, multiply(*moved))
                if base.head != "+":
                    continue
                if exponent == ONE:
                    yield tree.replaced(path, scaled(base, term.replaced(where[len(path) :], ONE)))
                for i, inner in enumerate(base.args):
                    size = split(inner)[0].value
                    size = size if exponent == exact(round(exponent.value)) else abs(size)
                    if abs(size) not in (0, 1):
                        outside = fitted(np.float64(size) ** exponent.value)
                        bracket = power(with_unit_term(base, i, size), exponent)
                        yield tree.replaced(where, multiply(outside, bracket))
