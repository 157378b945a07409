"""Trained weights, with the algorithm that plays by them."""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any

import jax

from jaxzero._utils.files import require_new, writing_atomically
from jaxzero.agents.base import Agent
from jaxzero.algorithms.base import Algorithm, TrainState
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import Whole, checked
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.evaluation.analysis import Answer, answer
from jaxzero.exact.enumeration import game_tree
from jaxzero.exact.policy_files import policy_table
from jaxzero.runs.config_history import config_at
from jaxzero.storage.exports import write_export
from jaxzero.storage.folder import RunFolder, config_text
from jaxzero.storage.weights import Weights
from jaxzero.viz.model import ModelView

REMEMBERED = 16
"""Algorithms whose shapes and compiled agents are kept, for all the weights that share one."""


@dataclasses.dataclass(frozen=True, repr=False)
class Player:
    """What `load` gives for an exported file or a shipped network. A `Run` is one too."""

    path: Path
    algorithm: Algorithm
    config: RunConfig
    snapshot: int | None = None
    """The iteration whose weights play, if a run was opened as `DIR@ITERATION`."""

    @property
    def env(self) -> Env:
        return self.algorithm.env

    @property
    def params(self) -> Any:
        """The weights that play, as they were when first used."""
        return self._stored[0]

    @property
    def totals(self) -> dict[str, Any]:
        """The `iteration`, `env_steps`, `updates` and `seconds` of training behind the weights."""
        return dict(self._stored[1])

    def agent(self, simulations: int | None = None) -> Agent:
        """By default with its config's search, and with 0 the raw network."""
        simulations = checked("simulations", simulations, Whole | None)
        return _agent(self.algorithm, simulations)._replace(params=self.params)

    def analyse(self, moves: str = "", simulations: int | None = None) -> Answer:
        """The agent's view of the position after `moves`, such as `"4453"`."""
        return answer(self.env, self.agent(simulations), str(moves))

    def view_model(
        self, *, depth: int | None = None, seed: int = 0, opening_moves: int = 0
    ) -> ModelView:
        """What MuZero's model predicts along an episode that its agent plays, in every seat.

        Args:
            depth: the most moves to predict ahead; by default, as many as it learnt to.
            opening_moves: how many of the first moves are random.
        """
        return self.algorithm.view_model(self.params, depth, seed, opening_moves)

    def export(self, file: str | Path) -> int:
        """Writes a new file: weights as `.safetensors`, a policy as `.json`, examples as `.npz`.

        Returns:
            How many weights, information states or examples it holds.
        """
        writers = {
            ".safetensors": self._export_weights,
            ".json": self._export_policy,
            ".npz": self._export_examples,
        }
        require_new(file := Path(file), *writers)
        return writers[file.suffix.lower()](file)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._weights}: {self.algorithm.name} on {self.env.name}>"

    def _export_weights(self, file: Path) -> int:
        config = config_at(RunFolder(self.path), self.config, self.totals["iteration"])
        write_export(file, self.params, config_text(config, self.algorithm), self.totals)
        return sum(leaf.size for leaf in jax.tree.leaves(self.params))

    def _export_policy(self, file: Path) -> int:
        if not (agent := self.agent()).mixes:
            raise UserError(
                f"{self.algorithm.name} has no mixed policy to list; export .safetensors"
            )
        table = policy_table(tree := game_tree(self.env), tree.policy_of(agent))
        with writing_atomically(file) as draft:
            draft.write_text(json.dumps(table, indent=1), encoding="utf-8")
        return len(table)

    def _export_examples(self, file: Path) -> int:
        raise UserError(f"{self.path} holds only weights; export examples from a run's folder")

    @functools.cached_property
    def _stored(self) -> tuple[Any, dict[str, Any]]:
        params, totals = self._weights.read(state_shapes(self.algorithm).shared.params)
        return jax.device_put(params), totals

    @property
    def _weights(self) -> Weights:
        return Weights(self.path, self.snapshot)


@functools.lru_cache(REMEMBERED)
def state_shapes(algorithm: Algorithm) -> TrainState:
    return jax.eval_shape(algorithm.init, jax.eval_shape(jax.random.key, 0))


@functools.lru_cache(REMEMBERED)
def _agent(algorithm: Algorithm, simulations: int | None) -> Agent:
    return algorithm.agent(None, simulations)
