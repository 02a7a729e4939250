"""Progress on standard error, shown only when asked for."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(steps: Iterable[T], label: str, show: bool) -> Iterable[T]:
    """Iterate over ``steps``, with a bar if ``show`` is set and the work outlasts a second."""
    return tqdm(steps, desc=label, disable=not show, delay=1, mininterval=1, leave=False)
