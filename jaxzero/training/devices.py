"""Chooses the devices, and spreads a state and an algorithm's phases over them."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxzero._utils.aliases import PyTree, TreeT
from jaxzero._utils.hardware import core_count
from jaxzero._utils.trees import stacked
from jaxzero.algorithms.base import Metrics, Phase
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.state import TrainState
from jaxzero.errors import UserError
from jaxzero.runs.cpu_devices import MAX_CPU_DEVICES, one_per_core
from jaxzero.storage.streaming import DeviceArray, DiskArray

AXIS, RUNS_AXIS = "devices", "runs"


def make_mesh(config: RunConfig) -> Mesh:
    """Returns a one-dimensional mesh of the devices that `config` asks for on each host."""
    available = jax.local_devices()
    if len({len(jax.local_devices(host)) for host in range(jax.process_count())}) > 1:
        raise UserError("the hosts have different numbers of devices; give each the same --devices")
    on_cpu = available[0].platform == "cpu"
    usual = math.gcd(one_per_core(config), len(available)) if on_cpu else len(available)
    count = config.devices or usual
    if count > len(available):
        fix = "ask for fewer"
        if on_cpu and count <= MAX_CPU_DEVICES:
            fix = f"set JAX_NUM_CPU_DEVICES={count} before Python starts"
        raise UserError(f"devices is {count}, and JAX has {len(available)}; {fix}")
    chosen = [jax.local_devices(host)[:count] for host in range(jax.process_count())]
    # `jax.make_mesh` would give explicit axes, under which ordinary indexing fails.
    return Mesh(np.ravel(chosen), (AXIS,))


def sweep_groups(config: RunConfig, mesh: Mesh, runs: int) -> int:
    """Returns among how many CPU devices a sweep can divide its `runs`, if each needs only one.

    XLA leaves most of a small program on one core, so the other cores would be idle.
    """
    if config.devices or mesh.size > 1 or jax.default_backend() != "cpu":
        return 1
    most = min(core_count(), jax.local_device_count())
    return max(count for count in range(1, most + 1) if runs % count == 0)


@dataclasses.dataclass(frozen=True)
class DeviceLayout:
    """The placement of a state on `mesh`: its lanes are sharded, and the rest is replicated."""

    mesh: Mesh
    seeds: int = 1
    """The number of runs. With several, every array has a leading axis of runs, for `vmap`."""
    groups: int = 1
    """If `mesh` is one device: the number of local devices among which the runs are divided."""

    @property
    def shardings(self) -> TrainState:
        """The sharding of each part of the state."""
        return TrainState(*(NamedSharding(self._whole_mesh, part) for part in self._specs))

    def jit(self, phase: Phase) -> jax.stages.Wrapped:
        """Jits `phase` as a function of the whole state, whose buffers are donated to it."""

        def run(state: TrainState) -> tuple[TrainState, Metrics]:
            return phase(state, self._axis_name)

        return self._jit(jax.vmap(run) if self.seeds > 1 else run, (), self._specs.shared)

    def jit_with_values(
        self, phase: Callable[[TrainState, PyTree, str | None], tuple[TrainState, Metrics]]
    ) -> jax.stages.Wrapped:
        """Does what `jit` does, for a phase that also takes a pytree with values for each run."""

        def run(state: TrainState, values: PyTree) -> tuple[TrainState, Metrics]:
            return phase(state, values, self._axis_name)

        mapped = jax.vmap(run) if self.seeds > 1 else run
        return self._jit(mapped, (self._specs.shared,), self._specs.shared)

    def jit_by_lane(
        self, function: Callable[[TrainState, PyTree], tuple[TrainState, PyTree]]
    ) -> jax.stages.Wrapped:
        """Jits a function of one run's state whose other argument and result are `[lanes, ...]`."""
        return self._jit(function, (PartitionSpec(AXIS),), PartitionSpec(AXIS))

    def _jit(
        self,
        function: Callable[..., tuple[TrainState, PyTree]],
        other_arguments: tuple[PartitionSpec, ...],
        other_result: PartitionSpec,
    ) -> jax.stages.Wrapped:
        # The loops in mctx and pgx fail the varying-axes check. Without that check, `psum` must be
        # explicit, and a replicated output is simply the first device's.
        sharded = jax.shard_map(
            function,
            mesh=self._whole_mesh,
            in_specs=(self._specs, *other_arguments),
            out_specs=(self._specs, other_result),
            check_vma=False,
        )
        others = [NamedSharding(self._whole_mesh, spec) for spec in other_arguments]
        return jax.jit(sharded, in_shardings=(self.shardings, *others), donate_argnums=0)

    def for_all_seeds(self, shapes: TrainState) -> TrainState:
        """Returns the shapes of the state of all runs, given those of one run's."""
        leading = (self.seeds,) if self.seeds > 1 else ()
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(leading + x.shape, x.dtype, weak_type=x.weak_type),
            shapes,
        )

    def stack(self, trees: Sequence[TreeT]) -> TreeT:
        """Joins a pytree for each run into one pytree of NumPy arrays."""
        if self.seeds == 1:
            return jax.tree.map(np.asarray, trees[0])
        return stacked(trees)

    def of_seed(self, tree: TreeT, index: int) -> TreeT:
        """Returns the part of a pytree that belongs to the run at `index`."""
        return jax.tree.map(lambda x: x[index, ...], tree) if self.seeds > 1 else tree

    def place(self, state: TrainState) -> TrainState:
        """Puts a state on the devices. Each of its arrays is whole on every host, or on disk."""
        return TrainState(*map(_place, state, self.shardings))

    def replicate(self, tree: TreeT) -> TreeT:
        """Places a pytree of NumPy arrays, which every host has, as `state.shared` is placed."""
        return _place(tree, self.shardings.shared)

    def stack_on_devices(self, states: Iterator[TrainState], shapes: TrainState) -> TrainState:
        """Joins the runs' states into one, while only one of them at a time needs more memory.

        Args:
            states: Each run's state, on the devices.
            shapes: The shapes of one run's state.
        """
        if self.seeds == 1:
            return next(states)
        if self.groups > 1:
            on_one = DeviceLayout(self.mesh, self.seeds).stack_on_devices(states, shapes)
            return jax.device_put(on_one, self.shardings)

        def zeros() -> TrainState:
            return jax.tree.map(jnp.zeros_like, self.for_all_seeds(shapes))

        def insert_run(whole: TrainState, index: int, state: TrainState) -> TrainState:
            return jax.tree.map(lambda x, own: x.at[index].set(own), whole, state)

        insert = jax.jit(insert_run, out_shardings=self.shardings, donate_argnums=0)
        whole = jax.jit(zeros, out_shardings=self.shardings)()
        for index in range(self.seeds):
            # Waiting frees this run's arrays before the next run's are made.
            whole = jax.block_until_ready(insert(whole, index, next(states)))
        return whole

    def array_of_run(self, array: jax.Array, index: int) -> DeviceArray:
        """Returns the part of an array of `state.lanes` that belongs to the run at `index`."""
        if self.groups == 1:
            return DeviceArray(array, index if self.seeds > 1 else None)
        group, place = divmod(index, self.seeds // self.groups)
        shards = sorted(array.addressable_shards, key=lambda shard: shard.index[0].start)
        return DeviceArray(shards[group].data, place)

    @property
    def _whole_mesh(self) -> Mesh:
        if self.groups == 1:
            return self.mesh
        return Mesh(np.array(jax.local_devices()[: self.groups]), (RUNS_AXIS,))

    @property
    def _axis_name(self) -> str | None:
        return AXIS if self.mesh.size > 1 else None

    @property
    def _specs(self) -> TrainState:
        if self.groups > 1:
            return TrainState(shared=PartitionSpec(RUNS_AXIS), lanes=PartitionSpec(RUNS_AXIS))
        lanes = PartitionSpec(None, AXIS) if self.seeds > 1 else PartitionSpec(AXIS)
        return TrainState(shared=PartitionSpec(), lanes=lanes)


def _place(tree: TreeT, sharding: NamedSharding) -> TreeT:
    def place(array: np.ndarray | DiskArray) -> jax.Array:
        if isinstance(array, DiskArray):
            return array.to_devices(sharding)
        return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

    return jax.tree.map(place, tree)
