import re
import tomllib
from pathlib import Path

import pytest

import jaxzero as jz

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert names["jz"] is jz


def test_the_config_file_in_the_docs_is_valid(tmp_path):
    [text] = blocks(ROOT / "docs" / "commands.md", "toml")
    (tmp_path / "mine.toml").write_text(text)
    assert (
        jz.make_algorithm(tmp_path / "mine.toml").config.minutes == tomllib.loads(text)["minutes"]
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
