"""Finding a user's class or function from its name."""

import typing
from pathlib import Path

import pytest

from jaxzero._utils.user_code import find_in, import_place, source_name, split_source
from jaxzero.errors import UserError

FILE = """
from __future__ import annotations

import dataclasses
from typing import Literal

print("running")
number = 1


@dataclasses.dataclass
class Settings:
    kind: Literal["a", "b"] = "a"


def make(): ...
"""


@pytest.fixture(autouse=True)
def _file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(FILE)


@pytest.mark.parametrize(
    ("place", "rest"),
    [("f.py", "Hex"), ("C:/a/f.py", "Hex"), ("my.module", "Hex(title='a:b', size=7)")],
)
def test_a_name_is_split_at_the_right_colon(place, rest):
    assert split_source(f"{place}:{rest}") == (place, rest)


def test_a_file_is_run_again_only_after_an_edit(capsys):
    first = import_place("mine.py")
    assert import_place("./mine.py") is first
    assert tuple(capsys.readouterr()) == ("", "running\n")
    Path("mine.py").write_text(FILE.replace("number = 1", "number = 2"))
    assert (import_place("mine.py").number, first.number) == (2, 1)


def test_postponed_annotations_can_be_resolved():
    settings = import_place("mine.py").Settings
    assert typing.get_type_hints(settings) == {"kind": typing.Literal["a", "b"]}
    assert source_name(settings) == "mine.py:Settings"
    assert source_name(find_in) == "jaxzero._utils.user_code:find_in"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("mine.py", "write mine.py:NAME"),
        ("mine.py:mkae", "did you mean 'make'"),
        ("mine.py:number", "number in mine.py is not a valid bot"),
        ("no_such_module:make", "cannot import no_such_module"),
        (":make", "is not a module"),
    ],
)
def test_a_wrong_name_gets_a_clear_error(source, words):
    def find():
        place, name = split_source(source)
        return find_in(import_place(place), place, name, "bot", callable)

    with pytest.raises(UserError, match=words):
        find()
