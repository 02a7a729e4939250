"""From a table to its best few formulas, each fitted to all rows and judged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from symlift._core.errors import InputError
from symlift._dimensions.dimension import Monomial
from symlift._units.constants.naming import HiddenConstant
from symlift._units.design.accuracy import Accuracy
from symlift._units.design.scaling import snap
from symlift._units.formulas import doubts
from symlift._units.formulas.dimensions import with_units
from symlift._units.formulas.doubts import MOST_POINTS, Judge, Surroundings
from symlift._units.formulas.estimation import Solution
from symlift._units.formulas.formula import Formula
from symlift._units.formulas.measurements import Measurements
from symlift._units.formulas.search.driver import FormulaSearch
from symlift._units.formulas.search.scoring import Fit, noise_shapes
from symlift._units.formulas.variables import SearchVariables

_MOST_LISTED = 5  # as many as a reader will compare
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


class _Finalist:
    """A fit of the search, and what it becomes on all rows."""

    def __init__(
        self, found: Fit, variables: SearchVariables, rows: Measurements, usual: np.ndarray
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
        rounding = 1e-6 if self.rows.sigma is None else 0  # for a formula that is exact
        return self.usual | (
            errors <= _READMITTED * np.sqrt(np.mean(errors[self.usual] ** 2)) + rounding
        )

    @cached_property
    def solved(self) -> tuple[Solution, Formula] | None:
        """None if it has no value in some row, or neither rows nor units fix its numbers."""
        rows = self.rows.take(np.flatnonzero(self.kept))
        try:
            tree, units = with_units(self.tree, rows.all_units, set(rows.units))
        except InputError:  # a search without units can write what no units satisfy
            return None
        weights = self._weights(tree.evaluate(self.rows.columns) + np.zeros(len(self.rows)))
        if not np.isfinite(weights[self.kept]).all():
            return None
        solution = Solution.of(tree, rows, weights[self.kept])
        if not (solution.finite and solution.predicted.any()):
            return None
        if solution.degrees_of_freedom > len(rows) - len(tree.parameters):
            return None
        splits = [rows.point] if rows.sigma is None else []
        splits += [] if rows.source is None else [rows.source]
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
        variables = SearchVariables(points, hidden)
        search = variables.search(doubts.most_error(reference.accuracy, len(points)))
        if not (ranked := search.run(verbose)):
            return []
        return _Choice(variables, search, rows, usual, reference).formulas(ranked, hidden)


class _Choice:
    """Picks, lists and doubts the formulas of one search."""

    def __init__(
        self,
        variables: SearchVariables,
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

    def finalist(self, found: Fit) -> _Finalist:
        return _Finalist(found, self.variables, self.rows, self.usual)

    def formulas(self, ranked: list[Fit], hidden: Sequence[HiddenConstant]) -> list[Formula]:
        # Where no formula gets down to the noise, all are approximations, and brevity counts more.
        order = ranked
        if self.judge.systematic(ranked[0]):
            order = sorted(ranked, key=lambda found: round(found.tempered, 6))
        best = next((f for f in map(self.finalist, order[: 2 * _MOST_LISTED]) if f.solved), None)
        if best is None or best.solved is None:
            return []
        around = Surroundings(self.points, best.solved[0])
        decided = best.found.exact or self.judge.systematic(best.found)
        rivals = [] if decided else self.rivals(best, ranked, around)
        leaders = [best, *rivals, *self.with_free_exponents(best)]
        listed = [*leaders, *map(self.finalist, _front([f.found for f in leaders], order))]
        formulas = []
        for finalist in listed:
            if finalist.solved:
                found, formula = finalist.found, finalist.solved[1]
                formula = replace(
                    formula, fits=self.judge.fits(found), systematic=self.judge.systematic(found)
                )
                if finalist in rivals:
                    decisive = around.decisive(formula.evaluate(around.values))
                    formula = replace(formula, tied=True, decisive=decisive)
                formulas.append(formula)
        reasons = self.doubts(best, formulas, around)
        constants = {leaf.name for leaf in best.found.tree.leaves("variable")}
        if any(not constant.decided and constant.name in constants for constant in hidden):
            reasons.append("it holds a hidden constant that the data cannot decide.")
        return [replace(formulas[0], doubts=tuple(reasons)), *formulas[1:]]

    def rivals(self, best: _Finalist, ranked: list[Fit], around: Surroundings) -> list[_Finalist]:
        """Up to two formulas that score nearly as well, and differ from it and from each other."""
        found: list[_Finalist] = []
        seen = [around.expected]
        for other in ranked:
            if other.score > best.found.score + _TIE or len(found) == 2:
                break
            finalist = self.finalist(other)
            predicted = finalist.tree.evaluate(around.columns)
            new = all(around.differs(predicted, earlier) for earlier in seen)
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

    def doubts(self, best: _Finalist, formulas: list[Formula], around: Surroundings) -> list[str]:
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
            reasons += [doubts.LOOSE] * (not reasons and around.is_loose(first))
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
        new = not any(
            found.repeats(f) or abs(error - f.median_error) <= error / 50 for f in leaders
        )
        if new and error < 0.9 * least - 1e-9 and all(found.loss < f.loss for f in front):
            front.append(found)
        least = min(least, error)
        if found is leaders[0] and not found.exact and found.score <= ranked[0].score:
            break
    return front[len(front) - min(len(front), _MOST_LISTED - len(leaders)) :]
