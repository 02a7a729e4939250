"""ChannelMap beside Isomap and SciPy's quadratic assignment, each in a process of its own.

python benchmarks/map_peers.py [--seed N] [--real FOLDER] [CASE ...]

The peers work on plain correlations. Isomap is told the dimension, and the assignment takes the
best of 10 starts. With --real, each .npz file with X and positions is a case too.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from lifting_cases import chosen, isolated
from map_cases import cap, errors_on_sites, field, grid, neighbours_kept, real_arrays, staggered
from scipy.optimize import quadratic_assignment
from scipy.spatial.distance import cdist
from sklearn.manifold import Isomap

from symlift import ChannelMap

FREE, PLACED = "free", "known sites"


def ours(X, sites, mode, seed):
    model = ChannelMap(sites if mode == PLACED else None, random_state=seed).fit(X)
    return model.positions_, model.verdict_.status


def isomap(X, sites, mode, seed):
    embedding = Isomap(n_neighbors=6, n_components=min(sites.shape[1], 2), metric="precomputed")
    return embedding.fit_transform(np.sqrt(np.abs(1 - np.corrcoef(X.T, dtype=X.dtype)))), "–"


def assignment(X, sites, mode, seed):
    distances, correlations = cdist(sites, sites), np.corrcoef(X.T)
    kernel = np.exp(-distances / (3 * np.median(np.sort(distances)[:, 1])))
    options = {"maximize": True, "P0": "randomized", "rng": np.random.default_rng(seed)}
    tries = [quadratic_assignment(correlations, kernel, options=options) for _ in range(10)]
    return sites[max(tries, key=lambda each: each.fun).col_ind], "–"


def factors(positions, n, rng):
    """No layout at all: the time of a refusal."""
    sources = rng.standard_normal((n, 8), "f4") @ rng.standard_normal((8, len(positions)), "f4")
    return sources + rng.standard_normal(sources.shape, "f4")


def warped(positions, n, rng):
    return field(positions, n, rng, reach=3, warp=0.5, memory=0.7)


CASES = {
    "cap64": (lambda rng: cap(64, rng), (FREE, PLACED)),
    "probe384": (lambda _: staggered(384), (PLACED,)),
    "cap384": (lambda rng: cap(384, rng), (PLACED,)),
    "sheet4096": (lambda rng: grid(64, 64) + rng.uniform(-0.3, 0.3, (4096, 2)), (FREE,)),
}


def run(method, path, sites, mode, seed):
    X, start, used = np.load(path), time.perf_counter(), time.process_time()
    return *method(X, sites, mode, seed), time.perf_counter() - start, time.process_time() - used


def report(name, truth, X, modes, seed, peers=True):
    rng = np.random.default_rng(seed)
    order, sites = rng.permutation(len(truth)), rng.permutation(truth)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "X.npy"), X[:, order])
        for mode in modes:
            for method in [ours, isomap if mode == FREE else assignment][: 1 + peers]:
                (found, status, wall, cpu), peak = isolated(run, method, path, sites, mode, seed)
                if mode == FREE:
                    score = neighbours_kept(found, truth[order])
                else:
                    score = np.mean(errors_on_sites(found, truth[order]) < 0.5)
                print(
                    f"| {name} | {mode} | {method.__name__} | {status} | {score:.2f} "
                    f"| {wall:.2f} | {cpu:.2f} | {peak:.2f} |",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real")
    args = parser.parse_args()
    print("| Case | Job | Method | Verdict | Accuracy | Seconds | CPU seconds | Peak GB |")
    for name, (layout, modes) in chosen(parser, args.cases, CASES).items():
        rng = np.random.default_rng(args.seed)
        truth = layout(rng)
        report(name, truth, warped(truth, 20_000, rng), modes, args.seed)
        report(f"{name}, no layout", truth, factors(truth, 20_000, rng), modes, args.seed, False)
    for name, truth, X in real_arrays(args.real):
        report(name, truth, X, (FREE, PLACED), args.seed)


if __name__ == "__main__":
    main()
