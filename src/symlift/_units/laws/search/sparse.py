"""Choosing a few of thousands of columns to explain a target, by a beam search with swaps."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

Subset = tuple[int, ...]

COEFFICIENT = 3.0  # nats for the number that comes with each column
_WIDTH = 10  # subsets of each size that are extended
_FIRST_WIDTH = 60  # single columns, which are cheap to extend and often look worse than they are
_CHILDREN = 3
_TIERS = (48, 300)


def best_subsets(
    columns: np.ndarray,
    target: np.ndarray,
    lengths: np.ndarray,
    *,
    depth: int,
    keep: int,
    given: np.ndarray | None = None,
) -> list[Subset]:
    """Up to ``keep`` subsets of each size up to ``depth``, by their description length.

    ``columns`` is ``(n, candidates)``, with the nats that each takes to write in ``lengths``. The
    ``given`` columns take part in every fit at no cost. Sizes that explain no more are left out.
    """
    everything = _Beam.of(columns, target, lengths, given)
    depth = min(depth, len(target) - 2 - (0 if given is None else given.shape[1]))
    scores: list[dict[Subset, float]] = [{} for _ in range(depth)]
    # Among thousands of similar columns, long ones that fit by luck crowd out the right short ones.
    # So the shortest are searched by themselves first.
    tiers = [n for n in _TIERS if 2 * n < len(everything.rows) and depth > 1]
    for count in [*tiers, len(everything.rows)] if len(everything.rows) else []:
        if _search(everything.first(count), scores):
            break
    found, best = [], np.inf
    for of_size in filter(None, scores):
        if min(of_size.values()) < best:
            best = min(of_size.values())
            found += _ranked(of_size)[:keep]
    return [tuple(everything.usable[list(subset)].tolist()) for subset in found]


def _search(beam: "_Beam", scores: list[dict[Subset, float]]) -> bool:
    """Add to the ``scores`` of each size, and say whether a subset leaves nothing to explain."""
    parents: list[Subset] = [()]
    pruned = beam.pruned() if len(beam.rows) <= _TIERS[0] else []
    best, stale = np.inf, 0
    for size, known in enumerate(scores, 1):
        new = beam.extend(parents, _FIRST_WIDTH if size == 1 else _CHILDREN)
        for _ in range(2 * (size > 1)):
            leaders = _ranked(new)[:3]
            new |= beam.extend({s[:i] + s[i + 1 :] for s in leaders for i in range(size)}, 2)
            if _ranked(new)[:1] == leaders[:1]:
                break
        known |= new
        if not (ranked := _ranked(known)):
            break
        if known[ranked[0]] < beam.perfect:
            return True
        stale = 0 if known[ranked[0]] < best else stale + 1
        best = min(best, known[ranked[0]])
        if stale == 2:
            break
        parents = ranked[:_WIDTH] + [subset for subset in pruned if len(subset) == size]
        if size == 1:
            shortest = [(j,) for j in range(min(_FIRST_WIDTH // 2, len(beam.rows)))]
            parents = list({*ranked[: _FIRST_WIDTH // 2], *shortest})
    return False


def _ranked(scores: dict[Subset, float]) -> list[Subset]:
    return sorted(scores, key=scores.__getitem__)


def solve(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Least squares with columns of very different sizes."""
    sizes = np.linalg.norm(columns, axis=0).clip(1e-300)
    return np.linalg.lstsq(columns / sizes, target, rcond=1e-12)[0] / sizes


def span(columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the same span."""
    sizes = np.linalg.norm(columns, axis=0).clip(1e-300)
    left, singular, _ = np.linalg.svd(columns / sizes, full_matrices=False)
    return left[:, singular > 1e-6]


@dataclass(frozen=True)
class _Beam:
    """The distinct, finite columns at unit length, less the given ones; the shortest first."""

    rows: np.ndarray  # (candidates, n)
    usable: np.ndarray  # where each was among the columns
    lengths: np.ndarray
    target: np.ndarray
    floor: float  # the sum of squares that rounding leaves

    @classmethod
    def of(
        cls, columns: np.ndarray, target: np.ndarray, lengths: np.ndarray, given: np.ndarray | None
    ) -> "_Beam":
        before, floor = np.linalg.norm(columns, axis=0), 1e-15 * (target @ target) + 1e-300
        if given is not None:
            basis = span(given)
            columns, target = (v - basis @ (basis.T @ v) for v in (columns, target))
        sizes = np.linalg.norm(columns, axis=0)
        order = np.argsort(lengths, kind="stable")
        order = order[(np.isfinite(sizes) & (sizes > 1e-6 * before))[order]]
        probe = np.sin(np.arange(len(target)) ** 2.0 + 1)
        marks = np.abs((probe @ columns)[order] / sizes[order]).round(10)
        usable = order[np.sort(np.unique(marks, return_index=True)[1])]
        rows = np.ascontiguousarray((columns[:, usable] / sizes[usable]).T)
        return cls(rows, usable, lengths[usable], target, floor)

    @property
    def perfect(self) -> float:
        return 0.5 * len(self.target) * np.log(100 * self.floor)

    def first(self, count: int) -> "_Beam":
        return replace(self, rows=self.rows[:count], lengths=self.lengths[:count])

    def pruned(self) -> list[Subset]:
        """A subset of each size by backward elimination, which keeps terms that help together."""
        kept = np.arange(min(len(self.rows), len(self.target) // 2))
        gram, overlaps, found = self.rows @ self.rows.T, self.rows @ self.target, []
        while len(kept) > 1:
            inverse = np.linalg.inv(gram[np.ix_(kept, kept)] + 1e-11 * np.eye(len(kept)))
            kept = np.delete(kept, np.argmin((inverse @ overlaps[kept]) ** 2 / inverse.diagonal()))
            found.append(tuple(kept.tolist()))
        return found

    def extend(self, parents: Iterable[Subset], count: int) -> dict[Subset, float]:
        """The ``count`` best additions to each subset, with their description lengths."""
        if not (parents := sorted(parents)):
            return {}
        chosen = np.array(parents, int)
        (width, size), n = chosen.shape, len(self.target)
        bases = np.linalg.qr(self.rows[chosen].transpose(0, 2, 1))[0].transpose(0, 2, 1)
        residuals = self.target - np.einsum("wk,wkn->wn", bases @ self.target, bases)
        overlaps = (bases.reshape(-1, n) @ self.rows.T).reshape(width, size, len(self.rows))
        new = 1 - np.einsum("wkc,wkc->wc", overlaps, overlaps)
        gains = (residuals @ self.rows.T) ** 2 / np.where(new > 1e-10, new, np.inf)
        left = np.maximum((residuals**2).sum(axis=1)[:, None] - gains, self.floor)
        scores = 0.5 * n * np.log(left) + self.lengths + self.lengths[chosen].sum(axis=1)[:, None]
        scores[new <= 1e-10] = np.inf
        tops = np.argpartition(scores, min(count, len(self.rows)) - 1, axis=1)[:, :count]
        return {
            tuple(sorted([*parent, j])): float(row[j])
            for parent, top, row in zip(chosen.tolist(), tops.tolist(), scores, strict=True)
            for j in top
            if row[j] < np.inf
        }
