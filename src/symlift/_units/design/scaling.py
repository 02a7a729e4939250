"""From columns to dimensionless features and a scale for the target.

Everything here works on *relative* values, each column divided by a typical training value, and on
dimensions modulo those of the constants. A constant then never appears as a number: it only widens
the set of products that count as dimensionless.

Columns of one sign can be raised to any power. A *signed* column, one with zeros or both signs,
only ever stands in a numerator, over a product of the others. Where the others cannot match its
dimension, the row's Euclidean norm of all signed columns that are comparable with it serves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from symlift._dimensions import rational
from symlift._dimensions.dimension import DIMENSIONLESS, Dimension


@dataclass(frozen=True)
class Design:
    """A regression problem without dimensions: ``target = f(features)``, row by row."""

    features: np.ndarray  # (n, d): logarithms of groups, then asinh of signed ratios
    n_logs: int
    trend: np.ndarray  # (n, g): logarithms of the groups by whose powers the scale may change
    log_scale: np.ndarray  # (n,)
    target: np.ndarray  # (n,): the relative target over its scale
    noise: np.ndarray  # (n,): each row's error bar beside the usual one; 1 where none is given

    def rows(self, chosen: np.ndarray) -> "Design":
        parts = ("features", "trend", "log_scale", "target", "noise")
        return replace(self, **{name: getattr(self, name)[chosen] for name in parts})

    @property
    def shares(self) -> np.ndarray:
        """The weight of each row in a mean."""
        return self.noise**-2 / (self.noise**-2).sum()

    @property
    def defined(self) -> np.ndarray:
        """Rows where the model has a value. That value is zero where the scale is."""
        return np.isfinite(self.features).all(axis=1) & (self.log_scale < np.inf)

    @property
    def informative(self) -> np.ndarray:
        return self.defined & np.isfinite(self.log_scale)


@dataclass(frozen=True)
class Scaling:
    """Exponents over the *factors*: the absolute values of the columns, then the norms."""

    terms: np.ndarray  # (t, factors): the entries of the norms
    term_norm: np.ndarray  # (t,): the norm that each belongs to
    groups: np.ndarray  # (g, factors)
    signed: np.ndarray  # (s,): positions of the signed columns
    divisors: np.ndarray  # (s, factors): what makes each dimensionless
    widths: np.ndarray  # (s,): the typical size of each ratio
    scale: np.ndarray  # (factors,)

    def exact(self, powers: Sequence[Fraction], *, scaled: bool = False) -> rational.Exponents:
        """A product of powers of the groups, and of the scale if asked, over the factors."""
        rows = [*zip(powers, self.groups, strict=True), (Fraction(scaled), self.scale)]
        return tuple(np.sum([power * np.array(exact(row)) for power, row in rows], axis=0))

    def log_factors(self, relative: np.ndarray) -> np.ndarray:
        """Their logarithms: −∞ at zero, and NaN where a column of one sign has the other."""
        values = relative.copy()
        values[:, self.signed] = np.abs(values[:, self.signed])
        logs = np.zeros((len(values), len(self.scale)))
        with np.errstate(divide="ignore", invalid="ignore"):
            logs[:, : values.shape[1]] = np.log(values)
            for norm in np.unique(self.term_norm):
                terms = log_product(logs, self.terms[self.term_norm == norm])
                logs[:, norm] = np.logaddexp.reduce(2 * terms, axis=1) / 2
        return logs

    def ratios(self, relative: np.ndarray, logs: np.ndarray) -> np.ndarray:
        """Each signed column over its divisor. Zero stays zero, whatever the divisor."""
        above = relative[:, self.signed]
        with np.errstate(over="ignore", invalid="ignore"):
            return np.where(above == 0, 0, above * np.exp(-log_product(logs, self.divisors)))

    def design(
        self,
        relative: np.ndarray,
        target: np.ndarray | float = 1.0,
        sigma: np.ndarray | None = None,
    ) -> Design:
        """The problem for these rows. ``sigma`` holds error bars, on the scale of ``target``."""
        logs = self.log_factors(relative)
        trend = log_product(logs, self.groups)
        features = np.hstack([trend, np.arcsinh(self.ratios(relative, logs) / self.widths)])
        log_scale = log_product(logs, self.scale[None])[:, 0]
        with np.errstate(over="ignore", invalid="ignore"):
            scaled, noise = target * np.exp(-log_scale), np.ones(len(relative))
            if sigma is not None:
                noise = _relative_noise(scaled, sigma * np.exp(-log_scale))
        return Design(features, len(self.groups), trend, log_scale, scaled, noise)


def _relative_noise(target: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Error bars on the scale on which targets are fitted, with a mean square of 1.

    That scale is the logarithm, or for a signed target an asinh that is linear near zero.
    """
    softness = 0 if (target[np.isfinite(target)] > 0).all() else 3 * typical(target)
    noise = sigma / np.sqrt(target**2 + sigma**2 + softness**2)
    known = np.isfinite(noise)  # a row whose scale is zero is never fitted
    # Weights more than a million times apart would make the kernel matrix singular.
    return np.where(known, noise / np.sqrt(np.mean(noise[known] ** 2)), 1).clip(1e-3)


