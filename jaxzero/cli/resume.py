"""The command `jaxzero resume`."""

import dataclasses
from pathlib import Path

import tyro

from jaxzero.algorithms.config import RunConfig
from jaxzero.cli.flags import flags_of, parse, parse_changes, split_flags
from jaxzero.cli.hosts import Hosts, on_hosts
from jaxzero.cli.results import print_results
from jaxzero.runs.cpu_devices import reserve_cpu_devices
from jaxzero.runs.stored import StoredRun
from jaxzero.runs.user_algorithms import UserAlgorithm
from jaxzero.storage.folder import RunFolder
from jaxzero.training.api import resume


@dataclasses.dataclass(frozen=True)
class Options:
    """Continues a run from its last checkpoint, or from the start if it has none.

    Every setting of the run is a flag too, as in --optimizer.learning-rate 1e-3, and `jaxzero train
    PRESET --help` lists them. A changed setting holds from the checkpoint's iteration on. One that
    would change the shapes of the stored arrays is refused.
    """

    folder: tyro.conf.Positional[Path]
    """The run's folder, or a folder of seeds or of a sweep."""
    env: str | None = None
    """The run's game, which is needed if it is your own."""
    algorithm: str | None = None
    """The run's algorithm as FILE.py:NAME, which is needed if it has code of your own."""
    minutes: float | None = None
    """A new total budget, which counts the minutes already spent."""
    iterations: int | None = None
    """A new total budget, which counts the iterations already made."""
    devices: int | None = None
    """How many devices to use on each host. By default, the number in the run's config."""
    hosts: Hosts = Hosts()
    json: bool = False
    """Print the result as JSON."""


def main(arguments: list[str]) -> int:
    own_flags = {"--help", *flags_of(Options)}
    setting_flags, rest = split_flags(arguments, lambda flag: flag not in own_flags)
    options = parse(Options, "resume", rest)

    def run() -> int:
        settings = parse_changes([_config_type(options)], "resume", setting_flags, own_flags)
        trained = resume(
            options.folder,
            options.algorithm,
            env=options.env,
            minutes=options.minutes,
            iterations=options.iterations,
            devices=options.devices,
            **settings,
        )
        runs = trained if isinstance(trained, list) else [trained]
        return print_results(runs, options.folder, as_json=options.json)

    return on_hosts(options.hosts, run, ["resume", *arguments])


def _config_type(options: Options) -> type[RunConfig]:
    """Returns the class whose settings are flags. It imports the algorithm, if one is named."""
    stored = StoredRun.of(RunFolder(options.folder).all_runs[0])
    if options.algorithm is None:
        if stored.origin.needs_code:
            raise stored.origin.missing_code(options.folder, env_is_named=options.env is not None)
        return type(stored.config)
    # Importing the user's code may start JAX, after which no virtual device can be added.
    devices = stored.config.devices if options.devices is None else options.devices
    reserve_cpu_devices(stored.config.replace(devices=devices))
    return UserAlgorithm.named(options.algorithm).config_type
