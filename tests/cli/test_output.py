"""What all commands share: a folder of results, and a console that may lack characters."""

import io
import json
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest

from symlift import InputError, load
from symlift._cli import main
from symlift._cli.shared.console import spelling_out
from symlift._cli.shared.output import out_option, results_folder


@click.command()
@click.argument("data", type=Path)
@click.argument("names", nargs=-1)
@out_option("report.html", "model.npz", "mended*")
def command(data, out, names):
    STARTED.append(names)
    with results_folder(out) as stage:
        for name in ("report.html", *names):
            (stage / name).write_text("new")


STARTED = []


def after(out, *names, data="data.csv"):
    STARTED.clear()
    command([str(out / data), *names, "--out", str(out)], standalone_mode=False)
    return {file.name for file in out.iterdir()} - {"report.html", ".symlift"}


def test_a_folder_holds_the_results_of_one_run_and_the_users_own_files(tmp_path):
    (tmp_path / "sites.csv").write_text("mine")
    assert after(tmp_path, "model.npz", "a.csv") == {"model.npz", "a.csv", "sites.csv"}
    assert after(tmp_path, "model.npz", "a.csv") == {"model.npz", "a.csv", "sites.csv"}
    assert after(tmp_path, "b.csv") == {"b.csv", "sites.csv"}


@pytest.mark.parametrize("edited", [False, True], ids=["the user's own", "edited"])
@pytest.mark.parametrize("name", ["report.html", "model.npz", "mended.tsv"])
def test_a_clash_is_refused_before_the_work(tmp_path, name, edited):
    if edited:
        after(tmp_path, "model.npz", "mended.tsv")
    (tmp_path / name).write_text("old")  # as long as a result
    with pytest.raises(InputError, match=f"{name} would be replaced"):
        after(tmp_path, "model.npz", "mended.tsv")
    assert not STARTED
    assert (tmp_path / name).read_text() == "old"


def test_a_clash_that_only_the_work_reveals_changes_nothing(tmp_path):
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(InputError, match=r"a\.csv would be replaced"):
        after(tmp_path, "a.csv")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.csv": "mine"}


def test_an_edited_result_is_not_cleared_away(tmp_path):
    after(tmp_path, "a.csv", "b.csv")
    (tmp_path / "a.csv").write_text("edited")
    assert after(tmp_path) == {"a.csv"}


@pytest.mark.parametrize("receipt", ["", "[]", '{"report.html": 1}', "\xff"])
def test_a_damaged_receipt_proves_nothing(tmp_path, receipt):
    after(tmp_path)
    (tmp_path / ".symlift").write_text(receipt, "latin-1")
    with pytest.raises(InputError, match="would be replaced"):
        after(tmp_path)


def test_an_input_is_neither_removed_nor_replaced(tmp_path):
    after(tmp_path, "mended.tsv")
    assert after(tmp_path, "b.csv", data="mended.tsv") == {"mended.tsv", "b.csv"}
    with pytest.raises(InputError, match="its own input"):
        after(tmp_path, "mended.tsv", data="mended.tsv")


def test_a_single_file_is_replaced_only_while_it_is_an_untouched_result(
    run, refusal, discovered, recording
):
    np.save("x.npy", recording.to_numpy()[:5])
    line = f"apply '{discovered[0]}' x.npy --out y.csv"
    Path("y.csv").touch()  # an empty file holds nothing to lose
    run(line)
    run(line)
    Path("y.csv").write_text("mine")
    assert "y.csv would be replaced" in refusal(line)
    assert Path("y.csv").read_text() == "mine"


def test_a_model_is_not_saved_over_data(discovered, tmp_path):
    model = load(discovered[0] / "model.npz")
    np.savez(tmp_path / "data.npz", X=np.eye(2))
    with pytest.raises(InputError, match="is no symlift model"):
        model.save(tmp_path / "data.npz")
    for _ in range(2):
        model.save(tmp_path / "model.npz")


NOISY = """
import os, sys
from symlift._cli import main
from symlift._cli.shared.output import emit, json_option

@main.command()
@json_option
def noisy(as_json):
    print("from Python")
    print("from an old handle", file=sys.__stdout__)
    os.write(1, b"from C")
    emit("text", {"answer": float("nan")}, as_json)

main(["noisy", "--json"])
"""


def test_json_is_alone_on_standard_output():
    done = subprocess.run([sys.executable, "-c", NOISY], capture_output=True, text=True)
    assert json.loads(done.stdout) == {"answer": None}
    assert done.stderr.count("from ") == 3


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ZeroDivisionError(), 70),
        (SystemExit("a library gives up"), 70),
        (KeyboardInterrupt(), 130),
        (click.FileError("a.csv"), 2),
        (MemoryError(), 2),
    ],
)
def test_no_failure_has_the_status_of_a_finding(run, monkeypatch, error, status):
    def fail(**_):
        raise error

    monkeypatch.setattr(main.commands["check"], "callback", fail)
    assert not run("check a.npy", status).stdout


def test_a_closed_pipe_has_a_status_of_its_own():
    process = subprocess.Popen([sys.executable, "-c", NOISY], stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.wait() == 141


@pytest.mark.parametrize(
    ("encoding", "printed"),
    [
        ("cp1252", "Pi1 = 2 pi × 10^-3 m² ^4 Dian"),
        ("ascii", "Pi1 = 2 pi * 10^-3 m^2 ^4 Dian"),
        ("utf-8", "Π₁ = 2 π × 10⁻³ m² ⁴ 電"),
    ],
)
def test_a_narrow_console_gets_characters_spelled_out(monkeypatch, encoding, printed):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    with spelling_out():
        print("Π₁ = 2 π × 10⁻³ m² ⁴ 電", end="", flush=True)
    assert sys.stdout.buffer.getvalue().decode(encoding) == printed
