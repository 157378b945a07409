"""Asks an agent for its best move, value and policy in given positions."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxzero._utils.trees import describe_arrays, stacked, take_rows
from jaxzero.agents.base import Agent
from jaxzero.envs.base import CHANCE, Env, State, state_spec
from jaxzero.envs.batched import TimeStep
from jaxzero.envs.faults import require_valid_timestep
from jaxzero.errors import UserError
from jaxzero.evaluation.chess_lists import is_numbered
from jaxzero.evaluation.decisions import best_actions, decide, timesteps_at
from jaxzero.evaluation.device_batches import batch_size, with_params_on_device
from jaxzero.evaluation.positions import Position, timesteps
from jaxzero.evaluation.trees import SearchTree
from jaxzero.games.chess_notations import chess_game_of
from jaxzero.viz.svg import Drawing, above, bars, beside, caption

MAX_BARS = 9
"""The largest number of actions that a drawing of a policy shows."""


@dataclasses.dataclass(frozen=True, eq=False)
class Answer:
    """An agent's analysis of one position, as `Player.analyse` returns it.

    In a notebook, it draws itself as the board beside the value and the policy.
    """

    moves: str
    """The moves that lead to the position, or its FEN, as they were given. A state has none."""
    best: str
    """The name of the agent's best action, in the same notation as `moves`."""
    value: float
    """The expected return for the current player."""
    policy: np.ndarray
    """The probability of each action, `[num_actions]`. Illegal actions have probability 0."""
    tree: SearchTree | None = dataclasses.field(repr=False)
    """The search tree, or `None` if the agent does not search."""
    state: State = dataclasses.field(repr=False)
    """The state of the game in this position, on the host and with no batch axis."""
    env: Env = dataclasses.field(repr=False)
    """The game that the position belongs to."""

    def _repr_svg_(self) -> str:
        best = action_names_after(self.env, self.state, self.moves).index(self.best)
        opinion = draw_opinion(self.env, self.state, self.policy, self.value, best)
        return beside([self.env.show(self.state), opinion], gap=28)._repr_svg_()


class Opinion(NamedTuple):
    """The first fields of an `Answer`, and the name of each action in the position."""

    moves: str
    best: str
    value: float
    policy: np.ndarray
    names: Sequence[str]


def draw_opinion(env: Env, state: State, policy: ArrayLike, value: float, action: int) -> Drawing:
    """Draws `value` above a bar chart of the likeliest legal actions, with `action` highlighted."""
    names, legal = env.move_names(state), np.flatnonzero(state.legal).tolist()
    probabilities = np.asarray(policy)
    likeliest = sorted(legal, key=lambda move: (move != action, -probabilities[move]))[:MAX_BARS]
    shown = sorted(likeliest)
    heading = caption(f"value {value:+.2f} for the mover", font_weight=600)
    chart = bars([names[move] for move in shown], probabilities[shown].tolist(), names[action])
    return above([heading, chart], 10)


def timestep_of(env: Env, position: str | State) -> TimeStep:
    """Returns a batch of one: the position that moves lead to, or a user's state once checked."""
    if not isinstance(position, State):
        return next(timesteps(env, [Position(position)]))[1]
    spec = state_spec(env)
    try:
        state = jax.tree.map(lambda like, x: np.asarray(x, like.dtype), spec, position)
    except (ValueError, TypeError, OverflowError):
        state = None
    if describe_arrays(state) != (wanted := describe_arrays(spec)):
        raise UserError(f"that is not one state of {env.name}; give {wanted:.400}")
    for given, kept in zip(*map(jax.tree.leaves, (position, state)), strict=True):
        if kept.dtype.kind in "biu" and np.any(kept != np.asarray(given)):
            raise UserError(f"that state has a number that {kept.dtype} cannot hold; correct it")
    if state.finished or state.player == CHANCE or not state.legal.any():
        raise UserError("no player can move in that state; give an unfinished one, after chance")
    if state.player not in range(env.num_players):
        raise UserError(f"that state's player is {state.player}; give 0 to {env.num_players - 1}")
    require_valid_timestep(env, now := timesteps_at(env, stacked([state]), [0]))
    return now


def answer(env: Env, agent: Agent, position: str | State) -> Answer:
    """Analyses the position that moves lead to, a FEN or a state, and keeps the search tree."""
    moves = "" if isinstance(position, State) else position
    if chess_game_of(env) is not None and "/" in moves:
        return answer_fen(env, agent, moves)
    return _answer_with_tree(env, agent, timestep_of(env, position), moves)


def answer_fen(env: Env, agent: Agent, fen: str) -> Answer:
    """Analyses a position of chess, even if a player could claim a draw in it."""
    if (chess := chess_game_of(env)) is None:
        raise UserError(f"a FEN is a position of chess, not of {env.name}; give --positions FILE")
    if (state := chess.playable(chess.state_of(fen))).finished:
        raise UserError(f"in {fen!r} the game is over; give an unfinished position")
    now = timesteps_at(env, stacked([state]), [chess.moves_counted(state)])
    return _answer_with_tree(env, agent, now, fen)


def analyse(env: Env, agent: Agent, positions: Sequence[Position]) -> Iterator[Opinion]:
    """Yields the agent's opinion of each position.

    Raises:
        UserError: If any position is illegal or finished. This happens before the first result.
    """
    size = batch_size(env, len(positions), [agent])
    for _ in timesteps(env, positions, size):  # This first pass only validates the positions.
        pass
    agent, names = with_params_on_device(agent), env.action_names
    for rows, now in timesteps(env, positions, size):
        decision = jax.device_get(decide(agent, now)._replace(tree=None))
        best, values = best_actions(agent, decision), decision.value.tolist()
        for row, (moves, *_) in enumerate(positions[rows]):
            if chess_game_of(env) is not None:
                names = action_names_after(env, take_rows(now.state, row), moves)
            yield Opinion(moves, names[best[row]], values[row], decision.policy[row], names)


def _answer_with_tree(env: Env, agent: Agent, now: TimeStep, moves: str) -> Answer:
    decision, state = jax.device_get(decide(agent, now)), take_rows(now.state, 0)
    return Answer(
        moves=moves,
        best=action_names_after(env, state, moves)[best_actions(agent, decision)[0]],
        value=float(decision.value[0]),
        policy=decision.policy[0],
        tree=None if decision.tree is None else SearchTree.of(env, decision.tree),
        state=state,
        env=env,
    )


def action_names_after(env: Env, state: State, moves: str) -> Sequence[str]:
    """Returns the names by which a list of `moves` that leads to `state` could be continued."""
    is_algebraic = chess_game_of(env) is not None and not is_numbered(moves)
    return env.move_names(state) if is_algebraic else env.action_names
