"""The command `jaxzero train`."""

import contextlib
import dataclasses
from pathlib import Path

import tyro

from jaxzero.algorithms.config import RunConfig
from jaxzero.cli.flags import parse_changes, split_flags
from jaxzero.cli.hosts import Hosts, on_hosts
from jaxzero.cli.results import print_results
from jaxzero.errors import UserError
from jaxzero.games.registry import is_built_in_name
from jaxzero.runs.cpu_devices import reserve_cpu_devices
from jaxzero.runs.recipes import Recipe
from jaxzero.runs.user_algorithms import names_user_code
from jaxzero.training.api import train

USAGE = "jaxzero train PRESET|FILE.toml|FILE.py:NAME [--out DIR] [--resume] [--seeds K] [--json]"
DESCRIPTION = """Trains a preset (see `jaxzero list`), a .toml config, or your own algorithm.
PRESET-accelerator is the same preset with sizes for one GPU or TPU; those sizes have not been
measured on one. In FILE.py:NAME, NAME is a function make(env, config) that returns a
jaxzero.Algorithm, or a subclass of jaxzero.Algorithm.

--out DIR is the run's folder, which by default is a new one under runs/. --resume continues the run
in DIR with its stored settings, if there is one. --seeds K trains K runs at once, in DIR/seed-N.
--sweep SETTING VALUE... trains a run for each value of a float setting at once, in
DIR/SETTING=VALUE; repeat the flag to sweep the grid of several settings.
--hosts.detect joins several processes, as does --hosts.coordinator ADDRESS:PORT with --hosts.count
and --hosts.index. --json prints the result as JSON.

Every setting below is a flag too. The defaults shown are those of {source}."""


@dataclasses.dataclass(frozen=True)
class Options:
    """The flags of `train` that are not settings. `DESCRIPTION` explains them."""

    out: Path
    resume: bool
    seeds: int
    sweep: tuple[str, ...]
    hosts: Hosts
    json: bool


def main(arguments: list[str]) -> int:
    is_named = bool(arguments) and not arguments[0].startswith("-")
    if {"-h", "--help"} & set(arguments):
        _show_help(arguments[0] if is_named else "alphazero")
    if not is_named:
        raise UserError(
            "name a preset, a .toml file or FILE.py:NAME first, as in: jaxzero train connect-four"
        )
    source = arguments[0]
    sweep_flags, flags = split_flags(arguments[1:], lambda flag: flag == "--sweep")
    sweep = _parse_sweep(sweep_flags)
    # Importing a user's algorithm may start JAX, so the hosts and devices are settled before that.
    early_flags, _ = split_flags(flags, _is_about_hardware)
    early = parse_changes([Options, RunConfig], "train", early_flags)
    hosts = Hosts(**early.pop("hosts", {}))

    def run() -> int:
        if names_user_code(source):
            reserve_cpu_devices(RunConfig().replace(**early), sweep="--sweep" in flags)
        changes = parse_changes([Options, _config_type(Recipe.named(source))], "train", flags)
        changes.pop("hosts", None)
        as_json = changes.pop("json", False)
        trained = train(source, sweep=sweep, **changes) if sweep else train(source, **changes)
        runs = trained if isinstance(trained, list) else [trained]
        # Seeds and a sweep each put the runs one folder deeper.
        home = runs[0].path.parent if "seeds" in changes else runs[0].path
        return print_results(runs, home.parent if sweep else home, as_json=as_json)

    return on_hosts(hosts, run, ["train", *arguments])


def _parse_sweep(words: list[str]) -> dict[str, list[str]]:
    """Returns the values of each `--sweep SETTING VALUE...`, as typed, by the setting's name."""
    groups: list[list[str]] = []
    for word in words:
        if word.startswith("--"):
            _, equals, setting = word.partition("=")
            groups.append([setting] if equals else [])
        else:
            groups[-1].append(word)
    grid: dict[str, list[str]] = {}
    for group in groups:
        if len(group) < 2:
            raise UserError(
                "--sweep needs a setting, without its dashes, and then its values, as in: "
                "--sweep optimizer.learning-rate 1e-3 2e-3"
            )
        name, *values = group
        if (setting := name.replace("-", "_")) in grid:
            raise UserError(f"{name} is swept twice; give all its values after one --sweep")
        grid[setting] = values
    return grid


def _is_about_hardware(flag: str) -> bool:
    return flag in ("--devices", "--cpu-devices") or flag.startswith("--hosts.")


def _config_type(recipe: Recipe) -> type[RunConfig]:
    """Returns the class whose settings are flags."""
    if recipe.code is not None and not recipe.code.takes_config:
        return RunConfig
    return recipe.family.config_type


def _show_help(source: str) -> None:
    """Prints the help with the settings of `source`, and exits."""
    defaults, caveat = _defaults_to_show(Recipe.named(source))
    description = DESCRIPTION.format(source=source + caveat)
    tyro.cli(type(defaults), default=defaults, prog=USAGE, description=description, args=["--help"])


def _defaults_to_show(recipe: Recipe) -> tuple[RunConfig, str]:
    """Returns the settings for `--help`, and a remark on what may still change them."""
    config, preset = recipe.config(), recipe.preset
    if recipe.code is not None and not recipe.code.takes_config:
        return RunConfig(), " if it does not set its own"
    if preset is not None and preset.sized:
        return config, ", before it is sized to --env and the devices"
    if preset is None or not preset.scaled:
        return config, ""
    if is_built_in_name(config.env):  # Asking for help must not run the code of a user's game.
        with contextlib.suppress(UserError):  # An emulator's extra may be missing.
            return recipe.config_for(recipe.make_env()), ""
    return config, ", before it is scaled to an accelerator"
