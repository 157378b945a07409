"""Finds the device and validates the input files, before `jaxzero bench accelerator` starts."""

import contextlib
from collections.abc import Iterator, Sequence

import jax

from jaxzero._utils.hardware import device_name, warn_of_unused_gpu
from jaxzero.benchmarks.rows import Fields


def describe(files: Sequence[str]) -> Iterator[Fields]:
    """Yields JAX's `device` and `platform`, or raises `UserError` for a bad solved file."""
    warn_of_unused_gpu()
    # A missing package is ignored here, because each task that needs it reports it.
    with contextlib.suppress(ModuleNotFoundError):
        from jaxzero.evaluation.solved import SolvedPositions
        from jaxzero.games.connect_four import ConnectFour

        for file in files:
            SolvedPositions.read(ConnectFour(), file)
    yield {"device": device_name(), "platform": jax.default_backend()}
