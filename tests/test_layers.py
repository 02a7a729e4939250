"""Imports point down, between subfolders too, and no folder is crowded."""

import ast
import re
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src"
PACKAGE = SOURCE / "symlift"
LAYERS = re.findall(r"^\| `(_\w+)` \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M)
MODULES = {path: ast.parse(path.read_text("utf-8")) for path in sorted(PACKAGE.rglob("*.py"))}


def folders_imported_by(path):
    """The private folders that a module imports from, also inside functions."""
    for node in ast.walk(MODULES[path]):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("symlift._"):
            for alias in node.names:
                named = SOURCE.joinpath(*node.module.split("."), alias.name)
                yield next(each for each in (named, *named.parents) if each.is_dir())


def layer(folder):
    return folder.relative_to(PACKAGE).parts[0]


def test_the_manual_lists_every_layer():
    assert sorted(LAYERS) == sorted(file.parent.name for file in PACKAGE.glob("_*/__init__.py"))


@pytest.mark.parametrize("name", LAYERS)
def test_no_layer_imports_one_above_it(name):
    above = LAYERS[: LAYERS.index(name)]
    assert [
        (path.name, layer(folder))
        for path in (PACKAGE / name).rglob("*.py")
        for folder in folders_imported_by(path)
        if layer(folder) in above
    ] == []


def test_no_folders_import_each_other_however_indirectly():
    graph = defaultdict(set)
    for path in MODULES:
        graph[path.parent] |= set(folders_imported_by(path)) - {path.parent}
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_a_folder_opens_on_a_dozen_modules_at_most():
    counts = Counter(path.parent for path in MODULES if path.name != "__init__.py")
    del counts[PACKAGE / "_cli"]  # one module for each command
    assert {folder.name: count for folder, count in counts.items() if count > 12} == {}


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for module in MODULES.values()
        for node in module.body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []
