"""Boards with coordinates, in a terminal and as SVG."""

import io
import itertools
import math
import re
from xml.etree import ElementTree

import pytest
import rich.console

import jaxzero as jz
from jaxzero.cli.main import main
from jaxzero.viz.boards import draw_scene
from jaxzero.viz.scene import as_text

SVG = "{http://www.w3.org/2000/svg}"


def printed(grid, **options):
    console = rich.console.Console(file=io.StringIO(), color_system=None)
    console.print(as_text([grid], **options))
    return [line.rstrip() for line in console.file.getvalue().splitlines()]


def drawn(grid):
    return ElementTree.fromstring(draw_scene([grid])._repr_svg_())


@pytest.mark.slow
def test_a_person_plays_go_in_small_letters_and_sees_the_score(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("c3\nC3\n" + "PASS\n" * 80))
    assert main(["play", "random", "--env", "go(size=5, komi=1)", "--seed", "0"]) == 0
    out = capsys.readouterr().out
    assert "you move first, as black (X)" in out
    assert re.search(r"You: C3\.(.|\n)*\n3 .{7}X.*\n(.|\n)*'C3' is not a legal move", out)
    assert re.search(r"Black \d+, White \d+, komi 1: [BW]\+\d+(.|\n)*You (win|lose)\.\n$", out)


def test_pieces_are_letters_in_a_plain_terminal_and_glyphs_elsewhere():
    rows = [[jz.Cell("k", "black", glyph="♚"), jz.Cell()], [jz.Cell(marked=True)] * 2]
    grid = jz.Grid(rows, style="chequered", row_labels="21", column_labels=["a", "<"])
    assert printed(grid) == ["   a  <", "2  k  .  2", "1 (.)(.) 1", "   a  <"]
    assert printed(grid, symbols=True)[1] == "2  ♚  .  2"
    assert {each.text[0] for each in drawn(grid).iter(f"{SVG}text")} == set("21a<♚")


@pytest.mark.parametrize(("style", "pairs"), [("crossings", 12), ("squares", 12), ("hexagons", 16)])
def test_every_cell_can_be_clicked_and_touches_its_neighbours(style, pairs):
    rows = [[jz.Cell(action=3 * row + column) for column in range(3)] for row in range(3)]
    groups = drawn(jz.Grid(rows, style=style)).iterfind(f".//{SVG}g[@data-action]")
    centres = {
        int(group.get("data-action")): [float(group[0].get(each)) for each in ("cx", "cy")]
        for group in groups
    }
    step = math.dist(centres[0], centres[1])
    touching = [
        (first, second)
        for first, second in itertools.combinations(range(9), 2)
        if math.dist(centres[first], centres[second]) < 1.01 * step
    ]
    assert len(touching) == pairs
    assert ((1, 3) in touching, (0, 4) in touching) == (style == "hexagons", False)
