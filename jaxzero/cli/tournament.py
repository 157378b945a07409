"""The command `jaxzero tournament`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

import tyro

from jaxzero._utils.files import require_new
from jaxzero.agents.outside import EngineConfig
from jaxzero.cli.flags import AlgorithmNames, parse
from jaxzero.cli.output import print_json
from jaxzero.cli.stopping import unwinding_on_signals
from jaxzero.cli.tables import print_table
from jaxzero.config.base import Count, Whole
from jaxzero.evaluation.arena import Match
from jaxzero.runs.entrants import make_entrants
from jaxzero.runs.tournaments import Rating, RoundRobin
from jaxzero.runs.user_algorithms import resolve_algorithms


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Plays every agent against every other, and prints Elo ratings with 95% intervals."""

    agents: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="AGENT...")]
    """The agents, as `jaxzero eval` takes them. A folder of seeds or a sweep enters each run."""
    games: Count = 100
    """How many games each match has, with the seats split evenly."""
    simulations: Whole | None = None
    """The search budget of all trained agents, in place of their own; 0 is the raw network."""
    snapshots: Whole | None = None
    """How many of each run's snapshots to enter. By default 10 for a lone run, and else none."""
    opening_moves: Whole | None = None
    """How many random moves start each game. By default up to 4, or none if the game has chance."""
    opening_region: Count | None = None
    """Make the random moves in the central square of a board, which has this many cells a side."""
    plot: Path | None = None
    """Also plot the ratings in this new .png, .svg or .pdf file. A run's snapshots form a curve."""
    against: Literal["minutes", "env-steps", "updates"] = "minutes"
    """The measure of training on the x-axis of that plot."""
    env: str | None = None
    """The game. It is needed if the game is your own, or if all the agents are bots."""
    algorithm: AlgorithmNames = ()
    """Your own algorithm as FILE.py:NAME, for a run that needs it. Repeat the flag for several."""
    engine: EngineConfig = EngineConfig()
    seed: Whole = 0
    """The seed of the openings, the chance events and the agents' random choices."""
    json: bool = False
    """Print the ratings and the matches as JSON."""


def main(arguments: list[str]) -> None:
    options = parse(Options, "tournament", arguments)
    if options.plot is not None:
        require_new(options.plot, ".png", ".svg", ".pdf")
    algorithms = resolve_algorithms(options.algorithm)
    with unwinding_on_signals():
        env, entrants = make_entrants(
            options.agents,
            options.env,
            options.simulations,
            options.snapshots,
            algorithms,
            options.engine,
        )
        round_robin = RoundRobin(
            env, entrants, options.games, options.opening_moves, options.opening_region
        )
        try:
            result = round_robin.play(options.seed)
        except BaseException:
            if matches := round_robin.matches():
                _print_results([], matches, options.json)
            raise
    _print_results(result.ratings, result.matches, options.json)
    if options.plot is not None:
        result.plot(options.plot, against=options.against)


def _print_results(
    ratings: list[Rating], matches: dict[tuple[str, str], Match], as_json: bool
) -> None:
    """Prints the ratings, or the matches so far of a tournament that was cut short and has none."""
    if as_json:
        rows = [
            {"agent": agent, "opponent": opponent} | dataclasses.asdict(match)
            for (agent, opponent), match in matches.items()
        ]
        print_json({"ratings": list(map(dataclasses.asdict, ratings)), "matches": rows})
    elif ratings:
        headings = ["agent", "Elo", "95% interval", "games", "score", "return"]
        print_table(headings, list(map(_cells, ratings)))
    else:
        counts = ["games", "wins", "draws", "losses"]
        cells = [
            [" against ".join(pair), *(str(getattr(match, count)) for count in counts)]
            for pair, match in matches.items()
        ]
        print_table(["match", *counts], cells)


def _cells(rating: Rating) -> list[str]:
    elo = f"{rating.elo:+.0f}", "{:+.0f} to {:+.0f}".format(*rating.elo_interval)
    return [
        rating.agent,
        *elo,
        str(rating.games),
        f"{rating.score:.3f}",
        f"{rating.mean_return:+.3g}",
    ]
