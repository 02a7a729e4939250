"""Where the features are on the lattice."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from symlift._lifting.estimator import SymmetryLift
from symlift._report.style import (
    WIDTH,
    abbreviate,
    feature_labels,
    label_features,
    new_figure,
    reach,
    whole_numbers,
)

_STABILITY = LinearSegmentedColormap.from_list(
    "stability", [(0, "#f08a6c"), (0.7, "#fbe3a6"), (1, "#d7e7f7")]
).with_extremes(bad="white")
_EMPTY, _BEYOND = -1, -2  # a site with no feature, and a cell past the end of a line
_MOST_NAMED = 1024  # more labels are slow to draw, and too small to read
_MOST_SLICES = 32  # panels that fit on a page
_SMALLEST_FONT = 4.5  # points; the least that can be read
_LETTER = 0.66  # a letter's width over the font's size


class _Panel(NamedTuple):
    """The feature in each cell, with the panel's title and the names of its axes."""

    features: np.ndarray
    title: str
    down: str
    across: str


def layout(model: SymmetryLift, names: Sequence[str] | None = None) -> Figure:
    """Draw each feature's name at its site on the lattice, coloured by ``stability_``.

    A minus sign marks flipped polarity. Names are left out where they would be too small to read.
    After a dense mixing no feature has a site of its own, so the figure shows ``components_``, the
    weight of each feature in each site.

    Parameters
    ----------
    model : SymmetryLift
        A fitted lift.
    names : sequence of str, optional
        A label for each feature, in place of the names that the model was fitted with.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import SymmetryLift, datasets, plots
    >>> X = datasets.mix(datasets.make_bumps(2000, 12, random_state=0), "shuffle", 0).X
    >>> model = SymmetryLift(random_state=0).fit(X)
    >>> figure = plots.layout(model)
    """
    labels = feature_labels(model, names)
    if model.sites_ is None:
        return _weights(model, labels)
    assert model.gains_ is not None
    assert model.stability_ is not None
    signs = np.where(model.gains_ < 0, "−", "")
    labels = [sign + label for sign, label in zip(signs, abbreviate(labels), strict=True)]
    letters = max(map(len, labels)) + 1
    panels = _panels(model, letters)
    rows, columns = panels[0].features.shape
    across = int(np.clip(110 // (columns * letters), 1, len(panels)))
    if model.n_features_in_ > _MOST_NAMED:
        across = math.ceil(math.sqrt(len(panels)))
    down = math.ceil(len(panels) / across)
    wide = min((WIDTH - 0.8 - 0.6 * across) / (across * columns), 0.25 + 0.09 * letters)
    tall = min(wide, 0.36, 12 / (down * rows))
    font = min(9, 72 * wide / (_LETTER * letters), 50 * tall)
    named = font >= _SMALLEST_FONT and model.n_features_in_ <= _MOST_NAMED

    width = max(across * (columns * wide + 0.6) + 0.8, 5.5)
    figure = new_figure(model, max(down * (rows * tall + 0.75), 1.8), width)
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(down, across, index + 1)
        image = _draw(axes, panel, model.stability_, labels if named else None, font)
        axes.set_box_aspect(rows * tall / (columns * wide))
        if len(model.shape_) == 1:
            starts = range(0, rows, math.ceil(rows / 16))
            axes.set_yticks(starts, [str(row * columns) for row in starts])
    shrink = min(1, 2.5 / figure.get_figheight())
    figure.colorbar(image, ax=figure.axes, label="stability", shrink=shrink, aspect=12, pad=0.02)
    return figure


def _panels(model: SymmetryLift, letters: int) -> list[_Panel]:
    """A line is wrapped like text, a grid stands upright, and a volume is cut into slices."""
    assert model.sites_ is not None
    shape, placed = model.shape_, np.flatnonzero(model.sites_[:, 0] >= 0)
    cells = np.full(shape, _EMPTY)
    cells[tuple(model.sites_[placed].T)] = placed
    names = [f"axis {a}" + " (closed)" * ring for a, ring in enumerate(model.periodic_)]
    if len(shape) == 1:
        width = min(len(cells), max(10 if letters > 5 else 20, math.isqrt(len(cells)) // 10 * 10))
        wrapped = np.pad(cells, (0, -len(cells) % width), constant_values=_BEYOND)
        title = "Read like text" + "; the last site adjoins the first" * model.periodic_[0]
        return [_Panel(wrapped.reshape(-1, width), title, "first site", "sites after the first")]
    if len(shape) == 2:
        turn = shape[1] > max(shape[0], 150 / letters)
        return [_Panel(cells.T, "", *names[::-1]) if turn else _Panel(cells, "", *names)]
    cut = int(np.argmin(shape))
    name = names.pop(cut)
    slices = range(0, shape[cut], math.ceil(shape[cut] / _MOST_SLICES))
    return [_Panel(cells.take(k, cut), f"{name} = {k}", *names) for k in slices]


def _draw(
    axes: Axes, panel: _Panel, stability: np.ndarray, labels: list[str] | None, font: float
) -> AxesImage:
    features = panel.features
    colours = np.where(features < 0, np.nan, stability[features])
    image = axes.imshow(colours, _STABILITY, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    axes.set(xlabel=panel.across, ylabel=panel.down)
    axes.set_title(panel.title, fontsize="medium")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=8)
    whole_numbers(axes.xaxis)
    whole_numbers(axes.yaxis)
    if labels is not None:
        rows, columns = features.shape
        axes.hlines(np.arange(1, rows) - 0.5, -0.5, columns - 0.5, "white", linewidth=1)
        axes.vlines(np.arange(1, columns) - 0.5, -0.5, rows - 0.5, "white", linewidth=1)
        for row, column in np.argwhere(features != _BEYOND):
            feature = features[row, column]
            text = "·" if feature == _EMPTY else labels[feature]
            cell = axes.text(column, row, text, size=font, ha="center", va="center")
            cell.set(parse_math=False, in_layout=False)
    return image


def _weights(model: SymmetryLift, labels: list[str]) -> Figure:
    matrix = model.components_
    figure = new_figure(model, 5)
    axes = figure.subplots()
    image = axes.imshow(matrix, "RdBu_r", vmin=-reach(matrix), vmax=reach(matrix), aspect="auto")
    axes.set(xlabel="feature", ylabel="site" + ", row by row" * (len(model.shape_) > 1))
    label_features(axes.xaxis, labels)
    whole_numbers(axes.yaxis)
    figure.colorbar(image, label="weight", pad=0.02)
    return figure
