"""Adapts the games of the Jumanji library in which one agent has discrete actions: `jumanji:ID`."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero.envs.adapters.one_player import UNLISTED, LibraryGame, Outcome, Traits, import_library
from jaxzero.errors import UserError, unknown

GAMES = {
    "BinPack": Traits(),
    "CVRP": Traits(60),
    "FlatPack": Traits(),
    "Game2048": Traits(100_000),
    "GraphColoring": Traits(20),
    "Knapsack": Traits(25),
    "Maze": Traits(),
    "Minesweeper": Traits(90, hidden_information=True),
    "PacMan": Traits(5000),
    "RubiksCube": Traits(),
    "SlidingTilePuzzle": Traits(25),
    "Snake": Traits(144),
    "Sudoku": Traits(),
    "TSP": Traits(30),
    "Tetris": Traits(10_000),
}
"""By the start of an ID, which leaves out its variant and its version."""
MOVE_LIMIT = 100_000
"""The limit for a game that has none of its own, and no mask that runs out."""
MAX_CATEGORIES = 32
"""Whole numbers with up to this many values are shown one-hot."""


class JumanjiEnv(LibraryGame):
    """A registered Jumanji environment. An action of several numbers is their row-major index.

    Jumanji keeps a random key in its state, from which a search could read the future. That key is
    dropped, and each move is given a new one.
    """

    prefix, example = "jumanji", "Snake-v1"
    description = "any Jumanji environment for one agent with discrete actions"

    def __init__(self, game: str) -> None:
        jumanji, name = import_library("jumanji", "1.1"), f"{self.prefix}:{game}"
        if game not in (games := sorted(jumanji.registered_environments())):
            raise unknown("env", name, (f"{self.prefix}:{each}" for each in games))
        if game.startswith("Sokoban-"):
            raise UserError(f"{name} downloads its levels, which a name may not do; choose another")
        self._game = jumanji.make(game)
        if not hasattr(actions := self._game.action_spec, "num_values"):
            raise UserError(f"{name} has no discrete actions; choose a game with Discrete ones")
        self._digits = tuple(np.ravel(actions.num_values).tolist())
        mask = getattr(self._game.observation_spec, "action_mask", None)
        if self._game.reward_spec.shape or (mask is not None and mask.shape != self._digits):
            raise UserError(
                f"{name} has several agents or machines that act at once; choose another"
            )
        self.num_actions = math.prod(self._digits)
        self.max_moves = int(getattr(self._game, "time_limit", self._longest_game(game)))
        super().__init__(game, GAMES.get(game.partition("-")[0], UNLISTED))

    def _reset(self, key: Array) -> Outcome:
        return self._outcome(*self._game.reset(_raw_key(key)))

    def _step(self, state: PyTree, action: Array, key: Array) -> Outcome:
        digits = jnp.array(jnp.unravel_index(action, self._digits), self._game.action_spec.dtype)
        state = dataclasses.replace(state, key=_raw_key(key))
        return self._outcome(*self._game.step(state, digits.reshape(self._game.action_spec.shape)))

    def _outcome(self, state: PyTree, step: PyTree) -> Outcome:
        shown = jax.tree.map(jnp.asarray, step.observation)
        return Outcome(
            state=dataclasses.replace(state, key=None),
            observation=_encoded(shown, self._game.observation_spec),
            legal=getattr(step.observation, "action_mask", None),
            reward=step.reward,
            terminated=step.last() & (step.discount == 0),
            truncated=step.last(),
        )

    def _longest_game(self, game: str) -> int:
        """In the games that place or visit things, no action can be taken more than twice."""
        is_endless = game.startswith("Game2048-") or game.partition("-")[0] not in GAMES
        return MOVE_LIMIT if is_endless else 2 * self.num_actions


def _raw_key(key: Array) -> Array:
    """Jumanji's states hold plain arrays of bits, whose size depends on JAX's default generator."""
    return jax.random.bits(key, jax.eval_shape(jax.random.PRNGKey, 0).shape)


def _encoded(observation: PyTree, spec: PyTree) -> Observation:
    """Returns an observation as nested dicts, whose bounded whole numbers suit a network."""
    if not hasattr(observation, "shape"):
        fields = observation._asdict() if hasattr(observation, "_asdict") else vars(observation)
        return {name: _encoded(part, getattr(spec, name, None)) for name, part in fields.items()}
    if not (jnp.issubdtype(observation.dtype, jnp.integer) and hasattr(spec, "maximum")):
        return observation
    low, high = int(np.asarray(spec.minimum).min()), int(np.asarray(spec.maximum).max())
    if high - low < MAX_CATEGORIES:
        return observation[..., None] == jnp.arange(low, high + 1)
    return (observation - low) / np.float32(high - low)
