"""Reducing a problem to y = scale · f(at most two products), with simple exponents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations

import numpy as np

from symlift._dimensions.rational import Exponents
from symlift._units.design import rounding
from symlift._units.design.scaling import Design, Scaling, typical
from symlift._units.gp.process import Process, Tuned, start, tune
from symlift._units.gp.selection import (
    best,
    exact_fit,
    first_fit,
    one_number,
    refine,
    screen,
    truncated,
)
from symlift._units.gp.surface import condition

_DECIMAL_COST = np.log(100)  # nats for an exponent that is no simple fraction
_LINE_POWERS = [
    Fraction(s * a, b) for a, b in ((1, 1), (1, 2), (2, 1), (1, 3), (1, 4)) for s in (1, -1)
]
_MOST_SINGLES = 6  # groups that are tried alone, the sharpest first; each is a fit

# A product of powers of the groups, or the position of a signed ratio.
Index = Exponents | int


@dataclass(frozen=True)
class Reduction:
    """Exponents are over the groups. The scale is the scaling's own times ``slope``."""

    indices: Sequence[Index]
    slope: Exponents
    simple: bool  # whether all the exponents are simple fractions
    straight: bool  # whether f is a straight line in its one argument
    kept: np.ndarray  # the rows that are no outliers
    held_out: np.ndarray  # each row's relative target, predicted without it
    weights: np.ndarray  # for the kept rows: one over the error of y/scale, up to a factor


@dataclass(frozen=True)
class _Collapse:
    indices: Sequence[Index]
    fit: Tuned
    slope: Exponents = ()  # empty until it is rounded

    @property
    def score(self) -> float:
        """Decimal exponents must also take a tenth off the scatter: they fit quirks too easily."""
        powers = [e for index in self.indices if not isinstance(index, int) for e in index]
        decimal = any(e.denominator > 12 for e in powers)
        return self.fit.score - _price(powers) - 0.1 * self.fit.n_rows * decimal


def reduce(design: Design, scaling: Scaling) -> Reduction:
    """The fewest products that explain the target nearly as well as one more would."""
    first, kept = screen(design)
    everything, design = design, design.rows(kept)
    full = refine(first, design)
    finalists = [_Collapse((), first_fit(_along(design, ())))]
    singles: list[Index] = []
    for rank in range(1, min(np.isfinite(full.process.spread).sum(), 2) + 1):
        if exact_fit(finalists[0].fit, _along(design, finalists[0].indices)):
            break
        trials = [
            _Collapse(indices, _fit(_along(design, indices), full.process))
            for indices in _proposals(design, full, rank, singles)
        ]
        trials.sort(key=lambda trial: -trial.score)
        singles = [trials[0].indices[0]]
        along = _along(design, trials[0].indices)
        trials[0] = replace(trials[0], fit=best([trials[0].fit, refine(first_fit(along), along)]))
        if trials[0].score > finalists[0].score + max(5, 0.1 * rank * len(design.target)):
            finalists = [trial for trial in trials[:3] if trial.score > trials[0].score - 8]

    laws = [_round_slope(design, scaling, finalist) for finalist in finalists]
    law = max(laws, key=lambda law: law.score - _price(scaling.exact(law.slope, scaled=True)))
    indices, slope, fit = law.indices, law.slope, law.fit
    final = _divided(_along(design, indices), slope)
    held = condition(fit.process, final).held_out(
        _divided(_along(everything, indices), slope), kept
    )
    scatter = fit.process.scatter(final)
    weights = 1 / (np.hypot(final.target, fit.process.softness) * scatter)
    power = _line_power(final, weights, held.errors[kept] / scatter) if len(indices) == 1 else None
    if power and not isinstance(indices[0], int):
        indices = [tuple(power * e for e in indices[0])]
    indices = [_upright(index, scaling) for index in indices] if not power else indices
    exponents = [*slope, *(e for index in indices if not isinstance(index, int) for e in index)]
    simple = all(e.denominator <= 12 for e in exponents)
    return Reduction(indices, slope, simple, bool(power), kept, held.predictions, weights)


