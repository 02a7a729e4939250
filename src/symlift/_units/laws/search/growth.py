"""Improving a formula by one more term anywhere in its tree, or by freeing its exponents."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from symlift._units.laws.search.fitting import Fit, Sample
from symlift._units.laws.search.library import Library
from symlift._units.laws.search.numbers import ONE, Number
from symlift._units.laws.search.sparse import best_subsets, solve
from symlift._units.laws.search.sums import Terms
from symlift._units.laws.search.tree import Factor, Product, Term, evaluate

Graft = Callable[[Term], Term]  # puts a dimensionless term at one place of a tree

_NUDGE = 1e-6
_MOST_LOOSE = 4  # groups whose exponents may all be fitted within a sum


def grown(fit: Fit, sample: Sample, library: Library) -> Iterator[Term]:
    """For each place, the terms whose first-order effect there explains the residuals best."""
    table = sample.table
    groups, nats = [table.one, *library.groups], np.append(0, library.group_lengths)
    terms = Terms.of(table, groups, nats, library.features)
    before = evaluate(fit.tree, table)
    for graft in _grafts(fit.tree):
        effect = evaluate(graft(Term(Number(_NUDGE), table.one)), table) - before
        columns = terms.values * (effect / _NUDGE / sample.noises[fit.floor])[:, None]
        options = best_subsets(
            columns, -fit.residuals, terms.lengths, depth=1, keep=2, given=fit.jacobian
        )
        for (j,) in options:
            step = solve(np.column_stack([columns[:, j], fit.jacobian]), -fit.residuals)[0]
            yield graft(terms.term(j, float(step)))


def _grafts(root: Term) -> list[Graft]:
    """A new term beside the whole formula, in a new bracket, or within any of its sums."""
    one = root.product.times(root.product, -1)
    whole = root._replace(coefficient=ONE)

    def beside(new: Term) -> Term:
        scaled = new._replace(product=new.product.times(_like(root)))
        return Term(root.coefficient, one, (Factor("", (whole, scaled)),))

    def bracket(new: Term) -> Term:
        factor = Factor("", (Term(ONE, one), new), Number(1.0))
        return root._replace(factors=(*root.factors, factor))

    # A fitted power of a group stays outside, so that it is not mistaken for part of a sum.
    fixed = all(factor.power.exact or not factor.is_product for factor in root.factors)
    return [bracket, *[beside] * (fixed and bool(root.factors)), *_within(root)]


def _like(term: Term) -> Product:
    """A product with the term's dimension, part of which its brackets may carry."""
    product = term.product
    for factor in term.factors:
        if not factor.function and factor.power.exact:
            product = product.times(_like(factor.terms[0]), factor.power.value, factor.odd)
    return product


def _within(term: Term) -> Iterator[Graft]:
    for i, factor in enumerate(term.factors):
        if not factor.is_product:
            yield partial(_append, term, i)
        for j, inner in enumerate(factor.terms):
            yield from (partial(_deeper, term, i, j, graft) for graft in _within(inner))


def _append(term: Term, i: int, new: Term) -> Term:
    terms = term.factors[i].terms
    return _put(term, i, (*terms, new._replace(product=new.product.times(_like(terms[0])))))


def _deeper(term: Term, i: int, j: int, graft: Graft, new: Term) -> Term:
    terms = term.factors[i].terms
    return _put(term, i, (*terms[:j], graft(new), *terms[j + 1 :]))


def _put(term: Term, i: int, terms: tuple[Term, ...]) -> Term:
    """The term with other terms in its factor ``i``."""
    changed = term.factors[i]._replace(terms=terms)
    return term._replace(factors=(*term.factors[:i], changed, *term.factors[i + 1 :]))


def loosened(term: Term, library: Library) -> Iterator[Term]:
    """The tree with fitted exponents in one term, as in 1 + 0.15·Re^0.687, or in it and outside."""
    groups = [Term(ONE, library.table.product(row)) for row in library.basis]
    free = tuple(Factor("", (group,), Number(0.0), odd=False) for group in groups)

    def loose(of: Term) -> Term:
        fixed = (factor for factor in of.factors if factor.power.exact or not factor.is_product)
        return of._replace(factors=(*fixed, *free))

    yield loose(term)
    for i, factor in enumerate(term.factors):
        if factor.is_product or len(factor.terms) > 3 or len(free) > _MOST_LOOSE:
            continue
        for j, inner in enumerate(factor.terms):
            if not inner.factors:
                changed = _put(term, i, (*factor.terms[:j], loose(inner), *factor.terms[j + 1 :]))
                yield from (changed, loose(changed))


def rewritten(term: Term) -> Iterator[Term]:
    """The same formula in other ways, of which one may be shorter or have simpler numbers."""
    lead = term.coefficient.value
    yield from _shifted(term)
    for i, factor in enumerate(term.factors):
        if factor.is_product:
            continue
        for j, inner in enumerate(factor.terms):
            for shifted in _shifted(inner):
                yield _put(term, i, (*factor.terms[:j], shifted, *factor.terms[j + 1 :]))
        if factor.function:
            continue
        # Any term of a bracket may have the coefficient 1, or the bracket may take the outer one.
        for unit in factor.terms:
            size = unit.coefficient.value
            outside = abs(size) ** factor.power.value * (np.sign(size) if factor.odd else 1)
            terms = tuple(
                t._replace(coefficient=ONE) if t is unit else _times(t, 1 / size)
                for t in factor.terms
            )
            yield _put(term, i, terms)._replace(coefficient=Number(float(lead * outside)))
        if factor.power == ONE and factor.odd:
            terms = tuple(_times(inner, lead) for inner in factor.terms)
            yield _put(term, i, terms)._replace(coefficient=ONE)


def _times(term: Term, factor: float) -> Term:
    return term._replace(coefficient=Number(term.coefficient.value * factor))


def _shifted(term: Term) -> Iterator[Term]:
    """The term with part of its product taken into a fitted power of a group."""
    for i, factor in enumerate(term.factors):
        for step in (-1, -0.5, 0.5, 1) if factor.is_product and not factor.power.exact else ():
            changed = factor._replace(power=Number(factor.power.value + step))
            product = term.product.times(factor.terms[0].product, -step, odd=False)
            yield Term(
                term.coefficient, product, (*term.factors[:i], changed, *term.factors[i + 1 :])
            )
