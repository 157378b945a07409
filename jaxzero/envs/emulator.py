"""Games that run on the host, through Gymnasium, and yield the same timesteps as a `BatchedEnv`."""

import abc
import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.dtypes import canonicalize_dtype

from jaxzero.envs.base import Env, State
from jaxzero.envs.batched import Games, TimeStep
from jaxzero.errors import UserError, import_extra, missing_extra


def emulator_seed(key: Array) -> int:
    return int(jax.random.bits(key)) % 2**30


class Emulator(Env):
    """A one-player game that only the host can step. Subclasses define `make`.

    To jitted code, its state is just its last observation.
    """

    num_players, max_moves = 1, 2**31 - 1
    emulated = True

    @abc.abstractmethod
    def make(self, lanes: int) -> Any:
        """A `gymnasium.vector.VectorEnv` of `lanes` games, in any autoreset mode.

        Its actions are `Discrete`, its observations arrays, and its episodes must end.
        Unless it resets in the same step, its `reset` must honour `reset_mask`.
        If its `info` has an `action_mask`, only those actions are played.
        """

    def __init__(self) -> None:
        spaces = import_extra("gymnasium", "gym").spaces
        with contextlib.closing(self.make(1)) as games:
            _require_sound_resets(self.name, games)
            actions, seen = games.single_action_space, games.single_observation_space
        if not isinstance(actions, spaces.Discrete):
            raise UserError(f"{self.name} has actions {actions}; choose a game with Discrete ones")
        if seen.shape is None:
            raise UserError(f"{self.name} has observations {seen}; flatten them into one array")
        self.num_actions, self.first_action = int(actions.n), int(actions.start)
        self._blank = self.frames(np.zeros((1, *seen.shape), seen.dtype))[0]

    def frames(self, observations: np.ndarray) -> np.ndarray:
        """A copy of a batch of `observations`, since a game may draw on the same array again."""
        return np.array(observations, canonicalize_dtype(observations.dtype))

    def screen(self, games: Any) -> np.ndarray | None:
        """The screen of the first of `games`, as `make` gave them, if it has one."""
        try:
            return games.render()[0] if games.render_mode == "rgb_array" else None
        except import_extra("gymnasium", "gym").error.DependencyNotInstalled as error:
            raise missing_extra("gym", error) from None

    @contextlib.contextmanager
    def running(self, lanes: int, seed: int) -> Iterator["Running"]:
        with contextlib.closing(self.make(lanes)) as games:
            yield Running(self, games, seed)

    def random_timesteps(self, lanes: int, moves: int, seed: int) -> Iterator[TimeStep]:
        """What each of `moves` random legal moves leads to, in `lanes` games at once."""
        luck = np.random.default_rng(seed)
        with self.running(lanes, seed) as running:
            for _ in range(moves):
                legal = running.games.state.legal
                yield running.step(np.argmax((1 + luck.random(legal.shape)) * legal, axis=1))[1]

    def init(self, key: Array) -> State:
        legal = jnp.ones(self.num_actions, bool)
        return State(jnp.asarray(self._blank), jnp.int32(0), legal, jnp.zeros(1), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        raise UserError(
            f"{self.name} is an emulator, which jitted code cannot step; use train or eval"
        )

    def observe(self, state: State) -> Array:
        return state.board


class Running:
    """An emulator's games in progress. Their arrays are NumPy's, and are never written to again."""

    def __init__(self, emulator: Emulator, vector: Any, seed: int) -> None:
        self._emulator, self._vector = emulator, vector
        observations, info = vector.reset(seed=seed)
        moves = np.zeros(vector.num_envs, np.int32)
        self.games = _going(emulator.frames(observations), self._legal(info), moves)

    def step(self, actions: np.ndarray) -> tuple[Games, TimeStep]:
        """As `BatchedEnv.step`."""
        emulator, moves = self._emulator, self.games.moves + 1
        observations, rewards, terminated, truncated, info = self._vector.step(
            np.asarray(actions) + emulator.first_action
        )
        reached, following = emulator.frames(observations), emulator.frames(observations)
        terminated, finished = np.array(terminated, bool), np.logical_or(terminated, truncated)
        rewards = np.array(rewards, np.float32)[:, None]
        legal_reached = legal_following = self._legal(info)
        if "final_obs" in info and finished.any():  # It has started the next games already.
            reached[finished] = emulator.frames(np.stack(info["final_obs"][finished]))
            at_ends = self._legal(info.get("final_info", {}))
            legal_reached = np.where(finished[:, None], at_ends, legal_following)
        elif finished.any():
            fresh, info = self._vector.reset(options={"reset_mask": finished.copy()})
            following = emulator.frames(fresh)
            legal_following = np.where(finished[:, None], self._legal(info), legal_reached)
            if not np.array_equal(following[~finished], reached[~finished], equal_nan=True):
                raise UserError(
                    f"{emulator.name} ignores reset_mask, and restarts games that have not ended; "
                    "make it a SyncVectorEnv, or give make_vec vectorization_mode='sync'"
                )
        self.games = _going(following, legal_following, np.where(finished, 0, moves))
        ends: Any = {
            "terminated": terminated,
            "truncated": finished & ~terminated,
            "rewards": rewards,
            "legal": legal_reached,
        }
        state = self.games.state._replace(board=reached, **ends)
        return self.games, timestep(Games(state, moves))

    def screen(self) -> np.ndarray | None:
        return self._emulator.screen(self._vector)

    def _legal(self, info: Mapping[str, Any]) -> np.ndarray:
        """bool `[lanes, num_actions]`: each game's `action_mask`, or all moves if it gave none."""
        legal = np.ones((self._vector.num_envs, self._emulator.num_actions), bool)
        if "action_mask" in info:
            for lane in np.flatnonzero(info.get("_action_mask", np.ones(len(legal)))):
                if (mask := np.asarray(info["action_mask"][lane])).shape != legal[lane].shape:
                    raise UserError(
                        f"{self._emulator.name} gives an action_mask of shape {mask.shape}; "
                        f"give a 0 or a 1 for each of its {legal.shape[1]} actions"
                    )
                legal[lane] = mask
        return legal


def _going(frames: Any, legal: Any, moves: Any) -> Games:
    count = len(moves)
    no = np.zeros(count, bool)
    fields: Any = np.zeros(count, np.int32), legal, np.zeros((count, 1), np.float32), no, no
    return Games(State(frames, *fields), moves)


def _require_sound_resets(name: str, games: Any) -> None:
    """Without shared memory, Gymnasium's workers reset again after a `reset` that we ask for."""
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


def timestep(games: Games) -> TimeStep:
    """`BatchedEnv.observe` for an emulator's games, without leaving the host."""
    state: Any = games.state
    ends = state.terminated, state.truncated
    return TimeStep(
        state.board, state.legal, state.player, state.rewards, *ends, games.moves, state
    )
