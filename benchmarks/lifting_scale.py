"""SymmetryLift on files larger than its memory, and on a very large grid.

python benchmarks/lifting_scale.py [--folder DIR] [--gigabytes 10] [rows] [grid]

rows  Shuffled 16×16 photograph patches, and rotated bumps, in files of 1%, 10% and 100% of
      --gigabytes. Each is fitted and then lifted to a second file, which needs as much space.
grid  50,000 shuffled patches of 128×128.

The peer is one X.T @ X over the same file.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from lifting_cases import N_TEST, Case, chosen, isolated, photos, timed
from numpy.lib.format import open_memmap

from symlift import SymmetryLift, metrics
from symlift.datasets import make_bumps, mix

PIECE = 2**24  # numbers written, or multiplied, at once


def write(path, case):
    """Fill a file with fresh draws under one mixing. Returns test samples and their truth."""
    rng = np.random.default_rng(0)
    test = case.draw(N_TEST, random_state=rng)
    d = test[0].size
    # A shuffle is kept as an order, since its matrix would be larger than the fit.
    order = rng.permutation(d)
    rotation = None if case.mixing == "shuffle" else mix(test, case.mixing, rng).mixing

    def observe(hidden):
        flat = hidden.reshape(len(hidden), d)
        return flat[:, order] if rotation is None else flat @ rotation.T.astype(np.float32)

    X = open_memmap(path, "w+", np.float32, (case.n_samples, d))
    for start in range(0, len(X), PIECE // d):
        rows = X[start : start + PIECE // d]
        rows[:] = observe(case.draw(len(rows), random_state=rng))
    X.flush()
    return observe(test), test


def fit_and_lift(path, X_test, hidden):
    X = np.load(path, mmap_mode="r")
    model, fitting = timed(SymmetryLift(random_state=0).fit, X)
    out = open_memmap(path.with_name("lifted.npy"), "w+", X.dtype, X.shape)
    lifting = timed(lambda: model.transform(X, out=out))[1]
    score = metrics.signal_score(model.transform(X_test).reshape(N_TEST, *model.shape_), hidden)
    return f"{model.verdict_.status} | {score:.6f} | {fitting:.1f} | {lifting:.1f}"


def one_pass(path):
    X = np.load(path, mmap_mode="r")
    total, step = np.zeros((X.shape[1],) * 2, X.dtype), max(PIECE // X.shape[1], X.shape[1] // 4)
    for start in range(0, len(X), step):
        rows = np.array(X[start : start + step])
        total += rows.T @ rows


def report(name, case, folder):
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        path = Path(scratch, "X.npy")
        outcome, peak = isolated(fit_and_lift, path, *write(path, case))
        size, floor = path.stat().st_size / 1e9, timed(one_pass, path)[1]
    print(f"| {name} | {size:.1f} | {outcome} | {floor:.2f} | {peak:.2f} |", flush=True)


def rows(args):
    for name, draw, mixing, d in [
        ("photos16-shuffle", photos(16, 16), "shuffle", 256),
        ("bumps63", make_bumps, "rotation", 63),
    ]:
        for share in (0.01, 0.1, 1):
            n_samples = int(share * args.gigabytes * 1e9 / (4 * d))
            report(name, Case(draw, mixing, n_samples), args.folder)


def grid(args):
    report("photos128-shuffle", Case(photos(128, 128), "shuffle", 50_000), args.folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="rows, grid")
    parser.add_argument("--folder", help="where to put the files, which are deleted afterwards")
    parser.add_argument("--gigabytes", type=float, default=10)
    args = parser.parse_args()
    parts = chosen(parser, args.parts, {"rows": rows, "grid": grid})
    print("| Case | File GB | Verdict | Signal | Fit s | Lift s | One pass s | Peak GB |")
    for part in parts.values():
        part(args)


if __name__ == "__main__":
    main()
