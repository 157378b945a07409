"""Compares the speed and the result of one preset per algorithm with an earlier git revision's.

    python benchmarks/presets_against_revision.py 1c2dced

Both revisions run in this process, each on one CPU device, through names that the first release
made public. The tic-tac-toe positions are solved by OpenSpiel (`pip install open-spiel`).
"""

import importlib
import platform
import re
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Literal, NamedTuple

import jax
import tyro

import jaxzero as jz
from benchmarks.revisions import importable_revision
from jaxzero.benchmarks.timing import time_in_turns

PRESETS = ("tic-tac-toe", "muzero-tic-tac-toe", "dqn-cartpole", "deep-cfr-kuhn")
LEARNING_ITERATIONS = 5
"""The timing starts once this many iterations have made updates."""
MAX_WARM_UP = 1000
"""A preset that has not got that far after this many iterations is not timed."""
EPISODES = 200


class Metric(NamedTuple):
    """A way to score an agent in one game."""

    name: str
    format: str
    measure: Callable[[jz.Agent], float]


class Side:
    """One revision's algorithm for a preset, whose iteration is compiled once for all seeds."""

    def __init__(
        self, package: ModuleType, preset: str, iterations: int | None, device: jax.Device
    ) -> None:
        changes = {} if iterations is None else {"iterations": iterations}
        self.package, self.device = package, device
        self.algorithm: jz.Algorithm = package.make_algorithm(preset, **changes)
        self._init = jax.jit(self.algorithm.init)
        self._step = jax.jit(self.algorithm.step, donate_argnums=0)

    def start(self, seed: int) -> None:
        """Replaces the training state with that of a new run."""
        self.state = self._init(jax.device_put(jax.random.key(seed), self.device))

    def step(self) -> bool:
        """Runs one iteration to its end, and returns whether it made any update."""
        self.state, metrics = jax.block_until_ready(self._step(self.state))
        return int(metrics["updates"]) > 0

    def warm_up(self) -> None:
        """Starts a run, and trains until learning has begun."""
        self.start(seed=0)
        learning_iterations = 0
        for _ in range(MAX_WARM_UP):
            learning_iterations += self.step()
            if learning_iterations == LEARNING_ITERATIONS:
                return
        raise SystemExit(f"learning did not begin in {MAX_WARM_UP} iterations; use --only result")

    def train_seeds(self, seeds: int, metric: Metric) -> list[float]:
        """Trains each seed to the end of the budget, and returns each raw network's score."""
        agent, scores = self.algorithm.agent(None, 0), []
        for seed in range(seeds):
            self.start(seed)
            for _ in range(self.algorithm.config.iterations or 0):
                self.step()
            params = jax.device_get(self.state.shared.params)
            scores.append(metric.measure(agent._replace(params=params)))
        return scores


def main(
    revision: tyro.conf.Positional[str],
    presets: tuple[str, ...] = PRESETS,
    only: Literal["speed", "result"] | None = None,
    seeds: int = 3,
    runs: int = 41,
    iterations: int | None = None,
) -> None:
    """Prints, for each preset, how many times faster this checkout is and every seed's result.

    Args:
        revision: any name that git has for the earlier code.
        presets: the presets to compare. Both revisions must have them.
        only: measure only the speed, or only the result.
        seeds: the number of seeds to train on each side, counted from 0.
        runs: the number of timed iterations on each side.
        iterations: a budget to use in place of each preset's own.
    """
    if jax.config.jax_num_cpu_devices < 2:  # type: ignore[attr-defined]
        jax.config.update("jax_num_cpu_devices", 2)
    jax.config.update("jax_platforms", "cpu")
    with importable_revision(revision) as name:
        print(f"This checkout against {revision}, on {cpu_name()}", flush=True)
        for preset in presets:
            present = Side(jz, preset, iterations, jax.devices()[0])
            earlier = Side(importlib.import_module(name), preset, iterations, jax.devices()[1])
            if only != "speed" and present.algorithm.config.iterations is None:
                raise SystemExit(f"{preset} has a budget in minutes; give --iterations")
            if only != "result":
                compare_speed(preset, present, earlier, runs)
            if only != "speed":
                compare_results(preset, {"this checkout": present, revision: earlier}, seeds)


def compare_speed(preset: str, present: Side, earlier: Side, runs: int) -> None:
    """Prints the median times of an iteration, and the median ratio within each pair of turns."""
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(Side.warm_up, (present, earlier)))
    rounds = time_in_turns((present.step, earlier.step), runs)
    now, before = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
    ratio = statistics.median(old / new for new, old in rounds)
    print(f"{preset} speed: {now:,.1f} ms against {before:,.1f}, {ratio:.2f}x", flush=True)


def compare_results(preset: str, sides: dict[str, Side], seeds: int) -> None:
    """Prints each seed's result and their range. The sides train in parallel, to save time."""
    metrics = {
        label: make_metric(side.package, side.algorithm.env) for label, side in sides.items()
    }
    with ThreadPoolExecutor(len(sides)) as pool:
        futures = {
            label: pool.submit(side.train_seeds, seeds, metrics[label])
            for label, side in sides.items()
        }
    for label, future in futures.items():
        metric, scores = metrics[label], future.result()
        each = ", ".join(format(score, metric.format) for score in scores)
        spread = f"{min(scores):{metric.format}} to {max(scores):{metric.format}}"
        print(f"{preset} {metric.name}, {label}: {each} (range {spread})", flush=True)


def make_metric(package: ModuleType, env: jz.Env) -> Metric:
    """Chooses the metric for a game. Each revision measures its own agents with its own code."""
    if env.name == "tic-tac-toe":
        from benchmarks.solve_tic_tac_toe import solved_tic_tac_toe

        lines = [f"{moves or '-'}\t{results}\n" for moves, results in solved_tic_tac_toe().items()]
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "solved.tsv")).write_text("".join(lines), encoding="utf-8")
            return Metric("mistakes", ".2%", package.SolvedPositions.read(env, file).mistake_rate)
    if env.num_players == 2 and env.hidden_information:
        tree = package.game_tree(env)
        return Metric("NashConv", ".4f", lambda agent: tree.nash_conv(tree.policy_of(agent)))
    opponent = None if env.num_players == 1 else package.make_agent("random", env)

    def mean_return(agent: jz.Agent) -> float:
        return package.play_match(env, agent, opponent, EPISODES, jax.random.key(0)).mean_return

    return Metric("mean return", ".2f", mean_return)


def cpu_name() -> str:
    """Returns the model of the processor, as Linux names it, or else its architecture."""
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


if __name__ == "__main__":
    tyro.cli(main)
