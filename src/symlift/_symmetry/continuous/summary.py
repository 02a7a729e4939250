"""A result as lines of text, for the terminal and the report."""

from collections.abc import Sequence

import numpy as np

from symlift._groups.lie.structure import structure_constants
from symlift._symmetry.continuous import wording
from symlift._symmetry.continuous.formulas import field_formula, form_formula, linear_formula
from symlift._symmetry.continuous.result import FoundAlgebra

_MOST_BRACKETED = 10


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
