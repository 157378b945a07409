"""Choosing devices, and spreading a state and an algorithm's phases over them."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxzero._utils.trees import stacked
from jaxzero.algorithms.base import Phase, TrainState
from jaxzero.algorithms.config import RunConfig
from jaxzero.errors import UserError
from jaxzero.runs.cpu_devices import MAX_CPU_DEVICES, one_per_core
from jaxzero.storage.streaming import DiskArray

AXIS = "devices"


def less_optimised(level: int) -> dict[str, Any]:
    """Options for XLA to compile sooner: at `level` 1, or at 0 for a program that runs once."""
    options = {"xla_backend_optimization_level": level, "xla_llvm_disable_expensive_passes": True}
    if jax.__version_info__ < (0, 11):  # Later versions refuse it.
        options["xla_cpu_use_fusion_emitters"] = False
    return options


def make_mesh(config: RunConfig) -> Mesh:
    """The devices that `config` asks for on each host, all in a row."""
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


@dataclasses.dataclass(frozen=True)
class DeviceLayout:
    """How a state lies on `mesh`: lanes divided, and the rest copied.

    With several `seeds`, every array has a leading axis for them, and phases run under `vmap`.
    """

    mesh: Mesh
    seeds: int = 1

    @property
    def shardings(self) -> TrainState:
        return TrainState(*(NamedSharding(self.mesh, part) for part in self._parts))

    def jit(self, phase: Phase) -> Any:
        """`phase` for a whole state, which it consumes."""

        def run(state: TrainState) -> Any:
            return phase(state, AXIS if self.mesh.size > 1 else None)

        return self._jit(jax.vmap(run) if self.seeds > 1 else run, (), PartitionSpec())

    def jit_by_lane(self, function: Callable[[TrainState, Any], tuple[TrainState, Any]]) -> Any:
        """The same, for one seed, with one more argument and result, each `[lanes, ...]`."""
        return self._jit(function, (PartitionSpec(AXIS),), PartitionSpec(AXIS))

    def _jit(self, function: Any, more: tuple[PartitionSpec, ...], result: PartitionSpec) -> Any:
        # mctx's and pgx's loops fail the varying-axes check. Without it, `psum` must be explicit,
        # and a replicated output is simply the first device's.
        spread = jax.shard_map(
            function,
            mesh=self.mesh,
            in_specs=(self._parts, *more),
            out_specs=(self._parts, result),
            check_vma=False,
        )
        shardings = self.shardings, *(NamedSharding(self.mesh, part) for part in more)
        return jax.jit(spread, in_shardings=shardings, donate_argnums=0)

    def for_all_seeds(self, shapes: TrainState) -> TrainState:
        """The shapes of a whole state, from one seed's."""
        leading = (self.seeds,) * (self.seeds > 1)
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct(leading + x.shape, x.dtype), shapes)

    def stacked(self, trees: Sequence[Any]) -> Any:
        """One pytree of NumPy's arrays, from one for each seed."""
        if self.seeds == 1:
            return jax.tree.map(np.asarray, trees[0])
        return stacked(trees)

    def of_seed(self, tree: Any, index: int) -> Any:
        return jax.tree.map(lambda x: x[index, ...], tree) if self.seeds > 1 else tree

    def placed(self, state: TrainState) -> TrainState:
        """`state` on the devices. Each of its arrays is whole on every host, or is on disk."""

        def place(array: np.ndarray | DiskArray, sharding: NamedSharding) -> jax.Array:
            if isinstance(array, DiskArray):
                return array.to_devices(sharding)
            return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

        def place_part(sharding: NamedSharding, part: Any) -> Any:
            return jax.tree.map(lambda array: place(array, sharding), part)

        return TrainState(*map(place_part, self.shardings, state))

    def stacked_on_devices(self, states: Iterator[TrainState], shapes: TrainState) -> TrainState:
        """The state of all seeds, from each seed's own on the devices, taken one at a time.

        Args:
            shapes: of one seed's state.
        """
        if self.seeds == 1:
            return next(states)

        def zeros() -> TrainState:
            return jax.tree.map(jnp.zeros_like, self.for_all_seeds(shapes))

        def with_seed(whole: TrainState, index: int, state: TrainState) -> TrainState:
            return jax.tree.map(lambda x, own: x.at[index].set(own), whole, state)

        insert = jax.jit(with_seed, out_shardings=self.shardings, donate_argnums=0)
        whole = jax.jit(zeros, out_shardings=self.shardings)()
        for index in range(self.seeds):
            # Waiting frees this seed's arrays before the next seed's are made.
            whole = jax.block_until_ready(insert(whole, index, next(states)))
        return whole

    @property
    def _parts(self) -> TrainState:
        lanes = PartitionSpec(None, AXIS) if self.seeds > 1 else PartitionSpec(AXIS)
        return TrainState(shared=PartitionSpec(), lanes=lanes)
