"""What all commands share: a folder of results, and a console that may lack characters."""

import io
import sys
from pathlib import Path

import click
import pytest

from symlift import InputError
from symlift._cli.console import spelling_out
from symlift._cli.output import results_folder


@click.command()
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.argument("names", nargs=-1)
def command(data, out, names):
    with results_folder(out) as stage:
        for name in ("report.html", *names):
            (stage / name).write_text("new")


def after(out, *names, data="data.csv"):
    command([str(out / data), str(out), *names], standalone_mode=False)
    return {file.name for file in out.iterdir()} - {"report.html"}


def test_a_folder_holds_the_results_of_one_run_and_the_users_own_files(tmp_path):
    (tmp_path / "positions.csv").write_text("mine")
    assert after(tmp_path, "model.npz", "a.csv") == {"model.npz", "a.csv", "positions.csv"}
    assert after(tmp_path, "b.csv") == {"b.csv", "positions.csv"}


def test_results_of_the_first_release_are_known_by_name(tmp_path):
    for name in ("model.npz", "report.html", "lifted.npy", "sites.csv"):
        (tmp_path / name).write_text("old")
    assert after(tmp_path, "model.npz", "collapse.csv") == {"model.npz", "collapse.csv"}


def test_an_input_is_neither_removed_nor_replaced(tmp_path):
    after(tmp_path, "a.csv")
    assert after(tmp_path, "b.csv", data="a.csv") == {"a.csv", "b.csv"}
    with pytest.raises(InputError, match="its own input"):
        after(tmp_path, "a.csv", data="a.csv")


@pytest.mark.parametrize(
    ("encoding", "printed"),
    [
        ("cp1252", "Pi1 = 2 pi × 10^-3 m² ^4 \\u96fb"),
        ("ascii", "Pi1 = 2 pi x 10^-3 m^2 ^4 \\u96fb"),
        ("utf-8", "Π₁ = 2 π × 10⁻³ m² ⁴ 電"),
    ],
)
def test_a_narrow_console_gets_characters_spelled_out(monkeypatch, encoding, printed):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    with spelling_out():
        print("Π₁ = 2 π × 10⁻³ m² ⁴ 電", end="", flush=True)
    assert sys.stdout.buffer.getvalue().decode(encoding) == printed
