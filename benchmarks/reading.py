"""CPU time and peak memory to read a large CSV file, beside pandas and Arrow."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

WIDTH = 64


def with_symlift(path):
    from symlift._io.tables import read_table

    table = read_table(path)
    return table.numbers(table.signal())


def with_pandas(path):
    import pandas as pd

    return pd.read_csv(path).to_numpy()


def with_arrow(path):
    import pyarrow.csv

    return pyarrow.csv.read_csv(path).to_pandas().to_numpy()


READERS = {"symlift": with_symlift, "pandas": with_pandas, "arrow": with_arrow}


def write(path, n_bytes):
    values = np.random.default_rng(0).standard_normal((10_000, WIDTH)).round(6)
    block = "".join(",".join(map(str, row)) + "\n" for row in values.tolist())
    with path.open("w") as stream:
        stream.write(",".join(f"ch{j}" for j in range(WIDTH)) + "\n")
        stream.writelines([block] * max(1, round(n_bytes / len(block))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1.0)
    parser.add_argument("--read", nargs=2, metavar=("READER", "FILE"), help="time one reader")
    args = parser.parse_args()
    if args.read:
        shape = READERS[args.read[0]](args.read[1]).shape
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10  # in KiB on Linux
        print(f"{args.read[0]:8} {shape} {time.process_time():5.1f} CPU s {peak:5.0f} MiB")
        return
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "table.csv"), 1e9 * args.gigabytes)
        for name in READERS:
            subprocess.run([sys.executable, __file__, "--read", name, path], check=True)


if __name__ == "__main__":
    main()
