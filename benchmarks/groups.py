"""SymmetryFinder and Symmetrized: planted groups, false claims, scale, and the worth of a group.

python benchmarks/groups.py [planted] [false_claims] [scale] [labels] [--seed N] [--only NAME ...]
"""

import argparse
import math
import resource
import time
from collections import Counter
from itertools import product

import numpy as np
from scipy.linalg import block_diag, expm
from scipy.spatial.distance import pdist
from scipy.stats import ortho_group
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sympy.combinatorics import named_groups

from symlift import Group, InvariantFeatures, Symmetrized, SymmetryFinder, SymmetryLift


def skewed(n, d, rng):
    """Dependent columns with no symmetry."""
    Z = rng.gamma(rng.uniform(1, 4, d), size=(n, d)) @ (np.eye(d) + rng.normal(0, 0.4, (d, d)))
    return Z + rng.normal(0, 1, d) + 0.5 * np.sin(np.roll(Z, 1, axis=1))


def symmetrised(group, X, rng):
    """Each row under a random element, which gives exactly the group's symmetry."""
    return np.einsum("nij,nj->ni", group.sample(len(X), rng), X)


def hidden(X, rng):
    d = X.shape[1]
    return X @ (ortho_group.rvs(d, random_state=rng) * rng.uniform(0.5, 2, d)).T


def columns(group, n=4000):
    def make(rng):
        X = symmetrised(group, skewed(n, group.n_features, rng), rng)
        return X[:, rng.permutation(X.shape[1])], None, "permutations", (group.order, 0)

    return make


def blobs(group, n=10_000):
    def make(rng):
        seeds = rng.standard_normal((3, group.n_features))
        seeds *= [[1], [1.6], [2.2]] / np.linalg.norm(seeds, axis=1, keepdims=True)
        X = symmetrised(group, rng.normal(seeds[rng.integers(3, size=n)], 0.04), rng)
        return hidden(X, rng), None, "linear", (group.order, group.dimension)

    return make


def polygon(corners):
    def make(rng):
        X, angles = rng.uniform(-1.5, 1.5, (40_000, 2)), 2 * np.pi * np.arange(corners) / corners
        X = X[(X @ [np.cos(angles), np.sin(angles)] < 0.7).all(1)][:10_000]
        return hidden(X, rng), None, "linear", (2 * corners, 0)

    return make


def labelled(law, d, order, search="permutations", draw="standard_normal"):
    def make(rng):
        X = getattr(rng, draw)(size=(4000, d))
        y = law(X.T)
        X = hidden(X, rng) if search == "linear" else X
        return X, y + 0.05 * y.std() * rng.standard_normal(4000), search, (order, 0)

    return make


def independent(d, order, search, draw):
    def make(rng):
        X = getattr(rng, draw)(size=(6000, d))
        return hidden(X, rng) if search == "linear" else X, None, search, (order, 0)

    return make


def flips(*sets):
    names = list("abcdef")
    return Group.from_permutations([{c: f"-{c}" for c in each} for each in sets], names)


