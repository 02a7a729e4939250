"""What a search for a group concluded, in figures and in words."""

from collections.abc import Sequence
from itertools import islice

from symlift._core.verdict import Measure, Status, Verdict
from symlift._groups.group import Group
from symlift._symmetry.finite.confirmation import ElementTest
from symlift._symmetry.search import GroupSearch

_MOST_PRINTED = 12  # generators, which fill a screen


def group_verdict(group: Group, outcome: GroupSearch, linear: bool, serial: bool) -> Verdict:
    """``serial`` says that neighbouring rows are alike, and no groups account for it."""
    found, lie = outcome.found, outcome.algebra
    tests = {f"generator {k + 1}": test for k, test in enumerate(found.tests)}
    if violated := [test for test in found.refused if test.status == "violated"]:
        tests["best proposal rejected"] = min(violated, key=lambda test: test.asymmetry)
    evidence = {name: Measure(test.asymmetry, test.noise) for name, test in tests.items()}
    thresholds = {name: test.threshold for name, test in tests.items()}
    status, message = _conclusion(group, outcome, linear)
    positive = status in ("found", "approximate")
    undecided = sum(test.status == "inconclusive" for test in found.refused)
    ignored = any(test.status == "ignored" for test in found.tests)
    notes = {
        "The table is mapped exactly onto itself. If its rows were copied to make it so, search "
        "the originals.": outcome.exact,
        "Some generators move only columns that y hardly depends on.": ignored,
        "More rows may show a larger group.": positive and undecided > 0,
        "The search reached its limit of proposals, so the group may be larger.": (
            positive and not found.complete
        ),
        "The directions that it turns cannot be told from Gaussian, and every Gaussian has such a "
        "symmetry.": group.dimension > 0 and lie is not None and lie.gaussian,
        "These rows are too few, or vary in too few directions, for a search among continuous "
        "groups.": linear and lie is None and outcome.explained != 0 and positive,
        "Symmetries are sought about the origin; for those about the mean, subtract it first.": (
            outcome.off_centre and not group.dimension
        ),
        "Neighbouring rows are alike. If they are not independent, pass groups (--group) that name "
        "each row's trajectory.": serial,
    }
    if blunt := max((test.threshold for test in found.tests), default=0):
        notes[f"The tests resolve an asymmetry of {blunt:.0%}."] = True
    if outcome.explained:
        share = f"{min(outcome.explained, 1):.0%}"
        notes[f"The test sees the {share} of y's variance that a model predicts."] = True
    message = " ".join([message, *(note for note, applies in notes.items() if applies)])
    return Verdict(status, message, evidence, outcome.n_held_out, thresholds)


def summary(group: Group, verdict: Verdict, tests: Sequence[ElementTest]) -> str:
    lines = [verdict.message]
    if group.dimension:
        lines += ["", "Continuous generators", *(f"  {line}" for line in group._algebra_lines())]
    if tests:
        lines += ["", "Generators"]
    for line, test in islice(zip(group._generator_lines(), tests, strict=True), _MOST_PRINTED):
        figures = f"asymmetry {max(test.asymmetry, 0):.3f}, threshold {test.threshold:.3f}"
        lines += [f"  {line}", f"    {test.status}: {figures}"]
    left_out = len(tests) - _MOST_PRINTED
    return "\n".join(lines + [f"  and {left_out} more"] * (left_out > 0))


def _conclusion(group: Group, outcome: GroupSearch, linear: bool) -> tuple[Status, str]:
    found, lie = outcome.found, outcome.algebra
    subject = "the distribution" if outcome.explained is None else "the labels"
    subject = "the table" if outcome.exact else subject
    near = [test.asymmetry for test in found.tests if test.status == "approximate"]
    headline = str(group).partition("\n")[0]
    if near or (group.dimension and lie is not None and lie.verdict.status == "approximate"):
        measure = f" Its largest asymmetry is {max(near):.1%}." if near else ""
        return "approximate", f"Found an approximate symmetry of {subject}: {headline}.{measure}"
    if group.order > 1 or group.dimension:
        return "found", f"Found a symmetry of {subject}: {headline}."
    if outcome.explained == 0:
        return "inconclusive", "The data cannot decide on a symmetry: y could not be predicted."
    undecided = any(test.status == "inconclusive" for test in found.refused)
    if undecided or not found.complete:
        return "inconclusive", (
            f"The data cannot decide on a symmetry of {subject}: {outcome.n_held_out:,} held-out "
            "rows are too few to confirm or reject every proposal. More rows may settle it."
        )
    if lie is not None and lie.verdict.status == "inconclusive":
        return "inconclusive", (
            f"No finite symmetry of {subject} was found, and the data cannot decide on a "
            "continuous one. LieAlgebraFinder (`symlift algebra`) says why."
        )
    kind = "linear map" if linear else "exchange or sign flip of columns"
    return "none", f"No {kind} was found that keeps {subject}."
