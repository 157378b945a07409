"""Mistakes on positions whose every move has a known result."""

import dataclasses
from pathlib import Path
from typing import Self

import numpy as np

from jaxzero._utils.trees import concatenated, take_rows
from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.evaluation.analysis import decide_all
from jaxzero.evaluation.positions import Position, read_positions, timesteps

RESULTS = {"x": -2, "l": -1, "d": 0, "w": 1}


@dataclasses.dataclass(frozen=True)
class SolvedPositions:
    """A file whose lines are the moves, then `W`, `D`, `L` or `x` (illegal) for each action."""

    env: Env
    positions: TimeStep
    """On the host."""
    results: np.ndarray
    """int8 `[positions, num_actions]`, ordered as `RESULTS` is."""

    @classmethod
    def read(cls, env: Env, path: Path | str) -> Self:
        positions = read_positions(env, Path(path))
        results = np.array([_results(position, env.num_actions) for position in positions], np.int8)
        batches = [take_rows(now, ...) for _, now in timesteps(env, positions)]
        reached = take_rows(concatenated(batches), slice(len(positions)))
        if (unfit := np.any(reached.legal == (results == RESULTS["x"]), axis=1)).any():
            raise UserError(
                f"{positions[unfit.argmax()].place}the results do not fit the position in "
                f"{env.name}; put x for every illegal move, and for no other"
            )
        return cls(env, reached, results)

    def __len__(self) -> int:
        return len(self.results)

    def mistake_rate(self, agent: Agent) -> float:
        """The share of positions, lost ones too, where `agent`'s move is worse than the best."""
        actions = decide_all(self.env, agent, self.positions).action
        chosen = self.results[np.arange(len(self)), actions]
        return float(np.mean(chosen < self.results.max(axis=1)))


def _results(position: Position, num_actions: int) -> list[int]:
    """The results, written as one word or as a column each."""
    columns = position.columns
    word = columns[0] if columns and len(columns[0]) > 1 else "".join(columns[:num_actions])
    if len(word) != num_actions or not set(word.lower()) <= set(RESULTS):
        raise UserError(
            f"{position.place}found {word[:60]!r} after the moves; "
            f"write {num_actions} results, each W, D, L or x"
        )
    return [RESULTS[letter] for letter in word.lower()]
