"""Games that run on the host through Gymnasium, and give the same timesteps as a `BatchedEnv`."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.dtypes import canonicalize_dtype

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero._utils.trees import take_rows
from jaxzero.envs.base import Env, State
from jaxzero.envs.batched import Games, TimeStep
from jaxzero.errors import UserError, import_extra, missing_extra

if TYPE_CHECKING:
    from gymnasium import Space
    from gymnasium.vector import VectorEnv

SEEDS = 2**30
"""Gymnasium's seeds are drawn from this many, which leaves room to add each lane's number."""


def emulator_seed(key: Array) -> int:
    """Returns a seed for Gymnasium that is drawn from a JAX random key."""
    return int(jax.random.bits(key)) % SEEDS


class Emulator(Env):
    """A one-player Gymnasium environment, which runs on the host. A subclass defines `make`.

    Jitted code cannot step it, and sees its latest observation as the whole state.

    Raises:
        UserError: If Gymnasium is not installed, or the environment's spaces are not supported.

    Example:
        >>> import jaxzero as jz
        >>> import gymnasium
        >>> class Car(jz.Emulator):
        ...     def make(self, lanes):
        ...         return gymnasium.make_vec("MountainCar-v0", lanes, vectorization_mode="sync")
        >>> Car().num_actions
        3
    """

    num_players, max_moves = 1, 2**31 - 1
    emulated = True

    @abc.abstractmethod
    def make(self, lanes: int) -> VectorEnv:
        """Creates a Gymnasium vector environment, in any autoreset mode.

        Its actions must be `Discrete`, and its episodes must end. Its observations are arrays, or
        `Dict` and `Tuple` spaces of arrays, which become pytrees. Unless it resets in the same
        step, its `reset` must honour `reset_mask`. If its `info` or its dict of observations has
        an `action_mask`, only those actions are played.

        Args:
            lanes: The number of environments that run in parallel (`num_envs`).

        Returns:
            A new `gymnasium.vector.VectorEnv`, which jaxzero closes after use.
        """

    def __init__(self) -> None:
        spaces = import_extra("gymnasium", "gym").spaces
        with contextlib.closing(self.make(1)) as games:
            _require_sound_resets(self.name, games)
            actions, observations = games.single_action_space, games.single_observation_space
        if not isinstance(actions, spaces.Discrete):
            raise UserError(f"{self.name} has actions {actions}; choose a game with Discrete ones")

        def zeros(space: Space) -> np.ndarray:
            if space.shape is None:
                raise UserError(
                    f"{self.name} has observations {space}, which have no fixed shape; "
                    "use arrays, or Dict and Tuple spaces of arrays"
                )
            return np.zeros((1, *space.shape), space.dtype)

        self.num_actions, self.first_action = int(actions.n), int(actions.start)
        self._blank = take_rows(self.frames(_map_space(zeros, observations)), 0)

    def frames(self, observations: Observation) -> Observation:
        """Converts a batch of Gymnasium's observations into those that the agent sees.

        Override it to preprocess observations. It must return a copy, since an environment may
        write to the same array again.

        Args:
            observations: A NumPy array `[B, ...]`, or a dict or tuple of them.

        Returns:
            A copy with JAX's dtypes, so that float64 becomes float32 by default.
        """
        return jax.tree.map(lambda x: np.array(x, canonicalize_dtype(x.dtype)), observations)

    def screen(self, games: VectorEnv) -> np.ndarray | None:
        """Returns the RGB screen of the first environment in `games`, or `None` if it has none."""
        try:
            screens = games.render() if games.render_mode == "rgb_array" else None
        except import_extra("gymnasium", "gym").error.DependencyNotInstalled as error:
            raise missing_extra("gym", error) from None
        return None if screens is None else np.asarray(screens[0])

    @contextlib.contextmanager
    def running(self, lanes: int, seed: int) -> Iterator[Running]:
        """Starts `lanes` episodes, and closes their environments when the `with` block ends."""
        with contextlib.closing(self.make(lanes)) as games:
            yield Running(self, games, seed)

    def random_timesteps(self, lanes: int, moves: int, seed: int) -> Iterator[TimeStep]:
        """Yields the timestep after each of `moves` random legal actions in `lanes` games."""
        rng = np.random.default_rng(seed)
        with self.running(lanes, seed) as running:
            for _ in range(moves):
                legal = running.games.state.legal
                yield running.step(np.argmax((1 + rng.random(legal.shape)) * legal, axis=1))[1]

    def init(self, key: Array) -> State:
        """Returns a placeholder with the right shapes. Real episodes start in `running`."""
        blank, legal = jax.tree.map(jnp.asarray, self._blank), jnp.ones(self.num_actions, bool)
        return State(blank, jnp.int32(0), legal, jnp.zeros(1), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        """Raises `UserError`, because only the host can step an emulator."""
        raise UserError(
            f"{self.name} is an emulator, which jitted code cannot step; use train or eval"
        )

    def observe(self, state: State) -> Observation:
        """Returns the latest observation, which is all that the state holds."""
        return state.board


class Running:
    """An emulator's episodes in progress. Their arrays are NumPy's, and are never overwritten."""

    def __init__(self, emulator: Emulator, vector: VectorEnv, seed: int) -> None:
        self._emulator, self._vector = emulator, vector
        self._space = vector.single_observation_space
        observations, info = vector.reset(seed=seed)
        moves = np.zeros(vector.num_envs, np.int32)
        self.games = _host_games(self._frames(observations), self._legal(info, observations), moves)

    def step(self, actions: np.ndarray) -> tuple[Games, TimeStep]:
        """Takes `actions` `[B]` and resets the episodes that end, as `BatchedEnv.step` does."""
        moves = self.games.moves + 1
        observations, rewards, terminated, truncated, info = self._vector.step(
            np.asarray(actions) + self._emulator.first_action
        )
        reached, following = self._frames(observations), self._frames(observations)
        terminated, finished = np.array(terminated, bool), np.logical_or(terminated, truncated)
        rewards = np.array(rewards, np.float32)[:, None]
        legal_reached = legal_following = self._legal(info, observations)
        if "final_obs" in info and finished.any():  # The next episodes have already started.
            finals = _map_space(_stack, self._space, *info["final_obs"][finished])
            leaves = jax.tree.leaves(reached), jax.tree.leaves(self._frames(finals))
            for array, final_rows in zip(*leaves, strict=True):
                array[finished] = final_rows
            legal_at_ends = self._legal(info.get("final_info", {}), finals, finished)
            legal_reached = np.where(finished[:, None], legal_at_ends, legal_following)
        elif finished.any():
            fresh, info = self._vector.reset(options={"reset_mask": finished.copy()})
            following = self._frames(fresh)
            legal_following = np.where(finished[:, None], self._legal(info, fresh), legal_reached)
            self._require_unchanged(take_rows(reached, ~finished), take_rows(following, ~finished))
        self.games = _host_games(following, legal_following, np.where(finished, 0, moves))
        outcome: PyTree = {
            "legal": legal_reached,
            "rewards": rewards,
            "terminated": terminated,
            "truncated": finished & ~terminated,
        }
        return self.games, timestep(
            Games(self.games.state._replace(board=reached, **outcome), moves)
        )

    def screen(self) -> np.ndarray | None:
        """Returns the RGB screen of the first environment, or `None` if it has none."""
        return self._emulator.screen(self._vector)

    def _frames(self, observations: Observation) -> Observation:
        plain = _map_space(lambda _, array: array, self._space, observations)
        return self._emulator.frames(plain)

    def _legal(
        self,
        info: Mapping[str, PyTree],
        observations: Observation,
        observed_lanes: np.ndarray | slice = slice(None),
    ) -> np.ndarray:
        """Returns each `action_mask`, bool `[lanes, num_actions]`, or all actions if there is none.

        `observations` holds a row for each of the `observed_lanes`.
        """
        lanes = np.arange(self._vector.num_envs)
        legal = np.ones((len(lanes), self._emulator.num_actions), bool)
        if "action_mask" in info:
            has_mask = np.flatnonzero(info.get("_action_mask", np.ones(len(lanes))))
            masks = {lane: info["action_mask"][lane] for lane in has_mask}
        elif isinstance(observations, Mapping) and "action_mask" in observations:
            masks = dict(zip(lanes[observed_lanes], observations["action_mask"], strict=True))
        else:
            return legal
        for lane, mask in masks.items():
            if np.shape(mask) != legal[lane].shape:
                raise UserError(
                    f"{self._emulator.name} gives an action_mask of shape {np.shape(mask)}; "
                    f"give a 0 or a 1 for each of its {legal.shape[1]} actions"
                )
            legal[lane] = mask
        return legal

    def _require_unchanged(self, before_reset: Observation, after_reset: Observation) -> None:
        pairs = zip(jax.tree.leaves(before_reset), jax.tree.leaves(after_reset), strict=True)
        if not all(np.array_equal(before, after, equal_nan=True) for before, after in pairs):
            raise UserError(
                f"{self._emulator.name} ignores reset_mask, and restarts games that have not "
                "ended; make it a SyncVectorEnv, or give make_vec vectorization_mode='sync'"
            )


def timestep(games: Games) -> TimeStep:
    """Returns the timestep of an emulator's games, as `BatchedEnv.observe` would, on the host."""
    state: PyTree = games.state
    return TimeStep(
        observation=state.board,
        legal=state.legal,
        player=state.player,
        rewards=state.rewards,
        terminated=state.terminated,
        truncated=state.truncated,
        moves=games.moves,
        state=state,
    )


