"""Adapts the games of the gymnax library that have discrete actions: `gymnax:ID`."""

from collections.abc import Mapping

from jax import Array

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero.envs.adapters.one_player import UNLISTED, LibraryGame, Outcome, Traits, import_library
from jaxzero.errors import UserError, unknown

GAMES = {
    "CartPole-v1": Traits(500),
    "Acrobot-v1": Traits(500),
    "MountainCar-v0": Traits(200),
    "Asterix-MinAtar": Traits(100),
    "Breakout-MinAtar": Traits(100),
    "Freeway-MinAtar": Traits(100),
    "Seaquest-MinAtar": Traits(100),
    "SpaceInvaders-MinAtar": Traits(200),
    "Catch-bsuite": Traits(),
    "FourRooms-misc": Traits(),
    "Snake-misc": Traits(100),
}
DOWNLOADING = ("MNISTBandit-bsuite",)


class GymnaxEnv(LibraryGame):
    """A registered gymnax environment, with its default parameters."""

    prefix, example = "gymnax", "CartPole-v1"
    description = "any gymnax environment with discrete actions"

    def __init__(self, game: str) -> None:
        gymnax = import_library("gymnax", "1.1", ", which needs jax < 0.12 and gymnasium < 1.4")
        name = f"{self.prefix}:{game}"
        if game not in gymnax.registered_envs:
            raise unknown("env", name, (f"{self.prefix}:{each}" for each in gymnax.registered_envs))
        if game in DOWNLOADING:
            raise UserError(f"{name} downloads its data, which a name may not do; choose another")
        self._game, self._params = gymnax.make(game)
        actions = self._game.action_space(self._params)
        if not isinstance(actions, gymnax.environments.spaces.Discrete):
            kind = type(actions).__name__
            raise UserError(f"{name} has {kind} actions; choose a game with Discrete ones")
        self.num_actions, self.max_moves = int(actions.n), int(self._params.max_steps_in_episode)
        super().__init__(game, GAMES.get(game, UNLISTED))

    def _reset(self, key: Array) -> Outcome:
        observation, state = self._game.reset_env(key, self._params)
        return Outcome(state, observation, _action_mask(observation))

    def _step(self, state: PyTree, action: Array, key: Array) -> Outcome:
        observation, state, reward, ended, _ = self._game.step_env(key, state, action, self._params)
        truncated = self._game.is_truncated(state, self._params)
        return Outcome(state, observation, _action_mask(observation), reward, ended, truncated)


def _action_mask(observation: Observation) -> Array | None:
    return observation.get("action_mask") if isinstance(observation, Mapping) else None
