"""How often ChannelMap is wrong without saying so.

python benchmarks/map_verdicts.py [--seed N] [--cases 200] [--real FOLDER]

That many data sets have no domain, and as many again are arrays, half of them with known sites.
With --real, stretches of recordings follow: each .npz file there holds X and positions.
"""

import argparse
from collections import Counter
from itertools import cycle

import numpy as np
from lifting_verdicts import KINDS
from map_cases import draw, errors_in_free_map, errors_on_sites, real_arrays

from symlift import ChannelMap


def hierarchy(n, d, rng):
    """Each source splits in two, again and again."""
    X = rng.standard_normal((n, 1))
    while X.shape[1] < d:
        X = 0.8 * np.repeat(X, 2, axis=1) + 0.6 * rng.standard_normal((n, 2 * X.shape[1]))
    return X[:, :d]


def positive_loadings(n, d, rng):
    k = rng.integers(2, 6)
    return rng.standard_normal((n, k)) @ rng.exponential(size=(k, d)) + rng.standard_normal((n, d))


def false_claims(cases, seed, rng):
    claims, kinds = 0, [*KINDS, hierarchy, positive_loadings]
    for number in range(cases):
        make = kinds[number % len(kinds)]
        X = make(int(rng.choice([300, 2000, 8000])), int(rng.integers(8, 65)), rng)
        verdict = ChannelMap(random_state=seed).fit(X).verdict_
        claims += verdict.positive
        if verdict.positive:
            print(f"  claimed: {make.__name__} {X.shape}: {verdict}", flush=True)
    print(f"No domain: {claims} of {cases} got a positive verdict", flush=True)


def stretches(folder, rng):
    """Each recording whole, and a random half and quarter of it, once for each kind of map."""
    for name, truth, X in real_arrays(folder):
        for length in (len(X), len(X) // 2, len(X) // 4):
            yield from [(name, truth, X[rng.integers(len(X) - length + 1) :][:length])] * 2


def misplaced(title, arrays, seed, rng):
    counts = {"known sites": Counter(), "free": Counter()}
    for (name, truth, X), mode in zip(arrays, cycle(counts)):
        order = rng.permutation(len(truth))
        model = ChannelMap(None if mode == "free" else truth, random_state=seed).fit(X[:, order])
        measure = errors_in_free_map if mode == "free" else errors_on_sites
        wrong = (measure(model.positions_, truth[order]) > 1.05) & ~model.doubtful_
        counts[mode].update(
            arrays=1,
            confirmed=model.verdict_.positive,
            channels=len(order),
            trusted=np.sum(~model.doubtful_),
            wrong=wrong.sum(),
        )
        if wrong.any() or not model.verdict_.positive:
            print(f"  {mode}, {name} {X.shape}: {wrong.sum()} wrong. {model.verdict_}", flush=True)
    for mode, count in counts.items():
        print(
            f"{title}, {mode}: {count['confirmed']} of {count['arrays']} maps confirmed; "
            f"{count['trusted']} of {count['channels']} channels trusted, {count['wrong']} of them "
            "over a spacing off"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--real")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    false_claims(args.cases, args.seed, rng)
    misplaced("Synthetic", (draw(number, rng) for number in range(args.cases)), args.seed, rng)
    if args.real:
        misplaced("Real", stretches(args.real, rng), args.seed, rng)


if __name__ == "__main__":
    main()
