"""PPO's actor and critic, and what each player remembers of a game."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

import jaxzero as jz

Inputs = dict[str, jz.Params]
"""A player's stacked `observation`, and the game's true `state` if the critic sees it."""


class Recall(NamedTuple):
    """What a player remembers from their own earlier turns. It is all zeros when a game starts."""

    frames: jz.Params
    """The last observations, `[B, frames - 1, ...]` and the oldest first, or `None`."""
    memory: dict[str, Array]
    """The state `[B, memory]` of each recurrent tower."""


class Memory(nn.Module):
    """A GRU on a network's features, whose state adds to that network's logits and value."""

    num_actions: int

    @nn.compact
    def __call__(self, memory: Array, features: Array) -> tuple[Array, Array]:
        memory, _ = nn.GRUCell(memory.shape[1])(memory, features.astype(jnp.float32))
        head = nn.Dense(self.num_actions + 1, kernel_init=nn.initializers.zeros, name="head")
        return memory, head(memory)


class Tower(NamedTuple):
    """The actor or the critic. Its outputs `[..., A + 1]` are the logits and then the value."""

    base: jz.Network
    """From inputs to logits `[B, A]`, a value `[B]`, and with a memory also features `[B, F]`."""
    reads: str = "observation"
    memory: int = 0

    def init(self, key: Array, inputs: Inputs) -> jz.Params:
        """Returns new weights."""
        base_key, memory_key = jax.random.split(key)
        params = {"base": self.base.init(base_key, inputs[self.reads])}
        if self.memory:
            outputs, features = self._without_memory(params, inputs)
            blank = jnp.zeros((len(outputs), self.memory))
            params["memory"] = Memory(outputs.shape[1] - 1).init(memory_key, blank, features)
        return params

    def step(
        self, params: jz.Params, inputs: Inputs, memory: Array | None
    ) -> tuple[Array, Array | None]:
        """Returns the outputs for one position in each game, and the new memory."""
        outputs, features = self._without_memory(params, inputs)
        return (
            self._with_memory(params, outputs, features, memory) if self.memory else (outputs, None)
        )

    def unroll(
        self, params: jz.Params, inputs: Inputs, memories: Array | None, players: Array, seats: int
    ) -> Array:
        """Returns the outputs `[N, T, A + 1]` for sequences in which several players move.

        Args:
            params: The tower's weights.
            inputs: The positions, with leaves `[N, T, ...]`.
            memories: The memory that each position was played with, `[N, T, memory]`.
            players: Who is to move, `[N, T]`. With a memory, the first ones are each seat in turn.
            seats: The number of players.
        """
        flat = self._without_memory(
            params, jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), inputs)
        )
        outputs, features = jax.tree.map(lambda x: x.reshape(*players.shape, -1), flat)
        if memories is None:
            return outputs

        def step(by_seat: Array, move: tuple[Array, ...]) -> tuple[Array, Array]:
            outputs, features, stored, player = move
            is_own = (jnp.arange(seats) == player[:, None])[..., None]
            # A player's first turn in a game is the one that was played with a blank memory.
            memory = jnp.sum(by_seat, axis=1, where=is_own) * stored.any(axis=1, keepdims=True)
            outputs, memory = self._with_memory(params, outputs, features, memory)
            return jnp.where(is_own, memory[:, None], by_seat), outputs

        moves = jax.tree.map(lambda x: x.swapaxes(0, 1), (outputs, features, memories, players))
        return jax.lax.scan(step, memories[:, :seats], moves)[1].swapaxes(0, 1)

    def _without_memory(self, params: jz.Params, inputs: Inputs) -> tuple[Array, Array | None]:
        logits, value, *more = self.base.apply(params["base"], inputs[self.reads])
        return jnp.column_stack([logits, value]), more[0] if self.memory else None

    def _with_memory(
        self, params: jz.Params, outputs: Array, features: Array | None, memory: Array | None
    ) -> tuple[Array, Array]:
        layer = jz.Network.from_linen(Memory(outputs.shape[1] - 1))
        new_memory, more = layer.apply(params["memory"], memory, features)
        return outputs + more, new_memory


@dataclasses.dataclass(frozen=True, eq=False)
class ActorCritic:
    """The tower `actor`, and the tower `critic` unless the actor's value takes its place."""

    env: jz.Env
    towers: Mapping[str, Tower]
    frames: int

    @property
    def critic(self) -> str:
        """The name of the tower whose values the advantages use."""
        return "critic" if "critic" in self.towers else "actor"

    @property
    def for_play(self) -> "ActorCritic":
        """The towers that see only what their player sees."""
        towers = {name: each for name, each in self.towers.items() if each.reads != "state"}
        return dataclasses.replace(self, towers=towers)

    def init(self, key: Array) -> jz.Params:
        """Returns new weights for each tower."""
        games = jz.BatchedEnv(self.env)
        shapes = jax.eval_shape(
            lambda: self.inputs(self.blank(1), games.observe(games.init(key, 1)))
        )
        inputs = jax.tree.map(jnp.zeros_like, shapes)
        towers = zip(self.towers.items(), jax.random.split(key), strict=False)
        return {name: tower.init(own_key, inputs) for (name, tower), own_key in towers}

    def blank(self, count: int) -> Recall:
        """Returns the recall of `count` players who have not yet moved."""
        seen = jz.blank_observations(self.env, count) if self.frames > 1 else None
        frames = jax.tree.map(lambda x: jnp.repeat(x[:, None], self.frames - 1, axis=1), seen)
        sizes = {name: tower.memory for name, tower in self.towers.items() if tower.memory}
        return Recall(frames, {name: jnp.zeros((count, size)) for name, size in sizes.items()})

    def inputs(self, recall: Recall, now: jz.TimeStep) -> Inputs:
        """Returns what the towers read in the positions `now`."""
        inputs = {"observation": now.observation}
        if self.frames > 1:
            inputs["observation"] = jax.tree.map(
                lambda old, new: jnp.append(old, new[:, None], 1), recall.frames, now.observation
            )
        if self.towers[self.critic].reads == "state":
            inputs["state"] = jax.vmap(self.env.observe_all)(now.state)
        return inputs

    def step(
        self, params: jz.Params, recall: Recall, inputs: Inputs
    ) -> tuple[Array, Array, Recall]:
        """Returns the actor's logits `[B, A]`, the critic's value `[B]`, and the new recall."""
        outputs: dict[str, Array] = {}
        memory: dict[str, jz.Params] = {}
        for name, tower in self.towers.items():
            outputs[name], memory[name] = tower.step(params[name], inputs, recall.memory.get(name))
        stack = inputs["observation"] if self.frames > 1 else None
        frames = jax.tree.map(lambda x: x[:, 1:], stack)
        recall = Recall(frames, {name: memory[name] for name in recall.memory})
        return outputs["actor"][:, :-1], outputs[self.critic][:, -1], recall

    def unroll(
        self, params: jz.Params, inputs: Inputs, memories: Mapping[str, Array], players: Array
    ) -> dict[str, Array]:
        """Returns each tower's outputs for sequences, as `Tower.unroll` does."""
        seats = self.env.num_players
        return {
            name: tower.unroll(params[name], inputs, memories.get(name), players, seats)
            for name, tower in self.towers.items()
        }
