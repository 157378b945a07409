"""Reads the settings of a stored run or an exported file, and builds its algorithm again."""

import contextlib
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import first_difference, settings
from jaxzero.envs.arguments import as_call, written_arguments
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.games.registry import given_env
from jaxzero.runs.errors import WrongAlgorithmError
from jaxzero.runs.origins import Origin
from jaxzero.runs.recipes import Recipe, locating_errors_in
from jaxzero.runs.stored_configs import class_defaults
from jaxzero.runs.user_algorithms import RUN_SETTINGS, GivenAlgorithm, UserAlgorithm
from jaxzero.storage.folder import BUILT_BY, RunFolder
from jaxzero.storage.weights import Weights

HARDWARE = {"devices", "cpu_devices"}
"""The settings that may change without making it another run."""


@dataclasses.dataclass(frozen=True)
class StoredRun:
    """A run, a snapshot or an exported file whose settings have been read, and nothing imported."""

    weights: Weights
    recipe: Recipe
    origin: Origin

    @classmethod
    def read(cls, weights: Weights) -> Self:
        """Reads the settings that belong to `weights`."""
        table = weights.read_config()
        with locating_errors_in(None if weights.exported else RunFolder(weights.path).config_file):
            return cls(weights, Recipe.of_stored_run(table, weights.path), Origin.of(table))

    @classmethod
    def of(cls, folder: RunFolder) -> Self:
        """Reads the settings of the run in `folder`."""
        folder.read_config()  # This refuses an exported file, which `read` would accept.
        return cls.read(Weights(folder.path))

    @property
    def path(self) -> Path:
        return self.weights.path

    @property
    def config(self) -> RunConfig:
        """The stored settings. `own_config_type` says which class a user's algorithm gets."""
        return self.recipe.config()

    @property
    def own_parts(self) -> tuple[str, ...]:
        return self.origin.own_parts

    def algorithm(self, given: GivenAlgorithm | None, env: str | Env | None) -> Algorithm:
        """Returns the run's algorithm, with its stored settings.

        Args:
            given: The user's algorithm, or the code that builds it. It is refused if it is not the
                run's. With `None`, a built-in algorithm is built from the settings.
            env: The run's game, which is needed if that is the user's own.
        """
        if given is None:
            return self.algorithm_among([], env)
        if isinstance(given, Algorithm):
            return self._checked(given, "this algorithm")
        return self._built_by(UserAlgorithm.named(given), env)

    def algorithm_among(
        self, candidates: Sequence[Algorithm | UserAlgorithm], env: str | Env | None
    ) -> Algorithm:
        """Returns the run's algorithm, and uses one of `candidates` only if the run needs it."""
        if not self.origin.needs_code:
            return self._checked(self.recipe.build(self._game(env)), "the built-in algorithm")

        def build(candidate: Algorithm | UserAlgorithm) -> Algorithm:
            if isinstance(candidate, Algorithm):
                return self._checked(candidate, "this algorithm")
            return self._built_by(candidate, env)

        # Two functions may build the same algorithm with different networks, so names decide first.
        likely = (
            [each for each in candidates if str(each) == self.origin.algorithm_source]
            or [each for each in candidates if self._has_source_like(each)]
            or candidates
        )
        if len(likely) == 1:
            return build(likely[0])
        fitting = []
        for candidate in likely:
            with contextlib.suppress(WrongAlgorithmError):
                fitting.append(build(candidate))
        if len(fitting) > 1:
            raise UserError(
                f"several of these algorithms have the settings of {self.path}, which was trained "
                f"with {self.origin.algorithm_source}; give that one under that name, or open the "
                "run first with jaxzero.load"
            )
        if not fitting:
            raise self.origin.missing_code(self.path, env_is_named=env is not None)
        return fitting[0]

    def plays_like(self, other: Algorithm, own: Algorithm | None = None) -> bool:
        """Returns whether the agents of another run's algorithm can play with these weights.

        Args:
            other: The other run's algorithm, whose agents may already be compiled.
            own: This run's algorithm, if it needs the user's code. Users' parts cannot be
                compared, so the same code must then have built both.
        """
        if (self.origin.algorithm, self.own_parts) != (other.name, other.own_parts):
            return False
        if self._changed_arguments(other.env):
            return False
        ignored = RUN_SETTINGS
        if self.origin.needs_code:
            code = getattr(own, BUILT_BY, None)
            if code is None or code != getattr(other, BUILT_BY, None):
                return False
        elif other.agent_settings is not None:
            ignored = settings(type(other.config)).keys() - other.agent_settings
        return not first_difference(self.config_like(other.config), other.config, ignored)

    def config_like(self, other: RunConfig) -> RunConfig:
        """Returns the stored settings in the class of `other`, if the algorithm is the user's."""
        if self.origin.is_built_in:
            return self.config
        return self.recipe.applied_to(class_defaults(other))

    def require_game(self, env: Env) -> None:
        """Refuses another game than the run's, or the same game made with other arguments."""
        if env.name != self.config.env:
            raise UserError(f"{self.path} plays {self.config.env}, not {env.name}; name its game")
        if changed := self._changed_arguments(env):
            then, now = (
                as_call(type(env).__name__, {name: each[name] for name in changed})
                for each in (self.origin.env_arguments, written_arguments(env))
            )
            raise UserError(f"{self.path} plays {then}, not {now}; give the game those arguments")

    def require_parts(self, own_parts: tuple[str, ...], label: str = "this algorithm") -> None:
        """Refuses an algorithm, called `label`, whose `own_parts` are not those of the run."""

        def in_words(parts: tuple[str, ...]) -> str:
            return f"your own {' and '.join(parts)}" if parts else "built-in parts only"

        if own_parts != self.own_parts:
            made_with, has = in_words(self.own_parts), in_words(own_parts)
            raise self._refusal(f"{self.path} was made with {made_with}, but {label} has {has}")

    def _changed_arguments(self, env: Env) -> list[str]:
        stored, given = self.origin.env_arguments, written_arguments(env)
        return [name for name, text in stored.items() if given.get(name, text) != text]

    def _game(self, env: str | Env | None) -> Env:
        if (game := given_env(env)) is None:
            return self.recipe.make_env()
        self.require_game(game)
        return game

    def _built_by(self, code: UserAlgorithm, env: str | Env | None) -> Algorithm:
        game = self._game(env)
        defaults = code.for_env(game).defaults
        assert defaults is not None
        config = self._settings_for(defaults, code.source)
        algorithm = self._checked(code.build(game, config), code.source)
        if self.origin.has_source and not self._has_source_like(code):
            logging.getLogger("jaxzero").warning(
                "warning: %s was trained with %s, and is now opened with %s",
                self.path,
                self.origin.algorithm_source,
                code.source,
            )
        return algorithm

    def _checked(self, algorithm: Algorithm, label: str) -> Algorithm:
        """Returns `algorithm` if it is the run's. `label` is its name in the error if it is not."""
        if algorithm.name != self.origin.algorithm:
            there, here = self.origin.algorithm, algorithm.name
            raise self._refusal(
                f"{label} differs from the algorithm of {self.path}: it is {there} there, and "
                f"{here} here"
            )
        self.require_parts(algorithm.own_parts, label)
        self.require_game(algorithm.env)
        stored = self._settings_for(algorithm.config, label)
        if difference := first_difference(stored, algorithm.config, {"env", *RUN_SETTINGS}):
            raise self._refusal(f"{label} differs from the algorithm of {self.path}: {difference}")
        return algorithm

    def _settings_for(self, config: RunConfig, label: str) -> RunConfig:
        """Returns the stored settings in the class of `config`, or refuses that algorithm."""
        try:
            stored = self.config_like(config)
        except UserError as error:
            fault = str(error).partition(";")[0]
            raise self._refusal(
                f"{label} cannot take the settings of {self.path}: {fault}"
            ) from None
        if type(stored) is not type(config):
            difference = first_difference(stored, config)
            raise self._refusal(f"{label} differs from the algorithm of {self.path}: {difference}")
        return stored

    def _has_source_like(self, code: object) -> bool:
        """Returns whether `code` has the stored source's file name and NAME, in any folder."""
        return _short_name(str(code)) == _short_name(self.origin.algorithm_source)

    def _refusal(self, cause: str) -> WrongAlgorithmError:
        if not self.origin.needs_code:
            return WrongAlgorithmError(f"{cause}; give no algorithm, since this run needs none")
        hint = f", which was {self.origin.algorithm_source}" if self.origin.has_source else ""
        return WrongAlgorithmError(f"{cause}; give the algorithm that trained it{hint}")


def _short_name(source: str) -> str:
    """Returns `mine:make` for both `folder/mine.py:make` and `package.mine:make`."""
    place, _, name = source.rpartition(":")
    return f"{Path(place).name.removesuffix('.py').rpartition('.')[2]}:{name}"
