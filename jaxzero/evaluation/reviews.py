"""Asks an agent about every move of a recorded game, and marks the mistakes."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxzero._utils.trees import in_batches, stacked
from jaxzero.agents.base import Agent
from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.envs.planning import require_plannable
from jaxzero.errors import UserError
from jaxzero.evaluation.decisions import best_actions, decide, timesteps_at
from jaxzero.evaluation.device_batches import batch_size, with_params_on_device
from jaxzero.records.base import GameRecord
from jaxzero.records.replay import move_weights, replay, state_after

MARKS = {"blunder": 0.6, "mistake": 0.3, "inaccuracy": 0.15}
"""The least loss that earns each mark, as a share of the game's largest return."""
BATCH = 32
"""The most positions in one call. It is the same for every record, so an agent compiles once."""
MAX_OUTCOMES = 256
"""The most ways in which chance may follow one move."""


class ReviewedMove(NamedTuple):
    """An agent's opinion of one move. Values are what the move's player can expect from then on."""

    number: int
    """The move's place in the record, from 1. Every player's moves count, and so do chance's."""
    player: int
    """The seat of the player who made it."""
    move: str
    """The name of the move that was played."""
    value: float
    """The value of the move that was played."""
    best: str
    """The name of the move that the agent would have played."""
    best_value: float
    """The value of the agent's move."""
    loss: float
    """How much less the played move is worth than the agent's. It is never below 0."""
    mark: str
    """`blunder`, `mistake` or `inaccuracy` if the loss is large enough, or else an empty string."""


@dataclasses.dataclass(frozen=True, eq=False)
class Review:
    """An agent's opinion of a whole game, as `review_game` returns it."""

    record: GameRecord = dataclasses.field(repr=False)
    """The game that was reviewed."""
    moves: Sequence[ReviewedMove]
    """The opinion of each move that a player made, in order."""

    def marked_record(self) -> GameRecord:
        """Returns the record with a comment on each marked move, after any that it already has."""
        added = {
            each.number: f"{each.mark.capitalize()}: {each.move} is worth {each.value:+.2f}, "
            f"and {each.best} is worth {each.best_value:+.2f}."
            for each in self.moves
            if each.mark
        }
        known = self.record.comments
        new = {number: text for number, text in added.items() if text not in known.get(number, "")}
        return self.record.with_comments(new)


class _Outcome(NamedTuple):
    """One way in which chance may follow a move, until a player is to move or the game is over."""

    probability: float
    rewards: np.ndarray
    state: State


def review_game(agent: Agent, record: GameRecord) -> Review:
    """Compares each move of a game with the move that `agent` would have played.

    A move is worth its reward and the agent's value of the position that it leads to, averaged over
    any dice that follow. Its loss is how much less it is worth than the agent's own move. A loss
    of 0.15 of the game's largest return is an inaccuracy, 0.3 a mistake, and 0.6 a blunder.

    Args:
        agent: An agent for the record's game, which must estimate values.
        record: The game, as `read_games` returns it.

    Returns:
        The opinion of every move.

    Raises:
        UserError: If the game has hidden information or unlisted chances, or if a move is illegal.

    Example:
        >>> import jaxzero as jz
        >>> env = jz.make_env("tic-tac-toe")
        >>> record = jz.GameRecord(env, actions=[4, 1, 0])
        >>> review = jz.review_game(jz.make_agent("minimax:9", env), record)
        >>> [move.mark for move in review.moves]
        ['', 'blunder', '']
    """
    env = record.env
    require_plannable(env, "a review")
    if not agent.estimates:
        raise UserError("this agent does not estimate values; choose a trained one or a search")
    states, judge = replay(record), _Judge(env, agent)
    turns = [turn for turn, state in enumerate(states[:-1]) if state.player != CHANCE]
    judge.ask((states[turn], moves) for moves, turn in enumerate(turns))
    outcomes, reached = {}, list[tuple[State, int]]()
    for moves, turn in enumerate(turns, 1):
        played, best = record.actions[turn], judge.best(states[turn])
        outcomes[turn, played] = _outcomes(env, states[turn + 1])
        if best != played:
            outcomes[turn, best] = _outcomes(env, state_after(env, states[turn], best))
        reached += [(each.state, moves) for move in (played, best) for each in outcomes[turn, move]]
    judge.ask(reached)

    def review(turn: int) -> ReviewedMove:
        state = states[turn]
        player, names = int(state.player), env.move_names(state)
        played, best = record.actions[turn], judge.best(state)
        value, best_value = (judge.worth(outcomes[turn, move], player) for move in (played, best))
        loss = max(best_value - value, 0.0)
        mark = next((name for name, least in MARKS.items() if loss >= least * env.max_return), "")
        return ReviewedMove(
            turn + 1, player, names[played], value, names[best], best_value, loss, mark
        )

    return Review(record, list(map(review, turns)))


class _Judge:
    """An agent's best actions and values, which are computed in batches and kept for each state."""

    def __init__(self, env: Env, agent: Agent) -> None:
        self._env, self._agent = env, with_params_on_device(agent)
        self._size = batch_size(env, min(BATCH, env.max_moves), [agent])
        self._best: dict[bytes, int] = {}
        self._values: dict[bytes, float] = {}

    def ask(self, positions: Iterable[tuple[State, int]]) -> None:
        """Has the agent decide in each new, unfinished state. Each comes with its move count."""
        unfinished = {_key(state): (state, n) for state, n in positions if not state.finished}
        if new := {key: each for key, each in unfinished.items() if key not in self._values}:
            best, values = in_batches(self._decide, self._size, *stacked(list(new.values())))
            self._best.update(zip(new, best.tolist(), strict=True))
            self._values.update(zip(new, values.tolist(), strict=True))

    def best(self, state: State) -> int:
        """Returns the agent's action in a state that it has been asked about."""
        return self._best[_key(state)]

    def worth(self, outcomes: Sequence[_Outcome], player: int) -> float:
        """Returns the mean, over the `outcomes` of a move, of the reward and value for `player`."""
        total = 0.0
        for probability, rewards, state in outcomes:
            value = 0 if state.finished else self._values[_key(state)]
            total += probability * (rewards[player] + (value if state.player == player else -value))
        return float(total)

    def _decide(self, states: State, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        decision = decide(self._agent, timesteps_at(self._env, states, moves))
        return best_actions(self._agent, decision), np.asarray(decision.value)


def _key(state: State) -> bytes:
    return b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(state))


def _outcomes(env: Env, reached: State) -> list[_Outcome]:
    """Returns the ways in which chance may go on from the state that a move has `reached`."""
    done, waiting = list[_Outcome](), [_Outcome(1.0, np.asarray(reached.rewards), reached)]
    while waiting:
        probability, rewards, state = outcome = waiting.pop()
        if state.finished or state.player != CHANCE:
            done.append(outcome)
            continue
        chances = move_weights(env, state)
        for drawn in np.flatnonzero(chances).tolist():
            after = state_after(env, state, drawn)
            waiting.append(_Outcome(probability * chances[drawn], rewards + after.rewards, after))
        if len(done) + len(waiting) > MAX_OUTCOMES:
            raise UserError(
                f"in {env.name}, chance can follow a move in over {MAX_OUTCOMES} ways, which is "
                "the limit of a review; analyse its positions with --positions"
            )
    return done