def _upright(index: Index, scaling: Scaling) -> Index:
    """A product or its inverse, whichever has its first factor in the numerator."""
    if isinstance(index, int) or next(e for e in scaling.exact(index) if e) > 0:
        return index
    return tuple(-e for e in index)


def _along(design: Design, indices: Sequence[Index]) -> Design:
    """The problem with these indices as its only features."""
    logs = [design.trend @ np.array(i, float) for i in indices if not isinstance(i, int)]
    ratios = [design.features[:, design.n_logs + i] for i in indices if isinstance(i, int)]
    features = np.reshape([*logs, *ratios], (len(indices), len(design.target))).T
    return replace(design, features=features, n_logs=len(logs))


def _divided(design: Design, slope: Exponents) -> Design:
    """The problem once these powers of the groups are part of the scale for good."""
    shift = design.trend @ np.array(slope, float)
    return replace(
        design,
        trend=design.trend[:, :0],
        log_scale=design.log_scale + shift,
        target=design.target * np.exp(-shift),
    )


def _fit(design: Design, like: Process) -> Tuned:
    """Start once with the power law in the scale, and for a soft link once with it left to f."""
    guess = start(design, logarithmic=not like.softness, sharpness=1, floored=bool(like.floor))
    guesses = [guess]
    if like.softness:
        guesses.append(replace(guess, slope=0 * guess.slope, softness=3 * typical(design.target)))
    return best([tune(guess, design, max_iter=30) for guess in guesses])


def _price(exponents: Sequence[Fraction]) -> float:
    return sum(_DECIMAL_COST if e.denominator > 12 else rounding.cost([e]) for e in exponents)


def _decimal(vector: np.ndarray) -> Exponents:
    return tuple(Fraction(round(1000 * e), 1000) for e in vector)


def _proposals(
    design: Design, full: Tuned, rank: int, singles: list[Index]
) -> list[Sequence[Index]]:
    """Single features, and roundings of the directions along which the target changes most."""
    n_logs, spread = design.n_logs, full.process.spread
    metric = full.process.metric
    sharpest = np.argsort(-(metric if metric.ndim == 1 else np.linalg.norm(metric, axis=0)))
    plain: list[Index] = [
        tuple(Fraction(int(i == j)) for i in range(n_logs)) if j < n_logs else int(j - n_logs)
        for j in sharpest[np.isfinite(spread[sharpest])]
    ]
    if np.isfinite(spread).sum() <= rank:
        return [plain]
    proposals: list[Sequence[Index]] = [
        (*singles[: rank - 1], index) for index in plain[:_MOST_SINGLES] if index not in singles[:1]
    ]
    if np.isfinite(spread[:n_logs]).sum() > rank:
        guesses = [truncated(full.process, rank)]
        guesses += [one_number(design, bool(full.process.floor))] * (rank == 1)
        for guess in guesses:
            process = tune(guess, design, box_cox=False, plane=False, max_iter=80).process
            rows = (process.metric / process.spread)[:, :n_logs]
            if np.linalg.matrix_rank(rows) == rank:
                bases = rounding.subspaces(rows)
                proposals += [[tuple(map(Fraction, row)) for row in basis] for basis in bases]
                proposals.append([_decimal(row) for row in rounding.echelon(rows)])
        if rank == 1 and (power_law := start(design, logarithmic=False).slope).any():
            proposals += [[tuple(map(Fraction, row))] for row in rounding.directions(power_law)]
    if rank == 2:
        proposals += combinations(plain[:3], 2)
    return list({frozenset(indices): indices for indices in proposals}.values())


