"""Testing one proposed symmetry on held-out rows.

A loss is learnt from the training rows. If g is a symmetry, a held-out row and its image under g
have the same expected loss, however poor the model. So the test is valid with any model, and a
good one gives it power. Compare Lopez-Paz and Oquab, "Revisiting Classifier Two-Sample Tests".
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import NearestNeighbors

from symlift._core.linalg import power
from symlift._symmetry.finite.rows import Rows

Move = Callable[[np.ndarray], np.ndarray]
Status = Literal["holds", "approximate", "ignored", "violated", "inconclusive"]

SIGMAS = 4  # one false rejection in 30,000, since a search runs up to a few thousand tests
LEAST_ROWS = 30  # held out, for a mean to be nearly normal
RESOLUTION = 0.16  # the asymmetry that a test must be able to reject; 800 held-out rows suffice
_FITTED_RESOLUTION = 0.1  # for a free matrix, which can make two skewed columns nearly match
_DECISIVE = 0.7  # the asymmetry of rivals that misplace most rows, as they do sharp clusters
_LABEL_RESOLUTION = 0.08  # the same for labels, as a share of variance
_RIVAL_MARGIN = 2.5  # thresholds, by which a rival must fail: its rejection was then near certain
# Where columns are tightly bound, as the distances in a molecule are, slight asymmetries show
# plainly. The tolerance grows by up to this factor if every rival shows beyond mistake.
_RIVAL_ALLOWANCE = 5
_SCREENING_ROWS = 200  # enough to reject a gross asymmetry, before all rows are spent on it
_DENSE_ROWS = 2500  # where the work grows with the square of the rows
FEW_COLUMNS = 6  # in which near neighbours still resolve a density


@dataclass(frozen=True)
class ElementTest:
    """What held-out rows say of one generator of a finite symmetry.

    Attributes
    ----------
    status : str
        ``"holds"``: no asymmetry showed, in a test that had the power to show one.
        ``"approximate"``: one showed, but it is within the tolerance. ``"ignored"``: the labels
        hardly depend on the columns that are moved. Proposals that are not kept are ``"violated"``
        or ``"inconclusive"``.
    asymmetry : float
        0 for a symmetry, and about 1 for a gross violation. For a distribution, it is how well a
        score tells moved rows from real ones: 2 AUC − 1, or the excess share of outliers. For
        labels, it is the root mean square change in y, over that from shuffling the moved columns.
    noise : float
        The standard error of the asymmetry.
    threshold : float
        The largest asymmetry that chance explains.
    """

    status: Status
    asymmetry: float
    noise: float
    threshold: float

    @property
    def kept(self) -> bool:
        """Whether the generator belongs in the group."""
        return self.status in ("holds", "approximate", "ignored")


_UNTESTED = ElementTest("inconclusive", 0.0, 1.0, 1.0)


def _mean_and_error(values: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """With the cluster-robust standard error."""
    sums = np.bincount(groups, values - values.mean())
    return float(values.mean()), float(np.sqrt(sums @ sums) / len(values))


class DistributionTest:
    """Whether moved rows can be told from real ones, by any of three scores.

    They are the distance to the nearest training rows, the same in a few related columns, and a
    witness of the moments that the move changes on the training rows.
    """

    def __init__(self, train: Rows, held: Rows, tolerance: float) -> None:
        if train.X.shape[1] > FEW_COLUMNS:  # where rows are costly, and these resolve 0.07
            train, held = (r.take(np.arange(min(len(r.X), 2 * _DENSE_ROWS))) for r in (train, held))
        self._train, self._held, self._tolerance = train, held, tolerance
        standard = train.standardised(train.X)
        n, d = standard.shape
        ridge = 0.1 * d / n * np.eye(d)  # keeps the smallest variances from being overfitted
        self._whiten = power(np.cov(standard.T).reshape(d, d) + ridge, -0.5).astype(np.float32)
        self._most = len(held.X) if d <= 4 else _DENSE_ROWS
        self._distance = _neighbour_distance(standard[: self._most] @ self._whiten)
        self._typical = self._global_score(held.X[: self._most])
        self._known, self._fresh = (_hermite(train.normal_scores(r.X)) for r in (train, held))
        flat = self._known.reshape(n, -1)
        self._products = (flat.T @ flat / n).reshape(2 * self._known.shape[1:])

    def __call__(
        self, move: Move, rivals: Iterable[Move] = (), fitted: bool = False
    ) -> ElementTest:
        """``rivals`` are wrong moves that resemble this one, and show whether the test has power.

        A move that was ``fitted`` to the data has the least asymmetry that the rows allow, so it
        must stand out from its rivals. Any other needs them only when the rows are few.
        """
        moved = move(self._held.X)
        rows = np.flatnonzero((moved != self._held.X).any(1))
        if len(np.unique(self._held.groups[rows])) < LEAST_ROWS / 2 or len(rows) < LEAST_ROWS:
            return _UNTESTED
        # The most that is tolerated beside rivals which can always be told from real rows.
        most, measures = self._tolerance * (1 if fitted else _RIVAL_ALLOWANCE), []
        for value, noise in self._measures(move, most):
            if value > SIGMAS * noise and value + 2 * noise > most:
                return ElementTest("violated", value, noise, SIGMAS * noise)
            measures.append((value, noise))
        values, noises = np.array(measures).T
        thresholds, bounds = SIGMAS * np.maximum(noises, 1 / len(rows)), values + 2 * noises
        # Of d²/2 pairs of columns, some are nearly alike by chance, so the bound allows for all.
        widest = values + max(2, np.sqrt(2 * np.log(moved.shape[1] ** 2 / 2 + 1))) * noises
        rejected, sharp = values > thresholds, max(*thresholds, *widest) <= RESOLUTION
        allowed = np.full(len(values), self._tolerance)
        if fitted or not sharp or (bounds > allowed)[rejected].any():
            others = [[value for value, _ in self._measures(rival, np.inf)] for rival in rivals]
            typical = np.median(others, axis=0) if others else np.zeros(len(values))
            sharp = bool((typical > _RIVAL_MARGIN * np.maximum(thresholds, bounds)).any())
            if fitted and typical.max() < _DECISIVE:
                sharp &= max(*thresholds, *bounds) <= _FITTED_RESOLUTION
            scale = np.minimum(2 * typical, 1) if fitted else _RIVAL_ALLOWANCE * typical.max() ** 2
            allowed *= scale if fitted else max(scale, 1)
        status: Status = "approximate" if rejected.any() else "holds"
        # To be within the tolerance, it must be so on every score.
        sharp &= not rejected.any() or (bounds <= np.maximum(allowed, self._tolerance)).all()
        status = status if sharp else "inconclusive"
        status = "violated" if (bounds > allowed)[rejected].any() else status
        worst = np.argmax(np.where(rejected, values, -1) if rejected.any() else bounds)
        return ElementTest(status, *(float(each[worst]) for each in (values, noises, thresholds)))

    def _measures(self, move: Move, hopeless: float) -> Iterator[tuple[float, float]]:
        """Two asymmetries for each score, with their errors; the cheapest come first.

        If the first rows already show more than ``hopeless``, that figure comes before them.
        """
        held, most = self._held, self._most
        moved = move(held.X)
        changed = moved != held.X
        rows, columns = changed.any(1), np.flatnonzero(changed.any(0))

        def compare(before: np.ndarray, after: np.ndarray) -> Iterator[tuple[float, float]]:
            used = np.flatnonzero(rows[: len(after)])
            if not len(used):
                yield from [(0.0, 1.0)] * 2
                return
            before, after, groups = before[used], after[used], held.groups[used]
            ranks = rankdata(np.r_[before, after]).reshape(2, -1)
            yield _mean_and_error((ranks[1] - ranks[0]) / len(used), groups)
            far = np.quantile(before, 0.98)
            yield _mean_and_error((after > far).astype(float) - (before > far), groups)

        if hopeless < 1 and rows[:_SCREENING_ROWS].sum() > LEAST_ROWS:
            value, noise = next(compare(self._typical, self._global_score(moved[:_SCREENING_ROWS])))
            if value > max(SIGMAS * noise, hopeless + 2 * noise):
                yield value, noise
        after = self._fresh.copy()
        after[:, :, columns] = _hermite(self._train.normal_scores(moved, columns))
        witness = self._witness(move, columns)
        yield from compare(witness(self._fresh), witness(after))
        yield from compare(self._typical, self._global_score(moved[:most]))
        if held.X.shape[1] > FEW_COLUMNS and len(columns):
            near = self._related(columns)
            distance = _neighbour_distance(self._known[:_DENSE_ROWS, 0, near])
            yield from compare(*(distance(Z[:_DENSE_ROWS, 0, near]) for Z in (self._fresh, after)))
        elif held.X.shape[1] > FEW_COLUMNS:
            yield from [(0.0, 1.0)] * 2

    def _global_score(self, X: np.ndarray) -> np.ndarray:
        return self._distance(self._train.standardised(X) @ self._whiten)

    def _witness(self, move: Move, columns: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A sum of features and their products, weighted by how far the move shifts their means."""
        after = self._known.copy()
        after[:, :, columns] = _hermite(self._train.normal_scores(move(self._train.X), columns))
        n, own = len(after), after[:, :, columns].reshape(len(after), -1)
        means = own.mean(0) - self._known[:, :, columns].reshape(n, -1).mean(0)
        pairs = own.T @ after.reshape(n, -1) / n - self._products[:, columns].reshape(
            len(means), -1
        )
        # Cubing leaves the many shifts that are mere noise little weight.
        means, pairs = means**3, pairs**3

        def score(features: np.ndarray) -> np.ndarray:
            weights = features.reshape(len(features), -1) @ pairs.T + means
            return (features[:, :, columns].reshape(len(features), -1) * weights).sum(1)

        return score

    def _related(self, columns: np.ndarray) -> np.ndarray:
        """Up to two of the moved columns, and those that depend on them most."""
        dependence = (self._products[:, columns] ** 2).sum((0, 2))
        dependence[np.arange(len(columns)), columns] = 0
        leaders = np.argsort(-dependence.max(1))[:2]
        strength = dependence[leaders].max(0)
        strength[columns[leaders]] = np.inf
        return np.argsort(-strength)[: FEW_COLUMNS - 1]


