"""Mistakes on positions whose every move has a known result."""

import dataclasses
from pathlib import Path
from typing import Self

import numpy as np

from jaxzero.agents.base import Agent
from jaxzero.config.errors import UserError
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.evaluation.analysis import decide
from jaxzero.evaluation.positions import Position, read_positions, timesteps

RESULTS = {"x": -2, "l": -1, "d": 0, "w": 1}


@dataclasses.dataclass(frozen=True)
class SolvedPositions:
    """A file whose lines are the moves, then `W`, `D`, `L` or `x` (illegal) for each action."""

    batches: list[tuple[slice, TimeStep]]
    results: np.ndarray
    """int8 `[positions, num_actions]`, ordered as `RESULTS` is."""

    @classmethod
    def read(cls, env: Env, path: Path | str) -> Self:
        positions = read_positions(env, Path(path))
        results = np.array([_results(position, env.num_actions) for position in positions], np.int8)
        batches = list(timesteps(env, positions))
        for which, now in batches:
            for position, row, legal in zip(
                positions[which], results[which], np.asarray(now.legal), strict=False
            ):
                if (legal == (row == RESULTS["x"])).any():
                    raise UserError(
                        f"{position.place}the results do not fit the position in {env.name}; "
                        "put x for every illegal move, and for no other"
                    )
        return cls(batches, results)

    def __len__(self) -> int:
        return len(self.results)

    def mistake_rate(self, agent: Agent) -> float:
        """The share of positions, lost ones too, where `agent`'s move is worse than the best."""
        actions = np.concatenate([decide(agent, now).action for _, now in self.batches])
        chosen = self.results[np.arange(len(self)), actions[: len(self)]]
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
