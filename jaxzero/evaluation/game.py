"""One game, a move at a time, for people to watch or take part in."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax import Array

from jaxzero._utils.trees import take_rows
from jaxzero.agents.base import Agent, Decision, legal_actions
from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.envs.batched import MAX_CHANCE_MOVES, BatchedEnv, Games, TimeStep
from jaxzero.envs.faults import require_valid_timestep
from jaxzero.errors import UserError

AGENTS, RULES, OUTCOMES, BLUNDERS = range(4)
"""Separate streams of a game's random numbers."""


class Event(NamedTuple):
    player: int
    name: str


@dataclasses.dataclass(frozen=True, eq=False)
class Game:
    """It never changes, so keeping one is all that undoing a move takes."""

    env: Env
    players: Sequence[Agent]
    """By seat."""
    seed: int
    now: TimeStep
    """On the host: a batch of one, which is never at chance's turn."""
    carries: tuple[Any, ...]
    returns: np.ndarray
    """`[players]`."""
    events: tuple[Event, ...] = ()
    """The moves so far. Chance's are left out if anything is hidden."""
    outcomes: int = 0
    """Drawn so far. The nth has the same luck however the game is played."""

    @classmethod
    def start(cls, env: Env, players: Sequence[Agent], seed: int) -> Self:
        now, choices = jax.device_get(_start(BatchedEnv(env), _key(seed, RULES, 0)))
        carries = tuple(player.init(1) for player in players)
        return cls(env, players, seed, now, carries, now.rewards[0])._after_chance(choices)

    @functools.cached_property
    def state(self) -> State:
        return take_rows(self.now.state, 0)

    @property
    def mover(self) -> int:
        return int(self.state.player)

    @property
    def finished(self) -> bool:
        return bool(self.state.finished)

    @property
    def decision(self) -> Decision:
        """What the mover's agent makes of this position, without a batch axis."""
        return take_rows(self._thought[0], 0)

    def choice(self, random_share: float = 0) -> int:
        """The agent's move or, with a chance of `random_share`, any legal one."""
        luck = np.random.default_rng([self.seed, BLUNDERS, *self.now.moves])
        if luck.random() < random_share:
            return int(luck.choice(np.flatnonzero(self.state.legal)))
        return int(self.decision.action)

    def after(self, action: int) -> Self:
        """The game after a legal `action`, and whatever chance then does."""
        carries = list(self.carries)
        carries[self.mover] = self._thought[1]
        event = Event(self.mover, self.env.move_names(self.state)[action])
        game, choices = self._followed(action, carries=tuple(carries), events=(*self.events, event))
        return game._after_chance(choices)

    def played_out(self, opening_moves: int = 0) -> Iterator[tuple[Self, int | None]]:
        """Each position and its move, which is random in the opening, and `None` at the end."""
        game = self
        while not game.finished:
            yield game, (action := game.choice(random_share=int(game.now.moves[0]) < opening_moves))
            game = game.after(action)
        yield game, None

    @property
    def _thought(self) -> tuple[Decision, Any]:
        # Python 3.11's `cached_property` has one lock, which would let only one thread compile.
        if "thought" not in (kept := vars(self)):
            player, key = self.players[self.mover], _key(self.seed, AGENTS, self.now.moves[0])
            decision, carry = player.act(player.params, self.carries[self.mover], key, self.now)
            legal_actions(decision, self.now)
            kept["thought"] = jax.device_get(decision._replace(tree=None)), carry
        return kept["thought"]

    def _followed(self, move: int, **changes: Any) -> tuple[Self, np.ndarray]:
        games = Games(self.now.state, self.now.moves)
        key, moves = _key(self.seed, RULES, 1 + self.now.moves[0]), np.array([move], np.int32)
        now, choices = jax.device_get(_follow(BatchedEnv(self.env), games, moves, key))
        require_valid_timestep(self.env, now)
        returns = self.returns + now.rewards[0]
        return dataclasses.replace(self, now=now, returns=returns, **changes), choices

    def _after_chance(self, choices: np.ndarray) -> Self:
        game = self
        for _ in range(MAX_CHANCE_MOVES + 1):
            if game.finished or game.mover != CHANCE:
                return game
            luck, chances = np.random.default_rng([self.seed, OUTCOMES, game.outcomes]), choices[0]
            outcome = luck.choice(len(chances), p=chances / chances.sum())
            seen = [Event(CHANCE, self.env.outcome_names[outcome])] * (
                not self.env.hidden_information
            )
            game, choices = game._followed(
                outcome, events=(*game.events, *seen), outcomes=game.outcomes + 1
            )
        raise UserError(f"in {self.env.name}, chance never stops moving; run `jaxzero check` on it")


def _key(*numbers: Any) -> Any:
    """Made on the host, where it needs no program compiled."""
    [words] = jax.eval_shape(jax.random.PRNGKey, 0).shape
    return np.random.SeedSequence(list(map(int, numbers))).generate_state(words)


@functools.partial(jax.jit, static_argnums=0)
def _start(batched: BatchedEnv, key: Array) -> tuple[TimeStep, Array]:
    state = jax.vmap(batched.env.init)(key[None])
    return batched.observe(Games(state, 0 * state.player)), batched.choices(state)


@functools.partial(jax.jit, static_argnums=0)
def _follow(batched: BatchedEnv, games: Games, move: Array, key: Array) -> tuple[TimeStep, Array]:
    games = batched.follow(games, move, key)
    return batched.observe(games), batched.choices(games.state)
