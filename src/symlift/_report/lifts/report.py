"""The HTML report of a fitted ``SymmetryLift``."""

from typing import Any

from symlift._lifting.estimator import SymmetryLift
from symlift._report.lifts.layout import layout
from symlift._report.lifts.operators import evidence, generators, resolution_filter
from symlift._report.lifts.samples import samples
from symlift._report.lifts.summary import STABLE, facts, set_aside, site_table
from symlift._report.lifts.training import loss_curves, snapshots
from symlift._report.measures import measure_rows
from symlift._report.page import MOST_LISTED, render


def lifting_report(model: SymmetryLift, X: Any, names: list[str], source: str) -> str:
    """The page for a model, the samples that it was fitted to, and its features' names."""
    dense = model.sites_ is None
    listed = not dense and len(names) <= MOST_LISTED
    return render(
        "lifting.html",
        source=source,
        model=model,
        trouble=model.convergence_message_,
        facts=facts(model, names),
        set_aside=set_aside(model, names),
        sites=site_table(model, names).dropna(subset="axis_0") if listed else None,
        stable=STABLE,
        measures=measure_rows(model.verdict_.evidence, model.verdict_.thresholds),
        samples=samples(model, X),
        layout=layout(model, names),
        operators=(generators(model, names), resolution_filter(model, names)) if dense else None,
        evidence=evidence(model) if model.verdict_.evidence else None,
        training=(loss_curves(model), snapshots(model)) if model.history_ else None,
    )
