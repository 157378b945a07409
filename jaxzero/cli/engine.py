"""The command `jaxzero engine`."""

import dataclasses
import secrets

from jaxzero.cli.flags import AgentName, AlgorithmNames, parse
from jaxzero.config.base import Positive, Share, Whole
from jaxzero.engines.server.console import Console, reserved_standard_output, standard_input
from jaxzero.engines.server.serving import serve
from jaxzero.playing.served_agent import open_served_agent


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Serves an agent on standard input and output, for a GUI or a match program.

    It speaks GTP for Go, Othello, Hex and Gomoku, and UCI for chess and Gardner chess.
    """

    agent: AgentName
    """A run folder, DIR@ITERATION, an export, a shipped network, a bot, or my_bot.py:NAME."""
    simulations: Whole | None = None
    """The most simulations for a trained agent's move; 0 is the raw network. By default it thinks
    for as long as a time limit allows, or with no such limit for its own number of simulations."""
    seconds: Positive | None = None
    """The most time for a move. A game's clock may allow less."""
    resign: Share = 0.0
    """Resign, in GTP, when the chance of winning is below this, such as 0.02. 0 never resigns."""
    env: str | None = None
    """The game. It is needed if the game is your own, or if the agent is a bot."""
    algorithm: AlgorithmNames = ()
    """Your own algorithm as FILE.py:NAME, for a run that needs it. Repeat the flag for several."""
    seed: Whole | None = None
    """The seed of the agent's random choices. By default it is a new one."""


def main(arguments: list[str]) -> None:
    options = parse(Options, "engine", arguments)
    seed = secrets.randbits(31) if options.seed is None else options.seed
    with reserved_standard_output() as output:
        agent = open_served_agent(
            options.agent, options.env, options.simulations, options.algorithm
        )._replace(seconds=options.seconds, resign_below=options.resign, seed=seed)
        serve(agent, Console(standard_input(), output))
