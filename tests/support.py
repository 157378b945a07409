"""Small games, settings and helpers that several tests use."""

import shutil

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
    "checkpoint_every": 2,
    "snapshot_every": 2,
    "iterations": 4,
    "evaluation": {"every": 2, "games": 8, "opponents": ["random", "minimax:1"]},
}
TINY_MUZERO = TINY | {
    "network": {"torso": "mlp", "width": 16, "blocks": 0, "latent": 8, "bins": 5},
    "learn": {"batch": 16, "updates": 2, "unroll": 2, "return_steps": 2},
}
TINY_DQN = {
    "network": {"torso": "mlp", "width": 16, "layers": 1},
    "self_play": {"lanes": 8, "moves": 6},
    "replay": {"capacity": 512},
    "learn": {"batch": 16, "updates": 2},
    "evaluation": {"every": 0},
}
TINY_FIT = {
    "network": {"torso": "mlp", "width": 16, "layers": 1},
    "capacity": 512,
    "batch": 16,
    "updates": 2,
}
TINY_CFR = {
    "traversal": {"count": 16, "frontier": 16, "nodes": 32},
    "advantage": TINY_FIT,
    "strategy": TINY_FIT | {"per_seat": False},
}
TINY_PPO = {
    "network": {"torso": "mlp", "width": 16, "blocks": 0},
    "self_play": {"lanes": 8, "moves": 6},
    "learn": {"epochs": 1, "minibatches": 2},
    "evaluation": {"every": 0},
}


def tiny(env=TIC_TAC_TOE, parts=None, **changes):
    config = jz.AlphaZeroConfig().replace(**TINY).replace(**changes)
    return jz.alphazero(env, config, **parts or {})


def tiny_muzero(env=TIC_TAC_TOE, parts=None, **changes):
    config = jz.MuZeroConfig().replace(**TINY_MUZERO).replace(**changes)
    return jz.muzero(env, config, **parts or {})


def tiny_dqn(env=None, parts=None, **changes):
    config = jz.DQNConfig().replace(**TINY_DQN).replace(**changes)
    return jz.dqn(env or Corridor(), config, **parts or {})


def tiny_cfr(env=None, parts=None, **changes):
    config = jz.DeepCFRConfig().replace(**TINY_CFR).replace(**changes)
    return jz.deep_cfr(env or jz.make_env("kuhn"), config, **parts or {})


def tiny_ppo(env=None, parts=None, **changes):
    config = jz.PPOConfig().replace(**TINY_PPO).replace(**changes)
    return jz.ppo(env or jz.make_env("kuhn(players=3)"), config, **parts or {})


def trained(algorithm):
    """The last state of `algorithm`'s budget of iterations, and every iteration's metrics."""

    def train(key):
        steps = algorithm.config.iterations
        return jax.lax.scan(lambda s, _: algorithm.step(s), algorithm.init(key), length=steps)

    return jax.device_get(jax.jit(train)(KEY))


def at(env, *moves):
    """The timestep of a batch of positions, each given as its moves."""
    return next(timesteps(env, [Position(text) for text in moves]))[1]


def assert_same(first, second):
    assert jax.tree.structure(first) == jax.tree.structure(second)
    jax.tree.map(np.testing.assert_array_equal, first, second)


def assert_resumes_bit_for_bit(seeds, folder):
    """A copy of these runs of four iterations goes back to the second, and on again."""
    for last in shutil.copytree(seeds[0].path.parent, folder).glob("*/checkpoints/4"):
        shutil.rmtree(last)
    assert not jz.load(folder / "seed-0").finished
    assert_same([run.state for run in jz.resume(folder)], [run.state for run in seeds])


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


class Coin(jz.Env):
    """For one player. Action 0 gains 0.2; action 1 tosses a coin for -1 or +1."""

    num_players, num_actions, max_moves = 1, 2, 1

    def __init__(self, chances=(0.5, 0.5)):
        self._chances, self.num_outcomes = chances, len(chances)

    def init(self, key):
        return jz.State(None, jnp.int32(0), jnp.ones(2, bool), jnp.zeros(1), jnp.bool_(False))

    def step(self, state, action, key):
        sure = action == 0
        player = jnp.where(sure, 0, jz.CHANCE)
        return state._replace(player=player, rewards=jnp.full(1, 0.2 * sure), terminated=sure)

    def chances(self, state):
        return jnp.array(self._chances)

    def chance_step(self, state, outcome):
        return state._replace(rewards=jnp.full(1, 2.0 * outcome - 1), terminated=jnp.bool_(True))

    def observe(self, state):
        return jnp.ones(1)


class KeyedCoin(Coin):
    """The same, with the toss drawn from the key."""

    random_steps = True

    def __init__(self):
        pass

    def step(self, state, action, key):
        reward = jnp.where(action == 0, 0.2, jax.random.rademacher(key, ()))
        return state._replace(rewards=reward[None], terminated=jnp.bool_(True))


class Corridor(jz.Env):
    """For one player: each of `max_moves` moves pays 10 if it is action 1."""

    num_players, num_actions, max_moves, max_return = 1, 2, 4, 40

    def init(self, key):
        return jz.State(jnp.int32(0), jnp.int32(0), jnp.ones(2, bool), jnp.zeros(1), jnp.bool_(0))

    def step(self, state, action, key):
        made = state.board + 1
        rewards = jnp.full(1, 10.0 * action)
        return state._replace(board=made, rewards=rewards, terminated=made == self.max_moves)

    def observe(self, state):
        return jax.nn.one_hot(state.board, 5)


class Counter(jz.Env):
    """Shows 100, 101, 102 and 103, and then its limit starts it again. Each move pays 1."""

    num_players, num_actions, max_moves, max_return = 1, 2, 3, 200

    def init(self, key):
        return jz.State(jnp.int32(100), jnp.int32(0), jnp.ones(2, bool), jnp.zeros(1), jnp.bool_(0))

    def step(self, state, action, key):
        return state._replace(board=state.board + 1, rewards=jnp.ones(1))

    def observe(self, state):
        return jnp.float32(state.board)[None]


def flags(settings, prefix="--"):
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from flags(value, f"{prefix}{name}.")
        elif isinstance(value, bool):
            yield prefix + "no-" * (not value) + name
        else:
            yield from (prefix + name, *map(str, value if isinstance(value, list) else [value]))
