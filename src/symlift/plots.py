"""Figures of fitted models. Each returns a Matplotlib figure, and shows or writes nothing."""

from symlift._report.arrays.layout import channel_map, faults
from symlift._report.arrays.similarity import channel_fit, similarity
from symlift._report.arrays.timeline import timeline, traces
from symlift._report.groups.algebra import plot_algebra as algebra
from symlift._report.groups.algebra import plot_spectrum as spectrum
from symlift._report.groups.symmetry import plot_group as group
from symlift._report.laws.collapse import plot_collapse as collapse
from symlift._report.laws.fit import plot_formula as formula
from symlift._report.lifts.layout import layout
from symlift._report.lifts.operators import evidence, generators, resolution_filter
from symlift._report.lifts.samples import samples
from symlift._report.lifts.training import loss_curves, snapshots

__all__ = [
    "algebra",
    "channel_fit",
    "channel_map",
    "collapse",
    "evidence",
    "faults",
    "formula",
    "generators",
    "group",
    "layout",
    "loss_curves",
    "resolution_filter",
    "samples",
    "similarity",
    "snapshots",
    "spectrum",
    "timeline",
    "traces",
]
