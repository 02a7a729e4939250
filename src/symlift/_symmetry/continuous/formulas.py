"""Generators, forms and directions as formulas that agree with their matrices.

A term is left out only if it is small in two senses: as a number beside the other coefficients,
and in its effect on the data beside that of the whole formula. Either sense alone would drop real
terms once the columns have different scales.
"""

from collections.abc import Sequence

import numpy as np

from symlift._symmetry.continuous.whitening import Whitening, centred

_MOST_TERMS = 16


def field_formula(
    generator: np.ndarray, names: Sequence[str], whitening: Whitening, floor: float
) -> str:
    """A homogeneous generator as a vector field, such as ``y·∂x − x·∂y``."""
    terms = [f"{source}∂{target}" for target in names for source in [*(f"{n}·" for n in names), ""]]
    mean = whitening.mean * (abs(generator[:-1, -1]) > 1e-9 * whitening.spread).any()
    # Terms are weighed about the mean: far from the origin, the shift would dwarf the rest.
    field = centred(generator, mean)[:-1]
    scale = np.outer(np.linalg.norm(whitening.whiten, axis=0), np.append(whitening.spread, 1))
    scale /= np.linalg.norm(
        whitening.whiten @ np.c_[field[:, :-1] @ whitening.colour, field[:, -1]]
    )
    lengths = np.append(np.ones(len(names)), whitening.spread.max())
    shown = _matter(field / lengths, field * scale, floor)
    field[:, -1] -= field[:, :-1] * shown[:, :-1] @ mean
    shown[:, -1] = abs(field * scale)[:, -1] > floor
    return _sum(field.ravel(), shown.ravel(), terms)


def form_formula(form: np.ndarray, names: Sequence[str], whitening: Whitening, floor: float) -> str:
    i, j = np.triu_indices(len(form))
    terms = [
        f"{names[a]}²" if a == b else f"{names[a]}·{names[b]}"
        for a, b in zip(i.tolist(), j.tolist(), strict=True)
    ]
    whole = np.linalg.norm(whitening.colour.T @ form @ whitening.colour)
    effects = form[i, j] * whitening.spread[i] * whitening.spread[j] / whole
    return _sum(form[i, j] * np.where(i == j, 1, 2), _matter(form[i, j], effects, floor), terms)


def linear_formula(
    weights: np.ndarray, names: Sequence[str], spread: np.ndarray, floor: float
) -> str:
    effects = weights / spread
    return _sum(weights, _matter(weights, effects / np.linalg.norm(effects), floor), names)


def _matter(weights: np.ndarray, effects: np.ndarray, floor: float) -> np.ndarray:
    return (abs(weights) > floor * abs(weights).max()) | (abs(effects) > floor)


def _sum(weights: np.ndarray, shown: np.ndarray, terms: Sequence[str]) -> str:
    ranked = np.flatnonzero(shown)[np.argsort(-abs(weights[shown]), kind="stable")]
    text = ""
    for index in np.sort(ranked[:_MOST_TERMS]):
        factor = "" if abs(abs(weights[index]) - 1) < 0.005 else f"{abs(weights[index]):.3g} "
        text += f" {'−' if weights[index] < 0 else '+'} {factor}{terms[index]}"
    text = text[3:] if text.startswith(" +") else text.replace(" − ", "−", 1)
    left_out = len(ranked) - _MOST_TERMS
    return (text or "0") + (f" + {left_out} smaller terms" if left_out > 0 else "")
