"""The order of a recording's channels in which it agrees best with a template.

This is a quadratic assignment problem. It is annealed from random starts as in S. Gold and
A. Rangarajan, "A graduated assignment algorithm for graph matching", 1996, on all the bands at
once, and each result is then improved by swaps and inversions.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from symlift._arrays.studies.profiles import Profile, affinities, agreement
from symlift._arrays.wiring.faults import Wiring


def swap_gains(given: Profile, expected: Profile) -> np.ndarray:
    """What exchanging each two channels adds to the agreement."""
    across = affinities(given, expected)
    across = across - across.diagonal()
    return across + across.T + 2 * np.einsum("bij,bij->ij", given.pairs, expected.pairs)


def inversion_gains(given: Profile, expected: Profile) -> np.ndarray:
    """What inverting each channel adds to the agreement."""
    odd = np.einsum("bkj,bkj->j", given.own[:, 1:], expected.own[:, 1:])
    return -2 * (np.einsum("bij,bij->j", given.pairs, expected.pairs) + odd)


def best_matches(
    given: Profile, template: Profile, starts: list[Wiring], rng: np.random.Generator
) -> list[Wiring]:
    """The best few wirings that are reached from ``starts`` and from random ones, best first."""
    d = given.n_channels
    count = int(np.clip(2**17 // d**2, 3, 32))  # the cost of a start grows with the cube of d
    starts = [*starts, *(_anneal(given, template, rng) for _ in range(count))]

    def score(wiring: Wiring) -> float:
        return agreement(given, template.rewired(wiring))

    reached = [_climb(given, template, start) for start in _distinct(starts)]
    return sorted(_distinct(reached), key=score, reverse=True)[:4]  # a rectangle's symmetries


def _distinct(wirings: list[Wiring]) -> list[Wiring]:
    return list({(each.order.tobytes(), each.signs.tobytes()): each for each in wirings}.values())


def _anneal(given: Profile, template: Profile, rng: np.random.Generator) -> Wiring:
    """Sharpen a random doubly stochastic matrix towards the gradient of the agreement."""
    d = given.n_channels
    alone = given.own.reshape(-1, d).T @ template.own.reshape(-1, d)
    shares = rng.dirichlet(np.full(d, 0.5), d).astype(np.float32)
    # A gentle start finds the best wiring more often, and a sharp one finds more of its rivals.
    for sharpness in np.geomspace(rng.uniform(0.3, 1.5), 3, 25, dtype=np.float32):
        gradient = (given.pairs @ shares @ template.pairs).sum(axis=0) + alone
        gradient -= gradient.mean(axis=0)
        gradient -= gradient.mean(axis=1, keepdims=True)
        gradient /= gradient.std() or 1
        target = np.exp(sharpness * (gradient - gradient.max(axis=1, keepdims=True))) + 1e-12
        for _ in range(6):  # Sinkhorn's balancing
            target /= target.sum(axis=0)
            target /= target.sum(axis=1, keepdims=True)
        shares = (shares + target) / 2
    return Wiring.of(linear_sum_assignment(shares, maximize=True)[1])


def _climb(given: Profile, template: Profile, wiring: Wiring) -> Wiring:
    """Make the best swap until none helps, and only then the best inversion."""
    d = given.n_channels
    least = 1e-6 * agreement(given, given)  # above the rounding of single precision
    for _ in range(2 * d):
        expected, change = template.rewired(wiring), Wiring.identity(d)
        if (swaps := swap_gains(given, expected)).max() > least:
            i, j = np.unravel_index(swaps.argmax(), swaps.shape)
            change.order[[i, j]] = j, i
        elif (inversions := inversion_gains(given, expected)).max() > least:
            change.signs[inversions.argmax()] = -1
        else:
            break
        wiring = wiring.then(change)
    return wiring
