"""`jaxzero train`."""

import dataclasses
import json
import sys
from pathlib import Path

import tyro

from jaxzero.cli.flags import parse_changes
from jaxzero.config.errors import UserError
from jaxzero.training.api import train
from jaxzero.training.folder import RunFolder
from jaxzero.training.recipes import Recipe
from jaxzero.training.run import Run

UNFINISHED = 75
"""EX_TEMPFAIL, which tells a scheduler to try again."""

USAGE = """Trains a preset (see `jaxzero list`) or a .toml config.

--out DIR is the run's folder, by default a fresh one under runs/. --json prints the result as
JSON. Every setting below is a flag too; the defaults shown are those of {source}."""


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path
    json: bool


def main(arguments: list[str]) -> int:
    named = bool(arguments) and not arguments[0].startswith("-")
    source = arguments[0] if named else "alphazero"
    recipe = Recipe.named(source)
    if {"-h", "--help"} & set(arguments):
        usage = USAGE.format(source=source + recipe.sized * ", before it is sized to --env")
        tyro.cli(
            recipe.family.config_type,
            default=recipe.config(),
            prog="jaxzero train PRESET|FILE.toml [--out DIR] [--json]",
            description=usage,
            args=["--help"],
        )
    if not named:
        raise UserError("name a preset or a .toml file first, as in: jaxzero train connect-four")
    changes = parse_changes(Options, recipe.family.config_type, "train", arguments[1:])
    as_json = changes.pop("json", False)
    return report(train(source, **changes), as_json=as_json)


def report(run: Run, *, as_json: bool) -> int:
    """Prints where `run` stands, and gives the exit code."""
    last = (run.metrics or [{}])[-1]
    if as_json:
        print(json.dumps({"path": str(run.path), "finished": run.finished} | last))
    elif last:
        work = f"{last['iteration']:,} iterations, {last['env_steps']:,} positions"
        print(f"{run.path}: {work}, {last['seconds']:.0f} s")
    if run.finished:
        return 0
    print(f"Saved early. To go on: {RunFolder(run.path).resume_command}", file=sys.stderr)
    return UNFINISHED
