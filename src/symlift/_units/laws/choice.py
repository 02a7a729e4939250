"""From a table to its best few formulas: found on three quarters of it, judged on the rest."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from symlift._dimensions.dimension import Dimension, Monomial, symbol
from symlift._units.constants.naming import Constants, HiddenConstant
from symlift._units.design.accuracy import Accuracy
from symlift._units.design.scaling import log_product
from symlift._units.gp.surface import spaced
from symlift._units.laws.expression import Expression, Node, ratio
from symlift._units.laws.formula import Formula
from symlift._units.laws.judge import Judge, is_power_law, lie_together, most_error
from symlift._units.laws.search.driver import Search
from symlift._units.laws.search.export import to_expression
from symlift._units.laws.search.fitting import TEMPERED_ROWS, Fit, Sample, assess, fit, rounded
from symlift._units.laws.search.smoothing import translations
from symlift._units.laws.search.tree import Product, Table, evaluate

_MOST_LISTED = 5
_FINALISTS = 10
_TIE = 6.0  # nats
_MOST_FREE_EXPONENTS = 4

_PATTERN = "its residuals show a pattern beyond the noise, so it is an approximation."
_TIED = (
    "another formula describes the data about as well, and differs beyond their range. "
    "Widen the range, or lessen the noise, to tell them apart."
)
_REGIME = (
    "the rows that were set aside as outliers lie together at one end of the data. "
    "Another law may hold there, or an instrument may have left its range."
)
_IMITATION = (
    "a smooth curve describes the data about as briefly, so it may be only an empirical fit. "
    "Do not rely on it beyond their range."
)


@dataclass(frozen=True)
class _Finalist:
    found: Fit  # to the rows of the search
    final: Fit  # to all rows
    loss: float  # of ``found`` on all rows
    error: float  # of ``found`` on the held-out rows
    expression: Expression  # of ``final``

    def score(self, tempered: bool) -> float:
        share = min(1, TEMPERED_ROWS / len(self.final.residuals)) if tempered else 1
        return share * self.loss + self.found.length

    def repeats(self, other: "_Finalist") -> bool:
        """Whether it errs as the other does, or became the same curve once it was refitted."""
        same = abs(self.final.loss - other.final.loss) < 1e-3
        return same or abs(self.error - other.error) <= 0.02 * other.error


@dataclass(frozen=True)
class _Trials:
    """All rows, of which the search has seen the first ``n_seen``."""

    sample: Sample
    n_seen: int
    variables: list[Node]
    columns: dict[str, np.ndarray]

    def of(self, found: Fit, *, rounding: bool = True) -> _Finalist | None:
        """The held-out rows have not shaped ``found``, so one that suits only the others loses."""
        sample, unseen = self.sample, slice(self.n_seen, None)
        tested = assess(found.tree, sample, found.floor)
        if not (tested and (final := fit(found.tree, sample, found.floor))):
            return None
        final = rounded(final, sample) if rounding else final
        expression = to_expression(final.tree, sample.table, self.variables)
        computed = expression.evaluate(self.columns)
        if not (np.isfinite(computed).all() and computed.any()):
            return None
        held_out = Accuracy.of(sample.target[unseen], evaluate(found.tree, sample.table)[unseen])
        return _Finalist(found, final, tested.loss, held_out.median_relative_error, expression)

    def differ(self, a: _Finalist, b: _Finalist) -> bool:
        """Whether two formulas part by more than the noise once columns are halved or doubled."""
        rng = np.random.default_rng(0)
        wide = {
            name: np.resize(values, 500) * 2 ** (rng.uniform(-1, 1, 500) * (np.ptp(values) > 0))
            for name, values in self.columns.items()
        }
        one, other = (self.sample.link(f.expression.evaluate(wide), a.final.floor) for f in (a, b))
        noise = np.sqrt(np.mean(a.final.residuals**2))
        return bool(np.mean(np.abs(one - other) > 2 * noise + 1e-6) > 0.05)


def column_symbol(name: Hashable) -> str:
    return name if isinstance(name, str) else symbol(name)


def find_formulas(
    rows: np.ndarray,
    source: np.ndarray | None,
    outliers: np.ndarray,
    columns: Mapping[Hashable, Dimension],
    constants: Constants,
    hidden: Sequence[HiddenConstant],
    target: tuple[str, Dimension],
    model: Accuracy,
    smooth: Callable[[], float],
) -> list[Formula]:
    """The best few formulas for distinct SI ``rows`` in random order, whose target is last.

    The chosen one comes first. The others are its ties, the same with fitted exponents if it is a
    power law, and those that are more accurate than any shorter one. ``model`` is the accuracy of a
    flexible model, which bounds the noise. ``smooth`` gives its description length for the rows.
    ``outliers`` are the rows that it set aside.
    """
    # Powers cannot be fitted at zero, so such rows are the first to be held out.
    order = np.argsort(~rows[:, :-1].all(axis=1), kind="stable")
    rows, source = rows[order], None if source is None else source[order]
    seen, actual = np.arange(len(rows) - max(len(rows) // 4, 1)), rows[:, -1]
    names = [*map(column_symbol, columns), *constants]
    dimensions = [*columns.values(), *(dimension for _, dimension in constants.values())]
    sizes = {name: value for name, (value, _) in constants.items()}
    values = np.hstack([rows[:, :-1], np.tile([*sizes.values()], (len(rows), 1))])
    with np.errstate(all="ignore"):
        pairs = translations(values[seen], actual[seen], dimensions)
        table, variables, dimensions, sets = _variables(values, names, dimensions, pairs)
        sample = Sample(table, actual, tuple(names.index(constant.name) for constant in hidden))
        trials = _Trials(sample, len(seen), variables, dict(zip(names, values.T, strict=True)))
        search = Search(
            sample.rows(seen), dimensions, target[1], sets, most_error(model, len(rows))
        )
        if not (finalists := [*filter(None, map(trials.of, _shortlist(search.run())))]):
            return []
        library = search.libraries[-1]
        judge = Judge(sample, library, source, model)
        # Where no formula gets down to the noise, all are approximations, and brevity counts more.
        tempered = judge.systematic(min(finalists, key=lambda f: f.score(False)).final)
        best, *others = sorted(finalists, key=lambda finalist: finalist.score(tempered))
        ties: list[_Finalist] = []
        for other in others:
            near = other.score(tempered) < best.score(tempered) + _TIE and not best.final.exact
            if near and len(ties) < 2 and all(trials.differ(f, other) for f in (best, *ties)):
                ties.append(other)
        leaders = [best, *ties, *_with_free_exponents(best, search, trials)]

        def formula(finalist: _Finalist) -> Formula:
            final, expression = finalist.final, finalist.expression
            return Formula(
                target[0],
                expression,
                {name: value for name, value in sizes.items() if name in expression.names},
                tuple(judge.errors(final).tolist()),
                finalist.error,
                final.length,
                judge.fits(final),
                judge.systematic(final),
                tied=not tempered and any(finalist is tie for tie in ties),
            )

        first, *rest = map(formula, _front(leaders, others))
        groups = [table.product(row) for row in library.steps if row[: len(columns)].any()]
        doubts = [_PATTERN] if first.systematic else [_TIED] if ties else []
        if first.fits and not doubts and judge.imitates(best.final, smooth):
            doubts.append(_IMITATION)
        doubts += _design_doubts(best.final, judge, groups, names)
        basis = library.basis[:, : len(columns)]
        if _misses_a_regime(first, best.final, sample, names, basis, outliers):
            doubts.append(_REGIME)
    if any(not constant.decided and constant.name in first.constants for constant in hidden):
        doubts.append("it holds a hidden constant that the data cannot decide.")
    return [replace(first, doubts=tuple(doubts)), *rest]


def _design_doubts(final: Fit, judge: Judge, groups: list[Product], names: list[str]) -> list[str]:
    doubts = []
    if judge.too_few_rows(final):
        doubts.append(f"{len(final.residuals)} design points are too few to test it. Add more.")
    if untested := judge.untested(groups):
        powers = [Fraction(power).limit_denominator(12) for power in untested[0].powers]
        sign = 1 if next(filter(None, powers)) > 0 else -1
        group = Monomial.of(names, [sign * power for power in powers[: len(names)]])
        count = "never varied" if untested[1] == 1 else f"takes only {untested[1]} values"
        doubts.append(f"the group {group} {count}, so its effect is untested. Vary it more.")
    return doubts


def _misses_a_regime(
    formula: Formula,
    final: Fit,
    sample: Sample,
    names: list[str],
    groups: np.ndarray,
    outliers: np.ndarray,
) -> bool:
    """Whether the outliers that the formula misses too lie at one end of any quantity."""
    inputs = np.vstack([outliers[:, :-1], sample.table.values[:, : groups.shape[1]]])
    fitted = formula.evaluate(dict(zip(names, inputs.T, strict=False))) * np.ones(len(inputs))
    errors = np.subtract(
        *sample.link(np.array([fitted[: len(outliers)], outliers[:, -1]]), final.floor)
    )
    missed = ~(np.abs(errors) < 3 * final.residuals.std() + 1e-6)
    views = np.column_stack([fitted, inputs, log_product(np.log(np.abs(inputs)), groups)])
    return lie_together(np.delete(views, np.flatnonzero(~missed), axis=0), int(missed.sum()))


def _variables(
    values: np.ndarray,
    names: list[str],
    dimensions: list[Dimension],
    pairs: list[tuple[int, int, int]],
) -> tuple[Table, list[Node], list[Dimension], list[list[int]]]:
    """The columns and the sums or differences of the ``pairs``, and the sets to search with."""
    nodes: list[Node] = [["name", name] for name in names]
    nodes += [["+", nodes[i], ["*", ratio(sign), nodes[j]]] for i, j, sign in pairs]
    values = np.column_stack(
        [values, *(values[:, i] + sign * values[:, j] for i, j, sign in pairs)]
    )
    for j in np.flatnonzero((values <= 0).all(axis=0)):
        values[:, j] *= -1
        parts = nodes[j][1:] if nodes[j][0] == "+" else [nodes[j]]
        nodes[j] = ["+", *(["*", ratio(-1), part] for part in parts)]
    replaced = {j for pair in pairs for j in pair[:2]}
    sets = [[j for j in range(len(nodes)) if j not in replaced]] if pairs else []
    table = Table(values, frozenset(np.flatnonzero((values < 0).any(axis=0)).tolist()))
    dimensions = dimensions + [dimensions[i] for i, _, _ in pairs]
    return table, nodes, dimensions, [*sets, list(range(len(names)))]


def _shortlist(ranked: list[Fit]) -> list[Fit]:
    """The best fits, and each that is shorter than all better ones; no curve comes twice."""
    chosen: list[Fit] = []
    for found in ranked:
        twin = any(abs(found.loss - f.loss) < 1e-3 and not found.exact for f in chosen)
        if not twin and (
            len(chosen) < _FINALISTS or found.length < min(f.length for f in chosen) - 1
        ):
            chosen.append(found)
    return chosen


def _with_free_exponents(best: _Finalist, search: Search, trials: _Trials) -> list[_Finalist]:
    """A rounded power law unrounded, whose standard errors show how firm the exponents are."""
    if best.final.exact or not is_power_law(best.final.tree) or not (free := search.power_law()):
        return []
    if not len(best.expression.numbers) < free.jacobian.shape[1] <= 1 + _MOST_FREE_EXPONENTS:
        return []
    return [*filter(None, [trials.of(free, rounding=False)])] if free.jacobian.shape[1] > 1 else []


def _front(leaders: list[_Finalist], others: list[_Finalist]) -> list[_Finalist]:
    """The leaders, and those of the others that beat every shorter formula by a tenth."""
    front: list[_Finalist] = []
    least = 0.4  # a larger error is no approximation
    for finalist in sorted([*leaders, *others], key=lambda finalist: finalist.final.length):
        repeats = any(finalist.repeats(other) for other in (*leaders, *front))
        if finalist.error < 0.9 * least - 1e-9 and not repeats:
            front.append(finalist)
        least = min(least, finalist.error)
    return leaders + [front[i] for i in spaced(len(front), _MOST_LISTED - len(leaders))]