def ring(n, mirror):
    steps = [[tuple(range(n))], [(k, n - k) for k in range(1, (n + 1) // 2)]]
    return Group.from_permutations(steps[: 1 + mirror], n)


def cases():
    turns = [Group.named(name).generators[0] for name in ("C3", "C5")]
    return {
        "flips of pairs": columns(flips("ab", "cde")),
        "ring C7": columns(ring(7, False)),
        "ring D12": columns(ring(12, True)),
        "S3 × C4": columns(Group.named("S3") * ring(4, False)),
        "6 particles": columns(Group(np.kron(Group.named("S6").generators, np.eye(3)))),
        "S50": independent(50, math.factorial(50), "permutations", "exponential"),
        "signed S12": independent(12, 2**12 * math.factorial(12), "permutations", "laplace"),
        "y: two pairs": labelled(lambda x: x[0] * x[1] + x[2] * x[3], 4, 8, draw="exponential"),
        "y: signed": labelled(lambda x: x[0] * x[1] + x[2] ** 2 + np.sin(x[3]), 4, 8),
        "y: triple product": labelled(lambda x: np.tanh(x[0] * x[1] * x[2]), 3, 24),
        "y: D3": labelled(lambda x: np.tanh(x[0] ** 3 / 3 - x[0] * x[1] ** 2), 2, 6, "linear"),
        **{name: blobs(Group.named(name)) for name in ("C3", "C12", "D5", "Td", "Th", "Oh", "Ih")},
        "C3 × C5 in 4-D": blobs(
            Group([block_diag(turns[0], np.eye(2)), block_diag(np.eye(2), turns[1])])
        ),
        "A5 in 5-D": blobs(Group.named("A5")),
        "solid hexagon": polygon(6),
        "solid triangle": polygon(3),
        "6 like sources": independent(6, 720, "linear", "exponential"),
        "O(2) on 2 vectors": blobs(Group.named("O(2)", copies=2)),
    }


def planted(args):
    print("Planted groups: (order, dimension) found and true, status, CPU seconds")
    for name, make in cases().items():
        if not args.only or name in args.only:
            X, y, search, truth = make(np.random.default_rng(args.seed))
            start, finder = time.process_time(), SymmetryFinder(search).fit(X, y)
            group, seconds = finder.group_, time.process_time() - start
            right = "right" if (group.order, group.dimension) == truth else f"WRONG, not {truth}"
            print(
                f"  {name:20} {group.name:22} {right:8} {finder.verdict_.status} {seconds:.1f} s",
                flush=True,
            )


def lifts(args):
    print("Lifts onto a group: the group found, its order and the true one, CPU seconds")
    groups = {"C8": "CyclicGroup", "D5": "DihedralGroup", "A4": "AlternatingGroup"}
    for (name, build), mixed in product(groups.items(), (False, True)):
        rng, group = np.random.default_rng(args.seed), getattr(named_groups, build)(int(name[1]))
        elements, eye = sorted(group.elements, key=lambda g: g.array_form), np.eye(group.order())
        a, b = group.generators[0], group.generators[-1]
        steps = ((a, 0.4), (b, 0.25), (a * b, 0.15))
        links = sum(w * eye[[elements.index(h * s) for h in elements]] for s, w in steps)
        X = rng.exponential(size=(30_000, len(eye))) * (rng.random((30_000, len(eye))) < 0.1)
        X = rng.normal(X @ expm(links + links.T), 0.02)
        mixing = ortho_group.rvs(len(eye), random_state=rng) if mixed else rng.permutation(eye)
        start, lift = time.process_time(), SymmetryLift(domain="group").fit(X @ mixing.T)
        found, seconds = lift.group_, time.process_time() - start
        print(f"  {name} {lift.mixing_:12} {found.name:8} {found.order}/{len(eye)} {seconds:.1f} s")


def _without_symmetry(kind, n, d, rng):
    X, y = skewed(n, d, rng), None
    if kind == "heavy tails":
        X = np.exp(X / X.std(0)) * rng.uniform(0.5, 2, d)
    elif kind == "standardised":
        X = (X - X.mean(0)) / X.std(0)
    elif kind == "clusters":
        X = rng.normal(0, 2, (5, d))[rng.choice(5, n, p=rng.dirichlet([3] * 5))] + X / X.std(0)
    elif kind == "counts":
        X = rng.poisson(np.exp(0.5 * (X - X.mean(0)) / X.std(0) + rng.normal(1, 1, d)))
    elif kind == "words":
        cuts = np.quantile(X, rng.uniform(0.1, 0.9, 2), axis=0) + rng.normal(0, 0.5, d) * X.std(0)
        X = np.array(list("abc"))[(X[:, None] > cuts).sum(1)]
    elif kind == "equal marginals":
        X = (X.argsort(0).argsort(0) + rng.random((n, d))) / n
    elif kind == "labels":
        Z = (X - X.mean(0)) / X.std(0)
        y = np.sin(Z * rng.uniform(0.5, 2, d) + rng.uniform(0, 6, d)) @ rng.uniform(0.5, 2, d)
        y += (Z * np.roll(Z, 1, axis=1)) @ rng.normal(0, 0.4, d) + rng.normal(0, 0.2, n)
    return X, y


def false_claims(args):
    print("Tables with no symmetry, under the default search: verdicts")
    rng, total = np.random.default_rng(args.seed), Counter()
    kinds = (
        "plain",
        "heavy tails",
        "standardised",
        "clusters",
        "counts",
        "words",
        "equal marginals",
    )
    for kind in (*kinds, "labels"):
        statuses = Counter()
        for _ in range(args.tables // 8):
            n, d = rng.choice([400, 1000, 3000]), rng.choice([3, 4, 6, 10, 40, 60])
            finder = SymmetryFinder().fit(
                *_without_symmetry(kind, n, min(d, 10) if kind == "labels" else d, rng)
            )
            statuses[finder.verdict_.status] += 1
            if finder.verdict_.positive:
                print(f"    {n} × {d}: {finder.group_.name} {finder.tests_}")
        print(f"  {kind:16} {dict(statuses)}", flush=True)
        total += statuses
    print(f"  {total['found'] + total['approximate']} claims in {total.total()} tables")


def scale(args):
    print("10,000 rows of 100 columns: CPU seconds, and the process's peak memory so far")
    rng = np.random.default_rng(args.seed)
    signal = rng.exponential(size=(10_000, 100))
    tables = {
        "no symmetry": (skewed(10_000, 100, rng), None),
        "a ring": (signal + 0.7 * np.roll(signal, 1, 1) + 0.2 * np.roll(signal, 2, 1), None),
        "exchangeable": (signal, None),
        "exchangeable, with labels": (signal, (signal[:, :4] ** 0.5).prod(1)),
    }
    for name, (X, y) in tables.items():
        start, group = time.process_time(), SymmetryFinder().fit(X, y).group_
        seconds, peak = (
            time.process_time() - start,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        )
        print(f"  {name:26} {group.name:12} {seconds:5.1f} s {peak / 2**20:.2f} GB", flush=True)


def labels(args):
    """A ring of six atoms, as inverse distances. Its group comes from 3000 unlabelled rows."""
    rng, angles = np.random.default_rng(args.seed), np.arange(6) * np.pi / 3
    atoms = rng.normal(np.c_[np.cos(angles), np.sin(angles), np.zeros(6)], 0.1, (4000, 6, 3))
    X = 1 / np.array([pdist(each) for each in atoms])
    y = ((1 - np.exp(2 * (1 - 1 / X))) ** 2 * X**4).sum(1)
    group, y = SymmetryFinder("permutations").fit(X[:3000]).group_, (y - y.mean()) / y.std()
    print(f"Unexplained share of the energy of a ring of six atoms, whose group is {group.name}")
    print(f"  {'':17} plain  augmented  invariant features  Symmetrized")
    models = {
        "kernel": KernelRidge(kernel="rbf", gamma=0.3, alpha=1e-5),
        "boosting": HistGradientBoostingRegressor(early_stopping=False),
    }
    for (name, model), n in product(models.items(), (30, 100, 300)):
        images = np.vstack(X[:n] @ group.elements().mT)
        predictions = [
            model.fit(X[:n], y[:n]).predict(X[3000:]),
            model.fit(images, np.tile(y[:n], group.order)).predict(X[3000:]),
            make_pipeline(InvariantFeatures(group), model).fit(X[:n], y[:n]).predict(X[3000:]),
            Symmetrized(model, group).fit(X[:n], y[:n]).predict(X[3000:]),
        ]
        errors = "  ".join(f"{np.mean((each - y[3000:]) ** 2):10.4f}" for each in predictions)
        print(f"  {name:9} {n:4} {errors}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (planted, lifts, false_claims, scale, labels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="the planted cases to run")
    parser.add_argument("--tables", type=int, default=208, help="for false_claims")
    args = parser.parse_args()
    for name in args.parts or parts:
        if name not in parts:
            parser.error(f"choose from {', '.join(parts)}")
        parts[name](args)
