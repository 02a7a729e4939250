"""The program as a whole: its help, its imports and its demonstration."""

import json
import subprocess
import sys

import numpy as np
from matplotlib.image import imread

from symlift._cli import main

SPY = """
import json, sys
from symlift._cli import main
for line in sys.argv[1:]:
    main(line.split(), standalone_mode=False)
print(json.dumps(list(sys.modules)))
"""


def spy(*lines):
    """What some command lines print in a new process, and the modules that they import."""
    done = subprocess.run([sys.executable, "-c", SPY, *lines], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed, _, modules = done.stdout.strip().rpartition("\n")
    return printed, set(json.loads(modules))


def test_help_lists_every_command_and_imports_nothing_heavy():
    commands = sorted(main.commands)
    assert {"algebra", "apply", "audit", "demo", "discover", "groups", "regress"} <= {*commands}
    printed, modules = spy("--help", *(f"{command} --help" for command in commands))
    listing = printed.split("Commands:\n")[1].split("Usage:")[0]
    assert [line.split()[0] for line in listing.splitlines()] == commands
    assert not {"numpy", "pandas", "sklearn", "matplotlib", "pint"} & modules


def test_groups_of_typed_units_load_no_reader_of_tables():
    printed, modules = spy("groups m=kg g=m/s^2 h=m --target T=s")
    assert "T = constant * h^(1/2)/g^(1/2)" in printed
    assert not {"pandas", "sklearn", "matplotlib", "symlift._io.tables"} & modules


def test_the_core_imports_no_extra(run, shuffled):
    np.save("x.npy", shuffled.X)
    printed, modules = spy("discover x.npy --out result", "apply result x.npy --out y.csv")
    assert "Wrote a table of 2,000 × 24" in printed
    assert not {"torch", "dask", "distributed", "h5py", "zarr", "mlxtend"} & modules


def test_the_demo_finds_all_that_it_planted(run):
    record = json.loads(run("demo --json").stdout)
    assert record["study"]["faults"] == {
        "day 3": ["Channels E5 and E26 are swapped."],
        "day 7": ["The 8 channels E9 to E16 are in reverse order."],
        "day 10": ["Channel E21 is inverted."],
    }
    assert (record["symmetry"]["status"], record["symmetry"]["group"]) == ("found", "D6")
    assert record["symmetry"]["gain"] > 2
    assert sorted(record["photographs"]["shape"]) == [40, 60]
    assert record["photographs"]["signal_score"] > 0.9999
    assert imread("symlift-demo.png").std() > 0.1


def test_the_demo_refuses_a_bad_name_before_it_starts(refusal):
    assert ".png, .pdf or .svg" in refusal("demo --out picture.txt")
