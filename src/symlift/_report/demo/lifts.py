"""The picture that ``symlift demo`` draws."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure, SubFigure

from symlift._lifting.estimator import SymmetryLift
from symlift._report.figures import GREY, INK
from symlift._report.lifts.samples import lift_rows
from symlift._report.lifts.summary import lattice_of

_NOTE = (
    "Fitted to scrambled samples alone, then mirrored to face the originals. "
    "Photographs: danielbuechele and vultilion, CC BY 2.0."
)


def demo_figure() -> tuple[Figure, np.ndarray]:
    """The empty picture, and its parts for the sensor array, the photographs and the signal."""
    figure = Figure(figsize=(9, 9.4), layout="constrained")
    return figure, figure.subfigures(3, height_ratios=(1.12, 1.3, 1), squeeze=False)[:, 0]


def before_and_after(
    parts: np.ndarray,
    grid: SymmetryLift,
    shuffle: np.ndarray,
    photos: np.ndarray,
    line: SymmetryLift,
    rotation: np.ndarray,
    signals: np.ndarray,
) -> None:
    """Colour photographs and 1-D signals, each put through its mixing and then through its lift."""
    upper, lower = parts
    title = f"Photographs with shuffled pixels: symlift finds a {lattice_of(grid)}"
    for (top, bottom), photo in zip(_columns(upper, title, len(photos)), photos, strict=True):
        colours = shuffle @ photo.reshape(-1, 3)
        lifted = lift_rows(grid, colours.T).T.reshape(*grid.shape_, 3)
        top.imshow(colours.reshape(photo.shape), interpolation="nearest")
        bottom.imshow(_facing(lifted, photo, grid).clip(0, 1), interpolation="nearest")

    title = f"A signal behind a random rotation: symlift finds a {lattice_of(line)}"
    observed = signals @ rotation.T
    lifted = lift_rows(line, observed).T.reshape(*line.shape_, -1)
    lifted = _facing(lifted, signals.T, line).reshape(-1, len(signals)).T
    columns = _columns(lower, title, len(signals))
    for (top, bottom), seen, truth, found in zip(columns, observed, signals, lifted, strict=True):
        top.plot(seen, color=GREY, linewidth=1.1)
        bottom.fill_between(range(len(truth)), truth, color="#f6d9a8", lw=0, label="hidden truth")
        bottom.plot(found, color=INK, linewidth=1.3)
        top.margins(x=0.06)
        bottom.margins(x=0.06)
    handles, labels = columns[0, 1].get_legend_handles_labels()
    lower.legend(handles, labels, loc="outside lower right", frameon=False, fontsize=9, borderpad=0)
    lower.text(0.03, 0.02, _NOTE, color=GREY, fontsize=8)


def _columns(part: SubFigure, title: str, count: int) -> np.ndarray:
    part.suptitle(title, x=0.03, ha="left", fontsize=12, fontweight="bold")
    panels = part.subplots(2, count, subplot_kw={"xticks": [], "yticks": [], "frame_on": False})
    for first, label in zip(panels[:, 0], ("given", "recovered"), strict=True):
        first.set_ylabel(label, fontsize=11)
    return panels.T


def _facing(found: np.ndarray, truth: np.ndarray, model: SymmetryLift) -> np.ndarray:
    """Turn and mirror ``found``, whose last axis is no lattice axis, to face as ``truth`` does."""
    ndim = len(model.shape_)
    if ndim != truth.ndim - 1:
        return np.resize(found, truth.shape)
    views = [
        np.flip(view, tuple(np.flatnonzero(flips)))
        for view in (found, found.swapaxes(0, ndim - 1))
        for flips in product((False, True), repeat=ndim)
        if view.shape == truth.shape
    ]
    return max(views, key=lambda view: np.vdot(view, truth), default=found)
