"""Time and peak memory of ``symlift check`` on a long flat recording from a 384-channel probe."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import probeinterface
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

N_CHANNELS, N_DISTINCT, STEP = 384, 1_000_000, 10_000
CONNECTOR = slice(96, 128)


def staggered_probe():
    """Contacts as on a Neuropixels 1.0 shank, in micrometres."""
    k = np.arange(N_CHANNELS)
    probe = probeinterface.Probe(ndim=2)
    probe.set_contacts(np.c_[np.array([43, 11, 59, 27])[k % 4], 20 * (k // 2)])
    probe.set_device_channel_indices(k)
    return probe


def write(path, positions, n_bytes):
    """A smooth field with a common reference and noise, which repeats after a million samples."""
    rng = np.random.default_rng(0)
    root = np.linalg.cholesky(np.exp(-cdist(positions, positions) / 80)).astype(np.float32)
    with path.open("w+b") as stream:
        for _ in range(N_DISTINCT // STEP):
            field, noise = rng.standard_normal((2, STEP, N_CHANNELS), np.float32)
            X = lfilter([0.6], [1, -0.8], field @ root.T, axis=0) + 0.3 * noise
            X += rng.standard_normal((STEP, 1))
            X[:, CONNECTOR] = X[:, CONNECTOR][:, ::-1].copy()
            stream.write((200 * X).astype("<i2").tobytes())
        with path.open("rb") as start:
            while stream.tell() < n_bytes:
                stream.write(start.read(2 * STEP * N_CHANNELS))
        stream.flush()
        os.fsync(stream.fileno())
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # read from the disk


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=10.0)
    n_bytes, probe = 1e9 * parser.parse_args().gigabytes, staggered_probe()
    with tempfile.TemporaryDirectory() as folder:
        probeinterface.write_probeinterface(Path(folder, "probe.json"), probe)
        write(Path(folder, "probe.dat"), probe.contact_positions, n_bytes)
        line = f"check probe.dat --dtype int16 --channels {N_CHANNELS} --positions probe.json"
        command = [sys.executable, "-m", "symlift", *line.split(), "--out", "result", "--json"]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE)
        wall = time.perf_counter() - start
    result, used = json.loads(done.stdout), resource.getrusage(resource.RUSAGE_CHILDREN)
    print(result["message"])
    print(f"{result['n_rows_read']:,} of {result['n_samples']:,} samples were read")
    print(f"{used.ru_utime + used.ru_stime:.1f} CPU s, {wall:.1f} s in all")
    print(f"{used.ru_maxrss / 2**10:.0f} MiB at the peak")  # in KiB on Linux


if __name__ == "__main__":
    main()
