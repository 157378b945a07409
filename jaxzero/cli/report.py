"""The command `jaxzero report`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import tyro

from jaxzero.cli.flags import AlgorithmNames, parse
from jaxzero.cli.output import print_json
from jaxzero.config.base import Whole
from jaxzero.reporting.page import report


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Writes one self-contained HTML page that compares runs' curves, time, settings and games."""

    runs: Annotated[tyro.conf.Positional[tuple[Path, ...]], tyro.conf.arg(metavar="DIR...")]
    """The folders to compare. Each holds a run, several seeds or a sweep."""
    out: Path
    """The page to write, FILE.html. It may replace an earlier report, but no other file."""
    games: Whole = 2
    """How many self-play games to show for each run or group of seeds, up to 10."""
    simulations: Whole | None = None
    """The search budget in those games. By default each agent has its own; 0 is the raw network."""
    env: str | None = None
    """Your own game, to show the games of the runs that play it."""
    algorithm: AlgorithmNames = ()
    """Your own algorithm as FILE.py:NAME, to show its runs' games. Repeat the flag for several."""
    seed: Whole = 0
    """The seed of the first game."""
    json: bool = False
    """Print the result as JSON."""


def main(arguments: list[str]) -> None:
    options = dataclasses.asdict(parse(Options, "report", arguments))
    as_json = options.pop("json")
    page = report(**options)
    size = page.stat().st_size
    if as_json:
        print_json({"file": str(page), "bytes": size})
    else:
        print(f"{page}: {size:,} bytes")
