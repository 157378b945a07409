"""A stored run, and the trained player in it."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxzero.agents.base import Agent
from jaxzero.algorithms.base import Algorithm, TrainState
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import settings
from jaxzero.config.errors import UserError
from jaxzero.envs.base import Env
from jaxzero.evaluation.analysis import Answer, analyse
from jaxzero.evaluation.positions import Position
from jaxzero.training.checkpoints import Checkpoints
from jaxzero.training.folder import RunFolder
from jaxzero.training.metrics import Line, read_lines
from jaxzero.training.recipes import Recipe, pointing_into
from jaxzero.viz.curves import plot_curves


@dataclasses.dataclass(frozen=True)
class Run:
    """A run folder, with the algorithm that made it. Arrays come from its last checkpoint."""

    path: Path
    algorithm: Algorithm = dataclasses.field(repr=False)
    config: RunConfig = dataclasses.field(repr=False)

    @property
    def env(self) -> Env:
        return self.algorithm.env

    @property
    def metrics(self) -> list[Line]:
        """The lines of `metrics.jsonl`."""
        return read_lines(RunFolder(self.path).metrics_file)

    @property
    def finished(self) -> bool:
        """Whether the run has spent its budget, and is saved."""
        return saved_progress(RunFolder(self.path), self.config) == 1

    @functools.cached_property
    def state(self) -> TrainState:
        """The whole training state."""
        return jax.device_put(self._checkpoints.read_state(self._iteration(), self._shapes))

    @functools.cached_property
    def params(self) -> Any:
        """The weights that play."""
        shared = self._checkpoints.read(self._iteration(), "shared", self._shapes.shared)
        return jax.device_put(shared.params)

    def agent(self, simulations: int | None = None) -> Agent:
        """The player: by default with its config's search, and with 0 the raw network."""
        return self._agents(simulations)

    def analyse(self, moves: str = "", simulations: int | None = None) -> Answer:
        """The player's view of the position after `moves`, such as `"4453"`."""
        return next(analyse(self.env, self.agent(simulations), [Position(moves)], trees=True))

    def plot(self, file: str | Path | None = None) -> Any:
        """The learning curves as a matplotlib figure, saved to `file` if one is given."""
        lines = self.metrics
        names = dict.fromkeys(name for line in lines for name in line)
        columns = {name: np.array([line.get(name) for line in lines], float) for name in names}
        figure = plot_curves(columns, title=f"{self.algorithm.name} on {self.env.name}")
        if file is not None:
            figure.savefig(file)
        return figure

    @functools.cached_property
    def _agents(self) -> Callable[[int | None], Agent]:
        """Each agent is made once, and so compiled once."""
        return functools.cache(functools.partial(self.algorithm.agent, self.params))

    @functools.cached_property
    def _shapes(self) -> TrainState:
        return state_shapes(self.algorithm)

    @property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(RunFolder(self.path).checkpoints)

    def _iteration(self) -> int:
        if (iteration := self._checkpoints.latest()) is None:
            raise UserError(
                f"{self.path} has no checkpoint yet; wait for one, "
                f"or run: {RunFolder(self.path).resume_command}"
            )
        return iteration


def saved_progress(folder: RunFolder, config: RunConfig) -> float:
    """The share of `config`'s budget that the last checkpoint in `folder` had spent."""
    checkpoints = Checkpoints(folder.checkpoints)
    if (iteration := checkpoints.latest()) is None:
        return 0.0
    return config.progress(iteration, checkpoints.read_totals(iteration)["seconds"])


def state_shapes(algorithm: Algorithm) -> TrainState:
    return jax.eval_shape(algorithm.init, jax.eval_shape(jax.random.key, 0))


def load(path: str | Path, algorithm: Algorithm | None = None) -> Run:
    """Opens the run in the folder `path`. It runs no code from there.

    Args:
        algorithm: needed for a run that was made with your own env, network or other part.
    """
    recipe = stored_recipe(Path(path), algorithm)
    return Run(Path(path), algorithm or recipe.build(), recipe.config())


def stored_recipe(path: Path, algorithm: Algorithm | None) -> Recipe:
    """The recipe of the run in `path`, if `algorithm` (or none) is what made it."""
    folder = RunFolder(path)
    table = folder.read_config()
    with pointing_into(folder.config_file):
        recipe = Recipe.from_table(table)
    own_parts = tuple(table["run"].get("own_parts", ()))
    if own_parts != (algorithm.own_parts if algorithm else ()):
        made_with = f"your own {' and '.join(own_parts)}" if own_parts else "built-in parts only"
        raise UserError(
            f"{path} was made with {made_with}; build that algorithm again in Python and pass "
            f"it: jaxzero.load({str(path)!r}, algorithm), and likewise to resume"
        )
    if algorithm is not None:
        stored = recipe.config()
        for name in settings(type(stored)).keys() - settings(RunConfig).keys() | {"env"}:
            if getattr(stored, name) != getattr(algorithm.config, name, None):
                raise UserError(
                    f"this algorithm's {name} differs from {folder.config_file}; match it"
                )
    return recipe
