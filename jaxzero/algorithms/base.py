"""The `Algorithm` contract: a few pure functions over one explicit state."""

import abc
import functools
import typing
from collections.abc import Callable, Mapping
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero.agents.base import Agent
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.state import TrainState
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.games.registry import is_built_in
from jaxzero.replay.ring import Sample
from jaxzero.viz.model import ModelView

Metrics = dict[str, PyTree]
"""Scalars and `Tally`s by name, which are the same on every device.

The run loop adds up `env_steps` and `updates`, and stops if `diverged` is set. NaN stands for a
figure that an iteration does not have.
"""

PhaseResult = tuple[TrainState, Metrics]
"""The new state, and the metrics of the work that led to it."""

Phase = Callable[[TrainState, str | None], PhaseResult]
"""One part of an iteration: `(state, axis_name) -> (state, metrics)`."""


SUMMED = {"env_steps", "updates", "illegal_moves"}
MERGED = SUMMED | {"game_fault", "diverged"}
"""The metrics that several phases may give. Any other would hide an earlier phase's."""


def merge_metrics(earlier: Metrics, later: Metrics) -> Metrics:
    """Returns the metrics of two phases. Counts add up, and a fault in either one counts."""
    both = earlier.keys() & later.keys()
    combined = {name: earlier[name] + later[name] for name in both & SUMMED}
    if "game_fault" in both:
        combined["game_fault"] = jnp.maximum(earlier["game_fault"], later["game_fault"])
    if "diverged" in earlier.keys() | later.keys():
        combined["diverged"] = has_diverged(earlier) | has_diverged(later)
    return earlier | later | combined


def has_diverged(metrics: Metrics) -> PyTree:
    """Returns the metric `diverged`, or if there is none, whether `loss` is not finite."""
    if "diverged" in metrics:
        return metrics["diverged"]
    return ~jnp.isfinite(metrics["loss"]) if "loss" in metrics else False


def with_default_metrics(metrics: Metrics) -> Metrics:
    """Adds `env_steps`, `updates` and `diverged` to an iteration's metrics, where it lacks them."""
    counts = {name: 0 for name in ("env_steps", "updates") if name not in metrics}
    return metrics | counts | {"diverged": has_diverged(metrics)}


