"""Self-play as one scan: act, step and record over a batch of games, with episode statistics."""

from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.collectives import sum_over_devices, tally
from jaxzero.envs import hosted
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.envs.faults import faults_in
from jaxzero.errors import UserError
from jaxzero.games.registry import may_have_faults
from jaxzero.search.model import mover_view

GAME_STREAM = 2**31
"""Folded into a move's key for the game's own chance, far from any key that `act` splits off."""


class Lanes(NamedTuple):
    """The games that self-play has in progress, one in each lane. It can be a state's `lanes`.

    To keep more for each lane, such as a replay buffer, define a named tuple with these three
    fields and your own. `rollout` and `next_key` take any such tuple.
    """

    key: Array
    """Each lane's random key, as uint32 `[lanes, 2]`."""
    games: Games
    """The games, none of which is finished."""
    gained: Array
    """The rewards of player 0 so far in each game, float32 `[lanes]`."""

    @classmethod
    def start(cls, env: Env, key: Array, count: int) -> Self:
        """Starts a new game in every lane.

        Args:
            env: The game.
            key: A random key.
            count: The number of lanes, over all devices.

        Returns:
            The lanes.
        """
        _, games_key, lanes_key = jax.random.split(key, 3)  # The first is for the weights.
        games = BatchedEnv(env).init(games_key, count)
        return cls(lane_keys(lanes_key, count), games, jnp.zeros(count))


class Transition(NamedTuple):
    """One move in every lane. Leaves are `[lanes, ...]`, or `[moves, lanes, ...]` from a scan."""

    now: TimeStep
    """The position in which the move was made."""
    action: Array
    """The move, as int32."""
    extras: PyTree
    """Whatever else `act` returned, such as its policy or its value."""
    after: TimeStep
    """The position that the move led to. If the game ended, it is that game's last position."""
    reward: Array
    """What the move paid to the player who made it."""
    sign: Array
    """What the value of `after` is worth to that player, as a factor.

    It is 1 if they move again, -1 if their opponent moves, and 0 if the rules ended the game.
    """


class EpisodeStats(NamedTuple):
    """Each lane's game after a move. Every field is `[lanes]`, or `[moves, lanes]` from a scan."""

    length: Array
    gained: Array
    """The rewards of player 0 so far."""
    finished: Array
    truncated: Array
    fault: Array | None = None
    """A fault in the rules, as `faults_in` gives it; `None` for a game known to have none."""

    def metrics(self, axis_name: str | None) -> Metrics:
        """Returns the counts of steps and games, and the lengths and returns of finished games."""
        counts = {
            "env_steps": jnp.int32(self.finished.size),
            "games": self.finished.sum(),
            "truncated_games": self.truncated.sum(),
        }
        tallies = {
            "game_length": tally(self.length, self.finished, axis_name),
            "return": tally(self.gained, self.finished, axis_name),
        }
        return fault_metrics(self.fault, axis_name) | sum_over_devices(counts, axis_name) | tallies


LanesT = TypeVar("LanesT", bound=PyTree)
"""`Lanes`, or a named tuple with its fields and more."""
Act = Callable[[PyTree, TimeStep, Array], tuple[Array, PyTree]]
Record = Callable[[PyTree, Transition], tuple[PyTree, PyTree]]


