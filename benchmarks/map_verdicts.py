"""How often ChannelMap is wrong without saying so.

python benchmarks/map_verdicts.py [--seed N] [--cases 150]

That many data sets have no domain, and as many again are arrays, half of them with known sites.
"""

import argparse
from collections import Counter

import numpy as np
from lifting_verdicts import KINDS
from map_cases import draw, errors_in_free_map, errors_on_sites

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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=150)
    args = parser.parse_args()
    rng, kinds = np.random.default_rng(args.seed), [*KINDS, hierarchy, positive_loadings]

    claims = 0
    for number in range(args.cases):
        make = kinds[number % len(kinds)]
        X = make(int(rng.choice([300, 2000, 8000])), int(rng.integers(8, 65)), rng)
        verdict = ChannelMap(random_state=args.seed).fit(X).verdict_
        claims += verdict.positive
        if verdict.positive:
            print(f"  claimed: {make.__name__} {X.shape}: {verdict}", flush=True)
    print(f"No domain: {claims} of {args.cases} got a positive verdict", flush=True)

    counts = {"known sites": Counter(), "free": Counter()}
    for number in range(args.cases):
        name, truth, X = draw(number, rng)
        order, mode = rng.permutation(len(truth)), list(counts)[number % 2]
        model = ChannelMap(None if mode == "free" else truth, random_state=args.seed)
        model.fit(X[:, order])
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
            f"{mode}: {count['confirmed']} of {count['arrays']} maps confirmed; {count['trusted']} "
            f"of {count['channels']} channels trusted, {count['wrong']} of them over a spacing off"
        )


if __name__ == "__main__":
    main()
