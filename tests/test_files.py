"""Results appear whole or not at all."""

import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from symlift import InputError
from symlift._core.files import handling, staged_file, staged_folder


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
    with handling(number, signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        write(folder, "abc")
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
