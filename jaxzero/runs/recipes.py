"""Builds an algorithm from a preset's name, a TOML file, a user's own code or a stored run."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

import jax

from jaxzero._utils.hardware import may_have_accelerator
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.common.presets import Preset
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.presets import preset_named
from jaxzero.algorithms.registry import ALGORITHMS, Family
from jaxzero.config.base import SettingError, blaming
from jaxzero.config.toml import place_of_setting, read_toml
from jaxzero.envs.base import Env
from jaxzero.errors import OwnGameError, UserError
from jaxzero.games.registry import built_in_game_of, is_built_in_name, make_env
from jaxzero.runs.cpu_devices import reserve_cpu_devices
from jaxzero.runs.origins import Origin
from jaxzero.runs.stored_configs import own_config_type, settings_in, with_engines_withheld
from jaxzero.runs.user_algorithms import (
    RUN_SETTINGS,
    AlgorithmMaker,
    UserAlgorithm,
    names_user_code,
)
from jaxzero.runs.warm_starts import network_changes, source_settings

Source = str | Path | AlgorithmMaker
"""A preset's name, a `.toml` file, `FILE.py:NAME`, or the user's function or class itself."""


@dataclasses.dataclass(frozen=True)
class Recipe:
    """An algorithm with its default settings, and the user's changes to those settings.

    Attributes:
        family: The algorithm's config class, and the function that builds it.
        layers: The changes that the user gave as keywords, flags or a file, to apply in order.
        preset: The built-in preset that gives the defaults, if there is one.
        withheld_env: Where a stored run's own game was defined. That code runs only if the user
            names it again.
        game: The game, if the user gave it as an instance and not by its name.
        code: The user's own code that builds the algorithm and gives the defaults, if there is any.
    """

    family: Family
    layers: tuple[Mapping[str, object], ...] = ()
    preset: Preset | None = None
    withheld_env: str | None = None
    game: Env | None = None
    code: UserAlgorithm | None = None

    @classmethod
    def named(cls, source: Source) -> Self:
        """Returns the recipe for something that the user named. That may import the user's code."""
        if not isinstance(source, str | Path) or not is_config_file(source):
            return cls._of_preset_or_code(source)
        table = read_toml(Path(source))
        with locating_errors_in(source):
            if not isinstance(table.get("run"), dict):
                with blaming("preset"):
                    recipe = cls._of_preset_or_code(str(table.pop("preset", "alphazero")))
                return recipe.changed(with_engines_withheld(table))
            if (origin := Origin.of(table)).needs_code:
                raise UserError(
                    f"{source} needs your own {origin.parts_in_words}; if you trust that code, "
                    "copy the file, delete its [run] tables, and begin it with the line: "
                    f'preset = "{origin.algorithm_source}"'
                )
            return cls.of_stored_run(table, Path(source))

    @classmethod
    def of_stored_run(cls, table: Mapping[str, object], path: Path) -> Self:
        """Returns the recipe in the parsed `config.toml` of the run at `path`. It imports nothing.

        If the run needs the user's code, this recipe has its settings but refuses to build it.
        """
        origin, stored = Origin.of(table), settings_in(table)
        if origin.needs_code:

            def refuse(env: Env, config: RunConfig) -> Algorithm:
                raise origin.missing_code(path, env_is_named=True)

            if origin.is_built_in:
                config_type = ALGORITHMS[origin.algorithm].config_type
            else:
                config_type = own_config_type(origin.config_source, stored)
            family = Family(config_type=config_type, build=refuse)
        else:
            family = ALGORITHMS[origin.algorithm]
        recipe = cls(family).changed(stored)
        if "env" in origin.own_parts or not is_built_in_name(stored.get("env")):
            return dataclasses.replace(recipe, withheld_env=origin.env_source)
        return recipe

    @classmethod
    def _of_preset_or_code(cls, source: Source) -> Self:
        if isinstance(source, str | Path) and not names_user_code(source):
            preset = preset_named(str(source))
            return cls(ALGORITHMS[preset.algorithm], preset=preset)
        code = UserAlgorithm.named(source)
        return cls(code.family, code=code)

    def changed(self, settings: Mapping[str, object]) -> Self:
        """Returns this recipe with one more layer of settings, which are checked at once."""
        withheld = None if "env" in settings else self.withheld_env
        game = None if "env" in settings else self.game
        if isinstance(given := settings.get("env"), Env | type):
            # Checking an instance now would start JAX before its devices are chosen.
            game = given if isinstance(given, Env) else make_env(given)  # type: ignore[arg-type]
            settings = {**settings, "env": game.name}
        layers = (*self.layers, settings)
        recipe = dataclasses.replace(self, layers=layers, withheld_env=withheld, game=game)
        if self.code is not None and not self.code.takes_config:
            if built_in := sorted(settings.keys() - {"env", *RUN_SETTINGS}):
                fault = f"{self.code} takes no config; add a config parameter to set this"
                raise SettingError(built_in[0], fault)
            if "env" in settings:  # `make(env)` only shows its config once it has the game.
                reserve_cpu_devices(recipe.config())
                recipe = recipe._with_defaults_for(recipe.make_env())
        config = recipe.config()
        if self.preset is None or self.preset.on_former_game is None:
            return recipe
        source = {} if "env" in settings else source_settings(config, self.preset.algorithm)
        return recipe.following(str(source.get("env", config.env)))

    def config(self) -> RunConfig:
        """Returns the settings that are known without the game, so neither sized nor scaled."""
        if self.code is not None and self.code.defaults is not None:
            return self.applied_to(self.code.defaults)
        defaults = self.family.config_type()
        if self.preset is not None:
            defaults = defaults.replace(**self.preset.settings)
        return self.applied_to(defaults)

    def config_for(self, env: Env) -> RunConfig:
        """Returns the settings of a new run on `env`.

        They are the preset's, scaled for accelerators; then the network's of the run that
        `init_from` names; and then the user's.
        """
        if (preset := self.preset) is None:
            return self._with_defaults_for(env).config()
        if preset.sized and env.num_players > 1:
            reserve_cpu_devices(self.config())  # Sizing may play the game, and so start JAX.
        defaults = self.family.sized_for(env) if preset.sized else self.family.config_type()
        config = defaults.replace(**preset.settings)
        if preset.scaled:
            config = self.family.for_accelerators(env, config, 1)
        elif preset.sized and (devices := _count_accelerators(self.config())):
            config = self.family.for_accelerators(env, config, devices)
        asked = self.applied_to(config)
        config = self.family.adapted(config, asked)
        # A tuned preset that loads only some layers has a network of its own in mind.
        if preset.sized or not asked.init_partial:
            source = source_settings(asked, preset.algorithm)
            config = config.replace(**network_changes(config, source, partial=asked.init_partial))
        return self.applied_to(config)

    def following(self, env: str) -> Self:
        """Returns the recipe for a run of the game `env`, or for one that continues such a run."""
        preset = self.preset and self.preset.following(built_in_game_of(env) or env)
        return dataclasses.replace(self, preset=preset)

    def applied_to(self, config: RunConfig) -> RunConfig:
        """Returns `config` with the settings that the user gave."""
        for layer in self.layers:
            config = config.replace(**layer)
        return config

    def make_env(self) -> Env:
        """Makes the game that the settings name."""
        if self.game is not None:
            return make_env(self.game)
        name = self.config().env
        if self.withheld_env is not None:
            raise OwnGameError(name, self.withheld_env)
        if not name:
            raise UserError("no env is set; name a game with --env (`jaxzero list` shows them)")
        with blaming("env"):
            return make_env(name)

    def build(self, env: Env | None = None) -> Algorithm:
        """Builds the algorithm for `env`, or by default for the game that the settings name."""
        env = self.make_env() if env is None else env
        return self.family.build(env, self.config_for(env))

    def _with_defaults_for(self, env: Env) -> Self:
        if self.code is None:
            return self
        code = self.code.for_env(env)
        return dataclasses.replace(self, family=code.family, code=code)


