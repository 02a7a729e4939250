"""Keeping linear algebra on small matrices to one thread."""

from threadpoolctl import threadpool_limits


def one_thread(wanted: bool = True) -> threadpool_limits:
    """Threads slow small matrices down, and would let the result depend on their number."""
    return threadpool_limits(1 if wanted else None, user_api="blas")
