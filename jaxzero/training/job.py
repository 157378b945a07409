"""Everything that can be checked before a run starts, and the state that it starts from."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import psutil

from jaxzero._utils.hosts import on_host
from jaxzero._utils.memory import require_room, size_in_bytes
from jaxzero.agents.base import Agent
from jaxzero.algorithms.base import Algorithm, TrainState
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import blaming
from jaxzero.envs.check import check_env
from jaxzero.errors import UserError
from jaxzero.evaluation.arena import require_playable
from jaxzero.exact.enumeration import exploitable_tree
from jaxzero.exact.game_tree import GameTree
from jaxzero.runs.agents import make_agent
from jaxzero.runs.player import state_shapes
from jaxzero.storage import streaming
from jaxzero.storage.example_files import read_examples
from jaxzero.storage.tables import Table
from jaxzero.storage.weights import Weights
from jaxzero.training.devices import DeviceLayout, less_optimised, make_mesh

LESS_MEMORY = "lower the capacity, lanes, simulations, batch or seeds, or the network's size"


@dataclasses.dataclass(frozen=True)
class Job:
    """One run, or several that differ only in their seeds, ready to start."""

    algorithm: Algorithm
    config: RunConfig
    """The algorithm's own, but for the settings of `RunConfig`."""
    seeds: Sequence[int]
    spread: DeviceLayout
    shapes: TrainState
    """Of one seed's state."""
    learner: Agent
    """The agent for matches during training, still without its weights."""
    opponents: Mapping[str, Agent | None]
    tree: GameTree | None
    """For NashConv during training, where that can be computed."""
    process_bytes: int
    """The host memory that this process held before the run, such as Python's and JAX's own."""
    first_params: Any = None
    first_examples: Table | None = None

    @classmethod
    def checked(
        cls, algorithm: Algorithm, config: RunConfig, seeds: Sequence[int], *, begun: bool
    ) -> Self:
        """Raises `UserError` for anything that would stop the run later.

        Args:
            begun: whether every seed has a checkpoint, and so needs nothing else to start from.
        """
        if config.minutes is None and config.iterations is None:
            raise UserError("the run has no budget; give minutes or iterations")
        if algorithm.env.emulated and (len(seeds) > 1 or jax.process_count() > 1):
            raise UserError(
                f"{algorithm.env.name} is an emulator, which runs one seed on one host; "
                "train each --seed alone"
            )
        if "env" in algorithm.own_parts and not begun:
            check_env(algorithm.env)
        spread, shapes = DeviceLayout(make_mesh(config), len(seeds)), state_shapes(algorithm)
        algorithm.check_devices(spread.mesh.size)
        with blaming("evaluation.opponents"):
            opponents = _opponents(algorithm, config)
        with blaming("evaluation.simulations"):
            learner = algorithm.agent(None, config.evaluation.simulations)
        if opponents:
            with blaming("evaluation.games"):
                players = [learner._replace(params=shapes.shared.params), *opponents.values()]
                require_playable(
                    algorithm.env, list(filter(None, players)), config.evaluation.games
                )
        tree = exploitable_tree(algorithm.env) if config.evaluation.every else None
        held = psutil.Process().memory_info().rss
        job = cls(algorithm, config, seeds, spread, shapes, learner, opponents, tree, held)
        if not begun:
            job = job._with_sources()
        job.require_room(len(seeds) * algorithm.working_bytes() / spread.mesh.size)
        return job

    def require_room(self, working_bytes: float) -> None:
        """Refuses a run that does not fit on its devices, on the host, or in the host's cgroup.

        Args:
            working_bytes: what the phases need on each device, beside the state.
        """
        mesh, seeds = self.spread.mesh, len(self.seeds)
        shared, lanes = map(size_in_bytes, self.shapes)
        one_seed = shared + lanes / mesh.size
        starting_bytes = one_seed if seeds > 1 else 0  # Each seed is made, and then copied in.
        host_bytes = self.process_bytes + self._checkpoint_bytes()
        if self.first_examples is not None:
            # The examples are packed into one seed's whole buffer, which passes through the host.
            starting_bytes += 2 * lanes / len(mesh.local_devices)
            host_bytes += size_in_bytes(self.first_examples) + lanes
        device_bytes = seeds * one_seed + max(working_bytes, starting_bytes)
        require_room(
            device_bytes, "this run", LESS_MEMORY, host_bytes=host_bytes, devices=mesh.local_devices
        )

    def _checkpoint_bytes(self) -> int:
        """The host memory for saving or restoring: chunks, and two copies of the other arrays."""
        shared, lanes = self.spread.for_all_seeds(self.shapes)
        small = [array for array in jax.tree.leaves(lanes) if not streaming.is_streamed(array)]
        return streaming.HOST_BYTES + 2 * size_in_bytes((shared, small))

    @property
    def has_sources(self) -> bool:
        return self.first_params is not None or self.first_examples is not None

    def first_state(self, saved: Sequence[TrainState | None]) -> TrainState:
        """The state on the devices, with a new one for each seed that has none `saved`."""
        one_seed = DeviceLayout(self.spread.mesh)
        init = jax.jit(
            self._new_state, out_shardings=one_seed.shardings, compiler_options=less_optimised(0)
        )

        def state_of(seed: int, restored: TrainState | None) -> TrainState:
            if restored is not None:
                return one_seed.placed(restored)
            if self.first_examples is None:
                return init(seed, self.first_params)
            empty = on_host(init(seed, self.first_params))
            filled = self.algorithm.with_examples(empty, self.first_examples)
            return one_seed.placed(one_seed.stacked([filled]))

        return self.spread.stacked_on_devices(map(state_of, self.seeds, saved), self.shapes)

    def _new_state(self, seed: jax.Array, params: Any) -> TrainState:
        state = self.algorithm.init(jax.random.key(seed))
        return state if params is None else self.algorithm.with_params(state, params)

    def _with_sources(self) -> Self:
        job = self
        if self.config.init_from is not None:
            with blaming("init_from"):
                (weights := Weights.named(self.config.init_from)).read_config()
                params, _ = weights.read(self.shapes.shared.params)
            job = dataclasses.replace(job, first_params=params)
        if self.config.init_examples is not None:
            with blaming("init_examples"):
                examples = read_examples(Path(self.config.init_examples))
                jax.eval_shape(lambda s: self.algorithm.with_examples(s, examples), self.shapes)
            job = dataclasses.replace(job, first_examples=examples)
        return job


def _opponents(algorithm: Algorithm, config: RunConfig) -> dict[str, Agent | None]:
    if not config.evaluation.every:
        return {}
    if algorithm.env.num_players == 1:
        return {"alone": None}
    return {name: make_agent(name, algorithm.env) for name in config.evaluation.opponents}
