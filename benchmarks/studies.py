"""check_study: its time and memory on a large study, and its errors against the size of a study.

python benchmarks/studies.py speed [--sizes 250 1000] [--keep FOLDER]
python benchmarks/studies.py errors [--real FILE ...] [--sizes 3 5 10] [--recordings 60]

A real study is an .npz file with X (recordings, samples, channels), and positions if it has any.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from symlift import check_map, check_study

RATE = 256


def cap(d):
    """Sites spread evenly over the upper half of a sphere."""
    k = np.arange(d) + 0.5
    height, angle = 1 - k / d, k * np.pi * (3 - np.sqrt(5))
    return np.c_[np.sqrt(1 - height**2)[:, None] * np.c_[np.cos(angle), np.sin(angle)], height]


def person(positions, n_rows, rng):
    """One head: its own blur, places of electrodes, gains, strong sources, reference and hum."""
    d = len(positions)
    worn = positions + 0.05 * rng.standard_normal((d, 3))
    sources = cap(2 * d) * rng.uniform(0.6, 0.85, (2 * d, 1))
    mixing = np.exp(-(cdist(sources, worn) ** 2) / rng.uniform(0.15, 0.4))
    mixing *= rng.lognormal(0, 0.7, (2 * d, 1))
    innovations = rng.standard_normal((n_rows, 2 * d), np.float32)
    X = lfilter([1], [1, -rng.uniform(0.7, 0.95)], innovations @ mixing.astype("f4"), axis=0)
    X /= X.std()
    X += rng.standard_normal((n_rows, d), np.float32) * rng.lognormal(-2.5, 0.5, d)
    X += 0.3 * rng.standard_normal((n_rows, 1))
    X += np.sin(2 * np.pi * 50 / RATE * np.arange(n_rows))[:, None] * rng.normal(0, 0.3, d)
    return X * rng.lognormal(0, 0.2, d)


def planted(d, rng):
    """A swap of any two channels, one inverted channel, or a reversed connector."""
    order, signs, kind = np.arange(d), np.ones(d, int), rng.integers(3)
    if kind == 0:
        pair = rng.choice(d, 2, replace=False)
        order[pair] = pair[::-1]
    elif kind == 1:
        signs[rng.integers(d)] = -1
    else:
        run = rng.integers(d - 5) + np.arange(6)
        order[run] = run[::-1]
    return order, signs


def outcome(status, order, signs, truth):
    if truth is None:
        return {"faulty": "false alarm", "consistent": "passed"}.get(status, "right, undecided")
    if status == "faulty" and np.array_equal([order, signs], truth):
        return "mended"
    moved = np.asarray(order) != np.arange(len(order))
    wrong = status == "consistent" or np.any((order != truth[0])[moved])
    return "wrong" if wrong else "faulty, undecided"


def errors(args):
    """Studies of each size are drawn until they hold enough recordings; a fifth have a fault."""
    rng = np.random.default_rng(args.seed)
    studies = {"simulated": ([person(cap(32), 2560, rng) for _ in range(24)], cap(32))}
    for file in args.real:
        stored = np.load(file)
        studies[Path(file).stem] = list(stored["X"].astype(float)), stored.get("positions")
    for name, (people, positions) in studies.items():
        d = people[0].shape[1]
        for size in (size for size in args.sizes or [3, 5, 10, 20] if size <= len(people)):
            counts = Counter()
            for _ in range(-(-args.recordings // size)):
                chosen = rng.choice(len(people), size, replace=False)
                spoilt = rng.choice(size, max(size // 5, 1), replace=False)
                truth = {k: planted(d, rng) for k in spoilt}
                given = [people[j] for j in chosen]
                for k, (order, signs) in truth.items():
                    given[k] = given[k][:, order] * signs
                for k, each in enumerate(check_study(given).checks):
                    counts[outcome(each.status, each.order, each.signs, truth.get(k))] += 1
            print(f"{name}, {size} recordings: {dict(sorted(counts.items()))}", flush=True)
        if positions is not None:  # the other way to check a study: each recording on its own
            counts = Counter()
            for X in people:
                for truth in (None, planted(d, rng)):
                    each = check_map(X if truth is None else X[:, truth[0]] * truth[1], positions)
                    counts[outcome(each.status, each.order, each.signs, truth)] += 1
            print(f"{name}, check_map alone: {dict(sorted(counts.items()))}", flush=True)


def speed(args):
    """``symlift check`` on a minute of 64 channels from each of many people, in two processes."""
    rng, positions, truth = np.random.default_rng(args.seed), cap(64), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(args.keep or scratch)
        (folder / "study").mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / "cap.csv", positions, delimiter=",", header="x,y,z", comments="")
        for size in sorted(args.sizes or [250, 1000]):
            for k in range(len(truth), size):
                X, truth[k] = person(positions, 60 * RATE, rng), None
                if rng.random() < 0.1:
                    truth[k] = order, signs = planted(64, rng)
                    X = X[:, order] * signs
                np.save(folder / "study" / f"r{k:04}.npy", (500 * X).astype("<i2"))
            line = f"check study --positions cap.csv --rate {RATE} --jobs 2 --json --quiet"
            checks, figures = measured([*line.split(), "--out", f"checked{size}"], folder)
            counts = Counter(
                outcome(each["status"], each["order"], each["signs"], truth[k])
                for k, each in enumerate(checks)
            )
            print(f"{size} recordings: {figures}; {dict(sorted(counts.items()))}", flush=True)


def measured(arguments, folder):
    """The command's checks, and the time and peak memory (PSS) of all its processes."""
    start, peak, seconds = time.perf_counter(), 0, {}
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, "-m", "symlift", *arguments]
        parent = psutil.Popen(command, cwd=folder, stdout=output)
        while parent.poll() is None:
            try:
                family = [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
                seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            except psutil.NoSuchProcess:
                continue
            time.sleep(1)
        output.seek(0)
        checks = json.load(output)["checks"]
    cpu, wall = sum(seconds.values()), time.perf_counter() - start
    return checks, f"{cpu:.0f} CPU s, {wall:.0f} s in all, {peak / 2**20:.0f} MiB at the peak"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["speed", "errors"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sizes", type=int, nargs="+")
    parser.add_argument("--recordings", type=int, default=60, help="for each size, in errors")
    parser.add_argument("--real", nargs="+", default=[])
    parser.add_argument("--keep", help="a folder for the files and reports of speed")
    args = parser.parse_args()
    {"speed": speed, "errors": errors}[args.what](args)


if __name__ == "__main__":
    main()
