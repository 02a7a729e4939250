"""What an audit found."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass
from textwrap import fill
from typing import Any

HOLDS, WITHIN_NOISE, BROKEN = "holds", "within noise", "broken"


@dataclass(frozen=True)
class Finding:
    """The verdict on one symmetry.

    Attributes
    ----------
    symmetry : {"units", "rotation", "reflection", "origin", "relabelling", "group"}
        The symmetry that was checked.
    status : {"holds", "within noise", "broken"}
        "within noise" means that the output moved, but no more than seeds and rounding explain.
    size : float
        The root mean square change of the output, as a fraction of its spread. It is infinite if
        the output stopped being finite.
    noise : float
        The same measure between runs that differ only in seeds and rounding; 0 if not needed.
    change : str
        The change of encoding that ``size`` belongs to.
    step, remedy : str or None
        For a broken symmetry, the step or submodule that breaks it, and what to do. Steps are named
        as ``set_params`` names them, and submodules as ``named_modules`` does.
    output : str, int or None
        For a model with several outputs, the key of the one that this finding is about.
    """

    symmetry: str
    status: str
    size: float
    noise: float
    change: str
    step: str | None = None
    remedy: str | None = None
    output: Hashable = None

    def __str__(self) -> str:
        lines = [f"{self.symmetry:12} {self.status:13} size {self.size:.2g}"]
        if self.status != HOLDS:
            lines[0] += f", noise {self.noise:.2g}"
        if self.output is not None:
            lines[0] += f"  (output {self.output!r})"
        if self.status == BROKEN:
            details = {"when": self.change, "step": self.step, "remedy": self.remedy}
            lines += [
                fill(f"{text}", 96, initial_indent=f"    {name:9}", subsequent_indent=" " * 13)
                for name, text in details.items()
            ]
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class AuditReport:
    """What :func:`symlift.audit` found. Printing it gives the whole report.

    Attributes
    ----------
    subject : str
        The name of the model.
    findings : tuple of Finding
        One for each symmetry and output that was checked.
    notes : tuple of str
        What the audit assumed.
    """

    subject: str
    findings: tuple[Finding, ...]
    notes: tuple[str, ...] = ()

    @property
    def violations(self) -> list[Finding]:
        """The findings whose symmetry is broken."""
        return [finding for finding in self.findings if finding.status == BROKEN]

    @property
    def passed(self) -> bool:
        """Whether no symmetry is broken."""
        return not self.violations

    def to_dict(self) -> dict[str, Any]:
        """The report as plain values."""
        return {"passed": self.passed, **asdict(self)}

    def __repr__(self) -> str:
        broken = ", ".join(dict.fromkeys(finding.symmetry for finding in self.violations))
        verdict = f"depends on the encoding ({broken})" if broken else "shows no violation"
        verdict = "breaks the group's symmetry" if broken == "group" else verdict
        notes = [fill(f"Note: {note}", 96) for note in self.notes]
        return "\n".join([f"{self.subject} {verdict}.", *map(str, self.findings), *notes])
