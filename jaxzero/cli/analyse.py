"""The command `jaxzero analyse`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import tyro

from jaxzero.agents.base import Agent
from jaxzero.cli.flags import AgentName, AlgorithmNames, parse
from jaxzero.cli.output import print_json
from jaxzero.cli.reviews import review_file
from jaxzero.config.base import Count, Whole
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.evaluation.analysis import Opinion, action_names_after, analyse, answer_fen
from jaxzero.evaluation.positions import read_positions
from jaxzero.runs.agents import agent_and_env

LIKELY_MOVES = 4
"""How many of the likeliest moves are printed for a position."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Marks the mistakes in a game record, or gives an agent's opinion of some positions."""

    agent: AgentName
    """A run folder, DIR@ITERATION, an exported file, connect-four, a bot, or my_bot.py:NAME."""
    file: Annotated[tyro.conf.Positional[Path | None], tyro.conf.arg(metavar="RECORD")] = None
    """A file of games whose mistakes to mark: .sgf, .pgn or .jsonl."""
    record: Path | None = None
    """The same as RECORD."""
    positions: Path | None = None
    """A text or CSV file. The moves are in the column headed `moves`, or else in the first."""
    fen: str | None = None
    """One position of chess or Gardner chess, as a FEN in quotes."""
    game: Count | None = None
    """Which of the record's games to analyse, from 1. By default all are."""
    out: Path | None = None
    """A new file for the analysed games, with the marks added as comments."""
    overwrite: bool = False
    """Let --out replace a file, which may be the record itself."""
    simulations: Whole | None = None
    """The search budget of a trained agent. By default it is its own; 0 is the raw network."""
    env: str | None = None
    """The game. It is needed if the game is your own, or if the agent is a bot."""
    algorithm: AlgorithmNames = ()
    """Your own algorithm as FILE.py:NAME, for a run that needs it. Repeat the flag for several."""
    json: bool = False
    """Print a line of JSON for each position, or for each move of a record."""


def main(arguments: list[str]) -> None:
    options = parse(Options, "analyse", arguments)
    inputs = (options.file, options.record, options.positions, options.fen)
    if sum(each is not None for each in inputs) != 1:
        raise UserError("give one thing to analyse: a game record, --positions FILE or --fen FEN")
    record = options.file or options.record
    if record is None and (options.game or options.out or options.overwrite):
        raise UserError("--game, --out and --overwrite are for a game record; leave them out")
    if options.overwrite and options.out is None:
        raise UserError("--overwrite needs the file to replace; name it with --out")
    agent, env = agent_and_env(options.agent, options.env, options.simulations, options.algorithm)
    if record is not None:
        review_file(
            agent,
            env,
            record,
            game=options.game,
            out=options.out,
            overwrite=options.overwrite,
            as_json=options.json,
        )
    elif options.positions is not None:
        _analyse_positions(agent, env, options.positions, options.json)
    elif options.fen is not None:
        _analyse_fen(agent, env, options.fen, options.json)


def _analyse_positions(agent: Agent, env: Env, path: Path, as_json: bool) -> None:
    positions = read_positions(env, path)
    width = max(len(position.moves) for position in positions)
    for opinion in analyse(env, agent, positions):
        _print_opinion(opinion, "moves", width, as_json)


def _analyse_fen(agent: Agent, env: Env, fen: str, as_json: bool) -> None:
    answer = answer_fen(env, agent, fen)
    names = action_names_after(env, answer.state, fen)
    _print_opinion(Opinion(fen, answer.best, answer.value, answer.policy, names), "fen", 0, as_json)


def _print_opinion(opinion: Opinion, given_as: str, width: int, as_json: bool) -> None:
    moves, best, value, policy, names = opinion
    if as_json:
        print_json({given_as: moves, "best": best, "value": value, "policy": policy.tolist()})
        return
    likeliest = (-policy).argsort()[:LIKELY_MOVES].tolist()
    likely = [f"{names[action]}:{policy[action]:.0%}" for action in likeliest if policy[action]]
    print(f"{moves or '-':{width}}  best {best}  value {value:+.2f} ", *likely)
