"""What a run's folder says about it, and the algorithm that made it."""

import dataclasses
from pathlib import Path
from typing import Self

from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import first_difference, settings
from jaxzero.config.errors import UserError
from jaxzero.envs.base import Env
from jaxzero.envs.registry import make_env
from jaxzero.training.folder import RunFolder
from jaxzero.training.recipes import Recipe, pointing_into

ABOUT_THE_RUN = settings(RunConfig).keys() - {"env"}
"""The settings that are not built into an algorithm."""


@dataclasses.dataclass(frozen=True)
class StoredRun:
    folder: RunFolder
    recipe: Recipe
    own_parts: tuple[str, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        folder = RunFolder(path)
        table = folder.read_config()
        with pointing_into(folder.config_file):
            return cls(folder, Recipe.from_table(table), tuple(table["run"].get("own_parts", ())))

    @property
    def config(self) -> RunConfig:
        return self.recipe.config()

    def algorithm(self, given: Algorithm | None, env: str | Env | None) -> Algorithm:
        """The run's algorithm: the one `given` if it fits, or else one built from the config.

        Args:
            env: the run's game, needed if that is the user's own.
        """
        if given is None:
            self.require_parts(tuple(part for part in self.own_parts if part == "env"))
            game = make_env(env) if isinstance(env, str) else env
            if game is not None and game.name != self.config.env:
                raise UserError(
                    f"{self.folder.path} plays {self.config.env}, not {game.name}; name its game"
                )
            given = self.recipe.build(game)
        self.require_parts(given.own_parts)
        if difference := first_difference(self.config, given.config, ABOUT_THE_RUN):
            raise UserError(f"this algorithm differs from {self.folder.config_file}: {difference}")
        return given

    def require_parts(self, own_parts: tuple[str, ...]) -> None:
        if own_parts != self.own_parts:
            parts = " and ".join(self.own_parts)
            made_with = f"your own {parts}" if parts else "built-in parts only"
            raise UserError(
                f"{self.folder.path} was made with {made_with}; build that algorithm again in "
                f"Python and pass it: jaxzero.load({str(self.folder.path)!r}, algorithm), and "
                "likewise to resume"
            )
