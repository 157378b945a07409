"""The command `jaxzero tournament`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

import tyro

from jaxzero._utils.files import require_new
from jaxzero.cli.flags import AlgorithmNames, parse
from jaxzero.cli.output import print_json
from jaxzero.cli.tables import print_table
from jaxzero.config.base import Count, Whole
from jaxzero.runs.tournaments import Rating, tournament


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Plays every agent against every other, and prints Elo ratings with 95% intervals."""

    agents: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="AGENT...")]
    """The agents, as `jaxzero eval` takes them. A folder of seeds or a sweep enters each run."""
    games: Count = 100
    """How many games each pair plays, with the seats split evenly."""
    simulations: Whole | None = None
    """The search budget of all trained agents, in place of their own; 0 is the raw network."""
    snapshots: Whole | None = None
    """How many of each run's snapshots to enter. By default 10 for a lone run, and else none."""
    opening_moves: Whole | None = None
    """How many random moves start each game. By default up to 4, or none if the game has chance."""
    plot: Path | None = None
    """Also plot the ratings in this new .png, .svg or .pdf file. A run's snapshots form a curve."""
    against: Literal["minutes", "env-steps", "updates"] = "minutes"
    """The measure of training on the x-axis of that plot."""
    env: str | None = None
    """The game. It is needed if the game is your own, or if all the agents are bots."""
    algorithm: AlgorithmNames = ()
    """Your own algorithm as FILE.py:NAME, for a run that needs it. Repeat the flag for several."""
    seed: Whole = 0
    """The seed of the openings, the chance events and the agents' random choices."""
    json: bool = False
    """Print the ratings and the matches as JSON."""


def main(arguments: list[str]) -> None:
    options = dataclasses.asdict(parse(Options, "tournament", arguments))
    plot, against, as_json = options.pop("plot"), options.pop("against"), options.pop("json")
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
        result.plot(plot, against=against)


def _cells(rating: Rating) -> list[str]:
    elo = f"{rating.elo:+.0f}", "{:+.0f} to {:+.0f}".format(*rating.elo_interval)
    return [
        rating.agent,
        *elo,
        str(rating.games),
        f"{rating.score:.3f}",
        f"{rating.mean_return:+.3g}",
    ]
