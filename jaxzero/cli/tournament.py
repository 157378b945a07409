"""`jaxzero tournament`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import tyro

from jaxzero._utils.files import require_new
from jaxzero.cli.flags import parse
from jaxzero.cli.output import print_json
from jaxzero.cli.tables import print_table
from jaxzero.config.base import Count, Whole
from jaxzero.runs.tournaments import Rating, tournament


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Plays everyone against everyone, and gives Elo ratings with 95% intervals."""

    agents: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="AGENT...")]
    """Runs, folders of seeds, snapshots DIR@ITERATION, exported files, connect-four, or bots."""
    games: Count = 100
    """Per pair, with the seats split evenly."""
    simulations: Whole | None = None
    """For every trained agent; by default each one's own, and 0 is the raw network."""
    snapshots: Whole | None = None
    """Enter this many of each run's; by default ten for a run that is alone, and otherwise none."""
    opening_moves: Whole | None = None
    """Random ones; by default four, fewer in a short game, and none in a game with chance."""
    plot: Path | None = None
    """Also draw the ratings, over time for a run's snapshots, in this new .png, .svg or .pdf."""
    env: str | None = None
    """The game, if it is your own or the agents are all bots."""
    seed: Whole = 0
    json: bool = False
    """Print JSON."""


def main(arguments: list[str]) -> None:
    options = dataclasses.asdict(parse(Options, "tournament", arguments))
    plot, as_json = options.pop("plot"), options.pop("json")
    if plot is not None:
        require_new(plot, ".png", ".svg", ".pdf")
    result = tournament(**options)
    if as_json:
        matches = [
            {"agent": agent, "opponent": opponent} | dataclasses.asdict(match)
            for (agent, opponent), match in result.matches.items()
        ]
        ratings = list(map(dataclasses.asdict, result.ratings))
        print_json({"ratings": ratings, "matches": matches})
    else:
        headings = ["agent", "Elo", "95% interval", "games", "score", "return"]
        print_table(headings, list(map(_cells, result.ratings)))
    if plot is not None:
        result.plot(plot)


def _cells(rating: Rating) -> list[str]:
    elo = f"{rating.elo:+.0f}", "{:+.0f} to {:+.0f}".format(*rating.elo_interval)
    return [
        rating.agent,
        *elo,
        str(rating.games),
        f"{rating.score:.3f}",
        f"{rating.mean_return:+.3g}",
    ]
