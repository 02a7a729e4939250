"""How often check_map blames a true map, and how often it mends a planted fault.

python benchmarks/map_checks.py [--seed N] [--cases 100] [--real FOLDER]

With --real, every other case is a stretch of a recording: an .npz file with X and positions.
"""

import argparse
from collections import Counter, defaultdict

import numpy as np
from map_cases import draw, nearest, real_arrays

from symlift import check_map

KINDS = ["swap of neighbours", "distant swap", "reversed", "banks", "slip"]


def planted(kind, positions, rng):
    d, size = len(positions), min(8, len(positions) // 3)
    order, first = np.arange(d), rng.integers(d - 2 * size + 1)
    run, other = first + np.arange(size), rng.integers(first + size, d - size + 1) + np.arange(size)
    if kind == "reversed":
        order[run] = run[::-1]
    elif kind == "slip":
        order[run] = np.roll(run, rng.choice([-1, 1]))
    elif kind == "banks":
        order[run], order[other] = other, run
    else:
        channel = rng.integers(d)
        partner = nearest(positions, d - 1)[
            channel, 0 if "neigh" in kind else rng.integers(d // 3, d - 1)
        ]
        order[[channel, partner]] = partner, channel
    return order


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--real")
    args = parser.parse_args()
    rng, real = np.random.default_rng(args.seed), list(real_arrays(args.real))
    statuses, outcomes = defaultdict(Counter), defaultdict(Counter)
    for number in range(args.cases):
        source = "real" if real and number % 2 else "synthetic"
        if source == "real":
            name, positions, X = real[number // 2 % len(real)]
            length = min(len(X), int(rng.choice([500, 1000, 2000, 6000])))
            X = X[rng.integers(len(X) - length + 1) :][:length]
        else:
            name, positions, X = draw(number // (1 + bool(real)), rng)
        result = check_map(X, positions)
        statuses[source][result.status] += 1
        if result.status == "faulty":
            print(f"  false alarm: {name} {X.shape}: {result}", flush=True)
        if result.status == "consistent" and number % 4 < 2:
            kind = min(KINDS, key=lambda kind: outcomes[kind].total())
            order = planted(kind, positions, rng)
            result = check_map(X[:, order], positions)
            outcomes[kind]["mended" if np.array_equal(result.order, order) else result.status] += 1
    print("True maps:", {source: dict(count) for source, count in statuses.items()})
    for kind, count in outcomes.items():
        print(f"{kind}: {dict(count)}")


if __name__ == "__main__":
    main()
