"""Measures beside their thresholds, for a page or a script."""

import math
from collections.abc import Mapping
from typing import Any

from symlift._lifting.testing.verdict import MEANINGS, Measure

_UPPER_LIMITS = ("asymmetry", "spread")  # a measure whose name ends so should be small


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
            "meaning": MEANINGS.get(name, ""),
        }
        for name, measure in evidence.items()
    ]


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
