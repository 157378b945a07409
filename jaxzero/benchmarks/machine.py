"""The first step of `jaxzero bench accelerator`: finding the device, and trying the files."""

import contextlib
from collections.abc import Iterator, Sequence

import jax

from jaxzero._utils.hardware import device_name, warn_of_unused_gpu
from jaxzero.benchmarks.rows import Fields


def describe(files: Sequence[str]) -> Iterator[Fields]:
    """Yields JAX's `device` and `platform`, unless one of the solved `files` cannot be read."""
    warn_of_unused_gpu()
    # A package that is missing is for each task to report.
    with contextlib.suppress(ModuleNotFoundError):
        from jaxzero.evaluation.solved import SolvedPositions
        from jaxzero.games.connect_four import ConnectFour

        for file in files:
            SolvedPositions.read(ConnectFour(), file)
    yield {"device": device_name(), "platform": jax.default_backend()}
