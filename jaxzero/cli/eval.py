"""`jaxzero eval`."""

import dataclasses
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from jaxzero._utils.files import require_new
from jaxzero.cli.flags import AgentName, parse
from jaxzero.cli.output import print_json
from jaxzero.cli.tables import print_table
from jaxzero.config.base import Count, Whole
from jaxzero.evaluation.arena import play_matches, seated
from jaxzero.evaluation.solved import SolvedPositions
from jaxzero.evaluation.video import record_video
from jaxzero.exact.enumeration import exploitable_tree
from jaxzero.runs.agents import agent_and_env, make_agent


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Plays an agent against opponents, and counts its mistakes on solved positions."""

    agent: AgentName
    """connect-four, a run folder, DIR@ITERATION, an exported file, or a bot such as mcts:1000."""
    opponent: tuple[str, ...] = ()
    """Agents, a row each. With no --positions either, random; none in a one-player game."""
    games: Count = 100
    """Per opponent, with the seats split evenly."""
    simulations: Whole | None = None
    """For every trained agent; by default each one's own, and 0 is the raw network."""
    positions: tuple[Path, ...] = ()
    """Files of solved positions: the moves, then W, D, L or x for each action."""
    opening_moves: Whole = 0
    """Start each game with this many random moves."""
    video: Path | None = None
    """Also record an episode, against the first opponent, in this new .gif file."""
    env: str | None = None
    """The game, if it is your own or the agent is a bot."""
    seed: Whole = 0
    json: bool = False
    """Print JSON."""


def main(arguments: list[str]) -> None:
    options = parse(Options, "eval", arguments)
    if options.video is not None:
        require_new(options.video, ".gif")
    agent, env = agent_and_env(options.agent, options.env, options.simulations)
    usual = None if env.num_players == 1 else "random"
    names = options.opponent or ([] if options.positions and not options.video else [usual])
    opponents = [
        None if name is None else make_agent(name, env, options.simulations) for name in names
    ]
    files = [(path, SolvedPositions.read(env, path)) for path in options.positions]
    key = jax.random.key(options.seed)
    matches = play_matches(
        env, agent, opponents, options.games, key, opening_moves=options.opening_moves
    )
    rows = zip(names, map(dataclasses.asdict, matches), strict=True)
    output: dict[str, Any] = {"results": [{"opponent": name} | row for name, row in rows]}
    if (tree := exploitable_tree(env)) is not None:
        output["nash_conv"] = tree.nash_conv(tree.policy_of(agent))
    if files:
        output["positions"] = [
            {"file": str(path), "count": len(solved), "mistake_rate": solved.mistake_rate(agent)}
            for path, solved in files
        ]
    if options.video is not None:
        record_video(env, seated(env, agent, opponents[0]), options.seed, options.video)
    if options.json:
        print_json(output)
    else:
        _print_matches(output["results"])
        _print_mistakes(output.get("positions", []))
        if tree is not None:
            print(f"NashConv: {output['nash_conv']:.4f}")


def _print_matches(results: list[dict[str, Any]]) -> None:
    if rows := [_cells(row) for row in results]:
        print_table(list(rows[0]), [list(row.values()) for row in rows])


def _cells(row: dict[str, Any]) -> dict[str, str]:
    counts = ("games", "wins", "draws", "losses", "distinct_games", "truncated")
    mean, (_, high) = row["mean_return"], row["return_interval"]
    return {
        "opponent": row["opponent"] or "-",
        **{count.removesuffix("_games"): str(row[count]) for count in counts},
        "score": f"{row['score']:.3f}",
        "95% interval": "{:.3f}-{:.3f}".format(*row["score_interval"]),
        **_by_seat(row["by_seat"]),
        "return": f"{mean:.4g} +-{high - mean:.2g}",
        **{name: f"{figure:.3g}" for name, figure in row["statistics"].items()},
    }


def _by_seat(seats: Sequence[dict[str, Any]]) -> dict[str, str]:
    scores = {"as first": seats[0], "as second": seats[-1]} if len(seats) > 1 else {}
    return {heading: f"{seat['score']:.3f}" for heading, seat in scores.items()}


def _print_mistakes(files: list[dict[str, Any]]) -> None:
    rows = [[row["file"], str(row["count"]), f"{row['mistake_rate']:.2%}"] for row in files]
    if len(files) > 1:
        rows.append(["mean", "", f"{statistics.mean(row['mistake_rate'] for row in files):.2%}"])
    print_table(["file", "positions", "mistakes"], rows)