def _hermite(scores: np.ndarray) -> np.ndarray:
    """``(n, 2, d)``: the first two Hermite polynomials."""
    return np.stack([scores, (scores**2 - 1) * np.float32(0.5**0.5)], axis=1)


def _neighbour_distance(known: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    method = "kd_tree" if known.shape[1] <= FEW_COLUMNS else "brute"
    index = NearestNeighbors(n_neighbors=3, algorithm=method).fit(known)
    return lambda rows: index.kneighbors(rows)[0].mean(1)


class ExactTest:
    """Whether a move maps the table onto itself, as it does a complete list of cases."""

    def __init__(self, rows: Rows) -> None:
        self._X = rows.X
        self._labels = rows.X[:, :0] if rows.Y is None else rows.Y.round(6)
        self._own = self._hashes(rows.X)

    def __call__(
        self, move: Move, rivals: Iterable[Move] = (), fitted: bool = False
    ) -> ElementTest:
        moved = self._hashes(move(self._X))
        if not np.array_equal(np.sort(moved), np.sort(self._own)):
            return ElementTest("violated", 1.0, 0.0, 0.0)
        # The counts of a few different rows could agree by chance.
        enough = len(np.unique(moved[moved != self._own])) >= LEAST_ROWS
        return ElementTest("holds", 0.0, 0.0, 0.0) if enough else _UNTESTED

    def _hashes(self, X: np.ndarray) -> np.ndarray:
        table = pd.DataFrame(np.c_[X, self._labels] + 0.0)  # which turns −0 into 0
        return pd.util.hash_pandas_object(table, index=False).to_numpy()


class LabelTest:
    """Whether a model of y predicts a held-out row's label as well from the row's image.

    The rise in squared error estimates the mean squared change in y. It is measured against the
    rise when the moved columns are shuffled, which is all that a move of them could change.
    """

    def __init__(self, train: Rows, held: Rows, tolerance: float, rng: np.random.Generator) -> None:
        held = held.take(np.arange(min(len(held.X), _DENSE_ROWS)))
        self._held, self._tolerance, self._n_train = held, tolerance, len(train.X)
        self._predict = _fit_labels(train, rng)
        self._loss = self._losses(held.X, np.arange(len(held.X)))
        low, high = train.X.min(0), train.X.max(0)
        self._bounds = low - 0.1 * (high - low), high + 0.1 * (high - low)
        gain, noise = _mean_and_error((np.asarray(held.Y) ** 2).sum(1) - self._loss, held.groups)
        self.explained = gain if gain > SIGMAS * noise else 0.0
        """The share of y's variance that the model predicts, or 0 if that could be chance."""

    def __call__(
        self, move: Move, rivals: Iterable[Move] = (), fitted: bool = False
    ) -> ElementTest:
        """The shuffle is the rival here, so the other arguments have no effect."""
        X, (low, high) = self._held.X, self._bounds
        moved = move(X)
        changed = moved != X
        # Beyond the data the model says nothing.
        inside = ((low <= moved) & (moved <= high) | ~changed).all(1)
        rows = np.flatnonzero(changed.any(1) & inside)
        if len(rows) < LEAST_ROWS or inside.mean() < 0.25 or not self.explained:
            return _UNTESTED
        shuffled = np.where(changed.any(0), np.roll(X, 1, axis=0), X)
        for used in (rows[:_SCREENING_ROWS], rows)[len(rows) <= _SCREENING_ROWS :]:
            rise, noise = self._rise(moved, used)
            stake, stake_noise = self._rise(shuffled, used)
            stake = min(stake, 2 * self.explained)  # beyond that, the model is extrapolating
            if rise - SIGMAS * noise > self._tolerance**2 * max(stake, self.explained):
                return self._scaled("violated", rise, noise, max(stake, rise))
        # The model cannot have learnt an asymmetry below the noise of its own training rows.
        floor = 2 * SIGMAS**2 * self._loss.mean() / self._n_train
        if stake - 2 * stake_noise <= self._tolerance**2 * self.explained + floor / SIGMAS:
            sharp = SIGMAS * stake_noise + floor <= _LABEL_RESOLUTION * self.explained
            return self._scaled("ignored" if sharp else "inconclusive", rise, noise, self.explained)
        if rise > SIGMAS * noise:
            slight = rise + 2 * noise <= self._tolerance**2 * stake
            return self._scaled("approximate" if slight else "violated", rise, noise, stake)
        sharp = max(SIGMAS * noise, rise + SIGMAS * noise, floor) <= _LABEL_RESOLUTION * stake
        return self._scaled("holds" if sharp else "inconclusive", rise, noise, stake)

    def _rise(self, X: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
        return _mean_and_error(self._losses(X, rows) - self._loss[rows], self._held.groups[rows])

    def _losses(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return ((self._predict(X[rows]) - np.asarray(self._held.Y)[rows]) ** 2).sum(1)

    @staticmethod
    def _scaled(status: Status, rise: float, noise: float, unit: float) -> ElementTest:
        """From variances to root mean squares."""
        value, upper, threshold = (
            float(np.sqrt(max(each, 0) / max(unit, 1e-12)))
            for each in (rise, max(rise, 0) + noise, SIGMAS * noise)
        )
        return ElementTest(status, value, upper - value, threshold)


Test = DistributionTest | ExactTest | LabelTest


def _fit_labels(train: Rows, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    """A weighted mean of kernel ridge regression, for smooth maps, and boosting, for rough ones."""
    Z, Y = train.standardised(train.X).astype(float), np.asarray(train.Y)
    seed, check = int(rng.integers(2**31)), np.unique(train.groups, return_inverse=True)[1] % 5 == 0

    def kernel(rows: np.ndarray, width: float, alpha: float) -> Move:
        model = KernelRidge(kernel="rbf", gamma=width / max(Z.var(0).sum(), 1e-9), alpha=alpha)
        model.fit(Z[rows], Y[rows])
        return lambda new: model.predict(new).reshape(len(new), -1)

    fitting = np.flatnonzero(~check)
    trials = {
        options: kernel(fitting[:1000], *options)(Z[check])
        for options in product((0.03, 0.3, 1.5), (1e-5, 1e-2, 1.0))
    }
    best = min(trials, key=lambda options: ((trials[options] - Y[check]) ** 2).sum())
    trees = [
        HistGradientBoostingRegressor(
            max_iter=150, max_leaf_nodes=15, early_stopping=False, random_state=seed
        ).fit(Z[fitting], column)
        for column in Y[fitting].T
    ]

    def boosted(new: np.ndarray) -> np.ndarray:
        return np.column_stack([tree.predict(new) for tree in trees])

    weights = nnls(np.c_[trials[best].ravel(), boosted(Z[check]).ravel()], Y[check].ravel())[0]
    models = (kernel(np.arange(min(len(Z), _DENSE_ROWS)), *best), boosted)
    # A model with a slight weight would only cost time.
    weights = np.where(weights > 0.1 * weights.sum(), weights, 0)
    weights /= max(weights.sum(), 1e-9)

    def predict(X: np.ndarray) -> np.ndarray:
        new = train.standardised(X).astype(float)
        parts = (w * model(new) for w, model in zip(weights, models, strict=True) if w)
        return sum(parts, np.zeros((len(X), Y.shape[1])))

    return predict
