"""Decides which settings `train --resume` continues a stored run with, and which runs it refuses.

A preset may have been retuned since the run began, and untuned settings depend on the machine. So
the stored settings win over the preset's, and only what the user gave must agree with them.
"""

import contextlib
import dataclasses
import logging
from collections.abc import Collection

from jaxzero._utils.hosts import is_lead
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.presets import all_presets
from jaxzero.config.base import SettingError, first_difference
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.runs.cpu_devices import reserve_cpu_devices
from jaxzero.runs.recipes import Recipe
from jaxzero.runs.stored import HARDWARE, StoredRun
from jaxzero.runs.user_algorithms import RUN_SETTINGS
from jaxzero.storage.folder import RunFolder


def continued_algorithm(recipe: Recipe, folder: RunFolder, *, any_seed: bool) -> Algorithm:
    """Builds the algorithm with a run's stored settings, unless `recipe` is for another run.

    Args:
        recipe: What the user asked to train.
        folder: The stored run.
        any_seed: Whether the run is one of several seeds, to which `recipe` may add others.
    """
    stored = StoredRun.of(folder)
    recipe = recipe.following(stored.config.env)
    asked = recipe.config()
    if stored.origin.needs_code and recipe.code is None:
        raise _another_run(folder, f"it was made with your own {stored.origin.parts_in_words}")
    config = recipe.applied_to(_stored_config(folder, asked)).replace(devices=asked.devices)
    config = trust_opponents(config, asked)
    if any_seed:
        config = config.replace(seed=asked.seed)
    reserve_cpu_devices(config)  # This must come before a game's code starts the backend.
    env = (recipe if asked.env else stored.recipe).make_env()
    config = config.replace(env=env.name)
    require_same_settings(folder, config, any_seed=any_seed)
    stored.require_game(env)
    algorithm = recipe.family.build(env, config)
    stored.algorithm(algorithm, env)  # This refuses another algorithm, or other parts.
    if difference := _difference_from(recipe, env, config, HARDWARE):
        if name := _other_preset(recipe, env, config):
            raise _another_run(folder, f"it has the settings of the preset {name}")
        if is_lead():
            logging.getLogger("jaxzero").warning(
                "%s continues with its stored settings, which a new run would not get: %s",
                folder.path,
                difference,
            )
    return algorithm


def require_same_settings(folder: RunFolder, config: RunConfig, *, any_seed: bool) -> None:
    """Refuses a `config` that differs from the stored one in more than its devices."""
    ignored = HARDWARE | {"seed"} if any_seed else HARDWARE
    if difference := first_difference(_stored_config(folder, config), config, ignored):
        raise _another_run(folder, difference)


def trust_opponents(stored: RunConfig, given: RunConfig) -> RunConfig:
    """Lets stored evaluation opponents run their code, if the user's own config names them too."""
    if stored.evaluation.opponents != given.evaluation.opponents:
        return stored
    # The names are equal, but those that were read from a run have a type that forbids importing.
    return stored.replace(evaluation={"opponents": given.evaluation.opponents})


def _stored_config(folder: RunFolder, asked: RunConfig) -> RunConfig:
    """Returns the run's settings in the class of `asked`, and refuses another algorithm's run."""
    stored = StoredRun.of(folder)
    try:
        config = stored.config_like(asked)
    except SettingError:
        config = stored.config
    if type(config) is not type(asked):
        raise _another_run(folder, first_difference(config, asked))
    return config


def _another_run(folder: RunFolder, reason: str | None) -> UserError:
    return UserError(
        f"{folder.path} holds another run: {reason}; choose another --out, "
        f"or continue that one with: {folder.resume_command}"
    )


def _difference_from(
    recipe: Recipe, env: Env, stored: RunConfig, ignored: Collection[str]
) -> str | None:
    """Describes the first setting in which a new run of `recipe` would differ from `stored`."""
    return first_difference(stored, recipe.config_for(env), {"env", *ignored})


def _other_preset(recipe: Recipe, env: Env, stored: RunConfig) -> str | None:
    """Returns the name of a preset that gives the `stored` settings, if `recipe`'s own does not.

    A run does not store its preset's name, so comparing settings is the only way to tell.
    """
    own = recipe.preset
    if own is None or not _difference_from(recipe, env, stored, RUN_SETTINGS):
        return None
    for name, preset in all_presets().items():
        # Untuned settings are the same preset, whichever device they were sized for.
        if preset.algorithm == own.algorithm and not (preset.sized and own.sized):
            other = dataclasses.replace(recipe, preset=preset)
            with contextlib.suppress(UserError):  # The user's settings may not suit that preset.
                if not _difference_from(other, env, stored, RUN_SETTINGS):
                    return name
    return None
