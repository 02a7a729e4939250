"""Putting the rows of an unmixing matrix in lattice order, with consistent signs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from symlift._arrays.moments.channels import correlation, polarity
from symlift._domains.lattice import Lattice, Shape
from symlift._lifting.lattices.search import LatticeFit, place
from symlift._lifting.lattices.seriation import graph_modes
from symlift._lifting.whitening.samples import WhitenedSamples

_CLEAR = 0.05  # misfit of an order that needs no second opinion
_MOST_SERIATED = 400  # rows, since each of up to 100 exchanges multiplies two full matrices
_STRAY = 1.5  # distance of a row's mean log variance from the others', in standard deviations


@dataclass(frozen=True)
class Ordered:
    """Rows in lattice order. ``misfit`` is the share of their relations that offsets leave open."""

    rows: np.ndarray
    lattice: Lattice
    misfit: float
    runner_up: tuple[Lattice, float] | None = None


def as_given(whitened: WhitenedSamples, rows: np.ndarray, shape: Shape) -> Ordered:
    """For rows that are in order already: only which axes close is found."""
    correlations, lattice = correlation(whitened.covariance(rows)), Lattice.open(shape)
    fit = LatticeFit.as_given(correlations, lattice)
    if correlations[lattice.links()].mean() < 0.1:  # then the ends may look linked by chance
        return Ordered(rows, lattice, fit.misfit)
    return Ordered(rows, fit.assignment.lattice, fit.misfit, fit.rival)


def order_sites(
    whitened: WhitenedSamples, rows: np.ndarray, shape: Shape | None, rng: np.random.Generator
) -> Ordered | None:
    """Order rows whose neighbours are the most correlated, if they fill a lattice."""
    # The rows' signs are arbitrary, while placement turns a channel over only on clear evidence.
    rows = rows * polarity(correlation(whitened.covariance(rows)))[:, None]
    fit = place(correlation(whitened.covariance(rows)), shape, len(whitened.training) ** -0.5, rng)
    if fit.assignment.lattice.n_sites != len(rows):
        return None
    ordered = (rows * fit.signs[:, None])[fit.assignment.occupants]
    return Ordered(ordered, fit.assignment.lattice, fit.misfit, fit.rival)


def order_filters(
    whitened: WhitenedSamples, rotation: np.ndarray, shape: Shape | None, rng: np.random.Generator
) -> Ordered | None:
    """Order localised filters, which on a line may be related in any way that fades with distance.

    The innovations of steps are one fewer than the sites, and the last row reads the mean. Such a
    stray row is put first.
    """
    best = order_sites(whitened, rotation, shape, rng)
    line = len(shape) == 1 if shape else best is None or best.lattice.ndim == 1 or best.misfit > 0.3
    if not (line and 8 <= whitened.size <= _MOST_SERIATED):
        return best
    stray = stray_rows(whitened, rotation)
    if best and best.misfit < _CLEAR and not stray:
        return best
    orders = [
        Ordered(np.vstack([rotation[stray], rows]), Lattice.open((whitened.size,)), misfit)
        for rows, misfit in _seriations(whitened, np.delete(rotation, stray, axis=0))
    ]
    if best and not stray:
        orders.insert(0, best)
    return min(orders, key=lambda each: _misfit(whitened.log_covariance(each.rows[len(stray) :])))


def stray_rows(whitened: WhitenedSamples, rotation: np.ndarray) -> list[int]:
    """The row whose spectrum is least like the others', if it is far from them."""
    levels = whitened.log_covariance(rotation).diagonal()
    distances = np.abs(levels - np.median(levels))
    return [int(distances.argmax())] if distances.max() > _STRAY else []


def with_polarity(whitened: WhitenedSamples, rotation: np.ndarray, lattice: Lattice) -> np.ndarray:
    """Negate every second site along those axes where that makes the skew shift invariant.

    Second moments cannot tell the two versions apart. Without skew nothing can, and then
    neighbours are made alike.
    """
    u = whitened.training[:30_000] @ rotation.T.astype(np.float32)
    skew = (np.abs(u) - np.abs(u).mean(axis=0)).T @ u / len(u)
    options = [
        1 - 2 * (lattice.coordinates @ axes % 2)
        for axes in product(*[(0, 1) if each else (0,) for each in can_alternate(lattice)])
    ]
    invariant = np.array([np.sum(lattice.average(skew * signs) ** 2) for signs in options])
    if invariant.max() < 3 * invariant.min() + 10 * np.median(skew**2):
        covariance = whitened.covariance(rotation)
        here, there = lattice.links()
        invariant = np.array([covariance[here, there] @ (s[here] * s[there]) for s in options])
    return rotation * options[invariant.argmax()][:, None]


def can_alternate(lattice: Lattice) -> list[bool]:
    """For each axis, whether its sites can take alternating signs. An odd ring cannot."""
    return [not ring or size % 2 == 0 for size, ring in lattice.axes]


def _seriations(whitened: WhitenedSamples, rows: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Orders from the covariance, which is banded for a moving average, and from its inverse.

    The first order is that of Atkins, Boman and Hendrickson, "A spectral algorithm for seriation
    and the consecutive ones problem".
    """
    everyone = np.tile(np.arange(len(rows)), (len(rows), 1))
    for exponent in (1, -1):
        related = correlation((rows * whitened.variances**exponent) @ rows.T).astype(np.float64)
        order = np.argsort(graph_modes((related / np.abs(related).max()) ** 4, everyone, 1)[:, 0])
        moves = _exchanges(related[np.ix_(order, order)])
        yield moves @ rows[order], _misfit(moves @ related[np.ix_(order, order)] @ moves.T)


def _exchanges(related: np.ndarray) -> np.ndarray:
    """The signed permutation that brings a roughly ordered matrix closest to shift invariance."""
    d, line = len(related), Lattice.open((len(related),))
    signs, kernel = np.ones(d), np.zeros(d)
    for i in range(1, d):  # each row takes the sign that agrees with the kernel so far
        seen = (related[i, :i] * signs[:i])[::-1]
        signs[i] = 1 if seen @ kernel[:i] >= 0 else -1
        kernel[:i] += signs[i] * seen
    moves, related = np.diag(signs), related * np.outer(signs, signs)
    for _ in range(min(2 * d, 100)):
        expected = line.average(related)
        fits = related @ expected
        own = fits.diagonal()
        gains = np.abs(fits) + np.abs(fits.T) - own - own[:, None] + 2 * related * expected
        pair = [own.argmin()] * 2 if own.min() < 0 else list(divmod(gains.argmax(), d))
        if gains[*pair] < 1e-9:
            break
        for matrix in (moves, related, related.T):
            matrix[pair] = matrix[pair[::-1]] * (-1 if own.min() < 0 else 1)
    return moves


def _misfit(related: np.ndarray) -> float:
    apart = related - np.diag(related.diagonal())
    left = apart - Lattice.open((len(apart),)).average(apart)
    return float(np.sum(left**2) / (np.sum(apart**2) + 1e-30))
