"""Measures how long a person waits for the commands `play`, `--help`, `analyse` and `report`."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tyro

JAXZERO = [sys.executable, "-m", "jaxzero"]


def cost(*command: object) -> tuple[float, float]:
    """Runs a command, and returns its seconds and its peak memory, which is in MiB on Linux."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def play() -> str:
    """Times the first prompt and the replies in a game of Connect Four."""
    waits, start = [], time.perf_counter()
    command, pipe = [*JAXZERO, "play", "connect-four"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as game:
        assert game.stdin is not None
        assert game.stdout is not None
        for column in b"172635":
            shown = b""
            while not shown.endswith(b"): ") and (more := game.stdout.read(4096)):
                shown += more
            if b"Your move" not in shown:  # The game is over, and the wait was for Python to exit.
                break
            waits.append(time.perf_counter() - start)
            start = time.perf_counter()
            game.stdin.write(b"%c\n" % column)
        game.communicate()
    return f"{waits[0]:.1f} s to the first prompt, and up to {max(waits[1:]):.2f} s for a reply"


def analyse(folder: Path, count: int) -> tuple[float, float]:
    """Times the analysis of `count` positions of six random moves, which are always legal."""
    columns = np.random.default_rng(0).integers(1, 8, (count, 6))
    np.savetxt(file := folder / "positions.txt", columns, fmt="%d", delimiter="")
    return cost(
        *JAXZERO, "analyse", "connect-four", "--positions", file, "--simulations", 0, "--json"
    )


def report(run: Path, folder: Path, setting: str, runs: int, iterations: int) -> str:
    """Times a report on copies of `run` that differ in one integer `setting`."""
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    counts = ("iteration", "env_steps", "updates", "seconds")
    for number in range(runs):
        copy = shutil.copytree(run, folder / setting / str(number), copy_function=os.symlink)
        (copy / "config.toml").unlink()
        (copy / "metrics.jsonl").unlink()
        config = (run / "config.toml").read_text()
        (copy / "config.toml").write_text(
            config.replace(f"\n{setting} = ", f"\n{setting} = {number + 1} #")
        )
        drawn = np.random.default_rng(number).choice(lines, iterations)
        long = (line | dict.fromkeys(counts, at) for at, line in enumerate(drawn, start=1))
        (copy / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in long))
    page = folder / "report.html"
    seconds, _ = cost(*JAXZERO, "report", *(folder / setting).iterdir(), "--out", page)
    return f"{seconds:.1f} s, {page.stat().st_size / 1e6:.2f} MB"


def main(run: Path, /, positions: int = 10_000, runs: int = 10, iterations: int = 10_000) -> None:
    """Prints a line for each command, starting from an empty compilation cache.

    Args:
        run: an AlphaZero run. The report is made from copies of it, with resampled metrics.
        positions: the size of the smaller analysis. The larger has ten times as many.
        runs: the number of runs in the report.
        iterations: the number of iterations in each of those runs.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "cache")
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
        for words in (["-c", "import jaxzero"], ["-m", "jaxzero", "--help"]):
            seconds = statistics.median(cost(sys.executable, *words)[0] for _ in range(5))
            print(f"{words[-1]}: {seconds:.2f} s")
        for cache in ("cold", "warm"):
            print(f"play, {cache}: {play()}")
        analyse(folder, positions)  # So that both find their programs compiled.
        for count in (positions, 10 * positions):
            print("analyse {:,}: {:.1f} s, {:.0f} MiB".format(count, *analyse(folder, count)))
        for setting in ("seed", "updates"):
            print(
                f"report, by {setting}: {report(run.absolute(), folder, setting, runs, iterations)}"
            )


if __name__ == "__main__":
    tyro.cli(main)
