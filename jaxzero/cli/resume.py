"""`jaxzero resume`."""

import dataclasses
from pathlib import Path

import tyro

from jaxzero.cli.flags import parse
from jaxzero.cli.hosts import Hosts, on_hosts
from jaxzero.cli.train import report
from jaxzero.training.api import resume


@dataclasses.dataclass(frozen=True)
class Options:
    """Continues a run from its last checkpoint, or from the start if it has none."""

    folder: tyro.conf.Positional[Path]
    """The run's folder, or a folder of seeds."""
    env: str | None = None
    """The run's game, if that is your own."""
    minutes: float | None = None
    """A new total budget, counting the minutes already spent."""
    iterations: int | None = None
    """A new total budget, counting the iterations already made."""
    devices: int | None = None
    """By default, as the run's config has it."""
    hosts: Hosts = Hosts()
    json: bool = False
    """Print the result as JSON."""


def main(arguments: list[str]) -> int:
    options = parse(Options, "resume", arguments)

    def run() -> int:
        runs = resume(
            options.folder,
            env=options.env,
            minutes=options.minutes,
            iterations=options.iterations,
            devices=options.devices,
        )
        return report(runs, as_json=options.json)

    return on_hosts(options.hosts, run, ["resume", *arguments])
