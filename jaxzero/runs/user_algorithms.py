"""A user's own function or class that builds an algorithm, such as `my_algorithm.py:make`."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import sys
import types
import typing
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

import jax

from jaxzero._utils.user_code import find_in, import_place, source_name, split_source
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.registry import Family
from jaxzero.config.base import SettingError, first_difference, settings, stored_settings
from jaxzero.envs.base import Env
from jaxzero.errors import UserError, describe_error
from jaxzero.runs.errors import WrongAlgorithmError
from jaxzero.storage.folder import BUILT_BY

AlgorithmMaker = Callable[..., Algorithm]
"""A function `make(env, config)` or `make(env)`, or a subclass of `Algorithm`."""
GivenAlgorithm = Algorithm | AlgorithmMaker | str
"""An algorithm, the function or class that builds it, or the name `FILE.py:NAME` of that code."""
GivenAlgorithms = GivenAlgorithm | Iterable[GivenAlgorithm]

RUN_SETTINGS = settings(RunConfig).keys() - {"env"}
"""The settings that the run loop reads, and that are not built into an algorithm."""
RESERVED_NAMES = frozenset(
    {"algorithm", "help", "hosts", "json", "out", "resume", "seeds", "sweep"}
    | {"callbacks", "on_iteration", "path", "progress", "run", "source"}
)
"""The flags and arguments of `train`, and the `[run]` table. No setting may have such a name."""
EXAMPLE = "def make(env: jz.Env, config: MyConfig) -> jz.Algorithm"


@dataclasses.dataclass(frozen=True)
class UserAlgorithm:
    """The code that builds a user's algorithm, with the settings that it takes.

    Attributes:
        make: The user's function or class.
        source: The name `FILE.py:NAME` of that code, for messages and for the run's `config.toml`.
        defaults: The default settings. For `make(env)`, these are only known once `for_env` has
            called it, and until then they are `None`.
        takes_config: Whether `make` has a second parameter, for the config.
    """

    make: AlgorithmMaker
    source: str
    defaults: RunConfig | None
    takes_config: bool

    @classmethod
    def named(cls, given: str | Path | AlgorithmMaker) -> Self:
        """Inspects a function or class. A name such as `FILE.py:NAME` is imported first."""
        if isinstance(given, str | Path):
            source, make = str(given), _import_maker(str(given))
        elif _is_maker(given):
            source, make = source_name(_defining_function(given)), given
        elif isinstance(given, RunConfig):
            raise UserError(
                f"this {type(given).__name__} is not an algorithm; make one of it, as in "
                "jaxzero.alphazero(env, config)"
            )
        else:
            raise UserError(
                f"{given!r} is not an algorithm; give a jaxzero.Algorithm, its class, a function "
                "that returns one, or that function's name as in 'my_algorithm.py:make'"
            )
        if (parameter := _config_parameter(make, source)) is None:
            return cls(make, source, defaults=None, takes_config=False)
        return cls(make, source, _default_config(make, parameter, source), takes_config=True)

    def __str__(self) -> str:
        return self.source

    @property
    def config_type(self) -> type[RunConfig]:
        return RunConfig if self.defaults is None else type(self.defaults)

    @property
    def family(self) -> Family:
        return Family(config_type=self.config_type, build=self.build)

    def for_env(self, env: Env) -> Self:
        """Returns this code with its defaults known, for which `make(env)` has to be called."""
        if self.takes_config:
            return self
        return dataclasses.replace(self, defaults=self._call(env).config)

    def build(self, env: Env, config: RunConfig) -> Algorithm:
        """Calls the user's code, and checks that its algorithm has this game and these settings."""
        config = config.replace(env=env.name)
        if self.takes_config:
            algorithm = self._call(env, config)
            values = jax.tree.leaves(stored_settings(config))
            if any(isinstance(value, jax.core.Tracer) for value in values):
                return algorithm  # A sweep has already built it with real values, which compare.
            labels = "in the config that it was given", "in its algorithm"
            if difference := first_difference(config, algorithm.config, {"env"}, labels):
                raise UserError(
                    f"{self.source} ignores or changes its config: {difference}; pass the config "
                    "on unchanged, and put your defaults in its class or in the parameter's default"
                )
        else:
            algorithm = copy.copy(self._call(env))
            ignored = {"env", *RUN_SETTINGS}
            if difference := first_difference(config, algorithm.config, ignored):
                raise WrongAlgorithmError(
                    f"{self.source} takes no config, and builds other settings: {difference}; "
                    f"give it a config parameter, as in: {EXAMPLE}"
                )
        # The algorithm may be a frozen dataclass.
        vars(algorithm).update({"config": config, BUILT_BY: self})
        return algorithm

    def _call(self, env: Env, *config: RunConfig) -> Algorithm:
        try:
            with contextlib.redirect_stdout(sys.stderr):
                algorithm = self.make(env, *config)
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            raise UserError(f"{self.source} raised {describe_error(error)}") from error
        if not isinstance(algorithm, Algorithm):
            raise UserError(
                f"{self.source} returned {describe_value(algorithm)}; return an instance of "
                "jaxzero.Algorithm, such as MyAlgorithm(env, config)"
            )
        if not hasattr(algorithm, "env") or not hasattr(algorithm, "config"):
            raise UserError(
                f"the algorithm of {self.source} has no env or no config; call "
                "super().__init__(env, config) in its __init__"
            )
        if algorithm.env.name != env.name:
            raise UserError(
                f"{self.source} was given the game {env.name}, but its algorithm plays "
                f"{algorithm.env.name}; pass the env on unchanged"
            )
        return algorithm


