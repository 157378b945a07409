"""The built-in emulators: `gym:ID`, `atari:GAME` and `mario:WORLD-STAGE`."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

import numpy as np
from PIL import Image

from jaxzero.envs.emulator import Emulator
from jaxzero.errors import UserError, describe_error, import_extra, unknown

if TYPE_CHECKING:
    from gymnasium import Env as GymEnv
    from gymnasium.vector import SyncVectorEnv, VectorEnv

MOVE_LIMIT = 10_000
"""The time limit, in steps, for a Gymnasium environment that has none of its own."""
MARIO_SCREEN, MARIO_FRAME_SKIP = 84, 4
MARIO_PYTHON = (3, 13)


class NamedEmulator(Emulator):
    """A family of emulators, whose names are `PREFIX:GAME`."""

    prefix: str
    example: str
    """One game of the family, for `jaxzero list`."""
    description: str
    """The other games of the family, for `jaxzero list`."""

    def __init__(self, game: str) -> None:
        self.game = game
        super().__init__()

    @property
    def name(self) -> str:
        return f"{self.prefix}:{self.game}"


class Gym(NamedEmulator):
    """A registered Gymnasium environment. Observations that are not a `Box` are flattened."""

    prefix, example = "gym", "CartPole-v1"
    description = "any Gymnasium environment with discrete actions"

    def make(self, lanes: int) -> VectorEnv:
        gymnasium = import_extra("gymnasium", "gym")
        from jaxzero.envs.adapters.gym_wrappers import MaskInInfo

        if self.game.startswith("ALE/"):
            raise UserError("Atari games have their own prefix; use a name such as atari:pong")
        if ":" in self.game:  # Gymnasium would import it, and a stored run must not name code.
            raise UserError(f"{self.name} names a module; subclass jaxzero.Emulator for its game")

        def make_one() -> GymEnv:
            game = gymnasium.make(self.game, max_episode_steps=limit)
            space = game.observation_space
            if isinstance(space, gymnasium.spaces.Box):
                return game
            # `in` on the space itself would test for a valid observation, and not for a key.
            if isinstance(space, Mapping) and "action_mask" in list(space):
                game = MaskInInfo(game)
            flat = gymnasium.wrappers.FlattenObservation(game)
            return gymnasium.wrappers.DtypeObservation(flat, np.float32)

        try:
            limit = gymnasium.spec(self.game).max_episode_steps or MOVE_LIMIT
            return gymnasium.vector.SyncVectorEnv([make_one] * lanes)
        except (gymnasium.error.Error, ImportError) as error:
            raise UserError(f"Gymnasium cannot make {self.game}: {describe_error(error)}") from None

    def screen(self, games: VectorEnv) -> np.ndarray | None:
        # Not set sooner: with any mode, Lunar Lander adds particles that only rendering clears.
        if "rgb_array" in games.metadata.get("render_modes", ()):
            games.render_mode = "rgb_array"
            for game in cast("SyncVectorEnv", games).envs:
                game.unwrapped.render_mode = "rgb_array"
        return super().screen(games)


class Atari(NamedEmulator):
    """An Atari 2600 game from ale-py, with the usual preprocessing.

    Each action is repeated for four frames, and the observation is the maximum of the last two, as
    a grey 84x84 image. An episode starts with up to 30 no-op frames, and is a whole game of at
    most 108,000 frames. Rewards are the game's unclipped score.
    """

    prefix, example, description = "atari", "pong", "any Atari 2600 game in ale-py"

    def __init__(self, game: str) -> None:
        import_extra("ale_py", "atari")  # If Gymnasium is missing too, this extra installs both.
        super().__init__(game)

    def make(self, lanes: int) -> VectorEnv:
        ale = import_extra("ale_py", "atari")
        if self.game not in (games := ale.roms.get_all_rom_ids()):
            raise unknown("env", self.name, (f"atari:{game}" for game in games))
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
        if not ale.ALEInterface.isSupportedROM(ale.roms.get_rom_path(self.game)):
            raise UserError(f"ALE cannot play {self.name} with one player; choose another game")
        return ale.AtariVectorEnv(self.game, lanes, stack_num=1, reward_clipping=False)

    def frames(self, observations: np.ndarray) -> np.ndarray:
        return super().frames(observations[:, 0])  # Drops ALE's axis for stacked frames.


class Mario(NamedEmulator):
    """A level of Super Mario Bros., whose two actions are to run right, and to run right and jump.

    Each action is repeated for four frames, and the observation is a grey 84x84 image.
    """

    prefix, example, description = "mario", "1-1", "a level of Super Mario Bros., 1-1 to 8-4"
    action_names = ("right", "jump")

    def __init__(self, game: str) -> None:
        if not re.fullmatch("[1-8]-[1-4]", game):
            raise UserError(f"there is no level {game!r}; choose from mario:1-1 to mario:8-4")
        if sys.version_info < MARIO_PYTHON:
            raise UserError(
                "Mario needs Python 3.13 or later; in jaxzero's source folder, "
                "run: python3.13 -m venv .venv313 && .venv313/bin/pip install '.[mario]'"
            )
        import_extra("gym_super_mario_bros", "mario")
        super().__init__(game)

    def make(self, lanes: int) -> VectorEnv:
        gymnasium = import_extra("gymnasium", "mario")
        joypad = import_extra("nes_py.wrappers", "mario").JoypadSpace
        from jaxzero.envs.adapters.gym_wrappers import FrameSkip

        def make_one() -> GymEnv:
            game = gymnasium.make(f"SuperMarioBros-{self.game}-v0", render_mode="rgb_array")
            game = FrameSkip(joypad(game, [["right"], ["right", "A"]]), MARIO_FRAME_SKIP)
            space = gymnasium.spaces.Box(0, 255, (MARIO_SCREEN, MARIO_SCREEN), np.uint8)
            return gymnasium.wrappers.TransformObservation(game, _shrink_to_grey, space)

        return gymnasium.vector.SyncVectorEnv([make_one] * lanes)


def _shrink_to_grey(screen: np.ndarray) -> np.ndarray:
    grey = Image.fromarray(screen).convert("L")
    return np.asarray(grey.resize((MARIO_SCREEN, MARIO_SCREEN), Image.Resampling.BOX))


KINDS = {kind.prefix: kind for kind in (Gym, Atari, Mario)}
"""The families of emulators, by the prefix of their names."""
