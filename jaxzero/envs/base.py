"""The `Env` contract: the rules of a game, as pure functions of a single `State`."""

import abc
from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero.envs.notebook import remember_env, state_as_svg
from jaxzero.envs.scenes import default_scene, stone_order
from jaxzero.viz.boards import draw_scene
from jaxzero.viz.scene import Cell, Scene, cards
from jaxzero.viz.svg import Drawing, bitmap

CHANCE = -1
"""The value of `State.player` when dice are to be rolled or cards dealt."""
MAX_CHANCE_MOVES = 1000
"""The default limit on the number of chance moves in a row."""

Symmetry = tuple[PyTree, np.ndarray]
"""The indices of an observation's entries and of the actions, rearranged in the same way."""


class State(NamedTuple):
    """The state of one game. In a batch, every array has an extra leading axis.

    Example:
        >>> import jaxzero as jz
        >>> import jax
        >>> env, key = jz.make_env("tic-tac-toe"), jax.random.key(0)
        >>> state = env.step(env.init(key), 4, key)
        >>> int(state.player), int(state.legal.sum()), bool(state.finished)
        (1, 8, False)
    """

    board: PyTree
    """The game's own data, as any pytree of arrays. Every search node stores it: keep it small."""
    player: Array
    """The current player, int32 `[]`, from 0, or `CHANCE`. Players need not alternate."""
    legal: Array
    """The legal actions, bool `[num_actions]`. It is ignored at chance nodes and at the end."""
    rewards: Array
    """Each player's reward for the last move, float32 `[num_players]`."""
    terminated: Array
    """Whether the rules have ended the game, bool `[]`."""
    truncated: Array | np.bool_ = np.False_
    """Whether a limit has ended the game, bool `[]`. `BatchedEnv` sets it at `Env.max_moves`."""

    @property
    def finished(self) -> Array:
        """Whether the game is terminated or truncated, bool `[]`."""
        return self.terminated | self.truncated

    def _repr_svg_(self) -> str | None:
        return state_as_svg(self)


