"""Model files, the commands, and the report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.linear_model import Ridge

import symlift
from symlift import InputError, UnitsRegressor
from symlift._cli import main
from symlift._cli.regress import predict_table
from symlift._io.tables import read_table
from symlift._report.laws.collapse import plot_collapse


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def write_falls(header, between=""):
    rows = (f"{h},{g},{np.sqrt(2 * h / g)}" for h in (1, 2, 5) for g in (1.6, 9.8))
    Path("falls.csv").write_text("\n".join([header + between, *rows]), "utf-8")


def test_saving_keeps_predictions_intervals_and_words(drag, drag_model):
    drag_model.save("model.npz")
    loaded = symlift.load("model.npz")
    X, y = drag(12, 1)
    np.testing.assert_array_equal(loaded.predict(X), drag_model.predict(X))
    np.testing.assert_allclose(loaded.predict_interval(X), drag_model.predict_interval(X), 1e-12)
    assert loaded.summary() == drag_model.summary()
    assert clone(loaded).fit(X, y).groups_ == drag_model.groups_


def test_a_version_1_file_opens():
    model = symlift.load(Path(__file__).parent / "pendulum_v1.npz")
    period = model.predict({"length [cm]": [100, 100], "angle": [-90, 0]})
    assert period == pytest.approx([2.3678, 2.0061], rel=2e-3)
    assert model.hidden_constants_[0].equivalent_to("m/s^2")
    assert "standard gravity" in model.summary()
    assert model.formula_ is None
    with pytest.raises(InputError, match="format version 1"):
        model.in_range([[1, 1]])
    model.save("again.npz")
    X = [[1, 10], [2, 170]]
    np.testing.assert_array_equal(symlift.load("again.npz").predict(X), model.predict(X))


def test_a_damaged_file_is_refused(drag_model):
    drag_model.save("model.npz")
    with np.load("model.npz") as archive:
        np.savez("bad.npz", **{**archive, "inner.weights": np.ones(2)})
    with pytest.raises(InputError, match="damaged"):
        symlift.load("bad.npz")


def test_a_custom_estimator_is_not_saved(drag, drag_units):
    model = UnitsRegressor(drag_units, "N", estimator=Ridge()).fit(*drag(10, 0))
    with pytest.raises(InputError, match="pickle"):
        model.save("model.npz")
    assert not Path("model.npz").exists()


def test_groups_needs_no_data():
    assert "Ruled out as causes: m" in run("groups", "m=kg", "g=m/s^2", "h=m", "--target", "T=s")
    record = json.loads(run("groups", "a=au", "P=day", "--target", "P", "--json"))
    assert (record["missing"], record["forms"]) == ("s", [])


@pytest.mark.parametrize(
    ("header", "between", "flags"),
    [
        ("h [m],g (m/s^2),t [s]", "", ()),
        ("h,g,t", "\nm,m s-2,s", ()),
        ("h [kg],g,t", "", ("--unit", "h=m", "--unit", "g=m/s2", "--unit", "t=s")),
    ],
)
def test_units_come_from_headers_a_row_or_flags(header, between, flags):
    write_falls(header, between)
    record = json.loads(run("regress", "falls.csv", "--target", "t", *flags, "--json"))
    assert record["law"]["formula"] == "t = 1.4142 * h^(1/2)/g^(1/2)"
    assert "t = constant * h^(1/2)/g^(1/2)" in run("groups", "falls.csv", "--target", "t", *flags)


@pytest.mark.parametrize(
    ("header", "between", "message"),
    [
        ("h [m],g,t [s]", "", "Column 'g' has no unit"),
        ("h [m],g [dB],t [s]", "", "Column 'g': the unit 'dB'"),
        ("h [m],g [kg],t [s]", "", "--hidden-constants auto"),
        ("h [m],g [m/s2],time [s]", "", "no column 't'"),
        ("h [m],g,t", "\nkm,m/s2,s", "'km' in the units row"),
        ("h [m],g [m/s2],t [s]", "\n1,2,3\n1,,2", "row 3, column 'g [m/s2]'"),
        ("h [m],g [m/s2],t [s]", "\n1,2,3\n1,,2", "--skip-missing"),
        ("h [m],g [m/s2],t [s]", "\n1,2,3\n1,0,2", "row 3, column 'g [m/s2]' is zero"),
    ],
)
def test_a_mistake_gets_one_message_and_no_files(header, between, message):
    write_falls(header, between)
    assert message in run("regress", "falls.csv", "--target", "t", "--out", "out", status=2)
    assert not Path("out").exists()


def test_rows_with_gaps_can_be_skipped():
    write_falls("h [m],g [m/s2],t [s]", "\n2,1,2\n1,,2")
    record = json.loads(run("regress", "falls.csv", "--target", "t", "--skip-missing", "--json"))
    assert (record["rows"], record["rows_skipped"]) == (7, 1)


def test_regress_writes_a_model_that_converts_new_units_and_a_page_that_escapes_names():
    write_falls("<b>$h$ [m],g [m/s2],t [s]")
    run("regress", "falls.csv", "--target", "t", "--out", "out")
    page = Path("out/report.html").read_text("utf-8")
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert "<mi>(&lt;b&gt;$h$)</mi>" in page
    assert r"\text{(&lt;b&gt;\$h\$)}" in page
    assert page.count("data:image/png") == 3
    np.testing.assert_allclose(pd.read_csv("out/collapse.csv"), np.sqrt(2))

    model = symlift.load("out/model.npz")
    for new in ("note,g [cm/s2],<b>$h$\nmoon,200,100", "g,<b>$h$\nm/s2,km\n2,0.1", "100,2"):
        Path("new.csv").write_text(new)
        result = predict_table(model, read_table("new.csv"))
        assert list(result) == ["t [s]", "t lower 95% [s]", "t upper 95% [s]", "in_range"]
        np.testing.assert_allclose(result, [[10, 10, 10, 1]], rtol=1e-6)
    Path("new.csv").write_text("g [kg],<b>$h$\n1,2")
    with pytest.raises(InputError, match="Column 'g' is in 'kg'"):
        predict_table(model, read_table("new.csv"))


def test_the_plot_of_a_power_law_has_the_data_in_view():
    side = np.logspace(2, 5, 6)[:, None]
    area = side[:, 0] ** 2
    (axes,) = plot_collapse(UnitsRegressor("m", "m^2").fit(side, area), side, area).axes
    for low, high in (axes.get_xlim(), axes.get_ylim()):
        assert low < area.min() < area.max() < high


def test_the_collapse_plot_shows_the_collapse(drag, drag_model):
    X, y = drag(20, 1)
    (axes,) = plot_collapse(drag_model, X, y).axes
    assert (axes.get_xlabel(), axes.get_xscale()) == ("v*D*rho/mu", "log")
    np.testing.assert_allclose(axes.collections[0].get_offsets(), drag_model.collapse(X, y))


def test_sources_are_named_on_the_command_line_and_apply_marks_the_range():
    x = np.linspace(1, 3, 12)
    runs = pd.DataFrame({"lab": [*"AB"] * 6, "a/m": x, "b, m": 2.0, "area [m2]": x**2 + 4})
    runs.to_csv("runs.csv", index=False)
    flags = "--target", "area", "--source", "lab", "--json"
    record = json.loads(run("regress", "runs.csv", *flags, "--out", "out"))
    assert list(record["sources"]) == ["A", "B"]
    assert record["formula"] == "area = a^2 + b^2"
    assert list(symlift.load("out/model.npz").source_accuracy_) == ["A", "B"]
    Path("new.csv").write_text("a,b\n20,20\n20,1")
    run("apply", "out", "new.csv", "--out", "predicted.csv")
    assert list(pd.read_csv("predicted.csv").in_range) == [1, 0]
    assert json.loads(run("regress", "runs.csv", *flags, "--no-formula"))["formulas"] == []


def test_the_group_with_few_settings_gives_the_curves_and_not_the_axis():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"rough": np.tile([1e-7, 1e-5, 1e-3, 1e-2], 9), "Re": 10 ** rng.uniform(3, 6, 36)}
    )
    y = np.log(X.rough + 7 / X.Re) ** -2 * rng.normal(1, 0.002, 36)
    axes = plot_collapse(UnitsRegressor("-", "-").fit(X, y), X, y).axes[0]
    assert (axes.get_xlabel(), len(axes.lines)) == ("Re", 4)


def write_cooling(errors="T_err [K]"):
    t = np.tile(np.linspace(0, 30, 12), 2)
    start = np.repeat([70, 40], 12)
    T = 20 + start * np.exp(-t / 8) + np.random.default_rng(0).normal(0, 0.2, 24)
    table = {
        "t [min]": t,
        "T [degC]": T,
        errors: 0.2,
        "cup": np.repeat(["<i>", "B"], 12),
        "idle": 1,
    }
    pd.DataFrame(table).to_csv("cups.csv", index=False)
    return "regress", "cups.csv", "--target", "T", "--formula", "a + b*exp(-t/tau)"


def test_regress_fits_a_given_formula_to_each_source_and_apply_uses_it():
    command = *write_cooling(), "--source", "cup", "--per-source", "b"
    (formula,) = json.loads(run(*command, "--out", "out", "--json"))["formulas"]
    assert (formula["degrees_of_freedom"], formula["doubts"]) == (20, [])
    assert formula["estimates"]["tau"]["unit"] == "min"
    assert formula["parameters"]["tau"]["value"] == pytest.approx(480, rel=0.02)
    assert formula["estimates"]["b[B]"]["value"] == pytest.approx(40, abs=0.5)
    page = Path("out/report.html").read_text("utf-8")
    assert "for 20 degrees of freedom" in page
    assert "b[&lt;i&gt;]" in page
    assert "<i>" not in page
    Path("new.csv").write_text("t [h]\n0\n2")
    run("apply", "out", "new.csv", "--out", "predicted.csv")
    predicted = pd.read_csv("predicted.csv")
    assert list(predicted["T [degC]"]) == pytest.approx([75, 20], abs=0.5)
    assert list(predicted.in_range) == [1, 0]


@pytest.mark.parametrize("flag", ["0.2", "200 mK", "0.36 degF", "bars"])
def test_sigma_is_a_value_or_a_column(flag):
    expected = json.loads(run(*write_cooling(), "--json"))["formulas"][0]["chi_square"]
    record = json.loads(run(*write_cooling("bars"), "--sigma", flag, "--json"))
    assert record["formulas"][0]["chi_square"] == pytest.approx(expected)
    assert "error bars are too small" in record["formulas"][0]["doubts"][-1]


def test_a_bad_error_bar_or_formula_is_named_and_nothing_is_written():
    command = write_cooling()
    assert "character 3" in run(*command[:-1], "a b", "--out", "out", status=2)
    Path("cups.csv").write_text(Path("cups.csv").read_text().replace(",0.2,", ",0,", 1))
    assert "column 'T_err [K]' has an error bar" in run(*command, "--out", "out", status=2)
    assert not Path("out").exists()


def test_the_plot_of_a_formula_has_bars_a_band_and_pulls():
    x, y = {"x": [1.0, 2, 3, 4]}, np.array([2.1, 3.9, 6.0, 8.1])
    model = UnitsRegressor("cm", "N", formula="k*x").fit(x, y, sigma=0.1)
    top, bottom = symlift.plots.formula(model, x, y, sigma=0.1).axes
    bars, band = top.collections
    np.testing.assert_allclose(bars.get_segments()[0], [[1, 2.0], [1, 2.2]])
    assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(
        model.predict({"x": [4]})[0] + 1.96 * 0.4 / 30**0.5, rel=1e-4
    )
    np.testing.assert_allclose(
        np.array(bottom.lines[1].get_ydata(), float), (y - model.predict(x)) / 0.1
    )
