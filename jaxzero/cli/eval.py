"""The command `jaxzero eval`."""

import dataclasses
import statistics
from pathlib import Path
from typing import TypedDict

import jax

from jaxzero._utils.files import require_new
from jaxzero.agents.outside import EngineConfig
from jaxzero.cli.flags import AgentName, AlgorithmNames, parse
from jaxzero.cli.game_log import GameLog, require_savable
from jaxzero.cli.output import print_json
from jaxzero.cli.stopping import unwinding_on_signals
from jaxzero.cli.tables import print_table, rounded
from jaxzero.config.base import Count, Whole
from jaxzero.errors import UserError
from jaxzero.evaluation.arena import Arena, Match, seated
from jaxzero.evaluation.openings import OpeningRule
from jaxzero.evaluation.solved import SolvedPositions
from jaxzero.evaluation.video import record_video, require_picture
from jaxzero.exact.exploitability import usual_measure
from jaxzero.runs.agents import agent_and_env, make_agent
from jaxzero.viz.scene import SEATS


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Plays an agent against opponents, and counts its mistakes on solved positions."""

    agent: AgentName
    """A run folder, DIR@ITERATION, an exported file, a bot, my_bot.py:NAME, gtp:... or uci:..."""
    opponent: tuple[str, ...] = ()
    """The agents to play against, each in all the other seats. The default is random, or none with
    --positions or one player."""
    games: Count = 100
    """How many games to play against each opponent, with the seats split evenly."""
    simulations: Whole | None = None
    """The search budget of all trained agents, in place of their own; 0 is the raw network."""
    positions: tuple[Path, ...] = ()
    """Files of solved positions. Each line has the moves, then W, D, L or x for each action."""
    opening_moves: Whole = 0
    """Start each game with this many random moves."""
    opening_region: Count | None = None
    """Make the random moves in the central square of a board, which has this many cells a side."""
    nash_conv: bool = True
    """In a game of hidden information that is small enough, also compute the exact NashConv."""
    save_games: Path | None = None
    """Also save the games in this new file: .sgf or .pgn if the game has one, or else .jsonl."""
    video: Path | None = None
    """Also record an episode, against the first opponent, in this new .gif file."""
    env: str | None = None
    """The game. It is needed if the game is your own, or if the agent is a bot."""
    algorithm: AlgorithmNames = ()
    """Your own algorithm as FILE.py:NAME, for a run that needs it. Repeat the flag for several."""
    engine: EngineConfig = EngineConfig()
    seed: Whole = 0
    """The seed of the openings, the chance events and the agents' random choices."""
    json: bool = False
    """Print the results as JSON."""


class Mistakes(TypedDict):
    """An agent's result on one file of solved positions."""

    file: str
    count: int
    mistake_rate: float


def main(arguments: list[str]) -> None:
    options = parse(Options, "eval", arguments)
    with unwinding_on_signals():
        _evaluate(options)


def _evaluate(options: Options) -> None:
    if options.video is not None:
        require_new(options.video, ".gif")
    agent, env = agent_and_env(
        options.agent, options.env, options.simulations, options.algorithm, options.engine
    )
    if options.video is not None:
        require_picture(env)
    usual = None if env.num_players == 1 else "random"
    names = options.opponent or ([] if options.positions and not options.video else [usual])
    opponents = [
        None
        if name is None
        else make_agent(
            name, env, options.simulations, algorithm=options.algorithm, engine=options.engine
        )
        for name in names
    ]
    files = [(path, SolvedPositions.read(env, path)) for path in options.positions]
    if files and agent.engine is not None:
        raise UserError("an engine plays whole games, and cannot take --positions; leave them out")
    if options.save_games is not None:
        require_savable(options.save_games, env, options.games * len(names))
    opening = OpeningRule(options.opening_moves, options.opening_region)
    arena = Arena(
        env, agent, opponents, options.games, opening, keep_moves=options.save_games is not None
    )
    log = GameLog(arena, [options.agent, *filter(None, names)], options.save_games)
    output: dict[str, object] = {}
    try:
        try:
            arena.play(jax.random.key(options.seed), log.add)
        finally:
            log.save()
        if options.nash_conv and (measure := usual_measure(env)) is not None:
            output["nash_conv"] = measure(agent)
        mistakes = [
            Mistakes(file=str(path), count=len(solved), mistake_rate=solved.mistake_rate(agent))
            for path, solved in files
        ]
        if options.video is not None:
            record_video(env, seated(env, agent, opponents[0]), options.seed, options.video)
    except BaseException:
        if results := [(names[index], match) for index, match in arena.matches().items()]:
            _print_results(results, {"unfinished": True}, options.json)
        raise
    if mistakes:
        output["positions"] = mistakes
    results = list(zip(names, arena.matches().values(), strict=True))
    _print_results(results, output, options.json)
    if not options.json:
        _print_mistakes(mistakes)
        if "nash_conv" in output:
            print(f"NashConv: {output['nash_conv']:.4f}")


def _print_results(
    results: list[tuple[str | None, Match]], others: dict[str, object], as_json: bool
) -> None:
    """Prints the matches as a table, or as JSON together with the `others`."""
    if as_json:
        matches = [{"opponent": name} | dataclasses.asdict(match) for name, match in results]
        print_json({"results": matches} | others)
    elif rows := [_cells(name, match) for name, match in results]:
        fullest = max(rows, key=len)  # A match that was cut short may have had only one seat.
        headings = list(fullest)
        print_table(headings, [[row.get(heading, "-") for heading in headings] for row in rows])


def _cells(opponent: str | None, match: Match) -> dict[str, str]:
    """Returns the table's row for one match, with each cell under its heading."""
    counts = ("games", "wins", "draws", "losses", "distinct_games", "truncated")
    cells = {
        "opponent": opponent or "-",
        **{count.removesuffix("_games"): str(getattr(match, count)) for count in counts},
        "win share": f"{match.win_share:.3f}",
        "its 95% interval": "{:.3f}-{:.3f}".format(*match.win_interval),
        "score": f"{match.score:.3f}",
        "95% interval": "{:.3f}-{:.3f}".format(*match.score_interval),
    }
    if len(match.by_seat) > 1:
        for seat, result in enumerate(match.by_seat[: len(SEATS)]):
            cells[f"as {SEATS[seat]}"] = f"{result.score:.3f}"
    _, high = match.return_interval
    cells["return"] = f"{rounded(match.mean_return, 4)} +-{rounded(high - match.mean_return, 2)}"
    return cells | {
        f"game's {name}" if name in cells else name: rounded(figure, 3)
        for name, figure in match.statistics.items()
    }


def _print_mistakes(files: list[Mistakes]) -> None:
    rows = [[row["file"], str(row["count"]), f"{row['mistake_rate']:.2%}"] for row in files]
    if len(files) > 1:
        rows.append(["mean", "", f"{statistics.mean(row['mistake_rate'] for row in files):.2%}"])
    print_table(["file", "positions", "mistakes"], rows)
