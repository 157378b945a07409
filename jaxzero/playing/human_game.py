"""A person's side of a game against an agent, whatever shows it."""

import dataclasses
import secrets
from pathlib import Path
from typing import Literal, Self

import numpy as np

from jaxzero.config.base import Whole, checked
from jaxzero.envs.base import CHANCE, Env, moves_left
from jaxzero.errors import UserError
from jaxzero.evaluation.analysis import best_actions
from jaxzero.evaluation.game import Game
from jaxzero.runs.agents import agent_and_env
from jaxzero.runs.player import Player
from jaxzero.viz.scene import SEATS

Seat = Literal["first", "second"]
Strength = Literal["easy", "medium", "hard"]
RANDOM_SHARES = {"easy": 0.4, "medium": 0.15, "hard": 0}
"""Of the agent's moves."""


@dataclasses.dataclass
class HumanGame:
    """The agent has both seats of the game, so that it can advise from what the person sees."""

    seat: int
    random_share: float
    turns: list[Game]
    """Each position at which the person was to move, and then perhaps the last."""

    @classmethod
    def against(
        cls,
        name: str | Path | Player,
        *,
        env: str | Env | None,
        seat: Seat,
        strength: Strength,
        simulations: int | None,
        seed: int | None,
    ) -> Self:
        number = SEATS.index(checked("seat", seat, Seat))
        share = RANDOM_SHARES[checked("strength", strength, Strength)]
        seed = checked("seed", secrets.randbits(30) if seed is None else seed, Whole)
        agent, game = agent_and_env(name, env, simulations)
        if game.num_players != 2:
            raise UserError(f"{game.name} is not a game for two; watch it with eval --video")
        sitting = cls(number, share, [])
        sitting._go_on(Game.start(game, [agent, agent], seed))
        if not sitting.game.finished:  # Compile a move now, and not while the person waits for one.
            sitting.game.after(sitting.game.choice())
        return sitting

    @property
    def game(self) -> Game:
        return self.turns[-1]

    @property
    def moves(self) -> dict[str, int]:
        """The person's legal actions, by name."""
        names = self.game.env.move_names(state := self.game.state)
        return {names[action]: action for action in np.flatnonzero(moves_left(state)).tolist()}

    @property
    def has_stones(self) -> bool:
        return any(not grid.cards for grid in self.game.env.scene(self.game.state, self.seat))

    def understood(self, typed: str) -> int | None:
        """The legal action that `typed` names, also in the notation of position files."""
        written = self.game.env.action_names
        known = {written[action]: action for action in self.moves.values()} | self.moves
        loosely = {_plain(name): action for name, action in known.items()}
        return known.get(typed.strip(), loosely.get(_plain(typed)))

    def move(self, action: int) -> None:
        self._go_on(self.game.after(action))

    def undo(self) -> bool:
        """Takes back the person's last move and the replies, if it can. Dice will fall the same."""
        hidden = self.game.env.hidden_information
        if len(self.turns) < 2 or (hidden and self.game.finished):
            return False
        seed = self.turns.pop().seed
        if hidden:  # Or the person would know a card to come, which the agent may then draw.
            self.turns[-1] = dataclasses.replace(self.game, seed=seed + 1)
        return True

    def restart(self) -> None:
        """A new game, with new luck."""
        game, self.turns = self.game, []
        self._go_on(Game.start(game.env, game.players, game.seed + 1))

    @property
    def news(self) -> str:
        """What has happened since the person last had the turn."""
        known = len(self.turns[-2].events) if len(self.turns) > 1 else 0
        who = {self.seat: "You", 1 - self.seat: "jaxzero", CHANCE: "Chance"}
        secret = self.game.env.hidden_information and not self.game.env.open_moves
        return "  ".join(
            f"{who[player]}: {'a move' if secret and player != self.seat else name}."
            for player, name in self.game.events[known:]
        )

    @property
    def verdict(self) -> str:
        """The result, or the agent's estimate. Its own would give away the cards that it holds."""
        game, mine = self.game, self.game.returns[self.seat]
        if not game.finished and not game.players[self.seat].estimates:
            return ""
        if not game.finished:
            scale = " (-1 is a loss, +1 a win)" * (game.env.max_return == 1)
            return f"Its estimate for you: {mine + game.decision.value:+.2f}{scale}."
        if not game.env.zero_sum and game.env.num_players == 2:
            mine -= game.returns[1 - self.seat]
        margin = f" by {abs(mine):g}" * (game.env.max_return != 1)
        result = "It is a draw" if mine == 0 else f"You {'win' if mine > 0 else 'lose'}{margin}"
        return result + ", at the move limit" * bool(game.state.truncated) + "."

    @property
    def hint(self) -> str:
        game = self.game
        if game.finished:
            return "The game is over."
        policy, names = game.decision.policy, game.env.move_names(game.state)
        likely = [action for action in np.argsort(-policy)[:4] if policy[action] >= 0.005]
        shares = ", ".join(f"{names[action]}: {policy[action]:.0%}" for action in likely)
        return f"Hint: {names[int(best_actions(game.players[0], game.decision))]} ({shares})."

    def _go_on(self, game: Game) -> None:
        while not game.finished and game.mover != self.seat:
            game = game.after(game.choice(self.random_share))
        self.turns.append(game)


def _plain(name: str) -> str:
    return "".join(name.casefold().split())
