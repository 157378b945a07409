"""The command `jaxzero export`."""

import dataclasses
from pathlib import Path

from jaxzero.cli.flags import AgentName, parse
from jaxzero.cli.output import print_json
from jaxzero.runs.run import load

COUNTED = {
    ".safetensors": "weights",
    ".mlir": "weights",
    ".json": "information_states",
    ".npz": "examples",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Writes a run's weights, its network as a program, its examples, or a small game's policy."""

    agent: AgentName
    """A run folder, a snapshot DIR@ITERATION, an exported file, or a shipped network."""
    out: Path
    """The file to create: .safetensors for weights, .mlir for the network in StableHLO, .npz for
    examples, or .json for a policy."""
    batch: int = 1
    """For .mlir: the number of positions that the program takes at once."""
    env: str | None = None
    """The run's game, which is needed if it is your own."""
    algorithm: str | None = None
    """The run's algorithm as FILE.py:NAME, which is needed if it has code of your own."""
    json: bool = False
    """Print the result as JSON."""


def main(arguments: list[str]) -> None:
    options = parse(Options, "export", arguments)
    player = load(options.agent, options.algorithm, env=options.env)
    count = player.export(options.out, batch=options.batch)
    what = COUNTED[options.out.suffix.lower()]
    if options.json:
        print_json({"file": str(options.out), what: count})
    else:
        print(f"{options.out}: {count:,} {what.replace('_', ' ')}")
