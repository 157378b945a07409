"""`jaxzero train`."""

import contextlib
import dataclasses
import shlex
import sys
from pathlib import Path

import tyro

from jaxzero._utils.hosts import from_each, is_lead
from jaxzero.algorithms.config import RunConfig
from jaxzero.cli.errors import UNFINISHED
from jaxzero.cli.flags import parse_changes
from jaxzero.cli.hosts import Hosts, on_hosts
from jaxzero.cli.output import print_json
from jaxzero.errors import UserError
from jaxzero.games.own import source_of
from jaxzero.games.registry import is_built_in_name
from jaxzero.runs.recipes import Recipe
from jaxzero.runs.run import Run
from jaxzero.storage.folder import RunFolder
from jaxzero.training.api import train

USAGE = """Trains a preset (see `jaxzero list`) or a .toml config. PRESET-accelerator is the same
preset with sizes for one GPU or TPU; those sizes have not been measured on one.

--out DIR is the run's folder, by default a fresh one under runs/. --resume continues the run in DIR
with its stored settings, if there is one. --seeds K trains K runs at once, in DIR/seed-N.
--hosts.detect joins several processes, as does --hosts.coordinator ADDRESS:PORT with --hosts.count
and --hosts.index. --json prints the result as JSON.

Every setting below is a flag too; the defaults shown are those of {source}."""


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path
    resume: bool
    seeds: int
    hosts: Hosts
    json: bool


def main(arguments: list[str]) -> int:
    named = bool(arguments) and not arguments[0].startswith("-")
    source = arguments[0] if named else "alphazero"
    recipe = Recipe.named(source)
    if {"-h", "--help"} & set(arguments):
        defaults, caveat = _defaults_to_show(recipe)
        tyro.cli(
            recipe.family.config_type,
            default=defaults,
            prog="jaxzero train PRESET|FILE.toml [--out DIR] [--resume] [--seeds K] [--json]",
            description=USAGE.format(source=source + caveat),
            args=["--help"],
        )
    if not named:
        raise UserError("name a preset or a .toml file first, as in: jaxzero train connect-four")
    changes = parse_changes(Options, recipe.family.config_type, "train", arguments[1:])
    as_json, hosts = changes.pop("json", False), Hosts(**changes.pop("hosts", {}))
    return on_hosts(
        hosts, lambda: report(train(source, **changes), as_json=as_json), ["train", *arguments]
    )


def _defaults_to_show(recipe: Recipe) -> tuple[RunConfig, str]:
    """The settings for `--help`, and a remark on what they still lack."""
    config, preset = recipe.config(), recipe.preset
    if preset is not None and preset.sized:
        return config, ", before it is sized to --env and the devices"
    if preset is None or not preset.scaled:
        return config, ""
    if is_built_in_name(config.env):  # Asking for help must not run a user's code.
        with contextlib.suppress(UserError):  # An emulator's extra may be missing.
            return recipe.config_for(recipe.make_env()), ""
    return config, ", before it is scaled to an accelerator"


def report(trained: Run | list[Run], *, as_json: bool) -> int:
    """Prints where each run stands, a line each, and gives the exit code."""
    finished = is_lead() and _print_runs(trained, as_json)
    return 0 if from_each(finished).any() else UNFINISHED


def _print_runs(trained: Run | list[Run], as_json: bool) -> bool:
    """Also says whether they are all finished."""
    runs, home = (
        (trained, trained[0].path.parent)
        if isinstance(trained, list)
        else ([trained], trained.path)
    )
    finished = [run.finished for run in runs]
    for run, done in zip(runs, finished, strict=True):
        last = (run.metrics or [{}])[-1]
        if as_json:
            print_json({"path": str(run.path), "finished": done} | last)
        elif last:
            work = f"{last['iteration']:,} iterations, {last['env_steps']:,} positions"
            print(f"{run.path}: {work}, {last['seconds']:.0f} s")
    if not all(finished):
        command = RunFolder(home).resume_command + _env_flag(runs[0])
        print(f"Saved early. To go on: {command}", file=sys.stderr)
    return all(finished)


def _env_flag(run: Run) -> str:
    return f" --env {shlex.quote(source_of(run.env))}" if "env" in run.algorithm.own_parts else ""
