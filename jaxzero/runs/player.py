"""Trained weights, together with the algorithm that plays with them."""

import dataclasses
import functools
import json
from collections.abc import Callable
from pathlib import Path

import jax

from jaxzero._utils.aliases import Params
from jaxzero._utils.files import require_new, writing_atomically
from jaxzero._utils.trees import count_elements
from jaxzero.agents.base import Agent
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.state import TrainState
from jaxzero.config.base import Count, Whole, checked
from jaxzero.envs.base import Env, State
from jaxzero.errors import UserError
from jaxzero.evaluation.analysis import Answer, answer
from jaxzero.evaluation.puzzles import Solution, solve
from jaxzero.exact.enumeration import game_tree
from jaxzero.exact.policy_files import policy_table
from jaxzero.runs.config_history import config_at
from jaxzero.runs.stablehlo import write_stablehlo
from jaxzero.storage.exports import write_export
from jaxzero.storage.folder import RunFolder, config_text
from jaxzero.storage.weights import Weights
from jaxzero.viz.model import ModelView

CACHED_ALGORITHMS = 16
"""How many algorithms keep their shapes and compiled agents, for all the weights that use them."""


@dataclasses.dataclass(frozen=True, repr=False)
class Player:
    """Trained weights that can play, analyse positions and be exported.

    `load` returns a `Player` for an exported file or a shipped network. A `Run` is a `Player` too.

    Attributes:
        path: The run's folder, or the exported file.
        algorithm: The algorithm that turns the weights into an agent.
        config: The settings that trained the weights.
        snapshot: The iteration whose weights play, if a run was opened as `DIR@ITERATION`.
    """

    path: Path
    algorithm: Algorithm
    config: RunConfig
    snapshot: int | None = None

    @property
    def env(self) -> Env:
        """The game that the weights were trained on."""
        return self.algorithm.env

    @property
    def params(self) -> Params:
        """The weights that play. They are read from the disk once, when they are first used."""
        return self._stored[0]

    @property
    def totals(self) -> dict[str, float]:
        """The `iteration`, `env_steps`, `updates` and `seconds` of training behind the weights."""
        return dict(self._stored[1])

    def agent(self, simulations: int | None = None) -> Agent:
        """Returns an agent that plays with these weights, with no exploration noise.

        Args:
            simulations: The search budget for each move. By default it is the one in the config,
                and with 0 the raw network plays.

        Returns:
            An agent for `play_match`, `tournament` or your own loop.
        """
        simulations = checked("simulations", simulations, Whole | None)
        return _agent(self.algorithm, simulations)._replace(params=self.params)

    def analyse(self, moves: str | State = "", simulations: int | None = None) -> Answer:
        """Returns the agent's best move, value and policy in one position.

        An agent with a memory, or with stacked frames, sees it as if it began a game.

        Args:
            moves: The moves that lead to the position, in the game's notation, such as `"4453"`.
                In chess they may be `"e4 e5 Nf3"`, or a FEN may stand for them. In any game, one
                `State` may stand for them, even one that no moves could reach.
            simulations: The search budget, as for `agent`.

        Returns:
            An `Answer`, which also has the search tree, and draws itself in a notebook.

        Raises:
            UserError: If a move is illegal, or the game is over.
        """
        position = moves if isinstance(moves, State) else str(moves)
        return answer(self.env, self.agent(simulations), position)

    def solve(
        self,
        start: str | State = "",
        simulations: int | None = None,
        *,
        attempts: int = 1,
        seed: int = 0,
    ) -> Solution:
        """Plays a one-player game to its end from a given start, and returns the moves.

        An agent with a memory, or with stacked frames, knows nothing of what led to the start.

        Args:
            start: One `State`, or the moves that lead to it, as for `analyse`. By default it is a
                new game.
            simulations: The search budget for each move, as for `agent`.
            attempts: How many games to play at once, up to 4,096, of which the best is returned.
                All but the first sample their moves from the agent's policy. A game with chance or
                hidden information allows only one.
            seed: The seed of those samples, and of the game's chance.

        Returns:
            A `Solution`, with the moves, their total reward and the last state.

        Raises:
            UserError: If the game has several players or is an emulator, or `start` is finished.
        """
        attempts, seed = checked("attempts", attempts, Count), checked("seed", seed, Whole)
        position = start if isinstance(start, State) else str(start)
        return solve(self.env, self.agent(simulations), position, attempts, seed)

    def view_model(
        self, *, depth: int | None = None, seed: int = 0, opening_moves: int = 0
    ) -> ModelView:
        """Compares a learned model's predictions with an episode that its agent plays.

        The agent plays every seat.

        Args:
            depth: The most moves to predict ahead. By default, as many as the model was trained to.
            seed: The seed of the episode.
            opening_moves: How many of the first moves are random.

        Returns:
            The true and the predicted rewards, values and policies along the episode.

        Raises:
            UserError: If the algorithm learns no model. Of the built-in ones, only MuZero does.
        """
        return self.algorithm.view_model(self.params, depth, seed, opening_moves)

    def export(self, file: str | Path, *, batch: int = 1) -> int:
        """Writes the weights, the network, the policy or the training examples to a new file.

        Args:
            file: The file to create. `.safetensors` gets the weights and the config, which `load`
                opens. `.json` gets the whole mixed policy of a small game. `.npz` gets the examples
                in a run's replay buffer. `.mlir` gets the raw network as a StableHLO program.
            batch: For `.mlir`, the number of positions that the program takes at once.

        Returns:
            How many weights, information states or examples the file holds.

        Raises:
            UserError: If the file exists, or this player has nothing of that kind.
        """
        writers: dict[str, Callable[[Path], int]] = {
            ".safetensors": self._export_weights,
            ".json": self._export_policy,
            ".npz": self._export_examples,
            ".mlir": functools.partial(self._export_program, batch=checked("batch", batch, Count)),
        }
        require_new(file := Path(file), *writers)
        return writers[file.suffix.lower()](file)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._weights}: {self.algorithm.name} on {self.env.name}>"

    def _export_weights(self, file: Path) -> int:
        config = config_at(RunFolder(self.path), self.config, int(self.totals["iteration"]))
        text = config_text(config, self.algorithm, self._weights.read_config()["run"])
        write_export(file, self.params, text, self.totals)
        return count_elements(self.params)

    def _export_program(self, file: Path, batch: int) -> int:
        write_stablehlo(file, self.env, self.agent(0), batch)
        return count_elements(self.params)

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
    def _stored(self) -> tuple[Params, dict[str, float]]:
        params, totals = self._weights.read(state_shapes(self.algorithm).shared.params)
        return jax.device_put(params), totals

    @property
    def _weights(self) -> Weights:
        return Weights(self.path, self.snapshot)


@functools.lru_cache(CACHED_ALGORITHMS)
def state_shapes(algorithm: Algorithm) -> TrainState:
    """Returns the shapes and dtypes of `algorithm`'s training state, without computing it."""
    return jax.eval_shape(algorithm.init, jax.eval_shape(jax.random.key, 0))


@functools.lru_cache(CACHED_ALGORITHMS)
def _agent(algorithm: Algorithm, simulations: int | None) -> Agent:
    return algorithm.agent(None, simulations)
