"""Photographs whose pixels were shuffled, and are put back on their grid."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import SubFigure
from sklearn.datasets import load_sample_images

from symlift._lifting.estimator import SymmetryLift
from symlift._report.lifts.samples import lift_rows
from symlift._report.lifts.summary import lattice_of
from symlift._report.style import GREY
from symlift.datasets import make_photo_patches, mix
from symlift.metrics import signal_score

_PATCH = 40, 60  # pixels; enough to know a photograph by
# The photograph, and the top, left and shrinkage of each view of it that is shown.
_VIEWS = ((0, 13, 20, 10), (1, 50, 70, 8), (0, 50, 40, 5), (1, 130, 190, 4))
_NOTE = (
    "Fitted to shuffled patches alone, then mirrored to face the originals. "
    "Photographs: danielbuechele and vultilion, CC BY 2.0."
)


def show_photographs(part: SubFigure, rng: np.random.Generator) -> tuple[str, dict[str, Any]]:
    photos, unseen = np.array(load_sample_images().images) / 255, 200
    data = mix(_patches(photos, 12_000 + unseen, rng), "shuffle", rng)
    model = SymmetryLift(mixing="permutation", random_state=rng).fit(data.X[unseen:])
    lifted = lift_rows(model, data.X[:unseen]).reshape(-1, *model.shape_)
    score = signal_score(lifted, data.hidden[:unseen])

    title = f"Shuffled pixels are lifted onto their hidden domain, a {lattice_of(model)}"
    part.suptitle(title, x=0.03, ha="left", fontweight="bold")
    part.supxlabel(_NOTE, x=0.03, ha="left", color=GREY, fontsize=8)
    panels = part.subplots(2, len(_VIEWS), subplot_kw={"xticks": [], "yticks": []})
    for (top, bottom), (k, y, x, factor) in zip(panels.T, _VIEWS, strict=True):
        photo = _shrink(photos[k, y:, x:], factor)[: _PATCH[0], : _PATCH[1]]
        colours = data.mixing @ photo.reshape(-1, 3)
        found = lift_rows(model, colours.T).T.reshape(*model.shape_, 3)
        top.imshow(colours.reshape(photo.shape), interpolation="nearest")
        bottom.imshow(_facing(found, photo).clip(0, 1), interpolation="nearest")
    panels[0, 0].set_ylabel("given")
    panels[1, 0].set_ylabel("recovered")

    text = f"{model.verdict_}\nOn new samples, the correlation with the truth is {score:.4f}."
    return text, {"status": model.verdict_.status, "shape": model.shape_, "signal_score": score}


def _shrink(photo: np.ndarray, factor: int) -> np.ndarray:
    height, width = len(photo) // factor, photo.shape[1] // factor
    blocks = photo[: height * factor, : width * factor].reshape(height, factor, width, factor, -1)
    return blocks.mean(axis=(1, 3))


def _patches(photos: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Grey patches. The photographs are mirrored at their edges, so that none is special."""
    grey = np.array([_shrink(photo, 2).mean(axis=-1) for photo in photos])
    margins = [(0, size + patch - 1) for size, patch in zip(grey.shape[1:], _PATCH, strict=True)]
    tiled = np.pad(grey, [(0, 0), *margins], "symmetric")
    return make_photo_patches(count, _PATCH, images=tiled, random_state=rng)


def _facing(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Turn and mirror a colour picture to face as ``truth`` does."""
    if found.ndim != truth.ndim:
        return np.resize(found, truth.shape)
    views = [
        view[::down, ::across]
        for view in (found, found.swapaxes(0, 1))
        for down, across in product((1, -1), repeat=2)
        if view.shape == truth.shape
    ]
    return max(views, key=lambda view: np.vdot(view, truth), default=found)
