"""The simplest laws that the data support, averaged: a power of one group, or a line in one.

Each law is z = exp(slope·v) · (a + b·Π), for logarithms of groups v. Laws are weighted by their
description length as if there were at most twenty rows, because the errors of a simple law are
systematic, and more rows do not average them away.
"""

from dataclasses import dataclass, replace

import numpy as np

from symlift._units.design.lattice import lengths, simplest
from symlift._units.design.scaling import Design, Scaling, typical

_SCALES, _ARGUMENTS, _LAWS = 40, 300, 30  # the shortest of each, so that a fit takes milliseconds
_EFFECTIVE_ROWS = 20  # see the module's docstring
_NUMBER = 4.5  # nats for a fitted exponent or coefficient
_PLAY = 0.01  # how far the true exponents are expected to lie from simple ones


@dataclass(frozen=True)
class Trend:
    """A weighted mean of laws on the scale of ``link``."""

    slopes: np.ndarray  # (laws, g)
    arguments: np.ndarray  # (laws, d): Π is a product of the groups, or one signed ratio
    lines: np.ndarray  # (laws, 2): a and b
    floors: np.ndarray  # (laws,): below this a line bends, so that it stays positive
    weights: np.ndarray  # (laws,)
    correction: np.ndarray  # (1 + g,): to the level and the exponents
    softness: float  # 0 for a positive target
    size: np.ndarray  # (g,): the exponents that are divided out of a signed target
    scale: np.ndarray  # (g,): the simple exponents that leave the least to a function
    scatter: float = 0.0  # of the training rows

    def link(self, target: np.ndarray, design: Design) -> np.ndarray:
        """The logarithm of a positive dimensionless target, or the asinh of a signed one."""
        if self.softness:
            return np.arcsinh(target * np.exp(-design.trend @ self.size) / self.softness)
        return np.log(target)

    def unlink(self, latent: np.ndarray, design: Design) -> np.ndarray:
        if self.softness:
            return self.softness * np.sinh(latent) * np.exp(design.trend @ self.size)
        return np.exp(latent)

    def sizes(self, design: Design) -> np.ndarray:
        """The plain scale over which the relative target is called dimensionless."""
        return np.exp(design.log_scale + design.trend @ self.scale)

    def each(self, design: Design) -> np.ndarray:
        """Every law's prediction, linked: ``(laws, n)``."""
        lines = self.lines[:, :1] + self.lines[:, 1:] * _arguments(self.arguments, design)
        powers = self.slopes @ design.trend.T
        if self.softness:
            return self.link(np.exp(powers) * lines, design)
        return powers + np.log(above(lines, self.floors[:, None]))

    def __call__(self, design: Design) -> tuple[np.ndarray, np.ndarray]:
        """The linked prediction, and the variance among the laws."""
        each = self.each(design)
        mean = self.weights @ each
        shift = self.correction[0] + design.trend @ self.correction[1:]
        return mean + shift, self.weights @ (each - mean) ** 2


