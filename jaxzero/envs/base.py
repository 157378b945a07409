"""The `Env` contract: one game, unbatched and pure."""

import abc
import contextlib
import itertools
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation
from jaxzero.envs.scenes import observed_scene
from jaxzero.errors import UserError
from jaxzero.viz.boards import draw_scene
from jaxzero.viz.scene import Cell, Scene, cards
from jaxzero.viz.svg import Drawing, beside, bitmap, caption

CHANCE = -1
"""The `player` who rolls the dice and deals the cards."""
MAX_CHANCE_MOVES = 1000
"""In a row."""
MAX_SHOWN = 4
"""Of a batch of states, in a notebook."""

_made: weakref.WeakValueDictionary[int, "Env"] = weakref.WeakValueDictionary()
_serial_numbers = itertools.count()


class State(NamedTuple):
    """A position. Every node of a search tree stores one, so keep `board` small."""

    board: Any
    """The game's own data: any pytree of arrays."""
    player: Array
    """int32 `[]`: who moves, or `CHANCE`. Players need not alternate."""
    legal: Array
    """bool `[num_actions]`. It means nothing at `CHANCE`'s turn, or once the game is over."""
    rewards: Array
    """float32 `[num_players]`: what the last move paid to each player."""
    terminated: Array
    """bool `[]`: the rules ended the game."""
    truncated: Array | np.bool_ = np.False_
    """bool `[]`: a limit ended the game. The batched wrapper sets it at `Env.max_moves`."""

    @property
    def finished(self) -> Array:
        return self.terminated | self.truncated

    def _repr_svg_(self) -> str | None:
        """A state holds only arrays, so it is drawn if all games with such states draw it alike."""
        flat = jax.tree.map(lambda x: np.reshape(x, (-1, *np.shape(x)[self.player.ndim :])), self)
        count = min(self.player.size, MAX_SHOWN)
        states = [jax.tree.map(lambda x, lane=lane: x[lane], flat) for lane in range(count)]
        games = [env for env in list(_made.values()) if _has_states_like(env, states[0])]
        drawings = {beside(map(env.show, states))._repr_svg_() for env in games}
        if len(drawings) > 1:
            return caption("Several games have such states; use env.show(state)")._repr_svg_()
        return drawings.pop() if drawings else None


class Env(abc.ABC):
    """The rules of a game. Subclasses set `num_actions` and `max_moves`, and three methods.

    In a batch, a method may be given a move or a state that it is not meant for. The result is
    thrown away.
    """

    num_actions: int
    max_moves: int
    """A game that is still going after this many of the players' moves is truncated."""
    num_players: int = 2
    zero_sum: bool = True
    max_return: float = 1.0
    """The largest total reward, of either sign. Networks and searches count in this unit."""
    num_outcomes: int = 0
    """How many moves `CHANCE` has. A game with any defines `chances` and `chance_step`."""
    max_chance_moves: int = MAX_CHANCE_MOVES
    """The most outcomes that can follow one move. At 4 or fewer, an accelerator is faster."""
    random_steps: bool = False
    """Whether `step` uses its key, as a game must that cannot list its chances."""
    hidden_information: bool = False
    """Whether the state holds something that the mover may not see."""
    perfect_recall: bool = True
    """With hidden information: whether an observation shows all that its player has seen so far."""
    open_moves: bool = False
    """Whether each player sees the other's moves even so, as in poker. Only `play` asks."""
    emulated: bool = False
    """Whether it is an `Emulator`, which jitted code cannot step."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        env = _made[next(_serial_numbers)] = super().__new__(cls)
        object.__setattr__(env, "_made_with", (arguments, keywords))  # It may be frozen.
        return env

    @abc.abstractmethod
    def init(self, key: Array) -> State:
        """The start of a game."""

    @abc.abstractmethod
    def step(self, state: State, action: Array, key: Array) -> State:
        """The position after a legal `action` in an unfinished game."""

    @abc.abstractmethod
    def observe(self, state: State) -> Array:
        """What the mover sees: `[height, width, planes]` for a board, or any other shape."""

    def chances(self, state: State) -> Array:
        """float32 `[num_outcomes]`: the probability of each outcome, at `CHANCE`'s turn."""
        raise NotImplementedError("a game with num_outcomes must define chances")

    def chance_step(self, state: State, outcome: Array) -> State:
        """The position after `CHANCE` has drawn `outcome`."""
        raise NotImplementedError("a game with num_outcomes must define chance_step")

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> Sequence[tuple[Any, Any]]:
        """Every rearrangement that leaves the game the same, the identity first.

        Args:
            cells: an array shaped like an observation.
            actions: an array `[num_actions]`, to rearrange together with `cells`.
        """
        return [(cells, actions)]

    def scene(self, state: State, seat: int) -> Scene:
        """What the player in `seat` may see of a `state` on the host, as a list of `Grid`s."""
        if self.hidden_information and seat != state.player:
            return [cards("", Cell("The other player's view is hidden"))]
        legal = moves_left(state)
        return observed_scene(
            observed(self, state), max(int(state.player), 0), legal, self.action_names
        )

    def picture(self, state: State) -> np.ndarray | None:
        """For a game that no scene suits: a `state` on the host as uint8 `[height, width, 3]`."""
        return None

    def show(self, state: State, seat: int | None = None) -> Drawing:
        """The picture or scene of one `state`, by default from the mover's seat, for a notebook."""
        state = jax.device_get(state)
        if (picture := public_picture(self, state)) is not None:
            return bitmap(np.asarray(picture))
        return draw_scene(self.scene(state, max(int(state.player), 0) if seat is None else seat))

    def move_names(self, state: State) -> Sequence[str]:
        """How a person at the table calls each action of a `state` on the host."""
        return self.action_names

    def statistics(self, state: State) -> dict[str, Array]:
        """Figures about a finished game, each `[num_players]`, whose means a match reports."""
        return {}

    def view_name(self, state: State) -> str:
        """How a policy file names what the mover knows of a `state` on the host."""
        seen = observed(self, state).ravel()
        return f"{state.player}:" + ",".join(f"{number:g}" for number in seen.tolist())

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def action_names(self) -> Sequence[str]:
        """How people write each action: by default, its number counted from 1."""
        return [str(action + 1) for action in range(self.num_actions)]

    @property
    def outcome_names(self) -> Sequence[str]:
        """How people write each outcome: by default, its number counted from 1."""
        return [str(outcome + 1) for outcome in range(self.num_outcomes)]


