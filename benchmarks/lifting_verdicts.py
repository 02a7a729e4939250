"""How often SymmetryLift reports a lattice in data that have none, and how long it takes to say no.

python benchmarks/lifting_verdicts.py [--seed N] [--repeats 10]

Each kind of data is drawn at sizes from 8 to 64 features and from 200 to 20,000 rows.
"""

import argparse
import warnings
from collections import Counter

import numpy as np
from lifting_cases import Case, timed
from scipy.signal import lfilter
from scipy.stats import ortho_group

from symlift import SymmetryLift
from symlift.datasets import make_bumps


def independent(n, d, rng):
    return rng.gamma(rng.uniform(0.5, 5, d), size=(n, d))


def factors(n, d, rng):
    k = rng.integers(1, 7)
    return rng.exponential(size=(n, k)) @ rng.standard_normal((k, d)) + rng.laplace(size=(n, d))


def mixed_sources(n, d, rng):
    sources = rng.exponential(size=(n, d)) * np.arange(1, d + 1) ** -rng.uniform(0, 1.5)
    return sources @ ortho_group.rvs(d, random_state=rng)


def clusters(n, d, rng):
    centres = 2 * rng.standard_normal((rng.integers(2, 12), d))
    return rng.choice(centres, n) + rng.standard_normal((n, d))


def communities(n, d, rng):
    """Groups of features that share a source."""
    k = rng.integers(2, max(3, d // 3))
    return rng.laplace(size=(n, k))[:, rng.integers(k, size=d)] + rng.standard_normal((n, d))


def tree(n, d, rng):
    """Each feature is a noisy copy of a random earlier one."""
    X = rng.laplace(size=(n, d))
    for j in range(1, d):
        X[:, j] = 0.8 * X[:, rng.integers(j)] + 0.6 * X[:, j]
    return X


def network(n, d, rng):
    """Noise that spreads along the links of a random graph."""
    links = np.triu(rng.random((d, d)) < 4 / d, 1)
    links = links | links.T
    spread = np.linalg.inv(np.diag(links.sum(axis=1) + 0.5) - links)
    return rng.exponential(size=(n, d)) @ spread


def drifting(n, d, rng):
    """Unrelated slow series, whose sample correlations are large by chance."""
    return lfilter([1], [1, -rng.choice([0.9, 0.99, 1])], rng.laplace(size=(n, d)), axis=0)


def heavy_tails(n, d, rng):
    """A correlated Gaussian with a random scale for each row."""
    gaussian = rng.standard_normal((n, d)) @ rng.standard_normal((d, d))
    return gaussian * np.exp(0.5 * rng.standard_normal((n, 1)))


def counts(n, d, rng):
    """Words drawn from a mixture of topics."""
    topics = rng.dirichlet(np.full(d, 0.3), rng.integers(3, 10))
    return rng.poisson(40 * rng.dirichlet(np.full(len(topics), 0.3), n) @ topics + 0.05)


KINDS = [independent, factors, mixed_sources, clusters, communities, tree, network, drifting]
KINDS += [heavy_tails, counts]


def fitted(X, seed):
    with warnings.catch_warnings(action="ignore"):
        return timed(SymmetryLift(random_state=seed).fit, X)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=10)
    args = parser.parse_args()
    rng, total = np.random.default_rng(args.seed), Counter()
    for make in KINDS:
        verdicts = Counter()
        for _ in range(args.repeats):
            n, d = np.exp(rng.uniform(np.log([200, 8]), np.log([20_000, 65]))).astype(int)
            verdict = fitted(make(n, d, rng), args.seed)[0].verdict_
            verdicts[verdict.status] += 1
            if verdict.positive:
                print(f"  false: {make.__name__}, {d} features, {n} rows: {verdict}")
        print(f"{make.__name__:14}", dict(sorted(verdicts.items())), flush=True)
        total += verdicts
    print(f"{'all':14}", dict(sorted(total.items())))

    print("\nSeconds for 100,000 rows of 63 features")
    cases = {"rotated bumps": Case(make_bumps, n_samples=100_000).sample(args.seed).X}
    cases |= {make.__name__: make(100_000, 63, rng).astype(np.float32) for make in KINDS}
    for name, X in cases.items():
        model, seconds = fitted(X, args.seed)
        print(f"{name:14} {model.verdict_.status:14} {seconds:5.1f}", flush=True)


if __name__ == "__main__":
    main()
