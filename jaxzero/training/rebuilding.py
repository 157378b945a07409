"""Builds an algorithm again with other settings, for a sweep or for a resume that changes them."""

import copy
from typing import TypeVar

from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.registry import ALGORITHMS
from jaxzero.config.base import Config
from jaxzero.envs.base import Env
from jaxzero.storage.folder import BUILT_BY
from jaxzero.training.dotted_names import Values

ConfigT = TypeVar("ConfigT", bound=Config)


def can_rebuild(algorithm: Algorithm) -> bool:
    """Returns whether the code that built `algorithm` is known. It is not for a user's instance."""
    is_built_in = algorithm.name in ALGORITHMS and set(algorithm.own_parts) <= {"env"}
    return is_built_in or hasattr(algorithm, BUILT_BY)


def rebuild(algorithm: Algorithm, config: RunConfig, env: Env | None = None) -> Algorithm:
    """Returns an algorithm like this one with the settings in `config`, for its game or `env`."""
    code = getattr(algorithm, BUILT_BY, None) or ALGORITHMS[algorithm.name]
    return code.build(algorithm.env if env is None else env, config)


def rebuild_with_tracers(algorithm: Algorithm, values: Values) -> Algorithm:
    """Does what `rebuild` does, inside a function that JAX traces with some settings as inputs."""
    return rebuild(algorithm, _insert_tracers(algorithm.config, values)) if values else algorithm


def _insert_tracers(config: ConfigT, values: Values) -> ConfigT:
    """Returns a copy of `config` that holds `values`, without the checks that need real numbers."""
    config = copy.copy(config)
    for name, value in values.items():
        field, dot, rest = name.partition(".")
        new = _insert_tracers(getattr(config, field), {rest: value}) if dot else value
        object.__setattr__(config, field, new)
    return config
