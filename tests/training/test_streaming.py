"""Checkpoints whose large arrays are written and read shard by shard."""

import json
import re
import resource
import shutil
import tomllib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh

import jaxzero as jz
from benchmarks.kill_and_resume import untimed
from jaxzero._utils import hosts
from jaxzero.storage import streaming
from jaxzero.storage.checkpoints import Checkpoints
from jaxzero.storage.exports import read_about
from jaxzero.storage.streaming import DeviceArray, DiskArray
from jaxzero.training.devices import AXIS, DeviceLayout
from tests.support import TINY_RUN, assert_resumes_bit_for_bit, assert_same

CHUNK_BYTES = 1024
SETTINGS = TINY_RUN | {"devices": 4, "evaluation": {"every": 0}}


@pytest.fixture(scope="module", autouse=True)
def _small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streaming, "CHUNK_BYTES", CHUNK_BYTES)
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory, _small_chunks):
    return train(tmp_path_factory.mktemp("streamed") / "run")


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run.path, tmp_path / "copy")


def train(out, **changes):
    return jz.train("tic-tac-toe", out=out, progress=False, **SETTINGS | changes)


def by_lane(devices, seeds=1):
    return DeviceLayout(Mesh(jax.devices()[:devices], (AXIS,)), seeds).shardings.lanes


def buffer_chunks(checkpoint):
    """The files of the replay buffer's chunks."""
    streamed = json.loads((checkpoint / "contents.json").read_text())["streamed"]
    number = [entry["name"] for entry in streamed].index("ring/rows")
    return sorted((checkpoint / "streamed" / str(number)).glob("c.*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((12, 7, 5), jnp.uint32),
        ((12, 301, 3), jnp.float32),
        ((12, 2, 1031), jnp.bfloat16),
        ((2412,), jnp.float16),
        ((12, 200), jnp.bool_),
    ],
)
def test_any_number_of_devices_reads_the_same_bits(tmp_path, shape, dtype):
    """Random bits include NaNs and subnormal numbers, which arithmetic would change."""
    size = np.prod(shape) * jnp.dtype(dtype).itemsize
    bits = np.random.default_rng(0).integers(2 if dtype is jnp.bool_ else 256, size=size)
    values = bits.astype(np.uint8).view(dtype).reshape(shape)
    if dtype is jnp.bfloat16:  # XLA's CPU backend moves these as float32, which quiets a NaN.
        values = np.where(np.isnan(values.astype(np.float32)), values.dtype.type(0), values)
    array = DeviceArray(jax.device_put(values, by_lane(4)))
    array.create(tmp_path)
    array.write(tmp_path)
    grid = json.loads((tmp_path / "zarr.json").read_text())["chunk_grid"]["configuration"]
    assert np.prod(grid["chunk_shape"]) * values.itemsize <= CHUNK_BYTES
    assert shape[0] // 4 % grid["chunk_shape"][0] == 0, "two devices would write one file"
    stored = DiskArray(tmp_path, shape, values.dtype.name)
    assert stored.read().tobytes() == values.tobytes()
    for devices in (1, 3, 4):
        restored = stored.to_devices(by_lane(devices))
        assert restored.sharding == by_lane(devices)
        assert np.asarray(restored).tobytes() == values.tobytes()


@pytest.mark.slow
def test_streaming_stores_the_same_state_as_the_tables(run, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "CHUNK_BYTES", 2**30)
    in_tables = train(tmp_path)
    assert not (tmp_path / "checkpoints" / "4" / "streamed").exists()
    assert len(buffer_chunks(run.path / "checkpoints" / "4")) > 4
    assert_same(run.state, in_tables.state)


@pytest.mark.slow
def test_the_buffer_is_never_whole_on_the_host(run, tmp_path, monkeypatch):
    """Not when seeds start from other weights, nor when they are saved or resumed."""
    on_host, sizes = hosts.on_host, []

    def watched(tree):
        lanes = tree.lanes if isinstance(tree, jz.TrainState) else ()
        sizes.extend(array.nbytes for array in jax.tree.leaves(lanes))
        return on_host(tree)

    with monkeypatch.context() as patch:
        patch.setattr(hosts, "on_host", watched)
        patch.setattr("jaxzero.training.job.on_host", watched)
        patch.setattr(DiskArray, "read", lambda _: pytest.fail("a whole array was read"))
        seeds = train(tmp_path / "seeds", seeds=2, init_from=str(run.path))
        shutil.copytree(tmp_path / "seeds", tmp_path / "longer")
        assert all(each.finished for each in jz.resume(tmp_path / "longer", iterations=5))
    assert 0 < max(sizes) <= CHUNK_BYTES
    assert not np.array_equal(*(seed.state.lanes.ring.rows for seed in seeds))
    assert_resumes_bit_for_bit(seeds, tmp_path / "again")