class Algorithm(abc.ABC):
    """A learning algorithm, as pure functions over one `TrainState`.

    A subclass defines `init`, `phases` and `agent`; everything else has a default. It then gets
    what the built-in algorithms get: seeds, devices, hosts, exact resume, evaluation, tournaments,
    play, export and reports. `check_algorithm` tests a subclass against this contract.

    Args:
        env: The game to learn.
        config: The settings. By default they are the defaults of the class with which the
            subclass annotates `config`.

    Example:
        >>> import jaxzero as jz
        >>> import jax
        >>> algorithm = jz.make_algorithm("dqn-cartpole")
        >>> list(algorithm.phases)
        ['self_play', 'learn']
        >>> state = jax.eval_shape(algorithm.init, jax.random.key(0))
        >>> state.lanes.games.moves.shape
        (64,)
    """

    env: Env
    """The game that it learns."""
    config: RunConfig
    """Its settings, which a run stores and the command line shows as flags."""
    agent_settings: ClassVar[tuple[str, ...] | None] = None
    """The settings that its agents read, or `None` for all of them.

    Runs that differ only in other settings can share one compiled agent.
    """
    rate_metrics: ClassVar[Mapping[str, str]] = {}
    """Metrics that count work, each with its phase. The run loop logs them per second too."""

    def __init__(self, env: Env, config: RunConfig | None = None) -> None:
        self.env = env
        self.config = typing.get_type_hints(type(self))["config"]() if config is None else config
        self.__post_init__()

    def __post_init__(self) -> None:
        """Names the game in the config. A subclass that is a dataclass calls this too."""
        if not isinstance(self.env, Env):
            raise UserError(f"env is {self.env!r}; give a game, as jaxzero.make_env returns")
        if not isinstance(self.config, RunConfig):
            kind = type(self.config).__name__
            raise UserError(f"config is a {kind}; make its class a subclass of jaxzero.RunConfig")
        object.__setattr__(self, "config", self.config.replace(env=self.env.name))

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # `jax.jit` hashes an algorithm, and a dataclass would otherwise lose its hash.
        if "__eq__" not in vars(cls):
            for method in ("__eq__", "__hash__"):
                setattr(cls, method, getattr(cls, method))

    @functools.cached_property
    def name(self) -> str:
        """The name under which its runs are stored. By default it is the name of the class."""
        return type(self).__name__

    @functools.cached_property
    def own_parts(self) -> tuple[str, ...]:
        """The parts that are the user's own code, which a stored config cannot rebuild."""
        return names_of_own(self.env, algorithm=True)

    @abc.abstractmethod
    def init(self, key: Array) -> TrainState:
        """Makes the state of a new run.

        Args:
            key: The run's random key.

        Returns:
            The whole state, with the lanes of all devices.
        """

    @property
    @abc.abstractmethod
    def phases(self) -> Mapping[str, Phase]:
        """The parts of an iteration by name, in order. Each is compiled and timed by itself.

        A phase is a pure function `(state, axis_name) -> (state, metrics)`. On several devices it
        sees one device's share of `state.lanes`, and `axis_name` names the devices' axis. It must
        leave `state.shared` and its scalar metrics equal on all of them. On one device,
        `axis_name` is `None`.
        """

    @abc.abstractmethod
    def agent(self, params: Params, simulations: int | None = None) -> Agent:
        """Makes the agent that plays as well as it can, with no exploration noise.

        Args:
            params: The weights, as in `state.shared.params`. Put them in `Agent.params` and do
                not read them here: they may be `None`, and be filled in later.
            simulations: The search budget per move. `None` is the config's, and 0 is the raw
                network. An algorithm without a search ignores it.

        Returns:
            The agent.
        """

    def step(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        """Runs one iteration, which is every phase in turn.

        Schedules advance only with a budget in iterations. Otherwise, use `state.with_progress`.

        Args:
            state: The training state.
            axis_name: The name of the devices' axis under `pmap` or `shard_map`, if any.

        Returns:
            The new state, and the metrics of all phases.
        """
        metrics: Metrics = {}
        for phase in self.phases.values():
            state, new_metrics = phase(state, axis_name)
            metrics = merge_metrics(metrics, new_metrics)
        return state, with_default_metrics(metrics)

    def check_devices(self, count: int) -> None:
        """Raises `UserError` unless the work can be divided among the devices.

        Args:
            count: The number of devices, over all hosts.
        """
        if count == 1:  # Tracing `init` is a noticeable part of a short run.
            return
        for leaf in jax.tree.leaves(jax.eval_shape(self.init, jax.random.key(0)).lanes):
            if leaf.ndim and len(leaf) % count:
                fix = f"make them a multiple of {count}, or change devices"
                raise UserError(f"{count} devices cannot share {len(leaf)} lanes; {fix}")

    def working_bytes(self) -> int:
        """Estimates the memory that the phases need, so that a run can be refused before compiling.

        Returns:
            The bytes beside the state, over all devices. The default of 0 leaves the check to the
            compiler's own figure.
        """
        return 0

    def with_params(self, state: TrainState, params: Params) -> TrainState:
        """Starts a new run from other weights, as `init_from` asks.

        The default sets `params`, and the learner's `latest`. Override it if the state holds
        further copies of the weights, such as a target network.

        Args:
            state: The state that `init` made.
            params: The weights to start from.

        Returns:
            The state with those weights.
        """
        shared = state.shared._replace(params=params)
        if nested := [name for name, part in shared._asdict().items() if hasattr(part, "latest")]:
            raise UserError(
                f"{self.name} keeps more weights in state.shared.{nested[0]}, which would replace "
                "the loaded ones; define its method `with_params` to set them too"
            )
        if getattr(shared, "latest", None) is not None:
            shared = shared._replace(latest=jax.tree.map(jnp.copy, params))
        return state._replace(shared=shared)

    def sample(self, state: TrainState, key: Array, batch: int) -> Sample:
        """Draws examples from the replay buffer, as learning does. By default there is none.

        Args:
            state: The training state.
            key: A random key.
            batch: How many examples to draw.

        Returns:
            The examples `[batch, ...]`, and which of them are valid.
        """
        raise UserError(f"{self.name} keeps no examples to draw; define its method `sample`")

    def examples(self, state: TrainState) -> dict[str, PyTree]:
        """Reads the stored examples, for an export to `.npz`. By default there are none.

        Args:
            state: The training state.

        Returns:
            NumPy arrays by name, each `[count, ...]`.
        """
        raise UserError(f"{self.name} keeps no examples to export; export .safetensors instead")

    def with_examples(self, state: TrainState, examples: Mapping[str, np.ndarray]) -> TrainState:
        """Starts a new run with examples, as `init_examples` asks. By default it refuses them.

        Args:
            state: The state that `init` made.
            examples: Arrays by name, like those that the method `examples` returns.

        Returns:
            The state with those examples in its replay buffer.
        """
        raise UserError(f"{self.name} cannot start from stored examples; give none")

    def view_model(
        self, params: Params, depth: int | None, seed: int, opening_moves: int
    ) -> ModelView:
        """Compares a learned model with a real episode; see `Player.view_model`."""
        raise UserError(f"{self.name} learns no model to view; open a run of one that does")

    def check_metrics(self, metrics: Metrics) -> None:
        """Raises `UserError` if an iteration's `metrics`, on the host, show a fault."""
        if metrics.get("illegal_moves"):
            fix = "mask the choice of action with timestep.legal, as jaxzero.mask_logits does"
            if metrics["diverged"]:
                fix = f"the loss is not finite either, so look for a NaN in the policy, and {fix}"
            raise UserError(f"self-play made {metrics['illegal_moves']:,} illegal moves; {fix}")


def names_of_own(env: Env, **parts: object) -> tuple[str, ...]:
    """Returns an algorithm's `own_parts`: the game unless it is built in, and the given `parts`."""
    given = {"env": not is_built_in(env)} | parts
    return tuple(name for name, part in given.items() if part)
