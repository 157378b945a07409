import jax
import jax.numpy as jnp
import pytest

import jaxzero as jz
from jaxzero.games.tic_tac_toe import TicTacToe
from tests.support import Coin, Corridor, Endless, ExtraTurn, KeyedCoin


def after_step(change):
    def step(self, state, action, key):
        return change(TicTacToe.step(self, state, action, key), key)

    return {"step": step}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"num_player": 1}, "did you mean num_players"),
        ({"max_return": 0.5}, "return was 1 in size; set max_return"),
        ({"observe": lambda self, s: s.bord}, r"AttributeError.*test_check.py, line \d+"),
        (after_step(lambda s, key: s._replace(player=jnp.int32(jz.CHANCE))), "set num_outcomes"),
        ({"num_outcomes": 2}, "must define chance_step"),
        (
            {"init": lambda self, key: TicTacToe().init(key)._replace(board=key)},
            "holds a random key",
        ),
        ({"max_moves": None}, "max_moves is None"),
        ({"num_actions": 8}, r"legal as bool\[9\]; make it bool\[8\]"),
        ({"action_names": "112345678"}, "different names"),
        ({"init": lambda self, key: ()}, "must return a jaxzero.State"),
        (after_step(lambda s, key: s if s.terminated else None), "step cannot be jitted"),
        (after_step(lambda s, key: s._replace(board=s.board * 1.0)), "changes state.board"),
        (after_step(lambda s, key: s._replace(legal=s.legal & False)), "no legal move"),
        (after_step(lambda s, key: s._replace(player=s.player + 2)), "player is out of range"),
        (after_step(lambda s, key: s._replace(rewards=jnp.abs(s.rewards))), "add up to 0"),
        (after_step(lambda s, key: s._replace(rewards=s.rewards / 0)), "not finite"),
        (
            after_step(lambda s, key: s._replace(terminated=jax.random.bernoulli(key))),
            "set random_steps = True",
        ),
        (
            {"symmetries": lambda self, c, a: [(c, a), (c[::-1], a)]},
            r"symmetries\[1\] changes the game",
        ),
        ({"symmetries": lambda self, c, a: [(c[::-1], a)]}, "first must leave them alone"),
    ],
)
def test_each_fault_is_named(fault, message):
    with pytest.raises(jz.UserError, match=message):
        jz.check_env(type("Broken", (TicTacToe,), fault)(), games=8)


def test_chances_must_add_up():
    with pytest.raises(jz.UserError, match="add up to 1"):
        jz.check_env(Coin(chances=(0.5, 0.6)))


@pytest.mark.parametrize("game", [ExtraTurn, Endless, Corridor, KeyedCoin])
def test_unusual_but_sound_games_pass(game):
    assert jz.check_env(game()) is None
