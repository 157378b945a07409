"""Reads the settings of the run that `init_from` names, so that a new run's network fits it."""

import contextlib
from collections.abc import Mapping

from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import Config, settings
from jaxzero.errors import UserError
from jaxzero.runs.origins import Origin
from jaxzero.storage.weights import Weights

NOT_IN_THE_WEIGHTS = ("dtype",)
"""The settings of a network that any weights fit, and that therefore stay the preset's."""
ABOUT_THE_GAME = ("action_layout", "planes_first", "ownership")
"""Those that also stay if only some layers are loaded, since the source may play another game."""


def source_settings(asked: RunConfig, algorithm: str) -> Mapping[str, object]:
    """Returns the stored settings behind `asked.init_from`, if it is a run of this `algorithm`.

    A source that cannot be read gives none. That is reported when its weights are needed, and they
    are not needed to continue a run.
    """
    if asked.init_from is not None:
        with contextlib.suppress(UserError, OSError):
            table = Weights.named(asked.init_from).read_config()
            origin = Origin.of(table)
            if origin.algorithm == algorithm and "network" not in origin.own_parts:
                return table
    return {}


def network_changes(
    config: Config, source: Mapping[str, object], *, partial: bool
) -> dict[str, object]:
    """Returns the changes that give each `network` group of `config` the `source`'s settings."""
    changes: dict[str, object] = {}
    kept = NOT_IN_THE_WEIGHTS + (ABOUT_THE_GAME if partial else ())
    for name in settings(type(config)):
        group, stored = getattr(config, name), source.get(name)
        if isinstance(group, Config) and isinstance(stored, Mapping):
            if name == "network":
                # A setting that is newer than the source has its class's default there.
                known = [each for each in settings(type(group)) if each not in kept]
                usual = type(group)
                changes[name] = {each: stored.get(each, getattr(usual, each)) for each in known}
            else:
                changes[name] = network_changes(group, stored, partial=partial)
    return changes
