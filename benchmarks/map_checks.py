"""How often check_map blames a true map, and what it makes of planted faults.

python benchmarks/map_checks.py level --real FOLDER... --held-out PATTERN... [--rounds 20]
python benchmarks/map_checks.py rates --real FOLDER... --held-out PATTERN... [--seed N]
python benchmarks/map_checks.py speed

"level" uses simulations and the recordings that are not held out. "rates" uses only those that are.
A recording is an .npz file with X and positions; of a stack of them, one is named like study/07.
"""

import argparse
import time
from collections import Counter, defaultdict

import numpy as np
from check_cases import planted, recorded, simulated
from map_cases import cap, field
from scipy.stats import binomtest

from symlift import check_map

KINDS = ["swap of neighbours", "swap", "reversed", "banks", "slip", "inverted", "temporary swap"]


def share(count, total):
    interval = binomtest(int(count), total).proportion_ci()
    return f"{count} of {total} ({interval.low:.1%} to {interval.high:.1%})"


def level(arrays):
    """The score that 99% of true maps stay below, with each kind of array left out in turn."""
    scores, statuses = defaultdict(list), Counter()
    for name, positions, X in arrays:
        result = check_map(X, positions)
        statuses[result.status] += 1
        found = [fault.evidence["log odds of the fault"].value for fault in result.faults]
        left = np.nan_to_num(result.evidence["best score left"].value, nan=-99)
        scores[name.split("/")[0]].append(max([left, *found]))
        if found:
            print(f"  false alarm at {max(found):.1f}: {name} {X.shape}: {result}", flush=True)
    levels, alarms = [], 0
    for array, own in scores.items():
        others = [score for other, each in scores.items() if other != array for score in each]
        levels.append(np.quantile(others, 0.99))
        alarms += np.sum(np.array(own) > levels[-1])
        print(f"{array:14} highest score {max(own):5.1f}, level from the others {levels[-1]:4.1f}")
    print(f"At those levels, {share(alarms, statuses.total())} would be false alarms")
    print("At the level in use:", dict(statuses))


def outcome(result, order, signs, rows):
    """A faulty map may be left unmended. To move a channel to a wrong place is wrong."""
    if result.status != "faulty":
        return "passed" if result.status == "consistent" else "inconclusive"
    repair = result.stretch_at(sum(rows) // 2)
    timely = np.allclose(repair.rows, rows, atol=0.05 * result.stretches[-1].rows[1])
    if np.array_equal([repair.order, repair.signs], [order, signs]):
        return "mended" if timely else "mistimed"
    moved = repair.order != np.arange(len(order))
    wrong = (repair.order != order)[moved].any() or (repair.signs < signs).any()
    return "mended wrongly" if wrong else "faulty, unmended"


def rates(arrays, rng):
    """One fault of each kind in each recording, so that every count is of recordings."""
    statuses, outcomes, claimed = Counter(), defaultdict(Counter), defaultdict(list)
    for name, positions, X in arrays:
        true = check_map(X, positions)
        statuses[true.status] += 1
        if true.status != "consistent":
            print(f"  {name}: {true}", flush=True)
        for kind in KINDS:
            (order, signs), rows, given = planted(kind, positions, rng), [0, len(X)], X.copy()
            if "temporary" in kind:
                rows = (len(X) * (rng.uniform(0.1, 0.6) + np.array([0, 0.3]))).astype(int)
            given[slice(*rows)] = X[slice(*rows), order] * signs
            found = outcome(check_map(given, positions), order, signs, rows)
            outcomes[kind][found] += 1
            claimed[kind].append(true.power.get(kind, np.nan))
            if found != "mended":
                print(f"  {name}, {kind}: {found}", flush=True)
    for status, count in statuses.items():
        print(f"True maps called {status}: {share(count, statuses.total())}")
    print(f"False alarms: {share(statuses['faulty'], statuses.total())}")
    for kind, counts in outcomes.items():
        mended, power = share(counts.pop("mended", 0), statuses.total()), np.mean(claimed[kind])
        print(f"{kind}: mended {mended}; {dict(counts)}; claimed power {power:.2f}")


def speed(rng):
    positions = cap(64, rng)
    for rate in (250, 1000, 30_000):
        X, times = field(positions, 60 * rate, rng, memory=0.9), []
        X[:, [3, 40]] = X[:, [40, 3]]
        for _ in range(3):
            start = time.process_time()
            (fault,) = check_map(X, positions).faults
            times.append(time.process_time() - start)
        print(f"A minute of 64 channels at {rate} Hz: {np.median(times):.2f} CPU s. {fault}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["level", "rates", "speed"])
    parser.add_argument("--real", nargs="*", default=[])
    parser.add_argument("--held-out", nargs="*", default=[])
    parser.add_argument("--rounds", type=int, default=20, help="simulations of each kind")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    if args.what == "level":
        level([*recorded(args.real, args.held_out, False), *simulated(args.rounds, rng)])
    elif args.what == "rates":
        rates(recorded(args.real, args.held_out), rng)
    else:
        speed(rng)


if __name__ == "__main__":
    main()
