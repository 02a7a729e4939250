import contextlib
import json
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from symlift import datasets
from symlift._cli import main
from symlift._report import page


def invoke(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)
    return invoke


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built but not rendered, which takes most of the time."""
    monkeypatch.setattr(page, "_data_url", lambda figure: "data:")


@pytest.fixture
def refusal(run):
    """The one message with which a command line is refused."""

    def refusal(line):
        result = run(f"{line} --quiet", status=2)
        assert not result.stdout
        (message,) = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
        return message

    return refusal


@pytest.fixture(scope="session")
def shuffled():
    return datasets.mix(datasets.make_gaussian_field(2000, (4, 6), random_state=0), "shuffle", 0)


@pytest.fixture(scope="session")
def recording(shuffled):
    """The shuffled grid as a table, with a dead channel, a flipped one and awkward names."""
    names = ["=1+1", "<script>alert(1)</script>", r"$\frac$", "電極", 'a,"b"', "12"]
    frame = pd.DataFrame(shuffled.X.astype(float).round(4))
    frame.columns = names + [f"ch{j}" for j in range(len(names), 24)]
    frame["ch9"] *= -1
    frame.insert(2, "<b>dead</b>", 0.0)
    return frame


@pytest.fixture(scope="session")
def discovered(recording, tmp_path_factory):
    """The folder and the JSON of one run of ``discover`` on the recording."""
    home = tmp_path_factory.mktemp("discovered")
    table = recording.copy()
    table.insert(0, "time", np.arange(len(table)) / 250)
    table.to_csv(home / "<i>day 1.csv", index=False)
    with contextlib.chdir(home):
        result = invoke("discover '<i>day 1.csv' --drop time --out result --json --quiet")
    assert not result.stderr
    return home / "result", json.loads(result.stdout)