def find_scaling(
    dimensions: Sequence[Dimension], target: Dimension, signed: np.ndarray, relative: np.ndarray
) -> Scaling | None:
    """The scaling for these columns, or None if no product of them has the target's dimension."""
    n_columns = len(dimensions)
    width = n_columns + len(signed)  # room for a norm per signed column
    factors = [DIMENSIONLESS if j in signed else d for j, d in enumerate(dimensions)]
    terms, term_norm = [], []
    for j in signed:
        if rational.solve(factors, dimensions[j]) is not None:
            continue
        for i in signed:
            powers = _simplest([*factors, dimensions[j]], dimensions[i])
            if powers is not None and powers[-1] > 0:
                term = -_padded(powers[:-1], width)
                term[i] = 1
                terms.append(term / float(powers[-1]))
                term_norm.append(len(factors))
        factors.append(dimensions[j])

    scale = _simplest(factors, target)
    if scale is None:
        return None
    size = len(factors)
    plain = np.setdiff1d(np.arange(n_columns), signed)
    lattice = rational.null_lattice([dimensions[j] for j in plain])
    groups = np.zeros((len(lattice), size))
    groups[:, plain] = np.reshape(lattice, (len(lattice), len(plain)))
    divisors = [_simplest(factors, dimensions[j]) for j in signed]
    scaling = Scaling(
        terms=np.reshape(terms, (len(terms), width))[:, :size],
        term_norm=np.array(term_norm, int),
        groups=groups,
        signed=signed,
        divisors=np.array(divisors, float).reshape(len(signed), size),
        widths=np.ones(len(signed)),
        scale=np.array(scale, float),
    )
    ratios = scaling.ratios(relative, scaling.log_factors(relative))
    return replace(scaling, widths=np.array([typical(ratio) for ratio in ratios.T]))


def exact(exponents: np.ndarray) -> rational.Exponents:
    """The fractions that these floating-point exponents stand for."""
    return tuple(Fraction(e).limit_denominator(10_000) for e in exponents)


def log_product(logs: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """``logs @ exponents.T``, in which a zeroth power ignores a logarithm that is not finite."""
    finite = np.isfinite(logs)
    result = np.where(finite, logs, 0) @ exponents.T
    for j in np.flatnonzero(~finite.all(axis=0)):
        rows, used = ~finite[:, j], exponents[:, j] != 0
        with np.errstate(invalid="ignore"):
            result[np.ix_(rows, used)] += np.outer(logs[rows, j], exponents[used, j])
    return result


def typical(values: np.ndarray) -> float:
    """The median size of the finite values that are not zero, or 1 if there are none."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.median(sizes)) if sizes.size else 1.0


def snap(values: np.ndarray) -> np.ndarray:
    """Round to 30 significant bits.

    A change of units disturbs the last few bits, and an optimiser or a tree can blow that up. After
    rounding, the two fits see the very same numbers.
    """
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa * 2.0**30), exponent - 30)


def _simplest(dimensions: Sequence[Dimension], target: Dimension) -> rational.Exponents | None:
    return next(rational.minimal_solutions(dimensions, target), None)


def _padded(exponents: Sequence[Fraction], width: int) -> np.ndarray:
    return np.pad(np.array(exponents, float), (0, width - len(exponents)))
