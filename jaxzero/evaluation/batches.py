"""Batches of pytrees on the host, and the hashes that tell games apart."""

import numpy as np

from jaxzero.envs.batched import TimeStep


def hashed_with_move(hashes: np.ndarray, now: TimeStep, actions: np.ndarray) -> np.ndarray:
    """The `hashes` of games, with one more position and move in each."""
    views = [hash(view.tobytes()) for view in np.asarray(now.observation)]
    return hashes * 1_000_003 + (actions + views)[: len(hashes)]
