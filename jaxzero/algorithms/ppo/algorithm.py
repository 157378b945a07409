"""PPO: one policy plays every seat, and learns from each player's own decisions."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

import jaxzero as jz
from jaxzero.algorithms.ppo.config import PPOConfig
from jaxzero.algorithms.ppo.loss import Examples, Move, log_probabilities, ppo_loss
from jaxzero.algorithms.ppo.networks import ActorCritic, Recall

Tree = TypeVar("Tree")
Result = tuple[jz.TrainState, dict[str, Array]]


class Lanes(NamedTuple):
    """The common `Lanes`, with what each of the `P` players carries over, as `[lanes, P, ...]`."""

    key: Array
    games: jz.Params
    gained: Array
    recall: Recall
    waiting: Move
    """A player's last move, whose advantage is not known until they move again.

    It is learnt in a later iteration. Leaving it out would favour the moves that end a game.
    """
    paid: Array
    """The scaled rewards that the player has had since that move."""
    more: jz.Params = None
    """Anything else that a subclass keeps for each lane."""


class Played(NamedTuple):
    """Moves `[T, lanes, ...]`, and what followed them."""

    moves: Move
    rewards: Array
    """Each player's scaled reward, `[T, lanes, P]`."""
    finished: Array


@dataclasses.dataclass(frozen=True)
class PPO(jz.Algorithm):
    """The algorithm that the function `ppo` makes."""

    env: jz.Env
    config: PPOConfig
    networks: ActorCritic
    optimizer: optax.GradientTransformation | None
    own_parts: tuple[str, ...] = dataclasses.field()
    name = "ppo"
    agent_settings = "env", "network", "play", "learn"

    @property
    def learner(self) -> jz.Learner:
        """The learner that minimises `ppo_loss`."""
        loss, config = functools.partial(ppo_loss, self.networks, self.config), self.config
        return jz.Learner(loss, config.optimizer, config.learn.average, self.optimizer)

    @property
    def phases(self) -> Mapping[str, Callable[[jz.TrainState, str | None], Result]]:
        return {"play_and_learn": self.play_and_learn}

    def init(self, key: Array) -> jz.TrainState:
        params_key, lanes_key = jax.random.split(key)
        params, count = self.networks.init(params_key), self.config.self_play.lanes
        lanes, blank = jz.Lanes.start(self.env, lanes_key, count), self.networks.blank(count)
        now = jz.BatchedEnv(self.env).observe(lanes.games)
        move, _ = jax.eval_shape(self.decide, params, blank, now, key)
        seats = jnp.tile(jnp.arange(self.env.num_players), (count, 1))
        recall, waiting = jax.tree.map(
            lambda x: jnp.zeros(seats.shape + x.shape[1:], x.dtype), (blank, move)
        )
        own = Lanes(*lanes, recall, waiting._replace(player=seats), jnp.zeros(seats.shape))
        return jz.TrainState(self.learner.init(params, self.config), own)

    def decide(
        self, params: jz.Params, recall: Recall, now: jz.TimeStep, key: Array
    ) -> tuple[Move, Recall]:
        """Samples a move in each game from its player's `recall`, and returns their new one too."""
        inputs = self.networks.inputs(recall, now)
        logits, value, later = self.networks.step(params, recall, inputs)
        log_policy = log_probabilities(logits, now.legal)
        action = jz.random_legal(key, now.legal * jnp.exp(log_policy))
        counts = jnp.ones(len(action), bool)
        return Move(
            inputs, recall.memory, now.legal, now.player, action, log_policy, value, counts
        ), later

    def act(
        self, params: jz.Params, lanes: Lanes, now: jz.TimeStep, key: Array
    ) -> tuple[Move, Lanes]:
        """Makes a move in each lane. Returns it, and the lanes with what its player remembers."""
        blank = jax.tree.map(jnp.zeros_like, lanes.recall)
        by_seat = where(now.moves == 0, blank, lanes.recall)
        move, recall = self.decide(params, of_player(by_seat, now.player), now, key)
        return move, lanes._replace(recall=with_player(by_seat, now.player, recall))

    def play_and_learn(self, state: jz.TrainState, axis_name: str | None = None) -> Result:
        """Plays `self_play.moves` moves in every lane, and makes the updates from them."""
        (shared, lanes), config = state, self.config
        lanes, played, metrics = self._play(shared.latest, lanes, axis_name)
        moves, rewards, finished = played
        found = jz.gae_by_player(
            moves.player, rewards, moves.value, finished, config.discount, config.learn.trace_decay
        )
        examples = self._examples(shared, moves, found, axis_name)
        lanes, key = jz.next_key(_with_waiting_moves(lanes, moves, found))
        batch = len(examples.weight) // config.learn.minibatches * jz.device_count(axis_name)
        shared, learnt = self.learner.fit(
            shared, examples, key, axis_name, batch=batch, epochs=config.learn.epochs
        )
        return jz.TrainState(shared, lanes), metrics | learnt

    def _play(
        self, params: jz.Params, lanes: Lanes, axis_name: str | None
    ) -> tuple[Lanes, Played, dict[str, Array]]:
        """Returns the new lanes; each player's waiting move, and then the new ones; and metrics."""
        env, config = self.env, self.config

        def act(lanes: Lanes, now: jz.TimeStep, key: Array) -> tuple[Array, tuple[Move, Lanes]]:
            move, lanes = self.act(params, lanes, now, key)
            return move.action, (move, lanes)

        def record(lanes: Lanes, step: jz.Transition) -> tuple[Lanes, tuple[Played, Array]]:
            (move, acted), after = step.extras, step.after
            rewards = config.learn.reward_scale * after.rewards
            if env.num_players == 1 and not config.limit_ends_game:
                recall = of_player(acted.recall, step.now.player)
                _, value, _ = self.networks.step(
                    params, recall, self.networks.inputs(recall, after)
                )
                rewards += jnp.where(after.truncated, config.discount * value, 0)[:, None]
            lanes = lanes._replace(recall=acted.recall, more=acted.more)
            return lanes, (Played(move, rewards, after.finished), step.now.moves > 0)

        waiting, paid = jax.tree.map(lambda x: x.swapaxes(0, 1), (lanes.waiting, lanes.paid))
        lanes, (new, under_way), metrics = jz.rollout(
            env, lanes, act, config.self_play.moves, axis_name, record=record, checks_moves=False
        )
        # An emulator begins new episodes when a run resumes.
        waiting = waiting._replace(counts=waiting.counts & under_way[0])
        rewards = paid[..., None] * jnp.eye(env.num_players)[:, None]
        earlier = Played(waiting, rewards, jnp.zeros(paid.shape, bool))
        return lanes, jax.tree.map(lambda *x: jnp.concatenate(x), earlier, new), metrics

    def _examples(
        self, shared: jz.LearnerState, moves: Move, found: jz.Advantages, axis_name: str | None
    ) -> Examples:
        """Turns moves `[T, lanes, ...]` and their advantages into what the loss reads."""
        config, progress, counts = self.config, shared.clock.progress, moves.counts & found.known
        sums = [jnp.sum(found.advantages**power, where=counts) for power in range(3)]
        count, total, squares = jz.sum_over_devices(sums, axis_name)
        count, advantages = jnp.maximum(count, 1), found.advantages
        if config.learn.normalise_advantages:
            variance = jnp.maximum(squares / count - jnp.square(total / count), 0)
            advantages = (advantages - total / count) * jax.lax.rsqrt(variance + 1e-12)
        first, last = config.regularisation.entropy, config.regularisation.final_entropy
        entropy_weight = first ** (1 - progress) * last**progress
        if not (first and last):  # A geometric series never reaches 0, nor leaves it.
            entropy_weight = first + (last - first) * progress
        examples = Examples(
            moves,
            advantages,
            value_target=moves.value + found.advantages,
            weight=counts * (counts.size * jz.device_count(axis_name) / count),
            entropy_weight=jnp.full(counts.shape, entropy_weight),
            log_magnet=None,
        )
        if config.network.memory:
            examples = jax.tree.map(lambda x: x.swapaxes(0, 1), examples)
        else:
            examples = jax.tree.map(lambda x: x.reshape(-1, 1, *x.shape[2:]), examples)
        if not config.regularisation.magnet:
            return examples
        moves = examples.moves
        outputs = self.networks.unroll(shared.params, moves.inputs, moves.memory, moves.player)
        return examples._replace(
            log_magnet=log_probabilities(outputs["actor"][..., :-1], moves.legal)
        )

    def check_devices(self, count: int) -> None:
        super().check_devices(count)
        lanes, moves = self.config.self_play.lanes // count, self.config.self_play.moves
        if self.config.learn.minibatches > (
            most := lanes * (1 if self.config.network.memory else moves)
        ):
            what = "lanes" if self.config.network.memory else "moves"
            raise jz.UserError(f"learn.minibatches: a device has only {most} {what}; give no more")

    def working_bytes(self) -> int:
        waiting = jax.eval_shape(self.init, jax.random.key(0)).lanes.waiting
        each_move = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(waiting))
        return 2 * each_move * self.config.self_play.moves // self.env.num_players

    def agent(self, params: jz.Params, simulations: int | None = None) -> jz.Agent:
        """Makes the agent that plays the policy. It has no search for `simulations`."""
        networks, config = self.networks.for_play, self.config

        def act(
            params: jz.Params, recall: Recall, key: Array, now: jz.TimeStep
        ) -> tuple[jz.Decision, Recall]:
            logits, value, recall = networks.step(params, recall, networks.inputs(recall, now))
            logits = jz.mask_logits(logits, now.legal)
            policy = jax.nn.softmax(logits)
            if config.play.greedy:
                policy = jax.nn.one_hot(logits.argmax(axis=1), self.env.num_actions)
            value /= config.learn.reward_scale
            return jz.Decision(jz.random_legal(key, policy), policy, value), recall

        return jz.Agent(jax.jit(act), params, networks.blank, mixes=not config.play.greedy)


