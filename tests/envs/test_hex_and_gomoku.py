"""Hex and Gomoku, move for move against OpenSpiel."""

import numpy as np
import pyspiel
import pytest

import jaxzero as jz
from tests.envs.test_more_games import random_games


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


@pytest.mark.parametrize(("size", "count"), [(2, 8), (7, 24), (12, 2)])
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


@pytest.mark.parametrize(("size", "count"), [(5, 24), (9, 40), (17, 4)])
def test_gomoku_is_openspiels(size, count):
    env = jz.make_env(f"gomoku(size={size})")
    for now, theirs in replayed(env, f"mnk(m={size},n={size},k=5)", count):
        letters = np.array(list(map(list, str(theirs).split())))
        planes = letters[..., None] == np.roll(["x", "o"], now.player)
        assert (now.observation == planes).all()
