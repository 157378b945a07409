"""Search-free self-play, after KLENT, for any two-player board game; see docs/own-algorithm.md.

jaxzero train experiments/own_algorithm.py:make --env connect-four --out runs/klent
"""

import dataclasses

import jax
import jax.numpy as jnp
import optax

import jaxzero as jz


@dataclasses.dataclass(frozen=True)
class KlentConfig(jz.RunConfig):
    minutes: float | None = 2.0
    alpha: float = 0.1
    """The weight of the entropy bonus."""
    beta: float = 0.1
    """The weight of the KL penalty, which keeps the improved policy near the network's."""
    trace_decay: float = 0.88
    """The lambda of the returns."""
    batch: int = 1024
    """Positions per update, over all devices."""
    self_play: jz.LanesConfig = jz.LanesConfig(lanes=256, moves=32)
    network: jz.NetworkConfig = jz.NetworkConfig(torso="lines")
    """The lines torso needs a grid of stones. Any other game gets the MLP."""
    optimizer: jz.OptimizerConfig = jz.OptimizerConfig()


class Klent(jz.Algorithm):
    config: KlentConfig

    def __init__(self, env: jz.Env, config: KlentConfig) -> None:
        super().__init__(env, config)
        self.network = jz.make_network(env, config.network, ["policy", "q"], fallback="mlp")
        self.learner = jz.Learner(self.loss, config.optimizer)

    def init(self, key: jax.Array) -> jz.TrainState:
        params_key, lanes_key = jax.random.split(key)
        params = self.network.init(params_key, jz.blank_observations(self.env))
        lanes = jz.Lanes.start(self.env, lanes_key, self.config.self_play.lanes)
        return jz.TrainState(self.learner.init(params, self.config), lanes)

    def improve(self, params: jz.Params, now: jz.TimeStep) -> tuple[jax.Array, jax.Array]:
        """Returns the improved policy `[B, A]`, and its mean Q-value `[B]`."""
        logits, q = self.network.apply(params, now.observation)
        improved = (q + self.config.beta * logits) / (self.config.alpha + self.config.beta)
        policy = jax.nn.softmax(jz.mask_logits(improved, now.legal))
        return policy, jnp.sum(policy * q, axis=1)

    def loss(self, params: jz.Params, examples: dict) -> tuple[jax.Array, dict]:
        logits, q = self.network.apply(params, examples["observation"])
        logits = jz.mask_logits(logits, examples["legal"])
        policy_loss = optax.softmax_cross_entropy(logits, examples["policy"])
        q_loss = jnp.square(q[jnp.arange(len(q)), examples["action"]] - examples["return"])
        return policy_loss + q_loss, {"policy_loss": policy_loss, "q_loss": q_loss}

    def iterate(self, state: jz.TrainState, axis_name: str | None) -> tuple[jz.TrainState, dict]:
        env, config, params = self.env, self.config, state.shared.params

        def act(lanes: jz.Lanes, now: jz.TimeStep, key: jax.Array) -> tuple[jax.Array, tuple]:
            policy, value = self.improve(params, now)
            return jz.random_legal(key, policy), (policy, value)

        lanes, steps, played = jz.rollout(env, state.lanes, act, config.self_play.moves, axis_name)
        policies, values = steps.extras
        _, last_value = self.improve(params, jz.BatchedEnv(env).observe(lanes.games))
        next_values = jnp.concatenate([values[1:], last_value[None]])
        signs = steps.sign * ~steps.after.truncated  # A game that is cut short counts as drawn.
        rewards = steps.reward / env.max_return
        returns = jz.lambda_returns(rewards, signs, next_values, config.trace_decay)
        examples = {"observation": steps.now.observation, "legal": steps.now.legal}
        examples |= {"policy": policies, "action": steps.action, "return": returns}
        examples = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), examples)
        lanes, key = jz.next_key(lanes)
        symmetry_key, fit_key = jax.random.split(key)
        examples = jz.random_symmetries(env, symmetry_key, examples)
        shared, learnt = self.learner.fit(
            state.shared, examples, fit_key, axis_name, batch=config.batch
        )
        return jz.TrainState(shared, lanes), played | learnt

    @property
    def phases(self) -> dict:
        return {"play_and_learn": self.iterate}

    def agent(self, params: jz.Params, simulations: int | None = None) -> jz.Agent:
        def decide(params: jz.Params, key: jax.Array, now: jz.TimeStep) -> jz.Decision:
            policy, value = self.improve(params, now)
            return jz.Decision(jnp.argmax(policy, axis=1), policy, value * self.env.max_return)

        return jz.memoryless_agent(decide, params)


def make(env: jz.Env, config: KlentConfig) -> jz.Algorithm:
    if env.num_players > 2 or not env.zero_sum:
        raise jz.UserError(f"KLENT cannot play {env.name}; choose a zero-sum game for two")
    return Klent(env, config)
