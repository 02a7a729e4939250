"""What to do about a step that breaks a symmetry."""

import re
from typing import Any

from symlift._audit.subject import name_of

_SCALE_FIRST = "Put symlift.CovariantScaler before it"
_INVARIANTS = (
    "Give it invariant scalars (lengths and inner products), or use symlift.EquivariantRegressor."
)

# The first entry whose symmetry and pattern match gives the remedy; see `_traits` for the text.
_REMEDIES = [
    (
        "units|rotation|reflection",
        "^CovariantScaler",
        "Give it the units, vectors and tensors of the columns that reach it.",
    ),
    (
        "units",
        "^LinearRegression",
        "Least squares is covariant only while it has one solution, and its solver ignores columns "
        f"that are tiny beside the rest. {_SCALE_FIRST}, and drop redundant columns.",
    ),
    ("units", "PCA|SVD|NMF|Factor", f"It adds variances in different units. {_SCALE_FIRST}."),
    (
        "units",
        "Neighbor|SV[CR]|Kernel|GaussianProcess|RBF|Nystroem|Means|DBSCAN|Cluster|Normalizer|TSNE",
        "Its distance or kernel adds different units, or has a width that is fixed in one unit. "
        f"{_SCALE_FIRST}, and scale the target with TransformedTargetRegressor.",
    ),
    (
        "units",
        "Ridge|Lasso|Lars|ElasticNet|Logistic|SGD|Huber",
        "Its penalty adds weights in different units to a loss in yet another. "
        f"{_SCALE_FIRST}, and scale the target with TransformedTargetRegressor.",
    ),
    (
        "units",
        "",
        "Add or compare only like quantities, and apply nonlinear functions only to pure numbers; "
        "that holds for the terms of a loss too. Scale inputs and targets with "
        "symlift.CovariantScaler, or form groups with symlift.DimensionlessGroups.",
    ),
    (
        "rotation|reflection",
        "^(Standard|MinMax|MaxAbs|Robust)Scaler|QuantileTransformer|PowerTransformer",
        "It treats each component of a vector separately. Use symlift.CovariantScaler, with the "
        "same vectors and tensors, in its place.",
    ),
    (
        "rotation|reflection",
        "non-Euclidean",
        "L1 and L∞ norms single out the axes. Use the Euclidean norm, or one penalty for each "
        "whole vector.",
    ),
    (
        "rotation|reflection",
        r"^(Layer|Batch|Group|Instance|RMS)Norm(\dd)?$",
        "It shifts or scales the components of a vector separately. Normalise the lengths of "
        "vectors instead, and multiply each whole vector by one number.",
    ),
    (
        "rotation|reflection",
        r"^(Linear|Conv\dd)$",
        "A bias on a vector is a fixed direction, and so are weights that mix its components. Mix "
        "only whole vectors, along the axis of channels, with bias=False.",
    ),
    (
        "rotation|reflection",
        "LU$|^(Tanh|Sigmoid|Softplus|Mish)$",
        "It acts on each component separately. Apply it to invariant scalars, and multiply the "
        "vectors by the result.",
    ),
    ("rotation|reflection", "Tree|Forest|Boost", f"It splits along the axes. {_INVARIANTS}"),
    (
        "rotation|reflection",
        "",
        "Components may be combined only by inner products, never by a nonlinear function or a "
        f"norm other than the Euclidean. {_INVARIANTS}",
    ),
    (
        "origin",
        "",
        "Use differences of positions, or symlift.EquivariantRegressor with translation_invariant.",
    ),
    (
        "relabelling",
        "",
        "Treat all particles with the same weights and sum over them, or use "
        "symlift.EquivariantRegressor with interchangeable.",
    ),
]


def remedy(symmetry: str, step: Any) -> str:
    return next(
        text
        for symmetries, pattern, text in _REMEDIES
        if re.fullmatch(symmetries, symmetry) and re.search(pattern, _traits(step))
    )


def _traits(step: Any) -> str:
    """The step's class name, and whether it is set to use an L1 or L∞ norm."""
    if not hasattr(step, "get_params"):
        return type(step).__name__
    params, name = step.get_params(deep=False), name_of(step)
    named = {str(params.get(key)) for key in ("metric", "norm", "penalty")}
    rough = (
        named & {"l1", "max", "manhattan", "cityblock", "chebyshev", "elasticnet"}
        or params.get("p", 2) not in (2, None)
        or re.search("Lasso|Lars|ElasticNet", name)
        or (name.startswith("Logistic") and params.get("l1_ratio"))
    )
    return f"{name} non-Euclidean" if rough else name