class Env(abc.ABC):
    """The rules of a game, which is also called an environment.

    A subclass sets `num_actions` and `max_moves`, and defines `init`, `step` and `observe`. These
    handle one game, and jaxzero batches and compiles them, so they must be pure and keep every
    array's shape and dtype. In a batch, a method may also be called with an illegal action or a
    finished game. That result is discarded.

    Example:
        Two players take one or two of seven stones in turn. Whoever takes the last one wins.

        >>> import jaxzero as jz
        >>> import jax.numpy as jnp
        >>> class Nim(jz.Env):
        ...     num_actions, max_moves = 2, 7
        ...
        ...     def init(self, key):
        ...         stones, player, legal = jnp.int32(7), jnp.int32(0), jnp.ones(2, bool)
        ...         return jz.State(stones, player, legal, jnp.zeros(2), jnp.bool_(False))
        ...
        ...     def step(self, state, action, key):
        ...         stones = state.board - (action + 1)
        ...         legal, won = stones > jnp.arange(2), stones == 0
        ...         rewards = jz.win_rewards(state.player, won)
        ...         return jz.State(stones, 1 - state.player, legal, rewards, won)
        ...
        ...     def observe(self, state):
        ...         return jnp.arange(7) < state.board
        >>> jz.check_env(Nim())
    """

    num_actions: int
    """The number of actions, which are numbered from 0."""
    max_moves: int
    """The limit on the players' moves in one game. A game that reaches it is truncated."""
    num_players: int = 2
    """The number of players, not counting `CHANCE`."""
    zero_sum: bool = True
    """Whether the players' rewards always add up to 0. It is ignored for one player."""
    max_return: float = 1.0
    """The largest absolute return of one game. Networks and searches scale values by it."""
    num_outcomes: int = 0
    """The number of chance outcomes. If it is above 0, define `chances` and `chance_step`."""
    max_chance_moves: int = MAX_CHANCE_MOVES
    """The most chance moves that can follow one action. Up to 4 are faster on an accelerator."""
    random_steps: bool = False
    """Whether `step` uses its key, as it must if the chance outcomes are too many to list."""
    hidden_information: bool = False
    """Whether the state holds something that the current player may not see."""
    perfect_recall: bool = True
    """Whether an observation holds all that its player has seen and done so far in the game.

    It matters only with `hidden_information`. Methods such as CFR treat an observation as an
    information state, so they refuse a game that sets this to `False`.
    """
    open_moves: bool = False
    """Whether actions are public despite hidden information, as in poker. Only `play` reads it."""
    emulated: bool = False
    """Whether the game is an `Emulator`, which jitted code cannot step."""

    def __new__(cls, *arguments: object, **keywords: object) -> Self:
        env = super().__new__(cls)
        remember_env(env)
        # A run stores these arguments. Plain assignment would fail on a frozen dataclass.
        object.__setattr__(env, "_made_with", (arguments, keywords))
        return env

    @abc.abstractmethod
    def init(self, key: Array) -> State:
        """Returns the state at the start of a game.

        Args:
            key: A random key, for games with a random start.
        """

    @abc.abstractmethod
    def step(self, state: State, action: Array, key: Array) -> State:
        """Returns the state after the current player takes `action`.

        Args:
            state: The state of an unfinished game.
            action: A legal action, int32 `[]`.
            key: A random key, which only a game with `random_steps` may use.
        """

    @abc.abstractmethod
    def observe(self, state: State) -> Observation:
        """Returns what the current player sees, from their own side.

        Args:
            state: The state of one game.

        Returns:
            An array of any shape, such as `[height, width, planes]` for a board, or a pytree of
            arrays, such as a dict. The arrays may have different shapes and dtypes.
        """

    def observe_all(self, state: State) -> Observation:
        """Returns the whole state, from the current player's side, for a critic that only trains.

        It is optional. The default is the observation together with the arrays of the board, whose
        numbers a network reads as quantities. One-hot codes are easier to learn from.

        Args:
            state: The state of one game.
        """
        return self.observe(state), state.board, jnp.arange(self.num_players) == state.player

    def chances(self, state: State) -> Array:
        """Returns the probability of each chance outcome, float32 `[num_outcomes]`.

        Args:
            state: A state whose player is `CHANCE`.
        """
        raise NotImplementedError("a game with num_outcomes must define chances")

    def chance_step(self, state: State, outcome: Array) -> State:
        """Returns the state after a chance outcome.

        Args:
            state: A state whose player is `CHANCE`, with its rewards set to zero.
            outcome: The outcome that was drawn, int32 `[]`.
        """
        raise NotImplementedError("a game with num_outcomes must define chance_step")

    def symmetries(self, cells: Observation, actions: np.ndarray) -> Sequence[Symmetry]:
        """Lists the rearrangements that leave the game the same, for data augmentation.

        Args:
            cells: A NumPy array of indices with the shape of an observation. If the observation
                is a pytree, this is the same pytree, with an array of indices for each leaf.
            actions: A NumPy array of indices, `[num_actions]`.

        Returns:
            A rearranged pair `(cells, actions)` for each symmetry, starting with the identity.
            Entries may move only within their own array.
        """
        return [(cells, actions)]

    def sensible_moves(self, state: State) -> Array:
        """Returns the moves worth searching, bool `[num_actions]`; by default all legal ones.

        A search with `sensible_moves` set tries no others. They stay legal for any opponent.

        Args:
            state: The state of one game.
        """
        return state.legal

    def ownership_map(self, state: State) -> Array:
        """Returns who owns each cell, `[rows, columns]`: +1 for player 0, -1 for player 1, or 0.

        It is optional. A network with `ownership` set learns to predict it.

        Args:
            state: The last state of one game, whose board is laid out as in both players' views.
        """
        raise NotImplementedError(f"{self.name} defines no ownership_map")

    def score_lead(self, state: State) -> Array:
        """Returns player 0's lead in cells, float32 `[]`, if that is not the sum of the owners.

        It is optional. A search with a `score_share` plays for it.

        Args:
            state: The last state of one game.
        """
        raise NotImplementedError(f"{self.name} defines no score_lead")

    def resized(self, size: int) -> "Env":
        """Returns the same game on another square board, with the same planes in its observation.

        It is optional. AlphaZero's `growth` learns on smaller boards first.

        Args:
            size: The number of rows and of columns, which is the present one less a multiple of 2.
        """
        raise NotImplementedError(f"{self.name} cannot be resized")

    def scene(self, state: State, seat: int) -> Scene:
        """Returns what one player may see, as a list of `Grid`s for a terminal or a web page.

        Args:
            state: The state of one game, as NumPy arrays.
            seat: The player whose view is shown. By default it is drawn from the observation.
        """
        if self.hidden_information and seat != state.player:
            return [cards("", Cell("The other player's view is hidden"))]
        colours = stone_order(max(int(state.player), 0), max(self.num_players, 2))
        return default_scene(observed(self, state), colours, moves_left(state), self.action_names)

    def picture(self, state: State) -> np.ndarray | None:
        """Returns an RGB image, uint8 `[height, width, 3]`, or `None` if the game has none.

        Args:
            state: The state of one game, as NumPy arrays.
        """
        return None

    def show(self, state: State, seat: int | None = None) -> Drawing:
        """Returns the picture or scene of a state, as a drawing that a notebook displays.

        Args:
            state: The state of one game.
            seat: The player whose view is shown. The default is the current player.
        """
        state = jax.device_get(state)
        if (picture := public_picture(self, state)) is not None:
            return bitmap(np.asarray(picture))
        return draw_scene(self.scene(state, max(int(state.player), 0) if seat is None else seat))

    def move_names(self, state: State) -> Sequence[str]:
        """Returns what a person would call each action in this state; `action_names` by default.

        Args:
            state: The state of one game, as NumPy arrays.
        """
        return self.action_names

    def statistics(self, state: State) -> dict[str, Array]:
        """Returns named figures, each `[num_players]`, whose means a match reports.

        Args:
            state: The final state of one game.
        """
        return {}

    def view_name(self, state: State) -> str:
        """Returns the name of the current player's information state, for policy files.

        Args:
            state: The state of one game, as NumPy arrays. The default name lists its player and
                every number in its observation.
        """
        arrays = jax.tree.leaves(observed(self, state))
        numbers = [number for array in arrays for number in array.ravel().tolist()]
        return f"{state.player}:" + ",".join(f"{number:g}" for number in numbers)

    @property
    def name(self) -> str:
        """The name that is stored with a run. The default is the name of the class."""
        return type(self).__name__

    @property
    def action_names(self) -> Sequence[str]:
        """The notation for each action. The default is its number, counted from 1."""
        return [str(action + 1) for action in range(self.num_actions)]

    @property
    def outcome_names(self) -> Sequence[str]:
        """The notation for each chance outcome. The default is its number, counted from 1."""
        return [str(outcome + 1) for outcome in range(self.num_outcomes)]


