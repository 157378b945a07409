"""Measures the extra host memory and the time for saving and restoring a large replay buffer.

    python benchmarks/checkpoint_memory.py

It trains AlphaZero on virtual CPU devices through `jz.train`, with a buffer full of random bits,
and then resumes that run in a new process. Peaks are the kernel's own record of resident memory,
so this needs Linux.
"""

import contextlib
import dataclasses
import json
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jax
import tyro

import jaxzero as jz
from jaxzero.algorithms.alphazero.algorithm import AlphaZero

GIB = 2**30
LANES = 64
Figures = dict[str, float]


class FullBuffer(AlphaZero):
    """Starts with random bits in its whole buffer: every page is resident, and none compresses."""

    def init(self, key: jax.Array) -> jz.TrainState:
        state = super().init(key)
        ring = state.lanes.ring
        ring = ring.replace(rows=jax.random.bits(key, ring.rows.shape))
        return state._replace(lanes=state.lanes._replace(ring=ring))


def main(gib: float = 2, devices: int = 4, folder: Path | None = None) -> None:
    """Prints the figures as one line of JSON.

    Args:
        gib: the size of the buffer.
        devices: how many virtual CPU devices hold it.
        folder: where to put the run, which is deleted afterwards; by default the temporary folder.
    """
    figures: Figures = {"devices": devices}
    with tempfile.TemporaryDirectory(dir=folder) as out:
        for measure in (measure_save, measure_restore):
            figures |= in_new_process(measure, gib, devices, Path(out))
    print(json.dumps({name: round(figure, 3) for name, figure in figures.items()}))


def measure_save(gib: float, devices: int, out: Path) -> Figures:
    """Measures from the end of iteration 1 until the checkpoint of iteration 2 is complete."""
    algorithm, buffer_bytes = build(gib, devices)
    marks: dict[object, tuple[float, int]] = {}

    def mark(line: Mapping[str, object]) -> None:
        if line["iteration"] == 1:
            reset_peak()
        marks[line["iteration"]] = time.perf_counter(), memory_bytes("VmRSS")

    jz.train(algorithm, out=out, iterations=2, on_iteration=mark, progress=False)
    start, before = marks[1]
    files = [file for file in (out / "checkpoints").rglob("*") if file.is_file()]
    return {
        "buffer_gib": buffer_bytes / GIB,
        "save_extra_gib": (memory_bytes("VmHWM") - before) / GIB,
        "save_seconds": time.perf_counter() - start,
        "checkpoint_gib": sum(file.stat().st_size for file in files) / GIB,
    }


def measure_restore(gib: float, devices: int, out: Path) -> Figures:
    """Measures from the call of `jz.resume` to the end of its first iteration, with compilation.

    The restored buffer itself, which CPU devices keep in host memory, is not counted as extra.
    """
    algorithm, buffer_bytes = build(gib, devices)

    def stop(line: Mapping[str, object]) -> None:
        raise KeyboardInterrupt

    reset_peak()
    start, before = time.perf_counter(), memory_bytes("VmRSS")
    with contextlib.suppress(KeyboardInterrupt):
        jz.resume(out, algorithm, iterations=4, on_iteration=stop, progress=False)
    return {
        "resume_extra_gib": (memory_bytes("VmHWM") - before - buffer_bytes) / GIB,
        "resume_seconds": time.perf_counter() - start,
    }


def build(gib: float, devices: int) -> tuple[AlphaZero, int]:
    """Returns a small algorithm with a buffer of at least `gib` GiB, and that buffer's bytes."""
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", devices)

    def with_capacity(capacity: int) -> tuple[AlphaZero, int]:
        config = jz.AlphaZeroConfig().replace(
            devices=devices,
            snapshot_every=0,
            evaluation={"every": 0},
            network={"width": 16, "blocks": 0},
            search={"simulations": 2},
            self_play={"lanes": LANES, "moves": 2},
            replay={"capacity": capacity},
            learn={"updates": 0},
        )
        plain = jz.alphazero(jz.make_env("tic-tac-toe"), config)
        fields = {field.name: getattr(plain, field.name) for field in dataclasses.fields(plain)}
        rows = jax.eval_shape(plain.init, jax.random.key(0)).lanes.ring.rows
        return FullBuffer(**fields), rows.size * rows.dtype.itemsize

    step = 64 * LANES
    return with_capacity(step * (int(gib * GIB) // with_capacity(step)[1] + 1))


def in_new_process(measure: Callable[..., Figures], *arguments: object) -> Figures:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def reset_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def memory_bytes(field: str) -> int:
    """Returns this process's resident memory: `VmRSS` for the present, or `VmHWM` for the peak."""
    [kib] = re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return int(kib) * 1024


if __name__ == "__main__":
    tyro.cli(main)
