"""The record of a search, and how it is stored."""

from dataclasses import asdict, dataclass, fields

import numpy as np

from symlift._algebra.lie.group import Reflection
from symlift._core.archive import Arrays, State


@dataclass(frozen=True)
class Verdict:
    """``status`` is ``"found"``, ``"approximate"``, ``"none"`` or ``"inconclusive"``."""

    status: str
    sentence: str
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join([self.sentence, *self.notes])


@dataclass(frozen=True)
class Result:
    """Generators are homogeneous matrices; see ``LieAlgebraFinder`` for the public fields."""

    verdict: Verdict
    name: str | None
    labels: str | None
    generators: np.ndarray
    output_generators: np.ndarray
    whitened: np.ndarray
    """The generators on whitened rows, where their sizes can be compared."""
    mean: np.ndarray
    spread: np.ndarray
    """Each feature's standard deviation, or 1 for a constant."""
    spectrum: np.ndarray
    threshold: float
    basis_error: float
    closure_error: float
    killing_signature: tuple[int, int, int]
    invariant_forms: np.ndarray
    fixed_directions: np.ndarray
    compact: bool
    gaussian: bool
    reflections: tuple[Reflection, ...]


def pack(result: Result) -> tuple[State, Arrays]:
    values = asdict(result)
    arrays = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
    return {key: value for key, value in values.items() if key not in arrays}, arrays


def unpack(state: State, arrays: Arrays) -> Result:
    values: State = {field.name: (state | arrays)[field.name] for field in fields(Result)}
    verdict, width = values["verdict"], len(values["spread"]) + 1
    if values["generators"].shape != (len(values["whitened"]), width, width):
        raise ValueError("the generators do not fit the features")
    values["verdict"] = Verdict(verdict["status"], verdict["sentence"], tuple(verdict["notes"]))
    values["killing_signature"] = tuple(values["killing_signature"])
    values["reflections"] = tuple(
        Reflection(
            **entry | {key: np.array(entry[key], float) for key in ("matrix", "translation")}
        )
        for entry in values["reflections"]
    )
    return Result(**values)
