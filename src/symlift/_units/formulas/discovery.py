"""From a table to its best few formulas, each fitted to all rows and judged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from symlift._core.expression import (
    MINUS_ONE,
    Expression,
    add,
    exact,
    fitted,
    multiply,
    variable,
)
from symlift._dimensions import rational
from symlift._dimensions.dimension import DIMENSIONLESS, Dimension, Monomial
from symlift._units.constants.naming import HiddenConstant
from symlift._units.design.accuracy import Accuracy
from symlift._units.design.scaling import snap, typical
from symlift._units.formulas import doubts
from symlift._units.formulas.dimensions import with_units
from symlift._units.formulas.doubts import MOST_POINTS, Judge, Surroundings
from symlift._units.formulas.estimation import Solution
from symlift._units.formulas.formula import Formula
from symlift._units.formulas.measurements import Measurements
from symlift._units.formulas.presentation import presented
from symlift._units.formulas.search.differences import translations
from symlift._units.formulas.search.driver import FormulaSearch
from symlift._units.formulas.search.grammar import simplified
from symlift._units.formulas.search.scoring import Fit, SearchRows, noise_shapes

_MOST_LISTED = 5
MOST_ROWS = 20_000  # of the last fit; more would hardly narrow its errors
_MOST_FREE_EXPONENTS = 4  # of a power law that is listed unrounded
_READMITTED = 4.0  # standard deviations within which a formula takes an outlier back
# Both were set so that 99 sure formulas in 100 are right, on the laws that calibrated the prior.
_TIE = 7.0  # nats within which another formula is a rival
_SHORT = 6.0  # nats of a tree; a longer one must beat a smooth curve by the excess


@dataclass(frozen=True)
class Reference:
    """What a flexible model made of the rows, which bounds the noise."""

    accuracy: Accuracy
    outliers: np.ndarray  # a mask
    description_length: Callable[[np.ndarray, np.ndarray | None], float]  # of a table, with bars


class _Variables:
    """What the search works on: columns, constants, and differences of columns.

    Where hidden constants free the problem from units, it has none: each column is taken over its
    typical size, and any fitted number may have a unit of its own.
    """

    def __init__(self, points: Measurements, hidden: Sequence[HiddenConstant]) -> None:
        self.points, self.hidden = points, {constant.name: constant.value for constant in hidden}
        dimensions = {name: unit.dimension for name, unit in points.all_units.items()}
        self.target = dimensions.pop(points.target_name)
        own = [dimensions[name] for name in points.names]
        found = [constant.dimension for constant in hidden]
        frees_all = rational.rank([*found, *own, self.target]) == rational.rank(found)
        self.unit_free = (
            bool(hidden) and len(hidden) == len(points.constants) and (frees_all or len(own) == 1)
        )
        # By their spread, so that neither the order of the columns nor their names matter.
        names = sorted(
            points.names,
            key=lambda n: round(np.std(points.columns[n]) / typical(points.columns[n]), 7),
        )
        names += [] if self.unit_free else list(points.constants)
        self.trees = {name: variable(name) for name in names}
        self.dimensions = {name: dimensions[name] for name in names}
        table = np.column_stack([points.columns[name] for name in names])[:400]
        pairs = translations(table, points.target[:400], list(self.dimensions.values()))
        for i, j, sign in pairs:
            name = f"{names[i]} {'+-'[sign < 0]} {names[j]}\n"  # no column's name
            self.trees[name] = add(variable(names[i]), multiply(exact(sign), variable(names[j])))
            self.dimensions[name] = dimensions[names[i]]
        joined = {names[j] for pair in pairs for j in pair[:2]}
        self.sets = [[name for name in self.trees if name not in joined]] * bool(pairs) + [names]

    def search(self, most_error: float) -> FormulaSearch:
        points, columns, self.sizes = self.points, {}, dict[str, float]()
        for name, tree in self.trees.items():
            if (tree.evaluate(points.columns) <= 0).all():
                self.trees[name] = tree = simplified(
                    add(
                        *(
                            multiply(MINUS_ONE, t)
                            for t in (tree.args if tree.head == "+" else [tree])
                        )
                    )
                )
            values = tree.evaluate(points.columns)
            if self.unit_free and not self.dimensions[name].is_dimensionless:
                self.sizes[name] = typical(values)
            columns[name] = values / self.sizes.get(name, 1)
        sized_target = self.unit_free and not self.target.is_dimensionless
        arbitrary = frozenset(self.sizes if self.unit_free else self.hidden)
        sample = SearchRows(columns, points.target, points.sigma, arbitrary, sized_target)

        def seen(dimension: Dimension) -> Dimension:
            return DIMENSIONLESS if self.unit_free else dimension

        # Names in the order of the search, since trees in normal form are sorted by them.
        sets = [{name: seen(self.dimensions[name]) for name in names} for names in self.sets]
        return FormulaSearch(sample, sets, seen(self.target), most_error)

    def in_columns(self, tree: Expression) -> Expression:
        """A tree of the search in SI. A hidden constant in just one place joins a fitted number."""
        uses = [leaf.name for leaf in tree.leaves("variable")]

        def absorbed(leaf: Expression) -> Expression:
            if leaf.name in self.sizes:
                return multiply(fitted(1 / self.sizes[leaf.name]), leaf)
            lone = leaf.name in self.hidden and uses.count(leaf.name) == 1
            return fitted(self.hidden[leaf.name]) if lone else leaf

        tree = simplified(tree.mapped("variable", absorbed))
        units = self.points.units
        sized = [
            name
            for name, d in self.dimensions.items()
            if name in self.sizes or (self.hidden and name in units and not d.is_dimensionless)
        ]
        tree = presented(tree, sized, self.points.all_units)
        return tree.mapped("variable", lambda leaf: self.trees[leaf.name])


class _Finalist:
    """A fit of the search, and what it becomes on all rows."""

    def __init__(
        self, found: Fit, variables: _Variables, rows: Measurements, usual: np.ndarray
    ) -> None:
        self.found, self.variables, self.rows, self.usual = found, variables, rows, usual
        self.tree = variables.in_columns(found.tree)

    def _weights(self, predicted: np.ndarray) -> np.ndarray:
        """By the prediction, since the measured target would favour rows that came out low."""
        rows = self.rows
        if rows.sigma is not None:
            return 1 / rows.sigma
        if self.variables.points.sigma is not None and rows.replicate_sigma is not None:
            return 1 / rows.replicate_sigma
        return 1 / noise_shapes(predicted, self.found.sample.target)[self.found.noise_model]

    @cached_property
    def kept(self) -> np.ndarray:
        """The usual rows, and the flexible model's outliers that this formula predicts."""
        predicted = self.tree.evaluate(self.rows.columns) + np.zeros(len(self.rows))
        errors = np.abs(self.rows.target - predicted) * self._weights(predicted)
        limit = _READMITTED * np.sqrt(np.mean(errors[self.usual] ** 2)) + 1e-6 * (
            self.rows.sigma is None
        )
        return self.usual | (errors <= limit)

    @cached_property
    def solved(self) -> tuple[Solution, Formula] | None:
        rows = self.rows.take(np.flatnonzero(self.kept))
        tree, units = with_units(self.tree, rows.all_units, set(rows.units))
        weights = self._weights(tree.evaluate(self.rows.columns) + np.zeros(len(self.rows)))[
            self.kept
        ]
        if not np.isfinite(weights).all():
            return None
        solution = Solution.of(tree, rows, weights)
        if not (solution.finite and solution.predicted.any()):
            return None
        splits = [rows.point] * (rows.sigma is None) + (
            [] if rows.source is None else [rows.source]
        )
        return solution, replace(solution.formula(units, splits), length=self.found.length)


