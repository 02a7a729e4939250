"""How many threads linear algebra may use.

BLAS and OpenMP threads spin while they wait for each other. When one of them has to share its core
with another program, every call waits for the scheduler, and a fit takes many times as long as on
one thread. So a fit uses only the cores that are idle when it starts.
"""

import hashlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController, threadpool_limits

_PROBE = 0.04  # seconds; several of the scheduler's time slices
_FRESH = 5.0  # seconds for which a probe stands, so that many short fits pay for one


def one_thread(wanted: bool = True) -> threadpool_limits:
    """Threads slow small matrices down, and would let the result depend on their number."""
    return threadpool_limits(1 if wanted else None, user_api="blas")


@contextmanager
def idle_cores() -> Iterator[None]:
    """Within the block, no thread pool is larger than the number of idle cores."""
    pools = ThreadpoolController()
    sizes = {pool["prefix"]: pool["num_threads"] for pool in pools.info()}
    most = max(sizes.values(), default=1)
    idle = _count_idle(most, time.monotonic() // _FRESH) if most > 1 else 1
    with pools.limit(limits={name: min(size, idle) for name, size in sizes.items()}):
        yield


@lru_cache(1)
def _count_idle(n_threads: int, period: float) -> int:
    """Keep ``n_threads`` busy for a moment, and see how many cores they get.

    Asking the system for its load would miss a container's quota, and a process's affinity.
    """
    wall, cpu = time.perf_counter(), time.process_time()

    def work(block: bytes) -> None:
        while time.perf_counter() < wall + _PROBE:
            hashlib.sha256(block)  # runs without Python's global lock

    with ThreadPoolExecutor(n_threads) as pool:
        pool.map(work, [bytes(2**19)] * n_threads)
    granted = (time.process_time() - cpu) / (time.perf_counter() - wall)
    return idle_share(n_threads, granted)


def idle_share(n_threads: int, granted: float) -> int:
    """A fair scheduler grants n threads n²/(n + b) of n cores, beside b others. This is n − b."""
    return max(1, min(n_threads, round(2 * n_threads - n_threads**2 / max(granted, 1e-3))))
