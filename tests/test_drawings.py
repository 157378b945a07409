"""What a notebook shows of states, trees, answers and runs."""

import re
from xml.etree import ElementTree

import jax
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

import jaxzero as jz
from jaxzero._utils.trees import take_rows
from jaxzero.games.registry import GAMES
from tests.support import CONNECT_FOUR, KEY, TIC_TAC_TOE, Coin, ExtraTurn, at, constant_network


def shown(thing):
    return DisplayFormatter().format(thing)[0]


def words(thing):
    root = ElementTree.fromstring(shown(thing)["image/svg+xml"])
    return [element.text for element in root.iter("{http://www.w3.org/2000/svg}text")]


def stones(grid):
    return ["".join(cell.colour[:1] or "." for cell in row) for row in grid.rows]


@pytest.mark.slow
@pytest.mark.parametrize("env", GAMES, ids=lambda env: env.name)
def test_every_state_draws_itself_as_its_game_would(env, monkeypatch):
    monkeypatch.setattr(
        "jaxzero.envs.notebook._live_envs", dict(enumerate(GAMES))
    )  # Not tests' variants.
    state = jax.jit(env.init)(KEY)
    assert shown(state)["image/svg+xml"].count("<") >= env.show(state)._repr_svg_().count("<") > 5
    assert words(state) == words(env.show(state))


@pytest.mark.parametrize("moves", ["443", "4431"])
def test_stones_keep_their_players_colours(moves):
    [grid] = CONNECT_FOUR.scene(take_rows(at(CONNECT_FOUR, moves).state, 0), 0)
    assert stones(grid)[-2:] == ["...s...", "s.ff..." if len(moves) == 4 else "..ff..."]
    assert [(cell.text, cell.action) for cell in grid.rows[0]] == [
        (str(n + 1), n) for n in range(7)
    ]


def test_sogos_beads_stack_and_its_pegs_are_named_where_the_next_would_land():
    sogo = jz.make_env("sogo")
    levels = sogo.scene(take_rows(at(sogo, "b1-b1-a3").state, 0), 0)
    assert [stones(level) for level in levels[:2]] == [
        [".f..", "....", "f...", "...."],
        [".s..", "....", "....", "...."],
    ]
    assert [[cell.text for cell in level.rows[0]][:2] for level in levels[:3]] == [
        ["a1", ""],
        ["", ""],
        ["", "b1"],
    ]


def test_a_batch_and_a_game_of_your_own_draw_themselves_and_names_stay_text(monkeypatch):
    monkeypatch.setattr("jaxzero.envs.notebook._live_envs", {})

    class Mine(type(TIC_TAC_TOE)):
        action_names = tuple(f"<b>&{number}" for number in range(9))

    mine = Mine()
    assert words(at(mine, "-", "<b>&0").state) == [*mine.action_names, *mine.action_names[1:]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"scene": lambda *_: [jz.Grid([[jz.Cell(colour="mauve")]])]}, "a colour among first"),
        ({"scene": lambda *_: 1 / 0}, "raised ZeroDivisionError"),
        ({"picture": lambda *_: np.zeros((2, 2, 3))}, r"picture gives float64\[2, 2, 3\]"),
        ({"move_names": lambda *_: ["only"]}, "must be 2 texts"),
        ({"__hash__": None}, "eq=False"),
    ],
)
def test_the_checker_refuses_a_game_that_could_not_be_shown(members, message):
    with pytest.raises(jz.UserError, match=message):
        jz.check_env(type("Mine", (ExtraTurn,), members)(), games=1)


def test_an_answer_and_its_tree_show_the_searchs_own_figures(tiny_run):
    answer = tiny_run.analyse("1425", simulations=50)
    assert "value +1.00 for the mover" in words(answer)
    visits = answer.tree.children_visits[0]
    boxes = words(answer.tree.show(depth=1))[1:]
    found = dict(zip(boxes[::2], boxes[1::2], strict=True))
    assert (found["now"].split()[0], found["3"]) == (f"{1 + visits.sum()}", f"{visits[2]}  +1.00")
    assert len(found) == 1 + np.count_nonzero(visits)
    assert len(words(tiny_run.analyse("5", simulations=50).tree.show(nodes=3))) == 1 + 2 * 4
    assert jax.tree.map(np.copy, answer.tree).qvalues(0)[2] == 1


@pytest.mark.slow
def test_a_trees_values_are_all_the_root_players_and_chance_is_marked():
    def searched(env, state, logits):
        planner = jz.make_planner(env, constant_network(logits, 0), jz.SearchConfig(simulations=40))
        tree = jz.SearchTree.of(env, jax.jit(planner)(None, KEY, state).tree)
        return " ".join(words(tree.show(depth=2))[1:])

    # Whatever the first player does but block, 6 wins for the second.
    assert re.search(
        r"6 \d+  -1\.00", searched(TIC_TAC_TOE, at(TIC_TAC_TOE, "1495").state, [0] * 9)
    )
    coin = searched(Coin(), at(Coin(), "-").state, [0, 0])
    assert sorted(re.findall(r"\((\d)\) \d+  (\S+)", coin)) == [("1", "-1.00"), ("2", "+1.00")]


def test_runs_and_figures_show_without_pyplot(tiny_run):
    for thing in (tiny_run, jz.curves(tiny_run).plot()):
        assert len(shown(thing)["image/png"]) > 5000