def _host_games(observations: Observation, legal: np.ndarray, moves: np.ndarray) -> Games:
    """Returns unfinished games that hold NumPy arrays where their types declare JAX's."""
    count = len(moves)
    arrays: PyTree = {
        "player": np.zeros(count, np.int32),
        "legal": legal,
        "rewards": np.zeros((count, 1), np.float32),
        "terminated": np.zeros(count, bool),
        "truncated": np.zeros(count, bool),
    }
    return Games._make([State(board=observations, **arrays), moves])


def _map_space(function: Callable[..., np.ndarray], space: Space, *values: Observation) -> PyTree:
    """Calls `function(array_space, *arrays)` for each array of a Gymnasium space.

    The results are nested in plain dicts and tuples, whichever containers `values` use.
    """
    if isinstance(space, Mapping):
        return {key: _map_space(function, space[key], *(x[key] for x in values)) for key in space}
    if isinstance(space, Sequence):
        return tuple(
            _map_space(function, part, *(x[index] for x in values))
            for index, part in enumerate(space)
        )
    return function(space, *values)


def _stack(space: Space, *arrays: np.ndarray) -> np.ndarray:
    return np.stack(arrays)


def _require_sound_resets(name: str, games: VectorEnv) -> None:
    """Refuses workers without shared memory, which would reset again after our own `reset`."""
    vector = import_extra("gymnasium", "gym").vector
    inner = getattr(games, "unwrapped", games)
    if (
        isinstance(inner, vector.AsyncVectorEnv)
        and not inner.shared_memory
        and inner.autoreset_mode == vector.AutoresetMode.NEXT_STEP
    ):
        raise UserError(
            f"{name} would ignore the first action of each later episode; give its AsyncVectorEnv "
            "shared_memory=True, or autoreset_mode='SameStep'"
        )