@pytest.mark.slow
def test_a_run_resumes_on_another_number_of_devices(copy, run, tmp_path):
    """Its twin has the same state, with every array in the tables."""
    twin = shutil.copytree(copy, tmp_path / "twin")
    totals = Checkpoints(copy / "checkpoints").newest(()).totals
    shutil.rmtree(twin / "checkpoints")
    Checkpoints(twin / "checkpoints").save(jax.device_get(run.state), totals)
    first, second = (jz.resume(path, iterations=5, devices=2) for path in (copy, twin))
    assert first.totals["iteration"] == 5
    assert_same(first.state, second.state)


def flip_a_bit(checkpoint):
    data = bytearray((file := buffer_chunks(checkpoint)[-1]).read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def forget_the_buffer(checkpoint):
    contents = json.loads((file := checkpoint / "contents.json").read_text())
    del contents["streamed"]
    file.write_text(json.dumps(contents))


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        forget_the_buffer,
        lambda checkpoint: buffer_chunks(checkpoint)[-1].unlink(),
        lambda checkpoint: buffer_chunks(checkpoint)[0].write_bytes(b""),
        lambda checkpoint: buffer_chunks(checkpoint)[0].with_name("zarr.json").write_text("{}"),
        lambda checkpoint: shutil.rmtree(checkpoint / "streamed"),
        lambda checkpoint: (checkpoint / "lanes.msgpack").unlink(),
    ],
)
def test_damage_gives_way_to_the_checkpoint_before(copy, damage, caplog):
    damage(copy / "checkpoints" / "4")
    checkpoints = Checkpoints(copy / "checkpoints")
    assert checkpoints.newest().totals["iteration"] == 2
    assert checkpoints.newest_to_resume().totals["iteration"] == 2
    assert len(re.findall(r"4 is damaged .*falling back to iteration 2", caplog.text)) == 2


def test_resuming_after_damage_and_half_a_save_gives_the_unbroken_run(copy, run):
    flip_a_bit(copy / "checkpoints" / "4")
    half = copy / "checkpoints" / ".new-3" / "streamed"
    shutil.copytree(copy / "checkpoints" / "2" / "streamed", half)
    resumed = jz.resume(copy, progress=False)
    assert_same(resumed.state, run.state)
    assert untimed(resumed) == untimed(run)
    assert sorted(path.name for path in (copy / "checkpoints").iterdir()) == ["2", "4", "damaged"]


def test_weights_and_totals_are_read_without_the_buffer(copy, run):
    for folder in copy.glob("checkpoints/*/streamed"):
        shutil.rmtree(folder)
    opened = jz.load(copy)
    assert (opened.finished, opened.totals) == (True, run.totals)
    assert_same(opened.params, run.params)


@pytest.mark.slow
def test_a_disk_that_fills_during_streaming_loses_nothing(copy, run, monkeypatch):
    """A limit on the size of files stands in for the disk."""
    shutil.rmtree(copy / "checkpoints" / "4")
    write, usual = DeviceArray.write, resource.getrlimit(resource.RLIMIT_FSIZE)

    def write_to_a_full_disk(array, path):
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, usual[1]))
        try:
            write(array, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    with monkeypatch.context() as patch:
        patch.setattr(DeviceArray, "write", write_to_a_full_disk)
        with pytest.raises(OSError, match=r"^cannot save a checkpoint in .*File too large.*$"):
            jz.resume(copy, progress=False)
    assert [path.name for path in (copy / "checkpoints").iterdir()] == ["2"]
    assert_same(jz.resume(copy, progress=False).state, run.state)


def test_a_run_of_format_1_is_relabelled_only_when_it_trains_on(copy, tmp_path):
    def label():
        return tomllib.loads(file.read_text())["run"]["format"]

    file = copy / "config.toml"
    file.write_text(file.read_text().replace("format = 2", "format = 1"))
    config = jz.resume(copy, progress=False).config
    assert label() == 1
    shutil.rmtree(copy / "checkpoints" / "4")
    jz.resume(copy, progress=False)
    assert (label(), jz.load(copy).config) == (2, config)
    jz.load(copy).export(tmp_path / "weights.safetensors")
    assert read_about(tmp_path / "weights.safetensors").config["run"]["format"] == 2