def _count_accelerators(config: RunConfig) -> int:
    """Returns how many accelerators a run of `config` would use over all hosts; 0 on a CPU."""
    if not may_have_accelerator():
        return 0
    reserve_cpu_devices(config)  # The next line starts the backend, which may yet be the CPU.
    if jax.default_backend() == "cpu":
        return 0
    return (config.devices or jax.local_device_count()) * jax.process_count()


def is_config_file(source: object) -> bool:
    """Returns whether `source` is the path of a `.toml` file."""
    return isinstance(source, str | Path) and Path(source).suffix.lower() == ".toml"


@contextlib.contextmanager
def locating_errors_in(source: object) -> Iterator[None]:
    """Adds the file and line to an error about a setting, if `source` is a config file."""
    try:
        yield
    except SettingError as error:
        if not is_config_file(source):
            raise
        raise UserError(f"{place_of_setting(Path(str(source)), error.setting)}: {error}") from None


def make_algorithm(source: Source, **settings: object) -> Algorithm:
    """Builds the algorithm that `train` would train, so that you can run its steps yourself.

    Args:
        source: A preset's name, a `.toml` file, or your own code. Your own code is a function
            `make(env, config)` that returns an `Algorithm`, a subclass of `Algorithm`, or the name
            of either, as in `"my_algorithm.py:make"`.
        **settings: Changes to the config, such as `minutes=10` or `search={"simulations": 64}`.
            `env` is a game's name or an instance.

    Returns:
        The algorithm, which has its game as `env` and its settings as `config`.

    Raises:
        UserError: If the source or a setting is unknown or invalid, or the game does not suit the
            algorithm.

    Example:
        >>> import jaxzero as jz
        >>> algorithm = jz.make_algorithm("tic-tac-toe", search={"simulations": 8})
        >>> algorithm.name, algorithm.config.search.simulations
        ('alphazero', 8)
    """
    return Recipe.named(source).changed(settings).build()
