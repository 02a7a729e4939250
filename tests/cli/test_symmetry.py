"""``symlift symmetry``."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import symlift
from symlift._cli import main


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.exponential(size=(2400, 2)).round(4), columns=["<b>", "$c$"])
    return frame.assign(kind=rng.choice(["p", "q"], 2400))


def test_the_group_is_printed_saved_and_drawn(table, tmp_path):
    table.to_csv("t.csv", index=False)
    result = CliRunner().invoke(main, ["symmetry", "t.csv", "--out", "out", "--json"])
    record = json.loads(result.stdout)
    assert (record["status"], record["name"], record["search"]) == ("found", "C2", "permutations")
    assert record["generators"][0]["action"] == "(<b> $c$)"
    assert symlift.load("out/group.npz").columns == ("<b>", "$c$", "kind")
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "(&lt;b&gt; $c$)" in page
    assert "<b>" not in page


def test_a_stray_word_among_numbers_is_an_error(table):
    table = table.astype(object)
    table.iloc[7, 0] = "oops"
    table.to_csv("t.csv", index=False)
    result = CliRunner().invoke(main, ["symmetry", "t.csv"])
    assert (result.exit_code, "oops" in result.output) == (2, True)
