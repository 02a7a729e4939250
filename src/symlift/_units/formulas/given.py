"""The user's own formula, fitted without starting values.

Linear parameters are solved, so only the others need a start. The formula says how each of those
scales with the columns, as a time constant does with the times. Thousands of starts are drawn on
those scales, the best descend, and the winner's parameters are then drawn again, a few at a time:
an iterated local search (Lourenço, Martin and Stützle, "Iterated local search").
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean

import numpy as np

from symlift._core.errors import InputError
from symlift._core.expression import Expression, add, fitted, multiply, variable
from symlift._units.design.scaling import typical
from symlift._units.formulas.dimensions import Inference, with_units
from symlift._units.formulas.doubts import judge_given
from symlift._units.formulas.estimation import Solution
from symlift._units.formulas.formula import Formula, of_source
from symlift._units.formulas.measurements import Measurements
from symlift._units.formulas.parsing import parse_formula
from symlift._units.formulas.solver.least_squares import descend, project
from symlift._units.formulas.solver.tape import Tape

_SEARCH_ROWS = 400  # on which starts are compared; all rows then fix the numbers
_DRAWS = 250  # starts in a round for each nonlinear parameter, and as many again for a frequency
_DESCENTS = 8  # likewise, of the best of those
_MOST_ROUNDS = 12  # which bounds the time; most searches stall after three or four
_BLOCK = 100_000  # values that are worked on at once, which stay in the processor's cache
_MOST_OWN_NUMBERS = 200  # that are fitted for single sources; the Jacobian is dense


def fit_given(
    text: object,
    rows: Measurements,
    per_source: Sequence[str],
    labels: Sequence[Hashable],
    rng: np.random.Generator,
) -> tuple[Formula, Solution]:
    """The parameters named in ``per_source`` take a value for each of the sources' ``labels``."""
    written = parse_formula(text, list(rows.columns), rows.target_name)
    tree, units = with_units(written, rows.all_units, set(rows.units))
    _check_counts(list(units), per_source, len(labels), rows)
    weights = np.full(len(rows), 1 / typical(rows.target)) if rows.sigma is None else 1 / rows.sigma
    with np.errstate(all="ignore"):
        if per_source:
            solution = _by_source(tree, rows, weights, per_source, labels, rng)
        else:
            solution = Solution.of(_best_start(tree, rows, weights, rng), rows, weights)
        _check_finite(solution)
        units |= {of_source(name, label): units[name] for name in per_source for label in labels}
        formula = solution.formula(
            units, [] if per_source or rows.source is None else [rows.source]
        )
        values = {name: value for name, (value, _) in formula.parameters.items()}
        values |= {n: fmean(values[of_source(n, label)] for label in labels) for n in per_source}
        tree = tree.with_numbers(values[leaf.name] for leaf in tree.parameters)
        return judge_given(replace(formula, tree=tree), solution), solution


def _check_counts(
    names: list[str], per_source: Sequence[str], n_sources: int, rows: Measurements
) -> None:
    if strays := [name for name in per_source if name not in names]:
        raise InputError(
            f"`per_source` names {strays[0]!r}, but the formula's parameters are "
            f"{', '.join(names) or 'none'}."
        )
    if len(per_source) * n_sources > _MOST_OWN_NUMBERS:
        raise InputError(
            f"{len(per_source)} parameters for each of {n_sources} sources are more than the "
            f"limit of {_MOST_OWN_NUMBERS} in all."
        )
    count = len(names) + len(per_source) * (n_sources - 1)
    if len(rows) < count + (rows.sigma is None):
        raise InputError(
            f"The formula has {count} numbers to fit, and there are only {len(rows)} rows. It "
            "needs a row for each, and without error bars one more to measure the noise."
        )


