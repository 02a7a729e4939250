"""Samples as they were recorded, and on the lattice."""

import math
import warnings
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from symlift._arrays.validation import check_samples
from symlift._core.data.streaming import require_finite
from symlift._core.errors import InputError, NoSymmetryWarning
from symlift._lifting.estimator import SymmetryLift
from symlift._report.style import GREY, INK, WIDTH, new_figure

_CANDIDATES = 16  # rows, of which the most varied is shown
_MOST_SLICES = 9  # tiles that stay legible in one small panel


def samples(model: SymmetryLift, X: Any, n_samples: int = 4) -> Figure:
    """Draw a few samples as they were recorded, and below each the same sample on the lattice.

    A volume is drawn as slices across its shortest axis. Empty sites are blank.

    Parameters
    ----------
    model : SymmetryLift
        A fitted lift.
    X : array or data frame of shape (n_rows, n_features)
        The samples. A few rows are read, from evenly spaced places.
    n_samples : int
        How many samples to draw, from 1 to 16.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import SymmetryLift, datasets, plots
    >>> X = datasets.mix(datasets.make_bumps(2000, 12, random_state=0), "shuffle", 0).X
    >>> model = SymmetryLift(random_state=0).fit(X)
    >>> figure = plots.samples(model, X)
    """
    check_is_fitted(model)
    if not 1 <= n_samples <= 16:
        raise InputError(f"n_samples must be from 1 to 16; got {n_samples!r}.")
    numbers, rows = _choose(check_samples(model, X, reset=False), n_samples)
    lifted = lift_rows(model, rows)
    if model.sites_ is not None:
        lifted[:, lift_rows(model, np.ones_like(rows[:1]))[0] == 0] = np.nan

    shape, line = model.shape_, len(model.shape_) == 1
    before = rows if line else [_picture(_fold(row, shape)) for row in rows]
    after = lifted if line else [_picture(row.reshape(shape)) for row in lifted]
    aspect = 0.65 if line else np.clip(len(after[0]) / after[0].shape[1], 0.3, 1.2)
    figure = new_figure(model, 0.5 + 2 * aspect * WIDTH / max(len(rows), 4))
    panels = figure.subplots(2, len(rows), squeeze=False)
    for (top, bottom), number, seen, signal in zip(panels.T, numbers, before, after, strict=True):
        top.set_title(f"sample {number + 1}", fontsize="medium")
        if line:
            _trace(top, seen, GREY, "feature")
            _trace(bottom, signal, INK, "site")
            continue
        for panel, image in ((top, seen), (bottom, signal)):
            low, high = np.nanpercentile(signal if model.sites_ is not None else image, [1, 99])
            panel.imshow(image, vmin=low, vmax=high, interpolation="nearest", aspect="auto")
            panel.set_box_aspect(np.clip(len(image) / image.shape[1], 0.2, 5))
            panel.set(xticks=[], yticks=[])
    panels[0, 0].set_ylabel("as recorded")
    panels[1, 0].set_ylabel("lifted")
    return figure


def _choose(X: Any, count: int) -> tuple[list[int], np.ndarray]:
    numbers, rows = [], []
    edges = np.linspace(0, X.shape[0], min(count, X.shape[0]) + 1).astype(int).tolist()
    for start, stop in pairwise(edges):
        candidates = np.asarray(X[start : min(stop, start + _CANDIDATES)], np.float64)
        require_finite(candidates, start, None)
        best = int(candidates.std(axis=1).argmax())
        numbers.append(start + best)
        rows.append(candidates[best])
    return numbers, np.array(rows)


def _fold(row: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The features row by row in the lattice's shape, with as many rows as they need."""
    padded = np.pad(row, (0, -len(row) % math.prod(shape[1:])), constant_values=np.nan)
    return padded.reshape(-1, *shape[1:])


def _picture(values: np.ndarray) -> np.ndarray:
    """A grid as it is, or some slices of a volume as tiles."""
    if values.ndim == 2:
        return values
    slices = np.moveaxis(values, int(np.argmin(values.shape)), 0)
    slices = slices[:: math.ceil(len(slices) / _MOST_SLICES)]
    across = math.ceil(math.sqrt(len(slices)))
    tiles = np.pad(slices, [(0, -len(slices) % across), (0, 1), (0, 1)], constant_values=np.nan)
    return np.block([list(row) for row in tiles.reshape(-1, across, *tiles.shape[1:])])[:-1, :-1]


def _trace(panel: Axes, values: np.ndarray, colour: str, label: str) -> None:
    panel.plot(values, color=colour, linewidth=1.2 if len(values) < 200 else 0.5)
    panel.set_xlabel(label, fontsize="small", labelpad=1)
    panel.tick_params(labelsize=8)
    panel.spines[["top", "right"]].set_visible(False)


def lift_rows(model: SymmetryLift, rows: np.ndarray) -> np.ndarray:
    """``transform`` without its warning, since a figure states a negative verdict itself."""
    table = pd.DataFrame(rows, columns=getattr(model, "feature_names_in_", None))
    with warnings.catch_warnings(action="ignore", category=NoSymmetryWarning):
        return np.array(model.transform(table))
