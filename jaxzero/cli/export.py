"""`jaxzero export`."""

import dataclasses
import json
from pathlib import Path

import tyro

from jaxzero.cli.flags import parse
from jaxzero.training.run import load


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Writes the self-play examples in a run's last checkpoint to an .npz file."""

    folder: tyro.conf.Positional[Path]
    """The run's folder."""
    out: Path
    """A new file, whose name ends in .npz."""
    env: str | None = None
    """The run's game, if that is your own."""
    json: bool = False
    """Print the result as JSON."""


def main(arguments: list[str]) -> None:
    options = parse(Options, "export", arguments)
    count = load(options.folder, env=options.env).export(options.out)
    result = json.dumps({"file": str(options.out), "examples": count})
    print(result if options.json else f"{options.out}: {count:,} examples")
