"""Run the main commands of an installation that has no extras. ``make wheel`` calls this."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from symlift import datasets


def symlift(line, status=0):
    """What the command prints as JSON, or else its message."""
    command = [Path(sys.executable).with_name("symlift"), *line.split(), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, f"symlift {line}\n{done.stdout}{done.stderr}"
    return json.loads(done.stdout) if done.stdout else done.stderr


X, positions, names = datasets.make_sensor_array(2000, 24, random_state=0)
X[:, [2, 20]] = X[:, [20, 2]]
pd.DataFrame(X, columns=names).to_csv("recording.csv", index=False)
pd.DataFrame(positions, pd.Index(names, name="name"), ["x", "y"]).to_csv("electrodes.csv")
assert symlift("map recording.csv --out map")["geometry"] == "plane"
assert symlift("apply map recording.csv --out images.npy")["n_samples"] == 2000
check = symlift("check recording.csv --positions electrodes.csv --out check", status=1)
assert [fault["names"] for fault in check["faults"]] == [["E3", "E21"]]

np.save("spins.npy", datasets.mix(datasets.make_ising(2000, random_state=0), "shuffle", 0).X)
assert symlift("discover spins.npy --out lift")["shape"] == [33]

length, g = np.random.default_rng(0).uniform(1, 10, (2, 30))
swings = {"L [m]": length, "g [m/s^2]": g, "T [s]": 2 * np.pi * np.sqrt(length / g)}
pd.DataFrame(swings).to_excel("swings.xlsx", index=False)
assert "pi" in str(symlift("regress swings.xlsx --target T --out law")["formula"])

for folder in ("map", "check", "lift", "law"):
    assert "<img" in Path(folder, "report.html").read_text("utf-8")

Path("recording.edf").write_bytes(b"0")
assert "pip install '.[recordings]'" in symlift("map recording.edf", status=2)
