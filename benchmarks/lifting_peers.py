"""The default solver beside what a user would otherwise try, each in a process of its own.

python benchmarks/lifting_peers.py [--seed N] [--picard] [CASE ...]

An ICA's unmixing matrix is made orthogonal, and symlift then places its outputs; its time is that
of the unmixing alone. An embedding of the features is turned to face the grid's axes, and seated by
linear assignment. Peak memory includes the input and the interpreter.
"""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from lifting_cases import N_TEST, Case, chosen, isolated, mnist, photos, timed
from lifting_signals import autoregressive
from sklearn.decomposition import FastICA
from sklearn.manifold import Isomap, SpectralEmbedding

from symlift import SymmetryLift
from symlift._core.linalg import polar, power
from symlift._domains.lattice import Lattice
from symlift._lifting.lattices.grids import assign, face_axes
from symlift.datasets import make_bumps, make_pulses


def one_pass(X, shape, seed):
    return None, min(timed(np.matmul, X.T, X)[1] for _ in range(3))


def ours(X, shape, seed):
    model, seconds = timed(SymmetryLift(shape, random_state=seed).fit, X)
    return model.components_, seconds


def fastica(X, shape, seed):
    ica, seconds = timed(FastICA(random_state=seed).fit, X)
    return placed(ica.components_, X, shape, seed), seconds


def python_picard(X, shape, seed):
    from picard import picard

    (whitening, rotation, _), seconds = timed(partial(picard, max_iter=100, random_state=seed), X.T)
    return placed(rotation @ whitening, X, shape, seed), seconds


def placed(unmixing, X, shape, seed):
    frame = polar(unmixing)
    model = SymmetryLift(shape, "permutation", random_state=seed).fit(X @ frame.T.astype(X.dtype))
    return model.components_ * np.sign(np.nan_to_num(model.gains_)) @ frame


def isomap(X, shape, seed):
    embedding = Isomap(n_neighbors=8, n_components=len(shape), metric="precomputed")
    return timed(seated, embedding, X, shape, seed)


def spectral_embedding(X, shape, seed):
    embedding = SpectralEmbedding(
        len(shape), affinity="precomputed_nearest_neighbors", n_neighbors=9, random_state=seed
    )
    return timed(seated, embedding, X, shape, seed)


def seated(embedding, X, shape, seed):
    distances = np.sqrt(np.abs(1 - np.corrcoef(X.T, dtype=X.dtype)))
    points = embedding.fit_transform(distances)
    turn = face_axes(points @ power(points.T @ points, -0.5), np.random.default_rng(seed))
    return np.eye(len(points), dtype=X.dtype)[assign(points @ turn, shape).occupants]


UNMIXERS, EMBEDDERS = (fastica,), (isomap, spectral_embedding)
CASES = {
    "bumps63": (Case(make_bumps, n_samples=500_000), UNMIXERS),
    "pulses63": (Case(make_pulses, n_samples=500_000), UNMIXERS),
    "ar200": (Case(partial(autoregressive, size=200)), UNMIXERS),
    "photos16": (Case(photos(16, 16)), UNMIXERS),
    "mnist15-shuffle": (Case(mnist(15), "shuffle"), EMBEDDERS),
    "mnist27-shuffle": (Case(mnist(27), "shuffle"), EMBEDDERS),
    "photos16x40-shuffle": (Case(photos(16, 40), "shuffle", 50_000), EMBEDDERS),
}


def run(method, path, shape, seed):
    with warnings.catch_warnings(action="ignore"):  # ICA often stops at its limit of iterations
        return method(np.load(path), shape, seed)


def scores(case, data, components):
    inverse, lattice = np.linalg.pinv(components), Lattice.open(data.shape)
    steps = [lattice.steps(axis) for axis in range(lattice.ndim)]
    generators = np.array([inverse[:, there] @ components[here] for here, there in steps])
    lifted = (data.X[:N_TEST] @ components.T).reshape(N_TEST, *data.shape)
    return "{:.4f} | {:.4f}".format(*case.scores(data, generators, lifted))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picard", action="store_true", help="add Picard, which takes minutes")
    args = parser.parse_args()
    cases = chosen(parser, args.cases, CASES)
    print("| Case | Method | Generator | Signal | Seconds | Passes | Peak GB |")
    for name, (case, peers) in cases.items():
        data, floor = case.sample(args.seed), None
        peers += (python_picard,) * (args.picard and fastica in peers)
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder, "X.npy"), data.X[N_TEST:])
            for method in (one_pass, ours, *peers):
                (components, seconds), peak = isolated(run, method, path, data.shape, args.seed)
                floor = floor or seconds
                accuracy = "– | –" if components is None else scores(case, data, components)
                print(
                    f"| {name} | {method.__name__} | {accuracy} | {seconds:.2f} "
                    f"| {seconds / floor:.1f} | {peak:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
