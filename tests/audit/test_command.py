"""``symlift audit``."""

import json
import sys

import pytest
from click.testing import CliRunner

from symlift._cli import main

MODELS = """
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

print("loading")
scaled = make_pipeline(StandardScaler(), KNeighborsRegressor())

def speed(table):
    return (table.filter(like="[m/s]") ** 2).sum(axis=1) ** 0.5

def crash(table):
    raise RuntimeError("no licence")
"""


@pytest.fixture
def run(flight, tmp_path, monkeypatch):
    X, y, declared = flight
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    table = X.rename(columns=lambda name: f"{name} [{declared['units'][name]}]")
    table.assign(**{"range [m]": y}).to_csv("runs.csv", index=False)
    table.assign(range=y).to_csv("bare.csv", index=False, header=False)
    (tmp_path / "models.py").write_text(MODELS)
    return lambda line: CliRunner().invoke(main, ["audit", *line.split()])


def test_a_covariant_model_exits_with_0(run):
    result = run("sklearn.linear_model:LinearRegression runs.csv --target range --vector vx,vy,vz")
    assert result.exit_code == 0
    assert result.stdout.count("holds") == 3
    assert run("models.py:speed runs.csv --vector vx,vy,vz").exit_code == 0


def test_a_violation_exits_with_1_and_names_the_step(run):
    result = run("models.py:scaled runs.csv --target range --vector vx,vy,vz --json")
    assert result.exit_code == 1
    broken = [f for f in json.loads(result.stdout)["findings"] if f["status"] == "broken"]
    assert [(f["symmetry"], f["step"]) for f in broken] == [
        ("rotation", "standardscaler (StandardScaler)")
    ]


def test_a_pseudovector_may_be_declared(run):
    line = "models.py:speed runs.csv --symmetry reflection --output pseudoscalar"
    assert run(f"{line} --pseudovector vx,vy,vz").exit_code == 1
    assert "output='scalar'" in run(f"{line} --pseudoscalar height").stdout


def test_columns_of_a_file_with_no_header_go_by_number(run):
    result = run("sklearn.linear_model:Ridge bare.csv --target 6 --unit 4=m --unit 6=m")
    assert (result.exit_code, result.stdout.split()[0]) == (1, "Ridge")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model.pkl runs.csv", "Saved estimators are not opened"),
        ("models.py:missing runs.csv", "defines no 'missing'"),
        ("nowhere.py:model runs.csv", "cannot be loaded"),
        ("models.py:crash runs.csv", "raised RuntimeError on the data as they are"),
        ("models.py:scaled runs.csv", "needs y"),
        ("models.py:speed runs.csv --vector vx,height", "must share a dimension"),
        ("models.py:speed runs.csv --vector vx,vw", "no column 'vw'"),
        ("models.py:speed runs.csv --unit vx", "must be a name"),
    ],
)
def test_a_mistake_exits_with_2(run, line, message):
    result = run(line)
    assert result.exit_code == 2
    assert message in result.stderr