def win_rewards(player: Array, won: Array, num_players: int = 2) -> Array:
    """Returns the rewards of a game that is either won by `player` or not yet won.

    Args:
        player: The player who may have won, int32 `[]`.
        won: Whether they have won, bool `[]`.
        num_players: The number of players, at least 2.

    Returns:
        A float32 `[num_players]` array. If `won`, it has +1 for `player`, and the others share -1.
        Otherwise it has zeros.
    """
    paid = jnp.where(jnp.arange(num_players) == player, 1, -1 / (num_players - 1))
    return jnp.where(won, paid, 0).astype(jnp.float32)


def has_chance(env: Env) -> bool:
    """Returns whether anything random can happen after the start of a game."""
    return env.random_steps or env.num_outcomes > 0


def state_spec(env: Env) -> State:
    """Returns the shapes and dtypes of one state, without running the game."""
    return jax.eval_shape(lambda: env.init(jax.random.key(0)))


def observation_spec(env: Env) -> Observation:
    """Returns the shape and dtype of one observation, without running the game.

    Args:
        env: The game.

    Returns:
        A `jax.ShapeDtypeStruct`, or a pytree of them if the observation is a pytree.
    """
    return jax.eval_shape(env.observe, state_spec(env))


def blank_observations(env: Env, count: int = 1) -> Observation:
    """Returns a batch of observations that are all zeros, such as for initialising a network.

    Args:
        env: The game.
        count: The batch size. Each array of the result is `[count, ...]`.
    """
    return jax.tree.map(lambda x: jnp.zeros((count, *x.shape), x.dtype), observation_spec(env))


def observed(env: Env, state: State) -> Observation:
    """Returns the observation of one state, as NumPy arrays."""
    return jax.tree.map(np.asarray, _observe(env, state))


_observe = jax.jit(lambda env, state: env.observe(state), static_argnums=0)


def moves_left(state: State) -> np.ndarray:
    """Returns the legal mask of one state as a NumPy array, all `False` if the game is over."""
    return np.asarray(state.legal) & (not state.finished)


def public_picture(env: Env, state: State) -> np.ndarray | None:
    """Returns the game's picture, or `None` if it could reveal one player's secrets to another."""
    return None if env.hidden_information and env.num_players > 1 else env.picture(state)
