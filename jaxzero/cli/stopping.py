"""Lets a command that plays games keep its results, and end its engines, when it is stopped."""

import contextlib
from typing import NoReturn

from jaxzero.training.signals import FROM_SCHEDULERS, handling


def unwinding_on_signals() -> contextlib.AbstractContextManager[None]:
    """Makes a signal such as SIGTERM raise `SystemExit` in the block, so that its cleanup runs."""

    def leave(number: int, _: object) -> NoReturn:
        raise SystemExit(128 + number)

    return handling(FROM_SCHEDULERS, leave)
