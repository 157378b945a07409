"""Two small games whose observations are nested dicts, with mixed dtypes and a scalar leaf."""

import jax
import jax.numpy as jnp

import jaxzero as jz

RULES = jz.make_env("tic-tac-toe")


class DictTicTacToe(jz.Env):
    """Tic-tac-toe. Its eight symmetries rearrange two of the observation's four arrays."""

    num_actions = max_moves = 9

    def init(self, key):
        return RULES.init(key)

    def step(self, state, action, key):
        return RULES.step(state, action, key)

    def observe(self, state):
        marks = RULES.observe(state)
        free = ~marks.any(axis=2)
        return {
            "board": marks,  # bool [3, 3, 2]
            "extras": {
                "free": free.astype(jnp.uint8),  # uint8 [3, 3]
                "moves": 9 - free.sum(),  # int32 []
                "seat": jax.nn.one_hot(state.player, 2),  # float32 [2]
            },
        }

    def symmetries(self, cells, actions):
        return jz.square_symmetries(cells, actions)


class DictCorridor(jz.Env):
    """A game for one player, in which each of the four moves pays 10 if it follows the sign.

    The sign shows actions 1, 0, 1 and 0 in turn, so a return of 40 requires the observation.
    """

    num_players, num_actions, max_moves, max_return = 1, 2, 4, 40

    def init(self, key):
        return jz.State(jnp.int32(0), jnp.int32(0), jnp.ones(2, bool), jnp.zeros(1), jnp.bool_(0))

    def step(self, state, action, key):
        made = state.board + 1
        rewards = jnp.full(1, 10.0 * (action == made % 2))
        return state._replace(board=made, rewards=rewards, terminated=made == self.max_moves)

    def observe(self, state):
        return {
            "place": jax.nn.one_hot(state.board, 5),  # float32 [5]
            "hints": {
                "sign": jnp.arange(2) == (state.board + 1) % 2,  # bool [2]
                "left": self.max_moves - state.board,  # int32 []
            },
        }
