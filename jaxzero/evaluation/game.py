"""Plays a single game one move at a time, for a person to watch or to take part in."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import jax
import numpy as np
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.trees import take_rows
from jaxzero.agents.base import Agent, Decision, legal_actions
from jaxzero.agents.outside import RESIGN, Connection, Turn, after_resignation
from jaxzero.envs.base import CHANCE, MAX_CHANCE_MOVES, Env, State
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.envs.faults import require_valid_timestep
from jaxzero.errors import UserError

AGENT_STREAM, RULES_STREAM, CHANCE_STREAM, RANDOM_MOVE_STREAM = range(4)
"""A game draws its random numbers from these four independent streams."""


class Event(NamedTuple):
    """One move in a game's history, made by a player or by `CHANCE`."""

    player: int
    name: str


@dataclasses.dataclass(frozen=True, eq=False)
class Game:
    """A game in progress. It is immutable, so a move is undone by keeping the earlier `Game`."""

    env: Env
    players: Sequence[Agent]
    """The agent in each seat."""
    seed: int
    now: TimeStep
    """The current position, as a batch of one on the host. It is never chance's turn."""
    carries: tuple[PyTree, ...]
    """Each agent's memory of the game, or for an outside engine its `Connection`."""
    returns: np.ndarray
    """Each player's total reward so far, `[players]`."""
    events: tuple[Event, ...] = ()
    """The moves so far. Chance's moves are left out if the game has hidden information."""
    outcomes: int = 0
    """How many outcomes chance has drawn. The nth uses the same random number in any line."""
    history: tuple[Turn, ...] = ()
    """The players' moves so far, each with the position before it, as an outside engine needs."""

    @classmethod
    def start(cls, env: Env, players: Sequence[Agent], seed: int) -> Self:
        """Returns a new game, at the first position in which a player is to move."""
        key = _make_key(seed, RULES_STREAM, 0)
        now, chances = jax.device_get(_init(BatchedEnv(env), key))
        connections = {id(each): each.engine.connect() for each in players if each.engine}
        carries = tuple(connections.get(id(each)) or each.init(1) for each in players)
        return cls(env, players, seed, now, carries, now.rewards[0])._resolve_chance(chances)

    @functools.cached_property
    def state(self) -> State:
        """The current state, with no batch axis."""
        return take_rows(self.now.state, 0)

    @property
    def mover(self) -> int:
        """The seat of the current player."""
        return int(self.state.player)

    @property
    def finished(self) -> bool:
        """Whether the game has terminated or been truncated."""
        return bool(self.state.finished)

    @property
    def decision(self) -> Decision:
        """The decision of the current player's agent in this position, with no batch axis."""
        decision, _ = self._ask_agent()
        return take_rows(decision, 0)

    def choice(self, random_share: float = 0) -> int:
        """Returns the agent's action or, with probability `random_share`, a random legal one."""
        rng = np.random.default_rng([self.seed, RANDOM_MOVE_STREAM, self._move_count])
        if rng.random() < random_share:
            return int(rng.choice(np.flatnonzero(self.state.legal)))
        return int(self.decision.action)

    def after(self, action: int) -> Self:
        """Returns the game after a legal `action` or `RESIGN`, and any moves of chance after it."""
        if action == RESIGN:
            now = self.now._replace(state=after_resignation(self.env, self.now.state))
            events = (*self.events, Event(self.mover, "resigns"))
            returns = self.returns + now.state.rewards[0]
            return dataclasses.replace(self, now=now, returns=returns, events=events)
        carries, history = list(self.carries), (*self.history, Turn(self.state, action))
        if self.players[self.mover].engine is None:
            _, carries[self.mover] = self._ask_agent()
        events = (*self.events, Event(self.mover, self.env.move_names(self.state)[action]))
        game, chances = self._apply_move(action)
        game = dataclasses.replace(game, carries=tuple(carries), events=events, history=history)
        return game._resolve_chance(chances)

    def played_out(self, opening_moves: int = 0) -> Iterator[tuple[Self, int | None]]:
        """Plays to the end, and yields each position with its action, which is `None` in the last.

        The actions of the first `opening_moves` moves are random.
        """
        game = self
        while not game.finished:
            action = game.choice(random_share=1 if game._move_count < opening_moves else 0)
            yield game, action
            game = game.after(action)
        yield game, None

    def close(self) -> None:
        """Ends any outside engine's process, as also happens when the game is no longer used."""
        for carry in self.carries:
            if isinstance(carry, Connection):
                carry.close()

    @property
    def _move_count(self) -> int:
        return int(self.now.moves[0])

    def _ask_agent(self) -> tuple[Decision, PyTree]:
        """Returns the current agent's decision and new carry, which are computed only once."""
        # Python 3.11's `cached_property` has one lock, which would let only one thread compile.
        cache = vars(self)
        if "_answer" not in cache and isinstance(engine := self.carries[self.mover], Connection):
            action = np.array([engine.choose(self.history, self.state)])
            policy = np.float32(action[:, None] == np.arange(self.env.num_actions))
            cache["_answer"] = Decision(*jax.device_put((action, policy, np.zeros(1)))), engine
        if "_answer" not in cache:
            agent = self.players[self.mover]
            key = _make_key(self.seed, AGENT_STREAM, self._move_count)
            decision, carry = agent.act(agent.params, self.carries[self.mover], key, self.now)
            legal_actions(decision, self.now)
            cache["_answer"] = jax.device_get(decision._replace(tree=None)), carry
        return cache["_answer"]

    def _apply_move(self, move: int) -> tuple[Self, np.ndarray]:
        """Returns the game after one action or outcome, and the weights of the next move."""
        games, moves = Games(self.now.state, self.now.moves), np.array([move], np.int32)
        key = _make_key(self.seed, RULES_STREAM, 1 + self._move_count)
        now, chances = jax.device_get(_follow(BatchedEnv(self.env), games, moves, key))
        require_valid_timestep(self.env, now)
        return dataclasses.replace(self, now=now, returns=self.returns + now.rewards[0]), chances

    def _resolve_chance(self, chances: np.ndarray) -> Self:
        """Draws outcomes until a player is to move. `chances` `[1, moves]` weighs the first."""
        game = self
        for _ in range(MAX_CHANCE_MOVES + 1):
            if game.finished or game.mover != CHANCE:
                return game
            rng = np.random.default_rng([self.seed, CHANCE_STREAM, game.outcomes])
            outcome = rng.choice(len(chances[0]), p=chances[0] / chances[0].sum())
            events = game.events
            if not self.env.hidden_information:
                events += (Event(CHANCE, self.env.outcome_names[outcome]),)
            game, chances = game._apply_move(outcome)
            game = dataclasses.replace(game, events=events, outcomes=game.outcomes + 1)
        raise UserError(f"in {self.env.name}, chance never stops moving; run `jaxzero check` on it")


def _make_key(seed: int, stream: int, number: int) -> Array:
    """Returns a raw random key. It is drawn with NumPy, so that no program has to be compiled."""
    [words] = jax.eval_shape(jax.random.PRNGKey, 0).shape
    return jax.device_put(np.random.SeedSequence([int(seed), stream, number]).generate_state(words))


@functools.partial(jax.jit, static_argnums=0)
def _init(batched: BatchedEnv, key: Array) -> tuple[TimeStep, Array]:
    state = jax.vmap(batched.env.init)(key[None])
    return batched.observe(Games(state, 0 * state.player)), batched.choices(state)


@functools.partial(jax.jit, static_argnums=0)
def _follow(batched: BatchedEnv, games: Games, move: Array, key: Array) -> tuple[TimeStep, Array]:
    games = batched.follow(games, move, key)
    return batched.observe(games), batched.choices(games.state)
