"""Whether a formula fits, and the reasons not to publish it as a law although it does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import stats

from symlift._dimensions.dimension import Monomial, Unit, symbol
from symlift._units.design.accuracy import Accuracy
from symlift._units.design.scaling import snap, typical
from symlift._units.formulas.estimation import Solution
from symlift._units.formulas.formula import Formula
from symlift._units.formulas.measurements import Measurements
from symlift._units.formulas.search.grammar import base_and_power, split
from symlift._units.formulas.search.scoring import RESOLUTION, Fit, noise_shapes
from symlift._units.formulas.solver.patterns import PatternTest
from symlift._units.gp.surface import spaced

MOST_POINTS = 600  # design points in a search or a test of patterns, whose cost is their cube
_PATTERN_SIGMAS = 3.0  # the usual level of evidence
_BY_CHANCE = 0.003  # the same level, for other tests
_SCALING_TOLERANCE = 10.0  # how many times the noise a power law's error may be
_LONGEST_APPROXIMATION = 40  # nats, for a formula that leaves more than noise
_FEWEST_SETTINGS = 4  # of a group; fewer lie on too many curves
_ROWS_PER_NUMBER = 4  # with fewer, a wrong form leaves too few residuals to show a pattern
_AT_ONE_END = 0.9  # the share of usual rows that an outlier lies beyond, on average
_PROBES = 1000  # points around the data at which formulas are compared

PATTERN = "its residuals show a pattern beyond the noise, so it is an approximation."
IMITATION = (
    "a smooth curve describes the data about as briefly, so it may be only an empirical fit. "
    "Do not rely on it beyond their range."
)
LOOSE = "its numbers are too uncertain to carry it far beyond the data. Widen their range."
REGIME = (
    "the rows that were set aside as outliers lie together. "
    "Another law may hold there, or an instrument may have left its range."
)


def most_error(model: Accuracy, n_rows: int) -> float:
    """The largest median relative error that could be noise, given that of a flexible model.

    That is twice the model's, and more for a small table, in which both errors are uncertain.
    """
    return float(2 * model.median_relative_error * (1 + 3 / np.sqrt(n_rows)))


def is_power_law(found: Fit) -> bool:
    bases = [base_and_power(factor)[0] for factor in split(found.tree)[1]]
    heads = {node.head for base in bases for _, node in base.walk()}
    return heads <= {"variable", "exact", "*", "^", "Abs", "sign"}


def likeliest_noise(solution: Solution) -> tuple[tuple[float, float], float]:
    """The absolute and relative noise of a row, and the nats by which they beat even noise."""
    rows, predicted = solution.rows, solution.predicted
    errors = (rows.target - predicted) * np.sqrt(len(rows) / max(solution.degrees_of_freedom, 1))
    if rows.sigma is not None:
        errors = rows.sigma * max(solution.noise, 1)
    shapes = noise_shapes(predicted, rows.target).clip(1e-300)
    sizes = np.sqrt(np.mean((errors / shapes) ** 2, axis=1)).clip(RESOLUTION)
    losses = len(rows) * np.log(sizes) + np.log(shapes).sum(axis=1)
    best = int(np.argmin(losses + 3 * (np.arange(len(losses)) < len(losses) - 1)))
    at_zero, far = (
        noise_shapes(np.array([0, 1e12 * typical(rows.target)]), rows.target)[best] * sizes[best]
    )
    return (float(at_zero), float(far / (1e12 * typical(rows.target)))), float(
        losses[-1] - losses[best]
    )


def scatter_doubts(solution: Solution) -> list[str]:
    """Whether the rows stray further from the formula than their bars or replicates allow."""
    rows, spare, squares = solution.rows, solution.degrees_of_freedom, solution.residuals**2
    if rows.sigma is not None:
        if not spare or stats.chi2.sf(squares.sum(), spare) > _BY_CHANCE:
            return []
        return [
            f"the error bars are too small for the scatter, by a factor of {solution.noise:.1f}. "
            "Either the formula is wrong, or they and the standard errors need that factor."
        ]
    if rows.replicate_sigma is None or spare <= rows.n_spare:
        return []
    # The F test for lack of fit, with the noise of each row as its replicates show it.
    means = rows.total(rows.target - solution.predicted) / rows.total(np.ones(len(rows)))
    ratio = np.sum((means / rows.averaged.sigma) ** 2) / (spare - rows.n_spare)
    if stats.f.sf(ratio, spare - rows.n_spare, rows.n_spare) > _BY_CHANCE:
        return []
    return [
        f"the set-ups stray from it {np.sqrt(ratio):.1f} times as far as their replicates allow. "
        "Either the formula is wrong, or each set-up has an error of its own."
    ]


def judge_given(formula: Formula, solution: Solution) -> Formula:
    """The user's formula with its verdict."""
    rows = solution.rows
    points = rows.averaged
    shown = spaced(len(points), MOST_POINTS)
    source = None if points.source is None else points.source[shown]
    residuals, jacobian = solution.by_point()
    exact = np.allclose(solution.predicted, rows.target, rtol=0, atol=1e-8 * typical(rows.target))
    inputs = points.table[shown, :-1]
    # A column that the formula leaves out may hold the pattern, so the first few are views too.
    views = [inputs, *(column[:, None] for column in inputs.T[:8] if len(inputs.T) > 1)]
    sigmas = PatternTest(views, source).sigmas(residuals[shown], jacobian[shown])
    systematic = not exact and sigmas > _PATTERN_SIGMAS + 0.15 * np.log(len(views))
    doubts = [PATTERN] * int(systematic) + ([] if exact else scatter_doubts(solution))
    for names in formula.inseparable:
        listed = f"{', '.join(names[:-1])} and {names[-1]}"
        doubts.append(
            f"the data cannot separate {listed}. Fix or remove one of them."
            if len(names) > 1
            else f"the data say nothing about {names[0]}."
        )
    if rows.sigma is None and not exact and likeliest_noise(solution)[1] > 10:
        doubts.append(
            "the scatter grows with the target, but all rows were weighed alike, so the standard "
            "errors are unreliable. Give error bars, even if only in proportion to the target."
        )
    within_bars = rows.sigma is not None and not scatter_doubts(solution)
    explains = Accuracy.of(rows.target, solution.predicted).explains
    fits = bool(explains or within_bars or not (systematic or doubts))
    return replace(formula, fits=fits, systematic=bool(systematic), doubts=tuple(doubts))


