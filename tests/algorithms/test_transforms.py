"""One `step` under every transformation, and what it compiles to."""

import re

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec

import jaxzero as jz
from jaxzero.algorithms.presets import PRESETS
from jaxzero.runs.player import state_shapes
from jaxzero.training.devices import AXIS, DeviceLayout, make_mesh
from tests.support import KEY, assert_same, tiny


def mesh_of(devices):
    return make_mesh(jz.AlphaZeroConfig(devices=devices))


def assert_close(first, second):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-5), first, second)


@pytest.mark.slow
def test_pmap_and_shard_map_agree_and_keep_their_devices_in_step():
    """Each device and each move also has its own noise."""
    algorithm = tiny(self_play={"moves": 9}, network={"blocks": 1}, optimizer={"name": "muon"})
    start = jax.device_get(jax.jit(algorithm.init)(KEY))
    assert_same(jz.merge(jz.split(start, 4)), start)
    parts, metrics = jax.pmap(lambda s: algorithm.step(s, "d"), axis_name="d")(jz.split(start, 4))
    whole, whole_metrics = DeviceLayout(mesh_of(4)).jit(algorithm.step)(start)
    assert_close(jz.merge(parts), whole)
    assert metrics["env_steps"].tolist() == [8 * 9] * 4 == [whole_metrics["env_steps"]] * 4
    for leaf in jax.tree.leaves(jax.device_get(parts.shared)):
        assert (leaf == leaf[0]).all()
    assert len(np.unique(parts.lanes.ring.rows, axis=0)) == 4
    assert (whole.lanes.key != start.lanes.key).all()


@pytest.mark.slow
def test_gradients_do_not_depend_on_the_number_of_devices():
    algorithm = tiny(self_play={"moves": 7}, network={"blocks": 1})
    state, _ = jax.jit(algorithm.step)(jax.jit(algorithm.init)(KEY))
    sample = jax.device_get(jax.jit(algorithm.sample, static_argnums=2)(state, KEY, 64))
    sample = sample._replace(valid=sample.valid & (np.arange(64) > 20))  # Unequal shares.
    params = jax.device_get(state.shared.params)

    def flat(gradients):
        return np.concatenate(jax.tree.leaves(jax.jit(gradients)(params, sample)[0]), axis=None)

    def gradients(params, sample, axis_name=None):
        return algorithm.learner.gradients(params, sample.items, KEY, sample.valid, axis_name)

    alone = flat(gradients)
    assert np.count_nonzero(alone) > len(alone) / 2
    for devices in (2, 4):
        spread = jax.shard_map(
            lambda params, sample: gradients(params, sample, AXIS),
            mesh=mesh_of(devices),
            in_specs=(PartitionSpec(), PartitionSpec(AXIS)),
            out_specs=PartitionSpec(),
            check_vma=False,
        )
        difference = np.linalg.norm(flat(spread) - alone) / np.linalg.norm(alone)
        print(f"{devices} devices: {difference:.1e} of the norm")
        assert difference < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("phase", "devices", "seeds"),
    [("self_play", 1, 1), ("learn", 1, 1), ("step", 2, 2)],
)
def test_nothing_copies_the_ring(phase, devices, seeds):
    algorithm, spread = tiny(replay={"capacity": 2**22}), DeviceLayout(mesh_of(devices), seeds)
    shapes = spread.for_all_seeds(state_shapes(algorithm))
    compiled = spread.jit(getattr(algorithm, phase)).lower(shapes).compile()
    memory, ring_bytes = compiled.memory_analysis(), 4 * shapes.lanes.ring.rows.size // devices
    assert memory.alias_size_in_bytes >= ring_bytes
    assert memory.temp_size_in_bytes < ring_bytes / 20


@pytest.mark.slow
@pytest.mark.parametrize(
    "preset",
    [
        "connect-four",
        "pig",
        "connect-four-accelerator",
        "muzero-connect-four",
        "dqn-catch-memory",
        "deep-cfr-leduc",
        "deep-cfr-lost-cities",
    ],
)
def test_step_lowers_for_accelerators_with_no_host_callback(preset):
    algorithm = jz.make_algorithm(preset)
    export = jax.export.export(jax.jit(algorithm.step), platforms=["cuda", "tpu"])
    exported = export(state_shapes(algorithm))
    assert exported.platforms == ("cuda", "tpu")
    assert not re.search(
        r"@\w*callback|stablehlo\.(send|recv|infeed|outfeed)", exported.mlir_module()
    )


@pytest.mark.parametrize(
    "name", [name for name in PRESETS if not PRESETS[name].sized and name != "dqn-mario"]
)
def test_every_preset_builds_and_divides_among_four_devices(name):
    algorithm = jz.make_algorithm(name)
    algorithm.check_devices(4)
    assert algorithm.env.name == PRESETS[name].settings["env"]
