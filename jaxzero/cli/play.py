"""`jaxzero play`."""

import dataclasses

from jaxzero.cli.flags import AgentName, parse
from jaxzero.config.base import Count, Whole
from jaxzero.playing.human_game import HumanGame, Seat, Strength
from jaxzero.playing.terminal import play_in_terminal


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Plays you against an agent. At the prompt, type a move, or hint, undo or quit."""

    agent: AgentName
    """connect-four, a run folder, DIR@ITERATION, an exported file, or a bot such as mcts:1000."""
    seat: Seat = "first"
    """Yours."""
    strength: Strength = "hard"
    """At medium and easy, some of the agent's moves are random."""
    simulations: Whole | None = None
    """For a trained agent; by default its own, and 0 is the raw network."""
    games: Count = 1
    """The seats are swapped after each."""
    env: str | None = None
    """The game, if it is your own or the agent is a bot."""
    seed: Whole | None = None
    """For cards, dice and random moves; by default a new one."""


def main(arguments: list[str]) -> None:
    options = dataclasses.asdict(parse(Options, "play", arguments))
    agent, games = options.pop("agent"), options.pop("games")
    play_in_terminal(HumanGame.against(agent, **options), games)
