"""Progress on standard error, shown only when asked for."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(steps: Iterable[T], label: str, show: bool) -> Iterable[T]:
    """Iterate over ``steps``, and report on it if ``show`` is set and the work outlasts a second.

    A terminal gets a bar. A log file or a notebook, which cannot redraw one, gets plain lines.
    """
    if show and sys.stderr.isatty():
        return tqdm(steps, desc=label, delay=1, mininterval=1, leave=False)
    return _logged(steps, label) if show else steps


def _logged(steps: Iterable[T], label: str) -> Iterator[T]:
    """A line whenever the time taken has quadrupled, so that a day's work writes nine."""
    total = f" of {len(steps):,}" if isinstance(steps, Sized) else ""
    start, due = time.monotonic(), 1.0
    for done, step in enumerate(steps):
        if (elapsed := time.monotonic() - start) >= due:
            print(f"{label}: {done:,}{total} done in {elapsed:.0f} s", file=sys.stderr)
            due = 4 * elapsed
        yield step