def _round_slope(design: Design, scaling: Scaling, found: _Collapse) -> _Collapse:
    """The simplest scale that the data support.

    f absorbs powers of its own arguments, so those are spent on making exponents vanish.
    """
    fit, indices, design = found.fit, found.indices, _along(design, found.indices)
    slope, n_groups = fit.process.slope, design.trend.shape[1]
    logs = np.reshape([i for i in indices if not isinstance(i, int)], (design.n_logs, n_groups))
    free = np.vstack([logs.astype(float), rounding.still_directions(design.trend)])
    shifts, exponents = free @ scaling.groups, scaling.scale + slope @ scaling.groups
    anchors = [slope]
    for zeros in list(combinations(np.flatnonzero(shifts.any(axis=0)), len(free)))[:200]:
        if zeros and abs(np.linalg.det(block := shifts[:, zeros])) > 1e-6:
            anchors.append(slope - np.linalg.solve(block.T, exponents[list(zeros)]) @ free)

    centred = design.trend - design.trend.mean(axis=0)
    absorbed = centred @ free.T
    unabsorbed = centred - absorbed @ np.linalg.lstsq(absorbed, centred, rcond=1e-6)[0]

    def price(candidate: Exponents) -> float:
        return _price(scaling.exact(candidate, scaled=True))

    def gap(a: Exponents, b: Exponents | np.ndarray) -> float:
        return float(np.std(unabsorbed @ (np.array(a, float) - np.array(b, float))))

    def miss(candidate: Exponents) -> float:
        return gap(candidate, slope)

    rounded = sorted(
        {
            tuple(Fraction(e).limit_denominator(most) for e in anchor)
            for anchor in anchors
            for most in range(1, 7)
        }
    )
    front = rounding.front(rounded, price, miss)
    # Scales that differ by a power of an argument miss equally, but leave f more or less plain.
    alike = sorted((c for c in rounded if miss(c) <= 1.01 * miss(front[-1]) + 1e-9), key=price)
    # A steep f would stretch the plot over decades, and make any collapse look perfect.
    flattest = min(map(_decimal, anchors[1:] or anchors), key=lambda c: _unevenness(design, c))
    trials = []
    for candidate in dict.fromkeys([*front[-5:], *alike[:3], flattest]):
        left = _divided(design, candidate)
        warm = replace(fit.process, slope=np.empty(0), noise=max(fit.process.noise, 1e-8))
        trials.append(_Collapse(indices, best([tune(warm, left), first_fit(left)]), candidate))
    top = max(trials, key=lambda trial: trial.score - price(trial.slope))

    def clutter(trial: _Collapse) -> float:
        return price(trial.slope) + _unevenness(design, trial.slope)

    # Among scales that only f tells apart, take a simple one that leaves f flat.
    twins = [trial for trial in trials if gap(trial.slope, top.slope) < 1e-6]
    return min((t for t in twins if t.score > top.score - 0.3 * fit.n_rows), key=clutter)


def _unevenness(design: Design, slope: Exponents) -> float:
    """The logarithm of the relative spread of the target over this scale."""
    target = _divided(design, slope).target
    return float(np.log(target.std() / (np.abs(target).mean() or 1) + 1e-9))


def _line_power(design: Design, weights: np.ndarray, errors: np.ndarray) -> Fraction | None:
    """The power of the one feature in which the target is straight, nearly as well as f fits."""
    feature = design.features[:, 0]

    def scatter(power: Fraction) -> float:
        argument = np.exp(float(power) * feature) if design.n_logs else np.sinh(feature)
        return float(np.sqrt(np.mean(line(argument, design.target, weights)[1] ** 2)))

    power = min(_LINE_POWERS if design.n_logs else _LINE_POWERS[:1], key=scatter)
    return power if scatter(power) < 1.3 * np.sqrt(np.mean(errors**2)) + 1e-7 else None


def line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The intercept and slope by weighted least squares, and the weighted residuals."""
    columns = np.column_stack([weights, weights * x])
    sizes = np.abs(columns).max(axis=0)
    coefficients = np.linalg.lstsq(columns / sizes, weights * y)[0] / sizes
    return coefficients, weights * y - columns @ coefficients