def _check_finite(solution: Solution) -> None:
    if solution.finite:
        return
    rows = solution.rows
    row = np.argmin(np.isfinite(solution.predicted + solution.jacobian.sum(axis=1)))
    units = [(name, rows.units[name]) for name in solution.tree.variables if name in rows.units]
    where = ", ".join(f"{name} = {u.from_si(rows.columns[name][row]):.6g}" for name, u in units)
    raise InputError(
        f"The formula has no value at {where or 'any row'}, for any parameters that were tried. "
        "Look for a division by zero, or the root or logarithm of a negative number."
    )


def _by_source(
    tree: Expression,
    rows: Measurements,
    weights: np.ndarray,
    per_source: Sequence[str],
    labels: Sequence[Hashable],
    rng: np.random.Generator,
) -> Solution:
    """Each such parameter becomes a sum over the sources, of its value times a mark of their rows.

    The shared parameters start from a fit to all rows, and from one to the largest source alone.
    """
    assert rows.source is not None
    members = [np.flatnonzero(rows.source == k) for k in range(len(labels))]
    marks = {f"[{k}]": 1.0 * (rows.source == k) for k in range(len(labels))}
    solutions = []
    for seen in (np.arange(len(rows)), max(members, key=len)):
        shared = _best_start(tree, rows.take(seen), weights[seen], rng)
        own = [_best_start(shared, rows.take(m), weights[m], rng, per_source) for m in members]
        values = [{leaf.name: leaf.value for leaf in one.parameters} for one in own]
        sums = {
            name: add(
                *(
                    multiply(fitted(value[name], of_source(name, label)), variable(mark))
                    for value, label, mark in zip(values, labels, marks, strict=True)
                )
            )
            for name in per_source
        }
        joint = shared.mapped("fitted", lambda leaf: sums.get(leaf.name, leaf))  # noqa: B023
        solutions.append(Solution.of(joint, rows, weights, marks))
    return min(solutions, key=lambda solution: solution.noise if solution.finite else np.inf)


def _best_start(
    tree: Expression,
    rows: Measurements,
    weights: np.ndarray,
    rng: np.random.Generator,
    only: Sequence[str] | None = None,
) -> Expression:
    """The tree with the best numbers that a global search finds, for ``only`` some or for all."""
    chosen = np.sort(rng.permutation(len(rows))[:_SEARCH_ROWS])
    rows, weights, leaves = rows.take(chosen), weights[chosen], tree.parameters
    free = [j for j, leaf in enumerate(leaves) if only is None or leaf.name in only]
    names = {leaves[j].name for j in free}
    held = tree.mapped(
        "fitted", lambda leaf: leaf if leaf.name in names else leaf._replace(head="exact")
    )
    scales = Inference(tree, rows.all_units).in_variables()[free]
    waves = [node for _, node in tree.walk() if node.head in ("sin", "cos", "tan")]
    search = _GlobalSearch(Tape(held, rows.columns, len(rows)), rows, weights, scales, rng)
    numbers = np.array([leaf.value for leaf in leaves])
    numbers[free] = search.run(periodic=any(wave.parameters for wave in waves))
    return tree.with_numbers(numbers)


