"""Whether a formula fits, how firm its numbers are, and what the data leave open about it."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import mannwhitneyu

from symlift._units.design.accuracy import Accuracy
from symlift._units.design.scaling import snap
from symlift._units.laws.search.fitting import Fit, Sample
from symlift._units.laws.search.library import Library
from symlift._units.laws.search.smoothing import Residuals
from symlift._units.laws.search.tree import Product, Term, evaluate

_PATTERN_SIGMAS = 3.0
_SCALING_TOLERANCE = 10.0  # how many times the noise a power law's error may be
_LONGEST_APPROXIMATION = 30  # nats, for a formula that leaves more than noise
_SHORT = 10  # nats; up to about this length, the search meets the rivals of a formula
_FEWEST_SETTINGS = 4  # of a group; fewer lie on too many curves
_ROWS_PER_NUMBER = 4
_AT_ONE_END = 0.9  # the share of usual rows that an outlier lies beyond, on average
_BY_CHANCE = 0.01


def most_error(model: Accuracy, n_rows: int) -> float:
    """The largest median relative error that could be noise, given that of a flexible model.

    That is twice the model's, and more for a small table, in which both errors are uncertain.
    """
    return float(2 * model.median_relative_error * (1 + 3 / np.sqrt(n_rows)))


def is_power_law(tree: Term) -> bool:
    return all(factor.is_product and not factor.terms[0].factors for factor in tree.factors)


def lie_together(views: np.ndarray, count: int) -> bool:
    """Whether the first ``count`` rows lie at one end of some column, by a test of ranks."""
    if not count:
        return False
    views = snap(np.nan_to_num(views, posinf=1e300, neginf=-1e300))
    test = mannwhitneyu(views[:count], views[count:], method="asymptotic")
    beyond = test.statistic / (count * (len(views) - count))
    at_one_end = np.maximum(beyond, 1 - beyond) > _AT_ONE_END
    return bool((at_one_end & (test.pvalue < _BY_CHANCE / views.shape[1])).any())


class Judge:
    """Judges fits to all rows of a ``sample``. ``model`` is the accuracy of a flexible model."""

    def __init__(
        self, sample: Sample, library: Library, source: np.ndarray | None, model: Accuracy
    ) -> None:
        self.sample, self.source, self.model = sample, source, model
        self.scale = sample.table[sample.table.product(library.scale)]
        groups = [*map(sample.table.product, library.basis)]
        self.most_error = most_error(model, len(sample.target))
        self.by_groups = Residuals([sample.table.columns(groups)])
        # A pattern along a column that has units is the mark of a missing input or constant.
        self.by_columns = Residuals([sample.table.values], source)

    def systematic(self, found: Fit) -> bool:
        """Whether the formula leaves more than noise."""
        if found.exact:
            return False
        patterns = (view.structure(found) for view in (self.by_groups, self.by_columns))
        return self.sample.median_error(found) > self.most_error or max(patterns) > _PATTERN_SIGMAS

    def fits(self, found: Fit) -> bool:
        """Whether neither the model nor a smooth correction to the formula does far better."""
        if found.exact:
            return True
        predicted = evaluate(found.tree, self.sample.table)
        own = Accuracy.of(self.sample.target, predicted)
        error = own.median_relative_error
        if own.explains and is_power_law(found.tree):
            # A scaling law is worth stating where it spans far more than it misses by.
            span = np.log(np.abs(predicted / self.scale))
            if error < min(0.1 * span.std(), _SCALING_TOLERANCE * self.model.median_relative_error):
                return True
        if not own.explains or error > self.most_error:
            return False
        if not self.systematic(found):
            return True
        return found.size < _LONGEST_APPROXIMATION and self.by_groups.share_of_noise(found) > 0.5

    def errors(self, found: Fit) -> np.ndarray:
        """Standard errors: those of least squares, or of a jackknife where that gives more.

        Leaving out rows allows for noise of unequal size, and leaving out sources for their biases.
        """
        splits = [np.arange(len(found.residuals)), *([] if self.source is None else [self.source])]
        return np.max([found.errors, *(_jackknife(found, labels) for labels in splits)], axis=0)

    def imitates(self, found: Fit, smooth: Callable[[], float]) -> bool:
        """Whether the formula may be no more than a smooth curve, which takes ``smooth()`` nats.

        Among so many long formulas, one follows any smooth curve to within the noise, and the
        search need not meet its rivals. But only a law describes the rows far more briefly than the
        curve does. A power law is exempt, because the curve starts from one.
        """
        if found.exact or is_power_law(found.tree):
            return False
        own = found.score + 0.5 * len(found.residuals) * np.log(2 * np.pi * np.e)
        return bool(smooth() - own < found.length - _SHORT)

    def too_few_rows(self, found: Fit) -> bool:
        needed = _ROWS_PER_NUMBER * (found.jacobian.shape[1] + 2)
        return not found.exact and len(found.residuals) < needed

    def untested(self, groups: Sequence[Product]) -> tuple[Product, int] | None:
        """The first of these groups that takes too few values to show its effect, and how many."""
        table = self.sample.table
        ordered = np.sort(snap(table.columns(groups)), axis=0)
        counts = 1 + (np.diff(ordered, axis=0) > 1e-6 * np.abs(ordered[1:])).sum(axis=0)
        few = np.flatnonzero(counts < min(_FEWEST_SETTINGS, len(ordered)))
        return (groups[few[0]], int(counts[few[0]])) if few.size else None


def _jackknife(found: Fit, labels: np.ndarray) -> np.ndarray:
    """The spread of the fitted numbers when each set of rows is left out, to first order."""
    sizes = np.linalg.norm(found.jacobian, axis=0).clip(1e-100)
    jacobian, members = found.jacobian / sizes, np.unique(labels)[:, None] == labels
    grams = np.tensordot(members, jacobian[:, :, None] * jacobian[:, None], 1)
    pulls = members @ (jacobian * found.residuals[:, None])
    rest = grams.sum(axis=0) - grams + 1e-14 * np.eye(len(sizes))
    shifts = np.linalg.solve(rest, pulls[..., None])[..., 0]
    return np.sqrt((1 - 1 / len(members)) * (shifts**2).sum(axis=0)) / sizes
