"""Plays the evaluation matches during training."""

import time
from collections.abc import Collection, Sequence

import jax

from jaxzero._utils.aliases import Params
from jaxzero.agents.base import Agent
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import EvaluationConfig
from jaxzero.algorithms.state import TrainState
from jaxzero.config.base import blaming
from jaxzero.evaluation.arena import play_matches, require_playable, usual_opening_moves
from jaxzero.exact.exploitability import usual_measure
from jaxzero.runs.agents import make_agent


class Evaluator:
    """The agents of a job's runs, and the opponents that they play during training."""

    def __init__(
        self,
        algorithms: Sequence[Algorithm],
        config: EvaluationConfig,
        shapes: TrainState,
        swept: Collection[str],
    ) -> None:
        """Makes the opponents, and raises `UserError` if a match could not be played.

        Args:
            algorithms: The algorithm of each run.
            config: The settings of the matches.
            shapes: The shapes of one run's state.
            swept: The dotted names of the settings in which the algorithms differ.
        """
        first = algorithms[0]
        self._env, self._config = first.env, config
        # Runs that share their agent's code also share its compiled matches.
        self._algorithms = algorithms if _agents_read(first, swept) else [first] * len(algorithms)
        self._agents: dict[tuple[int, int | None], Agent] = {}
        with blaming("evaluation.opponents"):
            self._opponents = _make_opponents(first, config)
        with blaming("evaluation.simulations"):
            learner = self.agent(0, config.simulations)
        if self._opponents:
            with blaming("evaluation.games"):
                players = [learner._replace(params=shapes.shared.params), *self._opponents.values()]
                require_playable(first.env, list(filter(None, players)), config.games)
        self._nash_conv = usual_measure(first.env, quick=True) if config.every else None

    def agent(self, index: int, simulations: int | None) -> Agent:
        """Returns the agent of the run at `index`, without weights. It is built only once."""
        algorithm = self._algorithms[index]
        if (key := (id(algorithm), simulations)) not in self._agents:
            self._agents[key] = algorithm.agent(None, simulations)
        return self._agents[key]

    def evaluate(self, index: int, params: Params, seed: int) -> dict[str, float]:
        """Plays the run at `index` against each opponent, and returns the metrics to log."""
        start, env, scores = time.perf_counter(), self._env, {}
        learner = self.agent(index, self._config.simulations)._replace(params=params)
        matches = play_matches(
            env,
            learner,
            list(self._opponents.values()),
            self._config.games,
            jax.random.key(seed),
            opening_moves=usual_opening_moves(env),
        )
        for name, match in zip(self._opponents, matches, strict=True):
            if env.num_players > 1:
                scores[f"score/{name}"] = match.score
            if env.num_players != 2 or env.max_return != 1 or not env.zero_sum:
                scores[f"return/{name}"] = match.mean_return
        if self._nash_conv is not None:
            scores["nash_conv"] = self._nash_conv(learner)
        return scores | {"evaluation_seconds": time.perf_counter() - start}


def _agents_read(algorithm: Algorithm, names: Collection[str]) -> bool:
    """Returns whether the algorithm's agents may depend on any of the named settings."""
    # A user's own network may have been built from any setting.
    if algorithm.agent_settings is None or set(algorithm.own_parts) - {"env", "algorithm"}:
        return bool(names)
    return any(name.partition(".")[0] in algorithm.agent_settings for name in names)


def _make_opponents(algorithm: Algorithm, config: EvaluationConfig) -> dict[str, Agent | None]:
    if not config.every:
        return {}
    if algorithm.env.num_players == 1:
        return {"alone": None}
    own = algorithm if set(algorithm.own_parts) - {"env"} else None
    return {name: make_agent(name, algorithm.env, algorithm=own) for name in config.opponents}
