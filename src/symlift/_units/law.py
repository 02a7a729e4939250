"""Reducing a problem to y = scale · f(at most two products), with simple exponents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations

import numpy as np

from symlift._units import rounding
from symlift._units.layout import Design, Layout
from symlift._units.linalg import Exponents
from symlift._units.process import Tuned, start, tune
from symlift._units.selection import best, first_fit, links, refine, screen, settled, truncated
from symlift._units.surface import condition

_DECIMAL_COST = np.log(100)  # nats for an exponent that is no simple fraction
_LINE_POWERS = [
    Fraction(s * a, b) for a, b in ((1, 1), (1, 2), (2, 1), (1, 3), (1, 4)) for s in (1, -1)
]
_MOST_SINGLES = 6

# A product of powers of the groups, or the position of a signed ratio.
Index = Exponents | int


@dataclass(frozen=True)
class Reduction:
    """Exponents are over the groups. The scale is the layout's own times ``slope``."""

    indices: Sequence[Index]
    slope: Exponents
    simple: bool  # whether all the exponents are simple fractions
    straight: bool  # whether f is a straight line in its one argument
    kept: np.ndarray  # the rows that are no outliers
    held_out: np.ndarray  # their relative targets, each predicted without itself
    weights: np.ndarray  # the inverse of their errors in y/scale, up to a factor


def reduce(design: Design, layout: Layout) -> Reduction:
    """The fewest products that explain the target nearly as well as one more would."""
    first, kept = screen(design)
    design = design.rows(kept)
    full = refine(first, design)
    logarithmic = not full.process.softness
    chosen: tuple[Tuned, Sequence[Index], float] = (first_fit(_along(design, ())), (), 0.0)
    singles: list[Index] = []
    for rank in range(1, min(np.isfinite(full.process.spread).sum(), 2) + 1):
        if _exact(chosen[0], _along(design, chosen[1])):
            break
        trials = []
        for indices in _proposals(design, full, rank, singles):
            price = sum(_price(index) for index in indices if not isinstance(index, int))
            trials.append((_fit(_along(design, indices), logarithmic), indices, price))
        trials.sort(key=lambda trial: trial[2] - trial[0].score)
        singles = [indices[0] for _, indices, _ in trials]
        fit, indices, price = trials[0]
        fit = best([fit, refine(first_fit(_along(design, indices)), _along(design, indices))])
        if fit.score - price > chosen[0].score - chosen[2] + max(5, 0.1 * rank * fit.n_rows):
            chosen = fit, indices, price

    fit, indices, _ = chosen
    slope, fit, final = _round_slope(_along(design, indices), fit, layout, indices)
    held = condition(fit.process, final).held_out(final)
    weights = 1 / np.hypot(final.target, fit.process.softness)
    power = _line_power(final, weights, held.errors) if len(indices) == 1 else None
    if power and not isinstance(indices[0], int):
        indices = [tuple(power * e for e in indices[0])]
    exponents = [*slope, *(e for index in indices if not isinstance(index, int) for e in index)]
    simple = all(e.denominator <= 12 for e in exponents)
    return Reduction(indices, slope, simple, bool(power), kept, held.predictions, weights)


def _along(design: Design, indices: Sequence[Index]) -> Design:
    """The problem with these indices as its only features."""
    logs = [design.trend @ np.array(i, float) for i in indices if not isinstance(i, int)]
    ratios = [design.features[:, design.n_logs + i] for i in indices if isinstance(i, int)]
    features = np.reshape([*logs, *ratios], (len(indices), len(design.target))).T
    return replace(design, features=features, n_logs=len(logs))


def _fit(design: Design, logarithmic: bool) -> Tuned:
    logarithmic = logarithmic and links(design)[0]
    return tune(start(design, logarithmic=logarithmic, sharpness=1), design, max_iter=30)


def _exact(fit: Tuned, design: Design) -> bool:
    if design.features.size:
        return settled(fit, design)
    return bool(fit.process.link(design).std() < 1e-6)


def _price(exponents: Exponents) -> float:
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
        process = tune(truncated(full.process, rank), design, bends=False, max_iter=80).process
        rows = (process.metric / process.spread)[:, :n_logs]
        if np.linalg.matrix_rank(rows) == rank:
            bases = rounding.subspaces(rows, neighbours=3)
            proposals += [[tuple(map(Fraction, row)) for row in basis] for basis in bases]
            proposals.append([_decimal(row) for row in rounding.echelon(rows)])
    if rank == 2:
        proposals += combinations(plain[:3], 2)
    return list({frozenset(indices): indices for indices in proposals}.values())


def _round_slope(
    design: Design, fit: Tuned, layout: Layout, indices: Sequence[Index]
) -> tuple[Exponents, Tuned, Design]:
    """The simplest scale that the data support, with its fit and the problem that it leaves.

    f absorbs powers of its own arguments, so those are spent on making exponents vanish.
    """
    slope, n_groups = fit.process.slope, design.trend.shape[1]
    logs = np.reshape([i for i in indices if not isinstance(i, int)], (design.n_logs, n_groups))
    free = np.vstack([logs.astype(float), rounding.still_directions(design.trend)])
    shifts, exponents = free @ layout.groups, layout.scale + slope @ layout.groups
    anchors = [slope]
    for zeros in list(combinations(np.flatnonzero(shifts.any(axis=0)), len(free)))[:200]:
        if zeros and abs(np.linalg.det(block := shifts[:, zeros])) > 1e-6:
            anchors.append(slope - np.linalg.solve(block.T, exponents[list(zeros)]) @ free)

    centred = design.trend - design.trend.mean(axis=0)
    absorbed = centred @ free.T
    unabsorbed = centred - absorbed @ np.linalg.lstsq(absorbed, centred, rcond=1e-6)[0]

    def price(candidate: Exponents) -> float:
        return _price(layout.exact(candidate, scaled=True))

    def miss(candidate: Exponents) -> float:
        return float(np.std(unabsorbed @ (np.array(candidate, float) - slope)))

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
    trials = []
    for candidate in dict.fromkeys(
        [*front[-5:], *alike[:3], min(map(_decimal, anchors), key=price)]
    ):
        shift = design.trend @ np.array(candidate, float)
        left = replace(
            design,
            trend=design.trend[:, :0],
            log_scale=design.log_scale + shift,
            target=design.target * np.exp(-shift),
        )
        warm = replace(fit.process, slope=np.empty(0), noise=max(fit.process.noise, 1e-8))
        trials.append((candidate, best([tune(warm, left), first_fit(left)]), left))
    top = max(trial[1].score - price(trial[0]) for trial in trials)
    close = [t for t in trials if t[1].score - price(t[0]) > top - 0.02 * fit.n_rows]
    return min(close, key=lambda trial: price(trial[0]))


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
