"""The moments of columns and of pairs, which a signed permutation must keep to be proposed.

A *point* is a column with a sign: ``j`` for column j, and ``d + j`` for its negative.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri
from sklearn.linear_model import Ridge

from symlift._symmetry.finite.rows import Rows

_MISS = 1e-3  # the chance that noise alone strikes out a true symmetry


@dataclass(frozen=True)
class PairMoments:
    """``alone[i, p]`` is how unlike column i is to point p. Above 1 is more than noise."""

    alone: np.ndarray
    marginals: np.ndarray
    """The same, without regard to the labels."""
    pairs: np.ndarray
    """``(kinds, d, d)``: means of products of two columns' normal scores, or their squares."""
    variances: np.ndarray
    odd: np.ndarray
    """``(kinds, 2)``: whether a kind changes sign with its first and with its second column."""
    limit: float
    """The largest squared difference that noise explains, over its variance."""

    @classmethod
    def of(cls, rows: Rows, tolerance: float, exact: bool = False) -> "PairMoments":
        """With ``exact``, the moments of these very rows must agree, but for rounding of ranks."""
        (n, d), size = rows.X.shape, 1e5 if exact else rows.effective_size
        scores = rows.normal_scores(rows.X).astype(float)
        powers = [_standard(scores), _standard(_standard(scores) ** 2)]
        kinds = [(np.ones(n), a, b) for a in (0, 1) for b in (0, 1)]
        if rows.Y is not None:
            additive = np.hstack([*powers, powers[0] * powers[1]])
            fit = Ridge(alpha=additive.shape[1]).fit(additive, rows.Y).predict(additive)
            residuals = _standard(rows.Y - fit.reshape(n, -1))
            kinds += [(each, 0, 0) for each in residuals.T]
        # Partial correlations tell apart columns that are nearly copies of each other.
        ridge = (1 if exact else 0.01 + d / n) * np.eye(d)
        powers.append(_standard(powers[0] @ np.linalg.inv(powers[0].T @ powers[0] / n + ridge)))
        kinds.append((np.ones(n), 2, 2))
        pairs = np.array([powers[a].T * w @ powers[b] / n for w, a, b in kinds])
        squares = np.array([powers[a].T ** 2 * w**2 @ powers[b] ** 2 / n for w, a, b in kinds])
        limit = float(ndtri(_MISS / (2 * len(kinds) * d * d)) ** 2)
        # A difference within the tolerance is proposed too, however many rows there are.
        least = tolerance**2 / (2 * limit) + 1 / size**2
        marginals = _marginal_misfit(rows, limit * max(1 / size, least))
        alone = marginals
        for labels in () if rows.Y is None else _standard(rows.Y).T:
            for sign, power in zip((-1, 1), powers, strict=False):
                terms = power * labels[:, None]
                means, noise = terms.mean(0), np.maximum(terms.var(0) / size, least)
                gaps = means[:, None] - np.r_[means, sign * means]
                alone = np.maximum(alone, gaps**2 / limit / (noise[:, None] + np.tile(noise, 2)))
        odd = np.array([(a != 1, b != 1) for _, a, b in kinds])
        return cls(
            alone, marginals, pairs, np.maximum((squares - pairs**2) / size, least), odd, limit
        )

    def loosened(self) -> "PairMoments":
        """As uncertain as with a third of the rows, and without the partial correlations."""
        pairs, variances, odd = self.pairs[:-1], self.variances[:-1], self.odd[:-1]
        return replace(self, pairs=pairs, variances=variances, odd=odd, limit=3 * self.limit)

    def vetoed(self, held: Rows, train: Rows, tolerance: float) -> "PairMoments":
        """Without the moves between columns that differ once the held-out rows are counted too."""
        rows = Rows(np.r_[train.X, held.X], train.words, None, np.r_[train.groups, held.groups])
        noise = max(self.limit / rows.effective_size, tolerance**2 / 2)
        return replace(self, alone=np.maximum(self.alone, _marginal_misfit(rows, noise)))

    @cached_property
    def alike(self) -> np.ndarray:
        return self.alone <= 1

    def misfit(
        self, i: np.ndarray | int, p: np.ndarray | int, k: np.ndarray, q: np.ndarray
    ) -> np.ndarray:
        """How unlike the columns (i, k) are to the points (p, q). Above 1 is more than noise."""
        d, worst = len(self.alike), np.zeros(())
        for pairs, variances, odd in zip(self.pairs, self.variances, self.odd, strict=True):
            sign = np.where((odd[0] & (p >= d)) ^ (odd[1] & (q >= d)), -1, 1)
            gaps = pairs[i, k] - sign * pairs[p % d, q % d]
            worst = np.maximum(worst, gaps**2 / (variances[i, k] + variances[p % d, q % d]))
        return worst / self.limit

    def allow(self, sources: np.ndarray) -> bool:
        """Whether every moment is kept when each column i takes the point ``sources[i]``."""
        columns = np.arange(len(sources))
        moved = np.flatnonzero(sources != columns)[:, None]
        return bool(
            self.alike[moved, sources[moved]].all()
            and (self.misfit(moved, sources[moved], columns, sources) <= 1).all()
        )


def _standard(values: np.ndarray) -> np.ndarray:
    spread = values.std(0)
    return (values - values.mean(0)) / np.where(spread > 1e-9, spread, np.inf)


def _marginal_misfit(rows: Rows, limit: float) -> np.ndarray:
    """Compares distribution functions at each column's quantiles. Constants are left alone."""
    (n, d), ordered = rows.X.shape, np.sort(rows.X, axis=0)
    cuts = ordered[(np.linspace(0.02, 0.98, 17) * n).astype(int)].T
    shares = np.empty((d, 2 * d, cuts.shape[1]), np.float32)
    for j, column in enumerate(np.ascontiguousarray(ordered.T)):
        shares[:, j] = column.searchsorted(cuts, "right") / n
        shares[:, d + j] = 1 - column.searchsorted(-cuts) / n
    own = shares[np.arange(d), np.arange(d)][:, None]
    pooled = (own + shares) / 2
    noise = 2 * pooled * (1 - pooled)
    misfit = ((own - shares) ** 2 / (limit * noise + 1e-12)).max(2)
    varies = ordered[0] < ordered[-1]
    allowed = varies[:, None] & np.r_[varies, varies & ~rows.words]
    allowed &= rows.words[:, None] == np.tile(rows.words, 2)
    misfit[~allowed] = np.inf
    misfit[np.arange(d), np.arange(d)] = 0
    return misfit