def _with_waiting_moves(lanes: Lanes, moves: Move, found: jz.Advantages) -> Lanes:
    """Keeps each player's move, among `moves` `[T, lanes, ...]`, whose advantage is not known."""
    seats = lanes.waiting.player
    is_waiting = (moves.counts & ~found.known)[..., None] & (moves.player[..., None] == seats)
    # With no such move, the player's old one holds their place, and does not count.
    rows = jnp.where(is_waiting.any(axis=0), is_waiting.argmax(axis=0), seats)
    waiting, paid = jax.tree.map(
        lambda x: x[rows, jnp.arange(len(rows))[:, None]], (moves, found.rewards)
    )
    return lanes._replace(waiting=waiting._replace(counts=is_waiting.any(axis=0)), paid=paid)


def where(mask: Array, chosen: Tree, other: Tree) -> Tree:
    """Returns `chosen` where `mask` is true, and `other` elsewhere. Its axes lead in each leaf."""

    def choose(chosen: Array, other: Array) -> Array:
        return jnp.where(jnp.expand_dims(mask, range(mask.ndim, other.ndim)), chosen, other)

    return jax.tree.map(choose, chosen, other)


def of_player(by_seat: Tree, player: Array) -> Tree:
    """Returns the part `[B, ...]` of each leaf `[B, P, ...]` that belongs to `player` `[B]`."""
    return jax.tree.map(lambda x: x[jnp.arange(len(x)), player], by_seat)


def with_player(by_seat: Tree, player: Array, own: Tree) -> Tree:
    """Returns leaves `[B, P, ...]` in which `own` `[B, ...]` replaces the part of `player`."""
    return jax.tree.map(lambda x, new: x.at[jnp.arange(len(x)), player].set(new), by_seat, own)
