"""The part of the picture of ``symlift demo`` that shows a sensor array."""

import math

import numpy as np
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import SubFigure

from symlift._arrays.wiring.results import MapCheck
from symlift._report.arrays.layout import draw_faults
from symlift._report.arrays.sheet import Sheet
from symlift._report.figures import GREY


def draw_array(
    part: SubFigure, truth: np.ndarray, found: np.ndarray, check: MapCheck, names: list[str]
) -> None:
    """Shuffled channels coloured by their true places, their map, and the check of a faulty map."""
    title = "An irregular sensor array: symlift maps it, and finds a connector plugged in backwards"
    part.suptitle(title, x=0.03, ha="left", fontsize=12, fontweight="bold")
    given, mapped, checked = part.subplots(1, 3, subplot_kw={"aspect": "equal"})

    z = (truth - truth.mean(axis=0)) @ [1, 1j]
    hues, depths = np.angle(z) / (2 * np.pi) % 1, 0.15 + 0.75 * abs(z) / abs(z).max()
    colours = hsv_to_rgb(np.c_[hues, depths, np.full(len(z), 0.85)])
    rows, columns = np.divmod(np.arange(len(z)), math.ceil(math.sqrt(1.3 * len(z))))
    given.scatter(columns, -rows, 90, colours)
    mapped.scatter(truth[:, 0], truth[:, 1], 170, "none", edgecolors=GREY, linewidths=0.6)
    mapped.scatter(found[:, 0], found[:, 1], 70, colours)
    moved = np.flatnonzero(check.order != np.arange(len(names)))
    labels = [name if j in (*moved[:1], *moved[-1:]) else "" for j, name in enumerate(names)]
    draw_faults(checked, check, Sheet.of(check.positions, tallest=2.6), labels)
    checked.autoscale()

    captions = (
        "given: shuffled channels,\ncoloured by their true place",
        "recovered from the signals alone;\nrings mark the true places",
        "checked: a given map, with arrows\nto where channels really are",
    )
    for axes, caption in zip((given, mapped, checked), captions, strict=True):
        axes.margins(0.07)
        axes.set(xticks=[], yticks=[], frame_on=False, anchor="C", adjustable="datalim")
        axes.set_axis_on()
        axes.set_xlabel(caption, fontsize=10)
