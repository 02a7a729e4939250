"""How a format asks which of a file's sensor types or streams is meant."""

from collections.abc import Callable, Mapping

Choose = Callable[[Mapping[str, str], list[str]], str]
"""Given a description of each by name, and the likely names: the one that ``--array`` names, or
else the only likely one."""


def counted(counts: Mapping[str, int]) -> dict[str, str]:
    return {kind: f"({count} channel{'s' * (count > 1)})" for kind, count in counts.items()}