def above(values: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    """The values, smoothly kept positive where they fall below a positive ``floor``."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(values >= floor, values, floor / (2 - values / floor))


def fit_trend(design: Design, scaling: Scaling, size: np.ndarray) -> Trend:
    """``size`` holds exponents that roughly match the size of the target, should it be signed."""
    n, g = design.trend.shape
    positive = (design.target > 0).all()
    softness = 0.0 if positive else typical(design.target * np.exp(-design.trend @ size))
    scales = simplest(scaling.scale, scaling.groups, _SCALES)
    steps = simplest(0 * scaling.scale, scaling.groups, _ARGUMENTS)[1:]
    d = design.features.shape[1]
    arguments = np.vstack([np.pad(steps, ((0, 0), (0, d - g))), np.eye(d)[g:]])
    scale_nats = lengths(scaling.scale + scales @ scaling.groups)
    argument_nats = np.append(lengths(steps @ scaling.groups), np.full(d - g, 1.5)) + _NUMBER
    n_effective, shares = min(n, _EFFECTIVE_ROWS), design.shares

    with np.errstate(all="ignore"):
        noise = np.hypot(design.target, softness * np.exp(design.trend @ size)) * design.noise
        slopes, which, lines, squares = _lines(design, scales, arguments, noise)
        nats = np.add.outer(scale_nats, np.append(0, argument_nats)).ravel()
        scale = _flattest(design, scales, scale_nats) if positive else size
        families = [(slopes, np.vstack([np.zeros(d), arguments])[which], lines, squares, nats)]
        if positive and g:
            slopes, levels, squares = _powers(design, scales, steps)
            nats = np.add.outer(scale_nats, argument_nats[: len(steps)]).ravel()
            nats = np.append(nats, scale_nats[0] + (1.5 + _NUMBER) * g)
            lines = np.column_stack([np.exp(levels), 0 * levels])
            families.append((slopes, np.zeros((len(slopes), d)), lines, squares, nats))
        slopes, arguments, lines, squares, nats = map(np.concatenate, zip(*families, strict=True))
        top = _best(0.5 * n_effective * np.log(squares.clip(1e-14)) + nats, 3 * _LAWS)
        least = (lines[top, :1] + lines[top, 1:] * _arguments(arguments[top], design)).min(axis=1)
        floors = np.where(least > 0, least / 2, np.nan)
        laws = slopes[top], arguments[top], lines[top], floors
        trend = Trend(*laws, np.empty(0), np.empty(0), softness, size, scale)
        latent = trend.link(design.target, design)
        squares = (trend.each(design) - latent) ** 2 @ shares
        scores = 0.5 * n_effective * np.log(squares.clip(1e-14)) + nats[top]
    best = _best(scores, _LAWS)
    weights = np.exp(scores[best[0]] - scores[best])
    trend = replace(
        trend,
        **{key: getattr(trend, key)[best] for key in ("slopes", "arguments", "lines", "floors")},
        weights=weights / weights.sum(),
        correction=np.zeros(1 + g),
    )
    # The exponents then move from the simple ones as far as the data insist.
    errors, centre = latent - trend(design)[0], shares @ design.trend
    centred, level = design.trend - centre, shares @ errors
    prior = (shares @ (errors - level) ** 2 / n_effective / _PLAY**2 + 1e-9) * np.eye(g)
    shift = np.linalg.solve(centred.T * shares @ centred + prior, centred.T * shares @ errors)
    scatter = np.std(errors - centred @ shift) * np.sqrt(n / max(n - 2, 1))
    correction = np.append(level - centre @ shift, shift)
    return replace(trend, correction=correction, scatter=max(float(scatter), 1e-8))


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    order = np.argsort(scores.round(6), kind="stable")[:count]
    return order[np.isfinite(scores[order])]


def _flattest(design: Design, scales: np.ndarray, nats: np.ndarray) -> np.ndarray:
    """The short scale with whole exponents over which the target varies least."""
    spreads = (np.log(design.target) - scales @ design.trend.T).std(axis=1)
    whole = (scales == scales.round()).all(axis=1)
    return scales[np.where(whole, 2 * np.log(spreads + 1e-8) + 0.5 * nats, np.inf).argmin()]


def _arguments(arguments: np.ndarray, design: Design) -> np.ndarray:
    combined = (arguments @ design.features.T).clip(-300, 300)
    is_ratio = arguments[:, design.n_logs :].any(axis=1, keepdims=True)
    return np.where(is_ratio, np.sinh(combined), np.exp(combined))


def _lines(
    design: Design, scales: np.ndarray, arguments: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Each scale times a constant, and times a line in each argument, by weighted least squares."""
    target, values = design.target / noise, _arguments(arguments, design).T
    sizes = np.exp(scales @ design.trend.T) / noise
    aa, ay = (sizes**2).sum(axis=1)[:, None], (sizes @ target)[:, None]
    ab, bb, by = sizes**2 @ values, sizes**2 @ values**2, (sizes * target) @ values
    spread = np.where(bb - ab**2 / aa > 1e-9 * bb, bb - ab**2 / aa, np.nan)
    b = np.hstack([0 * ay, (by - ab * ay / aa) / spread])
    ab, by = np.hstack([aa, ab]), np.hstack([ay, by])
    a = (ay - b * ab) / aa
    squares = (target @ target - a * ay - b * by) / (design.noise**-2).sum()
    i, j = np.indices(a.shape).reshape(2, -1)
    return scales[i], j, np.column_stack([a.ravel(), b.ravel()]), squares.ravel()


def _powers(design: Design, scales: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each scale times a fitted power of each group, and last the power law with all free."""
    shares, logs = design.shares, np.log(design.target)
    centre, level = shares @ design.trend, shares @ logs
    centred = design.trend - centre
    gram, overlaps = (centred.T * shares @ v for v in (centred, logs))
    powers = (overlaps - scales @ gram) @ steps.T / np.einsum("kg,gh,kh->k", steps, gram, steps)
    powers[~(powers > 0)] = np.nan  # the inverse of the group gives the same law
    slopes = (scales[:, None] + powers[..., None] * steps).reshape(-1, len(gram))
    slopes = np.vstack([slopes, np.linalg.lstsq(gram, overlaps, rcond=1e-12)[0]])
    variance = shares @ (logs - level) ** 2
    squares = variance - 2 * slopes @ overlaps + (slopes @ gram * slopes).sum(axis=1)
    return slopes, level - slopes @ centre, squares
