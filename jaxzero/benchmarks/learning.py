"""Trains on JAX's default device, to check that each algorithm learns and to measure how well."""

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
from jaxzero.training.api import train

GAMES = 200
ONE_RUN: dict[str, Any] = {"devices": 1, "evaluation": {"every": 0}, "progress": False}


class LearningCheck(NamedTuple):
    """A short run, with a threshold that every seed should reach and no untrained network can."""

    preset: str
    iterations: int
    opponent: str | None = None
    min_return: float | None = None
    max_nash_conv: float | None = None


CHECKS = {
    "alphazero": LearningCheck("tic-tac-toe", 40, "minimax:9", min_return=-0.2),
    "muzero": LearningCheck("muzero-cartpole", 200, min_return=200),
    "stochastic-muzero": LearningCheck("muzero-pig", 300, "optimal", min_return=-0.4),
    "dqn": LearningCheck("dqn-cartpole", 300, min_return=200),
    "deep-cfr": LearningCheck("deep-cfr-kuhn", 60, max_nash_conv=0.1),
    "ppo": LearningCheck("ppo-kuhn-3", 600, max_nash_conv=0.3),
}


def check_learning(algorithm: str, **settings: Any) -> Iterator[Figure]:
    """Trains through the run loop, and yields the result of the saved network with no search."""
    check = CHECKS[algorithm]
    with tempfile.TemporaryDirectory() as out:
        changes = ONE_RUN | {"iterations": check.iterations} | settings
        run = train(check.preset, out=out, seeds=None, **changes)
        env, agent = run.env, run.agent(0)
    if check.max_nash_conv is not None:
        tree = game_tree(env)
        nash_conv = float(tree.nash_conv(tree.policy_of(agent)))
        unit = f"NashConv in {env.name}"
        yield Figure("learns", algorithm, nash_conv, unit, at_most=check.max_nash_conv)
    else:
        opponent = make_agent(check.opponent, env) if check.opponent else None
        [match] = play_matches(env, agent, [opponent], GAMES, jax.random.key(0))
        unit = f"mean return in {env.name}"
        yield Figure("learns", algorithm, match.mean_return, unit, at_least=check.min_return)


def measure_connect_four(
    files: Sequence[str], minutes: float, simulations: int, **settings: Any
) -> Iterator[Figure]:
    """Yields the mistake rate on solved `files` after `minutes` of compilation and training."""
    with tempfile.TemporaryDirectory() as out:
        changes = ONE_RUN | {"minutes": minutes} | settings
        run = train("connect-four-accelerator", out=out, seeds=None, **changes)
        agent, positions = run.agent(simulations), run.totals["env_steps"]
    rate = statistics.mean(
        SolvedPositions.read(run.env, file).mistake_rate(agent) for file in files
    )
    notes = {"minutes": minutes, "positions_played": positions}
    case = f"{simulations} simulations"
    yield Figure("connect-four", case, 100 * rate, "mistakes in percent", notes=notes)
