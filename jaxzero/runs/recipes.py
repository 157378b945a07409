"""From a preset's name, a TOML file or a stored run to an algorithm."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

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
from jaxzero.errors import OwnGameError, UserError, unknown
from jaxzero.games.registry import is_built_in_name, make_env
from jaxzero.runs.cpu_devices import reserve_cpu_devices


@dataclasses.dataclass(frozen=True)
class Recipe:
    """An algorithm, its preset if it has one, and settings to lay over those in order."""

    family: Family
    layers: tuple[Mapping[str, Any], ...] = ()
    """What the user gave, as keywords, flags or the lines of a file."""
    preset: Preset | None = None
    withheld_env: str | None = None
    """Where a stored run's own game came from. That code runs only if the user names it again."""
    game: Env | None = None
    """The game, if the user gave it as an instance and not by its name."""

    @classmethod
    def named(cls, source: str | Path) -> Self:
        """The recipe of a preset or a `.toml` file."""
        if not is_config_file(source):
            return cls._of_preset(str(source))
        table = read_toml(Path(source))
        about = table["run"] if isinstance(table.get("run"), dict) else {}
        if own_parts := [part for part in about.get("own_parts", ()) if part != "env"]:
            raise UserError(
                f"{source} needs your own {' and '.join(own_parts)}; "
                "build that algorithm in Python, and pass it to jaxzero.train"
            )
        with locating_errors_in(source):
            return cls.from_table(table)

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        """A user's file changes a `preset`. A run's file is complete, and has a `run` table."""
        settings = dict(table)
        if isinstance(settings.get("run"), dict):
            about = settings.pop("run")
            name, withheld = str(about.get("algorithm")), None
            if name not in ALGORITHMS:
                raise SettingError("run.algorithm", str(unknown("algorithm", name, ALGORITHMS)))
            if "env" in about.get("own_parts", ()) or not is_built_in_name(settings.get("env")):
                withheld = str(about.get("env_source", "FILE.py:CLASS"))
            return dataclasses.replace(
                cls(ALGORITHMS[name]).changed(settings), withheld_env=withheld
            )
        with blaming("preset"):
            preset = cls._of_preset(str(settings.pop("preset", "alphazero")))
        return preset.changed(settings)

    @classmethod
    def _of_preset(cls, name: str) -> Self:
        preset = preset_named(name)
        return cls(ALGORITHMS[preset.algorithm], preset=preset)

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """This recipe with one more layer, which is checked at once."""
        withheld = None if "env" in settings else self.withheld_env
        game = None if "env" in settings else self.game
        if isinstance(given := settings.get("env"), Env | type):
            # Checking an instance now would start JAX before its devices are chosen.
            game = given if isinstance(given, Env) else make_env(given)  # type: ignore[arg-type]
            settings = {**settings, "env": game.name}
        layers = (*self.layers, settings)
        recipe = dataclasses.replace(self, layers=layers, withheld_env=withheld, game=game)
        recipe.config()
        return recipe

    def config(self) -> Any:
        """The settings as far as they are known without the game, so neither sized nor scaled."""
        defaults = self.family.config_type()
        return self.applied_to(
            defaults.replace(**self.preset.settings) if self.preset else defaults
        )

    def config_for(self, env: Env) -> Any:
        """The settings for `env`: the preset's, then scaled for accelerators, then the user's."""
        if (preset := self.preset) is None:
            return self.config()
        defaults = self.family.sized_for(env) if preset.sized else self.family.config_type()
        config = defaults.replace(**preset.settings)
        if preset.scaled:
            config = self.family.for_accelerators(env, config, 1)
        elif preset.sized and (devices := _accelerators_used(self.config())):
            config = self.family.for_accelerators(env, config, devices)
        return self.applied_to(config)

    def applied_to(self, config: RunConfig) -> Any:
        """`config` with the settings that the user gave."""
        for layer in self.layers:
            config = config.replace(**layer)
        return config

    def make_env(self) -> Env:
        """The game that the settings name."""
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
        """The algorithm for `env`, or by default for the game that the settings name."""
        env = self.make_env() if env is None else env
        return self.family.build(env, self.config_for(env))


def _accelerators_used(config: RunConfig) -> int:
    """How many accelerators a run of `config` would use over all hosts; 0 on a CPU."""
    if not may_have_accelerator():
        return 0
    reserve_cpu_devices(config)  # The next line starts the backend, which may yet be the CPU.
    if jax.default_backend() == "cpu":
        return 0
    return (config.devices or jax.local_device_count()) * jax.process_count()


def is_config_file(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() == ".toml"


@contextlib.contextmanager
def locating_errors_in(source: Any) -> Iterator[None]:
    """If `source` is a config file, adds its name and line to an error about a setting."""
    try:
        yield
    except SettingError as error:
        if not is_config_file(source):
            raise
        raise UserError(f"{place_of_setting(Path(source), error.setting)}: {error}") from None


def make_algorithm(source: str | Path, **settings: Any) -> Algorithm:
    """The algorithm of a preset or a `.toml` file, with any changes that `train` would take."""
    return Recipe.named(source).changed(settings).build()
