"""Hex and Gomoku, move for move against OpenSpiel."""

import functools
import io
import itertools
from pathlib import Path

import jax
import numpy as np
import pyspiel
import pytest
from rich.console import Console

import jaxzero as jz
from jaxzero.envs.symmetry import symmetry_tables
from jaxzero.games.gomoku import has_five
from jaxzero.viz.scene import as_text
from tests.envs.test_more_games import random_games
from tests.support import KEY

slow = functools.partial(pytest.param, marks=pytest.mark.slow)


def replayed(env, name, count):
    """Yields each random game's observations with OpenSpiel's states, which must agree."""
    for game in random_games(env, count):
        theirs = pyspiel.load_game(name).new_initial_state()
        for now, action, after in game:
            assert now.player == theirs.current_player()
            assert np.flatnonzero(now.legal).tolist() == theirs.legal_actions()
            yield now, theirs
            theirs.apply_action(action)
            assert after.terminated == theirs.is_terminal()
            assert after.rewards.tolist() == theirs.returns()


@pytest.mark.parametrize(("size", "count"), [(7, 24), slow(2, 8), slow(12, 2)])
def test_hex_is_openspiels(size, count):
    env = jz.make_env(f"hex(size={size})")
    # In this form, OpenSpiel's letters say which side each stone is joined to.
    for now, theirs in replayed(env, f"hex(board_size={size},string_rep=explicit)", count):
        letters = np.reshape(str(theirs).split(), (size, size))
        stones = [np.isin(letters, list(own)) for own in ("xyz", "opq")]
        ways = [np.full((size, size), now.player == player) for player in range(2)]
        sides = [letters == letter for letter in "yzpq"]
        planes = [stones[now.player], stones[1 - now.player], *ways, *sides]
        assert (now.observation == np.stack(planes, axis=-1)).all()


@pytest.mark.parametrize(("size", "count"), [(9, 24), slow(5, 24), slow(17, 2)])
def test_gomoku_is_openspiels(size, count):
    env = jz.make_env(f"gomoku(size={size})")
    for now, theirs in replayed(env, f"mnk(m={size},n={size},k=5)", count):
        letters = np.array(list(map(list, str(theirs).split())))
        planes = letters[..., None] == np.roll(["x", "o"], now.player)
        assert (now.observation == planes).all()


def test_hex_names_its_cells_as_openspiel_does():
    theirs = pyspiel.load_game("hex(board_size=11)").new_initial_state()
    names = [theirs.action_to_string(action) for action in range(121)]
    assert jz.make_env("hex(size=11)").action_names == names


def test_every_symmetry_of_hex_commutes_with_a_game():
    """The checker cannot try the two mirrors, after which White moves first."""
    env = jz.make_env("hex")
    tables, start = symmetry_tables(env), env.init(KEY)

    @jax.jit
    @jax.vmap
    def play(first, actions):
        def move(state, action):
            after = env.step(state, action, KEY)
            return after, (env.observe(after).ravel(), after.terminated)

        return jax.lax.scan(move, start._replace(player=first), actions)[1]

    for seed in range(8):
        actions = np.random.default_rng(seed).permutation(49)
        seen, won = map(
            np.array, play(np.int32([0, 0, 1, 1]), np.argsort(tables.actions)[:, actions])
        )
        moves = won[0].argmax() + 1
        assert (won.argmax(axis=1) == moves - 1).all()
        assert (seen[:, :moves] == seen[0, :moves][:, tables.cells].swapaxes(0, 1)).all()


def test_gomoku_finds_every_five_and_nothing_that_wraps_round():
    """On a board whose rows fill their integers, every line of five, whole or wrapped, is tried."""
    boards, whole = [], []
    for start, way in itertools.product(np.ndindex(8, 8), [(0, 1), (1, 0), (1, 1), (1, -1)]):
        cells = np.add(start, np.outer(range(5), way))
        boards.append(np.zeros(8, np.uint8))
        np.add.at(boards[-1], cells[:, 0] % 8, 1 << cells[:, 1] % 8)
        whole.append((cells == cells % 8).all())
    assert jax.jit(jax.vmap(has_five))(np.array(boards)).tolist() == whole


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hex(size=4)", "gomoku(size=6)"])
def test_the_checker_passes_them(name):
    jz.check_env(jz.make_env(name), games=8)


@pytest.mark.parametrize(
    ("name", "move", "style", "rows"),
    [
        ("hex(size=2)", "b1", "hexagons", ["1 . X 1", "2 . . 2"]),
        ("gomoku(size=5)", "B4", "crossings", ["5 . . . . . 5", "4 . X . . . 4"]),
        ("othello", "d3", "squares", ["3 . . * X * . . . 3", "4 . . . X X . . . 4"]),
    ],
)
def test_the_boards_are_drawn_with_coordinates(name, move, style, rows):
    env = jz.make_env(name)
    state = jax.jit(env.step)(env.init(KEY), env.action_names.index(move), KEY)
    [grid] = env.scene(jax.device_get(state), 0)
    console = Console(file=io.StringIO())
    console.print(as_text([grid]))
    lines = [line.split() for line in console.file.getvalue().splitlines()]
    assert (grid.style, [row.split() in lines for row in rows]) == (style, [True, True])
    clickable = [cell.action for row in grid.rows for cell in row if cell.action is not None]
    assert clickable == np.flatnonzero(state.legal).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("file", "name"), [("hex_7x7", "Hex"), ("gomoku_9x9", "Gomoku")])
def test_the_benchmarks_plain_game_files_have_the_same_rules(file, name):
    plain = jz.make_env(f"{Path(__file__).parents[2]}/benchmarks/games/{file}.py:{name}")
    theirs = {"Hex": "hex(board_size=7)", "Gomoku": "mnk(m=9,n=9,k=5)"}[name]
    assert len(list(replayed(plain, theirs, 24))) > 24 * 9
