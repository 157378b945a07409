"""Whole runs on JAX's default device: whether each algorithm learns, and how well in minutes."""

import statistics
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax

from jaxzero.benchmarks.rows import Figure
from jaxzero.evaluation.arena import play_matches
from jaxzero.evaluation.solved import SolvedPositions
from jaxzero.exact.enumeration import game_tree
from jaxzero.runs.agents import make_agent
from jaxzero.runs.run import Run
from jaxzero.training.api import train

GAMES = 200
ONE_RUN: dict[str, Any] = {"devices": 1, "evaluation": {"every": 0}, "progress": False}


class Lesson(NamedTuple):
    """A short run, and a result far from an untrained network's that every seed should reach."""

    preset: str
    iterations: int
    opponent: str | None = None
    least_return: float | None = None
    most_nash_conv: float | None = None


LESSONS = {
    "alphazero": Lesson("tic-tac-toe", 40, "minimax:9", least_return=-0.2),
    "muzero": Lesson("muzero-cartpole", 200, least_return=200),
    "dqn": Lesson("dqn-cartpole", 300, least_return=200),
    "deep-cfr": Lesson("deep-cfr-kuhn", 60, most_nash_conv=0.1),
}


def learns(algorithm: str, **settings: Any) -> Iterator[Figure]:
    """Trains through the run loop, and judges the saved network with no search to help it."""
    lesson = LESSONS[algorithm]
    with tempfile.TemporaryDirectory() as out:
        changes = ONE_RUN | {"iterations": lesson.iterations} | settings
        run = train(lesson.preset, out=out, seeds=None, **changes)
        env, agent = run.env, run.agent(0)
    if lesson.most_nash_conv is not None:
        tree = game_tree(env)
        nash_conv = float(tree.nash_conv(tree.policy_of(agent)))
        unit = f"NashConv in {env.name}"
        yield Figure("learns", algorithm, nash_conv, unit, at_most=lesson.most_nash_conv)
    else:
        opponent = make_agent(lesson.opponent, env) if lesson.opponent else None
        [match] = play_matches(env, agent, [opponent], GAMES, jax.random.key(0))
        unit = f"mean return in {env.name}"
        yield Figure("learns", algorithm, match.mean_return, unit, at_least=lesson.least_return)


def connect_four(
    files: Sequence[str], minutes: float, simulations: int, **settings: Any
) -> Iterator[Figure]:
    """The mistake rate on solved `files`, after `minutes` of training with compilation included."""
    with tempfile.TemporaryDirectory() as out:
        run: Run = train("connect-four-accelerator", out=out, minutes=minutes, **ONE_RUN | settings)
        agent, positions = run.agent(simulations), run.totals["env_steps"]
    rate = statistics.mean(
        SolvedPositions.read(run.env, file).mistake_rate(agent) for file in files
    )
    notes = {"minutes": minutes, "positions_played": positions}
    case = f"{simulations} simulations"
    yield Figure("connect-four", case, 100 * rate, "mistakes in percent", notes=notes)
