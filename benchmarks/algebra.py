"""Accuracy, false discoveries and speed of LieAlgebraFinder.

python benchmarks/algebra.py [accuracy] [false_discoveries] [information] [labelled] [calibration]
                             [thin] [networks] [--seeds N ...]

Every data set is seen through a random rotation and stretch. The peer is the plain eigenproblem on
random Fourier features, which is told the true number of generators.
"""

import argparse
import time
from collections import Counter
from itertools import combinations, pairwise

import numpy as np
from scipy.linalg import block_diag, eigh, subspace_angles
from scipy.stats import chi2, irwinhall, ncx2, ortho_group

from symlift import LieAlgebraFinder

METRIC = np.diag([1.0, -1, -1, -1])


def planes(d):
    eye = np.eye(d)
    return np.array([np.outer(a, b) - np.outer(b, a) for a, b in combinations(eye, 2)])


def shell(n, d, rng):
    """so(d): a thick spherical shell."""
    u = rng.standard_normal((n, d))
    return u / np.linalg.norm(u, axis=1)[:, None] * rng.uniform(1, 2, (n, 1)), planes(d)


def polymer(n, d, rng):
    """so(3): the d / 3 bonds of a chain with fixed angles and free torsions."""
    bonds = rng.standard_normal((d // 3, n, 3))
    bonds[0] /= np.linalg.norm(bonds[0], axis=1, keepdims=True)
    for last, bond in pairwise(bonds):
        across = np.cross(last, bond)
        bond[:] = 0.6 * last + 0.8 * across / np.linalg.norm(across, axis=1, keepdims=True)
    bonds *= rng.uniform(1, 1.5, (d // 3, n, 1))
    return np.hstack(bonds), np.array([block_diag(*[g] * (d // 3)) for g in planes(3)])


def ring(n, d, rng):
    """so(2): a ring among d − 2 skewed features."""
    angle = rng.uniform(0, 2 * np.pi, n)
    X = np.c_[np.sqrt(2) * np.c_[np.cos(angle), np.sin(angle)], rng.exponential(size=(n, d - 2))]
    return X, planes(d)[:1]


def cube(n, d, rng):
    return rng.uniform(-1, 1, (n, d))


def skewed(n, d, rng):
    return rng.exponential(size=(n, d)) - 1


def heavy_tails(n, d, rng):
    return rng.standard_t(3, (n, d))


def clusters(n, d, rng):
    centres = 2 * rng.standard_normal((2 * d + 1, d))
    return centres[rng.integers(len(centres), size=n)] + 0.5 * rng.standard_normal((n, d))


def nearly_gaussian(n, d, rng):
    return rng.uniform(-1, 1, (3, n, d)).sum(0)


def rounded_cube(n, d, rng):
    u = rng.standard_normal((n, d))
    return u / np.linalg.norm(u, 4, axis=1)[:, None] * rng.uniform(1, 2, (n, 1))


def polygons(n, d, rng):
    """Each pair of features lies near the corners of a regular polygon with 3 to 8 of them."""
    corners = rng.integers(3, 9, d // 2)
    angles = 2 * np.pi * rng.integers(corners, size=(n, d // 2)) / corners
    return np.c_[np.cos(angles), np.sin(angles)] + 0.1 * rng.standard_normal((n, d // 2 * 2))


def chain(n, d, rng):
    """Each feature bends around the one before it."""
    X = rng.laplace(size=(n, d))
    X[:, 1:] = 0.5 * X[:, 1:] + np.cos(2 * X[:, :-1])
    return X


NO_SYMMETRY = [cube, skewed, heavy_tails, clusters, nearly_gaussian, rounded_cube, polygons, chain]


def mass(n, noise, rng):
    X = rng.standard_normal((n, 4))
    return X, blurred(np.tanh((X @ METRIC * X).sum(1) / 4), noise, rng), METRIC @ planes(4)


def inside(n, noise, rng):
    """Whether a point lies in a ball; ``noise`` is the share of labels that are redrawn."""
    X = rng.uniform(-1, 1, (n, 3))
    y = np.where(rng.random(n) < noise, rng.random(n) < 0.5, (X**2).sum(1) < 0.8)
    return X, y, planes(3)


def force(n, noise, rng):
    X = rng.uniform(-1, 1, (n, 3))
    return X, blurred(X / (0.5 + (X**2).sum(1))[:, None], noise, rng), planes(3)


def directions(n, noise, rng):
    """Unit vectors, which leave the slope of the map across their sphere unknown."""
    X = rng.standard_normal((n, 3))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X, blurred(np.sin(2 * X[:, 2] ** 2), noise, rng), planes(3)[:1]


def no_law(n, noise, rng):
    """A sum of waves along random directions, which no generator keeps."""
    X = rng.standard_normal((n, 3))
    y = np.sin(X @ ortho_group.rvs(3, random_state=rng) * 1.3 + rng.uniform(0, 6, 3)).sum(1)
    return X, blurred(y, noise, rng), np.zeros((0, 3, 3))


def blurred(values, noise, rng):
    return values + noise * values.std() * rng.standard_normal(values.shape)


def distortion(d, rng):
    return ortho_group.rvs(d, random_state=rng) * rng.uniform(0.5, 2, d)


def cosine(basis, view, truth):
    """Of the largest angle between the two spans, in the coordinates of the truth."""
    spans = (each.reshape(len(each), -1).T for each in (np.linalg.solve(view, basis @ view), truth))
    return np.cos(subspace_angles(*spans).max())


def timed(X, y=None, seed=0):
    begun = time.process_time()
    finder = LieAlgebraFinder(random_state=seed).fit(X, y)
    return finder, time.process_time() - begun


def outcome(finder, view, truth):
    k = len(finder.basis_)
    if k and k == len(truth):
        return f"{cosine(finder.basis_, view, truth):.4f}"
    return f"WRONG k={k}" if k else finder.verdict_.status


def peer(X, k, rng):
    """The k rotations of whitened rows that change 400 random Fourier features least."""
    colour = np.linalg.cholesky(np.cov(X.T))
    Z, d = np.linalg.solve(colour, (X - X.mean(0)).T).T, X.shape[1]
    waves = 2 * rng.standard_normal((200, d)) / np.sqrt(d)
    phases = (Z @ waves.T).astype(np.float32)
    sums = np.vstack([np.cos(phases).T @ Z, np.sin(phases).T @ Z])
    residual = np.einsum("fi,pij,fj->fp", np.tile(waves, (2, 1)), planes(d), sums, optimize=True)
    variance = np.einsum("fi,pij->pfj", waves, planes(d)).reshape(len(residual.T), -1)
    vectors = eigh(residual.T @ residual, variance @ variance.T)[1][:, :k]
    return colour @ np.tensordot(vectors.T, planes(d), 1) @ np.linalg.inv(colour)


def accuracy():
    print("Worst cosine, or the verdict (the peer's cosine) and CPU seconds; noise is relative")
    settings = [(2000, 0), (10_000, 0), (50_000, 0), (10_000, 0.3), (10_000, 1)]
    print("| Data | Features |", *(f"{n} rows, noise {noise} |" for n, noise in settings))
    for make in (shell, polymer, ring):
        for d in (6, 12, 24):
            cells = []
            for n, noise in settings:
                rng = np.random.default_rng([d, n])
                (X, truth), view = make(n, d, rng), distortion(d, rng)
                X = blurred(X, noise, rng) @ view.T
                finder, seconds = timed(X)
                plain = cosine(peer(X, len(truth), rng), view, truth)
                cells.append(f"{outcome(finder, view, truth)} ({plain:.3f}) {seconds:.1f} s |")
            print(f"| {make.__name__} | {d} |", *cells, flush=True)


def false_discoveries(seed=0):
    print(f"Verdicts on data with no continuous symmetry, seed {seed}")
    sizes = [(d, n) for d in (2, 3, 4, 6) for n in (400, 1000, 3000, 10_000, 30_000)]
    sizes += [(12, 1000), (12, 3000), (12, 10_000), (24, 3000), (24, 10_000)]
    total = Counter()
    for index, make in enumerate(NO_SYMMETRY):
        verdicts, undecided = Counter(), []
        for d, n in sizes:
            rng = np.random.default_rng([index, d, n, seed])
            X = make(n, d, rng)
            finder, _ = timed(X @ distortion(X.shape[1], rng).T)
            verdicts[finder.verdict_.status] += 1
            if finder.verdict_.status == "inconclusive":
                undecided.append(f"{d}×{n}")
            if len(finder.basis_):
                print(f"  false: {make.__name__}, {d} features, {n} rows: {finder.verdict_}")
        print(f"  {make.__name__:16}", dict(sorted(verdicts.items())), *undecided, flush=True)
        total += verdicts
    print(f"  {'all':16}", dict(sorted(total.items())))


def labelled():
    print("With labels: worst cosine, or the verdict, and CPU seconds")
    settings = [(1000, 0), (4000, 0), (4000, 0.1), (4000, 0.3)]
    print("| Map |", *(f"{n} rows, noise {noise} |" for n, noise in settings))
    for make in (mass, inside, force, directions, no_law):
        cells = []
        for n, noise in settings:
            rng = np.random.default_rng(n)
            X, y, truth = make(n, noise, rng)
            view = distortion(X.shape[1], rng)
            finder, seconds = timed(X @ view.T, y)
            cells.append(f"{outcome(finder, view, truth)} {seconds:.1f} s |")
        print(f"| {make.__name__} |", *cells, flush=True)


def beside_uniform(n, d, rng):
    """so(2): a Gaussian plane among d − 2 uniform features."""
    return np.c_[rng.standard_normal((n, 2)), rng.uniform(-1, 1, (n, d - 2))], planes(d)[:1]


def calibration():
    print("Verdicts on data that have a symmetry; 'none' and a wrong k are errors")
    cases = [(shell, 3, 5000), (polymer, 6, 5000), (ring, 3, 5000)]
    cases += [(beside_uniform, 2, 500), (beside_uniform, 4, 500), (ring, 4, 500)]
    for make, d, n in cases:
        counts = Counter()
        for seed in range(50):
            rng = np.random.default_rng(seed)
            (X, truth), view = make(n, d, rng), distortion(d, rng)
            finder, _ = timed(X @ view.T, seed=seed)
            k = len(finder.basis_)
            counts["right" if k == len(truth) else f"k={k}" if k else finder.verdict_.status] += 1
        print(f"  {make.__name__:15} {d}×{n}", dict(counts), flush=True)


def information():
    """How well any test could tell two nearly Gaussian features from their average over turns."""
    radii, angles = np.linspace(0, 3 * 2**0.5, 400)[1:, None], np.linspace(0, np.pi / 2, 200)[1:]
    sum_of_three = irwinhall(3, loc=-3, scale=2).pdf
    density = sum_of_three(radii * np.cos(angles)) * sum_of_three(radii * np.sin(angles)) + 1e-300
    weights = density * radii / (density * radii).sum()
    divergence = (weights * np.log(density / density.mean(1, keepdims=True))).sum()
    print(f"One plane of nearly_gaussian is {divergence:.4f} nats from round. At the level 0.001,")
    for n in (400, 1000, 3000):
        power = ncx2.sf(chi2.isf(0.001, 2), 2, 2 * n * divergence)
        print(f"  a likelihood-ratio test on {n} rows has a power of about {power:.2f}")


def thin():
    print("The axis of a thin disc of 3000 rows, in degrees: RMS over 10 data sets")
    for thickness in (0.1, 0.001):
        errors = []
        for seed in range(10):
            rng = np.random.default_rng(seed)
            axes = ortho_group.rvs(3, random_state=rng)
            X = np.c_[shell(3000, 2, rng)[0], rng.normal(0, thickness, 3000)] @ axes
            finder, plain = timed(X)[0], np.linalg.svd(X - X.mean(0), full_matrices=False)[2][2:]
            if len(finder.fixed_directions_):
                found = (
                    subspace_angles(v.T, axes[2:].T)[0] for v in (finder.fixed_directions_, plain)
                )
                errors.append([*found, finder.direction_error_])
        ours, svd, stated = np.degrees(np.sqrt(np.mean(np.square(errors), axis=0)))
        print(f"  {thickness}: {ours:.2g}, stated {stated:.2g}, SVD {svd:.2g}; {len(errors)} found")


PARTS = accuracy, false_discoveries, information, labelled, calibration, thin

if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="for false_discoveries")
    args = parser.parse_args()
    for name in args.parts or parts:
        if name not in parts:
            parser.error(f"choose from {', '.join(parts)}")
        if name == "false_discoveries":
            for seed in args.seeds:
                false_discoveries(seed)
        else:
            parts[name]()
