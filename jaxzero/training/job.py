"""Checks everything that can be checked before training starts, and makes the first state."""

import dataclasses
import functools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

import jax
import numpy as np
import psutil

from jaxzero._utils.compiling import less_optimised
from jaxzero._utils.hosts import on_host
from jaxzero._utils.memory import require_room, size_in_bytes
from jaxzero._utils.random_keys import unwrap_keys, wrap_keys
from jaxzero.algorithms.base import Algorithm, Metrics
from jaxzero.algorithms.check import check_shapes
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.guards import with_guards
from jaxzero.algorithms.state import TrainState
from jaxzero.config.base import SettingError
from jaxzero.envs.check import check_env
from jaxzero.errors import UserError, place_of
from jaxzero.runs.player import state_shapes
from jaxzero.storage import streaming
from jaxzero.storage.tables import Table
from jaxzero.training.devices import DeviceLayout, make_mesh, sweep_groups
from jaxzero.training.dotted_names import Values, read_values
from jaxzero.training.matches import Evaluator
from jaxzero.training.rebuilding import rebuild_with_tracers
from jaxzero.training.sources import Sources, overwrite_weights
from jaxzero.training.sweeps import TRAIN_SEPARATELY

LESS_MEMORY = "lower the capacity, lanes, simulations, batch or seeds, or the network's size"


class PlannedRun(NamedTuple):
    """One of the runs that a job trains."""

    algorithm: Algorithm
    config: RunConfig
    """The algorithm's config, except that the settings of `RunConfig` may differ."""


