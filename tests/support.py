"""Small games, settings and helpers that several tests use."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxzero as jz
from jaxzero.envs.base import win_rewards
from jaxzero.evaluation.positions import Position, timesteps

KEY = np.zeros(2, np.uint32)
TIC_TAC_TOE, CONNECT_FOUR = jz.make_env("tic-tac-toe"), jz.make_env("connect-four")
TINY = {
    "network": {"torso": "mlp", "width": 16, "blocks": 0},
    "search": {"simulations": 4},
    "play": {"simulations": 8},
    "self_play": {"lanes": 8, "moves": 6},
    "replay": {"capacity": 512},
    "learn": {"batch": 16, "updates": 2},
    "optimizer": {"name": "adamw"},
}
TINY_RUN = TINY | {
    "iterations": 4,
    "evaluation": {"every": 2, "games": 8, "opponents": ["random", "minimax:1"]},
}


def tiny(env=TIC_TAC_TOE, parts=None, **changes):
    config = jz.AlphaZeroConfig().replace(**TINY).replace(**changes)
    return jz.alphazero(env, config, **parts or {})


def at(env, *moves):
    """The timestep of a batch of positions, each given as its moves."""
    return next(timesteps(env, [Position(text) for text in moves]))[1]


def assert_same(first, second):
    assert jax.tree.structure(first) == jax.tree.structure(second)
    jax.tree.map(np.testing.assert_array_equal, first, second)


def constant_network(logits, value):
    def apply(params, observation):
        count = len(observation)
        return jnp.tile(jnp.asarray(logits, float), (count, 1)), jnp.full(count, value, float)

    return apply


def linear_network(params, observation):
    output = observation.reshape(len(observation), -1).astype(float) @ params
    return output[:, :-1], jnp.tanh(output[:, -1])


class ExtraTurn(jz.Env):
    """Action 0 gives the mover a second move, which wins. Action 1 draws at once."""

    num_actions = 2
    max_moves = 2

    def init(self, key):
        return jz.State(jnp.int32(0), jnp.int32(0), jnp.ones(2, bool), jnp.zeros(2), jnp.bool_(0))

    def step(self, state, action, key):
        won = state.board == 1
        rewards = win_rewards(state.player, won)
        return jz.State(state.board + 1, state.player, state.legal, rewards, won | (action == 1))

    def observe(self, state):
        return jax.nn.one_hot(state.board, 3)


class Endless(ExtraTurn):
    """The players take turns for ever."""

    max_moves = 5

    def step(self, state, action, key):
        return state._replace(player=1 - state.player)
