"""The command `jaxzero analyse`."""

import dataclasses
from pathlib import Path

from jaxzero.cli.flags import AgentName, AlgorithmNames, parse
from jaxzero.cli.output import print_json
from jaxzero.config.base import Whole
from jaxzero.evaluation.analysis import analyse
from jaxzero.evaluation.positions import read_positions
from jaxzero.runs.agents import agent_and_env


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Prints an agent's best move, value and policy for each position in a file."""

    agent: AgentName
    """A run folder, DIR@ITERATION, an exported file, connect-four, a bot, or my_bot.py:NAME."""
    positions: Path
    """A text or CSV file. The moves are in the column headed `moves`, or else in the first."""
    simulations: Whole | None = None
    """The search budget of a trained agent. By default it is its own; 0 is the raw network."""
    env: str | None = None
    """The game. It is needed if the game is your own, or if the agent is a bot."""
    algorithm: AlgorithmNames = ()
    """Your own algorithm as FILE.py:NAME, for a run that needs it. Repeat the flag for several."""
    json: bool = False
    """Print a line of JSON for each position."""


def main(arguments: list[str]) -> None:
    options = parse(Options, "analyse", arguments)
    agent, env = agent_and_env(options.agent, options.env, options.simulations, options.algorithm)
    positions = read_positions(env, options.positions)
    names, width = env.action_names, max(len(position.moves) for position in positions)
    for moves, best, value, policy in analyse(env, agent, positions):
        if options.json:
            row = {"moves": moves, "best": best, "value": value, "policy": policy.tolist()}
            print_json(row)
        else:
            likely = [f"{names[a]}:{policy[a]:.0%}" for a in (-policy).argsort()[:4] if policy[a]]
            print(f"{moves or '-':{width}}  best {best}  value {value:+.2f} ", *likely)
