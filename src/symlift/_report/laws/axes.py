"""What the figures of a law share."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from symlift._report.page import literal
from symlift._report.style import INK

MOST_DOTS = 5000  # more would hide each other
CURVE_POINTS = 400  # about one for each pixel of a panel
DOTS: dict[str, Any] = {"s": 14, "color": INK, "alpha": 0.6, "linewidths": 0}


def dress(axes: Axes, x: np.ndarray, y: np.ndarray, across: str, up: str) -> Axes:
    axes.set(xlabel=label(across), ylabel=label(up))
    axes.set(xscale="log" if spans_decades(x) else "linear")
    axes.set(yscale="log" if spans_decades(y) else "linear")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def spans_decades(values: np.ndarray) -> bool:
    values = values[np.isfinite(values)]
    return bool(values.size and 0 < 30 * values.min() < values.max())


def label(text: str) -> str:
    return literal(textwrap.fill(text, 50, max_lines=3))
