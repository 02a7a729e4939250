"""Measures beside their thresholds, for a page or a script."""

import math
from collections.abc import Mapping
from typing import Any

from symlift._core.verdict import Measure, Verdict

_MEANINGS = {
    "log odds of the fault": "How much better the repair fits, beyond this array's usual misfit.",
    "lead over other repairs": "The log odds of this repair against the next best.",
    "share explained": "The share of the variation in similarity that the map explains; 0 to 1.",
    "best score left": "The log odds of the likeliest fault that was not reported.",
    "map fit": "How well distances on the map predict similarities between channels; 0 to 1.",
    "lead over chance": "How far the map fit exceeds the fit of surrogates that have no layout.",
    "lead over clusters": "How far the map fit exceeds the fit of nested clusters of channels.",
    "loops": "The strength of the links that close loops, which a branching tree lacks.",
    "fit against a free map": "The map fit, as a share of what freely chosen positions reach.",
    "locality": "How much more alike neighbours are than other sites, on the worst axis; 0 to 1.",
    "asymmetry": "How far correlations depend on position, and not on offset alone; 0 to 1.",
    "neighbours confirmed": "Agreement between the lattice's links and the most related pairs.",
    "margin over chance": "How many times better the data fit than surrogates with no lattice.",
    "gain spread": "Variation in standard deviation between features, relative to its mean.",
    "offset spread": "Variation in mean between features, in standard deviations.",
    "higher-order asymmetry": "The asymmetry of nonlinear moments, which a fit cannot arrange.",
    "higher-order structure": "The size of those moments; 0 for Gaussian data.",
    "skew": "The part of those moments that changes sign with the signal; 0 if it is symmetric.",
    "edge asymmetry": "The higher-order asymmetry at the edges, where a wrong phase shows.",
    "whitened locality": "The locality of magnitudes after whitening; 0 for independent sources.",
}
_UPPER_LIMITS = ("asymmetry", "spread", "left")  # a measure whose name ends so should be small


def measure_rows(
    evidence: Mapping[str, Measure], thresholds: Mapping[str, float]
) -> list[dict[str, str]]:
    """The cells of a table with a row for each measure."""
    return [
        {
            "name": name.capitalize(),
            "value": number(measure.value),
            "noise": number(measure.noise),
            "threshold": _limit(name, thresholds.get(name)),
            "meaning": _MEANINGS.get(name, ""),
        }
        for name, measure in evidence.items()
    ]


def verdict_record(verdict: Verdict) -> dict[str, Any]:
    """A verdict as every command's JSON gives it."""
    return {
        "status": verdict.status,
        "message": verdict.message,
        **measure_record(verdict.evidence, verdict.thresholds),
        "n_held_out": verdict.n_held_out,
    }


def measure_record(
    evidence: Mapping[str, Measure], thresholds: Mapping[str, float]
) -> dict[str, Any]:
    measures = {name: measure._asdict() for name, measure in evidence.items()}
    return {"evidence": measures, "thresholds": dict(thresholds)}


def number(value: float, digits: int = 3) -> str:
    """A number for a table, or a dash where there is none."""
    return f"{value:,.{digits}f}".replace("-", "−") if math.isfinite(value) else "–"


def _limit(name: str, level: float | None) -> str:
    if level is None:
        return "–"
    return f"{'below' if name.endswith(_UPPER_LIMITS) else 'above'} {number(level)}"
