"""A command that is stopped while it writes leaves the earlier result whole."""

import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from symlift._io import results
from symlift._report.lifts import report as lifting

COMMANDS = ["discover x.npy --out result", "apply result x.npy --out result/lifted.npy"]


@pytest.fixture(autouse=True)
def nothing_changes(run, discovered, recording, monkeypatch):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    monkeypatch.setattr(lifting, "lifting_report", lambda *_: "a page that is quick to draw")
    shutil.copytree(discovered[0], "result")
    np.save("x.npy", 2 * recording.to_numpy())
    before = contents()
    yield
    assert contents() == before


@pytest.mark.parametrize("line", COMMANDS)
@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_a_signal_amid_the_rows(run, monkeypatch, line, number, status):
    def interrupted(blocks, n_rows):
        yield next(blocks)[:1000]
        signal.raise_signal(number)

    monkeypatch.setattr(results, "_counted", interrupted)
    inherited = signal.signal(number, signal.default_int_handler)  # a background job ignores some
    try:
        assert not run(line, status).stdout
    finally:
        signal.signal(number, inherited)


@pytest.mark.parametrize("line", COMMANDS)
def test_a_disk_that_fills_up(refusal, line):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        message = refusal(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in message