class Judge:
    """Judges what a search found in the design ``points``.

    ``scale`` has the values of the simplest scale, and ``model`` the accuracy of a flexible model.
    """

    def __init__(
        self, points: Measurements, by_groups: PatternTest, scale: np.ndarray, model: Accuracy
    ) -> None:
        self.points, self.by_groups, self.scale, self.model = points, by_groups, scale, model
        self.most_error = most_error(model, len(points))
        # A pattern along a column that has units is the mark of a missing input or constant.
        self.by_columns = PatternTest([points.table[:, :-1]], points.source)

    def _too_far(self, found: Fit) -> bool:
        """Whether its errors are too large for noise, by the flexible model and by any bars."""
        if self.points.sigma is not None:
            squares = np.sum((found.residuals / found.weights / self.points.sigma) ** 2)
            if stats.chi2.sf(squares, len(self.points) - found.n_numbers) > _BY_CHANCE:
                return False
        return found.median_error > self.most_error

    def systematic(self, found: Fit) -> bool:
        """Whether the formula leaves more than noise."""
        if found.exact:
            return False
        tests = (self.by_groups, self.by_columns)
        sigmas = max(test.sigmas(found.residuals, found.jacobian) for test in tests)
        return self._too_far(found) or sigmas > _PATTERN_SIGMAS

    def fits(self, found: Fit) -> bool:
        """Whether neither the model nor a smooth correction to the formula does far better."""
        if found.exact:
            return True
        predicted = self.points.target - found.residuals / found.weights
        own = Accuracy.of(self.points.target, predicted)
        if own.explains and is_power_law(found):
            # A scaling law is worth stating where it spans far more than it misses by.
            span = np.log(np.abs(predicted / self.scale)).std()
            limit = min(0.1 * span, _SCALING_TOLERANCE * self.model.median_relative_error)
            if own.median_relative_error < limit:
                return True
        if not own.explains or self._too_far(found):
            return False
        if not self.systematic(found):
            return True
        short = found.size < _LONGEST_APPROXIMATION
        return short and self.by_groups.share_of_noise(found.residuals) > 0.5


def imitation_margin(found: Fit, smooth: Callable[[], float]) -> float:
    """The nats by which the formula describes the rows more briefly than a smooth curve does."""
    return smooth() - found.score - 0.5 * len(found.residuals) * (1 + np.log(2 * np.pi))


def design_doubts(found: Fit, groups: Sequence[tuple[Monomial, np.ndarray]]) -> list[str]:
    """Whether there are too few design points, or too few values of one of these groups."""
    doubts, n = [], len(found.residuals)
    if not found.exact and n < _ROWS_PER_NUMBER * (found.n_numbers + 2):
        doubts.append(f"{n} design points are too few to test it. Add more.")
    for group, values in groups:
        ordered = np.sort(snap(values))
        count = 1 + np.sum(np.diff(ordered) > 1e-6 * np.abs(ordered[1:]))
        if count < min(_FEWEST_SETTINGS, n):
            how = "never varied" if count == 1 else f"takes only {count} values"
            return [*doubts, f"the group {group} {how}, so its effect is untested. Vary it more."]
    return doubts


