"""Every public name is in the manual, with a docstring whose example runs."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator

API = Path(__file__).parent.parent / "docs" / "api"
MODULES = [
    "symlift",
    "symlift.datasets",
    "symlift.encodings",
    "symlift.metrics",
    "symlift.nn.equivariant",
    "symlift.nn.lifting",
    "symlift.plots",
]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}


def examples(name):
    found = doctest.DocTestFinder().find(PUBLIC[name], name, globs={})
    return [test for test in found if test.examples]


def is_estimator_or_function(item):
    return issubclass(item, BaseEstimator) if inspect.isclass(item) else callable(item)


def test_the_reference_lists_every_public_name_once():
    listed = []
    for page in API.glob("*.md"):
        for module, body in re.findall(r"currentmodule:: (\S+)\n([^`]*)", page.read_text("utf-8")):
            listed += [f"{module}.{name}" for name in re.findall(r"^   (\w+)$", body, re.M)]
    assert sorted(listed) == sorted(PUBLIC)


@pytest.mark.parametrize("name", [n for n in PUBLIC if is_estimator_or_function(PUBLIC[n])])
def test_docstring_has_an_example_and_every_parameter(name):
    text = inspect.getdoc(PUBLIC[name])
    assert "Examples\n--------\n" in text
    assert ">>> " in text
    described = re.findall(r"\w+", " ".join(re.findall(r"^([*\w, ]+?)(?: :|$)", text, re.M)))
    assert [p for p in inspect.signature(PUBLIC[name]).parameters if p not in described] == []


@pytest.mark.parametrize("name", [n for n in PUBLIC if examples(n)])
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in examples(name):
        runner.run(test)
    assert runner.failures == 0
