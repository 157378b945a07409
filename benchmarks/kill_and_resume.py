"""Kills a run at random moments, resumes it each time, and compares it with an unbroken one."""

import contextlib
import random
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import tyro

import jaxzero as jz
from benchmarks.loading import load_run


def main(
    kills: int = 20,
    hosts: int = 1,
    iterations: int = 300,
    longest: float = 2,
    seed: int = 0,
    flags: str = "",
) -> None:
    """Runs tic-tac-toe, with a checkpoint after every iteration so that kills land in saves.

    Args:
        kills: how many times to send SIGKILL.
        hosts: the number of processes, which meet on loopback. One of them is killed each time.
        iterations: the budget, which must be large enough to outlast the kills.
        longest: the most seconds that the run trains for between two kills.
        seed: the random seed for the moments of the kills.
        flags: more flags for `jaxzero train`.
    """
    rng, in_saves = random.Random(seed), 0
    train = ["train", "tic-tac-toe", "--resume", "--iterations", str(iterations), *flags.split()]
    with tempfile.TemporaryDirectory() as folder:
        whole, broken = Path(folder, "whole"), Path(folder, "broken")
        finish(start([*train, "--out", str(whole)], hosts))
        command = [*train, "--out", str(broken), "--checkpoint-every", "1"]
        for kill in range(kills):
            processes, before = start(command, hosts), last_write(broken)
            # Start-up is most of a short life, so only one kill in five is left to land in it.
            while kill % 5 != 4 and last_write(broken) == before and processes[0].poll() is None:
                time.sleep(0.02)
            time.sleep(rng.uniform(0, 8 if kill % 5 == 4 else longest))
            rng.choice(processes).kill()
            if 0 in [wait_or_kill(process) for process in processes]:
                raise SystemExit("the run ended before the kills did; give more iterations")
            in_saves += any(broken.glob("checkpoints/.*")) and last_write(broken) != before
        finish(start(command, hosts))
        runs = load_run(whole), load_run(broken)
        jax.tree.map(np.testing.assert_array_equal, *(run.state for run in runs))
        np.testing.assert_equal(untimed(runs[0]), untimed(runs[1]))
    print(f"{kills} kills, {in_saves} in a save: the state and {iterations} lines are the same")


def start(arguments: list[str], hosts: int) -> list[subprocess.Popen[bytes]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    joined = ["--hosts.coordinator", address, "--hosts.count", str(hosts), "--hosts.index"]
    command = [sys.executable, "-m", "jaxzero", *arguments]
    if hosts == 1:
        return [subprocess.Popen(command)]
    return [subprocess.Popen([*command, *joined, str(index)]) for index in range(hosts)]


def wait_or_kill(process: subprocess.Popen[bytes]) -> int:
    """Returns a process's exit code, and kills it first if it lingers, as a scheduler would.

    A host would otherwise wait for minutes for another that died before they met.
    """
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(timeout=3)
    process.kill()
    return process.wait()


def finish(processes: list[subprocess.Popen[bytes]]) -> None:
    if any(codes := [process.wait() for process in processes]):
        raise SystemExit(f"the run failed, with exit codes {codes}")


def last_write(run: Path) -> int | None:
    """Returns the time at which a checkpoint was last begun."""
    return (run / "checkpoints").stat().st_mtime_ns if (run / "checkpoints").exists() else None


def untimed(run: jz.Run) -> list[dict[str, float | None]]:
    """Returns a run's metrics, without those that depend on the machine."""
    return [
        {name: x for name, x in line.items() if "second" not in name and name != "memory_bytes"}
        for line in run.metrics
    ]


if __name__ == "__main__":
    tyro.cli(main)
