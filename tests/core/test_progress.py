"""Progress in a log file is a few whole lines."""

from itertools import count
from types import SimpleNamespace

import pytest

from symlift._core import progress


@pytest.mark.parametrize(("show", "n_lines"), [(True, 5), (False, 0)])
def test_a_log_gets_no_bars(monkeypatch, capsys, show, n_lines):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=count().__next__))
    assert list(progress.progress(range(1000), "Fitting", show)) == list(range(1000))
    log = capsys.readouterr().err
    assert "\r" not in log
    assert log.count("of 1,000 done") == log.count("\n") == n_lines
