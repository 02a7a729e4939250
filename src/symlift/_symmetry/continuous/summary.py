"""A found algebra as lines of text, for the terminal and the report.

A formula leaves a term out only if it is small in two senses: as a number beside the other
coefficients, and in its effect on the data beside that of the whole formula. Either sense alone
would drop real terms once the columns have different scales.
"""

from collections.abc import Sequence

import numpy as np

from symlift._groups.lie.structure import structure_constants
from symlift._symmetry.continuous import wording
from symlift._symmetry.continuous.eigenproblem.whitening import Whitening, centred
from symlift._symmetry.continuous.result import FoundAlgebra

_MOST_TERMS = 16  # which fill two lines
_MOST_BRACKETED = 10  # generators, which have 45 brackets


def sections(result: FoundAlgebra, names: Sequence[str], most: int) -> dict[str, list[str]]:
    """Lines under each heading, at most ``most`` of them and a count of the rest."""
    k, whitening = len(result.generators), result.whitening
    floor = float(np.clip(3 * result.whitened_error, 1e-4, 0.1))
    symbols = [f"A{i + 1}" for i in range(k)]
    brackets = []
    if k <= _MOST_BRACKETED:
        constants = structure_constants(result.whitened)
        sizes = np.linalg.norm(result.whitened, axis=(1, 2))
        for i, j in zip(*np.triu_indices(k, 1), strict=True):
            effects = constants[i, j] * sizes / (sizes[i] * sizes[j])
            if abs(effects).max() > floor / 2:
                terms = linear_formula(constants[i, j], symbols, 1 / sizes, 2 * floor)
                brackets.append(f"[{symbols[i]}, {symbols[j]}] = {terms}")
    found = {
        "Evidence": _evidence(result),
        "Generators": [
            f"{symbol} = {field_formula(generator, names, whitening, floor)}"
            for symbol, generator in zip(symbols, result.generators, strict=True)
        ],
        "Non-zero brackets": brackets,
        "Invariant quadratic forms": [
            form_formula(form, names, whitening, floor) for form in result.invariant_forms
        ],
        "Fixed directions": [
            linear_formula(v, names, whitening.spread, floor) for v in result.fixed_directions
        ],
        "Reflections": [
            f"{r.name}: {r.status} (violation {r.violation:.3g}, threshold {r.threshold:.3g})"
            if np.isfinite(r.violation)
            else f"{r.name}: {r.status} (it carries the rows to where there are no data)"
            for r in result.reflections
        ],
    }
    return {
        heading: lines[:most] + [f"and {len(lines) - most} more"] * (len(lines) > most)
        for heading, lines in found.items()
        if lines
    }


def as_text(result: FoundAlgebra, names: Sequence[str]) -> str:
    lines = [result.verdict.message]
    for heading, entries in sections(result, names, most=10).items():
        lines += ["", heading, *(f"  {entry}" for entry in entries)]
    return "\n".join(lines)


def _errors(result: FoundAlgebra) -> list[str]:
    if np.isnan(result.direction_error):
        return [f"Error of a generator on whitened data: {wording.degrees(result.basis_error)}"]
    lines = [f"Error of a generator: {wording.degrees(result.basis_error)}"]
    if result.direction_error:
        lines.append(f"Error of a fixed direction: {wording.degrees(result.direction_error)}")
    return lines


def _evidence(result: FoundAlgebra) -> list[str]:
    k, values = len(result.generators), result.spectrum
    lines = [f"Threshold: {result.threshold:.3g} times the noise"]
    if k:
        lines.append(f"Worst of the {k} kept: {values[k - 1]:.3g}")
    if k < len(values):
        lines.append(f"Best of the {len(values) - k} not kept: {values[k]:.3g}")
    if k:
        positive, negative, zero = result.killing_signature
        lines += [
            *_errors(result),
            f"Closure error: {result.closure_error:.4f}",
            f"Killing signature: {positive} positive, {negative} negative, {zero} zero",
        ]
    return lines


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
