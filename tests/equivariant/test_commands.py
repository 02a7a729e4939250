"""The commands of the equivariant models: from a table to a report, and on to new tables."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.linalg import norm
from numpy.testing import assert_allclose

from symlift import EquivariantPotential
from symlift._cli import main

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, 100, 2))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(main, shlex.split(f"{line} --quiet"), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return run


def swings():
    t = np.cumsum(RNG.uniform(0.05, 0.15, 60))
    runs = [
        pd.DataFrame({"run": name, "t [s]": t, "x [m]": a * np.cos(2 * t), "y [m]": np.sin(2 * t)})
        for name, a in [("=first", 2), ("<b>second</b>", -0.5)]
    ]
    return pd.concat(runs, ignore_index=True)


def dimers():
    r = norm(A - B, axis=1, keepdims=True) + 1
    x, pull = A + r * (B - A) / (r - 1), (B - A) / (r - 1) / r**2
    columns = ["step", "x [nm]", "y [nm]", "E [eV]", "fx [eV/angstrom]", "fy [eV/angstrom]"]
    rows = [np.c_[range(100), A, 1 / r, -pull / 10], np.c_[range(100), x, np.nan * r, pull / 10]]
    table = pd.DataFrame(np.concatenate(rows), columns=columns)
    return table.assign(element=np.repeat(["Na", "K"], 100)).sample(frac=1, random_state=0)


def test_a_torque_is_fitted_and_applied_in_other_units(run):
    torque = A[:, 0] * B[:, 1] - A[:, 1] * B[:, 0]
    columns = ["rx [m]", "ry [cm]", "Fx [N]", "Fy [N]", "torque [J]"]
    pd.DataFrame(np.c_[A * [1, 100], B, torque], columns=columns).to_csv("<i>.csv", index=False)
    flags = "--vector rx,ry --vector Fx,Fy --target torque --target-kind pseudoscalar"
    assert "Law: y = −1 (r·perp(F))" in run(f"equivariant '<i>.csv' {flags} --out result")
    assert "&lt;i&gt;.csv" in Path("result/report.html").read_text("utf-8")
    Path("new.csv").write_text("Fy [kN],Fx [N],ry [m],rx [mm]\n2,0,1,30\n")
    run("apply result new.csv --out out.csv")
    assert_allclose(pd.read_csv("out.csv")["torque [J]"], [60])


def test_a_target_for_each_particle(run):
    columns = ["x1", "y1", "x2", "y2", "fx1", "fy1", "fx2", "fy2"]
    pd.DataFrame(np.c_[A, B, B - A, A - B], columns=columns).to_csv("a.csv", index=False)
    flags = "--position x1,y1 --position x2,y2 --particle x1,y1 --particle x2,y2 --per-particle"
    record = json.loads(run(f"equivariant a.csv {flags} --target fx1,fy1,fx2,fy2 --json"))
    assert record["formula"] == "y[i] = −1 Σ(j≠i) (x0[i] − x0[j])"


@pytest.mark.usefixtures("brief_search", "rough_paths")
def test_dynamics_are_learned_and_empty_rows_forecast(run):
    table = swings()
    table.assign(**{"x [m]": table["x [m]"].mask(table.index == 7)}).to_csv("a.csv", index=False)
    text = run("dynamics a.csv --time t --position x,y --trajectory run --max-iter 0 --out result")
    assert "Law: a1 = −4 q1" in text
    assert "data:image/png" in Path("result/report.html").read_text("utf-8")
    later = table.index % 60 >= 50
    table.mask(np.outer(later, [False, False, True, True])).to_csv("new.csv", index=False)
    run("apply result new.csv --out out.csv")
    result = pd.read_csv("out.csv")
    assert_allclose(result.iloc[:, 1:], table[later].iloc[:, 1:], atol=1e-5)
    assert result.run[0] == "'=first"
    assert "nothing to forecast" in run("apply result a.csv --out out.csv", 2)


def test_a_potential_is_fitted_to_rows_in_any_order(run):
    (table := dimers()).to_csv("a.csv", index=False)
    flags = "--frame step --species element --position x,y --energy E --force fx,fy"
    record = json.loads(run(f"potential a.csv {flags} --out result --json"))
    assert record["pairwise"]
    assert record["force_error"] < 1e-4
    run("apply result a.csv --out out.csv")
    result = pd.read_csv("out.csv")
    assert list(result.element) == list(table.element)
    assert_allclose(result.iloc[:, 3:5], 10 * table.filter(like="angstrom"), atol=1e-4)


def test_a_potential_from_python_takes_a_frame_in_each_row(run):
    x = np.stack([A, B], 1)
    model = EquivariantPotential([1, 1], random_state=0).fit(x, norm(A - B, axis=1))
    model.save("model.npz")
    np.save("new.npy", x.reshape(100, 4))
    run("apply model.npz new.npy --out out.npy")
    expected = model.predict(x), model.forces(x).reshape(100, 4), model.uncertainty(x)
    assert_allclose(np.load("out.npy"), np.c_[(*expected, model.in_range(x))])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dynamics swings.csv --time t --position x,y", "row 62: the time"),
        ("dynamics swings.csv --time t --position x,y --position x", "as many columns"),
        ("dynamics swings.csv --time t --position x,t", "'t' is named twice"),
        ("dynamics swings.csv --time t --position x,z", "no column 'z'"),
        ("equivariant swings.csv --target x", "Name the inputs"),
        (
            "equivariant dimers.csv --vector x,y --vector fx --target fy",
            "in 2 dimensions it takes 2",
        ),
        ("potential dimers.csv --energy E", "--frame and --position"),
        ("potential dimers.csv --frame step --position x,y", "--energy, --force or both"),
        ("potential dimers.csv --frame step --position x,y --energy fx", "one value of 'fx'"),
        ("potential dimers.csv --frame step --position x,y --species x --energy E", "every frame"),
    ],
)
def test_mistakes_are_named(run, line, message):
    swings().to_csv("swings.csv", index=False)
    dimers().to_csv("dimers.csv", index=False)
    assert message in run(line, 2)
