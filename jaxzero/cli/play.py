"""The command `jaxzero play`."""

import dataclasses

from jaxzero.agents.outside import EngineConfig
from jaxzero.cli.flags import AgentName, AlgorithmNames, parse
from jaxzero.cli.stopping import unwinding_on_signals
from jaxzero.config.base import Count, Whole
from jaxzero.playing.human_game import HumanGame, Seat, Strength
from jaxzero.playing.terminal import play_in_terminal


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Plays you against an agent. At the prompt, type a move, or hint, undo or quit."""

    agent: AgentName
    """A run folder, DIR@ITERATION, an exported file, a bot, my_bot.py:NAME, gtp:... or uci:..."""
    seat: Seat = "first"
    """Whether you move first, second or later. The agent takes all the other seats."""
    strength: Strength = "hard"
    """At medium, 15% of the agent's moves are random, and at easy 40% are."""
    simulations: Whole | None = None
    """The search budget of a trained agent. By default it is its own; 0 is the raw network."""
    games: Count = 1
    """How many games to play. You move to the next seat after each game."""
    env: str | None = None
    """The game. It is needed if the game is your own, or if the agent is a bot."""
    algorithm: AlgorithmNames = ()
    """Your own algorithm as FILE.py:NAME, for a run that needs it. Repeat the flag for several."""
    engine: EngineConfig = EngineConfig()
    seed: Whole | None = None
    """The seed of the cards, the dice and the random moves. By default it is a new one."""


def main(arguments: list[str]) -> None:
    options = dict(vars(parse(Options, "play", arguments)))
    agent, games = options.pop("agent"), options.pop("games")
    with unwinding_on_signals():
        human = HumanGame.against(agent, **options)
        try:
            play_in_terminal(human, games)
        finally:
            human.close()
