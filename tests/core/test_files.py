"""Results appear whole or not at all."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from symlift import InputError
from symlift._core.files import staged_file, staged_folder


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def write(folder, names, stale=(), error=None):
    with staged_folder(folder, stale) as stage:
        for name in names:
            (stage / name).write_text("new")
        if error:
            raise error


@pytest.fixture
def folder(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text("old")
    return tmp_path


def test_success_replaces_results_removes_stale_ones_and_keeps_the_rest(folder):
    write(folder, "ad", stale="ab")
    assert contents(folder) == {"a": "new", "c": "old", "d": "new"}


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("place", [".", "new/deeper"])
def test_failure_changes_nothing_and_makes_no_folder(folder, place, error):
    with pytest.raises(error):
        write(folder / place, "ad", stale="ab", error=error)
    assert contents(folder) == dict.fromkeys("abc", "old")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_between_two_files_waits_for_the_last(folder, monkeypatch, number):
    def replace_then_signal(source, target, replace=Path.replace):
        replace(source, target)
        signal.raise_signal(number)

    monkeypatch.setattr(Path, "replace", replace_then_signal)
    inherited = signal.signal(number, signal.default_int_handler)  # a background job ignores some
    try:
        with pytest.raises(KeyboardInterrupt):
            write(folder, "abc")
    finally:
        signal.signal(number, inherited)
    assert contents(folder) == dict.fromkeys("abc", "new")


def test_a_folder_in_the_way_stops_all_of_the_files(folder):
    (folder / "d").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        write(folder, "ad")
    assert contents(folder)["a"] == "old"


def test_a_folder_with_a_stale_name_is_left_alone(folder):
    (folder / "d").mkdir()
    write(folder, "a", stale="d")
    assert contents(folder) == {"a": "new", "b": "old", "c": "old", "d": False}


def test_files_and_folders_are_not_mistaken_for_each_other(folder):
    with pytest.raises(InputError, match="is a file"):
        write(folder / "a" / "deeper", "x")
    with pytest.raises(InputError, match="is a folder"), staged_file(folder):
        pass


def test_a_file_can_be_written_from_any_thread_into_a_new_folder(tmp_path):
    def save():
        with staged_file(tmp_path / "new" / "a") as scratch:
            scratch.write_text("new")

    with ThreadPoolExecutor() as pool:
        pool.submit(save).result()
    assert contents(tmp_path / "new") == {"a": "new"}


def test_a_link_stays_a_link_and_a_file_keeps_its_permissions(folder):
    (folder / "a").chmod(0o640)
    (folder / "out").mkdir()
    (folder / "out" / "link").symlink_to("../a")
    write(folder / "out", ["link"])
    assert (folder / "out" / "link").is_symlink()
    assert contents(folder) == {"a": "new", "b": "old", "c": "old", "out": False}
    assert (folder / "a").stat().st_mode & 0o777 == 0o640


def test_a_file_reaches_the_disk_and_then_its_new_name_does(folder, monkeypatch):
    synced = []

    def spy(descriptor):
        synced.append((os.fstat(descriptor).st_ino, (folder / "d").exists()))

    monkeypatch.setattr(os, "fsync", spy)
    write(folder, "d")
    assert synced == [((folder / "d").stat().st_ino, False), (folder.stat().st_ino, True)]


def test_a_pipe_is_not_replaced(folder):
    os.mkfifo(folder / "p")
    with pytest.raises(InputError, match="device or pipe"):
        write(folder, "p")


KILLED = """
import os, sys
from symlift._core.files import staged_folder
with staged_folder(sys.argv[1]) as stage:
    (stage / "a").write_text("half")
    os._exit(9)
"""


def test_the_next_run_clears_up_after_a_killed_one_but_not_a_running_one(folder):
    subprocess.run([sys.executable, "-c", KILLED, folder])
    assert any(folder.glob(".symlift-*/a"))
    with staged_folder(folder) as running:
        (running / "b").write_text("slow")
        write(folder, "c")
    assert contents(folder) == {"a": "old", "b": "slow", "c": "new"}


@pytest.mark.parametrize("installed", [None, signal.SIG_IGN], ids=["from C", "ignored"])
def test_signals_that_python_does_not_handle_are_left_alone(folder, monkeypatch, installed):
    monkeypatch.setattr(signal, "getsignal", lambda number: installed)
    monkeypatch.setattr(signal, "signal", lambda *_: pytest.fail("a handler was replaced"))
    write(folder, "a")
    assert contents(folder)["a"] == "new"
