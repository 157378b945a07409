"""Every public name says what it does, lists its arguments, and has examples that run."""

import doctest
import inspect
import re
import subprocess
import sys

import docstring_parser
import pytest

import jaxzero as jz
from tests.test_promises import DOCUMENTED

CONSTANTS = {"CHANCE", "Params"}
MAIN = {"train", "load", "make_env", "Env", "Algorithm", "Learner", "rollout", "play_match"}


def public_objects():
    for name, members in DOCUMENTED.items():
        if name not in CONSTANTS:
            yield name, (thing := getattr(jz, name))
            for member in members:
                if inspect.isroutine(method := getattr(thing, member, None)) and callable(method):
                    yield f"{name}.{member}", method


OBJECTS = dict(public_objects())
WITH_EXAMPLES = [name for name, thing in OBJECTS.items() if ">>>" in (thing.__doc__ or "")]


def faults_of(thing):
    parsed = docstring_parser.parse(inspect.getdoc(thing) or "", docstring_parser.Style.GOOGLE)
    if not re.fullmatch(r"[A-Z]\S* \S+ .*\.", parsed.short_description or ""):
        yield "it does not begin with a whole sentence"
    if not inspect.isclass(thing):
        signature = inspect.signature(thing)
        described = [each.arg_name.lstrip("*") for each in parsed.params if each.args[0] == "param"]
        if described != (arguments := [name for name in signature.parameters if name != "self"]):
            yield f"Args has {described}, not {arguments}"
        says = parsed.returns or parsed.short_description.startswith("Returns ")
        if signature.return_annotation is not None and not says:
            yield "it has no Returns"


def test_each_public_docstring_is_whole():
    faults = [f"{name}: {fault}" for name, thing in OBJECTS.items() for fault in faults_of(thing)]
    assert faults == []
    assert set(WITH_EXAMPLES) >= MAIN


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_an_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(OBJECTS[name].__doc__, {}, name, None, None)
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.slow
def test_the_reference_builds_with_every_public_name(tmp_path):
    command = [sys.executable, "-m", "pdoc", "--docformat", "google", "-o", tmp_path, "jaxzero"]
    subprocess.run(command, check=True)
    page = (tmp_path / "jaxzero.html").read_text(encoding="utf-8")
    assert set(jz.__all__) <= set(re.findall(r'<section id="(\w+)"', page))
    assert "The losses" in page