def names_user_code(name: object) -> bool:
    """Returns whether `name` is a `.py` file, `FILE.py:NAME` or `my.module:NAME`."""
    if not isinstance(name, str | Path):
        return False
    place, colon, member = str(name).rpartition(":")
    is_module = bool(colon) and all(part.isidentifier() for part in (*place.split("."), member))
    return is_module or place.endswith(".py") or str(name).endswith(".py")


def resolve_algorithms(given: GivenAlgorithms | None) -> list[Algorithm | UserAlgorithm]:
    """Returns the `algorithm` argument of a public function as a list, with names imported.

    An instance that a user's code built stands for that code, which can also open its other runs.
    """
    if given is None:
        return []
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [
        getattr(each, BUILT_BY, each) if isinstance(each, Algorithm) else UserAlgorithm.named(each)
        for each in several
    ]


def describe_value(value: object) -> str:
    """Returns a few words on a value of the wrong type that a user's code returned."""
    if value is None:
        return "None"
    if isinstance(value, type):
        return f"the class {value.__name__}"
    return f"a value of type {type(value).__name__}"


def _import_maker(source: str) -> AlgorithmMaker:
    if source.endswith(".py"):
        raise UserError(f"name the function or class in that file too, as in {source}:make")
    place, name = split_source(source)
    kind = "function or subclass of jaxzero.Algorithm"
    return typing.cast(AlgorithmMaker, find_in(import_place(place), place, name, kind, _is_maker))


def _is_maker(thing: object) -> bool:
    return issubclass(thing, Algorithm) if isinstance(thing, type) else callable(thing)


def _defining_function(make: AlgorithmMaker) -> AlgorithmMaker:
    """Looks through decorators and `functools.partial` for the code that the user wrote."""
    while isinstance(make, functools.partial):
        make = make.func
    return inspect.unwrap(make)


def _config_parameter(make: AlgorithmMaker, source: str) -> inspect.Parameter | None:
    """Returns the parameter that receives the config, or `None` if `make` takes only the env."""
    signature = inspect.signature(make)
    with contextlib.suppress(TypeError):
        *_, name = signature.bind("env", "config").arguments
        return signature.parameters[name]
    try:
        signature.bind("env")
    except TypeError:
        raise UserError(
            f"{source} takes ({', '.join(signature.parameters)}), but it is called with "
            f"(env, config) or (env); write it as: {EXAMPLE}"
        ) from None
    return None


def _default_config(make: AlgorithmMaker, parameter: inspect.Parameter, source: str) -> RunConfig:
    """Returns the default settings, of the most specific config class that `make` mentions."""
    owner = _defining_function(make)
    given_defaults = [parameter.default]
    if isinstance(owner, type):
        given_defaults.append(getattr(owner, "config", None))
        # The parameter's annotation belongs to the module of the class that defines `__init__`.
        initialiser = next(base for base in owner.__mro__ if "__init__" in vars(base))
        annotations = [(parameter.annotation, initialiser.__module__)] + [
            (inspect.get_annotations(base).get("config"), base.__module__) for base in owner.__mro__
        ]
    else:
        annotations = [(parameter.annotation, owner.__module__)]
    instances = [default for default in given_defaults if isinstance(default, RunConfig)]
    config_types = [type(instance) for instance in instances]
    for annotation, module in annotations:
        config_types += _config_types_in(annotation, module, source)
    if not config_types:
        raise UserError(
            f"{source} does not say which settings it takes; annotate its parameter "
            f"`{parameter.name}` with a subclass of jaxzero.RunConfig, as in: {EXAMPLE}"
        )
    config_type = max(config_types, key=lambda each: len(each.__mro__))
    class_defaults = _checked_defaults(config_type, source)
    return next((each for each in instances if type(each) is config_type), class_defaults)


def _config_types_in(annotation: object, module: str, source: str) -> list[type[RunConfig]]:
    """Returns the config classes in an annotation such as `X`, `X | None` or `"X"`."""
    # Only this annotation is evaluated. The others may name what is imported for type checking.
    holder = types.SimpleNamespace(__annotations__={"config": annotation})
    try:
        hint = typing.get_type_hints(holder, getattr(sys.modules.get(module), "__dict__", {}))
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise UserError(
            f"the annotation {annotation!r} of {source} cannot be evaluated ({error}); define "
            "or import the config class at the top level of that file"
        ) from None
    options = typing.get_args(hint["config"]) or [hint["config"]]
    return [each for each in options if isinstance(each, type) and issubclass(each, RunConfig)]


def _checked_defaults(config_type: type[RunConfig], source: str) -> RunConfig:
    """Returns `config_type()`, after checking that its settings can be flags and be stored."""
    name = config_type.__name__
    if clashes := sorted(RESERVED_NAMES & settings(config_type).keys()):
        raise UserError(
            f"the setting `{clashes[0]}` of {name} has the name of an option of `jaxzero train`; "
            "rename that setting"
        )
    try:
        return config_type()
    except SettingError as error:
        raise UserError(f"a default of {name}, in {source}, is not valid: {error}") from None
    except TypeError as error:
        raise UserError(
            f"{name}() raised {describe_error(error)}; give every setting of {source} a default"
        ) from None
