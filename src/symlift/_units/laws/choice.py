"""From a table to its best few formulas: found on three quarters of it, judged on the rest."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symlift._dimensions.dimension import Dimension, symbol
from symlift._units.accuracy import Accuracy
from symlift._units.gp.surface import spaced
from symlift._units.laws.expression import Node, ratio
from symlift._units.laws.formula import Formula
from symlift._units.laws.search.driver import Search
from symlift._units.laws.search.export import to_expression
from symlift._units.laws.search.fitting import TEMPERED_ROWS, Fit, Sample, assess, fit, rounded
from symlift._units.laws.search.smoothing import translations
from symlift._units.laws.search.tree import Table, evaluate, evaluate_factor

_MOST_LISTED = 5
_FINALISTS = 8
_TOLERANCE = 2.0  # how many times the noise a formula's error may be
_SCALING_TOLERANCE = 8.0  # the same for a power law
_LONGEST_APPROXIMATION = 40  # nats, for a formula that leaves more than noise
_TIE = 3.0  # nats


@dataclass(frozen=True)
class _Finalist:
    found: Fit  # to the rows of the search
    final: Fit  # to all rows
    predicted: np.ndarray  # for all rows, by ``found``
    loss: float  # of those predictions

    def score(self, tempered: bool) -> float:
        share = min(1, TEMPERED_ROWS / len(self.predicted)) if tempered else 1
        return share * self.loss + self.found.length


def column_symbol(name: Hashable) -> str:
    return name if isinstance(name, str) else symbol(name)


def find_formulas(
    rows: np.ndarray,
    columns: Mapping[Hashable, Dimension],
    constants: Mapping[str, tuple[float, Dimension]],
    hidden: Sequence[str],
    target: tuple[str, Dimension],
    model: Accuracy,
) -> list[Formula]:
    """The best few formulas for distinct SI ``rows`` in random order, whose target is last.

    The chosen one comes first. The others are its ties, and then those that are more accurate than
    any shorter one. ``model`` is the accuracy of a flexible model, which bounds the noise.
    """
    # Powers cannot be fitted at zero, so such rows are the first to be held out.
    rows = rows[np.argsort(~rows[:, :-1].all(axis=1), kind="stable")]
    seen, actual = np.arange(len(rows) - max(len(rows) // 4, 1)), rows[:, -1]
    names = [*map(column_symbol, columns), *constants]
    dimensions = [*columns.values(), *(dimension for _, dimension in constants.values())]
    fixed = np.tile([value for value, _ in constants.values()], (len(rows), 1))
    values = np.hstack([rows[:, :-1], fixed])
    with np.errstate(all="ignore"):
        pairs = translations(values[seen], actual[seen], dimensions)
        table, variables, dimensions, sets = _variables(values, names, dimensions, pairs)
        everything = Sample(table, actual, tuple(names.index(name) for name in hidden))
        most_error = _TOLERANCE * model.median_relative_error
        search = Search(everything.rows(seen), dimensions, target[1], sets, most_error)
        finalists = _finalists(search.run(), everything)
        # Where no formula gets down to the noise, all are approximations, and brevity counts more.
        best = min(finalists, key=lambda finalist: finalist.score(False), default=None)
        tempered = not (best and search.leaves_noise(best.found))
        finalists.sort(key=lambda finalist: finalist.score(tempered))

        given = dict(zip(names, values.T, strict=True))
        listed: list[tuple[Formula, _Finalist]] = []
        for finalist in finalists:
            final, predicted = finalist.final, finalist.predicted
            expression = to_expression(final.tree, table, variables)
            computed = expression.evaluate(given)
            if not (np.isfinite(computed).all() and computed.any()):
                continue
            held_out = Accuracy.of(actual[len(seen) :], predicted[len(seen) :])
            formula = Formula(
                target[0],
                expression,
                {name: value for name, (value, _) in constants.items() if name in expression.names},
                tuple(final.errors.tolist()),
                held_out.median_relative_error,
                final.length,
                _fits(finalist, search, Accuracy.of(actual, predicted), model),
                not search.leaves_noise(finalist.found),
            )
            if listed and finalist.score(tempered) < listed[0][1].score(tempered) + _TIE:
                formula = replace(formula, tied=_differ(listed[0][0], formula, given))
            listed.append((formula, finalist))
    return _front([formula for formula, _ in listed])


def _fits(finalist: _Finalist, search: Search, own: Accuracy, model: Accuracy) -> bool:
    """Whether neither the model nor a smooth correction to the formula does far better."""
    if finalist.final.exact:
        return True
    error, noise = own.median_relative_error, model.median_relative_error
    factors = finalist.found.tree.factors
    if own.explains and factors and all(f.is_product and not f.terms[0].factors for f in factors):
        # A scaling law is worth stating where it spans far more than it misses by.
        span = np.log(np.prod([evaluate_factor(f, search.sample.table) for f in factors], axis=0))
        if error < min(0.1 * span.std(), _SCALING_TOLERANCE * noise):
            return True
    if not own.explains or error > _TOLERANCE * noise:
        return False
    if search.leaves_noise(finalist.found):
        return True
    short = finalist.final.size < _LONGEST_APPROXIMATION
    return short and search.residuals.share_of_noise(finalist.found) > 1 / _TOLERANCE


def _differ(a: Formula, b: Formula, values: Mapping[str, np.ndarray]) -> bool:
    """Whether two formulas part when each column is up to halved or doubled."""
    rng = np.random.default_rng(0)
    wide = {n: v * 2 ** (rng.uniform(-1, 1, len(v)) * (np.ptp(v) > 0)) for n, v in values.items()}
    gaps = np.abs(b.evaluate(wide) / a.evaluate(wide) - 1)
    return bool(np.mean(gaps > 2 * a.error + 1e-6) > 0.05)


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


def _finalists(ranked: list[Fit], everything: Sample) -> list[_Finalist]:
    """The best fits, and each that is shorter than all better ones, tried on all rows.

    The held-out rows have not shaped their numbers, so a formula that only suits the rows of the
    search falls behind.
    """
    chosen, shortest = ranked[:_FINALISTS], min((f.length for f in ranked[:_FINALISTS]), default=0)
    for found in ranked[_FINALISTS:]:
        if found.length < shortest - 1:
            chosen, shortest = [*chosen, found], found.length
    finalists = []
    for found in chosen:
        tested = assess(found.tree, everything, found.floor)
        if tested and (final := fit(found.tree, everything, found.floor)):
            predicted = evaluate(found.tree, everything.table)
            finalists.append(_Finalist(found, rounded(final, everything), predicted, tested.loss))
    return finalists


def _front(formulas: list[Formula]) -> list[Formula]:
    """The first, up to two ties, and those that beat every shorter one by a tenth."""
    leaders = formulas[:1] + [formula for formula in formulas if formula.tied][:2]
    others, least = [], np.inf
    for formula in sorted(formulas, key=lambda formula: formula.length):
        repeats = any(abs(formula.error - f.error) <= 0.02 * f.error for f in leaders)
        if formula.error < 0.9 * least - 1e-9 and not repeats:
            others.append(replace(formula, tied=False))
        least = min(least, formula.error)
    room = _MOST_LISTED - len(leaders)
    return leaders + [others[i] for i in spaced(len(others), room)]
