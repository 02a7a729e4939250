"""Proposing products of factors, which are sums in the logarithm of the target."""

from collections.abc import Iterator, Sequence
from itertools import product as combinations_of

import numpy as np

from symlift._units.design.lattice import lengths
from symlift._units.design.scaling import log_product
from symlift._units.laws.search.fitting import TEMPERED_ROWS
from symlift._units.laws.search.goals import Goal, Logarithm
from symlift._units.laws.search.library import Library, Parts
from symlift._units.laws.search.numbers import ONE, Number
from symlift._units.laws.search.sparse import COEFFICIENT, best_subsets, solve
from symlift._units.laws.search.tree import Factor, Product, Table, Term, evaluate_factor

_MOST_SIGNS = 8


def products(
    goal: Goal, library: Library, parts: Parts | None, depth: int, *, free: bool = True
) -> Iterator[Term]:
    """A power law times up to ``depth`` powers of the ``parts`` or exponentials of groups.

    Unless it is ``free``, the power law is the simplest scale. Fitted exponents let so many parts
    imitate a plain exponential that it would not stand out among them.
    """
    table, log = library.table, Logarithm(goal, library, free)
    if log.known.sum() <= log.given.shape[1]:
        return
    subsets: list[Sequence[int]] = [()]
    factors, columns = [], np.empty((len(log.target), 0))
    if depth and library.groups:
        parts = parts or Parts([], np.empty((len(goal.values), 0)), np.empty(0))
        growing = library.groups[:150]
        factors = [*parts.factors, *(Factor("exp", (Term(ONE, g),)) for g in growing)]
        columns = log.weighted(np.hstack([np.log(np.abs(parts.values)), table.columns(growing)]))
        nats = np.concatenate([parts.lengths, library.group_lengths[:150] + 2.5]) + COEFFICIENT
        subsets = [*best_subsets(columns, log.target, nats, depth=depth, keep=8, given=log.given)]
    for subset in subsets:
        solution = solve(np.hstack([log.given, columns[:, subset]]), log.target).tolist()
        slopes, powers = solution[1 : log.given.shape[1]], solution[log.given.shape[1] :]
        loose = [
            Factor("", (Term(ONE, table.product(row)),), Number(slope), odd=False)
            for row, slope in zip(library.basis[log.varies], slopes, strict=True)
        ]
        raised, exponent = [], []
        for factor, power in zip((factors[j] for j in subset), powers, strict=True):
            if factor.function == "exp":
                exponent.append(Term(Number(power), factor.terms[0].product))
            else:
                raised.append(factor._replace(power=Number(power)))
        product, raised, sign = _signs(goal, table, Product(tuple(log.scale.tolist())), raised)
        raised += [Factor("exp", tuple(exponent))] * bool(exponent)
        coefficient = Number(sign * float(np.exp(solution[0])))
        yield goal.restore(Term(coefficient, product, (*loose, *raised)))


def _signs(
    goal: Goal, table: Table, product: Product, factors: list[Factor]
) -> tuple[Product, list[Factor], float]:
    """Decide which variables and factors pass their signs on, and find the sign that is left."""
    variables = sorted(table.signed)[:_MOST_SIGNS]
    bases = [evaluate_factor(factor._replace(power=ONE), table) for factor in factors]
    negative = np.reshape([*table.values.T[variables], *bases], (-1, len(goal.values))) < 0
    flips = np.array(list(combinations_of((0, 1), repeat=len(negative))))
    votes = (1 - 2 * (flips @ negative % 2)) @ np.nan_to_num(np.tanh(goal.values * goal.weights))
    best = int(np.abs(votes).round(6).argmax())
    odd = flips[best].astype(bool).tolist()
    product = product._replace(odd=frozenset(j for j, o in zip(variables, odd, strict=False) if o))
    factors = [f._replace(odd=o) for f, o in zip(factors, odd[len(variables) :], strict=True)]
    return product, factors, float(np.sign(votes[best]) or 1)


def single_powers(goal: Goal, library: Library) -> Iterator[Term]:
    """A short scale times one group to a fitted power, as most engineering correlations are."""
    table, log = library.table, Logarithm(goal, library)
    if not library.groups or log.known.sum() < 4:
        return
    scales = library.scales(goal.power)[:40]
    unit = log.given[:, :1] / np.linalg.norm(log.given[:, 0])
    targets = log.target[:, None] - log.weighted(log_product(log.logs, scales - log.scale))
    columns = log.weighted(np.log(np.abs(table.columns(library.groups))))
    targets, columns = (v - unit @ (unit.T @ v) for v in (targets, columns))
    overlaps, sizes = targets.T @ columns, (columns**2).sum(axis=0)
    left = ((targets**2).sum(axis=0)[:, None] - overlaps**2 / sizes).clip(1e-20)
    # Of a group and its inverse, the one with a positive power is taken.
    nats = lengths(scales)[:, None] + library.group_lengths + np.where(overlaps < 0, np.inf, 0)
    scores = (0.5 * n * np.log(left) + nats for n in (len(unit), min(len(unit), TEMPERED_ROWS)))
    for flat in np.unique([np.argsort(score, axis=None)[:3] for score in scores]):
        i, j = np.unravel_index(flat, nats.shape)
        power = Number(float(overlaps[i, j] / sizes[j]))
        factor = Factor("", (Term(ONE, library.groups[j]),), power, odd=False)
        product, _, sign = _signs(goal, table, Product(tuple(scales[i].tolist())), [])
        yield goal.restore(Term(Number(sign), product, (factor,)))
