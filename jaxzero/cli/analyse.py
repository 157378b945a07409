"""`jaxzero analyse`."""

import dataclasses
from pathlib import Path

from jaxzero.cli.flags import AgentName, parse
from jaxzero.cli.output import print_json
from jaxzero.config.base import Whole
from jaxzero.evaluation.analysis import analyse
from jaxzero.evaluation.positions import read_positions
from jaxzero.runs.agents import agent_and_env


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Gives an agent's best move, value and policy for each position in a file."""

    agent: AgentName
    """connect-four, a run folder, DIR@ITERATION, an exported file, or a bot such as mcts:1000."""
    positions: Path
    """A text or CSV file with the moves in the column headed `moves`, or in its first."""
    simulations: Whole | None = None
    """By default the agent's own; 0 is the raw network."""
    env: str | None = None
    """The game, if it is your own or the agent is a bot."""
    json: bool = False
    """Print JSON Lines."""


def main(arguments: list[str]) -> None:
    options = parse(Options, "analyse", arguments)
    agent, env = agent_and_env(options.agent, options.env, options.simulations)
    positions = read_positions(env, options.positions)
    names, width = env.action_names, max(len(position.moves) for position in positions)
    for moves, best, value, policy in analyse(env, agent, positions):
        if options.json:
            row = {"moves": moves, "best": best, "value": value, "policy": policy.tolist()}
            print_json(row)
        else:
            likely = [f"{names[a]}:{policy[a]:.0%}" for a in (-policy).argsort()[:4] if policy[a]]
            print(f"{moves or '-':{width}}  best {best}  value {value:+.2f} ", *likely)
