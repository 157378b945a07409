"""A person's game against an agent, which both the terminal and the notebook widget show."""

import dataclasses
import secrets
from pathlib import Path
from typing import Literal, Self

import numpy as np

from jaxzero.agents.outside import RESIGN, EngineConfig
from jaxzero.agents.thinking import thinking_agent
from jaxzero.config.base import Whole, checked
from jaxzero.envs.base import CHANCE, Env, moves_left
from jaxzero.envs.planning import needs_value_per_player
from jaxzero.errors import UserError
from jaxzero.evaluation.decisions import best_actions
from jaxzero.evaluation.game import Game
from jaxzero.games.chess_notations import chess_game_of
from jaxzero.runs.agents import agent_and_env
from jaxzero.runs.player import Player
from jaxzero.runs.user_algorithms import GivenAlgorithms
from jaxzero.viz.scene import SEATS

Seat = Literal["first", "second", "third", "fourth", "fifth", "sixth"]
Strength = Literal["easy", "medium", "hard"]
RANDOM_SHARES = {"easy": 0.4, "medium": 0.15, "hard": 0}
"""The share of the agent's moves that are random, at each strength."""


@dataclasses.dataclass
class HumanGame:
    """A game between a person and an agent, with hints and undo.

    The agent is given every seat, so that it can advise the person from what the person sees.

    Attributes:
        seat: The person's seat, which is 0 for the first player.
        random_share: The share of the agent's moves that are random.
        turns: Each position at which the person was to move, and then the last if the game is over.
    """

    seat: int
    random_share: float
    turns: list[Game]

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
        algorithm: GivenAlgorithms | None = None,
        engine: EngineConfig | None = None,
    ) -> Self:
        """Starts a game against the agent `name`. The arguments are those of `jaxzero.play`."""
        number = SEATS.index(checked("seat", seat, Seat))
        share = RANDOM_SHARES[checked("strength", strength, Strength)]
        seed = checked("seed", secrets.randbits(30) if seed is None else seed, Whole)
        agent, game = agent_and_env(name, env, simulations, algorithm, engine)
        if game.num_players == 1:
            raise UserError(f"{game.name} has one player; watch it with eval --video")
        if number >= game.num_players:
            raise UserError(f"{game.name} has {game.num_players} players, and so no {seat} seat")
        started, players = cls(number, share, []), [thinking_agent(game, agent)] * game.num_players
        started._play_agents_moves(Game.start(game, players, seed))
        if not started.game.finished:  # Compile a move now, and not while the person waits for one.
            started.game.after(started.game.choice(random_share=1))
        return started

    @property
    def game(self) -> Game:
        """The present position."""
        return self.turns[-1]

    @property
    def moves(self) -> dict[str, int]:
        """The person's legal actions, by name."""
        names = self.game.env.move_names(state := self.game.state)
        return {names[action]: action for action in np.flatnonzero(moves_left(state)).tolist()}

    @property
    def colour(self) -> str | None:
        """The colour of the person's stones or pieces, or `None` if the game has only cards."""
        scene = self.game.env.scene(self.game.state, self.seat)
        boards = [grid.sides for grid in scene if not grid.cards and self.seat < len(grid.sides)]
        return boards[0][self.seat] if boards else None

    def understood(self, typed: str) -> int | None:
        """Returns the legal action that `typed` names, in play's or position files' notation."""
        if meant := self._chess_moves_meant(typed):
            return meant[0] if len(meant) == 1 else None
        written = self.game.env.action_names
        known = {written[action]: action for action in self.moves.values()} | self.moves
        loosely = {_normalise(name): action for name, action in known.items()}
        return known.get(typed.strip(), loosely.get(_normalise(typed)))

    def refusal(self, typed: str) -> str:
        """Returns the reason why `typed` is not understood."""
        if meant := self._chess_moves_meant(typed):
            names = sorted(name for name, action in self.moves.items() if action in meant)
            return f"{typed[:20]!r} could be {' or '.join(names)}"
        return f"{typed[:20]!r} is not a legal move"

    def move(self, action: int) -> None:
        """Plays the person's `action`, and then the agent's replies."""
        self._play_agents_moves(self.game.after(action))

    def undo(self) -> bool:
        """Takes back the person's last move and the replies, and returns whether it could.

        The dice will fall as they did before, but the cards that are not yet dealt are shuffled.
        """
        hidden = self.game.env.hidden_information
        if len(self.turns) < 2 or (hidden and self.game.finished):
            return False
        seed = self.turns.pop().seed
        if hidden:  # Otherwise the person would know a card to come from the deck.
            self.turns[-1] = dataclasses.replace(self.game, seed=seed + 1)
        return True

    def restart(self) -> None:
        """Starts a new game, with new cards or dice."""
        game = self.game
        self.close()
        self.turns = []
        self._play_agents_moves(Game.start(game.env, game.players, game.seed + 1))

    def close(self) -> None:
        """Ends the opponent's process, if it is an outside engine."""
        if self.turns:
            self.game.close()

    @property
    def news(self) -> str:
        """A description of the moves that were made since the person's previous turn."""
        known = len(self.turns[-2].events) if len(self.turns) > 1 else 0
        opponent = "Engine" if self.game.players[0].engine else "jaxzero"
        seats = range(len(self.game.players))
        who = {seat: f"Player {seat + 1}" if len(seats) > 2 else opponent for seat in seats}
        who |= {self.seat: "You", CHANCE: "Chance"}
        secret = self.game.env.hidden_information and not self.game.env.open_moves
        news: list[str] = []
        for player, name in self.game.events[known:]:
            is_hidden = secret and player != self.seat
            line = f"{who[player]}: {'a move' if is_hidden else name}."
            if not (is_hidden and news[-1:] == [line]):  # How often they moved may be a secret too.
                news.append(line)
        return "  ".join(news)

    @property
    def verdict(self) -> str:
        """The result of the game, or until then the agent's estimate of the person's return.

        The estimate is made from the person's seat, so that it does not reveal the agent's cards.
        """
        game, mine = self.game, self.game.returns[self.seat]
        if not game.finished and not game.players[self.seat].estimates:
            return ""
        if not game.finished:
            is_duel = game.env.max_return == 1 and not needs_value_per_player(game.env)
            scale = " (-1 is a loss, +1 a win)" if is_duel else ""
            return f"Its estimate for you: {mine + game.decision.value:+.2f}{scale}."
        if needs_value_per_player(game.env):
            mine -= np.delete(game.returns, self.seat).max()
        margin = f" by {abs(mine):g}" if game.env.max_return != 1 else ""
        result = "It is a draw" if mine == 0 else f"You {'win' if mine > 0 else 'lose'}{margin}"
        return f"{result}, at the move limit." if game.state.truncated else f"{result}."

    @property
    def hint(self) -> str:
        """The move that the agent would make in the person's place, with its likeliest moves."""
        game = self.game
        if game.finished:
            return "The game is over."
        if game.decision.action == RESIGN:
            return "Hint: the engine would resign."
        policy, names = game.decision.policy, game.env.move_names(game.state)
        likely = [action for action in np.argsort(-policy)[:4] if policy[action] >= 0.005]
        shares = ", ".join(f"{names[action]}: {policy[action]:.0%}" for action in likely)
        return f"Hint: {names[int(best_actions(game.players[0], game.decision))]} ({shares})."

    def _chess_moves_meant(self, typed: str) -> list[int]:
        chess = chess_game_of(self.game.env)
        return [] if chess is None else chess.actions_meant(self.game.state, typed)

    def _play_agents_moves(self, game: Game) -> None:
        while not game.finished and game.mover != self.seat:
            game = game.after(game.choice(self.random_share))
        self.turns.append(game)


def _normalise(name: str) -> str:
    return "".join(name.casefold().split())
