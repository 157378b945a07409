"""Plays a match's games, which wait in a pool on the host until their player takes a batch."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.trees import concatenated, take_rows
from jaxzero.agents.base import Agent, legal_actions
from jaxzero.agents.outside import RESIGN, Turn, after_resignation
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.envs.faults import REWARD, require_no_fault, require_valid_timestep
from jaxzero.evaluation.device_batches import batch_size, observation_bytes
from jaxzero.evaluation.engine_crew import EngineCrew, Question, games_in_progress
from jaxzero.evaluation.move_logs import advance_and_log
from jaxzero.evaluation.openings import OpeningRule, Openings, make_openings
from jaxzero.games.registry import may_have_faults
from jaxzero.search.faults import faults_in_trees

POOL_BATCHES = 8
"""The number of batches of games that are in progress together, for each seat."""


class GameResults(NamedTuple):
    """The result of each game in a match. Every array is `[games, ...]`."""

    returns: np.ndarray
    """The return of the agent that is being evaluated."""
    opponent_returns: np.ndarray
    """The other seats' returns in turn order, `[games, players - 1]`, or a 0 with one player."""
    truncated: np.ndarray
    """Whether the game reached the move limit."""
    game_hashes: np.ndarray
    """A hash of the agent's seat and of all the game's observations and actions."""
    start_hashes: np.ndarray
    """A hash of the agent's seat and the game's first observation."""
    statistics: dict[str, np.ndarray]
    """The agent's figures from `Env.statistics`."""


class FinishedGames(NamedTuple):
    """Some games that have ended, of one match or of several. Every array is `[N]`."""

    opponents: np.ndarray
    """The index of each game's opponent, from 0."""
    numbers: np.ndarray
    """Each game's index in its match. Modulo the number of players, it is the agent's seat."""
    results: GameResults
    resigned: np.ndarray
    """Whether the loser resigned."""
    moves: np.ndarray
    """An object array with a list of each game's actions and outcomes, or `None` if not kept."""


def match_batch_size(env: Env, players: Sequence[Agent], games: int) -> int:
    """Returns how many positions each player gets in one call, in a match of `games` games."""
    openings = math.ceil(games / env.num_players)
    batches = math.ceil(openings / batch_size(env, openings, players))
    return math.ceil(openings / batches)


def extend_hashes(hashes: np.ndarray, now: TimeStep, actions: np.ndarray | int = 0) -> np.ndarray:
    """Returns the games' `hashes` `[N]` after one more observation and action in each.

    The batch `now` may be padded, in which case only its first `N` rows are used.
    """
    observation_hashes = np.array([hash(row) for row in observation_bytes(now.observation)])
    return hashes * 1_000_003 + (actions + observation_hashes)[: len(hashes)]


