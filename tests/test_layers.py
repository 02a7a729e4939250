"""Imports point down the table of layers in the manual."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "src" / "symlift"
LAYERS = re.findall(r"^\| `(_\w+)` \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M)


def test_the_manual_lists_every_layer():
    assert sorted(LAYERS) == sorted(file.parent.name for file in PACKAGE.glob("_*/__init__.py"))


@pytest.mark.parametrize("layer", LAYERS)
def test_no_layer_imports_one_above_it(layer):
    above = "|".join(LAYERS[: LAYERS.index(layer)]) or "(?!)"
    upwards = re.compile(rf"^\s*(?:from|import) symlift\.(?:{above})\b", re.M)
    files = (PACKAGE / layer).rglob("*.py")
    assert [file.name for file in files if upwards.search(file.read_text("utf-8"))] == []
