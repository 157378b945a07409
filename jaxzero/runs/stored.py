"""What a run's folder, or an exported file, says about the algorithm that made it."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import checked, first_difference, settings
from jaxzero.envs.arguments import as_call, written_arguments
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.games.registry import given_env
from jaxzero.runs.recipes import Recipe, locating_errors_in
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.weights import Weights

ABOUT_THE_RUN = settings(RunConfig).keys() - {"env"}
"""The settings that are not built into an algorithm."""
HARDWARE = {"devices", "cpu_devices"}
"""The settings that may change without making it another run."""


@dataclasses.dataclass(frozen=True)
class StoredRun:
    weights: Weights
    recipe: Recipe
    own_parts: tuple[str, ...]
    env_arguments: Mapping[str, str]
    """Those that the user's own game was made with. Format 1 has none."""

    @classmethod
    def read(cls, weights: Weights) -> Self:
        table = weights.read_config()
        with locating_errors_in(None if weights.exported else RunFolder(weights.path).config_file):
            about = table["run"]
            own_parts = checked("run.own_parts", about.get("own_parts", ()), tuple[str, ...])
            arguments = checked("run.env_arguments", about.get("env_arguments", {}), dict)
            return cls(weights, Recipe.from_table(table), own_parts, arguments)

    @classmethod
    def of(cls, folder: RunFolder) -> Self:
        folder.read_config()  # An exported file would pass below.
        return cls.read(Weights(folder.path))

    @property
    def path(self) -> Path:
        return self.weights.path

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
            game = given_env(env)
            if game is not None:
                self.require_game(game)
            given = self.recipe.build(game)
        self.require_parts(given.own_parts)
        self.require_game(given.env)
        if difference := first_difference(self.config, given.config, ABOUT_THE_RUN):
            raise UserError(f"this algorithm differs from that of {self.path}: {difference}")
        return given

    def plays_like(self, algorithm: Algorithm) -> bool:
        """Whether `algorithm`'s agents suit these weights. Users' own parts cannot be compared."""
        ignored = settings(type(self.config)).keys() - algorithm.agent_settings
        built_in = self.own_parts == algorithm.own_parts and set(self.own_parts) <= {"env"}
        return built_in and not first_difference(self.config, algorithm.config, ignored)

    def require_game(self, env: Env) -> None:
        """Refuses another game, or the same one made with other arguments."""
        if env.name != self.config.env:
            raise UserError(f"{self.path} plays {self.config.env}, not {env.name}; name its game")
        given = written_arguments(env)
        if changed := [k for k, text in self.env_arguments.items() if given.get(k, text) != text]:
            then, now = (
                as_call(type(env).__name__, {name: each[name] for name in changed})
                for each in (self.env_arguments, given)
            )
            raise UserError(f"{self.path} plays {then}, not {now}; give the game those arguments")

    def require_parts(self, own_parts: tuple[str, ...]) -> None:
        if own_parts != self.own_parts:
            parts = " and ".join(self.own_parts)
            made_with = f"your own {parts}" if parts else "built-in parts only"
            raise UserError(
                f"{self.path} was made with {made_with}; build that algorithm again in "
                f"Python and pass it: jaxzero.load({str(self.path)!r}, algorithm), and "
                "likewise to resume"
            )
