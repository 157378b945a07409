"""Counts an agent's mistakes on positions in which the result of every action is known."""

import dataclasses
from pathlib import Path
from typing import Self

import numpy as np

from jaxzero._utils.trees import concatenated, take_rows
from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.evaluation.decisions import decide_all
from jaxzero.evaluation.positions import Position, read_positions, timesteps

RESULTS = {"x": -2, "l": -1, "d": 0, "w": 1}
"""The number that stands for an illegal action, a loss, a draw and a win. Higher is better."""


@dataclasses.dataclass(frozen=True)
class SolvedPositions:
    r"""A test set of positions, with the result of every action under perfect play.

    Each line of its file holds the moves that lead to a position, and then one letter for each
    action: `W`, `D` or `L` if it wins, draws or loses for the current player, and `x` if it is
    illegal.

    Example:
        >>> import jaxzero as jz
        >>> from pathlib import Path
        >>> _ = Path("solved.tsv").write_text("1425\txxWxxDLLL\n")
        >>> env = jz.make_env("tic-tac-toe")
        >>> solved = jz.SolvedPositions.read(env, "solved.tsv")
        >>> solved.mistake_rate(jz.make_agent("minimax:1", env))
        0.0
    """

    env: Env
    """The game that the positions belong to."""
    positions: TimeStep
    """All the positions, as one batch on the host."""
    results: np.ndarray
    """The result of each action as a value of `RESULTS`, int8 `[positions, num_actions]`."""

    @classmethod
    def read(cls, env: Env, path: Path | str) -> Self:
        """Reads a file of solved positions.

        Args:
            env: The game that the positions belong to.
            path: A text or CSV file with one position on each line. Its results may be written as
                one word, or in one column each.

        Returns:
            The positions and their results.

        Raises:
            UserError: If a line cannot be read, if its position is illegal or finished, or if its
                `x`s are not exactly the illegal actions. The message names the line.
        """
        positions = read_positions(env, Path(path))
        results = np.array([_parse_results(each, env.num_actions) for each in positions], np.int8)
        batches = [take_rows(now, ...) for _, now in timesteps(env, positions)]
        reached = take_rows(concatenated(batches), slice(len(positions)))
        mismatched = np.any(reached.legal == (results == RESULTS["x"]), axis=1)
        if mismatched.any():
            raise UserError(
                f"{positions[mismatched.argmax()].place}the results do not fit the position in "
                f"{env.name}; put x for every illegal move, and for no other"
            )
        return cls(env, reached, results)

    def __len__(self) -> int:
        return len(self.results)

    def mistake_rate(self, agent: Agent) -> float:
        """Measures how often an agent chooses an action with a worse result than the best one.

        Args:
            agent: The agent to test. It sees each position with no memory of earlier moves.

        Returns:
            The fraction of all the positions in which it makes a mistake. Lost positions count in
            the total, although no mistake is possible in them.
        """
        actions = decide_all(self.env, agent, self.positions).action
        chosen = self.results[np.arange(len(self)), actions]
        return float(np.mean(chosen < self.results.max(axis=1)))


def _parse_results(position: Position, num_actions: int) -> list[int]:
    """Parses the results that follow the moves, as one word or as one column for each action."""
    columns = position.columns
    word = columns[0] if columns and len(columns[0]) > 1 else "".join(columns[:num_actions])
    if len(word) != num_actions or not set(word.lower()) <= set(RESULTS):
        raise UserError(
            f"{position.place}found {word[:60]!r} after the moves; "
            f"write {num_actions} results, each W, D, L or x"
        )
    return [RESULTS[letter] for letter in word.lower()]
