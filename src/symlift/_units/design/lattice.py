"""The simplest products of powers that have a given dimension. A product is a row of exponents."""

import numpy as np

_ROUNDS = 8  # of steps by a half or a whole, which reach any exponent up to 8
_MOST_FRONTIER = 20_000  # products tried in one round


def lengths(powers: np.ndarray) -> np.ndarray:
    """Roughly the nats that it takes to write each product down."""
    size = np.abs(powers)
    whole, half = (np.abs(v - np.round(v)) < 1e-9 for v in (size, 2 * size))
    each = 0.7 + 0.8 * np.log(np.maximum(size, 1)) + 0.4 * ~whole + 0.8 * ~half
    return np.where(size > 1e-9, each, 0).sum(axis=-1) + 1.2 * ~whole.all(axis=-1)


def simplest(start: np.ndarray, basis: np.ndarray, count: int) -> np.ndarray:
    """The steps k, in halves, for which ``start + k @ basis`` is shortest: ``(count, groups)``.

    The shortest comes first. Products beyond the first few are found by a local search.
    """
    n_groups = len(basis)
    found = np.zeros((1, n_groups))
    if not n_groups:
        return found
    moves = np.vstack([size * np.eye(n_groups) for size in (1, -1, 0.5, -0.5)])
    mixer = np.sqrt(np.arange(n_groups) + np.pi)  # gives each product a number of its own
    frontier, seen = found, np.zeros(1)
    for _ in range(_ROUNDS):
        near = (frontier[: _MOST_FRONTIER // len(moves), None] + moves).reshape(-1, n_groups)
        keys, first = np.unique((near @ mixer).round(9), return_index=True)
        fresh = ~np.isin(keys, seen)
        seen = np.concatenate([seen, keys[fresh]])
        pool = np.vstack([found, near[first[fresh]]])
        order = np.argsort(lengths(start + pool @ basis).round(9), kind="stable")[: max(count, 60)]
        found, frontier = pool[order], pool[order[order >= len(found)]]
    return found[:count]
