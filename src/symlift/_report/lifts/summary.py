"""A fitted ``SymmetryLift`` in words and tables. ``names`` has an entry for each feature."""

from typing import Any

import numpy as np
import pandas as pd

from symlift._domains.lattice import Lattice
from symlift._io.source import shorten
from symlift._lifting.estimator import SymmetryLift
from symlift._report.measures import verdict_record
from symlift._report.style import relabelled

STABLE = 0.9  # the least stability of a site that is not called doubtful

_MIXINGS = {
    "permutation": "permutation: each feature sits at one site",
    "orthogonal": "orthogonal: each feature mixes many sites, by a rotation",
    "linear": "linear: each feature mixes many sites, by a general matrix",
}


def facts(model: SymmetryLift, names: list[str]) -> dict[str, str]:
    """What was found, as a line of text under each heading."""
    lattice, found = lattice_of(model), model.verdict_.positive
    empty = 0 if model.sites_ is None else lattice.n_sites - np.sum(model.sites_[:, 0] >= 0)
    lines = {
        "Lattice" if found else "Best lattice tried": f"{lattice}"
        + f", with {empty} empty site{'s' * int(empty > 1)}" * bool(empty),
        "Mixing" if found else "Mixing tried": _MIXINGS[model.mixing_],
    }
    if found and (rival := model.runner_up_):
        other = Lattice(rival.shape, rival.periodic)
        lines["Runner-up"] = f"{other}, with {rival.misfit_ratio:,.1f} times the misfit"
    aside = [f"{name} ({reason})" for name, reason in set_aside(model, names).items()]
    lines["Set aside"] = shorten(aside)
    if found:
        lines["Flipped polarity"] = shorten(_flipped(model, names))
        lines["Doubtful sites"] = shorten(_doubtful(model, names))
    return {heading: line for heading, line in lines.items() if line}


def record(model: SymmetryLift, names: list[str]) -> dict[str, Any]:
    """The same for scripts."""
    rival = model.runner_up_
    return {
        **verdict_record(model.verdict_),
        "n_features": model.n_features_in_,
        "shape": model.shape_,
        "periodic": model.periodic_,
        "mixing": model.mixing_,
        "runner_up": rival and rival._asdict(),
        "converged": not model.convergence_message_,
        "set_aside": set_aside(model, names),
        "flipped": _flipped(model, names),
        "doubtful": _doubtful(model, names),
    }


def set_aside(model: SymmetryLift, names: list[str]) -> dict[str, str]:
    """``set_aside_``, with ``names`` in place of the names or positions that the model knows."""
    known = getattr(model, "feature_names_in_", range(len(names)))
    return relabelled(model.set_aside_, known, names)


def site_table(model: SymmetryLift, names: list[str]) -> pd.DataFrame:
    """A permutation's features in their own order. One that was set aside has no coordinates."""
    assert model.sites_ is not None
    sites = pd.DataFrame(model.sites_, dtype="Int64").add_prefix("axis_")
    table = sites.mask(sites < 0).assign(stability=model.stability_, gain=model.gains_).round(4)
    table.insert(0, "feature", names)
    return table.assign(set_aside=table["feature"].map(set_aside(model, names)))


def _flipped(model: SymmetryLift, names: list[str]) -> list[str]:
    return [] if model.gains_ is None else [names[j] for j in np.flatnonzero(model.gains_ < 0)]


def _doubtful(model: SymmetryLift, names: list[str]) -> list[str]:
    if model.stability_ is None:
        return []
    return [names[j] for j in np.flatnonzero(model.stability_ < STABLE)]


def lattice_of(model: SymmetryLift) -> Lattice:
    return Lattice(model.shape_, model.periodic_)
