"""Compares DQN on an accelerator and on the CPU, by one update, the curve and the speed."""

import time
from typing import Any

import jax
import numpy as np
import tyro

import jaxzero as jz
from jaxzero.algorithms.common import learning_params

POINTS = 5


def main(preset: str = "dqn-catch", iterations: int = 500) -> None:
    """Runs a DQN preset from one seed on the CPU, and on JAX's default device.

    Args:
        preset: a DQN preset whose game is written in JAX.
        iterations: the budget on each device.
    """
    algorithm: Any = jz.make_algorithm(preset, iterations=iterations)
    devices = jax.devices("cpu")[0], jax.devices()[0]
    if devices[1].platform == "cpu":
        print("JAX has no accelerator here, so this compares the CPU with itself.")
    start = jax.device_get(jax.jit(algorithm.init)(jax.random.key(0)))
    step = jax.jit(algorithm.step, donate_argnums=0)

    trained = []
    for device in devices:
        state, seconds, lines = jax.device_put(start, device, may_alias=False), [], []
        for _ in range(iterations):
            began = time.perf_counter()
            state, metrics = jax.block_until_ready(step(state))
            seconds.append((time.perf_counter() - began) / int(metrics["env_steps"]))
            lines.append([metrics["return"].sum, metrics["return"].number])
        sums, games = np.transpose(
            [part.sum(axis=0) for part in np.array_split(np.array(lines), POINTS)]
        )
        curve = ", ".join(f"{mean:.3g}" for mean in sums / np.maximum(games, 1))
        print(f"{device.device_kind}: {1e6 * np.median(seconds):.1f} us a step; returns {curve}")
        trained.append(jax.device_get(state))

    # Rounding soon sends the two runs apart, so one update is compared from the same state.
    before = trained[0].with_progress(0)
    after = [jax.jit(algorithm.update)(jax.device_put(before, device))[0] for device in devices]
    old, on_cpu, other = (
        np.concatenate(jax.tree.leaves(jax.device_get(learning_params(state.shared))), axis=None)
        for state in (before, *after)
    )
    if not (size := np.linalg.norm(on_cpu - old)):
        raise SystemExit("no reward has been met, so an update is zero; give more --iterations")
    difference = np.linalg.norm(other - on_cpu) / size
    print(f"one update differs by {difference:.1e} of its size")


if __name__ == "__main__":
    tyro.cli(main)
