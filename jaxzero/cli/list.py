"""The command `jaxzero list`."""

import dataclasses

from jaxzero.algorithms.presets import ACCELERATOR, PRESETS, accelerator_form
from jaxzero.cli.flags import parse
from jaxzero.cli.output import print_json
from jaxzero.games.registry import descriptions
from jaxzero.storage.exports import SHIPPED


@dataclasses.dataclass(frozen=True)
class Options:
    """Shows the presets, envs and shipped networks, with a line for each."""

    json: bool = False
    """Print a line of JSON for each."""


def main(arguments: list[str]) -> None:
    options = parse(Options, "list", arguments)
    rows = [("preset", name, preset.description) for name, preset in PRESETS.items()]
    rows += [("form", f"PRESET{ACCELERATOR}", "any preset, sized for one GPU or TPU (unmeasured)")]
    rows += [("env", name, description) for name, description in descriptions().items()]
    rows += [("network", name, f"trained, and shipped: jaxzero play {name}") for name in SHIPPED]
    for kind, name, description in rows:
        row = {"kind": kind, "name": name, "description": description}
        if kind == "preset":
            row["accelerator_form"] = accelerator_form(name)
        if options.json:
            print_json(row)
        else:
            print(f"{kind:8}{name:28}{description}")
