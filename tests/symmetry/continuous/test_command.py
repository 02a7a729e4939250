import json

import numpy as np
import pytest
from click.testing import CliRunner

import symlift
from symlift._cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, ["algebra", "--quiet", *arguments])


def test_report_model_and_json(cylinder, tmp_path):
    cylinder.set_axis(["<b>x</b>", "$y^$", "z"], axis=1).to_csv("data.csv", index=False)
    np.savetxt("turn.csv", [[0, 1, 0], [-1, 0, 0], [0, 0, 0]], delimiter=",")
    result = run("data.csv", "--generator", "turn.csv", "--out", "result", "--json")
    record = json.loads(result.stdout)
    assert (record["status"], record["name"]) == ("found", "so(2)")
    assert record["proposed"]["status"] == "holds"
    assert np.allclose(symlift.load("result/model.npz").basis_, record["basis"])
    page = (tmp_path / "result/report.html").read_text("utf-8")
    assert page.count("data:image/png") == 2
    assert "&lt;b&gt;x" in page
    assert "<b>" not in page


def test_formulas_leave_out_the_units_of_the_header(cylinder):
    cylinder.set_axis(["x [km]", "y [km]", "z [km]"], axis=1).to_csv("data.csv", index=False)
    text = run("data.csv").stdout
    assert "x·∂y" in text
    assert "km" not in text


def test_nothing_found_is_a_result(rng, tmp_path):
    np.save("cube.npy", rng.uniform(-1, 1, (3000, 3)))
    result = run("cube.npy", "--out", "result")
    assert result.exit_code == 0
    assert result.stdout.startswith("No continuous linear symmetry")
    assert (tmp_path / "result/report.html").read_text("utf-8").count("data:image/png") == 1


def test_target_and_group_are_not_features(cylinder):
    table = cylinder[:900]
    side = np.where(np.hypot(table.x, table.y) < 1.25, "in", "out")
    table.assign(side=side, run=np.arange(900) // 3).to_csv("data.csv", index=False)
    result = run("data.csv", "--target", "side", "--group", "run", "--drop", "z", "--json")
    record = json.loads(result.stdout)
    assert (record["features"], record["name"]) == (["x", "y"], "so(2)")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["wide.npy"], "symlift discover"),
        (["missing.csv"], "missing.csv"),
        (["data.csv", "--target", "w"], "'w'"),
        (["data.csv", "--labels", "class"], "--target"),
        (["data.csv", "--generator", "wide.npy"], "shape"),
        (["data.csv", "--target", "x", "--target", "y", "--target", "z"], "no features"),
        (["data.csv", "--target", "x", "--target", "y", "--labels", "class"], "one column"),
    ],
)
def test_mistakes_give_one_message(arguments, message, cylinder, tmp_path):
    np.save("wide.npy", np.ones((50, 64)))
    cylinder[:400].to_csv("data.csv", index=False)
    result = run(*arguments, "--out", "result")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "result").exists()
