"""Moves a large array between devices and disk in chunks, so that no host holds all of it.

On disk the array has the Zarr 3 format, which TensorStore reads and writes. Each chunk is a file,
compressed with Zstandard and ending in a CRC-32C. Any number of devices can read what any other
number has written.
"""

import dataclasses
import itertools
import math
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import tensorstore

from jaxzero._utils.memory import size_in_bytes
from jaxzero.errors import UserError

CHUNK_BYTES = 4 * 2**20
THREADS = 4
"""How many chunks a host moves at a time."""
HOST_BYTES = 2**27
"""An allowance for those chunks' copies, their compression, and what the allocator retains."""
CODECS = [
    {"name": "bytes", "configuration": {"endian": "little"}},
    {"name": "zstd", "configuration": {"level": 1}},
    {"name": "crc32c"},
]

Region = tuple[slice, ...]
"""A box within an array: a slice for each axis, with its start and stop given."""

Task = TypeVar("Task")


def is_streamed(array: jax.Array | jax.ShapeDtypeStruct) -> bool:
    """Returns whether to stream this array of `state.lanes`, as it is large or spans hosts."""
    largest_kept = CHUNK_BYTES if jax.process_count() == 1 else 0
    return size_in_bytes(array) > largest_kept


def require_storable(folder: Path) -> None:
    """Refuses a folder whose path TensorStore would reject, or would mistake for another path."""
    path = folder.resolve()
    if odd := re.search(r"\\|\.__lock(?=/|$)|[\ud800-\udfff]", path.as_posix()):
        raise UserError(
            f"checkpoints cannot be kept in a path that holds {odd[0]!r}, as {str(path)!r} does; "
            "rename it, and separate folders with /"
        )


@dataclasses.dataclass(frozen=True)
class DeviceArray:
    """One run's array `[lanes, ...]`, divided by lane among the devices."""

    array: jax.Array
    seed_index: int | None = None
    """With several runs under `vmap`, `array` is `[runs, lanes, ...]`, and this selects one."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of this run's array, without the axis of runs."""
        return self.array.shape[len(self._seed) :]

    def create(self, path: Path) -> None:
        """Creates an empty array at `path`. One host calls this before any host writes."""
        shard = self.array.sharding.shard_shape(self.array.shape)[len(self._seed) :]
        chunk = _chunk_shape(shard, self.array.dtype.itemsize)
        metadata = {
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "codecs": CODECS,
        }
        spec = _spec(path) | {"metadata": metadata}
        tensorstore.open(spec, create=True, shape=self.shape, dtype=self.array.dtype).result()

    def write(self, path: Path) -> None:
        """Writes the shards that are on this host's devices, and returns when they are on disk."""
        store = tensorstore.open(_spec(path)).result()

        def write_chunk(data: jax.Array, shard: Region, chunk: Region) -> None:
            starts, shape = (*self._seed, *_offsets(chunk, shard)), _shape(chunk)
            # The slice is taken on the device. Converting a whole shard would cache a host copy.
            values = _slice(data, starts, (1,) * len(self._seed) + shape)
            store[chunk].write(np.asarray(values).reshape(shape)).result()

        tasks = []
        for part in self.array.addressable_shards:
            shard = _region(part.index[len(self._seed) :], self.shape)
            tasks += [(part.data, shard, chunk) for chunk in _chunks(store, shard)]
        _in_threads(lambda task: write_chunk(*task), tasks)

    @property
    def _seed(self) -> tuple[int, ...]:
        return () if self.seed_index is None else (self.seed_index,)


