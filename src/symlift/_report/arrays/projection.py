"""What the figures of a ``ChannelMap`` and of a ``MapCheck`` share: a flat picture of any array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from scipy.cluster.hierarchy import leaves_list, linkage

from symlift._arrays.channel_map import ChannelMap
from symlift._arrays.wiring.results import MapCheck
from symlift._core.errors import InputError
from symlift._domains.geometry import SPHERE, domain_of, on_unit_sphere, principal_axes, spacing
from symlift._report.style import GREY, WIDTH, abbreviate, feature_labels

AMBER, PALE = "#d98a00", "#c5ccd4"
_ELONGATED = 4  # length over width, beyond which an array is drawn in strips
_SMALLEST_FONT = 5.0  # points; smaller labels cannot be read


@dataclass(frozen=True)
class Sheet:
    """Where sites stand on the page, in inches, and how the array was flattened to get there."""

    points: np.ndarray
    strips: np.ndarray
    note: str

    @classmethod
    def of(cls, positions: np.ndarray, tallest: float = 6.5) -> Self:
        flat, note = flatten(positions)
        aligned = np.pad(principal_axes(flat), [(0, 0), (0, 2)])[:, :2]
        length, width = np.ptp(aligned, axis=0)
        if length > _ELONGATED * width:
            sides = np.ptp(flat, axis=0)
            if sides.min() <= 2 * width:  # it lies along one of the user's axes, so keep to those
                aligned = flat[:, np.argsort(-sides)]
            return cls(*_in_strips(aligned))
        extent = np.ptp(flat, axis=0)
        scale = min((WIDTH - 1) / extent[0], tallest / extent[1], 1 / np.median(spacing(flat)))
        return cls((flat - flat.min(axis=0)) * scale, np.zeros(len(flat), int), note)

    @property
    def height(self) -> float:
        return float(np.ptp(self.points[:, 1])) + 0.8

    @property
    def gap(self) -> float:
        """The usual distance between neighbours, in inches."""
        return float(np.median(spacing(np.unique(self.points, axis=0))))

    @property
    def dot(self) -> float:
        """The area of a channel's marker."""
        return float(np.clip(22 * self.gap, 1.5, 9)) ** 2

    def frame(self, axes: Axes) -> None:
        (left, low), (right, high) = self.points.min(axis=0), self.points.max(axis=0)
        axes.set(xlim=(left - 0.4, right + 0.4), ylim=(low - 0.4, high + 0.4), aspect="equal")
        axes.set_axis_off()
        axes.set_title(self.note, fontsize="small", color=GREY)

    def name(self, axes: Axes, labels: dict[int, str], marked: Sequence[int] = ()) -> None:
        """Write each label above its site. If they are too crowded, only the ``marked`` ones."""
        letters = float(np.quantile([len(label) for label in labels.values()], 0.75))
        font = min(9, 110 * self.gap / max(letters, 2.5))
        for site, label in labels.items():
            if font >= _SMALLEST_FONT or (site in marked and len(marked) <= 80):
                text = axes.annotate(
                    label,
                    self.points[site],
                    (0, 1 + math.sqrt(self.dot) / 2),
                    textcoords="offset points",
                    size=max(font, _SMALLEST_FONT + 1),
                    weight="bold" if site in marked else "normal",
                    ha="center",
                    va="bottom",
                    zorder=5,
                )
                text.set(parse_math=False, in_layout=False)
                if site in marked:
                    text.set_path_effects([withStroke(linewidth=2, foreground="white")])


def flatten(positions: np.ndarray) -> tuple[np.ndarray, str]:
    """Two coordinates for each site, and a note if some distortion was needed."""
    if positions.shape[1] < 3 or (np.ptp(positions, axis=0) == 0).any():
        used = positions[:, np.ptp(positions, axis=0) > 0] if positions.shape[1] > 2 else positions
        return np.pad(used, [(0, 0), (0, 2 - used.shape[1])]), ""
    domain, axes = domain_of(np.unique(positions, axis=0)), principal_axes(positions)
    if domain is SPHERE:
        return _from_above(on_unit_sphere(positions, SPHERE)), "A curved array, spread out flat"
    if domain.dimension < 3:
        return np.pad(axes, [(0, 0), (0, 1)])[:, :2], ""
    return axes[:, :2] + np.outer(axes[:, 2], [0.36, 0.24]), "A volume, seen at a slant"


def spatial_order(positions: np.ndarray) -> np.ndarray:
    """An order of the sites in which those that follow each other are close."""
    axes = principal_axes(positions)
    if axes.shape[1] < 2 or np.ptp(axes[:, 0]) > _ELONGATED * np.ptp(axes[:, 1]):
        return np.argsort(axes[:, 0], kind="stable")
    return leaves_list(linkage(positions, "ward", optimal_ordering=len(positions) <= 400))


def drawn_positions(check: MapCheck) -> np.ndarray:
    """The given map, in which a channel with no position hides behind another."""
    if check.positions is None:
        raise InputError("This check was made without positions, so there is no map to draw.")
    placed = np.isfinite(check.positions).all(axis=1)
    return np.where(placed[:, None], check.positions, check.positions[placed.argmax()])


def channel_labels(result: ChannelMap | MapCheck, names: Sequence[str] | None) -> list[str]:
    """Short labels from the given names, or else the result's own, or else numbers from 0."""
    if isinstance(result, ChannelMap):
        return abbreviate(feature_labels(result, names))
    count = len(result.order)
    labels = (result.names or range(count)) if names is None else names
    if len(labels) != count:
        raise InputError(
            f"names must have one entry for each of {count} channels; got {len(labels)}."
        )
    return abbreviate([" ".join(str(label).split()) for label in labels])


def _from_above(directions: np.ndarray) -> np.ndarray:
    """The azimuthal equidistant projection about the middle of the array, as for a scalp map."""
    pole = directions.mean(axis=0)
    pole = pole / np.linalg.norm(pole) if np.linalg.norm(pole) > 0.05 else np.eye(3)[2]
    across = np.eye(3)[int(abs(pole[0]) > 0.9)]
    across = across - pole * (across @ pole)
    across /= np.linalg.norm(across)
    plane = directions @ np.c_[across, np.cross(pole, across)]
    angles = np.arccos(np.clip(directions @ pole, -1, 1))
    return plane * (angles / np.maximum(np.linalg.norm(plane, axis=1), 1e-12))[:, None]


def _in_strips(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, str]:
    """A long array cut into strips, which are read like lines of text."""
    along, across = (points - points.min(axis=0)).T
    step = np.median(spacing(np.unique(points, axis=0)))
    lanes = int(np.clip(round(across.max() / step) + 1, 1, 12))
    count = int(np.clip(math.ceil(len(points) / (16 * lanes)), 1, max(2, 30 // (lanes + 1))))
    share = along / along.max() * count * (1 - 1e-9)
    strips, height = share.astype(int), 0.33 * (lanes - 1)
    y = across / (across.max() or 1) * height - strips * (height + 0.75)
    note = "A long array, cut into strips that are read like lines of text" * (count > 1)
    return np.c_[(share - strips) * (WIDTH - 1), y], strips, note