def find_formulas(
    rows: Measurements,
    hidden: Sequence[HiddenConstant],
    reference: Reference,
    verbose: bool = False,
) -> list[Formula]:
    """The best few formulas for distinct ``rows``, whose design points are in random order.

    The chosen one comes first. The others are its rivals, the same with fitted exponents if it is a
    power law, and those that are more accurate than any shorter one.
    """
    usual = ~reference.outliers
    points = rows.take(np.flatnonzero(usual)).averaged
    points = points.take(np.arange(len(points))[:MOST_POINTS])
    with np.errstate(all="ignore"):
        variables = _Variables(points, hidden)
        search = variables.search(doubts.most_error(reference.accuracy, len(points)))
        ranked = search.run(verbose)
        return (
            _Choice(variables, search, rows, usual, reference).formulas(ranked, hidden)
            if ranked
            else []
        )


class _Choice:
    def __init__(
        self,
        variables: _Variables,
        search: FormulaSearch,
        rows: Measurements,
        usual: np.ndarray,
        reference: Reference,
    ) -> None:
        self.variables, self.search, self.reference = variables, search, reference
        self.rows, self.usual, self.points = rows, usual, variables.points
        self.library = library = search.libraries[-1]
        scale = library.monomial(library.scale).evaluate(search.sample.columns)
        self.judge = Judge(self.points, search.patterns, scale, reference.accuracy)
        self.around = Surroundings(self.points)

    def finalist(self, found: Fit) -> _Finalist:
        return _Finalist(found, self.variables, self.rows, self.usual)

    def formulas(self, ranked: list[Fit], hidden: Sequence[HiddenConstant]) -> list[Formula]:
        # Where no formula gets down to the noise, all are approximations, and brevity counts more.
        if tempered := self.judge.systematic(ranked[0]):
            ranked = sorted(ranked, key=lambda found: round(found.tempered, 6))
        best = next((f for f in map(self.finalist, ranked[:10]) if f.solved), None)
        if best is None or best.solved is None:
            return []
        self.around.against(best.solved[0])
        rivals = [] if tempered or best.found.exact else self.rivals(best, ranked)
        leaders = [best, *rivals, *self.with_free_exponents(best)]
        listed = [*leaders, *map(self.finalist, _front([f.found for f in leaders], ranked))]
        formulas = []
        for finalist in listed:
            if finalist.solved:
                found, formula = finalist.found, finalist.solved[1]
                formula = replace(
                    formula, fits=self.judge.fits(found), systematic=self.judge.systematic(found)
                )
                if finalist in rivals:
                    decisive = self.around.decisive(formula.evaluate(self.around.values))
                    formula = replace(formula, tied=True, decisive=decisive)
                formulas.append(formula)
        reasons = self.doubts(best, formulas)
        constants = {leaf.name for leaf in best.found.tree.leaves("variable")}
        if any(not constant.decided and constant.name in constants for constant in hidden):
            reasons.append("it holds a hidden constant that the data cannot decide.")
        return [replace(formulas[0], doubts=tuple(reasons)), *formulas[1:]]

    def rivals(self, best: _Finalist, ranked: list[Fit]) -> list[_Finalist]:
        """Up to two formulas that score nearly as well, and differ from it and from each other."""
        found: list[_Finalist] = []
        seen = [self.around.expected]
        for other in ranked:
            if other.score > best.found.score + _TIE or len(found) == 2:
                break
            finalist = self.finalist(other)
            predicted = finalist.tree.evaluate(self.around.columns)
            new = all(self.around.differs(predicted, earlier) for earlier in seen)
            if new and finalist.solved:
                found.append(finalist)
                seen.append(predicted)
        return found

    def with_free_exponents(self, best: _Finalist) -> list[_Finalist]:
        """A rounded power law unrounded, whose standard errors show how firm the exponents are."""
        found = best.found
        if found.exact or not doubts.is_power_law(found) or not (free := self.search.power_law()):
            return []
        worth = max(found.n_numbers, 1) < free.n_numbers <= 1 + _MOST_FREE_EXPONENTS
        return [self.finalist(free)] * worth

    def doubts(self, best: _Finalist, formulas: list[Formula]) -> list[str]:
        assert best.solved
        (first, *others), found, points = formulas, best.found, self.points
        reasons = []
        if first.systematic:
            reasons.append(doubts.PATTERN)
        elif rivals := [other for other in others if other.tied]:
            reasons.append(doubts.rival_doubt(first, rivals[0], points.units))
        elif first.fits and not found.exact and not doubts.is_power_law(found):
            # Among so many long formulas, one follows any smooth curve to within the noise, and the
            # search need not meet its rivals. Only a law is far briefer than the curve.
            margin = doubts.imitation_margin(
                found, lambda: self.reference.description_length(points.table, points.sigma)
            )
            reasons += [doubts.IMITATION] * bool(margin < found.tree_length - _SHORT)
        if not found.exact:
            reasons += [doubts.LOOSE] * (not reasons and self.around.is_loose(first))
            reasons += doubts.scatter_doubts(best.solved[0])
        reasons += doubts.design_doubts(found, self.groups())
        return reasons + [doubts.REGIME] * self.misses_a_regime(best)

    def groups(self) -> list[tuple[Monomial, np.ndarray]]:
        """The shortest groups that hold a column, with their values."""
        library, found = self.library, []
        measured = np.isin(library.names, self.points.names)
        for row in library.steps[library.steps[:, measured].any(axis=1)]:
            row = row * np.sign(row[np.flatnonzero(row)[0]])
            values = library.monomial(row).evaluate(self.search.sample.columns)
            if np.isfinite(values).all():
                powers = [Fraction(p).limit_denominator(12) for p in row]
                found.append((Monomial.of(library.names, powers), values))
        return found

    def misses_a_regime(self, best: _Finalist) -> bool:
        """Whether the design points that the formula misses too lie together in any quantity."""
        first = np.unique(self.rows.point, return_index=True)[1]
        missed = self.rows.total(1.0 * best.kept) == 0
        order = first[np.argsort(~missed, kind="stable")]
        columns = {name: values[order] for name, values in self.rows.columns.items()}
        groups = [self.library.monomial(row, absolute=True) for row in self.library.basis]
        views = [
            *columns.values(),
            *(tree.evaluate(columns) for tree in [best.tree, *groups] if tree.variables),
        ]
        return doubts.lie_together(snap(np.column_stack(views)), int(missed.sum()))


def _front(leaders: list[Fit], ranked: list[Fit]) -> list[Fit]:
    """Those that beat every shorter formula by a tenth, as many as the list has room for."""
    front: list[Fit] = []
    least = 0.4  # a larger error is no approximation
    for found in sorted(ranked, key=lambda found: round(found.length, 6)):
        error = found.median_error
        repeats = any(
            found.repeats(f) or abs(error - f.median_error) <= 0.02 * error for f in leaders
        )
        if (
            error < 0.9 * least - 1e-9
            and not repeats
            and found.loss < min([f.loss for f in front], default=np.inf)
        ):
            front.append(found)
        least = min(least, error)
        if found is leaders[0] and not found.exact and found.score <= ranked[0].score:
            break
    return front[len(front) - min(len(front), _MOST_LISTED - len(leaders)) :]
