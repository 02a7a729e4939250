"""Proposing sums and ratios of sums, by sparse regression on products and functions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symlift._units.laws.search.goals import Goal, Logarithm
from symlift._units.laws.search.library import Library, Parts
from symlift._units.laws.search.numbers import ONE, Number
from symlift._units.laws.search.sparse import COEFFICIENT, best_subsets, solve, span
from symlift._units.laws.search.tree import Factor, Product, Table, Term

_MOST_PAIRS = 2000
_MOST_BELOW = 40  # groups that may enter a denominator
_BLOCK_ROWS = 100
_BLOCKS = (7, 18)  # products that are tried together with each function


@dataclass(frozen=True)
class Terms:
    """Candidate terms: each of the ``pairs`` is a product and a part, or −1 for no part."""

    products: list[Product]
    parts: list[Factor]
    pairs: np.ndarray  # (terms, 2)
    values: np.ndarray  # (n, terms)
    lengths: np.ndarray

    @classmethod
    def of(
        cls, table: Table, products: list[Product], nats: np.ndarray, parts: Parts | None
    ) -> "Terms":
        """Every product, and the shortest pairs of a product and a part."""
        values, nats = table.columns(products), nats + COEFFICIENT
        pairs = np.column_stack([np.arange(len(products)), np.full(len(products), -1)])
        if not parts or not parts.factors:
            return cls(products, [], pairs, values, nats)
        both = nats[:, None] + parts.lengths
        shortest = np.argsort(both + parts.lengths, axis=None, kind="stable")[:_MOST_PAIRS]
        i, j = np.unravel_index(shortest, both.shape)
        pairs, nats = np.vstack([pairs, np.column_stack([i, j])]), np.append(nats, both[i, j])
        values = np.hstack([values, values[:, i] * parts.values[:, j]])
        return cls(products, parts.factors, pairs, values, nats)

    def term(self, position: int, coefficient: float) -> Term:
        i, j = self.pairs[position]
        return Term(Number(coefficient), self.products[i], (self.parts[j],) if j >= 0 else ())


def sums(goal: Goal, library: Library, parts: Parts | None, depth: int) -> Iterator[Term]:
    """Sums of up to ``depth`` products, each times at most one of the ``parts``."""
    table, (products, nats) = library.table, _products(goal, library)
    yield from _select(goal, library, Terms.of(table, products, nats, None), depth)
    if not parts or not parts.factors:
        return
    yield from _select(goal, library, Terms.of(table, products, nats, parts), min(depth, 3))
    # A function often stands in several terms, or helps only beside several plain ones.
    for size in _BLOCKS:
        for j in _best_parts(goal, table.columns(products[:size]), parts):
            one = Parts([parts.factors[j]], parts.values[:, [j]], parts.lengths[[j]])
            terms = Terms.of(table, products[:size], nats[:size], one)
            yield from _select(goal, library, terms, max(depth, 5))


def ratios(goal: Goal, library: Library, depth: int) -> Iterator[Term]:
    """Ratios of sums: the goal times a group is a term like any other, on the other side."""
    terms = Terms.of(library.table, *_products(goal, library), None)
    return _select(goal, library, terms, depth, _MOST_BELOW)


def _products(goal: Goal, library: Library) -> tuple[list[Product], np.ndarray]:
    """Short products of the goal's dimension, and those near its own power law."""
    log = Logarithm(goal, library)
    centre = log.scale
    if log.known.sum() > log.given.shape[1]:
        centre = centre + solve(log.given, log.target)[1:].round() @ library.basis[log.varies]
    return library.near(centre, goal.power)


def _best_parts(goal: Goal, products: np.ndarray, parts: Parts) -> list[int]:
    """The parts that explain most when all the products may multiply them or stand alone."""
    known = np.flatnonzero(np.isfinite(goal.values * goal.weights))[:_BLOCK_ROWS]
    plain = (products * goal.weights[:, None])[known]
    plain = plain[:, np.isfinite(plain).all(axis=0)][:, : len(known) // 4]
    usable = np.flatnonzero(np.isfinite(parts.values).all(axis=0))
    if not (plain.size and usable.size):
        return []
    basis, target = span(plain), (goal.values * goal.weights)[known]
    target = target - basis @ (basis.T @ target)
    blocks = parts.values[known].T[usable, None] * basis.T  # (parts, products, n)
    sizes = np.linalg.norm(blocks, axis=2, keepdims=True)
    blocks /= np.where(sizes > 1e-100, sizes, np.inf)
    blocks -= blocks @ basis @ basis.T
    grams = blocks @ blocks.transpose(0, 2, 1) + 1e-12 * np.eye(basis.shape[1])
    overlaps = blocks @ target
    gains = (np.linalg.solve(grams, overlaps[..., None])[..., 0] * overlaps).sum(axis=1)
    left = np.maximum(target @ target - gains, 1e-6 * (target @ target) + 1e-300)
    scores = 0.5 * len(target) * np.log(left) + 2 * parts.lengths[usable]
    return usable[np.argsort(scores)[:2]].tolist()


def _select(
    goal: Goal, library: Library, terms: Terms, depth: int, n_below: int = 0
) -> Iterator[Term]:
    table, below, n_above = library.table, library.groups[:n_below], len(terms.lengths)
    columns = np.hstack([terms.values, -goal.values[:, None] * table.columns(below)])
    nats = np.append(terms.lengths, library.group_lengths[:n_below] + COEFFICIENT)
    known = np.isfinite(goal.values * goal.weights)
    columns, target = (columns * goal.weights[:, None])[known], (goal.values * goal.weights)[known]
    for subset in best_subsets(columns, target, nats, depth=depth, keep=2):
        solution = solve(columns[:, subset], target)
        order = np.argsort(-np.abs(solution) * np.linalg.norm(columns[:, subset], axis=0))
        chosen = [(subset[i], float(solution[i])) for i in order]
        above = [terms.term(j, c) for j, c in chosen if j < n_above]
        if not above or not (lead := above[0].coefficient.value):
            continue
        rest = [t._replace(coefficient=Number(t.coefficient.value / lead)) for t in above[1:]]
        factors = [Factor("", (above[0]._replace(coefficient=ONE), *rest))]
        if under := [Term(Number(c), below[j - n_above]) for j, c in chosen if j >= n_above]:
            factors.append(Factor("", (Term(ONE, table.one), *under), -ONE))
        yield goal.restore(Term(Number(lead), table.one, tuple(factors)))
