"""Records which settings trained each part of a run, since they may change when it is resumed.

`configs/N.toml` holds the settings that were in force after iteration N.
"""

import logging
from pathlib import Path

from jaxzero._utils.files import writing_atomically
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import first_difference
from jaxzero.config.toml import read_toml
from jaxzero.runs.recipes import locating_errors_in
from jaxzero.runs.stored_configs import class_defaults, settings_in
from jaxzero.runs.user_algorithms import RUN_SETTINGS
from jaxzero.storage.folder import RunFolder

NOT_TRAINING = RUN_SETTINGS | {"play"}
"""The settings whose present values also hold for earlier weights."""


def record_config(folder: RunFolder, config: RunConfig, iteration: int) -> None:
    """Records that the run continues from `iteration` with `config`, if those settings are new."""
    for start, file in _records(folder).items():
        if start >= max(iteration, 1):  # No checkpoint kept what these settings trained.
            file.unlink()
    if iteration and _records(folder):
        earlier = config_at(folder, config, iteration)
        if (change := first_difference(earlier, config, labels=("before", "now"))) is None:
            return
        message = "%s continues from iteration %d with changed settings: %s"
        logging.getLogger("jaxzero").warning(message, folder.path, iteration, change)
    with writing_atomically(folder.config_history / f"{iteration}.toml") as draft:
        draft.write_bytes(folder.config_file.read_bytes())


def config_at(folder: RunFolder, present: RunConfig, iteration: int) -> RunConfig:
    """Returns the settings that trained `iteration`, or `present` if the run has no record.

    The result has the class of `present`, so this works for a user's own config class too.
    """
    if not (records := _records(folder)):
        return present
    file = records[max((start for start in records if start < iteration), default=min(records))]
    with locating_errors_in(file):
        recorded = class_defaults(present).replace(**settings_in(read_toml(file)))
    kept = {name: getattr(present, name) for name in NOT_TRAINING if hasattr(present, name)}
    return recorded.replace(**kept)


def _records(folder: RunFolder) -> dict[int, Path]:
    files = folder.config_history.glob("*.toml")
    return {int(file.stem): file for file in files if file.stem.isdecimal()}