def rollout(
    env: Env,
    lanes: LanesT,
    act: Act,
    moves: int,
    axis_name: str | None = None,
    *,
    record: Record = lambda lanes, transition: (lanes, transition),
    observes_ends: bool = True,
    checks_moves: bool = True,
) -> tuple[LanesT, PyTree, Metrics]:
    """Plays a number of moves in every lane, and starts a new game wherever one ends.

    Args:
        env: The game. It may be an emulator within `train`, which then steps it from the host.
        lanes: A `Lanes`, or a named tuple with its fields and more.
        act: Selects the moves: `(lanes, timestep, key) -> (actions [lanes], extras)`.
        moves: How many moves each lane makes.
        axis_name: The name that the phase was given.
        record: Is called after each move, once the lanes have moved on, and may change them:
            `(lanes, transition) -> (lanes, output)`. By default it outputs the `Transition`.
        observes_ends: Whether a network will see the last positions of games. If so, those of a
            user's game are checked for faults too.
        checks_moves: Whether to count the metric `illegal_moves`, at which training stops.

    Returns:
        The new lanes; the outputs of `record`, stacked to `[moves, lanes, ...]`; and metrics over
        all devices: `env_steps`, `games`, `truncated_games`, `game_length` and `return`.

    Example:
        >>> import jaxzero as jz
        >>> import jax
        >>> env = jz.make_env("tic-tac-toe")
        >>> lanes = jz.Lanes.start(env, jax.random.key(0), 4)
        >>> def act(lanes, now, key):
        ...     return jz.random_legal(key, now.legal), None
        >>> lanes, transitions, metrics = jz.rollout(env, lanes, act, moves=9)
        >>> transitions.now.observation.shape, int(metrics["env_steps"])
        ((9, 4, 3, 3, 2), 36)
    """
    batched = BatchedEnv(env)

    def move(lanes: LanesT, key: Array) -> tuple[LanesT, tuple[PyTree, EpisodeStats, Array]]:
        now = batched.observe(lanes.games)
        chosen = act(lanes, now, key)
        if not (isinstance(chosen, tuple) and jnp.shape(chosen[0]) == now.player.shape):
            raise UserError(
                f"for {len(now.player)} lanes, act gives shapes {jax.tree.map(jnp.shape, chosen)}; "
                "return a pair: an action for each lane, and any extras or None"
            )
        action, extras = chosen
        if env.emulated:
            games, after = hosted.step(env, lanes.games, action, axis_name)
        else:
            games, after = batched.step(lanes.games, action, jax.random.fold_in(key, GAME_STREAM))
        lanes, stats = move_on(env, lanes, games, now, after, observes_ends=observes_ends)
        lanes, output = record(lanes, make_transition(now, action, extras, after))
        legal = jnp.any(now.legal & (action[:, None] == jnp.arange(env.num_actions)), axis=1)
        return lanes, (output, stats, legal)

    start, key = next_key(lanes)
    if env.emulated:  # A run that begins or resumes has new episodes.
        games = hosted.episodes(env, start.games, key, axis_name)
        start = start._replace(games=games, gained=jnp.where(games.moves > 0, start.gained, 0))
    end, stacked = jax.lax.scan(move, start, jax.random.split(key, moves))
    outputs, stats, legal = stacked
    metrics = stats.metrics(axis_name)
    if checks_moves:
        metrics["illegal_moves"] = sum_over_devices(jnp.sum(~legal), axis_name)
    return end, outputs, metrics


def next_key(lanes: LanesT) -> tuple[LanesT, Array]:
    """Takes a fresh random key from the lanes, which differs from device to device.

    Args:
        lanes: A named tuple with a field `key`, as `Lanes` has.

    Returns:
        The lanes with their keys moved on, and the key.
    """
    pairs = jax.vmap(jax.random.split)(lanes.key)
    return lanes._replace(key=pairs[:, 0]), pairs[0, 1]


def lane_keys(key: Array, count: int) -> Array:
    """Returns a key for each lane, as uint32 `[count, 2]`."""
    return jax.random.key_data(jax.random.split(key, count))


def make_transition(now: TimeStep, action: Array, extras: PyTree, after: TimeStep) -> Transition:
    """Returns the `Transition` in which `action` led from `now` to `after`."""
    reward, sign = mover_view(now.player, after.state)
    return Transition(now, action, extras, after, reward, jnp.where(after.terminated, 0, sign))


def move_on(
    env: Env, lanes: PyTree, games: Games, now: TimeStep, after: TimeStep, *, observes_ends: bool
) -> tuple[PyTree, EpisodeStats]:
    """Returns the lanes at `games`, and the statistics of the move from `now` to `after`."""
    fault = None
    if may_have_faults(env):
        fault = faults_in(now.observation, now.legal, after.rewards)
        if observes_ends:
            any_move = jnp.ones_like(now.legal)
            fault = jnp.maximum(fault, faults_in(after.observation, any_move, now.rewards))
    gained = lanes.gained + after.rewards[:, 0]
    stats = EpisodeStats(after.moves, gained, after.finished, after.truncated, fault)
    return lanes._replace(games=games, gained=jnp.where(after.finished, 0, gained)), stats


def fault_metrics(faults: Array | None, axis_name: str | None) -> Metrics:
    """Returns the worst of `faults` as the metric `game_fault`, at which the run loop stops."""
    if faults is None:
        return {}
    worst = jnp.max(faults)
    return {"game_fault": worst if axis_name is None else jax.lax.pmax(worst, axis_name)}
