"""Defines what a callback is given after each iteration, and what it can do with that."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jax.typing import ArrayLike

from jaxzero._utils.aliases import Params
from jaxzero.agents.base import Agent
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import SettingError, Whole, checked
from jaxzero.errors import UserError
from jaxzero.storage.metrics import Line


class Iteration:
    """One iteration of one run, as a callback sees it before the iteration is logged.

    `train` and `resume` create these, and pass them to each function in `callbacks`. Its methods
    and `params` work only during those calls, because the next iteration overwrites the weights.

    Attributes:
        path: The run's folder.
        config: The run's settings, with its own seed and its own values of any swept settings.

    Example:
        >>> import jaxzero as jz
        >>> def stop_when_good(iteration):
        ...     if (iteration.metrics.get("score/random") or 0) > 0.9:
        ...         iteration.stop()
        >>> callbacks = [stop_when_good]  # Pass this to `jz.train` or `jz.resume`.
    """

    path: Path
    config: RunConfig

    def __init__(
        self,
        line: Line,
        path: Path,
        config: RunConfig,
        fetch_params: Callable[[], Params],
        make_agent: Callable[[int | None], Agent],
    ) -> None:
        self.path, self.config = path, config
        self._line, self._reserved = line, {*line, "seed"}
        self._fetch_params: Callable[[], Params] | None = fetch_params
        self._make_agent = make_agent
        self._stop_requested = False

    @property
    def metrics(self) -> Line:
        """A copy of the iteration's line for `metrics.jsonl`, with what callbacks have logged."""
        return dict(self._line)

    @property
    def seed(self) -> int:
        """The run's seed."""
        return self.config.seed

    @property
    def params(self) -> Params:
        """The weights after this iteration. They are copied to the host only if this is read."""
        if self._fetch_params is None:
            raise _too_late("params")
        return self._fetch_params()

    def agent(self, simulations: int | None = None) -> Agent:
        """Returns an agent that plays with this iteration's weights.

        The agents of all iterations share their code, so a match with one is compiled only once.

        Args:
            simulations: The search's simulations per move. The default is the config's, and 0
                gives the raw network.

        Returns:
            The agent, which keeps working after the callback has returned.
        """
        simulations = checked("simulations", simulations, Whole | None)
        return self._make_agent(simulations)._replace(params=self.params)

    def log(self, /, **numbers: ArrayLike | None) -> None:
        """Adds metrics to this iteration's line.

        They go to `metrics.jsonl`, TensorBoard, the curves, later callbacks and `on_iteration`.

        Args:
            **numbers: A number or a scalar array for each name. `None`, NaN and infinity are
                logged as `null`. Write `log(**{"a/b": 1})` for a name that is not an identifier.

        Raises:
            UserError: If a value is not one real number, or if the run logs that name itself.
                Unless the callback catches it, the run is saved and `train` raises it.
        """
        if self._fetch_params is None:
            raise _too_late("log")
        for name in numbers:
            if name in self._reserved or not name or not name.isprintable():
                raise UserError(
                    f"a callback cannot log {name!r}, which the run uses itself or cannot store; "
                    "choose another name"
                )
        self._line |= {name: _to_number(name, value) for name, value in numbers.items()}

    def stop(self) -> None:
        """Saves this run and ends it after this iteration. `resume` can continue it later.

        The other seeds, and the other runs of a sweep, go on.
        """
        if self._fetch_params is None:
            raise _too_late("stop")
        self._stop_requested = True

    def __repr__(self) -> str:
        return f"<Iteration {self._line['iteration']} of {self.path}>"


Callback = Callable[[Iteration], object]
"""A function that is called after each iteration of each run. Its result is ignored."""
OnIteration = Callable[[Line], object]
"""A function that is called with each line of metrics after it is logged. Its result is ignored."""


class Observers(NamedTuple):
    """The arguments of `train` and `resume` that say who is told about each iteration."""

    callbacks: Sequence[Callback]
    on_iteration: OnIteration | None
    progress: bool


def checked_callbacks(callbacks: Iterable[Callback] | None) -> list[Callback]:
    """Returns the user's `callbacks` as a list, and refuses anything but functions."""
    if callbacks is None:
        return []
    if not isinstance(callbacks, Iterable) or not all(map(callable, listed := list(callbacks))):
        raise SettingError("callbacks", "give a list of functions, as in callbacks=[my_callback]")
    return listed


def run_callbacks(callbacks: Sequence[Callback], iteration: Iteration) -> bool:
    """Calls each callback in turn, and returns whether any of them asked to stop the run."""
    try:
        for callback in callbacks:
            callback(iteration)
    finally:
        iteration._fetch_params = None
    return iteration._stop_requested


def _to_number(name: str, value: object) -> float | None:
    if value is None:
        return None
    number = value
    if isinstance(value, np.ndarray | np.generic | jax.Array) and not value.shape:
        number = value.item()
    if isinstance(number, int) and abs(number) < 2**63:
        return int(number)
    if isinstance(number, int | float):
        return float(number) if abs(number) < 1e308 else None  # NaN fails this test too.
    found = reprlib.repr(value)
    if shape := getattr(value, "shape", None):
        found = f"an array of shape {shape}"
    raise UserError(
        f"a callback logged {found} as {name!r}; log a single real number, such as a mean"
    )


def _too_late(member: str) -> UserError:
    return UserError(f"this iteration is over; use its {member} inside the callback")