class DiskArray:
    """An array that `DeviceArray` wrote. Reading a missing or damaged chunk raises `ValueError`."""

    def __init__(self, path: Path, shape: Sequence[int], dtype: str) -> None:
        self.shape, self.dtype = tuple(shape), jnp.dtype(dtype)
        opening = tensorstore.open(_spec(path), read=True, shape=self.shape, dtype=self.dtype)
        self._store = opening.result()

    def read(self) -> np.ndarray:
        """Returns the whole array, on the host."""
        whole = np.empty(self.shape, self.dtype)
        self._for_chunks(self._all_chunks(), whole.__setitem__)
        return whole

    def verify(self) -> None:
        """Reads this host's share of the chunks, keeping none. Together the hosts read them all."""
        own = self._all_chunks()[jax.process_index() :: jax.process_count()]
        self._for_chunks(own, lambda chunk, values: None)

    def to_devices(self, sharding: jax.sharding.Sharding) -> jax.Array:
        """Returns the array on the devices. Each host reads only its own devices' shards."""
        indices = sharding.addressable_devices_indices_map(self.shape)
        shards = [
            self._read_shard(_region(index or (), self.shape), device)
            for device, index in indices.items()
        ]
        return jax.make_array_from_single_device_arrays(self.shape, sharding, shards)

    def _read_shard(self, shard: Region, device: jax.Device) -> jax.Array:
        with jax.default_device(device):  # Otherwise the first device would make the zeros.
            data = jnp.zeros(_shape(shard), self.dtype, device=device)
        lock = threading.Lock()

        def insert(chunk: Region, values: np.ndarray) -> None:
            nonlocal data
            with lock:  # Waiting for each update keeps chunks from queueing up in memory.
                data = _update(data, values, _offsets(chunk, shard)).block_until_ready()

        self._for_chunks(_chunks(self._store, shard), insert)
        return data

    def _all_chunks(self) -> list[Region]:
        return _chunks(self._store, tuple(slice(0, size) for size in self.shape))

    def _for_chunks(self, chunks: list[Region], use: Callable[[Region, np.ndarray], None]) -> None:
        _in_threads(lambda chunk: use(chunk, self._store[chunk].read().result()), chunks)


_slice = jax.jit(jax.lax.dynamic_slice, static_argnums=2)
_update = jax.jit(jax.lax.dynamic_update_slice, donate_argnums=0)


def _spec(path: Path) -> dict[str, object]:
    return {
        "driver": "zarr3",
        "kvstore": {"driver": "file", "path": str(path.resolve())},
        # By default Zarr leaves out a chunk of zeros, so a lost file would read as zeros.
        "store_data_equal_to_fill_value": True,
        "fill_missing_data_reads": False,
    }


def _chunk_shape(shard: Sequence[int], item_bytes: int) -> list[int]:
    """Returns the shape of a chunk of at most `CHUNK_BYTES`, for shards of shape `[lanes, ...]`."""
    room = max(CHUNK_BYTES // item_bytes, 1)
    shape: list[int] = []
    for size in reversed(shard[1:]):
        pieces = math.ceil(size / room)
        shape.insert(0, math.ceil(size / pieces))
        room //= shape[0]
    # A chunk's lanes divide a shard's, so that two hosts never write to the same file.
    lanes = next(count for count in range(min(room, shard[0]), 0, -1) if shard[0] % count == 0)
    return [lanes, *shape]


def _chunks(store: tensorstore.TensorStore, region: Region) -> list[Region]:
    """Cuts `region` along the edges of the store's chunks."""
    chunk_shape = store.chunk_layout.read_chunk_template.shape
    cuts = [
        [
            slice(max(start, axis.start), min(start + step, axis.stop))
            for start in range(axis.start - axis.start % step, axis.stop, step)
        ]
        for axis, step in zip(region, chunk_shape, strict=True)
    ]
    return list(itertools.product(*cuts))


def _region(index: Sequence[slice], shape: Sequence[int]) -> Region:
    return tuple(slice(*axis.indices(size)[:2]) for axis, size in zip(index, shape, strict=True))


def _shape(region: Region) -> tuple[int, ...]:
    return tuple(axis.stop - axis.start for axis in region)


def _offsets(chunk: Region, shard: Region) -> tuple[int, ...]:
    return tuple(inner.start - outer.start for inner, outer in zip(chunk, shard, strict=True))


def _in_threads(function: Callable[[Task], None], tasks: Iterable[Task]) -> None:
    """Calls `function` on each task. When it raises an error, no call is still running."""
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(function, tasks))