def lie_together(views: np.ndarray, count: int) -> bool:
    """Whether the first ``count`` rows lie side by side in some column, or at one end of it."""
    if not count:
        return False
    views = snap(np.nan_to_num(views, posinf=1e300, neginf=-1e300))
    test = stats.mannwhitneyu(views[:count], views[count:], method="asymptotic")
    beyond = test.statistic / (count * (len(views) - count))
    at_one_end = np.maximum(beyond, 1 - beyond) > _AT_ONE_END
    # The chance that so many random rows span so few ranks, as those of a narrow peak do.
    width = stats.rankdata(views, "max", axis=0)[:count].max(axis=0) + 1
    width = (width - stats.rankdata(views, "min", axis=0)[:count].min(axis=0)) / len(views)
    side_by_side = count * width ** (count - 1) if count > 2 else 1
    chance = np.minimum(np.where(at_one_end, test.pvalue, 1), side_by_side)
    return bool((chance < 0.01 / views.shape[1]).any())


class Surroundings:
    """Points in and around the data, at which the ``best`` formula is compared with others.

    Each column of a row is up to halved or doubled, or shifted if it changes sign, and stays within
    one span of the data.
    """

    def __init__(self, points: Measurements, best: Solution) -> None:
        inputs = points.table[:, :-1]
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        rows, one_sign = np.resize(inputs, (_PROBES, inputs.shape[1])), low * high > 0
        # Most steps are long. They go by the columns' spread, so that their order does not matter.
        spreads = [round(np.std(column) / typical(column), 7) for column in inputs.T]
        steps = np.sin(np.random.default_rng(0).uniform(-np.pi / 2, np.pi / 2, rows.shape))
        steps = steps[:, np.argsort(np.argsort(spreads))]
        stretched = (rows * 2**steps).clip(2 * low - high, 2 * high - low)
        table = np.where(one_sign, stretched, rows + steps * (high - low))
        table = np.where(low >= 0, np.abs(table), table)
        # How far each point lies outside, in spans, and towards zero also in e-folds.
        outside = np.maximum(low - table, table - high).clip(0) / np.where(
            high > low, high - low, 1
        )
        outside += np.where(one_sign, np.log(np.abs(low / table).clip(1)), 0)
        self.distance = outside.sum(axis=1)
        self.values = dict(zip(points.names, table.T, strict=True))
        self.columns = self.values | {name: x for name, (x, _) in points.constants.items()}

        self.expected = best.tree.evaluate(self.columns) + np.zeros(_PROBES)
        self.known = np.isfinite(self.expected)
        absolute, relative = likeliest_noise(best)[0]
        self.noise = np.hypot(absolute, relative * self.expected)
        self.span = np.ptp(
            np.nanquantile(np.where(self.known, self.expected, np.nan), [0.01, 0.99])
        )

    def differs(self, one: np.ndarray, other: np.ndarray) -> bool:
        """Whether two predictions part by well over the noise, or only one has a value."""
        matters = np.fmin(4 * self.noise, 0.04 * self.span)
        matters = np.fmax(matters, 0.02 * np.abs(other).clip(max=self.span))
        apart = np.abs(one - other) > matters + 1e-6 * np.abs(other)
        return bool(np.mean(apart | (np.isfinite(one) != np.isfinite(other))) > 0.02)

    def decisive(self, predicted: np.ndarray) -> dict[str, float]:
        """The point nearest the data at which a measurement would decide, or else the best one."""
        sigmas = np.nan_to_num(np.abs(predicted - self.expected) / self.noise, nan=0, posinf=0)
        clear = sigmas >= min(5, sigmas.max())
        best = np.lexsort([-sigmas, np.where(clear, self.distance, np.inf)])[0]
        return {name: float(values[best]) for name, values in self.values.items()}

    def is_loose(self, formula: Formula) -> bool:
        """Whether the formula's own errors grow to a twentieth of its span."""
        errors = formula.standard_error(self.values)[self.known]
        return bool(
            np.mean(3 * errors > np.maximum(0.05 * self.span, 3 * self.noise[self.known])) > 0.02
        )


def rival_doubt(best: Formula, rival: Formula, units: Mapping[str, Unit]) -> str:
    def written(value: float, unit: Unit, digits: int) -> str:
        plain = unit.dimension.is_dimensionless and unit.scale == 1
        return f"{unit.from_si(value):.{digits}g}" + f" {unit}" * (not plain)

    used = {*best.tree.variables, *rival.tree.variables}
    at = [
        f"{symbol(n)} = {written(x, units[n], 3)}" for n, x in rival.decisive.items() if n in used
    ]
    one, other = (
        written(float(f.evaluate(rival.decisive)), units[f.target], 4) for f in (best, rival)
    )
    return (
        "another formula describes the data about as well. To tell them apart, measure near "
        f"{', '.join(at)}, where this one gives {one} and the other {other}."
    )
