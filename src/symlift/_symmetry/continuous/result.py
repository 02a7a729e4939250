"""The record of a search, and how it is stored."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields

import numpy as np

from symlift._core.archive import Arrays, State
from symlift._core.verdict import Measure
from symlift._lifting.testing.verdict import Measure
from symlift._symmetry.continuous.reflections import Reflection
from symlift._symmetry.continuous.whitening import Whitening


@dataclass(frozen=True)
class Verdict:
    """What a search for a Lie algebra concluded. It reads like :class:`symlift.Verdict`.

    Attributes
    ----------
    status : {"found", "approximate", "none", "inconclusive"}
        ``"found"`` means that the generators passed a test that could have rejected them.
        ``"approximate"`` means that you asked for ``n_generators``, and the test rejects them.
        ``"none"`` means that every generator was rejected. ``"inconclusive"`` means that these data
        cannot decide.
    sentence : str
        The conclusion in one sentence.
    notes : tuple of str
        What was assumed, and what to try next.
    evidence : mapping from str to Measure
        The violation of the ``"worst generator kept"`` and of the ``"best generator not kept"``,
        where there is one. Each has a ``value``, and the ``noise`` up to which chance explains it.
    """

    status: str
    sentence: str
    notes: tuple[str, ...]
    evidence: Mapping[str, Measure] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return self.message

    @property
    def message(self) -> str:
        """The sentence, followed by the notes."""
        return " ".join([self.sentence, *self.notes])

    @property
    def positive(self) -> bool:
        """Whether the status is found or approximate."""
        return self.status in ("found", "approximate")


def evidence(spectrum: np.ndarray, threshold: float, k: int) -> dict[str, Measure]:
    places = {"worst generator kept": k - 1, "best generator not kept": k}
    return {
        name: Measure(float(spectrum[place]), threshold)
        for name, place in places.items()
        if 0 <= place < len(spectrum)
    }


@dataclass(frozen=True)
class Result:
    """Generators are homogeneous matrices; see ``LieAlgebraFinder`` for the public fields."""

    verdict: Verdict
    name: str | None
    labels: str | None
    generators: np.ndarray
    output_generators: np.ndarray
    whitened: np.ndarray
    """The generators in coordinates where their sizes can be compared."""
    whitening: Whitening
    spectrum: np.ndarray
    threshold: float
    whitened_error: float
    basis_error: float
    direction_error: float
    closure_error: float
    killing_signature: tuple[int, int, int]
    invariant_forms: np.ndarray
    fixed_directions: np.ndarray
    compact: bool
    gaussian: bool
    reflections: tuple[Reflection, ...]


def pack(result: Result) -> tuple[State, Arrays]:
    values = asdict(result)
    values |= values.pop("whitening")
    del values["verdict"]["evidence"]
    arrays = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
    return {key: value for key, value in values.items() if key not in arrays}, arrays


def unpack(state: State, arrays: Arrays) -> Result:
    stored: State = state | arrays
    if "whiten" not in stored:  # format 1 kept each feature's spread, and the whitened error only
        stored["colour"], stored["whiten"] = (
            np.diag(stored["spread"]),
            np.diag(1 / stored["spread"]),
        )
        stored["whitened_error"], stored["direction_error"] = stored["basis_error"], np.nan
    stored["whitening"] = Whitening(stored["mean"], stored["whiten"], stored["colour"])
    values: State = {field.name: stored[field.name] for field in fields(Result)}
    verdict, k, d = values["verdict"], len(values["whitened"]), len(stored["mean"])
    if values["generators"].shape != (k, d + 1, d + 1) or len(stored["colour"]) != d:
        raise ValueError("the generators do not fit the features")
    measures = evidence(values["spectrum"], values["threshold"], k)
    values["verdict"] = Verdict(
        verdict["status"], verdict["sentence"], tuple(verdict["notes"]), measures
    )
    values["killing_signature"] = tuple(values["killing_signature"])
    values["reflections"] = tuple(
        Reflection(
            **entry | {key: np.array(entry[key], float) for key in ("matrix", "translation")}
        )
        for entry in values["reflections"]
    )
    return Result(**values)
