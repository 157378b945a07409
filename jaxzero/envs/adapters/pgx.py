"""Adapts the games of the pgx library to the `Env` contract."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.adapters.go_scoring import go_rewards
from jaxzero.envs.base import Env, State, Symmetry, win_rewards
from jaxzero.envs.symmetry import mirror_symmetries, square_symmetries
from jaxzero.errors import UserError, unknown

if TYPE_CHECKING:
    from pgx import State as PgxState


class Traits(NamedTuple):
    """The facts about a game that `Env` needs and pgx does not declare."""

    max_moves: int
    symmetries: Callable[[np.ndarray, np.ndarray], Sequence[Symmetry]] | None = None
    random_steps: bool = False
    hidden_information: bool = False
    max_return: float = 1
    """The largest return, or a very good score if the scores have no bound."""
    rewards: Callable[[PgxState], Array] | None = None
    """A faster way to compute pgx's rewards from its state, with the starting player's first."""


GAMES = {
    "2048": Traits(100_000, random_steps=True, max_return=20_000),
    "animal_shogi": Traits(256),
    "backgammon": Traits(10_000, random_steps=True, max_return=3),
    "chess": Traits(512),
    "connect_four": Traits(42, mirror_symmetries),
    "gardner_chess": Traits(256),
    "go_9x9": Traits(2 * 9 * 9, square_symmetries, rewards=go_rewards),
    "go_19x19": Traits(2 * 19 * 19, square_symmetries, rewards=go_rewards),
    "hex": Traits(11 * 11 + 1),
    "kuhn_poker": Traits(3, random_steps=True, hidden_information=True, max_return=2),
    "leduc_holdem": Traits(8, random_steps=True, hidden_information=True, max_return=13),
    "minatar-asterix": Traits(100_000, random_steps=True, max_return=100),
    "minatar-breakout": Traits(100_000, random_steps=True, max_return=100),
    "minatar-freeway": Traits(100_000, random_steps=True, max_return=100),
    "minatar-seaquest": Traits(100_000, random_steps=True, max_return=100),
    "minatar-space_invaders": Traits(100_000, random_steps=True, max_return=100),
    "othello": Traits(2 * 60 + 2, square_symmetries),
    "shogi": Traits(512),
    "sparrow_mahjong": Traits(100, random_steps=True, hidden_information=True),
    "tic_tac_toe": Traits(9, square_symmetries),
}


class PgxEnv(Env):
    """A pgx game, in which player 0 always moves first and the state holds no observation.

    The board is a pair: pgx's state without its observation and legal mask, and the id that pgx
    gave to the player who moved first.
    """

    perfect_recall = False

    def __init__(self, game: str) -> None:
        if game not in GAMES:
            raise unknown("env", f"pgx:{game}", (f"pgx:{name}" for name in GAMES))
        import pgx  # This is imported late, because importing it starts the JAX backend.

        if game not in pgx.available_envs():
            raise UserError(f"pgx {pgx.__version__} has no game {game!r}; upgrade pgx")
        self._game, self._traits = pgx.make(game), GAMES[game]
        self._start = jax.eval_shape(self._game.init, jax.random.key(0))
        self.num_actions = len(self._start.legal_action_mask)
        self.num_players = self._game.num_players
        self.zero_sum = self.num_players == 2
        self.max_moves = self._traits.max_moves
        self.max_return = self._traits.max_return
        self.random_steps = self._traits.random_steps
        self.hidden_information = self._traits.hidden_information

    @property
    def name(self) -> str:
        return f"pgx:{self._game.id}"

    def init(self, key: Array) -> State:
        start = self._game.init(key)
        return self._from_pgx(start, first=start.current_player)

    def step(self, state: State, action: Array, key: Array) -> State:
        after, first = self._game.step(self._to_pgx(state), action, key), state.board[1]
        if self._traits.rewards is not None:  # XLA then drops pgx's own computation of them.
            forfeit = win_rewards(1 - state.player, ~state.legal[action])
            rewards = jnp.where(state.legal[action], self._traits.rewards(after), forfeit)
            after = after.replace(rewards=jnp.roll(jnp.where(state.finished, 0, rewards), first))
        return self._from_pgx(after, first)

    def observe(self, state: State) -> Array:
        return self._game.observe(self._to_pgx(state))

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> Sequence[Symmetry]:
        return (self._traits.symmetries or super().symmetries)(cells, actions)

    def _from_pgx(self, full: PgxState, first: Array) -> State:
        # Some games change a field's dtype on their first move, which a scan would refuse.
        full = jax.tree.map(lambda x, like: jnp.asarray(x, like.dtype), full, self._start)
        return State(
            board=(full.replace(observation=None, legal_action_mask=None), jnp.int32(first)),
            player=jnp.int32((full.current_player - first) % self.num_players),
            legal=full.legal_action_mask,
            rewards=jnp.roll(full.rewards, -first),
            terminated=full.terminated,
            truncated=full.truncated,
        )

    def _to_pgx(self, state: State) -> PgxState:
        blank = jnp.zeros_like(self._start.observation)
        return state.board[0].replace(observation=blank, legal_action_mask=state.legal)