class _GlobalSearch:
    """``scales`` has, for each parameter, the powers of the quantities that it scales with."""

    def __init__(
        self,
        tape: Tape,
        rows: Measurements,
        weights: np.ndarray,
        scales: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.tape, self.target, self.weights = tape, rows.target, weights
        self.scales, self.rng = scales, rng
        values = rows.columns | {rows.target_name: rows.target}
        self.table = np.column_stack([values[name] for name in rows.all_units])
        spans = np.ptp(self.table, axis=0)
        self.spans = np.where(spans > 0, spans, [typical(column) for column in self.table.T])

    def run(self, periodic: bool) -> np.ndarray:
        free = self.tape.nonlinear
        if not free:
            return project(self.tape, self.tape.start[None], self.target, self.weights).numbers[0]
        effort = min(len(free), 6) * (1 + 3 * periodic)
        numbers, squares, stale = self.tape.start[None], np.full(1, np.inf), 0
        for turn in range(_MOST_ROUNDS):
            starts = self._draw(_DRAWS * effort)
            if turn % 3 and len(free) > 1:  # keep most of the best, and draw one or two anew
                kept = self.rng.random(starts.shape) > 1.5 / len(free)
                kept[np.arange(len(kept)), self.rng.choice(free, len(kept))] = False
                starts = np.where(kept, numbers[squares.argmin()], starts)
            found = self._descend(starts, _DESCENTS * min(effort, 6))
            stale = 0 if found[1].min() < (1 - 1e-4) * squares.min() - self._rounding else stale + 1
            numbers, squares = np.vstack([numbers, found[0]]), np.append(squares, found[1])
            if stale >= min(len(free) + periodic, 4) and squares.min() < np.inf:
                break
        return self._plainest(numbers[squares <= (1 + 1e-6) * squares.min() + self._rounding])

    @property
    def _rounding(self) -> float:
        return 1e-22 * float(np.sum((self.target * self.weights) ** 2))

    def _draw(self, count: int) -> np.ndarray:
        """Each quantity enters as one of its values, as for a peak's centre, or by its span."""
        rng, shape = self.rng, (count, len(self.scales))
        starts = np.ones(shape)
        for j in np.flatnonzero(self.scales.any(axis=0)):
            value = rng.choice(self.table[:, j], shape)
            finest = np.log10(np.pi * len(self.table))  # a frequency at Nyquist's limit
            span = self.spans[j] * 10 ** rng.uniform(-finest, 0.7, shape)
            size = np.where((rng.random(shape) < 0.45) & (value != 0), value, span)
            starts *= np.abs(size) ** self.scales[:, j] * np.sign(size) ** (self.scales[:, j] == 1)
        pure = ~self.scales.any(axis=1)
        decades = np.where(rng.random(shape) < 0.15, 2, np.where(pure, 0.5, 0))
        return starts * 10 ** rng.normal(0, decades) * rng.choice([1, -1], shape, p=[0.75, 0.25])

    def _squares(self, starts: np.ndarray) -> np.ndarray:
        blocks = np.array_split(starts, 1 + len(starts) * len(self.target) // _BLOCK)
        return np.concatenate(
            [project(self.tape, b, self.target, self.weights).squares for b in blocks]
        )

    def _descend(self, starts: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The best starts take a few steps, and the best quarter of those go on to the end."""
        squares = self._squares(starts)
        for kept, steps in ((count, 12), (count // 4, 150)):
            starts = starts[np.argsort(squares, kind="stable")[:kept]]
            starts, squares = descend(
                self.tape, starts, self.target, self.weights, steps=steps, tolerance=1e-9
            )
        return starts, squares

    def _plainest(self, tied: np.ndarray) -> np.ndarray:
        """Of equally good numbers, those that are positive, and no alias or turn too many."""
        natural = np.exp(self.scales @ np.log(self.spans))
        pure = [j for j in self.tape.nonlinear if not self.scales[j].any()]

        def oddity(numbers: np.ndarray) -> np.ndarray:
            sizes = np.log1p(np.abs(numbers / natural))[:, self.tape.nonlinear]
            return (numbers < 0) @ np.where(self.scales.any(axis=1), 3, 0.1) + sizes.sum(axis=1)

        best = tied[oddity(tied).round(3).argmin()]
        limit = (1 + 1e-6) * self._squares(best[None])[0] + self._rounding
        for _ in range(3):
            trials = best[None]
            for flipped in (c for size in (1, 2) for c in combinations(self.tape.nonlinear, size)):
                trials = np.vstack(
                    [trials, np.where(np.isin(range(len(best)), flipped), -best, best)]
                )
            for j in pure:
                turned = np.tile(trials, (2, 1))
                turned[:, j] = turned[:, j] % np.pi - np.pi * np.repeat([0, 1], len(trials))
                trials = np.vstack([trials, turned[self._squares(turned) <= limit]])[:500]
            found = project(self.tape, trials, self.target, self.weights)
            best = found.numbers[
                np.where(found.squares <= limit, oddity(found.numbers), np.inf).argmin()
            ]
        return best
