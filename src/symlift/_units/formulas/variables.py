"""From the user's columns to the variables of a search, and from its trees back."""

from collections.abc import Sequence

import numpy as np

from symlift._core.expression import MINUS_ONE, Expression, add, exact, fitted, multiply, variable
from symlift._dimensions import rational
from symlift._dimensions.dimension import DIMENSIONLESS
from symlift._units.constants.naming import HiddenConstant
from symlift._units.design.scaling import typical
from symlift._units.formulas.measurements import Measurements
from symlift._units.formulas.presentation import presented
from symlift._units.formulas.search.differences import translations
from symlift._units.formulas.search.driver import FormulaSearch
from symlift._units.formulas.search.grammar import scaled, simplified
from symlift._units.formulas.search.scoring import SearchRows

_GRADIENT_ROWS = 400  # on which differences are sought, at a cost that grows as their cube


class SearchVariables:
    """Columns, constants, and differences of columns. One that is never positive is negated.

    Where hidden constants free the problem from units, the search has neither: each column is taken
    over its typical size, and any fitted number may have a unit of its own.
    """

    def __init__(self, points: Measurements, hidden: Sequence[HiddenConstant]) -> None:
        self.points, self.hidden = points, {constant.name: constant.value for constant in hidden}
        columns, units = points.columns, points.all_units
        found = [constant.dimension for constant in hidden]
        frees_all = rational.rank([*found, *(u.dimension for u in units.values())]) == len(found)
        only_hidden = 0 < len(hidden) == len(points.constants)
        self.unit_free = only_hidden and (frees_all or len(points.names) == 1)

        # By their spread, so that the order of the columns does not matter.
        spreads = {name: np.std(columns[name]) / typical(columns[name]) for name in points.names}
        names = sorted(spreads, key=lambda name: round(spreads[name], 7))
        names += [] if self.unit_free else list(points.constants)
        self.trees = {name: variable(name) for name in names}
        self.dimensions = {name: units[name].dimension for name in names}
        self.sets = [*self._with_differences(names), names]
        for name, tree in self.trees.items():
            if (tree.evaluate(columns) <= 0).all():
                self.trees[name] = scaled(tree, MINUS_ONE)
        self.sizes = {
            name: typical(tree.evaluate(columns))
            for name, tree in self.trees.items()
            if self.unit_free and not self.dimensions[name].is_dimensionless
        }

    def _with_differences(self, names: list[str]) -> list[list[str]]:
        """Add the sums and differences that the data suggest, and give the set that uses them."""
        table = np.column_stack(
            [*(self.points.columns[name] for name in names), self.points.target]
        )
        table = table[:_GRADIENT_ROWS]
        pairs = translations(table[:, :-1], table[:, -1], list(self.dimensions.values()))
        for i, j, sign in pairs:
            name = f"{names[i]} {'+-'[sign < 0]} {names[j]}"
            while name in self.trees:
                name += "'"
            self.trees[name] = add(variable(names[i]), multiply(exact(sign), variable(names[j])))
            self.dimensions[name] = self.dimensions[names[i]]
        joined = {names[j] for pair in pairs for j in pair[:2]}
        return [[name for name in self.trees if name not in joined]] if pairs else []

    def search(self, most_error: float) -> FormulaSearch:
        points, dimensions = self.points, self.dimensions
        target = points.units[points.target_name].dimension
        rows = SearchRows(
            {n: t.evaluate(points.columns) / self.sizes.get(n, 1) for n, t in self.trees.items()},
            points.target,
            points.sigma,
            arbitrary=frozenset(self.sizes if self.unit_free else self.hidden),
            arbitrary_target=self.unit_free and not target.is_dimensionless,
        )
        if self.unit_free:
            dimensions, target = dict.fromkeys(dimensions, DIMENSIONLESS), DIMENSIONLESS
        sets = [{name: dimensions[name] for name in names} for names in self.sets]
        return FormulaSearch(rows, sets, target, most_error)

    def in_columns(self, tree: Expression) -> Expression:
        """A tree of the search in SI. A hidden constant in just one place joins a fitted number."""
        uses = [leaf.name for leaf in tree.leaves("variable")]

        def absorbed(leaf: Expression) -> Expression:
            if leaf.name in self.sizes:
                return multiply(fitted(1 / self.sizes[leaf.name]), leaf)
            lone = leaf.name in self.hidden and uses.count(leaf.name) == 1
            return fitted(self.hidden[leaf.name]) if lone else leaf

        measured = self.dimensions.keys() - self.points.constants.keys() if self.hidden else ()
        sized = [name for name in measured if not self.dimensions[name].is_dimensionless]
        tree = presented(
            simplified(tree.mapped("variable", absorbed)), sized, self.points.all_units
        )
        return tree.mapped("variable", lambda leaf: self.trees[leaf.name])