def play_pools(
    env: Env,
    players: list[Agent],
    games: int,
    key: Array,
    opening: OpeningRule,
    report: Callable[[FinishedGames], None],
    keep_moves: bool = False,
) -> None:
    """Plays `games` games between the first of `players` and each of the others.

    The first takes the seats in turn on each opening, and its opponent takes all the other seats.

    Args:
        env: The game.
        players: The agent that is being evaluated, and then its opponents, if it has any.
        games: The number of games in each match.
        key: The random key for the openings, for chance and for the agents.
        opening: The random moves that start each game. Every match gets the same ones.
        report: A function that is given finished games. It gets an engine's games as each one
            ends, and others a whole pool at a time, since the first to end are no fair sample.
        keep_moves: Whether to report every action and chance outcome.
    """
    batched, seats = BatchedEnv(env), env.num_players
    batch, has_engines = match_batch_size(env, players, games), bool(_engine_sides(players))
    open_games = functools.partial(
        make_openings, env, batch, opening, keep_states=has_engines, keep_log=keep_moves
    )
    pool_size = POOL_BATCHES * batch * seats
    for first in range(0, games, pool_size):
        count = min(games - first, pool_size)
        start_key, play_key = jax.random.split(jax.random.fold_in(key, first))
        keys = jax.random.split(start_key, math.ceil(count / seats / batch))
        openings = concatenated([open_games(each) for each in keys])
        for group in _opponent_groups(players):
            opponents, game = np.repeat(group, count), np.tile(np.arange(count), len(group))
            starts = take_rows(openings, game // seats)
            pool = _Pool(batched, players, starts, opponents, first + game, batch)
            pool.play(play_key, report)


def _engine_sides(players: Sequence[Agent]) -> list[int]:
    return [side for side, player in enumerate(players) if player.engine is not None]


def _opponent_groups(players: Sequence[Agent]) -> list[list[int]]:
    """Groups the opponents' indices by their pools. An engine's match has a pool of its own."""
    opponents, engines = range(max(len(players) - 1, 1)), _engine_sides(players)
    alone = [opponent for opponent in opponents if 0 in engines or 1 + opponent in engines]
    together = [opponent for opponent in opponents if opponent not in alone]
    return [group for group in [together, *([opponent] for opponent in alone)] if group]


class _Pool:
    """`N` games on the host, which are played to their ends in place.

    Each player gets batches of only those games in which it is to move. So it spends no time on
    its opponent's turns, nor on finished games while the longest one ends. With an engine, only a
    few games are in progress at a time, and the next one begins when one of them ends.

    Args:
        batched: The game.
        players: The agent that is being evaluated, and then its opponents. A *side* is an index
            in this list.
        starts: Each game after its random moves, as NumPy arrays with leaves `[N, ...]`.
        opponents: The index of each game's opponent, from 0, `[N]`.
        numbers: Each game's index in its match, `[N]`.
        batch: The number of positions in each call of an agent, unless an engine plays.
    """

    def __init__(
        self,
        batched: BatchedEnv,
        players: list[Agent],
        starts: Openings,
        opponents: np.ndarray,
        numbers: np.ndarray,
        batch: int,
    ) -> None:
        self.batched, self.env, self.starts = batched, batched.env, starts
        self.games, self.streams = starts.games, starts.streams
        self.opponents, self.numbers, count = opponents, numbers, len(numbers)
        self.seats, sides = numbers % self.env.num_players, [0, *np.unique(1 + opponents).tolist()]
        self.players = {side: players[side] for side in sides if side < len(players)}
        self.engines = {side: each.engine for side, each in self.players.items() if each.engine}
        self.width = min([count, *map(games_in_progress, self.engines.values())])
        self.batch = batch_size(self.env, self.width, players) if self.engines else batch
        is_agents = np.arange(self.env.num_players) == self.seats[:, None]
        self.sides = np.where(is_agents, 0, 1 + opponents[:, None])
        # A side keeps a separate memory for each of its places, which are a game and a seat.
        self.places = {side: np.flatnonzero(self.sides == side) for side in self.players}
        self.carries = {
            side: take_rows(player.init(self.batch), np.arange(len(self.places[side])) % self.batch)
            for side, player in self.players.items()
        }
        self.returns = np.array(self.games.state.rewards, float)
        self.game_hashes, self.start_hashes = np.tile(self.seats.astype(np.int64), (2, 1))
        self.begun, self.resigned = np.zeros((2, count), bool)
        self.histories: dict[int, list[Turn]] = {}
        self.moves = np.full(count, None)
        if starts.log is not None:
            self.moves = np.fromiter(starts.log.lists(), object, count)

    def play(self, key: Array, report: Callable[[FinishedGames], None]) -> None:
        """Plays every game to its end, and passes the results to `report`."""
        with contextlib.ExitStack() as stack:
            crews = {
                side: stack.enter_context(EngineCrew(engine))
                for side, engine in self.engines.items()
            }
            # Engines move first, so that every game then waits for the other side's one batch.
            sides = sorted(self.players, key=lambda side: side not in crews)
            while len(active := np.flatnonzero(~self.games.state.finished)[: self.width]):
                for side in sides:
                    state = self.games.state
                    going = active[~state.finished[active]]
                    waiting = going[self.sides[going, state.player[going]] == side]
                    key = self._move_all(side, waiting, crews.get(side), key)
                    if crews and len(ended := waiting[state.finished[waiting]]):
                        self._release(ended, list(crews.values()))
                        for row in ended:
                            report(self._finished(np.array([row])))
        if not crews:
            report(self._finished(np.arange(len(self.numbers))))

    def _move_all(
        self, side: int, waiting: np.ndarray, crew: EngineCrew | None, key: Array
    ) -> Array:
        """Makes one move of `side` in each of the `waiting` games, and returns the next key."""
        chosen = None if crew is None else crew.choose([self._question(row) for row in waiting])
        for start in range(0, len(waiting), self.batch):
            rows = waiting[start : start + self.batch]
            padded = np.resize(rows, self.batch)  # With one batch size, a player compiles once.
            key, act_key, now = _observe(self.batched, take_rows(self.games, padded), key)
            require_valid_timestep(self.env, now)
            if chosen is None:
                actions = self._ask_agent(side, padded, len(rows), act_key, now)
            else:
                actions = np.resize(
                    np.array(chosen, np.int32)[start : start + self.batch], self.batch
                )
            self._remember(rows, now, actions)
            self._advance(rows, padded, now, actions)
        return key

    def _ask_agent(
        self, side: int, padded: np.ndarray, count: int, key: Array, now: TimeStep
    ) -> np.ndarray:
        """Returns an agent's actions in the games `padded`, of which the first `count` are real."""
        places = padded * self.env.num_players + np.asarray(now.player)
        player, carry_rows = self.players[side], np.searchsorted(self.places[side], places)
        carry = take_rows(self.carries[side], carry_rows)
        decision, carry = player.act(player.params, carry, key, now)
        if decision.tree is not None and may_have_faults(self.env):
            require_no_fault(self.env, _faults_in_trees(self.env, decision.tree, now.moves))
        _set_rows(self.carries[side], carry_rows[:count], carry)
        return legal_actions(decision, now)

    def _remember(self, rows: np.ndarray, now: TimeStep, actions: np.ndarray) -> None:
        """Adds the `actions` that are about to be taken to the games' hashes and histories."""
        if (fresh := ~self.begun[rows]).any():
            self.start_hashes[rows[fresh]] = extend_hashes(self.start_hashes[rows], now)[fresh]
            self.begun[rows] = True
        self.game_hashes[rows] = extend_hashes(self.game_hashes[rows], now, actions)
        if self.engines:
            for row, action in zip(rows.tolist(), actions.tolist(), strict=False):
                _, history, state = self._question(row)
                self.histories[row] = [*history, Turn(state, action)]

    def _advance(
        self, rows: np.ndarray, padded: np.ndarray, now: TimeStep, actions: np.ndarray
    ) -> None:
        """Takes the `actions` in the games `rows`. A resignation is stepped, and then put right."""
        resigning = rows[actions[: len(rows)] == RESIGN]
        before_resigning = take_rows(self.games.state, resigning) if len(resigning) else None
        on_device, streams = Games(now.state, now.moves), take_rows(self.streams, padded)
        arguments = self.batched, on_device, np.maximum(actions, 0), streams
        if self.starts.log is None:
            after = _advance(*arguments)
        else:
            after, log = _advance_and_log(*arguments)
            for row, action, moves in zip(rows, actions, log.lists(), strict=False):
                self.moves[row].extend([] if action == RESIGN else moves)
        _set_rows((self.games, self.streams), rows, after)
        if before_resigning is not None:
            _set_rows(self.games.state, resigning, after_resignation(self.env, before_resigning))
            self.resigned[resigning] = True
        self.returns[rows] += self.games.state.rewards[rows]

    def _question(self, row: int) -> Question:
        """Returns a game's history, and a copy of its position that later moves do not change."""
        if row not in self.histories:
            assert self.starts.states is not None
            states, actions = take_rows((self.starts.states, self.starts.actions), row)
            made = range(len(actions) - self.games.moves[row], len(actions))
            self.histories[row] = [Turn(take_rows(states, at), int(actions[at])) for at in made]
        state = jax.tree.map(lambda x: np.array(x[row]), self.games.state)
        return Question(int(self.numbers[row]) + 1, self.histories[row], state)

    def _release(self, ended: np.ndarray, crews: Sequence[EngineCrew]) -> None:
        for row in ended:
            del self.histories[row]
            for crew in crews:
                crew.release(int(self.numbers[row]) + 1)

    def _finished(self, rows: np.ndarray) -> FinishedGames:
        returns, seats, each = self.returns[rows], self.seats[rows], np.arange(len(rows))
        require_no_fault(self.env, REWARD * ~np.isfinite(returns))
        games, players = take_rows(self.games, rows), self.env.num_players
        others = returns[each[:, None], (seats[:, None] + np.arange(1, players)) % players]
        results = GameResults(
            returns=returns[each, seats],
            opponent_returns=others if players > 1 else np.zeros((len(rows), 1)),
            truncated=np.asarray(games.state.truncated),
            game_hashes=self.game_hashes[rows],
            start_hashes=self.start_hashes[rows],
            statistics=take_rows(_statistics(self.batched, games), (each, seats)),
        )
        opponents, numbers = self.opponents[rows], self.numbers[rows]
        return FinishedGames(opponents, numbers, results, self.resigned[rows], self.moves[rows])


def _set_rows(tree: PyTree, rows: np.ndarray, batch: PyTree) -> None:
    """Writes `batch`, less any padding at its end, into those `rows` of the host arrays `tree`."""
    for whole, part in zip(jax.tree.leaves(tree), jax.tree.leaves(batch), strict=True):
        whole[rows] = np.asarray(part)[: len(rows)]


@functools.partial(jax.jit, static_argnums=0)
def _observe(batched: BatchedEnv, games: Games, key: Array) -> tuple[Array, Array, TimeStep]:
    key, act_key = jax.random.split(key)
    return key, act_key, batched.observe(games)


@functools.partial(jax.jit, static_argnums=0)
def _statistics(batched: BatchedEnv, games: Games) -> dict[str, Array]:
    return jax.vmap(batched.env.statistics)(games.state)


_advance = jax.jit(BatchedEnv.advance_by, static_argnums=0)
_advance_and_log = jax.jit(advance_and_log, static_argnums=0)
_faults_in_trees = jax.jit(faults_in_trees, static_argnums=0)
