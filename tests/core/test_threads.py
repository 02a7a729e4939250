"""A fit leaves busy cores alone."""

import numpy  # noqa: F401, loads the BLAS whose threads are counted
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from symlift._core import threads


def pool_sizes():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize(("cores", "others"), [(2, 0), (2, 1), (2, 2), (16, 0), (16, 5), (16, 40)])
def test_the_share_of_a_fair_scheduler_gives_the_idle_cores(cores, others):
    assert threads.idle_share(cores, cores**2 / (cores + others)) == max(1, cores - others)


@pytest.mark.parametrize(("allowed", "idle", "used"), [(2, 1, 1), (2, 2, 2), (1, 2, 1)])
def test_pools_shrink_to_the_idle_cores_and_come_back(monkeypatch, allowed, idle, used):
    monkeypatch.setattr(threads, "_count_idle", lambda *_: idle)
    with threadpool_limits(allowed):
        with threads.idle_cores():
            assert pool_sizes() == {used}
        assert pool_sizes() == {allowed}


def test_the_probe_finds_no_more_cores_than_it_has_threads():
    assert threads._count_idle(2, 0) in (1, 2)
