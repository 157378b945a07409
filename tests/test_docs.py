import importlib
import io
import re
import shlex
import tomllib
from pathlib import Path

import pytest

import jaxzero as jz
from jaxzero.algorithms.presets import PRESETS
from jaxzero.algorithms.registry import ALGORITHMS
from jaxzero.cli.flags import flags_of
from jaxzero.cli.main import main
from tests.support import TINY

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert names["jz"] is jz


@pytest.mark.slow
def test_the_tutorials_commands_run_at_a_small_size(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("4\nhint\n"))
    small = TINY | {"env": "connect-four", "evaluation": {"every": 0}}
    monkeypatch.setitem(PRESETS, "connect-four", PRESETS["connect-four"]._replace(settings=small))
    commands = "".join(blocks(ROOT / "docs" / "tutorial.md", "sh"))
    commands = re.sub(r"--minutes \d+", "--iterations 2", commands).replace(
        "mcts:1000", "minimax:1"
    )
    for command in re.sub(r"--games \d+", "--games 2", commands).splitlines():
        assert main(shlex.split(command)[1:]) == 0, command
    assert {"elo.png", "first.safetensors", "report.html"} <= {f.name for f in tmp_path.iterdir()}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_the_flags_in_the_docs_exist(page):
    settings = [family.config_type for family in ALGORITHMS.values()]
    for command, rest in re.findall(r"jaxzero (\w+) ([^`\n]*--[^`\n]*)", page.read_text("utf-8")):
        options = [importlib.import_module(f"jaxzero.cli.{command}").Options]
        known = {
            flag
            for each in options + settings * (command in ("train", "resume"))
            for flag in flags_of(each)
        }
        own = re.sub(r"'(gtp|uci):[^']*'", "", rest)  # An engine has flags of its own.
        assert set(re.findall(r"--[\w.-]*\w", own)) <= known | {"--help"}


def test_the_config_file_in_the_docs_is_valid(tmp_path):
    [text] = blocks(ROOT / "docs" / "commands.md", "toml")
    (tmp_path / "mine.toml").write_text(text)
    assert (
        jz.make_algorithm(tmp_path / "mine.toml").config.minutes == tomllib.loads(text)["minutes"]
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(
        r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        file = page.parent / target if target else page
        assert file.exists()
        if heading:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8").lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