@dataclasses.dataclass(frozen=True)
class Job:
    """The runs that one program trains. They differ only in their seeds and swept settings.

    The run loop keeps the state with its typed PRNG keys unwrapped, so that it can save and place
    every array alike. The keys are wrapped again wherever the algorithm sees the state.
    """

    runs: Sequence[PlannedRun]
    swept: Collection[str]
    """The dotted names of the swept settings, of which there are none without a sweep."""
    layout: DeviceLayout
    shapes: TrainState
    """The shapes of one run's state, as the algorithm sees it."""
    evaluator: Evaluator
    process_bytes: int
    """The host memory that this process held before the run, such as Python's and JAX's own."""
    sources: Sources = Sources()
    traced_phases: Mapping[str, jax.stages.Traced] = dataclasses.field(default_factory=dict)
    """The phases that were traced in order to check them, which need not be traced again."""

    @classmethod
    def checked(
        cls, runs: Sequence[PlannedRun], swept: Collection[str] = (), *, begun: bool
    ) -> Self:
        """Returns the job, or raises `UserError` for anything that would stop it later.

        Args:
            runs: The runs to train together.
            swept: The settings in which the runs differ, other than the seed.
            begun: Whether every run has a checkpoint, and so needs nothing else to start from.
        """
        algorithm, config = runs[0]
        if config.minutes is None and config.iterations is None:
            raise UserError("the run has no budget; give minutes or iterations")
        if algorithm.env.emulated and (len(runs) > 1 or jax.process_count() > 1):
            fix = TRAIN_SEPARATELY if swept else "train each --seed alone"
            raise UserError(
                f"{algorithm.env.name} is an emulator, which runs one seed on one host; {fix}"
            )
        if "env" in algorithm.own_parts and not begun:
            check_env(algorithm.env)
        if "algorithm" in algorithm.own_parts and not begun:
            check_shapes(algorithm)
        mesh, shapes = make_mesh(config), state_shapes(algorithm)
        layout = DeviceLayout(
            mesh, len(runs), sweep_groups(config, mesh, len(runs)) if swept else 1
        )
        algorithm.check_devices(layout.mesh.size)
        algorithms = [run.algorithm for run in runs]
        evaluator = Evaluator(algorithms, config.evaluation, shapes, swept)
        job = cls(runs, swept, layout, shapes, evaluator, psutil.Process().memory_info().rss)
        if not begun:
            job = dataclasses.replace(job, sources=Sources.read(algorithm, config, shapes))
        job.require_room(len(runs) * algorithm.working_bytes() / layout.mesh.size)
        if job.swept_values:
            job = dataclasses.replace(job, traced_phases=job._trace_sweep())
        return job

    @property
    def algorithm(self) -> Algorithm:
        """The first run's algorithm, which stands for all in whatever cannot be swept."""
        return self.runs[0].algorithm

    @property
    def config(self) -> RunConfig:
        """The first run's config, which stands for all in whatever cannot be swept."""
        return self.runs[0].config

    @functools.cached_property
    def plain_shapes(self) -> TrainState:
        """The shapes of one run's state, with its PRNG keys unwrapped."""
        return unwrap_keys(self.shapes)

    @functools.cached_property
    def swept_values(self) -> dict[str, np.ndarray]:
        """The values, float32 `[runs]`, of each setting in which the runs differ."""
        rows = [read_values(run.config, self.swept) for run in self.runs]
        columns = {name: [row[name] for row in rows] for name in self.swept}
        return {name: np.array(x, np.float32) for name, x in columns.items() if len(set(x)) > 1}

    def require_room(self, working_bytes: float) -> None:
        """Refuses a job that does not fit on its devices, on the host, or in the host's cgroup.

        Args:
            working_bytes: The memory that the phases need on each device, beside the state.
        """
        mesh, count = self.layout.mesh, len(self.runs)
        shared, lanes = map(size_in_bytes, self.plain_shapes)
        one_run = shared + lanes / mesh.size
        starting_bytes = one_run if count > 1 else 0  # Each run's state is made, then copied in.
        if self.layout.groups > 1:  # The runs are joined on one device, and then divided.
            starting_bytes = count * one_run
        host_bytes = self.process_bytes + self._checkpoint_bytes()
        if self.sources.examples is not None:
            # The examples are packed into one run's whole buffer, which passes through the host.
            starting_bytes += 2 * lanes / len(mesh.local_devices)
            host_bytes += size_in_bytes(self.sources.examples) + lanes
        device_bytes = count * one_run + max(working_bytes, starting_bytes)
        require_room(
            device_bytes, "this run", LESS_MEMORY, host_bytes=host_bytes, devices=mesh.local_devices
        )

    def trace_phase(self, name: str, swept: Collection[str]) -> jax.stages.Traced:
        """Traces a phase for all runs and devices, as a function of the state and swept values.

        Args:
            name: The phase.
            swept: The settings whose values are arguments. The rest are the first run's.
        """

        def phase(
            state: TrainState, values: Values, axis: str | None
        ) -> tuple[TrainState, Metrics]:
            run_phase = rebuild_with_tracers(self.algorithm, values).phases[name]
            state, metrics = run_phase(wrap_keys(state, self.shapes), axis)
            if "algorithm" in self.algorithm.own_parts and name == [*self.algorithm.phases][-1]:
                metrics = with_guards(state, metrics, axis)
            return unwrap_keys(state), metrics

        # A weak type makes the value promote as the Python float that it stands for would.
        column = jax.ShapeDtypeStruct((len(self.runs),), np.float32, weak_type=True)
        shapes = self.layout.for_all_seeds(self.plain_shapes)
        return self.layout.jit_with_values(phase).trace(shapes, dict.fromkeys(swept, column))

    def first_state(self, saved: Sequence[TrainState | None]) -> TrainState:
        """Returns all runs' state on the devices. A run with no `saved` state gets a new one."""
        one_run = DeviceLayout(self.layout.mesh)
        init = jax.jit(
            self._new_state, out_shardings=one_run.shardings, compiler_options=less_optimised(0)
        )

        def state_of(run: PlannedRun, restored: TrainState | None) -> TrainState:
            if restored is not None:
                return one_run.place(restored)
            values = read_values(run.config, self.swept_values)
            state = init(run.config.seed, values, self.sources.weights)
            if self.sources.examples is None:
                return state
            state = wrap_keys(on_host(state), self.shapes)
            state = run.algorithm.with_examples(state, self.sources.examples)
            return one_run.place(one_run.stack([unwrap_keys(state)]))

        return self.layout.stack_on_devices(map(state_of, self.runs, saved), self.plain_shapes)

    def _new_state(self, seed: jax.Array, values: Values, weights: Table | None) -> TrainState:
        algorithm = rebuild_with_tracers(self.algorithm, values)
        state = algorithm.init(jax.random.key(seed))
        if weights is not None:
            state = algorithm.with_params(state, overwrite_weights(state.shared.params, weights))
        return unwrap_keys(state)

    def _trace_sweep(self) -> dict[str, jax.stages.Traced]:
        """Traces every phase, and refuses a swept setting whose value Python code needs."""

        def trace(swept: Collection[str]) -> dict[str, jax.stages.Traced]:
            jax.eval_shape(self._new_state, 0, dict.fromkeys(swept, 0.0), None)
            return {name: self.trace_phase(name, swept) for name in self.algorithm.phases}

        try:
            return trace(self.swept_values)
        except Exception as error:  # Code that needs a real number can fail in any way.
            failure = error
        trace(())  # If this fails too, the sweep is not the cause.
        *others, culprit = self.swept_values
        for name in others:
            try:
                trace([name])
            except Exception as error:
                culprit, failure = name, error
                break
        cause = failure.__cause__ if isinstance(failure, UserError) else None
        cause = cause or failure
        raise SettingError(
            culprit,
            "it cannot be swept under vmap, because Python code branches on it or makes a shape "
            f"from it: {type(cause).__name__}{place_of(cause)}; {TRAIN_SEPARATELY}",
        ) from failure

    def _checkpoint_bytes(self) -> int:
        """Returns the host memory for a save: some chunks, and two copies of the small arrays."""
        shared, lanes = self.layout.for_all_seeds(self.plain_shapes)
        small = [array for array in jax.tree.leaves(lanes) if not streaming.is_streamed(array)]
        return streaming.HOST_BYTES + 2 * size_in_bytes((shared, small))
