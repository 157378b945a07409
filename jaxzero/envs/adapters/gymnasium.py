"""The built-in emulators: `gym:ID`, `atari:GAME` and `mario:WORLD-STAGE`."""

import re
import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from PIL import Image

from jaxzero.envs.emulator import Emulator
from jaxzero.errors import UserError, described, import_extra, unknown

MOVE_LIMIT = 10_000
"""For a Gymnasium game that has none of its own."""
SCREEN, HELD_FRAMES = 84, 4
MARIO_PYTHON = (3, 13)


class Named(Emulator):
    prefix: str
    example: str
    description: str

    def __init__(self, game: str) -> None:
        self.game = game
        super().__init__()

    @property
    def name(self) -> str:
        return f"{self.prefix}:{self.game}"


class Gym(Named):
    prefix, example, description = "gym", "CartPole-v1", "any of Gymnasium's with discrete actions"

    def make(self, lanes: int) -> Any:
        gymnasium = import_extra("gymnasium", "gym")
        if self.game.startswith("ALE/"):
            raise UserError("Atari's games have names of their own, such as atari:pong; use one")
        if ":" in self.game:  # Gymnasium would import it, and a stored run must not name code.
            raise UserError(f"{self.name} names a module; subclass jaxzero.Emulator for its game")

        def one() -> Any:
            game = gymnasium.make(self.game, max_episode_steps=limit)
            if "rgb_array" in game.metadata.get("render_modes", ()):
                game.unwrapped.render_mode = "rgb_array"  # It draws only when it is asked to.
            if isinstance(game.observation_space, gymnasium.spaces.Box):
                return game
            if "action_mask" in _keys_of(game.observation_space):
                game = _with_mask_in_info(gymnasium, game)
            flat = gymnasium.wrappers.FlattenObservation(game)
            return gymnasium.wrappers.DtypeObservation(flat, np.float32)

        try:
            limit = gymnasium.spec(self.game).max_episode_steps or MOVE_LIMIT
            return gymnasium.vector.SyncVectorEnv([one] * lanes)
        except (gymnasium.error.Error, ImportError) as error:
            raise UserError(f"Gymnasium cannot make {self.game}: {described(error)}") from None


def _keys_of(space: Any) -> Collection[str]:
    return space.keys() if isinstance(space, Mapping) else ()


def _with_mask_in_info(gymnasium: Any, game: Any) -> Any:
    """`game`, whose observations are dicts, with their `action_mask` in its `info` too."""

    class Masked(gymnasium.Wrapper):  # type: ignore[name-defined]
        def reset(self, **options: Any) -> tuple[Any, ...]:
            seen, info = self.env.reset(**options)
            return seen, info | {"action_mask": seen["action_mask"]}

        def step(self, action: int) -> tuple[Any, ...]:
            seen, *results, info = self.env.step(action)
            return seen, *results, info | {"action_mask": seen["action_mask"]}

    return Masked(game)


class Atari(Named):
    """Grey 84x84 frames, each the maximum of the last two of four, after up to 30 idle ones.

    Rewards are the game's score, and an episode is a whole game of at most 108,000 frames.
    """

    prefix, example, description = "atari", "pong", "any Atari 2600 game of ale-py's"

    def __init__(self, game: str) -> None:
        import_extra("ale_py", "atari")  # First, since that extra brings Gymnasium too.
        super().__init__(game)

    def make(self, lanes: int) -> Any:
        ale = import_extra("ale_py", "atari")
        if self.game not in (games := ale.roms.get_all_rom_ids()):
            raise unknown("env", self.name, (f"atari:{game}" for game in games))
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
        if not ale.ALEInterface.isSupportedROM(ale.roms.get_rom_path(self.game)):
            raise UserError(f"ALE cannot play {self.name} with one player; choose another game")
        return ale.AtariVectorEnv(self.game, lanes, stack_num=1, reward_clipping=False)

    def frames(self, observations: np.ndarray) -> np.ndarray:
        return super().frames(observations[:, 0])


class Mario(Named):
    """Right, or right and jump, held for four frames; then a grey 84x84 screen."""

    prefix, example, description = "mario", "1-1", "a level of Super Mario Bros., 1-1 to 8-4"
    action_names = ("right", "jump")

    def __init__(self, game: str) -> None:
        if not re.fullmatch("[1-8]-[1-4]", game):
            raise UserError(f"there is no level {game!r}; choose from mario:1-1 to mario:8-4")
        if sys.version_info < MARIO_PYTHON:
            raise UserError(
                "Mario needs Python 3.13 or later; with jaxzero's folder or wheel for the dot, "
                "run: python3.13 -m venv .venv313 && .venv313/bin/pip install '.[mario]'"
            )
        import_extra("gym_super_mario_bros", "mario")
        super().__init__(game)

    def make(self, lanes: int) -> Any:
        gymnasium = import_extra("gymnasium", "mario")
        joypad = import_extra("nes_py.wrappers", "mario").JoypadSpace

        class Held(gymnasium.Wrapper):  # type: ignore[name-defined]
            def step(self, action: int) -> tuple[Any, ...]:
                gained = 0.0
                for _ in range(HELD_FRAMES):
                    screen, reward, terminated, truncated, _ = self.env.step(action)
                    gained += reward
                    if terminated or truncated:
                        break
                return screen, gained, terminated, truncated, {}  # Stacking `info` is slow.

        def one() -> Any:
            game = gymnasium.make(f"SuperMarioBros-{self.game}-v0", render_mode="rgb_array")
            space = gymnasium.spaces.Box(0, 255, (SCREEN, SCREEN), np.uint8)
            held = Held(joypad(game, [["right"], ["right", "A"]]))
            return gymnasium.wrappers.TransformObservation(held, _small_and_grey, space)

        return gymnasium.vector.SyncVectorEnv([one] * lanes)


def _small_and_grey(screen: np.ndarray) -> np.ndarray:
    grey = Image.fromarray(screen).convert("L")
    return np.asarray(grey.resize((SCREEN, SCREEN), Image.Resampling.BOX))


KINDS = {kind.prefix: kind for kind in (Gym, Atari, Mario)}