def has_chance(env: Env) -> bool:
    return env.random_steps or env.num_outcomes > 0


def state_spec(env: Env) -> State:
    """The shapes and dtypes of one state, found without running the game."""
    return jax.eval_shape(lambda: env.init(jax.random.key(0)))


def observation_spec(env: Env) -> Observation:
    """Returns the shape and dtype of one observation, or a pytree of them if it is a pytree."""
    return jax.eval_shape(env.observe, state_spec(env))


def _has_states_like(env: Env, state: State) -> bool:
    def layout(tree: State) -> Any:
        return jax.tree.structure(tree), [(x.shape, x.dtype) for x in jax.tree.leaves(tree)]

    with contextlib.suppress(Exception):  # A notebook may still hold a game that did not work.
        return env.num_actions == len(state.legal) and layout(state_spec(env)) == layout(state)
    return False


def moves_left(state: State) -> np.ndarray:
    """The legal mask of one `state` on the host, which is empty once the game is over."""
    return np.asarray(state.legal) & (not state.finished)


def public_picture(env: Env, state: State) -> np.ndarray | None:
    """None where it would show one player the other's secrets."""
    return None if env.hidden_information and env.num_players > 1 else env.picture(state)


def observed(env: Env, state: State) -> np.ndarray:
    """The observation of one `state`, on the host."""
    return np.asarray(_observe(env, state))


_observe = jax.jit(lambda env, state: env.observe(state), static_argnums=0)


def blank_observations(env: Env, count: int = 1) -> Observation:
    """Returns a batch of `count` observations that are all zeros."""
    return jax.tree.map(lambda x: jnp.zeros((count, *x.shape), x.dtype), observation_spec(env))


def win_rewards(player: Array, won: Array) -> Array:
    """float32 `[2]`: +1 to `player` and -1 to the other if `won`, and otherwise zeros."""
    return jnp.where(won, jnp.where(jnp.arange(2) == player, 1, -1), 0).astype(jnp.float32)


def after_placing(player: Array, mine: Array, theirs: Array, legal: Array, won: Array) -> State:
    """The other player's turn, in a game whose board is the mover's pieces and then the rest.

    It is over if `player` has `won` by making `mine`, or if no move is left.
    """
    board = jnp.stack([theirs, mine])
    return State(board, 1 - player, legal, win_rewards(player, won), won | ~legal.any())


def require_plannable(env: Env, planner: str, *, sees_state: bool = True) -> None:
    """Refuses a game on which a search would cheat or be wrong.

    Args:
        sees_state: whether it searches the true state, or only what the mover observes.
    """
    if env.emulated:
        raise UserError(
            f"{planner} cannot play {env.name}: it is an emulator; only DQN plays those"
        )
    if env.hidden_information and sees_state:
        fault = "has hidden information, which its search would see"
    elif env.hidden_information and env.num_players > 1:
        fault = "has hidden information, and its search takes both players to know the same"
    elif env.num_players > 2:
        fault = f"is a {env.num_players}-player game"
    elif env.num_players == 2 and not env.zero_sum:
        fault = "is not zero-sum"
    else:
        return
    raise UserError(
        f"{planner} cannot play {env.name}: it {fault}; "
        "choose a game of perfect information, for one player or zero-sum for two"
    )
